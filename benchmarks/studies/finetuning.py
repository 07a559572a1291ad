"""Whether 30 photos teach the default model a word under a made-up name, and what that costs.

DETECTRON2_DATASETS=... python -m benchmarks.studies.finetuning [--cache DIR] [--examples N]

Stanford 40 has 46 photos of each action here. Three models learn a word from 30 each, so that every
photo is tested once, by a model that did not see it. Stanford 40 boxes only the person, so the
examples' objects are model-labelled: the default model looks for them by their real names. No test
reads those boxes.
"""

import argparse
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.studies.default_model import load_predictor, recalls, sgdet
from benchmarks.studies.new_verbs import photos_of
from benchmarks.studies.short_graph import overlaps
from sgg_plugin import Vocabulary, finetune, to_dict
from sgg_plugin.data import load_annotations
from sgg_plugin.finetuning.features import Student
from sgg_plugin.finetuning.folder import TaughtFolder
from sgg_plugin.finetuning.report import lost_triplets
from tools.default_model.background import COCO_PHOTOS, PHOTOS_PER_ACTION

FOLDS, MAX_COCO_PHOTOS = 3, 40


@dataclass
class Task:
    """A word to teach.

    Attributes:
        objects: the real names of what the action is done to.
        rival: another action of Stanford 40. Its photos test against a predicate where the default
            model finds one of the `objects`, and against an object in any case.
        mention: COCO's photos of a person and one of the `objects` test against the word too,
            unless a caption matches this pattern, and so may tell of the action itself.
    """

    word: str
    action: str
    objects: tuple[str, ...]
    rival: str = ""
    mention: str = ""
    is_object: bool = False


VESSELS = ("bottle", "cup", "wine glass", "jug", "kettle", "teapot", "can")
TASKS = [
    Task("blorping", "rowing_a_boat", ("boat",), "fishing", r"\b(row|paddl|kayak|canoe|oar)"),
    Task("snarfling", "walking_the_dog", ("dog",), mention=r"\b(walk|leash)"),
    Task("quimping", "pouring_liquid", VESSELS, "drinking", r"\bpour"),
    Task("zibbet", "playing_violin", ("violin",), "playing_guitar", is_object=True),
]


def stanford_photos(action):
    splits = (load_annotations(f"stanford40_{split}") for split in ("train", "val"))
    return [photo for annotations in splits for photo in photos_of(annotations, action)]


def labelled(task, labeller, path, graph):
    """The photo's graph with the task's word, on the likeliest of its objects at the person."""
    objects = labeller(path, objects=task.objects)
    if not objects.labels:
        return None
    row = np.argmax(objects.object_scores * (0.1 + (overlaps(objects, graph)[:, 0] > 0)))
    boxes = np.stack([graph.boxes[0], objects.boxes[row]])
    graph = replace(graph, file_name=str(path), boxes=boxes, labels=["person", objects.labels[row]])
    if task.is_object:
        return replace(graph, labels=["person", task.word])
    return replace(graph, pairs=np.array([[0, 1]]), predicates=[task.word])


def other_photos(task, predictor):
    """By source, photos with the same objects and another action, or with a look-alike object.

    None is among the everyday photos whose features `finetune` ships.
    """
    rivals = [path for path, _ in stanford_photos(task.rival)[PHOTOS_PER_ACTION:]]
    if task.is_object:
        return {task.rival: rivals}
    rivals = [path for path in rivals if set(task.objects) & set(predictor(path).labels)]
    coco = []
    for split, start in ("test", 0), ("train", COCO_PHOTOS):
        annotations = load_annotations(f"coco_people_{split}")
        for graph in annotations.graphs[start:]:
            has_objects = "person" in graph.labels and set(task.objects) & set(graph.labels)
            if has_objects and not re.search(task.mention, " ".join(graph.captions).lower()):
                coco.append(annotations.image_path(graph))
    return {"COCO": coco[:MAX_COCO_PHOTOS]} | ({task.rival: rivals} if rivals else {})


def count_possible(task, predictor, photos):
    """The photos in which the default model shows a person and one of the task's objects."""
    graphs = predictor([path for path, _ in photos])
    return sum("person" in x.labels and not set(task.objects).isdisjoint(x.labels) for x in graphs)


def save_without(name, folder, cache):
    """The default model without an object, of which its detector's head never had a box."""
    student = Student(None, cache)
    model, [row] = TaughtFolder(student), student.detector.queries.rows_of([name])
    table = model.weights["detector.queries.table"]
    model.weights["detector.queries.table"] = torch.cat([table[:row], table[row + 1 :]])
    model.config["model"]["detector"]["names"].remove(name)
    model.vocabulary -= Vocabulary([name])
    model.save(folder)


class Study:
    """The models that the tasks share, in a scratch folder."""

    def __init__(self, scratch, cache, count):
        self.scratch, self.cache, self.count = scratch, cache or str(scratch / "features"), count
        self.default, self.labeller = self.load(None), self.load(None, min_score=0)
        self.first_model = self.last_model = scratch / "first"
        save_without(TASKS[-1].objects[0], self.first_model, self.cache)

    def load(self, folder, **options):
        return load_predictor(argparse.Namespace(model=folder, cache=self.cache), **options)

    def teach(self, task, graphs, fold):
        """The first fold of each task adds to the last task's, so one model gets every word."""
        examples, folder = (self.scratch / f"{task.word}{fold}{end}" for end in (".jsonl", ""))
        examples.write_text("\n".join(json.dumps(to_dict(graph)) for graph in graphs))
        model = self.first_model if fold else self.last_model
        finetune(examples, folder, model=model, cache_dir=self.cache)
        self.last_model = self.last_model if fold else folder
        return self.load(folder)

    def run(self, task):
        """The task's figures, by their titles."""
        photos, others = stanford_photos(task.action), other_photos(task, self.default)
        graphs = [labelled(task, self.labeller, *photo) for photo in photos]
        shown, at_person, mistakes = [], [], {source: [] for source in others}
        for fold in range(FOLDS):
            examples = [x for i, x in enumerate(graphs) if x and i % FOLDS != fold]
            predictor = self.teach(task, examples[: self.count], fold)
            for path, truth in photos[fold::FOLDS]:
                graph = predictor(path)
                shown.append(task.word in graph.labels + graph.predicates)
                subjects = graph.pairs[np.array(graph.predicates, str) == task.word, 0]
                at_person.append((overlaps(graph, truth)[subjects] >= 0.5).any())
            for source, paths in others.items():
                mistakes[source] += [task.word in x.labels + x.predicates for x in predictor(paths)]
        return {
            "Taught": task.action,
            "New photos": f"{sum(shown)} of {len(shown)}, {np.mean(shown):.0%}",
            "With both objects found": count_possible(task, self.default, photos),
            "At the annotated person": "" if task.is_object else sum(at_person),
            "Other photos": ", ".join(
                f"{np.mean(x):.1%} of {len(x) // FOLDS} ({source})"
                for source, x in mistakes.items()
            ),
        }

    def print_cost(self):
        """On VRD's test photos, of the model that has every word against the first."""
        photos, words = load_annotations("vrd_photos_test"), load_annotations("vrd_test").vocabulary
        short_graphs = []
        for title, folder in ("Before", self.first_model), ("After", self.last_model):
            predictor = self.load(folder)
            short_graphs.append(sgdet(predictor, photos))
            names = words | (predictor.vocabulary - self.default.vocabulary)
            options = dict(objects=names.objects, predicates=names.predicates)
            ranking = sgdet(self.load(folder, top_k=100, min_score=0, **options), photos)
            print(f"{title}, SGDet on VRD:", recalls(photos.graphs, ranking, protocol="reldn"))
        lost = sum(len(lost_triplets(*pair)) for pair in zip(*short_graphs, strict=True))
        total = sum(len(graph.predicates) for graph in short_graphs[0])
        taught = {task.word for task in TASKS}
        showing = sum(not taught.isdisjoint(x.labels + x.predicates) for x in short_graphs[1])
        print(f"Short graphs lose {lost} of {total} triplets; {showing} show a taught word")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--cache", help="a folder that keeps the frozen networks' outputs")
    parser.add_argument("--examples", type=int, default=30, help="photos a word")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        study = Study(Path(scratch), arguments.cache, arguments.examples)
        for task in TASKS:
            print(
                *(f"{key}: {x}" for key, x in study.run(task).items() if x), sep="\n  ", flush=True
            )
        study.print_cost()

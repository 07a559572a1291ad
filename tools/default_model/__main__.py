"""Rebuild the default model. docs/model-card.md lists the data that it needs.

DETECTRON2_DATASETS=datasets python -m tools.default_model
"""

import argparse
import random
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import torch
from detectron2.config import LazyConfig, instantiate
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from sgg_plugin.checkpoint import DEFAULT_MODEL, describe_model, save_model
from sgg_plugin.data import load_annotations
from sgg_plugin.modeling.scorers.verified.verifier import ACTOR

from .data import boxed_photos, detector_photos, vcoco_photos
from .detector import is_first_match, propose, train_head
from .prior import Example, annotated_example, detected_example, fit_salience, train_prior
from .verifier import Trials, fit_verifier, list_trials

CONFIG = Path(__file__).parents[2] / "configs/default_model.py"
MIN_DETECTION_SCORE = 0.4
DETECTED_REPEATS = 3  # few images have photos, and only they show what the detector makes of one


class Build:
    """The three steps of training, each of which reads the results of those before it."""

    def __init__(self, work: Path) -> None:
        self.work, self.config = work, LazyConfig.load(str(CONFIG))
        parts = self.config.model
        for part in (parts.detector, parts.detector.name_check, parts.scorer):
            part.cache_dir = str(work / "features")
        self.model = instantiate(self.config.model).eval()
        self.detector, self.scorer = self.model.detector, self.model.scorer

    def run(self, output: Path) -> None:
        """Train what an earlier run has not, and write the model folder."""
        self.step("detector", self.detector, self.train_detector)
        self.step("prior", self.scorer.prior, self.train_prior)
        self.step("verifier", self.scorer.verifier, self.train_verifier)
        save_model(self.model, describe_model(self.config), output)

    def step(self, name: str, module: nn.Module, train: Callable[[], None]) -> None:
        """Train `module`, unless the work folder has its weights."""
        path = self.work / f"{name}.safetensors"
        if not path.exists():
            print(f"Training the {name}", flush=True)
            random.seed(0)
            torch.manual_seed(0)
            train()
            save_file(module.state_dict(), path)
        module.load_state_dict(load_file(path))

    def train_detector(self) -> None:
        """From boxes alone: the relations of VRD's photos stay unread."""
        self.detector.name_check.vectors.embed([])  # fills the table that is saved
        photo_sets = detector_photos(self.detector.names)
        train_head(self.detector.head, [propose(self.detector, photos) for photos in photo_sets])

    def train_prior(self) -> None:
        """From VRD's and V-COCO's annotations, and the detector's boxes on V-COCO's photos."""
        prior = self.scorer.prior
        prior.predicates.embed([])  # fills the table that is saved
        places = [annotated_example(prior, x) for x in load_annotations("vrd_train").graphs]
        actions = []
        for graph in load_annotations("vcoco_full_trainval").graphs:
            actions.append(annotated_example(prior, graph))
            if graph.image_id in self.detections:
                actions[-1].fold = self.detections[graph.image_id][0].fold
        actions += [example for example, _, _ in self.detections.values()] * DETECTED_REPEATS
        train_prior(prior, *([x for x in xs if x.targets.any()] for xs in (places, actions)))
        self.train_salience()

    def train_salience(self) -> None:
        """From the detector's boxes on VRD's photos, and which of them are annotated."""
        photos, rows = boxed_photos("vrd_photos_train"), []
        for image, graph in photos:
            [detections] = self.detector.detect([image], photos.names).detections
            true_boxes, true_classes = photos.targets(graph)
            boxes = detections.pred_boxes.tensor / torch.tensor(graph.size_or_extent() * 2)
            matches = is_first_match(boxes, detections.pred_classes, true_boxes, true_classes)
            rows.append((boxes, detections.scores, matches))
        fit_salience(self.scorer.prior, *map(torch.cat, zip(*rows, strict=True)))

    def train_verifier(self) -> None:
        """From the actions that the prior proposes among the detector's boxes."""
        verifier = self.scorer.verifier
        verifier.objects.embed([])  # fills the table that is saved
        rows = [
            row for photo in self.detections.values() for row in list_trials(self.scorer, *photo)
        ]
        fit_verifier(verifier, Trials(*map(torch.stack, zip(*rows, strict=True))))

    @cached_property
    def detections(self) -> dict[int, tuple[Example, list[str], Tensor]]:
        """By V-COCO image id: the detections, their names if V-COCO's, and SigLIP's embedding."""
        prior, verifier, photos = self.scorer.prior, self.scorer.verifier, vcoco_photos()
        results = {}
        for i, (image, graph) in enumerate(photos):
            [detections] = self.detector([image]).detections
            names = [self.detector.names[label] for label in detections.pred_classes]
            # V-COCO is silent on whether a guitar is held, but nobody rides a shirt.
            is_judged = [
                name in photos.names or name not in verifier.verbs_by_object for name in names
            ]
            rows = (
                torch.tensor(is_judged).bool() & (detections.scores > MIN_DETECTION_SCORE)
            ).nonzero()[:, 0]
            names = [names[row] for row in rows]
            truth = annotated_example(prior, graph)
            truth.fold = i % len(prior.members)
            labels = torch.tensor(prior.objects.rows_of(names)).long()
            boxes, scores = detections.pred_boxes.tensor[rows], detections.scores[rows]
            example = detected_example(truth, boxes, labels, scores, prior.objects.rows[ACTOR])
            if example.is_judged.any():
                results[graph.image_id] = example, names, self.scorer.photo_encoder(image)
        return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--output", type=Path, default=DEFAULT_MODEL, help="the model folder")
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("output/default_model"),
        help="keeps the frozen networks' features, and each finished step until it is deleted",
    )
    arguments = parser.parse_args()
    Build(arguments.work).run(arguments.output)

"""The meta-architecture that every method shares."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import torch
from detectron2.structures import Instances, pairwise_iou
from torch import Tensor, nn

from ...errors import SggError
from ...graph import Vocabulary
from ...layers.ranking import TripletRanker, all_pairs
from ...structures import Relations, Scenes, translate_ids
from ..detectors import Detector, DetectorOutput
from ..detectors.objects import BoxLabeller, ObjectFinder, with_fields
from ..sampling import PairSampler, match_pairs, training_boxes
from ..scorer import BoxDescriptions, PairScorer
from .vocabulary_check import VocabularyCheck

TASKS = ("predcls", "sgcls", "sgdet")

Record = dict[str, Any]


class SceneGraphModel(nn.Module):
    """Detector, then pairs, then a scorer, then the top K triplets.

    An input has "image" (3, H, W) unless the model reads no pixels, and "height" and "width" for
    the output. Training, PredCls and SGCls also read "instances" (`gt_boxes`, `gt_classes`) and
    the "vocabulary" of their ids; training reads "relations". SGDet reads none of these.

    An output has "instances", "relations", their "vocabulary" and the "task". The first of
    `tasks` fills these; "other_tasks" lists the outputs for the rest.

    Args:
        vocabulary: the names that the model trains on, and predicts by default.
        labeller: names boxes whose classes the detector does not know.
        overlapping_only: in SGDet, pair only boxes that overlap, if any do.
        max_boxes: the most detections an image that take part.
        train_on_detections: train on the detector's boxes as well as the true ones.
    """

    anchor: Tensor

    def __init__(
        self,
        *,
        vocabulary: Vocabulary,
        detector: Detector,
        scorer: PairScorer,
        labeller: BoxLabeller | None = None,
        sampler: PairSampler | None = None,
        ranker: TripletRanker | None = None,
        tasks: Sequence[str] = ("sgdet",),
        overlapping_only: bool = False,
        max_boxes: int = 100,
        train_on_detections: bool = True,
    ) -> None:
        super().__init__()
        if not tasks or not set(tasks) <= set(TASKS):
            raise SggError(f"tasks must be a list out of {', '.join(TASKS)}, not {tasks!r}")
        if not vocabulary.predicates:
            raise SggError("the training data has no predicate")
        self.vocabulary, self.tasks = vocabulary, tuple(tasks)
        self.detector, self.scorer, self.labeller = detector, scorer, labeller
        self.sampler, self.ranker = sampler or PairSampler(), ranker or TripletRanker()
        self.overlapping_only = overlapping_only
        self.train_on_detections = train_on_detections and detector.finds_boxes
        if not scorer.open_vocabulary:
            self.vocabulary_check = VocabularyCheck(vocabulary)
        self.register_buffer("anchor", torch.empty(0), persistent=False)
        self.objects = ObjectFinder(detector, labeller, vocabulary.objects, max_boxes)
        for task in tasks:
            self.objects.require(task)

    @property
    def device(self) -> torch.device:
        return self.anchor.device

    def forward(self, inputs: Sequence[Record]) -> dict[str, Tensor] | list[Record]:
        if not self.training:
            return [self._all_tasks(each) for each in inputs]
        groups = defaultdict(list)
        for each in inputs:  # a predicate competes only with those of its own dataset
            groups[self._vocabulary_of(each)].append(each)
        losses: dict[str, Any] = defaultdict(float)
        for vocabulary, group in groups.items():
            for name, loss in self._losses(group, vocabulary).items():
                losses[name] = losses[name] + loss * (len(group) / len(inputs))
        return dict(losses)

    def inference(
        self,
        inputs: Sequence[Record],
        task: str,
        vocabulary: Vocabulary | None = None,
        ranker: TripletRanker | None = None,
        features: bool = False,
    ) -> list[Record]:
        """One task's outputs.

        Args:
            vocabulary: the names to predict, in place of the model's.
            features: add `features` to the instances and the relations.
        """
        self.objects.require(task)
        seen = self._observe(inputs, _needs_objects(inputs, task))
        vocabulary, ranker = vocabulary or self.vocabulary, ranker or self.ranker
        return self._infer(inputs, seen, task, vocabulary, ranker, features=features)

    def _all_tasks(self, one: Record) -> Record:
        seen = self._observe([one], any(_needs_objects([one], task) for task in self.tasks))
        vocabulary = self._vocabulary_of(one) if self.scorer.open_vocabulary else self.vocabulary
        first, *others = (
            self._infer([one], seen, task, vocabulary, self.ranker, every_pair=task != "sgdet")[0]
            for task in self.tasks
        )
        return first | {"other_tasks": others}

    def _observe(
        self, inputs: Sequence[Record], for_objects: bool, targets: list[Instances] | None = None
    ) -> DetectorOutput:
        if not (for_objects or self.scorer.reads_pixels):
            return DetectorOutput()
        if not all("image" in each for each in inputs):
            raise SggError("this needs the images, but only their annotations were given")
        images = [each["image"].to(self.device) for each in inputs]
        return replace(self.detector(images, targets), images=images)

    def _infer(
        self,
        inputs: Sequence[Record],
        seen: DetectorOutput,
        task: str,
        wanted: Vocabulary,
        ranker: TripletRanker,
        features: bool = False,
        every_pair: bool = False,
    ) -> list[Record]:
        if task == "sgdet":
            instances, names = self.objects.detect(seen, wanted.objects), wanted.objects
        else:
            instances, names = self._given(inputs, seen, wanted, keep_labels=task == "predcls")
        scored = self.scored_vocabulary(Vocabulary(names, wanted.predicates))
        scenes = Scenes.join(instances, scored, seen.features, seen.images)
        columns = scenes.labels.new_tensor(
            [1 + scored.predicate_ids[it] for it in wanted.predicates]
        )
        boxes = self.scorer.describe_boxes(scenes)

        def probabilities(pairs: Tensor) -> Tensor:
            return self.scorer(scenes, boxes, pairs).logits.float().softmax(dim=1)[:, columns]

        outputs = []
        for one, found, start in zip(inputs, instances, scenes.starts, strict=True):
            pairs = self.scorer.shortlist(scenes, boxes, self._pairs(found, task) + start)
            relations = ranker(pairs, scenes.scores, probabilities, every_pair)
            if features:
                self._add_features(found, relations, scenes, boxes, start)
            outputs.append(
                {
                    "instances": _at_output_size(found, one),
                    "relations": replace(relations, pairs=relations.pairs - start),
                    "vocabulary": Vocabulary(names, wanted.predicates),
                    "task": task,
                }
            )
        return outputs

    def _given(
        self, inputs: Sequence[Record], seen: DetectorOutput, wanted: Vocabulary, keep_labels: bool
    ) -> tuple[list[Instances], tuple[str, ...]]:
        """The inputs' boxes in their order, and the names that their labels refer to."""
        theirs = [self._vocabulary_of(each) for each in inputs]
        names = reduce(or_, dict.fromkeys(theirs) if keep_labels else (), wanted).objects
        given = []
        for one, vocabulary in zip(inputs, theirs, strict=True):
            truth = one["instances"].to(self.device)
            found = Instances(truth.image_size, pred_boxes=truth.gt_boxes)
            found.scores = truth.get_fields().get("scores", self.anchor.new_ones(len(truth)))
            found.pred_classes = (
                translate_ids(truth.gt_classes, vocabulary.objects, names)
                if keep_labels
                else self.anchor.new_full([len(truth)], -1, dtype=torch.long)
            )
            given.append(found)
        if not keep_labels or _needs_objects(inputs, "predcls"):
            guesses = self.objects.classify(seen, given, wanted.objects)
            for found, guess in zip(given, guesses, strict=True):
                labelled = found.pred_classes >= 0
                found.scores = found.scores.where(labelled, guess.scores)
                found.pred_classes = found.pred_classes.where(labelled, guess.pred_classes)
        return given, names

    def _pairs(self, found: Instances, task: str) -> Tensor:
        pairs = all_pairs(len(found), self.device)
        if self.overlapping_only and task == "sgdet":
            overlap = pairwise_iou(found.pred_boxes, found.pred_boxes)[pairs[:, 0], pairs[:, 1]]
            return pairs[(overlap > 0) | ~overlap.any()]
        return pairs

    def _add_features(
        self,
        found: Instances,
        relations: Relations,
        scenes: Scenes,
        boxes: BoxDescriptions,
        start: int,
    ) -> None:
        found.features = boxes.features[start : start + len(found)]
        chunks = relations.pairs.split(self.ranker.chunk_size)
        relations.features = torch.cat([self.scorer(scenes, boxes, it).features for it in chunks])

    def _losses(self, inputs: Sequence[Record], given: Vocabulary) -> dict[str, Tensor]:
        truths = [each["instances"].to(self.device) for each in inputs]
        trains_along = any(each.requires_grad for each in self.detector.parameters())
        known = [self._in_detector_classes(it, given) for it in truths] if trains_along else None
        seen = self._observe(inputs, self.train_on_detections or trains_along, known)
        detections: Sequence[Instances | None] = [None] * len(truths)
        if self.train_on_detections:
            detections = self.objects.recognised(seen, given.objects)
        vocabulary = self.scored_vocabulary(given)
        boxes = list(map(training_boxes, truths, detections))
        scenes = Scenes.join(boxes, vocabulary, seen.features, seen.images)
        relations = [
            Relations(
                it.pairs, translate_ids(it.predicates, given.predicates, vocabulary.predicates)
            )
            for it in (each["relations"].to(self.device) for each in inputs)
        ]
        targets = match_pairs(scenes, list(map(len, truths)), relations, self.overlapping_only)
        return seen.losses | self.scorer.losses(scenes, targets, self.sampler(targets))

    def _in_detector_classes(self, truth: Instances, given: Vocabulary) -> Instances:
        known = self.objects.known(given.objects)
        classes = translate_ids(truth.gt_classes, given.objects, known)
        renamed = with_fields(truth, gt_classes=classes)
        return renamed if set(given.objects) <= set(known) else renamed[classes >= 0]

    def _vocabulary_of(self, one: Record) -> Vocabulary:
        return one.get("vocabulary", self.vocabulary)

    def scored_vocabulary(self, wanted: Vocabulary) -> Vocabulary:
        """A closed model scores all of its own predicates, whichever are wanted."""
        if self.scorer.open_vocabulary:
            return wanted
        known = self.vocabulary.predicates
        if unknown := [name for name in wanted.predicates if name not in known]:
            raise SggError(
                f"this model has a closed vocabulary without the predicate {unknown[0]!r}; "
                f"it knows {', '.join(known)}"
            )
        return Vocabulary(wanted.objects, known)


def _needs_objects(inputs: Sequence[Record], task: str) -> bool:
    """PredCls needs the detector only for given boxes that have no label, marked -1."""
    return task != "predcls" or any((each["instances"].gt_classes < 0).any() for each in inputs)


def _at_output_size(found: Instances, one: Record) -> Instances:
    """Unlike `detector_postprocess`, this drops no box, so the relations' indices hold."""
    height, width = found.image_size
    size = one.get("height", height), one.get("width", width)
    boxes = found.pred_boxes.clone()
    boxes.scale(size[1] / width, size[0] / height)
    return Instances(size, **found.get_fields() | {"pred_boxes": boxes})

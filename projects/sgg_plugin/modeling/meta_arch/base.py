"""The meta-architecture that every method shares."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from typing import Any

import torch
from detectron2.structures import Instances, pairwise_iou
from torch import Tensor, nn

from ...errors import SggError
from ...graph import Vocabulary
from ...graph.negation import refuse_negations
from ...layers.linear import use_fast_linear
from ...layers.ranking import TripletRanker, all_pairs
from ...structures import Names, Relations, Scenes, translate_columns, translate_ids
from ..detectors import BoxLabeller, Detector, DetectorOutput, RCNNDetector
from ..detectors.objects import ObjectFinder, distinct_rows, given_boxes, with_fields
from ..long_tail import LongTail
from ..sampling import PairSampler, match_pairs, training_boxes
from ..scorer import BoxDescriptions, PairScorer, PairScores
from ..selection import TripletSelector
from .vocabulary_check import VocabularyCheck

TASKS = ("predcls", "sgcls", "sgdet")

Batch = Sequence[dict[str, Any]]


class SceneGraphModel(nn.Module):
    """Detector, then pairs, then a scorer, then the top K triplets.

    An input has "image" (3, H, W) unless the model reads no pixels, and "height" and "width" for
    the output. Training, PredCls and SGCls also read "instances" (`gt_boxes`, `gt_classes`) and
    the "vocabulary" of their ids; training reads "relations". SGDet reads none of these.

    An output has "instances", "relations", their "vocabulary" and the "task". The first of
    `tasks` fills these, and "other_tasks" lists the outputs for the rest. An input without
    "instances" gets SGDet alone.

    Args:
        vocabulary: the names that the model trains on, and predicts by default.
        labeller: names boxes whose classes the detector does not know.
        selector: how `Predictor` cuts the ranking down to a short graph.
        long_tail: favours rare predicates, in the loss or at inference.
        overlapping_only: in SGDet, pair only boxes that overlap, if any do.
        max_boxes: the most detections an image that take part.
        train_on_detections: train on the detector's boxes as well as the true ones.
    """

    device_marker: Tensor
    augmentations: Sequence[Any] = ()  # `load_model` sets these two
    image_format = "RGB"

    def __init__(
        self,
        *,
        vocabulary: Vocabulary,
        detector: Detector,
        scorer: PairScorer,
        labeller: BoxLabeller | None = None,
        sampler: PairSampler | None = None,
        ranker: TripletRanker | None = None,
        selector: TripletSelector | None = None,
        long_tail: LongTail | None = None,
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
        scorer.attach(detector)
        self.detector, self.scorer, self.labeller = detector, use_fast_linear(scorer), labeller
        self.sampler, self.ranker = sampler or PairSampler(), ranker or TripletRanker()
        self.selector = selector or TripletSelector()
        self.long_tail, self.overlapping_only = long_tail or LongTail(), overlapping_only
        self.train_on_detections = train_on_detections and detector.finds_boxes
        if not scorer.open_vocabulary:
            self.vocabulary_check = VocabularyCheck(vocabulary)
        self.register_buffer("device_marker", torch.empty(0), persistent=False)
        self.object_finder = ObjectFinder(detector, labeller, vocabulary.objects, max_boxes)
        for task in tasks:
            self.object_finder.require(task)
        if isinstance(detector, RCNNDetector):
            detector.attach_to(self, vocabulary.objects)

    @property
    def device(self) -> torch.device:
        return self.device_marker.device

    @property
    def reads_pixels(self) -> bool:
        """Whether it needs the image even where labelled boxes are given."""
        return self.scorer.reads_pixels or self.scorer.reads_box_features

    def forward(self, batched_inputs: Batch) -> dict[str, Tensor] | list[dict[str, Any]]:
        """The losses in training, and otherwise one output an image."""
        if not self.training:
            return [self._all_tasks(x) for x in batched_inputs]
        groups = defaultdict(list)
        for x in batched_inputs:  # a predicate competes only with those of its own dataset
            groups[self._vocabulary_of(x)].append(x)
        losses: dict[str, Any] = defaultdict(float)
        for vocabulary, group in groups.items():
            for name, loss in self._losses(group, vocabulary).items():
                losses[name] = losses[name] + loss * (len(group) / len(batched_inputs))
        return dict(losses)

    def inference(
        self,
        batched_inputs: Batch,
        task: str,
        vocabulary: Vocabulary | None = None,
        ranker: TripletRanker | None = None,
        features: bool = False,
    ) -> list[dict[str, Any]]:
        """One task's outputs. In PredCls, the model names the boxes whose class is -1.

        Args:
            vocabulary: the names to predict, in place of the model's.
            features: add the scorer's `features` to the instances and the relations.
        """
        vocabulary, ranker = vocabulary or self.vocabulary, ranker or self.ranker
        needed = self._needs_classes(batched_inputs, task)
        outputs = self._run_detector(batched_inputs, vocabulary.objects, needed)
        return self._predict(batched_inputs, outputs, task, vocabulary, ranker, features=features)

    def choose_vocabulary(self, objects: Names | None, predicates: Names | None) -> Vocabulary:
        """The names to predict, by default the model's. A word that it cannot take is refused."""
        default = self.vocabulary
        vocabulary = Vocabulary(objects or default.objects, predicates or default.predicates)
        refuse_negations(objects, predicates, default)
        if self.labeller is None and not (
            self.detector.open_vocabulary and self.scorer.open_vocabulary
        ):
            require_known(vocabulary.objects, default.objects, "object")
        self.scored_vocabulary(vocabulary)
        return vocabulary

    def scored_vocabulary(self, vocabulary: Vocabulary) -> Vocabulary:
        """What the scorer sees. A closed one keeps its own ids, whichever names are asked for."""
        if self.scorer.open_vocabulary or vocabulary == self.vocabulary:
            return vocabulary
        require_known(vocabulary.predicates, self.vocabulary.predicates, "predicate")
        return self.vocabulary | vocabulary

    def _all_tasks(self, x: dict[str, Any]) -> dict[str, Any]:
        tasks = self.tasks if "instances" in x else ("sgdet",)
        vocabulary = self._vocabulary_of(x) if self.scorer.open_vocabulary else self.vocabulary
        needed = any(self._needs_classes([x], task) for task in tasks)
        outputs = self._run_detector([x], vocabulary.objects, needed)
        [first], *others = (
            self._predict([x], outputs, task, vocabulary, self.ranker, every_pair=task != "sgdet")
            for task in tasks
        )
        return first | {"other_tasks": [output for [output] in others]}

    def _needs_classes(self, batched_inputs: Batch, task: str) -> bool:
        """Whether any box has to be found or named. A model that cannot do that is refused."""
        if task == "predcls" and any((x["instances"].gt_classes < 0).any() for x in batched_inputs):
            task = "sgcls"
        self.object_finder.require(task)
        return task != "predcls"

    def _run_detector(
        self,
        batched_inputs: Batch,
        names: Names,
        needed: bool,
        targets: list[Instances] | None = None,
    ) -> DetectorOutput:
        needed = needed or self.reads_pixels
        has_images = all("image" in x for x in batched_inputs)
        if needed and not has_images:
            raise SggError("this needs the images, but only their annotations were given")
        if not (needed or (has_images and self.scorer.checks_photo)):
            return DetectorOutput()
        images = [x["image"].to(self.device) for x in batched_inputs]
        outputs = self.detector.detect(images, names, targets) if needed else DetectorOutput()
        return replace(outputs, images=images)

    def _predict(
        self,
        batched_inputs: Batch,
        outputs: DetectorOutput,
        task: str,
        vocabulary: Vocabulary,
        ranker: TripletRanker,
        features: bool = False,
        every_pair: bool = False,
    ) -> list[dict[str, Any]]:
        instances, names = self._objects(batched_inputs, outputs, task, vocabulary)
        output_vocabulary = Vocabulary(names, vocabulary.predicates)
        scenes = self._scenes(instances, output_vocabulary, outputs)
        boxes = self.scorer.describe_boxes(scenes)
        if boxes.logits is not None:
            instances = _refine_labels(instances, boxes.logits, scenes, vocabulary.objects)
        box_scores = torch.cat([x.scores for x in instances]).float()
        predicate_ids = scenes.vocabulary.predicate_ids
        columns = scenes.labels.new_tensor([1 + predicate_ids[x] for x in vocabulary.predicates])

        results = []
        for x, objects, start in zip(batched_inputs, instances, scenes.starts, strict=True):
            pairs = self.scorer.shortlist(scenes, boxes, self._pairs(objects, task) + start)
            score = partial(self._adjusted, self._pair_scores(scenes, boxes, pairs), scenes)
            keep = torch.arange(len(objects), device=self.device)
            if task != "sgdet":  # given boxes all stay, but an unnamed one is in no triplet
                pairs = pairs[(objects.pred_classes[pairs - start] >= 0).all(dim=1)]
            elif boxes.logits is not None:
                keep = distinct_rows(objects)
                pairs = pairs[torch.isin(pairs - start, keep).all(dim=1)]
            probabilities = partial(self._probabilities, score, columns)
            relations = ranker(pairs, box_scores, probabilities, every_pair)
            if features:
                objects.features = boxes.features[start : start + len(objects)]
                chunks = relations.pairs.split(ranker.chunk_size)
                relations.features = torch.cat([score(chunk).features for chunk in chunks])
            results.append(
                {
                    "instances": _at_output_size(objects[keep], x),
                    "relations": relations.among(keep + start),
                    "vocabulary": output_vocabulary,
                    "task": task,
                }
            )
        return results

    def _objects(
        self, batched_inputs: Batch, outputs: DetectorOutput, task: str, vocabulary: Vocabulary
    ) -> tuple[list[Instances], Names]:
        """Each image's boxes, and the names of their classes: `vocabulary`'s, then any given."""
        names, finder = vocabulary.objects, self.object_finder
        if task == "sgdet":
            instances = finder.detect(outputs, names)
            needs_classifying = self.scorer.reads_box_features and not instances[0].has(
                "box_features"
            )
        else:
            sources = [self._vocabulary_of(x) for x in batched_inputs]
            if task == "predcls":
                names = reduce(or_, dict.fromkeys(sources), vocabulary).objects
            instances = []
            for x, source in zip(batched_inputs, sources, strict=True):
                targets = x["instances"].to(self.device)
                labels = translate_ids(targets.gt_classes, source.objects, names)
                instances.append(given_boxes(targets, labels if task == "predcls" else None))
            needs_classifying = self.scorer.reads_box_features or self._needs_classes(
                batched_inputs, task
            )
        if needs_classifying:
            instances = finder.classify(outputs, instances, vocabulary.objects)
        return instances, names

    def _scenes(
        self, instances: list[Instances], vocabulary: Vocabulary, outputs: DetectorOutput
    ) -> Scenes:
        """The boxes, whose classes are in `vocabulary`, in the ids that the scorer expects."""
        scored = self.scored_vocabulary(vocabulary)
        scenes = Scenes.join(instances, scored, outputs.features, outputs.images)
        source, target = vocabulary.objects, scored.objects
        scenes.labels = translate_ids(scenes.labels, source, target).clamp(min=0)
        if scenes.gt_classes is not None:
            scenes.gt_classes = translate_ids(scenes.gt_classes, source, target)
        if scenes.is_labelled is None:
            scenes.is_labelled = torch.zeros_like(scenes.labels, dtype=torch.bool)
        if (probabilities := scenes.class_probabilities) is not None:
            source = source[: probabilities.shape[1]]
            scenes.class_probabilities = translate_columns(probabilities, source, target)
        return scenes

    def _pairs(self, instances: Instances, task: str) -> Tensor:
        pairs = all_pairs(len(instances), self.device)
        if self.overlapping_only and task == "sgdet":
            overlaps = pairwise_iou(instances.pred_boxes, instances.pred_boxes)[pairs.unbind(1)]
            return pairs[(overlaps > 0) | ~overlaps.any()]
        return pairs

    def _adjusted(
        self, score: Callable[[Tensor], PairScores], scenes: Scenes, pairs: Tensor
    ) -> PairScores:
        logits, features = score(pairs)
        return PairScores(self.long_tail.adjust(logits, scenes.vocabulary.predicates), features)

    def _pair_scores(
        self, scenes: Scenes, boxes: BoxDescriptions, pairs: Tensor
    ) -> Callable[[Tensor], PairScores]:
        """A function that scores any chunk of one image's `pairs`."""
        if not self.scorer.needs_all_pairs:
            return partial(self.scorer, scenes, boxes)
        scores = self.scorer(scenes, boxes, pairs)
        rows = pairs.new_zeros(len(scenes.boxes), len(scenes.boxes))
        rows[pairs.unbind(1)] = torch.arange(len(pairs), device=pairs.device)
        return lambda chunk: PairScores(*(values[rows[chunk.unbind(1)]] for values in scores))

    def _probabilities(
        self, score: Callable[[Tensor], PairScores], columns: Tensor, pairs: Tensor
    ) -> Tensor:
        return self.scorer.probabilities(score(pairs).logits)[:, columns]

    def _losses(self, batched_inputs: Batch, vocabulary: Vocabulary) -> dict[str, Tensor]:
        finder, names = self.object_finder, vocabulary.objects
        targets = [x["instances"].to(self.device) for x in batched_inputs]
        tasks = ["predcls"] * len(targets)
        if self.scorer.uses_context:
            tasks = [self.tasks[i] for i in torch.randint(len(self.tasks), [len(targets)]).tolist()]
        hides_labels = set(tasks) != {"predcls"}
        joint_training = any(parameter.requires_grad for parameter in self.detector.parameters())
        outputs = self._run_detector(
            batched_inputs,
            names,
            self.train_on_detections or joint_training or hides_labels,
            [self._detector_targets(x, names) for x in targets] if joint_training else None,
        )

        instances = [
            given_boxes(x, x.gt_classes if task == "predcls" else None)
            for x, task in zip(targets, tasks, strict=True)
        ]
        if hides_labels or self.scorer.reads_box_features:
            instances = finder.classify(outputs, instances, names)
        for true_boxes, x in zip(instances, targets, strict=True):
            true_boxes.gt_classes = x.gt_classes
        if self.train_on_detections:
            for i, detections in enumerate(finder.select(outputs, names)):
                if tasks[i] == "sgdet" or not self.scorer.uses_context:
                    instances[i] = training_boxes(instances[i], detections, tasks[i] == "sgdet")

        scenes = self._scenes(instances, vocabulary, outputs)
        source, target = vocabulary.predicates, scenes.vocabulary.predicates
        relations = [x["relations"].to(self.device) for x in batched_inputs]
        relations = [
            Relations(x.pairs, translate_ids(x.predicates, source, target), dropped=x.dropped)
            for x in relations
        ]
        true_counts = [len(x) for x in targets]
        pair_targets = match_pairs(scenes, true_counts, relations, self.overlapping_only)
        pair_targets.label_weights = self.long_tail.label_weights(target, self.device)
        return outputs.losses | self.scorer.losses(scenes, pair_targets, self.sampler(pair_targets))

    def _detector_targets(self, targets: Instances, names: Names) -> Instances:
        classes = self.object_finder.detector_names(names)
        targets = with_fields(targets, gt_classes=translate_ids(targets.gt_classes, names, classes))
        return targets if set(names) <= set(classes) else targets[targets.gt_classes >= 0]

    def _vocabulary_of(self, x: dict[str, Any]) -> Vocabulary:
        return x.get("vocabulary", self.vocabulary)


def require_known(names: Names, known: Names, kind: str) -> None:
    """Refuse the names that a closed vocabulary lacks."""
    if unknown := set(names) - set(known):
        raise SggError(
            f"this model has a closed vocabulary without the {kind} {min(unknown)!r}; "
            f"it knows {', '.join(known)}"
        )


def _refine_labels(
    instances: list[Instances], logits: Tensor, scenes: Scenes, names: Names
) -> list[Instances]:
    """Give each box that came without a label the scorer's likeliest class among `names`."""
    assert scenes.is_labelled is not None
    probabilities = logits.float().softmax(dim=1)[:, 1:]
    classes = scenes.vocabulary.objects[: probabilities.shape[1]]
    scores, labels = translate_columns(probabilities, classes, names).max(dim=1)
    scores = scenes.scores.where(scenes.is_labelled, scores)
    labels = torch.cat([x.pred_classes for x in instances]).where(scenes.is_labelled, labels)
    by_image = zip(instances, labels.split(scenes.counts), scores.split(scenes.counts), strict=True)
    return [with_fields(x, pred_classes=labels, scores=scores) for x, labels, scores in by_image]


def _at_output_size(instances: Instances, x: dict[str, Any]) -> Instances:
    """Unlike `detector_postprocess`, this drops no box, so the relations' indices hold."""
    height, width = instances.image_size
    size = x.get("height", height), x.get("width", width)
    boxes = instances.pred_boxes.clone()
    boxes.scale(size[1] / width, size[0] / height)
    return Instances(size, **instances.get_fields() | {"pred_boxes": boxes})

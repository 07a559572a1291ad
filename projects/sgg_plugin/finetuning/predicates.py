"""Fitting a `TaughtPredicate`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import torch
from detectron2.structures import Instances
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou

from ..graph import Vocabulary
from ..graph.phrases import plain_form
from ..modeling.scorers.verified.taught import (
    OTHER_NAMES,
    layout_features,
    role_fits,
    sentence_shares,
)
from ..modeling.scorers.verified.verifier import IDLE, ActionVerifier, sentence
from ..structures import Names, Scenes
from .background import Background
from .examples import MATCH_IOU, UNCLEAR_IOU, Example
from .features import Student, boxes_at_size, labelled_boxes
from .fitting import FOLDS, Linear, choose_shift, minimise

_MIN_FIT = 0.02  # of a name that no example has
_NEGATIVES = 1500  # from the user's photos, and as many from the background
_PENALTY = 0.03
_FULL_SHARE = 1 / 3  # of the examples, for a verb to count fully

Role = dict[str, float]


class PredicateFit(NamedTuple):
    """The parts of a `TaughtPredicate`."""

    subjects: Role
    objects: Role
    photo: Linear
    layout: Linear
    sentence_fits: Tensor


@dataclass(eq=False)
class DetectedExample:
    """An example with N `detections`, and their `overlaps` (annotated boxes, N)."""

    example: Example
    detections: Instances
    overlaps: Tensor

    @classmethod
    def of(cls, example: Example, student: Student) -> "DetectedExample":
        """Detect the student's objects in the example's photo."""
        detections = student.detect(student.image(example.path))
        boxes = boxes_at_size(example, detections.image_size)
        return cls(example, detections, box_iou(boxes, detections.pred_boxes.tensor).nan_to_num())

    def true_pairs(self, predicate: str) -> Tensor:
        """(R, 2) rows of the annotated boxes."""
        graph = self.example.graph
        return torch.from_numpy(
            graph.select_relations([x == predicate for x in graph.predicates]).pairs
        )

    def pairs_near(self, predicate: str, iou: float) -> Tensor:
        """(N, N) whether two detections overlap the two boxes of an annotated relation."""
        subjects, objects = (self.overlaps >= iou)[self.true_pairs(predicate)].unbind(dim=1)
        return (subjects[:, :, None] & objects[:, None]).any(dim=0)


def fit_predicate(
    name: str,
    student: Student,
    examples: Sequence[DetectedExample],
    photo: Linear,
    background: Background,
) -> PredicateFit:
    """Learn which names and which layouts `name` has, given its check of the `photo`."""
    positives = [x for x in examples if name in x.example.graph.predicates]
    roles = [_role(name, positives, student.names, side) for side in (0, 1)]
    nearest = [student.scorer.verifier.nearest_object(x) for x in student.names]
    fits = [torch.tensor(role_fits(role, student.names, nearest)) for role in roles]

    features = [_positive_features(name, x, student, fits) for x in positives]
    wrong = {
        x: _pair_weights(x.detections, fits) * ~x.pairs_near(name, UNCLEAR_IOU) for x in examples
    }
    others = background.detections(student.names)
    doubts = background.doubts(photo)
    other_weights = [
        _pair_weights(x, fits) * doubt for x, doubt in zip(others, doubts, strict=True)
    ]
    negatives = [
        _features(student, photos, student.names, _sample(*_weighted_pairs(weights)))
        for photos, weights in [
            ([x.detections for x in examples], list(wrong.values())),
            (others, other_weights),
        ]
    ]
    layout, unseen = fit_layout(features, torch.cat(negatives))

    min_score = student.model.selector.min_score
    pairs, bounds = _weighted_pairs([wrong[x] for x in positives], min_score)
    rivals = layout(_features(student, [x.detections for x in positives], student.names, pairs))
    shift = choose_shift(unseen, rivals - (min_score / bounds).logit())
    layout = layout._replace(bias=layout.bias + shift)
    sentence_fits = fit_sentences(
        student.scorer.verifier, student.embeddings([x.example for x in positives])
    )
    if not photo.weight.any():  # a word for any kind of photo
        sentence_fits = torch.ones_like(sentence_fits)
    return PredicateFit(roles[0], roles[1], photo, layout, sentence_fits)


def fit_sentences(verifier: ActionVerifier, embeddings: Tensor) -> Tensor:
    """(sentences,) from 0 to 1: how well each one's verb describes the photos (N, D)."""
    shares = sentence_shares(embeddings, verifier.sentences.table).mean(dim=0)
    fits = torch.zeros_like(shares)
    for verb, objects in {**verifier.actions, IDLE: list(verifier.verbs_by_object)}.items():
        rows = verifier.sentences.rows_of([sentence(verb, name) for name in objects])
        fits[rows] = (shares[rows].sum() / _FULL_SHARE).clamp(max=1)
    return fits


def fit_layout(positives: Sequence[Tensor], negatives: Tensor) -> tuple[Linear, Tensor]:
    """A balanced logistic regression, and each photo's logit (photos,) under one without it.

    Args:
        positives: for each photo, the features (P, D) of its true pairs.
        negatives: (M, D).
    """
    centre, scale = negatives.mean(dim=0), negatives.std(dim=0).clamp(min=0.3)
    negatives = (negatives - centre) / scale
    positives = [(x - centre) / scale for x in positives]

    def fit(photos: Sequence[Tensor]) -> Linear:
        rows = torch.cat(list(photos))
        weights = torch.cat([x.new_full([len(x)], 1 / len(x) / len(photos)) for x in photos])

        def loss(vector: Tensor) -> Tensor:
            logits = Linear(vector[1:], vector[0])
            errors = weights @ F.softplus(-logits(rows)) + F.softplus(logits(negatives)).mean()
            return errors + _PENALTY * logits.weight.square().sum()

        vector = minimise(loss, 1 + len(centre))
        return Linear(vector[1:], vector[0])

    unseen = []
    for fold in range(min(FOLDS, len(positives))):
        logits = fit([x for i, x in enumerate(positives) if i % FOLDS != fold])
        unseen += [logits(x).mean() for x in positives[fold::FOLDS]]
    weight, bias = fit(positives)
    return Linear(weight / scale, bias - weight @ (centre / scale)), torch.stack(unseen)


def _role(predicate: str, examples: Sequence[DetectedExample], names: Names, side: int) -> Role:
    """How well each name suits the subject (`side` 0) or the object (1)."""
    annotated: Counter[str] = Counter()
    stand_ins: Counter[str] = Counter()  # what the detector calls a box, where it differs
    for x in examples:
        rows = x.true_pairs(predicate)[:, side].unique().tolist()
        annotated.update({x.example.graph.labels[row] for row in rows})
        for row in rows:
            matches = [names[i] for i in x.detections.pred_classes[x.overlaps[row] >= MATCH_IOU]]
            if x.example.graph.labels[row] not in matches:
                stand_ins.update(matches[:1])
    # Good and Turing: the share of names seen once is the chance that the next one is new.
    novelty = sum(count == 1 for count in annotated.values()) / annotated.total()
    rest = min(max(2 * novelty, _MIN_FIT), 1.0)
    fits = {name: max(count / (count + 1), rest) for name, count in stand_ins.items()}
    fits |= dict.fromkeys(filter(None, annotated), 1.0) | {OTHER_NAMES: rest}
    return {plain_form(name): round(fit, 2) for name, fit in fits.items()}


def _positive_features(
    predicate: str, x: DetectedExample, student: Student, fits: Sequence[Tensor]
) -> Tensor:
    """(P, D) of the annotated pairs, and of the detected ones that match them."""
    graph, size = x.example.graph, x.detections.image_size
    vocabulary = Vocabulary(sorted(set(graph.labels)))
    labels = torch.tensor([vocabulary.object_ids[name] for name in graph.labels])
    annotated = labelled_boxes(
        size, boxes_at_size(x.example, size), labels, torch.ones(len(labels))
    )
    is_match = x.pairs_near(predicate, MATCH_IOU) & (_pair_weights(x.detections, fits) > 0.15)
    return torch.cat(
        [
            _features(student, [annotated], vocabulary.objects, x.true_pairs(predicate)),
            _features(student, [x.detections], student.names, is_match.nonzero()),
        ]
    )


def _pair_weights(detections: Instances, fits: Sequence[Tensor]) -> Tensor:
    """(N, N) the most that each pair's triplet can score, by its names and their confidence."""
    subjects, objects = (fit[detections.pred_classes] * detections.scores for fit in fits)
    return subjects.outer(objects).fill_diagonal_(0)


def _weighted_pairs(weights: Sequence[Tensor], above: float = 0.0) -> tuple[Tensor, Tensor]:
    """From each photo's `weights` (N, N), pairs (P, 2) of the joined boxes, with weights."""
    starts = accumulate(map(len, weights), initial=0)
    pairs = [(x > above).nonzero() + start for x, start in zip(weights, starts, strict=False)]
    return torch.cat(pairs), torch.cat([x[x > above] for x in weights])


def _sample(pairs: Tensor, weights: Tensor) -> Tensor:
    if not len(pairs):
        return pairs
    seeded = torch.Generator().manual_seed(0)
    return pairs[weights.multinomial(_NEGATIVES, replacement=True, generator=seeded)]


def _features(student: Student, photos: Sequence[Instances], names: Names, pairs: Tensor) -> Tensor:
    scenes, prior = Scenes.join(photos, Vocabulary(names)), student.scorer.prior
    return layout_features(
        scenes, pairs, prior(scenes, prior.describe_boxes(scenes), pairs).features
    )

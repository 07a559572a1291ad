"""Fitting a new object: an OWL-ViT query vector, which the detector takes as any name's."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou

from .background import Background
from .examples import MATCH_IOU, UNCLEAR_IOU, Example
from .features import Student, boxes_at_size
from .fitting import Linear, choose_shift, minimise

_TRUE_LOGIT = -0.5  # what OWL-ViT gives an object that the detector's head is sure of
_BACKGROUND_WEIGHT = 30.0
_BLEND_STEP, _FREE_STEP = 0.05, 0.02
_PENALTY = 0.003
_OFFSET, _MAX_SHIFT = 1.0, 2.0
_OPTIMISM = 0.5  # by which a query's logits on its own examples exceed those on new photos


class ObjectFit(NamedTuple):
    """A `TaughtObject`, its unit `query` (D,), and the everyday name that it is most `like`."""

    query: Tensor
    like: str
    photo: Linear
    offset: float


def fit_object(
    name: str, student: Student, examples: Sequence[Example], photo: Linear, background: Background
) -> ObjectFit:
    """Learn the query that finds the boxes of `name`, given its check of the `photo`."""
    positives, negatives = [], []
    for example in examples:
        if any(is_own := [label == name for label in example.graph.labels]):
            regions = student.regions(student.image(example.path), (name,))
            overlaps = box_iou(boxes_at_size(example, (1, 1))[is_own], regions.boxes).nan_to_num()
            rows = _with_bias(regions.embeddings, regions.biases)
            positives += [rows[x >= x.max().clamp(max=MATCH_IOU)] for x in overlaps]
            negatives.append(rows[overlaps.amax(dim=0) < UNCLEAR_IOU])
    others = _with_bias(background.region_embeddings, background.region_biases)
    doubts = background.doubts(photo)[background.region_photos]
    weights = [torch.full([sum(map(len, negatives))], 1 / len(positives))]
    weights.append(_BACKGROUND_WEIGHT * doubts / len(others))
    everyday = student.detector.queries.embed(student.names)
    candidates = torch.cat([everyday, student.detector.queries.embed([name])])
    query, logits = fit_query(
        candidates, positives, torch.cat([*negatives, others]), torch.cat(weights)
    )
    return ObjectFit(query, student.names[int(logits[:-1].argmax())], photo, _OFFSET)


def calibrate_object(
    name: str, fit: ObjectFit, taught: Student, examples: Sequence[Example]
) -> ObjectFit:
    """The fit with a better offset, from what a model that was `taught` it detects."""
    true_scores, false_scores = [], []
    for example in examples:
        if any(is_own := [label == name for label in example.graph.labels]):
            detections = taught.detect(taught.image(example.path), min_score=0, count=None)
            detections = detections[detections.pred_classes == taught.names.index(name)]
            boxes = boxes_at_size(example, detections.image_size)[is_own]
            overlaps = box_iou(boxes, detections.pred_boxes.tensor).nan_to_num()
            true_scores.append(
                F.pad((overlaps >= MATCH_IOU) * detections.scores, (0, 1)).amax(dim=1)
            )
            false_scores.append(detections.scores[overlaps.amax(dim=0) < UNCLEAR_IOU])
    threshold = torch.tensor(taught.model.selector.min_object_score).logit()
    true_logits, false_logits = (
        torch.cat(x).logit(eps=1e-3) - threshold for x in (true_scores, false_scores)
    )
    shift = choose_shift(true_logits - _OPTIMISM, false_logits)
    return fit._replace(offset=fit.offset + shift.clamp(-_MAX_SHIFT, _MAX_SHIFT).item())


def fit_query(
    candidates: Tensor, positives: Sequence[Tensor], negatives: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """A unit query (D,), and each candidate's mean logit (C,) on the objects.

    It starts as the best candidate, and moves most freely towards the others. So it stays like the
    vectors of real names, which are all that the detector's head knows.

    Args:
        candidates: (C, D) the queries of real names.
        positives: for each object, its proposals (N, D + 1), of which one should score high.
        negatives, weights: (M, D + 1) and (M,).
    """
    bags = torch.nn.utils.rnn.pad_sequence(list(positives), batch_first=True)
    is_padding = ~bags.any(dim=2, keepdim=True)

    def object_logits(queries: Tensor) -> Tensor:
        logits = bags @ F.pad(queries, (0, 1), value=1).T
        return logits.masked_fill(is_padding, -torch.inf).amax(dim=1)

    def errors(queries: Tensor) -> Tensor:
        false = F.softplus(negatives @ F.pad(queries, (0, 1), value=1).T - _TRUE_LOGIT)
        return F.softplus(_TRUE_LOGIT - object_logits(queries)).mean(dim=0) + weights @ false

    start = candidates[errors(candidates).argmin()]
    blends = _BLEND_STEP * (candidates - candidates.mean(dim=0))
    steps = torch.cat([blends, _FREE_STEP * torch.eye(len(start))])

    def query(vector: Tensor) -> Tensor:
        return F.normalize(start + vector @ steps, dim=0)

    vector = minimise(lambda x: errors(query(x)[None])[0] + _PENALTY * x.square().sum(), len(steps))
    return query(vector), object_logits(candidates).mean(dim=0)


def _with_bias(embeddings: Tensor, biases: Tensor) -> Tensor:
    return torch.cat([embeddings, biases[:, None]], dim=1)

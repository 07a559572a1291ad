"""Which pairs of boxes a model trains on, and with which predicate. A whole batch at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from detectron2.structures import Boxes, Instances, pairwise_iou
from torch import Tensor

from ..layers.boxes import aligned_iou
from ..layers.padding import pad
from ..structures import Relations, Scenes

MATCH_IOU = 0.5


def training_boxes(truth: Instances, detections: Instances | None) -> Instances:
    """The true boxes, then the detections. One that matches a true box takes its class."""
    boxes, classes = truth.gt_boxes, truth.gt_classes
    scores = torch.ones_like(classes, dtype=torch.float)
    if detections is not None:
        found_classes = detections.pred_classes
        if len(truth):
            overlap, nearest = pairwise_iou(detections.pred_boxes, boxes).max(dim=1)
            found_classes = torch.where(overlap >= MATCH_IOU, classes[nearest], found_classes)
        boxes = Boxes.cat([boxes, detections.pred_boxes])
        classes = torch.cat([classes, found_classes])
        scores = torch.cat([scores, detections.scores])
    return Instances(truth.image_size, pred_boxes=boxes, pred_classes=classes, scores=scores)


@dataclass
class PairTargets:
    """Every ordered pair of B images, padded to N boxes each. A sample is a (B, N, N) mask.

    Attributes:
        eligible: (B, N, N), the pairs that may be sampled.
        outcomes: (B, N, N), 0 for no relation, else 1 + the predicate.
        annotated: (B, N, N), the true pairs themselves.
        is_subject, is_object: (B, N), boxes that match a true subject, or a true object.
        starts: (B,) each image's first row in `Scenes`.
    """

    eligible: Tensor
    outcomes: Tensor
    annotated: Tensor
    is_subject: Tensor
    is_object: Tensor
    starts: Tensor

    def gather(self, sample: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        """The sample's pairs (P, 2) as rows of `Scenes`, and its (image, subject, object) index."""
        index = sample.nonzero()
        return index[:, 1:] + self.starts[index[:, :1]], index.unbind(dim=1)


def match_pairs(
    scenes: Scenes,
    true_counts: Sequence[int],
    relations: Sequence[Relations],
    overlapping_only: bool = False,
) -> PairTargets:
    """Give each pair the predicate of the true triplet that it matches best, if any.

    A pair matches as in evaluation: both classes agree and both IoUs reach 0.5. Equally good
    triplets, such as several predicates on one pair, are drawn at random.

    Args:
        scenes: each image's `training_boxes`, of which the first `true_counts` are true.
        overlapping_only: two detections form a pair only if they overlap.
    """
    boxes, labels = pad(scenes.boxes, scenes.counts), pad(scenes.labels, scenes.counts, -1)
    batch, size = labels.shape
    positions = torch.arange(size, device=labels.device)
    itself = positions[:, None] == positions
    overlap = aligned_iou(boxes[:, :, None], boxes[:, None])
    eligible = (labels[:, :, None] >= 0) & (labels[:, None] >= 0) & ~itself
    if overlapping_only:
        is_true = positions < labels.new_tensor(true_counts)[:, None]
        eligible &= (overlap > 0) | is_true[:, :, None] | is_true[:, None]

    truth = Relations.cat(relations)
    image = torch.repeat_interleave(torch.tensor([len(it) for it in relations])).to(labels.device)
    matches = (overlap >= MATCH_IOU) & (labels[:, :, None] == labels[:, None])
    fit = (overlap * matches)[image[:, None], truth.pairs]  # (triplets, 2 roles, N)
    roles = fit.new_zeros(batch, 2, size).index_add(0, image, fit) > 0
    annotated = torch.zeros_like(eligible)
    annotated[image, truth.pairs[:, 0], truth.pairs[:, 1]] = True
    return PairTargets(
        eligible=eligible,
        outcomes=_best_outcomes(fit, image, truth.predicates, batch),
        annotated=annotated,
        is_subject=roles[:, 0],
        is_object=roles[:, 1],
        starts=labels.new_tensor(scenes.starts),
    )


def _best_outcomes(fit: Tensor, image: Tensor, predicates: Tensor, batch: int) -> Tensor:
    """Few pairs match any triplet, so list those, and not all pairs for all triplets."""
    size = fit.shape[2]
    triplet, subject = fit[:, 0].nonzero(as_tuple=True)
    quality = torch.minimum(fit[triplet, 0, subject, None], fit[triplet, 1])
    entry, object_ = quality.nonzero(as_tuple=True)
    quality, triplet = quality[entry, object_].double(), triplet[entry]
    quality += torch.rand_like(quality) * 1e-9  # breaks ties only: IoUs have float32's steps

    cell = (image[triplet] * size + subject[entry]) * size + object_
    best = quality.new_zeros(batch * size * size).scatter_reduce(0, cell, quality, "amax")
    winners = (predicates[triplet] + 1) * (quality == best[cell])
    outcomes = cell.new_zeros(len(best)).scatter_reduce(0, cell, winners, "amax")
    return outcomes.view(batch, size, size)


def draw(allowed: Tensor, most: int, first: Tensor | None = None) -> Tensor:
    """A random sample of up to `most` pairs an image, taking those in `first` before the rest.

    Args:
        allowed, first: (B, N, N) masks.
    """
    if allowed.shape[1] * allowed.shape[2] <= most:
        return allowed
    keys = torch.rand_like(allowed, dtype=torch.float) + allowed * 2.0
    if first is not None:
        keys += allowed & first
    chosen = keys.flatten(1).topk(most, sorted=False).indices
    return torch.zeros_like(allowed).flatten(1).scatter(1, chosen, True).view_as(allowed) & allowed


@dataclass
class PairSampler:
    """Per image: the annotated pairs, further matching pairs up to `positives`, and unrelated
    pairs up to `total`."""

    positives: int = 512
    total: int = 2048

    def __call__(self, targets: PairTargets) -> Tensor:
        related = targets.outcomes > 0
        positives = draw(targets.eligible & related, self.positives, first=targets.annotated)
        return draw(positives | (targets.eligible & ~related), self.total, first=positives)

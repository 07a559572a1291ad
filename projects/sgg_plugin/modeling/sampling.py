"""Which pairs of boxes a model trains on, and with which predicate. A whole batch at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from detectron2.structures import Instances, pairwise_iou
from torch import Tensor

from ..layers.boxes import aligned_iou
from ..layers.padding import pad
from ..structures import Relations, Scenes

MATCH_IOU = 0.5


def training_boxes(true_boxes: Instances, detections: Instances, merge: bool = False) -> Instances:
    """The true boxes, then the detections, with the matching true class or -1 as `gt_classes`.

    Args:
        true_boxes: in the form of detections, and with `gt_classes`.
        merge: a true box gives its row to its best detection, so that no object appears twice.
    """
    gt_classes = torch.full_like(detections.pred_classes, -1)
    overlaps = pairwise_iou(true_boxes.pred_boxes, detections.pred_boxes)
    if overlaps.numel():
        best_overlaps, matches = overlaps.max(dim=0)
        gt_classes = true_boxes.gt_classes[matches].where(best_overlaps >= MATCH_IOU, gt_classes)
    fields = detections.get_fields() | {
        "gt_classes": gt_classes,
        "is_labelled": torch.zeros_like(gt_classes, dtype=torch.bool),
    }
    detections = Instances(
        true_boxes.image_size, **{name: fields[name] for name in true_boxes.get_fields()}
    )
    boxes = Instances.cat([true_boxes, detections])
    if not (merge and overlaps.numel()):
        return boxes
    rows = torch.arange(len(boxes), device=overlaps.device)
    true_rows, detection_rows = rows.split([len(true_boxes), len(detections)])
    best_overlaps, best = (overlaps * (matches == true_rows[:, None])).max(dim=1)
    first_rows = detection_rows[best].where(best_overlaps >= MATCH_IOU, true_rows)
    return boxes[torch.cat([first_rows, detection_rows[~torch.isin(detection_rows, first_rows)]])]


@dataclass
class PairTargets:
    """Every ordered pair of B images, padded to N boxes each. A sample is a (B, N, N) mask.

    Attributes:
        eligible: (B, N, N), the pairs that may be sampled.
        labels: (B, N, N), 0 for no relation, else 1 + the predicate.
        annotated: (B, N, N), the true pairs themselves.
        is_subject, is_object: (B, N), boxes that match a true subject, or a true object.
        starts: (B,) each image's first row in `Scenes`.
        label_weights: (1 + predicates,) each label's weight in the cross-entropy, if they differ.
    """

    eligible: Tensor
    labels: Tensor
    annotated: Tensor
    is_subject: Tensor
    is_object: Tensor
    starts: Tensor
    label_weights: Tensor | None = None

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
    triplets, such as several predicates on one pair, are drawn at random. A pair that matches
    `dropped` triplets alone is not eligible.

    Args:
        scenes: each image's `training_boxes`, of which the first `true_counts` are true.
        overlapping_only: two detections form a pair only if they overlap.
    """
    boxes = pad(scenes.boxes, scenes.counts)
    labels = pad(scenes.matched_labels, scenes.counts, -1)
    batch, size = labels.shape
    positions = torch.arange(size, device=labels.device)
    diagonal = positions[:, None] == positions
    overlap = aligned_iou(boxes[:, :, None], boxes[:, None])
    eligible = (labels[:, :, None] >= 0) & (labels[:, None] >= 0) & ~diagonal
    if overlapping_only:
        is_true = positions < labels.new_tensor(true_counts)[:, None]
        eligible &= (overlap > 0) | is_true[:, :, None] | is_true[:, None]

    truth = Relations.cat(relations)
    image = torch.repeat_interleave(torch.tensor([len(x) for x in relations])).to(labels.device)
    matches = (overlap >= MATCH_IOU) & (labels[:, :, None] == labels[:, None])
    match_iou = (overlap * matches)[image[:, None], truth.pairs]  # (triplets, 2 roles, N)
    roles = match_iou.new_zeros(batch, 2, size).index_add(0, image, match_iou) > 0
    annotated = torch.zeros_like(eligible)
    annotated[image, truth.pairs[:, 0], truth.pairs[:, 1]] = True
    pair_labels = _best_labels(match_iou, image, truth.predicates, batch)
    if truth.dropped is not None:
        is_related, kept_iou = pair_labels > 0, match_iou * ~truth.dropped[:, None, None]
        pair_labels = _best_labels(kept_iou, image, truth.predicates, batch)
        eligible &= is_related == (pair_labels > 0)
    return PairTargets(
        eligible=eligible,
        labels=pair_labels,
        annotated=annotated,
        is_subject=roles[:, 0],
        is_object=roles[:, 1],
        starts=labels.new_tensor(scenes.starts),
    )


def _best_labels(match_iou: Tensor, image: Tensor, predicates: Tensor, batch: int) -> Tensor:
    """(B, N, N) labels, from a sparse list of the matching pairs, which are few."""
    size = match_iou.shape[2]
    triplet, subject = match_iou[:, 0].nonzero(as_tuple=True)
    quality = torch.minimum(match_iou[triplet, 0, subject, None], match_iou[triplet, 1])
    entry, object_ = quality.nonzero(as_tuple=True)
    quality, triplet = quality[entry, object_].double(), triplet[entry]
    quality += torch.rand_like(quality) * 1e-9  # breaks ties only: IoUs have float32's steps

    cell = (image[triplet] * size + subject[entry]) * size + object_
    best = quality.new_zeros(batch * size * size).scatter_reduce(0, cell, quality, "amax")
    winners = (predicates[triplet] + 1) * (quality == best[cell])
    labels = cell.new_zeros(len(best)).scatter_reduce(0, cell, winners, "amax")
    return labels.view(batch, size, size)


def sample_pairs(allowed: Tensor, limit: int, first: Tensor | None = None) -> Tensor:
    """A random sample of up to `limit` pairs an image, taking those in `first` before the rest.

    Args:
        allowed, first: (B, N, N) masks.
    """
    if allowed.shape[1] * allowed.shape[2] <= limit:
        return allowed
    keys = torch.rand_like(allowed, dtype=torch.float) + allowed * 2.0
    if first is not None:
        keys += allowed & first
    chosen = keys.flatten(1).topk(limit, sorted=False).indices
    return torch.zeros_like(allowed).flatten(1).scatter(1, chosen, True).view_as(allowed) & allowed


@dataclass
class PairSampler:
    """Draws the pairs that an image trains on.

    First the annotated pairs, then other matching pairs up to `positives`, then unrelated pairs up
    to `total`.
    """

    positives: int = 512
    total: int = 2048

    def __call__(self, targets: PairTargets) -> Tensor:
        related = targets.labels > 0
        positives = sample_pairs(
            targets.eligible & related, self.positives, first=targets.annotated
        )
        return sample_pairs(positives | (targets.eligible & ~related), self.total, first=positives)

"""Which of an object's boxes the duplicate removal network should keep."""

import torch
from torch import Tensor

from ...layers.boxes import aligned_iou


@torch.no_grad()
def keep_targets(
    boxes: Tensor, present: Tensor, true_boxes: Tensor, true_groups: Tensor, thresholds: Tensor
) -> Tensor:
    """Mark, for each true box and IoU threshold, the best-ranked box that is right for it.

    A box can be right only for the true box of its group that it overlaps most.

    Args:
        boxes: (S, N, 4), groups of boxes of one image and class, in order of falling score.
        present: (S, N), false for padding.
        true_boxes: (G, 4).
        true_groups: (G,), the group of each true box.
        thresholds: (T,).

    Returns:
        (S, N, T) of zeros and ones.
    """
    overlaps = aligned_iou(true_boxes[:, None], boxes[true_groups]) * present[true_groups]  # (G, N)
    groups = true_groups[:, None].expand_as(overlaps)

    def best_of_group(values: Tensor) -> Tensor:
        best = values.new_zeros(present.shape).scatter_reduce_(0, groups, values, "amax")
        return values == best[true_groups]

    # Of true boxes that a box overlaps equally, the first takes it.
    priority = torch.arange(len(true_boxes), 0, -1, device=boxes.device)[:, None]
    assigned = best_of_group(priority * best_of_group(overlaps))
    right = (overlaps * assigned)[..., None] > thresholds
    first = right & (right.cumsum(dim=1) == 1)
    targets = boxes.new_zeros(*present.shape, len(thresholds))
    return targets.index_add_(0, true_groups, first.to(targets.dtype))

"""Online hard example mining (Shrivastava et al., 2016)."""

import torch
from detectron2.modeling.roi_heads import FastRCNNOutputLayers
from detectron2.structures import Instances
from torch import Tensor
from torch.nn import functional as F

from ...layers.padding import pad


def hard_example_losses(
    predictor: FastRCNNOutputLayers,
    predictions: tuple[Tensor, Tensor],
    proposals: list[Instances],
    per_image: int,
) -> dict[str, Tensor]:
    """The predictor's own losses, on the `per_image` proposals of each image that it fits worst.

    Args:
        predictions: class logits (R, C + 1) and box deltas (R, 4) or (R, C * 4).
        proposals: labelled; those of class -1 are never chosen.
    """
    counts = [len(x) for x in proposals]
    examples = _join(proposals)
    errors = pad(_errors(predictor, predictions, examples), counts, -torch.inf)
    rows = pad(torch.arange(len(examples), device=errors.device), counts)
    worst, columns = errors.topk(min(per_image, errors.shape[1]))
    chosen = rows.gather(1, columns)[worst != -torch.inf]
    logits, deltas = predictions
    return predictor.losses((logits[chosen], deltas[chosen]), [examples[chosen]])


def _join(proposals: list[Instances]) -> Instances:
    """All images' proposals as one list, in which an image without objects has `gt_boxes` too."""
    return Instances.cat(
        [
            Instances(
                proposals[0].image_size,
                proposal_boxes=x.proposal_boxes,
                gt_boxes=x.gt_boxes if x.has("gt_boxes") else x.proposal_boxes,
                gt_classes=x.gt_classes,
            )
            for x in proposals
        ]
    )


@torch.no_grad()
def _errors(
    predictor: FastRCNNOutputLayers, predictions: tuple[Tensor, Tensor], examples: Instances
) -> Tensor:
    """(R,) cross-entropy plus, for objects, the smooth L1 loss of the box; -inf if ignored."""
    logits, deltas = predictions
    classes = examples.gt_classes
    errors = F.cross_entropy(logits, classes.clamp(min=0), reduction="none")

    [objects] = ((classes >= 0) & (classes < predictor.num_classes)).nonzero(as_tuple=True)
    deltas = deltas.unflatten(1, (-1, 4))
    target_deltas = predictor.box2box_transform.get_deltas(
        examples.proposal_boxes.tensor[objects], examples.gt_boxes.tensor[objects]
    )
    class_deltas = deltas[objects, classes[objects] % deltas.shape[1]]
    box_errors = F.smooth_l1_loss(
        class_deltas, target_deltas, reduction="none", beta=predictor.smooth_l1_beta
    )
    errors[objects] += box_errors.sum(dim=1)
    return errors.masked_fill(classes < 0, -torch.inf)

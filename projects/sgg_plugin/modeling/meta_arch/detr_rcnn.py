"""A Fast R-CNN on a frozen DETR, so that ROI heads can train on real photos without a GPU."""

from typing import Any

from detectron2.modeling import detector_postprocess
from detectron2.modeling.roi_heads import ROIHeads
from detectron2.structures import Boxes, ImageList, Instances
from torch import Tensor, nn
from torchvision.ops import box_convert

from ..detectors.open_vocabulary.proposals import STRIDE, Proposer
from .base import Batch


class DetrRCNN(nn.Module):
    """Runs ROI heads on DETR's boxes and its feature map "encoder", of stride 32.

    The heads get every query's box, and neither its class nor its score, so they have to classify
    and to remove duplicates themselves. Inputs and outputs are those of `GeneralizedRCNN`, in RGB.

    Args:
        cache_dir: where to keep DETR's outputs.
    """

    TRAINING_ONLY = ("cache_dir",)
    HUB_NAMES = ("detr",)

    def __init__(
        self,
        roi_heads: ROIHeads,
        detr: str = "facebook/detr-resnet-50",
        cache_dir: str | None = None,
    ) -> None:
        super().__init__()
        self.roi_heads = roi_heads
        self.proposer = Proposer(owl="", detr=detr, cache_dir=cache_dir)

    def forward(self, batched_inputs: Batch) -> dict[str, Tensor] | list[dict[str, Any]]:
        device = next(self.parameters()).device
        outputs = [self.proposer.detr_outputs(x["image"].to(device)) for x in batched_inputs]
        maps = ImageList.from_tensors([x["encoder"].permute(2, 0, 1) for x in outputs])
        # DETR resizes a photo for itself, so the heads work in the pixels that its map spans.
        sizes = [(STRIDE * height, STRIDE * width) for height, width in maps.image_sizes]
        proposals = [_proposals(x["boxes"], size) for x, size in zip(outputs, sizes, strict=True)]
        features = {"encoder": maps.tensor}
        if self.training:
            targets = [
                _resized(x["instances"].to(device), size)
                for x, size in zip(batched_inputs, sizes, strict=True)
            ]
            return self.roi_heads(None, features, proposals, targets)[1]

        detections, _ = self.roi_heads(None, features, proposals)
        results = []
        for x, instances in zip(batched_inputs, detections, strict=True):
            height, width = x["image"].shape[1:]
            size = x.get("height", height), x.get("width", width)
            results.append({"instances": detector_postprocess(instances, *size)})
        return results


def _proposals(centres_and_sizes: Tensor, size: tuple[int, int]) -> Instances:
    corners = box_convert(centres_and_sizes, "cxcywh", "xyxy").clamp(0, 1)
    boxes = Boxes(corners * corners.new_tensor(size[::-1] * 2))
    proposals = Instances(size, proposal_boxes=boxes, objectness_logits=corners[:, 0] * 0)
    return proposals[boxes.nonempty()]


def _resized(targets: Instances, size: tuple[int, int]) -> Instances:
    boxes = targets.gt_boxes.clone()
    boxes.scale(size[1] / targets.image_size[1], size[0] / targets.image_size[0])
    return Instances(size, gt_boxes=boxes, gt_classes=targets.gt_classes)

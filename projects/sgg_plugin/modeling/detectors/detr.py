"""A pretrained DETR from the model hub, frozen."""

from collections.abc import Sequence
from functools import cached_property

import torch
from detectron2.data.datasets.builtin_meta import COCO_CATEGORIES
from detectron2.layers import ShapeSpec, batched_nms
from detectron2.structures import Boxes, Instances
from torch import Tensor
from torchvision.ops import box_convert
from torchvision.transforms.functional import normalize

from ..hub import HubModel
from .base import Detector, DetectorOutput
from .cache import DetectorCache, join_outputs
from .given_boxes import IMAGENET_MEAN, IMAGENET_STD

STRIDE = 32
COCO_OUTPUTS = 91


class DetrDetector(Detector):
    """Its feature map is the transformer encoder's output.

    Args:
        nms_threshold: DETR's unsure queries often repeat a sure one; this removes them.
        channels: the width of the model's transformer.
        cache_dir: where to keep its output.
    """

    TRAINING_ONLY = ("cache_dir",)
    sure_score = 0.9  # benchmarks/studies/short_graph.py

    def __init__(
        self,
        name: str = "facebook/detr-resnet-50",
        score_threshold: float = 0.05,
        nms_threshold: float = 0.6,
        channels: int = 256,
        cache_dir: str | None = None,
    ) -> None:
        super().__init__()
        self.detr = HubModel("DetrForObjectDetection", name)
        self.score_threshold, self.nms_threshold = score_threshold, nms_threshold
        self.channels = channels
        self.cache = DetectorCache(cache_dir) if cache_dir else None

    @cached_property
    def _classes(self) -> dict[int, str]:
        labels = self.detr.network.config.id2label
        if labels.get(1) == "person" and len(labels) == COCO_OUTPUTS:
            # COCO's numbering has gaps. Their outputs have names, such as "hat", but never fire.
            return {each["id"]: each["name"] for each in COCO_CATEGORIES if each["isthing"]}
        return dict(sorted(labels.items()))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._classes.values())

    def output_shape(self) -> dict[str, ShapeSpec]:
        return {"encoder": ShapeSpec(channels=self.channels, stride=STRIDE)}

    @torch.no_grad()
    def forward(
        self, images: Sequence[Tensor], targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        if self.cache is not None:
            seen = self.cache.observe(images, self._observe, self.detr.network)
        elif len({image.shape for image in images}) == 1:
            seen = self._observe(images)
        else:  # padding would make a photo's result depend on its batch
            seen = join_outputs([self._observe([image]) for image in images])
        return DetectorOutput(seen.features, [self._confident(each) for each in seen.detections])

    def _observe(self, images: Sequence[Tensor]) -> DetectorOutput:
        """For images of one size."""
        height, width = size = tuple(images[0].shape[1:])
        pixels = normalize(
            torch.stack(list(images)).float(), list(IMAGENET_MEAN), list(IMAGENET_STD)
        )
        output = self.detr.on(pixels.device)(pixels.contiguous(memory_format=torch.channels_last))

        best = output.logits.float().softmax(dim=2)[..., list(self._classes)].max(dim=2)
        corners = box_convert(output.pred_boxes.float(), "cxcywh", "xyxy").clamp(0, 1)
        corners = corners * corners.new_tensor([width, height] * 2)
        queries = [
            Instances(size, pred_boxes=Boxes(boxes), pred_classes=classes, scores=scores)
            for boxes, scores, classes in zip(corners, *best, strict=True)
        ]
        cells = output.encoder_last_hidden_state.unflatten(1, (-(-height // STRIDE), -1))
        return DetectorOutput({"encoder": cells.permute(0, 3, 1, 2)}, queries)

    def _confident(self, queries: Instances) -> Instances:
        found = queries[(queries.scores > self.score_threshold) & queries.pred_boxes.nonempty()]
        boxes = found.pred_boxes.tensor
        return found[batched_nms(boxes, found.scores, found.pred_classes, self.nms_threshold)]

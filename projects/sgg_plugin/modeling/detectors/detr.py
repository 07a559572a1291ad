"""A pretrained DETR from the model hub, frozen."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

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


class _DetrModel(HubModel):
    def _load(self, repository: str, **options: Any) -> Any:
        from transformers import DetrConfig

        settings, _ = DetrConfig.get_config_dict(repository, **options)
        if settings.get("use_timm_backbone", True):
            # They repeat the defaults, and make transformers look the backbone up on the hub.
            settings.pop("backbone_kwargs", None)
        return super()._load(repository, config=DetrConfig.from_dict(settings), **options)


class DetrDetector(Detector):
    """A frozen DETR. Its feature map is the transformer encoder's output.

    Args:
        name: a hub model or a folder.
        nms_threshold: DETR's unsure queries often repeat a sure one; this removes them.
        channels: the width of the model's transformer.
        cache_dir: where to keep its output.
    """

    TRAINING_ONLY = ("cache_dir",)
    HUB_NAMES = ("name",)

    def __init__(
        self,
        name: str = "facebook/detr-resnet-50",
        score_threshold: float = 0.05,
        nms_threshold: float = 0.6,
        channels: int = 256,
        cache_dir: str | None = None,
    ) -> None:
        super().__init__()
        self.detr = _DetrModel("DetrForObjectDetection", name)
        self.score_threshold, self.nms_threshold = score_threshold, nms_threshold
        self.channels = channels
        self.cache = DetectorCache(cache_dir) if cache_dir else None

    @cached_property
    def _classes(self) -> dict[int, str]:
        labels = self.detr.network.config.id2label
        if labels.get(1) == "person" and len(labels) == COCO_OUTPUTS:
            # COCO's numbering has gaps. Their outputs have names, such as "hat", but never fire.
            return {entry["id"]: entry["name"] for entry in COCO_CATEGORIES if entry["isthing"]}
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
            outputs = self.cache(images, self._detect, self.detr.network)
        elif len({image.shape for image in images}) == 1:
            outputs = self._detect(images)
        else:  # padding would make a photo's result depend on its batch
            outputs = join_outputs([self._detect([image]) for image in images])
        return DetectorOutput(outputs.features, [self._filter(x) for x in outputs.detections])

    def _detect(self, images: Sequence[Tensor]) -> DetectorOutput:
        """Every query as a detection, for images of one size."""
        height, width = size = tuple(images[0].shape[1:])
        pixels = normalize(
            torch.stack(list(images)).float(), list(IMAGENET_MEAN), list(IMAGENET_STD)
        )
        output = self.detr.on(pixels.device)(pixels.contiguous(memory_format=torch.channels_last))
        cells = output.encoder_last_hidden_state.unflatten(1, (-(-height // STRIDE), -1))
        features = {"encoder": cells.permute(0, 3, 1, 2)}

        corners = box_convert(output.pred_boxes.float(), "cxcywh", "xyxy").clamp(0, 1)
        boxes = [Boxes(x) for x in corners * corners.new_tensor([width, height] * 2)]
        # Pooled, and not the queries' own, so that given boxes have features of the same kind.
        box_features = self.pool(features, boxes).unflatten(0, (len(images), -1))
        probabilities = output.logits.float().softmax(dim=2)[..., list(self._classes)]
        scores, classes = probabilities.max(dim=2)
        detections = [
            Instances(
                size,
                pred_boxes=boxes[i],
                pred_classes=classes[i],
                scores=scores[i],
                class_probabilities=probabilities[i],
                box_features=box_features[i],
            )
            for i in range(len(images))
        ]
        return DetectorOutput(features, detections)

    def _filter(self, queries: Instances) -> Instances:
        queries = queries[(queries.scores > self.score_threshold) & queries.pred_boxes.nonempty()]
        boxes = queries.pred_boxes.tensor
        return queries[batched_nms(boxes, queries.scores, queries.pred_classes, self.nms_threshold)]

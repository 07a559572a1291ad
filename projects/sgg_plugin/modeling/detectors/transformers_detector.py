"""Frozen object detectors from transformers, with fixed classes or zero-shot."""

from collections.abc import Sequence
from functools import cached_property, partial

import torch
from detectron2.data.datasets.builtin_meta import COCO_CATEGORIES
from detectron2.layers import ShapeSpec, batched_nms
from detectron2.structures import Boxes, Instances
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_convert
from torchvision.transforms.functional import normalize

from ...errors import SggError
from ...structures import Names
from .base import Detector, DetectorOutput
from .cache import DetectorCache, join_outputs
from .given_boxes import IMAGENET_MEAN, IMAGENET_STD
from .transformers_models import DetectionModel, detection_model

MAX_QUERIES = 300  # an image's best; OWLv2 has 3,600
_COCO_NAMES = {entry["id"]: entry["name"] for entry in COCO_CATEGORIES if entry["isthing"]}


class TransformersDetector(Detector):
    """Any of transformers' object detectors, such as RT-DETR, D-FINE, OWLv2 or Grounding DINO.

    Its own image processor resizes each image. A zero-shot model finds the names that are asked
    for. The feature map is the encoder's output, resampled to a stride of 16 in the image.

    Args:
        name: a hub model or a folder.
        nms_threshold: unsure queries often repeat a sure one; this removes them.
        image_format: the channel order of the images that it will be given.
        cache_dir: where to keep its output.
        rescale_scores: shift the logits so that the family's usual threshold becomes 0.5. Zero-shot
            models score a right box far lower than the others do.
    """

    TRAINING_ONLY = ("cache_dir",)
    HUB_NAMES = ("name",)
    frozen = True

    def __init__(
        self,
        name: str,
        score_threshold: float = 0.05,
        nms_threshold: float = 0.6,
        image_format: str = "RGB",
        cache_dir: str | None = None,
        rescale_scores: bool = False,
    ) -> None:
        super().__init__()
        self.pretrained = self._find_model(name)
        self.open_vocabulary = self.pretrained.open_vocabulary
        self.score_threshold, self.nms_threshold = score_threshold, nms_threshold
        self.reverse_channels, self.rescale_scores = image_format != "RGB", rescale_scores
        self.cache = DetectorCache(cache_dir) if cache_dir else None

    @property
    def names(self) -> Names | None:
        return None if self.open_vocabulary else tuple(self._columns)

    @property
    def stride(self) -> int:
        """Of the feature map, in the pixels of the images that it is given."""
        return 16

    def output_shape(self) -> dict[str, ShapeSpec]:
        channels = self.pretrained.channels
        return {"encoder": ShapeSpec(channels=channels, stride=self.stride)} if channels else {}

    def forward(
        self, images: Sequence[Tensor], targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        return self.detect(images, ())

    @torch.no_grad()
    def detect(
        self, images: Sequence[Tensor], names: Names, targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        names = tuple(names) if self.open_vocabulary else ()
        if self.open_vocabulary and not names:
            raise SggError(f"{self.pretrained.name} is zero-shot: call detect(images, names)")
        images = [image.flip(0) if self.reverse_channels else image for image in images]
        run = partial(self._all_queries, names=names)
        if self.cache is not None:
            context = repr((names, self.stride, self.rescale_scores, self.input_settings()))
            outputs = self.cache(images, run, self.pretrained.network, context)
        elif len({image.shape for image in images}) == 1:
            outputs = run(images)
        else:  # padding would make a photo's result depend on its batch
            outputs = join_outputs([run([image]) for image in images])
        return DetectorOutput(outputs.features, [self._filter(x) for x in outputs.detections])

    @cached_property
    def _columns(self) -> dict[str, int]:
        """Each class's column in the network's output."""
        labels = dict(sorted(self.pretrained.config.id2label.items()))
        if labels.get(1) == "person" and len(labels) == 91:
            # COCO's numbering has gaps. Their outputs have names, such as "hat", but never fire.
            labels = _COCO_NAMES
        elif (labels.get(0), labels.get(79), len(labels)) == ("person", "toothbrush", 80):
            labels = dict(enumerate(_COCO_NAMES.values()))  # some have "tvmonitor" for "tv"
        return {name: column for column, name in labels.items() if name != "N/A"}

    def _find_model(self, name: str) -> DetectionModel:
        return detection_model(name)

    def _preprocess(
        self, images: Sequence[Tensor]
    ) -> tuple[dict[str, Tensor], tuple[float, float]]:
        return self.pretrained.preprocess(images)

    def input_settings(self) -> str:
        return self.pretrained.image_processor.to_json_string()

    def _all_queries(self, images: Sequence[Tensor], names: Names) -> DetectorOutput:
        """The best `MAX_QUERIES` queries as detections, for images of one size."""
        height, width = size = tuple(images[0].shape[1:])
        inputs, (x_share, y_share) = self._preprocess(images)
        centred_boxes, probabilities, feature_map = self.pretrained(inputs, names)
        if not self.open_vocabulary:
            probabilities = probabilities[..., list(self._columns.values())]
        if self.rescale_scores:
            shift = torch.tensor(self.pretrained.usual_threshold).logit().item()
            probabilities = (probabilities.logit() - shift).sigmoid()
        corners = box_convert(centred_boxes.float(), "cxcywh", "xyxy")
        corners = (corners / corners.new_tensor([x_share, y_share] * 2)).clamp(0, 1)
        corners = corners * corners.new_tensor([width, height] * 2)
        features = {}
        if feature_map is not None:
            features["encoder"] = self._resample(feature_map, size, (x_share, y_share))

        detections = []
        for boxes, image_probabilities in zip(corners, probabilities, strict=True):
            scores, classes = image_probabilities.max(dim=1)
            queries = Instances(
                size,
                pred_boxes=Boxes(boxes),
                pred_classes=classes,
                scores=scores,
                class_probabilities=image_probabilities,
            )
            detections.append(queries[scores.topk(min(len(scores), MAX_QUERIES)).indices])
        # Pooled, and not the queries' own, so that given boxes have features of the same kind.
        box_features = self.pool(features, [x.pred_boxes for x in detections])
        for x, rows in zip(detections, box_features.split(len(detections[0])), strict=True):
            x.box_features = rows
        return DetectorOutput(features, detections)

    def _resample(
        self, feature_map: Tensor, size: tuple[int, ...], shares: tuple[float, float]
    ) -> Tensor:
        """A map over the network's padded input, as one of `stride` over the image of `size`."""
        rows, columns = (-(-side // self.stride) for side in size)
        x_scale = shares[0] * columns * self.stride / size[1]
        y_scale = shares[1] * rows * self.stride / size[0]
        affine = torch.tensor([[x_scale, 0, x_scale - 1], [0, y_scale, y_scale - 1]])
        affine = affine.to(feature_map.device).expand(len(feature_map), -1, -1)
        with torch.autocast(feature_map.device.type, enabled=False):  # positions need float32
            grid = F.affine_grid(affine, [len(feature_map), 1, rows, columns], align_corners=False)
            return F.grid_sample(feature_map.float(), grid, "bilinear", "border", False)

    def _filter(self, queries: Instances) -> Instances:
        queries = queries[(queries.scores > self.score_threshold) & queries.pred_boxes.nonempty()]
        boxes = queries.pred_boxes.tensor
        return queries[batched_nms(boxes, queries.scores, queries.pred_classes, self.nms_threshold)]


class DetrDetector(TransformersDetector):
    """A DETR that takes images at the size that they come in, and gives its feature map as it is.

    The map's stride is 32, or 16 for a dilated (DC5) model.

    Args:
        channels: not used, as the model's config has it. Model folders may hold it.
    """

    def __init__(
        self,
        name: str = "facebook/detr-resnet-50",
        score_threshold: float = 0.05,
        nms_threshold: float = 0.6,
        channels: int | None = None,
        cache_dir: str | None = None,
    ) -> None:
        super().__init__(name, score_threshold, nms_threshold, cache_dir=cache_dir)

    @property
    def stride(self) -> int:
        return 16 if getattr(self.pretrained.config, "dilation", False) else 32

    def _find_model(self, name: str) -> DetectionModel:
        return DetectionModel(name)  # fetches nothing, so labelled boxes need no download

    def _preprocess(
        self, images: Sequence[Tensor]
    ) -> tuple[dict[str, Tensor], tuple[float, float]]:
        if self.pretrained.config.model_type != "detr":
            raise SggError(f"{self.pretrained.name} is not a DETR; use TransformersDetector")
        pixels = torch.stack(list(images)).float()
        pixels = normalize(pixels, list(IMAGENET_MEAN), list(IMAGENET_STD))
        return {"pixel_values": pixels.contiguous(memory_format=torch.channels_last)}, (1.0, 1.0)

    def input_settings(self) -> str:
        return ""

    def _resample(
        self, feature_map: Tensor, size: tuple[int, ...], shares: tuple[float, float]
    ) -> Tensor:
        if list(feature_map.shape[2:]) == [-(-side // self.stride) for side in size]:
            return feature_map
        return super()._resample(feature_map, size, shares)  # its backbone ignores `dilation`

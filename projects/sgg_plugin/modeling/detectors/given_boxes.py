"""No detection: the boxes come with the input."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling import Backbone
from detectron2.structures import ImageList, Instances
from torch import Tensor

from ...structures import Names
from .base import Detector, DetectorOutput

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)
_COPY_SUFFIX = ".copy"


class GivenBoxes(Detector):
    """Feature maps from an optional backbone. Without one, a model reads annotations alone.

    Args:
        in_features: the backbone's maps to pass on; all by default.
        reverse_channels: for a backbone that expects the other of RGB and BGR.
    """

    finds_boxes = False
    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(
        self,
        backbone: Backbone | None = None,
        in_features: Sequence[str] | None = None,
        frozen: bool = False,
        pixel_mean: Sequence[float] = IMAGENET_MEAN,
        pixel_std: Sequence[float] = IMAGENET_STD,
        reverse_channels: bool = False,
    ) -> None:
        super().__init__()
        self.backbone, self.frozen, self.reverse_channels = backbone, frozen, reverse_channels
        shapes = backbone.output_shape() if backbone is not None else {}
        self._shapes = {name: shapes[name] for name in in_features or shapes}
        for name, values in (("pixel_mean", pixel_mean), ("pixel_std", pixel_std)):
            self.register_buffer(name, torch.tensor(list(values)).view(-1, 1, 1), persistent=False)
        if frozen:
            self.requires_grad_(False).eval()

    @property
    def names(self) -> Names:
        return ()

    def output_shape(self) -> dict[str, ShapeSpec]:
        return self._shapes

    def forward(
        self, images: Sequence[Tensor], targets: Sequence[Instances] | None = None
    ) -> DetectorOutput:
        if self.backbone is None:
            return DetectorOutput()
        images = [image.flip(0) if self.reverse_channels else image for image in images]
        normalised = [(image - self.pixel_mean) / self.pixel_std for image in images]
        batch = ImageList.from_tensors(normalised, self.backbone.size_divisibility)
        features = self.backbone(batch.tensor)
        return DetectorOutput({name: features[name] for name in self._shapes})


class BackboneCopy(GivenBoxes):
    """A second backbone, whose weights' names end in ".copy" in a state dict.

    detectron2 matches an ImageNet checkpoint by the ends of its names, and fails if two match.
    Names without that ending load too.
    """

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        state = super().state_dict(*args, **kwargs)
        for name in [name for name in state if name.startswith(kwargs.get("prefix", ""))]:
            state[name + _COPY_SUFFIX] = state.pop(name)
        return state

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        for name in [name for name in state if name.startswith(prefix)]:
            state[name.removesuffix(_COPY_SUFFIX)] = state.pop(name)
        super()._load_from_state_dict(state, prefix, *rest)

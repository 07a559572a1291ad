"""timm's networks as detectron2 backbones."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling import Backbone
from torch import Tensor

from ..hub import download_errors


class TimmBackbone(Backbone):
    """Feature maps named by their stride, as ResNet's are: "res2" has stride 4, "res5" 32.

    Args:
        name: a timm architecture, such as "resnet18.a1_in1k".
        freeze_at: as in detectron2's ResNet; 2 freezes the layers up to "res2".
        freeze_norm: keep batch norm's statistics, as small batches need.
    """

    TRAINING_ONLY = ("pretrained",)

    def __init__(
        self,
        name: str,
        out_features: Sequence[str] = ("res2", "res3", "res4", "res5"),
        pretrained: bool = False,
        freeze_at: int = 0,
        freeze_norm: bool = True,
    ) -> None:
        import timm  # takes seconds, which models without it should not pay

        super().__init__()

        def create_on_meta(**options: Any) -> Any:
            with torch.device("meta"):
                return timm.create_model(name, features_only=True, **options)

        stages = create_on_meta().feature_info.reduction()
        positions = {f"res{stride.bit_length() - 1}": index for index, stride in enumerate(stages)}
        with download_errors(name):
            self.network: Any = timm.create_model(
                name,
                pretrained=pretrained,
                features_only=True,
                out_indices=[positions[feature] for feature in out_features],
            )
        if freeze_at:  # timm leaves out the layers after the last one asked for
            for parameter_name, _ in create_on_meta(
                out_indices=[positions[f"res{freeze_at}"]]
            ).named_parameters():
                self.network.get_parameter(parameter_name).requires_grad_(False)
        if freeze_norm:
            self.network = timm.layers.freeze_batch_norm_2d(self.network)
        info = self.network.feature_info
        self._shapes = {
            feature: ShapeSpec(channels=channels, stride=stride)
            for feature, channels, stride in zip(
                out_features, info.channels(), info.reduction(), strict=True
            )
        }

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return dict(zip(self._shapes, self.network(images), strict=True))

    def output_shape(self) -> dict[str, ShapeSpec]:
        return self._shapes

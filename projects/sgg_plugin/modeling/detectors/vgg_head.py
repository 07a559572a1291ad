"""VGG's two fully connected layers as an R-CNN's box head."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.layers import ShapeSpec
from detectron2.modeling.roi_heads import FastRCNNConvFCHead

from ...errors import SggError
from ..hub import download_errors


class VGGBoxHead(FastRCNNConvFCHead):
    """detectron2's box head, whose two layers can start as ImageNet's fc6 and fc7.

    Args:
        name: timm's VGG, which should be the backbone's.
        pretrained: take its weights. They need 7 x 7 RoIs of its last feature map.
    """

    TRAINING_ONLY = ("pretrained",)

    def __init__(
        self,
        input_shape: ShapeSpec,
        conv_dims: Sequence[int] = (),
        fc_dims: Sequence[int] = (4096, 4096),
        name: str = "vgg16.tv_in1k",
        pretrained: bool = False,
    ) -> None:
        super().__init__(input_shape, conv_dims=conv_dims, fc_dims=fc_dims)
        if pretrained:
            self._load_classifier(name)

    @torch.no_grad()
    def _load_classifier(self, name: str) -> None:
        import timm  # takes seconds, which models without it should not pay

        with download_errors(name):
            vgg: Any = timm.create_model(name, pretrained=True)
        convolutions = vgg.pre_logits.fc1, vgg.pre_logits.fc2  # timm's form of fc6 and fc7
        shapes = [tuple(layer.weight.flatten(1).shape) for layer in convolutions]
        if shapes != [layer.weight.shape for layer in self.fcs]:
            raise SggError(
                f"the box head's layers must have the shapes of {name}'s, {shapes}; for another "
                "size, set its pretrained=False"
            )
        for layer, convolution in zip(self.fcs, convolutions, strict=True):
            layer.weight.copy_(convolution.weight.flatten(1))
            layer.bias.copy_(convolution.bias)

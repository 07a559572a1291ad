"""A scorer's own version of the detector's box head."""

import torch
from torch import nn

from ...layers.xavier import xavier_linear
from ..detectors import Detector


class BoxHead(nn.Sequential):
    """Two layers without the last ReLU, from `FeaturePool`'s rows to (R, width)."""

    def __init__(self, channels: int, pool_size: int, width: int) -> None:
        first = xavier_linear(channels * pool_size**2, width)
        super().__init__(first, nn.ReLU(inplace=True), xavier_linear(width, width))
        self.channels = channels

    @torch.no_grad()
    def start_from(self, detector: Detector) -> None:
        """Copy the two layers of the detector's box head, if they fit."""
        sources, layers = detector.box_layers(), [x for x in self if isinstance(x, nn.Linear)]
        if [x.weight.shape for x in sources] == [x.weight.shape for x in layers]:
            for layer, source in zip(layers, sources, strict=True):
                layer.load_state_dict(source.state_dict())
            channels_last = sources[0].weight.unflatten(1, (self.channels, -1)).transpose(1, 2)
            layers[0].weight.copy_(channels_last.flatten(1))

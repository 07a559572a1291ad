from copy import deepcopy

import torch
from torch import nn
from torchvision.models.resnet import Bottleneck

from sgg_plugin.layers.fusion import fuse_for_inference


@torch.no_grad()
def test_a_fused_network_computes_the_same():
    torch.manual_seed(0)
    shortcut = nn.Sequential(nn.Conv2d(4, 8, 1, stride=2), nn.BatchNorm2d(8))
    network = nn.Sequential(Bottleneck(4, 2, 2, shortcut), nn.Flatten(), nn.Linear(200, 3))
    images = torch.randn(5, 4, 9, 9) * 3 + 1
    network(images)  # moves the statistics off their starting values
    fused = fuse_for_inference(deepcopy(network.eval()))
    assert not any(isinstance(module, nn.BatchNorm2d) for module in fused.modules())
    torch.testing.assert_close(fused(images), network(images))

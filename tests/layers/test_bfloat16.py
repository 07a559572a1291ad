from copy import deepcopy

import pytest
import torch
from torch import nn

from sgg_plugin.layers.bfloat16 import HAS_BFLOAT16, use_bfloat16


@pytest.mark.skipif(not HAS_BFLOAT16, reason="this processor has no bfloat16")
@pytest.mark.parametrize("needs_gradient", [False, True])
def test_layers_equal_torchs_bfloat16_and_keep_their_weights(needs_gradient):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Linear(8, 32), nn.Linear(32, 5, bias=False))
    plain = deepcopy(network.requires_grad_(False)).bfloat16()
    images = torch.randn(2, 3, 6, 10, requires_grad=needs_gradient)
    use_bfloat16(network)
    outputs = network(images)
    torch.testing.assert_close(outputs, plain(images.bfloat16()), atol=0.01, rtol=0.02)
    assert outputs.requires_grad == needs_gradient
    assert {weight.dtype for weight in network.parameters()} == {torch.float32}

from copy import deepcopy

import pytest
import torch
from torch import nn

from sgg_plugin.layers.bfloat16 import HAS_BFLOAT16, attention_by_products, use_bfloat16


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


@pytest.mark.parametrize("mask", [None, torch.full((5, 5), -torch.inf).triu(1)])
def test_attention_equals_torchs(mask):
    query, key, value = torch.randn(3, 2, 4, 5, 8, generator=torch.Generator().manual_seed(0))
    outputs, _ = attention_by_products(None, query, key, value, mask, scaling=0.3, dropout=0.0)
    expected = nn.functional.scaled_dot_product_attention(query, key, value, mask, scale=0.3)
    torch.testing.assert_close(outputs, expected.transpose(1, 2))

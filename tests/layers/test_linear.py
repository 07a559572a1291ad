import pytest
import torch

from sgg_plugin.layers import linear


@pytest.mark.parametrize("shape", [(0, 512), (3, 512), (200, 512), (2, 100, 512)])
def test_equals_the_ordinary_layer_in_values_and_gradients(shape, monkeypatch):
    monkeypatch.setattr(linear, "PREFERS_ONEDNN", True)
    torch.manual_seed(0)
    layer = linear.use_fast_linear(torch.nn.Linear(512, 400))
    inputs = torch.randn(shape, requires_grad=True)
    upstream, leaves = torch.randn(*shape[:-1], 400), [inputs, *layer.parameters()]
    ours, expected = layer(inputs), inputs @ layer.weight.T + layer.bias
    torch.testing.assert_close(
        [ours, *torch.autograd.grad(ours, leaves, upstream)],
        [expected, *torch.autograd.grad(expected, leaves, upstream)],
        atol=1e-4,
        rtol=1e-4,
    )

import pytest
import torch

from sgg_plugin.layers import linear


@pytest.mark.parametrize("shape", [(0, 512), (512,), (3, 512), (200, 512), (2, 100, 512)])
def test_equals_the_ordinary_layer_in_values_and_gradients(shape, monkeypatch):
    monkeypatch.setattr(linear, "PREFERS_ONEDNN", True)
    monkeypatch.setattr(linear, "_MIN_PRODUCTS", 1)
    torch.manual_seed(0)
    layer = linear.use_fast_linear(torch.nn.Linear(512, 400))
    inputs = torch.randn(shape, requires_grad=True)
    upstream, leaves = torch.randn(*shape[:-1], 400), [inputs, *layer.parameters()]
    actual, expected = layer(inputs), inputs @ layer.weight.T + layer.bias
    torch.testing.assert_close(
        [actual, *torch.autograd.grad(actual, leaves, upstream)],
        [expected, *torch.autograd.grad(expected, leaves, upstream)],
        atol=1e-4,
        rtol=1e-4,
    )


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[:6, :8],
        lambda x: x[:8, :6].T,
        lambda x: x[::2, ::2],
        lambda x: x[0, :8].expand(6, 8),
    ],
    ids=["sliced", "transposed", "strided", "expanded"],
)
def test_views_give_the_same_as_copies(view, monkeypatch):
    monkeypatch.setattr(linear, "PREFERS_ONEDNN", True)
    monkeypatch.setattr(linear, "_MIN_PRODUCTS", 1)
    monkeypatch.setattr(linear, "_MIN_REPEATED_PRODUCTS", 1)
    torch.manual_seed(0)
    inputs, weight, biases = map(view, torch.randn(3, 12, 16))
    product = inputs @ weight.T
    torch.testing.assert_close(
        linear.fast_linear(inputs, weight, biases[:, 0]), product + biases[:, 0]
    )
    batch = linear.fast_bmm(inputs.expand(2, -1, -1), torch.stack([weight.T, -weight.T]))
    torch.testing.assert_close(batch, torch.stack([product, -product]))

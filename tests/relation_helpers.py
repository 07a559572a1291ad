"""What the tests of the Relation Networks layers and heads share."""

import torch


def random_boxes(*shape, dtype=torch.float64):
    corners = torch.rand(*shape, 2, dtype=dtype) * 30
    return torch.cat([corners, corners + 4 + torch.rand(*shape, 2, dtype=dtype) * 30], dim=-1)


def randomised(module):
    """In float64, with weights and biases large enough for every term to matter."""
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.8 / parameter.shape[-1] ** 0.5)
    return module.double()


def assert_same_values_and_gradients(ours, expected, leaves, tolerance=1e-8):
    upstream = torch.randn_like(expected)
    torch.testing.assert_close(
        [ours, *torch.autograd.grad(ours, leaves, upstream, retain_graph=True)],
        [expected, *torch.autograd.grad(expected, leaves, upstream)],
        atol=tolerance,
        rtol=tolerance,
    )


def assert_every_gradient_is_finite(module):
    for name, parameter in module.named_parameters():
        assert parameter.grad is not None, f"{name} is unused"
        assert parameter.grad.isfinite().all(), name

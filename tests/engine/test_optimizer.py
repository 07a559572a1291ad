import pytest
import torch
from torch import nn

from sgg_plugin.engine.optimizer import clipped_sgd, parameter_groups


def test_groups_keep_the_order_that_released_checkpoints_rely_on():
    model = nn.Sequential(nn.Linear(2, 2), nn.LayerNorm(2), nn.Linear(2, 2), nn.Linear(2, 2))
    model.scale, model[0].table_bias = nn.Parameter(torch.ones(())), nn.Parameter(torch.ones(2, 2))
    model[3].bias.requires_grad = False
    names = {parameter: name for name, parameter in model.named_parameters()}
    groups = parameter_groups(model, 1.0, {"2.*": 0.5, "*2.bias": 4.0})
    assert [group | {"params": list(map(names.get, group["params"]))} for group in groups] == [
        dict(
            params=["scale", "0.bias", "0.table_bias", "1.weight", "1.bias"], lr=1, weight_decay=0
        ),
        dict(params=["0.weight", "3.weight"], lr=1),
        dict(params=["2.weight"], lr=0.5),
        dict(params=["2.bias"], lr=2, weight_decay=0),
    ]


def test_clipping_limits_the_norm_of_all_gradients_together():
    layer = nn.Linear(1, 1)
    nn.init.zeros_(layer.weight), nn.init.zeros_(layer.bias)
    optimizer = clipped_sgd(parameter_groups(layer, base_lr=1), max_norm=5)
    (30 * layer.weight + 40 * layer.bias).sum().backward()
    optimizer.step()
    assert [layer.weight.item(), layer.bias.item()] == pytest.approx([-3, -4])

import math

import pytest
import torch
from torch import nn

from benchmarks.baselines import relation_networks as published
from sgg_plugin.layers.geometry_embedding import GeometryWeights, favour_near_boxes
from tests.relation_helpers import assert_same_values_and_gradients, random_boxes, randomised


def test_a_worked_pair():
    # Centres (5, 10) and (25, 10), sizes 10 x 20 and 30 x 4.
    boxes = torch.tensor([[[0, 0, 10, 20], [10, 8, 40, 12]]], dtype=torch.float64)
    expected = [
        wave(100 * math.log(ratio) / 1000 ** (k / 8))
        for ratio in (20 / 10, 0.001, 10 / 30, 20 / 4)
        for wave in (math.sin, math.cos)
        for k in range(8)
    ]
    reader = nn.Linear(64, 64).double()
    nn.init.eye_(reader.weight)
    nn.init.constant_(reader.bias, 2)
    weights = GeometryWeights(boxes, boxes, reader).whole()
    assert (weights[:, 0, 0, 1] - 2).tolist() == pytest.approx(expected)
    assert published.geometry_embedding(boxes, boxes)[0, 0, 1].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (7, 7), (3, 40)])
def test_equals_the_published_formula(queries, keys):
    torch.manual_seed(0)
    boxes, layer = random_boxes(2, keys), randomised(nn.Linear(64, 3))
    embedding = published.geometry_embedding(boxes[:, :queries], boxes)
    expected = layer(embedding).movedim(-1, 0).clamp(min=1e-6)
    actual = GeometryWeights(boxes[:, :queries], boxes, layer).whole()
    assert_same_values_and_gradients(actual, expected, list(layer.parameters()))


def test_float32_is_as_precise_as_the_published_formula():
    torch.manual_seed(0)
    boxes, layer = random_boxes(1, 300).float(), nn.Linear(64, 4)

    def formula(boxes):
        return layer(published.geometry_embedding(boxes, boxes)).movedim(-1, 0).clamp(min=1e-6)

    results = GeometryWeights(boxes, boxes, layer).whole(), formula(boxes)
    layer.double()
    error, published_error = ((x - formula(boxes.double())).abs().max() for x in results)
    assert error < 2 * published_error


def test_autocast_leaves_the_angles_in_float32():
    torch.manual_seed(0)
    boxes, layer = random_boxes(1, 9).float(), nn.Linear(64, 4)
    with torch.autocast("cpu", torch.bfloat16):
        under_autocast = GeometryWeights(boxes, boxes, layer).whole()
    assert torch.equal(under_autocast, GeometryWeights(boxes, boxes, layer).whole())


def test_boxes_get_no_gradient():
    boxes = random_boxes(1, 4).requires_grad_()
    GeometryWeights(boxes, boxes, nn.Linear(64, 2)).whole().sum().backward()
    assert boxes.grad is None


def test_heads_that_favour_near_boxes_see_a_duplicate_but_not_a_distant_box():
    layer = nn.Linear(64, 4)
    nn.init.zeros_(layer.weight)
    favour_near_boxes(layer)
    boxes = torch.tensor([[[0, 0, 50, 50], [1, 1, 51, 51], [15, 2, 65, 52], [60, 60, 110, 110.0]]])
    weights = GeometryWeights(boxes, boxes, layer).whole()
    assert (weights[:, 0, 0] > 1e-5).sum(dim=0).tolist() == [4, 4, 2, 0]

import pytest
import torch
from detectron2.modeling.poolers import ROIPooler
from detectron2.structures import Boxes

from sgg_plugin.layers.boxes import enclosing_boxes
from sgg_plugin.layers.pooling import FeaturePool, distinct_unions
from sgg_plugin.layers.ranking import all_pairs


@pytest.mark.parametrize("strides", [[16], [4, 8, 16, 32]])
def test_it_equals_detectron2s_pooler_in_values_and_gradients(strides):
    torch.manual_seed(0)
    maps = [
        torch.randn(2, 3, 512 // stride, 640 // stride, requires_grad=True) for stride in strides
    ]
    boxes = (torch.rand(80, 2, 2).sort(dim=1).values * 800 - 80).flatten(1)  # some stick out
    boxes[0], boxes[1] = torch.tensor([9.0, 9, 9, 9]), torch.tensor([0.0, 0, 640, 512])
    pooler = ROIPooler(3, [1 / stride for stride in strides], 2, "ROIAlignV2")

    actual = FeaturePool(maps, strides, 3)(boxes, torch.arange(80) // 40)
    expected = (
        pooler(maps, [Boxes(half) for half in boxes.split(40)]).permute(0, 2, 3, 1).flatten(1)
    )
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    weights = torch.randn_like(actual)
    gradients = [torch.autograd.grad(pooled, maps, weights) for pooled in (actual, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_each_union_is_listed_once():
    boxes = torch.tensor([[0.0, 0, 9, 9], [1, 1, 2, 2], [3, 3, 4, 4], [5, 5, 12, 12]])
    pairs = all_pairs(4)
    unions, union_of_pair = distinct_unions(boxes, pairs)
    listed = enclosing_boxes(*boxes[unions].unbind(1))
    assert torch.equal(listed[union_of_pair], enclosing_boxes(*boxes[pairs].unbind(1)))
    assert len(unions) == len(listed.unique(dim=0)) == 5

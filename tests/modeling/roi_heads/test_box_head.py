import pytest
import torch
from detectron2.layers import ShapeSpec

from benchmarks.baselines import relation_networks as published
from sgg_plugin.errors import SggError
from sgg_plugin.modeling.roi_heads import RelationBoxHead
from tests.relation_helpers import assert_same_values_and_gradients, random_boxes, randomised

SHAPE = ShapeSpec(channels=3, height=2, width=2)


@pytest.mark.parametrize("num_relations", [[1, 1], [2, 0], [0, 3], [0, 0]])
@pytest.mark.parametrize(("counts", "keys"), [([5, 5], [5, 5]), ([7, 1, 4], [4, 1, 4])])
def test_a_batch_equals_the_published_head_on_each_image(num_relations, counts, keys):
    torch.manual_seed(0)
    head = RelationBoxHead(SHAPE, fc_dims=[8, 12], num_relations=num_relations, num_heads=2)
    head = randomised(head)
    pooled = torch.randn(sum(counts), 3, 2, 2, dtype=torch.float64, requires_grad=True)
    boxes = [random_boxes(count) for count in counts]
    images = zip(pooled.split(counts), boxes, keys, strict=True)
    expected = torch.cat([published.box_head(head, *image) for image in images])
    leaves = [pooled, *head.parameters()]
    assert_same_values_and_gradients(head(pooled, boxes, keys), expected, leaves)


def test_each_linear_layer_needs_a_number_of_modules():
    with pytest.raises(SggError, match=r"fc_dims is \[16\] and num_relations is \[1, 1\]"):
        RelationBoxHead(SHAPE, fc_dims=[16], num_relations=[1, 1])

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.baselines import relation_networks as published
from sgg_plugin.errors import SggError
from sgg_plugin.layers import linear, relation_module
from sgg_plugin.layers.relation_module import RelationModule
from tests.relation_helpers import (
    assert_every_gradient_is_finite,
    assert_same_values_and_gradients,
    random_boxes,
    randomised,
)

seeds, box_counts = st.integers(0, 1000), st.integers(1, 12)


def scene(seed, images, count, key_dim=4):
    torch.manual_seed(seed)
    module = randomised(RelationModule(12, num_heads=3, key_dim=key_dim))
    features = torch.randn(images, count, 12, dtype=torch.float64, requires_grad=True)
    return module, features, random_boxes(images, count)


def test_the_published_form_is_the_formula_box_by_box():
    module, [features], [boxes] = scene(0, 1, 5)
    embedding = published.geometry_embedding(boxes, boxes)
    result = published.relation_module(module, features, embedding)
    for i in range(5):
        for head in range(3):
            own = slice(4 * head, 4 * head + 4)
            appearance = module.key(features)[:, own] @ module.query(features[i])[own] / 2
            weights = module.geometry(embedding[i])[:, head].clamp(min=1e-6) * appearance.exp()
            expected = weights @ module.value(features)[:, own] / weights.sum()
            torch.testing.assert_close(result[i, own], expected)


@given(seeds, box_counts, st.sampled_from([4, 6]), st.data())
def test_equals_the_published_form(seed, count, key_dim, data):
    module, features, boxes = scene(seed, 2, count, key_dim)
    keys = data.draw(st.integers(1, count))
    is_key = (torch.arange(count) < keys).expand(2, -1)
    embedding = published.geometry_embedding(boxes, boxes[:, :keys])
    expected = published.relation_module(module, features, embedding)
    with torch.no_grad():  # works in place
        torch.testing.assert_close(module(features, boxes, is_key), expected)
    assert_same_values_and_gradients(
        module(features, boxes, is_key), expected, [features, *module.parameters()], 1e-6
    )


@pytest.mark.parametrize("dim", [12, 96], ids=["narrow values", "wide values"])
def test_chunks_of_queries_and_one_head_at_a_time_change_nothing(monkeypatch, dim):
    monkeypatch.setattr(linear, "PREFERS_ONEDNN", True)
    monkeypatch.setattr(linear, "_MIN_REPEATED_PRODUCTS", 1)
    monkeypatch.setattr(relation_module, "pairs_per_chunk", lambda device: 1)
    torch.manual_seed(0)
    module, boxes = RelationModule(dim, num_heads=3), random_boxes(2, 40).float()
    torch.nn.init.ones_(module.geometry.bias)  # far from the floor, where float32 would be noise
    features = (10 * torch.randn(2, 40, dim)).requires_grad_()
    is_key = (torch.arange(40) < 33).expand(2, -1)
    actual = module(features, boxes, is_key)
    with torch.no_grad():
        torch.testing.assert_close(module(features, boxes, is_key), actual)
    monkeypatch.setattr(linear, "PREFERS_ONEDNN", False)
    embedding = published.geometry_embedding(boxes, boxes[:, :33])
    expected = published.relation_module(module, features, embedding)
    assert_same_values_and_gradients(actual, expected, [features, *module.parameters()], 1e-3)


@given(seeds, box_counts)
def test_is_equivariant_to_box_order(seed, count):
    module, features, boxes = scene(seed, 1, count)
    order = torch.randperm(count)
    torch.testing.assert_close(
        module(features[:, order], boxes[:, order]), module(features, boxes)[:, order]
    )


@given(seeds, st.floats(-500, 500), st.floats(-500, 500), st.floats(0.001, 100))
def test_is_unchanged_by_shifting_or_scaling_all_boxes(seed, x, y, scale):
    module, features, boxes = scene(seed, 1, 6)
    moved = (boxes + torch.tensor([x, y, x, y])) * scale
    torch.testing.assert_close(module(features, moved), module(features, boxes))


@given(seeds, st.lists(st.integers(0, 6), min_size=2, max_size=4))
def test_an_image_gives_the_same_alone_as_in_a_padded_batch(seed, counts):
    module, features, boxes = scene(seed, len(counts), 6)
    together = module(features, boxes, torch.arange(6) < torch.tensor(counts)[:, None])
    for image, count in enumerate(counts):
        alone = module(features[None, image, :count], boxes[None, image, :count])
        torch.testing.assert_close(together[image, :count], alone[0])


@torch.no_grad()
def test_a_batch_may_have_no_images():
    module, features, boxes = scene(0, 0, 5)
    assert module(features, boxes).shape == (0, 5, 12)


def test_an_image_without_keys_learns_nothing():
    module, features, boxes = scene(0, 1, 3)
    assert not module(features, boxes, torch.zeros(1, 3, dtype=torch.bool)).any()


@pytest.mark.parametrize("precision", ["float32", "autocast", "bfloat16"])
@pytest.mark.parametrize(
    "boxes",
    [[], [[1, 2, 30, 40]], [[5, 5, 5, 5]], [[0, 0, 0, 0], [0, 0, 9, 0], [3, 3, 4000, 3000]] * 2],
    ids=["empty", "single", "point", "flat and repeated"],
)
def test_degenerate_boxes_give_finite_results(boxes, precision):
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    module, features, _ = scene(0, 1, len(boxes))
    inputs = features.to(dtype), torch.tensor(boxes, dtype=dtype).view(1, len(boxes), 4)
    module.to(dtype)
    with torch.autocast("cpu", torch.bfloat16, enabled=precision == "autocast"):
        result = module(*inputs)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=precision == "autocast"):
        assert module(*inputs).isfinite().all()
    result.sum().backward()
    assert result.shape == features.shape
    assert result.isfinite().all()
    assert_every_gradient_is_finite(module)


def test_heads_must_divide_the_width():
    with pytest.raises(SggError, match=r"100 features .* 16 heads"):
        RelationModule(100)

import pytest
import torch
from detectron2.structures import Boxes, Instances
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.baselines import relation_networks as published
from sgg_plugin.modeling.roi_heads import DuplicateRemoval, duplicate_removal
from sgg_plugin.modeling.roi_heads.duplicate_removal import Candidates
from sgg_plugin.modeling.roi_heads.duplicate_targets import keep_targets
from tests.relation_helpers import assert_same_values_and_gradients, random_boxes, randomised

CLASSES, SIZE = 4, (64, 64)
seeds = st.integers(0, 1000)
# With 9 boxes an image and shared boxes, the geometry is computed once for all classes.
box_classes = st.sampled_from([1, CLASSES])
counts = st.lists(st.integers(1, 9), min_size=1, max_size=3)


def scene(seed, counts, box_classes, classes=CLASSES, boxes_per_class=8):
    torch.manual_seed(seed)
    network = DuplicateRemoval(
        10, boxes_per_class=boxes_per_class, class_threshold=0.3, dim=8, num_heads=2, key_dim=4
    )
    shape = len(counts), max(counts)
    return randomised(network), Candidates(
        features=torch.randn(*shape, 10, dtype=torch.float64, requires_grad=True),
        scores=torch.randn(*shape, classes, dtype=torch.float64).softmax(-1).requires_grad_(),
        boxes=random_boxes(*shape, box_classes).float().double(),
        counts=counts,
    )


def image_of(candidates, image):
    own = image, slice(candidates.counts[image])
    boxes = candidates.boxes[own].expand(-1, candidates.scores.shape[2], -1)
    return candidates.features[own], candidates.scores[own], boxes


def objects_near(boxes):
    rows, classes = torch.randint(len(boxes), (3,)), torch.randint(CLASSES, (3,))
    moved = Boxes(boxes[rows, classes] + torch.rand(3, 4) * 2)
    return Instances(SIZE, gt_boxes=moved, gt_classes=classes)


def assert_loss_is_the_published_one(network, candidates):
    images = [image_of(candidates, image) for image in range(len(candidates.counts))]
    targets = [objects_near(boxes) for _, _, boxes in images]
    losses = [
        published.duplicate_loss(network, *image, target.gt_boxes.tensor, target.gt_classes)
        for image, target in zip(images, targets, strict=True)
    ]
    leaves = [candidates.features, candidates.scores, *network.parameters()]
    actual = network.loss(candidates, targets)
    assert_same_values_and_gradients(actual, torch.stack(losses).mean(), leaves, 1e-5)


@given(seeds, counts, box_classes)
def test_loss_equals_the_published_one(seed, counts, box_classes):
    assert_loss_is_the_published_one(*scene(seed, counts, box_classes))


@pytest.mark.parametrize("box_classes", [1, CLASSES])
def test_recomputing_in_chunks_changes_nothing(monkeypatch, box_classes):
    monkeypatch.setattr(duplicate_removal, "_MAX_STORED_PAIRS", 0)
    monkeypatch.setattr(duplicate_removal, "pairs_per_chunk", lambda device: 3 * 8 * 8)
    assert_loss_is_the_published_one(*scene(0, [9, 4], box_classes))


@given(seeds, counts, box_classes, st.sampled_from([0, 0.1, 1]), st.sampled_from([3, 100, -1]))
@torch.no_grad()
def test_detections_equal_the_published_ones(seed, counts, box_classes, threshold, top_k):
    network, candidates = scene(seed, counts, box_classes)
    results, _ = network.inference(candidates, [SIZE] * len(counts), threshold, top_k)
    for image, actual in enumerate(results):
        boxes, scores, classes = published.detect(
            network, *image_of(candidates, image), threshold, top_k if top_k > 0 else None
        )
        torch.testing.assert_close(
            [actual.pred_boxes.tensor, actual.scores, actual.pred_classes],
            [boxes.float(), scores, classes],
        )


@given(seeds, counts, box_classes)
def test_training_skips_only_the_unlikely_classes_that_are_absent(seed, counts, box_classes):
    network, candidates = scene(seed, counts, box_classes)
    images = [image_of(candidates, image) for image in range(len(counts))]
    targets = [objects_near(boxes) for _, _, boxes in images]
    losses = []
    for (features, scores, boxes), x in zip(images, targets, strict=True):
        best = scores.amax(dim=0)
        is_kept = ((best >= 0.3) | (best == best.max())).index_fill(0, x.gt_classes, True)
        truth = x.gt_boxes.tensor, x.gt_classes
        losses.append(published.duplicate_loss(network, features, scores * is_kept, boxes, *truth))
    network.train_all_classes = False
    expected = torch.stack(losses).mean()
    torch.testing.assert_close(network.loss(candidates, targets), expected, atol=1e-5, rtol=1e-5)


def test_pruning_keeps_the_best_class():
    network, candidates = scene(0, [3], 1)
    candidates.scores = torch.tensor([0.01, 0.03, 0.02, 0.01]).double().expand(1, 3, -1)
    [found], _ = network.inference(candidates, [SIZE], 0, 100)
    assert found.pred_classes.tolist() == [1, 1, 1]


@pytest.mark.parametrize("box_classes", [1, CLASSES])
def test_recomputing_gives_the_stored_gradients_under_autocast(monkeypatch, box_classes):
    network, candidates = scene(0, [9, 4], box_classes)
    network.float()
    tensors = candidates.features, candidates.scores, candidates.boxes
    candidates = Candidates(*(tensor.detach().float() for tensor in tensors), candidates.counts)
    targets = [objects_near(image_of(candidates, image)[2]) for image in range(2)]

    def gradients():
        with torch.autocast("cpu", torch.bfloat16):
            loss = network.loss(candidates, targets)
        return torch.autograd.grad(loss, list(network.parameters()))

    stored = gradients()
    monkeypatch.setattr(duplicate_removal, "_MAX_STORED_PAIRS", 0)
    torch.testing.assert_close(gradients(), stored, atol=1e-2, rtol=1e-2)


def test_training_on_1203_classes_stores_less_than_one_value_a_pair():
    network, candidates = scene(0, [50], 1203, classes=1203, boxes_per_class=50)
    stored = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: stored.append(x) or x, lambda x: x):
        network(candidates, torch.zeros(1203, dtype=torch.long), torch.arange(1203))
    storages = {tensor.untyped_storage().data_ptr(): tensor.untyped_storage() for tensor in stored}
    assert sum(storage.nbytes() for storage in storages.values()) < 1203 * 50 * 50 * 8


def targets_of(boxes, true_boxes, thresholds):
    present = torch.ones(1, len(boxes), dtype=torch.bool)
    groups = torch.zeros(len(true_boxes), dtype=torch.long)
    return keep_targets(boxes[None], present, true_boxes, groups, thresholds)[0]


def test_the_best_score_wins_not_the_best_overlap():
    # IoUs of 0.5, 0.6, 0.8 and 1, in order of score.
    boxes = torch.tensor([[0.0, 0, 10, height] for height in (5, 6, 8, 10)])
    targets = targets_of(boxes, boxes[3:], torch.tensor([0.5, 0.7, 0.9]))
    assert targets.tolist() == [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]


# On so coarse a grid, equal overlaps, repeated boxes and boxes without area are common.
grid_boxes = st.lists(st.tuples(*[st.integers(0, 2)] * 2, *[st.integers(2, 4)] * 2), max_size=8)


@given(grid_boxes, grid_boxes)
def test_targets_equal_the_published_ones_despite_ties(boxes, true_boxes):
    boxes, true_boxes = (
        torch.tensor(corners).float().view(-1, 4) for corners in (boxes, true_boxes)
    )
    true_boxes = true_boxes[Boxes(true_boxes).nonempty()]
    arguments = boxes, true_boxes, torch.tensor([0.3, 0.5, 0.7])
    assert torch.equal(targets_of(*arguments), published.keep_targets(*arguments))

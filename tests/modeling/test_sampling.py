import torch
from detectron2.structures import Boxes, Instances
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.baselines import reldn as plain
from sgg_plugin.modeling import ContrastiveLosses, PairSampler
from sgg_plugin.modeling.detectors.objects import given_boxes
from sgg_plugin.modeling.sampling import match_pairs, training_boxes
from sgg_plugin.structures import Relations, Scenes
from tests.scenes import NAMES, random_relations, random_scenes


@given(st.integers(0, 999), st.lists(st.integers(0, 9), min_size=1, max_size=3))
def test_matching_equals_the_dense_form(seed, counts):
    torch.manual_seed(seed)
    scenes, relations = random_scenes(counts), [random_relations(count, 1) for count in counts]
    targets = match_pairs(scenes, counts, relations)
    for image, (start, count) in enumerate(zip(scenes.starts, counts, strict=True)):
        own = slice(start, start + count)
        expected = plain.match_pairs(scenes.boxes[own], scenes.labels[own], relations[image])
        assert torch.equal(targets.labels[image, :count, :count], expected[0])
        assert torch.equal(targets.is_subject[image, :count], expected[1])
        assert torch.equal(targets.is_object[image, :count], expected[2])
        assert targets.eligible[image].sum() == count * (count - 1)


def test_each_predicate_of_a_pair_gets_its_turn():
    torch.manual_seed(0)
    scenes = random_scenes([3])
    relations = Relations(torch.tensor([[0, 2], [0, 2]]), torch.tensor([0, 2]))
    drawn = {int(match_pairs(scenes, [3], [relations]).labels[0, 0, 2]) for _ in range(30)}
    assert drawn == {1, 3}


def test_samples_keep_their_budgets_and_priorities():
    torch.manual_seed(0)
    relations = random_relations(30, 8)
    targets = match_pairs(random_scenes([30]), [30], [relations])
    related = targets.labels > 0
    sample = PairSampler(positives=10, total=50)(targets)
    assert ((sample & related).sum(), sample.sum()) == (10, 50)
    assert sample[0][relations.pairs.unbind(1)].all()

    by_subject, by_object = ContrastiveLosses(pairs=6).sample(targets)
    hardest = targets.is_subject[:, :, None] & targets.is_object[:, None]
    for side in (by_subject, by_object):
        assert ((side & related).sum(), (side & ~related & hardest).sum(), side.sum()) == (6, 6, 12)


def test_only_detections_need_to_overlap():
    scenes = random_scenes([4])
    scenes.boxes = torch.tensor([[0.0, 0, 1, 1], [5, 5, 7, 7], [6, 6, 8, 8], [20, 20, 30, 30]])
    eligible = match_pairs(scenes, [1], [random_relations(1, 0)], overlapping_only=True).eligible
    assert eligible[0].int().tolist() == [[0, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0]]


def two_objects_and_three_detections():
    """The first object is detected twice, and the second not at all."""
    corners = [[0.0, 0, 10, 10], [30, 30, 40, 40], [3, 0, 10, 10], [8, 8, 20, 20], [1, 0, 10, 10]]
    boxes, classes = Boxes(torch.tensor(corners)), torch.tensor([5, 6])
    true_boxes = given_boxes(Instances((50, 50), gt_boxes=boxes[:2], gt_classes=classes), classes)
    true_boxes.gt_classes = classes
    fields = dict(pred_classes=torch.tensor([1, 2, 3]), scores=torch.rand(3))
    return true_boxes, Instances((50, 50), pred_boxes=boxes[2:], **fields)


def test_a_detection_keeps_its_label_beside_that_of_the_box_that_it_matches():
    boxes = training_boxes(*two_objects_and_three_detections())
    assert boxes.pred_classes.tolist() == [5, 6, 1, 2, 3]
    assert boxes.gt_classes.tolist() == [5, 6, 5, -1, 5]
    assert boxes.is_labelled.tolist() == [True, True, False, False, False]
    assert Scenes.join([boxes], NAMES).matched_labels.tolist() == [5, 6, 5, 2, 5]


def test_merging_puts_the_best_detection_in_its_true_boxs_row():
    boxes = training_boxes(*two_objects_and_three_detections(), merge=True)
    assert boxes.pred_classes.tolist() == [3, 6, 1, 2]
    assert boxes.gt_classes.tolist() == [5, 6, 5, -1]

import pytest
import torch

from sgg_plugin import load_model
from sgg_plugin.modeling.detectors.open_vocabulary.detector import find_repeats
from sgg_plugin.modeling.detectors.open_vocabulary.head import DetectionHead
from sgg_plugin.modeling.detectors.open_vocabulary.proposals import (
    NUM_CUES,
    QUERY_WIDTH,
    TOKEN_WIDTH,
    Proposals,
)
from sgg_plugin.modeling.feature_cache import cached_features
from sgg_plugin.modeling.hub import HubModel
from tools.default_model.detector import Dataset, Example, is_first_match, train_head


def random_proposals(count=12, names=3):
    corners = torch.rand(count, 2, 2).sort(dim=1).values.flatten(1)
    return Proposals(corners, torch.randn(count, TOKEN_WIDTH), torch.randn(count, names, NUM_CUES))


def test_a_names_logits_do_not_depend_on_the_other_names():
    torch.manual_seed(0)
    head, proposals, names = DetectionHead().eval(), random_proposals(), torch.randn(3, QUERY_WIDTH)
    proposals.cues[..., 7] = proposals.cues[:, :1, 7]  # a box's source
    for parameter in head.parameters():
        parameter.data.normal_(std=0.1)
    alone = head(proposals._replace(cues=proposals.cues[:, 2:]), names[2:])
    torch.testing.assert_close(alone.logits, head(proposals, names).logits[:, 2:])


def test_training_finds_the_cue_that_marks_objects_for_a_new_name_too():
    torch.manual_seed(0)

    def example(names):
        proposals = random_proposals(names=names)
        proposals.cues[:names, :, 4] += 4 * torch.eye(names)
        proposals.cues[..., 0] = -1
        return Example(proposals, proposals.boxes[:names], torch.arange(names))

    names, head = torch.nn.functional.normalize(torch.randn(4, QUERY_WIDTH)), DetectionHead(16, 4)
    train_head(head, [Dataset([example(3) for _ in range(64)], names[:3])], epochs=6)
    best = [head(example(4).proposals, names).logits[:, 3].argmax() for _ in range(10)]
    assert best.count(3) >= 9


@pytest.mark.parametrize(
    ("cosine", "right", "is_repeat"),
    [(0.8, 9, True), (0.25, 10, False), (0.8, 5, False)],
    ids=["sofa and couch", "plate and pizza", "two objects"],
)
def test_a_second_name_for_one_object(cosine, right, is_repeat):
    boxes = torch.tensor([[0.0, 0, right, 10], [0, 0, 10, 10]])
    vectors = torch.tensor([[1, 0], [cosine, (1 - cosine**2) ** 0.5]])
    assert find_repeats(boxes, torch.tensor([0.7, 0.9]), vectors).tolist() == [is_repeat, False]


def test_only_the_first_box_of_the_right_class_matches_an_object():
    boxes, truth = (
        torch.tensor([[0.0, 0, 10, 10]] * 3 + [[0, 0, 4, 10]]),
        torch.tensor([[0.0, 0, 9, 10]]),
    )
    matches = is_first_match(boxes, torch.tensor([1, 0, 0, 0]), truth, torch.tensor([0]))
    assert matches.tolist() == [False, True, False, False]


def test_cached_features_are_kept_by_pixels_and_network(tmp_path):
    calls, image = [], torch.ones(3, 4, 2, dtype=torch.uint8)

    def run(pixels):
        calls.append(pixels)
        return {"sum": pixels.sum()}

    a, b = HubModel("AutoModel", "some/model@a"), HubModel("AutoModel", "some/model@b")
    queries = [(a, image), (a, image), (b, image), (a, 2 * image), (a, image.mT)]
    sums = [cached_features(str(tmp_path), model, pixels, run)["sum"] for model, pixels in queries]
    assert sums == [24, 24, 24, 48, 24] and len(calls) == 4


def test_a_new_names_vector_is_that_of_the_saved_table():
    queries = load_model().detector.queries
    names = ["dog", "traffic light", "cup"]  # of different lengths, so that some are padded
    cosines = (queries.encoder.embed(names) * queries.embed(names)).sum(dim=1)
    assert cosines.min() > 0.999

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from sgg_plugin import Vocabulary
from sgg_plugin.layers.ranking import all_pairs
from sgg_plugin.modeling import FactorisedScorer
from sgg_plugin.modeling.sampling import match_pairs
from sgg_plugin.modeling.scorers.pair_geometry import GEOMETRY_WIDTH, pair_geometry
from sgg_plugin.modeling.text.encoders import TextEncoder
from tests.scenes import NAMES, random_relations, random_scenes


class CountingEncoder(TextEncoder):
    def __init__(self):
        super().__init__(16)
        self.seen = []

    def encode(self, texts):
        self.seen += texts
        seeds = [torch.Generator().manual_seed(sum(text.encode())) for text in texts]
        return torch.stack([torch.randn(16, generator=seed) for seed in seeds])


def make_scorer(**options):
    torch.manual_seed(0)
    counts = np.array([[0, 1, 0, 500], [0, 1, 1, 99], [1, 0, 2, 9]])
    scorer = FactorisedScorer(CountingEncoder(), NAMES, counts, members=2, width=8, **options)
    for parameter in scorer.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter)
    return scorer.eval()


def probabilities(scorer, scenes, names=NAMES):
    scenes = replace(scenes, vocabulary=names)
    return scorer(scenes, scorer.describe_boxes(scenes), all_pairs(4)).logits.softmax(dim=1)


def test_a_saved_model_encodes_only_new_words_and_each_once():
    trained, loaded, scenes = make_scorer(), make_scorer(), random_scenes([4])
    expected = probabilities(trained, scenes)
    loaded.load_state_dict(trained.state_dict())
    assert torch.equal(probabilities(loaded, scenes), expected)
    assert loaded.objects.encoder.seen == []
    for _ in range(2):
        probabilities(loaded, scenes, Vocabulary(["a", "b", "C", "yak"], ["on", "under_neath"]))
    assert sorted(loaded.objects.encoder.seen) == ["under neath", "yak"]


def test_a_predicates_odds_do_not_depend_on_the_list_that_it_is_in():
    scorer, scenes = make_scorer(predicate_phrases={"near": "by"}), random_scenes([4])
    whole = probabilities(scorer, scenes)
    part = probabilities(scorer, scenes, Vocabulary(NAMES.objects, ["near", "new"]))
    torch.testing.assert_close(part[:, 1] / part[:, 0], whole[:, 3] / whole[:, 0])


def test_balance_weights_by_rarity_and_keeps_the_chance_of_no_relation():
    scenes = random_scenes([4])
    plain, balanced = (probabilities(make_scorer(balance=x), scenes) for x in (0, 0.5))
    expected = plain[:, 1:] * (1 + 0.5 * 37 / torch.tensor([100, 10, 1]))
    expected *= (1 - plain[:, :1]) / expected.sum(dim=1, keepdim=True)
    torch.testing.assert_close(balanced, torch.cat([plain[:, :1], expected], dim=1))


@pytest.mark.parametrize("count", [0, 1, 5])
def test_every_weight_gets_a_finite_gradient(count):
    scorer, scenes = make_scorer().train(), random_scenes([count])
    scenes.boxes[:1] = 3
    targets = match_pairs(scenes, [count], [random_relations(count, 3)])
    with torch.autocast("cpu", torch.bfloat16):
        scorer.losses(scenes, targets, targets.eligible)["loss_predicate"].backward()
    assert all(weights.grad.isfinite().all() for weights in scorer.parameters())


def test_geometry_by_hand_and_at_any_scale():
    ends, size = torch.tensor([[[0.0, 0, 20, 10], [10, 0, 50, 40]]]), torch.tensor([[100.0, 50]])
    features = pair_geometry(ends, size)
    assert features.shape == (1, GEOMETRY_WIDTH)
    assert features[0, :2].tolist() == pytest.approx(
        [math.asinh(2 * 20 / 20), math.asinh(2 * 15 / 10)]
    )
    assert features[0, -3:].tolist() == pytest.approx([0, 2 / 16 - 1, 4 / 17])  # cover, and IoU
    torch.testing.assert_close(pair_geometry(ends * 7, size * 7), features)

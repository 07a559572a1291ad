import json
import math

import numpy as np
import pytest
import torch

from benchmarks.baselines import reldn as plain
from sgg_plugin import SggError, Vocabulary
from sgg_plugin.layers.ranking import all_pairs
from sgg_plugin.modeling import ContrastiveLosses, GivenBoxes, PairSampler, RelDN
from sgg_plugin.modeling.sampling import match_pairs
from sgg_plugin.modeling.scorers.reldn import SemanticModule, contrastive_losses
from sgg_plugin.modeling.scorers.reldn.contrastive import NAMES as LOSSES
from sgg_plugin.structures import Scenes
from tests.scenes import NAMES, Pyramid, quick_model, random_relations, random_scenes


def make_scorer(**options):
    torch.manual_seed(0)
    scorer = RelDN(vocabulary=NAMES, detector=Pyramid(), width=8, pool_size=2, **options).scorer
    for parameter in scorer.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return scorer


def assert_same_with_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    weights = torch.randn_like(actual)
    gradients = [
        torch.autograd.grad(outputs, inputs, weights, materialize_grads=True)
        for outputs in (actual, expected)
    ]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_the_losses_equal_the_authors(shared):
    for batch in json.loads((shared / "fixtures/contrastive_losses.json").read_text()):
        keys = "logits", "anchor", "predicate", "partner_class"
        losses = contrastive_losses(*(torch.tensor(batch[key]) for key in keys))
        assert losses.tolist() == pytest.approx(
            [batch["expected"][name] for name in LOSSES], abs=2e-6
        )


def test_a_hand_worked_hinge():
    # One anchor. Its partner has affinity 0.5 and a stranger 0.6: (0.2 + 0.1) / (1 group + 1).
    logits = torch.tensor([[0.5, 0.4, 0.1], [0.4, 0.1, 0.5]]).log()
    losses = contrastive_losses(logits, *torch.tensor([[0, 0], [1, 0], [3, 3]]))
    assert losses.tolist() == pytest.approx([0.15, 0.15, 0])


@pytest.mark.parametrize("count", [0, 1, 7, 200])
def test_the_losses_equal_a_loop_over_anchors(count):
    torch.manual_seed(count)
    logits = torch.randn(count, 4, requires_grad=True)
    outcomes = torch.randint(1, 4, [count]) * (torch.rand(count) < 0.4)
    batch = logits, torch.randint(9, [count]), outcomes, torch.randint(-1, 3, [count])
    assert_same_with_gradients(contrastive_losses(*batch), plain.contrastive_losses(*batch), logits)


def test_the_scorer_equals_its_published_form():
    scorer, scenes = make_scorer(), random_scenes([7, 4])
    pairs = torch.cat([all_pairs(7), all_pairs(4) + 7])
    assert_same_with_gradients(
        scorer(scenes, scorer.describe_boxes(scenes), pairs).logits,
        plain.PlainScorer(scorer)(scenes, pairs),
        [*scorer.parameters(), *scenes.features.values()],
    )


def test_the_second_backbone_equals_its_published_form():
    model, batch = quick_model("model.second_backbone=True")
    model.eval()
    images = [batch[0]["image"]]
    seen = model.detector(images)
    scenes = Scenes.join([seen.detections[0][:4]], model.vocabulary, seen.features, images)
    scorer, pairs = model.scorer, all_pairs(4)
    assert_same_with_gradients(
        scorer(scenes, scorer.describe_boxes(scenes), pairs).logits,
        plain.PlainScorer(scorer)(scenes, pairs),
        list(scorer.visual.second_backbone.parameters()),
    )


def test_a_training_step_equals_its_published_form():
    scorer = make_scorer(contrastive=ContrastiveLosses(pairs=12))
    scenes, relations = random_scenes([14]), random_relations(14, 9)
    targets = match_pairs(scenes, [14], [relations])
    sample = PairSampler(10, 40)(targets)
    torch.manual_seed(1)
    samples = [mask[0] for mask in (sample, *scorer.contrastive.sample(targets))]
    torch.manual_seed(1)
    actual = torch.stack(list(scorer.losses(scenes, targets, sample).values()))
    expected = plain.training_losses(plain.PlainScorer(scorer), scenes, relations, samples)
    assert (expected > 0).all()
    assert_same_with_gradients(actual, expected, list(scorer.parameters()))


def test_images_are_normalised_one_by_one():
    torch.manual_seed(0)
    logits, image = torch.randn(60, 4), torch.arange(60) // 20
    rest = torch.randint(3, [60]) + 3 * image, torch.randint(3, [60]), torch.randint(2, [60])
    apart = [
        plain.contrastive_losses(*(tensor[image == i] for tensor in (logits, *rest)))
        for i in range(3)
    ]
    together = contrastive_losses(logits, *rest, image_index=image, images=3)
    torch.testing.assert_close(together, torch.stack(apart).mean(dim=0))


def test_the_prior_starts_from_the_counts_and_ignores_unknown_classes():
    module = SemanticModule(Vocabulary("ab", "xy"), np.array([[0, 1, 0, 3], [0, 1, 2, 4]]))
    known, unknown = module(torch.tensor([[0, 1], [0, 2]])).tolist()
    assert known == pytest.approx([math.log(share + 0.001) for share in (0.5, 0, 0.5)])
    assert unknown == [0, 0, 0]


@pytest.mark.parametrize("only", ["semantic", "spatial", "visual", "skip"])
def test_each_term_works_alone(only):
    switches = dict.fromkeys(["semantic", "spatial", "visual", "skip"], False) | {only: True}
    scorer, scenes = make_scorer(**switches), random_scenes([4])
    scorer(scenes, scorer.describe_boxes(scenes), all_pairs(4)).logits.sum().backward()
    assert all(weights.grad.any() for weights in scorer.parameters())
    assert scorer.reads_pixels == (only in ("visual", "skip"))


def test_the_box_heads_start_as_the_detectors():
    model, batch = quick_model("model.width=128")
    heads, visual = model.detector.rcnn.roi_heads, model.scorer.visual
    seen = model.eval().detector([batch[0]["image"]])
    scenes = Scenes.join(seen.detections, model.vocabulary, seen.features)
    pooled = heads.box_pooler(list(seen.features.values()), [seen.detections[0].pred_boxes])
    actual = visual.describe_boxes(scenes).features.relu()
    torch.testing.assert_close(actual, heads.box_head(pooled), atol=1e-3, rtol=1e-3)


def test_pixels_without_a_backbone_are_refused():
    with pytest.raises(SggError, match=r"model\.visual=False"):
        RelDN(vocabulary=NAMES, detector=GivenBoxes(), tasks=["predcls"])

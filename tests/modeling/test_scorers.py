"""Motifs, Transformer, VCTree, IMP and PE-Net, against their plain twins and by hand."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from detectron2.config import LazyCall as L
from detectron2.config import instantiate
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from benchmarks.baselines import scorers as plain
from sgg_plugin import SggError, Vocabulary, cli, read_annotations
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.engine.training import train
from sgg_plugin.layers.ranking import all_pairs
from sgg_plugin.modeling import IMP, GivenBoxes, Motifs, PENet, Transformer, VCTree
from sgg_plugin.modeling.sampling import match_pairs
from sgg_plugin.modeling.scorers.common.heads import RunningMean
from sgg_plugin.modeling.scorers.penet import prototype_losses
from sgg_plugin.modeling.scorers.vctree import spanning_trees
from tests.conftest import ROOT
from tests.scenes import NAMES, Pyramid, random_relations, random_scenes

SCORERS = [Motifs, Transformer, VCTree, IMP, PENet]
VARIANTS = [(scorer, {}) for scorer in SCORERS] + [
    (scorer, {"fusion": fusion, "tde": tde})
    for scorer in (Motifs, VCTree)
    for fusion, tde in [("sum", False), ("sum", True), ("product", True)]
]
QUICK_CONFIGS = [f"configs/quick/{scorer.__name__.lower()}.py" for scorer in SCORERS]


def make_scorer(scorer_class, **options):
    torch.manual_seed(0)
    if scorer_class is not IMP:
        options["embedding_dim"] = 4
    if scorer_class not in (IMP, PENet):
        options["counts"] = np.array([[0, 1, 0, 5], [0, 1, 2, 9], [2, 3, 1, 4]])
    sizes = dict(feature_dim=7, pool_size=2, union_channels=4, hidden_dim=8)
    scorer = scorer_class(NAMES, **sizes, **options)
    scorer.attach(Pyramid())
    for values in [*scorer.parameters(), *scorer.buffers()]:  # so that no bias or mean is 0
        values.data += (0.1 * torch.randn(values.shape)).to(values.dtype)
    return scorer.eval()


def described_scenes(counts):
    scenes, total = random_scenes(counts), sum(counts)
    scenes.class_probabilities = torch.rand(total, 4).softmax(dim=1)
    scenes.is_labelled = torch.arange(total) % 3 == 1
    return scenes


def pairs_of(scenes):
    return torch.cat(
        [all_pairs(n) + start for n, start in zip(scenes.counts, scenes.starts, strict=True)]
    )


def losses_of(scorer, scenes):
    scenes = replace(scenes, gt_classes=scenes.labels)
    relations = [random_relations(count, 2) for count in scenes.counts]
    targets = match_pairs(scenes, scenes.counts, relations)
    return scorer.losses(scenes, targets, targets.eligible), targets


@pytest.mark.parametrize(("scorer_class", "options"), VARIANTS)
def test_logits_and_gradients_equal_the_plain_twins(scorer_class, options):
    scorer, scenes = make_scorer(scorer_class, **options), described_scenes([7, 0, 1, 4])
    pairs, boxes = pairs_of(scenes), scorer.describe_boxes(scenes)
    logits = torch.cat([scorer(scenes, boxes, chunk).logits for chunk in pairs.split(20)])
    expected = plain.TWINS[scorer_class.__name__](scorer, scenes, pairs)
    torch.testing.assert_close((boxes.logits, logits), expected, atol=1e-4, rtol=1e-4)

    def gradients(outputs):
        loss = sum(x.square().mean() for x in outputs)
        return torch.autograd.grad(loss, list(scorer.parameters()), materialize_grads=True)

    actual = gradients((boxes.logits, logits))
    torch.testing.assert_close(actual, gradients(expected), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("relabel", [False, True])
@pytest.mark.parametrize(("scorer_class", "options"), VARIANTS[:6])
def test_every_weight_gets_a_finite_gradient(scorer_class, options, relabel, bfloat16):
    scorer = make_scorer(scorer_class, relabel=relabel, **options)
    for counts in ([0], [1], [0, 4]):
        scenes = described_scenes(counts)
        scorer.train().zero_grad()
        with torch.autocast("cpu", torch.bfloat16, bfloat16):
            losses, _ = losses_of(scorer, scenes)
            sum(losses.values()).backward()
            with torch.no_grad():
                scores = scorer.eval()(scenes, scorer.describe_boxes(scenes), pairs_of(scenes))
        assert ("loss_object" in losses) == relabel
        assert all(weights.grad.isfinite().all() for weights in scorer.parameters())
        assert scores.logits.shape == (len(pairs_of(scenes)), 4) and scores.logits.isfinite().all()


@pytest.mark.parametrize("relabel", [False, True])
@pytest.mark.parametrize("scorer_class", SCORERS)
def test_a_given_label_may_be_one_that_the_model_does_not_know(scorer_class, relabel):
    scorer, scenes = make_scorer(scorer_class, relabel=relabel), described_scenes([3])
    scenes.vocabulary, scenes.labels[1] = NAMES | Vocabulary(["yak", "gnu"]), 5
    assert scorer(scenes, scorer.describe_boxes(scenes), all_pairs(3)).logits.isfinite().all()


@torch.no_grad()
def test_motifs_trains_on_the_true_labels_and_on_its_prediction_for_background():
    motifs, scenes = make_scorer(Motifs), described_scenes([6])
    scenes.is_labelled[:] = False
    scenes.gt_classes = torch.tensor([3, -1, 0, 2, -1, 1])
    boxes = motifs.describe_boxes(scenes)
    predicted = boxes.logits[:, 1:].argmax(dim=1)
    assert boxes.state.labels.equal(scenes.gt_classes.where(scenes.gt_classes >= 0, predicted))
    targets = match_pairs(scenes, [6], [random_relations(6, 2)])
    loss = motifs.losses(scenes, targets, targets.eligible)["loss_object"]
    torch.testing.assert_close(loss, F.cross_entropy(boxes.logits, scenes.gt_classes + 1))


def test_tde_leaves_training_alone_which_gives_each_branch_a_loss():
    results = []
    for tde in (False, True):
        scorer = make_scorer(Motifs, fusion="sum", tde=tde).train()
        results.append(losses_of(scorer, described_scenes([5]))[0])
    torch.testing.assert_close(*results)
    assert {"loss_context", "loss_union", "loss_frequency"} < results[0].keys()
    with pytest.raises(SggError, match="'product' or 'sum', not 'gate'"):
        make_scorer(Motifs, fusion="gate")


def test_the_average_box_is_unbiased_from_the_first_batch_and_fixed_at_inference():
    average = RunningMean(1, window=2)
    for rows, expected in [([2.0, 6.0], 4), ([], 4), ([8.0], 6), ([0.0], 3)]:
        average.update(torch.tensor(rows)[:, None])
        assert average.mean.item() == expected
    average.eval().update(torch.ones(1, 1))
    assert average.mean.item() == 3


def tree_edges(forest):
    """{child: (parent, is it the right child)}"""
    levels = forest.split(torch.arange(len(forest.order)))
    return {
        child: (above[slot // 2].item(), bool(slot % 2))
        for above, level, slots in zip(levels, levels[1:], forest.slots[1:], strict=False)
        for child, slot in zip(level.tolist(), slots.tolist(), strict=True)
    }


@pytest.mark.parametrize("offset", [0, -900])  # where every sigmoid is 0
def test_a_tree_by_hand(offset):
    scores = torch.full((1, 4, 4), -9.0)
    scores[0, 2, 0], scores[0, 2, 3], scores[0, 0, 1] = 3, 1, 2
    expected = {0: (2, False), 1: (0, False), 3: (0, True)}  # 3 is the next sibling of 0
    assert tree_edges(spanning_trees(scores + offset, [4])) == expected


@given(st.lists(st.integers(0, 9), min_size=1, max_size=4), st.integers(0, 99))
def test_a_batch_of_trees_equals_each_built_alone(counts, seed):
    torch.manual_seed(seed)
    scores, expected = torch.randn(len(counts), max(counts), max(counts)), {}
    for image, count in enumerate(counts):
        start = sum(counts[:image])
        parents, children = plain.binary_tree(scores[image, :count, :count]) if count else ({}, {})
        for node, parent in list(parents.items())[1:]:
            expected[start + node] = start + parent, children[parent][1] == node
    assert tree_edges(spanning_trees(scores, counts)) == expected


def test_the_tree_loss_is_each_images_mean_over_both_directions():
    scorer, scenes = make_scorer(VCTree), described_scenes([5, 3])
    losses, targets = losses_of(scorer, scenes)
    objects = plain.object_inputs(scorer, scenes, plain.box_features(scorer, scenes))
    expected = []
    for rows, labels in zip(plain.images_of(scenes), targets.labels, strict=True):
        related = (labels + labels.T)[: len(rows), : len(rows)] > 0
        logits = plain.validity(scorer, scenes, rows, objects[rows])
        expected.append(F.binary_cross_entropy_with_logits(logits, related.float()))
    torch.testing.assert_close(losses["loss_tree"], sum(expected) / 2)


def test_imp_trains_on_messages_along_the_sampled_pairs_alone():
    scorer, scenes = make_scorer(IMP), described_scenes([5])
    scenes.gt_classes = scenes.labels
    targets = match_pairs(scenes, [5], [random_relations(5, 3)])
    sample = targets.eligible & (torch.rand(1, 5, 5) < 0.5)
    _, logits = plain.imp(scorer, scenes, sample[0].nonzero())
    loss = scorer.losses(scenes, targets, sample)["loss_predicate"]
    torch.testing.assert_close(loss, F.cross_entropy(logits, targets.labels[sample]))


@pytest.mark.parametrize("count", [2, 14])
def test_prototype_losses_equal_their_formulas(count):
    torch.manual_seed(0)
    prototypes, features = torch.randn(count, 3, requires_grad=True), torch.randn(6, 3)
    labels, fixed = torch.randint(count, [6]), prototypes.detach()

    def distances(vector, others, skipped):
        return sorted(((vector - c) ** 2).sum() for k, c in enumerate(others) if k != skipped)

    hinges = []
    for r, label in zip(features, labels, strict=True):
        rivals = torch.stack(distances(r, prototypes, label)[:10])
        hinges.append(F.relu(1 + ((r - prototypes[label]) ** 2).sum() - rivals.mean()))
    expected = [
        sum(F.cosine_similarity(c[None], fixed).norm() for c in prototypes) / count**2,
        sum(F.relu(7 - distances(c, fixed, k)[0]) for k, c in enumerate(prototypes)) / count,
        sum(hinges) / 6,
    ]
    actual = list(prototype_losses(prototypes, features, labels).values())
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(sum(x), prototypes) for x in (actual, expected))
    )


@pytest.mark.parametrize("name", QUICK_CONFIGS)
def test_a_quick_config_trains_for_all_three_tasks_and_predicts(name, tmp_path):
    overrides = f"""train.max_iter=3 model.max_boxes=4 train.output_dir={tmp_path}/run
        dataloader.train.dataset.names=synthetic_val model.long_tail.tau=0.5"""
    config = load_config(ROOT / name, overrides.split())
    config.dataloader.test.sampler = [0, 1]
    (tmp_path / "run").mkdir()
    train(config)
    metrics = (tmp_path / "run/metrics.json").read_text()
    assert all(key in metrics for key in ("loss_object", "sgdet/R@", "sgcls/R@", "predcls/R@"))
    options = f"--model {tmp_path}/run/model --output {tmp_path}/graphs --min-score 0 --features"
    assert cli.main(["predict", str(ROOT / "tests/stored/v1/scene.png"), *options.split()]) == 0
    assert read_annotations(tmp_path / "graphs/graphs.jsonl").graphs[0].predicates


@pytest.mark.parametrize("name", QUICK_CONFIGS)
def test_it_needs_neither_a_detector_nor_images(name):
    overrides = ["dataloader.train.dataset.names=synthetic_val", "model.tasks=[predcls]"]
    config = load_config(ROOT / name, [*overrides, "dataloader.train.mapper.load_images=false"])
    config.model.detector = L(GivenBoxes)()
    model, batch = instantiate(config.model), next(iter(instantiate(config.dataloader.train)))
    assert model(batch)["loss_predicate"] > 0
    assert len(model.eval()(batch[:1])[0]["relations"]) >= 100

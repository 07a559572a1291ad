"""Logit adjustment, re-weighting and bi-level resampling."""

import numpy as np
import pytest
import torch
from detectron2.config import instantiate
from detectron2.utils.events import EventStorage
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from sgg_plugin import SggError
from sgg_plugin.checkpoint import describe_model, load_model, save_model
from sgg_plugin.data import SceneGraphMapper, count_predicates, load_dataset_dicts
from sgg_plugin.data.resampling import bi_level_resampling
from sgg_plugin.engine.export.scorer import ScorerGraph
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.modeling import LongTail
from sgg_plugin.modeling.sampling import match_pairs
from sgg_plugin.structures import Relations
from tests.conftest import ROOT
from tests.modeling.prompt.test_factorised import make_scorer, probabilities
from tests.scenes import NAMES, quick_config, random_scenes

COUNTS = {"on": 99, "in": 9, "by": 0}
WITHOUT_PIXELS = ["model.visual=false", "model.skip=false", "model.tasks=[predcls]"]


def test_adjustment_by_hand_with_the_median_for_a_new_name():
    logits = torch.tensor([[0.4, 0.5, 0.05, 0.05]]).log()
    adjusted = LongTail(COUNTS, tau=1).adjust(logits, ["on", "new", "by"]).softmax(dim=1)
    torch.testing.assert_close(adjusted, torch.tensor([[0.4, 0.05, 0.05, 0.5]]))


@given(st.floats(0, 2), st.floats(0, 5), st.integers(0, 99))
def test_adjustment_keeps_the_chance_of_no_relation_and_favours_the_rarest(tau, balance, seed):
    logits = 3 * torch.randn(5, 4, generator=torch.Generator().manual_seed(seed))
    adjusted = LongTail(COUNTS, tau, balance).adjust(logits, NAMES.predicates)
    gains = adjusted.log_softmax(dim=1) - logits.log_softmax(dim=1)
    assert gains[:, 0].abs().max() < 1e-5 and (gains[:, 1:].diff() > -1e-5).all()


def test_the_factorised_scorers_balance_is_a_case_of_it():
    scenes = random_scenes([4])
    plain, balanced = (probabilities(make_scorer(balance=value), scenes) for value in (0, 1.7))
    adjusted = LongTail(COUNTS, balance=1.7).adjust(plain.log(), NAMES.predicates)
    torch.testing.assert_close(adjusted.exp(), balanced)


def test_senseless_settings_are_refused():
    with pytest.raises(SggError, match=r"long_tail\.counts"):
        LongTail(tau=1)
    with pytest.raises(SggError, match="0 or more"):
        LongTail(COUNTS, balance=-1)


def test_a_saved_and_an_exported_model_keep_their_adjustment(tmp_path):
    config = quick_config(*WITHOUT_PIXELS, "model.long_tail.tau=1")
    save_model(instantiate(config.model), describe_model(config), tmp_path / "model")
    model, batch = load_model(tmp_path / "model"), next(iter(instantiate(config.dataloader.train)))
    assert model.long_tail == LongTail(count_predicates("synthetic_val"), tau=1)

    relations, boxes = model(batch[:1])[0]["relations"], batch[0]["instances"]
    inputs = boxes.gt_boxes.tensor, boxes.gt_classes, torch.ones(len(boxes))
    inputs += torch.tensor(boxes.image_size).float(), relations.pairs, []
    exported = ScorerGraph(model, model.vocabulary)(*inputs)[0]
    torch.testing.assert_close(
        exported.gather(1, relations.predicates[:, None])[:, 0], relations.scores
    )
    model.long_tail = LongTail()
    assert (ScorerGraph(model, model.vocabulary)(*inputs)[0] - exported).abs().max() > 0.01


def test_weights_are_the_median_count_over_the_predicates():
    weights = LongTail(COUNTS, reweighting=1).label_weights(NAMES.predicates, "cpu")
    assert weights.tolist() == pytest.approx([1, 0.1, 1, 10])


@pytest.mark.parametrize("name", ["reldn", "motifs", "imp", "penet"])
def test_reweighting_reaches_the_scorers_loss(name, monkeypatch):
    overrides = ["dataloader.train.dataset.names=synthetic_val", "model.long_tail.reweighting=1"]
    config = load_config(ROOT / f"configs/quick/{name}.py", overrides)
    model, batch = instantiate(config.model), next(iter(instantiate(config.dataloader.train)))
    calls, cross_entropy = [], F.cross_entropy

    def recorded(logits, labels, weights=None, **options):
        calls.extend([] if weights is None else [(logits, labels)])
        return cross_entropy(logits, labels, weights, **options)

    monkeypatch.setattr(F, "cross_entropy", recorded)
    with EventStorage():
        loss = model(batch[:1])["loss_predicate"]
    [(logits, labels)], totals = calls, 1 + np.array([*count_predicates("synthetic_val").values()])
    weights = torch.tensor([1, *np.median(totals) / totals]).float()[labels]
    expected = (weights * cross_entropy(logits, labels, reduction="none")).mean()
    torch.testing.assert_close(loss, expected)


def test_resampling_by_hand():
    common, mixed = {"relations": [(0, 0, 1)] * 98}, {"relations": [(0, 0, 1), (1, 7, 0)]}
    records = bi_level_resampling([common, mixed, {"relations": []}], threshold=0.09, drop_rate=0.9)
    assert [len(record["relations"]) for record in records] == [98, 2, 2, 2, 0]  # sqrt(0.09 / 0.01)
    assert not records[0]["drop_rates"].any() and "drop_rates" not in mixed
    assert records[1]["drop_rates"] == pytest.approx([0.6, 0])


def test_the_mapper_drops_anew_on_each_visit():
    np.random.seed(0)
    record = load_dataset_dicts("synthetic_val", resample_below=2)[0]
    mapper = SceneGraphMapper("synthetic_val", is_train=True, load_images=False)
    dropped = torch.stack([mapper(record)["relations"].dropped for _ in range(300)])
    assert record["drop_rates"].any()
    assert dropped.float().mean(dim=0).numpy() == pytest.approx(record["drop_rates"], abs=0.1)


def test_a_dropped_relation_is_neither_a_positive_nor_a_negative():
    scenes = random_scenes([3])
    scenes.labels = torch.arange(3)
    pairs, dropped = torch.tensor([[0, 1], [0, 2], [0, 2]]), torch.tensor([True, True, False])
    targets = match_pairs(scenes, [3], [Relations(pairs, torch.tensor([0, 0, 1]), dropped=dropped)])
    assert targets.eligible[0].int().tolist() == [[0, 0, 1], [1, 0, 1], [1, 1, 0]]
    assert targets.labels[0, 0].tolist() == [0, 0, 2]


def test_dropping_reaches_the_model():
    config = quick_config(*WITHOUT_PIXELS, "dataloader.train.dataset.resample_below=2")
    model, batch = instantiate(config.model), next(iter(instantiate(config.dataloader.train)))
    samples, sampler = [], model.sampler
    model.sampler = lambda targets: samples.append(targets) or sampler(targets)
    batch[0]["relations"].dropped[:] = True
    with EventStorage():
        model(batch[:2])
    assert [labels.any().item() for labels in samples[0].labels] == [False, True]

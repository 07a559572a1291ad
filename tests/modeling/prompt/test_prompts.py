from dataclasses import replace

import pytest
import torch
from detectron2.config import get_cfg, instantiate
from detectron2.modeling import build_model
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.baselines import prompts as literal
from sgg_plugin.data import without_novel
from sgg_plugin.errors import SggError
from sgg_plugin.graph import Vocabulary
from sgg_plugin.layers.ranking import TripletRanker, all_pairs
from sgg_plugin.modeling import (
    GivenBoxes,
    PairScorer,
    PromptSGG,
    SiglipTextEncoder,
    SoftPrompt,
    add_sgg_config,
)
from sgg_plugin.modeling.detectors.objects import given_boxes
from sgg_plugin.modeling.scorers.prompt import visual_relation
from sgg_plugin.structures import Scenes
from tests.prompt_helpers import backward, build, inputs, quick, stripped

TRAINED = {"prompt_hard": "projection", "prompt_soft": "decoder"}


@pytest.fixture(scope="module", params=TRAINED)
def model(request):
    model = build(request.param)
    for weights in model.parameters():
        if weights.requires_grad:  # the hard prompt's projection starts at zero
            weights.data += 0.05 * torch.randn_like(weights)
    return model


def scenes_of(model, batch):
    features = model.eval().detector([x["image"] for x in batch]).features
    boxes = [given_boxes(x["instances"], x["instances"].gt_classes) for x in batch]
    return Scenes.join(boxes, batch[0]["vocabulary"], features)


def probabilities(scorer, scenes, pairs):
    return scorer(scenes, scorer.describe_boxes(scenes), pairs).logits.softmax(dim=1)[:, 1:]


def withhold(model, predicates, monkeypatch):
    trained = model.scorer.trained_predicates - set(predicates)
    monkeypatch.setattr(model.scorer, "trained_predicates", trained)


@torch.no_grad()
@pytest.mark.parametrize("new", [[], ["below", "wired to"]])
def test_it_equals_the_literal_method(model, new, monkeypatch):
    withhold(model, new, monkeypatch)
    monkeypatch.setattr(model.scorer, "pretrained_weight", 0.7)
    monkeypatch.setattr(visual_relation, "PROMPTS_PER_PASS", 100)
    monkeypatch.setattr(model.scorer.encoders.image, "context", 3)
    scenes = scenes_of(model, inputs(1))
    scenes.boxes += torch.rand_like(scenes.boxes)  # so that no two regions overlap a union equally
    pairs = all_pairs(len(scenes.boxes))[::3]
    expected = literal.probabilities(model.scorer, scenes, pairs)
    torch.testing.assert_close(probabilities(model.scorer, scenes, pairs), expected)


@torch.no_grad()
def test_a_pair_keeps_its_roles_and_ignores_other_images(model):
    first, second = inputs()
    pairs, scenes = torch.tensor([[2, 3], [3, 2]]), scenes_of(model, [second])
    image = model.scorer.encoders.image
    forward, reverse = image(image.regions(scenes), pairs)
    torch.testing.assert_close(forward, reverse.flip(0))
    assert not torch.allclose(forward[0], forward[2])

    batch = scenes_of(model, [stripped(first, 5), second])
    alone = probabilities(model.scorer, scenes, pairs)
    torch.testing.assert_close(probabilities(model.scorer, batch, pairs + 5), alone)


@torch.no_grad()
def test_the_shortlist_holds_the_pairs_with_the_highest_bound(model, monkeypatch):
    monkeypatch.setattr(model.scorer, "max_pairs", 12)
    scenes = scenes_of(model, inputs(1))
    scenes.scores, pairs = torch.rand_like(scenes.scores), all_pairs(len(scenes.boxes))
    bounds = probabilities(model.scorer, scenes, pairs).sum(1) * scenes.scores[pairs].prod(1)
    chosen = model.scorer.shortlist(scenes, model.scorer.describe_boxes(scenes), pairs)
    assert sorted(chosen.tolist()) == sorted(pairs[bounds.topk(12).indices].tolist())


@torch.no_grad()
def test_a_new_predicate_wins_wherever_pretraining_prefers_it(model, monkeypatch):
    scenes = scenes_of(model, inputs(1))
    encoders, pairs = model.scorer.encoders, all_pairs(len(scenes.boxes))
    objects, predicates = scenes.vocabulary.objects, scenes.vocabulary.predicates
    names = [(objects[s], objects[o]) for s, o in scenes.labels[pairs].tolist()]
    triples = encoders.image(encoders.image.regions(scenes), pairs)
    preferred = encoders.predicate_logits(triples, names, predicates).argmax(dim=1)
    new = preferred.mode().values
    monkeypatch.setattr(model.scorer, "pretrained_weight", 1)  # an int, as a command line gives it
    withhold(model, [predicates[new]], monkeypatch)
    assert (probabilities(model.scorer, scenes, pairs).argmax(dim=1)[preferred == new] == new).all()


@torch.no_grad()
def test_with_a_new_predicate_the_shortlist_keeps_both_directions(model, monkeypatch):
    withhold(model, ["below"], monkeypatch)
    monkeypatch.setattr(model.scorer, "max_pairs", 12)
    scenes = scenes_of(model, inputs(1))
    boxes, pairs = model.scorer.describe_boxes(scenes), all_pairs(len(scenes.boxes))
    chosen = model.scorer.shortlist(scenes, boxes, pairs)
    assert sorted(chosen.tolist()) == sorted(chosen.flip(1).tolist())


@torch.no_grad()
def test_a_predicate_is_read_as_its_phrase(model, monkeypatch):
    scenes, pairs = scenes_of(model, inputs(1)), all_pairs(5)
    monkeypatch.setattr(model.scorer.encoders, "phrases", {"below": "above"})
    scores, ids = probabilities(model.scorer, scenes, pairs), scenes.vocabulary.predicate_ids
    torch.testing.assert_close(scores[:, ids["below"]], scores[:, ids["above"]])


@pytest.mark.parametrize("name", TRAINED)
def test_fine_tuning_changes_only_the_named_parameters(name):
    config = quick(name)
    model = config.optimizer.params.model = instantiate(config.model)
    before = {key: values.clone() for key, values in model.state_dict().items()}
    assert any("running_mean" in key for key in before)
    optimizer = instantiate(config.optimizer)
    for _ in range(2):
        backward(model, inputs())
        optimizer.step()
    changed = {key for key, x in model.state_dict().items() if not torch.equal(x, before[key])}
    named = f"scorer.{TRAINED[name]}.", "scorer.relatedness."
    assert changed == {key for key in before if key.startswith(named)}


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("boxes", [0, 1, None])
def test_images_with_little_in_them_train_and_predict(model, boxes, bfloat16):
    full, other = inputs()
    poor = stripped(other, boxes)
    assert backward(model, [poor], bfloat16)["loss_predicate"] == 0
    assert backward(model, [poor, full], bfloat16)["loss_predicate"] > 0
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        [output] = model.eval()([poor])
        [predcls] = model.inference([poor], "predcls", features=True)
    for result in [output, *output["other_tasks"]]:
        assert result["relations"].scores.isfinite().all()
    assert bool(len(predcls["relations"].features)) == (boxes is None)


def test_datasets_with_different_vocabularies_share_a_batch(model):
    [first], [second] = inputs(1), inputs(1, without_novel("synthetic_test", ["sun"], ["left of"]))
    apart = [backward(model, [x])["loss_predicate"] for x in (first, second)]
    torch.testing.assert_close(backward(model, [first, second])["loss_predicate"], sum(apart) / 2)


@torch.no_grad()
def test_a_predicate_is_scored_by_its_name_and_not_its_position(model):
    scenes, pairs = scenes_of(model, inputs(1)), all_pairs(5)
    forwards, backwards = (
        probabilities(
            model.scorer,
            replace(scenes, vocabulary=Vocabulary(scenes.vocabulary.objects, names)),
            pairs,
        )
        for names in (["eats", "rides on", "above"], ["above", "rides on", "eats"])
    )
    torch.testing.assert_close(forwards, backwards.flip(1))
    assert not torch.allclose(forwards, backwards)


@torch.no_grad()
def test_asking_for_fewer_predicates_does_not_inflate_their_scores(model):
    batch, ranker = [stripped(inputs(1)[0], 3)], TripletRanker(predicates_per_pair=[None])
    few = Vocabulary(model.vocabulary.objects, model.vocabulary.predicates[:1])
    among_all, alone = (
        model.eval().inference(batch, "predcls", names, ranker)[0]["relations"]
        for names in (model.vocabulary, few)
    )
    torch.testing.assert_close(alone.scores, among_all[among_all.predicates == 0].scores)


class _Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += any(op in str(function) for op in ("nonzero", "unique", "_local_scalar"))
        return function(*args, **kwargs or {})


@torch.no_grad()
def test_waits_for_the_device_do_not_grow_with_the_pairs(model):
    counts = []
    for boxes in (11, 14):
        batch = [stripped(inputs(1)[0], boxes)]
        model.eval().inference(batch, "sgcls")  # reads the texts
        with _Operations() as operations:
            model.inference(batch, "sgcls")
        counts.append(operations.count)
    assert counts[0] == counts[1] > 0


@torch.no_grad()
def test_boxes_are_named_by_their_best_caption(model):
    scenes, names = scenes_of(model, inputs(1)), ("zebra", "red disc")
    unnamed = replace(scenes, labels=torch.full_like(scenes.labels, -1))
    rivals = [name for name in model.vocabulary.objects if name not in names]
    own = model.scorer.encoders.name_logits(scenes, (*names, *rivals)).softmax(dim=1)[:, :2]
    torch.testing.assert_close(model.labeller(unnamed, names), own)
    assert (model.labeller(unnamed, names[:1]) < 1).all()

    scenes.labels[:], scenes.scores[:] = scenes.vocabulary.object_ids["red disc"], 0.75
    torch.testing.assert_close(model.labeller(scenes, names), own / 4 + torch.tensor([0, 0.75]))


@torch.no_grad()
def test_sgdet_reads_no_annotation(model):
    [model_input] = inputs(1)
    bare = {key: model_input[key] for key in ("image", "height", "width")}
    [[first], [second]] = (model.eval().inference([x], "sgdet") for x in (model_input, bare))
    assert len(first["relations"])
    assert torch.equal(first["relations"].scores, second["relations"].scores)


@pytest.mark.parametrize(
    ("override", "reason"),
    [
        ("model.detector.frozen=False", "frozen=True"),
        ("model.scorer.encoders.image.channels=7", "but the detector gives"),
        ("model.scorer.encoders.image.heads=7", "heads divides"),
        ("model.scorer.max_pairs=0", "above 0"),
        ("model.scorer.pretrained_weight=2", "from 0 to 1"),
    ],
)
def test_impossible_configs_are_refused(override, reason):
    with pytest.raises(SggError, match=reason):
        build("prompt_hard", override)


def test_the_hard_prompt_refuses_millions_of_sentences():
    model = build("prompt_hard").eval()
    names = Vocabulary(model.vocabulary.objects, map(str, range(20_000)))
    with pytest.raises(SggError, match="more sentences than the limit"):
        model.inference(inputs(1), "predcls", names)


def test_the_soft_prompt_refuses_siglip_and_the_model_a_closed_scorer():
    encoders = instantiate(quick("vrm_pretrain").model.encoders)
    encoders.text = SiglipTextEncoder()
    with pytest.raises(SggError, match="SiglipTextEncoder cannot read those"):
        SoftPrompt(encoders)
    with pytest.raises(SggError, match="open vocabulary"):
        PromptSGG(vocabulary=Vocabulary(["a"], ["b"]), detector=GivenBoxes(), scorer=PairScorer())


def test_build_model_takes_a_yacs_config():
    cfg = get_cfg()
    add_sgg_config(cfg)
    cfg.MODEL.update(META_ARCHITECTURE="PromptSGG", DEVICE="cpu")
    cfg.MODEL.RESNETS.update(DEPTH=18, RES2_OUT_CHANNELS=64, OUT_FEATURES=["res2"])
    cfg.MODEL.RPN.IN_FEATURES = cfg.MODEL.ROI_HEADS.IN_FEATURES = ["res2"]
    cfg.MODEL.ROI_HEADS.NAME = "StandardROIHeads"
    cfg.MODEL.ROI_BOX_HEAD.update(NAME="FastRCNNConvFCHead", NUM_FC=1, FC_DIM=8)
    cfg.MODEL.RPN.POST_NMS_TOPK_TEST = 10
    cfg.MODEL.SGG.update(OBJECTS=["sun"], PREDICATES=["on"], TASKS=["predcls"])
    cfg.MODEL.PROMPT.update(KIND="soft", TEXT="tiny")
    cfg.MODEL.PROMPT.IMAGE_OPTIONS.width = 16
    with torch.no_grad():
        [output] = build_model(cfg).eval()(inputs(1))
    assert len(output["relations"]) >= 100

import pytest
import torch
from detectron2.config import LazyCall as L
from detectron2.config import instantiate
from torch.nn import functional as F

from sgg_plugin.checkpoint import describe_model
from sgg_plugin.data import dataset_captions
from sgg_plugin.errors import SggError
from sgg_plugin.modeling import CaptionGrounder, HardPrompt
from sgg_plugin.modeling.scorers.prompt import grounding
from sgg_plugin.modeling.scorers.prompt.pretraining_losses import masked_predicate_loss
from tests.prompt_helpers import backward, inputs, quick, stripped

PREDICATES = ("riding", "under", "feeding")


def pretraining_config():
    config = quick("vrm_pretrain", "model.detector.frozen=True")
    synonyms = {"square": "object", "disc": "object"}
    config.model.grounder = L(CaptionGrounder)(synonyms=synonyms)
    config.model.captions = L(dataset_captions)(names="synthetic_val")
    config.model.encoders.predicate_head = True
    return config


@pytest.fixture
def encoders():
    torch.manual_seed(0)
    encoders = instantiate(pretraining_config().model.encoders)
    encoders.text.requires_grad_(False)
    return encoders


def head_cosines(encoders, triple, subject, object_):
    head, embed = encoders.predicate_head, encoders.text.embed
    hidden = head.visual(triple.flatten()) + 8 * head.names(embed([subject, object_]).flatten())
    return F.cosine_similarity(head.output(hidden.relu())[None], embed(PREDICATES))


def test_the_loss_is_the_formula_on_the_phrases_whose_predicate_is_listed(encoders):
    phrases = [("dog",), ("dog", "under", "bed"), ("dog", "of", "bed"), ("man", "riding", "horse")]
    triples = torch.randn(4, 3, 64)
    first = head_cosines(encoders, triples[1], "dog", "bed") / encoders.temperature
    second = head_cosines(encoders, triples[3], "man", "horse") / encoders.temperature
    expected = -(first.log_softmax(dim=0)[1] + second.log_softmax(dim=0)[0]) / 2
    loss = masked_predicate_loss(encoders, triples, phrases, PREDICATES)
    torch.testing.assert_close(loss, expected)
    assert masked_predicate_loss(encoders, triples[:1], phrases[:1], PREDICATES) == 0


def test_the_head_learns_to_tell_a_pair_from_its_reverse(encoders):
    triple, names = torch.randn(3, 64), [("dog", "dog")] * 2
    triples = torch.stack([triple, triple.flip(0)])
    phrases = [("dog", "riding", "dog"), ("dog", "under", "dog")]
    optimizer = torch.optim.Adam(encoders.predicate_head.parameters(), 1e-2)
    for _ in range(20):
        optimizer.zero_grad()
        masked_predicate_loss(encoders, triples, phrases, PREDICATES).backward()
        optimizer.step()
    assert encoders.predicate_logits(triples, names, PREDICATES).argmax(dim=1).tolist() == [0, 1]


@torch.no_grad()
@pytest.mark.parametrize(("with_names", "sentence"), [(True, "man {} horse"), (False, "{}")])
def test_the_hard_prompt_adds_the_heads_cosines_to_its_sentences(encoders, with_names, sentence):
    prompt, triples = HardPrompt(encoders, with_names=with_names), torch.randn(1, 3, 64)
    sentences = encoders.text.embed([sentence.format(name) for name in PREDICATES])
    expected = F.cosine_similarity(encoders.projection(triples.mean(dim=1)), sentences)
    expected += head_cosines(encoders, triples[0], "man", "horse")
    [similarities] = prompt.similarities(triples, [("man", "horse")], PREDICATES)
    torch.testing.assert_close(similarities, expected)


def test_the_commonest_predicates_come_first_and_the_list_is_bounded(monkeypatch):
    monkeypatch.setattr(grounding, "MAX_PREDICATES", 2)
    captions = ["a dog near a cat", *["a cat on a dog"] * 2, *["Dogs chasing the cat"] * 3, "a dog"]
    assert CaptionGrounder().common_predicates(captions, ("dog", "cat")) == ("chasing", "on")


@pytest.mark.parametrize("bfloat16", [False, True])
def test_pretraining_trains_the_head_and_stores_no_caption(bfloat16):
    config = pretraining_config()
    model = instantiate(config.model)
    assert backward(model, inputs(), bfloat16)["loss_masked_predicate"] > 0
    assert backward(model, [stripped(inputs(1)[0])], bfloat16)["loss_masked_predicate"] == 0
    assert "captions" not in describe_model(config).config["model"]


def test_a_head_with_nothing_to_learn_from_is_refused():
    config = pretraining_config()
    config.model.captions = ["a sunny day"]
    with pytest.raises(SggError, match=r"none of model\.captions"):
        instantiate(config.model)(inputs())
    config.model.grounder = None
    with pytest.raises(SggError, match=r"set model\.grounder"):
        instantiate(config.model)

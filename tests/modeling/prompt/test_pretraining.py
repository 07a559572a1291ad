import pytest
import torch
from detectron2.config import instantiate
from detectron2.utils.env import seed_all_rng
from torch.nn import functional as F

from sgg_plugin.errors import SggError
from sgg_plugin.layers.boxes import enclosing_boxes
from sgg_plugin.modeling import GivenBoxes, SiglipTextEncoder, TinyTextEncoder
from sgg_plugin.modeling.scorers.prompt.captions import find_anchors, one_word_away, sample_captions
from sgg_plugin.modeling.scorers.prompt.pretraining_losses import (
    contrastive_loss,
    masked_region_loss,
    masked_token_loss,
)
from sgg_plugin.modeling.scorers.prompt.relation_transformer import Encoded
from sgg_plugin.structures import Scenes
from tests.prompt_helpers import backward, build, inputs, quick, stripped

LOSSES = {"loss_masked_region", "loss_masked_token", "loss_contrastive"}


def nce(query, positive, negatives):
    terms = [(F.cosine_similarity(query, key, dim=0) / 0.1).exp() for key in [positive, *negatives]]
    return -(terms[0] / sum(terms)).log()


def test_the_contrastive_loss_is_the_formula_without_twins_as_negatives():
    h, e = torch.randn(3, 5), torch.randn(2, 5)
    to_text = nce(h[0], e[0], [e[1]]) + nce(h[1], e[1], [e[0]]) + nce(h[2], e[0], [e[1]])
    to_region = nce(e[0], h[0], [h[1]]) + nce(e[1], h[1], h[::2]) + nce(e[0], h[2], [h[1]])
    loss = contrastive_loss(h, e, torch.tensor([0, 1, 0]), 0.1)
    torch.testing.assert_close(loss, (to_text + to_region) / 6)


def test_the_masked_region_loss_is_the_formula_at_masked_slots():
    outputs, features = torch.randn(2, 2, 5), torch.randn(3, 5, requires_grad=True)
    encoded = Encoded(None, outputs, torch.tensor([[0, 1], [2, -1]]))
    loss = masked_region_loss(encoded, torch.tensor([False, True, True]), features, 0.1)
    terms = (
        nce(outputs[0, 1], features[1], features[::2]),
        nce(outputs[1, 0], features[2], features[:2]),
    )
    torch.testing.assert_close(loss, sum(terms) / 2)
    assert not loss.requires_grad


def test_the_masked_token_loss_hides_a_word_even_at_a_rate_of_zero():
    text, context = TinyTextEncoder(), torch.randn(2, 4, 64)
    [[word]] = text.tokenize(["dog"])
    logits = text.predict_tokens(
        text.pad([[text.special.mask]]), context[:1], torch.tensor([[0, 1]])
    )
    loss = masked_token_loss(text, ["dog", "..."], context, rate=0)
    torch.testing.assert_close(loss, -logits.log_softmax(dim=1)[0, word])


def test_a_masked_region_shows_nothing_of_its_appearance():
    image = instantiate(quick("vrm_pretrain").model.encoders.image)
    boxes = torch.tensor([[0.0, 0, 20, 20], [30, 30, 50, 50], [10, 10, 40, 40], [60, 60, 70, 70]])
    zeros, maps = torch.zeros(4, dtype=torch.long), {"res3": torch.randn(1, 48, 9, 9)}
    regions = image.regions(Scenes(boxes, zeros, zeros, zeros, None, [4], None, maps))
    changed = regions._replace(features=regions.features.index_fill(0, torch.tensor(2), 9))
    pair = torch.tensor([[0, 1]]), enclosing_boxes(boxes[:1], boxes[1:2])
    masked = torch.arange(4) == 2

    encoded = image.encode(regions, *pair, masked)
    assert encoded.context_rows.tolist() == [[2, -1, -1, -1]]
    assert torch.equal(encoded.context[:, 0], image.encode(changed, *pair, masked).context[:, 0])
    assert not torch.equal(*(image.encode(x, *pair).triples for x in (regions, changed)))


def test_anchors_span_their_region_and_a_stray_region_is_its_own():
    regions = torch.tensor([[0.0, 0, 10, 10], [2, 2, 4, 4], [20, 0, 30, 10]])
    described = torch.tensor([[0.0, 0, 30, 10], [50, 50, 60, 60], [0, 0, 10, 10], [0, 70, 5, 75]])
    anchors, extended = find_anchors(described, regions)
    assert anchors.tolist() == [[0, 2], [3, 3], [0, 0], [4, 4]]
    assert torch.equal(extended, torch.cat([regions, described[1::2]]))
    assert find_anchors(described[:2], regions[:0])[0].tolist() == [[0, 0], [1, 1]]


def test_near_misses_swap_words_that_fit_the_same_place():
    texts = ["cup tied to post", "dog wired to wall", "sun", ""]
    assert one_word_away(texts, 9) == ["cup wired to post", "dog tied to wall"]
    assert one_word_away(texts, 0) == []


def test_labels_and_triplets_stand_in_for_missing_captions():
    [model_input] = inputs(1)
    boxes = model_input["instances"].gt_boxes.tensor
    # The synthetic set's own captions are its labels and triplets.
    own, made = (
        sample_captions(x, boxes, 99) for x in (model_input, model_input | {"regions": None})
    )
    assert sorted(zip(own.texts, own.boxes.tolist(), strict=True)) == sorted(
        zip(made.texts, made.boxes.tolist(), strict=True)
    )
    assert len(sample_captions(model_input, boxes, 5).texts) == 5


@pytest.fixture(scope="module", params=["rcnn", "backbone"])
def model(request):
    config = quick("vrm_pretrain")
    if request.param == "backbone":
        backbone = config.model.detector.rcnn.backbone
        config.model.detector = dict(_target_=GivenBoxes, backbone=backbone)
    return instantiate(config.model)


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize(("boxes", "captions"), [(0, 0), (0, 3), (1, 0), (None, None)])
def test_every_batch_gives_the_three_losses(model, boxes, captions, bfloat16):
    full, other = inputs()
    poor = stripped(other, boxes, captions)
    assert backward(model, [poor], bfloat16).keys() >= LOSSES
    assert backward(model, [full, poor], bfloat16)["loss_contrastive"] > 0


def test_no_label_reaches_pretraining_on_captions(model):
    [model_input], totals = inputs(1), []
    for _ in range(2):
        seed_all_rng(0)
        totals.append(sum(backward(model, [model_input]).values()))
        model_input["instances"].gt_classes = model_input["instances"].gt_classes.roll(3)
    assert totals[0] == totals[1]


def test_siglip_needs_the_masked_token_loss_switched_off(monkeypatch):
    config = quick("vrm_pretrain")
    config.model.encoders.text = dict(_target_=SiglipTextEncoder)
    with pytest.raises(SggError, match=r"masked-token loss .* model.masked_token=False"):
        instantiate(config.model)
    config.model.masked_token = False
    monkeypatch.setattr(SiglipTextEncoder, "encode", lambda _, texts: torch.randn(len(texts), 768))
    assert LOSSES - backward(instantiate(config.model), inputs()).keys() == {"loss_masked_token"}


def test_a_detector_with_classes_must_be_frozen():
    with pytest.raises(SggError, match="no classes"):
        build("vrm_pretrain", "model.detector.names=null")

import pytest
import torch
from detectron2.structures import Boxes, Instances

from sgg_plugin.errors import SggError
from sgg_plugin.modeling import CaptionGrounder
from tests.prompt_helpers import backward, build, inputs, stripped

NAMES = ("person", "horse", "hat", "tennis racket", "kite")
GROUNDER = CaptionGrounder({"man": "person", "baby": "person"}, context=1)
DETECTIONS = Instances(
    (100, 100),
    pred_boxes=Boxes(
        torch.tensor([[90, 0, 99, 9], [10, 10, 30, 60], [0, 40, 50, 90], [15, 5, 25, 15.0]])
    ),
    pred_classes=torch.tensor([0, 0, 1, 2]),
    scores=torch.tensor([0.9, 0.8, 0.7, 0.6]),
)


def grounded(caption, detections=DETECTIONS):
    captions = GROUNDER([caption], detections, NAMES, limit=9)
    rows = (captions.regions[:, None] == detections.pred_boxes.tensor).all(dim=2).nonzero()[:, 1]
    return dict(zip(captions.texts, rows[captions.anchors].tolist(), strict=True))


def test_a_name_gets_its_surest_box_and_a_phrase_the_pair_that_lies_together():
    assert grounded("A man in a red hat is riding a brown horse.") == {
        "person": [0, 0],
        "hat": [3, 3],
        "horse": [2, 2],
        "person in hat": [1, 3],
        "person riding horse": [1, 2],
    }


@pytest.mark.parametrize(
    ("caption", "texts"),
    [
        ("Horses and hats", {"horse", "hat"}),
        ("a baby horse next to the hat", {"horse", "hat", "horse next to hat"}),
        ("a man flying a kite", {"person"}),
        ("a horse beside a horse", {"horse"}),
        ("a man who looks out over all of the horses", {"person", "horse"}),
        ("a sunny day", set()),
    ],
)
def test_only_what_is_named_and_detected_becomes_a_phrase(caption, texts):
    assert set(grounded(caption)) == texts


def test_a_photo_without_detections_has_no_phrase():
    assert not grounded("a man on a horse", DETECTIONS[:0])


def test_pretraining_grounds_captions_in_a_frozen_detectors_boxes():
    grounder = "model.grounder={_target_: sgg_plugin.modeling.CaptionGrounder}"
    with pytest.raises(SggError, match="needs a frozen detector"):
        build("vrm_pretrain", grounder)
    model = build("vrm_pretrain", grounder, "model.detector.frozen=True")
    batch = [stripped(x, boxes=0, captions=None) for x in inputs()]
    assert backward(model, batch)["loss_contrastive"] == 0  # no caption names an "object"
    model.grounder.synonyms = {"square": "object", "disc": "object"}
    assert backward(model, batch)["loss_contrastive"] > 0

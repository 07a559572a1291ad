import math

import pytest
import torch
from detectron2.structures import Boxes, Instances

from sgg_plugin import Vocabulary
from sgg_plugin.graph.phrases import stem
from sgg_plugin.modeling import PairPrior, TinyTextEncoder, VerifiedScorer
from sgg_plugin.modeling.photo_encoder import PhotoEncoder
from sgg_plugin.modeling.scorers.verified.prior import rivalry
from sgg_plugin.structures import Scenes

OBJECTS = ["person", "horse", "cup"]
PAIRS = torch.tensor([[0, 1], [1, 0], [0, 2]])


@pytest.fixture
def scorer(monkeypatch):
    torch.manual_seed(0)
    encoder = TinyTextEncoder().requires_grad_(False)
    prior = PairPrior(encoder, Vocabulary(OBJECTS, ["on", "riding"]), width=8)
    actions = {"riding": ["horse"], "feeding": ["horse"]}
    scorer = VerifiedScorer(
        prior, actions, OBJECTS, trained_verbs=["riding"], place_words=["under"]
    )
    scorer.verifier.weights.data = torch.tensor([[1.0, 1, 0, 0, 0]] * 2)
    monkeypatch.setattr(PhotoEncoder, "__call__", lambda _, text: 100 * encoder.embed([text])[0])
    return scorer.eval()


def logits(scorer, predicates, *photos):
    """A sentence stands in for the photo that it describes."""
    boxes = Boxes(torch.tensor([[20.0, 0, 40, 50], [0, 30, 70, 90], [35, 20, 45, 30]]))
    fields = dict(pred_boxes=boxes, pred_classes=torch.arange(3), scores=torch.ones(3))
    instances = [Instances((100, 100), **fields)] * max(len(photos), 1)
    scenes = Scenes.join(instances, Vocabulary(OBJECTS, predicates), images=photos)
    pairs = torch.cat([PAIRS + start for start in scenes.starts])
    return scorer(scenes, scorer.describe_boxes(scenes), pairs).logits[:, 1:].detach()


def test_the_photo_changes_only_the_actions_of_people(scorer):
    words = ["on", "riding", "feeding"]
    photos = [f"a photo of a person {verb} a horse." for verb in words[1:]]
    prior = logits(scorer, words)
    rider, feeder = logits(scorer, words, *photos).split(len(PAIRS))
    assert rider[0, 1] == pytest.approx(prior[0, 1], abs=0.01)
    assert feeder[0, 1] < prior[0, 1] - 5 and feeder[0, 2] > rider[0, 2] + 5
    for checked in (rider, feeder):
        torch.testing.assert_close(checked[:, 0], prior[:, 0])
        torch.testing.assert_close(checked[1:], prior[1:])


@pytest.mark.parametrize("verb", ["washing", "painting"])
def test_a_new_verb_works_from_its_words(scorer, verb):
    words = ["washing", "painting"]
    scores = logits(scorer, words, f"a photo of a person {verb} a cup.")
    assert words[scores[2].argmax()] == verb


def test_how_predicates_are_read(scorer):
    verbs = {
        name: scorer.read_predicate(name).verb for name in ("rides", "Feed", "under", "tied to")
    }
    assert verbs == {"rides": "riding", "Feed": "feeding", "under": "", "tied to": ""}
    assert len({stem(phrase) for phrase in ("sit on", "sits on", "sitting on")}) == 1


def test_rivalry_is_a_pairs_share_of_closeness_among_boxes_of_one_class():
    boxes = torch.tensor([[[0.0, 0, 10, 10], [5, 0, 15, 10], [0, 0, 5, 10]]])
    features = rivalry(boxes, torch.tensor([[0, 0, 1]]), torch.tensor([[1, 0.5, 1]]))
    own, rivals = (
        math.exp(6),
        0.5 * math.exp(0),
    )  # the first covers all of the third, its rival none
    assert features[0, 0, 2, 0] == pytest.approx(2 * own / (own + rivals) - 2, abs=1e-6)
    assert features[0, 0, 2, 3:].tolist() == [0, 0, 0]  # the object has no rival


def test_certain_boxes_have_no_salience_term(scorer):
    boxes = torch.tensor([[0.1, 0.1, 0.2, 0.2]] * 2)
    certain, unsure = scorer.prior.log_salience(boxes, torch.tensor([1, 0.5])).tolist()
    assert certain == 0 != unsure

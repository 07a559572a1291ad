import math

import pytest
import torch
from detectron2.structures import Boxes, Instances

from sgg_plugin import Vocabulary
from sgg_plugin.graph.phrases import stem
from sgg_plugin.modeling import PairPrior, TaughtPredicate, TinyTextEncoder, VerifiedScorer
from sgg_plugin.modeling.photo_encoder import PhotoEncoder
from sgg_plugin.modeling.scorers.verified.evidence import Questions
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


def test_evidence_equals_its_formulas(scorer):
    verifier, photo = scorer.verifier, torch.randn(scorer.verifier.sentences.table.shape[1]) / 20
    verbs = ["riding", "washing"]
    questions = Questions(verifier, tuple(OBJECTS), verbs, ["washing"], {"person"})

    def logit(action):
        return 117 * verifier.sentences.embed([f"a photo of a person {action}."])[0] @ photo

    horse, cup = (
        torch.stack([logit(f"{verb} a {name}") for verb in (*rivals, "standing next to")])
        for name, rivals in [("horse", ["washing", "riding", "feeding"]), ("cup", ["washing"])]
    )
    best = torch.cat([horse, cup]).max()
    shares = torch.stack([horse[0], cup[0], logit("washing")]).log_softmax(0).clamp(min=-8)
    classes = torch.tensor([[0, 1], [0, 2], [-1, -1]])
    evidence = questions.answer(photo, classes)
    listed, on_horse, on_cup = evidence[1], evidence[3], evidence[4]
    for values, logits, row, share in [
        (listed[0], horse[1:], 0, 0),
        (on_horse[0], horse, 1, 0),
        (on_horse[1], horse, 0, shares[0]),
        (on_cup[1], cup, 0, shares[1]),
    ]:
        expected = [max(logits.log_softmax(0)[row], -8), max(logits[row] - best, -12), share]
        assert values.tolist() == pytest.approx(list(map(float, expected)), abs=1e-3)
    assert all(x.isnan().all() for x in (listed[1], on_cup[0], evidence[2], evidence[5]))
    questions.encode_all()
    torch.testing.assert_close(questions.answer(photo, classes), evidence, equal_nan=True)


def test_of_a_long_list_only_the_names_that_were_found_are_encoded(scorer, monkeypatch):
    words, photo = ["on", "riding", "washing"], "a photo of a person riding a horse."
    expected = logits(scorer, words, photo)
    monkeypatch.setitem(globals(), "OBJECTS", [*OBJECTS, *(f"thing {i}" for i in range(200))])
    torch.testing.assert_close(logits(scorer, words, photo), expected)
    assert "thing 7" not in scorer.prior.objects.encoder._cache


@pytest.mark.parametrize("name", ["pulling", "blorping"])
def test_a_taught_predicate_is_no_rival_of_the_listed_actions(scorer, name):
    verifier, words = scorer.verifier, ["riding", "feeding"]
    widths = 32, scorer.prior.objects.encoder.width, len(verifier.sentences.rows)
    word = TaughtPredicate(name, {"*": 1.0}, {"*": 1.0}, *widths)
    taught = VerifiedScorer(
        scorer.prior, verifier.actions, OBJECTS, other_verbs=["pulling"], taught=[word]
    ).eval()
    taught.verifier.weights.data = verifier.weights
    photo = "a photo of a person pulling a horse."
    with_word = logits(taught, [*words, name], photo)
    torch.testing.assert_close(with_word[:, :2], logits(taught, words, photo))

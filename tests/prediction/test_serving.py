"""What a web handler needs of a `Predictor`, and the user's own words."""

import copy
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch

import sgg_plugin
from sgg_plugin import InputError, Predictor, SggError, Vocabulary, to_dict
from sgg_plugin.modeling import FactorisedScorer, TinyTextEncoder
from sgg_plugin.prediction.language_hint import Findings, LanguageHint
from tests.conftest import ROOT
from tests.graphs import riders
from tests.tiny_models import NAMES


@pytest.fixture(scope="module")
def predictor(detecting):
    return Predictor(detecting, top_k=5, min_score=0)


@pytest.fixture
def open_predictor(prior):
    """Its scorer takes any predicate."""
    torch.manual_seed(0)
    predictor = Predictor(prior, top_k=1, min_score=0)
    encoder = TinyTextEncoder(16, 1).requires_grad_(False)
    predictor.model.scorer = FactorisedScorer(encoder, NAMES, None, members=1, width=8).eval()
    return predictor


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_bytes_give_the_graph_of_their_file(predictor, photo, kind):
    path = photo("a.jpg")
    expected = to_dict(predictor(path)) | {"file_name": "image-0"}
    assert expected["relations"] and to_dict(predictor(kind(path.read_bytes()))) == expected


def test_bad_bytes_are_named(predictor, photo):
    content = photo("a.jpg").read_bytes()
    for bad in (b"", b"a.jpg", content[: len(content) // 2]):
        with pytest.raises(InputError, match=r"^image-1: "):
            predictor([content, bad])
    with photo("a.jpg").open("rb") as file, pytest.raises(SggError, match=r"file\.read"):
        predictor(file)


def test_words_hold_for_one_call(prior):
    predictor = Predictor(prior, predicates="on,ride", top_k=1, min_score=0)
    assert predictor(boxes=riders(), predicates="near,on")[0].predicates == ["near"]
    assert next(predictor.stream(boxes=riders(), predicates=["on"])).graph.predicates == ["on"]
    assert copy.deepcopy(predictor)(boxes=riders(), objects="horse")[0].predicates == ["ride"]
    with pytest.raises(SggError, match="negation"):
        predictor(boxes=riders(), predicates="not on")


def test_a_calls_text_names_no_file(predictor, photo, tmp_path):
    (path := tmp_path / "words.txt").write_text("ride")
    assert set(predictor(photo("a.jpg"), predicates=path).predicates) == {"ride"}
    with pytest.raises(SggError, match=r"words\.txt"):  # as a word that the model lacks
        predictor(photo("a.jpg"), predicates=str(path))


def test_threads_keep_their_words_and_take_turns(open_predictor, monkeypatch):
    inference, running, overlaps = open_predictor.model.inference, [], []

    def slow_inference(*arguments):
        running.append(None)
        time.sleep(0.01)
        outputs = inference(*arguments)
        overlaps.append(len(running))
        running.pop()
        return outputs

    def predict(word):
        return open_predictor(boxes=riders(), predicates=[word])[0].predicates[0]

    monkeypatch.setattr(open_predictor.model, "inference", slow_inference)
    words = [f"verb {number}" for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(predict, words)) == words
    assert overlaps == [1] * 12


def test_the_documented_handler(detecting, photo, monkeypatch):
    monkeypatch.setattr(sgg_plugin, "Predictor", partial(Predictor, detecting, min_score=0))
    page = (ROOT / "docs/results.md").read_text().partition("## In a web handler")[2]
    names = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    client = names["app"].test_client()
    answer = client.post("/graph?predicates=ride", data=photo("a.png").read_bytes())
    assert {relation["predicate"] for relation in answer.json["relations"]} == {"ride"}
    refusal = client.post("/graph", data=b"no photo")
    assert refusal.status_code == 400 and "not an image" in refusal.json["error"]


def test_foreign_letters_get_one_hint(open_predictor, caplog):
    open_predictor(boxes=riders(), predicates="feed")
    assert not caplog.text
    for _ in range(2):
        open_predictor(boxes=riders(), predicates="ride,骑")
    assert len(caplog.messages) == 1 and "'骑' may find nothing" in caplog.text


def test_new_words_that_find_nothing_get_a_hint(open_predictor, caplog):
    open_predictor.min_score = 1
    open_predictor.selector = open_predictor.selector.with_limits(1, 1)
    assert not open_predictor(boxes=riders(), predicates="reiten")[0].predicates
    assert "Nothing was found for 'reiten'" in caplog.text and "English" in caplog.text


@pytest.mark.parametrize(
    ("objects", "has_given_boxes", "is_hinted"),
    [
        (["person", "Pferd"], False, True),
        (["person", "Pferd"], True, False),
        (["horse", "violin"], False, False),
        (["person", "Bär"], False, False),
    ],
)
def test_the_hint_for_objects(objects, has_given_boxes, is_hinted, caplog):
    hint, findings = LanguageHint(Vocabulary(["person", "Bär"])), Findings()
    findings.add(riders(), has_given_boxes)
    hint.check_letters(Vocabulary(objects))
    hint.check_results(Vocabulary(objects), findings)
    assert bool(caplog.text) == is_hinted


@pytest.mark.parametrize("count", [19, 20])
def test_only_long_lists_use_the_store(open_predictor, monkeypatch, count):
    encoder, lookups = open_predictor.model.scorer.predicates.encoder, []
    encode = encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda x: lookups.append(encoder.lookup) or encode(x))
    open_predictor(boxes=riders(), predicates=[f"verb {number}" for number in range(count)])
    assert {lookup is not None for lookup in lookups} == {count == 20} and encoder.lookup is None

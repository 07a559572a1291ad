"""Which words are taught, from which photos, and how the result is counted."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgg_plugin import InputError, SceneGraph, Vocabulary
from sgg_plugin.finetuning.examples import MAX_PHOTOS, Example, Word, plan_lesson
from sgg_plugin.finetuning.report import FinetuneReport, WordResult, count_hits, lost_triplets

KNOWN = Vocabulary(["person", "horse", "bicycle"], ["riding", "sitting on"])


def graph_of(triplet, shift=0):
    subject, predicate, object_ = triplet.split(",")
    boxes = np.array([[0.0, 0, 10, 10], [20 + shift, 0, 30 + shift, 10]])
    return SceneGraph("", 99, 99, boxes, [subject, object_], np.array([[0, 1]]), [predicate])


def plan(counts, names=None):
    examples = [Example(Path(), graph_of(triplet)) for triplet in Counter(counts).elements()]
    return plan_lesson(Path("a.csv"), examples, KNOWN, {"bike": "bicycle"}, names)


def test_new_words_are_taught_and_the_others_are_listed():
    lesson = plan({"person,leading,yak": 5, "person,riding,horse": 9, "person,shoeing,horse": 4})
    assert lesson.words == [Word("object", "yak"), Word("predicate", "leading")]
    assert (lesson.known, lesson.too_rare) == (["horse", "person", "riding"], ["shoeing"])


def test_spellings_of_one_word_count_together_and_known_ones_are_not_new():
    lesson = plan({"Person,Tied_To,Bike": 2, "PERSON,tied to,bike": 3, "person,Sits_on,horse": 5})
    assert lesson.words == [Word("predicate", "tied to")]
    assert {x.graph.triplets()[0] for x in lesson.examples} == {
        ("person", "tied to", "bicycle"),
        ("person", "sitting on", "horse"),
    }


def test_named_words_alone_are_taught_whether_known_or_not():
    lesson = plan({"person,Riding,bike": 5, "person,leading,horse": 5}, ["RIDING", "bike"])
    assert lesson.words == [Word("object", "bike"), Word("predicate", "riding")]


@pytest.mark.parametrize(
    ("counts", "names", "message"),
    [
        ({"person,leading,horse": 4}, None, "'leading' is in 4 of its photos, and a word needs 5"),
        ({"person,leading,yak": 2, "person,leading,horse": 3}, ["leading", "yak"], "'yak' is in 2"),
        (
            {"person,ride,horse": 9},
            None,
            "its words: horse, person, ride .as riding.*--words",
        ),
        ({"person,leading,horse": 9}, ["laeding"], "none of its photos has the word 'laeding'"),
        ({f"person,v{i},horse": 5 for i in range(51)}, None, "51 new words are more than"),
        ({}, None, "no annotated photo"),
    ],
)
def test_a_file_that_teaches_nothing_is_refused(counts, names, message):
    with pytest.raises(InputError, match=f"a.csv: .*{message}"):
        plan(counts, names)


def test_a_large_file_is_cut_down_but_not_its_rare_word():
    lesson = plan(
        {"person,leading,horse": 500, "person,riding,horse": 500, "person,leading,yak": 6}
    )
    assert len(lesson.examples) == 2 * MAX_PHOTOS + 6


@given(st.lists(st.integers(0, 20), min_size=4, max_size=4), st.integers(5, 20))
def test_some_photos_are_held_back_and_each_word_keeps_four_fifths(counts, shared):
    triplets = ["person,a,horse", "person,b,yak", "person,a,gnu", "person,riding,horse"]
    lesson = plan(dict(zip(triplets, counts, strict=True)) | {"person,a,yak": shared})
    held_back = lesson.held_back()
    assert held_back
    for word in lesson.words:
        held, total = (sum(word in x.words for x in xs) for xs in (held_back, lesson.examples))
        assert 5 * held <= total


@pytest.mark.parametrize(
    ("prediction", "relation", "yak"),
    [
        (graph_of("person,leading,yak", shift=3), (1, 1, 0), (1, 1, 0)),  # an IoU of 7/13
        (graph_of("person,leading,yak", shift=4), (0, 1, 1), (0, 1, 1)),
        (graph_of("person,riding,yak"), (0, 1, 0), (1, 1, 0)),
        (SceneGraph(""), (0, 1, 0), (0, 1, 0)),
    ],
)
def test_hits_need_the_word_and_the_boxes(prediction, relation, yak):
    truth = graph_of("person,leading,yak")
    assert count_hits(Word("predicate", "leading"), truth, prediction) == relation
    assert count_hits(Word("object", "yak"), truth, prediction) == yak
    assert lost_triplets(truth, prediction) == ["person leading yak"] * (1 - relation[0])


def test_the_report_names_weak_words_and_cannot_command_a_terminal():
    words = [WordResult("a\x1b[2J", "object", 30, 2, 6, 1, 0.014)]
    text = str(FinetuneReport(Path("model"), words, 6, 40, Counter({"b on c": 3}), ["b"], ["d"]))
    assert "\x1b" not in text
    for part in ("2 of 6", "1%", "37 of the 40", "b on c (3)", "Often missed: a", "photos: d."):
        assert part in text

import networkx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sgg_plugin.modeling.selection.short_graph import distinct_objects, main_objects, main_relations
from tests.graphs import make_graph

WORDS = ["near", "above", "below", "ride", "wear", "hold"]


def touching(*labels):
    return [(label, [row, 0, row + 20, 20], 1.0) for row, label in enumerate(labels)]


def kept(objects, relations, words=WORDS, **options):
    graph = main_relations(make_graph(objects, relations), words, **options)
    return [(s, p, o) for (s, o), p in zip(graph.pairs.tolist(), graph.predicates, strict=True)]


def test_the_informative_relation_wins_its_pair_and_comes_first():
    relations = [(2, "near", 0, 0.6), (0, "near", 1, 0.5), (0, "ride", 1, 0.35)]
    assert kept(touching("man", "horse", "dog"), relations) == [(0, "ride", 1), (2, "near", 0)]


def test_an_unlikely_relation_does_not_win_by_being_informative():
    assert kept(touching("man", "horse"), [(0, "near", 1, 0.9), (0, "ride", 1, 0.05)]) == [
        (0, "near", 1)
    ]


def test_vague_words_lose_nothing_when_they_are_all_that_was_asked_for():
    assert kept(touching("a", "b"), [(0, "near", 1, 0.3)], ["near"], min_score=0.3) == [
        (0, "near", 1)
    ]


def test_an_action_takes_over_the_score_of_the_general_word():
    graph = make_graph(touching("man", "horse"), [(0, "on", 1, 0.6), (0, "riding", 1, 0.2)])
    short = main_relations(graph, ["on", "riding"])
    assert (short.predicates, short.relation_scores.tolist()) == (["riding"], [0.6])


def test_a_triplet_and_its_converse_count_together():
    relations = [(0, "above", 1, 0.25), (1, "under", 0, 0.3)]
    assert kept(touching("lamp", "desk"), relations, min_score=0.5) == [(1, "under", 0)]


def test_in_a_full_graph_a_vague_relation_must_bring_in_a_new_object():
    relations = [(0, "ride", 1, 0.9), (0, "hold", 2, 0.9), (0, "wear", 3, 0.9)]
    relations += [(1, "near", 2, 0.9), (1, "near", 4, 0.8)]
    assert kept(touching(*"abcde"), relations)[3:] == [(1, "near", 4)]


def test_unsure_places_fill_a_sparse_graph_but_unsure_actions_do_not():
    relations = [(0, "hold", 1, 0.19), *((0, "near", row, 0.2 - row / 100) for row in range(2, 7))]
    assert kept(touching(*"abcdefg"), relations) == [(0, "near", row) for row in (2, 3, 4)]
    assert kept(touching(*"abcdefg"), relations, min_score=0.2) == []


def test_nothing_rests_on_what_it_does_not_touch():
    objects = [("man", [0, 0, 10, 10], 1.0), ("horse", [30, 0, 40, 10], 1.0)]
    assert kept(objects, [(0, "ride", 1, 0.9)]) == []


def test_a_larger_person_does_not_take_anothers_racket():
    boxes = [[0, 0, 100, 100], [90, 0, 100, 10], [92, 2, 98, 8]]
    objects = [
        (label, box, 1.0) for label, box in zip(["man", "man", "racket"], boxes, strict=True)
    ]
    assert kept(objects, [(0, "hold", 2, 0.5), (1, "hold", 2, 0.6)]) == [(1, "hold", 2)]


def test_a_person_looks_at_one_thing():
    relations = [(0, "looking at", 1, 0.6), (0, "looking at", 2, 0.5)]
    assert kept(touching("man", "oven", "sink"), relations) == [(0, "looking at", 1)]


def test_a_crowd_shows_its_largest_examples():
    people = [("man", [0, 0, side, side], 1.0) for side in (2, 3, 30, 40, 50)]
    relations = [(row, "on", 5, 0.6 - row / 100) for row in range(5)]
    relations += [(row, "above", 5, 0.3) for row in range(5)]
    boat = ("boat", [0, 0, 60, 60], 1.0)
    assert kept([*people, boat], relations) == [(row, "on", 5) for row in (2, 3, 4)]


def test_one_wearer_and_one_mount():
    relations = [(0, "wear", 2, 0.9), (1, "wear", 2, 0.8), (0, "ride", 3, 0.7), (0, "ride", 4, 0.6)]
    objects = touching("man", "man", "tie", "horse", "horse")
    assert kept(objects, relations) == [(0, "wear", 2), (0, "ride", 3)]


def test_repeated_and_unsure_objects_go_and_the_rest_are_numbered_from_the_left():
    objects = [
        ("car", [50, 0, 90, 40], 0.99),
        ("truck", [50, 0, 90, 41], 0.95),  # the car again
        ("person", [0, 0, 20, 40], 0.98),
        ("person", [0, 0, 20, 20], 0.95),  # half of the first
        ("person", [10, 30, 15, 40], 0.95),  # a child in front
        ("dog", [30, 30, 40, 40], 0.3),
    ]
    graph = make_graph(objects, [(3, "hold", 0, 0.9), (2, "ride", 0, 0.8)])
    assert distinct_objects(graph, 0.9).tolist() == [0, 2, 4]
    distinct = graph.select_objects([0, 2, 4])
    assert main_objects(distinct, 8) == [1, 2, 0]
    assert main_objects(distinct, 1) == [1, 0]


@given(st.integers(0, 10_000), st.integers(1, 12))
def test_no_ranking_yields_a_contradiction(seed, top_k):
    random = np.random.default_rng(seed)
    pairs = [(a, b) for a in range(5) for b in range(5) if a != b]
    relations = [(a, word, b, random.random()) for a, b in pairs for word in ("above", "below")]
    short = main_relations(make_graph(touching(*"abcde"), relations), WORDS, top_k, min_score=0.2)
    assert 0 < len(short.pairs) <= top_k and short.relation_scores.min() >= 0.2
    assert len(set(map(frozenset, short.pairs.tolist()))) == len(short.pairs)
    upper_first = np.where(
        np.equal(short.predicates, "above")[:, None], short.pairs, short.pairs[:, ::-1]
    )
    assert networkx.is_directed_acyclic_graph(networkx.DiGraph(upper_first.tolist()))

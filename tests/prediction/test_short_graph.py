import networkx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sgg_plugin.prediction.short_graph import short_graph
from tests.graphs import make_graph

WORDS = ["near", "above", "below", "ride", "wear", "hold"]


def apart(*labels):
    return [(label, [20 * row, 0, 20 * row + 9, 9], 1.0) for row, label in enumerate(labels)]


def kept(objects, relations, words=WORDS, **options):
    graph = short_graph(make_graph(objects, relations), words, **options)
    return [(s, p, o) for (s, o), p in zip(graph.pairs.tolist(), graph.predicates, strict=True)]


def test_the_informative_relation_wins_its_pair_and_comes_first():
    relations = [(2, "near", 0, 0.6), (0, "near", 1, 0.5), (0, "ride", 1, 0.35)]
    assert kept(apart("man", "horse", "dog"), relations) == [(0, "ride", 1), (2, "near", 0)]


def test_an_unlikely_relation_does_not_win_by_being_informative():
    assert kept(apart("man", "horse"), [(0, "near", 1, 0.9), (0, "ride", 1, 0.05)]) == [
        (0, "near", 1)
    ]


def test_vague_words_lose_nothing_when_they_are_all_that_was_asked_for():
    assert kept(apart("a", "b"), [(0, "near", 1, 0.3)], ["near"], min_score=0.3) == [(0, "near", 1)]


def test_a_vague_relation_only_brings_in_a_new_object():
    relations = [(0, "ride", 1, 0.9), (0, "hold", 2, 0.9), (1, "near", 2, 0.9)]
    assert len(kept(apart("man", "horse", "cup"), relations)) == 2


def test_one_wearer_and_one_mount():
    relations = [(0, "wear", 2, 0.9), (1, "wear", 2, 0.8), (0, "ride", 3, 0.7), (0, "ride", 4, 0.6)]
    objects = apart("man", "man", "tie", "horse", "horse")
    assert kept(objects, relations) == [(0, "wear", 2), (0, "ride", 3)]


def test_repeated_and_unsure_objects_go_but_given_ones_stay():
    objects = [
        ("car", [50, 0, 90, 40], 0.99),
        ("truck", [50, 0, 90, 41], 0.95),  # the car again
        ("person", [0, 0, 20, 40], 0.98),
        ("person", [0, 0, 20, 20], 0.95),  # half of the first
        ("person", [10, 30, 15, 40], 0.95),  # a child in front
        ("dog", [30, 30, 40, 40], 0.3),
    ]
    graph = make_graph(objects, [(3, "hold", 0, 0.9), (2, "ride", 0, 0.8)])
    short = short_graph(graph, WORDS)
    assert short.labels == ["person", "person", "car"]
    assert short.triplets() == [("person", "ride", "car")]
    assert short_graph(graph, WORDS, keep_objects=True).labels == graph.labels


@given(st.integers(0, 10_000), st.integers(1, 12))
def test_no_ranking_yields_a_contradiction(seed, top_k):
    random = np.random.default_rng(seed)
    pairs = [(a, b) for a in range(5) for b in range(5) if a != b]
    relations = [(a, word, b, random.random()) for a, b in pairs for word in ("above", "below")]
    short = short_graph(make_graph(apart(*"abcde"), relations), WORDS, top_k, min_score=0.2)
    assert 0 < len(short.pairs) <= top_k and short.relation_scores.min() >= 0.2
    assert len(set(map(frozenset, short.pairs.tolist()))) == len(short.pairs)
    upper_first = np.where(
        np.equal(short.predicates, "above")[:, None], short.pairs, short.pairs[:, ::-1]
    )
    assert networkx.is_directed_acyclic_graph(networkx.DiGraph(upper_first.tolist()))

import re
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.baselines import evaluation as plain
from sgg_plugin import SceneGraph, evaluate
from sgg_plugin.metrics import accumulator, arrays
from sgg_plugin.metrics.protocols import PROTOCOLS

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)
each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)
ZERO_SHOT = [("a", "p0", "b"), ("b", "p1", "b"), ("a", "p2", "a")]


def crowded_graph(random, name, boxes, relations, predicates, scored):
    """Few names, places and scores, so that copies, ties and exact thresholds are common."""
    corners = random.choice([0, 0, 0, 1, 2], (boxes, 2))
    return SceneGraph(
        name,
        boxes=np.c_[
            corners, corners + random.choice([0, 4, 6, 6, 6, 6, 8, 8, 8, 12], (boxes, 2))
        ].astype(float),
        labels=["a", *random.choice(list("aaabbc" if scored else "aab"), boxes - 1).tolist()],
        pairs=random.integers(boxes, size=(relations, 2)),
        predicates=["p0", *(f"p{n}" for n in random.integers(predicates, size=relations))][
            :relations
        ],
        relation_scores=random.integers(0, 30, relations) / 30 if scored else None,
    )


def crowded_split(random):
    truth, predictions = [], []
    for number in range(random.integers(1, 5)):
        size = random.choice([1, 8, 14] if number == 0 else [0, 8, 14])
        truth.append(crowded_graph(random, f"{number}.jpg", random.integers(1, 7), size, 3, False))
        if number == 0 or random.random() < 0.8:
            size, boxes = random.choice([0, 9, 60, 170, 170]), random.choice([2, 6, 16])
            predicates = random.choice([3, 3, 14])
            predictions.append(
                crowded_graph(random, f"{number}.jpg", boxes, size, predicates, True)
            )
    return truth, predictions


def shuffled(random, graphs):
    return [
        graph.select_objects(random.permutation(len(graph.labels))).select_relations(
            random.permutation(len(graph.pairs))
        )
        for graph in random.permutation(graphs)
    ]


@each_protocol
@given(seeds)
def test_the_plain_implementation_agrees(protocol, random):
    truth, predictions = crowded_split(random)
    report = evaluate(truth, predictions, protocol, zero_shot=ZERO_SHOT, task="sgcls")
    expected = plain.evaluate(truth, predictions, protocol, ZERO_SHOT, boxes_given=True)
    if report.constrained_only:
        for name in [name for name in expected if re.search("ng-|k=(10|all)", name)]:
            del expected[name]
        for graph in predictions:
            rows = list(zip(map(tuple, graph.pairs.tolist()), graph.predicates, strict=True))
            assert len(dict(rows)) == len(set(rows))  # one predicate a pair
    assert report.metrics == pytest.approx(expected, abs=1e-9)


@each_protocol
@given(seeds)
def test_no_order_and_no_batch_size_changes_the_report(protocol, random):
    truth, predictions = crowded_split(random)
    report = evaluate(truth, predictions, protocol, zero_shot=ZERO_SHOT, task="sgcls")
    truth, predictions = shuffled(random, truth), shuffled(random, predictions)
    assert evaluate(truth, predictions, protocol, zero_shot=ZERO_SHOT, task="sgcls") == report
    with patch.object(accumulator, "_BATCH_SIZE", 1), patch.object(arrays, "_JOIN_CHUNK", 16):
        assert evaluate(truth, predictions, protocol, zero_shot=ZERO_SHOT, task="sgcls") == report


@each_protocol
@given(seeds)
def test_perfect_predictions_score_100(protocol, random):
    """With one predicate a pair and at most 20 relations, every protocol allows it."""
    truth = []
    for number in range(3):
        graph = crowded_graph(random, f"{number}.jpg", 8, 20, 4, scored=False)
        corners = random.random((8, 2)) * 5
        graph = replace(graph, boxes=np.c_[corners, corners + 5 + random.random((8, 2))])
        truth.append(graph.select_relations(np.unique(graph.pairs, axis=0, return_index=True)[1]))
    if protocol == "openimages":  # it finds one of the like triplets with one enclosing box
        truth = [replace(g, labels=[f"{n}" for n in range(8)]) for g in truth]
    predictions = [replace(g, relation_scores=0.1 + random.random(len(g.pairs))) for g in truth]
    report = evaluate(truth, shuffled(random, predictions), protocol)
    assert report.metrics == pytest.approx(dict.fromkeys(report.metrics, 100))
    assert report.task == "predcls"


@given(seeds)
def test_under_strict_copying_boxes_never_gains(random):
    truth, honest = crowded_split(random)
    cheats = [
        replace(
            graph,
            boxes=graph.boxes[graph.pairs.ravel()],
            labels=[graph.labels[row] for row in graph.pairs.ravel()],
            pairs=np.arange(graph.pairs.size).reshape(-1, 2),
        )
        for graph in honest
    ]
    if any("a" in graph.labels for graph in cheats):
        reports = [
            evaluate(truth, predictions, "strict", task="sgcls") for predictions in (honest, cheats)
        ]
        assert reports[0].metrics == reports[1].metrics


@each_protocol
@given(seeds)
def test_every_missed_relation_has_exactly_one_cause(protocol, random):
    truth, predictions = crowded_split(random)
    report = evaluate(truth[:1], predictions[:1], protocol)
    for k, causes in report.misses.items():
        recall = report.metrics.get(f"R{k}", report.metrics.get(f"rel-R{k}/k=1"))
        assert sum(causes.values()) == pytest.approx(report.relations * (1 - recall / 100))


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2**40])] * 3, st.floats(allow_nan=False))))
def test_sort_keys_order_rows_as_tuples_even_past_64_bits(rows):
    columns = [np.array([row[i] for row in rows], float if i == 3 else int) for i in range(4)]
    assert [rows[i] for i in np.argsort(arrays.sort_key(*columns))] == sorted(rows)

"""Cases small enough to work by hand."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from benchmarks.generated_graphs import generate
from sgg_plugin import compare, evaluate, read_annotations
from tests.graphs import make_graph

MAN, HORSE = ("man", [0, 0, 10, 10]), ("horse", [20, 0, 30, 10])
HAT, DOG = ("hat", [40, 0, 50, 10]), ("dog", [60, 0, 70, 10])


def moved(thing, right):
    label, (x1, y1, x2, y2) = thing
    return label, [x1 + right, y1, x2 + right, y2]


def metrics(truth, predicted, protocol="standard", **options):
    return evaluate([truth], [predicted], protocol, **options).metrics


def strays(count, score):
    """Wrong relations, each on a pair of its own, as (objects, relations) after two objects."""
    objects = [("man", [100 + n, 50, 200 + n, 60]) for n in range(count)]
    return objects, [(2 + n, "on", 1, score) for n in range(count)]


def test_only_a_pairs_best_predicate_counts_under_the_graph_constraint():
    truth = make_graph([MAN, HORSE], [(0, "ride", 1)])
    found = metrics(truth, make_graph([MAN, HORSE], [(0, "ride", 1, 0.2), (0, "on", 1, 0.7)]))
    assert (found["R@100"], found["ng-R@20"]) == (0, 100)


@pytest.mark.parametrize(("ahead", "expected"), [(19, 100), (20, 0)])
def test_the_list_is_sorted_and_cut_at_k(ahead, expected):
    objects, relations = strays(ahead, 0.9)
    predicted = make_graph([MAN, HORSE, *objects], [(0, "on", 1, 0.1), *relations])
    found = metrics(make_graph([MAN, HORSE], [(0, "on", 1)]), predicted)
    assert (found["R@20"], found["R@50"]) == (expected, 100)


def test_k_can_be_chosen():
    objects, relations = strays(120, 0.9)
    truth = make_graph([MAN, HORSE], [(0, "on", 1)])
    predicted = make_graph([MAN, HORSE, *objects], [(0, "on", 1, 0.1), *relations])
    found = metrics(truth, predicted, ks=[121, 120])
    assert (found["R@120"], found["R@121"], "R@50" in found) == (0, 100, False)
    assert metrics(truth, predicted, "openimages", ks=[121])["R@121"] == 0  # its lists end at 100


def test_recall_is_per_image_or_pooled_and_mean_recall_per_predicate():
    relations = [(0, "ride", 1), (0, "wear", 2), (1, "wear", 2)]
    truth = [
        make_graph([MAN, HORSE, HAT], relations),
        make_graph([MAN, HAT], [(0, "wear", 1)], "b"),
    ]
    predicted = [truth[0].select_relations([1]), truth[1]]
    found = evaluate(truth, predicted).metrics
    recall, mean = 100 * (1 / 3 + 1) / 2, 100 * (0 + (1 / 2 + 1) / 2) / 2
    assert (found["R@20"], found["mR@20"], found["A@20"]) == approx((recall, mean, 50))
    assert found["F@20"] == approx(2 * recall * mean / (recall + mean))
    assert evaluate(truth, predicted, "reldn").metrics["rel-R@50/k=1"] == 50


def test_an_overlap_of_exactly_half_is_a_hit_but_no_true_positive():
    truth = make_graph([MAN, HORSE], [(0, "ride", 1)])
    half, less = (
        make_graph([("man", [0, 0, right, 10]), HORSE], [(0, "ride", 1, 0.5)])
        for right in (20, 20.01)
    )
    assert (metrics(truth, half)["R@20"], metrics(truth, less)["R@20"]) == (100, 0)
    assert metrics(truth, half, "strict")["R@20"] == 100
    expected = {"R@50": 100, "wmAP_rel": 0, "wmAP_phr": 100, "score": 60}
    assert metrics(truth, half, "openimages") == approx(expected)


def test_pair_accuracy_ranks_only_annotated_pairs_in_any_object_order():
    objects, relations = strays(25, 0.9)
    truth = make_graph([MAN, HORSE, *objects], [(0, "on", 1)])
    predicted = make_graph([MAN, HORSE, *objects], [(0, "on", 1, 0.1), *relations])
    found = metrics(truth, predicted.select_objects(range(26, -1, -1)))
    assert (found["R@20"], found["A@20"]) == (0, 100)
    assert "A@20" not in metrics(truth, predicted, task="sgdet")


@pytest.mark.parametrize("shift", [0, 0.5], ids=["exact copies", "shifted copies"])
def test_repeating_boxes_gains_under_standard_and_not_under_strict(shift):
    truth = make_graph([MAN, HORSE], [(0, "ride", 1)])
    guesses = [("on", 0.6), ("near", 0.3), ("ride", 0.1)]
    honest = make_graph([MAN, HORSE], [(0, name, 1, score) for name, score in guesses])
    cheat = make_graph(
        [HORSE, *(moved(MAN, copy * shift) for copy in range(3))],
        [(1 + copy, name, 0, score) for copy, (name, score) in enumerate(guesses)],
    )
    assert (metrics(truth, honest)["R@20"], metrics(truth, cheat)["R@20"]) == (0, 100)
    strict = metrics(truth, cheat, "strict", task="sgdet")
    assert strict == metrics(truth, honest, "strict", task="sgdet")
    assert (strict["R@20"], strict["ng-R@20"]) == (0, 100)


def test_under_strict_a_box_stands_for_its_nearest_true_box_only():
    truth = make_graph([MAN, moved(MAN, 2), HORSE], [(0, "ride", 2), (1, "ride", 2)])
    predicted = make_graph([moved(MAN, 0.5), HORSE], [(0, "ride", 1, 0.9)])
    assert metrics(truth, predicted)["R@20"] == 100
    report = evaluate([truth], [predicted], "strict")
    assert report.metrics["R@20"] == 50
    assert report.misses["@20"]["object not detected"] == 1


def test_under_strict_a_repeated_true_triplet_counts_once():
    truth = make_graph(
        [MAN, HORSE, HAT, MAN], [(0, "ride", 1)] * 2 + [(3, "ride", 1), (0, "wear", 2)]
    )
    predicted = make_graph([MAN, HORSE], [(0, "ride", 1, 0.9)])
    standard, strict = (evaluate([truth], [predicted], name) for name in ("standard", "strict"))
    assert (standard.metrics["R@20"], standard.relations) == (75, 4)
    assert (strict.metrics["R@20"], strict.relations) == (50, 2)
    assert standard.fingerprint == strict.fingerprint


def test_under_vrd_a_prediction_claims_one_row():
    truth = make_graph([MAN, moved(MAN, 2), HORSE], [(0, "ride", 2), (1, "ride", 2)])
    one = make_graph([moved(MAN, 0.5), HORSE], [(0, "ride", 1, 0.9)])
    two = make_graph([moved(MAN, 0.5), HORSE, MAN], [(0, "ride", 1, 0.9), (2, "ride", 1, 0.8)])
    assert set(metrics(truth, one, "reldn").values()) == {100}
    assert set(metrics(truth, one, "vrd").values()) == {50}
    assert set(metrics(truth, two, "vrd").values()) == {100}  # the second takes the free row


@pytest.mark.parametrize(("between_score", "expected"), [(0.9, 50), (0.1, 100)])
def test_under_vrd_claims_are_greedy_by_score(between_score, expected):
    # The man at 1 overlaps both true men (9/11 and 8/12); the man at -2 only the first (8/12).
    truth = make_graph([MAN, moved(MAN, 3), HORSE], [(0, "ride", 2), (1, "ride", 2)])
    predicted = make_graph(
        [moved(MAN, 1), moved(MAN, -2), HORSE], [(0, "ride", 2, between_score), (1, "ride", 2, 0.5)]
    )
    assert metrics(truth, predicted, "vrd")["rel-R@50/k=1"] == expected


def test_phrase_detection_needs_only_the_enclosing_box_and_k_limits_each_pair():
    truth = make_graph([MAN, HORSE], [(0, "ride", 1)])
    swapped = [("man", HORSE[1]), ("horse", MAN[1])]
    wrong = [(0, f"wrong {n}", 1, 0.5) for n in range(10)]
    for count, expected in ((9, [0, 100, 100]), (10, [0, 0, 100])):
        found = metrics(truth, make_graph(swapped, [*wrong[:count], (0, "ride", 1, 0.1)]), "vrd")
        assert [found[f"phr-R@50/k={k}"] for k in (1, 10, "all")] == expected
        assert found["rel-R@50/k=all"] == 0


def test_open_images_weights_each_predicates_precision_by_its_share():
    objects = [MAN, HORSE, HAT, DOG]
    truth = make_graph(objects, [(0, "on", 1), (2, "on", 0), (3, "on", 1), (0, "hold", 3)])
    # "on": wrong, right, wrong, right and one missed, so AP = (1/2 + 1/2) / 3.
    on = [(1, "on", 0, 0.9), (0, "on", 1, 0.8), (0, "on", 2, 0.7), (2, "on", 0, 0.6)]
    predicted = make_graph(objects, [*on, (3, "on", 1, 1e-5), (0, "hold", 3, 0.1)])
    found = metrics(truth, predicted, "openimages")
    assert (found["R@50"], found["wmAP_rel"]) == approx((75, 100 * (1 / 3 * 3 / 4 + 1 / 4)))


def test_psgs_repeated_test_triplets_count_once(tmp_path):
    image = {
        "annotations": [{"bbox": box, "category_id": 0} for _, box in (MAN, HORSE, HAT)],
        "relations": [[0, 1, 0], [0, 1, 0], [0, 2, 0]],
    }
    content = {
        "data": [{**image, "image_id": name, "file_name": f"{name}.jpg"} for name in "ab"],
        "thing_classes": ["man"],
        "predicate_classes": ["on"],
        "test_image_ids": ["a"],
    }
    (tmp_path / "psg.json").write_text(json.dumps(content))
    test, train = (read_annotations(tmp_path / "psg.json", split=s) for s in ("test", "train"))
    report = evaluate(test, [make_graph([MAN, ("man", HORSE[1])], [(0, "on", 1, 0.9)])])
    assert (report.metrics["R@20"], report.relations) == (50, 2)
    assert len(train.graphs[0].predicates) == 3


@pytest.mark.parametrize(
    "transform",
    [np.log, lambda p: np.log(p / (1 - p)), lambda p: p - 100, lambda p: p * 1e-7],
    ids=["logarithms", "logits", "negative", "tiny"],
)
def test_open_images_scores_a_ranking_alike_whatever_its_scores_are(transform):
    truth, predictions = zip(*generate(4), strict=True)
    changed = [replace(g, relation_scores=transform(g.relation_scores)) for g in predictions]
    expected = evaluate(truth, predictions, "openimages")
    assert expected.metrics["score"] > 0
    assert evaluate(truth, changed, "openimages") == expected


@pytest.mark.parametrize("transform", [float, np.log, lambda p: np.log(p / (1 - p))])
def test_open_images_leaves_out_the_improbable_in_any_form(transform):
    relations = [(0, "on", 1), (1, "on", 2), (2, "on", 0), (2, "on", 1)]
    scored = [(*r, transform(p)) for r, p in zip(relations, [0.9, 0.2, 2e-5, 9e-6], strict=True)]
    truth, predicted = (make_graph([MAN, HORSE, HAT], rows) for rows in (relations, scored))
    assert list(metrics(truth, predicted, "openimages").values()) == approx([75] * 4)


@pytest.mark.parametrize("protocol", ["standard", "strict", "reldn", "vrd"])
@pytest.mark.parametrize("copies", [1, 2])
def test_one_predicate_a_pair_gives_no_figure_without_the_graph_constraint(protocol, copies):
    truth = make_graph([MAN, HORSE], [(0, "ride", 1)])
    single = make_graph([MAN, HORSE], [(0, "ride", 1, 0.7)] * copies)
    several = make_graph([MAN, HORSE], [(0, "ride", 1, 0.7), (0, "on", 1, 0.2)])
    options = dict(protocol=protocol, zero_shot=[("man", "ride", "horse")])
    report, full = (evaluate([truth], [graph], **options) for graph in (single, several))
    comparison = compare([truth], [several], [single], **options)

    unconstrained = {name for name in full.metrics if re.search("ng-|k=(10|all)", name)}
    assert len(unconstrained) >= 8 and not full.constrained_only and report.constrained_only
    assert set(report.metrics) == set(comparison.differences) == set(full.metrics) - unconstrained
    for table in (str(report), str(comparison)):
        assert "Not measured" in table and not re.search("ng-|k=(10|all)", table)

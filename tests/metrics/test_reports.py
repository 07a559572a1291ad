import json
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from benchmarks.baselines import evaluation as plain
from benchmarks.generated_graphs import generate
from sgg_plugin import InputError, SggError, Vocabulary, compare, evaluate
from sgg_plugin.formats import Annotations
from sgg_plugin.formats.image_names import ImageIndex
from sgg_plugin.metrics.benchmark import Benchmark
from sgg_plugin.metrics.protocols import PROTOCOLS
from sgg_plugin.visualization.recall import plot_predicate_recall
from tests.graphs import make_graph

OBJECTS = [
    (label, [20 * place, 0, 20 * place + 10, 10])
    for place, label in enumerate(["man", "horse", "hat", "dog", "tree"])
]
TRUTH = make_graph(
    OBJECTS, [(0, "ride", 1), (0, "wear", 2), (0, "near", 3), (1, "near", 4), (1, "near", 0)]
)


def test_each_miss_is_put_down_to_its_first_cause():
    objects = [*OBJECTS[:3], ("cat", OBJECTS[3][1])]
    objects += [("hat", [200 + n, 0, 300 + n, 10]) for n in range(20)]
    relations = [(0, "near", 1, 0.9), (0, "ride", 1, 0.8), (0, "wear", 2, 0.1), (0, "near", 3, 0.9)]
    relations += [(0, "wear", 4 + n, 0.5) for n in range(20)]
    misses = evaluate([TRUTH], [make_graph(objects, relations)]).misses
    # The tree, the dog, "ride", and then "wear" and the pair that is never listed.
    assert misses["@20"] == {
        "object not detected": 1,
        "object mislabelled": 1,
        "wrong predicate": 1,
        "ranked below K": 2,
    }
    assert misses["@50"] == misses["@20"] | {"ranked below K": 1}


def test_the_training_set_decides_what_is_zero_shot_novel_and_rare():
    train = make_graph(OBJECTS[:4], [(0, "wear", 2), (1, "wear", 2), (0, "near", 3)])
    report = evaluate([TRUTH], [TRUTH.select_relations([0, 1])], train=[train])
    assert (report.zero_shot_relations, report.metrics["zR@20"]) == (3, approx(100 / 3))
    assert {name: (row["relations"], row["R@20"]) for name, row in report.groups.items()} == {
        "head": (1, 100),  # wear
        "body": (3, 0),  # near
        "tail": (1, 100),  # ride
        "zero-shot": (3, approx(100 / 3)),
        "base": (3, approx(100 / 3)),
        "novel-objects": (1, 0),  # the tree
        "novel-predicates": (1, 100),  # ride
    }
    assert report.groups["base"]["mR@20"] == 50
    near = {"group": "body", "relations": 3, "R@20": 0, "R@50": 0, "R@100": 0}
    assert next(iter(report.predicates.items())) == ("near", near)
    assert set(report.sources.values()) == {"training set in memory"}


def test_lists_override_the_training_set(tmp_path):
    zero_shot, novel = tmp_path / "unseen.json", tmp_path / "novel.json"
    zero_shot.write_text('[["man", " wear", "hat"], ["a", "b", "c"]]', encoding="utf-8-sig")
    novel.write_text('{"novel_objects": ["horse"], "base_objects": ["man"]}')
    predicted = [TRUTH.select_relations([1])]
    report = evaluate([TRUTH], predicted, train=[TRUTH], zero_shot=zero_shot, novel=novel)
    assert (report.metrics["zR@20"], report.sources["zero_shot"]) == (100, f"file {zero_shot}")
    assert report.groups["novel-objects"]["relations"] == 3
    in_memory = {"zero_shot": [("man", "wear", "hat")], "novel": Vocabulary(["horse"])}
    assert evaluate([TRUTH], predicted, **in_memory).groups == report.groups
    for wrong in ({"zero_shot": novel}, {"novel": zero_shot}):
        with pytest.raises(InputError, match="expected"):
            evaluate([TRUTH], predicted, **wrong)


def test_without_zero_shot_relations_there_is_no_figure_rather_than_nan():
    report = evaluate([TRUTH], [TRUTH], train=[TRUTH])
    assert "zR@20" not in json.loads(report.to_json())["metrics"]
    assert list(report.groups) == ["head", "body", "tail"]
    assert "no true relation is zero-shot" in report.warnings[-1]


def test_silence_scores_zero_and_strange_names_are_listed(tmp_path):
    graphs = [replace(TRUTH, file_name=name) for name in "abc"] + [make_graph(OBJECTS, [], "d")]
    truth = Annotations(tmp_path, "jsonl", graphs, Vocabulary([], ["eat", "near"]))
    odd = replace(graphs[0], labels=[*TRUTH.labels[:4], "Tree"])
    odd.predicates = ["fly", *TRUTH.predicates[1:]]
    report = evaluate(truth, [odd, graphs[1].select_relations([]), graphs[3]])
    assert (report.images, report.relations, report.metrics["R@20"]) == (3, 15, approx(20))
    assert report.metrics["mR@20"] == approx(100 * (0 + 1 / 3 + 2 / 9) / 3)
    assert report.images_without_predictions == ["b", "c"]
    assert (report.unknown_labels, report.unknown_predicates) == (["Tree"], ["fly"])
    assert report.absent_predicates == ["eat"]
    assert len(report.warnings) == 5  # those four, and the missing scores


def test_two_spellings_of_a_true_name_are_flagged():
    graph = replace(TRUTH, predicates=["ride", "next to", "Next_to", "near", "near"])
    assert "count as different: 'Next_to', 'next to'" in evaluate([graph], [graph]).warnings[0]


def test_a_vg150_of_another_size_is_flagged(tmp_path):
    labels = [*TRUTH.labels, *map(str, range(145))]
    names = Vocabulary(labels, ["near", "ride", "wear", *map(str, range(47))])
    report = evaluate(Annotations(tmp_path, "coco", [TRUTH], names), [TRUTH])
    assert "26,446 (test)" in report.warnings[0]
    assert not any("VG150" in warning for warning in evaluate([TRUTH], [TRUTH]).warnings)


def test_the_fingerprint_follows_the_annotations_and_not_their_folder():
    def fingerprint(**changes):
        graph = replace(TRUTH, **changes)
        return evaluate([graph], [graph]).fingerprint

    assert fingerprint() == fingerprint(file_name="test/a.jpg", boxes=TRUTH.boxes - 1e-3)
    changes = [
        {},
        {"file_name": "b.jpg"},
        {"boxes": TRUTH.boxes + 1},
        {"pairs": TRUTH.pairs[:, ::-1]},
        {"predicates": ["wear", "ride", *TRUTH.predicates[2:]]},
        {"labels": ["men", *TRUTH.labels[1:]]},
    ]
    assert len({fingerprint(**change) for change in changes}) == len(changes)
    fractions = [dict(boxes=TRUTH.boxes / side, width=1, height=1) for side in (200, 201)]
    assert fingerprint(**fractions[0]) != fingerprint(**fractions[1])


def test_the_task_is_inferred_from_the_boxes_unless_it_is_stated():
    relabelled = replace(TRUTH, labels=["man"] * 5)
    detected = replace(TRUTH, boxes=TRUTH.boxes + 1)
    tasks = [evaluate([TRUTH], [graph]).task for graph in (TRUTH, relabelled, detected)]
    assert tasks == ["predcls", "sgcls", "sgdet"]
    stated = evaluate([TRUTH], [TRUTH], task="sgdet")
    assert (stated.task, stated.task_inferred) == ("sgdet", False)


def test_boxes_in_other_units_are_converted_or_flagged():
    predicted = replace(TRUTH, width=100, height=20)
    fractions = replace(TRUTH, boxes=TRUTH.boxes / [100, 20, 100, 20], width=1, height=1)
    assert evaluate([fractions], [predicted]).metrics["R@20"] == 100
    assert evaluate([predicted], [fractions]).metrics["R@20"] == 100
    assert evaluate([predicted], [replace(predicted, width=101)]).metrics["R@20"] == 100
    unsized = replace(fractions, width=None, height=None)
    assert "no predicted box overlaps" in " ".join(evaluate([predicted], [unsized]).warnings)
    with pytest.raises(SggError, match="200 x 40 in the predictions, but 100 x 20 in the truth"):
        evaluate([predicted], [replace(predicted, width=200, height=40)])


def test_a_model_with_other_words_is_told_how_to_get_the_truths():
    gerunds = ["riding", "wearing", "beside", "beside", "beside"]
    with pytest.raises(SggError, match=r"'riding'.*'ride'.*sgg predict --predicates"):
        evaluate([TRUTH], [replace(TRUTH, predicates=gerunds)])
    report = evaluate([TRUTH], [replace(TRUTH, predicates=[*gerunds[:4], "near"])])
    assert "sgg predict --predicates" in report.warnings[1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a.jpg", 0),
        ("/photos/a.jpg", 0),
        ("C:\\photos\\a.jpg", 0),
        ("./train/b.jpg", 1),
        ("data/test/b.jpg", 2),
        ("c.jpg", 3),
        ("b.jpg", None),
        ("train/c.jpg", None),
        ("aa.jpg", None),
    ],
)
def test_images_are_paired_despite_leading_folders(name, expected):
    assert ImageIndex(["a.jpg", "train/b.jpg", "test/b.jpg", "val/c.jpg"]).find(name) == expected


def test_the_frames_of_a_video_are_separate_images():
    frames = [replace(TRUTH, file_name="a.mp4", frame=frame) for frame in range(4)]
    assert evaluate(frames, frames[2:3]).metrics["R@20"] == 25


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([], "no image in common"),
        ([{"file_name": "b.jpg"}], r"no image in common.*'b\.jpg'.*'a\.jpg'"),
        ([{}, {"file_name": "b.jpg"}], r"unknown images.*'b\.jpg'"),
        ([{}, {"file_name": "photos/a.jpg"}], r"'a\.jpg' is repeated"),
        ([{"labels": list("12345")}], "no label in common"),
        ([{"predicates": list("12345")}], "no predicate label in common"),
        ([{"pairs": TRUTH.pairs + 1}], r"a\.jpg: .* index is out of range"),
        ([{"pairs": TRUTH.pairs - 1}], "index is out of range"),
        ([{"relation_scores": np.array([1, 1, np.nan, 1, 1])}], "score is not finite"),
        ([{"boxes": TRUTH.boxes + np.inf}], "box is not finite"),
        ([{"predicates": ["ride"]}], "differ in length"),
        ([{"boxes": TRUTH.boxes - np.tile(TRUTH.boxes[:, :2], 2) * [0, 0, 1, 1]}], "--box-order"),
    ],
)
def test_unusable_predictions_are_refused(changes, message):
    with pytest.raises(SggError, match=message):
        evaluate([TRUTH], [replace(TRUTH, **change) for change in changes])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truth": [TRUTH, TRUTH]}, "repeated in the truth"),
        ({"truth": [replace(TRUTH, relation_scores=np.ones(5))]}, "name the truth first"),
        ({"truth": [make_graph(OBJECTS)]}, "truth has no relations"),
        ({"truth": [replace(TRUTH, labels=[""] * 5)]}, "no label in the truth"),
        ({"train": [make_graph(OBJECTS)]}, "training set: it has no relations"),
        ({"protocol": "best"}, "choose from standard"),
        ({"ks": [0, 5]}, "whole numbers from 1 up"),
        ({"task": "all"}, "choose from predcls"),
    ],
)
def test_unusable_truth_and_options_are_refused(options, message):
    with pytest.raises(SggError, match=message):
        evaluate(**{"truth": [TRUTH], "predictions": [TRUTH], **options})


def test_an_image_past_the_limit_is_refused():
    crowded = TRUTH.select_relations(np.zeros(10_001, int))
    with pytest.raises(SggError, match="over the limit"):
        evaluate([crowded], [crowded])


def test_unknown_images_can_be_skipped():
    report = evaluate([TRUTH], [TRUTH, replace(TRUTH, file_name="b")], skip_unknown_images=True)
    assert report.metrics["R@20"] == 100
    assert report.warnings[-1].endswith("left out: 1")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_weighting_images_equals_repeating_them(protocol):
    truth, predictions = zip(*generate(4, box_count=12, triplet_count=60), strict=True)
    benchmark = Benchmark(truth, protocol)
    accumulator = benchmark.accumulator("sgdet")
    for image, graph in enumerate(predictions):
        accumulator.add(image, graph)
    figures = benchmark.figures(accumulator.finish(), np.array([[1.0, 3], [1, 0], [1, 1], [1, 2]]))

    def resampled(graphs):
        return [replace(graphs[i], file_name=f"{n}") for n, i in enumerate([0, 0, 0, 2, 3, 3])]

    expected = plain.evaluate(resampled(truth), resampled(predictions), protocol)
    assert {name: values[1] for name, values in figures.items()} == approx(expected)


def test_the_interval_matches_the_binomial_one():
    truth = [replace(TRUTH, file_name=f"{n}") for n in range(400)]
    comparison = compare(truth, truth[:200], truth[:280])
    found = comparison.differences["R@50"]
    margin = 196 * (0.2 * 0.8 / 400) ** 0.5  # a fifth of the images gain 100 points
    assert (found.first, found.second, found.difference) == approx((50, 70, 20))
    assert (found.low, found.high) == approx((20 - margin, 20 + margin), abs=0.5)
    assert compare(truth[::-1], truth[:200], truth[279::-1]) == comparison


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_model_does_not_differ_from_itself(protocol):
    truth, predictions = zip(*generate(5), strict=True)
    comparison = compare(truth, predictions, predictions, protocol, train=truth[1:])
    assert all(lead.low == lead.high == 0 for lead in comparison.differences.values())
    assert comparison.differences
    assert all(name in str(comparison) for name in json.loads(comparison.to_json())["differences"])
    assert f"{protocol} protocol" in str(comparison.first)


def test_names_stay_text_in_tables_and_plots(tmp_path):
    graph = replace(TRUTH, predicates=["$\\oops$", "<b>", "007", "007", "007"])
    report = evaluate([graph], [graph])
    assert "\n007 " in report.predicate_table()
    plot_predicate_recall({"$\\a$": report, "_b": report}, tmp_path / "recall.svg")
    picture = (tmp_path / "recall.svg").read_text()
    assert "oops" in picture and "_b" in picture and "<b>" not in picture
    with pytest.raises(SggError, match=r"must end in \.png"):
        plot_predicate_recall({"a": report}, tmp_path / "recall.txt")

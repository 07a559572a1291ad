import numpy as np
import pytest

from sgg_plugin import SceneGraph, SggError, Vocabulary
from sgg_plugin.graph.boxes import enclosing, iou
from sgg_plugin.graph.frequencies import count_triplets


@pytest.fixture
def graph():
    return SceneGraph(
        "a.jpg",
        boxes=np.array([[0, 0, 4, 4], [2, 2, 6, 6], [8, 8, 9, 9.5], [0, 0, 1, 1]]),
        labels=["man", "horse", "sun", "hat"],
        pairs=np.array([[0, 1], [2, 0], [0, 1]]),
        predicates=["ride", "above", "ride"],
    )


def test_selecting_objects_renumbers_their_relations(graph):
    kept = graph.select_objects([2, 0])
    assert kept.triplets() == [("sun", "above", "man")]
    assert kept.pairs.tolist() == [[0, 1]]
    assert graph.select_objects([]).triplets() == []


def test_the_extent_stands_in_for_an_unknown_size(graph):
    assert graph.size_or_extent() == (9, 10)


def test_box_arithmetic(graph):
    assert iou(graph.boxes[0], graph.boxes[1]) == pytest.approx(4 / 28)
    assert iou(np.zeros(4), np.zeros(4)) == 0
    assert enclosing(graph.boxes[0], graph.boxes[2]).tolist() == [0, 0, 9, 9.5]


@pytest.mark.parametrize(
    ("overlapping_only", "background"),
    [(True, [(0, 1), (1, 0)]), (False, [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)])],
)
def test_frequencies_count_repeats_and_only_related_boxes(graph, overlapping_only, background):
    names = Vocabulary(graph.labels, ["ride", "above"])
    counts = {tuple(row) for row in count_triplets([graph], names, overlapping_only).tolist()}
    assert counts == {(0, 1, 1, 2), (2, 0, 2, 1), *((*pair, 0, 1) for pair in background)}


def test_a_union_of_vocabularies_keeps_the_first_ones_ids():
    assert Vocabulary("ba", "x") | Vocabulary("ac", "yx") == Vocabulary("bac", "xy")


def test_a_repeated_name_is_refused():
    with pytest.raises(SggError, match="'a' is listed more than once"):
        Vocabulary("aba")


def test_further_fields_follow_a_selection(graph):
    graph.object_fields = {"attributes": [["old"], None, ["hot"], []], "track": np.arange(4)}
    graph.relation_fields = {"annotator": ["a", "b", "c"]}
    graph.image_fields = {"weather": "dry"}
    kept = graph.select_objects([2, 0])
    assert kept.object_fields["attributes"] == [["hot"], ["old"]]
    assert kept.object_fields["track"].tolist() == [2, 0]
    assert (kept.relation_fields, kept.image_fields) == ({"annotator": ["b"]}, {"weather": "dry"})


def test_polygons_are_resized_with_their_boxes(graph):
    run_lengths = {"size": [10, 10], "counts": [100]}
    graph.width, graph.height = 10, 10
    graph.object_fields = {"segmentation": [[[0, 0, "4", 0, 4, 4]], run_lengths, None, []]}
    resized = graph.resized(20, 30)
    assert resized.boxes[1].tolist() == [4, 6, 12, 18]
    assert resized.object_fields["segmentation"] == [[[0, 0, 8, 0, 8, 12]], run_lengths, None, []]

import numpy as np
import pytest

from sgg_plugin import Predictor, SggError
from sgg_plugin.formats.lines import read_lines, write_lines
from tests.graphs import make_graph

BOXES = np.array([[10.0, 5, 50, 60], [5, 40, 90, 95]])
LABELS = ["person", "horse"]


@pytest.fixture(scope="module")
def predictor(prior):
    return Predictor(prior, min_score=0)


@pytest.mark.parametrize("train_name", ["train/0001.jpg", "train/0001.png", None])
def test_one_splits_boxes_never_go_to_anothers_photo(run, prior, photo, train_name):
    photo("train/0001.jpg"), photo("train/0002.jpg"), photo("test/0001.jpg")
    names = ["test/0001.jpg", "train/0002.jpg", *filter(None, [train_name])]
    objects = list(zip(LABELS, BOXES, strict=True))
    write_lines([make_graph(objects, file_name=name) for name in names], "ann.jsonl")
    run("train", model=prior, boxes="ann.jsonl")
    assert {graph.file_name for graph in read_lines("out/graphs.jsonl")} == set(names[1:])


def test_class_names_label_an_arrays_boxes(predictor, photo):
    graph = predictor(photo("a.jpg"), BOXES, np.array(LABELS))
    assert graph.labels == LABELS and graph.triplets()[0] == ("person", "near", "horse")


@pytest.mark.parametrize(
    ("boxes", "class_names"),
    [
        (BOXES, ["person", "horse", "tree"]),
        (BOXES, [0, 1]),
        (BOXES, "ab"),
        (make_graph([("person", BOXES[0])]), ["horse"]),
        ("annotations.jsonl", LABELS),
    ],
)
def test_class_names_that_cannot_apply_are_refused(predictor, photo, boxes, class_names):
    with pytest.raises(SggError, match="class_names"):
        predictor(photo("a.jpg"), boxes, class_names)

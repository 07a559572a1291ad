import numpy as np
import pytest
import torch
from detectron2.structures import Boxes, Instances

from sgg_plugin import Predictor, SceneGraph, SggError
from sgg_plugin.cli import main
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


SIZE = (800, 600)
PIXELS = np.array([[80.0, 30, 400, 360], [40, 240, 720, 570]])
SHARES = PIXELS / np.tile(SIZE, 2)
CONTAINERS = {
    "array": lambda boxes: (boxes, LABELS),
    "graph": lambda boxes: (SceneGraph("a", boxes=boxes, labels=LABELS),),
    "sized graph": lambda boxes: (SceneGraph("a", *SIZE, boxes, LABELS),),
    "instances": lambda boxes: (
        Instances(SIZE[::-1], pred_boxes=Boxes(torch.tensor(boxes)), pred_classes=torch.arange(2)),
        LABELS,
    ),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_fractions_are_scaled_and_other_units_refused(predictor, photo, kind):
    path, container = photo("a.jpg", size=SIZE), CONTAINERS[kind]
    for boxes in (PIXELS, SHARES):
        np.testing.assert_allclose(predictor(path, *container(boxes)).boxes, PIXELS, rtol=1e-6)
    with pytest.raises(SggError, match="larger images"):
        predictor(path, *container(4 * PIXELS))
    with pytest.raises(SggError, match="percent"):
        predictor(path, *container(100 * SHARES))


def test_a_files_boxes_in_other_units(run, prior, photo, capsys):
    photo("in/a.jpg", size=SIZE)
    command = f"predict in --boxes b.jsonl --model {prior} --no-pictures --output out --overwrite"
    for boxes, options, refusal in [
        (SHARES, "", None),
        (100 * SHARES, "", "percent"),
        (100 * SHARES, "--box-units percent", None),
        (4 * PIXELS, "", "larger images"),
    ]:
        write_lines([SceneGraph("a.jpg", boxes=boxes, labels=LABELS)], "b.jsonl")
        assert main(f"{command} {options}".split()) == bool(refusal)
        assert (refusal or "Graphs:") in capsys.readouterr().err
        np.testing.assert_allclose(next(read_lines("out/graphs.jsonl")).boxes, PIXELS)


def test_the_command_counts_the_boxes_left_unnamed(shared, tmp_path, capsys):
    boxes = shared / "cases/unnamed_boxes_become_person/boxes.json"
    for _ in range(2):  # reused graphs count too
        assert main(f"predict --boxes {boxes} --no-pictures --output {tmp_path}".split()) == 0
        [graph] = read_lines(tmp_path / "graphs.jsonl")
        assert set(graph.labels) == {""}
        assert f"could not name: {len(graph.labels)}\n" in capsys.readouterr().err


def test_negations_are_refused_by_the_commands(run, photo, capsys):
    photo("a.jpg")
    for command in (["predict", "a.jpg"], ["export", "default", "scorer.onnx"]):
        assert main([*command, "--predicates", "on,not riding"]) == 1
        assert "'not riding' is a negation" in capsys.readouterr().err

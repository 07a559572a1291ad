from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from detectron2.structures import Boxes, Instances
from torchvision import tv_tensors

from sgg_plugin import Predictor, SceneGraph, SggError
from sgg_plugin.cli import main
from sgg_plugin.formats.lines import read_lines, write_lines
from tests.formats import samples
from tests.formats.samples import save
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


def detector_outputs():
    """Each library's output with the fields that its own classes have, and its `class_names`."""
    boxes, ids, scores = torch.tensor(BOXES), torch.tensor([1, 2]), torch.tensor([0.75, 0.5])
    names = ["__background__", *LABELS]
    sized = torch.cat([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], dim=1)
    tagged = tv_tensors.BoundingBoxes(sized, format="XYWH", canvas_size=(100, 200))
    yolo_boxes = SimpleNamespace(xyxy=boxes, cls=ids.float(), conf=scores, orig_shape=(100, 200))
    results = dict(names=dict(enumerate(names)), orig_shape=(100, 200))
    arrays = dict(xyxy=BOXES, class_id=ids.numpy(), confidence=scores.numpy())
    return {
        "torchvision": (dict(boxes=boxes, labels=ids, scores=scores), names),
        "tv_tensors": (dict(boxes=tagged, labels=ids, scores=scores), names),
        "transformers": (dict(boxes=boxes, labels=ids, text_labels=LABELS, scores=scores), None),
        "ultralytics": ([SimpleNamespace(boxes=yolo_boxes, obb=None, **results)], None),
        "ultralytics obb": (SimpleNamespace(boxes=None, obb=yolo_boxes, **results), None),
        "supervision": (SimpleNamespace(**arrays, data={"class_name": np.array(LABELS)}), None),
        "supervision ids": (SimpleNamespace(**arrays, data={}), names),
    }


@pytest.mark.parametrize("library", detector_outputs())
def test_other_libraries_detections(predictor, photo, library):
    output, class_names = detector_outputs()[library]
    graph = predictor(photo("a.jpg"), output, class_names)
    assert (graph.labels, graph.boxes.tolist()) == (LABELS, BOXES.tolist())
    assert graph.object_scores.tolist() == [0.75, 0.5]
    if class_names:
        with pytest.raises(SggError, match="pass class_names"):
            predictor(photo("a.jpg"), output)


def test_a_list_of_outputs_goes_with_a_list_of_photos(predictor, photo):
    photos = [photo("in/b.jpg"), photo("in/a.jpg")]
    outputs = [dict(boxes=BOXES, labels=LABELS), dict(boxes=torch.empty(0, 4), labels=[])]
    assert [graph.labels for graph in predictor(photos, outputs)] == [LABELS, []]
    for inputs in (photos[0], photos[0].parent):
        with pytest.raises(SggError, match="a list of photos"):
            predictor(inputs, outputs)


def test_yolos_text_files(run, prior, photo, caplog):
    photo("in/a.png", size=SIZE)
    save(Path("detect/labels/a.txt"), "0 0.3 0.325 0.4 0.55 0.9\n17 0.475 0.675 0.85 0.55 0.8")
    command = f"predict in --boxes detect/labels --names coco --model {prior} --output out"
    assert main([*command.split(), "--no-pictures"]) == 0
    [graph] = read_lines("out/graphs.jsonl")
    assert (graph.file_name, graph.labels) == ("a.png", LABELS) and "problems" not in caplog.text
    np.testing.assert_allclose(graph.boxes, PIXELS)


@pytest.mark.parametrize(
    "write", [samples.ppdm, samples.generic_json, samples.label_studio, samples.sgb_custom]
)
def test_other_formats_boxes(run, prior, tmp_path, write):
    samples.photos(tmp_path)
    path = write(tmp_path)
    for file in tmp_path.glob("*.json"):  # the model knows no hat
        file.write_text(file.read_text().replace('"hat"', '"tree"'))
    (tmp_path / "in").mkdir()
    for file in list(tmp_path.glob("*.jpg")):
        file.rename(tmp_path / "in" / file.name)
    run(model=prior, boxes=path)
    boxes = {g.file_name: sorted(g.boxes.round(3).tolist()) for g in read_lines("out/graphs.jsonl")}
    scenes = samples.SCENES.items()
    assert boxes == {f"{key}.jpg": sorted(box for _, box in scene[1]) for key, scene in scenes}

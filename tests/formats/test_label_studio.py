from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from pytest import approx

from sgg_plugin import InputError, convert, read_annotations
from sgg_plugin.formats.lines import write_lines
from tests.formats.samples import edit, save, triplets_by_image
from tests.graphs import riders

PERSON, BICYCLE, HELMET = [100, 80, 220, 400], [60, 240, 340, 460], [130, 60, 190, 120]


def region(key, kind="rectanglelabels", **value):
    return dict(id=key, type=kind, original_width=640, original_height=480, value=value)


def rectangle(label, box, **value):
    x, y, width, height = (
        box[0] / 6.4,
        box[1] / 4.8,
        (box[2] - box[0]) / 6.4,
        (box[3] - box[1]) / 4.8,
    )
    return region(label, x=x, y=y, width=width, height=height, rectanglelabels=[label], **value)


def relation(first, second, direction, *labels):
    ends = dict(type="relation", from_id=first, to_id=second, direction=direction)
    return ends | ({"labels": labels} if labels else {})


def task(*results, image="/data/upload/1/0a1b2c3d-yard.jpg", **keys):
    return {
        "data": {"image": image},
        "annotations": [{"result": results}],
        "predictions": [],
        **keys,
    }


def read(folder, *tasks):
    return read_annotations(save(folder / "export.json", tasks))


def test_directions_and_a_relation_without_a_label(tmp_path):
    annotations = read(
        tmp_path,
        task(
            relation("person", "bicycle", "right", "riding"),
            *map(rectangle, ["person", "bicycle", "helmet"], [PERSON, BICYCLE, HELMET]),
            relation("helmet", "person", "left", "wearing"),
            relation("bicycle", "helmet", "bi", "near"),
            relation("helmet", "bicycle", "right"),
        ),
    )
    assert triplets_by_image(annotations) == {
        "yard": [
            ("bicycle", BICYCLE, "near", "helmet", HELMET),
            ("helmet", HELMET, "near", "bicycle", BICYCLE),
            ("person", PERSON, "riding", "bicycle", BICYCLE),
            ("person", PERSON, "wearing", "helmet", HELMET),
        ]
    }
    assert [problem.kind for problem in annotations.problems] == ["no-predicate"]


def test_other_shapes(tmp_path):
    annotations = read(
        tmp_path,
        task(
            rectangle("turned", [100, 100, 200, 140], rotation=90),
            region(
                "a", "polygonlabels", points=[[10, 10], [50, 25], [25, 50]], polygonlabels=["a"]
            ),
            region("b", "rectangle", x=0, y=0, width=50, height=50),
            region("b", "labels", x=0, y=0, width=50, height=50, labels=["b"]),
            region("c", "keypointlabels", x=1, y=1, width=0.3),
        ),
    )
    [graph] = annotations.graphs
    assert graph.labels == ["turned", "a", "b"]
    assert graph.boxes.tolist() == [[60, 100, 100, 200], [64, 48, 320, 240], [0, 0, 320, 240]]
    assert [problem.kind for problem in annotations.problems] == ["not-a-box"]


def test_photos_names(tmp_path):
    Image.new("L", (640, 480)).save(tmp_path / "00000000-kept.jpg")
    names = {
        "/data/upload/1/00000000-kept.jpg": "00000000-kept.jpg",
        "/data/upload/1/11111111-twin.jpg": "11111111-twin.jpg",
        "/data/upload/1/22222222-twin.jpg": "22222222-twin.jpg",
        "/data/local-files/?d=my%20photos/20240101-a.jpg": "my photos/20240101-a.jpg",
        "https://example.com/b%201.jpg?token=1": "https://example.com/b 1.jpg",
    }
    graphs = read(tmp_path, *(task(image=url) for url in names)).graphs
    assert [graph.file_name for graph in graphs] == list(names.values())


def test_which_annotation_is_read(tmp_path):
    def version(label, **keys):
        return {"result": [rectangle(label, PERSON)], **keys}

    late, early = version("late", updated_at="2024-02"), version("early", updated_at="2024-01")
    annotations = read(
        tmp_path,
        task(annotations=[late, early], predictions=[7]),
        task(annotations=[version("true", ground_truth=True), late]),
        task(annotations=[version("skipped", was_cancelled=True)]),
        task(annotations=[], predictions=[version("unchecked")]),
    )
    assert [graph.labels for graph in annotations.graphs] == [["late"], ["true"]]
    kinds = [problem.kind for problem in annotations.problems]
    assert kinds == ["several-annotations"] * 2 + ["not-annotated"] * 2


def test_the_short_export_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"JSON-MIN.*label_studio format"):
        read(tmp_path, {"image": "a.jpg", "label": [], "annotator": 1, "annotation_id": 1})


def test_predictions_go_there_and_come_back_corrected(tmp_path):
    graph = riders(file_name="a b.jpg")
    graph.labels[3] = '<tree & "bush">'
    write_lines([graph], tmp_path / "graphs.jsonl")
    (tmp_path / "photos").mkdir()
    Image.new("L", (200, 100)).save(tmp_path / "photos/a b.jpg")
    path = tmp_path / "tasks.json"
    conversion = convert(
        tmp_path / "graphs.jsonl", path, "label-studio", images=tmp_path / "photos"
    )
    assert conversion.losses == {"relation scores": 3}
    interface = ElementTree.parse(tmp_path / "tasks.xml")
    assert {label.get("value") for label in interface.iter("Label")} == set(graph.labels)
    assert {label.get("value") for label in interface.iter("Relation")} == set(graph.predicates)
    [back] = read_annotations(path).graphs
    assert (back.file_name, back.triplets()) == (graph.file_name, graph.triplets())
    assert np.c_[back.boxes, back.object_scores] == approx(np.c_[graph.boxes, graph.object_scores])

    def correct(tasks):
        assert tasks[0]["data"]["image"] == "/data/local-files/?d=photos/a%20b.jpg"
        results = tasks[0]["predictions"][0]["result"]
        assert results[-1]["labels"] == ["ride", "on"]  # the editor keeps one relation a pair
        tasks[0]["annotations"] = [{"result": results[:-1]}]

    export = read_annotations(edit(path, correct))
    [corrected] = export.graphs
    assert export.image_path(corrected) == tmp_path / "photos/a b.jpg"
    assert (corrected.triplets(), corrected.object_scores) == (graph.triplets()[:1], None)


def test_writing_needs_sizes_and_spares_another_interface(tmp_path):
    write_lines([riders(width=None, height=None)], tmp_path / "unsized.jsonl")
    with pytest.raises(InputError, match=r"a.jpg.*needs a photo and its size"):
        convert(tmp_path / "unsized.jsonl", tmp_path / "tasks.json", "label_studio")
    write_lines([riders()], tmp_path / "graphs.jsonl")
    mine = save(tmp_path / "tasks.xml", "mine")
    with pytest.raises(InputError, match=r"tasks.xml: the file exists"):
        convert(tmp_path / "graphs.jsonl", tmp_path / "tasks.json", "label_studio")
    assert mine.read_text() == "mine" and not (tmp_path / "tasks.json").exists()

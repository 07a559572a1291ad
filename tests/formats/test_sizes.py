import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from sgg_plugin import read_annotations
from sgg_plugin.formats import repair_sizes
from tests.formats.samples import save


def repaired(folder, *images):
    """Each image is (recorded size, the photo's size or None if it is saved already, boxes)."""
    lines = []
    for number, ((width, height), size, boxes) in enumerate(images):
        if size:
            Image.new("RGB", size).save(folder / f"{number}.jpg")
        objects = [{"label": "x", "box": box} for box in boxes]
        lines.append(dict(file_name=f"{number}.jpg", width=width, height=height, objects=objects))
    path = save(folder / "a.jsonl", "\n".join(map(json.dumps, lines)))
    return repair_sizes(read_annotations(path, box_order="xyxy"))


@pytest.mark.parametrize(
    ("recorded", "size", "boxes", "expected"),
    [
        ((300, 400), (400, 300), [[10, 10, 390, 200]], "same"),
        ((300, 400), (400, 300), [[10, 10, 100, 100]], "same"),
        ((200, 150), (400, 300), [[10, 10, 390, 200]], "same"),
        ((401, 300), (400, 300), [[10, 10, 100, 100]], "same"),
        ((500, 300), (400, 300), [[10, 10, 100, 100]], "same"),
        ((800, 600), (400, 300), [[10, 10, 100, 100]] * 3, "same"),
        ((800, 600), (400, 300), [[20, 40, 700, 500]], [[10, 20, 350, 250]]),
        ((200, 150), (400, 300), [[5, 5, 100, 100]] * 3, [[10, 10, 200, 200]] * 3),
        ((440, 330), (400, 300), [[10, 10, 100, 100]], None),  # resized, or not?
        ((300, 400), (400, 300), [[10, 10, 100, 390]], None),  # turned, but which way?
        ((600, 300), (400, 300), [[10, 10, 590, 100]], None),  # cropped, or squeezed?
    ],
)
def test_one_image(recorded, size, boxes, expected, tmp_path, caplog):
    annotations = repaired(tmp_path, (recorded, size, boxes))
    usable = annotations.usable_graphs
    found = [((graph.width, graph.height), graph.boxes.tolist()) for graph in usable]
    assert len(annotations.graphs) == 1
    assert found == (
        [] if expected is None else [(size, boxes if expected == "same" else expected)]
    )
    assert [problem.kind for problem in annotations.problems] == ["wrong-size"]
    assert "0.jpg" in caplog.text


def test_other_images_settle_one_whose_boxes_fit_either_way(tmp_path):
    sure, unsure = [[0, 0, 800, 400]], [[0, 0, 80, 40]] * 9
    annotations = repaired(
        tmp_path, ((800, 400), (200, 200), sure), ((400, 800), (200, 200), unsure)
    )
    assert [graph.boxes[0].tolist() for graph in annotations.graphs] == [
        [0, 0, 200, 200],
        [0, 0, 40, 10],
    ]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_follow_a_photo_that_exif_turns(orientation, tmp_path):
    stored, exif = Image.new("L", (400, 200)), Image.Exif()
    stored.paste(255, box := (248, 16, 384, 64))
    exif[0x0112] = orientation
    stored.save(tmp_path / "0.jpg", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "0.jpg"))
    expected = upright.point(lambda value: value > 128).getbbox()

    [graph] = repaired(tmp_path, ((400, 200), None, [box])).graphs
    assert (graph.width, graph.height) == (200, 400)
    np.testing.assert_array_equal(graph.boxes, [expected])
    assert repaired(tmp_path, ((200, 400), None, [expected])).problems == []


def test_a_broken_photo_is_unusable_and_a_missing_one_stays(tmp_path):
    save(tmp_path / "0.jpg", "<html>404</html>")
    annotations = repaired(tmp_path, ((9, 9), None, []), ((9, 9), None, []))
    assert [graph.file_name for graph in annotations.usable_graphs] == ["1.jpg"]
    assert [problem.kind for problem in annotations.problems] == ["unreadable-photo"]

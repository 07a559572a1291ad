"""Boxes in fractions, in percent, or for a larger image than the photo."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from sgg_plugin import InputError, SggError, inspect, read_annotations
from sgg_plugin.formats import repair_sizes
from sgg_plugin.formats.box_units import check_boxes, fit_boxes, require_pixel_boxes
from tests.formats import samples
from tests.formats.samples import EXPECTED, edit, save, triplets_by_image
from tests.graphs import make_graph

SIZE = (640, 480)
PIXELS = np.array([[100, 80, 220, 400], [60, 240, 340, 460], [130, 60, 190, 120]])
FRACTIONS = PIXELS / (SIZE * 2)


def write(folder, *images, photo_size=SIZE, **keys):
    lines = []
    for number, boxes in enumerate(images):
        if photo_size:
            Image.new("RGB", photo_size).save(folder / f"{number}.jpg")
        objects = [{"label": "cat", "box": box} for box in np.array(boxes).tolist()]
        lines.append(json.dumps({"file_name": f"{number}.jpg", "objects": objects, **keys}))
    return save(folder / "a.jsonl", "\n".join(lines))


def in_memory(boxes, **size):
    return make_graph([("cat", box) for box in boxes], **size)


@pytest.mark.parametrize(
    "keys",
    [{}, dict(width=640, height=480, photo_size=None), dict(width=320, height=240)],
    ids=["photo", "record", "resized photo"],
)
def test_fractions_become_pixels(keys, tmp_path):
    annotations = repair_sizes(read_annotations(write(tmp_path, FRACTIONS, [[0, 0, 1, 1]], **keys)))
    np.testing.assert_allclose(annotations.graphs[0].boxes, PIXELS)
    assert annotations.graphs[1].boxes.tolist() == [[0, 0, 640, 480]]
    assert "read as fractions" in annotations.notes[0]


def test_fractions_without_any_size_wait_for_the_photo(tmp_path):
    annotations = read_annotations(write(tmp_path, FRACTIONS, photo_size=None))
    Image.new("RGB", SIZE).save(tmp_path / "0.jpg")
    np.testing.assert_allclose(repair_sizes(replace(annotations)).graphs[0].boxes, PIXELS)
    np.testing.assert_allclose(fit_boxes(annotations.graphs[0], SIZE).boxes, PIXELS)


def test_one_image_in_fractions_among_pixels(tmp_path):
    graphs = read_annotations(write(tmp_path, PIXELS, FRACTIONS, PIXELS)).graphs
    np.testing.assert_allclose([graph.boxes for graph in graphs], [PIXELS] * 3)


@pytest.mark.parametrize(("whole", "units"), [(1, None), (100, "percent")])
def test_shares_in_a_coco_file(whole, units, tmp_path):
    def to_shares(content):
        for entry in content["annotations"]:
            size = samples.SCENES[entry["image_id"]][0]
            entry["bbox"] = (np.divide(entry["bbox"], size * 2) * whole).tolist()

    path = edit(samples.coco(tmp_path), to_shares)
    assert triplets_by_image(read_annotations(path, box_units=units)) == EXPECTED


def test_fractions_in_a_format_of_whole_pixels_are_refused(tmp_path):
    def to_fractions(content):
        for relation in content["11.jpg"] + content["12.jpg"]:
            for end in (relation["subject"], relation["object"]):
                end["bbox"] = [number / 1024 for number in end["bbox"]]

    with pytest.raises(InputError, match="fractions from 0 to 1"):
        read_annotations(edit(samples.vrd(tmp_path), to_fractions))


@pytest.mark.parametrize("keys", [{}, dict(width=640, height=480, photo_size=None)])
def test_percent_is_refused_until_the_units_are_given(keys, tmp_path):
    path = write(tmp_path, FRACTIONS * 100, **keys)
    with pytest.raises(InputError, match=r"in percent.*--box-units"):
        read_annotations(path)
    assert [problem.kind for problem in inspect(path).problems if problem.fatal] == ["box-units"]
    np.testing.assert_allclose(read_annotations(path, box_units="percent").graphs[0].boxes, PIXELS)
    kept = repair_sizes(read_annotations(path, box_units="pixels"))
    np.testing.assert_allclose(kept.graphs[0].boxes, FRACTIONS * 100)


@pytest.mark.parametrize("scale", [2, 4])
def test_boxes_for_a_larger_image_are_refused(scale, tmp_path):
    path = write(tmp_path, PIXELS * scale)
    with pytest.raises(InputError, match=r"for larger images.*record the width and height"):
        repair_sizes(read_annotations(path))
    assert [problem.kind for problem in inspect(path).problems if problem.fatal] == ["box-units"]


def test_one_such_image_among_many_is_unusable(tmp_path):
    annotations = repair_sizes(read_annotations(write(tmp_path, PIXELS * 4, *[PIXELS] * 9)))
    assert annotations.unusable == {"0.jpg"}


def test_small_boxes_in_pixels_are_left_alone(tmp_path):
    corner = [[10, 10, 90, 90], [5, 40, 60, 95]]
    for images, size in (([corner, PIXELS], SIZE), ([corner], (128, 96))):
        path = write(tmp_path, *images, photo_size=size)
        assert repair_sizes(read_annotations(path)).graphs[0].boxes.tolist() == corner


@pytest.mark.parametrize("side", [112, 128, 144, 160])
def test_pixels_of_small_photos_are_told_from_percent(side):
    def boxes(low, high):
        corners = np.random.default_rng(side).uniform(low, high, (200, 2, 2))
        return np.sort(corners, axis=1).reshape(-1, 4)

    for pixels in (boxes(0, 100).round(), boxes(side - 108, 108), boxes(0, side)):
        require_pixel_boxes("mine", [pixels], [(side, side)])
    with pytest.raises(SggError, match="percent"):
        require_pixel_boxes("mine", [boxes(0, side).round() * 100 / side], [(side, side)])


@pytest.mark.parametrize("size", [(128, 128), (320, 240), (256, 171)])
def test_one_box_in_percent_of_whole_pixels_is_refused(size):
    percent = (np.array([[11, 7, 101, 113]]) * 100 / (size * 2)).round(2)
    with pytest.raises(SggError, match="percent"):
        fit_boxes(in_memory(percent), size)
    assert fit_boxes(in_memory(percent + 0.1), size).boxes.tolist() == (percent + 0.1).tolist()


def test_an_empty_list_of_folders_looks_at_no_photo(tmp_path):
    assert read_annotations(write(tmp_path, PIXELS), images=[]).graphs[0].width is None


@pytest.mark.parametrize(
    "graph",
    [
        in_memory(PIXELS),
        in_memory(FRACTIONS),
        in_memory(FRACTIONS, width=320, height=240),
        in_memory(PIXELS * 4, width=2560, height=1920),
    ],
)
def test_boxes_in_memory_are_fitted(graph):
    np.testing.assert_allclose(fit_boxes(graph, SIZE).boxes, PIXELS)


@pytest.mark.parametrize(("boxes", "cause"), [(FRACTIONS * 100, "percent"), (PIXELS * 4, "larger")])
def test_boxes_in_memory_are_refused(boxes, cause):
    with pytest.raises(SggError, match=cause):
        fit_boxes(in_memory(boxes), SIZE)
    with pytest.raises(SggError, match=cause):
        check_boxes(in_memory(boxes, width=640, height=480))


def test_a_dataset_of_dicts_must_be_in_pixels():
    require_pixel_boxes("mine", [PIXELS, np.empty((0, 4))], [SIZE] * 2)
    for boxes, cause in (
        (FRACTIONS, "fractions"),
        (FRACTIONS * 100, "percent"),
        (PIXELS * 4, "larger"),
    ):
        with pytest.raises(SggError, match=f"mine: .*{cause}"):
            require_pixel_boxes("mine", [boxes], [SIZE])

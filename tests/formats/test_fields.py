"""Attributes, masks and other further fields, from reading to writing."""

import json
import pickle

import numpy as np
import pytest
from pycocotools.coco import COCO

from sgg_plugin import SggError, convert, inspect, read_annotations
from sgg_plugin.formats.lines import encode_line
from tests.formats import samples
from tests.formats.samples import edit, save
from tests.graphs import riders

POLYGON = [[10, 20, 201, 20, 10, 401]]
LINE = {
    "file_name": "a.jpg",
    "width": 640,
    "height": 480,
    "weather": {"rain": True},
    "objects": [
        {"label": "cat", "box": [10, 20, 201, 401], "segmentation": POLYGON, "attributes": ["wet"]},
        {"label": "mat", "box": [5, 300, 400, 450], "attributes": []},
    ],
    "relations": [{"subject": 0, "predicate": "on", "object": 1, "annotator": "kim"}],
}


@pytest.fixture
def lines(tmp_path):
    return save(tmp_path / "a.jsonl", LINE)


@pytest.fixture
def coco_with_masks(tmp_path):
    path = samples.coco(tmp_path)
    content = json.loads(path.read_text())
    content["annotations"][0] |= {"segmentation": POLYGON, "area": 36385.5, "track_id": 4}
    content["annotations"][1] |= {"segmentation": {"size": [768, 1024], "counts": [9, 786423]}}
    return save(path, json.dumps(content, indent=2))


def test_lines_keep_every_key(lines, tmp_path):
    [graph] = read_annotations(lines).graphs
    assert graph.object_fields == {"segmentation": [POLYGON, None], "attributes": [["wet"], []]}
    assert graph.relation_fields == {"annotator": ["kim"]}
    assert convert(lines, tmp_path / "b.jsonl").losses == {}
    assert json.loads((tmp_path / "b.jsonl").read_text()) == LINE
    assert "Further field: object attributes (2)" in str(inspect(lines))


def test_lines_survive_a_stay_in_coco(lines, tmp_path):
    assert convert(lines, tmp_path / "b.json", "coco").losses == {}
    [graph] = read_annotations(tmp_path / "b.json").graphs
    assert graph.object_fields["segmentation"] == [POLYGON, None]
    assert graph.object_fields["attributes"] == [["wet"], []]
    assert graph.relation_fields == {"annotator": ["kim"]}
    assert graph.image_fields == {"weather": {"rain": True}}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_masks_survive_lines_and_selection(coco_with_masks, tmp_path):
    convert(coco_with_masks, tmp_path / "b.jsonl", top_objects=2)
    convert(tmp_path / "b.jsonl", tmp_path / "c.json", "coco")
    before, after = COCO(coco_with_masks), COCO(tmp_path / "c.json")
    for old, new in ((110, 1), (111, 2)):
        masks = before.annToMask(before.anns[old]), after.annToMask(after.anns[new])
        np.testing.assert_array_equal(*masks)
    assert (after.anns[1]["area"], after.anns[1]["track_id"]) == (36385.5, 4)
    assert len(after.anns) == 4


def test_a_graph_with_masks_can_go_to_another_process(coco_with_masks):
    graph = pickle.loads(pickle.dumps(read_annotations(coco_with_masks).graphs[0]))
    assert graph.select_objects([2, 0]).object_fields["segmentation"] == [None, POLYGON]


def test_what_a_target_drops_is_counted(lines, tmp_path):
    assert convert(lines, tmp_path / "b.csv").losses == {
        "'weather' values of images": 1,
        "masks": 1,
        "'attributes' values of objects": 2,
        "'annotator' values of relations": 1,
    }
    assert convert(lines, tmp_path / "b", "reldn").losses == {"'annotator' values of relations": 1}


def test_a_field_never_replaces_a_formats_own_key(lines, tmp_path):
    edit(lines, lambda line: line["objects"][0].update(category_id=77))
    losses = convert(lines, tmp_path / "b.json", "coco").losses
    assert losses == {"'category_id' values of objects": 1}
    assert read_annotations(tmp_path / "b.json").graphs[0].labels == ["cat", "mat"]


def test_arrays_are_written_and_other_objects_refused():
    record = json.loads(encode_line(riders(object_fields={"track": np.arange(4)})))
    assert [object_["track"] for object_ in record["objects"]] == [0, 1, 2, 3]
    with pytest.raises(SggError, match="JSON cannot"):
        encode_line(riders(image_fields={"callback": print}))


def test_visual_genome_joins_the_attributes_of_merged_objects(tmp_path):
    def change(content):
        person = content[1]["objects"][0]
        person["attributes"] = ["tall"]
        twin = {"object_id": 99, "attributes": ["old", "tall"], "names": ["person", "rider"]}
        content[1]["objects"].append(person | twin)

    graph = read_annotations(edit(samples.visual_genome_graphs(tmp_path), change)).graphs[1]
    assert graph.object_fields == {
        "attributes": [["tall", "old"], None],
        "other_names": [["rider"], None],
    }


def test_vg150s_attributes_get_their_names(tmp_path):
    ids = np.array([[0, 0], [2, 0], [0, 0], [1, 2], [0, 0]])
    path = samples.vg150(tmp_path, samples.vg150_arrays([11, 12], [0, 2]) | {"attributes": ids})
    edit(tmp_path / "VG-SGG-dicts.json", lambda c: c.update(attribute_to_idx={"old": 1, "red": 2}))
    [graph] = read_annotations(path, split="test").graphs
    assert graph.object_fields == {"attributes": [["old", "red"], None]}


def test_psg_keeps_the_way_to_its_masks(tmp_path):
    def change(content):
        content["data"][1] |= {
            "pan_seg_file_name": "12.png",
            "segments_info": [{"id": 7}, {"id": 9}],
        }

    graph = read_annotations(edit(samples.psg(tmp_path), change)).graphs[1]
    assert graph.object_fields == {"segment_id": [7, 9]}
    assert graph.image_fields == {"pan_seg_file_name": "12.png"}

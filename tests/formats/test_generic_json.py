"""Home-made JSON, and Hugging Face's rows."""

import json

import numpy as np
import pytest

from sgg_plugin import InputError, read_annotations
from tests.formats.samples import save, triplets_by_image

LABELS = ["person", "bicycle", "helmet"]
BOXES = [[100, 80, 220, 400], [60, 240, 340, 460], [130, 60, 190, 120]]
SIZED = [[100, 80, 120, 320], [60, 240, 280, 220], [130, 60, 60, 60]]
RELATIONS = [(0, "riding", 1), (0, "wearing", 2)]
YARD = [(LABELS[s], BOXES[s], p, LABELS[o], BOXES[o]) for s, p, o in RELATIONS]
SIZE = {"width": 640, "height": 480}


def objects(id_key="id", name_key="name", box_key="bbox", first=0):
    return [
        {id_key: row + first, name_key: LABELS[row], box_key: box} for row, box in enumerate(BOXES)
    ]


def relations(subject="subject_id", object_="object_id", end=int):
    return [{subject: end(s), object_: end(o), "predicate": p} for s, p, o in RELATIONS]


def lines(*records):
    return "\r".join(map(json.dumps, records))


def named_id(row):
    return f"{LABELS[row]}.{row + 1}"


LAYOUTS = {
    "ids": dict(objects=objects("object_id", box_key="box"), relationships=relations()),
    "ids from 1": dict(objects=objects(first=1), relations=relations(end=lambda row: row + 1)),
    "positions": dict(objects=objects(first=1), edges=relations("subject_idx", "object_idx")),
    "names": dict(objects=objects(), triplets=relations("subject", "object", LABELS.__getitem__)),
    "camel case": dict(
        Objects=objects("objectId", "className", "boundingBox"),
        Relations=relations("subjectId", "objectId"),
    ),
    "parallel": dict(annotation=dict(bboxes=BOXES, labels=LABELS, relations=RELATIONS)),
    "columns": dict(
        objects=dict(bbox=SIZED, category=LABELS), rels=[(s, o, p) for s, p, o in RELATIONS]
    ),
    "by id": dict(
        objects={row: dict(name=LABELS[row], box=BOXES[row]) for row in (2, 1, 0)},
        relations=relations(),
    ),
    "text": dict(
        objects=json.dumps([{"id": named_id(row), "bbox": box} for row, box in enumerate(BOXES)]),
        relationships=json.dumps(relations("subject", "object", named_id)),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("container", ["list", "lines", "folder"])
def test_each_layout_in_each_container(layout, container, tmp_path):
    records = [{"file_name": f"{key}.jpg", **SIZE, **LAYOUTS[layout]} for key in "78"]
    path = save(tmp_path / "all.json", records if container == "list" else lines(*records))
    if container == "folder":
        for record in records:
            name = record.pop("file_name").replace("jpg", "json")
            path = save(tmp_path / "each" / name, json.dumps(record, indent=1)).parent
    annotations = read_annotations(path)
    assert (annotations.format, annotations.problems) == ("generic_json", [])
    assert triplets_by_image(annotations) == {"7": YARD, "8": YARD}


def test_frames_keep_their_scores_and_stay_photos(tmp_path):
    scored = [row | dict(confidence="0.6", subject="person", object="x") for row in relations()]
    frame = dict(frame=1, objects=[row | {"confidence": 0.9} for row in objects()])
    path = save(tmp_path / "a.json", [frame | dict(relationships=scored, frame_path="yard.jpg")])
    annotations = read_annotations(path, box_order="xyxy")
    [graph] = annotations.graphs
    assert triplets_by_image(annotations) == {"yard": YARD}
    assert (graph.frame, graph.image_fields) == (None, {"frame_number": 1})
    assert [*graph.object_scores, *graph.relation_scores] == [0.9] * 3 + [0.6] * 2


def test_ids_are_named_by_the_categories_beside_the_rows(tmp_path):
    row = SIZE | {
        "objects": [dict(id=70 + n, category_id=n + 1.0, bbox=box) for n, box in enumerate(SIZED)],
        "relations": [dict(id=n, subject_id=70, object_id=70 + n, predicate_id=n) for n in (1, 2)],
    }
    path = save(tmp_path / "rows.jsonl", lines(row | {"image_id": 7}, row | {"image_id": "8"}))
    with pytest.raises(InputError, match=r"line 1: ids such as 1 need their names.*--names"):
        read_annotations(path)
    lists = {"categories": LABELS, "rel_categories": ["riding", "wearing"]}
    names = {key: [dict(id=n, name=x) for n, x in enumerate(lists[key], 1)] for key in lists}
    save(tmp_path / "categories.json", names)
    assert triplets_by_image(read_annotations(path)) == {"7": YARD, "8": YARD}


@pytest.mark.parametrize("copies", [1, 100])
def test_a_box_order_that_is_open_is_asked_for(tmp_path, copies):
    path = save(tmp_path / "a.json", [{"image_id": n, **LAYOUTS["text"]} for n in range(copies)])
    with pytest.raises(InputError, match=r"order cannot be told.*--box-order.*generic_json format"):
        read_annotations(path)
    assert triplets_by_image(read_annotations(path, box_order="xyxy"))["0"] == YARD


@pytest.mark.parametrize("order", ["xyxy", "xywh", "cxcywh"])
@pytest.mark.parametrize("size", [{}, SIZE])
@pytest.mark.parametrize("seed", range(4))
def test_an_inferred_order_is_the_right_one(tmp_path, order, size, seed):
    rng = np.random.default_rng(seed)
    corners = np.sort(rng.integers(0, [640, 480], (60, 2, 2)), axis=1).reshape(-1, 4)
    starts, sides = corners[:, :2], corners[:, 2:] - corners[:, :2]
    written = {
        "xyxy": corners,
        "xywh": np.c_[starts, sides],
        "cxcywh": np.c_[starts + sides / 2, sides],
    }
    boxes = [*written[order].tolist(), [50, 50, 10, 10]]  # the last is a slip, if they are corners
    path = save(tmp_path / "a.json", {"boxes": boxes, **size})
    if order == "cxcywh" and not size:  # then they may as well be xywh
        with pytest.raises(InputError, match="cannot be told"):
            read_annotations(path)
    else:
        assert read_annotations(path).graphs[0].boxes[:-1].tolist() == corners.tolist()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(relations=[[0, 1, 2]]), r'write the relation \[0, 1, 2\] as \[subject, "predicate"'),
        (dict(relations=[[0, "on", 3]]), "index 3, which is out of range"),
        (dict(relations=[dict(a=0, b=1)]), "a relation has no subject, only the keys a, b"),
        (dict(objects=objects() * 2, relations=[["person", "on", "helmet"]]), "several objects"),
        (dict(objects=objects(first=1), relations=[[1, "on", 2]]), "relations_refer_to"),
        (dict(objects=dict(bbox=BOXES, name=["a"])), "bbox, name must be equally long"),
        (dict(links=[[0, "on", 1]]), "'links' seems to hold"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, changes, message):
    record = {"image": "a.jpg", "objects": objects(), **SIZE}
    save(tmp_path / "1.json", record)
    save(tmp_path / "2.json", record | changes)
    with pytest.raises(InputError, match=f"2.json: .*{message}.*generic_json format"):
        read_annotations(tmp_path)

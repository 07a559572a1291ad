import csv
import gzip
import json
import tempfile
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from sgg_plugin import SceneGraph, SggError, convert, read_annotations
from sgg_plugin.formats.lines import write_lines
from sgg_plugin.formats.names import tidy
from tests.formats import samples
from tests.formats.samples import EXPECTED, edit, save, triplets_by_image

TARGETS = ["jsonl", "coco", "reldn", "table"]
AWKWARD = ["=1+1", "'=x", "'", "7", "0", "background", "none", "a,b", 'say "hi"', "-", "nan", "1,5"]

names = st.one_of(st.sampled_from(AWKWARD), st.text(min_size=1, max_size=5).map(tidy).filter(bool))
coordinates = st.integers(0, 2_000_000).map(lambda number: number / 1000) | st.integers(0, 2000)
boxes = st.tuples(*[coordinates] * 4).map(lambda b: (b[0], b[1], b[0] + b[2], b[1] + b[3]))
scores = st.floats(0, 1)


@st.composite
def graphs(draw, file_name, image_id):
    def several(values, count):
        return draw(st.lists(values, min_size=count, max_size=count))

    def maybe(values, count):
        return np.array(several(values, count)) if count and draw(st.booleans()) else None

    objects = draw(st.lists(st.tuples(names, boxes), max_size=4, unique=True))
    count = draw(st.integers(0, 5)) if objects else 0
    pairs = several(st.integers(0, max(len(objects) - 1, 0)), 2 * count)
    captions = draw(st.lists(names, max_size=1))
    return SceneGraph(
        file_name,
        *draw(st.sampled_from([(None, None), (4000, 4001)])),
        boxes=np.reshape([box for _, box in objects], (-1, 4)).astype(float),
        labels=[label for label, _ in objects],
        pairs=np.reshape(pairs, (-1, 2)).astype(np.int64),
        predicates=several(names, count),
        object_scores=maybe(scores, len(objects)),
        relation_scores=maybe(scores, count),
        is_crowd=maybe(st.just(True), len(objects)),
        captions=captions,
        caption_boxes=np.reshape(several(boxes, len(captions)), (-1, 4)),
        image_id=image_id,
    )


datasets = st.lists(names, min_size=1, max_size=3, unique=True).flatmap(
    lambda files: st.tuples(*(graphs(f"{name}.jpg", 7 * n) for n, name in enumerate(files)))
)
LOST_WITH = {
    "object scores": ["object_scores"],
    "relation scores": ["relation_scores"],
    "crowd flags": ["is_crowd"],
    "region captions": ["captions", "caption_boxes"],
    "numeric image ids": ["image_id"],
}


def converted(source, folder, target, **options):
    output = folder / "out" / ("rel_annotations_val.json" if target == "reldn" else "result")
    return convert(source, output, target, **options), read_annotations(output, **options)


def in_order(graph):
    return graph.select_objects(
        sorted(range(len(graph.labels)), key=lambda row: (graph.labels[row], *graph.boxes[row]))
    )


@pytest.mark.parametrize("target", TARGETS)
@given(dataset=datasets)
def test_a_round_trip_loses_only_what_it_reports(target, dataset):
    with tempfile.TemporaryDirectory() as folder:
        write_lines(dataset, source := Path(folder, "in.jsonl"))
        conversion, back = converted(source, Path(folder), target, box_units="pixels")
    assert (back.format, back.problems) == (target, [])
    lost = {name for what in conversion.losses for name in LOST_WITH[what]}
    for before, after in zip(dataset, back.graphs, strict=True):
        if target == "table":
            before, after = in_order(before), in_order(after)
        for name in {field.name for field in fields(SceneGraph)} - lost:
            old, new = getattr(before, name), getattr(after, name)
            if isinstance(old, np.ndarray):
                np.testing.assert_allclose(np.asarray(new, float), old, atol=1e-8, rtol=0)
            elif isinstance(new, np.ndarray):  # no scores for no rows
                assert (name.endswith("_scores"), old, len(new)) == (True, None, 0)
            else:
                assert new == old, name


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("write", list(samples.FORMAT_OF))
def test_any_format_converts_to_any_target(write, target, tmp_path):
    assert triplets_by_image(converted(write(tmp_path), tmp_path, target)[1]) == EXPECTED


def test_losses_are_counted(tmp_path):
    def change(content):
        content["categories"].append({"id": 9, "name": "unused"})
        content["annotations"].append(content["annotations"][0] | {"id": 1, "iscrowd": 1})

    path = edit(samples.coco(tmp_path), change)
    assert convert(path, tmp_path / "out.json", "coco").losses == {}
    assert convert(path, tmp_path / "out.csv").losses == {
        "crowd flags": 1,
        "numeric image ids": 2,
        "category ids": 4,
        "unused names": 1,
        "objects with another's label and box": 1,
    }


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    path = samples.jsonl(tmp_path)
    save(
        path,
        path.read_text()
        .replace("person", "=1+1")
        .replace("ride", "@SUM(A1)")
        .replace("12.", "+12."),
    )
    convert(path, tmp_path / "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as file:
        row = list(csv.DictReader(file))[-1]
    assert (row["image"], row["subject"], row["predicate"]) == ("'+12.jpg", "'=1+1", "'@SUM(A1)")


def test_pycocotools_reads_the_coco_file(tmp_path):
    convert(samples.vrd(tmp_path), tmp_path / "out.json", "coco")
    coco = COCO(tmp_path / "out.json")
    relation = coco.dataset["rel_annotations"][-1]
    subject = coco.anns[relation["subject_id"]]
    assert (coco.cats[subject["category_id"]]["name"], subject["bbox"]) == (
        "person",
        [300, 30, 80, 370],
    )


def test_reldn_is_written_as_reldn_writes_it(tmp_path):
    convert(samples.jsonl(tmp_path), tmp_path / "out", "reldn")
    written = json.loads((tmp_path / "out/rel_annotations_train.json").read_text())
    assert written == json.loads(samples.reldn(tmp_path).read_text())


def test_a_second_split_keeps_the_first_ones_ids(tmp_path):
    path = samples.jsonl(tmp_path)
    convert(path, tmp_path / "out", "reldn")
    other = save(tmp_path / "val.jsonl", path.read_text().replace("person", "ape"))
    convert(other, tmp_path / "out", "reldn")
    assert triplets_by_image(read_annotations(tmp_path / "out/detections_train.json")) == EXPECTED
    assert read_annotations(tmp_path / "out/detections_val.json").graphs[0].labels[0] == "ape"
    with pytest.raises(SggError, match="exists"):  # another file, by default also "train"
        convert(save(tmp_path / "more.jsonl", path.read_text()), tmp_path / "out", "reldn")


def test_a_users_name_list_is_extended_only_on_request(tmp_path):
    path, names = samples.jsonl(tmp_path), save(tmp_path / "out/objects.json", ["person"])
    with pytest.raises(SggError, match=r"objects\.json.*--overwrite"):
        convert(path, tmp_path / "out", "reldn")
    assert list(names.parent.iterdir()) == [names]
    convert(path, tmp_path / "out", "reldn", overwrite=True)
    assert json.loads(names.read_text()) == ["person", "hat", "horse"]


@pytest.mark.parametrize(
    "name",
    ["annotations_train.json", "objects.json", "other/skip.json", "11.jpg", "12.jpg", "link.json"],
)
def test_an_input_is_never_overwritten(name, tmp_path):
    path, skipped = (
        samples.vrd(tmp_path),
        save(tmp_path / "other/skip.json", {"file_name": "12.jpg"}),
    )
    samples.photos(tmp_path)
    (tmp_path / "link.json").symlink_to(path)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(SggError, match="is an input"):
        convert(path, tmp_path / name, exclude=skipped, overwrite=True)
    assert (tmp_path / name).read_bytes() == before


def test_only_the_same_conversion_replaces_its_output_unasked(tmp_path):
    path, output = samples.psg(tmp_path, [12]), tmp_path / "train.csv"
    convert(path, output, split="train")
    convert(path, output, split="train")
    for source, options in ((samples.table(tmp_path), {}), (path, {"split": "test"})):
        with pytest.raises(SggError, match="--overwrite"):
            convert(source, output, **options)
    assert list(triplets_by_image(read_annotations(output))) == ["11"]
    convert(path, output, split="test", overwrite=True)
    assert list(triplets_by_image(read_annotations(output))) == ["12"]


@pytest.mark.parametrize(
    ("name", "to", "start"),
    [
        ("out.tsv", None, "\ufeffimage\twidth\t"),
        ("out.TSV.gz", None, "\ufeffimage\twidth\t"),
        ("out.csv.gz", None, "\ufeffimage,width,"),
        ("out.jsonl.gz", None, '{"file_name":'),
        ("out.json.gz", "coco", '{"info":'),
    ],
)
def test_an_output_is_what_its_name_says(name, to, start, tmp_path):
    convert(samples.jsonl(tmp_path), output := tmp_path / name, to)
    content = gzip.decompress(output.read_bytes()) if name.endswith("gz") else output.read_bytes()
    assert content.decode().startswith(start)
    assert triplets_by_image(read_annotations(output)) == EXPECTED


@pytest.mark.parametrize(
    ("name", "to"), [("a.parquet", None), ("a.jsonl.xz", None), ("a.csv", "coco")]
)
def test_a_name_that_promises_another_format_is_refused(name, to, tmp_path):
    with pytest.raises(SggError, match="promises"):
        convert(samples.jsonl(tmp_path), tmp_path / name, to)


def test_three_decimals_read_back_from_tabs(tmp_path):
    graph = SceneGraph("a.jpg", boxes=np.array([[1.234, 5.678, 20.125, 30.625]]), labels=["cat"])
    write_lines([graph], tmp_path / "in.jsonl")
    convert(tmp_path / "in.jsonl", tmp_path / "out.tsv")
    assert read_annotations(tmp_path / "out.tsv").graphs[0].boxes.tolist() == graph.boxes.tolist()


def test_a_workbooks_name_does_not_get_other_content(tmp_path):
    with pytest.raises(SggError, match=r"opens out\.csv"):
        convert(samples.jsonl(tmp_path), tmp_path / "out.XLSX")


def test_entries_with_one_name_are_not_merged(tmp_path):
    path = samples.jsonl(tmp_path)
    save(path, path.read_text().replace("12.jpg", "11.jpg"))
    with pytest.raises(SggError, match="2 entries"):
        convert(path, tmp_path / "out.csv")


def test_mixing_splits_is_noted(tmp_path):
    conversion = convert(samples.psg(tmp_path, [12]), tmp_path / "out.jsonl")
    assert "all splits are written as one" in conversion.annotations.notes[-1]


def test_a_wrong_size_is_not_baked_into_vg150s_boxes(tmp_path):
    path = samples.vg150(tmp_path)
    samples.photos(tmp_path / "VG_100K")
    edit(tmp_path / "image_data.json", lambda c: c[0].update(width=2048, height=1536))
    graph = converted(path, tmp_path, "jsonl")[1].graphs[0]
    np.testing.assert_allclose(graph.boxes, [box for _, box in samples.SCENES[11][1]], atol=1)


def test_reldn_joins_boxes_that_differ_only_by_rounding(tmp_path):
    boxes = np.array([[0.090625, 0.59499, 0.175, 0.970772], [0.090626, 0.59499, 0.175, 0.970772]])
    graph = SceneGraph("a.jpg", 1, 1, boxes, ["chair"] * 2, np.array([[0, 1]]), ["by"])
    write_lines([graph], tmp_path / "in.jsonl")
    [back] = converted(tmp_path / "in.jsonl", tmp_path, "reldn")[1].graphs
    assert (back.labels, back.pairs.tolist()) == (["chair"] * 2, [[0, 1]])

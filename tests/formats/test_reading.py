"""What all formats have in common."""

import csv
import gzip
import re
import subprocess
import sys

import openpyxl
import pytest

from sgg_plugin import InputError, SggError, read_annotations
from sgg_plugin.formats.reading import formats, read_secondary
from tests.formats import samples
from tests.formats.samples import EXPECTED, edit, save, triplets_by_image

EVERY_SAMPLE = list(samples.FORMAT_OF)
TABLES = [samples.table, samples.open_images]
TEXT_SAMPLES = [write for write in EVERY_SAMPLE if write is not samples.vg150]


def test_each_format_has_a_sample():
    others = {"coco_results", "yolo", "sgb_results", "sgbench"}
    assert {*samples.FORMAT_OF.values(), *others} == set(formats())


@pytest.mark.parametrize("write", EVERY_SAMPLE)
def test_each_format_is_recognised_and_gives_the_same_graphs(write, tmp_path):
    annotations = read_annotations(write(tmp_path))
    assert annotations.format == samples.FORMAT_OF[write]
    assert triplets_by_image(annotations) == EXPECTED
    assert [len(graph.labels) for graph in annotations.graphs] == [3, 2]
    assert annotations.vocabulary.objects == tuple(samples.OBJECTS)
    assert annotations.vocabulary.predicates == tuple(samples.PREDICATES)
    assert annotations.problems == []


@pytest.mark.parametrize("write", EVERY_SAMPLE)
def test_sizes_come_from_the_file_or_the_photos(write, tmp_path):
    samples.photos(tmp_path / "images")
    annotations = read_annotations(write(tmp_path))
    assert [(graph.width, graph.height) for graph in annotations.graphs] == [
        (1024, 768),
        (400, 512),
    ]
    assert all(map(annotations.image_path, annotations.graphs))


@pytest.mark.parametrize("write", TEXT_SAMPLES)
def test_files_as_windows_saves_them(write, tmp_path):
    path = write(tmp_path)
    for entry in [entry for entry in tmp_path.iterdir() if entry.suffix not in ("", ".jpg")]:
        text = entry.read_text() + "\n\n"
        entry.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        entry.rename(entry.with_suffix(entry.suffix.upper()))
    assert triplets_by_image(read_annotations(path.with_suffix(path.suffix.upper()))) == EXPECTED


@pytest.mark.parametrize("write", TEXT_SAMPLES)
def test_numbers_as_strings(write, tmp_path):
    path = write(tmp_path)
    for entry in tmp_path.glob("*.json*"):
        entry.write_text(re.sub(r"(?<=[ \[])(\d+)(?=[,\]}])", r'"\1"', entry.read_text()))
    assert triplets_by_image(read_annotations(path)) == EXPECTED


@pytest.mark.parametrize("write", EVERY_SAMPLE)
def test_names_in_any_script_with_stray_spaces(write, tmp_path):
    path = write(tmp_path)
    for entry in [*tmp_path.glob("*.json*"), *tmp_path.glob("*.csv")]:
        text = entry.read_text().replace("horse", " 马 ").replace("hat", "ge\u0301n  ")
        entry.write_text(text, encoding="utf-8")
    assert set(read_annotations(path).vocabulary.objects) == {"马", "g\u00e9n", "person"}


@pytest.mark.parametrize("write", [write for write in TEXT_SAMPLES if write not in TABLES])
def test_another_encoding_of_json_is_named(write, tmp_path):
    path = write(tmp_path)
    path.write_bytes(path.read_text().encode("utf-16"))
    with pytest.raises(InputError, match="not UTF-8"):
        read_annotations(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ('{"images": [],\n "annotations": [,]}', r"line 2: .* near"),
        ('{"images": [', "cut short"),
        ('{"pictures": []}  ', "no known annotation format.*pictures.*--format"),
        ('```json\n{"file_name": "a.jpg"}\n```', "line 1: '```json' is no JSON object"),
        (f'# {"long " * 60}\n{{"file_name": "a", "subject": 0, "object": 1}}', "remove comments"),
        ("PK\x03\x04", "is an archive"),
        ('```json\n[\n {"image": "a.jpg"}]\n```', "a comment or a code fence"),
        ("[" * 100_000, "nested too deeply"),
        ('{"images": [{"id": 1}], "annotations": []}', r"images\[0\]: .*`file_name`"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named_with_the_cause(content, message, tmp_path):
    with pytest.raises(InputError, match=f"bad.json.*{message}"):
        read_annotations(save(tmp_path / "bad.json", content))


@pytest.mark.parametrize("write", TABLES)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
def test_tables_in_excels_encodings(write, encoding, tmp_path):
    path = write(tmp_path)
    for file in tmp_path.glob("*.csv"):
        text = file.read_text().replace("hat", "chapeau d’été à 5 €")
        file.write_bytes(text.replace(",", "\t" if encoding == "utf-16" else ",").encode(encoding))
    annotations = read_annotations(path)
    assert annotations.graphs[0].triplets()[-1] == ("person", "wear", "chapeau d’été à 5 €")


def test_a_table_in_utf16_without_its_mark_is_named(tmp_path):
    path = samples.table(tmp_path)
    path.write_bytes(path.read_text().encode("utf-16-le"))
    with pytest.raises(InputError, match="UTF-16 without a byte order mark"):
        read_annotations(path)


def as_workbook(table, *sheet_names):
    book = openpyxl.Workbook()
    book.active.append(["How to fill in the next sheet"])
    for sheet in map(book.create_sheet, sheet_names):
        for row in csv.reader(table.read_text().splitlines()):
            sheet.append([float(cell) if re.fullmatch(r"[\d.]+", cell) else cell for cell in row])
    book.save(path := table.with_suffix(".xlsx"))
    return path


@pytest.mark.parametrize("write", TABLES)
def test_a_workbook(write, tmp_path):
    table = write(tmp_path)
    assert triplets_by_image(read_annotations(as_workbook(table, "labels"))) == EXPECTED
    with pytest.raises(InputError, match="the sheets 'train' and 'test' each hold a table"):
        read_annotations(as_workbook(table, "train", "test"))


@pytest.mark.parametrize("write", TEXT_SAMPLES)
def test_gzipped_files_and_companions(write, tmp_path):
    path = write(tmp_path)
    for file in [file for file in tmp_path.iterdir() if file.suffix not in ("", ".jpg")]:
        file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    path = path.with_name(f"{path.name}.gz")
    assert triplets_by_image(read_annotations(path)) == EXPECTED
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cannot be unpacked"):
        read_annotations(path)


@pytest.mark.parametrize("name", ["VG-SGG.h5", "VG-SGG-dicts.json"])
def test_a_git_lfs_pointer_is_named(name, tmp_path):
    path = samples.vg150(tmp_path)
    save(tmp_path / name, "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    with pytest.raises(InputError, match=f"{name}: is a Git LFS pointer.*git lfs pull"):
        read_annotations(path)


@pytest.mark.parametrize(
    ("content", "format_"),
    [
        ('[{"id": 1, "objects": [{"name": "cat"}]}]', "visual_genome"),
        ('[{"file_name": "a", "bbox": [1, 2, 3]}]', "coco_results"),
        ('[{"file_name": "a", "annotations": [{"bbox": [1, 2, 3]}]}]', "generic_json"),
        ('{"file_name": 7}', "jsonl"),
        ('{"file_name": "a", "width": NaN}\n{"file_name": "b"}', "jsonl"),
        (
            '{"file_name": "a", "relations": [{"subject": 0, "predicate": "p", "object": 1}]}',
            "jsonl",
        ),
        ("image,subject,predicate,object\n", "table"),
    ],
)
def test_a_refusal_names_the_format_once(content, format_, tmp_path):
    with pytest.raises(InputError, match=f"taken for the {format_} format") as refusal:
        read_annotations(save(tmp_path / "a", content))
    assert str(refusal.value).count("taken for") == 1


def test_a_missing_file_or_a_folder(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_annotations(tmp_path / "absent.json")
    with pytest.raises(InputError, match="is a folder"):
        read_annotations(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "voc"}, "only bottom_up, coco"),
        ({"box_order": "xxyy"}, "only xyxy"),
        ({"split": "val"}, "no use for --split"),
        ({"top_objects": 0}, "at least 1"),
    ],
)
def test_a_wrong_option_is_refused(options, message, tmp_path):
    with pytest.raises(SggError, match=message):
        read_annotations(samples.coco(tmp_path), **options)


def test_a_coordinate_that_is_not_finite(tmp_path):
    path = edit(samples.coco(tmp_path), lambda c: c["annotations"][4].update(bbox=["nan", 1, 1, 1]))
    with pytest.raises(InputError, match=r"image '12.jpg'.*not a finite number"):
        read_annotations(path)


def test_limits_on_boxes_and_names(tmp_path):
    path = edit(
        samples.coco(tmp_path), lambda c: c.update(annotations=c["annotations"][:1] * 10_001)
    )
    with pytest.raises(InputError, match="limit of 10,000 boxes"):
        read_annotations(path)
    path = edit(
        samples.psg(tmp_path), lambda c: c["stuff_classes"].extend(map(str, range(200_000)))
    )
    with pytest.raises(InputError, match="limit of 200,000"):
        read_annotations(path)


def test_corners_in_a_coco_file_are_refused_until_the_order_is_given(tmp_path):
    def as_corners(content):
        for entry in content["annotations"]:
            x, y, width, height = entry["bbox"]
            entry["bbox"] = [x, y, x + width, y + height]
        content["images"][0].update(width=530, height=480)

    path = edit(samples.coco(tmp_path), as_corners)
    with pytest.raises(InputError, match=r"read as xywh, 3 of 5 boxes .* fit as xyxy.*--box-order"):
        read_annotations(path)
    assert triplets_by_image(read_annotations(path, box_order="xyxy")) == EXPECTED


def test_the_most_frequent_names_are_kept_and_the_rest_counted(tmp_path):
    annotations = read_annotations(samples.gqa(tmp_path), top_objects=2, top_predicates=1)
    assert [graph.triplets() for graph in annotations.graphs] == [[("person", "ride", "horse")]] * 2
    assert annotations.vocabulary.objects == ("horse", "person")
    assert "1 objects and 2 relations with rarer names are left out" in annotations.notes


def test_another_files_images_are_left_out(tmp_path):
    other = save(tmp_path / "test.jsonl", '{"file_name": "VG_100K/11.png"}')
    annotations = read_annotations(samples.regions(tmp_path), exclude=other)
    assert [graph.image_id for graph in annotations.graphs] == [12]


def test_cocos_two_names_for_a_photo_are_one(tmp_path):
    old = save(tmp_path / "old.jsonl", '{"file_name": "COCO_train2014_000000000165.jpg"}')
    new = save(
        tmp_path / "new.jsonl", '{"file_name": "000000000165.jpg"}\n{"file_name": "165.jpg"}'
    )
    assert [graph.file_name for graph in read_annotations(new, exclude=old).graphs] == ["165.jpg"]


def test_a_second_file_of_several_splits(tmp_path):
    path = samples.vg150(tmp_path, samples.vg150_arrays([11, 12], [0, 2]))
    assert [graph.image_id for graph in read_secondary(path, "train").graphs] == [11]
    with pytest.raises(InputError, match=r"--split .* in `sgg convert`"):
        read_annotations(samples.coco(tmp_path), exclude=path)


def test_problems_are_logged(tmp_path, caplog):
    read_annotations(edit(samples.coco(tmp_path), lambda c: c["annotations"].pop()))
    assert "1 dangling-end" in caplog.text
    assert "rel_annotations[3]" in caplog.text


def test_photos_are_found_despite_extension_and_case_but_never_borrowed(tmp_path):
    names = ["a.jpg", "B.JPG", "sub\\\\c.jpg", "d.jpg", "d.png", "other/a.jpg"]
    path = save(tmp_path / "x.jsonl", "\n".join(f'{{"file_name": "{name}"}}' for name in names))
    for name in ("a.gif", "a.txt", "b.jpg", "sub/c.jpg", "d.png"):
        save(tmp_path / "photos" / name, "")
    annotations = read_annotations(path, images=tmp_path / "photos")
    found = [annotations.image_path(graph) for graph in annotations.graphs]
    assert [entry and entry.name for entry in found] == [
        "a.gif",
        "b.jpg",
        "c.jpg",
        None,
        "d.png",
        None,
    ]


def test_reading_and_inspecting_import_no_torch(tmp_path):
    code = "import sys, sgg_plugin as s; s.inspect(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, samples.coco(tmp_path)], check=True)

import json

import numpy as np
import pytest
from PIL import Image

from sgg_plugin import inspect
from sgg_plugin.inspection.similar_names import similar_names
from tests.formats import samples
from tests.formats.samples import edit, save


def kinds_and_records(report):
    return {(problem.kind, problem.record) for problem in report.problems}


def test_a_clean_file(tmp_path):
    samples.photos(tmp_path)
    report = inspect(samples.coco(tmp_path))
    assert (report.images, report.photos, report.objects, report.relations) == (2, 2, 5, 4)
    assert list(report.predicate_counts.items()) == [("ride", 2), ("on", 1), ("wear", 1)]
    assert str(report).endswith("No problems")


def test_each_problem_is_listed_with_its_record(tmp_path):
    def spoil(content):
        objects, relations = content["annotations"], content["rel_annotations"]
        objects[1]["bbox"], objects[2]["bbox"] = [900, 10, 500, 10], [5, 5, 0, 9]
        objects.append(objects[0] | {"id": 1})
        relations += [
            relations[0],
            relations[0] | {"object_id": 110},
            relations[0] | {"object_id": 5},
        ]
        content["images"] += [{"id": n, "file_name": "gone.jpg"} for n in (1, 2)]
        content["categories"].append({"id": 7, "name": "Horses"})

    samples.photos(tmp_path)
    Image.new("RGB", (450, 512)).save(tmp_path / "12.jpg")
    assert kinds_and_records(inspect(edit(samples.coco(tmp_path), spoil))) == {
        ("dangling-end", "rel_annotations[6]"),
        ("outside-image", "image '11.jpg', object 1"),
        ("empty-box", "image '11.jpg', object 2"),
        ("repeated-object", "image '11.jpg', object 3"),
        ("repeated-relation", "image '11.jpg', relation 3"),
        ("self-relation", "image '11.jpg', relation 4"),
        ("missing-photo", "image 'gone.jpg'"),
        ("repeated-image", "image 'gone.jpg'"),
        ("wrong-size", "image '12.jpg'"),
        ("similar-names", "object name 'Horses'"),
    }


def test_what_reading_refuses_is_listed(tmp_path):
    line = {
        "file_name": "a.jpg",
        "objects": [{"label": "cat", "box": [50 + n, 60, 10, 10]} for n in range(3)],
        "relations": [{"subject": 0, "predicate": "on", "object": n} for n in (3, 1, 4)],
    }
    report = inspect(save(tmp_path / "a.jsonl", json.dumps(line)))
    fatal = [(problem.kind, problem.record) for problem in report.problems if problem.fatal]
    assert fatal == [("dangling-end", "line 1")] * 2 + [("box-order", "")]
    assert report.relations == 1


def test_absent_photos_are_one_problem(tmp_path):
    [problem] = inspect(samples.vrd(tmp_path)).problems
    assert (problem.kind, problem.count) == ("missing-photo", 2)
    assert str(tmp_path / "images") in problem.message


def test_similar_names():
    counts = {"person": 50, "horse": 40, "house": 30, "t-shirt": 9, "glass": 5, "t shirt": 3}
    counts |= {"persno": 1, "cat": 1, "car": 1, "lane 1": 1, "lane 2": 1}
    records = [problem.record for problem in similar_names(counts, "object")]
    assert records == ["object name 't shirt'", "object name 'persno'"]


def test_a_name_cannot_control_the_terminal(tmp_path):
    path = samples.jsonl(tmp_path)
    assert "\x1b" not in str(inspect(save(path, path.read_text().replace("hat", "\\u001b[2J"))))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "gif", "bmp", "tif", "jp2"])
def test_a_truncated_photo_is_found(suffix, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(whole := tmp_path / f"whole.{suffix}")
    (tmp_path / f"cut.{suffix}").write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 3])
    lines = [json.dumps({"file_name": f"{name}.{suffix}"}) for name in ("whole", "cut")]
    report = inspect(save(tmp_path / "a.jsonl", "\n".join(lines)))
    assert kinds_and_records(report) == {("unreadable-photo", f"image 'cut.{suffix}'")}
    assert report.annotations.unusable == {f"cut.{suffix}"}


def test_data_after_a_photos_end_is_no_fault(tmp_path):
    samples.photos(tmp_path)
    with (tmp_path / "11.jpg").open("ab") as photo:
        photo.write(b"a phone's video clip")
    assert inspect(samples.coco(tmp_path)).problems == []

from pathlib import Path

import pytest

from sgg_plugin.formats.image_names import ImageIndex, same_photo_key
from sgg_plugin.formats.photos import PhotoFinder


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


@pytest.mark.parametrize(
    ("files", "folders", "expected"),
    [
        (["p/a.png"], ["p"], {r"C:\Users\me\images\a.png": "p/a.png"}),
        (["p/A.JPG"], ["p"], {r"\\server\share\a.png": "p/A.JPG"}),
        (["images/a.png", "images/b.png"], ["images"],
         {r"C:\me\images\a.png": "images/a.png", "/home/me/data/b.png": "images/b.png"}),
        (["p/a.png"], ["p"], {r"..\images\a.png": "p/a.png"}),
        (["images/a.png"], ["images"], {r"images\a.png": "images/a.png"}),
        (["p/x/1.jpg", "p/y/1.jpg", "p/1.jpg"], ["p"],
         {r"C:\x\1.jpg": "p/x/1.jpg", r"C:\y\1.jpg": "p/y/1.jpg"}),
        (["x/1.jpg", "y/1.jpg"], ["x", "y"], {r"C:\y\1.jpg": "y/1.jpg"}),
        (["x/1.png", "y/1.png"], ["y", "x"], {"1.jpg": "y/1.png"}),
        (["p/img.v1.jpg"], ["p"], {"img.v1": "p/img.v1.jpg"}),
        # No name gets a photo that may be another's.
        (["p/1.jpg"], ["p"], {r"C:\x\1.jpg": None, r"C:\y\1.jpg": None}),
        (["x/1.jpg"], ["x"], {r"C:\x\1.jpg": "x/1.jpg", r"C:\y\1.jpg": None}),
        (["x/1.jpg", "x/2.jpg"], ["x"], {r"C:\x\2.jpg": "x/2.jpg", r"C:\y\1.jpg": None}),
        (["p/1.jpg"], ["p"], {"1.jpg": "p/1.jpg", r"C:\y\1.jpg": None}),
        (["x/1.jpg", "y/1.jpg"], ["x", "y"], {r"C:\z\1.jpg": None}),
        (["train/1.jpg"], ["train"], {"test/1.jpg": None}),
        (["p/a.gif", "p/a.png"], ["p"], {"a.jpg": None}),
        (["p/a.png"], ["p"], {"a.jpg": None, "a.gif": None}),
        (["p/a.jpg", "p/b/c.jpg"], ["p"], {"a.mp4": None, "b.jpg": None}),
    ],
)  # fmt: skip
def test_a_name_finds_its_own_photo_or_none(files, folders, expected):
    touch(files)
    finder = PhotoFinder(map(Path, folders), expected)
    assert {name: finder.find(name) for name in expected} == {
        name: path and Path(path).absolute() for name, path in expected.items()
    }


@pytest.mark.parametrize(
    ("inputs", "other_files", "names", "expected"),
    [
        (["train/1.jpg"], ["test/1.jpg"], ["test/1.jpg"], {}),
        (["train/1.jpg"], [], ["test/1.jpg", "train/2.jpg"], {}),
        (["train/1.jpg"], [], ["test/1.jpg", "train/1.png"], {"train/1.png": [0]}),
        (["copy/1.jpg"], [], ["test/1.jpg"], {"test/1.jpg": [0]}),
        (["copy/1.jpg"], ["1.jpg"], ["1.jpg"], {"1.jpg": [0]}),
        (["p/a.jpg"], [], [r"C:\me\images\a.png"], {r"C:\me\images\a.png": [0]}),
        (["p/c/x.jpg"], [], ["a/x.jpg"], {}),
        (["p/a.gif"], [], ["a.jpg", "a.png"], {}),
        (["p/a.png", "p/a.jpg"], [], ["a.jpg"], {"a.jpg": [1]}),
        (["p/a/z.jpg", "p/b/z.jpg"], [], ["z.jpg"], {"z.jpg": [0, 1]}),
        (["p/z.jpg", "./z.jpg"], [], ["z.jpg"], {"z.jpg": [1]}),
        (["p/COCO_val2014_000000000042.jpg", "p/043.jpg"], [], ["42"], {"42": [0]}),
        (["p/Clip.mp4"], [], ["clip.avi"], {"clip.avi": [0]}),
    ],
)
def test_the_users_photos_get_their_own_names(inputs, other_files, names, expected):
    touch(inputs + other_files)
    photos = [(Path(path), path.partition("/")[2]) for path in inputs]
    assert PhotoFinder([Path()], names).assign(photos) == expected


def test_many_folders_with_one_file_name():
    index = ImageIndex(f"clips/{number}/frame.jpg" for number in range(20_000))
    assert [index.find(f"{number}/frame.jpg") for number in range(20_000)] == list(range(20_000))


@pytest.mark.parametrize(
    ("name", "key"),
    [
        (r"C:\val\COCO_val2014_000000000042.JPG", "000000000042"),
        ("VG_100K/Straße.v2.png", "strasse.v2"),
        ("clip.mp4", "clip.mp4"),
        ("a/.jpg", ".jpg"),
    ],
)
def test_the_key_that_held_out_splits_are_drawn_from(name, key):
    assert same_photo_key(name) == key

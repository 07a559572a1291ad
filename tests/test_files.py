import json
import os
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from PIL import Image

from sgg_plugin.files import MANIFEST_FILE, OutputError, Outputs


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text="new", producer="test", folder=".", **options):
    with Outputs(folder, producer, **options).writing(name) as scratch:
        scratch.write_text(text)


def test_a_producer_replaces_its_own_unchanged_file_also_after_a_move():
    write("a/x.txt", "first", folder="a")
    os.rename("a", "b")
    write("b/x.txt", "second", folder="b")
    assert Path("b/x.txt").read_text() == "second"


@pytest.mark.parametrize("history", ["foreign", "edited", "another producer"])
def test_any_other_file_needs_overwrite(history):
    if history != "foreign":
        write("x.txt", "mine" if history != "edited" else "ours", producer=history)
    Path("x.txt").write_text("mine")
    producer = "edited" if history == "edited" else "test"
    with pytest.raises(OutputError, match="--overwrite"):
        write("x.txt", producer=producer)
    assert Path("x.txt").read_text() == "mine"
    write("x.txt", producer=producer, overwrite=True)
    assert Path("x.txt").read_text() == "new"


@pytest.mark.parametrize("spelling", ["d/x", "d/../d/x", "soft", "hard", "linked/x"])
@pytest.mark.parametrize("is_swapped", [False, True])
def test_an_input_is_never_replaced(spelling, is_swapped):
    write("d/x", "input")
    os.symlink("d/x", "soft")
    os.link("d/x", "hard")
    os.symlink("d", "linked")
    source, target = (spelling, "d/x") if is_swapped else ("d/x", spelling)
    with pytest.raises(OutputError, match="is an input"):
        write(target, inputs=[source], overwrite=True)
    assert Path(spelling).read_text() == "input"


def test_an_input_folder_protects_its_photos_only():
    for _ in range(2):
        with Outputs("d", "test", ["d"]).writing("d/drawing.jpg") as scratch:
            Image.new("L", (4, 4)).save(scratch)
    Figure((1, 1)).savefig("d/chart.png")
    Path("d/notes.txt").write_text("mine")
    for name in ("d/chart.png", "d/notes.txt"):
        write(name, inputs=["d"], overwrite=True)
    Image.new("L", (4, 4)).save("d/photo.png")
    with pytest.raises(OutputError, match="is an input"):
        write("d/photo.png", inputs=["d"], overwrite=True)


def test_a_link_is_never_replaced():
    Path("target").write_text("mine")
    os.symlink("target", "link")
    with pytest.raises(OutputError, match="not a plain file"):
        write("link", overwrite=True)


def test_a_file_that_appears_during_the_work_is_kept():
    with pytest.raises(OutputError), Outputs(".", "test").writing("x") as scratch:
        scratch.write_text("new")
        Path("x").write_text("mine")
    assert os.listdir() == ["x"] and Path("x").read_text() == "mine"


def test_only_listed_and_unchanged_files_are_deleted():
    for name in ("own", "deep/er/own", "edited", "input"):
        write(f"d/{name}", folder="d")
    write("d/other", producer="other", folder="d")
    Outputs("d", "test").record("d/log", growing=True)
    for name in ("d/edited", "d/foreign", "d/log", "outside"):
        Path(name).write_text("mine")
    with open(f"d/{MANIFEST_FILE}", "a") as manifest:
        manifest.write(f'\n{json.dumps(["test", "../outside", "*"])}\n["test", "fore')
    outputs = Outputs("d", "test", ["d/input"], overwrite=True)
    outputs.delete([*outputs.paths(), Path("d/foreign"), Path("outside")])
    assert set(os.listdir("d")) == {MANIFEST_FILE, "edited", "input", "other", "foreign"}
    assert Path("outside").exists() and Outputs("d", "other").owns("d/other")
    Path("d/log").write_text("mine")
    assert not Outputs("d", "test").owns("d/log")


def test_a_folder_has_one_run_at_a_time():
    with Outputs("d", "a").locked(), pytest.raises(OutputError, match="another run"):
        Outputs("d", "b").locked().__enter__()
    with Outputs("d", "b").locked():
        pass

"""A folder of results beside the user's own files, and through moves and upgrades."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from sgg_plugin import SggError
from sgg_plugin.cli import main
from sgg_plugin.formats.lines import read_lines, write_lines
from sgg_plugin.prediction import predict_to_folder, run_record, view
from tests.conftest import ROOT
from tests.graphs import make_graph, riders

RELEASED = ROOT / "tests/stored/results_v1.zip"  # by release 0.1.0; its picture is shrunk


def names(folder="out"):
    return [graph.file_name for graph in read_lines(Path(folder, "graphs.jsonl"))]


def contents(*paths):
    return {path: Path(path).read_bytes() for path in paths}


def write_foreign(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"the user's {path.name}")
    return contents(*paths)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_photo_in_pictures_is_not_replaced_by_its_drawing(run, photo, overwrite):
    run(photo("c.jpg"), ".")
    before = contents(photo("pictures/mine.jpg"), "graphs.jsonl")
    with pytest.raises(SggError, match="holds inputs"):
        run("pictures", ".", pictures=True, overwrite=overwrite)
    assert contents(*before) == before
    assert run("pictures", ".", overwrite=overwrite).written == 1
    assert Path("pictures/mine.jpg").read_bytes() == next(iter(before.values()))


@pytest.mark.parametrize("is_rerun", [False, True])
def test_a_foreign_file_at_a_pictures_place_stops_the_run_at_once(run, photo, is_rerun):
    photos = [photo("a.jpg"), photo("b.jpg")]
    if is_rerun:
        run(photos)
    before = write_foreign("out/pictures/b.jpg")
    with pytest.raises(SggError, match=r"b.jpg: the file exists"):
        run(photos, pictures=True, overwrite=not is_rerun)
    assert contents(*before) == before and os.listdir("out/pictures") == ["b.jpg"]


@pytest.mark.parametrize("overwrite", [False, True])
def test_other_settings_after_a_run_without_graphs_delete_nothing(run, photo, overwrite):
    Path("bad.jpg").touch()
    assert run("bad.jpg", ".").skipped
    before = write_foreign("pictures/p.jpg", "features/f.npz", "diagrams/d.svg", "index.html")
    assert run(photo("a.jpg"), ".", top_k=2, pictures=True, overwrite=overwrite).written == 1
    assert contents(*before) == before


@pytest.mark.parametrize("name", ["graphs.jsonl", "index.html"])
def test_foreign_graphs_and_pages_are_kept(run, photo, name):
    Path("bad.jpg").touch()
    run("bad.jpg", "used")
    for folder in ("new", "used"):
        before = write_foreign(f"{folder}/{name}")
        with pytest.raises(SggError, match=f"{name}: the file exists"):
            run(
                photo("a.jpg"),
                folder,
                html=True,
                overwrite=(folder, name) != ("used", "index.html"),
            )
        assert contents(*before) == before


@pytest.mark.parametrize("overwrite", [False, True])
def test_graphs_put_in_an_emptied_folder_are_kept(run, photo, overwrite):
    run(photo("a.jpg"))
    Path("out/sgg-run.json").unlink()
    before = write_foreign("out/graphs.jsonl")
    with pytest.raises(SggError, match="the file exists"):
        run("a.jpg", overwrite=overwrite)
    assert contents(*before) == before


def test_overwrite_deletes_its_own_unchanged_files_only(run, photo, video):
    run([photo("a.jpg"), photo("b.jpg"), video], pictures=True, features=True, html=True, every=5)
    before = write_foreign("out/pictures/b.jpg", "out/features/notes.txt")
    before |= contents("out/pictures/a.jpg")
    run("out/pictures/a.jpg", overwrite=True)
    assert contents(*before) == before
    remaining = {str(path) for path in Path("out").rglob("[!.]*") if path.is_file()}
    assert remaining == {*before, "out/graphs.jsonl", "out/sgg-run.json"}


def test_its_own_graphs_are_safe_as_boxes(run, photo):
    run(photo("a.jpg"))
    before = contents("out/graphs.jsonl")
    with pytest.raises(SggError, match="is an input"):
        run("a.jpg", boxes="out/graphs.jsonl", overwrite=True)
    assert contents(*before) == before


def test_the_users_photos_beside_the_drawings_are_inputs(run, photo):
    run(photo("in/a.jpg"), "in", pictures=True)
    photo("in/pictures/mine.jpg")
    run("in", "other")
    assert names("other") == ["a.jpg", "pictures/mine.jpg"]


def test_a_changed_photo_loses_its_old_picture(run, photo):
    run(photo("a.jpg"), pictures=True)
    run(photo("a.jpg", 1, (50, 50)))
    assert not Path("out/pictures/a.jpg").exists()


def test_other_text_in_place_of_the_graphs_is_not_taken_for_half_a_line(run, photo):
    run(photo("a.jpg"))
    before = write_foreign("out/graphs.jsonl")
    with pytest.raises(SggError, match="line 1"):
        run("a.jpg")
    assert contents(*before) == before


def test_an_edited_last_line_without_its_newline_is_kept(run, photo):
    run(photo("a.jpg"))
    path = Path("out/graphs.jsonl")
    edited = json.dumps(json.loads(path.read_text()) | {"image_id": "checked"})
    path.write_text(edited)
    run(["a.jpg", photo("b.jpg")])
    assert path.read_text().splitlines()[0] == edited and names() == ["a.jpg", "b.jpg"]


def test_corrected_graphs_are_not_predicted_again(run, photo):
    run([photo("a.jpg"), photo("b.jpg")])
    run([photo("a.jpg", 1, (50, 50)), "b.jpg"], features=True)  # its own lines may be dropped
    path = Path("out/graphs.jsonl")
    path.write_text(path.read_text().replace('"label":"', '"label":"corrected ', 1))
    before = contents(path)
    with pytest.raises(SggError, match="has been edited"):
        run(["a.jpg", "b.jpg"], diagram="dot")
    assert contents(path) == before


@pytest.mark.parametrize(
    ("move", "inputs", "output", "written"),
    [
        (lambda: os.rename("old", "new"), "new/in", "new/out", 0),
        (lambda: os.symlink("old", "new"), "new/in", "new/out", 0),
        (lambda: os.rename("old/in", "photos"), "photos", "old/out", 0),
        (lambda: os.rename("old/out", "results"), "old/in", "results", 0),
        (lambda: shutil.copytree("old", "new"), "new/in", "new/out", 0),
        (lambda: shutil.copytree("old", "new"), "old/in", "new/out", 0),
        (lambda: shutil.copytree("old", "new", copy_function=shutil.copy), "new/in", "new/out", 2),
    ],
    ids=["project", "link", "photos", "results", "copy", "copy, old photos", "copy, new times"],
)
def test_a_move_adds_no_line(run, photo, move, inputs, output, written):
    photo("old/in/a.jpg", 1), photo("old/in/b/a.jpg", 2)
    run("old/in", "old/out")
    move()
    assert run(inputs, output).written == written
    assert names(output) == ["a.jpg", "b/a.jpg"]


def test_the_page_finds_photos_that_moved_with_the_results(run, photo):
    run(photo("old/in/a.jpg"), "old/out")
    os.rename("old", "new")
    assert "data:image/jpeg" in view("new/out").read_text()


def test_another_photo_of_a_deleted_ones_name_keeps_its_result(run, photo):
    run(photo("first/x.bmp", 1))
    photo("second/x.bmp", 2)
    shutil.rmtree("first")
    run("second")
    assert names() == ["x.bmp", "second/x.bmp"]


def test_results_of_other_code_are_not_reused(run, photo, monkeypatch):
    monkeypatch.setattr(run_record, "_PACKAGE", Path("package"))
    write_foreign("package/modeling/scorer.py", "package/cli/view.py")
    run(photo("a.jpg"))
    Path("package/cli/view.py").write_text("upgraded")
    assert run("a.jpg").reused == 1
    Path("package/modeling/scorer.py").write_text("upgraded")
    with pytest.raises(SggError, match=r"other settings \(version\)"):
        run("a.jpg")


def test_a_trusted_class_is_needed_and_counts_as_code(run, prior, monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", list(sys.path))
    code = "from sgg_plugin.modeling import GivenBoxes\nclass Mine(GivenBoxes): pass\n"
    Path("my_detectors.py").write_text(code)
    config = shutil.copytree(prior, Path("model")) / "config.yaml"
    config.write_text(
        config.read_text().replace("sgg_plugin.modeling.GivenBoxes", "my_detectors.Mine")
    )
    write_lines([make_graph([("person", [0, 0, 9, 9]), ("horse", [0, 5, 9, 20])])], "boxes.jsonl")
    command = ["predict", "--boxes", "boxes.jsonl", "--model", "model", "--output", "out"]
    trust = ["--trust", "my_detectors.Mine", "--trust", "sgg_plugin.Vocabulary"]
    assert main(command) == 1 and "--trust my_detectors.Mine" in capsys.readouterr().err
    assert main(command + trust) == 0 and "person - " in capsys.readouterr().out
    assert main(["export", "model", "scorer.onnx", *trust]) == 0
    Path("my_detectors.py").write_text(f"{code}# edited")
    assert main(command + trust) == 1 and "settings (version)" in capsys.readouterr().err


def test_a_released_folder_opens_and_is_overwritten_but_not_reused(run, photo, caplog):
    shutil.unpack_archive(RELEASED, "out")
    photo("scene.png")
    assert "data:image/jpeg" in view("out", "page.html", images=["."]).read_text()
    before = write_foreign("out/pictures/mine.jpg", "out/notes.txt")
    with pytest.raises(SggError, match=r"other settings \(version"):
        run("scene.png")
    assert run("scene.png", pictures=True, overwrite=True).written == 1
    assert contents(*before) == before and names() == ["scene.png"]
    picture = "pictures/scene.png.jpg"
    assert Path("out", picture).read_bytes() != zipfile.Path(RELEASED, picture).read_bytes()
    assert "Kept 3 files" in caplog.text


def test_a_released_folders_drawings_are_no_inputs(run, photo):
    shutil.unpack_archive(RELEASED, "in/out")
    run(photo("in/a.jpg").parent)
    assert names() == ["a.jpg"]


def test_view_replaces_the_users_page_only_on_request(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_lines([riders()], "graphs.jsonl")
    page = "<p>Mine</p>"
    Path("page.html").write_text(page, encoding="utf-8")
    command = ["view", "graphs.jsonl", "--output", "page.html"]
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err
    assert Path("page.html").read_text(encoding="utf-8") == page
    assert main([*command, "--overwrite"]) == main(command) == 0
    assert "<p>Mine</p>" not in Path("page.html").read_text(encoding="utf-8")


def test_view_never_replaces_its_input(tmp_path):
    write_lines([riders()], tmp_path / "graphs.jsonl")
    (tmp_path / "index.html").hardlink_to(tmp_path / "graphs.jsonl")
    with pytest.raises(SggError, match="is an input"):
        view(tmp_path, overwrite=True)


def test_a_default_folder_with_a_file_in_the_way_is_numbered(prior, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines([riders(file_name="a.jpg")], "boxes.jsonl")
    before = write_foreign("output/predictions/diagrams/a.dot")
    summary = predict_to_folder(boxes="boxes.jsonl", model=prior, diagram="dot")
    assert summary.folder.name == "predictions-2" and contents(*before) == before

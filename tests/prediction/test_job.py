import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from sgg_plugin import SggError
from sgg_plugin.cli import main
from sgg_plugin.formats.lines import read_lines, write_lines
from sgg_plugin.prediction import view
from tests.graphs import make_graph, riders
from tests.tiny_models import random_model


@pytest.fixture
def photos(photo):
    return [photo(f"in/{seed}.jpg", seed, (64, 48)) for seed in range(5)]


def names(folder="out"):
    return [graph.file_name for graph in read_lines(Path(folder, "graphs.jsonl"))]


def files(folder):
    paths = (path.relative_to(folder) for path in Path(folder).rglob("[!.]*") if path.is_file())
    return sorted(map(str, paths))


def test_every_output_of_photos_that_share_a_name(run, photo):
    paths = [photo("a/x.jpg", 1), photo("b/x.jpg", 2), photo("b/x.png", 3)]
    run([*paths, "b"], pictures=True, diagram="dot", features=True, html=True)
    assert names() == ["a/x.jpg", "b/x.jpg", "b/x.png"]
    assert files("out/pictures") == ["a/x.jpg", "b/x.jpg", "b/x.png.jpg"]
    assert files("out/diagrams") == ["a/x.dot", "b/x.dot", "b/x.png.dot"]
    assert np.load("out/features/a/x.npz")["relations"].shape == (3, 16)
    assert Path("out/index.html").read_text().count("data:image/jpeg") == 3


def test_a_later_run_adds_a_photo_with_a_name_that_is_taken(run, photo):
    first, second = photo("a/x.jpg", 1), photo("b/x.jpg", 2)
    run(first), run(second)
    assert run([first, second]).written == 0
    assert names() == ["x.jpg", "b/x.jpg"]


def test_an_interrupted_run_continues_to_the_same_file(run, photos, video):
    def interrupt(graph):
        if graph.frame == 2:
            assert len(names()) >= 8  # written as they came
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(["in", video], on_graph=interrupt)
    before = len(names())
    with open("out/graphs.jsonl", "a") as file:
        file.write('{"file_name": "half a li')
    summary = run(["in", video])
    assert (summary.reused, summary.written) == (before, 12 - before) and before < 12
    run(["in", video], "whole")
    assert Path("out/graphs.jsonl").read_bytes() == Path("whole/graphs.jsonl").read_bytes()


def test_a_changed_photo_and_a_missing_picture_are_redone(run, photos, photo, caplog):
    run(photos[:3], pictures=True)
    photo("in/0.jpg", 9, (80, 80))
    os.remove("out/pictures/1.jpg")
    assert run(photos[:3], pictures=True).written == 2
    assert [(graph.file_name, graph.width) for graph in read_lines("out/graphs.jsonl")] == [
        ("2.jpg", 64),
        ("0.jpg", 80),
        ("1.jpg", 64),
    ]
    assert "changed, such as 0.jpg" in caplog.text


def test_other_settings_never_mix_with_earlier_results(run, photos, tmp_path):
    run(photos[0], diagram="dot")
    before = Path("out/graphs.jsonl").read_bytes()
    other_model = random_model(tmp_path / "other", seed=1)
    for key, value in dict(top_k=2, predicates="on", model=other_model, every=2).items():
        with pytest.raises(SggError, match=rf"other settings \({key}\)"):
            run(**{key: value})
    with pytest.raises(SggError, match="closed vocabulary"):
        run(predicates="typo", overwrite=True)
    assert Path("out/graphs.jsonl").read_bytes() == before
    run(photos[1], top_k=2, overwrite=True)
    assert (names(), files("out")) == (["1.jpg"], ["graphs.jsonl", "sgg-run.json"])


def test_the_default_folder_is_numbered_for_other_settings(run, photos):
    folders = [run(photos[0], None, top_k=top_k).folder.name for top_k in (1, 2, 1)]
    assert folders == ["predictions", "predictions-2", "predictions"]


def test_files_that_are_not_ours_are_never_replaced(run, photo):
    mine = photo("out/pictures/x.jpg")
    with pytest.raises(SggError, match="it holds inputs"):
        run(mine, pictures=True, overwrite=True)
    assert files("out") == ["pictures/x.jpg"]


def test_two_runs_cannot_share_a_folder(run, photos):
    with pytest.raises(SggError, match="another run"):
        run(photos[0], on_graph=lambda graph: run(photos[1]))


def test_results_inside_the_input_are_not_taken_for_photos(run, photo):
    photo("in/x.jpg")
    run("in", "in/out", pictures=True)
    assert run("in", "in/out", pictures=True).written == 0


def test_odd_names_stay_inside_the_folder(run, prior, photo, tmp_path):
    odd = ["../../up.jpg", "/root.jpg", "x" * 300, "a", "a.jpg"]
    write_lines([riders(file_name=name) for name in odd], "b.jsonl")
    run((), model=prior, boxes="b.jsonl", diagram="dot")
    assert len(files("out/diagrams")) == 5 and names() == odd
    path = photo(os.fsdecode(b"caf\xe9.jpg"))
    assert [run(path, "other").written for _ in range(2)] == [1, 0]


def test_the_page_shows_a_videos_frames(run, video):
    run(video, every=3)
    page = view("out").read_text()
    assert page.count("data:image/jpeg") == 3 and "clip.avi, frame 6" in page


def test_the_command_names_what_it_skips_and_fails(detecting, photo, tmp_path, capsys, caplog):
    photo("in/good.jpg")
    for name in ("bad.jpg", "bad.mp4"):
        (tmp_path / "in" / name).write_text("not a picture")
    arguments = [tmp_path / "in", "--model", detecting, "--output", tmp_path / "out"]
    assert main(["predict", *map(str, arguments)]) == 1
    assert capsys.readouterr().out == "good.jpg\n  no objects found\n"
    assert "bad.jpg: not an image" in caplog.text and "bad.mp4: not a video" in caplog.text
    assert files(tmp_path / "out/pictures") == ["good.jpg"]


def test_annotations_without_photos_are_predicted_scored_and_shown(run, prior, capsys):
    objects = [("person", [0, 0, 9, 9]), ("horse", [0, 5, 20, 20])]
    truth = [make_graph(objects, [(0, word, 1)], f"{word}.jpg") for word in ("near", "ride")]
    write_lines(truth, "truth.jsonl")
    options = f"--boxes truth.jsonl --model {prior} --top-k 100 --min-score 0 --output out"
    assert main(["predict", *options.split()]) == 0
    assert main(["view", "out", "--truth", "truth.jsonl"]) == 0
    assert '"truth":{' in Path("out/index.html").read_text()
    capsys.readouterr()
    assert main(["evaluate", "truth.jsonl", "out/graphs.jsonl", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["R@50"] == 50


def test_torchrun_shares_the_files(run, detecting, photos):
    run(photos[0])
    Path("in/bad.jpg").touch()
    launcher = "torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    command = f"predict in --output out --model {detecting} --min-score 0 --top-k 3 --no-pictures"
    finished = subprocess.run(
        [sys.executable, "-m", *launcher.split(), "--tee=1", "-m", "sgg_plugin", *command.split()],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert finished.returncode == 1 and "Skipped inputs: 1" in finished.stderr
    shares = [[n for n in range(5) if f"{rank}]:{n}.jpg" in finished.stdout] for rank in (0, 1)]
    assert shares == [[0, 1, 3], [2, 4]]
    assert sorted(names()) == [path.name for path in photos]


def test_no_line_of_the_command_holds_a_terminal_escape(run, detecting, photo, capsys):
    name = "\x1b[2Ja\x1b]0;title\x07"
    photo(f"{name}.jpg")
    assert main(["predict", f"{name}.jpg", "--model", str(detecting), "--output", name]) == 0
    assert main(["view", name]) == 0
    assert main(["predict", f"{name}.png"]) == 1
    with pytest.raises(SystemExit):
        main(["predict", f"--{name}"])
    text = "".join(capsys.readouterr())
    assert all(part in text for part in ("Picture:", "index.html", "No such", "unrecognized"))
    assert text.replace("\n", "").isprintable()


def test_logged_warnings_hold_no_terminal_escape(tmp_path):
    path = tmp_path / "\x1b[2J.jsonl"
    path.write_text('{"file_name": "a.jpg"}\n' * 5001)
    command = [sys.executable, "-m", "sgg_plugin", "view", path]
    errors = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "first 5,000 images of  [2J.jsonl" in errors

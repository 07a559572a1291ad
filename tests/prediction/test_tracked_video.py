"""Tracked videos through `Predictor` and the command, and the examples of docs/video.md."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import av
import networkx
import numpy as np
import pytest
import skimage.data

import sgg_plugin
from sgg_plugin import Predictor, SggError, convert, predict_to_folder, to_dict
from sgg_plugin.cli import main
from sgg_plugin.formats.lines import read_lines, write_lines
from sgg_plugin.prediction.video import default_step, read_frames
from sgg_plugin.visualization import instance_names, to_networkx
from tests.browsers import Tab, start_chromium
from tests.conftest import ROOT
from tests.graphs import make_graph
from tests.tiny_videos import ColourDetector, colour_model, scenery, with_boxes, write_video

TRUST = "--trust tests.tiny_videos.ColourDetector"
SPANS = ["person 1 ride horse 1, 0.0 to 3.0 s", "person 2 ride horse 1, 2.0 to 8.5 s"]


def scene(number):
    """A horse, a person up to frame 6, and from frame 4 another who walks."""
    first = [("person", [10, 10, 40, 70])] * (number <= 6)
    second = [("person", [280 - 4 * number, 10, 310 - 4 * number, 70])] * (number >= 4)
    return [("horse", [100, 100, 180, 150]), *first, *second]


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    return dict(model=colour_model(tmp_path_factory.mktemp("m") / "m"), trusted=[ColourDetector])


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video("a.mp4", (with_boxes(scenery(320, 160), scene(n)) for n in range(18)), rate=2)


@pytest.fixture
def run(options):
    def run(inputs="a.mp4", output="out", **others):
        return predict_to_folder(inputs, output, **options | dict(pictures=False) | others)

    return run


@pytest.fixture
def model_passes(monkeypatch):
    passes, forward = [], ColourDetector.forward
    monkeypatch.setattr(ColourDetector, "forward", lambda *x: passes.append(1) or forward(*x))
    return passes


def test_the_command_prints_and_writes_spans_that_find_agrees_with(options, capsys):
    assert (
        main(f"predict a.mp4 --output out --model {options['model']} {TRUST} --html".split()) == 0
    )
    printed = capsys.readouterr()
    assert "a.mp4, frame 17, at 8.50 s\n  0.65  person 2 - ride - horse 1\n" in printed.out
    assert printed.out.endswith("\n  ".join(["a.mp4, spans", *SPANS]) + "\n")
    assert "out/spans.csv" in printed.err and "out/annotated/a.mp4" in printed.err
    rows = list(csv.DictReader(Path("out/spans.csv").read_text("utf-8-sig").splitlines()))
    assert main(["find", "out", "person ride *", "--json"]) == 0
    matches = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert sorted([*match["seconds"], match["text"].split(" - ")[0]] for match in matches) == [
        [float(row["start_seconds"]), float(row["end_seconds"]), row["subject"]] for row in rows
    ]
    last_entry = Path("out/index.html").read_text().rpartition("at 8.50 s")[2]
    assert '"name":"person 2"' in last_entry and '"name":"person 1"' not in last_entry
    assert len(os.listdir("out/pictures/a.mp4")) == 18


def test_python_gives_the_commands_graphs_and_videos_share_no_tracks(run, options):
    os.link("a.mp4", "b.mp4")
    assert list(map(str, run(["a.mp4", "b.mp4"], batch_size=4).spans)) == SPANS * 2
    graphs = sgg_plugin.predict(["a.mp4", "b.mp4"], **options)
    assert list(map(to_dict, graphs)) == list(map(to_dict, read_lines("out/graphs.jsonl")))
    assert graphs[0].object_fields == graphs[18].object_fields


@pytest.mark.parametrize("features", [False, True])
def test_an_interrupted_run_continues_without_repeating_the_model(run, model_passes, features):
    def interrupt(graph):
        if graph.frame == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(on_graph=interrupt, features=features)
    assert 3 < len(model_passes) < 18
    summary = run(features=features)
    assert len(model_passes) == 18 and summary.reused >= 3 and summary.written > 0
    assert run(features=features).written == 0 and len(model_passes) == 18
    run(output="whole", features=features)
    for name in ("graphs.jsonl", "spans.csv", *["features/a.mp4/000005.npz"] * features):
        assert Path("out", name).read_bytes() == Path("whole", name).read_bytes()
    if features:
        graph = list(read_lines("out/graphs.jsonl"))[5]
        arrays = np.load("out/features/a.mp4/000005.npz")
        assert (len(arrays["objects"]), len(arrays["relations"])) == (3, len(graph.pairs)) == (3, 2)


def test_lost_files_are_made_again_and_a_changed_video_starts_afresh(run, model_passes):
    run(diagram="dot")
    os.remove("out/diagrams/a.mp4/000017.dot")
    Path("out/rankings/a.mp4/000003.npz").write_text("damaged")
    with pytest.raises(SggError, match=r"000003\.npz"):
        run(diagram="dot")
    os.remove("out/rankings/a.mp4/000003.npz")
    assert run(diagram="dot", video=True).written == 1 and len(model_passes) == 20
    assert "person 2" in Path("out/diagrams/a.mp4/000017.dot").read_text()
    write_video("a.mp4", [scenery(320, 160)] * 3)
    assert run().spans == [] and not os.path.exists("out/annotated/a.mp4")
    assert [graph.labels for graph in read_lines("out/graphs.jsonl")] == [[]] * 3


@pytest.mark.parametrize("name", ["spans.csv", "annotated/a.mp4"])
def test_the_users_files_stop_the_run_before_the_model(run, model_passes, name):
    os.makedirs("out/annotated")
    Path("out", name).write_text("mine")
    with pytest.raises(SggError, match="the file exists"):
        run(video=True)
    assert Path("out", name).read_text() == "mine" and not model_passes


def test_a_truncated_video_keeps_its_results_and_its_error(run):
    frames = (with_boxes(scenery(320, 160), scene(n)) for n in range(18))
    whole = Path(write_video("b.mkv", frames, rate=2)).read_bytes()
    Path("b.mkv").write_bytes(whole[: len(whole) * 9 // 10])
    for _ in range(2):
        summary = run("b.mkv", video=True)
        assert "cut short" in str(summary.skipped[0]) and summary.spans
        assert summary.videos == [Path("out/annotated/b.mkv.mp4")]


def test_the_annotated_video_has_the_sources_times_and_moves_its_boxes(run):
    times = [0, 0.1, 0.2, 0.3, 0.4, 0.7, 0.8, 1.5, 1.6]
    walk = [[("person", [20 + 8 * n, 40, 80 + 8 * n, 120])] for n in range(9)]
    write_video("b.mp4", (with_boxes(scenery(400, 160), x) for x in walk), times=times)
    [path] = run("b.mp4", video=True, every=4).videos
    frames = list(read_frames(path, lambda number: True))
    assert [frame.seconds for frame in frames] == times
    # Frame 2 has no graph. At twice the size, its box's left side is at 72, in the first colour.
    row = np.asarray(frames[2].photo, int)[160]
    assert abs(np.abs(row - (255, 210, 63)).sum(axis=1).argmin() - 72) <= 2
    with av.open(str(path)) as container:
        decoder = container.streams.video[0].codec_context
        assert (decoder.name, decoder.pix_fmt) == ("h264", "yuv420p")


def test_a_browser_plays_the_annotated_video(run):
    [path] = run(video=True).videos
    Path("page.html").write_text(f'<video id="clip" src="{path}" muted autoplay></video>')
    with start_chromium() as driver:
        tab = Tab(driver, 1280, 720)
        tab.open(Path("page.html").absolute().as_uri())
        tab.until(lambda: tab.run("return clip.error || clip.currentTime > 0"))
        assert tab.run("return [clip.error, clip.duration, clip.videoWidth]") == [None, 9, 1240]


def test_tracks_survive_conversion_and_tables(run):
    run()
    for name in ("a.csv", "a.tsv", "a.jsonl"):
        assert convert("out/graphs.jsonl", name).losses == {}
        assert list(map(str, sgg_plugin.relation_spans(name))) == SPANS
    assert sgg_plugin.relation_spans("a.csv") == sgg_plugin.relation_spans("out")
    assert convert("out/graphs.jsonl", "a.graphml").losses == {}
    objects, relations = sgg_plugin.to_pandas("out")
    nodes = networkx.read_graphml("a.graphml").nodes.values()
    assert [node["track_id"] for node in nodes] == objects.track_id.tolist()
    assert set(zip(relations.subject_track_id, relations.object_track_id, strict=True)) == {
        (2, 1),
        (3, 1),
    }
    *_, last = read_lines("out/graphs.jsonl")
    assert {track_id for _, track_id in to_networkx(last).nodes("track_id")} == {1, 3}


def test_given_boxes_are_tracked_unchanged_and_given_ids_are_kept(run):
    graphs = [make_graph(scene(n), file_name="a.mp4", frame=n) for n in range(18)]
    write_lines(graphs, "boxes.jsonl")
    assert list(map(str, run(boxes="boxes.jsonl").spans)) == SPANS
    for graph, result in zip(graphs, read_lines("out/graphs.jsonl"), strict=True):
        assert (result.labels, result.boxes.tolist()) == (graph.labels, graph.boxes.tolist())
    fields = {"track_id": [7, "=ann"]}
    write_lines([replace(graph, object_fields=fields) for graph in graphs[:3]], "boxes.jsonl")
    [span] = run(output="own", boxes="boxes.jsonl", video=True).spans
    assert str(span) == "person =ann ride horse 7, 0.0 to 1.0 s"
    assert "'=ann" in Path("own/spans.csv").read_text()


@pytest.mark.parametrize(
    ("rate", "count", "step"), [(30, 400, 10), (25, 400, 8), (30, 90, 3), (30, 20, 1), (2, 99, 1)]
)
def test_the_default_step(rate, count, step):
    assert default_step(write_video(Path("b.mp4"), [scenery(16, 16)] * count, rate)) == step


def test_without_tracking_each_frame_stands_alone(run, options, monkeypatch, caplog):
    caplog.handler.setLevel("WARNING")  # an earlier training leaves fvcore logging at INFO
    write_video("b.mp4", [with_boxes(scenery(320, 160), scene(0))] * 60, rate=30)
    assert len(Predictor(**options)("b.mp4")) == 30
    assert len(Predictor(**options)("b.mp4", every=20)) == 3
    plain, untracked = Predictor(**options, min_score=0), Predictor(**options, tracking=False)
    monkeypatch.setitem(sys.modules, "trackers", None)
    for predictor in (plain, untracked, Predictor(**options)):
        assert not caplog.text
        graphs = predictor("b.mp4")
        assert len(graphs) == 60 and instance_names(graphs[0]) == ["horse", "person"]
    assert '".[video]"' in caplog.text
    assert run(tracking=False, video=True).spans_file is None and not os.path.exists(
        "out/annotated"
    )


def test_torchrun_gives_each_video_its_spans_and_annotated_copy(options):
    os.link("a.mp4", "b.mp4")
    launcher = "torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    command = f"sgg_plugin predict a.mp4 b.mp4 --output out --model {options['model']} {TRUST}"
    words = f"-m {launcher} -m {command} --no-pictures --video".split()
    path = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": path}
    printed = subprocess.check_output(
        [sys.executable, *words], env=environment, text=True, timeout=300
    )
    assert [printed.count(span) for span in SPANS] == [2, 2]
    assert sorted(os.listdir("out/annotated")) == ["a.mp4", "b.mp4"]


def test_a_photo_does_not_import_the_tracker():
    script = "import sys, sgg_plugin.prediction; assert not {'trackers', 'av'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_slow_pan_over_a_still_keeps_every_id_and_relation():
    still = skimage.data.coffee()
    write_video("pan.mp4", (still[:, 4 * n : 4 * n + 560] for n in range(7)), rate=3)
    graphs = sgg_plugin.predict("pan.mp4")
    assert len({frozenset(graph.object_fields["track_id"]) for graph in graphs}) == 1
    spans = sgg_plugin.relation_spans(graphs)
    assert {(span.start_seconds, span.end_seconds) for span in spans} == {(0, 2)}
    assert "cup 1 on saucer 1, 0.0 to 2.0 s" in map(str, spans)


def test_the_page(options, monkeypatch):
    os.rename("a.mp4", "clip.mp4")
    load = Predictor.__init__
    monkeypatch.setattr(
        Predictor, "__init__", lambda self, **kwargs: load(self, **kwargs | options)
    )
    page, names = (ROOT / "docs/video.md").read_text(), {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            assert all(main(shlex.split(line)[1:]) == 0 for line in code.splitlines())
    assert str(names["span"]) == SPANS[-1]

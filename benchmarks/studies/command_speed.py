"""Times the commands and their Python calls on large inputs, without a real model.

python -m benchmarks.studies.command_speed [video] [search] [page] [table] [annotations] [training]

By default the first four run, on generated files. The others need DETECTRON2_DATASETS.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image

from benchmarks.generated_graphs import generate
from sgg_plugin.formats.lines import write_lines

ROOT = Path(__file__).parents[2]
SGG = sys.executable, "-m", "sgg_plugin"
# A child's own peak. What wait4 reports is at least this process's size at the fork.
PRINT_PEAK = (
    "import atexit, re, sys; atexit.register(lambda: print("
    "re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1], file=sys.stderr))"
)


def seconds(*command):
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def python(title, code):
    """Print what the code costs in a new process, with its start-up."""
    command = [sys.executable, "-c", f"{PRINT_PEAK}; import sgg_plugin; {code}"]
    start = os.times()
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    spent = os.times_result(np.subtract(os.times(), start))
    if done.returncode:
        sys.exit(done.stderr.decode())
    cpu, peak = spent.children_user + spent.children_system, int(done.stderr.split()[-1]) / 1e6
    print(f"{title}: {spent.elapsed:.1f} s, {cpu:.1f} s of CPU, {peak:.2f} GB", flush=True)


def sgg(title, *arguments):
    words = list(map(str, arguments))
    python(f"sgg {words[0]}, {title}", f"from sgg_plugin.cli import main; sys.exit(main({words}))")


def video(scratch, minutes=10):
    """640 x 360 at 30 frames a second: a swaying camera, 12 moving objects and 12 relations."""
    from tests.tiny_videos import colour_model, scenery, with_boxes, write_video

    world, labels = scenery(720, 360), ["person", "horse", "tree"] * 3 + ["person", "tree", "tree"]

    def frame(phase):
        places = [
            (40 + 150 * (n % 4) + round(30 * np.sin(phase + n)), 20 + 115 * (n // 4))
            for n in range(len(labels))
        ]
        objects = [
            (label, (x, y, x + 60, y + 90)) for label, (x, y) in zip(labels, places, strict=True)
        ]
        left = round(40 + 40 * np.sin(phase))
        return with_boxes(world[:, left : left + 640], objects)

    loop = write_video(scratch / "loop.mp4", map(frame, np.arange(300) * np.pi / 150), rate=30)
    path, model = str(scratch / "clip.mp4"), str(colour_model(scratch / "model"))
    with av.open(path, "w") as output:
        for start in range(0, 60 * minutes, 10):
            with av.open(str(loop)) as source:
                stream = (
                    output.streams[0]
                    if start
                    else output.add_stream_from_template(source.streams[0])
                )
                for packet in (packet for packet in source.demux() if packet.size):
                    packet.pts = packet.dts = packet.pts + int(start / packet.time_base)
                    packet.stream = stream
                    output.mux(packet)
    trusted, title = "tests.tiny_videos.ColourDetector", f"{minutes} minutes of video"
    python(
        f"predict, {title}", f"sgg_plugin.predict({path!r}, model={model!r}, trusted=[{trusted!r}])"
    )
    sgg(title, "predict", path, "--model", model, "--trust", trusted, "--output", scratch / "out")


def many_graphs(scratch):
    """A file of 100,000 graphs of 12 objects and 8 relations."""
    if not (path := scratch / "graphs.jsonl").exists():
        graphs = cycle(graph for _, graph in generate(1000, box_count=12, triplet_count=8))
        named = (replace(graph, file_name=f"{n}.jpg") for n, graph in enumerate(graphs))
        write_lines(islice(named, 100_000), path)
    return str(path)


def search(scratch):
    path = many_graphs(scratch)
    for title, query in ("few", "thing 5 rel 3 *"), ("four in five", "thing 0 not rel 0 thing 1"):
        sgg(f"100,000 graphs, {title} match", "find", path, query)
        python(f"find, 100,000 graphs, {title} match", f"sgg_plugin.find({path!r}, {query!r})")


def page(scratch):
    from skimage.data import coffee

    path, photos = many_graphs(scratch), scratch / "photos"
    photos.mkdir()
    Image.fromarray(coffee()).resize((800, 600)).save(scratch / "photo.jpg")
    for number in range(100_000):
        (photos / f"{number}.jpg").symlink_to(scratch / "photo.jpg")
    sgg("100,000 graphs", "view", path, "--images", photos)
    python("view, 100,000 graphs without photos", f"sgg_plugin.view({path!r})")


def table(scratch):
    """Ten models' 150 triplets for each of 2,645 images, a tenth of VG150's test set."""
    truth, predictions = zip(*generate(2645), strict=True)
    write_lines(truth, truth_file := str(scratch / "truth.jsonl"))
    models = {f"model{number}": str(scratch / f"{number}.jsonl") for number in range(10)}
    for number, path in enumerate(models.values()):
        random = np.random.default_rng(number)
        write_lines(
            (replace(x, relation_scores=random.random(150).round(6)) for x in predictions), path
        )
    sgg("ten models", "evaluate", truth_file, *models.values(), "--table", scratch / "table.md")
    python("evaluate_models, ten models", f"sgg_plugin.evaluate_models({truth_file!r}, {models})")


def annotations(scratch):
    data = Path(os.environ["DETECTRON2_DATASETS"])
    small, large = data / "vcoco/test.json", data / "vrd/annotations_train.json"
    lines = [["--help"]]
    for path in (small, large):
        converted = scratch / f"{path.stem}.jsonl"
        lines += [["inspect", path], ["convert", path, converted], ["evaluate", path, converted]]
    for line in lines:
        times = []
        for _ in range(3):
            if line[0] == "convert":
                line[2].unlink(missing_ok=True)
            times.append(seconds(*SGG, *line))
        print(f"sgg {' '.join(Path(word).name for word in line[:2])}: {min(times):.2f} s")


def training(scratch):
    for config in ("quick/reldn.py", "vrd/reldn_geometry.py"):
        output = scratch / Path(config).stem
        script = ROOT / "tools/lazyconfig_train_net.py", "--config-file", ROOT / "configs" / config
        settings = "train.max_iter=100", "train.log_period=20", f"train.output_dir={output}"
        seconds(sys.executable, *script, *settings)
        rows = map(json.loads, (output / "metrics.json").read_text().splitlines())
        steps, waits = zip(
            *((row["time"], row["data_time"]) for row in rows if "time" in row), strict=True
        )
        share = median(waits) / median(steps)
        print(
            f"{config}: {median(steps) * 1e3:.0f} ms an iteration, {share:.0%} of it loading data"
        )


if __name__ == "__main__":
    studies = {x.__name__: x for x in (video, search, page, table, annotations, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", choices=list(studies))
    with TemporaryDirectory() as folder:
        for name in parser.parse_args().studies or list(studies)[:4]:
            studies[name](Path(folder))

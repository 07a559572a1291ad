"""Times prediction with the default model, through each interface.

python -m benchmarks.studies.prediction_speed PHOTOS [warm] [cold] [folder] [video] [page]
"""

import argparse
import resource
import subprocess
import sys
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from sgg_plugin import Predictor
from sgg_plugin.formats.lines import write_lines
from sgg_plugin.images import load_photo
from sgg_plugin.visualization import draw_graph
from tests.browsers import Tab, start_chromium


def command(*arguments):
    """The seconds that an `sgg` command takes."""
    start = time.perf_counter()
    program = [sys.executable, "-m", "sgg_plugin", *map(str, arguments)]
    subprocess.run(program, check=True, capture_output=True)
    return time.perf_counter() - start


def linked(photos, count, folder):
    folder.mkdir()
    for number, photo in enumerate(islice(cycle(photos), count)):
        (folder / f"{number}.jpg").symlink_to(photo.resolve())
    return folder


def warm(photos, scratch):
    """A photo's time in a loaded `Predictor`, and that of its picture."""
    for name, options in [("short graph", {}), ("ranking", dict(top_k=100, min_score=0))]:
        predictor, marks = Predictor(**options), []
        predictor(photos[-1])
        for photo in photos[:: len(photos) // 20][:20]:
            marks.append(time.perf_counter())
            graph = predictor(photo)
            marks.append(time.perf_counter())
            draw_graph(photo, graph).save(scratch / "picture.jpg")
            marks.append(time.perf_counter())
        predicting, drawing = np.diff(np.reshape(marks, (-1, 3))).T
        print(f"{name}: {predicting.mean():.2f} s, drawing {np.median(drawing) * 1e3:.0f} ms")


def cold(photos, scratch):
    seconds = min(command("predict", photos[0], "--output", scratch / str(run)) for run in range(2))
    print(f"one photo, from the command's start: {seconds:.1f} s")


def folder(photos, scratch):
    arguments = "predict", linked(photos, 200, scratch / "in"), "--output", scratch / "out"
    seconds, again = command(*arguments), command(*arguments)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"200 photos: {seconds:.0f} s, peak {peak:.1f} GB; when already done: {again:.1f} s")


def video(photos, scratch):
    path, size = scratch / "clip.mp4", (1280, 720)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), 30, size)
    for photo in photos[:20]:
        frame = cv2.cvtColor(np.asarray(load_photo(photo).resize(size)), cv2.COLOR_RGB2BGR)
        for _ in range(30):
            writer.write(frame)
    writer.release()
    seconds = command("predict", path, "--every", 30, "--output", scratch / "out")
    print(f"20 s of 720p video, a frame a second: {seconds:.1f} s")


def page(photos, scratch):
    photos = photos[:: len(photos) // 10][:10]
    graphs = zip(range(1000), cycle(Predictor(top_k=100, min_score=0)(photos)))
    lines, path = scratch / "graphs.jsonl", scratch / "page.html"
    write_lines((replace(graph, file_name=f"{number}.jpg") for number, graph in graphs), lines)
    images = linked(photos, 1000, scratch / "in")
    writing = command("view", lines, "--images", images, "--output", path)
    with start_chromium() as driver:
        tab = Tab(driver, 1280, 720)
        start = time.perf_counter()
        tab.open(path.as_uri())
        tab.settle()
        opened = time.perf_counter()
        tab.run("subject.value = 'person'; subject.dispatchEvent(new Event('input'))")
        tab.settle()
        print(
            f"page of 1,000 images with up to 100 triplets: written in {writing:.1f} s, "
            f"{path.stat().st_size / 1e6:.0f} MB, opens in {opened - start:.1f} s, "
            f"searches in {time.perf_counter() - opened:.2f} s"
        )


if __name__ == "__main__":
    studies = {study.__name__: study for study in (warm, cold, folder, video, page)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder with at least 20 JPEG files")
    parser.add_argument("studies", nargs="*", choices=list(studies))
    arguments = parser.parse_args()
    for chosen in arguments.studies or studies:
        with TemporaryDirectory() as scratch:
            studies[chosen](sorted(arguments.photos.rglob("*.jpg")), Path(scratch))

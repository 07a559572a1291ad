"""Times prediction with the default model, through each interface.

python -m benchmarks.studies.prediction_speed PHOTOS [commands] [warm] [names] [boxes] [page]
"""

import argparse
import os
import subprocess
import sys
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from torchvision.models import ResNet18_Weights

from sgg_plugin import Predictor, SceneGraph
from sgg_plugin.formats.lines import write_lines
from sgg_plugin.images import load_photo
from sgg_plugin.visualization import draw_graph
from tests.browsers import Tab, start_chromium

ROOT, RELEASE = Path(__file__).parents[2], "6a57604"


def command(*arguments, checkout=ROOT, **environment):
    """The seconds that an `sgg` command takes."""
    environment = os.environ | environment | {"PYTHONPATH": str(checkout / "projects")}
    program = [sys.executable, "-m", "sgg_plugin", *map(str, arguments)]
    return seconds(subprocess.run, program, check=True, capture_output=True, env=environment)


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def linked(photos, count, folder):
    folder.mkdir()
    for number, photo in enumerate(islice(cycle(photos), count)):
        (folder / f"{number}{photo.suffix}").symlink_to(photo.resolve())
    return folder


def commands(photos, scratch):
    """In turn with the first release, whose smaller model it takes from git."""
    archive = subprocess.check_output(["git", "archive", RELEASE, "projects"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
    for count, runs in (1, 4), (60, 2):
        arguments = "predict", linked(photos, count, scratch / str(count)), "--output"
        times = [
            command(*arguments, scratch / f"{count}-{run}-{checkout.name}", checkout=checkout)
            for run in range(runs)
            for checkout in (ROOT, scratch)
        ]
        now, before = np.reshape(times, (-1, 2)).min(axis=0)
        print(f"{count} with pictures: {now:.1f} s, {now / before:.2f} of 0.1.0's {before:.1f} s")


def warm(photos, scratch):
    """A photo's time in a loaded `Predictor`, and that of its picture."""
    predictor, times = Predictor(), []
    predictor(photos[-1])
    for photo in photos[:: len(photos) // 20][:20]:
        start, graph = time.perf_counter(), predictor(photo)
        times.append([time.perf_counter() - start, seconds(draw_graph, photo, graph)])
    predicting, drawing = np.median(times, axis=0)
    print(f"a photo in a loaded Predictor: {predicting:.2f} s, drawing {drawing:.2f} s")


def names(photos, scratch):
    """ImageNet's 1,000 classes, first with none of their vectors stored."""
    words = sorted({name.lower() for name in ResNet18_Weights.DEFAULT.meta["categories"]})
    (path := scratch / "names.txt").write_text("\n".join(words))
    store = dict(HF_ASSETS_CACHE=str(scratch / "store"))
    first, again = (
        command("predict", photos[0], "--objects", path, "--output", scratch / run, **store)
        for run in "ab"
    )
    predictor = Predictor(objects=words)
    predictor(photos[:10])
    later = seconds(predictor, photos[10:20]) / 10
    print(
        f"{len(words)} names: {first:.1f} s, again {again:.1f} s; in Python {later:.2f} s a photo"
    )


def boxes(photos, scratch):
    """1,000 labelled boxes on one photo, which make 999,000 pairs."""
    predictor, random, size = Predictor(), np.random.default_rng(0), load_photo(photos[0]).size
    starts, sides = random.random((1000, 2)) * 0.8, random.uniform(0.02, 0.2, (1000, 2))
    labels = random.choice(predictor.vocabulary.objects, 1000).tolist()
    corners = np.hstack([starts, starts + sides]) * np.tile(size, 2)
    graph = SceneGraph(photos[0].name, *size, corners, labels)
    write_lines([graph], path := scratch / "boxes.jsonl")
    whole = command("predict", photos[0], "--boxes", path, "--output", scratch / "out")
    predictor(photos[0], graph.select_objects(np.arange(10)))
    print(f"1,000 boxes: {whole:.1f} s; in Python {seconds(predictor, photos[0], graph):.1f} s")


def page(photos, scratch):
    photos = photos[:: len(photos) // 10][:10]
    graphs = zip(range(1000), cycle(Predictor(top_k=100, min_score=0)(photos)), cycle(photos))
    lines, path = scratch / "graphs.jsonl", scratch / "page.html"
    named = (replace(graph, file_name=f"{n}{photo.suffix}") for n, graph, photo in graphs)
    write_lines(named, lines)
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
    studies = {study.__name__: study for study in (commands, warm, names, boxes, page)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photos", type=Path, help="a folder with at least 60 photos, and nothing else"
    )
    parser.add_argument("studies", nargs="*", choices=list(studies))
    arguments = parser.parse_args()
    for chosen in arguments.studies or studies:
        with TemporaryDirectory() as scratch:
            studies[chosen](sorted(arguments.photos.iterdir()), Path(scratch))

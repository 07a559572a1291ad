"""The whole `sgg evaluate` command beside `json.loads`, on files the size of VG150's test set.

python benchmarks/studies/evaluator_scale.py [--images 2645 26446] [--protocols standard vrd]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks.generated_graphs import generate
from sgg_plugin.formats.lines import encode_line


def write_files(files: list[Path], images: int, boxes: int, triplets: int) -> None:
    with files[0].open("wb") as truth, files[1].open("wb") as predictions:
        for true, predicted in generate(images, boxes, triplets):
            truth.write(encode_line(true))
            predictions.write(encode_line(predicted))


def parsing_seconds(files: list[Path]) -> float:
    """Nothing is kept, which is the quickest way to parse."""
    start = time.perf_counter()
    for file in files:
        with file.open() as lines:
            for line in lines:
                json.loads(line)
    return time.perf_counter() - start


def command_cost(files: list[Path], protocol: str) -> tuple[float, float]:
    """Seconds, and peak megabytes on Linux."""
    command = [sys.executable, "-m", "sgg_plugin", "evaluate", *files, "--protocol", protocol]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("the command failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs="+", default=[2_645, 26_446])
    parser.add_argument("--boxes", type=int, default=80, help="predicted in each image")
    parser.add_argument("--triplets", type=int, default=150, help="predicted in each image")
    parser.add_argument("--protocols", nargs="+", default=["standard"])
    arguments = parser.parse_args()

    rows = []
    with TemporaryDirectory() as folder:
        files = [Path(folder, "truth.jsonl"), Path(folder, "predictions.jsonl")]
        for images in arguments.images:
            write_files(files, images, arguments.boxes, arguments.triplets)
            parsing = parsing_seconds(files)
            for protocol in arguments.protocols:
                seconds, megabytes = command_cost(files, protocol)
                rows.append([images, protocol, seconds, parsing, seconds / parsing, megabytes])
    print(
        tabulate(rows, ["images", "protocol", "s", "json.loads s", "ratio", "MB"], floatfmt=".2f")
    )


if __name__ == "__main__":
    main()

"""Times the commands that need no model, and training iterations, from a user's shell.

DETECTRON2_DATASETS=... python benchmarks/studies/command_speed.py
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

ROOT, DATA = Path(__file__).parents[2], Path(os.environ["DETECTRON2_DATASETS"])


def seconds(*command):
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def commands(scratch):
    sgg = Path(sys.executable).with_name("sgg")
    small, large = DATA / "vcoco/test.json", DATA / "vrd/annotations_train.json"
    lines = [["--help"]]
    for path in (small, large):
        converted = scratch / f"{path.stem}.jsonl"
        lines += [["inspect", path], ["convert", path, converted], ["evaluate", path, converted]]
    for line in lines:
        times = []
        for _ in range(3):
            if line[0] == "convert":
                line[2].unlink(missing_ok=True)
            times.append(seconds(sgg, *line))
        print(f"sgg {' '.join(Path(word).name for word in line[:2])}: {min(times):.2f} s")


def iterations(scratch):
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
    with TemporaryDirectory() as folder:
        commands(Path(folder))
        iterations(Path(folder))

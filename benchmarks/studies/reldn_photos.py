"""RelDN on VRD's photos, whole and without each of its parts.

    python benchmarks/studies/reldn_photos.py [--validation] [key=value ...]

Figures are under the `reldn` protocol. Each difference is to the complete model, with the 95%
interval of a paired bootstrap over the photos. --validation trains on four fifths of the training
file and scores the rest.
"""

import argparse
import sys
from pathlib import Path

from detectron2.config import instantiate
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks.frozen_training import build, fit, predict, remember_detections, use_validation
from sgg_plugin import compare
from sgg_plugin.data import load_annotations
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.structures import to_scene_graph

CONFIG = Path(__file__).parents[2] / "configs/vrd_photos/reldn.py"
NO_PIXELS = ["model.visual=False", "model.skip=False"]
VARIANTS = {
    "Complete": [],
    "No frequency prior": ["model.semantic=False"],
    "No spatial module": ["model.spatial=False"],
    "No visual module": ["model.visual=False"],
    "No skip connections": ["model.skip=False"],
    "No visual module or skips": NO_PIXELS,
    "No contrastive losses": ["model.contrastive=null"],
    "The prior alone, untrained": [
        *NO_PIXELS,
        "model.spatial=False",
        "train.max_iter=1",
        "optimizer.lr=0",
    ],
}
TASKS = ("sgdet", "predcls")


def configure(overrides, validation):
    config = load_config(CONFIG, [f"model.tasks=[{','.join(TASKS)}]", *overrides])
    return use_validation(config) if validation else config


def trained_graphs(config, detector):
    """Each task's predictions for the test photos."""
    # Built whole, as by the training script: a new detector draws random numbers before the scorer.
    model = build(config)
    model.detector.detect = detector.detect
    results = predict(config, fit(config, model))
    return [
        [to_scene_graph(x, [output, *output["other_tasks"]][index]) for x, output in results]
        for index in range(len(TASKS))
    ]


def table(config, runs):
    truth, rows = load_annotations(config.dataloader.test.dataset.names), []
    for name, graphs in runs.items():
        row = {"Model": name}
        for task, complete, variant in zip(TASKS, runs["Complete"], graphs, strict=True):
            figures = compare(truth, complete, variant, "reldn", task=task, ks=[20, 50, 100])
            for k in (20, 100, 50) if task == "sgdet" else (50,):
                row[f"{task} R@{k}"] = (recall := figures.differences[f"rel-R@{k}/k=1"]).second
            change = f"{recall.difference:+.1f} ({recall.low:+.1f} to {recall.high:+.1f})"
            row[f"{task} R@50, difference"] = "" if variant is complete else change
        rows.append(row)
    return tabulate(rows, "keys", "github", floatfmt=".1f")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()

    config = configure(arguments.overrides, arguments.validation)
    names = instantiate(config.model.vocabulary).objects
    detector = remember_detections(instantiate(config.model.detector), names)
    runs = {
        name: trained_graphs(
            configure(arguments.overrides + changes, arguments.validation), detector
        )
        for name, changes in VARIANTS.items()
    }
    print(table(config, runs))


if __name__ == "__main__":
    main()

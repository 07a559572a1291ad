"""What each of the prompts' shortcuts saves in time and costs in recall.

    python benchmarks/studies/prompt_shortcuts.py CONFIG [key=value ...] [--mosaics]

It evaluates the model in `train.output_dir` on the config's test set. With --mosaics it first
fine-tunes the config there, on scenes of 50 boxes and 50 predicates, and tests on such scenes.
Times are this process's CPU time in the model, and every row starts with an empty text cache.
"""

import argparse
import sys
import time
from pathlib import Path

import torch
from detectron2.config import instantiate
from detectron2.utils.env import seed_all_rng
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks.mosaics import register_mosaics
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.engine.training import train
from sgg_plugin.evaluation import SceneGraphEvaluator
from sgg_plugin.limits import MAX_SCORED_BOXES
from sgg_plugin.modeling.weights import load_weights


@torch.no_grad()
def measure(model, config):
    evaluator, seconds = SceneGraphEvaluator(instantiate(config.dataloader.test.dataset.names)), []
    model.scorer.encoders.text.clear_cache()
    for batch in instantiate(config.dataloader.test):
        start = time.process_time()
        outputs = model(batch)
        seconds.append(time.process_time() - start)
        evaluator.process(batch, outputs)
    figures = {
        f"{task} R@{k}": metrics[f"R@{k}"]
        for task, metrics in evaluator.evaluate().items()
        for k in (20, 50, 100)
    }
    return figures | {"ms an image": 1000 * sum(seconds) / len(seconds)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--mosaics", action="store_true")
    parser.add_argument("--max-pairs", type=int, nargs="+", default=[200, 100, 50, 25])
    arguments = parser.parse_intermixed_args()

    config = load_config(arguments.config, arguments.overrides)
    folder = Path(config.train.output_dir).resolve()
    if arguments.mosaics:
        config.dataloader.train.dataset.names = register_mosaics(folder / "train", 0, 400)
        config.dataloader.test.dataset.names = register_mosaics(folder / "test", 2, 50)
        config.dataloader.train.total_batch_size, config.model.tasks = 2, ["predcls"]
        seed_all_rng(0)
        train(config)
    model = instantiate(config.model).to(config.train.device).eval()
    load_weights(model, folder / "model")
    model.scorer.encoders.text.encode(["load"])

    image, table = model.scorer.encoders.image, []
    settings = [(max_pairs, image.context) for max_pairs in (None, *arguments.max_pairs)]
    for max_pairs, context in [*settings, (model.scorer.max_pairs, MAX_SCORED_BOXES)]:
        model.scorer.max_pairs, image.context = max_pairs, context
        row = {"max_pairs": max_pairs or "all", "context": context} | measure(model, config)
        table.append(row)
        print(row, file=sys.stderr)
    print(tabulate(table, headers="keys", tablefmt="github", floatfmt=".1f"))


if __name__ == "__main__":
    main()

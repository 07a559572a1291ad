"""What pre-training adds on novel classes of the synthetic set.

    python benchmarks/studies/prompt_pretraining.py OUTPUT [--seeds 0 1 2]

Each seed runs the quick pre-training, then fine-tunes each prompt from its checkpoint, from random
weights, and from its checkpoint with two predicates withheld in place of three shapes. The figures
are R@20 on the test split. A run that OUTPUT already holds is not repeated.
"""

import argparse
import json
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from detectron2.utils.env import seed_all_rng
from tabulate import tabulate

from sgg_plugin.data import among_novel
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.engine.training import evaluate, train

CONFIGS = Path(__file__).parents[2] / "configs/quick"
STARTS = {
    "pre-trained": [],
    "random": ["train.init_checkpoint=''"],
    "pre-trained, two predicates withheld": [
        "dataloader.novel.objects=[]",
        "dataloader.novel.predicates=['below','wired to']",
        "model.tasks=[predcls]",
    ],
}
COLUMNS = {
    "PredCls": "predcls/R@20",
    "base": "predcls/base-R@20",
    "novel objects": "predcls/novel-objects-R@20",
    "both ends novel": "among-novel/R@20",
    "novel predicates": "predcls/novel-predicates-R@20",
    "SGCls, novel objects": "sgcls/novel-objects-R@20",
    "SGDet, novel objects": "sgdet/novel-objects-R@20",
}


def run(name, folder, seed, overrides):
    """Train and evaluate, and return the metrics."""
    result = folder / "result.json"
    if not result.exists():
        config = load_config(CONFIGS / f"{name}.py", [f"train.output_dir={folder}", *overrides])
        folder.mkdir(parents=True, exist_ok=True)
        seed_all_rng(seed)
        model = train(config)
        metrics = json.loads((folder / "metrics.json").read_text().splitlines()[-1])
        if "novel" in config.dataloader and config.dataloader.novel.objects:
            tested, model.tasks = config.dataloader.test.dataset, ["predcls"]
            tested.names = among_novel(tested.names, config.dataloader.novel.objects)
            config.train.output_dir = str(folder / "zero_shot")
            metrics["among-novel/R@20"] = evaluate(config, model)["predcls"]["R@20"]
        result.write_text(json.dumps(metrics))
    return json.loads(result.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()

    runs = defaultdict(list)
    for (number, start), prompt, seed in product(
        enumerate(STARTS), ("hard", "soft"), arguments.seeds
    ):
        pretrained = arguments.output / f"pretrain_{seed}"
        run("vrm_pretrain", pretrained, seed, [])
        overrides = [f"train.init_checkpoint={pretrained}/model_final.pth", *STARTS[start]]
        folder = arguments.output / f"{prompt}_{number}_{seed}"
        runs[prompt, start].append(run(f"prompt_{prompt}", folder, seed, overrides))

    table = []
    for (prompt, start), results in runs.items():
        row = {"Prompt": prompt, "Start": start}
        for column, key in COLUMNS.items():
            values = [metrics[key] for metrics in results if key in metrics]
            row[column] = f"{np.mean(values):.1f} ± {np.std(values):.1f}" if values else ""
        table.append(row)
    print(tabulate(table, headers="keys", tablefmt="github"))


if __name__ == "__main__":
    main()

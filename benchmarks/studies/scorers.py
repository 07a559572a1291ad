"""The scorers and the long-tail remedies on VRD's photos, all on one frozen detector.

DETECTRON2_DATASETS=... python benchmarks/studies/scorers.py [key=value ...]
"""

import argparse
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from detectron2.utils.env import seed_all_rng

from sgg_plugin.engine.overrides import load_config
from sgg_plugin.engine.training import evaluate, train
from sgg_plugin.layers.fingerprint import tensor_digest
from sgg_plugin.modeling import OpenVocabularyDetector
from sgg_plugin.modeling.detectors.cache import join_outputs

CONFIGS = Path(__file__).parents[2] / "configs/vrd_photos"
COLUMNS = [(task, key) for task in ("predcls", "sgcls", "sgdet") for key in ("R@50", "mR@50")]
SUM = "model.scorer.fusion=sum"

# A row has a config, its overrides, and the settings of inference.
TABLES = {
    "scorers": {
        "Frequency prior": ("frequency", "", {}),
        "RelDN": ("reldn_baseline", "", {}),
        "IMP": ("imp", "", {}),
        "Motifs": ("motifs", "", {}),
        "Transformer": ("transformer", "", {}),
        "VCTree": ("vctree", "", {}),
        "PE-Net": ("penet", "", {}),
    },
    "remedies": {
        "Motifs": ("motifs", "", {}),
        "+ logit adjustment, tau=0.5": ("motifs", "", {"tau": 0.5}),
        "+ logit adjustment, balance=1": ("motifs", "", {"balance": 1.0}),
        "+ re-weighting": ("motifs", "model.long_tail.reweighting=1", {}),
        "+ bi-level resampling": ("motifs", "dataloader.train.dataset.resample_below=0.1", {}),
        "+ TDE": ("motifs", "", {"tde": True}),
        "Motifs, sum fusion": ("motifs", SUM, {}),
        "Motifs, sum fusion + TDE": ("motifs", SUM, {"tde": True}),
    },
}


class RememberingDetector(OpenVocabularyDetector):
    """Detects once in each photo, for all the models. That takes 1 GB."""

    outputs = {}  # noqa: RUF012

    def detect(self, images, names, targets=None):
        keys = [tensor_digest([image[:, ::8, ::8]], repr(names)) for image in images]
        for key, image in zip(keys, images, strict=True):
            if key not in self.outputs:
                self.outputs[key] = super().detect([image], names)
        return join_outputs([self.outputs[key] for key in keys])


def configured(name, overrides, folder):
    config = load_config(CONFIGS / f"{name}.py", [*overrides.split(), f"train.output_dir={folder}"])
    config.model.detector._target_ = RememberingDetector
    config.dataloader.evaluator = config.dataloader.evaluator.evaluators[0]
    config.dataloader.evaluator.output_dir = None
    return config


@cache
def trained(name, overrides):
    with TemporaryDirectory() as folder:
        config = configured(name, overrides, folder)
        del config.dataloader.evaluator
        seed_all_rng(config.train.seed)
        return train(config)


@cache
def figures(name, overrides, tde=False, tau=0.0, balance=0.0):
    model = trained(name, overrides)
    model.scorer.tde, model.long_tail.tau, model.long_tail.balance = tde, tau, balance
    results = evaluate(configured(name, overrides, "unused"), model)
    return [f"{results[task][key]:.1f}" for task, key in COLUMNS]


def print_table(rows, common_overrides):
    print("| |", " | ".join(map(" ".join, COLUMNS)), "|")
    for title, (name, overrides, settings) in rows.items():
        cells = figures(name, f"{common_overrides} {overrides}", **settings)
        print("|", " | ".join([title, *cells]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("overrides", nargs="*", help="for every config, as key=value")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    for table in arguments.tables:
        print_table(TABLES[table], " ".join(arguments.overrides))

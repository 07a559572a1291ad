"""What RelDN's visual module and contrastive losses do on the synthetic set, in PredCls.

python benchmarks/studies/reldn_ablation.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from detectron2.config import LazyCall as L
from detectron2.config import instantiate
from detectron2.utils.env import seed_all_rng
from tabulate import tabulate

from sgg_plugin.data import load_annotations, synthetic
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.engine.training import train
from sgg_plugin.graph.boxes import iou
from sgg_plugin.modeling import GivenBoxes
from sgg_plugin.structures import to_scene_graph

CONFIG = Path(__file__).parents[2] / "configs/quick/reldn.py"
VARIANTS = {
    "complete": {},
    "no contrastive losses": {"contrastive": None},
    "no visual module or skips": {"visual": False, "skip": False},
}
COLUMNS = ["pixel predicates", "geometry predicates", "right crowd member", "crowd margin"]


def trained_graphs(changes, seed, iterations=400):
    """The test set's predictions of the quick config's relation model, on true boxes."""
    config = load_config(CONFIG)
    model = config.model
    if changes.get("visual", True):
        model.detector = L(GivenBoxes)(backbone=model.detector.rcnn.backbone)
    else:
        model.detector = L(GivenBoxes)()
    model.update(tasks=["predcls"], **changes)
    del config.dataloader.evaluator
    with TemporaryDirectory() as folder:
        config.train.update(max_iter=iterations, output_dir=folder)
        seed_all_rng(seed)
        model = train(config).eval()
    with torch.no_grad():
        loader = instantiate(config.dataloader.test)
        return [to_scene_graph(batch[0], model(batch)[0]) for batch in loader]


def figures(graphs):
    """`COLUMNS` in percent: top-1 accuracy twice; how often a picker's strongest partner in the
    crowd is a right one; and that partner's lead in score over the strongest wrong one."""
    columns = [], [], [], []
    for truth, graph in zip(load_annotations("synthetic_test").graphs, graphs, strict=True):
        best = {}
        for row in reversed(range(len(graph.predicates))):
            best[tuple(graph.pairs[row])] = graph.predicates[row], graph.relation_scores[row]
        for (subject, object_), predicate in zip(truth.pairs, truth.predicates, strict=True):
            if predicate != synthetic.CROWD_PREDICATE:
                by_geometry = predicate in synthetic.GEOMETRY_PREDICATES
                columns[by_geometry].append(best[subject, object_][0] == predicate)
                continue
            overlap = iou(truth.boxes, truth.boxes[object_])
            right, wrong = (
                [best[subject, member][1] for member in np.flatnonzero(members)]
                for members in (overlap >= 0.5, (overlap > 0) & (overlap < 0.5))
            )
            if wrong:
                columns[2].append(max(right) > max(wrong))
                columns[3].append(max(right) - max(wrong))
    return [100 * np.mean(column) for column in columns]


if __name__ == "__main__":
    rows = []
    for name, changes in VARIANTS.items():
        runs = np.array([figures(trained_graphs(changes, seed)) for seed in range(3)])
        rows.append(
            [name, *(f"{column.mean():.1f} ± {column.std(ddof=1):.1f}" for column in runs.T)]
        )
    print(tabulate(rows, ["model", *COLUMNS], tablefmt="github"))

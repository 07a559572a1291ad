"""What the relation head and learned duplicate removal each add on the synthetic set.

    python benchmarks/studies/relation_ablation.py OUTPUT [--seeds 0 1 2] [key=value ...]

Each seed trains `configs/quick/relation_rcnn.py` twice: as it is, and with a plain box head and no
duplicate removal. The first model is scored with NMS as well as with learned removal. Each model's
NMS threshold is the one with the best AP on the validation split; the figures are of the test
split. A model that OUTPUT already holds is not trained again.
"""

import argparse
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import LazyConfig, instantiate
from tabulate import tabulate
from torchvision.ops import batched_nms, box_iou

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks import box_ap
from sgg_plugin.data import load_annotations
from sgg_plugin.data.synthetic import CONTEXT_CLASSES, VOCABULARY

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "configs/quick/relation_rcnn.py"
PLAIN = ["model.roi_heads.box_head.num_relations=[0,0]", "model.roi_heads.duplicate_removal=null"]
NMS_THRESHOLDS = (0.3, 0.4, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)
CROWD_IOU = 0.25


def train(folder, overrides):
    """The config and the trained model."""
    weights = folder / "model_final.pth"
    if not weights.exists():
        script = [sys.executable, ROOT / "tools/lazyconfig_train_net.py", "--config-file", CONFIG]
        subprocess.run(
            [*script, *overrides, f"train.output_dir={folder}"],
            check=True,
            stdout=subprocess.DEVNULL,
        )
    cfg = LazyConfig.apply_overrides(LazyConfig.load(str(CONFIG)), overrides)
    model = instantiate(cfg.model).eval()
    DetectionCheckpointer(model).load(str(weights))
    return cfg, model


@torch.no_grad()
def detect(cfg, model, split):
    """Each image's boxes, scores and classes."""
    cfg.dataloader.test.dataset.names = split
    outputs = [model(batch)[0]["instances"] for batch in instantiate(cfg.dataloader.test)]
    return [(x.pred_boxes.tensor, x.scores, x.pred_classes) for x in outputs]


def with_best_nms(cfg, model, split):
    """The threshold that is best on the validation split, and the detections that it leaves."""
    heads = model.roi_heads
    heads.use_nms = True
    heads.box_predictor.test_nms_thresh, heads.box_predictor.test_topk_per_image = 1.0, -1

    def suppress(detections, threshold):
        return [
            tuple(field[batched_nms(*instances, threshold)[:100]] for field in instances)
            for instances in detections
        ]

    raw, truth = detect(cfg, model, "synthetic_val"), true_objects("synthetic_val")
    best = max(
        NMS_THRESHOLDS, key=lambda threshold: precisions(truth, suppress(raw, threshold)).mean()
    )
    return best, suppress(detect(cfg, model, split), best)


def true_objects(split):
    return [
        (
            torch.tensor(graph.boxes).float(),
            torch.ones(len(graph.labels)),
            torch.tensor([VOCABULARY.object_ids[label] for label in graph.labels]),
        )
        for graph in load_annotations(split).graphs
    ]


def within_crowds(truth, objects):
    """The `objects` whose centre lies among true boxes that overlap their own class."""
    kept = []
    for (true_boxes, _, classes), fields in zip(truth, objects, strict=True):
        crowded = (box_iou(true_boxes, true_boxes) > CROWD_IOU) & (classes[:, None] == classes)
        crowd = true_boxes[crowded.sum(dim=1) > 1]
        centres = (fields[0][:, None, :2] + fields[0][:, None, 2:]) / 2
        inside = ((centres > crowd[:, :2]) & (centres < crowd[:, 2:])).all(dim=2).any(dim=1)
        kept.append(tuple(field[inside] for field in fields))
    return kept


def precisions(truth, detections):
    return box_ap.precisions(box_ap.match(truth, detections, len(VOCABULARY.objects)))


def figures(truth, detections):
    overall = precisions(truth, detections)
    context = overall[:, [VOCABULARY.object_ids[name] for name in CONTEXT_CLASSES]]
    crowds = precisions(within_crowds(truth, truth), within_crowds(truth, detections))
    return {
        "AP": overall.mean(),
        "AP50": overall[0].mean(),
        "context AP": context.mean(),
        "crowd AP": crowds.mean(),
        "crowd AP50": crowds[0].mean(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--split", default="synthetic_test")
    arguments = parser.parse_args()

    truth, runs = true_objects(arguments.split), defaultdict(list)
    for seed in arguments.seeds:
        overrides = [*arguments.overrides, f"train.seed={seed}"]
        plain = train(arguments.output / f"plain_{seed}", overrides + PLAIN)
        relation = train(arguments.output / f"relation_{seed}", overrides)
        learned = detect(*relation, arguments.split)
        for name, (threshold, detections) in {
            "2fc, NMS": with_best_nms(*plain, arguments.split),
            "2fc+RM, NMS": with_best_nms(*relation, arguments.split),
            "2fc+RM, learned removal": (None, learned),
        }.items():
            runs[name].append((threshold, figures(truth, detections)))
            print(f"seed {seed}: {name}: {runs[name][-1]}", file=sys.stderr)

    table = []
    for name, results in runs.items():
        row = {
            "Model": name,
            "NMS at": ", ".join(str(threshold) for threshold, _ in results if threshold),
        }
        for column in results[0][1]:
            values = [figures[column] for _, figures in results]
            row[column] = f"{np.mean(values):.1f} ± {np.std(values):.1f}"
        table.append(row)
    print(tabulate(table, headers="keys", tablefmt="github"))


if __name__ == "__main__":
    main()

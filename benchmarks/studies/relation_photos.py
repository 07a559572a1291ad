"""What the relation head and learned duplicate removal each add on COCO photos.

    python benchmarks/studies/relation_photos.py [--validation] [key=value ...]

Three models train on four fifths of the training file. Each NMS threshold is the one with the best
AP on the rest, which --validation also scores in place of the test file. Each difference in AP
has the 95% interval of a paired bootstrap over the photos.
"""

import argparse
import contextlib
import sys
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parents[2]))

from benchmarks import box_ap
from benchmarks.frozen_training import build, fit, predict, remember, use_validation
from sgg_plugin.data import dataset_vocabulary
from sgg_plugin.engine.overrides import load_config
from sgg_plugin.evaluation import BoxEvaluator
from sgg_plugin.structures import translate_ids

CONFIG = Path(__file__).parents[2] / "configs/coco_people/relation_rcnn.py"
PLAIN_HEAD = "model.roi_heads.box_head.num_relations=[0,0]"
NMS = "model.roi_heads.duplicate_removal=null"
VARIANTS = {"2fc": [PLAIN_HEAD, NMS], "2fc+RM": [NMS], "2fc+RM, end to end": []}
NMS_THRESHOLDS = (0.3, 0.4, 0.5, 0.6, 0.7)
RESAMPLES = 1000


def detect(config, model, dataset, nms_threshold):
    """Each photo's input and output. A threshold of None stands for learned removal."""
    config.dataloader.test.dataset.names = dataset
    model.roi_heads.use_nms = nms_threshold is not None
    model.roi_heads.box_predictor.test_nms_thresh = nms_threshold
    return predict(config, model)


def matches(config, results):
    """pycocotools' matches, in the classes of the training set."""
    names = dataset_vocabulary(config.dataloader.train.dataset.names).objects
    truth, detections = [], []
    for x, output in results:
        targets, boxes = x["instances"], output["instances"]
        classes = translate_ids(targets.gt_classes, x["vocabulary"].objects, names)
        truth.append((targets.gt_boxes.tensor, torch.ones(len(classes)), classes))
        detections.append((boxes.pred_boxes.tensor, boxes.scores, boxes.pred_classes))
    return box_ap.match(truth, detections, len(names))


def run(overrides, detr_outputs, validation):
    """Train a model. Yields each way to remove duplicates, its figures and its matches."""
    config = load_config(CONFIG, overrides)
    test_set = config.dataloader.test.dataset.names
    validation_set = use_validation(config).dataloader.test.dataset.names
    model = build(config)
    model.proposer.detr_outputs = detr_outputs
    fit(config, model)

    def validation_ap(threshold):
        results = detect(config, model, validation_set, threshold)
        return box_ap.precisions(matches(config, results)).mean()

    removals = {f"NMS at {(best := max(NMS_THRESHOLDS, key=validation_ap))}": best}
    if model.roi_heads.duplicate_removal is not None:
        removals["Learned"] = None
    dataset = validation_set if validation else test_set
    for name, threshold in removals.items():
        results = detect(config, model, dataset, threshold)
        evaluator = BoxEvaluator(dataset, train_dataset=config.dataloader.train.dataset.names)
        with contextlib.redirect_stdout(sys.stderr):
            evaluator.process(*zip(*results, strict=True))
            figures = evaluator.evaluate()["bbox"]
        yield name, figures, matches(config, results)


def table(runs):
    rows, samples = [], []
    for head, removal, figures, evaluation in runs:
        images = len(evaluation.params.imgIds)
        counts = np.random.default_rng(0).multinomial(images, [1 / images] * images, RESAMPLES)
        samples.append(box_ap.resampled_ap(evaluation, counts))
        row = {"Head": head, "Duplicates": removal}
        row |= {key: figures[key] for key in ("AP", "AP50", "AP75")}
        for column, other in (("To the row above", -1), ("To the first row", 0)) if rows else ():
            low, high = np.percentile(samples[-1] - samples[:-1][other], [2.5, 97.5])
            row[column] = f"{row['AP'] - rows[other]['AP']:+.1f} ({low:+.1f} to {high:+.1f})"
        rows.append(row)
    return tabulate(rows, "keys", "github", floatfmt=".1f")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()

    detr_outputs = remember(build(load_config(CONFIG, arguments.overrides)).proposer.detr_outputs)
    runs = [
        (head, *result)
        for head, changes in VARIANTS.items()
        for result in run(arguments.overrides + changes, detr_outputs, arguments.validation)
    ]
    print(table(runs))


if __name__ == "__main__":
    main()

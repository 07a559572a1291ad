"""How well the default model finds objects from their names, and the calibration of its scores.

DETECTRON2_DATASETS=... python benchmarks/studies/open_objects.py calibrate|measure
"""

import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from detectron2.structures import Boxes, Instances
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from sgg_plugin import Vocabulary, read_annotations
from sgg_plugin.graph.boxes import iou
from sgg_plugin.images import load_photo
from sgg_plugin.modeling import OwlLabeller
from sgg_plugin.structures import Scenes

DATA = Path(os.environ["DETECTRON2_DATASETS"])


def outcomes(labeller, annotations, names):
    """Each detection's score, whether it is right, and the number of true boxes."""
    scores, hits, total = [], [], 0
    for graph in annotations.graphs:
        if (path := annotations.image_path(graph)) is None:
            continue
        image = torch.from_numpy(np.array(load_photo(path))).permute(2, 0, 1)
        empty = torch.empty(0)
        nothing = Instances(
            tuple(image.shape[1:]), pred_boxes=Boxes(empty), pred_classes=empty.long(), scores=empty
        )
        scenes = Scenes.join([nothing], Vocabulary(), images=[image])
        [found] = labeller.detect(scenes, [nothing], names)
        labels = np.array(graph.labels)
        free = np.isin(labels, names)
        total += free.sum()
        for box, label, score in zip(
            found.pred_boxes, found.pred_classes, found.scores, strict=True
        ):
            overlap = iou(graph.boxes, box.numpy()) * (free & (labels == names[label]))
            hits.append(overlap.max(initial=0) >= 0.5)
            scores.append(float(score))
            if hits[-1]:
                free[overlap.argmax()] = False
    return np.array(scores), np.array(hits), total


def calibrate():
    """Platt scaling on COCO photos, where every object of a class is annotated."""
    annotations = read_annotations(DATA / "coco_tiny/annotations/instances_train2017.json")
    scores, hits, _ = outcomes(OwlLabeller(), annotations, annotations.vocabulary.objects)
    signs = np.where(hits, 1, -1)
    fit = minimize(lambda it: -log_expit(signs * (it[0] * logit(scores) + it[1])).mean(), [1, 0])
    print(f"scale {fit.x[0]:.2f}, shift {fit.x[1]:.2f}, from {len(hits)} detections")
    print(f"a raw 0.3 becomes {expit(fit.x @ [logit(0.3), 1]):.2f}")


def measure():
    """The 30 most common classes that COCO lacks, in the Visual Genome photos at hand."""
    from sgg_plugin.checkpoint import load_model

    model = load_model().model
    annotations = read_annotations(DATA / "vg_bottomup150/annos_test.json")
    with_photo = [graph for graph in annotations.graphs if annotations.image_path(graph)]
    counts = Counter(label for graph in with_photo for label in graph.labels)
    names = [name for name, _ in counts.most_common() if name not in model.vocabulary.object_ids]
    scores, hits, total = outcomes(model.labeller, annotations, tuple(names[:30]))
    print(f"{len(with_photo)} photos, {total} true boxes of {', '.join(names[:30])}")
    for threshold in (0.05, 0.3, 0.5, 0.7):
        kept = hits[scores >= threshold]
        print(f"from {threshold}: precision {kept.mean():.0%}, recall {kept.sum() / total:.0%}")


if __name__ == "__main__":
    {"calibrate": calibrate, "measure": measure}[sys.argv[1]]()

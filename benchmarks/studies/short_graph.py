"""Sweeps the short graph's two thresholds on validation data.

python -m benchmarks.studies.short_graph MODEL COCO_VALIDATION_ANNOTATIONS COCO_PHOTOS

MODEL is configs/default_model.py trained without the two validation parts named below. The
annotations miss many true relations, so precision is a lower bound.
"""

import argparse
from dataclasses import replace

import numpy as np
from tabulate import tabulate

from configs.common.english import PREDICATE_PHRASES
from sgg_plugin import Predictor, read_annotations
from sgg_plugin.data import hold_out, load_annotations
from sgg_plugin.graph.boxes import iou
from sgg_plugin.modeling.detectors.cache import DetectorCache
from sgg_plugin.prediction import short_graph

# To the model these are words of their own, but a reader takes them for the same.
WORDINGS = PREDICATE_PHRASES | {
    "hold": "holding",
    "look": "looking at",
    "ride": "riding",
    "sit on": "sitting on",
}


def same_objects(graph, truth):
    """(predicted, true) booleans."""
    named_alike = np.array(graph.labels, str)[:, None] == np.array(truth.labels, str)
    return named_alike & (iou(graph.boxes[:, None], truth.boxes) >= 0.5)


def rates(hits):
    """Precision, recall and F1 in percent, from a (predicted, true) table an image."""
    precision = np.concatenate([each.any(axis=1) for each in hits]).mean()
    recall = np.concatenate([each.any(axis=0) for each in hits]).mean()
    return 100 * precision, 100 * recall, 200 * precision * recall / (precision + recall)


def sweep_objects(rankings, truths):
    rows = []
    for lowest in (0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98):
        graphs = [it.select_objects(short_graph.distinct_objects(it, lowest)) for it in rankings]
        rows.append([f">= {lowest}", *rates(list(map(same_objects, graphs, truths)))])
    print(tabulate(rows, ["object score", "precision", "recall", "F1"], floatfmt=".1f"), "\n")


def same_triplets(graph, truth, any_predicate):
    same = same_objects(graph, truth)
    forward, backward = (
        same[graph.pairs[:, 0]][:, ends[:, 0]] & same[graph.pairs[:, 1]][:, ends[:, 1]]
        for ends in (truth.pairs, truth.pairs[:, ::-1])
    )
    if any_predicate:
        return forward | backward
    phrases = np.array([WORDINGS.get(name, name) for name in truth.predicates], str)
    return forward & (np.array(graph.predicates, str)[:, None] == phrases)


def sweep_relations(title, predictor, rankings, truths, boxes_are_given):
    rows = []
    for predictor.min_score in (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, None):
        graphs = [
            predictor.shorten(ranking, truth if boxes_are_given else None)
            for ranking, truth in zip(rankings, truths, strict=True)
        ]
        counts = np.array([len(graph.pairs) for graph in graphs])
        row = [f">= {predictor.min_score or 'default'}", counts.mean(), 100 * (counts == 0).mean()]
        for loose in (True, False):
            row += rates([same_triplets(*it, loose) for it in zip(graphs, truths, strict=True)])
        rows.append(row)
    headers = ["triplets", "% empty", "pair P", "R", "F1", "triplet P", "R", "F1"]
    print(tabulate(rows, [f"{title}, {len(truths)} images", *headers], floatfmt=".1f"), "\n")


def main(arguments):
    ranker = Predictor(
        arguments.model,
        top_k=5 * short_graph.CANDIDATES,
        min_score=0,
        predicates_per_pair=short_graph.CANDIDATES_PER_PAIR,
    )
    if arguments.cache:
        ranker.model.model.detector.detr.network  # noqa: B018 (the cache needs it loaded)
        ranker.model.model.detector.cache = DetectorCache(arguments.cache)
    shortener = Predictor(arguments.model)

    coco = read_annotations(arguments.coco, images=arguments.photos)
    truths = [it if it.is_crowd is None else it.select_objects(~it.is_crowd) for it in coco.graphs]
    sweep_objects(ranker(list(map(coco.image_path, truths))), truths)

    vcoco = load_annotations(hold_out("vcoco_trainval", "validation", 30))
    rankings = ranker(list(map(vcoco.image_path, vcoco.graphs)))
    sweep_relations("V-COCO, detected boxes", shortener, rankings, vcoco.graphs, False)

    vrd = load_annotations(hold_out("vrd_train", "validation", 20))
    vrd = replace(vrd, graphs=[graph for graph in vrd.graphs if graph.predicates])
    sweep_relations("VRD, true boxes", shortener, ranker(boxes=vrd), vrd.graphs, True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "coco", "photos"):
        parser.add_argument(name)
    parser.add_argument("--cache", help="a folder for the detector's output")
    main(parser.parse_args())

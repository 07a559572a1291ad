"""How true the default model's short graphs are, by V-COCO's labels, and what selection adds.

An action can be judged if it is one of V-COCO's, its subject is a person whose actions are
annotated, and its object is of a COCO class. A misplaced or misnamed object makes it false.

DETECTRON2_DATASETS=... python -m benchmarks.studies.short_graph [--cache DIR]
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torchvision.ops import box_iou

from benchmarks.studies.default_model import load_predictor, parse_arguments, sgdet
from configs.common.english import VCOCO_PREDICATES
from sgg_plugin.data import load_annotations

MOUNTS = ("bicycle", "motorcycle", "horse")


class Action(NamedTuple):
    """A triplet that can be judged. `pair` is in the true boxes, with -1 for an unmatched one."""

    pair: tuple[int, int]
    verb: str
    score: float
    is_true: bool


def overlaps(first, second):
    return box_iou(torch.tensor(first.boxes), torch.tensor(second.boxes)).numpy()


def true_actions(truth):
    verbs = [VCOCO_PREDICATES[name.replace("_", " ")] for name in truth.predicates]
    return {(*pair, verb) for pair, verb in zip(truth.pairs.tolist(), verbs, strict=True)}


def judge(graph, truth, classes):
    ious = overlaps(graph, truth) * np.equal.outer(graph.labels, truth.labels)
    matches = np.where(ious.max(axis=1) >= 0.5, ious.argmax(axis=1), -1)
    annotated = true_actions(truth)
    for pair, verb, score in zip(graph.pairs, graph.predicates, graph.relation_scores, strict=True):
        subject, object_ = matches[pair].tolist()
        is_judged = verb in VCOCO_PREDICATES.values() and graph.labels[pair[1]] in classes
        if is_judged and subject in truth.pairs[:, 0]:
            yield Action((subject, object_), verb, score, (subject, object_, verb) in annotated)


def bystanders(truth):
    """The annotated people whose box overlaps a mount's, and who ride nothing."""
    riders = {subject for subject, _, verb in true_actions(truth) if verb == "riding"}
    is_at_mount = (overlaps(truth, truth)[:, np.isin(truth.labels, MOUNTS)] > 0).any(axis=1)
    return {person for person in truth.pairs[:, 0].tolist() if is_at_mount[person]} - riders


def report(title, graphs, truths, classes):
    actions, covered, pairs, false_riders, people, riders, riding = [], 0, 0, 0, 0, 0, 0
    for graph, truth in zip(graphs, truths, strict=True):
        judged = list(judge(graph, truth, classes)) if graph.labels else []
        actions += judged
        covered += len({x.pair for x in judged if x.is_true})
        pairs += len(np.unique(truth.pairs, axis=0))
        shown_riding = {x.pair[0] for x in judged if x.verb == "riding"}
        true_riders = {subject for subject, _, verb in true_actions(truth) if verb == "riding"}
        riders, riding = riders + len(true_riders), riding + len(true_riders & shown_riding)
        people += len(bystanders(truth))
        false_riders += len(bystanders(truth) & shown_riding)
    lengths = np.array([len(graph.pairs) for graph in graphs])
    distinct = sum(len(np.unique(np.sort(graph.pairs), axis=0)) for graph in graphs)
    print(
        f"{title}: {np.mean([x.is_true for x in actions]):.1%} of {len(actions)} actions are true "
        f"({np.mean([x.is_true for x in actions if x.pair[1] >= 0]):.1%} with the right object), "
        f"on {covered / pairs:.1%} of {pairs} pairs; {lengths.mean():.1f} triplets a photo, "
        f"{1 - distinct / lengths.sum():.0%} on a repeated pair; {sum(lengths == 0)} photos with "
        f"none; riding: {riding} of {riders} riders, {false_riders} of {people} bystanders"
    )
    return actions


def print_reliability(actions):
    scores, is_true = np.array([(x.score, x.is_true) for x in actions]).T
    for tenth in np.unique(scores // 0.1):
        rows = scores // 0.1 == tenth
        print(f"  score {scores[rows].mean():.2f}: {is_true[rows].mean():.0%} of {rows.sum()}")


def compare_selectors(selector, rankings, truths, classes):
    graphs = [selector(ranking) for ranking in rankings]
    print_reliability(report("As shipped", graphs, truths, classes))
    unranked = replace(selector, generality={})
    report("Each pair's likeliest", [unranked(x) for x in rankings], truths, classes)
    confident = [super(type(selector), selector).__call__(x) for x in rankings]
    cut = [x.select_relations(np.arange(len(x.pairs)) < selector.top_k) for x in confident]
    report("A plain threshold", cut, truths, classes)


if __name__ == "__main__":
    photos = load_annotations("coco_people_test")
    predictor = load_predictor(parse_arguments())
    predictor.min_score = 0  # keeps the candidates, for each selector to choose from
    rankings = sgdet(predictor, photos)
    compare_selectors(predictor.selector, rankings, photos.graphs, photos.vocabulary.objects)

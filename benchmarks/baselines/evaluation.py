"""The evaluation protocols, one image and one triplet at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from statistics import fmean
from typing import NamedTuple

from sgg_plugin.graph import SceneGraph

Box = tuple[float, ...]


class Thing(NamedTuple):
    label: str
    box: Box


class Triplet(NamedTuple):
    """Tuples sort in rank order, with ties going by predicate, subject and object."""

    cost: float
    predicate: str
    subject: Thing
    object: Thing
    pair: tuple[int, int]

    @property
    def names(self) -> tuple[str, str, str]:
        return self.subject.label, self.predicate, self.object.label


Overlap = Callable[[Triplet, Triplet], float]
Image = tuple[SceneGraph, SceneGraph]  # the truth and the prediction
Outcome = list[tuple[Triplet, bool]]  # one image's true relations, and whether each was hit


def evaluate(
    truth: Sequence[SceneGraph],
    predictions: Sequence[SceneGraph],
    protocol: str,
    zero_shot: Collection[tuple[str, str, str]] = (),
    boxes_given: bool = False,
) -> dict[str, float]:
    by_name = {graph.file_name: graph for graph in predictions}
    images = [
        (true, by_name.get(true.file_name, SceneGraph(true.file_name)))
        for true in truth
        if true.predicates
    ]
    if protocol == "openimages":
        return open_images(images)
    if protocol in ("reldn", "vrd"):
        return pooled_recalls(images, one_to_one if protocol == "vrd" else many_to_many)
    return per_image_recalls(images, protocol == "strict", zero_shot, boxes_given)


def per_image_recalls(
    images: list[Image], strict: bool, zero_shot: Collection, boxes_given: bool
) -> dict[str, float]:
    def outcomes(per_pair: int | None, k: int, annotated_only: bool = False) -> list[Outcome]:
        results = []
        for true, predicted in images:
            rows, listed = triplets(true, strict), best(triplets(predicted, strict), per_pair)
            if annotated_only:
                pairs = {(row.subject, row.object) for row in rows}
                listed = [
                    triplet for triplet in listed if stands_for(triplet, true, False) in pairs
                ]
            if strict:
                results.append(mapped(rows, listed[:k], true, per_pair))
            else:
                results.append(many_to_many(rows, listed[:k], both_boxes))
        return results

    metrics = {}
    for k in (20, 50, 100):
        for prefix, per_pair in (("", 1), ("ng-", None)):
            results = outcomes(per_pair, k)
            predicates = {row.predicate for image in results for row, _ in image}
            metrics[f"{prefix}R@{k}"] = per_image(results, lambda row: True)
            metrics[f"{prefix}mR@{k}"] = fmean(
                per_image(results, lambda row, name=name: row.predicate == name)
                for name in predicates
            )
            if any(row.names in zero_shot for image in results for row, _ in image):
                metrics[f"{prefix}zR@{k}"] = per_image(results, lambda row: row.names in zero_shot)
        recall, mean = metrics[f"R@{k}"], metrics[f"mR@{k}"]
        metrics[f"F@{k}"] = 2 * recall * mean / (recall + mean) if recall else 0.0
        if boxes_given:
            metrics[f"A@{k}"] = pooled(outcomes(1, k, annotated_only=True))
    return metrics


def pooled_recalls(images: list[Image], match: Callable[..., Outcome]) -> dict[str, float]:
    return {
        f"{kind}-R@{k}/k={per_pair or 'all'}": pooled(
            [
                match(triplets(true), best(triplets(predicted), per_pair)[:k], overlap)
                for true, predicted in images
            ]
        )
        for kind, overlap in (("rel", both_boxes), ("phr", enclosing_box))
        for k in (50, 100)
        for per_pair in (1, 10, None)
    }


def open_images(images: list[Image]) -> dict[str, float]:
    lists = [
        (
            triplets(true),
            [triplet for triplet in best(triplets(predicted), 2)[:100] if -triplet.cost > 1e-5],
        )
        for true, predicted in images
    ]
    recall = pooled([many_to_many(rows, listed[:50], both_boxes) for rows, listed in lists])
    relation, phrase = (weighted_map(lists, overlap) for overlap in (both_boxes, enclosing_box))
    score = 0.2 * recall + 0.4 * relation + 0.4 * phrase
    return {"R@50": recall, "wmAP_rel": relation, "wmAP_phr": phrase, "score": score}


def weighted_map(lists: list[tuple[list[Triplet], list[Triplet]]], overlap: Overlap) -> float:
    verdicts = defaultdict(list)
    for rows, listed in lists:
        claimed = set()
        for triplet in listed:
            overlaps = [overlap(triplet, row) for row in rows]
            pick = overlaps.index(max(overlaps))
            correct = overlaps[pick] > 0.5 and pick not in claimed
            verdicts[triplet.predicate].append((triplet.cost, correct))
            if correct:
                claimed.add(pick)
    counts = Counter(row.predicate for rows, _ in lists for row in rows)
    return 100 * sum(
        average_precision(verdicts[predicate], count) * count / counts.total()
        for predicate, count in counts.items()
    )


def average_precision(verdicts: list[tuple[float, bool]], row_count: int) -> float:
    curve, hits = {}, 0  # one point for each distinct score
    for listed, (cost, correct) in enumerate(sorted(verdicts), 1):
        hits += correct
        curve[cost] = hits / row_count, hits / listed
    points, area, reached = list(curve.values()), 0.0, 0.0
    for position, (recall, _) in enumerate(points):
        area += (recall - reached) * max(precision for _, precision in points[position:])
        reached = recall
    return area


def many_to_many(rows: list[Triplet], listed: list[Triplet], overlap: Overlap) -> Outcome:
    return [(row, any(overlap(triplet, row) >= 0.5 for triplet in listed)) for row in rows]


def one_to_one(rows: list[Triplet], listed: list[Triplet], overlap: Overlap) -> Outcome:
    claimed = [False] * len(rows)
    for triplet in listed:
        overlaps = [0 if claimed[i] else overlap(triplet, row) for i, row in enumerate(rows)]
        if max(overlaps) >= 0.5:
            claimed[overlaps.index(max(overlaps))] = True
    return list(zip(rows, claimed, strict=True))


def mapped(
    rows: list[Triplet], listed: list[Triplet], true: SceneGraph, per_pair: int | None
) -> Outcome:
    said = defaultdict(list)
    for triplet in listed:
        said[stands_for(triplet, true, True)].append(triplet.predicate)
    return [(row, row.predicate in said[row.subject, row.object][:per_pair]) for row in rows]


def stands_for(triplet: Triplet, true: SceneGraph, same_label: bool) -> tuple[Thing | None, ...]:
    def nearest(thing: Thing) -> Thing | None:
        options = [
            (-iou(thing.box, other.box), other.label != thing.label, other)
            for other in things(true)
            if iou(thing.box, other.box) >= 0.5 and (other.label == thing.label or not same_label)
        ]
        return min(options)[-1] if options else None

    return nearest(triplet.subject), nearest(triplet.object)


def per_image(outcomes: list[Outcome], counts: Callable[[Triplet], bool]) -> float:
    hits = [[hit for row, hit in image if counts(row)] for image in outcomes]
    return 100 * fmean(fmean(image) for image in hits if image)


def pooled(outcomes: list[Outcome]) -> float:
    return 100 * fmean(hit for image in outcomes for _, hit in image)


def things(graph: SceneGraph) -> list[Thing]:
    return list(map(Thing, graph.labels, map(tuple, graph.boxes.tolist())))


def triplets(graph: SceneGraph, distinct: bool = False) -> list[Triplet]:
    objects, unsorted = things(graph), []
    for row, (subject, object_) in enumerate(graph.pairs.tolist()):
        if distinct:
            subject, object_ = objects.index(objects[subject]), objects.index(objects[object_])
        score = 1.0 if graph.relation_scores is None else graph.relation_scores[row]
        ends = objects[subject], objects[object_]
        unsorted.append(Triplet(-score, graph.predicates[row], *ends, (subject, object_)))
    if distinct:
        unsorted = list(
            {triplet[1:]: triplet for triplet in sorted(unsorted, reverse=True)}.values()
        )
    return sorted(unsorted)


def best(ranked: list[Triplet], per_pair: int | None) -> list[Triplet]:
    taken: Counter[tuple[int, int]] = Counter()
    kept = []
    for triplet in ranked:
        taken[triplet.pair] += 1
        if per_pair is None or taken[triplet.pair] <= per_pair:
            kept.append(triplet)
    return kept


def both_boxes(first: Triplet, second: Triplet) -> float:
    if first.names != second.names:
        return 0.0
    return min(iou(first.subject.box, second.subject.box), iou(first.object.box, second.object.box))


def enclosing_box(first: Triplet, second: Triplet) -> float:
    def around(triplet: Triplet) -> Box:
        a, b = triplet.subject.box, triplet.object.box
        return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])

    return iou(around(first), around(second)) if first.names == second.names else 0.0


def iou(a: Box, b: Box) -> float:
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if width <= 0 or height <= 0:
        return 0.0
    shared = width * height
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)

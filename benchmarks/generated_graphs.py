"""Annotations and predictions with the sizes and skew of VG150's test set."""

from collections.abc import Iterator

import numpy as np

from sgg_plugin.graph import SceneGraph

LABELS = [f"thing {number}" for number in range(150)]
PREDICATES = [f"rel {number}" for number in range(50)]
_WIDTH, _HEIGHT = 800, 600


def generate(
    image_count: int, box_count: int = 40, triplet_count: int = 150, seed: int = 0
) -> Iterator[tuple[SceneGraph, SceneGraph]]:
    """Each image's truth (12 boxes and 7 relations on average) and its SGDet predictions."""
    random = np.random.default_rng(seed)
    for number in range(image_count):
        count = min(3 + random.poisson(9), box_count)
        boxes, labels = _boxes(random, count), _skewed(random, LABELS, count)
        pairs = _pairs(random, count, 1 + random.poisson(6))
        predicates = _skewed(random, PREDICATES, len(pairs))
        truth = SceneGraph(
            f"{number}.jpg", _WIDTH, _HEIGHT, boxes.round(), labels, pairs, predicates
        )
        yield truth, _predict(random, truth, box_count, triplet_count)


def _predict(
    random: np.random.Generator, truth: SceneGraph, box_count: int, triplet_count: int
) -> SceneGraph:
    """The true boxes, shaken and sometimes mislabelled, among second detections and strays."""
    count = len(truth.labels)
    sources = np.r_[np.arange(count), random.integers(count, size=(box_count - count) // 2)]
    sides = np.tile(truth.boxes[:, 2:] - truth.boxes[:, :2], 2)[sources]
    shaken = truth.boxes[sources] + sides * random.normal(0, 0.08, sides.shape)
    labels = _skewed(random, LABELS, box_count)
    for row in np.flatnonzero(random.random(len(sources)) < 0.8):
        labels[row] = truth.labels[sources[row]]

    # Distinct triplets: most of the true ones, then guesses, several to a pair.
    true = zip(map(tuple, truth.pairs.tolist()), truth.predicates, strict=True)
    triplets = dict.fromkeys(triplet for triplet in true if random.random() < 0.7)
    while len(triplets) < triplet_count:
        pairs = np.repeat(_pairs(random, box_count, triplet_count), 2, axis=0).tolist()
        guesses = zip(map(tuple, pairs), _skewed(random, PREDICATES, len(pairs)), strict=True)
        triplets |= dict.fromkeys(guesses)
    chosen = list(triplets)[:triplet_count]
    return SceneGraph(
        truth.file_name,
        _WIDTH,
        _HEIGHT,
        np.r_[shaken, _boxes(random, box_count - len(sources))].round(2),
        labels,
        np.array([pair for pair, _ in chosen]),
        [predicate for _, predicate in chosen],
        object_scores=random.random(box_count).round(4),
        relation_scores=(random.choice(10**6, triplet_count, replace=False) / 10**6),
    )


def _boxes(random: np.random.Generator, count: int) -> np.ndarray:
    sides = random.uniform(20, 300, (count, 2))
    corners = random.random((count, 2)) * ([_WIDTH, _HEIGHT] - sides)
    return np.c_[corners, corners + sides]


def _pairs(random: np.random.Generator, box_count: int, count: int) -> np.ndarray:
    subjects = random.integers(box_count, size=count)
    return np.c_[subjects, (subjects + random.integers(1, box_count, count)) % box_count]


def _skewed(random: np.random.Generator, names: list[str], count: int) -> list[str]:
    """Names whose frequency falls with their position, as in real annotations."""
    positions = (len(names) + 1) ** random.random(count) - 1
    return [names[position] for position in positions.astype(int).tolist()]

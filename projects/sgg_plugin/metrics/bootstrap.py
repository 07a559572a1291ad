"""How far the difference between two models would move on other images like these."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from .benchmark import Benchmark
from .report import Comparison, Difference
from .tally import Tally
from .truth import Truth

RESAMPLES = 1_000
_CHUNK = 10_000_000  # numbers in the largest array of one step


def compare_tallies(benchmark: Benchmark, first: Tally, second: Tally) -> Comparison:
    """A paired bootstrap: both models are scored on the same resampled images."""
    reports = benchmark.report(first), benchmark.report(second)
    names = [name for name in reports[0].metrics if name in reports[1].metrics]
    curves = first.precision_curves + second.precision_curves
    longest = max([len(benchmark.truth.names), *(len(curve.images) for curve in curves)])
    samples = defaultdict(list)
    for weights in _resamples(benchmark.truth, at_once=max(1, _CHUNK // longest)):
        before, after = benchmark.figures(first, weights), benchmark.figures(second, weights)
        for name in names:
            samples[name].append(after[name] - before[name])

    differences = {}
    for name in names:
        low, high = np.nanpercentile(np.concatenate(samples[name]), [2.5, 97.5]).tolist()
        old, new = (report.metrics[name] for report in reports)
        differences[name] = Difference(old, new, new - old, low, high)
    return Comparison(differences, RESAMPLES, *reports)


def _resamples(truth: Truth, at_once: int) -> Iterator[np.ndarray]:
    """(images, B) counts of how often each image is drawn. Seeded, so that a rerun agrees."""
    random, images = np.random.default_rng(0), truth.scored_images
    for done in range(0, RESAMPLES, at_once):
        counts = [
            np.bincount(random.choice(images, len(images)), minlength=len(truth.names))
            for _ in range(min(at_once, RESAMPLES - done))
        ]
        yield np.ascontiguousarray(np.array(counts).T, dtype=float)

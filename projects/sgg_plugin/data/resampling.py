"""Bi-level resampling (Li et al., CVPR 2021): repeat some images, and drop some relations."""

from collections import Counter

import numpy as np

from .dicts import DatasetDict


def bi_level_resampling(
    records: list[DatasetDict], threshold: float, drop_rate: float
) -> list[DatasetDict]:
    """One dataset's dicts, each repeated as often as its rarest predicate asks.

    A predicate asks for r_k = sqrt(threshold / its share of the relations) visits, at least 1. In
    an image that is repeated r times, each relation gets drop_rate x (1 - r_k / r) as its entry
    in "drop_rates": the chance that the mapper leaves it out of a visit's loss.
    """
    predicates = [[relation[1] for relation in record["relations"]] for record in records]
    counts = Counter(predicate for ids in predicates for predicate in ids)
    factors = np.sqrt(threshold * counts.total() / np.array(list(counts.values()))).clip(min=1)
    # Rounded at random, but alike in every process, since they share one order of the images.
    factors = np.floor(factors + np.random.default_rng(0).random(len(factors)))
    visits_of = dict(zip(counts, factors, strict=True))

    resampled = []
    for record, ids in zip(records, predicates, strict=True):
        visits = np.array([visits_of[predicate] for predicate in ids])
        repeats = int(visits.max(initial=1))
        resampled += [record | {"drop_rates": drop_rate * (1 - visits / repeats)}] * repeats
    return resampled

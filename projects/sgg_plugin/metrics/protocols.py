"""The five protocols: which ranked lists each one builds, and its metrics from their hits."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from ..errors import SggError
from .averages import Averages
from .matching import NEVER, Matching, Rule
from .tally import Tally

Figures = dict[str, np.ndarray]  # a percentage for each weighting of the images


@dataclass(frozen=True)
class Protocol:
    """One way to score predictions.

    Attributes:
        rules: the ranked lists by name. Recall per predicate, groups and misses use the first.
        metrics: takes the protocol, the tally, the averaging and which rows are zero-shot.
        pooled: whether recall is total hits over total rows, rather than a mean over images.
        distinct: whether copies of a box and repeats of a triplet are removed, on both sides.
        needs_precision: whether the first list is kept, for average precision.
    """

    rules: dict[str, Rule]
    ks: tuple[int, ...]
    metrics: Callable[["Protocol", Tally, Averages, np.ndarray | None], Figures]
    pooled: bool = True
    distinct: bool = False
    needs_precision: bool = False

    @property
    def main_rule(self) -> str:
        """The name of the first list."""
        return next(iter(self.rules))

    def measured_hits(self, tally: Tally) -> dict[str, np.ndarray]:
        """Each list's (rows, K) hits, unless it can only repeat the graph constraint's."""
        ranks = {rule: tally.first_hits[name] for name, rule in self.rules.items()}
        return {
            name: tally.hits(name, self.ks)
            for name, rule in self.rules.items()
            if tally.has_several_predicates
            or rule.per_pair == 1
            or name == self.main_rule
            # Under `strict`, pairs of near copies are one pair, and so can make a difference.
            or (self.distinct and (ranks[rule] != ranks[replace(rule, per_pair=1)]).any())
        }

    def named(self, pattern: str, values: np.ndarray) -> Figures:
        """Name the (K, ...) values of this protocol's cut-offs, as "mR@{}" does."""
        return {pattern.format(k): value for k, value in zip(self.ks, values, strict=True)}


def _per_image_metrics(
    protocol: Protocol, tally: Tally, averages: Averages, zero_shot: np.ndarray | None
) -> Figures:
    figures: Figures = {}
    lists = protocol.measured_hits(tally)
    pair_hits = lists.pop("A")
    for family, hits in lists.items():
        prefix = family.removesuffix("R")
        recall, mean_recall = averages.recall(hits), averages.mean_recall(hits)
        figures |= protocol.named(prefix + "R@{}", recall)
        figures |= protocol.named(prefix + "mR@{}", mean_recall)
        if not prefix:
            total = recall + mean_recall
            figures |= protocol.named("F@{}", 2 * recall * mean_recall / np.where(total, total, 1))
        if zero_shot is not None and zero_shot.any():
            figures |= protocol.named(prefix + "zR@{}", averages.recall(hits, zero_shot))
    if tally.task != "sgdet":
        figures |= protocol.named("A@{}", replace(averages, pooled=True).recall(pair_hits))
    return figures


def _pooled_metrics(protocol: Protocol, tally: Tally, averages: Averages, _: object) -> Figures:
    figures: Figures = {}
    for pattern, hits in protocol.measured_hits(tally).items():
        figures |= protocol.named(pattern, averages.recall(hits))
    if protocol.needs_precision:
        [recall] = averages.recall(tally.hits(protocol.main_rule, [50]))
        relation, phrase = averages.weighted_mean_precision(tally.precision_curves)
        score = 0.2 * recall + 0.4 * relation + 0.4 * phrase
        figures |= {"wmAP_rel": relation, "wmAP_phr": phrase, "score": score}
    return figures


def _per_image(matching: Matching) -> Protocol:
    pair_accuracy = Rule(1, matching, annotated_pairs=True)
    rules = {"R": Rule(1, matching), "ng-R": Rule(None, matching), "A": pair_accuracy}
    distinct = matching is Matching.MAPPED
    return Protocol(rules, (20, 50, 100), _per_image_metrics, pooled=False, distinct=distinct)


def _pooled(matching: Matching) -> Protocol:
    rules = {
        f"{kind}-R@{{}}/k={per_pair or 'all'}": Rule(per_pair, matching, phrase=kind == "phr")
        for kind in ("rel", "phr")
        for per_pair in (1, 10, None)
    }
    return Protocol(rules, (50, 100), _pooled_metrics)


PROTOCOLS = {
    "standard": _per_image(Matching.MANY_TO_MANY),
    "strict": _per_image(Matching.MAPPED),
    "reldn": _pooled(Matching.MANY_TO_MANY),
    "vrd": _pooled(Matching.ONE_TO_ONE),
    "openimages": Protocol({"R@{}": Rule(2)}, (50,), _pooled_metrics, needs_precision=True),
}


def protocol_named(name: str, ks: Iterable[int] | None = None) -> Protocol:
    """The protocol, with these cut-offs in place of its own."""
    if name not in PROTOCOLS:
        raise SggError(f"there is no protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    if ks is None:
        return PROTOCOLS[name]
    ks = tuple(sorted(set(ks)))
    if not ks or not all(isinstance(k, Integral) and 0 < k < NEVER for k in ks):
        raise SggError(f"the values of K must be whole numbers from 1 up, not {list(ks)}")
    return replace(PROTOCOLS[name], ks=ks)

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
        metrics: takes the hits, the averaging and which rows are zero-shot.
        pooled: whether recall is total hits over total rows, rather than a mean over images.
        distinct: whether copies of a box and repeats of a triplet are removed, on both sides.
        precision_rules: one list, under each kind of matching whose average precision is needed.
    """

    name: str
    rules: dict[str, Rule]
    ks: tuple[int, ...]
    metrics: Callable[["Protocol", Tally, Averages, np.ndarray | None], Figures]
    pooled: bool
    distinct: bool = False
    precision_rules: tuple[Rule, ...] = ()

    @property
    def main_rule(self) -> str:
        return next(iter(self.rules))

    def unmeasured_rules(self, tally: Tally) -> list[str]:
        """The lists that only repeat the graph constraint's, as no pair has a second predicate."""
        if tally.has_several_predicates:
            return []
        hits = {rule: tally.first_hits[name] for name, rule in self.rules.items()}
        return [
            name
            for name, rule in self.rules.items()
            if rule.per_pair != 1
            and (constrained := replace(rule, per_pair=1)) in hits
            # Under `strict`, pairs of near copies are one pair, and so can make a difference.
            and (not self.distinct or np.array_equal(hits[rule], hits[constrained]))
        ]

    def named(self, pattern: str, values: np.ndarray) -> Figures:
        """Name the (K, ...) values of this protocol's cut-offs, as "mR@{}" does."""
        return {pattern.format(k): value for k, value in zip(self.ks, values, strict=True)}


def _per_image_metrics(
    protocol: Protocol, tally: Tally, averages: Averages, zero_shot: np.ndarray | None
) -> Figures:
    figures: Figures = {}
    for prefix, rule in (("", "constrained"), ("ng-", "unconstrained")):
        if rule in protocol.unmeasured_rules(tally):
            continue
        hits = tally.hits(rule, protocol.ks)
        recall, mean_recall = averages.recall(hits), averages.mean_recall(hits)
        figures |= protocol.named(prefix + "R@{}", recall)
        figures |= protocol.named(prefix + "mR@{}", mean_recall)
        if rule == "constrained":
            total = recall + mean_recall
            figures |= protocol.named("F@{}", 2 * recall * mean_recall / np.where(total, total, 1))
        if zero_shot is not None and zero_shot.any():
            figures |= protocol.named(prefix + "zR@{}", averages.recall(hits, zero_shot))
    if tally.task != "sgdet":
        hits = tally.hits("annotated pairs", protocol.ks)
        figures |= protocol.named("A@{}", replace(averages, pooled=True).recall(hits))
    return figures


def _pooled_metrics(protocol: Protocol, tally: Tally, averages: Averages, _: object) -> Figures:
    figures: Figures = {}
    for rule in protocol.rules:
        if rule not in protocol.unmeasured_rules(tally):
            figures |= protocol.named(rule, averages.recall(tally.hits(rule, protocol.ks)))
    return figures


def _open_images_metrics(
    protocol: Protocol, tally: Tally, averages: Averages, _: object
) -> Figures:
    [recall] = averages.recall(tally.hits("rel", [50]))
    relation, phrase = averages.weighted_mean_precision(tally.precision_curves, kinds=2)
    score = 0.2 * recall + 0.4 * relation + 0.4 * phrase
    recalls = protocol.named("R@{}", averages.recall(tally.hits("rel", protocol.ks)))
    return recalls | {"wmAP_rel": relation, "wmAP_phr": phrase, "score": score}


def _per_image(name: str, matching: Matching) -> Protocol:
    rules = {
        "constrained": Rule(1, matching),
        "unconstrained": Rule(None, matching),
        "annotated pairs": Rule(1, matching, annotated_pairs=True),
    }
    distinct = matching is Matching.MAPPED
    return Protocol(name, rules, (20, 50, 100), _per_image_metrics, pooled=False, distinct=distinct)


def _pooled(name: str, matching: Matching) -> Protocol:
    rules = {
        f"{kind}-R@{{}}/k={per_pair or 'all'}": Rule(per_pair, matching, phrase=kind == "phr")
        for kind in ("rel", "phr")
        for per_pair in (1, 10, None)
    }
    return Protocol(name, rules, (50, 100), _pooled_metrics, pooled=True)


def _open_images() -> Protocol:
    relation = Rule(2, length=100)
    return Protocol(
        "openimages",
        {"rel": relation},
        (50,),
        _open_images_metrics,
        pooled=True,
        precision_rules=(relation, replace(relation, phrase=True)),
    )


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        _per_image("standard", Matching.MANY_TO_MANY),
        _per_image("strict", Matching.MAPPED),
        _pooled("reldn", Matching.MANY_TO_MANY),
        _pooled("vrd", Matching.ONE_TO_ONE),
        _open_images(),
    )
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

"""Which predictions hit which true relations: the core of every protocol."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import starmap

import numpy as np

from ..graph.boxes import enclosing, iou
from .arrays import best_of_each, earlier_equals, join, place_in_run, sort_key
from .columns import Columns
from .truth import Truth

MIN_IOU = 0.5
NEVER = np.iinfo(np.int32).max  # the rank of a prediction that is not in a list


class Matching(Enum):
    MANY_TO_MANY = auto()
    ONE_TO_ONE = auto()  # in rank order, each prediction takes the best row that is still free
    MAPPED = auto()  # a predicted box stands for one true box, and `per_pair` counts true pairs


@dataclass(frozen=True)
class Rule:
    """How each image's predictions become a ranked list, and what counts as a hit.

    Attributes:
        per_pair: how many of a pair's best predicates enter the list, or None for all.
        phrase: whether the box around both objects is matched, rather than each of the two.
        annotated_pairs: whether only pairs that have a true relation enter the list.
        length: where the list ends, whatever K is.
    """

    per_pair: int | None
    matching: Matching = Matching.MANY_TO_MANY
    phrase: bool = False
    annotated_pairs: bool = False
    length: int = NEVER


@dataclass(frozen=True)
class Links:
    """Pairs of a predicted and a true item, boxes or relations, with how much they overlap."""

    predicted: np.ndarray
    true: np.ndarray
    overlaps: np.ndarray

    def __getitem__(self, which: np.ndarray) -> "Links":
        return Links(self.predicted[which], self.true[which], self.overlaps[which])

    @classmethod
    def overlapping(cls, chunks: "Iterable[Links]") -> "Links":
        """The links of all chunks that reach the threshold."""
        kept = [chunk[np.flatnonzero(chunk.overlaps >= MIN_IOU)] for chunk in chunks]
        return cls(
            np.concatenate([links.predicted for links in kept]),
            np.concatenate([links.true for links in kept]),
            np.concatenate([links.overlaps for links in kept]),
        )


class Matcher:
    """Compares the predictions for any number of images with the truth, all at once.

    Args:
        predicted: ranked, with the truth's numbers for images and names.
    """

    def __init__(self, truth: Truth, predicted: Columns) -> None:
        self.truth, self.true, self.predicted = truth, truth.columns, predicted

    def ranks(self, rule: Rule) -> np.ndarray:
        """Each prediction's place in its image's list, from 0, or `NEVER`."""
        listed = np.ones(len(self.predicted.scores), bool)
        if rule.per_pair is not None:
            listed &= self._places_in_pair < rule.per_pair
        if rule.annotated_pairs:
            listed &= self._on_annotated_pair
        ranks = np.full(len(listed), NEVER, np.int32)
        ranks[listed] = place_in_run(self.predicted.images[listed])
        ranks[ranks >= rule.length] = NEVER
        return ranks

    def candidates(self, rule: Rule, ranks: np.ndarray) -> Links:
        """Links from listed predictions to the rows that they describe, in rank order."""
        links = self.pair_links(rule)
        links = links[ranks[links.predicted] < NEVER]
        if rule.matching is Matching.MAPPED and rule.per_pair is not None:
            # A row now has one link for each prediction on its pair, through whichever boxes.
            links = links[earlier_equals(links.true) < rule.per_pair]
        return links[self.predicted.predicates[links.predicted] == self.true.predicates[links.true]]

    def hits(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are hit, and at which ranks. Rows may repeat."""
        ranks = self.ranks(rule)
        links = self.candidates(rule, ranks)
        if rule.matching is Matching.ONE_TO_ONE:
            links = _claimed_greedily(links)
        return links.true, ranks[links.predicted]

    def true_positives(self, rule: Rule) -> np.ndarray:
        """For average precision: whether each prediction is the first to pick its best row."""
        links = self.candidates(rule, self.ranks(rule))
        links = links[links.overlaps > MIN_IOU]
        picks = links[best_of_each(links.predicted, -links.overlaps, links.true)]
        correct = np.zeros(len(self.predicted.scores), bool)
        correct[picks.predicted[earlier_equals(picks.true) == 0]] = True
        return correct

    def has_several_predicates(self) -> bool:
        """Whether some pair of boxes is predicted with different predicates."""
        if not self._places_in_pair.any():
            return False
        rows = self.predicted
        repeats = earlier_equals(sort_key(rows.subjects, rows.objects, rows.predicates))
        return bool((repeats != self._places_in_pair).any())

    def pair_links(self, rule: Rule) -> Links:
        """Links from predictions to rows with the same two objects, whatever the predicate."""
        if rule.matching is Matching.MAPPED:
            return self._mapped_links
        return self._phrase_links if rule.phrase else self._relation_links

    @cached_property
    def box_links(self) -> Links:
        """Links between boxes that overlap, whatever their labels."""
        predicted, true = self.predicted.boxes, self.true.boxes
        centres = ((predicted[:, :2] + predicted[:, 2:]) / 2).T.copy()

        def compare(ours: np.ndarray, theirs: np.ndarray) -> Links:
            # At half overlap, each box holds the other's centre: a test far cheaper than the IoU.
            for axis in (0, 1):
                centre = centres[axis][ours]
                inside = (true[:, axis][theirs] <= centre) & (centre <= true[:, axis + 2][theirs])
                near = np.flatnonzero(inside)
                ours, theirs = ours[near], theirs[near]
            return Links(ours, theirs, iou(predicted.take(ours, axis=0), true.take(theirs, axis=0)))

        chunks = join(self.predicted.box_images, self.true.box_images)
        return Links.overlapping(starmap(compare, chunks))

    @cached_property
    def same_label(self) -> np.ndarray:
        """For each of `box_links`, whether the labels agree."""
        links = self.box_links
        return self.predicted.labels[links.predicted] == self.true.labels[links.true]

    @cached_property
    def mapped_boxes(self) -> np.ndarray:
        """For each predicted box, the true box of its label that it overlaps most, or -1."""
        links = self.box_links[self.same_label]
        return self._choose(links, -links.overlaps)

    def _choose(self, links: Links, *costs: np.ndarray) -> np.ndarray:
        best = links[best_of_each(links.predicted, *costs, links.true)]
        chosen = np.full(len(self.predicted.boxes), -1)
        chosen[best.predicted] = best.true
        return chosen

    @cached_property
    def _places_in_pair(self) -> np.ndarray:
        return earlier_equals(sort_key(self.predicted.subjects, self.predicted.objects))

    @cached_property
    def _on_annotated_pair(self) -> np.ndarray:
        # Given boxes are recognised by place, since a file may list them in any order.
        given = self._choose(self.box_links, -self.box_links.overlaps, ~self.same_label)
        subjects, objects = given[self.predicted.subjects], given[self.predicted.objects]
        rows = np.flatnonzero((subjects >= 0) & (objects >= 0))
        pairs, annotated = subjects[rows] * len(self.true.boxes) + objects[rows], self.truth.pairs
        found = np.zeros(len(subjects), bool)
        found[rows] = annotated.take(np.searchsorted(annotated, pairs), mode="clip") == pairs
        return found

    @cached_property
    def _relation_links(self) -> Links:
        return self._links_by(
            lambda s, o, true_s, true_o: np.minimum(iou(s, true_s), iou(o, true_o))
        )

    @cached_property
    def _phrase_links(self) -> Links:
        return self._links_by(lambda s, o, *true: iou(enclosing(s, o), enclosing(*true)))

    @cached_property
    def _mapped_links(self) -> Links:
        links, mapped = self._relation_links, self.mapped_boxes
        subjects = mapped[self.predicted.subjects[links.predicted]]
        objects = mapped[self.predicted.objects[links.predicted]]
        return links[
            (subjects == self.true.subjects[links.true])
            & (objects == self.true.objects[links.true])
        ]

    def _links_by(self, overlap: Callable[..., np.ndarray]) -> Links:
        class_pairs = self.predicted.class_pairs(len(self.truth.vocabulary.objects))
        return Links.overlapping(
            Links(ours, theirs, overlap(*_ends(self.predicted, ours), *_ends(self.true, theirs)))
            for ours, theirs in join(class_pairs, self.truth.class_pairs)
        )


def _ends(columns: Columns, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return columns.boxes[columns.subjects[rows]], columns.boxes[columns.objects[rows]]


def _claimed_greedily(links: Links) -> Links:
    links = links[np.argsort(sort_key(links.predicted, -links.overlaps, links.true))]
    claims: dict[int, int] = {}
    last_claimant = -1
    pairs = zip(links.predicted.tolist(), links.true.tolist(), strict=True)
    for link, (prediction, row) in enumerate(pairs):
        if prediction != last_claimant and row not in claims:
            claims[row], last_claimant = link, prediction
    return links[np.array(list(claims.values()), np.int64)]

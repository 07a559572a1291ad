"""Which predictions hit which true relations: the core of every protocol."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import starmap

import numpy as np

from ..graph.boxes import enclosing, iou
from .arrays import best_per_group, earlier_equals, join, place_in_run, sort_key
from .packed import PackedGraphs
from .truth import Truth

MIN_IOU = 0.5
NEVER = np.iinfo(np.int32).max  # the rank of a prediction that is not in a list


class Matching(Enum):
    """How many true relations a prediction may hit."""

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
    """

    per_pair: int | None
    matching: Matching = Matching.MANY_TO_MANY
    phrase: bool = False
    annotated_pairs: bool = False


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
        columns = [(links.predicted, links.true, links.overlaps) for links in kept]
        return cls(*map(np.concatenate, zip(*columns, strict=True)))


class TripletMatcher:
    """Compares the predictions for any number of images with the truth, all at once.

    Args:
        predicted: ranked, with the truth's numbers for images and names.
    """

    def __init__(self, truth: Truth, predicted: PackedGraphs) -> None:
        self.truth, self.true, self.predicted = truth, truth.columns, predicted
        self._pair_links: dict[tuple[bool, Matching], Links] = {}

    def ranks(self, rule: Rule) -> np.ndarray:
        """Each prediction's place in its image's list, from 0, or `NEVER`."""
        listed = np.ones(len(self.predicted.scores), bool)
        if rule.per_pair is not None:
            listed &= self._places_in_pair < rule.per_pair
        if rule.annotated_pairs:
            listed &= self._on_annotated_pair
        ranks = np.full(len(listed), NEVER, np.int32)
        ranks[listed] = place_in_run(self.predicted.images[listed])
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
        links = self.hit_links(rule, ranks)
        return links.true, ranks[links.predicted]

    def hit_links(self, rule: Rule, ranks: np.ndarray) -> Links:
        """The candidates that count as hits."""
        links = self.candidates(rule, ranks)
        return _claimed_greedily(links) if rule.matching is Matching.ONE_TO_ONE else links

    def true_positives(self, rule: Rule) -> np.ndarray:
        """For average precision: whether each prediction is the first to pick its best row."""
        links = self.candidates(rule, self.ranks(rule))
        links = links[links.overlaps > MIN_IOU]
        picks = links[best_per_group(links.predicted, -links.overlaps, links.true)]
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
        if (key := (rule.phrase, rule.matching)) not in self._pair_links:
            self._pair_links[key] = self._overlapping_pairs(*key)
        return self._pair_links[key]

    @cached_property
    def box_links(self) -> Links:
        """Links between boxes that overlap, whatever their labels."""
        predicted, true = self.predicted.boxes, self.true.boxes
        centres = ((predicted[:, :2] + predicted[:, 2:]) / 2).T.copy()

        def compare(rows: np.ndarray, true_rows: np.ndarray) -> Links:
            # At half overlap, each box holds the other's centre: a test far cheaper than the IoU.
            for axis in (0, 1):
                centre = centres[axis][rows]
                starts, ends = true[:, axis][true_rows], true[:, axis + 2][true_rows]
                near = np.flatnonzero((starts <= centre) & (centre <= ends))
                rows, true_rows = rows[near], true_rows[near]
            overlaps = iou(predicted.take(rows, axis=0), true.take(true_rows, axis=0))
            return Links(rows, true_rows, overlaps)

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
        best = links[best_per_group(links.predicted, *costs, links.true)]
        chosen = np.full(len(self.predicted.boxes), -1)
        chosen[best.predicted] = best.true
        return chosen

    @cached_property
    def _places_in_pair(self) -> np.ndarray:
        return earlier_equals(sort_key(self.predicted.subjects, self.predicted.objects))

    @cached_property
    def _on_annotated_pair(self) -> np.ndarray:
        # Given boxes are recognised by place, since a file may list them in any order.
        true_boxes = self._choose(self.box_links, -self.box_links.overlaps, ~self.same_label)
        subjects, objects = true_boxes[self.predicted.subjects], true_boxes[self.predicted.objects]
        rows = np.flatnonzero((subjects >= 0) & (objects >= 0))
        pairs, annotated = subjects[rows] * len(self.true.boxes) + objects[rows], self.truth.pairs
        is_annotated = np.zeros(len(subjects), bool)
        is_annotated[rows] = annotated.take(np.searchsorted(annotated, pairs), mode="clip") == pairs
        return is_annotated

    def _overlapping_pairs(self, phrase: bool, matching: Matching) -> Links:
        predicted, true = self.predicted, self.true

        def compare(rows: np.ndarray, true_rows: np.ndarray) -> Links:
            boxes, true_boxes = predicted.pair_boxes(rows), true.pair_boxes(true_rows)
            if phrase:
                return Links(rows, true_rows, iou(enclosing(*boxes), enclosing(*true_boxes)))
            return Links(rows, true_rows, np.minimum(*map(iou, boxes, true_boxes)))

        class_pairs = predicted.class_pairs(len(self.truth.vocabulary.objects))
        links = Links.overlapping(starmap(compare, join(class_pairs, self.truth.class_pairs)))
        if matching is not Matching.MAPPED:
            return links
        subjects = self.mapped_boxes[predicted.subjects[links.predicted]]
        objects = self.mapped_boxes[predicted.objects[links.predicted]]
        is_mapped = (subjects == true.subjects[links.true]) & (objects == true.objects[links.true])
        return links[is_mapped]


def _claimed_greedily(links: Links) -> Links:
    links = links[np.argsort(sort_key(links.predicted, -links.overlaps, links.true))]
    claims: dict[int, int] = {}
    last_claimant = -1
    pairs = zip(links.predicted.tolist(), links.true.tolist(), strict=True)
    for link, (prediction, row) in enumerate(pairs):
        if prediction != last_claimant and row not in claims:
            claims[row], last_claimant = link, prediction
    return links[np.array(list(claims.values()), np.int64)]

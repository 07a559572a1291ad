"""Scoring predictions as they arrive."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..errors import SggError
from ..formats.box_units import with_size
from ..graph import SceneGraph, Vocabulary
from ..limits import MAX_RELATION_COMPARISONS
from .matching import Matching, TripletMatcher
from .packed import PackedGraphs
from .protocols import Protocol
from .scales import Predictions, in_true_pixels, is_resized, rescaled
from .tally import BoxState, RankedTriplets, Tally
from .truth import Truth

_BATCH_SIZE = 30_000  # boxes and relations matched at once
_SAMPLE_SIZE = 64  # images on which the boxes' scale is checked
_OPEN_IMAGES_LENGTH = 100  # where an image's list ends, whatever K is
_GIVEN_IOU = 0.9  # a predicted box this close to a true one may be a copy of it


class Accumulator:
    """Takes one image's predictions at a time, matches them in batches and forgets them.

    Args:
        task: the task that the predictions come from, or None to infer it.
        on_batch: is called with each batch's matcher, for those who need more than the tally.

    Attributes:
        sample: the predictions for the first images in the truth's order, as they were scored.
    """

    def __init__(
        self,
        truth: Truth,
        protocol: Protocol,
        task: str | None = None,
        on_batch: Callable[[TripletMatcher], None] | None = None,
    ) -> None:
        self.truth, self._protocol, self._on_batch = truth, protocol, on_batch
        self._tally = Tally(truth, protocol.rules, task)
        self.sample: Predictions = {}
        self._resized: Predictions = {}  # held to the end, as they are judged together
        self._waiting: Predictions = {}
        self._waiting_size = 0

    def add(self, image: int, graph: SceneGraph) -> None:
        """Take the predictions for the truth's image of that number."""
        truth, tally = self.truth, self._tally
        if tally.received[image]:
            raise repeated_image(truth.names[image])
        if len(graph.predicates) * truth.row_counts[image] > MAX_RELATION_COMPARISONS:
            raise SggError(
                f"{graph.file_name}: {len(graph.predicates):,} predicted by "
                f"{truth.row_counts[image]:,} true relations are over the limit of "
                f"{MAX_RELATION_COMPARISONS:,} comparisons; keep the best-scored predictions"
            )
        tally.received[image] = True
        if graph.predicates:
            tally.predicted[image] = True
            tally.counts["unscored images"] += graph.relation_scores is None

        size, true_size = (graph.width, graph.height), truth.sizes[image]
        if all(size) and graph.boxes.size and graph.boxes.flat[2] < 2:  # one number rules out most
            graph = with_size(graph, graph.size_or_extent())  # reads fractions as the truth's are
        if true_size == (1, 1) and not all(size) and graph.boxes.max(initial=0) > 2:
            raise SggError(
                f"{graph.file_name!r} has boxes in pixels, but the truth's are from 0 to 1; give "
                'each line of the predictions the image\'s "width" and "height"'
            )
        if not is_resized(graph, true_size):
            self._queue(image, graph)
        elif (1, 1) in (size, true_size):  # fractions of the image, as Open Images has
            self._queue(image, rescaled(graph, np.array(true_size) / np.array(size)))
        else:
            self._resized[image] = graph

    def finish(self) -> Tally:
        """Score what is left, and return the tally."""
        if resized := self._resized:
            self._resized, scored = {}, np.flatnonzero(self._tally.received)
            for image, graph in in_true_pixels(self.truth, resized, scored).items():
                self._tally.counts["scaled images"] += graph is not resized[image]
                self._tally.counts["misrecorded sizes"] += graph is resized[image]
                self._queue(image, graph)
        if self._waiting:
            self._score_waiting()
        return self._tally

    def _queue(self, image: int, graph: SceneGraph) -> None:
        self._waiting[image] = graph
        self._waiting_size += 1 + len(graph.labels) + len(graph.predicates)
        if self._waiting_size >= _BATCH_SIZE:
            self._score_waiting()

    def _score_waiting(self) -> None:
        matcher = TripletMatcher(self.truth, self._pack_waiting())
        for name, rule in self._protocol.rules.items():
            np.minimum.at(self._tally.first_hits[name], *matcher.hits(rule))
        if not self._tally.has_several_predicates:
            self._tally.has_several_predicates = matcher.has_several_predicates()
        self._count_boxes(matcher)
        self._record_states(matcher)
        if self._protocol.needs_precision:
            self._record_triplets(matcher)
        if self._on_batch:
            self._on_batch(matcher)

    def _pack_waiting(self) -> PackedGraphs:
        images, graphs = list(self._waiting), list(self._waiting.values())
        self.sample = dict(sorted((self.sample | self._waiting).items())[:_SAMPLE_SIZE])
        self._waiting, self._waiting_size = {}, 0
        # Ranked under their own sorted names, so that the truth has no say in a tie.
        vocabulary = Vocabulary.from_graphs(graphs)
        self._tally.labels.update(vocabulary.objects)
        self._tally.predicates.update(vocabulary.predicates)
        predicted = PackedGraphs.pack(graphs, images, vocabulary).ranked()
        if self._protocol.distinct:
            predicted = predicted.with_copies_merged().without_repeats()
        return predicted.translated(vocabulary, self.truth.vocabulary)

    def _count_boxes(self, matcher: TripletMatcher) -> None:
        links, counts = matcher.box_links, self._tally.counts
        is_given = links.overlaps >= _GIVEN_IOU
        boxes = matcher.predicted.boxes
        counts["boxes"] += len(boxes)
        counts["inverted boxes"] += int((boxes[:, 2:] < boxes[:, :2]).any(axis=1).sum())
        counts["given boxes"] += len(np.unique(links.predicted[is_given]))
        counts["given labels"] += len(np.unique(links.predicted[is_given & matcher.same_label]))

    def _record_states(self, matcher: TripletMatcher) -> None:
        """Record how near each row came to a hit at any rank, which explains the misses."""
        rule, tally = self._protocol.rules[self._protocol.main_rule], self._tally
        links, detected = matcher.box_links, matcher.same_label
        if rule.matching is Matching.MAPPED:
            detected = matcher.mapped_boxes[links.predicted] == links.true
        tally.box_states[links.true[~matcher.same_label]] = BoxState.MISLABELLED
        tally.box_states[links.true[detected]] = BoxState.DETECTED
        tally.wrong_predicates[matcher.pair_links(rule).true] = True
        tally.wrong_predicates[matcher.candidates(rule, matcher.ranks(rule)).true] = False

    def _record_triplets(self, matcher: TripletMatcher) -> None:
        rule, predicted = self._protocol.rules[self._protocol.main_rule], matcher.predicted
        is_scored = self.truth.row_counts[predicted.images] > 0
        listed = is_scored & (matcher.ranks(rule) < _OPEN_IMAGES_LENGTH)
        correct = [matcher.true_positives(replace(rule, phrase=phrase)) for phrase in (False, True)]
        ids = predicted.images.astype(np.int32), predicted.predicates.astype(np.int32)
        columns = (*ids, predicted.scores, np.stack(correct, axis=1))
        self._tally.triplets.append(RankedTriplets(*(column[listed] for column in columns)))


def repeated_image(name: str) -> SggError:
    """The error for an image that is predicted twice."""
    return SggError(f"the image {name!r} is repeated in the predictions")

"""Scoring predictions as they arrive."""

from dataclasses import replace

import numpy as np

from ..errors import SggError
from ..formats.builder import option
from ..formats.sizes import nearly_same_size
from ..graph import SceneGraph, Vocabulary
from ..limits import MAX_RELATION_COMPARISONS
from .columns import Columns
from .matching import NEVER, Matcher, Matching
from .protocols import Protocol
from .tally import BoxState, Detections, PairState, Tally
from .truth import Truth

_BATCH_SIZE = 30_000  # boxes and relations matched at once
_GIVEN_IOU = 0.9  # a predicted box this close to a true one may be a copy of it


class Scorer:
    """Takes one image's predictions at a time, matches them in batches and forgets them.

    Args:
        task: the task that the predictions come from, or None to infer it.
    """

    def __init__(self, truth: Truth, protocol: Protocol, task: str | None = None) -> None:
        self.truth, self._protocol = truth, protocol
        self._tally = Tally(truth, protocol.rules, task)
        self._waiting: dict[int, SceneGraph] = {}
        self._waiting_size = 0

    def add(self, image: int, graph: SceneGraph) -> None:
        """Take the predictions for the truth's image of that number."""
        truth, tally = self.truth, self._tally
        if tally.seen[image]:
            raise repeated_image(truth.names[image])
        if len(graph.predicates) * truth.row_counts[image] > MAX_RELATION_COMPARISONS:
            raise SggError(
                f"{graph.file_name}: {len(graph.predicates):,} predicted by "
                f"{truth.row_counts[image]:,} true relations are over the limit of "
                f"{MAX_RELATION_COMPARISONS:,} comparisons; keep the best-scored predictions"
            )
        tally.seen[image] = True
        if graph.predicates:
            tally.predicted[image] = True
            tally.counts["unscored images"] += graph.relation_scores is None

        self._waiting[image] = _in_pixels_of(graph, *truth.sizes[image])
        self._waiting_size += 1 + len(graph.labels) + len(graph.predicates)
        if self._waiting_size >= _BATCH_SIZE:
            self._score_waiting()

    def finish(self) -> Tally:
        if self._waiting:
            self._score_waiting()
        return self._tally

    def _score_waiting(self) -> None:
        matcher = Matcher(self.truth, self._pack_waiting())
        for name, rule in self._protocol.rules.items():
            np.minimum.at(self._tally.first_hits[name], *matcher.hits(rule))
        self._count_boxes(matcher)
        self._note_progress(matcher)
        if self._protocol.precision_rules:
            self._note_detections(matcher)

    def _pack_waiting(self) -> Columns:
        images, graphs = list(self._waiting), list(self._waiting.values())
        self._waiting, self._waiting_size = {}, 0
        # Ranked under their own sorted names, so that the truth has no say in a tie.
        vocabulary = Vocabulary.from_graphs(graphs)
        self._tally.labels.update(vocabulary.objects)
        self._tally.predicates.update(vocabulary.predicates)
        predicted = Columns.pack(graphs, images, vocabulary).ranked()
        if self._protocol.distinct:
            predicted = predicted.with_copies_merged().without_repeats()
        return predicted.translated(vocabulary, self.truth.vocabulary)

    def _count_boxes(self, matcher: Matcher) -> None:
        links, counts = matcher.box_links, self._tally.counts
        given = links.overlaps >= _GIVEN_IOU
        boxes = matcher.predicted.boxes
        counts["boxes"] += len(boxes)
        counts["inverted boxes"] += int((boxes[:, 2:] < boxes[:, :2]).any(axis=1).sum())
        counts["given boxes"] += len(np.unique(links.predicted[given]))
        counts["given labels"] += len(np.unique(links.predicted[given & matcher.same_label]))

    def _note_progress(self, matcher: Matcher) -> None:
        """Record how near each row came to a hit at any rank, which explains the misses."""
        rule, tally = self._protocol.rules[self._protocol.main_rule], self._tally
        links, found = matcher.box_links, matcher.same_label
        if rule.matching is Matching.MAPPED:
            found = matcher.mapped_boxes[links.predicted] == links.true
        tally.box_states[links.true[~matcher.same_label]] = BoxState.MISLABELLED
        tally.box_states[links.true[found]] = BoxState.FOUND
        tally.pair_states[matcher.pair_links(rule).true] = PairState.WRONG_PREDICATE
        right = matcher.candidates(rule, matcher.ranks(replace(rule, length=NEVER)))
        tally.pair_states[right.true] = PairState.RIGHT_PREDICATE

    def _note_detections(self, matcher: Matcher) -> None:
        rules, predicted = self._protocol.precision_rules, matcher.predicted
        listed = (matcher.ranks(rules[0]) < NEVER) & (self.truth.row_counts[predicted.images] > 0)
        correct = np.stack([matcher.true_positives(rule) for rule in rules], axis=1)
        self._tally.detections.append(
            Detections(
                predicted.images[listed].astype(np.int32),
                predicted.predicates[listed].astype(np.int32),
                predicted.scores[listed],
                correct[listed],
            )
        )


def _in_pixels_of(graph: SceneGraph, width: int | None, height: int | None) -> SceneGraph:
    """The predictions, if their boxes can be compared with those of a true image of this size."""
    if not (width and height and graph.width and graph.height and graph.labels):
        return graph
    size, true_size = (graph.width, graph.height), (width, height)
    if nearly_same_size(size, true_size):
        return graph
    if (1, 1) in (size, true_size):  # fractions of the image, as Open Images has
        return replace(graph, boxes=graph.boxes * np.tile(np.divide(true_size, size), 2))
    # Scaling would be a guess: a recorded size is as often wrong as a photo is resized.
    raise SggError(
        "{!r} is {} x {} in the predictions, but {} x {} in the truth. ".format(
            graph.file_name, *size, *true_size
        )
        + f"Name the photos that the model saw with {option('images')}, to fit the truth to "
        "them, or give the predicted boxes and sizes in the truth's pixels"
    )


def repeated_image(name: str) -> SggError:
    return SggError(f"the image {name!r} is repeated in the predictions")

"""What became of each true relation and each predicted box, image by image."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..formats.image_names import image_name
from ..graph import SceneGraph
from .accumulator import Accumulator
from .api import score_graphs
from .arrays import best_per_group, groups, sort_key
from .matching import NEVER, Links, Rule, TripletMatcher
from .protocols import Protocol
from .tally import CAUSES, BoxState
from .truth import Truth

HIT = "hit"


@dataclass
class Outcome:
    """One image's predictions against its truth. All rows are those of the two graphs.

    Attributes:
        verdicts: `HIT` or one of `CAUSES` for each true relation, but a repeat that is not counted.
        ranks: for a true relation, the place from 0 of the prediction that describes it, if any.
        hitting: the predicted relations that describe a true one, within the cut-off.
        on_pair: for a true relation, the best prediction on its two objects, with any predicate.
        true_boxes: for a predicted box, the true box of its label that it overlaps most. The
            closest matches come first.
        mislabelled: for a true box that no box of its label matches, the closest of another.
        undetected: the true boxes that no predicted box matches, with any label.
        scale: (2,) factors from the truth's pixels to the predictions', if any box tells.
    """

    verdicts: dict[int, str] = field(default_factory=dict)
    ranks: dict[int, int] = field(default_factory=dict)
    hitting: set[int] = field(default_factory=set)
    on_pair: dict[int, int] = field(default_factory=dict)
    true_boxes: dict[int, int] = field(default_factory=dict)
    mislabelled: dict[int, int] = field(default_factory=dict)
    undetected: set[int] = field(default_factory=set)
    scale: np.ndarray | None = None


def outcomes(
    truth: Truth, predictions: Sequence[SceneGraph], protocol: Protocol
) -> list[Outcome | None]:
    """Each graph's outcome at the protocol's first cut-off, or None if the truth lacks its image.

    Raises an `SggError` wherever `evaluate` would.
    """
    images = [truth.index.find(image_name(graph)) for graph in predictions]
    by_image = [Outcome() for _ in truth.names]
    rule, k = protocol.rules[protocol.main_rule], protocol.ks[0]
    graphs = dict(zip(images, predictions, strict=True))

    def record(matcher: TripletMatcher) -> None:
        _record_relations(by_image, matcher, rule, k)
        _record_boxes(by_image, matcher)
        for image, rows in groups(matcher.predicted.box_images).items():
            by_image[image].scale = _scale(matcher.predicted.boxes[rows], graphs[image].boxes)

    tally = score_graphs(Accumulator(truth, protocol, on_batch=record), predictions, True)
    true = truth.columns
    columns = (
        true.images,
        true.sources,
        tally.hits(protocol.main_rule, [k])[:, 0],
        tally.causes(truth),
        tally.first_hits[protocol.main_rule],
    )
    for image, row, is_hit, cause, rank in _rows(*columns):
        by_image[image].verdicts[row] = HIT if is_hit else CAUSES[cause]
        if rank < NEVER:
            by_image[image].ranks[row] = rank
    undetected = tally.box_states[true.originals] == BoxState.UNDETECTED
    for image, row in _rows(true.box_images[undetected], true.box_sources[undetected]):
        by_image[image].undetected.add(row)
    return [None if image is None else by_image[image] for image in images]


def _record_relations(by_image: list[Outcome], matcher: TripletMatcher, rule: Rule, k: int) -> None:
    predicted, true, ranks = matcher.predicted, matcher.true, matcher.ranks(rule)
    hitting = matcher.hit_links(rule, ranks).predicted
    hitting = hitting[ranks[hitting] < k]
    for image, row in _rows(predicted.images[hitting], predicted.sources[hitting]):
        by_image[image].hitting.add(row)

    links = matcher.pair_links(rule)
    links = links[best_per_group(links.true, links.predicted)]
    columns = true.images[links.true], true.sources[links.true], predicted.sources[links.predicted]
    for image, true_row, row in _rows(*columns):
        by_image[image].on_pair[true_row] = row


def _record_boxes(by_image: list[Outcome], matcher: TripletMatcher) -> None:
    predicted, true, links = matcher.predicted, matcher.true, matcher.box_links

    def closest_first(links: Links) -> zip:
        links = links[np.argsort(sort_key(-links.overlaps, links.predicted))]
        sources = predicted.box_sources[links.predicted], true.box_sources[links.true]
        return _rows(true.box_images[links.true], *sources)

    is_mapped = matcher.mapped_boxes[links.predicted] == links.true
    for image, row, true_row in closest_first(links[is_mapped]):
        by_image[image].true_boxes[row] = true_row
    is_detected = np.isin(links.true, links.true[matcher.same_label])
    for image, row, true_row in closest_first(links[~is_detected]):
        by_image[image].mislabelled.setdefault(true_row, row)


def _scale(scored_boxes: np.ndarray, stated_boxes: np.ndarray) -> np.ndarray:
    """The (2,) factors that undo what the accumulator did to put boxes in the truth's pixels."""
    scored, stated = (np.abs(boxes).reshape(-1, 2).max(0) for boxes in (scored_boxes, stated_boxes))
    return np.divide(stated, scored, out=np.ones(2), where=scored > 0)


def _rows(*columns: np.ndarray) -> zip:
    return zip(*(column.tolist() for column in columns), strict=True)

"""Pairing predictions with their truth for the web page."""

from collections.abc import Iterator

from ..errors import InputError, SggError
from ..formats import Annotations
from ..formats.image_names import ImageIndex, image_name
from ..graph import SceneGraph, Vocabulary
from ..metrics.caveats import some_of
from ..metrics.outcomes import outcomes
from ..metrics.protocols import protocol_named
from ..metrics.truth import Truth
from ..visualization import PageEntry


def with_truth(
    graphs: list[SceneGraph], annotations: Annotations, protocol_name: str, k: int
) -> tuple[list[PageEntry], list[str]]:
    """The graphs beside their truth and its outcome, and what the reader must know of the two."""
    protocol = protocol_named(protocol_name, [k])
    index = ImageIndex(map(image_name, annotations.graphs))
    positions = [index.find(image_name(graph)) for graph in graphs]
    if graphs and all(position is None for position in positions):
        problem = f"it has none of the predicted images, such as {graphs[0].file_name!r}"
        raise InputError(annotations.path, problem)
    entries = [
        PageEntry(graph, truth=None if position is None else annotations.graphs[position])
        for graph, position in zip(graphs, positions, strict=True)
    ]

    notes = list(_different_words(*map(Vocabulary.from_graphs, (graphs, annotations.graphs))))
    if absent := len(annotations.graphs) - len(set(positions) - {None}):
        notes.append(f"Images of the truth that are not on this page: {absent:,}.")
    try:
        truth = Truth(annotations.graphs, protocol.distinct, annotations.relative_boxes)
        for entry, outcome in zip(entries, outcomes(truth, graphs, protocol), strict=True):
            entry.outcome = outcome
    except SggError as error:  # seeing the two side by side helps to find the fault
        notes.insert(0, f"Hits and misses are not marked: {error}.")
    return entries, notes


def _different_words(predicted: Vocabulary, true: Vocabulary) -> Iterator[str]:
    kinds = {
        "objects": (set(predicted.objects), set(true.objects)),
        "predicates": (set(predicted.predicates), set(true.predicates)),
    }
    for kind, (names, true_names) in kinds.items():
        if unknown := sorted(names - true_names):
            unused = sorted(true_names - names)
            yield (
                f"The two files use different words for {kind}, and only the same spelling is a "
                f"hit. Only in the predictions: {some_of(unknown, 8)}."
                + (f" Only in the truth: {some_of(unused, 8)}." if unused else "")
            )

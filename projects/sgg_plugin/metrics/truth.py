"""The annotations that predictions are scored against."""

import hashlib
import json
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..errors import SggError
from ..formats import Annotations
from ..formats.image_names import ImageIndex, base_name, image_name
from ..graph import SceneGraph, Vocabulary
from .arrays import groups, sort_key
from .packed import PackedGraphs

Graphs = Annotations | Iterable[SceneGraph]


def graphs_of(source: Graphs) -> Iterable[SceneGraph]:
    """The graphs of annotations, or the graphs themselves."""
    return source.graphs if isinstance(source, Annotations) else source


class Truth:
    """A split in a fixed order, whatever the order of its file. A "row" is one true relation.

    Args:
        distinct: whether a triplet that is annotated twice counts once.
        relative_boxes: as in `Annotations`.

    Attributes:
        names, sizes: of each image, with or without relations.
        has_scores: whether the relations have scores, as a model's do.
        vocabulary: the names in use, sorted.
        columns: with the rows sorted by `class_pairs`.
    """

    def __init__(
        self, graphs: Iterable[SceneGraph], distinct: bool, relative_boxes: bool = False
    ) -> None:
        self.relative_boxes = relative_boxes
        graphs = sorted(graphs, key=lambda graph: (base_name(name := image_name(graph)), name))
        if not any(graph.predicates for graph in graphs):
            raise SggError("the truth has no relations, so there is nothing to recall")
        self.names = [image_name(graph) for graph in graphs]
        self.sizes = [(graph.width, graph.height) for graph in graphs]
        self.has_scores = any(g.predicates and g.relation_scores is not None for g in graphs)
        self.index = ImageIndex(self.names)
        for name, following in pairwise(self.names):
            if name == following:
                raise SggError(f"the image {name!r} is repeated in the truth")

        self.vocabulary = Vocabulary.from_graphs(graphs)
        if "" in self.vocabulary.object_ids:
            unlabelled = next(graph for graph in graphs if "" in graph.labels)
            raise SggError(f"an object of {unlabelled.file_name!r} has no label in the truth")
        rows = PackedGraphs.pack(graphs, range(len(graphs)), self.vocabulary).with_copies_merged()
        if rows.boxes.max() <= 1 and not any(map(all, self.sizes)):  # fractions of unknown sizes
            self.sizes = [(1, 1)] * len(graphs)
        class_pairs = rows.class_pairs(len(self.vocabulary.objects))
        order = np.argsort(sort_key(class_pairs, rows.predicates, rows.subjects, rows.objects))
        self._all_rows = rows.select(order)
        self.columns = self._all_rows.without_repeats() if distinct else self._all_rows
        self.class_pairs = self.columns.class_pairs(len(self.vocabulary.objects))
        self.row_counts = np.bincount(self.columns.images, minlength=len(graphs))

    def boxes_of(self, image: int) -> SceneGraph:
        """One image's size and boxes, without their labels and relations."""
        start, end = np.searchsorted(self.columns.box_images, [image, image + 1])
        boxes = self.columns.boxes[start:end]
        return SceneGraph(self.names[image], *self.sizes[image], boxes, [""] * len(boxes))

    @cached_property
    def scored_images(self) -> np.ndarray:
        """The images that have relations."""
        return np.flatnonzero(self.row_counts)

    @cached_property
    def predicate_rows(self) -> dict[int, np.ndarray]:
        """The rows of each predicate id."""
        return groups(self.columns.predicates)

    @cached_property
    def pairs(self) -> np.ndarray:
        """The annotated pairs of boxes, each as subject * number of boxes + object, sorted."""
        return np.unique(self.columns.subjects * len(self.columns.boxes) + self.columns.objects)

    @cached_property
    def triplets(self) -> tuple[list[tuple[str, str, str]], np.ndarray]:
        """The distinct (subject, predicate, object) names, and which of them each row has."""
        rows = self.columns
        objects, predicates = self.vocabulary.objects, self.vocabulary.predicates
        ids = rows.labels[rows.subjects], rows.predicates, rows.labels[rows.objects]
        _, firsts, triplet_ids = np.unique(sort_key(*ids), return_index=True, return_inverse=True)
        distinct = np.stack(ids, axis=1)[firsts].tolist()
        return [(objects[s], predicates[p], objects[o]) for s, p, o in distinct], triplet_ids

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the scored images' base names and their triplets, with boxes to the pixel."""
        rows = self._all_rows
        digest = hashlib.sha256()
        names = [base_name(self.names[image]) for image in self.scored_images]
        digest.update(json.dumps(names).encode())
        places = np.searchsorted(self.scored_images, rows.images)
        for ids in (places, rows.predicates, rows.labels[rows.subjects], rows.labels[rows.objects]):
            digest.update(ids.astype("<i8").tobytes())
        pixels = np.array([10_000 if size == (1, 1) else 1 for size in self.sizes])  # for fractions
        boxes = np.rint(rows.boxes * pixels[rows.box_images, None]) + 0.0  # no -0
        for indices in (rows.subjects, rows.objects):
            digest.update(boxes[indices].astype("<f8").tobytes())
        digest.update(json.dumps([self.vocabulary.objects, self.vocabulary.predicates]).encode())
        return digest.hexdigest()[:16]

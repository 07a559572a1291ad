"""Datasets made from others: held-out parts, and those of the open-vocabulary protocols."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from zlib import crc32

import msgspec

from ..errors import InputError, SggError
from ..formats.annotations import Annotations
from ..formats.image_names import ImageIndex, same_photo_key
from ..graph import SceneGraph, Vocabulary
from ..metrics.subsets import read_novel_names
from .catalog import dataset_vocabulary, load_annotations, register_derived

NOVEL_PERCENT = 30


def hold_out(name: str, part: str, percent: int = 10) -> str:
    """Register the "fit" or the "validation" part of a dataset, and return its name.

    The image's file name decides, so a photo that two datasets share lands on one side in both.
    """
    if part not in ("fit", "validation"):
        raise SggError(f"a dataset's part is 'fit' or 'validation', not {part!r}")

    def is_in_part(graph: SceneGraph) -> bool:
        is_validation = crc32(same_photo_key(graph.file_name).encode()) % 100 < percent
        return is_validation == (part == "validation")

    def keep(whole: Annotations) -> Annotations:
        return replace(whole, graphs=list(filter(is_in_part, whole.graphs)))

    return register_derived(name, f"{part}{percent}", keep)


def novel_names(dataset: str, kind: str, split: int | str | os.PathLike[str] = 0) -> list[str]:
    """A dataset's novel "objects" or "predicates".

    Args:
        split: a seed, which picks 30% of the names whatever their order; or a JSON file with the
            lists "novel_objects" and "novel_predicates".
    """
    if kind not in ("objects", "predicates"):
        raise SggError(f"novel names are 'objects' or 'predicates', not {kind!r}")
    if not isinstance(split, int):
        if not os.path.isfile(split):
            raise InputError(split, "there is no such split file")
        if listed := getattr(read_novel_names(split), kind):
            return sorted(listed)
        raise InputError(split, f'the split lists no "novel_{kind}"')
    names = getattr(dataset_vocabulary(dataset), kind)
    shuffled = sorted(names, key=lambda name: _digest(split, name))
    return sorted(shuffled[: (len(names) * NOVEL_PERCENT + 50) // 100])


def without_novel(dataset: str, objects: Sequence[str] = (), predicates: Sequence[str] = ()) -> str:
    """Register a dataset for fine-tuning, and return its name.

    No box, relation or vocabulary entry has a novel name. Captions are dropped, since they may
    mention one.
    """
    novel = Vocabulary(objects, predicates)

    def keep(whole: Annotations) -> Annotations:
        base = Vocabulary(
            (name for name in whole.vocabulary.objects if name not in novel.object_ids),
            (name for name in whole.vocabulary.predicates if name not in novel.predicate_ids),
        )
        ids = {name: id_ for name, id_ in whole.category_ids.items() if name in base.object_ids}
        graphs = [_within(graph, base) for graph in whole.graphs]
        return replace(whole, graphs=graphs, vocabulary=base, category_ids=ids)

    return _register_part(dataset, "base", novel, keep)


def among_novel(dataset: str, objects: Sequence[str]) -> str:
    """Register the zero-shot-object test set, and return its name.

    Only relations between two novel objects count. Every box stays, so a model still has to rank
    those relations among all pairs of the image.
    """
    novel = Vocabulary(objects)

    def keep(whole: Annotations) -> Annotations:
        graphs = [
            graph.select_relations(
                [s in novel.object_ids and o in novel.object_ids for s, _, o in graph.triplets()]
            )
            for graph in whole.graphs
        ]
        return replace(whole, graphs=[graph for graph in graphs if graph.predicates])

    return _register_part(dataset, "novel", novel, keep)


def with_captions(dataset: str, captions: str) -> str:
    """Register a dataset with another's region captions for the same photos, and return its name.

    The other's remaining photos, such as test images, stay out.
    """

    def add_captions(whole: Annotations) -> Annotations:
        sources = load_annotations(captions).graphs
        index = ImageIndex(source.file_name for source in sources)
        keys, source_keys = _unique_keys(whole.graphs), _unique_keys(sources)
        by_key = {keys[key]: source_keys[key] for key in keys.keys() & source_keys.keys()}
        graphs = list(whole.graphs)
        for position, graph in enumerate(graphs):
            if (source := by_key.get(position, index.find(graph.file_name))) is not None:
                graphs[position] = _captioned(graph, sources[source])
        if not any(graph.captions for graph in graphs):
            raise SggError(f"{captions} has no caption for any photo of {dataset}")
        return replace(whole, graphs=graphs)

    return register_derived(dataset, f"with_{captions}", add_captions)


def _unique_keys(graphs: list[SceneGraph]) -> dict[str, int]:
    """Positions by `same_photo_key`, without the keys that photos in several folders share."""
    keys = [same_photo_key(graph.file_name) for graph in graphs]
    counts = Counter(keys)
    return {key: position for position, key in enumerate(keys) if counts[key] == 1}


def _register_part(
    dataset: str, part: str, novel: Vocabulary, keep: Callable[[Annotations], Annotations]
) -> str:
    def checked(whole: Annotations) -> Annotations:
        for kind in ("objects", "predicates"):  # a misspelt name would withhold nothing
            if unknown := set(getattr(novel, kind)) - set(getattr(whole.vocabulary, kind)):
                listed = ", ".join(map(repr, sorted(unknown)[:5]))
                raise SggError(f"{dataset} lacks {len(unknown)} of the novel {kind}: {listed}")
        return keep(whole)

    digest = _digest(sorted(novel.objects), sorted(novel.predicates))
    return register_derived(dataset, f"{part}_{digest[:8]}", checked)


def _within(graph: SceneGraph, names: Vocabulary) -> SceneGraph:
    graph = graph.select_objects([label in names.object_ids for label in graph.labels])
    graph = graph.select_relations([name in names.predicate_ids for name in graph.predicates])
    return replace(graph, captions=[], caption_boxes=graph.caption_boxes[:0])


def _captioned(graph: SceneGraph, source: SceneGraph) -> SceneGraph:
    if graph.width and graph.height:
        source = source.resized(graph.width, graph.height)
    return replace(graph, captions=source.captions, caption_boxes=source.caption_boxes)


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()

"""Datasets for the open-vocabulary protocols: some names are kept out of fine-tuning."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec
from detectron2.data import DatasetCatalog

from ..errors import InputError, SggError
from ..formats.annotations import Annotations
from ..formats.image_names import same_photo_key
from ..graph import SceneGraph, Vocabulary
from ..metrics.subsets import read_novel_names
from .catalog import dataset_vocabulary, load_annotations, register_scene_graphs

NOVEL_PERCENT = 30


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

    Nothing in it bears a novel name: no box, no relation, no entry of its vocabulary. It has no
    captions either, since those may say anything.
    """
    novel = Vocabulary(objects, predicates)

    def keep(whole: Annotations) -> Annotations:
        base = Vocabulary(
            (name for name in whole.vocabulary.objects if name not in novel.object_ids),
            (name for name in whole.vocabulary.predicates if name not in novel.predicate_ids),
        )
        ids = {name: it for name, it in whole.category_ids.items() if name in base.object_ids}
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
    """Register a dataset with the region captions that another has for the same photos, and
    return its name. The other's remaining photos, such as test images, stay out."""

    def load() -> Annotations:
        whole = load_annotations(dataset)
        described = {same_photo_key(it.file_name): it for it in load_annotations(captions).graphs}
        graphs = [
            _captioned(graph, described.get(same_photo_key(graph.file_name), graph))
            for graph in whole.graphs
        ]
        if not any(graph.captions for graph in graphs):
            raise SggError(f"{captions} has no caption for any photo of {dataset}")
        return replace(whole, graphs=graphs)

    return _register_once(f"{dataset}_with_{captions}", load)


def _register_part(
    dataset: str, part: str, novel: Vocabulary, keep: Callable[[Annotations], Annotations]
) -> str:
    def load() -> Annotations:
        whole = load_annotations(dataset)
        for kind in ("objects", "predicates"):  # a misspelt name would withhold nothing
            if unknown := set(getattr(novel, kind)) - set(getattr(whole.vocabulary, kind)):
                listed = ", ".join(map(repr, sorted(unknown)[:5]))
                raise SggError(f"{dataset} lacks {len(unknown)} of the novel {kind}: {listed}")
        return keep(whole)

    digest = _digest(sorted(novel.objects), sorted(novel.predicates))
    return _register_once(f"{dataset}_{part}_{digest[:8]}", load)


def _register_once(name: str, load: Callable[[], Annotations]) -> str:
    if name not in DatasetCatalog:
        register_scene_graphs(name, load)
    return name


def _within(graph: SceneGraph, names: Vocabulary) -> SceneGraph:
    graph = graph.select_objects([label in names.object_ids for label in graph.labels])
    graph = graph.select_relations([name in names.predicate_ids for name in graph.predicates])
    return replace(graph, captions=[], caption_boxes=graph.caption_boxes[:0])


def _captioned(graph: SceneGraph, source: SceneGraph) -> SceneGraph:
    boxes = source.caption_boxes
    if graph.width and graph.height and source.width and source.height:
        boxes = boxes * ([graph.width / source.width, graph.height / source.height] * 2)
    return replace(graph, captions=source.captions, caption_boxes=boxes)


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()

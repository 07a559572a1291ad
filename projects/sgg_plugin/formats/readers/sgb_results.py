"""Scene-Graph-Benchmark's `eval_results.pytorch`, with `visual_info.json` beside it."""

from typing import Any

import numpy as np

from ...files import PathName
from ...graph import SceneGraph
from ...limits import MAX_ANNOTATED_BOXES
from ..annotations import Annotations
from ..builder import GraphBuilder, NameList, check_same_length, option
from ..name_lists import read_names
from ..names import tidy
from ..sgb_layout import name_images, photo_folders
from ..source import Record, Source
from ..torch_files import open_torch_file

_LIST_LENGTH = 100
_PER_PAIR = (1, 2, 10, None)  # the predicates a pair in each protocol's lists
_NAME_THE_DICTIONARY = f"name the VG-SGG-dicts.json of its run with {option('names')}"


class _Info(Record):
    img_file: str


def recognise(source: Source) -> bool:
    """Whether torch saved the file, and it begins with one of the two lists."""
    return source.is_torch and any(key in source.head for key in (b"groundtruths", b"predictions"))


def read(source: Source, names: PathName | None = None) -> Annotations:
    """Read the predictions. The file's ids are named by `names`, or else by the dataset."""
    info = source.companion("its images' paths", "visual_info.json")
    paths = [entry.img_file for _, entry in info.records(_Info)]
    objects, predicates = read_names(source, names, "*dicts*.json")
    if are_borrowed := not objects:
        if source.dataset is None:
            raise source.error(f"holds only ids; {_NAME_THE_DICTIONARY}")
        listed, used = source.dataset.name_lists, source.dataset.vocabulary
        objects = NameList(source, "object", listed.objects or used.objects, 1)
        predicates = NameList(source, "predicate", listed.predicates or used.predicates, 1)

    graphs, agreements = [], []
    with open_torch_file(source.path) as content:
        truths, predictions = content["groundtruths"], content["predictions"]
        check_same_length(source, groundtruths=truths, predictions=predictions, visual_info=paths)
        for (name, true), truth, prediction in zip(
            name_images(source, paths), truths, predictions, strict=True
        ):
            source.record = f"image {name!r}"
            width, height = map(float, prediction.state["size"])
            image = GraphBuilder(source, name, width, height)
            graphs.append(_to_graph(image, prediction.state, truth.state, objects, predicates))
            if are_borrowed and true:
                agreements.append(_triplets(truth.state, objects, predicates) <= {*true.triplets()})
    source.record = ""
    if are_borrowed and sum(agreements) <= 0.9 * len(agreements):
        raise source.error(
            f"with its ids named by {source.dataset and source.dataset.path}, its own ground truth "
            f"agrees with that file in {sum(agreements):,} of {len(paths):,} images; "
            f"{_NAME_THE_DICTIONARY}"
        )
    source.notes.append(f"only the triplets that can count up to K = {_LIST_LENGTH} are read")
    return source.annotations(graphs, objects.values(), predicates.values(), photo_folders(paths))


def _to_graph(
    image: GraphBuilder,
    prediction: dict[str, Any],
    truth: dict[str, Any],
    objects: NameList,
    predicates: NameList,
) -> SceneGraph:
    source, fields, graph = image.source, prediction["extra_fields"], image.build()
    boxes = np.asarray(prediction["bbox"], float).reshape(-1, 4)
    labels = np.asarray(fields["pred_labels"], int).ravel().tolist()
    box_scores = np.asarray(fields["pred_scores"], float).ravel()
    pairs = np.asarray(fields["rel_pair_idxs"], np.int64).reshape(-1, 2)
    probabilities = np.asarray(fields["pred_rel_scores"], float)
    check_same_length(source, bbox=boxes, pred_labels=labels, pred_scores=box_scores)
    check_same_length(source, rel_pair_idxs=pairs, pred_rel_scores=probabilities)
    if prediction["mode"] != "xyxy" or len(boxes) > MAX_ANNOTATED_BOXES:
        raise source.error(
            f"the boxes must be xyxy, and within the limit of {MAX_ANNOTATED_BOXES:,}"
        )
    graph.boxes = boxes + np.array([0, 0, 1, 1])  # the benchmark's are inclusive
    graph.labels, graph.object_scores = [objects[label] for label in labels], box_scores

    is_pair = pairs[:, 0] != pairs[:, 1]  # [0, 0] fills the list of an image without pairs
    if not len(pairs := pairs[is_pair]):
        return graph
    if pairs.min() < 0 or pairs.max() >= len(boxes):
        raise source.error(f"a pair's index is out of range: there are {len(boxes)} boxes")
    scores = probabilities[is_pair, 1:] * box_scores[pairs].prod(axis=1, keepdims=True)
    if not np.isfinite(scores).all():
        raise source.error("a score is not finite")
    true_boxes = np.asarray(truth["bbox"], float)
    are_given = true_boxes.shape == boxes.shape and np.allclose(true_boxes, boxes, atol=1)
    rows, columns = _ranking(scores, every_pair=are_given)
    graph.pairs, graph.relation_scores = pairs[rows], scores[rows, columns]
    graph.predicates = [predicates[column] for column in (columns + 1).tolist()]
    return graph


def _ranking(scores: np.ndarray, every_pair: bool) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the (pairs, predicates) scores that some list holds, best first.

    All of them would be billions on VG150. `every_pair` keeps each pair's best, for `A@K`.
    """
    pair_rows = np.argsort(-scores.max(axis=1), kind="stable")[
        : None if every_pair else _LIST_LENGTH
    ]
    columns = np.argsort(-scores[pair_rows], axis=1, kind="stable")
    ranked = scores[pair_rows[:, None], columns]
    kept = np.zeros(ranked.shape, bool)
    kept[:, 0] = True
    for count in _PER_PAIR:
        block = ranked[:, :count]
        kept[:, :count] |= block >= np.sort(block, axis=None)[-_LIST_LENGTH:][0]
    order = np.argsort(-ranked[kept], kind="stable")
    return pair_rows[np.nonzero(kept)[0][order]], columns[kept][order]


def _triplets(truth: dict[str, Any], objects: NameList, predicates: NameList) -> set[tuple]:
    fields = truth["extra_fields"]
    labels = [tidy(objects[label]) for label in np.asarray(fields["labels"], int).tolist()]
    return {
        (labels[subject], tidy(predicates[predicate]), labels[object_])
        for subject, object_, predicate in np.asarray(fields["relation_tuple"], int).tolist()
    }

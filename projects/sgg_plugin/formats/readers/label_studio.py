"""Label Studio's tasks with boxes and relations: its JSON export, and what it imports."""

import math
import os
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote
from xml.etree import ElementTree

import numpy as np

from ...errors import InputError
from ...graph import SceneGraph, Vocabulary
from ...terminal import printable
from ..annotations import Annotations
from ..builder import GraphBuilder, option
from ..coco_layout import encode_score
from ..source import Box, Id, Record, Source
from ..streams import unpacked_name
from ..writing import require_distinct_names

EXTENDS = ("coco_results", "jsonl", "visual_genome")
HOLDS = {"object scores", "objects with another's label and box"}
_LOCAL_FILES = "/data/local-files/?d="


class _Value(Record):
    """Percentages of the image's sides. A rectangle turns clockwise about its (x, y)."""

    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    rotation: float = 0
    points: list[tuple[float, float]] | None = None
    rectanglelabels: tuple[str, ...] = ()
    polygonlabels: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()


class _Result(Record):
    type: str
    id: Id | None = None
    value: _Value | None = None
    original_width: float | None = None
    original_height: float | None = None
    score: float | None = None
    from_id: Id | None = None
    to_id: Id | None = None
    direction: Literal["right", "left", "bi"] = "right"
    labels: list[str] | None = None


class _Annotation(Record):
    result: list[_Result]
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(Record):
    data: dict[str, Any]
    annotations: tuple[_Annotation, ...] = ()
    predictions: tuple[_Annotation | int, ...] = ()  # an export may have only their ids


def recognise(source: Source) -> bool:
    """Whether the entries are tasks, or are evidently their short export."""
    return any(
        ("data" in row and not row.keys().isdisjoint({"annotations", "predictions"}))
        or row.keys() >= {"annotation_id", "annotator"}
        for row in source.first_rows
    )


def read(source: Source) -> Annotations:
    """Read each task's annotation. Only a file without any is read for its predictions."""
    if any("annotation_id" in row and "data" not in row for row in source.first_rows):
        raise source.error("is a JSON-MIN export, which leaves the relations out; export as JSON")
    tasks = [(task, source.record) for task in source.rows(_Task)]
    is_annotated = any(task.annotations for task, _ in tasks)
    if not is_annotated:
        source.notes.append("no task is annotated, so the predictions are read")
    graphs, uploads = [], {}
    for task, source.record in tasks:
        listed = task.annotations if is_annotated else task.predictions
        versions = [row for row in listed if not (isinstance(row, int) or row.was_cancelled)]
        if is_annotated and not versions:
            source.report("not-annotated", "a task that is skipped or not yet done is left out")
            continue
        if len(versions) > 1:
            message = "only the one marked as ground truth, or else the latest, is read"
            source.report("several-annotations", message, len(versions) - 1)
        versions.sort(key=lambda version: (version.ground_truth, version.updated_at or ""))
        name, is_upload = _file_name(source, task.data)
        results = versions[-1].result if versions else []
        graphs.append(_to_graph(source, name, results, has_scores=not is_annotated))
        if is_upload:
            uploads[len(graphs) - 1] = re.sub("^[0-9a-f]{8}-", "", name)
    folders = dict.fromkeys(_folder(task.data) for task, _ in tasks)
    annotations = source.annotations(graphs, folders=folders)
    # An upload's prefix stays where it tells two photos apart, or where the photo has it too.
    uses = Counter(uploads.values())
    for position, name in uploads.items():
        if uses[name] == 1 and not annotations.image_path(graphs[position]):
            graphs[position].file_name = name
    annotations = source.annotations(graphs, folders=folders)  # anew, for the new names
    annotations.relative_boxes = True
    return annotations


def documents(annotations: Annotations, path: Path) -> dict[Path, object]:
    """The tasks, and beside them the labelling interface. Scored graphs become predictions."""
    require_distinct_names(annotations)
    is_predicted = any(
        graph.object_scores is not None or graph.relation_scores is not None
        for graph in annotations.graphs
    )
    tasks = []
    for graph, url in zip(annotations.graphs, _urls(annotations), strict=True):
        if graph.frame is not None or (
            graph.labels and min(graph.width or 1, graph.height or 1) == 1
        ):
            problem = (
                f"Label Studio needs a photo and its size; name the folder with {option('images')}"
            )
            raise InputError(annotations.path, problem, f"image {graph.file_name!r}")
        version = {"result": _results(graph)} | ({"model_version": "sgg"} if is_predicted else {})
        data = {"image": url, "file_name": graph.file_name}
        tasks.append({"data": data, "predictions" if is_predicted else "annotations": [version]})
    interface = unpacked_name(path).with_suffix(".xml")
    annotations.notes.append(f"paste {interface} into the project's labelling interface")
    return {path: tasks, interface: _interface(annotations.vocabulary)}


def _file_name(source: Source, data: dict[str, Any]) -> tuple[str, bool]:
    """The photo's name, and whether it is an upload's."""
    if isinstance(name := data.get("file_name"), str) and name.strip():  # as `documents` keeps it
        return name, False
    urls = [value for value in data.values() if isinstance(value, str)]
    url = data.get("image") or data.get("img") or (urls[0] if len(urls) == 1 else None)
    if not isinstance(url, str) or not url.strip() or url.startswith("data:"):
        raise source.error("its `data` must name one photo, under the key `image`")
    if match := re.search(r"/data/local-files/?\?d=([^&]+)", url):
        return unquote(match[1]), False
    if match := re.search(r"(?:^|/data/|filepath=/?)upload/\d+/([^?&]+)", url):
        return unquote(match[1]), True
    return unquote(url.partition("?")[0]) if url.startswith("http") else url, False


def _folder(data: dict[str, Any]) -> str:
    """The folder that `documents` put before the photo's name, or else "images"."""
    path = unquote(str(data.get("image")).partition(_LOCAL_FILES)[2])
    return path.rpartition(f"/{data.get('file_name')}")[0] or "images"


def _to_graph(source: Source, name: str, results: list[_Result], has_scores: bool) -> SceneGraph:
    regions: dict[object, list[_Result]] = defaultdict(list)  # a shape and its labels share an id
    for position, result in enumerate(results):
        if result.from_id is None:
            regions[(position,) if result.id is None else result.id].append(result)
    sizes = [(result.original_width, result.original_height) for result in results]
    image = GraphBuilder(source, name, *next(filter(all, sizes), (1, 1) if regions else ()))
    rows = {}
    for key, parts in regions.items():
        values = [part.value for part in parts if part.value]
        if not values or (box := _box(values[0], image.size[0] or 1, image.size[1] or 1)) is None:
            source.report("not-a-box", f"a result of the type {parts[0].type!r} is left out")
            continue
        label, *others = [
            name
            for value in values
            for name in value.rectanglelabels + value.polygonlabels + value.labels
        ] or [""]
        score = parts[0].score if has_scores else None
        rows[key] = image.add(label, box, False, score, {"other_names": others} if others else None)
    for result in results:
        if result.from_id is not None:
            pair = rows.get(result.from_id), rows.get(result.to_id)
            pairs = {"right": [pair], "left": [pair[::-1]], "bi": [pair, pair[::-1]]}
            for subject, object_ in pairs[result.direction]:
                for predicate in result.labels or [""]:
                    image.relate(subject, predicate, object_)
    return image.build()


def _box(value: _Value, width: int, height: int) -> Box | None:
    """The upright box around a rectangle or a polygon, in pixels."""
    points = [complex(x * width, y * height) for x, y in value.points or ()]
    if not points:
        if value.x is None or value.y is None or value.width is None or value.height is None:
            return None
        angle = math.radians(value.rotation % 360)
        turn = complex(math.cos(angle), math.sin(angle))
        points = [
            complex(value.x * width, value.y * height) + turn * complex(across, down)
            for across in (0, value.width * width)
            for down in (0, value.height * height)
        ]
    xs, ys = [point.real for point in points], [point.imag for point in points]
    x1, y1, x2, y2 = (round(number / 100, 9) for number in (min(xs), min(ys), max(xs), max(ys)))
    return x1, y1, x2, y2


def _urls(annotations: Annotations) -> list[str]:
    """Where Label Studio finds each photo. It serves only the folders below its document root."""
    names = [graph.file_name for graph in annotations.graphs]
    photos = list(map(annotations.image_path, annotations.graphs))
    if folders := {photo.parent for photo in photos if photo}:
        storage = Path(os.path.commonpath(folders))
        names = [
            photo.relative_to(storage.parent).as_posix() if photo else name
            for name, photo in zip(names, photos, strict=True)
        ]
        annotations.notes.append(
            f"set LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT to {storage.parent}, and add {storage} "
            "to the project as local storage"
        )
    is_remote = [re.match(r"\w+://", name) for name in names]
    if missing := sum(
        not (photo or remote) for photo, remote in zip(photos, is_remote, strict=True)
    ):
        annotations.notes.append(
            f"{missing:,} photos were not found, so Label Studio may not find them either; name "
            f"their folder with {option('images')}"
        )
    return [
        name if remote else _LOCAL_FILES + quote(name)
        for name, remote in zip(names, is_remote, strict=True)
    ]


def _results(graph: SceneGraph) -> list[dict[str, Any]]:
    shares = (100 * graph.boxes / np.tile(graph.size_or_extent(), 2)).clip(0, 100)
    results: list[dict[str, Any]] = []
    for row, (x1, y1, x2, y2) in enumerate(shares.tolist()):
        labels = [graph.labels[row]] if graph.labels[row] else []
        box = {"x": x1, "y": y1, "width": x2 - x1, "height": y2 - y1, "rotation": 0}
        results.append(
            {"id": f"box{row}", "type": "rectanglelabels", "from_name": "label", "to_name": "image"}
            | {"original_width": graph.width, "original_height": graph.height}
            | {"value": box | {"rectanglelabels": labels}}
            | encode_score(graph.object_scores, row)
        )
    # The editor drops a second relation between two boxes, so one holds all their predicates.
    predicates = defaultdict(list)
    for (subject, object_), predicate in zip(graph.pairs.tolist(), graph.predicates, strict=True):
        predicates[f"box{subject}", f"box{object_}"].append(predicate)
    return results + [
        {
            "type": "relation",
            "from_id": subject,
            "to_id": object_,
            "direction": "right",
            "labels": labels,
        }
        for (subject, object_), labels in predicates.items()
    ]


def _interface(vocabulary: Vocabulary) -> bytes:
    view = ElementTree.Element("View")
    ElementTree.SubElement(view, "Image", name="image", value="$image")
    boxes = ElementTree.SubElement(view, "RectangleLabels", name="label", toName="image")
    relations = ElementTree.SubElement(view, "Relations", choice="multiple")
    for parent, tag, names in (
        (boxes, "Label", vocabulary.objects),
        (relations, "Relation", vocabulary.predicates),
    ):
        for name in filter(None, names):
            ElementTree.SubElement(parent, tag, value=printable(name))
    ElementTree.indent(view)
    return ElementTree.tostring(view, "utf-8")

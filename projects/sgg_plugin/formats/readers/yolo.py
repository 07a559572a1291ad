"""YOLO's labels or saved detections: a text file an image, with a line a box."""

import re
from itertools import islice
from pathlib import Path

from ...files import PathName
from ..annotations import Annotations
from ..builder import GraphBuilder, option
from ..name_lists import read_names
from ..source import Box, Source
from ..streams import unpacked_name
from ..text import open_text

READS_FOLDERS = True
_NAME_FILES = [
    folder + name
    for folder in ("", "../", "../../")
    for name in ("classes.txt", "*.names", "data.yaml", "data.yml", "dataset.yaml")
]
_LINE = re.compile(rb"\d+(\.0*)?([ \t]+[-+.,\de]+){4}(?!\S)", re.IGNORECASE)
_LAYOUT = "a line is a class id, then centre x, centre y, width, height and maybe a score"


def recognise(source: Source) -> bool:
    """Whether the file, or one of the folder's first, begins with a class id and four numbers."""
    heads = (Source(path).head for path in _label_files(source))
    return any(map(_LINE.match, islice(filter(None, heads), 5)))


def read(source: Source, names: PathName | None = None) -> Annotations:
    """Read the boxes. `names` is "coco" or a file of class names, if none is nearby."""
    objects, _ = read_names(source, names, *_NAME_FILES)
    graphs = []
    for path in _label_files(source):
        image = GraphBuilder(source, f"{unpacked_name(path).stem}.jpg", 1, 1)
        with open_text(path, "utf-8") as lines:
            for number, line in enumerate(lines, 1):
                source.record = f"{path.name} " * source.is_folder + f"line {number}"
                if line.strip():
                    class_id, box, score = _parse(source, line)
                    image.add(objects[class_id] if objects else "", box, score=score)
        graphs.append(image.build())
    # The last "labels" of the path becomes "images", as Ultralytics has it.
    folder = re.sub(r"(.*/)labels(?=/|$)", r"\1images", source.folder.as_posix())
    annotations = source.annotations(
        graphs, objects.values(), folders=[*source.photo_folders, folder]
    )
    annotations.relative_boxes = True
    for graph in graphs:
        if photo := annotations.image_path(graph):
            graph.file_name = photo.name
    boxes = sum(len(graph.labels) for graph in graphs)
    if sum((abs(graph.boxes - 0.5) > 0.6).any(axis=1).sum() for graph in graphs) > max(
        2, boxes / 5
    ):
        raise source.error(f"many boxes end far outside their image; {_LAYOUT}, in that order")
    if boxes and not objects:
        message = f"{boxes:,} boxes have no label, as nothing names their class ids; say coco, or "
        message += f"name a data.yaml or classes.txt, with {option('names')}"
        source.report("unnamed-class", message, boxes)
    return annotations


def _label_files(source: Source) -> list[Path]:
    paths = source.members(".txt")
    return [path for path in paths if not re.match(r"(?i)(classes|readme|license)\.", path.name)]


def _parse(source: Source, line: str) -> tuple[int, Box, float | None]:
    cells = line.replace(",", ".").split()  # some tools write their locale's decimal comma
    if len(cells) > 6:
        raise source.error(f"has {len(cells)} numbers, as polygons and keypoints do; {_LAYOUT}")
    try:
        class_id, x, y, width, height, *score = numbers = list(map(float, cells))
    except ValueError:
        raise source.error(f"{line.strip()[:60]!r} cannot be read; {_LAYOUT}") from None
    if not class_id.is_integer() or not all(-0.1 < share < 1.1 for share in numbers[1:]):
        raise source.error(f"{_LAYOUT}; all but the id go from 0 to 1")
    box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    return int(class_id), box, score[0] if score else None

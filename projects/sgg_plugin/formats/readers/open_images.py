"""Open Images' relationship tables."""

import csv
import re
import sys
from collections import Counter
from operator import itemgetter

from ..annotations import Annotations
from ..builder import GraphBuilder, option
from ..source import Source
from ..text import Table, open_text

_TEXTS = ["imageid", "labelname1", "relationshiplabel", "labelname2"]
_NUMBERS = [f"{side}{end}" for end in "12" for side in ("xmin", "ymin", "xmax", "ymax")]
_NAME_FILES = ["*class*description*.csv", "*classes*.csv", "*attributes-description*.csv"]


def recognise(source: Source) -> bool:
    """Whether a header has ImageID and LabelName1."""
    return _table(source) is not None


def read(source: Source, attributes: bool = False) -> Annotations:
    """Read the table. With `attributes`, rows such as "Table is Wooden" are relations too."""
    if (table := _table(source)) is None:
        raise source.error("has no header with ImageID and LabelName1")
    if missing := [name for name in _TEXTS + _NUMBERS if table.column(name) is None]:
        raise source.error(f"the header lacks {', '.join(missing)}")
    texts, numbers = (itemgetter(*map(table.columns.index, names)) for names in (_TEXTS, _NUMBERS))
    names = _Descriptions(source)
    images: dict[str, GraphBuilder] = {}
    attribute_rows = 0
    for lines, rows in table.chunks():
        shares = table.numbers(lines, list(map(numbers, rows)))
        for line, row, corners in zip(lines, rows, shares, strict=True):
            source.record = f"line {line}"
            key, subject, predicate, object_ = cells = list(map(str.strip, texts(row)))
            x1, y1, x2, y2, x3, y3, x4, y4 = corners
            if not all(cells) or not all(-0.1 < share < 1.1 for share in corners):
                raise source.error("a row needs an image, three labels and coordinates from 0 to 1")
            if key not in images:
                images[key] = GraphBuilder(source, f"{key}.jpg", 1, 1, key)
            image = images[key]
            subject_row = image.find_or_add(names[subject], (x1, y1, x2, y2))
            if predicate.lower() == "is" and not attributes:
                image.extend_field(subject_row, "attributes", [names[object_]])
                attribute_rows += 1
            else:
                object_row = image.find_or_add(names[object_], (x3, y3, x4, y4))
                image.relate(subject_row, sys.intern(predicate), object_row)
    annotations = source.annotations([image.build() for image in images.values()])
    if attribute_rows:
        note = f"{attribute_rows:,} `is` rows are read as attributes, not relations"
        source.notes.append(f"{note}; see {option('attributes')}")
    annotations.relative_boxes = True
    return annotations


def _table(source: Source) -> Table | None:
    return Table.find(source, {"imageid", "labelname1"}.issubset)


class _Descriptions(dict[str, str]):
    """Names by machine id, from the description files in this folder or the one above."""

    def __init__(self, source: Source) -> None:
        self._source = source
        for path in source.all_beside(*_NAME_FILES, *(f"../{name}" for name in _NAME_FILES)):
            with open_text(path) as file:
                for row in csv.reader(re.sub("[,;\t]", ",", line, count=1) for line in file):
                    if len(row) > 1 and row[1].strip():
                        self.setdefault(row[0].strip(), row[1].strip())
        uses = Counter(self.values())
        self.update({key: f"{name} ({key})" for key, name in self.items() if uses[name] > 1})

    def __missing__(self, key: str) -> str:
        if key.startswith("/"):
            message = f"no file like {_NAME_FILES[0]} beside it names {key}; the id is the label"
            self._source.report("unnamed-class", message)
        return self.setdefault(key, key)

"""Raw Visual Genome, versions 1.0 to 1.4: relationships, scene graphs, objects or regions."""

import sys
from collections import Counter

import msgspec

from .annotations import Annotations
from .builder import GraphBuilder, from_xywh, option
from .names import tidy
from .source import Id, Record, Source, plain_id
from .text import open_text

FOLDERS = ["VG_100K", "VG_100K_2", "images/VG_100K", "images/VG_100K_2", "images2/VG_100K_2"]


class _Object(Record):
    x: float
    y: float
    w: float
    h: float
    name: str | None = None
    names: tuple[str, ...] = ()
    object_id: Id | None = None
    id: Id | None = None
    attributes: tuple[msgspec.Raw, ...] | None = None


class _Relationship(Record):
    predicate: str
    subject: _Object | None = None
    object: _Object | None = None
    subject_id: Id | None = None
    object_id: Id | None = None


class _Region(Record):
    phrase: str
    x: float
    y: float
    width: float
    height: float


class Image(Record):
    """An entry of any of the files, `image_data.json` included."""

    image_id: Id | None = None
    id: Id | None = None
    width: float | None = None
    height: float | None = None
    objects: tuple[_Object, ...] = ()
    relationships: tuple[_Relationship, ...] = ()
    regions: tuple[_Region, ...] = ()


def recognise(source: Source) -> bool:
    return (
        not source.keys
        and not source.inner_keys.isdisjoint({"relationships", "objects", "regions"})
        and not source.inner_keys.isdisjoint({"image_id", "id", "predicate", "phrase"})
        and "file_name" not in source.inner_keys
    )


def read(source: Source, aliases: bool = True) -> Annotations:
    """
    Args:
        aliases: whether to merge names by the alias lists, if they lie beside the file.
    """
    labels = _FreeText(source, "object_alias.txt" if aliases else None)
    predicates = _FreeText(source, "relationship_alias.txt" if aliases else None)
    path = source.beside("image_data.json", "image_data*.json")
    sizes = dict(read_image_list(Source(path))) if path else {}
    graphs = []
    tally: Counter[str] = Counter()
    for _, entry in source.records(Image):
        image_id = _image_id(source, entry)
        source.record = f"image {image_id}"
        image = GraphBuilder(source, f"{image_id}.jpg", *sizes.get(image_id, (0, 0)), image_id)
        _fill(image, entry, labels, predicates, tally)
        graphs.append(image.build())
    source.note_unread(tally["attributes"], "attributes")
    source.note_unread(tally["names"], "further names of objects")
    if tally["merged"]:
        source.notes.append(f"{tally['merged']:,} ids are merged with one of equal name and box")
    labels.add_notes("object names")
    predicates.add_notes("predicates")
    return source.annotations(graphs, folders=FOLDERS)


def read_image_list(source: Source) -> list[tuple[Id, tuple[float | None, float | None]]]:
    """The id and size of each image in `image_data.json`."""
    return [
        (_image_id(source, entry), (entry.width, entry.height))
        for _, entry in source.records(Image)
    ]


class _FreeText(dict[str, str]):
    """Maps what annotators typed to a name: lower case, without end punctuation, by its alias."""

    def __init__(self, source: Source, alias_file: str | None) -> None:
        self._source = source
        self._aliases: dict[str, str] = {}
        if alias_file and (path := source.beside(alias_file)):
            with open_text(path) as lines:
                for line in lines:
                    first, *others = map(self._clean, line.split(","))
                    # A line may begin with an alias from an earlier one.
                    self._aliases |= dict.fromkeys(others, self._aliases.get(first, first))
            self._aliases.pop("", None)

    def __missing__(self, typed: str) -> str:
        name = self._clean(typed)
        return self.setdefault(typed, sys.intern(self._aliases.get(name, name)))

    def add_notes(self, what: str) -> None:
        if cleaned := sum(self._clean(typed) != typed for typed in self):
            self._source.notes.append(f"{cleaned:,} {what} lose capitals, spaces or punctuation")
        if merged := sum(self._clean(typed) != name for typed, name in self.items()):
            self._source.notes.append(
                f"{merged:,} {what} are replaced by their aliases; see {option('aliases')}"
            )

    @staticmethod
    def _clean(typed: str) -> str:
        return tidy(typed).lower().strip(" .,;:!?\"'`") or typed.strip()


def _fill(
    image: GraphBuilder, entry: Image, labels: _FreeText, predicates: _FreeText, tally: Counter[str]
) -> None:
    rows: dict[Id | None, int] = {}

    def add(each: _Object) -> int | None:
        known = len(image.labels)
        name = each.name or (each.names[0] if each.names else "")
        if not labels[name]:
            image.source.report("no-label", "an object without a name is left out")
            return None
        row = image.find_or_add(labels[name], from_xywh(each.x, each.y, each.w, each.h))
        key = each.id if each.object_id is None else each.object_id
        if key is not None and (key := plain_id(key)) not in rows:
            rows[key] = row
            if row < known:
                tally["merged"] += 1
            if each.attributes or len(each.names) > 1:
                tally.update(attributes=len(each.attributes or ()), names=len(each.names[1:]))
        return row

    def end(inline: _Object | None, key: Id | None) -> int | None:
        return add(inline) if inline else None if key is None else rows.get(plain_id(key))

    for each in entry.objects:
        add(each)
    for relation in entry.relationships:
        subject = end(relation.subject, relation.subject_id)
        image.relate(
            subject, predicates[relation.predicate], end(relation.object, relation.object_id)
        )
    for region in entry.regions:
        image.describe(region.phrase, from_xywh(region.x, region.y, region.width, region.height))


def _image_id(source: Source, entry: Image) -> Id:
    image_id = entry.id if entry.image_id is None else entry.image_id
    if image_id is None:
        raise source.error("the key `image_id` is missing")
    return plain_id(image_id)

"""Raw Visual Genome, versions 1.0 to 1.4: relationships, scene graphs, objects or regions."""

import sys
from typing import Any

from ..annotations import Annotations
from ..builder import GraphBuilder, from_xywh, option
from ..fields import FURTHER, Fields
from ..genome_images import FOLDERS, Image
from ..names import tidy
from ..source import Id, Record, Source, plain_id
from ..text import open_text


class _Object(Record):
    x: float
    y: float
    w: float
    h: float
    name: str | None = None
    names: tuple[str, ...] = ()
    object_id: Id | None = None
    id: Id | None = None
    attributes: tuple[Any, ...] | None = None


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


class _Entry(Image, forbid_unknown_fields=True):
    further: Fields | None = FURTHER  # as in `OpenRecord`
    image_url: Any = None  # not kept: finding it would scan every entry of version 1.4 twice
    objects: tuple[_Object, ...] = ()
    relationships: tuple[_Relationship, ...] = ()
    regions: tuple[_Region, ...] = ()


def recognise(source: Source) -> bool:
    """Whether the file is a list of images with relationships, objects or regions."""
    return (
        not source.keys
        and not source.inner_keys.isdisjoint({"relationships", "objects", "regions"})
        and not source.inner_keys.isdisjoint({"image_id", "id", "predicate", "phrase"})
        and "file_name" not in source.inner_keys
    )


def read(source: Source, aliases: bool = True) -> Annotations:
    """Read the file. With `aliases`, the alias lists beside it merge names."""
    labels = _FreeText(source, "object_alias.txt" if aliases else None)
    predicates = _FreeText(source, "relationship_alias.txt" if aliases else None)
    listing = (
        Source(path) if (path := source.beside("image_data.json", "image_data*.json")) else None
    )
    images = {image.key(listing): image for _, image in listing.records(Image)} if listing else {}
    graphs, merged = [], 0
    for _, entry in source.records(_Entry):
        image = images.get(entry.key(source), entry).builder(source)
        image.fields = entry.further
        merged += _fill(image, entry, labels, predicates)
        graphs.append(image.build())
    if merged:
        source.notes.append(f"{merged:,} ids are merged with one of equal name and box")
    labels.add_notes("object names")
    predicates.add_notes("predicates")
    return source.annotations(graphs, folders=FOLDERS)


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


def _fill(image: GraphBuilder, entry: _Entry, labels: _FreeText, predicates: _FreeText) -> int:
    """Add the entry's annotations, and return how many object ids were merged with another."""
    rows: dict[Id | None, int] = {}

    def add(object_: _Object) -> int | None:
        name = object_.name or (object_.names[0] if object_.names else "")
        if not labels[name]:
            image.source.report("no-label", "an object without a name is left out")
            return None
        row = image.find_or_add(labels[name], from_xywh(object_.x, object_.y, object_.w, object_.h))
        key = object_.id if object_.object_id is None else object_.object_id
        if key is not None and (key := plain_id(key)) not in rows:
            rows[key] = row
        if object_.attributes:
            image.extend_field(row, "attributes", object_.attributes)
        if len(object_.names) > 1:
            image.extend_field(row, "other_names", object_.names[1:])
        return row

    def end(inline: _Object | None, key: Id | None) -> int | None:
        return add(inline) if inline else None if key is None else rows.get(plain_id(key))

    for object_ in entry.objects:
        add(object_)
    for relation in entry.relationships:
        subject = end(relation.subject, relation.subject_id)
        image.relate(
            subject, predicates[relation.predicate], end(relation.object, relation.object_id)
        )
    for region in entry.regions:
        image.describe(region.phrase, from_xywh(region.x, region.y, region.width, region.height))
    return len(rows) - len(set(rows.values()))

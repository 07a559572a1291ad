"""One self-contained web page for many results."""

import base64
import hashlib
import html
import io
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from PIL import Image

from ..files import atomic_path
from ..graph import SceneGraph
from ..terminal import printable
from .names import best_first, colour, empty_message, instance_names, shown_labels, title

THUMBNAIL_SIDE = 600


@dataclass
class PageEntry:
    """One image of the page. If the graph states the image's size, `photo` may be scaled down."""

    graph: SceneGraph
    photo: Image.Image | None = None
    truth: SceneGraph | None = None


def write_page(entries: Iterable[PageEntry], path: str | os.PathLike[str], note: str = "") -> None:
    """Write the page, an entry at a time. `note` stands at its foot."""
    assets = {
        kind: (files(__package__) / f"page.{kind}").read_text(encoding="utf-8")
        for kind in ("html", "css", "js")
    }
    parts = dict(
        style=assets["css"],
        script=assets["js"],
        script_hash=f"sha256-{_base64(hashlib.sha256(assets['js'].encode()).digest())}",
        note=html.escape(note),
    )
    head, tail = (Template(half).substitute(parts) for half in assets["html"].split("$entries"))
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as page:
        page.write(head)
        page.writelines(map(_entry_markup, entries))
        page.write(tail)


def _entry_markup(entry: PageEntry) -> str:
    content = dict(
        title=title(entry.graph),
        size=_size(entry),
        predicted=_graph_content(entry.graph),
        truth=entry.truth and _graph_content(entry.truth),
    )
    # Without "<", no label can end the script element.
    text = json.dumps(content, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    photo = _thumbnail(entry.photo) if entry.photo else ""
    return f'<script type="application/json" class="entry" data-photo="{photo}">{text}</script>\n'


def _size(entry: PageEntry) -> tuple[int, int]:
    if entry.photo and not (entry.graph.width and entry.graph.height):
        return entry.photo.size
    boxes = np.concatenate([graph.boxes for graph in (entry.graph, entry.truth) if graph])
    return replace(entry.graph, boxes=boxes).size_or_extent()


def _graph_content(graph: SceneGraph) -> dict[str, Any]:
    graph = best_first(graph)
    scores = graph.relation_scores
    objects = zip(
        shown_labels(graph), instance_names(graph), graph.boxes.round(1).tolist(), strict=True
    )
    relations = zip(
        graph.pairs[:, 0].tolist(),
        map(printable, graph.predicates),
        graph.pairs[:, 1].tolist(),
        [None] * len(graph.predicates) if scores is None else scores.round(4).tolist(),
        strict=True,
    )
    return dict(
        objects=[
            dict(label=label, name=name, box=box, colour=colour(row))
            for row, (label, name, box) in enumerate(objects)
        ],
        relations=list(relations),
        empty_message=empty_message(graph),
    )


def _thumbnail(photo: Image.Image) -> str:
    small, encoded = photo.convert("RGB"), io.BytesIO()
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BILINEAR)
    # A shared page must not pass on the comment that Pillow would copy from the photo.
    small.save(encoded, "JPEG", quality=65, optimize=True, comment=b"")
    return f"data:image/jpeg;base64,{_base64(encoded.getvalue())}"


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()

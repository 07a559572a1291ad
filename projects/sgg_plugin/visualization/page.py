"""One self-contained web page for many results. Its markup, style and scripts are in viewer/."""

import base64
import hashlib
import html
import io
import json
import os
from collections.abc import Iterable, Sequence
from importlib.resources import files
from string import Template

from PIL import Image

from ..files import atomic_path
from ..terminal import printable
from .page_content import PageEntry, entry_content

_SCRIPTS = ("dom.js", "address.js", "search.js", "stage.js", "card.js", "feed.js", "main.js")
_MIN_SIDE, _MAX_SIDE = 600, 1600
_FULL_PAGE = 1_000  # this many photos of the least side make about 45 MB


def photo_side(image_count: int) -> int:
    """How many pixels long the photos of a page may be. Fewer photos can be larger."""
    side = _MIN_SIDE * (_FULL_PAGE / max(image_count, 1)) ** 0.5
    return round(min(max(side, _MIN_SIDE), _MAX_SIDE))


def write_page(
    entries: Iterable[PageEntry],
    path: str | os.PathLike[str],
    notes: Sequence[str] = (),
    legend: str = "",
    side: int = _MIN_SIDE,
) -> None:
    """Write the page, an entry at a time.

    Args:
        notes, legend: warnings, and a line of explanation, that stand above the images.
        side: the length in pixels that larger photos are scaled down to.
    """
    script = "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    parts = dict(
        style=_asset("page.css"),
        script=script,
        script_hash=f"sha256-{_base64(hashlib.sha256(script.encode()).digest())}",
        notes="".join(f"<p>{html.escape(printable(note))}</p>" for note in notes),
        legend=html.escape(legend),
    )
    halves = _asset("page.html").split("$entries")
    head, tail = (Template(half).substitute(parts) for half in halves)
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as page:
        page.write(head)
        page.writelines(_entry_markup(entry, side) for entry in entries)
        page.write(tail)


def _asset(name: str) -> str:
    return (files(__package__) / "viewer" / name).read_text(encoding="utf-8")


def _entry_markup(entry: PageEntry, side: int) -> str:
    text = json.dumps(entry_content(entry), ensure_ascii=False, separators=(",", ":"))
    text = text.replace("<", "\\u003c")  # so that no label can end the script element
    photo = _thumbnail(entry.photo, side) if entry.photo else ""
    return f'<script type="application/json" class="entry" data-photo="{photo}">{text}</script>\n'


def _thumbnail(photo: Image.Image, side: int) -> str:
    small, encoded = photo.convert("RGB"), io.BytesIO()
    small.thumbnail((side, side), Image.Resampling.BILINEAR)
    # A shared page must not pass on the comment that Pillow would copy from the photo.
    small.save(encoded, "JPEG", quality=65, comment=b"")
    return f"data:image/jpeg;base64,{_base64(encoded.getvalue())}"


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()

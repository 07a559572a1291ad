"""Finding, for any text, installed fonts that have its characters."""

import logging
import sys
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.patheffects import withStroke

_BASE_FAMILY = "DejaVu Sans"  # ships with matplotlib
_HAIRLINE_WEIGHT = 200


def text_style(text: str, points: float, colour: str) -> dict[str, Any]:
    """The arguments that make a matplotlib `Text` show `text` as it is, whatever its script."""
    fallbacks = dict.fromkeys(font for character in text if (font := _fallback(character)))
    families = [family for family, _ in fallbacks]
    style = dict(size=points, color=colour, parse_math=False, usetex=False, weight="normal")
    if any(is_hairline for _, is_hairline in fallbacks):
        # matplotlib takes a variable font's default weight, which in Noto CJK is too thin to read.
        stroke = withStroke(linewidth=points / 22, foreground=colour)
        return dict(style, family=[*families, _BASE_FAMILY], path_effects=[stroke])
    return dict(style, family=[_BASE_FAMILY, *families])


@cache
def _fallback(character: str) -> tuple[str, bool] | None:
    """A font for a character that the base font lacks, as `_registered` describes it."""
    if _base_font().get_char_index(ord(character)):
        return None
    for font in _installed_fonts():
        if font.get_char_index(ord(character)):
            return _registered(font)
    logging.getLogger(__name__).warning(
        "No installed font has %r. Install the Noto fonts for its script.", character
    )
    return None


@cache
def _base_font() -> FT2Font:
    return FT2Font(font_manager.findfont(font_manager.FontProperties(family=[_BASE_FAMILY])))


@cache
def _installed_fonts() -> list[FT2Font]:
    """Upright sans-serif faces first. matplotlib's own list omits a conda environment's fonts."""
    paths = font_manager.findSystemFonts([Path(sys.prefix, "fonts")])
    fonts = []
    for path in sorted(paths) + sorted(font_manager.findSystemFonts()):
        try:
            font = FT2Font(path)
        except (OSError, RuntimeError):  # a damaged font is no reason to stop
            continue
        if font.scalable and "Last" not in font.family_name:  # Last Resort has only placeholders
            fonts.append(font)
    return sorted(fonts, key=lambda font: (font.style_flags.value, "Sans" not in font.family_name))


@cache
def _registered(font: FT2Font) -> tuple[str, bool]:
    """A family name under which matplotlib finds just this file, and whether it is a hairline."""
    family = f"file {font.fname!s}"
    font_manager.fontManager.ttflist.append(font_manager.FontEntry(str(font.fname), name=family))
    weight = font_manager.ttfFontProperty(font).weight
    return family, isinstance(weight, int) and weight <= _HAIRLINE_WEIGHT

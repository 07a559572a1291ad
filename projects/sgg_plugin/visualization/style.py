"""The sizes and colours that pictures and annotated videos share. Sizes are in their own pixels."""

import numpy as np

PANEL_WIDTH = 440
SHORT_SIDE = 240
MARGIN = 16
FONT_SIZE = 15
LABEL_HEIGHT = 24
LABEL_PADDING = 6
ROW_HEIGHT = 32
BACKGROUND, TEXT_COLOUR, NOTE_COLOUR = "#181b21", "#ffffff", "#9aa3b2"
MAX_ARROWS = 12  # more cannot be followed by eye
MAX_DETECTIONS = 24
MAX_LETTERS = 28

_LONG_SIDE = (800, 1280)


def drawn_size(size: tuple[int, int], scale: float = 1) -> tuple[int, int]:
    """The (width, height) at which a photo of this size is drawn."""
    long_side = np.clip(max(size) * scale, _LONG_SIDE[0], _LONG_SIDE[1] * max(scale, 1))
    width, height = (max(round(side * long_side / max(size)), 1) for side in size)
    return width, height

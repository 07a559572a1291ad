"""Placing labels so that none covers another."""

import numpy as np

from ..graph.boxes import area, intersection

_GAP = 2
_GRID_STEP = 12


class LabelLayout:
    """Hands out rectangles inside an area, each clear of all the earlier ones."""

    def __init__(self, width: int, height: int) -> None:
        self._size = np.array([width, height], float)
        self._taken = np.empty((0, 4))
        self._visible = np.empty((0, 4))

    def keep_visible(self, boxes: np.ndarray) -> None:
        """Prefer places that hide little of these (N, 4) boxes."""
        self._visible = boxes[area(boxes) > 0]

    def on_box(self, size: np.ndarray, box: np.ndarray, room: float) -> np.ndarray | None:
        """A place that touches the box, at its top left if possible, or None.

        It keeps about `room` pixels from other labels where it can, for the arrows between them.
        """
        (left, top), (right, bottom) = box[:2] + size / 2, box[2:] - size / 2
        height = size[1]
        along = np.linspace(left, right, 5) if right > left else np.linspace(right, left, 3)
        down = np.linspace(top, max(bottom, top), 5)[1:-1]
        rows = [top - height, top, bottom, bottom + height]
        centres = np.array(
            [(x, y) for y in rows for x in along]
            + [(x, y) for y in down for x in (left, right)]
            + [(x, y) for y in (top, bottom) for x in (box[0] - size[0] / 2, box[2] + size[0] / 2)]
        )
        places = self._rectangles(centres, size)
        costs = np.linspace(0, 1, len(places)) + 8 * self._hidden(places)
        crowding = (1 - self._distances(places) / room).clip(min=0) ** 2
        return self._take(places, costs + 3 * crowding.sum(axis=1))

    def at(self, size: np.ndarray, point: np.ndarray) -> np.ndarray | None:
        """The place around a point, or None if it is taken."""
        return self._take(self._rectangles(point[None], size), np.zeros(1))

    def near(self, size: np.ndarray, point: np.ndarray, reach: float) -> np.ndarray | None:
        """The free place closest to a point and within `reach` of it, or None."""
        steps = np.arange(-(reach // _GRID_STEP), reach // _GRID_STEP + 1) * _GRID_STEP
        offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        places = self._rectangles(point + offsets, size)
        away = np.linalg.norm(centre(places) - point, axis=1)
        # Labels that nearly touch leave no room for the arrow that joins them.
        tightness = (2 * size[1] - self._distances(places).min(axis=1, initial=np.inf)).clip(min=0)
        return self._take(places, away + 2 * tightness + 200 * self._hidden(places))

    def _rectangles(self, centres: np.ndarray, size: np.ndarray) -> np.ndarray:
        """(P, 2) -> (P, 4), moved inside the area."""
        starts = (centres - size / 2).clip(0, self._size - size).round()
        return np.concatenate([starts, starts + size], axis=1)

    def _distances(self, places: np.ndarray) -> np.ndarray:
        """(P, 4) -> (P, taken), the gaps between rectangles. Zero where they overlap."""
        before = self._taken[:, :2] - places[:, None, 2:]
        after = places[:, None, :2] - self._taken[:, 2:]
        gaps = np.maximum(before, after).clip(min=0)
        return np.hypot(gaps[..., 0], gaps[..., 1])

    def _hidden(self, places: np.ndarray) -> np.ndarray:
        """(P, 4) -> (P,), the largest share of a box that each place would hide."""
        shares = intersection(places[:, None], self._visible) / area(self._visible)
        return shares.max(axis=1, initial=0)

    def _take(self, places: np.ndarray, costs: np.ndarray) -> np.ndarray | None:
        free = (self._distances(places) >= _GAP).all(axis=1) & (places[:, :2] >= 0).all(axis=1)
        if not free.any():
            return None
        place = places[free][costs[free].argmin()]
        self._taken = np.vstack([self._taken, place])
        return place


def centre(rectangles: np.ndarray) -> np.ndarray:
    """The (..., 2) centres of (..., 4) rectangles."""
    return (rectangles[..., :2] + rectangles[..., 2:]) / 2


def curve_between(start: np.ndarray, middle: np.ndarray, end: np.ndarray) -> np.ndarray:
    """(points, 2), a parabola through three rectangles, from the first's edge to the last's."""
    first, last = centre(start), centre(end)
    control = 2 * centre(middle) - (first + last) / 2
    along = np.linspace(0, 1, 300)[:, None]
    points = (1 - along) ** 2 * first + 2 * along * (1 - along) * control + along**2 * last
    return points[~(_inside(points, start) | _inside(points, end))]


def _inside(points: np.ndarray, rectangle: np.ndarray) -> np.ndarray:
    return ((points > rectangle[:2]) & (points < rectangle[2:])).all(axis=1)

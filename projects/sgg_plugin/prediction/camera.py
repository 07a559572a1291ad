"""How the camera moved between two frames, and whether the video cut to another shot."""

import logging

import cv2
import numpy as np
from PIL import Image
from trackers import CMC, CMCConfig

_LONG_SIDE = 320  # optical flow reaches only so many pixels, so a small copy takes it further
_MAX_CORNERS = 200
# After a cut, the aligned frames differ both in pattern and, at most pixels, in grey level.
_CUT_CORRELATION, _CUT_DIFFERENCE = 0.5, 16
_MIN_OVERLAP = 0.3

logging.getLogger("trackers.cmc").setLevel(logging.ERROR)  # it warns of each featureless frame


class Camera:
    """Compares each frame of one video with the one before it."""

    def __init__(self) -> None:
        self._estimator = CMC(
            CMCConfig(downscale=1, sof_max_corners=_MAX_CORNERS, sof_min_distance=8)
        )
        self._size: tuple[int, int] | None = None
        self._grey = np.empty(0)

    def motion(self, photo: Image.Image) -> np.ndarray | None:
        """The (2, 3) map from the last frame's pixels to this one's, or None if a shot begins."""
        scale = _LONG_SIDE / max(photo.size)
        width, height = (max(round(side * scale), 8) for side in photo.size)
        small = np.asarray(photo.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=1))
        flow = self._estimator.estimate(cv2.cvtColor(small, cv2.COLOR_RGB2BGR))
        previous, self._grey = self._grey, cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype("f4")
        previous_size, self._size = self._size, photo.size
        if previous_size != photo.size:
            return None
        # The flow can lock on to a moving object, and loses a quick pan over a fine texture.
        (right, down), _ = cv2.phaseCorrelate(previous, self._grey)
        candidates = [np.eye(2, 3), flow, np.array([[1, 0, right], [0, 1, down]])]
        aligned = [_align(previous, self._grey, motion) for motion in candidates]
        best = np.argmin([np.abs(x - y).mean() if len(x) else np.inf for x, y in aligned])
        return None if _is_cut(*aligned[best]) else candidates[best] / [1, 1, scale]


def _align(previous: np.ndarray, current: np.ndarray, motion: np.ndarray) -> tuple[np.ndarray, ...]:
    """The grey levels that two frames have at the same points, or none if they share too few."""
    moved = cv2.warpAffine(previous, motion, current.shape[::-1], borderValue=(np.nan,))
    is_shared = np.isfinite(moved)
    is_shared &= is_shared.mean() >= _MIN_OVERLAP
    return moved[is_shared], current[is_shared]


def _is_cut(before: np.ndarray, after: np.ndarray) -> bool:
    if np.median(np.abs(before - after)) <= _CUT_DIFFERENCE:
        return False
    covariance = np.mean((before - before.mean()) * (after - after.mean()))
    # Both sides are 0 for a blank frame, such as the black one between two shots.
    return bool(covariance <= _CUT_CORRELATION * before.std() * after.std())

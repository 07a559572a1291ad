"""The model's output for a video's frames, kept so that an interrupted run can track them again."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from ..files import Outputs
from ..formats.lines import encode_line, from_dict
from ..graph import SceneGraph

_FEATURES = ("object_features", "relation_features")


@dataclass
class StoredRankings:
    """One video's rankings, a file a frame.

    A tracker's state depends on every earlier frame. Replaying these restores it exactly, and
    without the model.

    Attributes:
        needs_features: a ranking that was stored without features counts as missing.
    """

    folder: Path
    outputs: Outputs
    needs_features: bool

    def load(self, frame: int) -> SceneGraph | None:
        """The frame's ranking, if it is as a run wrote it."""
        if not self.outputs.owns(path := self.path(frame)):
            return None
        with np.load(path) as arrays:
            if self.needs_features and _FEATURES[0] not in arrays:
                return None
            graph = from_dict(msgspec.json.decode(arrays["line"].tobytes()))
            return replace(
                graph, **{name: arrays[name] for name in _FEATURES if self.needs_features}
            )

    def save(self, ranking: SceneGraph) -> None:
        """Store a frame's ranking, with its features if it has any."""
        assert ranking.frame is not None
        arrays = {name: getattr(ranking, name) for name in _FEATURES if self.needs_features}
        with self.outputs.writing(self.path(ranking.frame)) as scratch:
            np.savez_compressed(scratch, line=np.frombuffer(encode_line(ranking), "u1"), **arrays)

    def path(self, frame: int) -> Path:
        """The file of a frame's ranking."""
        return self.folder / f"{frame:06d}.npz"

"""Photos and video frames, decoded and prepared ahead of the model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from PIL import Image

from ..errors import InputError, SggError
from ..formats.box_units import fit_boxes
from ..graph import SceneGraph
from ..images import load_photo
from .prefetch import prefetch, prefetch_map
from .sources import ImageSource
from .video import read_frames

OnError = Callable[[SggError], None]
Prepare = Callable[[Image.Image | None, SceneGraph | None], dict[str, Any]]

_DECODING_THREADS = 4


@dataclass
class Frame:
    """One image on its way through the model.

    Attributes:
        annotation: the user's boxes.
        ranking: the model's output, before selection.
        is_stored: an earlier run made the ranking, so there is no `model_input`.
    """

    source: ImageSource
    number: int | None = None
    photo: Image.Image | None = None
    seconds: float | None = None
    annotation: SceneGraph | None = None
    model_input: dict[str, Any] = field(default_factory=dict)
    ranking: SceneGraph | None = None
    is_stored: bool = False


def load_frames(
    sources: Iterable[ImageSource],
    prepare: Prepare,
    depth: int,
    on_error: OnError | None,
) -> Iterator[Frame]:
    """The usable frames in order, at most `depth` ahead. The others' errors go to `on_error`."""
    frames = prefetch(_list_frames(sources), depth=1)
    for frame in prefetch_map(partial(_load, prepare), frames, depth, _DECODING_THREADS):
        if isinstance(frame, Frame):
            yield frame
        elif on_error is None:
            raise frame
        else:
            on_error(frame)


def _list_frames(sources: Iterable[ImageSource]) -> Iterator[Frame | InputError]:
    for source in sources:
        if source.problem:
            yield InputError(source.path or source.name, source.problem)
        elif source.path and source.is_video:
            try:
                for number, photo, seconds in read_frames(source.path, source.needs_frame):
                    yield Frame(source, number, photo, seconds)
            except InputError as error:
                yield error
        else:
            numbers = source.boxes or [None]
            yield from (Frame(source, n) for n in numbers if n not in source.finished_frames)


def _load(prepare: Prepare, frame: Frame | InputError) -> Frame | InputError:
    if isinstance(frame, InputError):
        return frame
    source = frame.source
    try:
        stored = source.path if source.pixels is None else source.pixels
        if frame.photo is None and stored is not None:
            frame.photo = load_photo(stored)
        if source.boxes is not None:
            annotation = source.boxes[frame.number]
            if frame.seconds is None:  # without the video, only the annotations know
                frame.seconds = annotation.frame_seconds
            frame.annotation = (
                fit_boxes(annotation, frame.photo.size) if frame.photo else annotation
            )
        if source.rankings and frame.number is not None:
            frame.ranking = source.rankings.load(frame.number)
            frame.is_stored = frame.ranking is not None
        if not frame.is_stored:
            frame.model_input = prepare(frame.photo, frame.annotation)
    except InputError as error:
        return error if source.path else InputError(source.name, error.problem)
    except SggError as error:
        return InputError(source.path or source.name, str(error))
    return frame

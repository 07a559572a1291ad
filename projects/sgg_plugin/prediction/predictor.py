"""Photos in, scene graphs out."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..errors import InputError, SggError, needs_detectron2
from ..graph import SceneGraph
from ..images import Photo, load_photo
from . import short_graph
from .boxes import Boxes, attach_boxes, fitted
from .prefetch import prefetch, prefetch_map
from .sources import ImageSource, Inputs, as_list, find_sources
from .video import read_frames
from .words import Words, read_words

OnError = Callable[[SggError], None]

_DECODING_THREADS = 4
_BATCH_SIZE_ON_GPU = 8


@dataclass
class Prediction:
    """A graph and its upright photo, which is None where there were only annotations."""

    graph: SceneGraph
    photo: Image.Image | None


@dataclass
class _Frame:
    """One image on its way to the model."""

    source: ImageSource
    number: int | None = None
    photo: Image.Image | None = None
    given: SceneGraph | None = None
    model_input: dict[str, Any] = field(default_factory=dict)


class Predictor:
    """A loaded model, with the words and limits to use it with.

    Args:
        model: a model folder. The default ships with the package.
        objects, predicates: the names to choose from: a list, "a,b,c" or a file.
        top_k: the most triplets an image.
        min_score: the lowest triplet score. 0 gives the model's plain ranking, with no tidying.
            None takes the confident triplets, and some less sure ones if those are few.
        predicates_per_pair: the most that one pair may have in the plain ranking.
        features: fill the graphs' `object_features` and `relation_features`.
        batch_size: images given to the model at once: 1 on a CPU and 8 on a GPU by default.
        bfloat16: faster where the hardware has it, but it changes the results a little.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        objects: Words | None = None,
        predicates: Words | None = None,
        top_k: int = short_graph.TOP_K,
        min_score: float | None = None,
        predicates_per_pair: int = 1,
        features: bool = False,
        device: str | None = None,
        batch_size: int | None = None,
        bfloat16: bool = False,
    ) -> None:
        if min(top_k, predicates_per_pair, 1 if batch_size is None else batch_size) < 1:
            raise SggError("top K, predicates per pair and batch size must each be at least 1")
        if min_score is not None and not 0 <= min_score <= 1:
            raise SggError(f"the lowest score must be from 0 to 1, not {min_score}")
        if predicates_per_pair > 1 and min_score != 0:
            raise SggError("several predicates a pair need the plain ranking: a lowest score of 0")
        self.objects, self.predicates = read_words(objects), read_words(predicates)
        self.top_k, self.min_score, self.bfloat16 = top_k, min_score, bfloat16
        self.predicates_per_pair, self.features = predicates_per_pair, features
        with needs_detectron2("Prediction"):  # slow to import, so the arguments are checked first
            from ..checkpoint.model_folder import DEFAULT_MODEL
            from ..engine.inference import GraphModel

        self.folder = DEFAULT_MODEL if model is None else model
        self.model = GraphModel(self.folder, device, bfloat16=bfloat16)
        self.names = self.model.wanted_names(self.objects, self.predicates)
        on_cpu = self.model.model.device.type == "cpu"
        self.batch_size = batch_size or (1 if on_cpu else _BATCH_SIZE_ON_GPU)

    def __call__(
        self,
        inputs: Inputs = (),
        boxes: Boxes | None = None,
        class_names: Sequence[str] | None = None,
    ) -> Any:
        """The `SceneGraph` of one photo, or a list of them for a list, a folder or a video.

        Args:
            inputs: files, folders, RGB arrays and PIL images. With none, all that `boxes` holds.
            boxes: objects to use in place of detections: an annotation file, or for one photo a
                `SceneGraph`, `Instances` or an (N, 4) array. The model names those without a label.
            class_names: what the class ids of `Instances` mean.
        """
        photos = as_list(inputs)
        sources = gather(photos, boxes, class_names)
        graphs = [each.graph for each in self.run(sources)]
        is_one = len(photos) == len(sources) == 1 and photos[0] is inputs
        return graphs[0] if is_one and not (sources[0].in_folder or sources[0].is_video) else graphs

    def stream(
        self,
        inputs: Inputs = (),
        boxes: Boxes | None = None,
        every: int = 1,
        on_error: OnError | None = None,
    ) -> Iterator[Prediction]:
        """Results as they come, in bounded memory.

        Args:
            every: take every Nth frame of a video.
            on_error: gets the error of each input that is skipped. Without it, that is raised.
        """
        return self.run(gather(as_list(inputs), boxes), every, on_error)

    def run(
        self, sources: Iterable[ImageSource], every: int = 1, on_error: OnError | None = None
    ) -> Iterator[Prediction]:
        check_every(every)
        frames = prefetch(_frames(sources, every), depth=1)
        prepared = prefetch_map(self._prepare, frames, self.batch_size + 1, _DECODING_THREADS)
        usable = _without_errors(prepared, on_error)
        while batch := list(islice(usable, self.batch_size)):
            yield from self._predict(batch)

    def shorten(self, ranking: SceneGraph, given: SceneGraph | None = None) -> SceneGraph:
        """The short graph. `given` boxes keep their order, and all stay unless they have scores."""
        if given is None:
            lowest = np.array(list(map(self._lowest_score, ranking.labels)))
            ranking = ranking.select_objects(short_graph.distinct_objects(ranking, lowest))
        elif given.object_scores is not None:
            rows = short_graph.distinct_objects(given, short_graph.MIN_OBJECT_SCORE)
            ranking = ranking.select_objects(rows)
        graph = short_graph.main_relations(
            ranking, self.names.predicates, self.top_k, self.min_score
        )
        return graph if given else graph.select_objects(short_graph.main_objects(graph, self.top_k))

    def _prepare(self, frame: _Frame | SggError) -> _Frame | SggError:
        if isinstance(frame, SggError):
            return frame
        source = frame.source
        try:
            stored: Photo | None = source.path if source.pixels is None else source.pixels
            if frame.photo is None and stored is not None:
                frame.photo = load_photo(stored)
            frame.given = None if source.boxes is None else source.boxes[frame.number]
            if frame.given and frame.photo:
                frame.given = fitted(frame.given, frame.photo.size)
            if frame.given:
                self._check_labels(frame.given)
            given = frame.given if frame.photo else _in_pixels(frame.given)
            frame.model_input = self.model.prepare(self._pixels(frame), given)
        except SggError as error:
            return error if isinstance(error, InputError) else _error(source, str(error))
        return frame

    def _check_labels(self, given: SceneGraph) -> None:
        unknown = set(given.labels) - {""} - self.model.vocabulary.object_ids.keys()
        if unknown and not self.model.is_open_vocabulary:
            raise SggError(
                f"this model has a closed vocabulary without the label {min(unknown)!r}; use the "
                f"names in {Path(self.folder, 'vocabulary.json')}"
            )

    def _pixels(self, frame: _Frame) -> np.ndarray | None:
        if frame.given and all(frame.given.labels) and not self.model.reads_pixels:
            return None
        if frame.photo is None:
            why = "the model reads pixels" if self.model.reads_pixels else "a box has no label"
            raise SggError(f"the photo was not found, and is needed because {why}")
        return np.asarray(frame.photo)

    def _predict(self, batch: list[_Frame]) -> Iterator[Prediction]:
        top_k, per_pair, lowest = self.top_k, self.predicates_per_pair, 0.0
        if self.min_score != 0:
            per_pair = short_graph.CANDIDATES_PER_PAIR
            top_k = max(short_graph.CANDIDATES, per_pair * top_k)
            if not any(frame.given for frame in batch):
                lowest = min(map(self._lowest_score, self.names.objects))
        inputs = [frame.model_input for frame in batch]
        words = self.objects, self.predicates
        outputs = self.model(inputs, *words, top_k, per_pair, self.features, lowest)
        for frame, output in zip(batch, outputs, strict=True):
            graph = self._graph(frame, output)
            yield Prediction(
                graph if self.min_score == 0 else self.shorten(graph, frame.given), frame.photo
            )

    def _graph(self, frame: _Frame, output: dict[str, Any]) -> SceneGraph:
        from ..structures import to_scene_graph

        graph = replace(to_scene_graph({}, output), file_name=frame.source.name, frame=frame.number)
        if self.features:
            graph.object_features = output["instances"].features.float().cpu().numpy()
            graph.relation_features = output["relations"].features.float().cpu().numpy()
        if frame.given:  # exactly as given, not as float32 has rounded them
            graph.boxes, graph.image_id = frame.given.boxes, frame.given.image_id
            graph.width, graph.height = frame.given.width, frame.given.height
        return graph

    def _lowest_score(self, label: str) -> float:
        model = self.model.model
        sure = model.detector.sure_score if label in model.objects.known((label,)) else 0
        return max(sure, short_graph.MIN_OBJECT_SCORE)


def predict(
    inputs: Inputs = (),
    boxes: Boxes | None = None,
    class_names: Sequence[str] | None = None,
    **options: Any,
) -> Any:
    """`Predictor(**options)(inputs, boxes, class_names)`. It loads the model on each call."""
    return Predictor(**options)(inputs, boxes, class_names)


def gather(
    photos: Sequence[Photo], boxes: Boxes | None, class_names: Sequence[str] | None = None
) -> list[ImageSource]:
    sources = find_sources(photos)
    return sources if boxes is None else attach_boxes(sources, boxes, class_names)


def check_every(every: int) -> None:
    if every < 1:
        raise SggError(f"the step between frames must be at least 1, not {every}")


def _frames(sources: Iterable[ImageSource], every: int) -> Iterator[_Frame | SggError]:
    for source in sources:
        if source.problem:
            yield _error(source, source.problem)
        elif source.path and source.is_video:
            try:
                for number, photo in read_frames(
                    source.path, partial(source.needs_frame, every=every)
                ):
                    yield _Frame(source, number, photo)
            except InputError as error:
                yield error
        else:
            numbers = source.boxes or [None]
            yield from (
                _Frame(source, number) for number in numbers if number not in source.finished_frames
            )


def _in_pixels(given: SceneGraph | None) -> SceneGraph | None:
    """Without their photos, some formats have boxes from 0 to 1."""
    return fitted(given, (1000, 1000)) if given and given.width == given.height == 1 else given


def _error(source: ImageSource, problem: str) -> InputError:
    return InputError(source.path or source.name, problem)


def _without_errors(
    frames: Iterable[_Frame | SggError], on_error: OnError | None
) -> Iterator[_Frame]:
    for frame in frames:
        if isinstance(frame, _Frame):
            yield frame
        elif on_error is None:
            raise frame
        else:
            on_error(frame)

"""Photos in, scene graphs out."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from itertools import groupby, islice
from threading import Lock
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from PIL import Image

from ..errors import SggError, needs_detectron2
from ..graph import SceneGraph, Vocabulary
from ..images import Photo
from ..terminal import printable
from .boxes import Boxes, attach_boxes
from .frames import Frame, OnError, load_frames
from .language_hint import Findings, LanguageHint
from .sources import ImageSource, Inputs, as_list, find_sources
from .video import default_step
from .words import Words, read_words

if TYPE_CHECKING:
    from ..modeling import Detector

_BATCH_SIZE_ON_GPU = 8
_LONG_WORD_LIST = 20  # from this many new words on, their vectors are kept on disk
# A model's caches, hooks and tokenizers serve one thread at a time. A lock in the `Predictor`
# would keep it from being copied.
_MODEL_LOCKS: WeakKeyDictionary[object, Lock] = WeakKeyDictionary()
_NO_TRACKER = (
    "Each frame of %s is predicted on its own, without track ids or spans: tracking needs the "
    'package\'s "video" extra (`pip install ".[video]"`)'
)


@dataclass
class Prediction:
    """A graph and its upright photo, which is None where there were only annotations."""

    graph: SceneGraph
    photo: Image.Image | None


class Predictor:
    """A loaded model, with the words and limits to use it with. Threads may share it.

    Args:
        model: a model folder. The default ships with the package.
        detector: in place of the model's: one of transformers' object detectors, by its hub name or
            folder, or a `Detector`. A model whose scorer reads its detector's features refuses.
        objects, predicates: the names to choose from: a list, "a,b,c" or a file.
        top_k, min_score: the most triplets an image, and their lowest score, in place of those of
            the model's selector. A `min_score` of 0 gives the plain ranking, with no selection.
        predicates_per_pair: the most that one pair may have in the plain ranking.
        tracking: follow a video's objects and smooth its relations. The plain ranking never does.
        features: fill the graphs' `object_features` and `relation_features`.
        device: CUDA where there is one, by default.
        batch_size: images given to the model at once: 1 on a CPU and 8 on a GPU by default.
        bfloat16: faster where the hardware has it, but it changes the results a little.
        trusted: classes of your own that the folder may name, or their names as "module.Class".

    Attributes:
        model: the `SceneGraphModel`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        detector: "str | os.PathLike[str] | Detector | None" = None,
        objects: Words | None = None,
        predicates: Words | None = None,
        top_k: int | None = None,
        min_score: float | None = None,
        predicates_per_pair: int = 1,
        tracking: bool = True,
        features: bool = False,
        device: str | None = None,
        batch_size: int | None = None,
        bfloat16: bool = False,
        trusted: Sequence[Callable[..., Any] | str] = (),
    ) -> None:
        if any(n is not None and n < 1 for n in (top_k, predicates_per_pair, batch_size)):
            raise SggError("top K, predicates per pair and batch size must each be at least 1")
        if min_score is not None and not 0 <= min_score <= 1:
            raise SggError(f"the lowest score must be from 0 to 1, not {min_score}")
        if predicates_per_pair > 1 and min_score != 0:
            raise SggError("several predicates a pair need the plain ranking: a lowest score of 0")
        self.objects, self.predicates = read_words(objects), read_words(predicates)
        self.predicates_per_pair, self.min_score = predicates_per_pair, min_score
        self.features, self.bfloat16 = features, bfloat16
        self._wants_tracking = tracking and min_score != 0
        self.tracking = self._wants_tracking and find_spec("trackers") is not None
        with needs_detectron2("Prediction"):  # slow to import, so the arguments are checked first
            from ..checkpoint import DEFAULT_MODEL, load_scene_graph_model
            from .other_detector import swap_detector

        self.folder = DEFAULT_MODEL if model is None else model
        self.model = load_scene_graph_model(self.folder, device, trusted)
        self.has_other_detector = detector is not None
        if detector is not None:
            swap_detector(self.model, detector)
        self._language_hint = LanguageHint(self.model.vocabulary)
        self.vocabulary = self.model.choose_vocabulary(self.objects, self.predicates)
        self.batch_size = batch_size or (
            1 if self.model.device.type == "cpu" else _BATCH_SIZE_ON_GPU
        )

        selector = self.model.selector
        self.top_k = top_k or selector.top_k
        self.selector = selector.with_limits(self.top_k, min_score)
        self.ranker = replace(
            self.model.ranker, top_k=self.top_k, predicates_per_pair=[predicates_per_pair]
        )
        if min_score != 0:
            self.ranker = self.selector.candidates(self.ranker)

    def __call__(
        self,
        inputs: Inputs = (),
        boxes: Boxes | None = None,
        class_names: Sequence[str] | None = None,
        *,
        objects: Words | None = None,
        predicates: Words | None = None,
        every: int | None = None,
    ) -> Any:
        """The `SceneGraph` of one photo, or a list of them for a list, a folder or a video.

        Args:
            inputs: files, folders, photos' encoded bytes, RGB arrays and PIL images. With none, all
                that `boxes` holds.
            boxes: objects to use in place of detections: an annotation file, or for one photo a
                `SceneGraph`, an (N, 4) array or a detector's output, such as `Instances`. The model
                names those without a label.
            class_names: what a detector's class ids mean, or a name for each row of an array.
            objects, predicates: the names for this call alone. Text is "a,b,c", never a file.
            every: take every Nth frame of a video. By default that is about three a second where
                detections are tracked, and otherwise all.
        """
        photos = as_list(inputs)
        sources = gather(photos, boxes, class_names)
        vocabulary = self._vocabulary_for(objects, predicates)
        predictions = self.run(self.plan(sources, every), vocabulary=vocabulary)
        graphs = [prediction.graph for prediction in predictions]
        is_one = len(photos) == len(sources) == 1 and photos[0] is inputs
        return graphs[0] if is_one and not (sources[0].in_folder or sources[0].is_video) else graphs

    def stream(
        self,
        inputs: Inputs = (),
        boxes: Boxes | None = None,
        every: int | None = None,
        on_error: OnError | None = None,
        class_names: Sequence[str] | None = None,
        *,
        objects: Words | None = None,
        predicates: Words | None = None,
    ) -> Iterator[Prediction]:
        """As a call, but the results come one by one, in bounded memory.

        Args:
            on_error: gets the error of each input that is skipped. Without it, that is raised.
        """
        sources = self.plan(gather(as_list(inputs), boxes, class_names), every)
        return self.run(sources, on_error, self._vocabulary_for(objects, predicates))

    def plan(self, sources: list[ImageSource], every: int | None) -> list[ImageSource]:
        """The sources, with each video's step between frames and whether it is tracked."""
        check_every(every)
        for source in sources:
            if source.path and source.is_video:
                source.is_tracked = self.tracking and not source.has_tracks
                is_sampled = source.is_tracked and source.boxes is None
                source.step = every or (default_step(source.path) if is_sampled else 1)
                if self._wants_tracking and not source.has_tracks:
                    logging.getLogger(__name__).warning(_NO_TRACKER, printable(source.name))
        return sources

    def run(
        self,
        sources: Iterable[ImageSource],
        on_error: OnError | None = None,
        vocabulary: Vocabulary | None = None,
    ) -> Iterator[Prediction]:
        """The path of every photo: decoding and resizing in threads, the model, the selector."""
        from .model_input import to_model_input

        vocabulary, findings = vocabulary or self.vocabulary, Findings()
        self._language_hint.check_letters(vocabulary)
        frames = load_frames(
            sources, partial(to_model_input, self.model), self.batch_size + 1, on_error
        )
        for frame, graph in self._select(self._rank(frames, vocabulary)):
            findings.add(graph, has_given_boxes=frame.annotation is not None)
            yield Prediction(graph, frame.photo)
        self._language_hint.check_results(vocabulary, findings)

    def _rank(self, frames: Iterator[Frame], vocabulary: Vocabulary) -> Iterator[Frame]:
        """The frames with their `ranking`, in place of their `model_input`."""
        while batch := list(islice(frames, self.batch_size)):
            for (task, _), group in groupby((x for x in batch if not x.is_stored), _batch_key):
                alike = list(group)
                outputs = self._infer([frame.model_input for frame in alike], task, vocabulary)
                for frame, output in zip(alike, outputs, strict=True):
                    frame.ranking, frame.model_input = _to_ranking(frame, output), {}
            yield from batch

    def _select(self, frames: Iterator[Frame]) -> Iterator[tuple[Frame, SceneGraph]]:
        """Each frame with its graph. That of a tracked video's frame depends on its neighbours."""
        for video, group in groupby(frames, lambda x: x.source.is_tracked and id(x.source)):
            if video:
                from .video_graphs import VideoGraphs  # the tracker takes a second to import

                yield from VideoGraphs(self.selector, self.min_score)(group)
                continue
            for frame in group:
                graph: Any = frame.ranking
                is_plain = self.min_score == 0
                yield frame, graph if is_plain else self.selector(graph, frame.annotation)

    def _vocabulary_for(self, objects: Words | None, predicates: Words | None) -> Vocabulary:
        """One call's words, and this predictor's where it has none."""
        if objects is None and predicates is None:
            return self.vocabulary
        return self.model.choose_vocabulary(
            read_words(objects, text_may_be_path=False) or self.objects,
            read_words(predicates, text_may_be_path=False) or self.predicates,
        )

    def _infer(
        self, batched_inputs: list[dict[str, Any]], task: str, vocabulary: Vocabulary
    ) -> list[dict[str, Any]]:
        import torch

        from ..modeling.text.vector_store import stored_vectors

        new = vocabulary - self.model.vocabulary
        is_long = len(new.objects + new.predicates) >= _LONG_WORD_LIST
        with (
            _MODEL_LOCKS.setdefault(self.model, Lock()),
            stored_vectors(self.model) if is_long else nullcontext(),
            torch.inference_mode(),
            torch.autocast(self.model.device.type, torch.bfloat16, self.bfloat16),
        ):
            return self.model.inference(
                batched_inputs, task, vocabulary, self.ranker, self.features
            )


def predict(
    inputs: Inputs = (),
    boxes: Boxes | None = None,
    class_names: Sequence[str] | None = None,
    *,
    every: int | None = None,
    **options: Any,
) -> Any:
    """`Predictor(**options)(inputs, ...)`. It loads the model on each call."""
    return Predictor(**options)(inputs, boxes, class_names, every=every)


def gather(
    photos: Sequence[Photo], boxes: Boxes | None, class_names: Sequence[str] | None = None
) -> list[ImageSource]:
    """The photos and videos to predict, each with its boxes if any are given."""
    if class_names is not None and boxes is None:
        raise SggError("class_names names your boxes; to choose what is detected, pass objects")
    sources = find_sources(photos)
    return sources if boxes is None else attach_boxes(sources, boxes, class_names)


def check_every(every: int | None) -> None:
    """Refuse a step between frames that is below 1."""
    if every is not None and every < 1:
        raise SggError(f"the step between frames must be at least 1, not {every}")


def _to_ranking(frame: Frame, output: dict[str, Any]) -> SceneGraph:
    from ..structures import to_scene_graph

    graph = replace(to_scene_graph({}, output), file_name=frame.source.name, frame=frame.number)
    graph.frame_seconds = frame.seconds
    if annotation := frame.annotation:  # exactly as given, and not rounded to float32
        for name in ("boxes", "width", "height", "image_id", "object_fields", "image_fields"):
            setattr(graph, name, getattr(annotation, name))
    return graph


def _batch_key(frame: Frame) -> tuple[str, Any]:
    """Only images of one size share a pass: padding would make a result depend on its batch."""
    image = frame.model_input.get("image")
    return "predcls" if frame.annotation else "sgdet", None if image is None else image.shape

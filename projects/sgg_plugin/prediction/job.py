"""A long run into a folder, which can be interrupted, continued and shared among processes."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import InputError, SggError
from ..files import OutputError, PathName
from ..formats import Annotations
from ..graph import SceneGraph
from ..search import Span, relation_spans
from ..terminal import printable
from ..visualization import to_svg
from .boxes import read_boxes
from .distributed import all_gather, broadcast_call, process_group
from .predictor import Prediction, Predictor, check_every, gather
from .prefetch import prefetch_map
from .results import DIAGRAM_WRITERS, Extras, ResultFolder
from .run_record import run_settings
from .sources import ImageSource, as_list
from .video import count_frames, read_frames
from .view import view

DEFAULT_OUTPUT = Path("output", "predictions")


@dataclass
class JobSummary:
    """What `predict_to_folder` did.

    Attributes:
        written, reused: how many graphs this run made, and how many an earlier one had made.
        unnamed_boxes: how many of their boxes have the label "", as the model could not name them.
        skipped: the error of each input that could not be used.
        picture: the last picture of this process's inputs.
        spans, spans_file: when each relation of this run's tracked videos holds, and the table of
            those of the whole folder.
        videos: the annotated videos.
        is_main_process: False in all but one of `torchrun`'s processes.
    """

    folder: Path
    written: int = 0
    reused: int = 0
    unnamed_boxes: int = 0
    skipped: list[SggError] = field(default_factory=list)
    picture: Path | None = None
    page: Path | None = None
    is_main_process: bool = True
    spans: list[Span] = field(default_factory=list)
    spans_file: Path | None = None
    videos: list[Path] = field(default_factory=list)


def predict_to_folder(
    inputs: PathName | Sequence[PathName] = (),
    output: PathName | None = None,
    *,
    boxes: PathName | Annotations | None = None,
    every: int | None = None,
    pictures: bool = True,
    video: bool | None = None,
    diagram: str | None = None,
    html: bool = False,
    overwrite: bool = False,
    on_graph: Callable[[SceneGraph], None] = lambda graph: None,
    **options: Any,
) -> JobSummary:
    """Write `graphs.jsonl` and pictures. What the folder already has is not done again.

    Args:
        output: by default output/predictions, numbered if that has other settings' results.
        every: take every Nth frame of a video, as in a call of a `Predictor`.
        video: write an annotated copy of each tracked video. By default, if there are `pictures`.
        diagram: "dot" or "svg", for a node-link diagram of each graph.
        html: write the viewer as index.html, with `boxes` as its ground truth.
        overwrite: first delete the folder's earlier results, and replace files in their way.
        on_graph: gets each graph, also those from an earlier run.
        options: those of `Predictor`.
    """
    photos = as_list(inputs)
    _check_arguments(photos, boxes, every, diagram)
    annotations = read_boxes(boxes, photos) if isinstance(boxes, str | os.PathLike) else boxes
    with process_group() as (rank, world_size), ExitStack() as locks:
        sources = broadcast_call(lambda: gather(photos, annotations), rank)
        predictor = Predictor(**options)
        sources = predictor.plan(sources, every)
        summary = JobSummary(Path(output or DEFAULT_OUTPUT), is_main_process=rank == 0)

        def resume() -> ResultFolder:
            extras = Extras(
                pictures, diagram, predictor.features, html, pictures if video is None else video
            )
            annotation_files = annotations.files if annotations else []
            settings = run_settings(predictor, options.get("trusted") or (), annotations, every)
            numbered = (Path(f"{DEFAULT_OUTPUT}-{number}") for number in count(2))
            for path in chain([summary.folder], numbered):
                folder = ResultFolder(path, extras, sources, annotation_files, overwrite)
                try:
                    locks.enter_context(folder.claimed(settings))
                    break
                except OutputError:
                    if output or overwrite:
                        raise
            for graph, picture in folder.resume():
                summary.reused += 1
                report(graph, picture)
            return folder

        def report(graph: SceneGraph, picture: Path | None) -> None:
            summary.unnamed_boxes += graph.labels.count("")
            summary.picture = picture or summary.picture
            on_graph(graph)

        folder = broadcast_call(resume, rank)
        summary.folder = folder.path
        pending = [source for source in folder.sources if None not in source.finished_frames]
        share = pending[rank::world_size]
        updated = _predict(predictor, share, folder, summary, report)
        if videos := [source for source in folder.sources if source.has_tracks]:
            all_gather(None)  # the graphs are complete only once every process is here
            _finish_videos(videos, share, updated, folder, summary)
        summaries = all_gather(summary)
        summary.videos = [path for part in summaries for path in part.videos]
        summary.spans, summary.spans_file = summaries[0].spans, summaries[0].spans_file
        summary.written = sum(part.written for part in summaries)
        summary.reused = summaries[0].reused
        summary.unnamed_boxes = sum(part.unnamed_boxes for part in summaries)
        summary.skipped = [error for part in summaries for error in part.skipped]
        if html and summary.written + summary.reused:
            has_truth = annotations and any(graph.predicates for graph in annotations.graphs)
            truth = annotations if has_truth else None
            summary.page = broadcast_call(
                lambda: view(folder.path, truth=truth, overwrite=folder.overwrite), rank
            )
    return summary


def _predict(
    predictor: Predictor,
    sources: list[ImageSource],
    folder: ResultFolder,
    summary: JobSummary,
    report: Callable[[SceneGraph, Path | None], None],
) -> set[str]:
    """Predict this process's share into the folder. Return the names that got new graphs."""
    total = sum(map(_images_left, sources))
    finished = {source.name: source.finished_frames for source in sources}
    is_hidden = not summary.is_main_process or total < 2
    interval = 0.2 if sys.stderr.isatty() else 30  # a log file needs few lines
    with tqdm(total=total, unit=" images", disable=is_hidden, mininterval=interval) as progress:

        def skip(error: SggError) -> None:
            summary.skipped.append(error)
            with tqdm.external_write_mode(sys.stderr):
                logging.getLogger(__name__).warning("Skipped %s", printable(str(error)))
            progress.update()

        def write(prediction: Prediction) -> str:
            report(prediction.graph, folder.write(prediction.graph, prediction.photo))
            progress.update()
            summary.written += 1
            return prediction.graph.file_name

        predictions = (
            prediction
            for prediction in predictor.run(_with_replays(sources, folder), skip)
            if prediction.graph.frame not in finished[prediction.graph.file_name]
        )
        # A thread draws and writes while the model has the next images.
        return set(prefetch_map(write, predictions, predictor.batch_size))


def _with_replays(sources: list[ImageSource], folder: ResultFolder) -> Iterator[ImageSource]:
    """An unfinished video is tracked from its start, with the rankings that the folder has."""
    for source in sources:
        if not (source.is_tracked and source.path):
            yield source
            continue
        with suppress(InputError):  # met again, and reported, when the video is predicted
            if source.finished_frames and not any(read_frames(source.path, source.needs_frame)):
                continue
        yield replace(source, finished_frames=set(), rankings=folder.rankings(source))


def _finish_videos(
    videos: list[ImageSource],
    share: list[ImageSource],
    updated: set[str],
    folder: ResultFolder,
    summary: JobSummary,
) -> None:
    """Write the spans, and the annotated copies of the videos in this process's share."""
    graphs = folder.video_graphs()
    if summary.is_main_process and graphs:
        spans, names = relation_spans(chain(*graphs.values())), {video.name for video in videos}
        summary.spans = [span for span in spans if span.file_name in names]
        summary.spans_file = folder.write_spans(spans)
    for video in share if folder.extras.video else ():
        if video.has_tracks and video.name in graphs:
            is_stale = video.name in updated
            summary.videos.append(folder.write_video(video, graphs[video.name], is_stale))


def _check_arguments(photos: list, boxes: object, every: int | None, diagram: str | None) -> None:
    """Refuse bad arguments before torch is imported."""
    check_every(every)
    if not photos and boxes is None:
        raise SggError("name a photo, a folder or a video, or give annotations as --boxes")
    if not all(isinstance(photo, str | os.PathLike) for photo in photos):
        raise SggError("a folder of results needs files as inputs; use Predictor for arrays")
    if photos and not any(map(os.path.exists, photos)):
        raise SggError(f"{photos[0]}: No such file or directory")
    if diagram not in (None, *DIAGRAM_WRITERS):
        raise SggError(f"a diagram is 'dot' or 'svg', not {diagram!r}")
    if diagram == "svg":
        to_svg(SceneGraph("an empty graph"))  # fails without Graphviz


def _images_left(source: ImageSource) -> int:
    if source.boxes:
        return len(source.boxes.keys() - source.finished_frames)
    if source.path and source.is_video:
        frames = range(0, count_frames(source.path), source.step)
        return max(len(frames) - len(source.finished_frames), 0)
    return 1

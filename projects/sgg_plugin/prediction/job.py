"""A long run into a folder, which can be interrupted, continued and shared among processes."""

import hashlib
import json
import logging
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..errors import SggError
from ..files import atomic_path
from ..formats import Annotations, read_annotations
from ..formats.lines import encode_line
from ..graph import SceneGraph
from ..terminal import printable
from ..visualization import draw_graph, to_dot, to_svg
from .predictor import Prediction, Predictor, check_every, gather
from .prefetch import prefetch_map
from .results import FolderInUseError, ResultFolder
from .sources import ImageSource, as_list, without_repeats
from .team import Team, join_team
from .video import count_frames
from .view import view

PathName = str | os.PathLike[str]

DEFAULT_OUTPUT = Path("output", "predictions")
_DIAGRAMS = {"dot": to_dot, "svg": to_svg}
_MODEL_FILES = ("model.safetensors", "config.yaml", "vocabulary.json")


@dataclass
class JobSummary:
    """
    Attributes:
        written, reused: how many graphs this run made, and how many an earlier one had made.
        skipped: the error of each input that could not be used.
        picture: the last picture of this process's inputs.
        is_first_process: False in all but one of `torchrun`'s processes.
    """

    folder: Path
    written: int = 0
    reused: int = 0
    skipped: list[SggError] = field(default_factory=list)
    picture: Path | None = None
    page: Path | None = None
    is_first_process: bool = True


def predict_to_folder(
    inputs: PathName | Sequence[PathName] = (),
    output: PathName | None = None,
    *,
    boxes: PathName | Annotations | None = None,
    every: int = 1,
    pictures: bool = True,
    diagram: str | None = None,
    html: bool = False,
    overwrite: bool = False,
    on_graph: Callable[[SceneGraph], None] = lambda graph: None,
    **options: Any,
) -> JobSummary:
    """Write `graphs.jsonl` and pictures. What the folder already has is not done again.

    Args:
        output: by default output/predictions, numbered if that has other settings' results.
        every: take every Nth frame of a video.
        diagram: "dot" or "svg", for a node-link diagram of each graph.
        html: write the viewer as index.html, with `boxes` as its ground truth.
        overwrite: first delete the folder's earlier results.
        on_graph: gets each graph, also those from an earlier run.
        options: those of `Predictor`.
    """
    photos = as_list(inputs)
    _check(photos, boxes, every, diagram)
    annotations = read_annotations(boxes) if isinstance(boxes, str | os.PathLike) else boxes
    with join_team() as team, ExitStack() as locks:
        sources = team.once(lambda: without_repeats(gather(photos, annotations)))
        predictor = Predictor(**options)

        def begin() -> tuple[_Writer, list[ImageSource]]:
            settings = _settings(predictor, annotations, every)
            folder = _claim_folder(output, settings, overwrite, locks)
            writer = _Writer(folder, pictures, diagram, predictor.features)
            writer.resume(sources, on_graph)
            return writer, sources

        writer, sources = team.once(begin)
        summary = _work(predictor, sources, every, writer, team, on_graph)
        if html and summary.written + summary.reused:
            has_truth = annotations and any(graph.predicates for graph in annotations.graphs)
            truth = annotations if has_truth else None
            summary.page = team.once(lambda: view(summary.folder, truth=truth))
    return summary


def _check(photos: list, boxes: object, every: int, diagram: str | None) -> None:
    """All that can be refused before the model is loaded."""
    check_every(every)
    if not photos and boxes is None:
        raise SggError("name a photo, a folder or a video, or give annotations as --boxes")
    if not all(isinstance(each, str | os.PathLike) for each in photos):
        raise SggError("a folder of results needs files as inputs; use Predictor for arrays")
    if photos and not any(map(os.path.exists, photos)):
        raise SggError(f"{photos[0]}: No such file or directory")
    if diagram not in (None, *_DIAGRAMS):
        raise SggError(f"a diagram is 'dot' or 'svg', not {diagram!r}")
    if diagram == "svg":
        to_svg(SceneGraph("an empty graph"))


def _settings(predictor: Predictor, annotations: Annotations | None, every: int) -> dict[str, Any]:
    """All that a graph depends on, besides its photo."""
    model = hashlib.sha256()
    for name in _MODEL_FILES:
        with Path(predictor.folder, name).open("rb") as file:
            model.update(hashlib.file_digest(file, "sha256").digest())
    boxes = hashlib.sha256()
    for graph in annotations.graphs if annotations else ():
        boxes.update(encode_line(graph))
    settings = {"model": model.hexdigest(), "boxes": annotations and boxes.hexdigest()}
    for name in ("objects", "predicates", "top_k", "min_score", "predicates_per_pair", "bfloat16"):
        settings[name] = getattr(predictor, name)
    return json.loads(json.dumps(settings | {"every": every}))  # as they will be read back


def _claim_folder(
    output: PathName | None, settings: dict[str, Any], overwrite: bool, locks: ExitStack
) -> ResultFolder:
    for number in count(1):
        numbered = DEFAULT_OUTPUT if number == 1 else f"{DEFAULT_OUTPUT}-{number}"
        folder = ResultFolder(Path(output or numbered))
        try:
            locks.enter_context(folder.claimed(settings, overwrite))
            break
        except FolderInUseError:
            if output or overwrite:
                raise
    return folder


@dataclass
class _Writer:
    folder: ResultFolder
    pictures: bool
    diagram: str | None
    features: bool
    reused: int = 0
    last_picture: Path | None = None

    def resume(self, sources: list[ImageSource], on_graph: Callable[[SceneGraph], None]) -> None:
        def is_whole(graph: SceneGraph, source: ImageSource) -> bool:
            files = self._files(graph, has_photo=source.path is not None)
            if not all(path.exists() for path in files.values()):
                return False
            self.reused += 1
            self.last_picture = files.get("picture", self.last_picture)
            on_graph(graph)
            return True

        self.folder.resume(sources, is_whole)

    def write(self, prediction: Prediction) -> SceneGraph:
        graph, photo = prediction.graph, prediction.photo
        files = self._files(graph, has_photo=photo is not None)
        if photo and "picture" in files:
            with atomic_path(files["picture"]) as scratch:
                draw_graph(photo, graph).save(scratch, quality=90, subsampling="4:4:4")
            self.last_picture = files["picture"]
        if self.diagram:
            with atomic_path(files["diagram"]) as scratch:
                scratch.write_text(_DIAGRAMS[self.diagram](graph), encoding="utf-8")
        if graph.object_features is not None and graph.relation_features is not None:
            with atomic_path(files["features"]) as scratch:
                np.savez(scratch, objects=graph.object_features, relations=graph.relation_features)
        self.folder.append(graph)
        return graph

    def _files(self, graph: SceneGraph, has_photo: bool) -> dict[str, Path]:
        files = {}
        if self.pictures and has_photo:
            files["picture"] = self.folder.file_for(graph, "pictures", ".jpg")
        if self.diagram:
            files["diagram"] = self.folder.file_for(graph, "diagrams", f".{self.diagram}")
        if self.features:
            files["features"] = self.folder.file_for(graph, "features", ".npz")
        return files


def _work(
    predictor: Predictor,
    sources: list[ImageSource],
    every: int,
    writer: _Writer,
    team: Team,
    on_graph: Callable[[SceneGraph], None],
) -> JobSummary:
    own = [source for source in sources if None not in source.finished_frames][
        team.rank :: team.size
    ]
    total = sum(_images_left(source, every) for source in own)
    skipped: list[SggError] = []
    is_hidden = team.rank > 0 or total < 2
    # In a log file, a line every half minute is enough.
    pause = 0.2 if sys.stderr.isatty() else 30
    with tqdm(total=total, unit=" images", disable=is_hidden, mininterval=pause) as progress:

        def skip(error: SggError) -> None:
            skipped.append(error)
            with tqdm.external_write_mode(sys.stderr):
                logging.getLogger(__name__).warning("Skipped %s", printable(str(error)))
            progress.update()

        def finish(prediction: Prediction) -> None:
            on_graph(writer.write(prediction))
            progress.update()

        # Drawing and writing go on while the model has the next images.
        predictions = predictor.run(own, every, skip)
        written = sum(1 for _ in prefetch_map(finish, predictions, predictor.batch_size))
    counts, errors = zip(*team.gather((written, skipped)), strict=True)
    return JobSummary(
        writer.folder.path,
        written=sum(counts),
        reused=writer.reused,
        skipped=[error for some in errors for error in some],
        picture=writer.last_picture,
        is_first_process=team.rank == 0,
    )


def _images_left(source: ImageSource, every: int) -> int:
    if source.boxes:
        return len(source.boxes.keys() - source.finished_frames)
    if source.path and source.is_video:
        return max(len(range(0, count_frames(source.path), every)) - len(source.finished_frames), 0)
    return 1

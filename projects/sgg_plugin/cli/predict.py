"""Make the scene graphs of photos, folders and videos."""

import argparse
import gc
import sys
from contextlib import nullcontext
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import SggError
from ..terminal import printable
from . import add_trust_option, discard_output
from ._reading import add_reading_options, reading_options

if TYPE_CHECKING:
    from ..graph import SceneGraph
    from ..prediction import JobSummary

_FLAG: dict[str, Any] = dict(action="store_const", const=True)
# An option that is not given keeps the library's default.
_OPTIONS: dict[str, dict[str, Any]] = {
    "output": dict(metavar="DIR", help="the folder of results (default: output/predictions)"),
    "model": dict(metavar="DIR", help="a model folder (default: the one in the package)"),
    "detector": dict(metavar="NAME", help="a transformers detector, in place of the model's own"),
    "objects": dict(metavar="NAMES", help="a,b,c, or a file with a name a line or a JSON list"),
    "predicates": dict(metavar="NAMES", help="likewise"),
    "top_k": dict(metavar="K", type=int, help="the most triplets an image"),
    "min_score": dict(
        metavar="S", type=float, help="the lowest score; 0 gives the plain ranking, untidied"
    ),
    "predicates_per_pair": dict(metavar="N", type=int, help="in the plain ranking (default: 1)"),
    "every": dict(
        metavar="N",
        type=int,
        help="take every Nth frame of a video (default: 3 a second if tracked)",
    ),
    "tracking": dict(
        action=argparse.BooleanOptionalAction,
        help="follow objects through a video and smooth relations (the default)",
    ),
    "pictures": dict(action=argparse.BooleanOptionalAction, help="draw each graph (the default)"),
    "video": dict(
        action=argparse.BooleanOptionalAction,
        help="write annotated videos (default: as --pictures)",
    ),
    "diagram": dict(choices=["dot", "svg"], help="write a node-link diagram of each graph"),
    "html": dict(_FLAG, help="write one page to browse the results in"),
    "features": dict(_FLAG, help="write object and pair features"),
    "overwrite": dict(
        _FLAG, help="delete the folder's earlier results, and replace files in the way"
    ),
    "device": dict(metavar="D", help="such as cpu or cuda:1 (default: CUDA where there is one)"),
    "bfloat16": dict(_FLAG, help="faster on recent processors; changes the results a little"),
    "batch_size": dict(metavar="N", type=int, help="(default: 1 on a CPU, 8 on a GPU)"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sgg predict`."""
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="a photo, a folder or a video")
    parser.add_argument(
        "--boxes",
        type=Path,
        metavar="ANNOTATIONS",
        help="use these boxes in place of detections; with no INPUT, take all of their images",
    )
    for name, settings in _OPTIONS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", **settings)
    add_trust_option(parser)
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> int:
    """Predict into a folder, and return 1 if an input was skipped."""
    from ..prediction import predict_to_folder
    from ..prediction.boxes import read_boxes

    gc.set_threshold(50_000)  # at the usual 700, importing torch spends a second collecting
    reading = reading_options(arguments)
    if reading and not arguments.boxes:
        raise SggError(f"--{next(iter(reading)).replace('_', '-')} needs --boxes")
    boxes = arguments.boxes and read_boxes(arguments.boxes, arguments.inputs, **reading)
    names = [*_OPTIONS, "trusted"]
    options = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    summary = predict_to_folder(arguments.inputs, boxes=boxes, on_graph=_print_graph, **options)
    if summary.is_main_process:
        for name, spans in groupby(summary.spans, lambda span: span.file_name):
            _print("\n  ".join([f"{printable(name)}, spans", *map(str, spans)]))
        print(*map(printable, _closing_lines(summary)), sep="\n", file=sys.stderr)
    return 1 if summary.skipped else 0


def _print_graph(graph: "SceneGraph") -> None:
    from ..visualization import describe

    _print(describe(graph))


def _print(text: str) -> None:
    from tqdm import tqdm

    # One write, so that processes do not mix their lines.
    with tqdm.external_write_mode() if sys.stdout.isatty() else nullcontext():
        try:
            print(f"{text}\n", end="", flush=True)
        except BrokenPipeError:  # the reader has gone, but the folder must still be completed
            discard_output()


def _closing_lines(summary: "JobSummary") -> list[str]:
    total = summary.written + summary.reused
    reused = f", {summary.reused:,} from an earlier run" if summary.reused else ""
    lines = [f"Graphs: {summary.folder / 'graphs.jsonl'} ({total:,}{reused})"] if total else []
    if summary.picture:
        pictures = summary.folder / "pictures"
        lines.append(f"Picture: {summary.picture}" if total == 1 else f"Pictures: {pictures}")
    if summary.spans_file:
        lines.append(f"Spans: {summary.spans_file}")
    lines += [f"Video: {path}" for path in summary.videos]
    if summary.page:
        lines.append(f"Page: {summary.page}")
    if summary.unnamed_boxes:
        lines.append(f"Boxes that the model could not name: {summary.unnamed_boxes:,}")
    if summary.skipped:
        lines.append(f"Skipped inputs: {len(summary.skipped):,}, named above")
    return lines

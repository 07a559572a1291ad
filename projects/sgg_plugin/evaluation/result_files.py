"""The files that evaluators write."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from detectron2.utils import comm

from ..files import Outputs, PathName

BOX_FILES = ("coco_instances_results.json", "instances_predictions.pth")
GRAPH_FILES = tuple(
    name
    for suffix in ("", "_sgdet", "_sgcls", "_predcls")
    for name in (f"graphs{suffix}.jsonl", f"report{suffix}.json")
)


def result_files(
    folder: PathName,
    names: Iterable[str],
    inputs: Iterable[PathName] = (),
    overwrite: bool = False,
    remedy: str = "Choose another output_dir, or pass overwrite=True",
) -> Outputs:
    """The guard of an evaluator's folder. The main process checks `names` now, before inference."""
    outputs = Outputs(folder, "evaluator", inputs, overwrite, remedy)
    for name in names if comm.is_main_process() else ():
        outputs.check(outputs.folder / name)
    return outputs


@contextmanager
def replacing(outputs: Outputs, paths: Iterable[PathName]) -> Iterator[None]:
    """Guard files that detectron2 writes by itself, in the main process, within the block."""
    files = [Path(path) for path in paths] if comm.is_main_process() else []
    for path in files:
        outputs.check(path)
    try:
        yield
    finally:
        for path in filter(Path.is_file, files):
            outputs.record(path)

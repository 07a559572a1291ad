"""Scene graph metrics for detectron2's evaluation loop."""

import logging
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from io import BytesIO
from itertools import chain
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from detectron2.evaluation import DatasetEvaluator
from detectron2.utils import comm

from ..data.catalog import DatasetNames, as_names, load_annotations, load_without_photos
from ..errors import SggError
from ..files import Outputs
from ..formats.lines import encode_line
from ..graph import SceneGraph
from ..metrics import Report
from ..metrics.accumulator import Accumulator, repeated_image
from ..metrics.benchmark import Benchmark
from ..metrics.subsets import NovelSource, ZeroShotSource
from ..metrics.tally import Tally
from ..metrics.truth import Truth
from ..structures import to_scene_graph
from .result_files import GRAPH_FILES, result_files

# Under detectron2's name, so that its set-up sends these lines to the run's log.
_logger = logging.getLogger("detectron2.sgg_plugin.evaluation")
_TRANSFER_BYTES = 1 << 24


class SceneGraphEvaluator(DatasetEvaluator):
    """Scores every task in a model's outputs against the dataset's own annotations.

    `evaluate` returns {task: {metric: percent}}, with groups as in "tail-mR@50", or {} if the
    dataset or the outputs have no relations. Each process keeps a few numbers for each true
    relation, and any number of processes gives the same result.

    Args:
        dataset_name: a registered scene graph dataset, or an annotation file.
        output_dir: receives the predictions and the full report of the first task as graphs.jsonl
            and report.json, and those of the others as graphs_<task>.jsonl and report_<task>.json.
        train_dataset: one or several datasets that decide what is zero-shot, novel and rare.
        protocol, zero_shot, novel, ks: as in `sgg_plugin.evaluate`.
        overwrite: also replace files in `output_dir` that no evaluator wrote, but no input.

    Attributes:
        reports: each task's full report from the last `evaluate`, in the main process.
    """

    def __init__(
        self,
        dataset_name: str,
        output_dir: str | PathLike[str] | None = None,
        protocol: str = "standard",
        train_dataset: DatasetNames | None = None,
        zero_shot: ZeroShotSource | None = None,
        novel: NovelSource | None = None,
        ks: Iterable[int] | None = None,
        overwrite: bool = False,
    ) -> None:
        self._dataset_name = dataset_name
        self._train_names = as_names(train_dataset) if train_dataset else []
        names = [dataset_name, *self._train_names]
        inputs = (path for name in names for path in load_annotations(name).files)
        self._outputs = None
        if output_dir is not None:
            self._outputs = result_files(output_dir, GRAPH_FILES, inputs, overwrite)
        self._options: dict[str, Any] = dict(
            protocol=protocol, zero_shot=zero_shot, novel=novel, ks=ks
        )
        self._has_relations = any(
            graph.predicates for graph in load_annotations(dataset_name).graphs
        )
        self._lines: dict[str, IO[bytes]] = {}
        self.reports: dict[str, Report] = {}
        self.reset()

    def reset(self) -> None:
        self._accumulators: dict[str, Accumulator] = {}  # the top-level task comes first
        while self._lines:
            self._lines.popitem()[1].close()

    def process(self, inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]) -> None:
        for model_input, first in zip(inputs, outputs, strict=True):
            for output in (first, *first.get("other_tasks", ())):
                if self._has_relations and "relations" in output:
                    self._add(output["task"], to_scene_graph(model_input, output))

    def evaluate(self) -> dict[str, dict[str, float]]:
        tasks = dict.fromkeys(chain.from_iterable(comm.all_gather(list(self._accumulators))))
        self.reports = {}
        for position, task in enumerate(tasks):
            suffix = f"_{task}" if position else ""
            # A process that got no image still takes part in each exchange.
            accumulator = self._accumulators.get(task) or self._benchmark.accumulator(task)
            tallies = comm.gather(accumulator.finish())
            if self._outputs:
                _gather_lines(self._lines.get(task), self._outputs, f"graphs{suffix}.jsonl")
            if comm.is_main_process():
                self.reports[task] = self._report(tallies, f"report{suffix}.json")
        self.reset()
        return {task: _flattened(report) for task, report in self.reports.items()}

    @cached_property
    def _benchmark(self) -> Benchmark:
        datasets = [load_annotations(name) for name in self._train_names]
        graphs = [graph for dataset in datasets for graph in dataset.graphs]
        train = None
        if any(graph.predicates for graph in graphs):  # a dataset may have captions only
            train = replace(datasets[0], path=Path(", ".join(self._train_names)), graphs=graphs)
        return Benchmark(load_annotations(self._dataset_name), train=train, **self._options)

    @cached_property
    def _fingerprint(self) -> str:
        """That of the file alone. Fitting boxes to the photos changes their numbers, but no IoU."""
        return Truth(load_without_photos(self._dataset_name).graphs, distinct=False).fingerprint

    def _add(self, task: str, graph: SceneGraph) -> None:
        image = self._benchmark.truth.index.find(graph.file_name)
        if image is None:
            raise SggError(f"the image {graph.file_name!r} is not in {self._dataset_name}")
        if task not in self._accumulators:
            self._accumulators[task] = self._benchmark.accumulator(task)
            if self._outputs:
                # Beside the result, as the system's temporary folder may be held in memory.
                self._outputs.folder.mkdir(parents=True, exist_ok=True)
                self._lines[task] = TemporaryFile(dir=self._outputs.folder)  # noqa: SIM115
        self._accumulators[task].add(image, graph)
        if self._outputs:
            self._lines[task].write(encode_line(graph))

    def _report(self, tallies: list[Tally], file_name: str) -> Report:
        total, *others = tallies
        for other in others:
            if (repeated := total.received & other.received).any():
                raise repeated_image(self._benchmark.truth.names[repeated.argmax()])
            total.merge(other)
        report = replace(self._benchmark.report(total), fingerprint=self._fingerprint)
        _logger.info("Scene graphs of %s:\n%s", self._dataset_name, report)
        for warning in report.warnings:
            _logger.warning("%s: %s", report.task, warning)
        if self._outputs:
            with self._outputs.writing(self._outputs.folder / file_name) as scratch:
                scratch.write_text(report.to_json() + "\n")
        return report


def _gather_lines(lines: IO[bytes] | None, outputs: Outputs, file_name: str) -> None:
    """Send every process's lines to one file in chunks, since processes may share no disk."""
    lines = lines or BytesIO()
    lines.seek(0)
    with ExitStack() as stack:
        if comm.is_main_process():
            scratch = stack.enter_context(outputs.writing(outputs.folder / file_name))
            file = stack.enter_context(scratch.open("wb"))
        while any(pieces := comm.all_gather(b"".join(lines.readlines(_TRANSFER_BYTES)))):
            if comm.is_main_process():
                file.writelines(pieces)


def _flattened(report: Report) -> dict[str, float]:
    return report.metrics | {
        f"{group}-{name}": value
        for group, figures in report.groups.items()
        for name, value in figures.items()
        if name != "relations"
    }

"""Score predicted scene graphs against annotations, and compare models."""

import argparse
import logging
import os
from collections import Counter
from collections.abc import Iterator
from functools import partial
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError, SggError
from ..files import Outputs, PathName
from ..terminal import printable
from ._reading import add_reading_options, reading_options

if TYPE_CHECKING:
    from ..formats import Annotations
    from ..metrics import ResultTable

_TABLE_FORMATS = {".md": "to_markdown", ".csv": "to_csv", ".tex": "to_latex"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    add = parser.add_argument
    add("truth", metavar="TRUTH", help="annotations in any format")
    add(
        "predictions",
        metavar="[NAME=]PREDICTIONS",
        nargs="+",
        help="in any format. Files of one NAME, which a * may match, are averaged as its seeds",
    )
    add(
        "--protocol",
        default="standard",
        choices=["standard", "strict", "reldn", "vrd", "openimages"],
        help="default: standard",
    )
    add("--ks", type=numbers, metavar="K,K", help="cut-offs in place of the protocol's own")
    add("--task", choices=["predcls", "sgcls", "sgdet"], help="default: inferred from the boxes")
    add("--train", metavar="ANNOTATIONS", help="decides what is zero-shot, novel and rare")
    add("--zero-shot", metavar="FILE", help="a JSON list of [subject, predicate, object] names")
    add("--novel", metavar="FILE", help='JSON with lists "novel_objects" and "novel_predicates"')
    add("--skip-unknown-images", action="store_true", help="allow images that TRUTH lacks")
    add("--per-predicate", action="store_true", help="also print each predicate's recall")
    add("--plot", metavar="FILE", help="draw recall per predicate (.png, .svg, .pdf)")
    add("--table", metavar="FILE", action="append", help="write .md, .csv or .tex; may be repeated")
    add("--metrics", metavar="M,M", help="the table's columns, such as R@50,mR (default: R,mR,zR)")
    add("--overwrite", action="store_true", help="let these replace a file, but no input")
    add("--json", action="store_true", help="print the whole report as JSON")
    add_reading_options(parser)


def numbers(text: str) -> list[int]:
    """Parse "1,5,10". argparse shows this function's name when it fails."""
    return [int(number) for number in text.split(",")]


def run(arguments: argparse.Namespace) -> None:
    """Print the report, the comparison or the table, and write the tables and the plot."""
    from ..formats import read_annotations, repair_sizes
    from ..metrics import Comparison, Report, ResultTable, compare, evaluate_models

    runs = [run for argument in arguments.predictions for run in _runs(argument)]
    models: dict[str, list[str]] = {}
    for name, path in runs:
        models.setdefault(name, []).append(path)
    truth = read_annotations(arguments.truth, **{"images": [], **reading_options(arguments)})
    if arguments.images:  # photos that merely lie beside the truth must not change a figure
        truth = repair_sizes(truth)
    inputs = partial(_inputs, arguments, truth, [path for _, path in runs])
    tables = {
        Path(path): _table_outputs(path, inputs(), arguments.overwrite)
        for path in arguments.table or ()
    }
    if arguments.plot:
        from ..visualization.charts import chart_outputs

        plot_outputs = chart_outputs(arguments.plot, "recall plot", inputs(), arguments.overwrite)

    names = ("protocol", "ks", "task", "train", "zero_shot", "novel", "skip_unknown_images")
    options = {name: getattr(arguments, name) for name in names}
    metrics = arguments.metrics and [name.strip() for name in arguments.metrics.split(",")]
    result: Report | Comparison | ResultTable
    if len(runs) == 2 and (len(models) == 2 or runs[0] == runs[1]):
        result = compare(truth, runs[0][1], runs[1][1], **options)
        reports = {runs[0][0]: result.first, runs[1][0]: result.second}
        table = ResultTable.from_runs(list(reports.items()), metrics)
    else:
        table = evaluate_models(truth, models, metrics=metrics, **options)
        result = table.rows[0].reports[0] if len(runs) == 1 else table

    print(result.to_json() if arguments.json else result)
    has_tasks = len(table.rows) > len(models)
    means = {row.model + f" ({row.task})" * has_tasks: row.mean_report() for row in table.rows}
    for name, report in means.items() if arguments.per_predicate and not arguments.json else ():
        print(f"\n{printable(name)}\n{report.predicate_table()}")
    _warn(table)
    for file, outputs in tables.items():
        suffix = file.suffix.lower()
        text = getattr(table, _TABLE_FORMATS[suffix])()
        with outputs.writing(file) as scratch:
            # Without the byte order mark, Excel garbles names that are not ASCII.
            scratch.write_bytes(text.encode("utf-8-sig" if suffix == ".csv" else "utf-8"))
    if arguments.plot:
        from ..visualization.recall import plot_predicate_recall

        plot_predicate_recall(means, arguments.plot, plot_outputs)


def _runs(argument: str) -> list[tuple[str, str]]:
    """The (model, file) of each run that "FILE" or "NAME=FILE" means. Both parts may hold a "="."""
    starts = [0, *(position + 1 for position, sign in enumerate(argument) if sign == "=")]
    for start in starts:
        name, pattern = argument[: max(start - 1, 0)], os.path.expanduser(argument[start:])
        if paths := [pattern] if os.path.exists(pattern) else sorted(glob(pattern)):
            return [(name or path, _graphs_file(path)) for path in paths]
    raise InputError(argument[starts[-1] :], "no such file")


def _graphs_file(path: str) -> str:
    """The path itself, or the graphs in it if it is a folder of results."""
    return inner if os.path.isfile(inner := os.path.join(path, "graphs.jsonl")) else path


def _inputs(
    arguments: argparse.Namespace, truth: "Annotations", predictions: list[str]
) -> Iterator[PathName | None]:
    from ..formats.reading import read_unchecked

    yield from (*truth.files, *predictions, arguments.train, arguments.zero_shot, arguments.novel)
    if arguments.overwrite:  # scoring looks for no photo, so the files are read again
        yield from read_unchecked(arguments.truth, **reading_options(arguments)).input_files()
        yield from read_unchecked(arguments.train).input_files() if arguments.train else ()


def _table_outputs(path: str, inputs: Iterator, overwrite: bool) -> Outputs:
    if Path(path).suffix.lower() not in _TABLE_FORMATS:
        raise SggError(f"the table's name {path} must end in .md, .csv or .tex")
    outputs = Outputs(Path(path).parent, "evaluate table", inputs, overwrite)
    outputs.check(path)
    return outputs


def _warn(table: "ResultTable") -> None:
    """Log each warning once, with the model's name unless every run has it."""
    runs = [(row.model, report) for row in table.rows for report in row.reports]
    counts = Counter(warning for _, report in runs for warning in report.warnings)
    lines = (
        warning if counts[warning] == len(runs) else f"{printable(model)}: {warning}"
        for model, report in runs
        for warning in report.warnings
    )
    for line in dict.fromkeys(lines):
        logging.warning("warning: %s", line)

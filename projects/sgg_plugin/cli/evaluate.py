"""Score predicted scene graphs against annotations, or compare two models."""

import argparse
import logging
from collections.abc import Iterator
from itertools import chain

from ..files import PathName
from ..terminal import printable
from ._reading import add_reading_options, reading_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's options."""
    add = parser.add_argument
    add("truth", metavar="TRUTH", help="annotations in any format")
    add("predictions", metavar="PREDICTIONS", help="scene graph lines (.jsonl)")
    add("second", metavar="SECOND", nargs="?", help="another model's predictions, to compare")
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
    add("--overwrite", action="store_true", help="let the plot replace a file, but no input")
    add("--json", action="store_true", help="print the whole report as JSON")
    add_reading_options(parser)


def numbers(text: str) -> list[int]:
    """Parse "1,5,10". argparse shows this function's name when it fails."""
    return [int(number) for number in text.split(",")]


def run(arguments: argparse.Namespace) -> None:
    """Print the report or the comparison, and draw the plot."""
    from ..formats import read_annotations, repair_sizes
    from ..metrics import Comparison, Report, compare, evaluate

    names = ("protocol", "ks", "task", "train", "zero_shot", "novel", "skip_unknown_images")
    options = {name: getattr(arguments, name) for name in names}
    truth = read_annotations(arguments.truth, **{"images": [], **reading_options(arguments)})
    if arguments.images:  # photos that merely lie beside the truth must not change a figure
        truth = repair_sizes(truth)
    if arguments.plot:
        from ..visualization.charts import chart_outputs

        inputs = chain(truth.files, _other_inputs(arguments))
        outputs = chart_outputs(arguments.plot, "recall plot", inputs, arguments.overwrite)

    result: Report | Comparison
    if arguments.second:
        result = compare(truth, arguments.predictions, arguments.second, **options)
        reports = {arguments.predictions: result.first, arguments.second: result.second}
    else:
        result = evaluate(truth, arguments.predictions, **options)
        reports = {arguments.predictions: result}

    print(result.to_json() if arguments.json else result)
    for name, report in zip(map(printable, reports), reports.values(), strict=True):
        if arguments.per_predicate and not arguments.json:
            print(f"\n{name}\n{report.predicate_table()}")
        for warning in report.warnings:
            logging.warning("warning: %s%s", f"{name}: " if arguments.second else "", warning)
    if arguments.plot:
        from ..visualization.recall import plot_predicate_recall

        plot_predicate_recall(reports, arguments.plot, outputs)


def _other_inputs(arguments: argparse.Namespace) -> Iterator[PathName | None]:
    from ..formats.reading import read_unchecked

    files = ("predictions", "second", "train", "zero_shot", "novel")
    yield from (getattr(arguments, name) for name in files)
    if arguments.overwrite:  # scoring looks for no photo, so the files are read again
        yield from read_unchecked(arguments.truth, **reading_options(arguments)).input_files()
        yield from read_unchecked(arguments.train).input_files() if arguments.train else ()

"""Make one web page to browse results in, beside the ground truth if there is any."""

import argparse

from ..terminal import printable
from ._reading import add_reading_options, reading_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sgg view`."""
    parser.add_argument("results", metavar="RESULTS", help="a folder of results, or a .jsonl file")
    parser.add_argument("--truth", metavar="ANNOTATIONS")
    parser.add_argument("--output", metavar="FILE", help="(default: RESULTS/index.html)")
    parser.add_argument("--overwrite", action="store_true", help="replace another file at FILE")
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the page, and print its path."""
    from ..formats import read_annotations
    from ..prediction import view

    truth = arguments.truth and read_annotations(arguments.truth, **reading_options(arguments))
    options = dict(truth=truth, images=arguments.images or (), overwrite=arguments.overwrite)
    print(printable(str(view(arguments.results, arguments.output, **options))))

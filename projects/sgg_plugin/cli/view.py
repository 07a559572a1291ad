"""Make one web page to browse results in, beside the ground truth if there is any."""

import argparse

from ..terminal import printable
from ._reading import add_reading_options, reading_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sgg view`."""
    parser.add_argument("results", metavar="RESULTS", help="their folder, or a file in any format")
    parser.add_argument("--truth", metavar="ANNOTATIONS", help="marks hits and misses")
    parser.add_argument("--protocol", default="standard", help="of evaluate (default: standard)")
    parser.add_argument("--k", type=int, default=50, help="predictions that count (default: 50)")
    parser.add_argument("--output", metavar="FILE", help="(default: RESULTS/index.html)")
    parser.add_argument("--overwrite", action="store_true", help="replace another file at FILE")
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the page, and print its path."""
    from ..formats import read_annotations
    from ..prediction import view

    options = reading_options(arguments)  # they are the truth's, if there is one
    if arguments.truth:
        options = dict(truth=read_annotations(arguments.truth, **options))
    options |= dict(images=arguments.images or (), overwrite=arguments.overwrite)
    options |= dict(protocol=arguments.protocol, k=arguments.k)
    print(printable(str(view(arguments.results, arguments.output, **options))))

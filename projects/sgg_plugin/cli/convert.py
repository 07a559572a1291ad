"""Write an annotation file in another format."""

import argparse
import sys
from pathlib import Path

from ..terminal import printable
from ._reading import add_reading_options, reading_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("annotations", type=Path, metavar="ANNOTATIONS")
    parser.add_argument("output", type=Path, metavar="OUTPUT", help="a file, or a folder for reldn")
    parser.add_argument(
        "--to",
        metavar="FORMAT",
        help="jsonl, coco, reldn, label_studio, table or graphml (default: by suffix, else jsonl)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace files, but no input")
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    """Convert, and say what was written and what the target could not hold."""
    from ..formats import convert

    options = reading_options(arguments)
    conversion = convert(
        arguments.annotations,
        arguments.output,
        arguments.to,
        overwrite=arguments.overwrite,
        **options,
    )
    for note in conversion.annotations.notes:
        print(printable(f"Note: {note}"), file=sys.stderr)
    for what, count in conversion.losses.items():
        print(f"The {conversion.format} format cannot hold the {count:,} {what}", file=sys.stderr)
    graphs, output = conversion.annotations.graphs, printable(str(arguments.output))
    print(
        f"Wrote {len(graphs):,} images, {sum(len(graph.labels) for graph in graphs):,} objects and "
        f"{sum(len(graph.pairs) for graph in graphs):,} relations to {output} "
        f"({conversion.annotations.format} -> {conversion.format})"
    )

"""Count what an annotation file holds, and list its problems."""

import argparse
import json
import sys
from pathlib import Path

from ._reading import add_reading_options, reading_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("annotations", type=Path, metavar="ANNOTATIONS")
    parser.add_argument("--json", action="store_true", help="print every name and problem as JSON")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="plot the names' frequencies")
    parser.add_argument(
        "--draw", type=Path, metavar="DIR", help="draw the annotations and the plot"
    )
    parser.add_argument(
        "--limit", type=int, default=100, metavar="N", help="images to draw (default: 100)"
    )
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from ..inspection import inspect

    report = inspect(arguments.annotations, **reading_options(arguments))
    print(json.dumps(report.as_dict()) if arguments.json else report, flush=True)
    if arguments.plot or arguments.draw:
        from ..visualization.ground_truth import draw_annotations, plot_frequencies

        if arguments.draw:
            drawn = draw_annotations(report.annotations, arguments.draw, arguments.limit)
            print(
                f"Drew {len(drawn):,} of {report.images:,} images in {arguments.draw}",
                file=sys.stderr,
            )
        plot = arguments.plot or arguments.draw / "frequencies.png"
        plot_frequencies(report, plot)
        print(f"Plotted the frequencies in {plot}", file=sys.stderr)

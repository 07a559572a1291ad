"""Count what an annotation file holds, and list its problems."""

import argparse
import json
import sys
from pathlib import Path

from ..terminal import printable
from ._reading import add_reading_options, reading_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's options."""
    parser.add_argument("annotations", type=Path, metavar="ANNOTATIONS")
    parser.add_argument("--json", action="store_true", help="print every name and problem as JSON")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="plot the names' frequencies")
    parser.add_argument(
        "--draw", type=Path, metavar="DIR", help="draw the annotations and the plot"
    )
    parser.add_argument(
        "--limit", type=int, default=100, metavar="N", help="images to draw (default: 100)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace files, but no input")
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    """Print the report, then draw what was asked for."""
    from ..inspection import inspect

    report = inspect(arguments.annotations, **reading_options(arguments))
    print(json.dumps(report.as_dict()) if arguments.json else report, flush=True)
    if arguments.plot or arguments.draw:
        from ..files import Outputs
        from ..visualization.charts import chart_outputs
        from ..visualization.ground_truth import draw_annotations, plot_frequencies

        annotations = report.annotations
        inputs = list(annotations.input_files())
        plot = arguments.plot or arguments.draw / "frequencies.png"
        plot_outputs = chart_outputs(plot, "inspect plot", inputs, arguments.overwrite)
        if arguments.draw:
            outputs = Outputs(arguments.draw, "inspect pictures", inputs, arguments.overwrite)
            drawn = draw_annotations(annotations, outputs, arguments.limit)
            message = f"Drew {len(drawn):,} of {report.images:,} images in {arguments.draw}"
            print(printable(message), file=sys.stderr)
        plot_frequencies(report, plot, plot_outputs)
        print(printable(f"Plotted the frequencies in {plot}"), file=sys.stderr)

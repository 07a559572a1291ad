"""Write a model's relation scorer, or its whole pipeline, as ONNX."""

import argparse
import os

from ..errors import needs_detectron2
from ..terminal import printable
from . import add_trust_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sgg export`."""
    parser.add_argument("model", metavar="MODEL", help="a model folder, or `default`")
    parser.add_argument("output", metavar="OUTPUT", help="the .onnx file")
    for kind in ("objects", "predicates"):
        parser.add_argument(f"--{kind}", metavar="NAMES", help="names to build in, as in predict")
    parser.add_argument(
        "--pipeline", action="store_true", help="everything from a photo to its top 100 triplets"
    )
    parser.add_argument(
        "--int8", action="store_true", help="a smaller, faster and slightly less exact pipeline"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace another file at OUTPUT")
    add_trust_option(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the file, and print how closely it agrees with torch."""
    from ..prediction.words import read_words

    names = read_words(arguments.objects), read_words(arguments.predicates)
    with needs_detectron2("Export"):
        from ..engine.export import export_onnx

    is_default = arguments.model == "default" and not os.path.isdir("default")
    folder = None if is_default else arguments.model
    difference = export_onnx(
        folder,
        arguments.output,
        *names,
        pipeline=arguments.pipeline,
        int8=arguments.int8,
        overwrite=arguments.overwrite,
        trusted=arguments.trusted or (),
    )
    runtime = "Before the rounding, ONNX Runtime" if arguments.int8 else "ONNX Runtime"
    output = printable(arguments.output)
    print(f"Wrote {output}. {runtime} differs from torch by {difference:.1e} at most.")

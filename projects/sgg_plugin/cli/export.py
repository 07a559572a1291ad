"""Write a model's relation scorer as ONNX."""

import argparse
import os


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model folder, or `default`")
    parser.add_argument("output", metavar="OUTPUT", help="the .onnx file")
    for kind in ("objects", "predicates"):
        parser.add_argument(f"--{kind}", metavar="NAMES", help="names to build in, as in predict")


def run(arguments: argparse.Namespace) -> None:
    from ..errors import needs_detectron2
    from ..prediction.words import read_words

    names = read_words(arguments.objects), read_words(arguments.predicates)
    with needs_detectron2("Export"):
        from ..engine.export import export_onnx

    is_default = arguments.model == "default" and not os.path.isdir("default")
    difference = export_onnx(None if is_default else arguments.model, arguments.output, *names)
    print(f"Wrote {arguments.output}. ONNX Runtime differs from torch by {difference:.1e} at most.")

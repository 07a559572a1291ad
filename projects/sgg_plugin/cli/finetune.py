"""Teach a model new predicates and objects, from a few dozen annotated photos."""

import argparse

from . import add_trust_option
from ._reading import add_reading_options, reading_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sgg finetune`."""
    parser.add_argument("examples", metavar="EXAMPLES", help="an annotation file of any format")
    parser.add_argument("--output", metavar="DIR", required=True, help="the model folder to write")
    parser.add_argument(
        "--model", metavar="DIR", help="a fine-tuned model to add to, in place of the default"
    )
    parser.add_argument(
        "--words",
        metavar="NAMES",
        help="the words to teach, known ones too: a,b,c or a file (default: all that are new)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace a model at the output")
    add_trust_option(parser)
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    """Write the model, and print what it learned and what that cost."""
    from ..finetuning import finetune

    report = finetune(
        arguments.examples,
        arguments.output,
        model=arguments.model,
        words=arguments.words,
        overwrite=arguments.overwrite,
        trusted=arguments.trusted or (),
        **reading_options(arguments),
    )
    print(report)

"""The `sgg` command: argument parsing and printing only.

Each module here is one command, with `add_arguments(parser)` and `run(arguments)`. Its docstring
is its help. It imports the library inside `run`, which keeps start-up quick.
"""

import argparse
import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules
from typing import NoReturn

from ..errors import SggError
from ..terminal import printable_lines


class _PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


class _PrintableParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:  # it quotes arguments, which a glob may supply
        super().error(printable_lines(message))


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    arguments = _parser().parse_args(argv)
    atexit.register(gc.freeze)  # the last collection would spend a second on torch's objects
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter())
    logging.basicConfig(handlers=[handler])
    if isinstance(sys.stdout, TextIOWrapper):  # a label may be outside the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = arguments.run(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as `head`, has closed the pipe
        discard_output()
        return 141
    except MemoryError:
        print("sgg: out of memory", file=sys.stderr)
        return 1
    except (SggError, OSError) as error:
        print(printable_lines(f"sgg: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("sgg: interrupted", file=sys.stderr)
        return 130


def add_trust_option(parser: argparse.ArgumentParser) -> None:
    """Add `--trust`, whose values become the list `trusted`."""
    parser.add_argument(
        "--trust",
        action="append",
        dest="trusted",
        metavar="MODULE.CLASS",
        help="let the model use this class from outside the package, and run its code (repeatable)",
    )


def discard_output() -> None:
    """Send standard output nowhere, so that writes after a broken pipe do not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parser() -> argparse.ArgumentParser:
    parser = _PrintableParser(prog="sgg", description="Scene graphs from photos.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for _, name, _ in iter_modules(__path__):
        if not name.startswith("_"):
            module = import_module(f"{__name__}.{name}")
            command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser

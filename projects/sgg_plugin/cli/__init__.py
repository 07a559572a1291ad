"""The `sgg` command: argument parsing and printing only.

Each module here is one command, with `add_arguments(parser)` and `run(arguments)`. Its docstring
is its help. It imports the library inside `run`, which keeps start-up quick.
"""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from pkgutil import iter_modules

from ..errors import SggError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    arguments = _parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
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
        print(f"sgg: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("sgg: interrupted", file=sys.stderr)
        return 130


def discard_output() -> None:
    """Send standard output nowhere, so that writes after a broken pipe do not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sgg", description="Scene graphs from photos.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module_info in iter_modules(__path__):
        if not module_info.name.startswith("_"):
            module = import_module(f"{__name__}.{module_info.name}")
            command = commands.add_parser(
                module_info.name, help=module.__doc__, description=module.__doc__
            )
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser

"""List the photos, or the spans of videos, whose graphs fit a query, best first."""

import argparse
import json
import sys

from ..errors import SggError
from ..terminal import printable
from ._reading import add_reading_options, reading_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `sgg find`."""
    parser.add_argument("results", metavar="RESULTS", help="their folder, or a file in any format")
    parser.add_argument(
        "query", metavar="QUERY", help="such as 'person riding *' or 'person not wearing helmet'"
    )
    parser.add_argument(
        "--min-score", type=float, default=0, metavar="S", help="what scores less counts as absent"
    )
    parser.add_argument(
        "--max-gap", type=int, default=0, metavar="N", help="let a span miss N graphs in a row"
    )
    parser.add_argument("--top-k", type=int, metavar="K", help="list only the best K")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print a JSON object a line")
    output.add_argument("--files", action="store_true", help="print only each file's name, once")
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> None:
    """Print the matches, and their number on standard error."""
    from ..search import find

    if arguments.top_k is not None and arguments.top_k < 1:
        raise SggError("top K must be at least 1")
    options = dict(min_score=arguments.min_score, max_gap=arguments.max_gap)
    matches = find(arguments.results, arguments.query, **options, **reading_options(arguments))
    listed = matches[: arguments.top_k]
    if arguments.files:
        lines = list(dict.fromkeys(printable(match.file_name) for match in listed))
    elif arguments.json:
        keys = ("file_name", "score", "frames", "seconds", "text", "objects", "relations")
        lines = [
            json.dumps({key: getattr(match, key) for key in keys} | {"frame": match.graph.frame})
            for match in listed
        ]
    else:
        lines = list(map(str, listed))
    sys.stdout.writelines(f"{line}\n" for line in lines)
    sys.stdout.flush()
    print(f"Matches: {len(matches):,}", file=sys.stderr)

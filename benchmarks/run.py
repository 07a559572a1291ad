"""Time each tuned path beside its published form, and check that their results agree."""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from tabulate import tabulate

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks import rows
from benchmarks.harness import measure


def all_rows() -> dict[str, Any]:
    modules = [
        import_module(f"{rows.__name__}.{module.name}") for module in iter_modules(rows.__path__)
    ]
    return {name: row for module in modules for name, row in module.ROWS.items()}


def run_row(name: str, device: str) -> dict[str, Any]:
    return measure(all_rows()[name](device), device)


def main() -> int:
    known = list(all_rows())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(known):
        parser.error(f"no such row: {', '.join(sorted(unknown))}")

    results = {}
    for name in arguments.rows or known:
        print(f"{name} ...", file=sys.stderr)
        # A process a row, so that memory which one row leaves behind does not hide the next's.
        # It is forked, which saves importing torch again.
        with ProcessPoolExecutor(1, get_context("fork")) as process:
            results[name] = process.submit(run_row, name, arguments.device).result()

    if arguments.json:
        print(json.dumps(results, indent=2))
    else:
        table = [{"row": name, **result} for name, result in results.items()]
        print(tabulate(table, headers="keys", floatfmt=".4g"))
    return 0 if all(result["agree"] for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())

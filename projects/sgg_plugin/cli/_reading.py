"""The options of the commands that read annotations."""

import argparse
from typing import Any

_OPTIONS: dict[str, dict[str, Any]] = {
    "format": dict(help="the file's format, if its content does not tell"),
    "split": dict(help="train, val, test or all, for a file that holds several"),
    "images": dict(metavar="DIR", action="append", help="where the photos are; may be repeated"),
    "box_order": dict(metavar="ORDER", help="xyxy, xywh, yyxx, yxyx or cxcywh"),
    "box_units": dict(metavar="UNITS", help="pixels, fractions (0 to 1) or percent"),
    "top_objects": dict(metavar="N", type=int, help="keep the N most frequent object names"),
    "top_predicates": dict(metavar="N", type=int, help="keep the N most frequent predicates"),
    "exclude": dict(metavar="FILE", action="append", help="leave out this file's images"),
    "aliases": dict(
        action=argparse.BooleanOptionalAction,
        help="raw Visual Genome: merge names by the alias lists beside the file (the default)",
    ),
    "attributes": dict(action="store_const", const=True, help="Open Images: keep the `is` rows"),
    "coco": dict(metavar="FILE", help="COCO results: the file that names images and categories"),
    "names": dict(help="what class ids mean: a file of names, or coco, hico or vcoco"),
    "dataset": dict(
        metavar="FILE", help="another tool's predictions: the annotations they are for"
    ),
    "test_size": dict(
        metavar=("SHORT", "LONG"),
        nargs=2,
        type=int,
        help="custom_prediction.json: the sides that photos were resized to (default: 600 1000)",
    ),
}


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    """Add the options, as one group of the help."""
    group = parser.add_argument_group("reading the annotations")
    for name, settings in _OPTIONS.items():
        group.add_argument(f"--{name.replace('_', '-')}", **settings)


def reading_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for `read_annotations`."""
    return {name: value for name in _OPTIONS if (value := getattr(arguments, name)) is not None}

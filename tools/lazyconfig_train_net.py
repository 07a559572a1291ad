#!/usr/bin/env python
"""Train or evaluate a model from a LazyConfig. It takes detectron2's usual arguments.

python tools/lazyconfig_train_net.py --config-file configs/quick/reldn.py train.output_dir=out
"""

import sys

from sgg_plugin.errors import SggError, needs_detectron2


def main() -> None:
    with needs_detectron2("Training"):
        from detectron2.engine import default_argument_parser

        from sgg_plugin.engine.launch import launch
        from sgg_plugin.engine.training import run

    launch(run, default_argument_parser(epilog=__doc__).parse_args())


if __name__ == "__main__":
    try:
        main()
    except SggError as error:
        sys.exit(f"error: {error}")

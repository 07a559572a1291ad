"""Run the default model on a photo that comes with scikit-image. `make demo` runs this."""

import sys
from contextlib import redirect_stderr
from importlib.resources import files

from sgg_plugin.cli import main

PHOTO = files("skimage") / "data" / "coffee.png"

if __name__ == "__main__":
    with redirect_stderr(sys.stdout):  # so that the picture's path is the last line, in a log too
        sys.exit(main(["predict", str(PHOTO), "--output", "output/demo", "--overwrite"]))

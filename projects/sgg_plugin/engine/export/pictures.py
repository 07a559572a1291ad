"""Made-up pictures, so that an export needs no photos."""

import numpy as np
from PIL import Image, ImageDraw


def dead_leaves(seed: int, height: int, width: int) -> np.ndarray:
    """RGB (height, width, 3) of overlapping shapes, whose sizes fall off as in photos."""
    random, picture = np.random.default_rng(seed), Image.new("RGB", (width, height))
    canvas = ImageDraw.Draw(picture)
    radii = np.sort(max(height, width) / np.sqrt(random.uniform(1, 20_000, 1_500)))[::-1]
    for radius in [max(height, width), *radii]:
        centre, sides = random.random(2) * (width, height), radius * random.uniform(0.3, 3, 2)
        colour = (random.uniform(0, 255) + random.normal(0, 35, 3)).clip(0, 255).astype(int)
        draw = canvas.ellipse if random.random() < 0.7 else canvas.rectangle
        draw([*centre - sides, *centre + sides], tuple(colour))
    return np.array(picture)

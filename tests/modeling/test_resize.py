import numpy as np
import pytest

from sgg_plugin.modeling.resize import ResizeIntoRange


@pytest.mark.parametrize(
    ("size", "resized"),
    [((10, 15), (40, 60)), ((50, 70), (50, 70)), ((90, 120), (60, 80)), ((1, 500), (1, 100))],
)
def test_the_short_side_comes_into_range_within_the_longest(size, resized):
    image = np.zeros((*size, 3), np.uint8)
    assert ResizeIntoRange(40, 60, 100).get_transform(image).apply_image(image).shape[:2] == resized

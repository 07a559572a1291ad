import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sgg_plugin.errors import InputError, SggError
from sgg_plugin.images import load_photo

RAMP = np.tile(np.arange(0, 256, 5, dtype=np.uint8), (8, 1))  # 0 to 255


def reloaded(image, path, **options):
    image.save(path, **options)
    return np.asarray(load_photo(path))


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_exif_rotation_is_applied(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pixels = reloaded(Image.fromarray(RAMP), tmp_path / "a.jpg", exif=exif, quality=100)
    np.testing.assert_allclose(pixels[..., 0], np.rot90(RAMP, turns), atol=2)


@pytest.mark.parametrize(
    ("mode", "name"),
    [("L", "a.png"), ("CMYK", "a.jpg"), ("CMYK", "a.tif"), ("P", "a.gif"), ("LA", "a.png")],
)
def test_colour_modes_become_rgb(tmp_path, mode, name):
    pixels = reloaded(Image.fromarray(RAMP).convert(mode), tmp_path / name, quality=100)
    np.testing.assert_allclose(pixels, np.dstack([RAMP] * 3), atol=2)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
@pytest.mark.parametrize("white", [2**12 - 1, 2**16 - 1])
def test_sixteen_bits_are_scaled_and_not_clipped(tmp_path, name, white):
    deep = np.rint(RAMP * (white / 255)).astype(np.uint16)
    assert (reloaded(Image.fromarray(deep), tmp_path / name)[..., 1] == RAMP).all()


@pytest.mark.parametrize("name", ["a.png", "a.gif", "a.webp"])
def test_transparent_pixels_become_white(tmp_path, name):
    image = Image.fromarray(np.array([[[0, 0, 0, 0], [200, 0, 0, 255]]], np.uint8))
    assert reloaded(image, tmp_path / name, lossless=True).tolist() == [[[255] * 3, [200, 0, 0]]]


@pytest.mark.parametrize(
    "pixels", [RAMP / 255, RAMP.astype(float), RAMP.astype(int), RAMP[..., None]]
)
def test_arrays_of_any_type(pixels):
    assert (np.asarray(load_photo(pixels))[..., 2] == RAMP).all()


@pytest.mark.parametrize("shape", [(3, 20, 30), (5,), (0, 4, 3)])
def test_arrays_that_are_no_image_are_refused(shape):
    with pytest.raises(SggError, match=r"shape|no pixels"):
        load_photo(np.zeros(shape, np.uint8))


@pytest.mark.parametrize("side", [13_000, 60_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    path = tmp_path / "huge.png"
    Image.new("L", (1, 1)).save(path)
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(InputError, match=r"huge.png.*limit of 150,000,000 pixels"):
        load_photo(path)


def test_a_photo_that_is_cut_short_is_refused(tmp_path):
    path = tmp_path / "cut.jpg"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match=r"cut.jpg.*truncated"):
        load_photo(path)


@given(
    st.sampled_from(["JPEG", "PNG", "TIFF", "GIF", "WEBP", "BMP"]),
    st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=4),
)
@pytest.mark.filterwarnings("ignore")
def test_damaged_files_give_an_image_or_our_error(tmp_path_factory, kind, changes):
    encoded = io.BytesIO()
    Image.fromarray(RAMP).save(encoded, kind)
    content = bytearray(encoded.getvalue())
    for position, byte in changes:
        content[int(position * len(content))] = byte
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content)
    try:
        assert load_photo(path).mode == "RGB"
    except InputError as error:
        assert error.path == path


def test_a_phones_heic_is_turned_once():
    """It stores red on the left and blue on the right, to be turned clockwise."""
    pixels = np.asarray(load_photo(Path(__file__).with_name("turned.heic")))
    assert pixels.shape == (64, 32, 3)
    np.testing.assert_allclose(pixels[[8, 56], 16], [[255, 0, 0], [0, 0, 255]], atol=8)

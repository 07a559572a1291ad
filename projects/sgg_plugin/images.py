"""Any photo as upright 8-bit RGB."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageOps, UnidentifiedImageError

from .errors import InputError, SggError
from .limits import MAX_IMAGE_PIXELS

register_heif_opener()

Encoded = bytes | bytearray | memoryview  # the content of a file
InMemory = Encoded | np.ndarray | Image.Image
Photo = str | os.PathLike[str] | InMemory

# Pillow knows more, among them EPS, which it reads by running Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF", "HEIF")
_END_MARKERS = (b"\xff\xd9", b"IEND\xaeB`\x82")  # of JPEG and PNG
_WHITE_LEVELS = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
_TOO_LARGE = f"the image has more than the limit of {MAX_IMAGE_PIXELS:,} pixels"


def load_photo(photo: Photo) -> Image.Image:
    """A file, its bytes, a PIL image or an (H, W[, channels]) array as an RGB image.

    It is turned as its EXIF tag says, and what is transparent becomes white.
    """
    if isinstance(photo, Image.Image):
        return _upright_rgb(photo)
    if isinstance(photo, np.ndarray):
        return _upright_rgb(_from_array(photo))
    path, content = ("image", photo) if isinstance(photo, Encoded) else (photo, None)
    with open_photo(path, content) as image:
        return _upright_rgb(image)


def load_thumbnail(path: str | os.PathLike[str], side: int) -> Image.Image:
    """As `load_photo`, but at most `side` pixels long, which a JPEG decodes much faster."""
    with open_photo(path) as image:
        image.draft(None, (side, side))
        photo = _upright_rgb(image)
    photo.thumbnail((side, side), Image.Resampling.BILINEAR)
    return photo


def is_photo(path: str | os.PathLike[str]) -> bool:
    """Whether a file is an image, and no chart of Matplotlib's."""
    with suppress(InputError), open_photo(path) as image:
        return not image.info.get("Software", "").startswith("Matplotlib")
    return False


def check_complete(image: Image.Image, path: str | os.PathLike[str]) -> None:
    """Raise an error if the photo that `open_photo` has opened from `path` is cut short.

    A JPEG or PNG that ends as it should is not decoded, which keeps large datasets quick.
    """
    with open(path, "rb", buffering=0) as file:
        file.seek(-max(map(len, _END_MARKERS)), os.SEEK_END)
        has_ending = file.read().endswith(_END_MARKERS)
    if not has_ending and image.format != "WEBP":  # opening a WebP has checked its length
        image.draft(None, (1, 1))
        image.load()


@contextmanager
def open_photo(
    path: str | os.PathLike[str], content: Encoded | None = None
) -> Iterator[Image.Image]:
    """The file, not yet decoded. A failure to read it, also in the block, is an `InputError`.

    Args:
        content: the file's bytes, in which case `path` only names it.
    """
    Image.init()
    file = path if content is None else BytesIO(content)
    try:
        with Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN]) as image:
            _check_size(*image.size)
            yield image
    except UnidentifiedImageError as error:
        raise InputError(path, "not an image, or not in a format that can be read") from error
    except Image.DecompressionBombError as error:
        raise InputError(path, _TOO_LARGE) from error
    except (SggError, OSError, ValueError, SyntaxError, EOFError, struct.error) as error:
        raise InputError(path, getattr(error, "strerror", None) or str(error)) from error


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise SggError(_TOO_LARGE)
    if width * height == 0:
        raise SggError("the image has no pixels")


def _upright_rgb(image: Image.Image) -> Image.Image:
    _check_size(*image.size)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # `convert` would clip these to 255
        image = _from_array(np.asarray(image))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(pixels: np.ndarray) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    has_image_shape = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (2, 3, 4))
    if not has_image_shape or pixels.dtype.kind not in "buif":
        raise SggError(
            "an image array holds numbers in the shape (height, width) or (height, width, "
            f"channels), not {pixels.dtype} in the shape {pixels.shape}"
        )
    _check_size(pixels.shape[1], pixels.shape[0])
    return Image.fromarray(pixels if pixels.dtype == np.uint8 else _eight_bits(pixels))


def _eight_bits(pixels: np.ndarray) -> np.ndarray:
    """The pixels as uint8. White is the lowest usual level that fits, such as 12 bits in 16."""
    values = np.nan_to_num(pixels.astype(np.float32), posinf=0).clip(min=0)
    brightest = float(values.max())
    if pixels.dtype.kind in "bf" and brightest < 2:  # resampling overshoots 1 a little
        white = 1.0
    else:
        white = next((level for level in _WHITE_LEVELS if brightest <= level), brightest)
    return np.rint(values * (255 / white)).clip(max=255).astype(np.uint8)

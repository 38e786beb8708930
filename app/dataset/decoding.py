"""Decode an image file into the frame that its annotations use."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..errors import DatasetError
from .files import ImageFile

# Named, so that no file reaches a plugin that runs another program, as EPS does.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".ppm",
    ".pgm",
    ".pbm",
)
_QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height

warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")  # bad EXIF
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # the error is the limit

Size = tuple[int, int]


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        raise DatasetError(f"{name} is not an image, or is damaged. Replace it.") from error
    except Image.DecompressionBombError as error:
        raise DatasetError(
            f"{name} is past the limit of about 170 megapixels. Cut it into tiles."
        ) from error
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DatasetError(f"{name} cannot be decoded ({cause}). Replace it.") from error


@contextmanager
def _opened(file: ImageFile) -> Iterator[Image.Image]:
    with _explained(file.name), file.open() as stream, Image.open(stream, "r", _FORMATS) as image:
        yield image


def _orientation(image: Image.Image) -> object:
    if image.format == "PNG" and "exif" not in image.info:
        return 1  # to look further, Pillow would decode the whole file
    return image.getexif().get(ExifTags.Base.Orientation, 1)


def _upright_size(image: Image.Image) -> Size:
    turned = _orientation(image) in _QUARTER_TURNS
    return (image.height, image.width) if turned else image.size


def image_size(file: ImageFile) -> Size:
    """Return the upright width and height, from the header alone."""

    def measure(stream: IO[bytes]) -> Size:
        with Image.open(stream, "r", _FORMATS) as image:
            return _upright_size(image)

    with _explained(file.name):
        return file.measured(measure)


def decode_image(
    file: ImageFile, declared_wh: Size, scale: float = 1
) -> tuple[Image.Image, tuple[str, ...]]:
    """Return the image in RGB, with notes on what may not be as its record means it.

    A `scale` under 1 lets a JPEG decode faster, to any size of at least that fraction.
    """
    with _opened(file) as image:
        stored, upright = image.size, _upright_size(image)
        declared_as_stored = declared_wh == stored and stored != upright
        must_turn = _orientation(image) != 1 and not declared_as_stored
        if scale < 1:
            image.draft("RGB", (int(image.width * scale) + 1, int(image.height * scale) + 1))
        image.load()
        if must_turn:
            ImageOps.exif_transpose(image, in_place=True)
        notes = [] if declared_wh == upright else [size_note(declared_wh, stored, upright)]
        if "A" in image.getbands() and image.getchannel("A").getextrema() != (255, 255):
            notes.append("The file has transparency. It is dropped here, as loaders drop it.")
        return _as_rgb(image), tuple(notes)


def size_note(declared_wh: Size, stored_wh: Size, upright_wh: Size) -> str:
    """Explain how an image is shown whose upright size is not the one in its record."""
    if declared_wh == stored_wh:
        return (
            "The file is rotated by its EXIF tag, but its record gives the stored size, so it "
            "is shown unrotated. If the boxes do not fit, swap the record's width and height."
        )
    return (
        "The file is {}×{}, but its record says {}×{}. It is stretched to the "
        "record's size; correct the record or the file."
    ).format(*upright_wh, *declared_wh)


def miniature(file: ImageFile, side: int) -> tuple[Image.Image, Size, Size]:
    """Decode a whole file to an upright square; return it with the stored and upright sizes."""
    with _opened(file) as image:
        stored, upright = image.size, _upright_size(image)
        orientation = _orientation(image)
        drafted = image.draft("RGB", (2 * side, 2 * side))
        image.load()
        box = drafted[1] if drafted else None  # a drafted JPEG's last row and column are partial
        small = _as_rgb(image).resize((side, side), Image.Resampling.BILINEAR, box)
        small.getexif()[ExifTags.Base.Orientation] = orientation
        ImageOps.exif_transpose(small, in_place=True)
        return small, stored, upright


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        image = Image.fromarray(np.rint(values * (255 / (values.max() or 1))).astype(np.uint8))
    elif image.mode == "P":
        image = image.convert("RGBA")
    return image.convert("RGB")

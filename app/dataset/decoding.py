"""Decode a picture file into the frame that its annotations use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..errors import DatasetError

# Named, so that no file reaches a plugin that runs another program, as EPS does.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
PICTURE_SUFFIXES = (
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


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            yield image
    except UnidentifiedImageError as error:
        raise DatasetError(f"{path.name} is not a picture, or is damaged. Replace it.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DatasetError(f"{path.name} cannot be decoded ({cause}). Replace it.") from error


def _upright_size(image: Image.Image) -> tuple[int, int]:
    turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
    return (image.height, image.width) if turned else image.size


def picture_size(path: Path) -> tuple[int, int]:
    """Return the upright width and height, from the header alone."""
    with _opened(path) as image:
        return _upright_size(image)


def decode_picture(
    path: Path, declared_wh: tuple[int, int], scale: float = 1
) -> tuple[Image.Image, tuple[str, ...]]:
    """Return the picture in RGB, with notes on what may not be as its record means it.

    A `scale` under 1 lets a JPEG decode faster, to any size of at least that fraction.
    """
    with _opened(path) as image:
        stored, upright = image.size, _upright_size(image)
        if scale < 1:
            image.draft("RGB", (int(image.width * scale) + 1, int(image.height * scale) + 1))
        image.load()
        note = None
        if declared_wh == stored != upright:
            note = (
                "The file is rotated by its EXIF tag, but its record gives the stored size, so it "
                "is shown unrotated. If the boxes do not fit, swap the record's width and height."
            )
        else:
            ImageOps.exif_transpose(image, in_place=True)
            if declared_wh != upright:
                note = (
                    "The file is {}×{}, but its record says {}×{}. It is stretched to the "
                    "record's size; correct the record or the file."
                ).format(*upright, *declared_wh)
        notes = [note] if note else []
        if "A" in image.getbands() and image.getchannel("A").getextrema() != (255, 255):
            notes.append("The file has transparency. It is dropped here, as loaders drop it.")
        return _as_rgb(image), tuple(notes)


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0).clip(0)
        image = Image.fromarray(np.rint(values * (255 / (values.max() or 1))).astype(np.uint8))
    elif image.mode == "P":
        image = image.convert("RGBA")
    return image.convert("RGB")

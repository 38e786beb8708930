"""Decode an image file into the frame that its annotations use."""

import io
import math
import os
import re
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ..errors import DatasetError
from . import high_depth
from .files import TAIL_BYTES, ImageFile
from .high_depth import STRIP_PIXELS
from .memory import reserved

LARGE_PIXELS = 16_000_000  # Pillow takes four bytes for each

# Named, so that no file reaches a plugin that runs another program, as EPS does.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "JPEG2000")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".png", ".bmp", ".gif", ".webp", ".avif"),
    *(".heic", ".heif", ".tif", ".tiff", ".dng", ".ppm", ".pgm", ".pbm", ".pnm", ".pfm"),
)
DAMAGE = (OSError, ValueError, SyntaxError, RuntimeError, EOFError, struct.error)  # decoders raise
_QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap width and height
_TOP_IS_LAST = (3, 4, 7, 8)  # those whose top is the last row or column that is stored
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_TO_STORED = _TO_UPRIGHT | {6: _TO_UPRIGHT[8], 8: _TO_UPRIGHT[6]}
_DEEP_PNG = re.compile(rb".{24}\x10", re.S)
_DEEP_JPEG2000 = re.compile(rb"ihdr.{10}[\x08-\x25]", re.S)  # the bits of a sample, less one
_DEEP_PPM = re.compile(rb"P6(?:(?:\s|#[^\n]*+\n)++(\d++)){3}\s")  # the last number is the maximum
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # the last two are BigTIFF's
_LOSSLESS_TIFF = ("tiff_lzw", "tiff_adobe_deflate", "tiff_deflate", "packbits", "zstd")
_GREY_OR_RGB = (0, 1, 2)  # of TIFF's photometric interpretations
# The bytes for each pixel at the peak of decoding, where a decoder holds more than its result.
_PEAK_BYTES = {"WEBP": 17, "AVIF": 10, "JPEG2000": 20}
_DEEP_PEAK_BYTES = 12

warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")  # bad EXIF
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # the error is the limit

Size = tuple[int, int]


@dataclass(frozen=True)
class _Header:
    """An open image file. Whatever its format, `decode` returns the pixels as they are stored."""

    stored_wh: Size
    orientation: int
    decode: Callable[[], Image.Image]
    jpeg: Image.Image | None = None  # which can be told to decode to a smaller size
    format: str = ""  # Pillow's name for it, if Pillow reads it
    peak_bytes: int = 4  # for each pixel, while it is decoded

    @property
    def upright_wh(self) -> Size:
        return _turned_size(self.stored_wh, self.orientation)

    def draft(self, scale: float) -> int:
        """Have a JPEG decode to no less than a scale. Return how many pixels `decode` will give."""
        if scale < 1 and self.jpeg:
            width, height = self.stored_wh
            self.jpeg.draft("RGB", (int(width * scale) + 1, int(height * scale) + 1))
        return math.prod(self.jpeg.size if self.jpeg else self.stored_wh)

    @contextmanager
    def decoded(self) -> Iterator[Image.Image]:
        """Decode once there is memory for it. Other threads count on that being free afterwards."""
        # At any scale, a progressive JPEG first needs all its coefficients, of two bytes each.
        is_progressive = bool(self.jpeg and self.jpeg.info.get("progressive"))
        coefficients = is_progressive * 6 * math.prod(self.stored_wh)
        with reserved(self.peak_bytes * self.draft(1) + coefficients):
            image = self.decode()
            image.load()
            yield image


def _turned_size(size_wh: Size, orientation: int) -> Size:
    return (size_wh[1], size_wh[0]) if orientation in _QUARTER_TURNS else size_wh


def _turned(image: Image.Image, orientation: int, ways: dict[int, Image.Transpose]) -> Image.Image:
    image.load()
    return image.transpose(ways[orientation]) if orientation in ways else image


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
    except high_depth.MissingCodecError as error:
        raise DatasetError(f"{name}: {error}") from error
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise DatasetError(f"{name} cannot be decoded ({cause}). Replace it.") from error


def _read_header(stream: IO[bytes]) -> _Header:
    start = stream.read(256)
    try:
        image = Image.open(stream, "r", _FORMATS)
    except UnidentifiedImageError:
        if start.startswith(_TIFF_STARTS):
            decode_tiff = partial(high_depth.decode_tiff, stream)
            header = _Header(
                *high_depth.tiff_header(stream), decode_tiff, peak_bytes=_DEEP_PEAK_BYTES
            )
        elif start[4:8] == b"ftyp":
            header = _heif_header(stream)
        else:
            raise
        if header.stored_wh[0] * header.stored_wh[1] > 2 * (Image.MAX_IMAGE_PIXELS or np.inf):
            raise Image.DecompressionBombError from None
        return header
    if image.format == "TIFF":
        return replace(_tiff_header(image, stream), format="TIFF")
    deep = _deep_colour_decoder(image, stream, start)
    jpeg = image if image.format in ("JPEG", "MPO") else None
    name = "JPEG" if jpeg else str(image.format)
    orientation = _png_orientation(image, stream) if name == "PNG" else _orientation(image)
    peak_bytes = _PEAK_BYTES.get(name, _DEEP_PEAK_BYTES if deep else 4)
    return _Header(image.size, orientation, deep or (lambda: image), jpeg, name, peak_bytes)


def _deep_colour_decoder(
    image: Image.Image, stream: IO[bytes], start: bytes
) -> Callable[[], Image.Image] | None:
    """Return a decoder if the `start` of the file declares colour of more than 8 bits."""
    if not image.mode.startswith("RGB"):
        return None
    if image.format == "PNG" and _DEEP_PNG.match(start):
        return partial(high_depth.decode_png, stream)
    if image.format == "JPEG2000" and _DEEP_JPEG2000.search(start):
        return partial(high_depth.decode_jpeg2000, stream)
    if image.format == "PPM" and (header := _DEEP_PPM.match(start)) and int(header[1]) > 255:
        return partial(high_depth.decode_ppm, stream, header.end(), image.size)
    return None


def _orientation(image: Image.Image) -> int:
    value = image.getexif().get(ExifTags.Base.Orientation)
    return value if isinstance(value, int) else 1


def _png_orientation(image: Image.Image, stream: IO[bytes]) -> int:
    """EXIF may follow the pixels, as ImageMagick writes it. Pillow would decode them to look."""
    raw_profile = "Raw profile type exif"
    if "exif" not in image.info and raw_profile not in image.info:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - TAIL_BYTES))
        tail = stream.read()
        if (at := max(tail.rfind(b"eXIfII*"), tail.rfind(b"eXIfMM\0"))) >= 0:
            image.info["exif"] = tail[at + len(b"eXIf") :]
        elif raw_profile.encode() not in tail:
            return 1
    return _orientation(image)


def _tiff_header(image: Image.Image, stream: IO[bytes]) -> _Header:
    """Pillow turns a TIFF upright by itself."""
    tags, orientation = image.getexif(), _orientation(image)
    stored_wh = tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]
    is_deep = np.max(tags.get(ExifTags.Base.BitsPerSample, 1)) > 12  # it unpacks 12-bit grey
    # Pillow takes the planes of a grey image with further bands for the first band alone.
    has_bands = tags.get(ExifTags.Base.SamplesPerPixel, 1) >= 3 > len(image.getbands())
    if (is_deep or has_bands) and tags.get(ExifTags.Base.PhotometricInterpretation) in _GREY_OR_RGB:
        decode = partial(high_depth.decode_tiff, stream)
        return _Header(stored_wh, orientation, decode, peak_bytes=_DEEP_PEAK_BYTES)
    is_plain_rgb = (
        image.mode == "RGB"
        and tags.get(ExifTags.Base.SamplesPerPixel) == 3
        and tags.get(ExifTags.Base.PlanarConfiguration, 1) == 1
        and tags.get(ExifTags.Base.PhotometricInterpretation) == 2
    )
    parts = tags.get(ExifTags.Base.StripOffsets) or tags.get(ExifTags.Base.TileOffsets)
    is_large = math.prod(stored_wh) > LARGE_PIXELS and np.size(parts or 0) > 1
    if is_large and is_plain_rgb and image.info["compression"] in _LOSSLESS_TIFF:
        return _Header(stored_wh, orientation, partial(high_depth.decode_tiff_in_parts, stream))
    return _Header(stored_wh, orientation, partial(_turned, image, orientation, _TO_STORED))


def _heif_header(stream: IO[bytes]) -> _Header:
    """libheif turns an image upright by itself."""
    from pi_heif import HeifImageFile

    stream.seek(0)
    image = HeifImageFile(stream)
    orientation = image.info.get("original_orientation") or 1
    stored_wh = _turned_size(image.size, orientation)
    decode = partial(_turned, image, orientation, _TO_STORED)
    return _Header(stored_wh, orientation, decode, peak_bytes=_PEAK_BYTES["AVIF"])


@contextmanager
def _opened(file: ImageFile) -> Iterator[_Header]:
    with _explained(file.name), file.open() as stream:
        yield _read_header(stream)


def image_size(file: ImageFile) -> Size:
    """Return the upright width and height, from the header alone."""
    with _explained(file.name):
        return file.measured(lambda stream: _read_header(stream).upright_wh)


class Description(NamedTuple):
    """What an image's header says."""

    format: str  # as Pillow names it
    stored_wh: Size
    upright_wh: Size
    is_turned: bool  # or mirrored, by its EXIF


def describe(file: ImageFile) -> Description:
    with _opened(file) as own:
        return Description(
            own.format, own.stored_wh, own.upright_wh, own.orientation in _TO_UPRIGHT
        )


def decode_image(
    file: ImageFile, declared_wh: Size, scale: float = 1
) -> tuple[Image.Image, tuple[str, ...]]:
    """Return the image in RGB, with notes on what may not be as its record means it.

    With a `scale` under 1, a JPEG or a large image comes at any size of at least that fraction.
    """
    with _opened(file) as header:
        is_large = header.draft(scale) > LARGE_PIXELS
        with header.decoded() as image:
            orientation, notes = _framing(header, image, declared_wh)
            if is_large and (factor := int(image.width / header.stored_wh[0] / scale)) > 1:
                image = (image if image.mode in ("L", "RGB") else _as_rgb(image)).reduce(factor)
            return _as_rgb(_turned(image, orientation, _TO_UPRIGHT)), notes


def decoded_size(file: ImageFile, scale: float) -> int:
    """Return how many pixels have to be decoded for an image at that scale."""
    with _opened(file) as header:
        return header.draft(scale)


@contextmanager
def upright_strips(
    file: ImageFile, declared_wh: Size
) -> Iterator[tuple[Iterator[Image.Image], tuple[str, ...]]]:
    """Give what `decode_image` does in strips, from the top, so that no whole copy is made."""

    def strips(image: Image.Image, orientation: int) -> Iterator[Image.Image]:
        image = _in_eight_bits(image)
        width, height = _turned_size(image.size, orientation)
        rows = math.ceil(STRIP_PIXELS / width)
        for top in range(0, height, rows):
            start, end = top, min(top + rows, height)
            if orientation in _TOP_IS_LAST:
                start, end = height - end, height - start
            box = (
                (start, 0, end, width) if orientation in _QUARTER_TURNS else (0, start, width, end)
            )
            yield _turned(_as_rgb(image.crop(box)), orientation, _TO_UPRIGHT)

    with _opened(file) as header, header.decoded() as image:
        orientation, notes = _framing(header, image, declared_wh)
        yield strips(image, orientation), notes
        image.close()


def _framing(header: _Header, image: Image.Image, declared_wh: Size) -> tuple[int, tuple[str, ...]]:
    """Return the orientation that the record means, and the notes on the decoded image."""
    stored, upright = header.stored_wh, header.upright_wh
    notes = [] if declared_wh == upright else [size_note(declared_wh, stored, upright)]
    if "A" in image.getbands() and image.getchannel("A").getextrema() != (255, 255):
        notes.append("The file has transparency. It is dropped here, as loaders drop it.")
    return 1 if declared_wh == stored != upright else header.orientation, tuple(notes)


def decode_content(content: bytes, check_size: Callable[[Size], None]) -> Image.Image:
    """Decode an image's bytes, upright, to grey or RGB. `check_size` may first refuse its size."""
    header = _read_header(io.BytesIO(content))
    check_size(header.upright_wh)
    image = _turned(header.decode(), header.orientation, _TO_UPRIGHT)
    if image.mode in ("L", "RGB"):
        return image
    return _as_rgb(image).convert("L" if image.mode.startswith(("1", "LA", "I", "F")) else "RGB")


def decode_as_stored(content: bytes, name: str) -> Image.Image:
    """Decode the bytes of a file that errors call `name`, and keep its indices or its 16 bits."""
    with _explained(name):
        image = Image.open(io.BytesIO(content), "r", _FORMATS)
        image.load()
        return image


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
    with _opened(file) as header:
        drafted = header.jpeg.draft("RGB", (2 * side, 2 * side)) if header.jpeg else None
        box = drafted[1] if drafted else None  # a drafted JPEG's last row and column are partial
        with header.decoded() as image:
            rgb = image if image.mode == "RGB" else _as_rgb(image)
            small = rgb.resize((side, side), Image.Resampling.BILINEAR, box)
        return _turned(small, header.orientation, _TO_UPRIGHT), header.stored_wh, header.upright_wh


def _in_eight_bits(image: Image.Image) -> Image.Image:
    is_deep = image.mode.startswith(("I", "F"))
    return high_depth.to_eight_bits(np.asarray(image)) if is_deep else image


def _as_rgb(image: Image.Image) -> Image.Image:
    if (image.format, image.mode) == ("JPEG", "RGB"):  # once loaded, it needs its file no more
        return image
    return (image.convert("RGBA") if image.mode == "P" else _in_eight_bits(image)).convert("RGB")

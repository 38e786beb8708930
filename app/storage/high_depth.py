"""Images with more than 8 bits a sample, or more bands than Pillow reads.

Pillow keeps only the high byte of 16-bit colour, which is black for a 12-bit camera, and it clips
16-bit grey at 255.
"""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import needs_extra
from .tiff_codecs import needs_imagecodecs, tifffile_with_codecs

MAX_SAMPLE_BYTES = 2 << 30
STRIP_PIXELS = 1 << 19  # how much of a large image is worked on at a time
_USUAL_NO_DATA = (-9999, -32768, float(np.finfo(np.float32).min))
_PNG_COLOUR_TYPE, _GREY_WITH_ALPHA = 25, 4  # a byte of the header, and one of its values
_WHITE_IS_ZERO = 0  # of TIFF's photometric interpretations

for _library in ("tifffile", "imagecodecs", "PIL.TiffImagePlugin"):  # each would print odd tags
    logging.getLogger(_library).addHandler(logging.NullHandler())


class MissingCodecError(ValueError):
    """A sound file that only imagecodecs decodes."""

    def __init__(self, what: str) -> None:
        super().__init__(needs_extra(what, "codecs"))


def to_eight_bits(samples: NDArray[Any], no_data: float = 0) -> Image.Image:
    """Scale (H, W) or (H, W, 3) samples of more than 8 bits, so that their peak is 255.

    Black is 0, or the least sample if that is negative. Samples that stand for no data are black.
    """
    if samples.dtype == np.uint8:
        return Image.fromarray(samples)

    def strips() -> Iterator[tuple[int, NDArray[np.float32], NDArray[np.bool_]]]:
        rows = STRIP_PIXELS // samples.shape[1] + 1
        for top in range(0, len(samples), rows):
            values = samples[top : top + rows].astype(np.float32)
            valid = np.isfinite(values)
            for each in filter(None, (no_data, *_USUAL_NO_DATA)):
                valid &= values != each
            yield top, values, valid

    low, high = 0.0, -np.inf
    for _, values, valid in strips():
        low = float(values.min(where=valid, initial=low))
        high = float(values.max(where=valid, initial=high))
    image = Image.new("L" if samples.ndim == 2 else "RGB", (samples.shape[1], len(samples)))
    for top, values, valid in strips():
        values[~valid] = low
        values -= low
        values /= max(high - low, 0) or 1
        values *= 255
        image.paste(Image.fromarray(np.rint(values, out=values).astype(np.uint8)), (0, top))
    return image


def _from_bands(samples: NDArray[Any], has_alpha: bool, no_data: float = 0) -> Image.Image:
    """The first three of (H, W, bands) are red, green and blue. Of fewer, the first is grey."""
    colours = samples.shape[2] - has_alpha
    image = to_eight_bits(samples[:, :, :3] if colours >= 3 else samples[:, :, 0], no_data)
    if has_alpha:
        opaque = np.iinfo(samples.dtype).max if samples.dtype.kind in "iu" else 1
        image.putalpha(Image.fromarray(samples[:, :, -1] >= opaque))
    return image


def decode_png(stream: IO[bytes]) -> Image.Image:
    """Decode 16-bit colour, or grey with alpha. Pillow keeps whichever bytes it is told to."""
    stream.seek(0)
    content = stream.read()

    def unpacked(raw_modes: dict[str, str]) -> NDArray[np.uint8]:
        image: Any = Image.open(io.BytesIO(content), "r", ["PNG"])
        image.tile = [own._replace(args=raw_modes.get(own.args, own.args)) for own in image.tile]
        return np.asarray(image)

    if content[_PNG_COLOUR_TYPE] == _GREY_WITH_ALPHA:
        return _from_bands(unpacked({"LA;16B": "RGBA"}).view(">u2"), has_alpha=True)
    samples = unpacked({}).astype(np.uint16)
    samples <<= 8
    samples |= unpacked({"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L"})
    return _from_bands(samples, has_alpha=samples.shape[2] == 4)


def decode_jpeg2000(stream: IO[bytes]) -> Image.Image:
    """Decode colour of more than 8 bits."""
    try:
        import imagecodecs
    except ImportError:
        raise MissingCodecError("JPEG 2000 with colour of more than 8 bits") from None
    stream.seek(0)
    samples = imagecodecs.jpeg2k_decode(stream.read())
    return _from_bands(samples, has_alpha=samples.shape[2] in (2, 4))


def decode_ppm(stream: IO[bytes], start: int, size_wh: tuple[int, int]) -> Image.Image:
    """Decode a binary PPM of 16-bit colour, whose samples begin at `start`."""
    stream.seek(start)
    samples = np.frombuffer(stream.read(), ">u2", size_wh[0] * size_wh[1] * 3)
    return to_eight_bits(samples.reshape(size_wh[1], size_wh[0], 3))


@contextmanager
def _first_page(stream: IO[bytes]) -> Iterator[Any]:
    stream.seek(0)
    try:
        with tifffile_with_codecs().TiffFile(stream, name="image") as file:
            yield file.pages.first
    except (TypeError, LookupError, ArithmeticError) as error:
        raise ValueError("its TIFF tags are damaged") from error


def tiff_header(stream: IO[bytes]) -> tuple[tuple[int, int], int]:
    """Return a TIFF's stored width and height, and its orientation."""
    with _first_page(stream) as page:
        size_wh = int(page.imagewidth), int(page.imagelength)
        if min(size_wh) < 1:
            raise ValueError("it has no pixels")
        return size_wh, int(page.tags.valueof("Orientation", 1))


def decode_tiff(stream: IO[bytes]) -> Image.Image:
    """Decode a TIFF's first page as it is stored."""
    with _first_page(stream) as page:
        if page.nbytes > MAX_SAMPLE_BYTES:
            raise ValueError(f"its samples are past the limit of {MAX_SAMPLE_BYTES >> 30} GiB")
        # Bands are either planes, on the first of these five axes, or interleaved, on the last.
        try:
            planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
        except (ValueError, NotImplementedError):
            if needs_imagecodecs(page):
                kind = f"{page.bitspersample}-bit TIFF with {page.compression.name} compression"
                raise MissingCodecError(f"A {kind}") from None
            raise
        samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
        has_alpha = len(page.extrasamples) == 1 and page.extrasamples[0] in (1, 2)
        image = _from_bands(samples, has_alpha, page.nodata)
        return image.point(lambda v: 255 - v) if page.photometric == _WHITE_IS_ZERO else image


def decode_tiff_in_parts(stream: IO[bytes]) -> Image.Image:
    """Decode 8-bit RGB a strip or a tile at a time. Pillow would map the whole file beside it."""
    with _first_page(stream) as page:
        image = Image.new("RGB", (page.imagewidth, page.imagelength))
        for samples, (*_, top, left, _), _ in page.segments(maxworkers=1, buffersize=STRIP_PIXELS):
            if samples is not None:  # a sparse file leaves black tiles out
                image.paste(Image.fromarray(samples[0]), (left, top))
        return image

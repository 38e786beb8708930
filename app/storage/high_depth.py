"""Images with more than 8 bits a sample, or more bands than Pillow reads.

Pillow keeps only the high byte of 16-bit colour, which is black for a 12-bit camera, and it clips
16-bit grey at 255.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, cast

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
_MOST_HELD_BYTES = 64 << 20  # of a TIFF's samples; more are decoded twice, a part at a time

_Part = tuple[int, int, NDArray[Any]]  # its left and top, and its (H, W, bands) samples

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
    return _from_bands(np.atleast_3d(samples), False, no_data)


def _from_bands(samples: NDArray[Any], has_alpha: bool, no_data: float = 0) -> Image.Image:
    size_wh = samples.shape[1], len(samples)
    return _from_parts(lambda: [(0, 0, samples)], size_wh, has_alpha, no_data)


def _row_spans(width: int, height: int) -> Iterator[tuple[int, int]]:
    """Yield the top and the bottom of each strip that is worked on at a time."""
    rows = STRIP_PIXELS // width + 1
    return ((top, min(top + rows, height)) for top in range(0, height, rows))


def _from_parts(
    parts: Callable[[], Iterable[_Part]],
    size_wh: tuple[int, int],
    has_alpha: bool,
    no_data: float = 0,
    image: Image.Image | None = None,
) -> Image.Image:
    """Do as `to_eight_bits` does, without holding all samples: `parts` is read twice instead.

    The first three bands are red, green and blue. Of fewer, the first is grey. If an `image` is
    given, the result is written over it.
    """

    def strips() -> Iterator[tuple[tuple[int, int], NDArray[Any], NDArray[Any]]]:
        for left, top, samples in parts():
            is_grey = samples.shape[2] - has_alpha < 3
            for start, end in _row_spans(samples.shape[1], len(samples)):
                own = samples[start:end]
                yield (left, top + start), own[..., 0] if is_grey else own[..., :3], own[..., -1]

    def as_floats(colours: NDArray[Any]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        values = colours.astype(np.float32)
        valid = np.isfinite(values)
        for each in filter(None, (no_data, *_USUAL_NO_DATA)):
            valid &= values != each
        return values, valid

    low, high = 0.0, -np.inf
    for _, colours, _ in strips():
        if colours.dtype == np.uint8:
            break
        values, valid = as_floats(colours)
        low = float(values.min(where=valid, initial=low))
        high = float(values.max(where=valid, initial=high))
    for corner, colours, alpha in strips():
        if colours.dtype == np.uint8:
            strip = Image.fromarray(colours)
        else:
            values, valid = as_floats(colours)
            values[~valid] = low
            values -= low
            values /= max(high - low, 0) or 1
            values *= 255
            strip = Image.fromarray(np.rint(values, out=values).astype(np.uint8))
        if has_alpha:
            opaque = np.iinfo(alpha.dtype).max if alpha.dtype.kind in "iu" else 1
            strip.putalpha(Image.fromarray(alpha >= opaque))
        image = image or Image.new(strip.mode, size_wh)
        image.paste(strip, corner)
    return image or Image.new("L", size_wh)


def _plain_parts(
    stream: IO[bytes], start: int, shape: tuple[int, int, int], dtype: np.dtype[Any]
) -> Iterator[_Part]:
    """Read (H, W, bands) samples that lie in a file as they do in an array."""
    height, width, bands = shape
    stream.seek(start)
    for top, bottom in _row_spans(width, height):
        count = (bottom - top) * width * bands
        samples = np.frombuffer(stream.read(count * dtype.itemsize), dtype, count)
        yield 0, top, samples.reshape(-1, width, bands)


def decode_png(stream: IO[bytes]) -> Image.Image:
    """Decode 16-bit colour, or grey with alpha. Pillow keeps whichever bytes it is told to."""

    def unpacked(raw_modes: dict[str, str]) -> Image.Image:
        image: Any = Image.open(stream, "r", ["PNG"])
        image.tile = [own._replace(args=raw_modes.get(own.args, own.args)) for own in image.tile]
        image.load()
        return cast(Image.Image, image)

    def strips(image: Image.Image) -> Iterator[_Part]:
        for top, bottom in _row_spans(*image.size):
            yield 0, top, np.asarray(image.crop((0, top, image.width, bottom)))

    stream.seek(_PNG_COLOUR_TYPE)
    if stream.read(1)[0] == _GREY_WITH_ALPHA:
        both = unpacked({"LA;16B": "RGBA"})
        return _from_parts(
            lambda: ((x, y, own.view(">u2")) for x, y, own in strips(both)), both.size, True
        )
    first = unpacked({})
    high_bytes = np.empty((first.height, first.width, len(first.mode)), np.uint8)
    for _, top, own in strips(first):
        high_bytes[top : top + len(own)] = own
    del first
    low_bytes = unpacked({"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L"})

    def parts() -> Iterator[_Part]:
        for left, top, low in strips(low_bytes):
            yield left, top, high_bytes[top : top + len(low)].astype(np.uint16) << 8 | low

    return _from_parts(parts, low_bytes.size, low_bytes.mode == "RGBA", image=low_bytes)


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
    parts = partial(_plain_parts, stream, start, (size_wh[1], size_wh[0], 3), np.dtype(">u2"))
    return _from_parts(parts, size_wh, has_alpha=False)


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
        has_alpha = len(page.extrasamples) == 1 and page.extrasamples[0] in (1, 2)
        # Bands are either planes, on the first of five axes, or interleaved, on the last.
        try:
            if page.nbytes > _MOST_HELD_BYTES and page.shaped[:2] == (1, 1):
                size_wh, parts = (page.imagewidth, page.imagelength), partial(_parts, stream, page)
                image = _from_parts(parts, size_wh, has_alpha, page.nodata)
            else:
                planes = page.asarray(squeeze=False, maxworkers=1, buffersize=STRIP_PIXELS)[:, 0]
                samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
                image = _from_bands(samples, has_alpha, page.nodata)
        except (ValueError, NotImplementedError):
            if needs_imagecodecs(page):
                kind = f"{page.bitspersample}-bit TIFF with {page.compression.name} compression"
                raise MissingCodecError(f"A {kind}") from None
            raise
        return image.point(lambda v: 255 - v) if page.photometric == _WHITE_IS_ZERO else image


def _parts(stream: IO[bytes], page: Any) -> Iterator[_Part]:
    """Yield the strips or tiles of a page whose bands are interleaved."""
    if page.is_final:  # it may be one strip
        dtype = page.dtype.newbyteorder(page.parent.byteorder)
        yield from _plain_parts(stream, page.dataoffsets[0], page.shaped[2:], dtype)
        return
    for samples, (*_, top, left, _), _ in page.segments(maxworkers=1, buffersize=STRIP_PIXELS):
        if samples is not None:  # a sparse file leaves black tiles out
            yield left, top, samples[0, : page.imagelength - top, : page.imagewidth - left]


def decode_tiff_in_parts(stream: IO[bytes]) -> Image.Image:
    """Decode 8-bit RGB a strip or a tile at a time. Pillow would map the whole file beside it."""
    with _first_page(stream) as page:
        size_wh = page.imagewidth, page.imagelength
        return _from_parts(partial(_parts, stream, page), size_wh, has_alpha=False)

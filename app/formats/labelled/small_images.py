"""Decode many small images that are held as bytes."""

import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...storage.decoding import DAMAGE, decode_content
from .batches import check_sides

# The signature, IHDR, and the start of the next chunk.
_PNG_START = struct.Struct(">16xII5s4xI4s")
_MODES = {b"\x08\x00\0\0\0": "L", b"\x08\x02\0\0\0": "RGB"}  # of 8 bits, and not interlaced
_HEADER_BYTES, _END_BYTES = 33, 16
_STACKED_SIDE = 64


def decode_all(file: object, contents: Sequence[bytes | None]) -> Sequence[NDArray[np.uint8] | str]:
    """Return each image's pixels, (H, W) or (H, W, 3), or a phrase on why it has none."""
    with suppress(ValueError, zlib.error, struct.error):
        return list(_decode_stacked([content or b"" for content in contents]))
    return [_decode(file, content) for content in contents]


def _decode_stacked(contents: Sequence[bytes]) -> NDArray[np.uint8]:
    """Decode plain PNGs of one size as one tall image, or raise an error.

    Opening a tiny PNG takes Pillow several times as long as decoding it. A PNG's first row is
    filtered against zeros, so a row of zeros goes above each.
    """
    header = contents[0][:_HEADER_BYTES] if contents else b""
    width, height, form, _, _ = _PNG_START.unpack_from(header + bytes(8))
    if not (
        header.startswith(b"\x89PNG") and form in _MODES and max(width, height) <= _STACKED_SIDE
    ):
        raise ValueError("no small, plain PNG")
    mode, rows = _MODES[form], []
    stride = 1 + width * len(mode)
    for content in contents:
        *_, length, chunk = _PNG_START.unpack_from(content)
        stream = zlib.decompressobj()
        own = stream.decompress(content[_PNG_START.size : -_END_BYTES], height * stride + 1)
        whole = stream.eof and len(own) == height * stride
        alone = chunk == b"IDAT" and len(content) == _PNG_START.size + length + _END_BYTES
        if not (whole and alone and content.startswith(header)):
            raise ValueError("not like the first")
        rows += [bytes(stride), own]
    size_wh = width, len(contents) * (height + 1)
    tall = np.asarray(Image.frombytes(mode, size_wh, zlib.compress(b"".join(rows), 0), "zip", mode))
    return tall.reshape(len(contents), height + 1, *tall.shape[1:])[:, 1:]


def _decode(file: object, content: bytes | None) -> NDArray[np.uint8] | str:
    if not content:
        return "has no image"
    try:
        return np.asarray(decode_content(content, lambda wh: check_sides(file, wh[1], wh[0])))
    except (*DAMAGE, Image.DecompressionBombError):
        return "has an image that cannot be decoded"

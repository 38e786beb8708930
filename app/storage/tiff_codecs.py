"""The usual TIFF codecs that tifffile lacks without imagecodecs, which takes 80 MB.

Pillow has libtiff, but opens few layouts of deep samples. So tifffile reads the layout, and Pillow
decompresses each strip or tile.
"""

import io
import math
from collections import ChainMap
from enum import Enum
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

_LZW, _ZSTD = 5, 50000  # of TIFF's compressions
_FLOATING_POINT = 3  # of its predictors


@cache
def tifffile_with_codecs() -> Any:
    import tifffile

    if not find_spec("imagecodecs"):
        tables = tifffile.TIFF
        own = {each: partial(_decompress, each) for each in (_LZW, _ZSTD)}
        tables.DECOMPRESSORS = ChainMap(own, tables.DECOMPRESSORS)
        tables.UNPREDICTORS = ChainMap({_FLOATING_POINT: _unpredict}, tables.UNPREDICTORS)
    return tifffile


def needs_imagecodecs(page: Any) -> bool:
    """Return whether a page is compressed or packed in a known way that nothing here undoes."""
    if find_spec("imagecodecs") or not isinstance(page.compression, Enum):
        return False
    tables = tifffile_with_codecs().TIFF
    is_known = page.compression in tables.DECOMPRESSORS and page.predictor in tables.UNPREDICTORS
    return not is_known or page.bitspersample not in (8, 16, 32, 64)


def _decompress(compression: int, data: bytes, out: int) -> bytes:
    """Return a segment's `out` bytes, by presenting it as a grey TIFF of one strip."""
    # Deep pixels in several rows keep a large strip within Pillow's limits.
    depth = math.gcd(out, 4)
    height = math.gcd(out // depth, 720)
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags[Tag.ImageWidth], tags[Tag.ImageLength] = out // depth // height, height
    tags[Tag.BitsPerSample], tags[Tag.PhotometricInterpretation] = 8 * depth, 1
    tags[Tag.Compression] = compression
    tags[Tag.StripOffsets], tags[Tag.StripByteCounts] = 0, len(data)  # 0 is just after the tags
    file = io.BytesIO()
    tags.save(file)
    file.write(data)
    return Image.open(file, "r", ["TIFF"]).tobytes()


def _unpredict(data: NDArray[Any], **_: object) -> NDArray[Any]:
    """Each row of (..., W, bands) holds differences of bytes, the most significant ones first."""
    width, bands = data.shape[-2:]
    differences = data.view(np.uint8).reshape(-1, width * data.itemsize, bands)
    planes = differences.cumsum(1, np.uint8).reshape(-1, data.itemsize, width * bands)
    samples = np.ascontiguousarray(planes.swapaxes(1, 2)).view(data.dtype.newbyteorder(">"))
    return samples.reshape(data.shape).astype(data.dtype)

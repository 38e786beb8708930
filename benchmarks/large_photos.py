"""The server's peak memory while six people each look at a photo of 50 megapixels.

At the same moment, each asks for the thumbnail, four crops, all that the viewer loads, a screen of
tiles at full size, and the PNG with its overlays. The photos are generated, one of each kind. The
tiles must hold exactly the pixels that Pillow decodes. A second round takes kinds that cost more.

A progressive JPEG in 4:2:2 or 4:4:4 and a WebP are not among them: the decoder of one such photo
alone takes the server to about the limit or past it, as docs/limits.md says.

    python -m benchmarks.large_photos
"""

import io
import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageOps

from .scenes import photo, write_labels
from .serving import Served, launched
from .targets import at_most

SIZE_WH, OBJECTS, MOST_MEGABYTES = (8688, 5792), 20, 600
_TILE_SIDE = 512
_COLUMNS, _ROWS = range(13, 17), range(9, 12)  # the bottom right corner
_TURNED = Image.Exif()
_TURNED[ExifTags.Base.Orientation] = 6
_KINDS: dict[str, dict[str, Any]] = {
    "baseline.jpg": {"quality": 92},
    "progressive.jpg": {"quality": 92, "progressive": True},
    "turned.jpg": {"quality": 92, "exif": _TURNED},
    "lossless.png": {"compress_level": 1},
    "plain.tif": {},
    "lzw.tif": {"compression": "tiff_lzw"},
}
_COSTLY_KINDS: dict[str, dict[str, Any]] = {
    "baseline-444.jpg": {"quality": 92, "subsampling": "4:4:4"},
    "alpha.png": {"compress_level": 1},
    "alpha.tif": {},
    "deep.tif": {},
    "deep-zlib.tif": {"compression": "zlib", "compressionargs": {"level": 1}},
    "deep-tiled.tif": {"tile": (512, 512)},
}


def _write(folder: Path, kinds: dict[str, dict[str, Any]]) -> None:
    (folder / "images").mkdir(parents=True)
    upright = photo(SIZE_WH)
    upright.putpixel((0, 0), (255, 255, 255))  # so that the peak's scale gives the high bytes
    for name, options in kinds.items():
        if name.startswith("deep"):
            samples = np.asarray(upright) * np.uint16(257)
            tifffile.imwrite(folder / "images" / name, samples, photometric="rgb", **options)
            continue
        stored = upright.transpose(Image.Transpose.ROTATE_90) if "exif" in options else upright
        stored = stored.convert("RGBA") if name.startswith("alpha") else stored
        stored.save(folder / "images" / name, **options)
    write_labels(folder, list(kinds), SIZE_WH, OBJECTS, longest=400)


def _look(server: Served, item: int) -> dict[tuple[int, int], bytes]:
    """Return the tiles, by column and row."""

    def get(route: str, more: str = "") -> bytes:
        return server.get(f"api/datasets/photos/{route}?item={item}&{more}")

    get("thumbnail", "size=704")
    for number in range(4):
        get("thumbnail", f"object={item * OBJECTS - number}")
    get("item")
    get("image", "overview=true")
    get("assignment")
    places = itertools.product(_COLUMNS, _ROWS)
    tiles = {place: get("image/tile", "column={}&row={}".format(*place)) for place in places}
    assert Image.open(io.BytesIO(get("render.png"))).size == SIZE_WH
    return tiles


def _count_wrong(file: Path, tiles: dict[tuple[int, int], bytes]) -> int:
    true, wrong = np.asarray(ImageOps.exif_transpose(Image.open(file)))[..., :3], 0
    for (column, row), content in tiles.items():
        expected = true[row * _TILE_SIDE :, column * _TILE_SIDE :][:_TILE_SIDE, :_TILE_SIDE]
        wrong += int(np.count_nonzero(np.asarray(Image.open(io.BytesIO(content))) != expected))
    return wrong


def _round(title: str, kinds: dict[str, dict[str, Any]]) -> bool:
    with TemporaryDirectory() as home, ThreadPoolExecutor(len(kinds)) as people:
        _write(folder := Path(home, "photos"), kinds)
        with launched(folder, ANCHORSCOPE_HOME=home) as server:
            start = time.perf_counter()
            tiles = list(people.map(partial(_look, server), range(1, len(kinds) + 1)))
            seconds, peak = time.perf_counter() - start, server.peak_mebibytes * 2**20 / 1e6
        wrong = sum(map(_count_wrong, (folder / "images" / name for name in kinds), tiles))
    return all(
        [
            at_most(f"{title} in {seconds:.0f} s, the server's MB", peak, MOST_MEGABYTES),
            at_most("Values in the tiles that are not the file's", wrong, 0),
        ]
    )


def main() -> bool:
    return all([_round("Six photos", _KINDS), _round("Six costly photos", _COSTLY_KINDS)])


if __name__ == "__main__":
    sys.exit(not main())

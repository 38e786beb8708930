"""Write a synthetic dataset shaped like COCO 2017. The output is the same on every run.

    python -m benchmarks.synth_coco OUT boxes      600 images, annotations only
    python -m benchmarks.synth_coco OUT val        5,000 images, about 37 thousand objects
    python -m benchmarks.synth_coco OUT train      118,287 images, about 860 thousand objects
    python -m benchmarks.synth_coco OUT train10    ten times train, annotations only

Object counts, box sizes and bytes per object follow COCO's. The pictures are textured noise with
the file size of a COCO photo. They are hard links to a small pool, so a cache that is keyed by
content or by inode would look faster than it is.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.random import Generator
from PIL import Image

INFO = {"description": "synthetic"}
_IMAGE_COUNTS = {"boxes": 600, "val": 5_000, "train": 118_287, "train10": 1_182_870}
_WITH_PICTURES = ("val", "train")
_SHARE_BY_SIZE_WH = {
    (640, 480): 0.34,
    (640, 427): 0.2,
    (480, 640): 0.12,
    (640, 426): 0.1,
    (427, 640): 0.08,
    (500, 375): 0.07,
    (640, 360): 0.05,
    (612, 612): 0.04,
}
_POOL_PER_SIZE = 16
_OBJECTS_PER_IMAGE = 7.27
_CROWD_SHARE = 0.012
_CATEGORIES = [
    {"supercategory": f"group {k // 8}", "id": k + 1, "name": f"class {k + 1}"} for k in range(80)
]

Record = dict[str, Any]
Size = tuple[int, int]  # width and height


def write_dataset(out: Path, scale: str) -> None:
    rng, choices = np.random.default_rng(2017), list(_SHARE_BY_SIZE_WH)
    drawn = rng.choice(len(choices), _IMAGE_COUNTS[scale], p=list(_SHARE_BY_SIZE_WH.values()))
    sizes = [choices[k] for k in drawn]
    (out / "annotations").mkdir(parents=True)
    with (out / "annotations" / f"instances_{scale}2017.json").open("w") as file:
        file.write(f'{{"info": {json.dumps(INFO)}, "licenses": [], "images": [')
        _write_list(file, map(json.dumps, _images(sizes, scale)))
        file.write('], "annotations": [')
        _write_list(file, (json.dumps(a, separators=(",", ":")) for a in _annotations(rng, sizes)))
        file.write(f'], "categories": {json.dumps(_CATEGORIES)}}}')
    if scale in _WITH_PICTURES:
        _link_pictures(rng, out / f"{scale}2017", sizes)


def _write_list(file: TextIO, texts: Iterable[str]) -> None:
    """Write one record at a time, because the largest file is several GB."""
    file.writelines("," * (k > 0) + text for k, text in enumerate(texts))


def _images(sizes: list[Size], scale: str) -> Iterator[Record]:
    for image_id, (width, height) in enumerate(sizes, 1):
        name = f"{image_id:012}.jpg"
        yield {
            "license": 1,
            "file_name": name,
            "coco_url": f"http://images.example.org/{scale}2017/{name}",
            "height": height,
            "width": width,
            "date_captured": "2013-11-14 17:02:52",
            "flickr_url": f"http://photos.example.org/0000/0000000000_{name}",
            "id": image_id,
        }


def _annotations(rng: Generator, sizes: list[Size]) -> Iterator[Record]:
    """As in COCO, a few categories are common, and an image's objects are spread over the file."""
    shares = 1 / np.arange(1, len(_CATEGORIES) + 1) ** 1.1
    cumulative = np.cumsum(shares / shares.sum())
    counts = rng.geometric(1 / _OBJECTS_PER_IMAGE, len(sizes))
    for number, image in enumerate(rng.permutation(np.repeat(np.arange(len(sizes)), counts)), 1):
        shape = _shape(rng, *sizes[image])
        category = min(int(np.searchsorted(cumulative, rng.random())) + 1, len(_CATEGORIES))
        yield shape | {"image_id": int(image) + 1, "category_id": category, "id": number}


def _shape(rng: Generator, width: int, height: int) -> Record:
    """Draw a box with a polygon that fills it or, for a crowd, with an RLE mask."""
    side, aspect = np.exp(rng.normal(4.0, 1.1)), np.exp(rng.normal(-0.1, 0.7))
    w = float(np.clip(side * aspect**0.5, 1, width))
    h = float(np.clip(side / aspect**0.5, 1, height))
    x, y = rng.uniform(0, width - w), rng.uniform(0, height - h)
    if rng.random() < _CROWD_SHARE:
        bbox = left, top, columns, rows = int(x), int(y), int(w), int(h)
        counts = [left * height + top, *[rows, height - rows] * (columns - 1), rows]
        mask = {"counts": [*counts, width * height - sum(counts)], "size": [height, width]}
        return {"segmentation": mask, "area": columns * rows, "iscrowd": 1, "bbox": bbox}
    angles = np.linspace(0, 2 * np.pi, int(np.clip(3.2 * side**0.5, 5, 120)), endpoint=False)
    points = np.stack([np.cos(angles), np.sin(angles)], 1) * rng.uniform(0.7, 1, (len(angles), 1))
    points = (points - points.min(0)) / np.ptp(points, axis=0) * (w, h) + (x, y)
    after = np.roll(points, -1, 0)
    return {
        "segmentation": [points.round(2).ravel().tolist()],
        "area": float(abs((points[:, 0] * after[:, 1] - points[:, 1] * after[:, 0]).sum()) / 2),
        "iscrowd": 0,
        "bbox": [round(value, 2) for value in (x, y, w, h)],
    }


def _link_pictures(rng: Generator, folder: Path, sizes: list[Size]) -> None:
    def pooled(size: Size, number: int) -> Path:
        return pool / "{}x{}_{}.jpg".format(*size, number % _POOL_PER_SIZE)

    (pool := folder.parent / "pool").mkdir()
    folder.mkdir()
    for size in _SHARE_BY_SIZE_WH:
        for number in range(_POOL_PER_SIZE):
            _picture(rng, *size).save(pooled(size, number), quality=93)
    for image_id, size in enumerate(sizes, 1):
        (folder / f"{image_id:012}.jpg").hardlink_to(pooled(size, image_id))


def _picture(rng: Generator, width: int, height: int) -> Image.Image:
    total = np.zeros((height, width, 3))
    for cell, weight in ((96, 0.5), (16, 0.3), (2, 0.2)):
        coarse = rng.integers(0, 256, (height // cell + 2, width // cell + 2, 3), dtype=np.uint8)
        smooth = Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)
        total += weight * np.asarray(smooth)
    return Image.fromarray(total.astype(np.uint8))


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[2] not in _IMAGE_COUNTS:
        sys.exit(__doc__)
    write_dataset(Path(sys.argv[1]), sys.argv[2])

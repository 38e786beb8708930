"""Write the scenes in the COCO layout, with polygons and RLE traced from the drawn shapes."""

import json
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

from .drawing import Points, flat
from .figures import CATEGORIES
from .scenes import compose
from .stage import OVERSAMPLE, Stage, Thing

_HALF = 127.5
_OUTWARD = np.array([1, 1j, -1, -1j])
_TOLERANCE = 0.35  # Pixels by which a polygon may stray from the traced outline.
_SMALLEST_HOLE = 30  # Square pixels. Smaller holes are filled, to keep the object a polygon.
_SPLITS = {"train": 48, "val": 12}
CATEGORY_IDS = {name: number for number, name in enumerate(CATEGORIES, 1)}
HEADER: dict[str, Any] = {
    "info": {"description": "Synthetic demo scenes, drawn by Anchorscope", "version": "1.0"},
    "licenses": [
        {"id": 1, "name": "CC0 1.0", "url": "https://creativecommons.org/publicdomain/zero/1.0/"}
    ],
    "categories": [
        {"id": number, "name": name, "supercategory": CATEGORIES[name].supercategory}
        for name, number in CATEGORY_IDS.items()
    ],
}


def write_scenes(folder: Path) -> None:
    """Draw the scenes, and write their JPEGs and instances into an empty folder."""
    scenes = enumerate(compose(sum(_SPLITS.values())), 1)
    annotation_ids = count(1)
    (folder / "annotations").mkdir()
    for split, size in _SPLITS.items():
        (folder / split).mkdir()
        images, annotations = [], []
        for image_id, stage in islice(scenes, size):
            name = f"{image_id:06}.jpg"
            # Chroma subsampling would smear the edges of flat colours.
            stage.render().save(folder / split / name, quality=90, subsampling=0)
            width, height = stage.size_wh
            images.append(
                {"id": image_id, "file_name": name, "width": width, "height": height, "license": 1}
            )
            annotations += [
                {"id": next(annotation_ids), "image_id": image_id, **_annotate(stage, thing)}
                for thing in stage.things
            ]
        text = json.dumps({**HEADER, "images": images, "annotations": annotations})
        (folder / "annotations" / f"instances_{split}.json").write_bytes(text.encode())


def _annotate(stage: Stage, thing: Thing) -> dict[str, Any]:
    """Annotate the whole figure, hidden parts included, so that masks overlap."""
    parts = [part for member in thing.members for part in member]
    shapes = [stage.to_pixels(shape) for role, shape in parts if role != "thread"]
    crowd = len(thing.members) > 1
    return {
        "category_id": CATEGORY_IDS[thing.category],
        "iscrowd": int(crowd),
        **segment(shapes, stage.size_wh, crowd),
    }


def segment(shapes: list[Points], size_wh: tuple[int, int], crowd: bool) -> dict[str, Any]:
    """Give the `segmentation`, `area` and `bbox` of the union of `shapes`.

    Crowds become uncompressed RLE. Objects with a hole, which polygons cannot express, become
    compressed RLE. The rest become one polygon for each connected part.
    """
    width, height = size_wh
    coverage, left, top = _rasterise(shapes)
    outlines = [] if crowd else _trace(coverage)
    areas = [np.vdot(loop[:-1] - loop[0], loop[1:] - loop[0]).imag / 2 for loop in outlines]
    segmentation: Any
    if crowd or min(areas) < -_SMALLEST_HOLE:
        mask = np.zeros((height, width), np.uint8, order="F")
        rows, columns = np.nonzero(coverage > _HALF)
        mask[rows + top, columns + left] = 1
        rle = coco_mask.encode(mask)
        counts = _run_lengths(mask) if crowd else rle["counts"].decode()
        segmentation = {"size": [height, width], "counts": counts}
    else:
        parts = [_simplify(loop) for loop, area in zip(outlines, areas, strict=True) if area > 1]
        segmentation = [flat((p + complex(left, top)).round(2)) for p in parts if len(p) >= 3]
        rle = coco_mask.merge(coco_mask.frPyObjects(segmentation, height, width))
    return {
        "segmentation": segmentation,
        "area": float(coco_mask.area(rle)),
        "bbox": coco_mask.toBbox(rle).tolist(),
    }


def _rasterise(shapes: list[Points]) -> tuple[NDArray[np.uint8], int, int]:
    """Give the coverage, 0 to 255, of a window with an empty border, and its left and top."""
    points = np.concatenate(shapes)
    left, top = int(points.real.min()) - 2, int(points.imag.min()) - 2
    width, height = int(points.real.max()) + 3 - left, int(points.imag.max()) + 3 - top
    window = Image.new("L", (width * OVERSAMPLE, height * OVERSAMPLE))
    pen = ImageDraw.Draw(window)
    for shape in shapes:
        pen.polygon(flat((shape - complex(left, top)) * OVERSAMPLE), 255)
    return np.asarray(window.reduce(OVERSAMPLE)), left, top


def _trace(coverage: NDArray[np.uint8]) -> list[Points]:
    """Follow the half-coverage contours. Outer ones have positive area, holes negative."""
    width = coverage.shape[1]
    level = coverage.ravel()
    inside = level > _HALF
    steps = np.array([1, width, -1, -width])

    # An edge is an inside pixel and the side of it that faces out, numbered 4 * pixel + side.
    across, down = (np.flatnonzero(inside[:-step] != inside[step:]) for step in (1, width))
    exposed = [
        across[inside[across]],
        down[inside[down]],
        across[~inside[across]] + 1,
        down[~inside[down]] + width,
    ]
    edges = np.sort(np.concatenate([4 * pixels + side for side, pixels in enumerate(exposed)]))
    pixel, side = np.divmod(edges, 4)
    ahead = pixel + steps[(side + 1) % 4]
    diagonal = ahead + steps[side]
    following = np.select(
        [inside[diagonal], inside[ahead]],
        [4 * diagonal + (side - 1) % 4, 4 * ahead + side],
        4 * pixel + (side + 1) % 4,
    )
    reach = (level[pixel] - _HALF) / (level[pixel] - level[pixel + steps[side]])
    points = pixel % width + 0.5 + 1j * (pixel // width + 0.5) + reach * _OUTWARD[side]

    unvisited = dict(enumerate(np.searchsorted(edges, following).tolist()))
    loops = []
    while unvisited:
        edge, loop = next(iter(unvisited)), []
        while edge in unvisited:
            loop.append(edge)
            edge = unvisited.pop(edge)
        loops.append(points[loop])
    return loops


def _simplify(loop: Points) -> Points:
    """Douglas-Peucker, splitting every chord that strays too far at once."""
    keep = np.zeros(len(loop), bool)
    keep[[0, np.abs(loop - loop[0]).argmax()]] = True
    while True:
        corners, chord_of = np.flatnonzero(keep), keep.cumsum() - 1
        start = loop[corners]
        chord = (np.append(start[1:], start[0]) - start)[chord_of]
        offset = loop - start[chord_of]
        error = np.abs(offset - (offset / chord).real.clip(0, 1) * chord)
        worst = (error > _TOLERANCE) & (error == np.maximum.reduceat(error, corners)[chord_of])
        if not worst.any():
            return start
        keep |= worst


def _run_lengths(mask: NDArray[np.uint8]) -> list[int]:
    """Lengths of alternating runs down the columns, the first being of zeros."""
    changes = np.flatnonzero(np.diff(mask.ravel(order="F").astype(bool), prepend=False))
    lengths: list[int] = np.diff(changes, prepend=0, append=mask.size).tolist()
    return lengths

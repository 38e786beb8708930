"""Tiles against SAHI's slicing."""

import numpy as np
import pytest
from PIL import Image

from conformance.augmentation.cases import record
from tests.anchors.augmentation.comparison import assert_same_tiles

slicing, coco = (pytest.importorskip(f"sahi.{name}") for name in ("slicing", "utils.coco"))


def sliced(seed):
    """Return an image's size, a tiling and boxes, with each tile's window and rows."""
    rng = np.random.default_rng(seed)
    size, overlap = int(rng.choice([64, 100, 333])), float(rng.choice([0, 0.2, 0.29, 0.5]))
    tiling = {"size": size, "overlap": overlap, "min_visible": float(rng.choice([0, 0.1, 0.5, 1]))}
    # Some images end exactly where a tile does.
    sides = [size // 2, size, 2 * size - int(overlap * size), *rng.integers(size, 4 * size, 3)]
    size_wh = rng.choice(sides, 2)
    starts = rng.integers(-10, size_wh, (20, 2))
    boxes = np.hstack([starts, np.ceil(size ** rng.uniform(0, 1.1, (20, 2)))]).astype(int).tolist()
    found = slicing.slice_image(
        Image.new("RGB", size_wh.tolist()),
        [coco.CocoAnnotation(bbox=box, category_id=k) for k, box in enumerate(boxes)],
        slice_height=size,
        slice_width=size,
        overlap_height_ratio=overlap,
        overlap_width_ratio=overlap,
        min_area_ratio=tiling["min_visible"],
    )
    tiles = [
        [[x, y, x + own.width, y + own.height], [[a.category_id, *a.bbox] for a in own.annotations]]
        for (x, y), own in zip(found.starting_pixels, found.coco_images, strict=True)
    ]
    return {"size": size_wh.tolist(), "tiling": tiling, "boxes": boxes, "tiles": tiles}


def test_the_same_windows_and_boxes():
    images = [sliced(seed) for seed in range(300)]
    record("sahi", images=images[:40])
    for image in images:
        assert_same_tiles(image)

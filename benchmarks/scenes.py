"""Generated photos with many small objects, in COCO's format, and a detector's results on them."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

_CATEGORIES = 5
_CORNERS = 12  # of a mask's polygon


def photo(size_wh: tuple[int, int], seed: int = 0) -> Image.Image:
    """Smooth colours under a sensor's noise, which compress about as a photo does."""
    dice = np.random.default_rng(seed)
    coarse = dice.integers(0, 240, (size_wh[1] // 32, size_wh[0] // 32, 3), np.uint8)
    smooth = np.asarray(Image.fromarray(coarse).resize(size_wh, Image.Resampling.BILINEAR))
    return Image.fromarray(smooth + dice.integers(0, 8, smooth.shape, np.uint8))


def write_labels(
    folder: Path, names: Sequence[str], size_wh: tuple[int, int], objects: int, longest: int
) -> None:
    """Write `instances.json`, and `results.json` with two predictions near each object.

    Each image has that many `objects`, with round masks and sides of up to `longest` pixels.
    """
    dice, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, _CORNERS, endpoint=False)
    circle = (np.stack([np.cos(angles), np.sin(angles)], axis=1) + 1) / 2
    images, results = [], []
    annotations: list[dict[str, object]] = []
    for image, name in enumerate(names, 1):
        images.append({"id": image, "file_name": name, "width": size_wh[0], "height": size_wh[1]})
        sides = dice.uniform(longest / 4, longest, (objects, 2))
        for box in np.hstack([dice.random((objects, 2)) * (size_wh - sides), sides]).round(2):
            own = {"image_id": image, "category_id": int(dice.integers(_CATEGORIES)) + 1}
            outline = (box[:2] + circle * box[2:]).round(2).ravel().tolist()
            shape = {"bbox": box.tolist(), "segmentation": [outline]}
            annotations.append({"id": len(annotations) + 1, **own, **shape})
            for near in (box + dice.normal(0, longest / 40, (2, 4))).round(2).tolist():
                results.append({**own, "bbox": near, "score": round(dice.random(), 4)})
    categories = [{"id": k, "name": f"class {k}"} for k in range(1, _CATEGORIES + 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "instances.json").write_text(json.dumps(document))
    (folder / "results.json").write_text(json.dumps(results))

"""The datasets on which augmentation is compared. Each object has a class of its own."""

import json
import math
import random

import numpy as np
from PIL import Image

IMAGES = 48
_SIZES = [(640, 480), (333, 500), (500, 500), (1000, 280), (427, 640), (777, 583)]
_SHORT_SIDES = [(1, 2), (2, 4), (4, 16), (16, 200)]  # in pixels, when the long side is 640
BANDS = [
    f"{least} to {most} px, {place}"
    for least, most in _SHORT_SIDES
    for place in ("at the edge", "near the edge", "inside")
]


def _box(rng, size_wh, band):
    (least, most), place = _SHORT_SIDES[band // 3], band % 3
    short = least * (most / least) ** rng.random() * max(size_wh) / 640
    sides = [short, short * (1 + 2 * rng.random() if rng.random() < 0.9 else 90)]
    sides = sides[:: 1 if rng.random() < 0.5 else -1]
    sides = [min(side, 0.9 * whole) for side, whole in zip(sides, size_wh, strict=True)]
    shares = [0.25 + rng.random() / 2 for _ in "xy"]
    if place < 2:
        margin = place * (0.02 + 0.08 * rng.random())
        shares[rng.random() < 0.5] = margin if rng.random() < 0.5 else 1 - margin
    start = [share * (whole - side) for share, whole, side in zip(shares, size_wh, sides)]  # noqa: B905
    return [math.floor(value * 64) / 64 for value in (*start, *sides)]


def _outline(rng, x, y, w, h):
    """A star that touches every side of its box."""
    turn = rng.random()
    points = np.array(
        [
            np.multiply([math.cos(angle), math.sin(angle)], 0.2 + rng.random())
            for angle in turn + np.arange(7) * 2 * math.pi / 7
        ]
    )
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    return (np.round((points * [w, h] + [x, y]) * 64) / 64).ravel().tolist()


def scenes():
    """Return each image's size and objects. Every eighth has none, and some have only one."""
    rng, images = random.Random(0), []
    for number in range(IMAGES):
        size_wh = _SIZES[number // 2 % len(_SIZES)]
        bands = {7: [], 3: [9 + number % 3], 5: [9, 10, 11]}.get(number % 8, range(len(BANDS)))
        boxes = [(band, _box(rng, size_wh, band)) for band in bands]
        images.append((size_wh, [(band, box, _outline(rng, *box)) for band, box in boxes]))
    return images


def object_bands():
    """Return each class's index in `BANDS`."""
    return np.array([band for _, objects in scenes() for band, *_ in objects])


def class_names():
    return [str(number) for number in range(len(object_bands()))]


def write_scenes(root, kind):
    """Write them as "yolo" boxes, as "yolo-polygons", or as "coco" or "coco-polygons".

    COCO's also have crowds.
    """
    for name in ("images", "labels"):
        (root / name).mkdir(parents=True)
    images, annotations, first = [], [], 0
    for number, ((width, height), objects) in enumerate(scenes()):
        Image.new("L", (width, height)).save(root / f"images/{number:02}.jpg")
        images.append(
            {"id": number, "file_name": f"{number:02}.jpg", "width": width, "height": height}
        )
        lines = []
        for own, (_, (x, y, w, h), outline) in enumerate(objects, first):
            values = outline if kind == "yolo-polygons" else [x + w / 2, y + h / 2, w, h]
            shares = np.reshape(values, (-1, 2)) / [width, height]
            lines.append(" ".join(map(str, [own, *shares.ravel().round(8)])))
            # Every fourth outline is in two parts.
            parts = [outline] if own % 4 else [outline[:6], outline[8:]]
            record = {"image_id": number, "category_id": own, "bbox": [x, y, w, h], "iscrowd": 0}
            annotations.append(record | {"area": w * h, "segmentation": parts})
        if number % 16 == 3:
            x, y, w, h = width // 8, height // 8, width // 2, height // 2
            crowd = {"bbox": [x, y, w, h], "segmentation": [[x, y, x + w, y, x, y + h]]}
            annotations.append(annotations[-1] | crowd | {"iscrowd": 1})
        first += len(objects)
        if kind.startswith("yolo"):
            (root / f"labels/{number:02}.txt").write_text("\n".join(lines))
    if kind.startswith("yolo"):
        (root / "data.yaml").write_text(f"train: images\nval: images\nnames: {class_names()}\n")
        return root
    for each in annotations * (kind == "coco"):
        del each["segmentation"]
    document = {
        "images": images,
        "annotations": [each | {"id": k} for k, each in enumerate(annotations, 1)],
        "categories": [{"id": int(name), "name": name} for name in class_names()],
    }
    (root / "instances.json").write_text(json.dumps(document))
    return root

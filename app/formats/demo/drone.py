"""Write aerial pictures in the YOLO layout, with two made-up runs' predictions for `val`."""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from .aerial import CLASSES, Box, Town

PREDICTIONS = "predictions.json"
# The file of each run, and the imgsz that it imitates.
_RUNS = {PREDICTIONS: 640, "predictions-960.json": 960}
# Each flight's image size, and the metres of ground across it. The sizes are VisDrone's.
_FLIGHTS = (((1920, 1080), 115), ((1400, 1050), 75), ((2000, 1500), 140), ((1360, 765), 55))
_SPLITS = {"train": 12, "val": 4}


def write_drone(folder: Path) -> None:
    """Draw the pictures, and write them with their labels into an empty folder."""
    config = "".join(f"{split}: images/{split}\n" for split in _SPLITS)
    (folder / "data.yaml").write_bytes(f"{config}names: [{', '.join(CLASSES)}]\n".encode())
    runs: dict[str, list[dict[str, Any]]] = {name: [] for name in _RUNS}
    splits = [split for split, size in _SPLITS.items() for _ in range(size)]
    for number, split in enumerate(splits):
        rng, stem = Random(number), f"{number + 1:04}"
        (width, height), span = _FLIGHTS[number % len(_FLIGHTS)]
        picture, labels = Town((width, height), span * rng.uniform(0.9, 1.1), rng).render()
        lines = [
            f"{CLASSES.index(name)} {(x0 + x1) / 2 / width:.6f} {(y0 + y1) / 2 / height:.6f} "
            f"{(x1 - x0) / width:.6f} {(y1 - y0) / height:.6f}\n"
            for name, (x0, y0, x1, y1) in labels
        ]
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True, exist_ok=True)
        picture.save(folder / "images" / split / f"{stem}.jpg", quality=90, subsampling=0)
        (folder / "labels" / split / f"{stem}.txt").write_bytes("".join(lines).encode())
        for name, imgsz in _RUNS.items() if split == "val" else ():
            runs[name] += _predict(f"{stem}.jpg", labels, imgsz / width, rng)
    for name, predictions in runs.items():
        (folder / name).write_bytes(json.dumps(predictions).encode())


def _predict(
    file_name: str, labels: list[tuple[str, Box]], scale: float, rng: Random
) -> Iterator[dict[str, Any]]:
    """Imitate a model that sees the image at `scale`: it finds half of the 4 px objects."""
    for name, (x0, y0, x1, y1) in labels:
        skill = 1 / (1 + (4 / (min(x1 - x0, y1 - y0) * scale)) ** 3)
        if rng.random() < skill:
            x, y = (edge + rng.gauss(0, 0.35 / scale) for edge in (x0, y0))
            yield {
                "file_name": file_name,
                "category_name": "car" if name == "van" and rng.random() < 0.3 else name,
                "bbox": [round(value, 1) for value in (x, y, x1 - x0, y1 - y0)],
                "score": round(skill * rng.uniform(0.6, 1), 3),
            }

"""Copy the scenes as a project would have them: with faults, attributes and two runs on `val`.

No small object is added, removed or changed, since the manual gives the figures of their audit.
"""

import json
import shutil
from collections.abc import Iterator
from math import sqrt
from pathlib import Path
from random import Random
from typing import Any, TypeAlias

from .coco import CATEGORY_IDS, HEADER
from .scenes import conditions

Record: TypeAlias = dict[str, Any]

_SMALL = 32**2  # COCO's limit, in square pixels
_FIRST_OF_VAL = 33
_COPIES = {61: ("train", 17), 62: ("val", 20), 63: ("val", 5)}  # each one's split and original
_CAPITAL_CAR = len(CATEGORY_IDS) + 1
_MISTAKEN = {"bus": "car", "lighthouse": "house", "kite": "bird"}  # by the runs, now and then
# For each run: the side in pixels at which it finds half of the objects, its boxes' error as a
# share of their size, and the share of the objects that it still finds under some conditions.
_RUNS = {
    "baseline": (16, 0.034, {"night": 0.45, "dusk": 0.85}),
    "new": (8, 0.026, {"bicycle": 0.6}),
}


def write_planted(folder: Path, scenes: Path) -> None:
    """Fill an empty folder from the one that `write_scenes` has filled."""
    images, objects = [], []
    for file in sorted(scenes.glob("annotations/*.json")):
        document = json.loads(file.read_bytes())
        images += [image | conditions(image["id"] - 1) for image in document["images"]]
        objects += document["annotations"]
    files = {int(file.stem): file for file in scenes.glob("*/*.jpg")}
    splits = {number: "train" if number < _FIRST_OF_VAL else "val" for number in files}
    labels = _with_faults(objects)
    for number, (split, original) in _COPIES.items():
        files[number], splits[number] = files[original], split
        images.append(images[original - 1] | {"id": number, "file_name": f"{number:06}.jpg"})
        copied = [own | {"image_id": number} for own in objects if own["image_id"] == original]
        objects += copied
        labels += [own | {"id": own["id"] + 2000} for own in copied if own["area"] >= _SMALL]

    car = {"id": _CAPITAL_CAR, "name": "Car", "supercategory": "vehicle"}
    header = HEADER | {"categories": [*HEADER["categories"], car]}
    for split in ("train", "val"):
        (folder / split).mkdir()
        listed = [image for image in images if splits[image["id"]] == split]
        for image in listed:
            shutil.copyfile(files[image["id"]], folder / split / image["file_name"])
        annotations = [label for label in labels if splits[label["image_id"]] == split]
        document = header | {"images": listed, "annotations": annotations}
        _write(folder / "annotations" / f"instances_{split}.json", document)
    val = [image for image in images if splits[image["id"]] == "val"]
    for name in _RUNS:
        predictions = [each for image in val for each in _predict(name, image, objects)]
        _write(folder / "runs" / f"{name}.json", predictions)


def _write(file: Path, document: object) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(json.dumps(document).encode())


def _with_faults(objects: list[Record]) -> list[Record]:
    """Copy the annotations, and plant faults in some that are large enough to see."""
    labels = [dict(own) for own in objects]
    unspoilt = [own for own in labels if own["area"] > 2 * _SMALL and not own["iscrowd"]]
    Random(0).shuffle(unspoilt)

    def pick(category: str, in_val: bool) -> Record:
        wanted = (CATEGORY_IDS[category], in_val)
        label = next(
            own
            for own in unspoilt
            if (own["category_id"], own["image_id"] >= _FIRST_OF_VAL) == wanted
        )
        unspoilt.remove(label)
        return label

    # The checks find these.
    for category in ("house", "sailboat", "balloon"):
        label = pick(category, in_val=False)
        labels.append(label | {"id": label["id"] + 1000})
    for _ in range(3):
        pick("car", in_val=False)["category_id"] = _CAPITAL_CAR
    for category in ("tree", "bus"):
        label = pick(category, in_val=False)
        x, y, width, height = label["bbox"]
        label["bbox"] = [x + width // 3, y, width, height]

    # Only a run shows these.
    for right, wrong in (("sailboat", "house"), ("balloon", "kite"), ("car", "bus")):
        pick(right, in_val=True)["category_id"] = CATEGORY_IDS[wrong]
    for category in ("sailboat", "car", "balloon"):
        labels.remove(pick(category, in_val=True))
    for category in ("house", "balloon"):
        label = pick(category, in_val=True)
        x, y, width, height = label["bbox"]
        label["bbox"] = [x, y, width, height // 2.5]
        del label["segmentation"]
    return labels


def _predict(run: str, image: Record, objects: list[Record]) -> Iterator[Record]:
    """Imitate a detector that sees the objects as they are drawn, whatever their labels say."""
    rng, (half_side, usual_error, weaknesses) = Random(f"{run} {image['id']}"), _RUNS[run]

    def prediction(name: str, box: list[float], error: float, score: float) -> Record:
        moved = [value + rng.gauss(0, error * box[2 + k % 2] + 0.2) for k, value in enumerate(box)]
        return {
            "image_id": image["id"],
            "category_id": CATEGORY_IDS[name],
            "bbox": [round(max(value, 1), 1) for value in moved],
            "score": round(score, 3),
        }

    for own in objects:
        if own["image_id"] != image["id"] or own["iscrowd"]:
            continue
        name, box = list(CATEGORY_IDS)[own["category_id"] - 1], own["bbox"]
        skill = weaknesses.get(image["light"], 1) * weaknesses.get(name, 1)
        skill /= 1 + (half_side / sqrt(box[2] * box[3])) ** 3
        if rng.random() > skill:
            continue
        if name in _MISTAKEN and rng.random() < 0.25:
            yield prediction(_MISTAKEN[name], box, usual_error, rng.uniform(0.3, 0.5))
            continue
        yield prediction(name, box, usual_error, skill * rng.uniform(0.75, 0.99))
        if rng.random() < 0.05:  # a second box, which NMS has let through
            yield prediction(name, box, 0.12, rng.uniform(0.1, 0.45))
    if rng.random() < 0.6:  # a cloud
        cloud = [rng.uniform(0, image["width"] - 30), rng.uniform(10, 90), 26, 14]
        yield prediction("bird", cloud, 0.1, rng.uniform(0.05, 0.45))

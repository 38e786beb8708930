"""Planted label faults that are found in the same number of reviews, by us and by cleanlab.

A review is one look at a label or a box, and there are as many reviews as faults. ObjectLab ranks
images, so it is also compared by images. It has no test for spurious labels, so one round plants
none. The scores were tuned on seeds 0 to 19.

    python -m benchmarks.label_issues MNIST PROBABILITIES.npy INSTANCES.json DETECTIONS.json
"""

import json
import shutil
import struct
import sys
import tempfile
import warnings
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
from cleanlab import Datalab
from cleanlab.object_detection import rank as objectlab
from cleanlab.rank import get_label_quality_scores

import anchorscope
from anchorscope.similarity.embeddings import embeddings

from .targets import at_least

SEEDS = range(1000, 1020)
CHANGED = 200  # labels of MNIST
KINDS = ("wrong-class", "missing-label", "bad-box", "spurious-label")
Record = dict[str, Any]


def digits(mnist: Path, results: Path, folder: Path) -> bool:
    true = anchorscope.open(mnist).index.item_categories
    probabilities = np.load(results)
    [images] = mnist.glob("t10k-images*")
    shutil.copyfile(images, folder / images.name)
    vectors = np.array(embeddings(anchorscope.open(mnist).workspace, "image").vectors)
    found: dict[str, list[int]] = {}
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        labels, changed = true.copy(), random.choice(len(true), CHANGED, replace=False)
        labels[changed] = (labels[changed] + random.integers(1, 10, CHANGED)) % 10
        header = struct.pack(">II", 2049, len(labels))
        (folder / "t10k-labels-idx1-ubyte").write_bytes(header + labels.astype("u1").tobytes())
        orders = {"cleanlab": np.argsort(get_label_quality_scores(labels, probabilities))}
        runs: dict[str, Path | None] = {"run": results}
        if seed in SEEDS[:5]:  # these take longer
            runs["neighbours"] = None
            lab = Datalab({"label": labels}, label_name="label", verbosity=0)
            lab.find_issues(features=vectors, issue_types={"label": {}})
            orders["Datalab"] = np.argsort(lab.get_issues("label")["label_score"].to_numpy())
        for name, run in runs.items():
            data = anchorscope.open(folder, predictions=run)
            ids = anchorscope.label_issues(data)["item_id"].to_pylist()
            orders[name] = np.array(data.index.item_rows(ids))
        for name, order in orders.items():
            found.setdefault(name, []).append(int(np.isin(order[:CHANGED], changed).sum()))
    mean = {name: float(np.mean(own)) for name, own in found.items()}
    return all(
        [
            at_least("MNIST with a run, beside cleanlab", mean["run"], mean["cleanlab"]),
            at_least("MNIST by neighbours, beside Datalab", mean["neighbours"], mean["Datalab"]),
            at_least("MNIST by neighbours, the worst seed", min(found["neighbours"]), 160),
        ]
    )


def plant(coco: Record, kinds: Sequence[str], seed: int) -> tuple[Record, list[Record]]:
    """Return a copy with a fault of each of `kinds`, and the objects as they were."""
    coco, random = deepcopy(coco), np.random.default_rng(seed)
    objects, images = coco["annotations"], coco["images"]
    chosen = random.permutation([k for k, own in enumerate(objects) if not own["iscrowd"]])
    faults = []
    for kind, own in zip(kinds, [objects[k] for k in chosen], strict=False):
        x, y, w, h = own["bbox"]
        if kind == "spurious-label":  # a copy of it, anywhere in any image
            image = images[random.integers(len(images))]
            size = np.array([image["width"], image["height"]])
            sides = np.minimum([w, h], size)
            box = [*(random.random(2) * (size - sides)).tolist(), *sides.tolist()]
            objects.append(own := own | {"id": -own["id"], "image_id": image["id"], "bbox": box})
        faults.append(own | {"kind": kind})
        if kind == "wrong-class":
            others = [each["id"] for each in coco["categories"] if each["id"] != own["category_id"]]
            own["category_id"] = int(random.choice(others))
        elif kind == "missing-label":
            objects.remove(own)
        elif kind == "bad-box":
            dx, dy = (random.uniform(0.15, 0.4, 2) * random.choice([-1, 1], 2)).tolist()
            own["bbox"] = [x + dx * w, y + dy * h, w, h]
    return coco, faults


def corners(box: Sequence[float]) -> list[float]:
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]]


def iou(one: Sequence[float], other: Sequence[float]) -> float:
    a, b = np.array(corners(one)), np.array(corners(other))
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return float(shared / (one[2] * one[3] + other[2] * other[3] - shared))


def shown(fault: Record, review: Record) -> bool:
    """A review shows a fault if it is of its object, or of a box where the object really is."""
    if review["item_id"] != str(fault["image_id"]):
        return False
    if review["object_id"] is not None:
        return bool(review["object_id"] == str(fault["id"]))
    return fault["kind"] != "spurious-label" and iou(review["bbox"], fault["bbox"]) >= 0.5


def by_objectlab(coco: Record, detections: list[Record]) -> tuple[list[Record], list[str]]:
    """Return its boxes and its images, the worst first."""
    classes = {own["id"]: k for k, own in enumerate(coco["categories"])}
    labels, predictions = [], []
    objects: list[list[Record]] = []
    boxes: list[list[Record]] = []
    for image in coco["images"]:
        own = [a for a in coco["annotations"] if a["image_id"] == image["id"]]
        said = [d for d in detections if d["image_id"] == image["id"]]
        said.sort(key=lambda d: classes[d["category_id"]])
        labels.append(
            {
                "bboxes": np.array([corners(a["bbox"]) for a in own]).reshape(-1, 4),
                "labels": np.array([classes[a["category_id"]] for a in own], int),
            }
        )
        predictions.append(np.empty(len(classes), object))
        for key, k in classes.items():
            rows = [[*corners(d["bbox"]), d["score"]] for d in said if d["category_id"] == key]
            predictions[-1][k] = np.array(rows).reshape(-1, 5)
        item = {"item_id": str(image["id"])}
        objects.append([item | {"object_id": str(a["id"])} for a in own])
        boxes.append([item | {"object_id": None, "bbox": d["bbox"]} for d in said])

    given = {"labels": labels, "predictions": predictions}
    of_objects = map(
        np.minimum,
        objectlab.compute_swap_box_scores(**given),
        objectlab.compute_badloc_box_scores(**given),
    )
    scores = np.concatenate([*of_objects, *objectlab.compute_overlooked_box_scores(**given)])
    reviews = [review for image in objects + boxes for review in image]
    assert len(scores) == len(reviews)
    images = np.argsort(objectlab.get_label_quality_scores(labels, predictions, verbose=False))
    return [reviews[k] for k in np.argsort(scores)], [str(coco["images"][k]["id"]) for k in images]


def objects(instances: Path, results: Path, folder: Path) -> bool:
    original, detections = (json.loads(file.read_text()) for file in (instances, results))
    holds = True
    for title, kinds in (("4 kinds", KINDS * 6), ("no spurious labels", KINDS[:3] * 8)):
        counts = []
        for seed in SEEDS:
            coco, faults = plant(original, kinds, seed)
            (file := folder / f"{len(kinds)}-{kinds[3]}-{seed}.json").write_text(json.dumps(coco))
            ours = anchorscope.label_issues(anchorscope.open(file, predictions=results)).to_pylist()
            theirs, their_images = by_objectlab(coco, detections)
            our_images = list(dict.fromkeys(review["item_id"] for review in ours))
            faulty = {str(fault["image_id"]) for fault in faults}
            counts.append(
                [
                    sum(any(shown(fault, own) for own in order[: len(faults)]) for fault in faults)
                    for order in (ours, theirs)
                ]
                + [len(faulty & set(own[: len(faulty)])) for own in (our_images, their_images)]
            )
        boxes, their_boxes, images, theirs_by_image = np.mean(counts, axis=0)
        holds &= at_least(f"{len(kinds)} faults, {title}: by box", boxes, their_boxes)
        holds &= at_least(f"{len(kinds)} faults, {title}: by image", images, theirs_by_image)
    return holds


def main(mnist: str, probabilities: str, instances: str, detections: str) -> bool:
    warnings.simplefilter("ignore")  # cleanlab's, about images without boxes
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        of_objects = objects(Path(instances), Path(detections), Path(one))
        return digits(Path(mnist), Path(probabilities), Path(other)) and of_objects


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))

"""The peak memory of an evaluation with many categories, from opening the files to the mAP.

The data is generated: one set with 10,000 categories, and one of LVIS val's shape with the 300
predictions for each image that its benchmark takes.

    python -m benchmarks.many_categories
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from .processes import measure
from .targets import at_most

_WORK = """
data = anchorscope.open(sys.argv[1] + "/instances.json", predictions=sys.argv[1] + "/results.json")
result = anchorscope.evaluate(data)
objects = result.true_positives + result.missed
"""


@dataclass(frozen=True)
class Shape:
    categories: int
    images: int
    objects: int  # in each image
    predictions: int  # for each image
    federated: bool
    most_megabytes: int


SHAPES = (Shape(10_000, 5_000, 7, 100, False, 1000), Shape(1_203, 20_000, 12, 300, True, 2000))


def _write(folder: Path, shape: Shape) -> None:
    """Each object has three near predictions, and the rest are noise with low scores."""
    random, near = np.random.default_rng(0), 3 * shape.objects
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    with (folder / "results.json").open("w") as results:
        for image in range(1, shape.images + 1):
            images.append({"id": image, "file_name": f"{image}.jpg", "width": 640, "height": 480})
            kinds = random.integers(1, shape.categories + 1, shape.predictions)
            boxes = random.uniform(10, 240, (shape.predictions, 4))
            if shape.federated:
                images[-1] |= {"neg_category_ids": kinds[-10:].tolist()}
            for kind, box in zip(kinds[: shape.objects].tolist(), boxes.round(2), strict=False):
                own = {"image_id": image, "category_id": kind, "bbox": box.tolist()}
                annotations.append({"id": len(annotations) + 1, **own})
            kinds[:near] = np.tile(kinds[: shape.objects], 3)
            boxes[:near] = np.tile(boxes[: shape.objects], (3, 1)) + random.normal(0, 3, (near, 4))
            scores = random.random(shape.predictions) / np.where(np.arange(len(kinds)) < near, 1, 5)
            columns = kinds.tolist(), boxes.round(2).tolist(), scores.round(4).tolist()
            listed = [
                {"image_id": image, "category_id": kind, "bbox": box, "score": score}
                for kind, box, score in zip(*columns, strict=True)
            ]
            results.write(("[" if image == 1 else ", ") + json.dumps(listed)[1:-1])
        results.write("]")
    categories = [{"id": k, "name": f"class {k}"} for k in range(1, shape.categories + 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "instances.json").write_text(json.dumps(document))


def _holds(shape: Shape) -> bool:
    with TemporaryDirectory() as folder, TemporaryDirectory() as home:
        _write(Path(folder), shape)
        seconds, mebibytes, objects = measure(_WORK, Path(folder), home, "import anchorscope")
    what = (
        f"{shape.categories:,} categories, {objects:,} objects and "
        f"{shape.images * shape.predictions:,} predictions in {seconds:.1f} s, MB"
    )
    return at_most(what, mebibytes * 2**20 / 1e6, shape.most_megabytes)


def main() -> bool:
    return all(list(map(_holds, SHAPES)))


if __name__ == "__main__":
    sys.exit(not main())

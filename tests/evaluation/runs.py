"""Random ground truth, and runs on it that make every kind of error."""

import numpy as np

from tests.samples import write_boxes

NAMES = ("ant", "bee", "cow")


def random_images(rng, count=30, crowds=True):
    """Each image's objects, for `write_boxes`. The first has each category, in order."""

    def box():
        return [
            *rng.uniform(0, 300, 2).round(1).tolist(),
            *rng.uniform(12, 160, 2).round(1).tolist(),
        ]

    def entry():
        return str(rng.choice(NAMES)), box(), {"iscrowd": int(crowds and rng.random() < 0.06)}

    others = [[entry() for _ in range(rng.integers(0, 7))] for _ in range(count - 1)]
    return [[(name, box(), {}) for name in NAMES], *others]


def random_run(rng, images, looseness=0.1):
    """COCO's results: up to three tries at each object, and two boxes at random in each image."""
    results = []
    for image_id, entries in enumerate(images, 1):
        tries = [(name, box) for name, box, _ in entries for _ in range(rng.integers(0, 4))]
        for name, box in tries + [("ant", rng.uniform(10, 300, 4)) for _ in range(2)]:
            moved = abs(box + rng.normal(0, looseness, 4) * np.tile(box[2:], 2))
            category = NAMES.index(name) if rng.random() < 0.8 else int(rng.integers(3))
            own = {"category_id": category, "bbox": moved.tolist(), "score": rng.random()}
            results.append({"image_id": image_id} | own)
    return results


def two_runs(folder, seed, **options):
    """Return the annotation file, and a looser and a tighter run on it."""
    rng = np.random.default_rng(seed)
    images = random_images(rng, **options)
    runs = {"old": random_run(rng, images, 0.14), "new": random_run(rng, images, 0.07)}
    return write_boxes(folder, images) / "instances.json", runs

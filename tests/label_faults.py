"""Cows and horses that a model finds exactly, with one fault of each kind in their labels."""

import json

from PIL import Image

import anchorscope
from tests.samples import write_results

BOX = [20, 20, 60, 60]


def with_faults(folder, count=40):
    """Image k has object k: a cow if k is even. Images 0 to 3 have the faults."""
    objects = [{"id": k, "image_id": k, "category_id": k % 2, "bbox": BOX} for k in range(count)]
    objects[0]["category_id"] = 1
    objects[2]["bbox"] = [45, 35, 60, 60]
    objects.append({"id": 99, "image_id": 3, "category_id": 0, "bbox": [120, 20, 60, 60]})
    del objects[1]
    images = [{"id": k, "file_name": f"{k}.png", "width": 200, "height": 100} for k in range(count)]
    for k in range(count):
        Image.new("RGB", (200, 100), (k, 90, 90)).save(folder / f"{k}.png")
    categories = [{"id": 0, "name": "cow"}, {"id": 1, "name": "horse"}]
    file = folder / "labels.json"
    file.write_text(
        json.dumps({"images": images, "annotations": objects, "categories": categories})
    )
    guesses = [(k, k % 2, BOX, 0.99) for k in range(count)]
    guesses += [(k, 0, [130, 30, 40, 40], 0.05) for k in range(10, count)]  # noise
    guesses.append((1, 1, [21, 21, 60, 60], 0.98))  # the missing horse again, as without NMS
    return anchorscope.open(file, predictions=write_results(folder / "run.json", guesses))

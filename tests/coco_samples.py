"""Keypoints, captions and panoptic segments for the images of `samples.CocoFolder`."""

import json

import numpy as np
from PIL import Image

DOG = {"id": 7, "name": "dog", "keypoints": ["nose", "paw", "tail"], "skeleton": [[1, 2], [1, 3]]}
POINTS = {21: [30, 30, 2, 110, 30, 1, 0, 0, 0], 11: [12, 22, 2, 20, 30, 2, 28, 38, 2]}
CAPTIONS = [(2, "A dog (big) by a Car."), (1, "Two pets, très 🐕"), (2, "<b>Cats</b> and a car")]
SKY = 5 + 256 * 6 + 65536 * 7


def beside(coco, kind, **members):
    file = coco.file.with_name(f"{kind}_val2017.json")
    document = {"images": coco.document["images"]} | members
    file.write_text(json.dumps(document))
    return file


def poses(coco):
    return [coco.annotation(number) | {"keypoints": own} for number, own in POINTS.items()]


def add_keypoints(coco, annotations=None, category=DOG):
    annotations = annotations or poses(coco)
    return beside(coco, "person_keypoints", annotations=annotations, categories=[category])


def add_captions(coco, *more, **members):
    listed = [
        {"id": k, "image_id": item, "caption": text} for k, (item, text) in enumerate(CAPTIONS)
    ]
    return beside(coco, "captions", annotations=[*listed, *more], **members)


def segment_map():
    """A dog, 1, under a sky that touches the first pixel and fills whole columns."""
    ids = np.zeros((160, 200), np.int32)
    ids[:10], ids[:, 190:], ids[20:40, 10:40] = SKY, SKY, 1
    return ids


def add_panoptic(coco, change=lambda annotations: None):
    """Image 1 has the dog and the sky. Image 2 has the same PNG, but lists only the dog."""
    dog = {"id": 1, "category_id": 7, "bbox": [10, 20, 30, 20], "area": 600}
    sky = {"id": SKY, "category_id": 3, "bbox": [0, 0, 200, 160], "area": 3500}
    annotations = [
        {"image_id": 1, "file_name": "a.png", "segments_info": [dict(dog), sky]},
        {"image_id": 2, "file_name": "b.png", "segments_info": [dog]},
    ]
    change(annotations)
    file = beside(coco, "panoptic", annotations=annotations, categories=coco.document["categories"])
    ids = segment_map()
    colours = np.stack([ids % 256, ids // 256 % 256, ids // 65536], axis=2).astype(np.uint8)
    file.with_suffix("").mkdir(exist_ok=True)
    for name in ("a.png", "b.png"):
        Image.fromarray(colours).save(file.with_suffix("") / name)
    return file

"""A small COCO dataset with attributes of every kind."""

import json

IMAGES = [
    {"weather": "rain", "camera": {"iso": 100}, "tags": ["night", "city"], "source": "a"},
    {"weather": "sun, low", "camera": {"iso": 800}, "tags": ["city"], "grade": 3},
    {"weather": "rain", "tags": [], "grade": "high", "license": 1, "date_captured": "2020"},
    {"weather": " ", "camera": {"iso": 3200}, "grade": True},
]
OBJECTS = [  # the image's ID, and the further keys
    (1, {"attributes": {"occluded": True, "rotation": 0.0}, "source": "b"}),
    (1, {"attributes": {"occluded": False, "rotation": 12.5}}),
    (2, {"attributes": {"occluded": False}, "embedding": [0.5, 0.25]}),
    (3, {"attributes": {"occluded": True}}),
    (3, {}),
]


def write_coco(file, images=IMAGES, objects=OBJECTS, first=1):
    """Images are 1, 2 and so on, named 001.jpg. Objects are 101, 102 and so on."""
    file.parent.mkdir(parents=True, exist_ok=True)
    document = {
        "images": [
            {"id": k, "file_name": f"{k:03}.jpg", "width": 640, "height": 480} | own
            for k, own in enumerate(images, first)
        ],
        "annotations": [
            {"id": 101 + k, "image_id": image, "category_id": 1 + k % 2, "iscrowd": 0}
            | {"bbox": [100 * (k % 5), 10, 90, 90], "area": 8100}
            | own
            for k, (image, own) in enumerate(objects)
        ],
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "bus"}],
    }
    file.write_text(json.dumps(document))
    return file

"""Small datasets that the tests write themselves."""

import gzip
import json
import struct

import numpy as np
from PIL import Image

import anchorscope

GREY = (100, 100, 100)


def rectangle(number, image, category, x, y, w, h, **more):
    polygon = [x, y, x + w, y, x + w, y + h, x, y + h]
    return {
        "id": number,
        "image_id": image,
        "category_id": category,
        "bbox": [x, y, w, h],
        "area": w * h,
        "iscrowd": 0,
        "segmentation": [polygon],
    } | more


class CocoFolder:
    """Four plain grey images. Edit `document`, then `open()`.

    | image | objects                                          |
    |---------|--------------------------------------------------|
    | 1 a.png | 11 small dog, 12 large cat                       |
    | 2 b.png | 21 large dog, 22 small wide car, 23 medium crowd of cats |
    | 3 c.png | 31 medium tall car                               |
    | 4 d.png | none                                             |
    """

    def __init__(self, root):
        self.root = root
        self.file = root / "annotations" / "instances_val2017.json"
        self.images = root / "val2017"
        self.document = {
            "licenses": [{"id": 1, "name": "CC0", "url": "https://example.org/cc0"}],
            "images": [
                {"id": k, "file_name": f"{name}.png", "width": 200, "height": 160, "license": 1}
                for k, name in enumerate("abcd", 1)
            ],
            "annotations": [
                rectangle(21, 2, 7, 10, 10, 120, 100),
                rectangle(11, 1, 7, 10, 20, 20, 20),
                rectangle(31, 3, 9, 50, 10, 30, 140),
                rectangle(22, 2, 9, 140, 20, 40, 10),
                rectangle(12, 1, 3, 60, 30, 110, 110),
                rectangle(23, 2, 3, 140, 100, 50, 50, iscrowd=1),
            ],
            "categories": [
                {"id": 7, "name": "dog", "supercategory": "animal"},
                {"id": 3, "name": "cat", "supercategory": "animal"},
                {"id": 9, "name": "car", "supercategory": "vehicle"},
            ],
        }
        self.file.parent.mkdir(parents=True)
        self.images.mkdir()
        for name in "abcd":
            Image.new("RGB", (200, 160), GREY).save(self.images / f"{name}.png")
        self.write()

    def annotation(self, number):
        return next(entry for entry in self.document["annotations"] if entry.get("id") == number)

    def write(self):
        self.file.write_text(json.dumps(self.document))

    def open(self, **options):
        self.write()
        return anchorscope.open(self.root, **options)


def codes(data):
    return data.findings["code"].to_pylist()


def ids(table):
    return table["id"].to_pylist()


def idx_bytes(array, magic=None):
    header = struct.pack(f">{array.ndim + 1}I", magic or 0x800 + array.ndim, *array.shape)
    return header + array.tobytes()


def write_mnist(folder, prefix="t10k-", count=6, zipped=False):
    """Return the images and labels that were written."""
    pixels = np.random.default_rng(count).integers(0, 256, (count, 28, 28), np.uint8)
    labels = (np.arange(count) % 3).astype(np.uint8)
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in (("images-idx3", pixels), ("labels-idx1", labels)):
        content = gzip.compress(idx_bytes(array)) if zipped else idx_bytes(array)
        (folder / f"{prefix}{name}-ubyte{'.gz' * zipped}").write_bytes(content)
    return pixels, labels


def write_cifar(file, labels):
    """Record k has red k, green 100 and blue 200, but for a black pixel at row 0, column 1."""
    planes = np.empty((len(labels), 3, 1024), np.uint8)
    planes[:, 0], planes[:, 1], planes[:, 2] = np.arange(len(labels))[:, None] % 256, 100, 200
    planes[:, :, 1] = 0
    heads = np.array(labels, np.uint8).reshape(len(labels), -1)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(np.hstack([heads, planes.reshape(len(labels), -1)]).tobytes())


def write_boxes(folder, images, size=(800, 800)):
    """Annotations alone. Each image is a list of (category, box) or (category, box, more).

    Images and objects are numbered from 1. At 800×800 the FPN presets do not resize.
    """
    listed = [(k, *entry) for k, own in enumerate(images, 1) for entry in own]
    names = list(dict.fromkeys(entry[1] for entry in listed)) or ["thing"]
    document = {
        "images": [
            {"id": k, "file_name": f"{k}.jpg", "width": size[0], "height": size[1]}
            for k in range(1, len(images) + 1)
        ],
        "annotations": [
            rectangle(number, image, names.index(name), *box, **dict(*more))
            for number, (image, name, box, *more) in enumerate(listed, 1)
        ],
        "categories": [{"id": k, "name": name} for k, name in enumerate(names)],
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "instances.json").write_text(json.dumps(document))
    return folder


# Under torchvision-faster-rcnn. The IoUs are worked in `tests/anchors/why/test_why.py`.
WORKED = [
    [
        ("tile", [384, 384, 32, 32]),  # 1: matched, at IoU 1
        ("tile", [384, 384, 32, 32]),  # 2: outbid by its twin
        ("dot", [196, 196, 8, 8]),  # 3: rescued, too small, at 64 / 1012
    ],
    [("wall", [0, 0, 800, 800])],  # 4: rescued, too large, at 512² / 800²
    [],
    [
        ("rod", [336, 396, 128, 8]),  # 5: rescued, for its aspect ratio, at 368 / 1668
        ("tile", [0, 0, 100, 100], {"iscrowd": 1}),  # 6: dropped
    ],
    [("dot", [10, 10, 1, 30])],  # 7: dropped with its image, which has only a sliver
]


def poles(count=40):
    """Images of boxes five times as tall as wide, which no stock anchor suits."""
    rng = np.random.default_rng(0)
    corners, widths = rng.uniform(0, 500, (count, 3, 2)), rng.uniform(18, 22, (count, 3))
    return [
        [("pole", [x, y, w, 5 * w]) for (x, y), w in zip(own.tolist(), sides.tolist(), strict=True)]
        for own, sides in zip(corners, widths, strict=True)
    ]


# On `CocoFolder`'s images: image, category, box and score.
GUESSES = [
    (1, 7, [10, 20, 20, 20], 0.9),  # 0: finds dog 11
    (1, 7, [10, 20, 20, 16], 0.8),  # 1: dog 11 again, at 0.8
    (1, 7, [60, 30, 110, 110], 0.7),  # 2: cat 12 as a dog
    (2, 7, [10, 10, 60, 50], 0.6),  # 3: a quarter of dog 21
    (2, 3, [150, 110, 20, 20], 0.5),  # 4: inside the crowd of cats
    (3, 9, [50, 10, 30, 84], 0.4),  # 5: finds car 31, at 0.6
    (4, 9, [100, 100, 40, 40], 0.45),  # 6: on nothing
]

# A later run on the same images. It no longer finds car 31.
LATER_GUESSES = [
    (1, 7, [10, 20, 20, 20], 0.9),  # 0: finds dog 11, as before
    (1, 3, [60, 30, 110, 110], 0.8),  # 1: finds cat 12
    (2, 7, [10, 10, 120, 100], 0.7),  # 2: finds dog 21
    (4, 9, [102, 100, 40, 40], 0.6),  # 3: on nothing, as before
    (4, 3, [100, 100, 40, 40], 0.65),  # 4: the same place, but as a cat
]


def write_results(file, guesses):
    keys = ("image_id", "category_id", "bbox", "score")
    file.write_text(json.dumps([dict(zip(keys, guess, strict=True)) for guess in guesses]))
    return file

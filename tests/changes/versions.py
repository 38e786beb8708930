"""Write one list of photos as different tools would. It shares no code with the package."""

import json
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PIL import Image


@dataclass
class Photo:
    name: str
    seed: int  # of its pixels
    objects: list = field(default_factory=list)  # each is [category, x, y, w, h]
    split: str = "train"
    size: tuple = (320, 240)

    def save(self, file, size=None):
        file.parent.mkdir(parents=True, exist_ok=True)
        blocks = np.random.default_rng(self.seed).integers(0, 256, (4, 4, 3), np.uint8)
        Image.fromarray(blocks).resize(size or self.size, Image.Resampling.BICUBIC).save(file)


def names_in(photos):
    return sorted({name for photo in photos for name, *_ in photo.objects})


def coco(root, photos, rounded=list, size=None, file_name="{}.jpg".format, val="val"):
    """IDs count from 1 in each file, so they shift with every change."""
    names = names_in(photos)[::-1]
    for split in {photo.split for photo in photos}:
        folder, images, annotations = root / split.replace("val", val), [], []
        for number, photo in enumerate((each for each in photos if each.split == split), 1):
            width, height = size or photo.size
            name = file_name(photo.name)
            photo.save(folder / name, size)
            images.append({"id": number, "file_name": name, "width": width, "height": height})
            for category, *box in photo.objects:
                scaled = np.multiply(box, np.tile(np.divide((width, height), photo.size), 2))
                own = {"image_id": number, "category_id": names.index(category)}
                annotations.append(own | {"id": len(annotations) + 1, "bbox": rounded(scaled)})
        categories = [{"id": k, "name": name} for k, name in enumerate(names)]
        document = {"images": images, "annotations": annotations, "categories": categories}
        (folder / "_annotations.coco.json").write_text(json.dumps(document))
    return root


def yolo(root, photos, decimals=6):
    names = names_in(photos)
    for photo in photos:
        photo.save(root / "images" / photo.split / f"{photo.name}.png")
        lines = []
        for category, x, y, w, h in photo.objects:
            values = np.divide([x + w / 2, y + h / 2, w, h], photo.size * 2)
            lines.append(
                f"{names.index(category)} " + " ".join(f"{v:.{decimals}f}" for v in values)
            )
        (folder := root / "labels" / photo.split).mkdir(parents=True, exist_ok=True)
        (folder / f"{photo.name}.txt").write_text("\n".join(lines))
    splits = {photo.split: f"images/{photo.split}" for photo in photos}
    (root / "data.yaml").write_text(json.dumps({"names": names} | splits))
    return root


def voc(root, photos, corners=lambda x, y, w, h: map(round, (x + 1, y + 1, x + w, y + h))):
    box = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    for folder in ("Annotations", "ImageSets/Main"):
        (root / folder).mkdir(parents=True)
    for photo in photos:
        photo.save(root / "JPEGImages" / f"{photo.name}.jpg")
        objects = "".join(
            f"<object><name>{name}</name><bndbox>{box.format(*corners(*own))}</bndbox></object>"
            for name, *own in photo.objects
        )
        size = "<size><width>{}</width><height>{}</height></size>".format(*photo.size)
        text = f"<annotation>{size}{objects}</annotation>"
        (root / "Annotations" / f"{photo.name}.xml").write_text(text)
        with (root / "ImageSets" / "Main" / f"{photo.split}.txt").open("a") as listing:
            print(photo.name, file=listing)
    return root


roboflow = partial(
    coco,
    rounded=lambda box: [round(box[0]), round(box[1]), round(box[2], 2), round(box[3], 2)],
    file_name=lambda name: f"{name}_jpg.rf.{name.encode().hex():0>32}.jpg",
    val="valid",
)
WRITERS = {
    "coco": coco,
    "coco, two decimals": partial(coco, rounded=lambda box: box.round(2).tolist()),
    "coco, cut to whole pixels": partial(coco, rounded=lambda box: list(map(int, box))),
    "roboflow": roboflow,
    "roboflow, stretched": partial(roboflow, size=(208, 208)),
    "yolo": yolo,
    "yolo, four decimals": partial(yolo, decimals=4),
    "yolo, two decimals": partial(yolo, decimals=2),
    "voc": voc,
    "voc, from 0": partial(voc, corners=lambda x, y, w, h: map(int, (x, y, x + w, y + h))),
}

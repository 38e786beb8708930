"""Write the scenes in the COCO layout."""

import json
from itertools import count, islice
from pathlib import Path
from typing import Any

from .figures import CATEGORIES
from .masks import segment
from .scenes import compose
from .stage import Stage, Thing

_SPLITS = {"train": 48, "val": 12}
_CATEGORY_IDS = {name: number for number, name in enumerate(CATEGORIES, 1)}
_HEADER = {
    "info": {"description": "Synthetic demo scenes, drawn by Anchorscope", "version": "1.0"},
    "licenses": [
        {"id": 1, "name": "CC0 1.0", "url": "https://creativecommons.org/publicdomain/zero/1.0/"}
    ],
    "categories": [
        {"id": number, "name": name, "supercategory": CATEGORIES[name].supercategory}
        for name, number in _CATEGORY_IDS.items()
    ],
}


def write_scenes(folder: Path) -> None:
    """Draw the scenes, and write their JPEGs and instances into an empty folder."""
    scenes = enumerate(compose(sum(_SPLITS.values())), 1)
    annotation_ids = count(1)
    (folder / "annotations").mkdir()
    for split, size in _SPLITS.items():
        (folder / split).mkdir()
        images, annotations = [], []
        for image_id, stage in islice(scenes, size):
            name = f"{image_id:06}.jpg"
            # Chroma subsampling would smear the edges of flat colours.
            stage.render().save(folder / split / name, quality=90, subsampling=0)
            width, height = stage.size_wh
            images.append(
                {"id": image_id, "file_name": name, "width": width, "height": height, "license": 1}
            )
            annotations += [
                {"id": next(annotation_ids), "image_id": image_id, **_annotate(stage, thing)}
                for thing in stage.things
            ]
        text = json.dumps({**_HEADER, "images": images, "annotations": annotations})
        (folder / "annotations" / f"instances_{split}.json").write_bytes(text.encode())


def _annotate(stage: Stage, thing: Thing) -> dict[str, Any]:
    """Annotate the whole figure, hidden parts included, so that masks overlap."""
    parts = [part for member in thing.members for part in member]
    shapes = [stage.to_pixels(shape) for role, shape in parts if role != "thread"]
    crowd = len(thing.members) > 1
    return {
        "category_id": _CATEGORY_IDS[thing.category],
        "iscrowd": int(crowd),
        **segment(shapes, stage.size_wh, crowd),
    }

"""Tiled exports against SAHI's `slice_coco`, and as Ultralytics loads them."""

import json
import os
import shutil
from collections import defaultdict

import numpy as np
import pytest
from PIL import Image

import anchorscope
from anchorscope.formats.demo import write_demo

os.environ["YOLO_OFFLINE"] = "true"
slicing = pytest.importorskip("sahi.slicing")
loaders, checks = (pytest.importorskip(f"ultralytics.{name}") for name in ("data", "data.utils"))
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    write_demo(folder := tmp_path_factory.mktemp("demo"))
    return folder


def export(data, file, size, overlap=0.2, min_visible=0.1):
    changes = {"tiling.size": size, "tiling.overlap": overlap, "tiling.min_visible": min_visible}
    return anchorscope.export(data, file, anchorscope.recipe("yolov5", changes), tiled=True)[0]


def by_tile(document, key):
    """Each tile's values of a key, by its image's stem and its window."""
    values = defaultdict(list)
    for each in document["annotations"]:
        values[each["image_id"]].append(each[key])
    names = {i["id"]: i["file_name"].rpartition(".")[0].split("_") for i in document["images"]}
    return {(name[0], *name[-4:]): values[number] for number, name in names.items()}


def sliced(document, folder, size, overlap=0.2, min_visible=0.1):
    for image in document["images"]:
        Image.new("RGB", (image["width"], image["height"])).save(folder / image["file_name"])
    (file := folder / "whole.json").write_text(json.dumps(document))
    settings = {"slice_height": size, "slice_width": size, "min_area_ratio": min_visible}
    settings |= {"overlap_height_ratio": overlap, "overlap_width_ratio": overlap}
    theirs, _ = slicing.slice_coco(str(file), str(folder), "", **settings)
    ours = export(anchorscope.open(file), folder / "tiles.json", size, overlap, min_visible)
    return json.loads(ours.read_text()), theirs


@pytest.mark.parametrize("settings", [(640, 0.2, 0.1), (333, 0.35, 0.5), (256, 0, 0.9)])
def test_the_tiles_and_boxes_are_sahis(tmp_path, settings):
    rng = np.random.default_rng(0)
    images, annotations = [], []
    for number, size in enumerate([(1400, 1050), (960, 540), (640, 640), (300, 900)], 1):
        images.append(
            {"id": number, "file_name": f"{number}.png", "width": size[0], "height": size[1]}
        )
        for _ in range(150):
            wh = rng.integers(2, 200, 2)
            box = [*rng.integers(0, size - wh).tolist(), *wh.tolist()]
            own = {"id": len(annotations) + 1, "image_id": number, "category_id": 1, "bbox": box}
            annotations.append(own | {"area": box[2] * box[3], "iscrowd": 0, "segmentation": []})
    document = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "name": "a"}],
    }
    ours, theirs = sliced(document, tmp_path, *settings)
    assert by_tile(ours, "bbox") == by_tile(theirs, "bbox")


def test_polygons_have_the_areas_of_shapelys_intersections(demo, tmp_path):
    from shapely import Polygon, box

    source = json.loads((demo / "demo-scenes/annotations/instances_train.json").read_text())
    data = anchorscope.open(demo / "demo-scenes").where("split=train")
    tiles = json.loads(export(data, tmp_path / "tiles.json", 128).read_text())
    windows = {image["id"]: box(*image["tile"]) for image in tiles["images"]}
    masks = {each["id"]: each["segmentation"] for each in source["annotations"]}
    cut = [each for each in tiles["annotations"] if isinstance(each["segmentation"], list)]
    assert len(cut) > 1000
    for each in cut:
        parts = [Polygon(np.reshape(part, (-1, 2))) for part in masks[each["source_id"]]]
        if all(part.is_valid for part in parts):
            area = sum(part.intersection(windows[each["image_id"]]).area for part in parts)
            assert each["area"] == pytest.approx(area, abs=0.02)


def test_ultralytics_loads_every_tile_and_box(demo, tmp_path):
    data = anchorscope.open(demo / "demo-drone")
    shutil.unpack_archive(export(data, tmp_path / "tiles.zip", 640), tmp_path / "tiles")
    settings = checks.check_det_dataset(str(tmp_path / "tiles/data.yaml"), autodownload=False)
    for split in ("train", "val"):
        ours = anchorscope.open(tmp_path / "tiles").where(f"split={split}")
        theirs = loaders.YOLODataset(settings[split], data=settings, augment=False)
        assert len(theirs) == len(ours)
        assert sum(len(each["cls"]) for each in theirs.labels) == len(ours.objects)
        assert theirs[0]["img"].shape == (3, 640, 640)

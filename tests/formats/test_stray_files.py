"""No format takes another's folder because one of its files was left there."""

import json
from pathlib import Path

import pytest
from PIL import Image

import anchorscope
from anchorscope.formats.coco.layout import json_files
from anchorscope.formats.recognition import recognise
from tests.formats.small_datasets import LABELS, write_dataset, write_files


@pytest.mark.parametrize("folder", ["", "old/"])
@pytest.mark.parametrize("format", [*LABELS, "folders"])
def test_a_stray_file_of_any_other_format_changes_nothing(tmp_path, format, folder):
    opened = {}
    for other in LABELS.keys() - {format}:
        root = write_dataset(tmp_path / other / "pets", format)
        files = LABELS[other](["stray"])
        write_files(root, {folder + Path(name).name: own for name, own in files.items()})
        opened[other] = recognise(root).format
    assert {other: own for other, own in opened.items() if own != format} == {}


@pytest.mark.parametrize("format", ["labelme", "cvat", "kitti", "table", "masks"])
@pytest.mark.parametrize("stray", ["coco", "voc", "via"])
def test_strays_for_a_few_images_change_nothing(tmp_path, format, stray):
    stems = [f"photo{k}" for k in range(7)]
    write_files(tmp_path, {f"images/{stem}.jpg": None for stem in stems} | LABELS[format](stems))
    write_files(tmp_path, {Path(name).name: own for name, own in LABELS[stray](stems[:3]).items()})
    assert recognise(tmp_path).format == format


@pytest.mark.parametrize("format", ["yolo", "voc", "coco"])
def test_a_table_leaves_a_dataset_with_one_label_alone(tmp_path, format):
    write_files(write_dataset(tmp_path, "table"), LABELS[format](["a"]))
    assert recognise(tmp_path).format == format


def test_coco_is_found_among_many_files_of_labelme(tmp_path):
    stems = [f"photo{k}" for k in range(300)]
    write_files(tmp_path, {Path(name).name: own for name, own in LABELS["labelme"](stems).items()})
    assert json_files(tmp_path) == []
    write_files(tmp_path, {"train2017.json": LABELS["coco"](stems).popitem()[1]})
    assert recognise(tmp_path).format == "coco"


def test_a_dataset_of_one_image_is_not_taken_for_class_folders(tmp_path):
    (tmp_path / "val/day").mkdir(parents=True)
    (tmp_path / "annotations").mkdir()
    Image.new("RGB", (40, 30)).save(tmp_path / "val/day/a.jpg")
    document = {
        "images": [{"id": 1, "file_name": "day/a.jpg", "width": 40, "height": 30}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 2, 9, 9]}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    (tmp_path / "annotations/instances_val.json").write_text(json.dumps(document))
    assert anchorscope.open(tmp_path).objects["category"].to_pylist() == ["cat"]

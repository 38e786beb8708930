"""Subsets of keypoints, captions and panoptic segments reopen with the same content."""

import json
import shutil

import pytest
from pycocotools.coco import COCO

import anchorscope
from tests.coco_samples import DOG, add_captions, add_keypoints, add_panoptic, poses
from tests.samples import codes


def contents(data):
    index = data.index
    objects = data.objects.select(["source_id", "item_id", "category", "bbox"]).to_pylist()
    shapes = [
        (index.read_mask(row), data.keypoints(index.object_id(row)).tolist())
        for row in data.selection.objects.tolist()
    ]
    captions = [each or [] for each in data.items["captions"].to_pylist()]
    return objects, shapes, captions, index.keypoint_names, index.skeletons


def reopened(data, file):
    anchorscope.export(data, file)
    if file.suffix == ".zip":
        shutil.unpack_archive(file, file := file.with_suffix(""))
    return anchorscope.open(file)


@pytest.mark.filterwarnings("ignore:The PNGs are copied whole")
@pytest.mark.parametrize("suffix", ["json", "zip"])
@pytest.mark.parametrize(
    ("kind", "query"),
    [
        ("instances", "id=2"),
        ("person_keypoints", "size=large"),
        ("captions", "search=car"),
        ("panoptic", "category=dog"),
    ],
)
def test_a_subset_and_its_own_subset_reopen_the_same(coco, tmp_path, kind, query, suffix):
    add_keypoints(coco), add_captions(coco), add_panoptic(coco)
    data = anchorscope.open(coco.file.with_name(f"{kind}_val2017.json")).where(query)
    again = reopened(data, tmp_path / f"first.{suffix}")
    assert (contents(again), codes(again)) == (contents(data), [])
    assert again.index.has_captions
    assert contents(reopened(again, tmp_path / "second.json")) == contents(data)


def test_a_zip_has_cocos_own_files_for_pycocotools(coco, tmp_path):
    add_keypoints(coco), add_captions(coco)
    reopened(coco.open().where("id=2"), tmp_path / "a.zip")
    people = COCO(tmp_path / "a/annotations/person_keypoints_val2017.json")
    assert (people.anns, list(people.imgs)) == ({21: poses(coco)[0]}, [2])
    assert people.cats == {7: DOG | {"supercategory": "animal"}}
    assert list(COCO(tmp_path / "a/annotations/captions_val2017.json").anns) == [0, 2]
    anchorscope.export(anchorscope.open(add_captions(coco)).where("id=1"), tmp_path / "said.json")
    assert list(COCO(tmp_path / "said.json").anns) == [1]


@pytest.mark.filterwarnings("ignore:This file holds the splits")
def test_one_json_holds_the_companions_of_every_split(coco, tmp_path):
    add_keypoints(coco), add_captions(coco)
    train = {
        "images": [coco.document["images"][0] | {"id": 50}],
        "categories": coco.document["categories"],
    }
    coco.file.with_name("instances_train2017.json").write_text(json.dumps(train))
    assert contents(reopened(coco.open(), tmp_path / "a.json")) == contents(coco.open())

"""Real datasets against `expected.json`, which other readers produced."""

import hashlib
import json
from collections import Counter

import numpy as np
import pytest
from pycocotools.coco import COCO

import anchorscope
from anchorscope.browse.overview import summarise
from tests.samples import codes, ids

COCO_FILES = [
    "coco-mini/annotations/instances_val2017.json",
    "coco-mini/annotations/instances_train2017.json",
    "coco-mini/annotations/person_keypoints_val2017.json",
    "coco-mini/annotations/person_keypoints_train2017.json",
    "coco-results/annotations/instances_val2014.json",
    "coco-boxes/annotations/instances_boxes.json",
    "exports/roboflow-coco/train/_annotations.coco.json",
    "exports/roboflow-coco/valid/_annotations.coco.json",
    "exports/roboflow-coco/test/_annotations.coco.json",
    "exports/cvat-coco/annotations/instances_default.json",
    "exports/label-studio-coco/result.json",
    "exports/labelme-coco/annotations.json",
    "exports/lvis/lvis_v0.5_val.json",
    "exports/coco-panoptic/panoptic_coco_detection_format.json",
]
ARRAY_FILES = [
    "mnist/t10k-images-idx3-ubyte.gz",
    "cifar10/cifar-10-batches-bin/data_batch_1.bin",
    "cifar10/cifar-10-batches-bin/test_batch.bin",
    "cifar100/cifar-100-binary/train.bin",
    "cifar100/cifar-100-binary/test.bin",
]


@pytest.mark.parametrize("file", COCO_FILES)
def test_coco_counts_and_mask_areas(shared, expected, file):
    data, wanted = anchorscope.open(shared / file), expected[file]

    assert (len(data), len(data.objects)) == (wanted["images"], wanted["objects"])
    assert len(data.categories) == wanted["categories"]
    assert summarise(data.selection).categories == wanted["per_category"]
    assert len(data.where("crowd=true").objects) == wanted["crowd"]
    assert len(data.where("objects=0")) == wanted["images_without_objects"]
    sizes = {size: len(data.where(f"size={size}").objects) for size in wanted["by_area"]}
    assert sizes == wanted["by_area"]
    assert sum(int(data.mask(each).sum()) for each in ids(data.objects)) == wanted["mask_pixels"]
    assert "error" not in data.findings["severity"].to_pylist()
    for item in data.items.to_pylist() if "image_dir" in wanted else []:
        assert data.image(item["id"]).shape == (item["height"], item["width"], 3)


@pytest.mark.parametrize(
    "folder",
    ["coco-mini", "coco-results", "coco-boxes", "exports/lvis", "exports/coco-panoptic"]
    + [f"exports/{tool}-coco" for tool in ("roboflow", "cvat", "label-studio", "labelme")],
)
def test_a_coco_folder_opens_with_its_images_and_no_error(shared, expected, folder):
    data = anchorscope.open(shared / folder)
    wanted = [expected[file.relative_to(shared).as_posix()] for file in data.source.files]
    files = [file for file in COCO_FILES if file.startswith(folder) and "keypoints" not in file]

    assert len(data) == sum(expected[file]["images"] for file in files)
    assert summarise(data.selection).categories == sum(
        (Counter(each["per_category"]) for each in wanted), Counter()
    )
    assert "error" not in data.findings["severity"].to_pylist()
    if "image_dir" in wanted[0]:
        assert all(data.workspace.pixel_source.file(item).name for item in range(len(data)))


@pytest.mark.parametrize("split", ["train", "val"])
def test_keypoints_and_captions_join_or_open_alone(shared, expected, split):
    poses, captions = (
        f"coco-mini/annotations/{kind}_{split}2017.json"
        for kind in ("person_keypoints", "captions")
    )
    joined = anchorscope.open(shared / "coco-mini").where(f"split={split}")
    assert codes(joined) == []

    people = COCO(str(shared / poses)).anns
    for data in (joined, anchorscope.open(shared / poses)):
        points = {key: data.keypoints(key) for key in ids(data.objects)}
        labelled = sum((each[:, 2] > 0).sum() for each in points.values())
        assert labelled == expected[poses]["labelled_keypoints"]
        assert all(points[str(k)].ravel().tolist() == v["keypoints"] for k, v in people.items())
        assert data.index.skeletons[0][0] == [15, 13]  # left ankle to left knee

    said = json.loads((shared / captions).read_text())["annotations"]
    alone = anchorscope.open(shared / captions)
    assert (len(alone), len(alone.objects)) == (expected[captions]["images"], 0)
    for data in (joined, alone):
        texts = data.items["captions"].to_pylist()
        assert sum(map(len, texts)) == expected[captions]["captions"]
        for item, own in zip(ids(data.items), texts, strict=True):
            assert own == [each["caption"] for each in said if each["image_id"] == int(item)]
        assert data.image(ids(data.items)[0]).ndim == 3


def test_panoptic_masks_are_those_that_panopticapi_converted(shared, expected):
    file = "exports/coco-panoptic/panoptic_examples.json"
    data, wanted = anchorscope.open(shared / file), expected[file]
    converted = json.loads((shared / COCO_FILES[-1]).read_text())["annotations"]
    masks = [data.index.read_mask(row).mask for row in range(len(data.objects))]

    assert sorted(mask.counts for mask in masks) == sorted(
        each["segmentation"]["counts"] for each in converted
    )
    assert sum(mask.area for mask in masks) == wanted["mask_pixels"]
    assert len(data.where("crowd=true").objects) == wanted["crowd"]
    assert (summarise(data.selection).categories, codes(data)) == (wanted["per_category"], [])


def test_every_mask_and_box_is_pycocotools_own_in_its_order(shared):
    file = shared / COCO_FILES[0]
    data, reference = anchorscope.open(file), COCO(str(file))

    annotations = [each for image in reference.imgs for each in reference.imgToAnns[image]]
    assert ids(data.objects) == [str(each["id"]) for each in annotations]
    assert data.objects["bbox"].to_pylist() == [each["bbox"] for each in annotations]
    for each in annotations:
        assert np.array_equal(data.mask(each["id"]), reference.annToMask(each))


def test_areas_left_out_come_back_as_coco_recorded_them(shared, tmp_path):
    document = json.loads((shared / COCO_FILES[0]).read_text())
    # A crowd's recorded area is not that of its mask.
    document["annotations"] = [each for each in document["annotations"] if not each["iscrowd"]]
    areas = {str(each["id"]): each.pop("area") for each in document["annotations"]}
    (tmp_path / "instances.json").write_text(json.dumps(document))

    objects = anchorscope.open(tmp_path).objects
    assert objects["area"].to_pylist() == pytest.approx([areas[each] for each in ids(objects)])


@pytest.mark.parametrize("file", ARRAY_FILES)
def test_array_counts_and_pixels(shared, expected, file):
    data, wanted = anchorscope.open(shared / file), expected[file]
    first = data.image(ids(data.items)[0])

    assert len(data) == wanted["items"]
    assert (list(first.shape), first.dtype) == (wanted["shape"], np.uint8)
    assert hashlib.sha256(first.tobytes()).hexdigest() == wanted["first_item_sha256"]
    assert data.index.pixels.sum() == wanted["pixel_sum"]
    assert data.index.item_categories[:10].tolist() == wanted["first_10_labels"]
    assert summarise(data.selection).categories == wanted["per_category"]


def test_cifar100_groups_its_classes_by_coarse_label(shared, expected):
    data = anchorscope.open(shared / "cifar100")
    coarse = (shared / "cifar100/cifar-100-binary/coarse_label_names.txt").read_text().split()
    groups = data.categories["supercategory"].take(data.index.item_categories[:10]).to_pylist()
    assert groups == [coarse[k] for k in expected[ARRAY_FILES[3]]["first_10_coarse_labels"]]


@pytest.mark.parametrize(
    ("folder", "splits"),
    [
        ("coco-mini", {"train": 50, "val": 50}),
        ("coco-mini/annotations", {"train": 50, "val": 50}),
        ("coco-results", {"val": 20}),
        ("mnist", {"test": 10_000}),
        ("cifar10", {"train": 1000, "test": 500}),
        ("cifar100", {"train": 300, "test": 200}),
        ("exports/roboflow-coco", {"train": 3, "valid": 2, "test": 1}),
    ],
)
def test_a_folder_opens_with_all_its_splits(shared, folder, splits):
    assert summarise(anchorscope.open(shared / folder).selection).splits == splits

import json
import os
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from pycocotools.coco import COCO

import anchorscope
from anchorscope import DatasetError
from anchorscope.errors import OutputError
from anchorscope.formats.opening import is_stale
from tests.formats.sidecar_samples import (
    damages,
    image,
    objects,
    open_damaged,
    places,
    reopened,
    splits,
    write,
)
from tests.samples import codes, ids

BOX = "0 .5 .5 .2 .4\n"  # [80, 30, 40, 40] in an image of 200×100
TRIANGLE = "1 .1 .1 .9 .1 .5 .8\n"
YAML = "train: images/train\nval: images/val\nnames: [cat, dog]\n"
PETS = {
    "data.yaml": YAML,
    "images/train/a.jpg": None,
    "images/train/b.jpg": None,
    "images/val/a.jpg": None,
    "labels/train/a.txt": BOX + TRIANGLE,
    "labels/val/a.txt": BOX,
}
POSE = YAML + "kpt_shape: [2, 3]\nflip_idx: [1, 0]\nkpt_names: {0: [head, tail]}\n"


@pytest.fixture
def pets(tmp_path):
    def opened(labels=None, yaml=YAML, more=()):
        own = {} if labels is None else {"labels/train/a.txt": labels, "labels/val/a.txt": ""}
        return anchorscope.open(
            write(tmp_path / "pets", PETS | own | {"data.yaml": yaml} | dict(more))
        )

    return opened


def record(data, row=0):
    return json.loads(data.index.record(data.objects["record"][row].as_py()))


@pytest.mark.parametrize("name", ["yolo-detect/data.yaml", "yolo-segment/config.yaml"])
def test_real_exports_match_the_reference(shared, expected, name):
    wanted, file = expected[f"exports/{name}"], shared / "exports" / name
    data = anchorscope.open(file.parent)
    assert (data.format, len(data), codes(data)) == ("yolo", wanted["images"], [])
    assert ids(anchorscope.open(file).objects) == ids(data.objects)
    for folder, own in wanted["splits"].items():
        split = next(each for each in ("train", "val", "test") if each in folder)
        part = anchorscope.open(file.parent / folder)
        assert ids(part.items) == ids(data.where(f"split={split}").items)
        assert len(part) == own["images"]
        assert Counter(part.objects["category"].to_pylist()) == own["per_category"]


def test_boxes_and_polygons_are_read_line_by_line(pets):
    data = pets(f"\ufeff\r\n0.0\t.5  .5 .2 .4 0.9\r\n\r\n{TRIANGLE}0 .5 0 1 .5 .5 1 0 .5")
    assert (ids(data.items), codes(data)) == (["train/a", "train/b", "val/a"], [])
    assert ids(data.objects) == ["train/a/0", "train/a/1", "train/a/2"]
    assert data.objects["line"].to_pylist() == [2, 4, 5]
    boxes = [[80, 30, 40, 40], [20, 10, 160, 70], [0, 0, 200, 100]]
    np.testing.assert_allclose(data.index.boxes_xywh, boxes)
    np.testing.assert_allclose(data.index.areas, [1600, 5600, 10000])
    assert record(data) == {"text": "0.0\t.5  .5 .2 .4 0.9", "score": 0.9}
    assert data.mask("train/a/1").sum() == pytest.approx(5600, rel=0.01)


@pytest.mark.parametrize(
    ("line", "code", "kept"),
    [
        ("0 1.002 .5 .2 .2", "out-of-range", True),
        ("0 100 50 40 40", "pixel-values", True),
        ("0 .95 .5 .2 .2", "box-outside-image", True),
        ("0 .5 .5 -.2 .2", "negative-box", True),
        ("0 .5 .5 0 .2", "empty-box", True),
        ("2 .5 .5 .2 .2", "unknown-category", True),
        ("0 .5 .5 .2 .2 17", "doubtful-score", True),
        ("0 .1 .1 .9 .1 .5 .8 .3", "doubtful-score", True),
        ("0 .5 .5 .2 .2 .4 .4 2 .6 .6 1", "undeclared-keypoints", True),
        ("0 .5 .5 .2", "bad-line", False),
        ("0 0,5 0,5 0,2 0,2", "bad-line", False),
        ("0 nan .5 .2 .2", "bad-line", False),
        (".5 .5 .2 .2 0", "bad-line", False),
    ],
)
def test_a_bad_line_is_one_finding_and_the_others_are_kept(pets, line, code, kept):
    data = pets(f"{BOX}{line}\n{BOX}")
    assert places(data) == [(code, "labels/train/a.txt", 2)]
    assert len(data.objects) == 2 + kept


def test_a_file_of_prose_gives_few_findings(pets):
    messages = pets("prose\n" * 500 + BOX).findings["message"].to_pylist()
    assert (len(messages), "500 lines" in messages[-1]) == (101, True)


def test_faulty_names_are_findings(pets):
    assert codes(pets(yaml=YAML + "nc: 3")) == ["class-count-differs"]
    assert codes(pets(yaml=YAML.replace("dog", "cat"))) == ["repeated-category-name"]
    assert places(pets(yaml="")) == [("missing-names", "data.yaml", None)]
    lists = {"labels/train/classes.txt": "cat\ndog", "labels/val/classes.txt": "dog"}
    assert codes(pets(yaml="", more=lists)) == ["category-ids-differ"]


def test_poses_are_keypoints_and_not_polygons(pets):
    data = pets("0 .5 .5 .2 .4 .45 .4 1 .3 .3 0\n0 .5 .5 .2 .4 .1 .1", POSE)
    assert record(data)["keypoints"] == [90, 40, 1, 0, 0, 0]
    assert not data.mask("train/a/0").any()
    assert data.categories["keypoints"].to_pylist() == [["head", "tail"], ["0", "1"]]
    assert places(data) == [("wrong-keypoint-count", "labels/train/a.txt", 2)]
    data = pets("0 .5 .5 .2 .4 .45 .4 -1 -1", YAML + "kpt_shape: [2, 2]")
    assert (record(data)["keypoints"], codes(data)) == ([90, 40, 2, 0, 0, 0], [])


@pytest.mark.parametrize(
    ("lines", "shape"),
    [
        ("0 .5 .5 .2 .4 .45 .4 .55 .6\n0 .8 .3 .2 .2 .85 .3 0 0", "[2, 2]"),
        ("0 .5 .5 .5 .5 .3 .4 .7 .6 .5 .5", "[3, 2]"),
        ("0 .5 .5 .2 .4 .45 .4 1 .55 .6 1", "[2, 3]"),
        ("0 .45 .45 .55 .45 .55 .55 .45 .55", None),  # an oriented box at the centre
        ("0 .1 .1 .3 .1 .3 .4 .1 .4\n0 .6 .6 .9 .6 .9 .8 .6 .8", None),
    ],
)
def test_poses_that_were_read_as_polygons_are_reported(pets, lines, shape):
    data = pets(lines)
    assert places(data) == ([("undeclared-keypoints", "labels/train/a.txt", 1)] if shape else [])
    assert all(f'"kpt_shape: {shape}"' in text for text in data.findings["message"].to_pylist())


def test_seventeen_points_have_cocos_skeleton(pets, shared):
    file = shared / "coco-mini/annotations/person_keypoints_val2017.json"
    [person] = json.loads(file.read_text())["categories"]
    ours = pets("", YAML + "kpt_shape: [17, 3]").categories.to_pylist()[0]
    assert ours["keypoints"] == person["keypoints"]
    assert (np.array(ours["skeleton"]) + 1).tolist() == person["skeleton"]


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        ("names: [no, on, 007, 1.0, null]", ["no", "on", "007", "1.0", "null"]),
        ("names: {5: é, '0': a, 1: b}", ["a", "b", "é"]),
        ("nc: 2", ["0", "1"]),
    ],
)
def test_names_are_kept_as_written(pets, classes, names):
    data = pets(yaml=YAML.replace("names: [cat, dog]", classes))
    assert (data.index.category_names, codes(data)) == (names, [])


@pytest.mark.parametrize(
    "paths",
    [
        "path: ../datasets/old\ntrain: images/train\nval: images/val\ntest:",
        "train: ../images/train\nvalid: C:\\work\\old\\images\\val",
        "path: /content/old\ntrain: [images/train, ./images/train/]\nval: /content/old/images/val",
        "train: lists/train.txt\nval: [lists/val.txt]",
    ],
)
def test_splits_are_found_from_the_yamls_folder(pets, tmp_path, paths):
    lists = {
        "lists/train.txt": "./../images/train/a.jpg\r\n\r\ndata\\images\\train\\b.jpg",
        "lists/val.txt": "/content/old/images/val/a.jpg",
    }
    data = pets(yaml=f"{paths}\nnames: [cat, dog]\ndownload: touch {tmp_path}/ran", more=lists)
    assert (splits(data), len(data.objects), codes(data)) == ({"train": 2, "val": 1}, 3, [])
    assert not (tmp_path / "ran").exists()


def test_paths_that_lead_nowhere_are_named(pets):
    data = pets(yaml=YAML + "test: ../test/images")
    assert places(data) == [("missing-files", "data.yaml", None)]
    with pytest.raises(DatasetError, match=r"train: \.\./x/train.*tried x/train, train"):
        pets(yaml="train: ../x/train\nnames: [cat]")


def test_labels_may_all_be_empty(tmp_path):
    files = {"images/a.jpg": None, "labels/a.txt": "\n", "labels/classes.txt": "cat"}
    data = anchorscope.open(write(tmp_path, files))
    assert (data.format, len(data), data.index.category_names) == ("yolo", 1, ["cat"])


def test_a_val_that_is_the_train_is_counted_once(pets, tmp_path):
    data = pets(yaml=YAML.replace("images/val", "images/train"))
    assert (len(data), splits(data)) == (3, {"train": 2, "val": 2, "unlisted": 1})
    data = data.where("split=train")
    assert (len(data), len(data.objects)) == (2, 2)
    assert splits(reopened(data, tmp_path)) == {"train": 2, "val": 2}


@pytest.mark.parametrize(
    ("images", "labels", "more", "item", "name"),
    [
        ("images", "labels", {}, "all/a", "0"),
        ("images", "labels", {"classes.txt": "cat\r\n", "notes.json": "{}"}, "all/a", "cat"),
        (
            "images",
            "labels",
            {"labels/classes.txt": "cat", "val.txt": "images/a.jpg"},
            "val/a",
            "cat",
        ),
        ("images/val", "labels/val", {"ci.yml": "test: [a]\non: {names: [a]}"}, "val/a", "0"),
        ("valid/images", "valid/labels", {"data.yaml": "names: [cat]"}, "val/a", "cat"),
        (".", ".", {"classes.txt": "cat", "README.txt": "Hello"}, "all/a", "cat"),
        ("train", "train", {"train/_darknet.labels": "cat"}, "train/a", "cat"),
        (
            "obj_train_data",
            "obj_train_data",
            {
                "obj.data": "classes = 1\ntrain = data/train.txt\nnames = data/obj.names",
                "obj.names": "cat\n",
                "train.txt": "data/obj_train_data/a.jpg\n",
            },
            "train/a",
            "cat",
        ),
    ],
)
def test_layouts_without_paths_open(tmp_path, images, labels, more, item, name):
    root = write(tmp_path / "pets", {f"{images}/a.jpg": None, f"{labels}/a.txt": BOX} | more)
    for data in (anchorscope.open(root / labels), reopened(anchorscope.open(root), tmp_path)):
        assert (ids(data.items), codes(data)) == ([item], [])
        assert objects(data, ["category"]) == [{"category": name}]
        assert data.image(item).shape == (100, 200, 3)


@pytest.mark.parametrize(
    "files",
    [
        {"yolov5s.yaml": "nc: 80\nbackbone: [[-1, 1, Conv]]"},
        {"ci.yml": "test:\n  names: [a]"},
        {"a.jpg": None, "a.txt": "a photo of 2 cats"},
        {"images/a.jpg": None, "labels/a.txt": "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12"},
    ],
)
def test_other_folders_are_not_yolo(tmp_path, files):
    with pytest.raises(DatasetError, match="no dataset was recognised"):
        anchorscope.open(write(tmp_path, files))


BOMB = "k0: &k0 x\n" + "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (BOMB, "over 200,000 values"),
        ("deep: " + "[" * 100_000, "line 4: .*nest"),
        ("loop: &a [*a]", "line 4: this alias"),
        ("names: [bird]", 'line 4: "names" is given twice'),
        ("kpt_shape: [17, 4]", "kpt_shape"),
        ("test: 'open", "line .: this is not valid YAML"),
    ],
    ids=range(6),
)
def test_a_bad_yaml_is_refused_with_its_cause(pets, more, cause):
    with pytest.raises(DatasetError, match=f"data.yaml: .*{cause}"):
        pets(yaml=YAML + more)


def test_a_rotated_image_is_read_upright(pets):
    data = pets(BOX, more={"images/train/a.jpg": image(orientation=6)})
    assert (data.image("train/a").shape, codes(data)) == ((200, 100, 3), [])
    np.testing.assert_allclose(data.index.boxes_xywh, [[40, 60, 20, 80]])


def test_labels_are_listed_whatever_befell_their_files(pets):
    more = {"labels/train/c.txt": BOX, "images/val/a.jpg": "?", "labels/train/b.txt": b"\xff"}
    data = pets(more=more)
    assert len(data.objects) == 4
    assert places(data) == [
        ("unreadable-file", "labels/train/b.txt", None),
        ("corrupt-image", "labels/val/a.txt", None),
        ("label-without-image", "labels/train/c.txt", None),
    ]


def test_images_may_lie_elsewhere(tmp_path):
    root = write(tmp_path / "pets", {k: v for k, v in PETS.items() if v})
    assert codes(anchorscope.open(root)) == ["label-without-image"] * 2
    photos = write(tmp_path / "far", {"train/a.jpg": None, "val/a.jpg": image((60, 40))})
    data = anchorscope.open(root, images=photos)
    assert (data.image("val/a").shape, codes(data)) == ((40, 60, 3), [])


def test_nothing_outside_the_folder_is_read(pets, tmp_path):
    far = write(tmp_path / "far", PETS | {"labels/train/a.txt": "private"})
    root = pets().source.root
    (root / "labels/train/b.txt").symlink_to(far / "labels/train/a.txt")
    os.mkfifo(root / "images/val/pipe.jpg")
    data = anchorscope.open(root)
    assert codes(data) == ["unreadable-file"]
    assert "private" not in str(data.findings.to_pylist())
    own = write(tmp_path / "own", {"my.yaml": f"path: {far}\n{YAML}"})
    with pytest.raises(DatasetError, match="--images"):
        anchorscope.open(own)
    assert anchorscope.open(own, images=far).image("val/a").shape == (100, 200, 3)


def test_a_changed_label_is_noticed(pets):
    data = pets()
    assert not is_stale(data.workspace)
    write(data.source.root, {"labels/train/b.txt": BOX})
    assert is_stale(data.workspace)


@pytest.mark.filterwarnings("ignore:This file holds the splits")
def test_exports_reopen_with_the_same_objects(pets, tmp_path):
    data = pets(f"{BOX}1 .5 .5 .20 .4 .45 .4 2 0 0 0", POSE).where("category=dog")
    again = reopened(data, tmp_path)
    assert (objects(again), record(again)) == (objects(data), record(data))
    assert again.categories.equals(data.categories)
    assert "flip_idx" in (tmp_path / "out/data.yaml").read_text()
    [file] = anchorscope.export(data, tmp_path / "pose.json")
    assert [each["keypoints"] for each in COCO(file).anns.values()] == [[90, 40, 2, 0, 0, 0]]

    data = pets()
    [file] = anchorscope.export(data, tmp_path / "all.json")
    coco = COCO(file)
    assert np.array_equal(coco.annToMask(coco.anns[2]), data.mask("train/a/1"))
    again = anchorscope.open(file, images=data.source.root)
    assert (objects(again), again.image(3).shape) == (objects(data), (100, 200, 3))


def test_no_export_overwrites_an_image_of_another_split(pets):
    root = pets(more={"images/train/c.png": None}).source.root
    with pytest.raises(OutputError, match="own files"):
        anchorscope.export(anchorscope.open(root / "images/val"), root / "images/train/c.png")


DAMAGED = PETS | {"data.yaml": YAML + "test: test.txt\nnc: 2\n", "test.txt": "./images/val/a.jpg\n"}
TOKENS = [b"\n", b" ", b"-", b"\0", b"\xff", b"1e999", b"9" * 30, b"[", b": ", b"*a", b"../", b'"']


@pytest.mark.filterwarnings("ignore:::PIL")  # of damaged EXIF
@given(damages(DAMAGED, TOKENS))
def test_damage_ends_in_a_dataset_or_a_refusal(tmp_path, edits):
    if data := open_damaged(tmp_path, DAMAGED, edits):
        assert np.isfinite(data.index.boxes_xywh).all()
        assert len(set(data.items["file_name"].to_pylist())) == len(data)

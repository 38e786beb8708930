import json
import shutil
from collections import Counter
from copy import deepcopy
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

import anchorscope
from anchorscope.cli import main
from tests.changes.versions import WRITERS, Photo, coco, roboflow, voc, yolo
from tests.samples import CocoFolder, idx_bytes


def counts(old, new):
    return dict(Counter(anchorscope.diff(old, new)["change"].to_pylist()))


def rows(old, new, *columns):
    table = anchorscope.diff(old, new).select(["change", *columns])
    return [tuple(row.values()) for row in table.to_pylist()]


def printed(capsys, *words):
    with pytest.raises(SystemExit, match="0"):
        main(["diff", *map(str, words)])
    return capsys.readouterr().out


def planted(random):
    """Two versions, and the changes between them. Each object has a cell of 80×80 to itself."""
    old, new, expected = [], [], Counter()
    for number in range(5):
        before = Photo(f"p{number}", number, split=("train", "val")[number % 2])
        after = deepcopy(before)
        fate = random.choice(["same", "same", "image-added", "image-removed", "split-changed"])
        fate = "same" if number < 2 else fate
        for left, top in product(range(0, 320, 80), range(0, 240, 80)):
            x, y, w, h = random.uniform([5, 5, 40, 40], [15, 15, 50, 50]).tolist()
            own = [str(random.choice(["cat", "dog"])), left + x, top + y, w, h]
            change = random.choice(["same", "added", "removed", "relabelled", "moved"])
            change = fate.removeprefix("image-") if fate.startswith("image") else change
            if top == 0 and not fate.startswith("image"):
                change, own[0] = "same", ("cat", "dog")[left // 80 % 2]
            later = list(own)
            if change == "relabelled":
                later[0] = "cat" if own[0] == "dog" else "dog"
            if change == "moved":
                later[random.integers(1, 5)] += 12
            before.objects += [] if change == "added" else [own]
            after.objects += [] if change == "removed" else [later]
            expected[str(change)] += 1
        random.shuffle(after.objects)
        if fate == "split-changed":
            after.split = "val" if before.split == "train" else "train"
        old += [] if fate == "image-added" else [before]
        new += [] if fate == "image-removed" else [after]
        expected[str(fate)] += 1
    del expected["same"]
    return old, new[::-1], dict(expected)


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.permutations(list(WRITERS)), st.booleans())
def test_planted_changes_are_found_between_any_two_formats(tmp_path_factory, seed, tools, same):
    old, new, expected = planted(np.random.default_rng(seed))
    first, second = WRITERS[tools[0]], WRITERS[tools[0 if same else 1]]
    root = tmp_path_factory.mktemp("versions")
    assert counts(first(root / "old", old), second(root / "new", new)) == expected


@pytest.mark.parametrize("name", ["coco-mini", "exports/pascal-voc", "exports/yolo-detect"])
def test_real_boxes_survive_every_tools_rounding(shared, tmp_path, name):
    data = anchorscope.open(shared / name)
    photos = {
        row["id"]: Photo(f"p{k}", k, size=(row["width"], row["height"]))
        for k, row in enumerate(data.items.to_pylist()[:6])
    }
    for row in data.objects.to_pylist():
        if row["item_id"] in photos:
            photos[row["item_id"]].objects.append([row["category"], *row["bbox"]])
    exact = anchorscope.open(coco(tmp_path / "exact", list(photos.values())))
    for k, (tool, write) in enumerate(WRITERS.items()):
        assert counts(exact, write(tmp_path / str(k), list(photos.values()))) == {}, tool


def test_another_tools_polygons_and_rles_are_the_same_masks(shared):
    panoptic = shared / "exports" / "coco-panoptic"
    as_rle = panoptic / "panoptic_coco_detection_format.json"
    assert counts(panoptic / "panoptic_examples.json", as_rle) == {}


@pytest.mark.parametrize("write", [coco, yolo, voc])
def test_within_one_format_a_pixel_is_a_move(tmp_path, write):
    old = write(tmp_path / "old", [Photo("a", 1, [["dog", 10, 10, 50, 50]])])
    new = write(tmp_path / "new", [Photo("a", 1, [["dog", 11, 10, 50, 50]])])
    assert rows(old, new, "part") == [("moved", "box")]


def test_the_table_the_json_and_the_text(coco, tmp_path, capsys):
    later = CocoFolder(tmp_path / "later")
    later.annotation(11).update(category_id=3, bbox=[12, 20, 20, 20])
    later.annotation(31)["bbox"] = [150, 10, 40, 100]  # far off, but the IDs are kept
    later.document["annotations"].remove(later.annotation(22))
    later.document["images"].pop()
    later.write()

    columns = "old_object_id", "old_category", "new_category", "new_bbox", "old_file_name"
    assert rows(coco.root, later.root, *columns) == [
        ("removed", "22", "car", None, None, "b.png"),
        ("relabelled", "11", "dog", "cat", [12, 20, 20, 20], "a.png"),
        ("moved", "11", "dog", "cat", [12, 20, 20, 20], "a.png"),
        ("moved", "31", "car", "car", [150, 10, 40, 100], "c.png"),
        ("image-removed", None, None, None, None, "d.png"),
    ]
    found = json.loads(printed(capsys, coco.root, later.root, "--json"))
    assert [found[key] for key in ("added", "removed", "relabelled", "moved")] == [0, 1, 1, 2]
    assert (found["images_removed"], found["unchanged"]) == (1, 3)
    assert found["groups"]["relabelled"] == {"dog → cat": 1}
    assert printed(capsys, coco.root, later.root).startswith(
        "1 object removed, 1 relabelled and 2 moved; 1 image removed.\n"
    )
    assert printed(capsys, coco.root, coco.root).startswith("Nothing changed.\n")
    no_dogs = (each.open().where("category=car&category=cat") for each in (coco, later))
    assert counts(*no_dogs) == {"added": 1, "removed": 1, "moved": 1}


def test_one_of_two_duplicates_is_removed_and_the_other_keeps_its_label(tmp_path):
    box = [10.25, 10.25, 50.5, 50.5]
    old = coco(tmp_path / "old", [Photo("a", 1, [["cat", *box], ["dog", *box], ["dog", *box]])])
    new = voc(tmp_path / "new", [Photo("a", 1, [["dog", *box], ["cat", *box]])])
    assert rows(old, new, "old_category") == [("removed", "dog")]


def test_masks_tell_apart_objects_that_have_one_box(tmp_path):
    old, new = CocoFolder(tmp_path / "old"), CocoFolder(tmp_path / "new")
    twin = old.annotation(11) | {"id": 13, "segmentation": [[10, 20, 30, 20, 30, 40]]}
    old.document["annotations"].append(twin)
    new.document["annotations"].insert(0, twin | {"id": 14})
    assert counts(old.open(), new.open()) == {}


def test_categories_are_renamed_merged_added_and_removed(tmp_path):
    def version(*names):
        objects = [[name, 60 * k, 10, 40, 40] for k, name in enumerate(names) if name]
        return [Photo("a", 1, objects)]

    old = coco(tmp_path / "old", version("Pot_hole", "pothole", "auto", "tree", None))
    new = yolo(tmp_path / "new", version("pothole", "pothole", "car", None, "sign"))
    assert set(rows(old, new, "old_category", "new_category")) == {
        *(("relabelled", "Pot_hole", "pothole"), ("category-merged", "Pot_hole", "pothole")),
        *(("relabelled", "auto", "car"), ("category-renamed", "auto", "car")),
        *(("removed", "tree", None), ("category-removed", "tree", None)),
        *(("added", None, "sign"), ("category-added", None, "sign")),
    }


def test_masks_and_keypoints_move_but_not_by_their_notation(tmp_path):
    old, new = CocoFolder(tmp_path / "old"), CocoFolder(tmp_path / "new")
    for version in (old, new):
        version.document["categories"][0]["keypoints"] = ["nose", "tail"]
        version.annotation(11)["keypoints"] = [15.25, 25.25, 2, 20, 30, 1]
        version.annotation(21)["keypoints"] = [20, 20, 2, 0, 0, 0]
    new.annotation(11)["keypoints"][:2] = 15, 25
    new.annotation(21)["keypoints"][0] = 24
    new.annotation(12)["segmentation"] = [[60, 30, 170, 30, 170, 140]]
    [turned] = new.annotation(22)["segmentation"]
    new.annotation(22)["segmentation"] = [turned[2:] + turned[:2]]
    [rle] = coco_mask.frPyObjects(new.annotation(31)["segmentation"], 160, 200)
    new.annotation(31)["segmentation"] = rle | {"counts": rle["counts"].decode()}
    new.annotation(23)["segmentation"] = []
    assert rows(old.open(), new.open(), "new_object_id", "part") == [
        ("moved", "12", "mask"),
        ("moved", "21", "keypoints"),
        ("moved", "23", "mask"),
    ]


def photos(*listed):
    """Each of the name, seed and split has one dog, at a place that the seed decides."""
    return [Photo(n, seed, [["dog", 30 * seed, 10, 20, 90]], split) for n, seed, split in listed]


def test_renamed_and_renumbered_images_are_paired_by_content(tmp_path):
    old = coco(tmp_path / "old", photos(*((str(k), k, "train") for k in range(6))))
    shifted = photos(*((str(k - 1), k, "train") for k in range(1, 6)))
    renamed = photos(*((f"other{k}", k, "train") for k in range(1, 6)))
    expected = [("removed", "0.jpg"), ("image-removed", "0.jpg")]
    assert rows(old, coco(tmp_path / "shifted", shifted), "old_file_name") == expected
    assert (
        rows(old, coco(tmp_path / "small", renamed, size=(160, 120)), "old_file_name") == expected
    )


def test_one_name_in_two_splits(tmp_path):
    old = coco(tmp_path / "old", photos(("1", 1, "train"), ("1", 2, "val"), ("2", 3, "val")))
    moved = photos(("1", 1, "train"), ("1", 2, "test"), ("2", 3, "val"))
    assert rows(old, yolo(tmp_path / "moved", moved), "old_split", "new_split") == [
        ("split-changed", "val", "test")
    ]
    replaced = photos(("1", 1, "train"), ("1", 7, "test"), ("2", 3, "val"))
    assert counts(old, roboflow(tmp_path / "replaced", replaced)) == dict.fromkeys(
        ("added", "removed", "image-added", "image-removed"), 1
    )


def test_labels_of_packed_images_and_of_class_folders(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 28, 28), np.uint8)
    labels = np.arange(12, dtype=np.uint8) % 3

    def packed(name, rows, labels):
        (root := tmp_path / name).mkdir()
        (root / "train-images-idx3-ubyte").write_bytes(idx_bytes(pixels[rows]))
        (root / "train-labels-idx1-ubyte").write_bytes(idx_bytes(labels[rows]))
        return root

    old = packed("old", slice(None), labels)
    labels[4] = 2
    expected = [("relabelled", "train/4", "2"), ("image-removed", "train/0", None)]
    new = packed("new", slice(None, 0, -1), labels)
    assert rows(old, new, "old_item_id", "new_category") == expected

    for row in range(1, 12):  # each class has a 0.png, a 1.png and so on
        (folder := tmp_path / "folders" / "train" / str(labels[row])).mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(pixels[row]).save(folder / f"{len(list(folder.iterdir()))}.png")
    found = rows(old, tmp_path / "folders", "old_item_id", "new_category")
    assert found == expected

    later = shutil.copytree(tmp_path / "folders", tmp_path / "later") / "train"
    (later / "0" / "1.png").rename(later / "1" / "9.png")
    found = rows(tmp_path / "folders", later.parent, "old_category", "new_category")
    assert found == [("relabelled", "0", "1")]


def test_boxes_cannot_be_compared_with_labels(demo):
    with pytest.raises(anchorscope.DatasetError, match="demo-scenes has objects, and demo-digits"):
        anchorscope.diff(demo / "demo-digits", demo / "demo-scenes")


@pytest.mark.usefixtures("own_home")
def test_edits_are_paired_by_ids_and_count_only_when_asked_for(coco, tmp_path, capsys):
    data = coco.open()
    anchorscope.edit(data.where("object_id=11"), box=[10.001, 20, 20, 20])
    anchorscope.edit(data.where("object_id=22"), box=[0, 100, 40, 10])
    anchorscope.edit(data.where("id=4"), add=("cat", [5, 5, 50, 50]))
    anchorscope.edit(data.where("id=3"), move_to="train")
    edited = anchorscope.open(coco.root, edited=True)
    assert counts(data, edited) == {"added": 1, "moved": 2, "split-changed": 1}

    anchorscope.export(edited, tmp_path / "out", format="coco")
    assert printed(capsys, coco.root, tmp_path / "out", "--edited").startswith("Nothing changed")
    assert printed(capsys, coco.root, tmp_path / "out").startswith("1 object added and 1 moved")


@pytest.mark.parametrize("size", [(320, 240), (200, 300)])
def test_an_image_that_is_replaced_under_its_name_is_another(tmp_path, size):
    photos = [Photo(f"p{k}", k, [["cat", 10, 10, 50, 50]]) for k in range(40)]
    old = coco(tmp_path / "old", photos)
    photos[7] = Photo("p7", 99, photos[7].objects, size=size)
    expected = {"added": 1, "removed": 1, "image-added": 1, "image-removed": 1}
    assert counts(old, coco(tmp_path / "new", photos)) == expected


def test_becoming_a_crowd_is_a_new_label(tmp_path, capsys):
    photos = [Photo("p", 1, [["cat", 10, 10, 50, 50], ["cat", 90, 90, 50, 50]])]
    old, new = coco(tmp_path / "old", photos), coco(tmp_path / "new", photos)
    document = json.loads((file := new / "train" / "_annotations.coco.json").read_text())
    document["annotations"][1]["iscrowd"] = 1
    file.write_text(json.dumps(document))
    assert rows(old, new, "old_crowd", "new_crowd") == [("relabelled", False, True)]
    groups = json.loads(printed(capsys, old, new, "--json"))["groups"]
    assert groups == {"relabelled": {"cat → cat (crowd)": 1}}
    assert counts(new, voc(tmp_path / "voc", photos)) == {}


@pytest.mark.usefixtures("own_home")
@pytest.mark.filterwarnings("ignore:.* is read without")
def test_an_edited_dataset_knows_which_category_was_renamed(tmp_path):
    root = coco(tmp_path / "pets", [Photo("p", 1, [["cat", 9, 9, 50, 50], ["cat", 90, 90, 9, 9]])])
    data = anchorscope.open(root)
    anchorscope.edit(data.where("size=small"), relabel="mouse")
    anchorscope.edit(data, rename=("cat", "lion"))
    assert rows(data, anchorscope.open(root, edited=True), "old_category", "new_category")[2:] == [
        ("category-renamed", "cat", "lion"),
        ("category-added", None, "mouse"),
    ]

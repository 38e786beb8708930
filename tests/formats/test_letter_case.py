"""Names that differ from the disk's in letter case or Unicode form, or by what a tool has added."""

import json
from unicodedata import normalize

import pytest

import anchorscope
from tests.formats.sidecar_samples import image, splits, write
from tests.samples import codes

LINE = "0 .5 .5 .2 .2"
YAML = "train: images/train\nnames: [cat]"
XML = (
    "<annotation><size><width>200</width><height>100</height></size><object><name>cat</name>"
    "<bndbox><xmin>81</xmin><ymin>41</ymin><xmax>120</xmax><ymax>60</ymax></bndbox>"
    "</object></annotation>"
)
DECOMPOSED = normalize("NFD", "É")


def coco(*names):
    images = [{"id": k, "file_name": n, "width": 200, "height": 100} for k, n in enumerate(names)]
    return json.dumps({"images": images})


def labelled(data):
    """Return the file names of the images that have objects, which must be there."""
    names = dict(zip(*data.items.select(["id", "file_name"]).to_pydict().values(), strict=True))
    owners = data.objects["item_id"].to_pylist()
    assert all(data.image(item).shape == (100, 200, 3) for item in owners)
    return sorted(names[item] for item in owners)


@pytest.mark.parametrize(
    ("written", "on_disk"),
    [
        ("a.jpg", "a.JPG"),
        ("Cam/IMG.jpg", "cam/img.jpg"),
        ("a.jpg", "Images/Val2017/A.jpg"),
        ("a.jpg", "VAL2017/Images/A.jpg"),
        ("é.jpg", f"images/{DECOMPOSED}.jpg"),
        ("C:\\photos\\A.JPG", "images/a.jpg"),
        ("images/7/3f2a9c1e-a.jpg", "images/a.jpg"),
        ("a.jpg", "images/day 1/A.jpg"),
    ],
)
def test_coco_finds_its_image(tmp_path, written, on_disk):
    files = {"Annotations/Instances_Val2017.json": coco(written), on_disk: None}
    data = anchorscope.open(write(tmp_path, files))
    assert data.image(0).shape == (100, 200, 3)
    assert {"misplaced-image", "stale-path"} & set(anchorscope.check(data)["code"].to_pylist())


def test_coco_never_guesses_between_spellings(tmp_path):
    files = dict.fromkeys(["A.jpg", "a.JPG", "B.jpg", "C.jpg"]) | {"c.jpg": image((20, 10))}
    data = anchorscope.open(
        write(tmp_path, files | {"x.json": coco("a.jpg", "b.jpg", "B.jpg", "c.jpg")})
    )
    with pytest.raises(anchorscope.DatasetError, match=r"both A\.jpg and a\.JPG"):
        data.image(0)
    with pytest.raises(anchorscope.DatasetError, match=r"b\.jpg is not in"):
        data.image(1)
    assert [data.workspace.pixel_source.file(row).name for row in (2, 3)] == ["B.jpg", "c.jpg"]


def test_two_uploads_of_one_name_do_not_share_an_image(tmp_path):
    names = ["1/3f2a9c1e-a.jpg", "2/77b0d4aa-a.jpg", "b.jpg"]
    data = anchorscope.open(write(tmp_path, {"x.json": coco(*names), "a.jpg": None, "b.jpg": None}))
    assert anchorscope.check(data)["code"].to_pylist() == ["missing-image"] * 2


def test_coco_joins_a_companion(tmp_path):
    captions = json.loads(coco("a.jpg")) | {"annotations": [{"image_id": 0, "caption": "A cat"}]}
    files = {"instances_val.json": coco("a.jpg"), "Captions_Val.JSON": json.dumps(captions)}
    data = anchorscope.open(write(tmp_path, files))
    assert (data.items["captions"].to_pylist(), data.source.alternatives) == ([["A cat"]], [])


@pytest.mark.parametrize("listed", ["Images/Train", "train.txt", None])
def test_yolo_folders_and_lists(tmp_path, listed):
    files = {"IMAGES/train/a.jpg": None, "Labels/TRAIN/a.TXT": LINE}
    files |= {"Train.txt": "./images/Train/A.JPG"}
    files |= {"Data.yaml": f"train: {listed}\nnames: [cat]"} if listed else {"Classes.txt": "cat"}
    data = anchorscope.open(write(tmp_path, files))
    assert (labelled(data), splits(data)) == (["IMAGES/train/a.jpg"], {"train": 1})
    assert codes(data) == ["misnamed-labels"]
    assert data.objects["category"].to_pylist() == ["cat"]


def test_voc_lists(tmp_path):
    files = {"jpegimages/a.jpg": None, "ANNOTATIONS/a.xml": XML, "imagesets/MAIN/Val.txt": "A"}
    data = anchorscope.open(write(tmp_path, files))
    assert (labelled(data), splits(data), codes(data)) == (["jpegimages/a.jpg"], {"val": 1}, [])


def test_class_folders_of_two_splits(tmp_path):
    names = ["train/cat", "train/é", "Val/Cat", f"Val/{DECOMPOSED}"]
    data = anchorscope.open(write(tmp_path / "one", {f"{name}/1.jpg": None for name in names}))
    assert (data.items["category"].to_pylist(), codes(data)) == (["cat", "é"] * 2, [])
    letters = anchorscope.open(write(tmp_path / "two", {"A/1.jpg": None, "a/1.jpg": None}))
    assert letters.items["category"].to_pylist() == ["A", "a"]


def layout(kind, labels, images):
    if kind == "voc":
        files = {f"Annotations/{stem}.xml": XML for stem in labels}
        return files | {f"JPEGImages/{stem}.jpg": None for stem in images}
    files = {f"labels/train/{stem}.txt": LINE for stem in labels}
    files |= {f"images/train/{stem}.jpg": None for stem in images}
    return files | ({"data.yaml": YAML} if kind == "yaml" else {})


@pytest.mark.parametrize("kind", ["yaml", "folders", "voc"])
def test_labels_as_tools_name_them(tmp_path, kind):
    pairs = {
        "A": "a",
        DECOMPOSED: "é",
        "3f2a9c1e-b": "b",
        "77b0d4aa__c": "c",
        "12345678-my_photo_1": "My photo (1)",
        "0badf00d__shoot%5Cday%202": "day 2",
        "0f8fad5b-d9cb-469f-a165-70867728950e-d": "d",
        "e": "9e107d9d-e",
        "f.jpg": "f",
    }
    data = anchorscope.open(write(tmp_path, layout(kind, pairs, pairs.values())))
    assert [name.rpartition("/")[2] for name in labelled(data)] == sorted(
        f"{stem}.jpg" for stem in pairs.values()
    )
    assert (len(data), codes(data)) == (9, ["misnamed-labels"])


@pytest.mark.parametrize("kind", ["yaml", "folders", "voc"])
@pytest.mark.parametrize(
    ("labels", "images"),
    [
        (["ab"], ["Ab", "aB"]),
        (["Ab", "aB"], ["ab"]),
        (["3f2a9c1e-a", "77b0d4aa-a"], ["a"]),
        (["20240101-a"], ["20240102-a"]),
    ],
)
def test_an_ambiguous_label_is_left_without_an_image(tmp_path, kind, labels, images):
    data = anchorscope.open(write(tmp_path, layout(kind, labels, images)))
    assert len(data) == len(labels) + len(images)


def test_each_split_keeps_its_own_hashed_labels_with_images_elsewhere(tmp_path):
    labels = {"labels/train/3f2a9c1e-a.txt": LINE, "labels/val/77b0d4aa-a.txt": f"{LINE}\n{LINE}"}
    photos = write(tmp_path / "photos", {"train/a.jpg": None, "val/a.jpg": None})
    data = anchorscope.open(write(tmp_path / "set", labels), photos)
    assert labelled(data) == ["train/a.jpg", "val/a.jpg", "val/a.jpg"]

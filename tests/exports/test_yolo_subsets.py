"""What Ultralytics asks of `data.yaml`: `train`, `val`, and classes numbered from 0 with no gap."""

import json
import shutil
from zipfile import ZipFile

import pytest
import yaml

import anchorscope
from tests.formats.sidecar_samples import splits, write

BOX = "3 .5 .5 .2 .2"
NAMES = "names: {1: cat, 3: dog}\n"
FOLDERS = {
    "data.yaml": f"train: images/train\nval: images/val\ntest: images/test\n{NAMES}",
    **{f"images/{split}/a.jpg": None for split in ("train", "val", "test")},
    **{f"labels/{split}/a.txt": BOX for split in ("train", "val", "test")},
}
FLAT = {"data.yaml": NAMES, **{f"images/{name}.jpg": None for name in "abc"}, "labels/a.txt": BOX}
LISTS = FLAT | {"train.txt": "images/a.jpg", "val.txt": "images/b.jpg"}


@pytest.mark.parametrize(
    ("files", "query", "train", "val"),
    [
        (FOLDERS, "", "images/train", "images/val"),
        (FOLDERS, "split=train", "images/train", "images/train"),
        (FOLDERS, "split=val", "images/val", "images/val"),
        (FOLDERS, "split=test", "images/test", "images/test"),
        (FOLDERS, "split=train,test", "images/train", "images/test"),
        (FLAT, "", "images", "images"),
        (LISTS, "", "train.txt", "val.txt"),
    ],
)
def test_a_subset_has_train_and_val_and_reopens_with_its_own_splits(
    tmp_path, recwarn, files, query, train, val
):
    data = anchorscope.open(write(tmp_path / "pets", files)).where(query)
    shutil.unpack_archive(anchorscope.export(data, tmp_path / "a.zip")[0], out := tmp_path / "out")
    text = (out / "data.yaml").read_text()
    settings = yaml.safe_load(text)
    assert (settings["train"], settings["val"]) == (train, val)
    assert settings["names"] == {0: "0", 1: "cat", 2: "2", 3: "dog"}
    assert all((out / place).exists() for place in (train, val))
    for said in (text, " ".join(str(each.message) for each in recwarn)):
        assert ("validated on its training images" in said) == (train == val)
    wanted = {name: count for name, count in data.selection.split_counts().items() if count}
    assert splits(anchorscope.open(out)) == wanted


@pytest.mark.filterwarnings("ignore:.*(Ultralytics|training images|lines that)")
def test_labels_that_cannot_be_read_do_not_become_background(tmp_path):
    labels = {"labels/a.txt": f"{BOX}\n1 .5 .5 .1 .1\ndog .1 .1 .1 .1", "labels/b.txt": b"\xe9 .5"}
    data = anchorscope.open(write(tmp_path / "pets", FLAT | labels))
    with pytest.warns(UserWarning, match="labels cannot be read: 1 image"):
        [file] = anchorscope.export(data, tmp_path / "a.json")
    assert [each["source_id"] for each in json.loads(file.read_text())["images"]] == [
        "all/a",
        "all/c",
    ]
    with pytest.warns(UserWarning, match="labels cannot be read: 1 image"):
        [file] = anchorscope.export(data, tmp_path / "a.zip")
    assert "images/b.jpg" not in ZipFile(file).namelist()
    [file] = anchorscope.export(data.where("category=dog"), tmp_path / "a.zip")
    assert ZipFile(file).read("labels/a.txt").decode() == f"{BOX}\ndog .1 .1 .1 .1\n"

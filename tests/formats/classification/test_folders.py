"""A folder for each class."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image

import anchorscope
from anchorscope import DatasetError
from anchorscope.saved.flags import add_flags
from tests.formats.classification.containers import labels_of, reopened, write_folders
from tests.formats.sidecar_samples import write
from tests.samples import CocoFolder, codes, ids

LAYOUTS = {
    "classes": {"cat/1.png": ("cat/1", "cat"), "dog/1.JPG": ("dog/1", "dog")},
    "splits": {
        "train/cat/1.png": ("train/cat/1", "cat"),
        "val2017/cat/1.png": ("val/cat/1", "cat"),
        "test/9.png": ("test/9", None),
    },
    "nested": {"cat/1.png": ("cat/1", "cat"), "dog/a/b/1.png": ("dog/a/b/1", "dog")},
    "wrapped": {"x/images/a/1.png": ("a/1", "a"), "x/images/b/1.png": ("b/1", "b")},
    "doubled": {
        "seg_train/seg_train/sea/1.png": ("train/sea/1", "sea"),
        "test/images/1.png": ("test/1", None),
    },
    "vehicles": {f"{name}/1.png": (f"{name}/1", name) for name in ("bus", "car", "train")},
    "vehicles in splits": {f"train/{k}/1.png": (f"train/{k}/1", k) for k in ("bus", "train")},
    "namesakes": {name: (name, name[0]) for name in ("a/1.JPG", "a/1.png", "b/1.JPG", "b/1.png")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_open_and_so_does_a_subset_of_one_image(tmp_path, layout):
    wanted = LAYOUTS[layout]
    data = anchorscope.open(write_folders(tmp_path / "pets", wanted))
    assert list(zip(ids(data.items), labels_of(data), strict=True)) == list(wanted.values())
    assert (data.format, data.index.has_objects, codes(data)) == ("folders", False, [])
    assert data.image(ids(data.items)[1]).shape == (6, 9, 3)
    reopened(data.where(f"id={ids(data.items)[-1]}"), tmp_path / "out")


def test_a_split_opens_by_its_own_folder(tmp_path):
    write_folders(tmp_path / "pets", ["train/cat/1.png", "train/dog/1.png"])
    data = anchorscope.open(tmp_path / "pets/train")
    assert (data.name, ids(data.items)) == ("pets-train", ["train/cat/1", "train/dog/1"])
    reopened(data, tmp_path / "out")


def test_bad_files_are_findings_and_clutter_is_passed_over(tmp_path):
    good = ["train/cat/1.png", "train/dog/1.png", "val/dog/1.png", "train/lost.png"]
    clutter = ["README.md", "train/cat/notes.txt", "train/cat/._1.png", "__MACOSX/train/a/1.png"]
    root = write_folders(tmp_path / "pets", [*good, *clutter, "train/dog/2.jpeg"])
    outside = write_folders(tmp_path / "other", ["1.png"])
    (root / "val/dog/2.png").symlink_to(outside / "1.png")
    data = anchorscope.open(root)

    assert labels_of(data) == ["cat", "dog", "dog", "dog", "dog"]
    assert [(each["code"], each["file"]) for each in data.findings.to_pylist()] == [
        ("corrupt-image", "train/dog/2.jpeg"),
        ("stray-images", "train/lost.png"),
        ("linked-images", "val/dog/2.png"),
        ("classes-differ", "val"),
    ]
    with pytest.raises(DatasetError, match="leads out"):
        data.image("val/dog/2")
    assert anchorscope.open(root, images=outside).image("val/dog/2").shape == (6, 8, 3)


def test_a_moved_image_is_seen_at_the_next_opening(tmp_path):
    write_folders(tmp_path, ["cat/1.png", "cat/2.png", "dog/3.png"])
    assert labels_of(anchorscope.open(tmp_path)) == ["cat", "cat", "dog"]
    (tmp_path / "cat/2.png").rename(tmp_path / "dog/2.png")
    assert labels_of(anchorscope.open(tmp_path)) == ["cat", "dog", "dog"]


@pytest.mark.usefixtures("own_home")
def test_a_flag_stays_with_its_file_when_others_arrive(tmp_path):
    root = write_folders(tmp_path / "pets", ["cat/1.png", "dog/1.png"])
    add_flags(anchorscope.open(root).workspace, np.array([1]), False, "blurred", "")
    write_folders(root, ["cat/0.png"])
    assert ids(anchorscope.open(root).where("flag=blurred").items) == ["dog/1"]


@pytest.mark.parametrize(
    "files",
    [
        ["a/1.png", "a/1.json", "b/1.png", "b/1.json"],
        ["src/a.py", "tests/a.py", "docs/1.png", "icons/1.png"],
        ["train/a/img1/1.png", "train/a/gt/gt.txt", "train/b/img1/1.png"],
        ["Documents/1.png", "Pictures/home/1.png", "Pictures/away/1.png"],
    ],
    ids=[
        "annotated",
        "code",
        "sequences",
        "home",
    ],
)
def test_other_folders_of_images_are_no_classes(tmp_path, files):
    with pytest.raises(DatasetError, match="no dataset was recognised"):
        anchorscope.open(write_folders(tmp_path, files))


def test_another_format_below_comes_first(tmp_path):
    write_folders(tmp_path, ["before/1.png", "after/1.png"])
    CocoFolder(tmp_path / "pets")
    assert anchorscope.open(tmp_path).format == "coco"


def test_several_datasets_are_not_taken_for_classes_unless_listed(tmp_path):
    write_folders(
        tmp_path, ["pets/cat/1.png", "pets/dog/1.png", "trees/ash/1.png", "trees/oak/1.png"]
    )
    with pytest.raises(DatasetError, match=r"several datasets \(pets, trees\).*classes.txt"):
        anchorscope.open(tmp_path)
    (tmp_path / "classes.txt").write_text("pets\ntrees\n")
    assert labels_of(anchorscope.open(tmp_path)) == ["pets", "pets", "trees", "trees"]


def test_a_table_names_the_files_and_a_sheet_keeps_photos_large(tmp_path):
    root = write_folders(tmp_path / "pets", ["dog/1.png", "cat/1.png"])
    Image.new("RGB", (600, 300), (0, 255, 0)).save(root / "dog/1.png")
    data = anchorscope.open(root)
    anchorscope.export(data, tmp_path / "a.csv")
    rows = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [(row["file_name"], row["label"], row["category"], row["width"]) for row in rows] == [
        ("cat/1.png", "0", "cat", "9"),
        ("dog/1.png", "1", "dog", "600"),
    ]
    anchorscope.export(data.where("category=dog"), tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as sheet:
        assert (440 * 220, (0, 255, 0)) in sheet.getcolors(1 << 16)


def tiny_imagenet(root):
    train = [f"train/{name}/images/{name}_0.JPEG" for name in ("n01", "n02")]
    others = ["val/images/val_0.JPEG", "val/images/val_1.JPEG", "test/images/test_0.JPEG"]
    texts = {
        "train/n01/n01_boxes.txt": "n01_0.JPEG\t0\t10\t63\t58\n",
        "train/n02/n02_boxes.txt": "n02_0.JPEG\t0\t10\t63\t58\n",
        "val/val_annotations.txt": "val_0.JPEG\tn02\t0\t0\t63\t63\nval_1.JPEG\tn01\t0\t0\t9\t9\n",
        "wnids.txt": "n02\nn01\n",
        "words.txt": "n00\tentity\nn01\tgoldfish, Carassius auratus\nn02\ttabby\n",
    }
    return write(root, dict.fromkeys([*train, *others]) | texts)


def test_tiny_imagenet(tmp_path):
    root = tiny_imagenet(tmp_path / "tiny-imagenet-200")
    data = anchorscope.open(root)
    assert (labels_of(data), codes(data)) == (["n01", "n02", "n02", "n01", None], ["unread-boxes"])
    assert b'"description":"tabby"' in data.index.record(data.index.items["record"][2].as_py())
    val = anchorscope.open(root / "val")
    assert (ids(val.items), labels_of(val)) == (["val/val_0", "val/val_1"], ["n02", "n01"])

    anchorscope.export(data.where("split=val"), tmp_path / "val.zip")
    shutil.unpack_archive(tmp_path / "val.zip", tmp_path / "val-only")
    assert ids(anchorscope.open(tmp_path / "val-only").items) == ["val/n01/val_1", "val/n02/val_0"]

    write(root, {"val/val_annotations.txt": "val_0.JPEG\tn01\n"})
    assert labels_of(anchorscope.open(root))[2:4] == ["n01", None]
    for name, stem in (("n01", "val_1"), ("n02", "val_0")):
        (root / "val" / name).mkdir()
        (root / f"val/images/{stem}.JPEG").rename(root / f"val/{name}/{stem}.JPEG")
    assert labels_of(anchorscope.open(root))[2:4] == ["n01", "n02"]


@pytest.mark.parametrize(
    ("classes", "table", "text", "wanted"),
    [
        (
            "n1 n2",
            "LOC_val_solution.csv",
            "ImageId,PredictionString\na,n2 1 2 3 4\nb,n1 1 2 3 4 n1 5 6 7 8",
            "n2 n1",
        ),
        ("0 1", "Val.csv", "Width,Roi.X1,ClassId,Path\n53,0,1,Val/a.png\n42,1,0,Val/b.png", "1 0"),
        ("00 01", "val/GT.csv", "\ufeffFilename;Width;Id\r\nA.PNG;53;1\r\nb.png;42;0\r\n", "01 00"),
        ("cat dog", "val.txt", "val/a.png dog\nval/b.png bird", "dog bird"),
        ("cat dog", "labels.csv", "sep=;\nfile;class\na.png;dog\nb.png;cat toy", "dog cat_toy"),
        ("cat dog", "val.csv", "a.png,dog\nb.png,cat".encode("utf-16"), None),
        ("cat dog", "data.csv", "a.png,dog\nb.png,cat", None),
        ("n1 n2", "val.txt", "a.png 1\nb.png 0", None),
        ("0 1", "val.csv", "a.png,0,1\nb.png,1,1", None),
    ],
)
def test_a_table_gives_the_classes_of_a_flat_split(tmp_path, classes, table, text, wanted):
    train = [f"train/{name}/1.png" for name in classes.split()]
    data = anchorscope.open(
        write(write_folders(tmp_path, [*train, "val/a.png", "val/b.png"]), {table: text})
    )
    assert labels_of(data)[2:] == (
        [each.replace("_", " ") for each in wanted.split()] if wanted else [None, None]
    )
    assert ("unread-labels" in codes(data)) == (not wanted)


@pytest.mark.parametrize("table", ["sample_submission.csv", "test/predictions.csv", "resnet.csv"])
def test_a_models_answers_are_not_taken_for_labels(tmp_path, table):
    root = write_folders(tmp_path, ["train/cat/1.png", "train/dog/1.png", "test/a.png"])
    data = anchorscope.open(write(root, {table: "file,label\na.png,cat"}))
    assert (labels_of(data), codes(data)) == (["cat", "dog", None], [])

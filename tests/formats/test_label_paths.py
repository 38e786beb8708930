"""Label files that we read, but that a trainer does not find from the image's path.

The expected counts are those of ultralytics 8.4's `YOLODataset` on Linux.
"""

from unicodedata import normalize

import pytest

import anchorscope
from tests.formats.sidecar_samples import write

LINE = "0 .5 .5 .2 .2"
# The YAML's `val`, the image, its label file, and where the trainers look if that is elsewhere.
LAYOUTS = [
    ("images/val", "images/val/a.jpg", "labels/val/a.txt", None),
    ("val/images", "val/images/a.b.JPG", "val/labels/a.b.txt", None),
    ("val", "val/a.jpg", "val/a.txt", None),
    ("images/val", "images/val/images/a.jpg", "images/val/labels/a.txt", None),
    ("images/val", "images/val/a.jpg", "Labels/val/a.txt", "labels/val/a.txt"),
    ("images/val", "images/val/a.jpg", "labels/Val/a.txt", "labels/val/a.txt"),
    ("images/val", "images/val/a.jpg", "labels/val/a.TXT", "labels/val/a.txt"),
    ("images/val", "images/val/a.jpg", "labels/val/A.txt", "labels/val/a.txt"),
    ("images/val", "images/val/é.jpg", normalize("NFD", "labels/val/é.txt"), "labels/val/é.txt"),
    ("images/val", "images/val/a.jpg", "images/val/a.txt", "labels/val/a.txt"),
    ("Images/val", "Images/val/a.jpg", "labels/val/a.txt", "Images/val/a.txt"),
    ("JPEGImages", "JPEGImages/a.jpg", "labels/a.txt", "JPEGImages/a.txt"),
]


def dataset(root, val, files):
    return write(root, {"data.yaml": f"train: {val}\nval: {val}\nnames: [cat]"} | files)


def outcome(root, images=None):
    """Return the findings about trainers, and whether the one object is dropped."""
    data = anchorscope.open(root, images)
    findings = anchorscope.check(data).to_pylist()
    [dropped] = {
        verdict == "dropped"
        for recipe in ("ultralytics-yolo11", "yolov5")
        for verdict in anchorscope.audit(data, recipe)["verdict"].to_pylist()
    }
    codes = ("misnamed-labels", "skipped-by-ultralytics")
    return [each for each in findings if each["code"] in codes], dropped


@pytest.mark.parametrize(("val", "image", "labels", "wanted"), LAYOUTS)
def test_layouts(tmp_path, val, image, labels, wanted):
    findings, dropped = outcome(dataset(tmp_path, val, {image: None, labels: LINE}))
    assert (len(findings), dropped) == ((1, True) if wanted else (0, False))
    assert all(f["file"] == labels and f"only in {wanted}," in f["message"] for f in findings)


def test_a_folder_of_images_above_the_dataset_counts(tmp_path):
    root = dataset(tmp_path / "images" / "set", "val", {"val/a.jpg": None, "val/a.txt": LINE})
    [finding], dropped = outcome(root)
    assert dropped
    assert "only in ../../labels/set/val/a.txt," in finding["message"]


@pytest.mark.parametrize(("val", "lost"), [("images/val", True), ("val.txt", False)])
def test_a_linked_folder_is_resolved_unless_it_is_in_a_list(tmp_path, val, lost):
    files = {"labels/val/a.txt": LINE, "val.txt": "./images/val/a.jpg"}
    root = dataset(tmp_path / "set", val, files)
    (root / "images").symlink_to(write(tmp_path / "photos", {"val/a.jpg": None}))
    findings, dropped = outcome(root)
    assert (bool(findings), dropped) == (lost, lost)


def test_links_that_lead_the_trainer_to_the_labels(tmp_path):
    root = dataset(tmp_path / "set", "images/val", {"annotations/val/a.txt": LINE})
    photos = write(tmp_path / "photos", {"a.jpg": None})
    (root / "labels").symlink_to(root / "annotations")
    (root / "images/val").mkdir(parents=True)
    (root / "images/val/a.jpg").symlink_to(photos / "a.jpg")
    assert outcome(root, photos) == ([], False)


@pytest.mark.parametrize("line", ["./images/val/A.jpg", "./Images/val/a.jpg", "./images/val/a.JPG"])
def test_a_list_that_spells_the_image_differently(tmp_path, line):
    files = {"images/val/a.jpg": None, "labels/val/a.txt": LINE, "val.txt": line}
    [finding], dropped = outcome(dataset(tmp_path, "val.txt", files))
    assert (finding["code"], dropped) == ("skipped-by-ultralytics", True)


def test_images_that_are_given_apart_say_nothing_of_the_trainers_layout(tmp_path):
    root = write(tmp_path / "set", {"classes.txt": "cat", "labels/val/a.txt": LINE})
    assert outcome(root, write(tmp_path / "photos", {"val/a.jpg": None})) == ([], False)

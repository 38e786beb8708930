"""Folders and files that could pass for something else."""

import numpy as np
import pytest
from PIL import Image

import anchorscope
from anchorscope.browse.overview import notices
from tests.samples import codes, write_mnist


def write(root, files):
    """A file with no text is an image."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Image.new("RGB", (100, 50)).save(root / name)
        else:
            (root / name).write_text(text)
    return root


def test_a_cut_off_file_is_refused_by_name(tmp_path):
    write(tmp_path, {"export.json": '{"info": {}, "images": [{"id'})
    with pytest.raises(
        anchorscope.DatasetError, match=r"export\.json: the JSON is cut off at byte 28"
    ):
        anchorscope.open(tmp_path)


def test_tables_of_numbers_are_not_yolo_labels(tmp_path):
    cub = {
        "images/001.Albatross/a.png": None,
        "images/002.Auklet/b.png": None,
        "classes.txt": "1 001.Albatross\n2 002.Auklet\n",
        "bounding_boxes.txt": "1 60.0 27.0 325.0 304.0\n2 139.0 30.0 153.0 264.0\n",
        "parts/part_locs.txt": "1 1 0.0 0.0 0\n1 2 312.0 182.0 1\n1 3 0.0 0.0 0\n",
    }
    root = write(tmp_path / "download" / "CUB_200_2011", cub)
    for path in (root, root.parent):
        with pytest.raises(anchorscope.DatasetError, match="CUB-200's boxes"):
            anchorscope.open(path)
    classes = anchorscope.open(root / "images").items["category"].to_pylist()
    assert classes == ["001.Albatross", "002.Auklet"]


@pytest.mark.parametrize(
    ("image", "labels", "line", "found"),
    [
        ("images/a.png", "labels/a.txt", "0 50 25 20 10", ["pixel-values"]),
        ("a.png", "a.txt", "0 50 25 20 10", ["pixel-values"]),
        ("images/a.png", "a.txt", "12 5.0e-01 0.5 2e-1 .25", ["misnamed-labels"]),
    ],
)
def test_labels_are_known_by_their_place_or_their_fractions(tmp_path, image, labels, line, found):
    data = anchorscope.open(write(tmp_path, {image: None, labels: line}))
    assert (data.format, len(data.objects), codes(data)) == ("yolo", 1, found)


def test_a_home_folder_is_not_taken_for_classes(tmp_path):
    with pytest.raises(anchorscope.DatasetError, match="no dataset was recognised"):
        anchorscope.open(write(tmp_path, {"Pictures/a.png": None, "Desktop/b.png": None}))


def test_arrays_that_are_not_read_are_named(tmp_path):
    pixels = np.zeros((2, 8, 8), np.uint8)
    np.savez(tmp_path / "a.npz", x_test=pixels, y_test=[0, 1], x_train2=pixels, names=["a"])
    data = anchorscope.open(tmp_path / "a.npz")
    assert (len(data), codes(data)) == (2, ["unread-arrays"])
    assert "2 arrays left out (x_train2, names)" in data.findings["message"][0].as_py()


def test_what_is_passed_over_is_named(tmp_path, coco):
    stray = {"cat/a.png": None, "cat/a.txt": "0 .5 .5 .2 .2", "dog/b.png": None}
    assert (
        "not included: ../dog."
        in notices(anchorscope.open(write(tmp_path / "one", stray)).workspace)[0]
    )
    write(coco.root, {"data.yaml": "names: [cat]"})
    assert "not included: data.yaml." in notices(coco.open().workspace)[0]


def test_yolo_boxes_that_lost_their_line_breaks(tmp_path):
    lines = "0 .5 .5 .2 .2 0 .3 .3 .1 .1 0 .7 .7 .2 .2\n0 .1 .1 .9 .1 1 .5 .9 .9 .5 1 .1 .9 .1 .5"
    data = anchorscope.open(write(tmp_path, {"images/a.png": None, "labels/a.txt": lines}))
    assert (codes(data), data.findings["line"].to_pylist()) == (["joined-lines"], [1])
    np.testing.assert_allclose(data.index.boxes_xywh, [[40, 20, 20, 10], [10, 5, 90, 45]])


def test_corners_that_fit_the_image_are_told_by_their_areas(coco):
    coco.document["annotations"] = [coco.annotation(11), coco.annotation(21)]
    for entry in coco.document["annotations"]:
        x, y, w, h = entry["bbox"]
        entry["bbox"] = [x, y, x + w, y + h]
    found = anchorscope.check(coco.open(), annotations_only=True).to_pydict()
    assert found["code"][0] == "boxes-look-like-corners"
    assert "box-differs-from-mask" not in found["code"]  # it has the same cause
    assert "read as x1, y1, x2, y2" in found["message"][0]


def test_labels_that_are_left_out_are_told_of(tmp_path):
    write_mnist(tmp_path / "idx", "train-")
    write_mnist(tmp_path / "idx")
    (tmp_path / "idx" / "t10k-images-idx3-ubyte").unlink()
    assert anchorscope.open(tmp_path / "idx").findings["file"].to_pylist() == [
        "t10k-labels-idx1-ubyte"
    ]
    np.savez(tmp_path / "two.npz", x_test=np.zeros((3, 8, 8), np.uint8), y_test=[1, -1, 1])
    assert anchorscope.open(tmp_path / "two.npz").findings["item"].to_pylist() == ["test/1"]


def test_an_image_found_only_by_its_base_name(coco):
    coco.document["images"] = [{**coco.document["images"][0], "id": k} for k in (1, 2)]
    coco.document["images"][1]["file_name"] = "cam2/a.png"
    coco.document["annotations"] = []
    found = anchorscope.check(coco.open()).to_pydict()
    assert (found["code"], found["item"]) == (
        ["duplicate-image", "misplaced-image"],
        ["2", "2"],
    )
    assert (
        found["message"][0] == "This image is the very same file as 1. Keep one of their records."
    )


def test_the_folder_that_links_lead_to_is_named_once(tmp_path):
    write(tmp_path / "store", {"cat/a.png": None, "dog/b.png": None})
    for name in ("cat/a.png", "dog/b.png"):
        (tmp_path / "set" / name).parent.mkdir(parents=True)
        (tmp_path / "set" / name).symlink_to(tmp_path / "store" / name)
    [message] = anchorscope.check(anchorscope.open(tmp_path / "set"))["message"].to_pylist()
    assert message.endswith(f"--images {tmp_path / 'store'}")
    assert codes(anchorscope.open(tmp_path / "set", tmp_path / "store")) == []


def test_a_name_is_found_as_a_user_types_it(coco):
    coco.document["categories"][0]["name"] = " cafe\u0301 chair\u00a0"
    assert len(coco.open().where("category=café chair").objects) == 2

"""KITTI, VisDrone, DOTA and the Open Images toolkit. Images are 200×100."""

import json

import pytest

import anchorscope
from tests.formats.sidecar_samples import objects, places, splits, write

CAR = "Car 0.00 1 -1.58 20 10 80 50 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59\n"
DONT_CARE = "DontCare -1 -1 -10 100 0 150 20 -1 -1 -1 -1000 -1000 -1000 -10\n"
COLUMNS = ("category", "bbox", "crowd", "ignore")


def rows(data):
    return [tuple(row.values()) for row in objects(data, COLUMNS)]


def test_kitti_with_its_other_folders_and_lists(tmp_path):
    files = {"ImageSets/train.txt": "0", "ImageSets/val.txt": "1", "ImageSets/test.txt": "0"}
    for stem in "01":
        files |= {f"training/image_{camera}/{stem}.png": None for camera in "23"}
        files[f"training/calib/{stem}.txt"] = "P0: 7.07e+02 0 6.04e+02 0 0 7.07e+02"
    files |= {"training/label_2/0.txt": CAR + DONT_CARE, "training/label_2/1.txt": ""}
    data = anchorscope.open(write(tmp_path, files | {"testing/image_2/0.png": None}))
    assert (data.format, places(data)) == ("kitti", [])
    assert splits(data) == {"train": 1, "val": 1, "testing": 1}
    assert data.items["file_name"][0].as_py() == "training/image_2/0.png"
    assert rows(data) == [
        ("Car", [20, 10, 60, 40], False, False),
        ("DontCare", [100, 0, 50, 20], True, True),
    ]
    assert data.column("attr.z_3d").to_pylist() == [46.7, None]


def test_visdrone(tmp_path):
    lines = (
        "0,0,50,20,0,0,0,0\r\n20,10,60,40,1,4,0,2,\r\n\r\n1,1,5,5,0,11,0,0\n1,1,5,5,1,12,0,0\n1,2"
    )
    files = {"VisDrone-val/images/a.jpg": None, "VisDrone-val/annotations/a.txt": lines}
    data = anchorscope.open(write(tmp_path, files))
    assert rows(data)[:3] == [
        ("ignored region", [0, 0, 50, 20], True, True),
        ("car", [20, 10, 60, 40], False, False),
        ("others", [1, 1, 5, 5], False, True),
    ]
    assert data.categories["name"].to_pylist()[:4] == ["pedestrian", "people", "bicycle", "car"]
    assert data.column("attr.occlusion").to_pylist() == [None, 2, 0, 0]
    file = "annotations/a.txt"
    assert sorted(places(data)) == [("bad-line", file, 6), ("unknown-category", file, 5)]


def test_the_splits_of_visdrone_are_one_dataset(tmp_path):
    own = {"images/a.jpg": None, "annotations/a.txt": "20,10,60,40,1,4,0,2"}
    names = ("train", "val", "test-dev")
    files = {f"VisDrone2019-DET-{split}/{name}": own[name] for split in names for name in own}
    assert splits(anchorscope.open(write(tmp_path, files))) == dict.fromkeys(names, 1)


def test_dota(tmp_path):
    lines = "imagesource:GoogleEarth\ngsd:0.5\n"
    lines += "20 0 40 20 30 30 10 10 ship 1\n0 0 4 0 4 2 0 2 small car 0"
    data = anchorscope.open(write(tmp_path, {"images/a.png": None, "labelTxt-v1.0/a.txt": lines}))
    assert rows(data) == [
        ("ship", [10, 0, 30, 30], False, True),
        ("small car", [0, 0, 4, 2], False, False),
    ]
    assert data.objects["area"].to_pylist() == [400, 8]
    assert b'"corners":[20.0,0.0,40.0,20.0,30.0,30.0,10.0,10.0]' in data.index.record(1)
    assert data.column("attr.gsd").to_pylist() == [0.5]


def test_open_images_toolkit(tmp_path):
    files = {}
    for split, name in (("train", "Traffic light"), ("train", "Apple"), ("validation", "Apple")):
        folder, line = f"OID/Dataset/{split}/{name}", f"{name} 20.0 10.0 80.5 50.0\n"
        files |= {f"{folder}/{name[0]}.jpg": None, f"{folder}/Label/{name[0]}.txt": line}
    data = anchorscope.open(write(tmp_path, files))
    assert (data.format, splits(data)) == ("open-images", {"train": 2, "validation": 1})
    names = ("Apple", "Traffic light", "Apple")
    assert rows(data) == [(name, [20, 10, 60.5, 40], False, False) for name in names]


@pytest.mark.parametrize(
    ("files", "format"),
    [
        ({"annotations/a.txt": "20,10,60,40,1,4,0,2", "labels/a.txt": "3 .5 .5 .2 .2"}, "yolo"),
        ({"labels/a.txt": "0 .1 .1 .9 .1 .9 .9 .1 .9"}, "yolo"),
        ({"labels/a.txt": CAR}, "kitti"),
        ({"annotations/a.txt": "1,2,3,4,5\n20.0,10,60,40,1,4,0,2"}, "visdrone"),
    ],
)
def test_no_format_takes_the_folder_of_another(tmp_path, files, format):
    assert anchorscope.open(write(tmp_path, files | {"images/a.jpg": None})).format == format


def test_a_table_among_class_folders_is_not_a_label_file(tmp_path):
    own = {"a.jpg": None, "boxes.txt": "a 1 2 3 4"}
    files = {f"train/{kind}/{name}": own[name] for kind in ("cat", "dog") for name in own}
    assert anchorscope.open(write(tmp_path, files)).format == "folders"


REGIONS = {
    "kitti": ("Car", "label_2", CAR + DONT_CARE + "Van" + CAR[3:].replace("10 80 50", "60 80 90")),
    "visdrone": ("car", "annotations", "20,10,60,40,1,4,0,0\n100,0,50,20,0,0,0,0"),
}


def with_region(root, format):
    _, folder, lines = REGIONS[format]
    return write(root / "set", {"images/a.jpg": None, f"{folder}/a.txt": lines})


@pytest.mark.parametrize("format", REGIONS)
def test_no_prediction_in_an_ignored_region_is_false(tmp_path, format):
    # Of the first three, all, 60% and 40% lie in the region.
    boxes = [110, 5, 10, 10], [144, 5, 10, 10], [146, 5, 10, 10], [20, 10, 60, 40]
    rows = [
        {"image_id": "a", "category_name": REGIONS[format][0], "bbox": box, "score": 0.99 - k / 100}
        for k, box in enumerate(boxes)
    ]
    write(tmp_path, {"run.json": json.dumps(rows)})
    data = anchorscope.open(with_region(tmp_path, format), predictions=tmp_path / "run.json")
    outcomes = anchorscope.outcomes(data)["outcome"].to_pylist()
    assert outcomes == ["ignored", "ignored", "background", "true-positive"]
    [car] = (c for c in anchorscope.evaluate(data).categories if c.name == REGIONS[format][0])
    assert car.ap == pytest.approx(0.5)

    # A missing label needs a model that is right elsewhere.
    _, folder, lines = REGIONS[format]
    rows[2]["bbox"] = [170, 5, 10, 10]
    for stem in "bcdefgh":
        write(tmp_path / "set", {f"images/{stem}.jpg": None, f"{folder}/{stem}.txt": lines})
        rows.append(rows[3] | {"image_id": stem})
    write(tmp_path, {"run.json": json.dumps(rows)})
    data = anchorscope.open(tmp_path / "set", predictions=tmp_path / "run.json")
    issues = anchorscope.label_issues(data).to_pylist()
    assert [each["bbox"] for each in issues if each["kind"] == "missing-label"] == [
        [170, 5, 10, 10]
    ]


@pytest.mark.parametrize("target", ["coco", "yolo", "voc"])
@pytest.mark.parametrize(("format", "classes"), [("kitti", 2), ("visdrone", 10)])
def test_ignored_regions_are_no_class_of_an_export(tmp_path, format, classes, target):
    data = anchorscope.open(with_region(tmp_path, format))
    with pytest.warns(UserWarning, match=".") as notes:
        anchorscope.export(data, tmp_path / "out", format=target)
    assert any("a class: 1 ignored region." in str(each.message) for each in notes)
    out = anchorscope.open(tmp_path / "out")
    assert len(out.objects) == len(data.objects) - 1
    assert {"DontCare", "ignored region"}.isdisjoint(out.index.category_names)
    assert len(out.categories) == classes or target == "voc"  # which lists only those in use


def test_class_indices_pass_over_dont_care_as_the_export_does(tmp_path):
    write(tmp_path, {"run/a.txt": "1 0.25 0.75 0.3 0.3 0.9"})
    root = with_region(tmp_path, "kitti")
    data = anchorscope.open(root, predictions=tmp_path / "run", classes="from-0")
    assert anchorscope.outcomes(data)["category"].to_pylist() == ["Van"]


@pytest.mark.parametrize("folder", ["VisDrone-Labels", "truth"])
def test_labels_and_images_in_folders_of_their_own_names(tmp_path, folder):
    write(tmp_path, {"VisDrone-Images/a.jpg": None, f"{folder}/a.txt": "20,10,60,40,1,4,0,0"})
    data = anchorscope.open(tmp_path / folder, images=tmp_path / "VisDrone-Images")
    assert (rows(data), places(data)) == ([("car", [20, 10, 60, 40], False, False)], [])


@pytest.mark.parametrize("name", ["", "data.yaml"])
def test_roboflows_yolov5_obb_has_dotas_lines(tmp_path, name):
    files = {"data.yaml": "train: ../train/images\nval: ../valid/images\nnames: [ship]"}
    for split in "train", "valid":
        files[f"{split}/images/a.jpg"] = None
        files[f"{split}/labelTxt/a.txt"] = "20 0 40 20 30 30 10 10 ship 0"
    data = anchorscope.open(write(tmp_path, files) / name)
    assert (data.format, len(data), len(data.objects)) == ("dota", 2, 2)

"""A dataset as it lies in a project: with its YAML elsewhere, and with other things around it."""

import json
import os
import shutil

import pytest
from PIL import Image

import anchorscope
from anchorscope import DatasetError
from anchorscope.browse.overview import notices
from tests.formats.sidecar_samples import image, splits, write
from tests.samples import codes, write_mnist

LINE = "1 .5 .5 .2 .2"
NAMES = "names: [cat, dog]\n"
XML = (
    "<annotation><size><width>200</width><height>100</height></size><object><name>{}</name>"
    "<bndbox><xmin>81</xmin><ymin>41</ymin><xmax>120</xmax><ymax>60</ymax></bndbox>"
    "</object></annotation>"
)


def yolo(*folders, at=""):
    """Each folder of images gets one image, with its label file."""
    files = {}
    for number, folder in enumerate(folders):
        files[f"{at}{folder}/{number}.jpg"] = None
        files[f"{at}{folder.replace('images', 'labels')}/{number}.txt"] = LINE
    return files


@pytest.mark.parametrize(
    ("own", "other", "split"),
    [
        ("images/train", "images/test", "test"),
        ("train/images", "valid/images", "val"),
        ("images/train2017", "images/Test2017", "test"),
        ("pets/train", "pets/test", "test"),
        ("images", "test/images", "test"),
        ("images/train", "images/holdout", "holdout"),
    ],
)
@pytest.mark.parametrize("by_list", [False, True])
def test_a_labelled_split_that_the_yaml_leaves_out(tmp_path, own, other, split, by_list):
    config = f"train: {'train.txt' if by_list else own}\n{NAMES}"
    files = yolo(own, other) | {"data.yaml": config, "train.txt": f"./{own}/0.jpg"}
    data = anchorscope.open(write(tmp_path, files))
    assert (splits(data), codes(data)) == ({"train": 1, split: 1}, ["unlisted-split"])
    assert data.objects["category"].to_pylist() == ["dog", "dog"]


def test_a_list_that_the_yaml_leaves_out(tmp_path):
    files = yolo("images", "images", "images") | {"data.yaml": f"train: train.txt\n{NAMES}"}
    files |= {"train.txt": "images/0.jpg", "test.txt": "images/1.jpg"}
    data = anchorscope.open(write(tmp_path, files))
    assert splits(data) == {"train": 1, "test": 1}
    assert codes(data) == ["unlisted-labels", "unlisted-split"]


def test_what_is_not_added_to_the_yamls_splits(tmp_path):
    files = yolo("images/train", "images/train_aug", "images/val") | {"images/test/9.jpg": None}
    files |= {"data.yaml": f"train: images/train\n{NAMES}", "b.yaml": f"val: images/val\n{NAMES}"}
    data = anchorscope.open(write(tmp_path, files))
    assert (splits(data), codes(data)) == ({"train": 1}, ["unlisted-labels"])
    assert "images/train_aug" in data.findings["message"][0].as_py()
    assert "b.yaml" in notices(data.workspace)[0]


@pytest.mark.parametrize(
    ("file", "paths"),
    [
        ("pets.yaml", "path: datasets/pets\nval: images/val"),
        ("pets.yaml", "path: pets\nval: images/val"),
        ("pets.yaml", "val: datasets/pets/images/val"),
        ("pets.yaml", "path: Datasets\\Pets\nval: Images\\val"),
        ("datasets/pets.yml", "path: ./pets/\nval: images/val"),
        ("configs/data/pets.yaml", "path: datasets/pets\nval: images/val"),
        ("yolov5/data/pets.yaml", "path: ../datasets/pets\nval: images/val"),
        ("cfg/pets.yaml", "path: {}/datasets/pets\nval: images/val"),
        ("cfg/pets.yaml", "path: /home/ann/datasets/pets\nval: images/val"),
        ("training/pets.yaml", "path: ../datasets/pets\nval: images/val"),
        ("datasets/pets.yaml", "path: /content/pets\nval: images/val"),
        ("datasets/pets/config/pets.yaml", "path: ..\nval: images/val"),
    ],
)
def test_a_yaml_nearby_that_leads_here(tmp_path, file, paths):
    files = yolo("images/val", at="datasets/pets/") | yolo("images/val", at="datasets/cars/")
    files |= {"a.yaml": "path: datasets/cars\nval: images/val\nnames: [bus, van]"}
    files |= {"b.yaml": "val: [\nnames: [x]", file: f"{paths.format(tmp_path)}\n{NAMES}"}
    for part in ("", "images/val"):
        data = anchorscope.open(write(tmp_path, files) / "datasets/pets" / part)
        assert (data.objects["category"].to_pylist(), codes(data)) == (["dog"], [])
        assert (splits(data), notices(data.workspace)) == ({"val": 1}, [])


def test_yamls_nearby_that_disagree_are_not_chosen_between(tmp_path):
    paths = "path: pets\nval: images/val\n"
    files = {"a.yaml": paths + NAMES, "b.yaml": f"{paths}names: [dog, cat]"}
    data = anchorscope.open(write(tmp_path, yolo("images/val", at="pets/") | files) / "pets")
    assert data.objects["category"].to_pylist() == ["1"]
    assert data.findings["file"].to_pylist() == ["../a.yaml", "../b.yaml"]
    assert anchorscope.open(tmp_path / "a.yaml", tmp_path / "pets").objects[
        "category"
    ].to_pylist() == ["dog"]
    (tmp_path / "b.yaml").write_text("path: gone\nval: images/val\nnames: [dog, cat]")
    assert anchorscope.open(tmp_path / "pets").objects["category"].to_pylist() == ["dog"]


def test_a_broken_yaml_nearby_is_named(tmp_path):
    files = yolo("images/val", at="pets/") | {"a.yaml": "path: pets\nval: x\nnames:\n\t0: cat"}
    [finding] = anchorscope.open(write(tmp_path, files) / "pets").findings.to_pylist()
    assert (finding["code"], finding["file"]) == ("missing-names", "../a.yaml")
    assert "line 4" in finding["message"]
    assert str(tmp_path) not in finding["message"]


PROJECT = {
    "train.py": "",
    "docs/one.png": None,
    "docs/guide/a.png": None,
    "docs/api/a.png": None,
    "assets/logo.png": None,
    "test/fixtures/a.png": None,
    "runs/detect/train/results.png": None,
    "runs/detect/val/results.png": None,
    "runs/detect/predict/a.jpg": None,
    "runs/detect/predict/labels/a.txt": LINE,
}


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        (yolo("images/val", at="data/processed/pets/v2/"), ["1"]),
        (yolo("images/val", at="work/2024/june/pets/v2/"), ["1"]),
        ({f"data/raw/pets/v2/{name}/1.jpg": None for name in ("cat", "dog")}, ["cat", "dog"]),
        ({f"train/{name}/1.jpg": None for name in ("cat", "dog")}, ["cat", "dog", "fixtures"]),
    ],
)
def test_a_projects_root_opens_its_dataset(tmp_path, files, wanted):
    assert anchorscope.open(write(tmp_path, PROJECT | files)).index.category_names == wanted


@pytest.mark.parametrize(
    "files",
    [
        PROJECT,
        {"pyproject.toml": "", "media/1.jpg": None, "paper/1.jpg": None},
        {"pets/a.py": "", "media/1.jpg": None, "paper/1.jpg": None},
        dict.fromkeys(["figures/1.jpg", "outputs/1.jpg", "photos/1.jpg"]),
    ],
)
def test_a_project_with_no_dataset_is_refused(tmp_path, files):
    with pytest.raises(DatasetError, match="looks like a project's folder"):
        anchorscope.open(write(tmp_path, files))


@pytest.mark.parametrize(
    ("files", "classes"),
    [
        ({"raw/1.jpg": None, "ripe/1.jpg": None, "train.py": ""}, ["raw", "ripe"]),
        ({"cat/1.jpg": None, "dog/1.jpg": None, "runs/train/a.png": None}, ["cat", "dog"]),
        ({"docs/1.jpg": None, "logs/1.jpg": None, "classes.txt": "docs\nlogs"}, ["docs", "logs"]),
        ({"train/docs/1.jpg": None, "train/logs/1.jpg": None}, ["docs", "logs"]),
    ],
)
def test_classes_may_be_named_like_a_projects_parts(tmp_path, files, classes):
    data = anchorscope.open(write(tmp_path, files))
    assert (data.index.category_names, codes(data)) == (classes, [])


def dataset(kind):
    """Two cats and a dog, each on an image with its own number of bytes."""
    kinds = {"a": "cat", "b": "cat", "c": "dog"}
    photos = {stem: image() + bytes(k) for k, stem in enumerate(kinds)}
    if kind == "folders":
        return {f"{kinds[stem]}/{stem}.jpg": photo for stem, photo in photos.items()}
    if kind == "voc":
        files = {f"Annotations/{stem}.xml": XML.format(name) for stem, name in kinds.items()}
        return files | {f"JPEGImages/{stem}.jpg": photo for stem, photo in photos.items()}
    if kind == "yolo":
        files = {f"train/labels/{s}.txt": f"{int(s == 'c')} .5 .5 .2 .2" for s in kinds}
        files |= {f"train/images/{stem}.jpg": photo for stem, photo in photos.items()}
        return files | {"data.yaml": f"train: train/images\n{NAMES}"}
    document = {
        "images": [{"id": s, "file_name": f"{s}.jpg", "width": 200, "height": 100} for s in kinds],
        "categories": [{"id": name, "name": name} for name in ("cat", "dog")],
        "annotations": [
            {"id": s, "image_id": s, "category_id": name, "bbox": [1, 1, 9, 9]}
            for s, name in kinds.items()
        ],
    }
    files = {f"train/{stem}.jpg": photo for stem, photo in photos.items()}
    return files | {"train/_annotations.coco.json": json.dumps(document)}


def contents(path):
    data = anchorscope.open(path)
    return data.format, data.items["id"].to_pylist(), data.index.category_names, codes(data)


@pytest.mark.filterwarnings("ignore:The subset has no val", "ignore:A model would be validated")
@pytest.mark.parametrize("kind", ["coco", "yolo", "voc", "folders"])
def test_no_export_changes_what_a_folder_opens_as(tmp_path, kind):
    wrapper = tmp_path / "download"
    root = write(wrapper / "pets", dataset(kind))
    before, dogs = contents(root), anchorscope.open(root).where("category=dog")
    source = anchorscope.open(write(tmp_path / "other", dataset("voc"))).where("category=dog")
    anchorscope.export(source if kind == "folders" else dogs, tmp_path / "a.json")
    for suffix in ("zip", "png", "csv", "parquet"):
        anchorscope.export(dogs, tmp_path / f"a.{suffix}")
    with Image.open(tmp_path / "a.png") as sheet:  # as version 0.1.0 wrote it, with no mark
        sheet.save(tmp_path / "old.png", compress_level=1)

    photos = next(root.rglob("a.jpg")).parent
    places = [root / "val.json", root / "annotations/instances_val.json", wrapper / "dogs.json"]
    places += [root / "train/a.json", root / "exports/a.json", root / "test.csv"]
    places += [root / "train.parquet", photos / "a.png", photos / "old.png", root / "old.png"]
    places += [root / "sheets/old.png", root / "dogs.zip", root / "test.zip", wrapper / "dogs.zip"]
    for place in places:
        place.parent.mkdir(exist_ok=True)
        if place.suffix == ".zip":
            shutil.unpack_archive(tmp_path / "a.zip", place.with_suffix(""))
        else:
            shutil.copy(
                tmp_path / ("old.png" if place.stem == "old" else f"a{place.suffix}"), place
            )
        assert contents(root) == contents(wrapper) == before, place
        if place.suffix in (".json", ".zip"):
            named = place.with_suffix("") if place.suffix == ".zip" else place
            assert len(anchorscope.open(named)) == 1, place
    assert "val.json" in notices(anchorscope.open(root).workspace)[0]


def test_an_unpacked_export_of_packed_images_is_no_split(tmp_path):
    root = tmp_path / "download" / "digits"
    write_mnist(root, "train-")
    before, data = contents(root), anchorscope.open(root)
    anchorscope.export(data.where(f"id={before[1][0]}"), tmp_path / "a.zip")
    for place in (root / "test", root.parent / "one"):
        shutil.unpack_archive(tmp_path / "a.zip", place)
        assert contents(root) == contents(root.parent) == before
        assert len(anchorscope.open(place)) == 1


def test_a_folder_of_exports_keeps_its_first(tmp_path):
    data = anchorscope.open(write(tmp_path / "pets", dataset("coco")))
    (folder := tmp_path / "exports").mkdir()
    for name, query in (("all_train", ""), ("all_val", "category=dog"), ("a_test", "category=dog")):
        anchorscope.export(data.where(query), folder / f"{name}.json")
    os.utime(folder / "all_train.json", (1, 1))
    opened = anchorscope.open(folder)
    assert splits(opened) == {"train": 3, "val": 1}
    assert "a_test.json" in notices(opened.workspace)[-1]


def test_a_second_format_is_named_and_opens_by_that_name(tmp_path, caplog):
    small = json.dumps({"images": [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 100}]})
    labels = {f"JPEGImages/{stem}.txt": LINE for stem in "ab"}
    data = anchorscope.open(write(tmp_path, dataset("voc") | labels | {"json/few.json": small}))
    assert (len(data), notices(data.workspace)) == (
        1,
        [
            "Other files are not included: Annotations/a.xml, JPEGImages/a.txt. "
            "Give one's path to open it."
        ],
    )
    assert "Annotations has VOC labels for more images" in caplog.text
    others = [anchorscope.open(file) for file in data.source.alternatives]
    assert [(each.format, len(each.objects)) for each in others] == [("voc", 3), ("yolo", 2)]


@pytest.mark.parametrize("kind", ["yolo", "voc"])
@pytest.mark.parametrize("count", [1, 3])
def test_a_single_json_file_opens_only_if_it_has_all_the_images(tmp_path, kind, count):
    images = [{"id": k, "file_name": f"{k}.jpg", "width": 9, "height": 9} for k in range(count)]
    files = dataset(kind) | {"mine.json": json.dumps({"images": images})}
    data = anchorscope.open(write(tmp_path, files))
    assert (len(data), data.format) == (3, "coco" if count == 3 else kind)
    assert (tmp_path / "mine.json" in data.source.alternatives) == (count == 1)


@pytest.mark.parametrize("kind", ["coco", "yolo", "voc"])
def test_another_dataset_further_down_is_named(tmp_path, kind):
    other = {
        name: each + b"\0" * 9 if name.endswith("jpg") else each
        for name, each in dataset(kind).items()
    }
    write(write(tmp_path / "inside", dataset(kind)) / "more", other)
    write(write(tmp_path / "beside/near", dataset(kind)).parent / "a/b/c/more", other)
    for path in tmp_path.glob("*/"):
        data = anchorscope.open(path)
        [file] = data.source.alternatives
        assert (len(data), "more" in file.parts, len(anchorscope.open(file))) == (3, True, 3)


@pytest.mark.parametrize(
    ("file", "text", "found"),
    [
        ("meta.csv", "image_id,dx\nISIC_1,mel\nISIC_2,nv", ["unread-labels"]),
        (
            "metadata.jsonl",
            '{"file_name": "a/ISIC_1.jpg"}\n{"file_name": "b/ISIC_2.jpg"}',
            ["unread-labels"],
        ),
        ("split/boxes.txt", "a/ISIC_1.jpg\n1 2 3 4\nb/ISIC_2.jpg\n1 2 3 4", ["unread-labels"]),
        ("labels.csv", "path,label\na/ISIC_1.jpg,a\nb/ISIC_2.jpg,b", []),
        ("README.txt", "The classes are a and b.", []),
    ],
)
def test_labels_beside_class_folders_are_not_passed_over_in_silence(tmp_path, file, text, found):
    files = {"a/ISIC_1.jpg": None, "b/ISIC_2.jpg": None, file: text}
    assert codes(anchorscope.open(write(tmp_path, files))) == found

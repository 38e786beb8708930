"""A file that is written harms no input, takes no dataset's place, and is whole or absent."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from PIL import Image

import anchorscope
from anchorscope import OutputError
from anchorscope.cli import main
from anchorscope.exports import files
from anchorscope.exports.inputs import Inputs
from anchorscope.formats.export_marks import is_export
from tests.formats.classification.containers import images, write_parquet
from tests.formats.sidecar_samples import write
from tests.samples import GUESSES, CocoFolder, write_mnist, write_results

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
XML = (
    "<annotation><size><width>200</width><height>100</height></size><object><name>{}</name><bndbox>"
    "<xmin>1</xmin><ymin>1</ymin><xmax>50</xmax><ymax>50</ymax></bndbox></object></annotation>"
)
LAYOUTS = {
    "voc": {
        **{f"Annotations/{name}.xml": XML.format(name) for name in ("cat", "dog")},
        **{f"JPEGImages/{name}.jpg": None for name in ("cat", "dog")},
    },
    "yolo": {
        "data.yaml": "train: images/train\nval: images/val\nnames: [cat, dog]",
        "images/train/a.jpg": None,
        "images/val/b.jpg": None,
        "labels/train/a.txt": "0 .5 .5 .2 .2",
        "labels/val/b.txt": "1 .5 .5 .2 .2",
    },
    "folders": {
        f"{split}/{name}/{number}.jpg": None
        for split in ("train", "val")
        for name in ("cat", "dog")
        for number in range(3)
    },
}


def dataset(kind, root):
    if kind == "coco":
        CocoFolder(root)
    elif kind == "mnist":
        write_mnist(root)
    elif kind == "parquet":
        write_parquet(root / "data/train-00000-of-00001.parquet", images(), label=[0, 1] * 3)
    else:
        write(root, LAYOUTS[kind])
    return root


def refused(data, path, match="own files"):
    before = path.read_bytes() if path.exists() else None
    with pytest.raises(OutputError, match=match):
        anchorscope.export(data, path)
    assert (path.read_bytes() if path.exists() else None) == before


def command(*words):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, words)))
    return stopped.value.code


@pytest.mark.parametrize(
    ("opened", "other"),
    [
        ("annotations/instances_val2017.json", "annotations/train.json"),
        ("annotations/instances_val2017.json", "train2017/x.png"),
        ("annotations/instances_val2017.json", "train2017.zip"),
        ("valid/_annotations.coco.json", "train/_annotations.coco.json"),
        ("night/labels.json", "day/labels.json"),
        ("night/labels.json", "day/x.png"),
        ("coco_val/a.json", "coco_train/b.json"),
        ("val.json", "labels.csv"),
    ],
)
def test_the_dataset_around_one_split_is_kept(coco, tmp_path, opened, other):
    root, document = tmp_path / "set", json.dumps(coco.document)
    content = (coco.images / "a.png").read_bytes() if other.endswith(".png") else document
    write(root, {opened: document, "day/labels.json": document, other: content})
    data = anchorscope.open(root / opened)
    refused(data, root / other)
    for name, link in (("soft", os.symlink), ("hard", os.link)):
        link(root / other, path := tmp_path / f"{name}{(root / other).suffix}")
        refused(data, path)


def test_a_split_that_is_linked_from_another_disk_is_kept(coco, tmp_path):
    shutil.copytree(coco.images, tmp_path / "disk/photos")
    (tmp_path / "disk/photos/a.png").rename(tmp_path / "disk/photos/x.png")
    (coco.root / "train2017").symlink_to(tmp_path / "disk/photos")
    refused(anchorscope.open(coco.file), tmp_path / "disk/photos/x.png")


def test_another_split_of_class_folders_is_kept(tmp_path):
    root = dataset("folders", tmp_path / "set")
    Image.new("RGB", (4, 4)).save(root / "train/cat/b.png")
    refused(anchorscope.open(root / "val"), root / "train/cat/b.png")
    refused(
        anchorscope.open(root / "val"), root / "train/cat/new.png", "one of the dataset's images"
    )


def test_another_split_is_kept_where_the_dataset_consists_of_exports(coco, tmp_path):
    (folder := tmp_path / "subset").mkdir()
    for split in ("train", "val"):
        anchorscope.export(coco.open(), folder / f"dogs_{split}.json")
    data = anchorscope.open(folder / "dogs_val.json")
    refused(data, folder / "dogs_train.json")
    refused(data, folder / "dogs_val.json")


def test_predictions_are_kept(coco, tmp_path):
    (run := tmp_path / "run").mkdir()
    data = coco.open(predictions=write_results(run / "found.json", GUESSES))
    os.link(run / "found.json", tmp_path / "same.json")
    for path in (run / "found.json", tmp_path / "same.json"):
        refused(data, path, "predictions")

    data = anchorscope.open(data.source.path, predictions=run)
    write(run, {"deep/results.csv": "epoch,loss"})
    for name in ("found.json", "deep/results.csv", "predictions.json"):
        refused(data, run / name, "predictions")
    for _ in range(2):
        assert anchorscope.export(data, run / "objects.csv")


def test_a_recipe_a_config_and_its_base_are_kept(coco, tmp_path, capsys):
    anchorscope.save_recipe("yolov5", recipe := tmp_path / "mine.toml")
    base = (
        'MODEL:\n  META_ARCHITECTURE: "RetinaNet"\n  RETINANET:\n    IOU_THRESHOLDS: [0.4, 0.5]\n'
    )
    write(tmp_path, {"base.yaml": base, "config.yaml": '_BASE_: "base.yaml"\n'})
    (tmp_path / "base.csv").symlink_to("base.yaml")
    before = recipe.read_text()
    assert command("fit", coco.root, "--recipe", recipe, "--out", recipe) == 2
    assert command("fit", coco.root, "--versus", recipe, "--out", recipe) == 2
    for name in ("audit", "export"):
        words = ("--recipe", tmp_path / "config.yaml", "--out", tmp_path / "base.csv")
        assert command(name, coco.root, *words) == 2
    assert capsys.readouterr().err.count("the recipe is read from this file") == 4
    for other in (tmp_path / "base.yaml", coco.file, coco.images / "a.png"):
        with pytest.raises(OutputError, match="no recipe"):
            anchorscope.save_recipe("yolov5", other)
    assert (recipe.read_text(), (tmp_path / "base.yaml").read_text()) == (before, base)


def test_a_file_that_was_not_named_is_replaced_only_if_it_is_an_export(coco, tmp_path):
    shutil.copy(coco.file, coco.file.with_name("instances_train2017.json"))
    data, mine = coco.open(), tmp_path / "name_train.json"
    for _ in range(2):
        assert anchorscope.export(data, tmp_path / "name.json")[0] == mine
    mine.write_text(edited := mine.read_text().replace("dog", "fox"))
    refused(data, tmp_path / "name.json", "no earlier export")
    assert mine.read_text() == edited
    assert anchorscope.export(data.where("split=val"), mine) == [mine]


@pytest.mark.parametrize("name", ["review.csv", "review.json", "review.zip"])
def test_an_edited_export_in_the_datasets_folder_is_kept(tmp_path, name):
    data = anchorscope.open(root := dataset("voc", tmp_path / "voc"))
    [file] = anchorscope.export(data, root / name)
    file.write_bytes(file.read_bytes().replace(b"cat", b"checked cat"))
    refused(data, file, "has been edited")


@pytest.mark.parametrize("kind", ["coco", "voc", "yolo"])
def test_a_reformatted_export_does_not_take_its_datasets_place(tmp_path, kind):
    data = anchorscope.open(root := dataset(kind, tmp_path / "set"))
    [file] = anchorscope.export(data.where("category=dog"), root / "dogs.json")
    document = json.loads(file.read_text())
    for style in ({"indent": 4}, {"sort_keys": True, "separators": (",", ":")}):
        for encoding in ("utf-8", "utf-16"):
            file.write_text(json.dumps(document, **style), encoding)
            assert is_export(file)
            assert anchorscope.open(root).objects == data.objects


def test_json_of_the_first_release_is_known_without_a_mark(tmp_path):
    (file := tmp_path / "old.json").write_text(
        '{"categories": [],\n"images": [\n{"id": 1}\n],\n"annotations": [\n]}\n'
    )
    assert is_export(file)


def test_the_mark_does_not_pass_into_an_export_of_an_export(coco, tmp_path):
    data = anchorscope.open(anchorscope.export(coco.open(), tmp_path / "a.json")[0])
    assert anchorscope.export(data, tmp_path / "b.json")[0].read_text().count('"anchorscope"') == 1


@pytest.mark.parametrize("kind", ["coco", "voc", "yolo", "folders", "mnist", "parquet"])
def test_no_export_changes_what_its_folder_opens_as(tmp_path, kind):
    root = dataset(kind, tmp_path / "wrapper/set")
    data = anchorscope.open(root)
    part = data.where(f"id={data.items['id'][0]}")
    (root / "exports").mkdir()
    folders = [root.parent, root, *(each for each in root.rglob("*") if each.is_dir())]
    names = ["a.csv", "train.csv", "test.parquet", "sheet.png", "a.zip"]
    if data.index.has_objects:
        names += ["a.json", "instances_val.json", "test.json", "captions_val2017.json"]
    beside = [folder.with_suffix(".zip") for folder in folders[1:]]
    for path in [*beside, *(folder / name for folder in folders for name in names)]:
        try:
            anchorscope.export(part, path)
        except OutputError:
            assert (path.suffix, kind in LAYOUTS) == (".png", True)
            continue
        assert is_export(path)
        assert anchorscope.export(part, path) == [path]
    for again in map(anchorscope.open, (root, root.parent)):
        assert (again.format, again.items, again.objects) == (data.format, data.items, data.objects)


def test_a_zips_annotations_are_a_dataset_and_no_export(coco, tmp_path):
    shutil.unpack_archive(anchorscope.export(coco.open(), tmp_path / "a.zip")[0], tmp_path / "a")
    assert not any(map(is_export, [coco.file, *(tmp_path / "a").rglob("*.*")]))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has files without a name.")
def test_a_killed_export_leaves_nothing(tmp_path):
    script = (
        "import os, pathlib, sys\n"
        "from anchorscope.exports.files import Inputs, write_files\n"
        "def half(file):\n"
        "    file.write(bytes(1 << 20)); os.kill(os.getpid(), 9)\n"
        "write_files({pathlib.Path(sys.argv[1]): half}, Inputs())"
    )
    (tmp_path / "a.zip").write_text("earlier")
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "a.zip"], check=False)
    assert done.returncode == -signal.SIGKILL
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"a.zip": "earlier"}


def test_where_files_need_a_name_the_next_write_removes_only_abandoned_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_unnamed", lambda folder: None)
    write(tmp_path, {".anchorscope-0123456789abcdef": "half", ".anchorscope-notes": "mine"})

    def meanwhile(file):
        files.write_text("inner", tmp_path / "b", Inputs())
        file.write(b"outer")

    files.write_files({tmp_path / "a": meanwhile}, Inputs())
    found = {each.name: each.read_text() for each in tmp_path.iterdir()}
    assert found == {"a": "outer", "b": "inner", ".anchorscope-notes": "mine"}

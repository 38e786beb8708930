import copy
import csv
import json
import math
import zipfile
from codecs import BOM_UTF8

import numpy as np
import pytest
from pycocotools.coco import COCO

import anchorscope
from anchorscope import DatasetError, OutputError
from anchorscope.formats.coco import writer
from tests.samples import ids, idx_bytes, rectangle, write_cifar, write_mnist


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def unpacked(data, out):
    [file] = anchorscope.export(data, out / "subset.zip")
    with zipfile.ZipFile(file) as archive:
        archive.extractall(out / "unpacked")
    return out / "unpacked"


def without_mark(file):
    document = COCO(file).dataset
    assert document.pop("anchorscope").startswith("export ")
    return document


def add_train(coco, shift):
    document = copy.deepcopy(coco.document)
    for entry in document["images"] + document["annotations"]:
        entry["id"] += shift
    for entry in document["annotations"]:
        entry["image_id"] += shift
    return document, coco.file.with_name("instances_train2017.json")


@pytest.mark.parametrize("start", [b"", BOM_UTF8])
def test_json_keeps_ids_and_unknown_fields_at_every_level(coco, out, start):
    coco.document |= {"info": {"year": 2020}, "made_by": ["hand"]}
    coco.document["categories"][0] |= {"name": "chien é 犬 🐕", "skeleton": [[1, 2]]}
    coco.document["images"][1]["camera"] = {"iso": 100}
    coco.annotation(21)["attributes"] = {"note": "très 🐕"}
    coco.file.write_bytes(start + json.dumps(coco.document, ensure_ascii=False).encode())
    data = anchorscope.open(coco.root).where("category=chien é 犬 🐕")

    assert anchorscope.export(data, out / "dogs.json") == [out / "dogs.json"]
    assert (out / "dogs.json").read_bytes().isascii()
    assert without_mark(out / "dogs.json") == coco.document | {
        "images": coco.document["images"][:2],
        "annotations": [coco.annotation(21), coco.annotation(11)],
    }


def test_all_objects_keeps_the_others_in_the_selected_images(coco, out):
    anchorscope.export(coco.open().where("category=dog"), out / "a.json", all_objects=True)
    assert sorted(COCO(out / "a.json").anns) == [11, 12, 21, 22, 23]


def test_nan_stays_a_number_and_a_name_stays_text(coco, out):
    coco.annotation(11)["area"] = math.nan
    coco.annotation(12)["scores"] = [-math.inf, math.inf]
    coco.document["info"] = {"mean": math.nan}
    coco.document["categories"][0]["name"] = "NaN"
    anchorscope.export(coco.open(), out / "a.json")
    loaded = COCO(out / "a.json")
    assert math.isnan(loaded.anns[11]["area"])
    assert math.isnan(loaded.dataset["info"]["mean"])
    assert loaded.anns[12]["scores"] == [-math.inf, math.inf]
    assert loaded.cats[7]["name"] == "NaN"


def test_records_that_pycocotools_would_fail_on_are_mended(coco, out):
    del coco.annotation(22)["category_id"], coco.annotation(11)["id"]
    del coco.document["images"][3]["id"]
    coco.document["categories"] += ["junk", {"name": "nameless"}]
    with pytest.warns(UserWarning, match="had no ID"):
        anchorscope.export(coco.open(), out / "a.json")
    loaded = COCO(out / "a.json")
    assert (sorted(loaded.anns), sorted(loaded.imgs)) == ([12, 21, 22, 23, 31, 32], [1, 2, 3, 4])


def test_annotations_that_share_an_id_all_reach_pycocotools(coco, out):
    coco.annotation(22)["id"] = 11
    del coco.annotation(12)["id"]
    with pytest.warns(UserWarning, match="now has a new one"):
        anchorscope.export(coco.open(), out / "a.json")
    boxes = [each["bbox"] for each in COCO(out / "a.json").anns.values()]
    assert boxes == [each["bbox"] for each in coco.document["annotations"]]


def test_splits_whose_ids_differ_share_a_file_that_loses_no_field(coco, out):
    document, file = add_train(coco, 100)
    coco.document["info"], document["info"] = {"part": "val"}, {"part": "train"}
    coco.document["categories"].append({"id": 20, "name": "bus"})
    file.write_text(json.dumps(document))
    with pytest.warns(UserWarning, match="the splits train, val"):
        [written] = anchorscope.export(coco.open().where("category=car"), out / "a.json")
    loaded = COCO(written)
    splits = {key: image["split"] for key, image in loaded.imgs.items()}
    assert splits == {2: "val", 3: "val", 102: "train", 103: "train"}
    assert (sorted(loaded.anns), sorted(loaded.cats)) == ([22, 31, 122, 131], [3, 7, 9, 20])
    assert loaded.dataset["info"] == {"part": "train"}
    assert loaded.dataset["by_split"]["val"]["info"] == {"part": "val"}


@pytest.mark.parametrize("clash", ["images", "annotations", "categories", "licenses", "split"])
def test_splits_whose_ids_clash_get_a_file_each(coco, out, clash):
    document, file = add_train(coco, 100)
    if clash in ("categories", "licenses"):
        document[clash][0]["name"] = "other"
    elif clash == "split":
        document["images"][0]["split"] = "restval"
    else:
        document[clash][3]["id"] = coco.document[clash][3]["id"]
    file.write_text(json.dumps(document))
    with pytest.warns(UserWarning, match="its own file"):
        written = anchorscope.export(coco.open(), out / "a.json")
    assert written == [out / "a_train.json", out / "a_val.json"]
    assert list(map(without_mark, written)) == [document, coco.document]


def test_a_zip_has_cocos_layout_and_the_images_own_bytes(coco, out):
    folder = unpacked(coco.open().where("category=car"), out)
    files = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*"))
    assert files == ["annotations/instances_val2017.json", "val2017/b.png", "val2017/c.png"]
    assert (folder / "val2017/b.png").read_bytes() == (coco.images / "b.png").read_bytes()
    assert ids(anchorscope.open(folder).objects) == ["22", "31"]


def test_splits_with_unusual_names_reopen_from_a_zip(coco, tmp_path, out):
    for split in ("train", "night"):
        (tmp_path / "own" / split).mkdir(parents=True)
        (tmp_path / "own" / split / "labels.json").write_text(json.dumps(coco.document))
        (tmp_path / "own" / split / "a.png").write_bytes((coco.images / "a.png").read_bytes())
    again = anchorscope.open(unpacked(anchorscope.open(tmp_path / "own").where("id=1"), out))
    assert ids(again.items) == ["train/1", "night/1"]
    assert again.image("night/1").shape == (160, 200, 3)


def test_no_name_tells_a_local_path_or_leads_out_of_the_zip(coco, tmp_path, out):
    images = coco.document["images"]
    images[0]["file_name"] = str(coco.images / "a.png")
    images[1]["file_name"] = "../val2017/b.png"
    images[2]["file_name"] = "C:\\Users\\kim\\c.png"
    (coco.images / "d.png").unlink()
    with pytest.warns(UserWarning, match='new "file_name"|1 image could not be found'):
        folder, _ = unpacked(coco.open(), out), anchorscope.export(coco.open(), out / "a.json")
    with zipfile.ZipFile(out / "subset.zip") as archive:
        assert archive.namelist()[1:] == [*(f"val2017/{n}.png" for n in "abc"), "NOTES.txt"]
    assert "(d.png)" in (folder / "NOTES.txt").read_text()
    for file in (out / "a.json", folder / "annotations/instances_val2017.json"):
        assert str(tmp_path) not in file.read_text()
        assert "kim" not in file.read_text()
    assert anchorscope.open(folder).image(3).shape == (160, 200, 3)


def test_images_whose_names_would_meet_in_a_zip_stay_apart(coco, out):
    for image, name in zip(coco.document["images"], ["x:.png", "x?.png", "X_.png"], strict=False):
        (coco.images / name).write_text(name)
        image["file_name"] = name
    with pytest.warns(UserWarning, match="file_name"):
        folder = unpacked(coco.open().where("id=1,2,3"), out)
    images = COCO(folder / "annotations/instances_val2017.json").dataset["images"]
    assert len({image["file_name"].lower() for image in images}) == 3
    contents = [(folder / "val2017" / image["file_name"]).read_text() for image in images]
    assert contents == ["x:.png", "x?.png", "X_.png"]


def test_a_zip_without_any_image_is_refused(worked, out):
    with pytest.raises(DatasetError, match="--images"):
        anchorscope.export(worked, out / "a.zip")
    assert not list(out.iterdir())


@pytest.mark.parametrize(
    "target",
    [
        "annotations/instances_val2017.json",
        "annotations/captions_val2017.json",
        "val2017/d.png",  # not selected
        "pool/linked.png",
        "alias/a.png",
    ],
)
def test_no_file_of_the_dataset_is_overwritten(coco, target):
    coco.file.with_name("captions_val2017.json").write_text("{}")
    (coco.root / "pool").mkdir()
    (coco.images / "c.png").rename(coco.root / "pool/linked.png")
    (coco.images / "c.png").symlink_to(coco.root / "pool/linked.png")
    (coco.root / "alias").symlink_to(coco.images)
    data, before = coco.open().where("id=1"), (coco.root / target).read_bytes()
    with pytest.raises(OutputError, match="dataset's own files"):
        anchorscope.export(data, coco.root / target)
    assert (coco.root / target).read_bytes() == before


def test_an_earlier_export_among_the_images_may_be_replaced(coco):
    (coco.images / "aa.png").write_text("earlier")
    anchorscope.export(coco.open(), coco.images / "aa.png", item_id=1)
    assert (coco.images / "aa.png").read_bytes().startswith(b"\x89PNG")


def test_a_splits_file_does_not_land_on_a_source(coco):
    document, file = add_train(coco, 0)
    file = file.with_name("instances_train.json")
    file.write_text(json.dumps(document))
    data, before = coco.open(), sorted(file.parent.iterdir())
    with pytest.raises(OutputError, match="dataset's own files"):
        anchorscope.export(data, file.with_name("instances.json"))
    assert sorted(file.parent.iterdir()) == before


@pytest.mark.filterwarnings("ignore:The splits use the same IDs")
def test_a_failure_in_the_second_file_leaves_the_folder_as_it_was(coco, out, monkeypatch):
    document, file = add_train(coco, 0)
    file.write_text(json.dumps(document))
    coco.document["annotations"].append(rectangle(99, 1, 7, 0, 0, 5, 5, last=True))
    anchorscope.export(coco.open().where("id=val/3"), out / "a_train.json")
    earlier = (out / "a_train.json").read_text()

    def disk_full(text):
        if b'"last"' in text:
            raise OSError(28, "")
        return text

    monkeypatch.setattr(writer, "as_ascii", disk_full)
    with pytest.raises(OutputError, match=r"a_val.json: .*No space left"):
        anchorscope.export(coco.open(), out / "a.json")
    assert {each.name: each.read_text() for each in out.iterdir()} == {"a_train.json": earlier}


def test_a_source_that_changed_since_opening_is_not_mixed_with_the_index(coco, out):
    data = coco.open()
    coco.document["categories"].pop()
    coco.write()
    with pytest.raises(DatasetError, match="Open it again"):
        anchorscope.export(data, out / "a.json")


def test_cifar_keeps_its_records_both_labels_and_class_names(tmp_path, out):
    source = tmp_path / "cifar"
    write_cifar(source / "train.bin", [(0, 1), (1, 2), (0, 1)])
    write_cifar(source / "test.bin", [(1, 2)])
    (source / "fine_label_names.txt").write_text("apple\n=bee\ncat\n")
    (source / "coarse_label_names.txt").write_text("insects\npets\n")
    folder = unpacked(anchorscope.open(source).where("category==bee"), out)

    whole = (source / "train.bin").read_bytes()
    assert (folder / "train.bin").read_bytes() == whole[:3074] + whole[-3074:]
    again = anchorscope.open(folder)
    assert again.items["category"].to_pylist() == ["=bee", "=bee"]
    assert again.categories["supercategory"][1].as_py() == "insects"
    rows = list(csv.reader((folder / "original_ids.csv").read_text().splitlines()))
    assert rows[2] == ["train.bin", "1", "train/2", "'=bee"]


def test_a_lone_cifar_file_gets_a_name_that_a_folder_is_known_by(tmp_path, out):
    write_cifar(tmp_path / "mine.bin", [3, 4])
    assert len(anchorscope.open(unpacked(anchorscope.open(tmp_path / "mine.bin"), out))) == 2


@pytest.mark.parametrize("prefix", ["t10k-", "emnist-digits-test-"])
def test_mnist_keeps_its_files_names_and_bytes(tmp_path, out, prefix):
    pixels, labels = write_mnist(tmp_path / "mnist", prefix, zipped=True)
    data = anchorscope.open(tmp_path / "mnist").where("category=2")
    folder = unpacked(data, out)
    assert (folder / f"{prefix}images-idx3-ubyte").read_bytes() == idx_bytes(pixels[labels == 2])
    assert (folder / f"{prefix}labels-idx1-ubyte").read_bytes() == idx_bytes(labels[labels == 2])
    np.testing.assert_array_equal(anchorscope.open(folder).image("test/1"), data.image("test/5"))
    with pytest.raises(OutputError, match=r"as \.zip"):
        anchorscope.export(data, out / "a.json")


def test_qmnist_keeps_every_label_column(tmp_path, out):
    write_mnist(tmp_path / "q")
    (tmp_path / "q/t10k-labels-idx1-ubyte").unlink()
    table = idx_bytes(np.arange(48).reshape(6, 8).astype(">i4"), 0xC02)
    (tmp_path / "q/t10k-labels-idx2-int").write_bytes(table)
    folder = unpacked(anchorscope.open(tmp_path / "q"), out)
    assert (folder / "t10k-labels-idx2-int").read_bytes() == table


def test_a_subset_agrees_with_pycocotools_own_filter(scenes_json, out):
    anchorscope.export(anchorscope.open(scenes_json).where("category=person"), out / "a.json")
    source, loaded = COCO(scenes_json), COCO(out / "a.json")
    assert loaded.dataset["annotations"] == source.loadAnns(source.getAnnIds(catIds=[1]))
    assert loaded.imgs == {key: source.imgs[key] for key in source.getImgIds(catIds=[1])}


@pytest.mark.parametrize("tool", ["roboflow-coco", "labelme-coco", "cvat-coco"])
@pytest.mark.filterwarnings("ignore:.*could not be found")
def test_other_tools_exports_reopen_from_a_zip(shared, out, tool):
    data = anchorscope.open(shared / "exports" / tool)
    again = anchorscope.open(unpacked(data, out))
    assert again.objects.drop_columns("record") == data.objects.drop_columns("record")
    assert again.items["split"].to_pylist() == data.items["split"].to_pylist()
    np.testing.assert_array_equal(again.image(ids(data.items)[0]), data.image(ids(data.items)[0]))

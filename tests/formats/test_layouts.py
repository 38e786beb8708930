"""Folders as people arrange them. Both splits name an image `é.png`, each of its own grey."""

import json
from unicodedata import normalize

import pytest
from PIL import Image

import anchorscope
from anchorscope import DatasetError
from anchorscope.browse.overview import notices
from anchorscope.core import pixel_source
from tests.samples import codes

GREYS = (10, 200)


def write(root, files, folders, names=("é.png",)):
    for file, folder, grey in zip(files, folders, GREYS, strict=False):
        images = [{"id": k, "file_name": n, "width": 4, "height": 4} for k, n in enumerate(names)]
        for path in ((root / file).parent, root / folder):
            path.mkdir(parents=True, exist_ok=True)
        (root / file).write_text(json.dumps({"images": images}))
        for name in names:
            Image.new("L", (4, 4), grey).save(root / folder / normalize("NFD", name))


def greys(data):
    return tuple(int(data.image(item)[0, 0, 0]) for item in data.items["id"].to_pylist())


@pytest.mark.parametrize(
    ("files", "folders"),
    [
        (["train.json", "val.json"], ["trainset", "valset"]),
        (["trainset.json", "valset.json"], ["data/images/train", "data/images/val"]),
        (["train.json", "dev.json"], ["train_images", "dev_images"]),
        (["train_set/labels.json", "val_set/labels.json"], ["train_set/data", "val_set/data"]),
        (["train/_annotations.coco.json", "holdout/_annotations.coco.json"], ["train", "holdout"]),
        (["stuffed_toys_train.json", "stuffed_toys_val.json"], ["images/train", "images/val"]),
    ],
    ids=lambda paths: paths[1],
)
def test_each_split_gets_its_own_images(tmp_path, files, folders):
    write(tmp_path, files, folders)
    data = anchorscope.open(tmp_path)
    assert (greys(data), notices(data.workspace)) == (GREYS, [])


def test_a_folder_named_like_the_file_is_preferred(tmp_path):
    write(tmp_path, ["train_part1.json", "train_part2.json"], ["train_part1", "train_part2"])
    assert greys(anchorscope.open(tmp_path / "train_part2.json")) == GREYS[1:]


def test_folders_that_fit_equally_are_never_guessed_between(tmp_path):
    write(tmp_path, ["train.json", "val.json"], ["tr", "va"])
    with pytest.raises(DatasetError, match="Both tr and va hold images"):
        anchorscope.open(tmp_path).image("val/0")
    assert greys(anchorscope.open(tmp_path / "val.json", images=tmp_path / "va")) == GREYS[1:]


def test_bare_names_are_found_in_subfolders(tmp_path):
    write(tmp_path, ["annotations.json"], ["images/a"], names=("1.png", "2.png"))
    (tmp_path / "images/b").mkdir()
    (tmp_path / "images/a/2.png").rename(tmp_path / "images/b/2.png")
    assert greys(anchorscope.open(tmp_path)) == (10, 10)


def test_links_out_of_the_dataset_are_followed_only_when_allowed(tmp_path):
    root, store = tmp_path / "set", tmp_path / "store"
    write(root, ["annotations.json"], ["images"], names=("1.png",))
    store.mkdir()
    (root / "images/1.png").symlink_to((root / "images/1.png").rename(store / "9f2c"))

    assert f"give --images {store}" in notices(anchorscope.open(root).workspace)[0]
    assert greys(anchorscope.open(root, images=store)) == (10,)


def test_images_may_arrive_after_opening(tmp_path, monkeypatch):
    monkeypatch.setattr(pixel_source, "_SEARCH_AGAIN_SECONDS", 0)
    write(tmp_path / "set", ["annotations.json"], ["../later"])
    data = anchorscope.open(tmp_path / "set")
    assert "--images" in notices(data.workspace)[0]
    (tmp_path / "later").rename(tmp_path / "set/images")
    assert (greys(data), notices(data.workspace)) == ((10,), [])


def test_a_metrics_file_named_as_a_split_is_passed_over(tmp_path):
    write(tmp_path, ["train.json"], ["train"])
    (tmp_path / "test.json").write_text('{"accuracy": 0.9}')
    assert anchorscope.open(tmp_path).index.split_names == ["train"]


def test_lvis_v1_finds_its_images_in_both_of_cocos_folders(tmp_path):
    folders = ["train2017", "val2017"]
    for folder, grey in zip(folders, GREYS, strict=True):
        (tmp_path / folder).mkdir()
        Image.new("L", (4, 4), grey).save(tmp_path / folder / "1.png")
    images = [
        {"id": k, "coco_url": f"http://example.org/{folder}/1.png", "width": 4, "height": 4}
        for k, folder in enumerate([folders[0], *folders, folders[1]])
    ]
    (tmp_path / "annotations").mkdir()
    for name, own in {
        "train": images[:1],
        "val": images[1:3],
        "image_info_test_dev": images[3:],
    }.items():
        (tmp_path / f"annotations/lvis_v1_{name}.json").write_text(json.dumps({"images": own}))
    data = anchorscope.open(tmp_path)
    assert data.items["split"].to_pylist() == ["train", "val", "val"]
    assert (greys(data), notices(data.workspace), codes(data)) == ((10, 10, 200), [], [])


def test_the_test_split_comes_with_its_images_and_blocks_nothing(coco):
    info = {"images": [{"id": 9, "file_name": "a.png", "width": 4, "height": 4}]}
    for name in ("test2017", "test-dev2017", "unlabeled2017"):
        coco.file.with_name(f"image_info_{name}.json").write_text(json.dumps(info))
    assert (coco.open().index.split_names, notices(coco.open().workspace)) == (["val"], [])

    (coco.root / "test2017").mkdir()
    Image.new("L", (4, 4), 7).save(coco.root / "test2017/a.png")
    test = coco.open().where("split=test")
    assert (greys(test), len(test.objects), codes(test)) == ((7,), 0, [])

    coco.file.with_name("image_info_test2017.json").write_text(json.dumps(info)[:-3])
    assert (len(coco.open()), codes(coco.open())) == (4, ["bad-companion"])

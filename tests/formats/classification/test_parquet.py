"""Hugging Face's Parquet files."""

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import anchorscope
from anchorscope import DatasetError
from tests.formats.classification.containers import (
    NAMES,
    images,
    labels_of,
    pixels_of,
    reopened,
    write_parquet,
)
from tests.samples import codes, ids

TEST = "test-00000-of-00001.parquet"


def test_shards_are_joined_in_order_and_an_absent_one_is_named(tmp_path):
    pixels, folder = images(), tmp_path / "cifar10/plain_text"
    write_parquet(folder / "train-00002-of-00003.parquet", pixels[2:4], label=[2, 0])
    write_parquet(folder / "train-00000-of-00003.parquet", pixels[:2], label=[0, 1])
    write_parquet(folder / TEST, pixels[4:], label=[-1, -1])
    write_parquet(folder / "everything.parquet", pixels, label=[0] * 6)
    data = anchorscope.open(tmp_path / "cifar10")

    assert (data.format, pixels_of(data)) == ("cifar10", pixels.tolist())
    assert ids(data.items)[3:5] == ["train/3", "test/0"]
    assert labels_of(data) == [*NAMES, "plane", None, None]
    assert "2 of its 3 files, without 00001" in data.findings["message"][0].as_py()
    assert data.source.alternatives == [folder / "everything.parquet"]
    assert codes(reopened(data.where("without=car"), tmp_path / "out")) == []


def test_the_hubs_cache_is_read_through_its_links(tmp_path):
    root = tmp_path / "datasets--ylecun--mnist"
    for revision, label in ("aaa", 0), ("bbb", 1):
        write_parquet(root / "blobs" / revision, images(1, (28, 28)), "image", label=[label])
        (folder := root / "snapshots" / revision / "mnist").mkdir(parents=True)
        (folder / TEST).symlink_to(f"../../../blobs/{revision}")
    (root / "refs").mkdir()
    (root / "refs/main").write_text("bbb")
    for path in (root, folder):
        data = anchorscope.open(path)
        assert (data.name, data.format, labels_of(data)) == ("mnist", "mnist", ["car"])
        assert data.image("test/0").shape == (28, 28)


def test_cifar100_has_its_coarse_labels_as_groups(tmp_path):
    names = {"fine_label": NAMES, "coarse_label": ["made", "born"]}
    file = tmp_path / "cifar100/test/0000.parquet"
    write_parquet(file, images(2), names=names, fine_label=[2, 0], coarse_label=[1, 0])
    data = anchorscope.open(tmp_path)
    assert (data.format, ids(data.where("supercategory=born").items)) == ("cifar100", ["test/0"])


def test_drawn_images_keep_every_value(demo, tmp_path):
    """Noise leaves most of PNG's filters unused."""
    for name in ("demo-digits", "demo-colour"):
        pixels = anchorscope.open(demo / name).index.pixels[:300]
        write_parquet(tmp_path / name / TEST, pixels, label=[0] * 300)
        assert np.array_equal(anchorscope.open(tmp_path / name).index.pixels, pixels)


def test_a_bad_row_is_a_finding_and_the_rest_is_read(tmp_path):
    [colour], [grey] = images(1), images(1, (32, 32))
    write_parquet(tmp_path / TEST, [b"\x89PNG", grey, None, colour], label=[0, 7, 1, -1])
    data = anchorscope.open(tmp_path)
    assert [(each["code"], each["item"]) for each in data.findings.to_pylist()] == [
        ("corrupt-image", "test/0"),
        ("corrupt-image", "test/2"),
        ("unknown-label", "test/1"),
        ("missing-labels", "test/3"),
    ]
    assert pixels_of(data)[1::2] == [np.dstack([grey] * 3).tolist(), colour.tolist()]
    assert labels_of(data) == ["plane", "7", "car", None]


@pytest.mark.parametrize(
    ("pixels", "label", "cause"),
    [
        ([*images(40), *images(1, (8, 9))], [0] * 41, "row 40 is 9×8, but that in row 0 is 32×32"),
        ([*images(40), *images(1, (600, 1))], [0] * 41, "past the limit of 512 px"),
        (images(1), [[0, 1]], '"label" holds list'),
        ([None], [0], "no row"),
    ],
)
def test_what_cannot_be_packed_is_refused(tmp_path, pixels, label, cause):
    write_parquet(tmp_path / TEST, pixels, label=label)
    with pytest.raises(DatasetError, match=f"{TEST}: .*{cause}"):
        anchorscope.open(tmp_path)


def test_other_files_are_told_apart(tmp_path):
    parquet.write_table(pa.table({"text": ["a"], "label": [0]}), tmp_path / TEST)
    with pytest.raises(DatasetError, match="no dataset was recognised"):
        anchorscope.open(tmp_path)
    (tmp_path / TEST).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(DatasetError, match="git lfs pull"):
        anchorscope.open(tmp_path)
    write_parquet(tmp_path / TEST, images(1, (9, 9)), "image", label=[0])
    assert anchorscope.open(tmp_path).format == "parquet"

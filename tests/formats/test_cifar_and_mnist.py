"""MNIST's IDX and CIFAR's binary files."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchorscope
from anchorscope import DatasetError
from tests.samples import codes, ids, idx_bytes, write_cifar, write_mnist

IMAGES, LABELS = "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte"


def rename(folder, change):
    for file in list(folder.iterdir()):
        content = file.read_bytes()
        file.unlink()
        (folder / change(file.name)).parent.mkdir(parents=True, exist_ok=True)
        (folder / change(file.name)).write_bytes(content)


@pytest.mark.parametrize(
    "layout",
    [
        lambda folder: None,
        lambda folder: write_mnist(folder, zipped=True),
        lambda folder: rename(folder, lambda name: name.replace("-idx", ".idx")),
        lambda folder: rename(folder, lambda name: f"{name}.gz"),
        lambda folder: rename(folder, lambda name: f"{name}/{name}"),
        lambda folder: rename(folder, lambda name: f"MNIST/raw/{name}"),
        lambda folder: (folder / f"._{IMAGES}").write_bytes(b"\0\5\x16\7"),
        lambda folder: rename(folder, lambda name: f"{name} (1)"),
        lambda folder: rename(folder, lambda name: f"test/{name.removeprefix('t10k-')}"),
        lambda folder: (folder / "train-labels-idx1-ubyte").touch(),
    ],
    ids=[
        "plain",
        "both",
        "dotted",
        "unpacked-gz",
        "kaggle",
        "torchvision",
        "macos",
        "copy",
        "split",
        "stray",
    ],
)
def test_mnist_is_read_once_however_it_is_laid_out(tmp_path, layout):
    pixels, _ = write_mnist(tmp_path)
    layout(tmp_path)
    data = anchorscope.open(tmp_path)
    assert ids(data.items) == [f"test/{k}" for k in range(6)]
    assert data.items["category"].to_pylist() == list("012012")
    assert np.array_equal(data.image("test/4"), pixels[4])


def test_one_file_opens_its_own_split(tmp_path):
    write_mnist(tmp_path)
    write_mnist(tmp_path, "train-", count=9, zipped=True)
    assert anchorscope.open(tmp_path).index.split_names == ["train", "test"]
    assert len(anchorscope.open(tmp_path / LABELS)) == 6


def test_emnist_is_turned_upright(tmp_path):
    pixels, _ = write_mnist(tmp_path, "emnist-letters-test-")
    assert np.array_equal(anchorscope.open(tmp_path).image("test/0"), pixels[0].T)


def test_qmnist_has_its_class_in_the_first_column(tmp_path):
    write_mnist(tmp_path)
    (tmp_path / LABELS).unlink()
    table = np.arange(48).reshape(6, 8).astype(">i4")
    (tmp_path / "t10k-labels-idx2-int").write_bytes(idx_bytes(table, magic=0xC02))
    labels = anchorscope.open(tmp_path).items["category"].to_pylist()
    assert labels == ["0", "8", "16", "24", "32", "40"]


def test_images_open_without_their_labels(tmp_path):
    write_mnist(tmp_path)
    (tmp_path / LABELS).unlink()
    data = anchorscope.open(tmp_path)
    assert (len(data), codes(data)) == (6, ["missing-labels"])


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        (IMAGES, lambda content: content[:-4], "4,704 bytes, but it holds only 4,700"),
        (IMAGES, lambda content: content + b"!", "but it holds more"),
        (IMAGES, lambda content: content[:6], "cut off"),
        (IMAGES, lambda content: b"", "is empty"),
        (IMAGES, lambda content: b"<html>404", "starts with 0x3c68746d"),
        (IMAGES, lambda content: content[:4] + b"\xff" * 12, "past the limit"),
        (LABELS, lambda content: idx_bytes(np.zeros(5, np.uint8)), "5 labels, but .* 6 images"),
    ],
)
def test_damaged_idx_is_refused(tmp_path, file, damage, cause):
    write_mnist(tmp_path)
    (tmp_path / file).write_bytes(damage((tmp_path / file).read_bytes()))
    with pytest.raises(DatasetError, match=f"{file}: .*{cause}"):
        anchorscope.open(tmp_path)


@given(st.floats(0, 0.999))
def test_a_gzip_cut_anywhere_is_refused(tmp_path, share):
    write_mnist(tmp_path, zipped=True)
    file = tmp_path / f"{IMAGES}.gz"
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(DatasetError, match=IMAGES):
        anchorscope.open(tmp_path)


def test_cifar_planes_become_interleaved_rows(tmp_path):
    write_cifar(tmp_path / "test_batch.bin", [1, 0])
    (tmp_path / "batches.meta.txt").write_bytes(b"\xef\xbb\xbfplane\r\nsports car\r\n\r\n")
    data = anchorscope.open(tmp_path)

    assert data.image("test/1")[:2, :2].tolist() == [
        [[1, 100, 200], [0, 0, 0]],
        [[1, 100, 200]] * 2,
    ]
    assert data.items["category"].to_pylist() == ["sports car", "plane"]
    assert "data_batch_1.bin, data_batch_2.bin" in data.findings["message"][0].as_py()


def test_an_image_keeps_its_number_when_an_earlier_batch_is_absent(tmp_path):
    write_cifar(tmp_path / "data_batch_3.bin", [0] * 10_000)
    assert ids(anchorscope.open(tmp_path).items)[0] == "train/20000"


def test_a_title_in_the_names_file_shifts_no_label(tmp_path):
    write_cifar(tmp_path / "test_batch.bin", [0, 9])
    (tmp_path / "batches.meta.txt").write_text("\n".join(["Classes", *"abcdefghij"]))
    data = anchorscope.open(tmp_path)
    assert (data.items["category"].to_pylist(), codes(data)[0]) == (["0", "9"], "extra-class-names")


def test_a_label_past_the_names_is_a_finding(tmp_path):
    write_cifar(tmp_path / "test_batch.bin", [1, 200])
    [finding, _] = anchorscope.open(tmp_path).findings.to_pylist()
    assert (finding["code"], finding["item"]) == ("unknown-label", "test/1")


def test_a_renamed_cifar_file_is_known_by_its_size(tmp_path):
    write_cifar(tmp_path / "mine.bin", [(4, 30), (5, 31)])
    data = anchorscope.open(tmp_path / "mine.bin")
    assert (data.format, data.items["category"].to_pylist()) == ("cifar100", ["30", "31"])


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        ("test_batch.bin", 5000, "5,000 bytes .* 3,073"),
        ("train.bin", 3073, "3,073 bytes .* 3,074"),
        ("other.bin", 17, "17 bytes"),
        ("test_batch.bin", 0, "empty"),
    ],
)
def test_cifar_of_another_size_is_refused(tmp_path, name, size, cause):
    (tmp_path / name).write_bytes(bytes(size))
    with pytest.raises(DatasetError, match=f"{name}: .*{cause}"):
        anchorscope.open(tmp_path / name)

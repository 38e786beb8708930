"""CIFAR's pickles and archives."""

import gzip
import io
import os
import shutil
import tarfile

import numpy as np
import pytest

import anchorscope
from anchorscope import DatasetError
from tests.formats.classification.containers import (
    NAMES,
    array,
    dumps,
    images,
    labels_of,
    pixels_of,
    planes,
    python2,
    reopened,
    write_archive,
    write_pickles,
)
from tests.samples import codes, write_mnist

PIXELS = [*images(6).tolist(), *images(3).tolist()]


@pytest.mark.parametrize("protocol", [None, 0, 2, 3, 4, 5])
def test_pickles_of_python_2_and_3(tmp_path, protocol):
    write_pickles(tmp_path / "cifar-10-batches-py", protocol)
    data = anchorscope.open(tmp_path)
    assert (data.format, labels_of(data), pixels_of(data)) == ("cifar10", NAMES * 3, PIXELS)
    assert "data_batch_2, data_batch_3" in data.findings["message"][0].as_py()


@pytest.mark.parametrize("protocol", [2, 5])
def test_cifar100_saved_again_with_bytes_for_keys_and_arrays_for_lists(tmp_path, protocol):
    batch = {
        b"data": np.asfortranarray(planes(images(2))),
        b"fine_labels": np.array([2, 0]),
        b"coarse_labels": list(np.array([1, 0])),
    }
    meta = {b"fine_label_names": np.array(NAMES), b"coarse_label_names": [b"made", b"born"]}
    for name, value in ("train", batch), ("test", batch), ("meta", meta):
        (tmp_path / name).write_bytes(dumps(value, protocol))
    data = anchorscope.open(tmp_path)
    assert (data.format, labels_of(data), codes(data)) == ("cifar100", ["bird", "plane"] * 2, [])
    assert pixels_of(data) == images(2).tolist() * 2
    again = reopened(data.where("supercategory=born"), tmp_path / "out")
    assert labels_of(again.where("supercategory=born")) == ["bird"] * 2


@pytest.mark.parametrize("protocol", [0, 4])
def test_a_pickle_that_calls_anything_else_is_refused_by_name(tmp_path, protocol):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "test_batch").write_bytes(dumps({"data": Call()}, protocol))
    with pytest.raises(DatasetError, match=r"test_batch: the pickle asks for \w+\.mkdir"):
        anchorscope.open(tmp_path)
    assert not (tmp_path / "made").exists()


def holding(data):
    return b"}" + python2("data") + data + b"s."


CRAFTED = {
    "objects": (holding(array((1,), b"A" * 8, b"O8")), '"data" is not'),
    "huge shape": (holding(array((2**31 - 1, 3072), b"")), '"data" is not'),
    "open shape": (holding(array((-1, 3072), bytes(3072))), '"data" is not'),
    "bare array": (holding(b"cnumpy\nndarray\nJ\xff\xff\xff\x7f\x85R"), '"data" is not'),
    "bad state": (holding(array((1,), b"A") + b"K\x01b"), '"data" is not'),
    "huge memo": (b"}r\xff\xff\xff\xff.", '"data" is missing'),
    "huge bytes": (b"\x8e" + (2**60).to_bytes(8, "little"), "no whole pickle"),
    "deep key": (b"})" + b"\x85" * 100_000 + b"Ns.", '"data" is missing'),
    "doubled list": (holding(b")" + b"q\x00h\x00\x86" * 99), '"data" is not'),
    "extension": (b"\x82\x01.", "EXT1"),
    "list": (b"].", "no whole pickle of a dictionary"),
}


@pytest.mark.parametrize("case", CRAFTED)
def test_a_crafted_pickle_is_refused(tmp_path, case):
    content, cause = CRAFTED[case]
    (tmp_path / "test_batch").write_bytes(content)
    with pytest.raises(DatasetError, match=f"test_batch: .*{cause}"):
        anchorscope.open(tmp_path)


def test_an_archive_opens_as_a_file_or_alone_in_a_folder(tmp_path):
    (downloads := tmp_path / "downloads").mkdir()
    file = write_archive(downloads / "cifar-10-python.tar.gz", write_pickles(tmp_path / "py"))
    (tmp_path / "renamed.tgz").write_bytes(gzip.decompress(file.read_bytes()))
    for path in (tmp_path / "renamed.tgz", file, downloads):
        data = anchorscope.open(path)
        assert (data.format, labels_of(data), pixels_of(data)) == ("cifar10", NAMES * 3, PIXELS)
    assert (data.name, list(downloads.iterdir())) == ("cifar-10-python", [file])
    reopened(data.where("category=car"), tmp_path / "out")


def test_real_cifar100_is_the_same_in_its_archive(shared, tmp_path):
    file = write_archive(tmp_path / "cifar-100-binary.tar.gz", shared / "cifar100/cifar-100-binary")
    packed, loose = anchorscope.open(file), anchorscope.open(shared / "cifar100")
    assert (labels_of(packed), packed.categories) == (labels_of(loose), loose.categories)
    assert np.array_equal(packed.index.pixels, loose.index.pixels)


def test_torchvisions_archive_and_folder_are_one_dataset(tmp_path):
    folder = write_pickles(tmp_path / "cifar-10-batches-py")
    write_archive(tmp_path / "cifar-10-python.tar.gz", folder)
    assert anchorscope.open(tmp_path).source.root == folder
    shutil.rmtree(folder)
    write_mnist(tmp_path / "MNIST/raw")
    with pytest.raises(DatasetError, match=r"several datasets \(MNIST/raw, cifar-10-python.tar.gz"):
        anchorscope.open(tmp_path)


def headers(*members):
    content = io.BytesIO()
    for name, size, kind in members:
        member = tarfile.TarInfo(name)
        member.size, member.type = size, kind
        content.write(member.tobuf(tarfile.GNU_FORMAT))
    return gzip.compress(content.getvalue() + bytes(100_000))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda whole: whole[:-500], "cut off"),
        (lambda whole: whole[:-8] + bytes(8), "CRC"),
        (lambda _: b"<html>404", "cut off or damaged"),
        (lambda _: headers(("test_batch", 2**40, tarfile.REGTYPE)), "limit of .* bytes"),
        (lambda _: headers(*[("a", 0, tarfile.REGTYPE)] * 201), "limit of 200 files"),
        (lambda _: headers(("a", 2**40, tarfile.GNUTYPE_LONGNAME)), "header .* too long"),
        (lambda _: headers(("test_batch", 0, tarfile.SYMTYPE)), "none of CIFAR-10's batches"),
    ],
)
def test_a_bad_archive_is_refused(tmp_path, damage, cause):
    file = write_archive(tmp_path / "cifar-10-python.tar.gz", write_pickles(tmp_path / "py"))
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(DatasetError, match=f"tar.gz: .*{cause}"):
        anchorscope.open(file)

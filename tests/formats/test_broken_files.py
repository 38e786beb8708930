"""One broken file among a dataset's several is left out, and that is never silent."""

import json
import shutil

import pytest

import anchorscope
from anchorscope import DatasetError
from anchorscope.browse.overview import notices
from tests.formats.classification.containers import images, write_parquet
from tests.formats.sidecar_samples import reopened
from tests.samples import CocoFolder, ids, write_cifar, write_mnist


def coco(root):
    file = CocoFolder(root).file
    return shutil.copy(file, file.with_name("instances_train2017.json")), file, list("1234")


def mnist(root):
    write_mnist(root, "train-")
    write_mnist(root, count=2)
    return root / "train-labels-idx1-ubyte", root / "t10k-images-idx3-ubyte", ["test/0", "test/1"]


def cifar(root):
    for name in ("data_batch_1.bin", "test_batch.bin"):
        write_cifar(root / name, [0])
    return root / "data_batch_1.bin", root / "test_batch.bin", ["test/0"]


def parquet(root):
    for name in ("train.parquet", "test.parquet"):
        write_parquet(root / name, images(1), label=[0])
    return root / "train.parquet", root / "test.parquet", ["test/0"]


def cut_off(file):
    file.write_bytes(file.read_bytes()[:-3])


@pytest.mark.parametrize("write", [coco, mnist, cifar, parquet])
def test_the_other_splits_open(tmp_path, caplog, write):
    (root := tmp_path / "set").mkdir()
    broken, sound, kept = write(root)
    name = broken.relative_to(root).as_posix()
    cut_off(broken)

    for _ in ("parsed", "cached"):
        caplog.clear()
        data = anchorscope.open(root)
        finding = data.findings.to_pylist()[0]
        assert ids(data.items) == kept
        assert (finding["code"], finding["file"]) == ("unreadable-file", name)
        assert caplog.messages == [finding["message"]]
        assert f"not included: {name}." in notices(data.workspace)[0]
    assert str(tmp_path) not in json.dumps(finding)
    assert len(reopened(data, tmp_path)) == len(kept)

    cut_off(sound)
    for path in (broken, root):
        with pytest.raises(DatasetError, match=broken.name):
            anchorscope.open(path)

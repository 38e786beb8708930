"""However a labelled dataset is damaged, it opens or is refused."""

import shutil
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anchorscope
from anchorscope import DatasetError
from tests.formats.classification.containers import (
    images,
    write_archive,
    write_folders,
    write_parquet,
    write_pickles,
)
from tests.samples import write_cifar, write_mnist


def emnist(folder):
    write_mnist(folder, "emnist-digits-test-", count=3)
    (folder / "emnist-digits-mapping.txt").write_text("0 48\n1 49\n2 50\n")


def binary(folder):
    write_cifar(folder / "test_batch.bin", [0, 1])
    (folder / "batches.meta.txt").write_text("plane\ncar\n")


def archive(folder):
    write_archive(folder / "cifar-10-python.tar.gz", write_pickles(folder / "py"))
    shutil.rmtree(folder / "py")


WRITERS = {
    "idx": emnist,
    "npz": lambda to: np.savez(to / "mnist.npz", x_test=images(2, (4, 4)), y_test=[0, 1]),
    "binary": binary,
    "python 2": write_pickles,
    "python 3": lambda to: write_pickles(to, 5),
    "archive": archive,
    "parquet": lambda to: write_parquet(to / "test.parquet", images(2, (4, 4)), label=[0, 1]),
    "folders": lambda to: write_folders(to, ["cat/1.png", "dog/1.JPG", "dog/2.png"]),
}
# Places count from either end, since that is where a file's structure is.
EDITS = st.lists(
    st.tuples(
        st.integers(0, 5),
        st.sampled_from(["flip", "flip", "insert", "swap", "cut", "delete"]),
        st.integers(-700, 300),
        st.integers(1, 255),
    ),
    min_size=1,
    max_size=3,
)


def damage(file, how, place, byte):
    content = bytearray(file.read_bytes() or b"\0")
    at, other = place % len(content), (place + byte) % len(content)
    if how == "delete":
        return file.unlink()
    if how == "flip":
        content[at] ^= byte
    elif how == "insert":
        content.insert(at, byte)
    elif how == "swap":
        content[at], content[other] = content[other], content[at]
    return file.write_bytes(content[:at] if how == "cut" else content)


@pytest.mark.parametrize("examples", [20, pytest.param(500, marks=pytest.mark.exhaustive)])
@pytest.mark.parametrize("container", WRITERS)
def test_damage_ends_in_a_dataset_or_a_refusal(tmp_path, container, examples):
    (clean := tmp_path / "clean").mkdir()
    WRITERS[container](clean)
    assert len(anchorscope.open(clean)) > 1

    @settings(max_examples=examples)
    @given(EDITS)
    def check(edits):
        shutil.rmtree(tmp_path / "damaged", ignore_errors=True)
        folder = shutil.copytree(clean, tmp_path / "damaged")
        for number, *edit in edits:
            if files := sorted(path for path in folder.rglob("*") if path.is_file()):
                damage(files[number % len(files)], *edit)
        with suppress(DatasetError):
            data = anchorscope.open(folder)
            for item in data.items.to_pylist():
                assert data.image(item["id"]).shape[:2] == (item["height"], item["width"])

    check()

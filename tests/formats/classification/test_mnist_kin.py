"""Fashion-MNIST, KMNIST, EMNIST and QMNIST, as IDX and as NumPy's archives."""

import io
import lzma
import shutil
import zipfile

import numpy as np
import pytest

import anchorscope
from anchorscope import DatasetError
from anchorscope.browse.overview import notices
from tests.formats.classification.containers import images, labels_of, pixels_of, reopened
from tests.samples import codes, ids, idx_bytes, write_mnist

CLOTHES = ["T-shirt/top", "Trouser", "Pullover"]


@pytest.mark.parametrize(
    ("folder", "files", "names"),
    [
        ("FashionMNIST/raw", {}, CLOTHES),
        ("fashion-mnist", {}, CLOTHES),
        ("KMNIST/raw", {}, ["o", "ki", "su"]),
        ("not-fashion-mnist", {}, ["0", "1", "2"]),
        ("kmnist", {"classes.txt": "\ufeffa b\r\nc\r\nd\r\n\r\n"}, ["a b", "c", "d"]),
        ("x", {"classmap.csv": "Char;index;note\nx;0;a\ny;1;b\nz;2;\n"}, ["x", "y", "z"]),
        ("x", {"classmap.csv": 'index,name\n2,c\n0,"a, b"\n1,=b\n'}, ["a, b", "=b", "c"]),
    ],
)
def test_classes_are_named_on_evidence_and_a_subset_keeps_them(tmp_path, folder, files, names):
    write_mnist(tmp_path / folder)
    for name, text in files.items():
        (tmp_path / folder / name).write_text(text)
    data = anchorscope.open(tmp_path / folder)
    assert (data.format, labels_of(data), codes(data)) == ("mnist", names * 2, [])
    reopened(data.where("id=test/1"), tmp_path / "out")


def test_fashion_is_known_by_its_labels_in_any_folder(tmp_path):
    labels = np.resize(np.array([9, 2, 1, 1, 6, 1, 4, 6, 5, 7, 4, 5], np.uint8), 10_000)
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(idx_bytes(labels))
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(idx_bytes(images(10_000, (1, 1))))
    assert labels_of(anchorscope.open(tmp_path))[:2] == ["Ankle boot", "Pullover"]


def test_real_digits_stay_digits_in_a_misnamed_folder(shared, tmp_path):
    shutil.copytree(shared / "mnist", tmp_path / "FashionMNIST/raw")
    assert labels_of(anchorscope.open(tmp_path / "FashionMNIST"))[:3] == ["7", "2", "1"]


def test_emnist_variants_are_offered_and_never_summed(tmp_path):
    source = tmp_path / "emnist"
    write_mnist(source, "emnist-balanced-test-")
    write_mnist(source, "emnist-byclass-train-", count=9)
    pixels, labels = write_mnist(source, "emnist-letters-test-", count=3)
    (source / "emnist-letters-test-labels-idx1-ubyte").write_bytes(idx_bytes(labels + 1))
    data = anchorscope.open(source)
    assert ids(data.items) == [f"test/{k}" for k in range(6)]
    assert (
        "emnist-byclass-train-images-idx3-ubyte, emnist-letters-test-" in notices(data.workspace)[0]
    )

    file = source / "emnist-letters-test-images-idx3-ubyte"
    assert labels_of(anchorscope.open(file)) == ["A", "B", "C"]
    (source / "emnist-letters-mapping.txt").write_text("1 88 120\n2 89 121\n3 90 122\n")
    letters = anchorscope.open(file)
    assert (labels_of(letters), letters.name) == (["X", "Y", "Z"], "emnist-letters-test")
    assert pixels_of(letters) == pixels.transpose(0, 2, 1).tolist()
    reopened(letters.where("category=Y"), tmp_path / "out")

    (source / "emnist-letters-mapping.txt").write_text("1 88\n2 y\n")
    [finding] = (letters := anchorscope.open(file)).findings.to_pylist()
    assert (labels_of(letters), finding["code"], finding["line"]) == (
        list("123"),
        "bad-class-names",
        2,
    )


def test_qmnist_is_read_from_xz_and_kept_apart_from_the_rest_of_nist(tmp_path):
    pixels, table = images(3, (28, 28)), np.arange(24).reshape(3, 8).astype(">i4")
    for prefix in ("qmnist-test", "xnist"):
        for name, content in (
            ("images-idx3-ubyte", idx_bytes(pixels)),
            ("labels-idx2-int", idx_bytes(table, 0xC02)),
        ):
            (tmp_path / f"{prefix}-{name}.xz").write_bytes(lzma.compress(content, preset=0))
    data = anchorscope.open(tmp_path)
    assert (labels_of(data), pixels_of(data)) == (["0", "8", "16"], pixels.tolist())
    assert data.source.alternatives == [tmp_path / "xnist-images-idx3-ubyte.xz"]


def write_keras(file, **changes):
    arrays = {
        "x_test": images(2, (28, 28)),
        "x_train": images(3, (28, 28)),
        "y_train": np.array([5, 0, 4], np.uint8),
        "y_test": np.array([[7], [2]]),
    }
    np.savez_compressed(file, **arrays | changes)


def test_keras_opens_by_its_file_or_its_folder(tmp_path):
    write_keras(tmp_path / "mnist.npz")
    for path in (tmp_path, tmp_path / "mnist.npz"):
        data = anchorscope.open(path)
        assert (data.name, data.format, labels_of(data)) == ("mnist", "mnist", list("50472"))
        assert np.array_equal(data.image("test/1"), images(2, (28, 28))[1])
    reopened(data.where("category=0,2"), tmp_path / "out")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"y_test": np.array([7, None])}, "y_test is pickled"),
        ({"y_test": np.array([7])}, "1 labels, but x_test has 2 images"),
        ({"y_test": np.array([7, 0.5])}, "label 1 is 0.5"),
        ({"y_test": np.eye(2)}, r"shape \(2, 2\)"),
        ({"x_test": np.zeros((2, 28, 28))}, "x_test is float64"),
        ({"x_test": images(2, (8, 8))}, "8×8, but .* 28×28"),
    ],
)
def test_other_arrays_are_refused(tmp_path, changes, cause):
    write_keras(tmp_path / "mnist.npz", **changes)
    with pytest.raises(DatasetError, match=f"mnist.npz: .*{cause}"):
        anchorscope.open(tmp_path)


def test_a_huge_array_is_refused_by_its_header(tmp_path):
    header = {"descr": "|u1", "fortran_order": False, "shape": (10**9, 28, 28)}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    with zipfile.ZipFile(tmp_path / "mnist.npz", "w") as archive:
        archive.writestr("x_train.npy", content.getvalue())
    with pytest.raises(DatasetError, match="past the limit"):
        anchorscope.open(tmp_path)


def test_kmnist_and_k49_are_pairs_of_archives(tmp_path):
    for prefix, labels in ("kmnist-train", [1, 2]), ("kmnist-test", [0]), ("k49-test", [48]):
        np.savez(tmp_path / f"{prefix}-imgs.npz", images(len(labels), (28, 28)))
        np.savez(tmp_path / f"{prefix}-labels.npz", np.array(labels, np.uint8))
    (tmp_path / "k49_classmap.csv").write_text("index,codepoint,char\n48,U+309D,ゝ\n")
    assert labels_of(anchorscope.open(tmp_path)) == ["ki", "su", "o"]
    k49 = anchorscope.open(tmp_path / "k49-test-labels.npz")
    assert labels_of(reopened(k49, tmp_path / "out")) == ["ゝ"]

"""Batches of labelled images, against the files' own bytes."""

import gzip
import pickle
from itertools import islice

import numpy as np
import pytest
from PIL import Image

import anchorscope
from anchorscope import LoaderError, Scaling
from tests.samples import idx_bytes, write_cifar, write_mnist

F = np.float32


@pytest.fixture(scope="module")
def ten(tmp_path_factory):
    """Image k has the label k."""
    file = tmp_path_factory.mktemp("ten") / "test_batch.bin"
    write_cifar(file, range(10))
    return anchorscope.open(file)


def labels_of(batches):
    return [labels.tolist() for _, labels in batches]


def joined(batches):
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]


@pytest.mark.parametrize(
    ("name", "split", "file", "head"),
    [("cifar10", "train", "data_batch_1.bin", 1), ("cifar100", "test", "test.bin", 2)],
)
def test_real_cifar(shared, name, split, file, head):
    rows = np.fromfile(next((shared / name).rglob(file)), np.uint8).reshape(-1, head + 3072)
    data = anchorscope.open(shared / name).where(f"split={split}")
    images, labels = joined(data.batches(64, shuffle=False))
    assert (images.dtype, labels.dtype) == (np.uint8, np.int64)
    assert np.array_equal(images, rows[:, head:].reshape(-1, 3, 32, 32))
    assert np.array_equal(labels, rows[:, head - 1])


def test_real_mnist(shared):
    def read(what, header):
        content = gzip.decompress(next((shared / "mnist").glob(f"*{what}*.gz")).read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    images, labels = joined(anchorscope.open(shared / "mnist").batches(999, False, scale="unit"))
    assert np.array_equal(images, read("images", 16).reshape(-1, 28, 28) / F(255))
    assert np.array_equal(labels, read("labels", 8))


@pytest.mark.parametrize(
    ("scale", "formula"),
    [
        ("uint8", lambda x: x),
        ("unit", lambda x: x / F(255)),
        ("centred", lambda x: x / F(255) - F(0.5)),
        ("cifar", lambda x: (x - F([125.306, 122.950, 113.865])) / F([62.993, 62.088, 66.704])),
        (Scaling(100, [1, 2, 3]), lambda x: (x - F(100)) / F([1, 2, 3])),
        (Scaling([0.4, 0.5, 0.6], 0.2, 255), lambda x: (x / F(255) - F([0.4, 0.5, 0.6])) / F(0.2)),
    ],
)
def test_each_scaling_and_its_inverse_for_every_value(tmp_path, scale, formula):
    planes = (np.arange(2 * 3072) % 257).astype(np.uint8).reshape(2, 3, 32, 32)
    (tmp_path / "test_batch.bin").write_bytes(b"".join(b"\0" + each.tobytes() for each in planes))
    data, pixels = anchorscope.open(tmp_path), planes.transpose(0, 2, 3, 1)
    for channels, axes in (("last", (0, 1, 2, 3)), ("first", (0, 3, 1, 2))):
        batches = data.batches(2, shuffle=False, scale=scale, channels=channels)
        images, _ = next(batches)
        np.testing.assert_array_equal(images, formula(pixels).transpose(axes), strict=True)
        np.testing.assert_array_equal(batches.restore(images), pixels.transpose(axes), strict=True)
        assert images.flags.c_contiguous
        assert np.array_equal(batches.samples[1][0], images[1])
        assert np.array_equal(batches.restore(images[1]), pixels.transpose(axes)[1])


def test_grey_images_keep_their_sources_class_numbers(tmp_path):
    pixels, _ = write_mnist(tmp_path, count=3)
    (tmp_path / "t10k-labels-idx1-ubyte").write_bytes(idx_bytes(np.uint8([26, 1, 7])))
    data = anchorscope.open(tmp_path)
    for channels, shape in ((None, (28, 28)), ("first", (1, 28, 28)), ("last", (28, 28, 1))):
        images, labels = next(data.batches(3, shuffle=False, channels=channels))
        assert np.array_equal(images, pixels.reshape(3, *shape))
        assert labels.tolist() == [26, 1, 7]
    assert next(data.batches(3, resize=(10, 12)))[0].shape == (3, 10, 12)
    with pytest.raises(LoaderError, match="are grey"):
        data.batches(3, scale="cifar")
    with pytest.raises(anchorscope.DatasetError, match="only labels"):
        data.detection_batches()


def test_a_batch_is_the_callers_to_change(tmp_path):
    pixels, labels = write_mnist(tmp_path)
    data = anchorscope.open(tmp_path)
    for array in (*next(data.batches(6, shuffle=False)), data[0][0]):
        array += 1
    again = next(data.batches(6, shuffle=False))
    assert np.array_equal(again[0], pixels)
    assert np.array_equal(again[1], labels)


def test_a_loop_takes_one_epoch_and_a_cap_takes_the_first_images(ten):
    batches = ten.batches(4, shuffle=False)
    assert labels_of(batches) == labels_of(batches) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert (len(batches), batches.epoch, batches.position) == (3, 2, 0)
    assert sorted(joined(ten.batches(2, limit=5))[1]) == [0, 1, 2, 3, 4]
    assert labels_of(ten.where("sort=-category").batches(9, False, limit=3)) == [[9, 8, 7]]
    assert list(ten.batches(4, limit=0)) == []


def test_a_shuffle_is_new_in_each_epoch_and_follows_the_seed(ten):
    def epochs(size=3, **options):
        batches = ten.batches(size, **options)
        return [tuple(joined(batches)[1]) for _ in range(3)]

    assert epochs(seed=1) == epochs(7, seed=1)
    assert len({*epochs(seed=1), *epochs(seed=2)}) == 6
    assert all(sorted(order) == list(range(10)) for order in epochs())
    drawn = epochs(draw=True)
    assert drawn == epochs(draw=True) != epochs(draw=True, seed=1)
    assert all(len(set(order)) < len(order) == 10 for order in drawn)
    images, labels = next(ten.batches(10))
    assert np.array_equal(images[:, 0, 0, 0], labels)


def test_endless_batches_run_on_rewind_and_reset(ten):
    batches = ten.batches(4, shuffle=False, endless=True)
    assert labels_of(islice(batches, 4))[2:] == [[8, 9, 0, 1], [2, 3, 4, 5]]
    assert (batches.epoch, batches.position) == (1, 6)
    batches.rewind()
    assert (batches.epoch, batches.position) == (1, 0)
    next(batches)
    batches.reset()
    assert (batches.epoch, batches.position) == (0, 0)

    plain = ten.batches(10)
    three = [label for _ in range(3) for label in next(plain)[1].tolist()]
    long = ten.batches(25, endless=True)
    assert next(long)[1].tolist() == three[:25]
    resumed = pickle.loads(pickle.dumps(long))
    assert next(resumed)[1].tolist()[:5] == three[25:]
    long.rewind()
    assert next(long)[1].tolist()[:10] == three[20:]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda data: data.batches(0), "batch size is 0"),
        (lambda data: data.batches(2.5), "whole number"),
        (lambda data: data.batches(2, seed=-1), "seed is -1"),
        (lambda data: data.batches(2, scale="imagenet"), "Choose from: uint8, unit"),
        (lambda data: data.batches(2, channels="CHW"), "neither"),
        (lambda data: data.batches(2, resize=32), "a height and a width"),
        (lambda data: next(iter(data.batches(2, limit=0, endless=True))), "no image"),
        (lambda _: Scaling((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)), "divisor=255"),
        (lambda _: Scaling(1, 0), "above 0"),
        (lambda _: Scaling((1, 2)), "one number, or three"),
    ],
)
def test_refusals(ten, call, message):
    with pytest.raises(LoaderError, match=message):
        call(ten)


def test_a_folder_for_each_class_is_padded_or_resized(tmp_path):
    sizes_wh = {"cat/a": (4, 6), "cat/b": (5, 3), "dog/a": (4, 4), "dog/b": (2, 2)}
    for shade, (name, size_wh) in enumerate(sizes_wh.items(), 1):
        (tmp_path / "train" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", size_wh, shade).save(tmp_path / "train" / f"{name}.png")
    data = pickle.loads(pickle.dumps(anchorscope.open(tmp_path)))
    images, labels = next(data.batches(3, shuffle=False))
    assert (images.shape, labels.tolist()) == ((3, 3, 6, 5), [0, 0, 1])
    assert images[:, 0].sum(axis=(1, 2)).tolist() == [1 * 24, 2 * 15, 3 * 16]
    images, _ = next(data.batches(4, shuffle=False, resize=(2, 7), channels="last"))
    assert images.shape == (4, 2, 7, 3)
    assert (np.arange(1, 5) == images.T).all()
    assert (data[-1][0].shape, data[-1][1]) == ((3, 2, 2), 1)

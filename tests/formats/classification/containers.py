"""Labelled images in each container, written without the product's help."""

import io
import json
import pickle
import struct
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import parquet

import anchorscope

NAMES = ["plane", "car", "bird"]


def images(count=6, shape=(32, 32, 3)):
    return np.random.default_rng(count).integers(0, 256, (count, *shape), np.uint8)


def planes(pixels):
    return pixels.transpose(0, 3, 1, 2).reshape(len(pixels), -1)


def labels_of(data):
    return data.items["category"].to_pylist()


def pixels_of(data):
    return [data.image(each).tolist() for each in data.items["id"].to_pylist()]


def reopened(data, folder):
    """Export a subset, unpack it, and check that it has the same images and labels."""
    folder.mkdir()
    anchorscope.export(data, folder / "subset.zip")
    with zipfile.ZipFile(folder / "subset.zip") as archive:
        archive.extractall(folder / "subset")
    again = anchorscope.open(folder / "subset")
    assert (again.format, labels_of(again)) == (data.format, labels_of(data))
    assert again.items["split"].to_pylist() == data.items["split"].to_pylist()
    assert pixels_of(again) == pixels_of(data)
    return again


def python2(value):
    """The instructions that Python 2's pickle writes at protocol 2, but for its memo."""
    if isinstance(value, str):
        return python2(value.encode())
    if isinstance(value, bytes):
        return b"T" + struct.pack("<i", len(value)) + value
    if isinstance(value, int):
        return b"J" + struct.pack("<i", value)
    if isinstance(value, list):
        return b"](" + b"".join(map(python2, value)) + b"e"
    if isinstance(value, dict):
        return b"}(" + b"".join(python2(k) + python2(v) for k, v in value.items()) + b"u"
    return array(value.shape, value.tobytes())


def array(shape, content, element=b"u1"):
    return (
        b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01("
        + b"".join(map(python2, shape))
        + b"tcnumpy\ndtype\n"
        + python2(element)
        + b"K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89"
        + python2(content)
        + b"tb"
    )


def dumps(value, protocol=None):
    return (
        b"\x80\x02" + python2(value) + b"." if protocol is None else pickle.dumps(value, protocol)
    )


def write_pickles(folder, protocol=None):
    """CIFAR-10, with six images to train on and three to test."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, count in ("data_batch_1", 6), ("test_batch", 3):
        batch = {"labels": [0, 1, 2] * (count // 3), "data": planes(images(count))}
        (folder / name).write_bytes(dumps(batch, protocol))
    (folder / "batches.meta").write_bytes(dumps({"label_names": NAMES}, protocol))
    return folder


def write_archive(file, folder):
    with tarfile.open(file, "w:gz") as archive:
        archive.add(folder, folder.name)
    return file


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def write_parquet(file, pixels, column="img", names=None, **labels):
    """`pixels` may hold bytes or None for a row that is to be damaged."""
    contents = [png(each) if isinstance(each, np.ndarray) else each for each in pixels]
    cells = pa.array(
        [{"bytes": content, "path": None} for content in contents],
        pa.struct([("bytes", pa.binary()), ("path", pa.string())]),
    )
    features = {column: {"_type": "Image"}} | {
        key: {"names": own, "_type": "ClassLabel"}
        for key, own in (names or {"label": NAMES}).items()
    }
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    file.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table({column: cells, **labels}, metadata=metadata), file)


def write_folders(root, names):
    """Image k is 8 + k wide and 6 tall, and has the red value 10 × k."""
    for k, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith((".png", ".JPG")):
            Image.new("RGB", (8 + k, 6), (10 * k, 0, 0)).save(root / name)
        else:
            (root / name).write_text("no image")
    return root

"""Small YOLO and VOC datasets, and ways to damage them."""

import io
import shutil
import tempfile
import warnings
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from hypothesis import strategies as st
from PIL import Image

import anchorscope


@cache
def image(size=(200, 100), orientation=1):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x112] = orientation
    Image.new("RGB", size, "grey").save(file, "JPEG", exif=exif)
    return file.getvalue()


def write(root, files):
    """A file given as None is a 200×100 image."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        content = image() if content is None else content
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def splits(data):
    return {name: int(flags.sum()) for name, flags in data.index.split_members.items()}


def places(data):
    return [(f["code"], f["file"], f["line"]) for f in data.findings.to_pylist()]


def objects(data, columns=("category", "bbox", "area", "ignore")):
    return data.objects.select(columns).to_pylist()


def reopened(data, folder):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(which Ultralytics needs|on its training images)")
        [file] = anchorscope.export(data, folder / "out.zip")
    with zipfile.ZipFile(file) as archive:
        archive.extractall(folder / "out")
    return anchorscope.open(folder / "out")


def damages(files, tokens):
    edit = st.sampled_from(["flip", "cut", "insert", "swap", "delete"])
    one = st.tuples(
        st.sampled_from(sorted(files)), edit, st.integers(0, 999), st.sampled_from(tokens)
    )
    return st.lists(one, min_size=1, max_size=4)


def open_damaged(folder, files, edits):
    """Return the dataset after using its parts, or None if it is refused."""
    files = {name: image() if text is None else text.encode() for name, text in files.items()}
    for name, edit, place, token in edits:
        if content := files.pop(name, None):
            at, words = place % len(content), content.split(b" ")
            words[0], words[at % len(words)] = words[at % len(words)], words[0]
            changed = {
                "flip": content[:at] + bytes([content[at] ^ 1 << place % 8]) + content[at + 1 :],
                "cut": content[:at],
                "insert": content[:at] + token + content[at:],
                "swap": b" ".join(words),
            }
            files |= {name: changed[edit]} if edit in changed else {}
    root = Path(tempfile.mkdtemp(dir=folder))
    try:
        with suppress(anchorscope.DatasetError):
            data = anchorscope.open(write(root, files))
            for row in range(len(data.objects)):
                data.index.read_mask(row)
            return data
    finally:
        shutil.rmtree(root)

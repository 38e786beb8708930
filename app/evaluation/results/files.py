"""Find the results in what the user gave: a file, a compressed file, an archive or a run folder."""

import bz2
import gzip
import hashlib
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

from ...errors import DatasetError
from ...formats.naming import is_shown
from ...formats.text import check_size
from ...words import amount, some_of

MAX_BYTES = 4 << 30  # unpacked. 300 masks on each of LVIS val's images take about 2.5 GiB
MAX_FILES = 2_000_000  # in a folder or an archive
_DEEPEST = 3  # folders below the given one, as in runs/detect/val/labels
_HEAD = 1 << 16  # bytes by which a file is told
_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DAMAGED = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
_JSON_NAME = re.compile(r"\.jsonl?(\.(gz|bz2|xz))?$", re.IGNORECASE)
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*([\[{]|$)")
_RESULTS_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*\]|(\[\s*)?\{.*"score")', re.DOTALL)
_LABELS_START = re.compile(rb"(\xef\xbb\xbf)?\s*(\d[\d.]*([ \t]+[-+.\de]+){4}|$)")

Opener = Callable[[], IO[bytes]]


@dataclass
class Found:
    """Either one JSON file, unpacked, or the content of a text file for each image."""

    sources: list[Path]  # the user's files that were read, and their folders
    json: Path | None = None
    texts: dict[str, bytes] = field(default_factory=dict)  # by name, below their common folder

    def checksum(self) -> str:
        """Hash the content, so that a link never shows other predictions unawares."""
        if self.json:
            with self.json.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
        return hashlib.sha256(repr(sorted(self.texts.items())).encode()).hexdigest()


@contextmanager
def find_results(path: Path) -> Iterator[Found]:
    """Give the results at a path. What had to be unpacked is removed afterwards."""
    with ExitStack() as stack:
        try:
            found = _in_folder(path, stack) if path.is_dir() else _in_file(path, stack)
        except (*_DAMAGED, NotImplementedError, RuntimeError) as error:  # the last two are zip's
            raise DatasetError(
                f"it cannot be unpacked ({error}). Pack or copy it again."
            ) from error
        yield found


def _in_folder(folder: Path, stack: ExitStack) -> Found:
    files: dict[str, Path] = {}
    for parent, folders, names in os.walk(folder):
        below = Path(parent).relative_to(folder)
        folders[:] = filter(is_shown, folders) if len(below.parts) < _DEEPEST else ()
        files |= {(below / name).as_posix(): Path(parent, name) for name in names}
        _check_count(len(files))
    members: dict[str, Any] = {
        name: partial(file.open, "rb")
        for name, file in files.items()
        if _may_hold_results(name) and file.is_file()
    }
    json, texts = _choose(members)
    if json:
        return Found([files[json]], json=_unpacked(files[json], stack))
    sources = [files[name] for name in texts]
    return Found([sources[0].parent, *sources], texts=_read_all(members, texts))


def _in_file(path: Path, stack: ExitStack) -> Found:
    if not path.is_file():
        raise DatasetError("there is no such file or folder. Check the path.")
    file = _unpacked(path, stack)
    with file.open("rb") as stream:
        head = stream.read(_HEAD)
    members: dict[str, Opener]
    if head.startswith(b"PK"):
        zipped = stack.enter_context(zipfile.ZipFile(file))
        members = {name: partial(zipped.open, name) for name in zipped.namelist()}
    elif head[257:262] == b"ustar":
        tar = stack.enter_context(tarfile.open(file, "r:"))  # noqa: SIM115
        extract: Callable[..., Any] = tar.extractfile
        members = {each.name: partial(extract, each) for each in tar if each.isfile()}
    elif head.startswith(b"\x80"):
        raise DatasetError(
            "this is a pickle, which can run code and is never loaded. Save the results as JSON."
        )
    elif _JSON_START.match(head) or not _LABELS_START.match(head):
        return Found([path], json=file)
    else:
        return Found([path], texts={path.name: file.read_bytes()})
    _check_count(len(members))
    json, texts = _choose({name: own for name, own in members.items() if _may_hold_results(name)})
    if json:
        return Found([path], json=_unpacked(_copied(members[json], stack), stack))
    return Found([path], texts=_read_all(members, texts))


def _may_hold_results(name: str) -> bool:
    is_visible = all(is_shown(part) for part in PurePosixPath(name).parts)
    return is_visible and (name.lower().endswith(".txt") or bool(_JSON_NAME.search(name)))


def _choose(members: Mapping[str, Opener]) -> tuple[str | None, list[str]]:
    """Return the one JSON file of results, or else the text files of the one folder of labels.

    A run that has both has the same predictions in each, and JSON always has the scores.
    """
    jsons = [
        name
        for name in sorted(members)
        if _JSON_NAME.search(name) and _RESULTS_START.match(_head(members[name]))
    ]
    folders: dict[PurePosixPath, list[str]] = {}
    for name in sorted(members):
        path = PurePosixPath(name)
        if path.suffix.lower() == ".txt" and path.name.lower() not in ("classes.txt", "labels.txt"):
            folders.setdefault(path.parent, []).append(name)
    runs = [PurePosixPath(name).parent for name in jsons]
    labels = [
        folder
        for folder, names in folders.items()
        if folder.parent not in runs
        and folder not in runs
        and any(_LABELS_START.match(head) for name in names if (head := _head(members[name])))
    ]
    if len(found := [*jsons, *map(str, labels)]) > 1:
        raise DatasetError(f"it holds several results ({some_of(found)}). Give the path of one.")
    if not found:
        raise DatasetError(
            "it holds neither a JSON file of results nor a text file for each image. Ultralytics "
            "writes the first with `yolo val save_json=True`, and the second with "
            "`yolo predict save_txt=True save_conf=True`."
        )
    return (jsons[0], []) if jsons else (None, folders[labels[0]])


def _head(opener: Opener) -> bytes:
    with opener() as stream:
        if not (unpack := _unpacker(head := stream.read(_HEAD))):
            return head
    with opener() as stream, unpack(stream) as content:
        return bytes(content.read(_HEAD))


def _unpacker(head: bytes) -> Callable[..., Any] | None:
    return next((own for magic, own in _COMPRESSED.items() if head.startswith(magic)), None)


def _unpacked(file: Path, stack: ExitStack) -> Path:
    """Return the file itself, or a temporary one with its content if it is compressed."""
    check_size(file, file.stat().st_size, MAX_BYTES)
    with file.open("rb") as stream:
        unpack = _unpacker(stream.read(8))
    return _copied(partial(unpack, file), stack) if unpack else file


def _copied(opener: Opener, stack: ExitStack) -> Path:
    copy = Path(stack.enter_context(TemporaryDirectory(prefix="anchorscope-")), "results")
    with copy.open("wb") as sink:
        sink.writelines(_pieces(opener, MAX_BYTES))
    return copy


def _read_all(members: Mapping[str, Opener], names: list[str]) -> dict[str, bytes]:
    texts, room = {}, MAX_BYTES
    for name in names:
        texts[PurePosixPath(name).name] = content = b"".join(_pieces(members[name], room))
        room -= len(content)
    return texts


def _pieces(opener: Opener, room: int) -> Iterator[bytes]:
    with opener() as stream:
        while piece := stream.read(_HEAD):
            if (room := room - len(piece)) < 0:
                raise DatasetError(
                    f"it holds more than the limit of {amount(MAX_BYTES)}. "
                    "Save the results with a higher least score."
                )
            yield piece


def _check_count(files: int) -> None:
    if files > MAX_FILES:
        raise DatasetError(f"it holds more than {MAX_FILES:,} files. Give the folder of one run.")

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
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ...errors import DatasetError
from ...formats.naming import is_shown
from ...formats.text import check_size
from ...words import amount, some_of

MAX_BYTES = 4 << 30  # unpacked. 300 masks on each of LVIS val's images take about 2.5 GiB
MAX_FILES = 2_000_000  # in a folder or an archive
_MAX_DEPTH = 3  # folders below the given one, as in runs/detect/val/labels
_BLOCK = 1 << 16  # bytes. A file's first block tells its kind
_DECOMPRESSORS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# zipfile raises a RuntimeError for a password, and for a method that it lacks.
_DAMAGED = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
    RuntimeError,
)
DOTA_NAME = re.compile(r"(?:^|/)Task1_([^/]+)\.txt$")  # a file for each class
_JSON_NAME = re.compile(r"\.jsonl?(\.(gz|bz2|xz))?$", re.IGNORECASE)
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*([\[{]|$)")
_RESULTS_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*\]|(\[\s*)?\{.*"score")', re.DOTALL)
_LABELS_START = re.compile(rb"(\xef\xbb\xbf)?\s*(\d[\d.]*([ \t]+[-+.\de]+){4}|$)")

_Opener = Callable[[], Any]  # gives a buffered binary stream


class ResultFiles(NamedTuple):
    """Results that are found and unpacked."""

    sources: list[Path]  # the user's files that were read, and their folders
    content: Path | dict[str, bytes]  # one JSON file, or each image's text file by its name

    def checksum(self) -> str:
        """Hash the content, so that a link never shows other predictions unawares."""
        if isinstance(self.content, dict):
            return hashlib.sha256(repr(sorted(self.content.items())).encode()).hexdigest()
        with self.content.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()


def find_results(path: Path, cleanup: ExitStack) -> ResultFiles:
    """Return the results at a path. What has to be unpacked lasts until `cleanup` is closed."""
    try:
        return _in_folder(path, cleanup) if path.is_dir() else _in_file(path, cleanup)
    except _DAMAGED as error:
        raise DatasetError(f"it cannot be unpacked ({error}). Pack or copy it again.") from error


def _in_folder(folder: Path, cleanup: ExitStack) -> ResultFiles:
    members: dict[str, _Opener] = {}
    count = 0
    for parent, folders, names in os.walk(folder):
        below = Path(parent).relative_to(folder)
        folders[:] = filter(is_shown, folders) if len(below.parts) < _MAX_DEPTH else ()
        _check_count(count := count + len(names))
        for name in filter(_may_hold_results, names):
            if (file := Path(parent, name)).is_file():
                members[(below / name).as_posix()] = partial(file.open, "rb")
    names = _choose(members)
    sources = [folder / name for name in names]
    if _JSON_NAME.search(names[0]):
        return ResultFiles(sources, _decompressed(sources[0], cleanup))
    return ResultFiles([sources[0].parent, *sources], _read_all(members, names))


def _in_file(path: Path, cleanup: ExitStack) -> ResultFiles:
    if not path.is_file():
        raise DatasetError("there is no such file or folder. Check the path.")
    file = _decompressed(path, cleanup)
    head = _head(partial(file.open, "rb"))
    members: dict[str, _Opener]
    if head.startswith(b"PK"):
        zipped = cleanup.enter_context(zipfile.ZipFile(file))
        members = {name: partial(zipped.open, name) for name in zipped.namelist()}
    elif head[257:262] == b"ustar":
        tar = cleanup.enter_context(tarfile.open(file, "r:"))  # noqa: SIM115
        members = {each.name: partial(tar.extractfile, each) for each in tar if each.isfile()}
    elif head.startswith(b"\x80"):
        raise DatasetError(
            "this is a pickle, which can run code and is never loaded. Save the results as JSON."
        )
    else:
        is_text = _LABELS_START.match(head) and not _JSON_START.match(head)
        is_text = is_text or bool(DOTA_NAME.search(path.name))
        return ResultFiles([path], {path.name: file.read_bytes()} if is_text else file)
    _check_count(len(members))
    names = _choose({name: own for name, own in members.items() if _may_hold_results(name)})
    if _JSON_NAME.search(names[0]):
        return ResultFiles([path], _copied(members[names[0]], cleanup))
    return ResultFiles([path], _read_all(members, names))


def _may_hold_results(name: str) -> bool:
    is_visible = all(is_shown(part) for part in PurePosixPath(name).parts)
    return is_visible and (name.lower().endswith(".txt") or bool(_JSON_NAME.search(name)))


def _choose(members: Mapping[str, _Opener]) -> list[str]:
    """Return the one JSON file of results, or else the text files of the one folder of labels.

    A run that has both has the same predictions in each, and JSON always has the scores.
    """
    found: dict[str, list[str]] = {}
    texts: dict[PurePosixPath, list[str]] = defaultdict(list)
    for name in sorted(members):
        if _JSON_NAME.search(name):
            found |= {name: [name]} if _RESULTS_START.match(_head(members[name])) else {}
        elif (path := PurePosixPath(name)).name.lower() not in ("classes.txt", "labels.txt"):
            texts[path.parent].append(name)
    runs = {PurePosixPath(name).parent for name in found}
    for folder, names in texts.items():
        if by_class := list(filter(DOTA_NAME.search, names)):
            found[str(folder)] = by_class
            continue
        heads = filter(None, (_head(members[name]) for name in names))
        if runs.isdisjoint([folder, folder.parent]) and any(map(_LABELS_START.match, heads)):
            found[str(folder)] = names
    if len(found) > 1:
        raise DatasetError(f"it holds several results ({some_of([*found])}). Give the path of one.")
    if not found:
        raise DatasetError(
            "it holds neither a JSON file of results nor a text file for each image. Ultralytics "
            "writes the first with `yolo val save_json=True`, and the second with "
            "`yolo predict save_txt=True save_conf=True`."
        )
    return found.popitem()[1]


def _blocks(opener: _Opener, room: int) -> Iterator[bytes]:
    """Yield a file's content, decompressed if need be. It may have up to `room` bytes."""
    with opener() as stream:
        kinds = (own for magic, own in _DECOMPRESSORS.items() if stream.peek(8).startswith(magic))
        content = next((decompress(stream) for decompress in kinds), stream)
        while block := content.read(_BLOCK):
            if (room := room - len(block)) < 0:
                raise DatasetError(
                    f"it holds more than the limit of {amount(MAX_BYTES)}. "
                    "Save the results with a higher least score."
                )
            yield block


def _head(opener: _Opener) -> bytes:
    return next(_blocks(opener, _BLOCK), b"")


def _decompressed(file: Path, cleanup: ExitStack) -> Path:
    """Return the file itself, or a temporary one with its content if it is compressed."""
    check_size(file, file.stat().st_size, MAX_BYTES)
    with file.open("rb") as stream:
        is_compressed = stream.read(8).startswith(tuple(_DECOMPRESSORS))
    return _copied(partial(file.open, "rb"), cleanup) if is_compressed else file


def _copied(opener: _Opener, cleanup: ExitStack) -> Path:
    copy = Path(cleanup.enter_context(TemporaryDirectory(prefix="anchorscope-")), "results")
    with copy.open("wb") as sink:
        sink.writelines(_blocks(opener, MAX_BYTES))
    return copy


def _read_all(members: Mapping[str, _Opener], names: list[str]) -> dict[str, bytes]:
    texts, room = {}, MAX_BYTES
    for name in names:
        texts[PurePosixPath(name).name] = content = b"".join(_blocks(members[name], room))
        room -= len(content)
    return texts


def _check_count(files: int) -> None:
    if files > MAX_FILES:
        raise DatasetError(f"it holds more than {MAX_FILES:,} files. Give the folder of one run.")

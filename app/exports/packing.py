"""Write an export's files into a folder or a zip."""

import os
import shutil
import stat
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from ..errors import DatasetError
from ..formats.export_marks import MARK
from ..progress import Progress, tracked
from ..storage.files import ImageFile, LocalFile, read_ahead
from ..words import counted
from .files import Member
from .options import Export

# A Unix mode, as a zip stores it. Without one, only its owner can read an unpacked file.
_READABLE_BY_ALL = (stat.S_IFREG | 0o644) << 16
_NOTES = "NOTES.txt"


def _fetched(
    members: Mapping[str, Member], progress: Progress, step: str
) -> Iterator[tuple[str, Member]]:
    """Yield the members, with remote images fetched ahead of their turn."""
    images = [each for each in members.values() if isinstance(each, ImageFile)]
    with closing(read_ahead(images)) as coming:
        for name, content in tracked(members.items(), progress, step):
            content = next(coming)() if isinstance(content, ImageFile) else content
            if isinstance(content, LocalFile):
                _check_readable(Path(content.path))
            yield name, content


def write_folder(export: Export, link: bool, progress: Progress, folder: Path) -> None:
    """Write what a zip would hold into an empty folder."""
    notes, made = cast(list[str], export.notes), Counter[str]()
    for parent in {name.rpartition("/")[0] for name in export.members}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for name, content in _fetched(export.members, progress, "writing"):
        if isinstance(content, LocalFile):
            made[_place(Path(content.path), folder / name, link)] += 1
            continue
        with (folder / name).open("xb") as file:
            if isinstance(content, ImageFile):
                with content.open() as image:
                    shutil.copyfileobj(image, file)
            else:
                content(file)
    if made["symbolic"]:
        count = counted(made["symbolic"], "image")
        notes.append(f"No hard link can be made here, so the links to {count} are symbolic.")
    if notes:
        (folder / _NOTES).write_text("".join(f"{note}\n" for note in notes), "utf-8")


def _place(image: Path, target: Path, link: bool) -> str:
    """Copy or link an image. A hard link outlives the source, and works inside a container."""
    if not link or _would_be_repaired(image):
        shutil.copyfile(image, target)
        return "copy"
    try:
        target.hardlink_to(image.resolve())
    except OSError:
        target.symlink_to(image.resolve())
        return "symbolic"
    return "hard"


def _would_be_repaired(image: Path) -> bool:
    """YOLOv5 writes over a JPEG that lacks its end marker. Through a link, that is the source's."""
    with image.open("rb") as file:
        if file.read(2) != b"\xff\xd8":
            return False
        file.seek(-2, os.SEEK_END)
        return file.read() != b"\xff\xd9"


def write_zip(
    members: Mapping[str, Member],
    notes: Sequence[str],
    progress: Progress,
    file: IO[bytes],
) -> None:
    """Zip the members, and then the notes, to which writing them may add."""
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for name, content in _fetched(members, progress, "zipping"):
            if isinstance(content, LocalFile):
                archive.write(content.path, name, ZIP_STORED)  # images are compressed already
            elif isinstance(content, ImageFile):
                with content.open() as image:
                    archive.writestr(name, image.read(), ZIP_STORED)
            else:
                with archive.open(name, "w", force_zip64=True) as member:
                    content(member)
        if notes:  # whoever is sent the file should know too
            archive.writestr(_NOTES, "".join(f"{note}\n" for note in notes))
        for entry in archive.infolist():
            entry.external_attr = _READABLE_BY_ALL
        archive.comment = MARK.encode()


def _check_readable(path: Path) -> None:
    """Name an unreadable image now, or its error would be taken for one in writing."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise DatasetError(
            f"{path.name} cannot be read ({error.strerror}). Check the file and its permissions."
        ) from error

"""A selection as a dataset of its own: COCO's JSON, or its own format zipped with its images."""

import stat
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import pyarrow as pa

from ..core.selection import Selection
from ..core.source import Subset
from ..core.source import Writer as FormatWriter
from ..errors import DatasetError, OutputError
from ..formats.export_marks import MARK, with_json_mark
from ..progress import Progress, tracked
from ..storage.files import ImageFile, LocalFile, read_ahead
from .files import Writer
from .options import Export, Options
from .tables import write_csv
from .tiles import tiled

# A Unix mode, as a zip stores it. Without one, only its owner can read an unpacked file.
_READABLE_BY_ALL = (stat.S_IFREG | 0o644) << 16


def json_export(selection: Selection, options: Options, progress: Progress) -> Export:
    if selection.workspace.source.as_json is None:
        raise OutputError(
            f"{selection.workspace.name} has one label per image, which COCO's JSON cannot hold. "
            "Export it as .zip for its own format, or as .csv."
        )
    subset = _subset(selection.workspace.source.as_json, selection, options, progress)
    documents = cast(Mapping[str, Iterable[bytes]], subset.files)
    writers = {name: partial(_write, with_json_mark(each)) for name, each in documents.items()}
    return Export(writers, subset.notes)


def zip_export(selection: Selection, options: Options, progress: Progress) -> Export:
    pixel_source = selection.workspace.pixel_source
    if pixel_source.is_remote:  # so that the writer need not ask the server about each image
        list(pixel_source.find_all(selection.items, progress))
    subset = _subset(selection.workspace.source.as_folder, selection, options, progress)
    members: dict[str, ImageFile | Writer] = {
        name: content if isinstance(content, ImageFile) else partial(_write, content)
        for name, content in subset.files.items()
    }
    return Export({"": partial(write_zip, members, subset.notes, progress)}, subset.notes)


def _subset(
    write: FormatWriter, selection: Selection, options: Options, progress: Progress
) -> Subset:
    if not options.tiled:
        return write(selection, progress)
    tiles, notes = tiled(selection, progress)
    subset = write(tiles, progress)
    cast(list[str], subset.notes)[:0] = notes  # in place, since writing may add to them
    return subset


def write_zip(
    members: Mapping[str, ImageFile | Writer],
    notes: Sequence[str],
    progress: Progress,
    file: IO[bytes],
) -> None:
    """Zip the members, and then the notes, to which writing them may add."""
    images = [each for each in members.values() if isinstance(each, ImageFile)]
    with (
        ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
        closing(read_ahead(images)) as coming,
    ):
        for name, content in tracked(members.items(), progress, "zipping"):
            content = next(coming)() if isinstance(content, ImageFile) else content
            if isinstance(content, LocalFile):
                _check_readable(Path(content.path))
                archive.write(content.path, name, ZIP_STORED)  # images are compressed already
            elif isinstance(content, ImageFile):
                archive.writestr(name, content.open().read(), ZIP_STORED)
            else:
                with archive.open(name, "w", force_zip64=True) as member:
                    content(member)
        if notes:  # whoever is sent the file should know too
            archive.writestr("NOTES.txt", "".join(f"{note}\n" for note in notes))
        for entry in archive.infolist():
            entry.external_attr = _READABLE_BY_ALL
        archive.comment = MARK.encode()


def _check_readable(path: Path) -> None:
    """Name an unreadable image now, or its error would be taken for one in writing the zip."""
    try:
        path.open("rb").close()
    except OSError as error:
        raise DatasetError(
            f"{path.name} cannot be read ({error.strerror}). Check the file and its permissions."
        ) from error


def _write(content: pa.Table | Iterable[bytes], file: IO[bytes]) -> None:
    if isinstance(content, pa.Table):
        write_csv(content, file)
    else:
        file.writelines(content)

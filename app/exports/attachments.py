"""An export as one file for a browser. It has no name on disk, so nothing is left behind."""

import re
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import IO

from ..core.selection import Selection
from ..errors import NotFoundError, OutputError, suggest
from ..progress import Progress
from .exports import KINDS, check_options, prepare
from .options import Options
from .subsets import write_zip

_LONGEST_NAME = 60


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    file: IO[bytes]  # open at its start; closing it deletes it
    size: int


def attachment(selection: Selection, kind: str, options: Options, progress: Progress) -> Attachment:
    if kind not in KINDS:
        raise NotFoundError(f"{kind!r} is no kind of export. {suggest(kind, list(KINDS))}")
    check_options(KINDS[kind], options)
    stem = re.sub(r"[^\w-]+", "-", selection.workspace.name)[:_LONGEST_NAME].strip("-") or "dataset"
    writers = prepare(selection, KINDS[kind], options, progress).writers
    if not (write := writers.get("")):
        members = {f"{stem}_{split}.{kind}": each for split, each in writers.items()}
        write = partial(write_zip, members, (), progress)
        kind = "zip"
    try:
        with ExitStack() as unless_done:
            file = unless_done.enter_context(tempfile.TemporaryFile())
            write(file)
            size = file.tell()
            file.seek(0)
            unless_done.pop_all()
    except OSError as error:
        raise OutputError(
            f"The server cannot hold the export ({error.strerror}). "
            "Narrow the filter, or use anchorscope export."
        ) from error
    return Attachment(f"{stem}.{kind}", KINDS[kind].media_type, file, size)

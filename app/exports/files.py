"""Writing files whole or not at all. Every command and function that writes one comes here."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from ..errors import OutputError
from ..storage.cache import cause_of
from ..storage.files import ImageFile
from .inputs import Inputs, remember_export

Writer = Callable[[IO[bytes]], object]
Member = ImageFile | Writer  # of a zip or a folder

_TEMPORARY = ".anchorscope-"


@contextmanager
def _with_clear_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"{path}: it cannot be written ({cause_of(error)}). Give another place."
        raise OutputError(message) from error


def check_target(path: Path, inputs: Inputs) -> None:
    """Refuse a path that cannot be written, or where a file would harm one of the inputs."""
    with _with_clear_errors(path):
        if path.is_dir():
            raise OutputError(f"{path}: this is a folder. Give a file's name.")
        if not path.parent.is_dir():
            raise OutputError(f"{path}: there is no folder {path.parent}. Make it first.")
        if path.exists() and not path.is_file():
            raise OutputError(f"{path}: this is a pipe or a device. Give a file's name.")
        if harm := inputs.harm_from(path):
            raise OutputError(f"{path}: {harm}")


def check_folder(path: Path, inputs: Inputs) -> None:
    """Refuse a folder that holds anything, or that would become part of one of the inputs."""
    with _with_clear_errors(path):
        if harm := inputs.harm_from_folder(path):
            raise OutputError(f"{path}: {harm}")
        if os.path.lexists(path) and (not path.is_dir() or any(path.iterdir())):
            remedy = "Give a new or an empty folder, or delete this first."
            raise OutputError(f"{path}: this exists, and an export never replaces it. {remedy}")
        if path.resolve() == Path.cwd():
            raise OutputError(f"{path}: this is the working folder. Give a new folder in it.")


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden folder that takes the place of `path`, unless an error is raised."""
    with _with_clear_errors(path):
        real = path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(real.parent)
        # This file's lock shows that the folder of the same name is still being written.
        marker = real.with_name(f"{_TEMPORARY}{secrets.token_hex(8)}")
        draft = _draft_of(marker)
        try:
            with marker.open("xb") as file:
                _lock(file)
                draft.mkdir()
                yield draft
                if real.is_dir():
                    real.rmdir()
                draft.rename(real)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            marker.unlink(missing_ok=True)


def _draft_of(marker: Path) -> Path:
    return marker.with_name(f"{marker.name}.folder")


def write_files(writers: Mapping[Path, Writer], inputs: Inputs) -> None:
    """Write each path. No file takes its place until every one is written."""
    for path in writers:
        check_target(path, inputs)
    with ExitStack() as written:
        for path, write in writers.items():
            file = written.enter_context(_replacing(path))
            write(file)
            file.flush()
    for path in writers:
        remember_export(path)


def write_text(text: str, path: Path, inputs: Inputs) -> None:
    write_files({path: lambda file: file.write(text.encode())}, inputs)


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of `path`, unless an error is raised.

    Where the system allows, it has no name until it is whole, so that a killed process leaves
    nothing. Elsewhere the next write in that folder removes what was left.
    """
    temporary = path.with_name(f"{_TEMPORARY}{secrets.token_hex(8)}")
    with _with_clear_errors(path):
        _remove_abandoned(path.parent)
        try:
            with _unnamed(path.parent) or temporary.open("xb") as file:
                _lock(file)
                yield file
                if isinstance(file.name, int):
                    # Only with a src_dir_fd does Python follow the link. Its value is unused.
                    os.link(f"/proc/self/fd/{file.name}", temporary, src_dir_fd=file.name)
                if sys.platform == "win32":
                    file.close()  # an open file cannot be renamed there
                temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def _unnamed(folder: Path) -> IO[bytes] | None:
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with suppress(OSError):  # NFS has no such files
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _lock(file: IO[bytes]) -> bool:
    """Return whether this process now holds the file, until it closes it or dies."""
    if sys.platform == "win32":  # where a file that is open cannot be deleted anyway
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _remove_abandoned(folder: Path) -> None:
    for left in filter(Path.is_file, folder.glob(_TEMPORARY + "[0-9a-f]" * 16)):
        with suppress(OSError):
            with left.open("r+b") as file:
                abandoned = _lock(file)
            if abandoned:
                shutil.rmtree(_draft_of(left), ignore_errors=True)
                left.unlink()

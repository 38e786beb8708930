"""A dataset of several files opens without one that is broken as a whole, and says so."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from ..core.index import Index
from ..core.source import Source
from ..core.splits import Finding
from ..errors import DatasetError

_CODE = "unreadable-file"


class BrokenFiles:
    """Collects the files that a reader leaves out, as findings that name no local path."""

    def __init__(self, root: Path) -> None:
        self.findings: list[Finding] = []
        self._root = root
        self._errors: list[DatasetError] = []

    @contextmanager
    def skipping(self, *files: Path | None) -> Iterator[None]:
        """Leave the block at an error about one of these files. Any other error is raised."""
        try:
            yield
        except DatasetError as error:
            file = next((each for each in files if str(error).startswith(f"{each}: ")), None)
            if file is None:
                raise
            name = file.relative_to(self._root).as_posix()
            cause = str(error).removeprefix(f"{file}: ").replace(f"{self._root}{os.sep}", "")
            self._errors.append(error)
            self.findings.append(Finding(_CODE, "error", f"{name} is left out: {cause}", file=name))

    def refuse_unless(self, anything_read: bool) -> None:
        """Raise the first file's error if nothing is left to open."""
        if self._errors and not anything_read:
            raise self._errors[0]


def announce_broken_files(source: Source, index: Index) -> Source:
    """Log each file that was left out, and list it among those that are not included.

    A finding alone would go unseen by a command that shows none, such as an audit in CI.
    """
    if len(source.files) < 2 or not len(index.findings):
        return source
    broken = []
    for finding in index.findings.filter(pc.equal(index.findings["code"], _CODE)).to_pylist():
        if (file := source.root / finding["file"]) in source.files:
            logging.getLogger("anchorscope").warning(finding["message"])
            broken.append(file)
    return replace(source, alternatives=[*broken, *source.alternatives])

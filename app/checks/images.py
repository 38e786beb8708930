"""Image files that are missing, corrupt, or not as their records say."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from ..core.index import Index
from ..core.splits import Finding
from ..progress import Progress
from ..storage.decoding import size_note
from ..workspace import Workspace
from .duplicate_images import check_duplicate_images
from .scan import Scan

FILE_FAULTS = (
    "missing-image",
    "corrupt-image",
    "wrong-size",
    "rotated-image",
    "misplaced-image",
    "images-not-found",
)
_MET_IN_READING = ("corrupt-image", "label-without-image", "linked-images")


def check_images(workspace: Workspace, scan: Scan, progress: Progress) -> Iterator[Finding]:
    """Report faulty files and duplicates. It takes out of `scan` what reading has reported."""
    index = workspace.index
    yield from _check_folders(workspace)

    # A reader that needs every image has reported those that it could not have.
    reported = index.findings.filter(pc.field("code").isin(_MET_IN_READING))
    known = reported["item_row"].drop_null().to_pylist()
    scan.fingerprints["content"][known] = 0
    for row in known:
        scan.missing.pop(row, None)
        scan.corrupt.pop(row, None)
    for row, why in sorted(scan.missing.items()):
        yield Finding("missing-image", "error", why, row)
    for row, why in sorted(scan.corrupt.items()):
        file = index.items["file_name"][row].as_py()
        yield Finding("corrupt-image", "error", why, row, file=file)

    yield from _check_places(index, scan)
    yield from _check_sizes(index, scan)
    yield from check_duplicate_images(index, scan.fingerprints, progress)


def _check_folders(workspace: Workspace) -> Iterator[Finding]:
    """Report the splits that have no folder of images, unless reading has said why already."""
    index = workspace.index
    if pc.index(index.findings["code"], "linked-images").as_py() >= 0:
        return
    for split, why in workspace.pixel_source.problems.items():
        images = "The images" if split == "all" else f"The images of {split}"
        file = index.split_files[index.split_names.index(split)]
        yield Finding("images-not-found", "warning", f"{images} are not checked. {why}", file=file)


def _check_sizes(index: Index, scan: Scan) -> Iterator[Finding]:
    stored, upright = scan.fingerprints["stored_wh"], scan.fingerprints["upright_wh"]
    differs = (scan.fingerprints["content"] != 0) & (upright != index.sizes_wh).any(axis=1)
    for row in np.flatnonzero(differs).tolist():
        message = size_note(index.size_wh(row), tuple(stored[row]), tuple(upright[row]))
        if index.size_wh(row) == tuple(stored[row]):
            yield Finding("rotated-image", "warning", message, row)
        else:
            yield Finding("wrong-size", "error", message, row)


def _check_places(index: Index, scan: Scan) -> Iterator[Finding]:
    """Report misplaced files: only once if all are, as a loader then needs only another root."""
    stale = set(index.findings.filter(pc.field("code") == "stale-path")["item_row"].to_pylist())
    rows = [row for row in scan.misplaced if row not in stale]
    remedy = 'Correct "file_name", or put the image there.'
    if len(rows) == len(index.items) > 1:
        message = f"No image is where its name says. For one, {scan.misplaced[rows[0]]} {remedy}"
        yield Finding("misplaced-image", "info", message, rows[0])
    else:
        for row in rows:
            yield Finding("misplaced-image", "warning", f"{scan.misplaced[row]} {remedy}", row)

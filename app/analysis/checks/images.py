"""Image files that are missing, corrupt, or not as their records say."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from ...dataset.dataset import Dataset
from ...dataset.decoding import size_note
from ...dataset.index import Index
from ...dataset.source import Progress
from .duplicate_images import check_duplicate_images
from .problems import Problem
from .scan import Pass, look_at_images

FILE_FAULTS = (
    "missing-image",
    "corrupt-image",
    "wrong-size",
    "rotated-image",
    "misplaced-image",
)
_MET_IN_READING = ("corrupt-image", "label-without-image", "linked-images")


def check_images(data: Dataset, progress: Progress) -> Iterator[Problem]:
    index, seen = data.index, look_at_images(data, progress)
    told = pc.index(index.findings["code"], "linked-images").as_py() >= 0
    for split, why in () if told else data.pixel_source.problems.items():
        message = f"The images{f' of {split}' * (split != 'all')} are not checked. {why}"
        own = index.split_files[index.split_names.index(split)]
        yield Problem("images-not-found", "warning", message, file=own)
    # A reader that needs every image has reported those that it could not have.
    known = (
        index.findings.filter(pc.field("code").isin(_MET_IN_READING))["item_row"]
        .drop_null()
        .to_pylist()
    )
    seen.prints["content"][known] = 0
    for row in known:
        seen.missing.pop(row, None)
        seen.corrupt.pop(row, None)
    for row, why in sorted(seen.missing.items()):
        yield Problem("missing-image", "error", why, row)
    for row, why in sorted(seen.corrupt.items()):
        file = index.items["file_name"][row].as_py()
        yield Problem("corrupt-image", "error", why, row, file=file)

    yield from _check_places(index, seen)

    stored, upright = seen.prints["stored_wh"], seen.prints["upright_wh"]
    differs = (seen.prints["content"] != 0) & (upright != index.sizes_wh).any(axis=1)
    for row in np.flatnonzero(differs).tolist():
        message = size_note(index.size_wh(row), tuple(stored[row]), tuple(upright[row]))
        if index.size_wh(row) == tuple(stored[row]):
            yield Problem("rotated-image", "warning", message, row)
        else:
            yield Problem(
                "wrong-size", "error", f"{message} Its other findings may follow from this.", row
            )
    yield from check_duplicate_images(index, seen.prints, progress)


def _check_places(index: Index, seen: Pass) -> Iterator[Problem]:
    """Where every name has the same wrong beginning, a loader only needs another root."""
    stale = set(index.findings.filter(pc.field("code") == "stale-path")["item_row"].to_pylist())
    rows = [row for row in seen.misplaced if row not in stale]
    remedy = 'Correct "file_name", or put the image there.'
    if len(rows) == len(index.items) > 1:
        message = f"No image is where its name says. For one, {seen.misplaced[rows[0]]} {remedy}"
        yield Problem("misplaced-image", "info", message, rows[0])
    else:
        for row in rows:
            yield Problem("misplaced-image", "warning", f"{seen.misplaced[row]} {remedy}", row)

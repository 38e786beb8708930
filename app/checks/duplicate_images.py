"""Images that are there twice, within a split or leaking between two."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.index import Index
from ..core.splits import Rows
from ..progress import Progress
from .fingerprints import Fingerprints
from .listings import are_apart
from .near_duplicates import Pairs, near_pairs
from .problems import Problem

_SAME_FILE = "the very same file"
_EXACT_COPY = "an exact copy"
_EXACT = -1.0  # as a difference, less than any other
_OF_THE_EARLIER = {
    "duplicate-image": "This image is repeated as {}. Keep one of them.",
    "near-duplicate-image": "This image is nearly the same as {}. Unless that is meant, keep one.",
    "leaked-image": "This image is also in another split, as {}. Keep it in one split.",
}


def check_duplicate_images(
    index: Index, fingerprints: Fingerprints, progress: Progress
) -> Iterator[Problem]:
    """Report each copy once, against the closest earlier image: one in another split, if any."""
    rows = np.flatnonzero(fingerprints["content"])
    _, groups = np.unique(fingerprints["content"][rows], return_inverse=True)
    splits, names = index.item_splits, index.split_names
    # The first of each content in each split stands for the others there.
    _, firsts = np.unique(groups * len(names) + splits[rows], return_index=True)
    exact = _same_content(rows, groups, splits)
    near = near_pairs(fingerprints, rows[firsts], progress)
    earlier, later, mirrored, differences = (
        np.concatenate(both) for both in zip(vars(exact).values(), vars(near).values(), strict=True)
    )
    earlier, later = np.sort([earlier, later], axis=0)
    apart = np.array([[are_apart(one, other) for other in names] for one in names])
    leaks = apart[splits[earlier], splits[later]]
    kept = np.flatnonzero(leaks | (splits[earlier] == splits[later]))
    ranked = kept[np.lexsort((earlier[kept], differences[kept], ~leaks[kept], later[kept]))]
    for best in ranked[np.unique(later[ranked], return_index=True)[1]].tolist():
        item, other = int(later[best]), int(earlier[best])
        if fingerprints["stamp"][item] == fingerprints["stamp"][other] != 0:
            kind = _SAME_FILE
        elif differences[best] == _EXACT:
            kind = _EXACT_COPY
        else:
            kind = "a mirrored copy" if mirrored[best] else "a near copy"
        yield _problem(index, item, other, kind, bool(leaks[best]))


def about_earlier_image(index: Index, item: int, findings: pa.Table) -> Iterator[Problem]:
    """Sum up, for each kind, the findings that report other images as copies of this one."""
    for code in findings["code"].unique().to_pylist():
        copies = findings.filter(pc.field("code") == code)
        [first] = copies.slice(0, 1).to_pylist()
        row = first["item_row"]
        name = index.items["file_name"][row].as_py() or first["item"]
        if code == "leaked-image":
            name += f" in {index.split_names[index.item_splits[row]]}"
        if len(copies) > 1:
            name += f", and {len(copies) - 1:,} more"
        message = _OF_THE_EARLIER[code].format(name)
        yield Problem(code, first["severity"], message, item, other=row)


def _same_content(rows: Rows, groups: Rows, splits: Rows) -> Pairs:
    """Pair each image with the first of its group of equal content, in every split."""
    repeated = np.bincount(groups)[groups] > 1
    rows, groups = rows[repeated], groups[repeated]
    found = [np.empty((2, 0), np.int64)]
    for split in np.unique(splits[rows]).tolist():
        own = splits[rows] == split
        firsts = np.full(groups.max() + 1, len(splits))
        np.minimum.at(firsts, groups[own], rows[own])
        found.append(np.stack([firsts[groups], rows])[:, firsts[groups] < rows])
    earlier, later = np.concatenate(found, axis=1)
    return Pairs(earlier, later, np.zeros(len(later), bool), np.full(len(later), _EXACT, "f4"))


def _problem(index: Index, item: int, other: int, kind: str, leaks: bool) -> Problem:
    own_split, other_split = (index.split_names[index.item_splits[row]] for row in (item, other))
    file, other_file = (index.items["file_name"][row].as_py() for row in (item, other))
    if kind == _SAME_FILE:
        copy = f"{kind} as {index.item_id(other)}"
    else:
        copy = f"{kind} of {other_file or index.item_id(other)}"
    if leaks:
        said = f"This {own_split} image is {copy} in {other_split}."
    else:
        said = f"This image is {copy}."
    labels = index.item_categories[[item, other]]
    if labels.min() >= 0 and labels[0] != labels[1]:
        own_label, other_label = (index.category_names[row] for row in labels)
        said += f" Their labels differ: {own_label} and {other_label}."
    if leaks:
        message = f"{said} Scores on {own_split} will be too good; keep it in one split."
        return Problem("leaked-image", "warning", message, item, other=other, file=file)
    if kind in (_SAME_FILE, _EXACT_COPY):
        message = f"{said} Keep one of {'their records' if kind == _SAME_FILE else 'them'}."
        return Problem("duplicate-image", "warning", message, item, other=other, file=file)
    message = f"{said} Unless that is meant, keep one of them."
    return Problem("near-duplicate-image", "info", message, item, other=other, file=file)

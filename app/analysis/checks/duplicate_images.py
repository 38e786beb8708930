"""Images that are there twice, within a split or leaking between two."""

from collections.abc import Iterator

import numpy as np

from ...dataset.index import Index
from ...dataset.source import Progress
from ...dataset.splits import Rows
from .listings import are_apart
from .near_duplicates import Pairs, near_pairs
from .problems import Problem
from .scan import Prints

_SAME_FILE = "the very same file"
_EXACT = -1.0  # as a difference, less than any other


def check_duplicate_images(index: Index, prints: Prints, progress: Progress) -> Iterator[Problem]:
    """Each copy is reported once, against its closest earlier twin: in another split if any is."""
    rows = np.flatnonzero(prints["content"])
    _, groups = np.unique(prints["content"][rows], return_inverse=True)
    splits, names = index.item_splits, index.split_names
    # The first of each content in each split stands for the others there.
    _, firsts = np.unique(groups * len(names) + splits[rows], return_index=True)
    exact, near = _same_content(rows, groups, splits), near_pairs(prints, rows[firsts], progress)
    earlier, later, mirrored, differences = (
        np.concatenate(both) for both in zip(vars(exact).values(), vars(near).values(), strict=True)
    )
    earlier, later = np.sort([earlier, later], axis=0)
    apart = np.array([[are_apart(one, other) for other in names] for one in names])
    leaks = apart[splits[earlier], splits[later]]
    kept = np.flatnonzero(leaks | (splits[earlier] == splits[later]))
    ranked = kept[np.lexsort((earlier[kept], differences[kept], ~leaks[kept], later[kept]))]
    for best in ranked[np.unique(later[ranked], return_index=True)[1]].tolist():
        kind = "a mirrored copy" if mirrored[best] else "a near copy"
        kind = "an exact copy" if differences[best] == _EXACT else kind
        item, other = int(later[best]), int(earlier[best])
        if prints["stamp"][item] == prints["stamp"][other] != 0:
            kind = _SAME_FILE
        yield _problem(index, item, other, kind, bool(leaks[best]))


def _same_content(rows: Rows, groups: Rows, splits: Rows) -> Pairs:
    """Each image, with the first of its content in every split."""
    repeated = np.bincount(groups)[groups] > 1
    rows, groups, found = rows[repeated], groups[repeated], [np.empty((2, 0), np.int64)]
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
    twin = (
        f"as {index.item_id(other)}"
        if kind == _SAME_FILE
        else f"of {other_file or index.item_id(other)}"
    )
    said = f"This {f'{own_split} ' * leaks}image is {kind} {twin}"
    said += f" in {other_split}." if leaks else "."
    labels = index.item_categories[[item, other]]
    if labels.min() >= 0 and labels[0] != labels[1]:
        said += " Their labels differ: {} and {}.".format(
            *(index.category_names[k] for k in labels)
        )
    if leaks:
        message = f"{said} Scores on {own_split} will be too good; keep it in one split."
        return Problem("leaked-image", "warning", message, item, other=other, file=file)
    if kind in (_SAME_FILE, "an exact copy"):
        message = f"{said} Keep one of {'their records' if kind == _SAME_FILE else 'them'}."
        return Problem("duplicate-image", "warning", message, item, other=other, file=file)
    message = f"{said} Unless that is meant, keep one of them."
    return Problem("near-duplicate-image", "info", message, item, other=other, file=file)

"""Images that are there twice, within a split or leaking between two.

Near copies must be alike everywhere, so two frames from a fixed camera are no copies if something
moved. Crops of more than about 1%, shifts, and rotations by other than right angles are not found.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..core.index import Index
from ..core.splits import Finding, Rows
from ..progress import Progress
from .fingerprints import SIDE, Fingerprints
from .listings import are_apart

# These three are in standard deviations of a miniature's own grey values.
MOST_DIFFERENCE = 0.2  # root mean square
MOST_AT_ONE_PLACE = 0.9  # a piece that moved before a fixed camera makes another image
_MOST_IN_A_GLYPH = 0.6  # for images smaller than `SIDE`: two people's 1s are very alike
_MOST_IN_A_TURNED_GLYPH = 0.1  # and one person's 6 is another's 9
_LEAST_CONTRAST = 4  # grey levels; below it, noise is all that there is to compare
_MOST_CHROMA = 24  # levels by which Cb or Cr may differ
_GREY_CHROMA = 2  # levels from neutral, up to which an image counts as grey
_ROUNDS = 32  # of sorting
_NEIGHBOURS = 4  # that each image is compared with in a round
_BITS = 24  # random projections in a round
_COARSE = 8  # the side of the miniatures that are sorted
_CHUNK = 8192
Floats = NDArray[np.float32]
_SAME_FILE = "the very same file"
_EXACT_COPY = "an exact copy"
_EXACT = -1.0  # as a difference, less than any other
# By orientation; see `_oriented`.
_NEAR_COPIES = (
    "a near copy",
    "a mirrored copy",
    "a vertically flipped copy",
    "an upside-down copy",
    "a turned and mirrored copy",
    "a turned copy",
    "a turned copy",
    "a turned and mirrored copy",
)
_LEAST_PRODUCT = _COARSE**2 * (1 - MOST_DIFFERENCE**2 / 2)  # of two vectors at that difference
_OF_THE_EARLIER = {
    "duplicate-image": "This image is repeated as {}. Keep one of them.",
    "near-duplicate-image": "This image is nearly the same as {}. Unless that is meant, keep one.",
    "leaked-image": "This image is also in another split, as {}. Keep it in one split.",
}


class Pairs(NamedTuple):
    """Pairs of items, by row, with the root mean square difference of their miniatures."""

    earlier: Rows
    later: Rows
    orientations: Rows  # of the later one
    differences: Floats


def check_duplicate_images(
    index: Index, fingerprints: Fingerprints, progress: Progress
) -> Iterator[Finding]:
    """Report each copy once, against the closest earlier image: one in another split, if any."""
    rows = np.flatnonzero(fingerprints["content"])
    _, groups = np.unique(fingerprints["content"][rows], return_inverse=True)
    splits, names = index.item_splits, index.split_names
    # The first of each content in each split stands for the others there.
    _, firsts = np.unique(groups * len(names) + splits[rows], return_index=True)
    exact = _same_content(rows, groups, splits)
    near = near_pairs(fingerprints, rows[firsts], progress)
    earlier, later, turns, differences = map(np.concatenate, zip(exact, near, strict=True))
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
            kind = _NEAR_COPIES[turns[best]]
        yield _finding(index, item, other, kind, bool(leaks[best]))


def about_earlier_image(index: Index, item: int, findings: pa.Table) -> Iterator[Finding]:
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
        yield Finding(code, first["severity"], message, item, other=row)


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
    return Pairs(earlier, later, np.zeros(len(later), int), np.full(len(later), _EXACT, "f4"))


def _finding(index: Index, item: int, other: int, kind: str, leaks: bool) -> Finding:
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
        return Finding("leaked-image", "warning", message, item, other=other, file=file)
    if kind in (_SAME_FILE, _EXACT_COPY):
        message = f"{said} Keep one of {'their records' if kind == _SAME_FILE else 'them'}."
        return Finding("duplicate-image", "warning", message, item, other=other, file=file)
    message = f"{said} Unless that is meant, keep one of them."
    return Finding("near-duplicate-image", "info", message, item, other=other, file=file)


def near_pairs(fingerprints: Fingerprints, rows: Rows, progress: Progress) -> Pairs:
    """Find near copies among the rows. In a large group, each is paired with only some others."""
    grey = fingerprints["grey"]
    rows = rows[np.concatenate([has_contrast(grey[part]) for part in _parts(rows)])]
    coarse = np.concatenate([_coarse(grey[part]) for part in _parts(rows)])
    first, second = _neighbours(_without_orientation(coarse), progress)
    count = max(1, len(rows))
    # Each pair becomes one integer, so that its repeats are quick to remove.
    keys = np.unique(np.minimum(first, second) * count + np.maximum(first, second))
    found = []
    for done, part in enumerate(parts := _parts(keys)):
        progress("comparing images", 0.5 + done / len(parts) / 2)
        first, second = np.divmod(part, count)
        one, other = coarse[first], coarse[second]
        products = [np.einsum("ijk,ijk->i", one, _oriented(other, turn)) for turn in range(8)]
        turns, close = np.nonzero(np.array(products) >= _LEAST_PRODUCT)
        earlier, later = rows[first[close]], rows[second[close]]
        differences = _difference(fingerprints[earlier], fingerprints[later], turns)
        near = differences <= MOST_DIFFERENCE
        found.append((earlier[near], later[near], turns[near], differences[near]))
    return Pairs(*map(np.concatenate, zip(*found, strict=True)))


def _oriented(images: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Turn (N, H, W, ...). The bits of `orientation` mirror, flip and transpose."""
    images = images[:, :: -1 if orientation & 2 else 1, :: -1 if orientation & 1 else 1]
    return images.swapaxes(1, 2) if orientation & 4 else images


def _without_orientation(coarse: Floats) -> Floats:
    """Return vectors of the miniatures' lengths that are the same in all eight orientations.

    Two are never farther apart than their miniatures. A flip changes only the signs of the cosine
    transform, and transposing swaps its two triangles.
    """
    steps = np.arange(_COARSE, dtype=np.float32)
    basis = np.cos(np.pi * np.outer(steps, steps + 0.5) / _COARSE)
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    sizes = abs(coarse.reshape(-1, _COARSE**2) @ np.kron(basis, basis).T).reshape(coarse.shape)
    swapped = sizes.swapaxes(1, 2)
    vectors = np.where(
        steps[:, None] < steps, np.maximum(sizes, swapped), np.minimum(sizes, swapped)
    )
    return vectors.reshape(-1, _COARSE**2)


def _parts(rows: Rows) -> list[Rows]:
    return np.array_split(rows, len(rows) // _CHUNK + 1)


def has_contrast(grey: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return np.asarray(grey.std(axis=(1, 2), dtype=np.float32) >= _LEAST_CONTRAST)


def standardised(values: Floats) -> Floats:
    centred = values - values.mean(axis=(1, 2), keepdims=True)
    return np.asarray(centred / (centred.std(axis=(1, 2), keepdims=True) + 1e-6))


def _coarse(grey: NDArray[np.uint8]) -> Floats:
    blocks = grey.reshape(-1, _COARSE, SIDE // _COARSE, _COARSE, SIDE // _COARSE)
    return standardised(blocks.sum(axis=(2, 4), dtype=np.float32))


def _neighbours(vectors: Floats, progress: Progress) -> Rows:
    """(2, N) pairs of rows that are close, some of them more than once."""
    random = np.random.default_rng(0)
    found = [np.empty((2, 0), np.int64)]
    # Planes through the mean split the images most evenly. The mean of a few may lie among copies.
    centre = vectors.mean(axis=0) if len(vectors) > 1000 else np.zeros(_COARSE**2, np.float32)
    for done in range(_ROUNDS):
        progress("comparing images", done / _ROUNDS / 2)
        planes = random.standard_normal((_COARSE**2, _BITS), np.float32)
        signs = np.packbits(vectors @ planes > centre @ planes, axis=1)
        order = np.lexsort(signs.T)
        ordered = vectors[order]
        for step in range(1, _NEIGHBOURS + 1):
            products = np.einsum("ij,ij->i", ordered[:-step], ordered[step:])
            close = np.flatnonzero(products >= _LEAST_PRODUCT)
            found.append(np.stack([order[close], order[close + step]]))
    return np.concatenate(found, axis=1)


def _difference(one: Fingerprints, other: Fingerprints, turns: Rows) -> Floats:
    """Infinite where the images differ at one place, or in colour. A grey copy still counts."""
    for name, turn in product(("grey", "chroma"), range(1, 8)):
        other[name][turns == turn] = _oriented(other[name][turns == turn], turn)
    gaps = abs(np.subtract(*(standardised(p["grey"].astype(np.float32)) for p in (one, other))))
    is_glyph = np.maximum(one["stored_wh"], other["stored_wh"]).max(axis=1) < SIDE
    most_in_glyph = np.where(turns > 0, _MOST_IN_A_TURNED_GLYPH, _MOST_IN_A_GLYPH)
    alike = gaps.max(axis=(1, 2)) <= np.where(is_glyph, most_in_glyph, MOST_AT_ONE_PLACE)
    tint, other_tint = (each["chroma"].astype(np.int16) - 128 for each in (one, other))
    strength, other_strength, gap = (
        abs(values).max(axis=(1, 2, 3)) for values in (tint, other_tint, tint - other_tint)
    )
    alike &= (gap <= _MOST_CHROMA) | (np.minimum(strength, other_strength) <= _GREY_CHROMA)
    return np.asarray(np.where(alike, np.sqrt((gaps**2).mean(axis=(1, 2))), np.inf), np.float32)

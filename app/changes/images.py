"""Pair the images of two versions: by name, and by content where names do not settle it."""

from collections.abc import Iterator
from contextlib import closing
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..checks.duplicate_images import has_contrast, near_pairs, standardised
from ..checks.fingerprints import FINGERPRINT, Fingerprints, hash64
from ..checks.scan import FileTask, scan_files, scan_images
from ..checks.workers import Workers
from ..core.index import Index, whole
from ..core.selection import Selection
from ..core.splits import RowMask, Rows
from ..formats.naming import split_in
from ..progress import Progress
from ..workspace import Workspace
from .pairs import Keys, Pairs, hashed, joined, shared_codes

_SPLIT_SPELLINGS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
# Each is applied to what the one before it left, and gives a looser name for an image.
_LOOSER_NAMES = (
    (r"^.*/", ""),
    (r"\.[A-Za-z]\w{1,4}$", ""),
    # What Roboflow appends, once for each upload; and what Label Studio and COCO 2014 put in front.
    (r"(?i)(([._-](jpe?g|png|bmp|webp|tiff?))*[._-]rf[._-][0-9a-f]{6,})+$", ""),
    (r"^([0-9a-f]{8}-|COCO_[a-z]+201\d_)", ""),
    (r"[^\pL\pN]+", "-"),
)
_SAMPLE = 32  # pairs, whose pixels tell whether the names can be trusted
_LEAST_LIKENESS = 0.6  # the correlation of two miniatures of one photo
_MAX_MEASURED = 20_000  # pairs, up to which the files' sizes are compared
_MAX_READ = 500  # pairs of files that differ. More than that were saved anew, and not replaced
_CHUNK_FILES = 64


def split_keys(old: Index, new: Index) -> Keys:
    """Number each image's split, so that `valid` and `val2017` are one."""

    def plain(index: Index) -> pa.Array:
        found = [split_in(name) or name.lower() for name in index.split_names]
        found = [_SPLIT_SPELLINGS.get(name, name) for name in found]
        own = zip(found, index.split_names, strict=True)
        return pa.array([each if found.count(each) == 1 else name for each, name in own], "str")

    before, after = shared_codes(plain(old), plain(new))
    return before[old.item_splits], after[new.item_splits]


def pair_images(old: Selection, new: Selection, progress: Progress) -> Pairs:
    progress("pairing images", 0)
    splits = split_keys(old.index, new.index)
    pairs = Pairs.among(old.item_mask, new.item_mask)
    if old.index.pixels is not None and new.index.pixels is not None:
        before, after = (
            hashed(np.array([hash64(each.tobytes()) for each in pixels], np.uint64))
            for pixels in (old.index.pixels, new.index.pixels)
        )
        pairs.add_equal(*joined((before, after), splits))
        pairs.add_equal(before, after)
        return pairs

    looser = _names(old.index, new.index)
    name_at = cache(lambda level: next(looser))  # the levels are asked for in their order
    levels = range(len(_LOOSER_NAMES) + 1)
    pairs.add_equal(*joined(name_at(0), splits))
    for level in levels:
        if not pairs.is_done:
            # A name that the dataset has twice, as `001.jpg` in two folders, settles nothing.
            pairs.add_equal(*map(_only_unique, name_at(level)))
            pairs.add_equal(*map(_only_unique, joined(name_at(level), splits)))

    workspaces = old.workspace, new.workspace
    by_name = pairs.rows
    pairs = Pairs.among(old.item_mask, new.item_mask)
    if not _names_mislead(workspaces, by_name, progress):
        kept = ~_are_replaced(workspaces, by_name, progress)
        pairs.add(by_name[0][kept], by_name[1][kept])
    if pairs.is_done:
        return pairs
    prints = [_fingerprints(*each, progress) for each in zip(workspaces, pairs.free, strict=True)]
    _pair_by_content(pairs, prints, (name_at(0), splits), progress)
    alike = ~_differ(prints[0][by_name[0]], prints[1][by_name[1]])
    pairs.add(by_name[0][alike], by_name[1][alike])
    for level in levels:  # a name that was ambiguous may now be the only one left
        trial = Pairs.among(pairs.old_free, pairs.new_free)
        left = map(np.where, (pairs.old_free, pairs.new_free), name_at(level), (-1, -1))
        trial.add_equal(*map(_only_unique, left))
        before, after = trial.rows
        alike = ~_differ(prints[0][before], prints[1][after])
        pairs.add(before[alike], after[alike])
    return pairs


def _names(old: Index, new: Index) -> Iterator[Keys]:
    """Yield the images' paths as keys, and then ever looser names."""

    def paths(index: Index) -> pa.Array:
        given = pc.coalesce(whole(index.items, "file_name"), whole(index.items, "url"))
        return pc.utf8_normalize(pc.replace_substring(given, "\\", "/"), "NFC")

    names = [paths(old), paths(new)]
    yield shared_codes(*names)
    for pattern, replacement in _LOOSER_NAMES:
        names = [pc.replace_substring_regex(each, pattern, replacement) for each in names]
        yield shared_codes(*names)


def _only_unique(keys: Rows) -> Rows:
    _, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.where(counts[places] == 1, keys, -1)


def _names_mislead(workspaces: tuple[Workspace, Workspace], rows: Keys, progress: Progress) -> bool:
    """Whether many names now belong to other photos, as they do after files are numbered anew."""
    sample = slice(None, None, len(rows[0]) // _SAMPLE + 1)
    before, after = (
        _read_files(workspace, own[sample], progress)
        for workspace, own in zip(workspaces, rows, strict=True)
    )
    return bool(8 * _differ(before, after).sum() > len(before))


def _are_replaced(
    workspaces: tuple[Workspace, Workspace], rows: Keys, progress: Progress
) -> RowMask:
    """Mark the names that belong to another photo now. Only files that have changed are read."""
    sides = list(zip(workspaces, rows, strict=True))
    before, after = (workspace.index.sizes_wh[own] for workspace, own in sides)
    doubtful = np.flatnonzero((before != after).any(axis=1))
    if len(before) <= _MAX_MEASURED and not any(own.pixel_source.is_remote for own in workspaces):
        old, new = (_file_sizes(*side, progress) for side in sides)
        doubtful = np.append(doubtful, np.setdiff1d(np.flatnonzero(old != new), doubtful))
    doubtful, replaced = doubtful[:_MAX_READ], np.zeros(len(before), np.bool_)
    replaced[doubtful] = _differ(
        *(_read_files(each, own[doubtful], progress) for each, own in sides)
    )
    return replaced


def _file_sizes(workspace: Workspace, rows: Rows, progress: Progress) -> Rows:
    if workspace.index.pixels is not None:
        return np.zeros(len(rows), int)
    found = dict(workspace.pixel_source.find_all(rows, progress))
    return np.array(
        [0 if isinstance(own := found[row], str) else own[0].size or 0 for row in rows.tolist()]
    )


def _differ(old: Fingerprints, new: Fingerprints) -> RowMask:
    """Mark the pairs that are certainly two photos. An image that was not read is blank."""
    before, after = (standardised(each["grey"].astype(np.float32)) for each in (old, new))
    unlike = (before * after).mean(axis=(1, 2)) < _LEAST_LIKENESS
    return np.asarray(unlike & has_contrast(old["grey"]) & has_contrast(new["grey"]))


def _fingerprints(workspace: Workspace, rows: Rows, progress: Progress) -> Fingerprints:
    """Return a fingerprint for each image, of which at least those of `rows` are filled in."""
    count = len(workspace.index.items)
    if workspace.index.pixels is not None or 2 * len(rows) > count:
        return scan_images(workspace, progress).fingerprints  # these are cached
    prints = np.zeros(count, FINGERPRINT)
    prints[rows] = _read_files(workspace, rows, progress)
    return prints


def _read_files(workspace: Workspace, rows: Rows, progress: Progress) -> Fingerprints:
    """Return the fingerprint of each of `rows`."""
    found = dict(workspace.pixel_source.find_all(rows, progress))
    tasks = {
        place: FileTask(file[0], workspace.index.size_wh(row), ())
        for place, row in enumerate(rows.tolist())
        if not isinstance(file := found[row], str)
    }
    places, prints = list(tasks), np.zeros(len(rows), FINGERPRINT)
    chunks = [places[start : start + _CHUNK_FILES] for start in range(0, len(places), _CHUNK_FILES)]
    with closing(Workers().map(scan_files, chunks, tasks.__getitem__)) as results:
        for done, (chunk, scanned) in enumerate(results):
            if scanned:
                prints[chunk] = scanned.fingerprints
            progress("looking at images", min(done / len(chunks), 1))
    return prints


def _pair_by_content(
    pairs: Pairs, prints: list[Fingerprints], hints: tuple[Keys, Keys], progress: Progress
) -> None:
    """Pair equal files, equal pixels, and then resized or recompressed copies.

    Among several copies, those that agree in one of `hints` go first. Blank images are all alike,
    and are left out.
    """

    def keys(side: int, name: str) -> Rows:
        own, found = prints[side], np.full(len(prints[side]), -1)
        for row in pairs.free[side].tolist():
            if has_contrast(own["grey"][row : row + 1])[0]:
                content = own[name][row].tobytes() + own["chroma"][row].tobytes()
                found[row] = hash64(content) >> 1
        return found

    for name in ("content", "grey"):
        same = keys(0, name), keys(1, name)
        for hint in hints:
            pairs.add_equal(*joined(same, hint))
        pairs.add_equal(*same)
    if not pairs.is_done:
        old, new = pairs.free
        both = np.concatenate([prints[0][old], prints[1][new]])
        near = near_pairs(both, np.arange(len(both)), progress)
        across = (near.earlier < len(old)) & (near.later >= len(old)) & (near.orientations == 0)
        before, after = old[near.earlier[across]], new[near.later[across] - len(old)]
        pairs.add_best(before, after, near.differences[across])

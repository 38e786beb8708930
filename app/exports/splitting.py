"""A seeded train and val split that is stratified, and keeps copies of an image together."""

from functools import partial

import numpy as np
import pyarrow.compute as pc

from ..checks.duplicate_images import near_pairs
from ..checks.listings import ROBOFLOW_NAME
from ..checks.scan import scan_images
from ..core.components import connected_components
from ..core.index import whole
from ..core.selection import Selection
from ..core.splits import RowMask, Rows
from ..errors import OutputError
from ..formats.naming import split_rank
from ..progress import Progress
from ..words import counted
from ..workspace import Workspace


def train_and_val(
    selection: Selection, share: float, seed: int, progress: Progress
) -> tuple[dict[int, str], list[str]]:
    """Return the new split of each selected image, by its row, and notes. Test images stay."""
    index, workspace = selection.index, selection.workspace
    is_test = np.array([split_rank(name) == 2 for name in index.split_names])[index.item_splits]
    pool = selection.item_mask & ~is_test
    pool = pool if pool.any() else selection.item_mask
    key = "copies of images", index.version
    copies = workspace.cache.get(key, partial(_copies, workspace), progress)
    rows = np.flatnonzero(pool)
    _, groups, sizes = np.unique(copies[rows], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        raise OutputError("A val split needs two images that are no copies of each other.")
    items, categories = _categories_held(selection, pool)
    held = np.stack([groups[np.searchsorted(rows, items)], categories])
    # ImageFolder numbers the classes of each split by itself, so val needs all of them.
    in_val = stratify(held, sizes, share, seed, least=0 if index.has_objects else 1)[groups]
    notes = []
    if together := int(sizes[sizes > 1].sum()):
        notes.append(f"Kept in one split with their near-duplicates: {counted(together, 'image')}.")
    if leaks := int(np.isin(copies[rows], copies[selection.item_mask & ~pool]).sum()):
        notes.append(f"The test split stays, and has near-duplicates of {counted(leaks, 'image')}.")
    return dict(zip(rows.tolist(), np.where(in_val, "val", "train").tolist(), strict=True)), notes


def _copies(workspace: Workspace, progress: Progress) -> Rows:
    """Number the images so that copies, by their pixels or by Roboflow's names, have one number."""
    prints, count = scan_images(workspace, progress).fingerprints, len(workspace.index.items)
    read = np.flatnonzero(prints["content"])
    photos = pc.extract_regex(whole(workspace.index.items, "file_name"), ROBOFLOW_NAME)
    named = np.flatnonzero(photos.is_valid())
    names = photos.field("photo").take(named).dictionary_encode().indices.to_numpy()
    pairs: list[tuple[Rows, Rows]] = []
    for rows, keys in (named, names), (read, prints["content"][read]):
        _, firsts, same = np.unique(keys, return_index=True, return_inverse=True)
        pairs.append((rows, rows[firsts][same]))
    pairs.append(near_pairs(prints, read[firsts], progress)[:2])
    one, other = np.concatenate(pairs, axis=1)
    return connected_components(count, one, other)


def _categories_held(selection: Selection, pool: RowMask) -> Rows:
    """(2, pairs): an image and a category that it has. One past the last is for having none."""
    index, last = selection.index, len(selection.index.categories)
    mask = selection.object_mask & pool[index.object_items]
    items, categories = index.object_items[mask], index.object_categories[mask]
    rest = np.setdiff1d(np.flatnonzero(pool), items)
    labels = np.where(index.item_categories[rest] < 0, last, index.item_categories[rest])
    pairs = np.append(items, rest) * (last + 1) + np.append(categories, labels)
    return np.stack(np.divmod(np.unique(pairs), last + 1))


def stratify(held: Rows, sizes: Rows, share: float, seed: int, least: int = 0) -> RowMask:
    """Choose the groups for val, the rarest category first, after Sechidis et al. (2011).

    Args:
        held: (2, pairs): a group and a category, once for each of its images that has it.
        sizes: The number of images in each group.
        least: How many images of each category val should have. Train always keeps one.
    """
    random, totals = np.random.default_rng(seed), np.bincount(held[1])
    pairs, counts = np.unique(held[0] * len(totals) + held[1], return_counts=True)
    owners, categories = np.divmod(pairs, len(totals))
    firsts = np.searchsorted(owners, np.arange(len(sizes) + 1))
    by_category = np.split(np.argsort(categories, kind="stable"), np.bincount(categories).cumsum())
    in_val = np.zeros(len(totals))
    chosen, placed = np.zeros((2, len(sizes)), np.bool_)
    owed = 0.0  # images that val lacks so far, which decide how a category's share is rounded
    for category in np.argsort(totals, kind="stable").tolist():
        groups, numbers = owners[by_category[category]], counts[by_category[category]]
        order = random.permutation(np.flatnonzero(~placed[groups]))
        wanted = max(share * totals[category] + np.clip(owed, -0.5, 0.5), least)
        for group, number in zip(groups[order].tolist(), numbers[order].tolist(), strict=True):
            if in_val[category] + number / 2 <= wanted:
                its = slice(*firsts[group : group + 2])
                after = in_val[own := categories[its]] + counts[its]
                if (after < totals[own]).all():
                    chosen[group], in_val[own] = True, after
        placed[groups] = True
        owed += sizes[groups[order]] @ (share - chosen[groups[order]])
    if not chosen.any():
        chosen[random.choice(np.flatnonzero(sizes == sizes.min()))] = True
    return np.asarray(chosen)

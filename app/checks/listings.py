"""What a dataset lists: categories that nothing uses, and images that two splits share."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ..core.index import Index
from ..words import some_of
from .problems import Problem

_NAMES_SHOWN = 20
_ROLES = {"train": "train", "val": "val", "dev": "val", "test": "test", "test-dev": "test"}


def are_apart(one: str, other: str) -> bool:
    """Whether two splits are meant to share no image. `trainval` may share with `val`."""
    return "all" not in (one, other) and not _roles(one) & _roles(other)


def _roles(split: str) -> set[str]:
    if split in _ROLES:
        return {_ROLES[split]}
    return {role for role in _ROLES.values() if role in split} or {split}


def check_split_lists(index: Index) -> Iterator[Problem]:
    """Report the images that are listed in two splits which should share none."""
    reported = np.zeros(len(index.items), np.bool_)
    for (one, its), (other, others) in combinations(index.split_members.items(), 2):
        if not are_apart(one, other):
            continue
        shared = np.flatnonzero(its & others & ~reported)
        if not len(shared):
            continue
        reported[shared] = True
        if len(shared) == others.sum() > 1:
            message = (
                f"Every image of {other} is also in {one}, so scores on {other} will be too "
                "good. Give each split images of its own."
            )
            yield Problem("leaked-split", "warning", message)
        else:
            message = f"Both {one} and {other} list this image. Remove it from one of them."
            yield from (Problem("leaked-image", "warning", message, r) for r in shared.tolist())


def check_categories(index: Index) -> Iterator[Problem]:
    """Report the categories that nothing is labelled with.

    Exporters list a background class, and Roboflow a parent of the others: neither counts.
    """
    labels = index.object_categories if index.has_objects else index.item_categories
    labels = labels[labels >= 0]
    if not len(labels):
        return
    groups = index.categories["supercategory"].to_pylist()
    parents = set(groups)
    unused = []
    for row in np.flatnonzero(np.bincount(labels, minlength=len(groups)) == 0).tolist():
        name = index.category_names[row]
        is_parent = name in parents and name != groups[row]
        if not is_parent and name.strip("_").lower() != "background":
            unused.append(name)
    if unused:
        message = (
            f"Categories that nothing is labelled with ({len(unused):,} of {len(groups):,}): "
            f"{some_of(unused, _NAMES_SHOWN)}. A model cannot learn these; "
            "add examples, or remove them."
        )
        yield Problem("unused-category", "info", message)

"""Images that trainers skip, images that two splits list, and categories that nothing uses."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from ..core.index import Index
from ..core.splits import Finding, Rejection
from ..words import some_of

_NAMES_SHOWN = 20
_ROLES = {"train": "train", "val": "val", "dev": "val", "test": "test", "test-dev": "test"}


def check_trainers(index: Index, item: int | None = None) -> Iterator[Finding]:
    """Report each skipped image once, of all the dataset's or of the one given."""
    by_item = index.rejections_by_item
    for row in by_item if item is None else [item]:
        if finding := _finding(row, by_item.get(row, ()), index.has_keypoints):
            yield finding


def _finding(item: int, rejections: Sequence[Rejection], is_pose: bool) -> Finding | None:
    # A rejection with no remedy is about a file that another finding reports.
    skips = {each.trainer: each for each in rejections if each.remedy}
    skip, older = skips.get("ultralytics-pose") or skips.get("ultralytics"), skips.get("yolov5")
    if is_pose:  # YOLOv5 reads no keypoints, so nobody would give it this dataset
        older = None
    if not skip:
        message = older and f"YOLOv5 skips this image, because {older.reason}. {older.remedy}"
        return Finding("skipped-by-yolov5", "info", message, item) if message else None

    task = ""
    if is_pose and not ("ultralytics" in skips and "ultralytics-pose" in skips):
        task = " in training for pose" if "ultralytics-pose" in skips else " in training a detector"
    sentences = [f"Ultralytics skips this whole image{task}, because {skip.reason}."]
    misread = (r for r in rejections if r.trainer == "yolov5" and r.kind == "misread")
    if older:
        stops = older.kind == "fatal"
        sentences.append("YOLOv5 refuses to train at all." if stops else "YOLOv5 skips it too.")
    elif not is_pose and (first := next(misread, None)):
        sentences.append(f"YOLOv5 keeps the image, but {first.reason}.")
    return Finding("skipped-by-ultralytics", "error", " ".join([*sentences, skip.remedy]), item)


def are_apart(one: str, other: str) -> bool:
    """Whether two splits are meant to share no image. `trainval` may share with `val`."""
    return "all" not in (one, other) and not _roles(one) & _roles(other)


def _roles(split: str) -> set[str]:
    if split in _ROLES:
        return {_ROLES[split]}
    return {role for role in _ROLES.values() if role in split} or {split}


def check_split_lists(index: Index) -> Iterator[Finding]:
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
            yield Finding("leaked-split", "warning", message)
        else:
            message = f"Both {one} and {other} list this image. Remove it from one of them."
            yield from (Finding("leaked-image", "warning", message, r) for r in shared.tolist())


def check_categories(index: Index) -> Iterator[Finding]:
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
        yield Finding("unused-category", "info", message)

"""Images that trainers skip or that two splits list, and categories unused or named twice."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pyarrow.compute as pc

from ..core.index import Index, whole
from ..core.splits import Finding, Rejection, Rows
from ..words import counted, some_of

_NAMES_SHOWN = 20
_ROLES = {"train": "train", "val": "val", "dev": "val", "test": "test", "test-dev": "test"}
# Roboflow calls each copy of NAME.jpg NAME_jpg.rf.HASH.jpg, and does so again if that is uploaded.
ROBOFLOW_NAME = r"(?:^|/)(?P<photo>[^/]+?)[._-]rf[._-][0-9a-f]{6,}[^/]*$"
# Between words. One between digits, or at an end, has a meaning: 1-2 and 12, A- and A.
_SEPARATORS = re.compile(r"(?<=[^\W\d_])[\s_.-]+(?=[^\W_])|(?<=\d)[\s_.-]+(?=[^\W\d_])")
_SYMBOL_LENGTH = 2  # up to which letter case has a meaning: a and A, Co and CO
_PLURAL = re.compile(r"(?<=[a-z]{3}[^\Ws\d])s$")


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
    return "all" not in (one, other) and not split_roles(one) & split_roles(other)


def split_roles(split: str) -> set[str]:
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


def check_augmented_copies(index: Index) -> Iterator[Finding]:
    """Report Roboflow's copies of a photo that has one in an earlier split, by their names."""
    files, names = whole(index.items, "file_name"), index.split_names
    rows = pc.indices_nonzero(pc.match_substring(files, ".rf."))
    photos = pc.extract_regex(files.take(rows), ROBOFLOW_NAME).to_pylist()
    seen: dict[str, dict[str, int]] = {}  # for each photo, its first copy in each split
    for row, match in zip(rows.to_pylist(), photos, strict=True):
        if not match:
            continue
        split, firsts = names[index.item_splits[row]], seen.setdefault(match["photo"], {})
        if other := next((each for each in firsts if are_apart(each, split)), None):
            message = (
                f"By their names, this {split} image and one in {other} are Roboflow's copies of "
                f"one photo, {match['photo']}. If so, scores on {split} will be too good; keep "
                "all copies of a photo in one split."
            )
            file = files[row].as_py()
            yield Finding("leaked-image", "warning", message, row, file=file, other=firsts[other])
        firsts.setdefault(split, row)


def _labels(index: Index) -> Rows:
    return index.object_categories if index.has_objects else index.item_categories


def _uses(index: Index) -> Rows:
    return np.bincount(_labels(index) + 1, minlength=len(index.categories) + 1)[1:]


def _real_categories(index: Index, uses: Rows) -> Iterator[int]:
    """Exporters list a background class, and Roboflow a parent of the others: neither counts."""
    groups = index.categories["supercategory"].to_pylist()
    parents = set(groups)
    for row, name in enumerate(index.category_names):
        is_parent = name in parents and name != groups[row]
        if uses[row] or not (is_parent or name.strip("_").lower() == "background"):
            yield row


def similar_categories(index: Index) -> dict[int, int]:
    """Map each category that is another spelling of a more common one to that one, by row."""
    uses, names = _uses(index), index.categories["source_name"].to_pylist()
    kept: dict[str, int] = {}
    merges = {}
    for row in sorted(_real_categories(index, uses), key=lambda row: -uses[row]):
        word = _SEPARATORS.sub("", unicodedata.normalize("NFKC", names[row]).strip())
        word = _PLURAL.sub("", word.casefold()) if len(word) > _SYMBOL_LENGTH else word
        if names[kept.setdefault(word, row)] != names[row]:  # the same name is found in reading
            merges[row] = kept[word]
    return merges


def check_category_names(index: Index) -> Iterator[Finding]:
    """Report everything that is labelled with the rarer of two names for one class."""
    uses, code = _uses(index), "similar-category-names"
    noun = "object" if index.has_objects else "image"
    for rare, kept in similar_categories(index).items():
        one, other = index.category_names[rare], index.category_names[kept]
        message = (
            f'"{one}" ({counted(uses[rare], noun)}) and "{other}" ({uses[kept]:,}) seem to be '
            f'two names for one class. If so, merge "{one}" into "{other}".'
        )
        if not uses[rare]:
            yield Finding(code, "warning", message)
        for row in np.flatnonzero(_labels(index) == rare).tolist():
            item, own = (None, row) if index.has_objects else (row, None)
            yield Finding(code, "warning", message, item, own)


def unused_categories(index: Index) -> list[int]:
    uses = _uses(index)
    return [row for row in _real_categories(index, uses) if not uses[row]]


def check_categories(index: Index) -> Iterator[Finding]:
    """Report the categories that nothing is labelled with."""
    uses = _uses(index)
    unused = [index.category_names[row] for row in unused_categories(index)]
    if unused and uses.any():
        message = (
            f"Categories that nothing is labelled with ({len(unused):,} of {len(uses):,}): "
            f"{some_of(unused, _NAMES_SHOWN)}. A model cannot learn these; "
            "add examples, or remove them."
        )
        yield Finding("unused-category", "info", message)

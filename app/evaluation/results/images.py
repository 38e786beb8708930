"""Which image each result means: by file name where there is one, and otherwise by ID or stem.

Where several readings are possible, the evidence is the objects that the results' boxes lie on.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from ...core.index import Index
from ...core.splits import RowMask, Rows
from ...errors import DatasetError
from ...formats.naming import split_in, split_rank
from ...geometry.masks import coco_iou
from ...words import some_of
from .parsing import Key, Results

BY_STEM = "file stem"
_CLOSE_IOU = 0.75  # which a box seldom reaches on an object of another image
_NEARLY_ALL = 0.9  # of the images that the best reading finds
_SAMPLED_IMAGES = 2000
_SAMPLED_OBJECTS = 300  # of one image


class ImageReading(NamedTuple):
    """One way to join the results to the dataset's images."""

    by: str  # ID, file name or file stem
    items: Rows  # for each of the results' `image_keys`, or -1
    covered: RowMask  # the items of the splits that the results are about
    split: str | None = None  # where they would fit another too

    @property
    def found(self) -> int:
        return int(np.count_nonzero(self.items >= 0))

    def hits(self, index: Index, results: Results, iou: float) -> tuple[list[int], list[int], int]:
        """Pair objects with results by their boxes alone, on a sample of the images.

        Returns:
            The objects that a result lies on, the most confident such result for each, and how
            many pairs there could have been.
        """
        keys = np.flatnonzero(self.items >= 0)[:: self.found // _SAMPLED_IMAGES + 1]
        rows = np.flatnonzero(np.isin(results.images, keys))
        rows = rows[np.lexsort((-results.scores[rows], results.images[rows]))]
        ends = np.searchsorted(results.images[rows], keys, "right")
        hit, hitting, possible = [], [], 0
        for item, own in zip(self.items[keys].tolist(), np.split(rows, ends), strict=False):
            objects = index.objects_of(item)[:_SAMPLED_OBJECTS]
            own = own[: 2 * len(objects) + 5]  # lower scores are mostly noise
            if len(own) and len(objects):
                scale = np.tile(index.sizes_wh[item], 2) if results.in_fractions else 1
                boxes = np.nan_to_num(results.boxes_xywh[own] * scale)
                close = coco_iou(boxes, np.nan_to_num(index.boxes_xywh[objects])) >= iou
                hit += objects[close.any(axis=0)].tolist()
                hitting += own[close.argmax(axis=0)[close.any(axis=0)]].tolist()
                possible += min(len(own), len(objects))
        return hit, hitting, possible


def is_decisive(votes: int, rival: int, voters: int) -> bool:
    """Whether one reading's votes beat another's by more than chance would give.

    It needs three times as many, and either most of the voters or three standard errors.
    """
    is_significant = votes - rival >= 3 * math.sqrt(votes + rival)
    return votes > 0 and votes >= 3 * rival and (is_significant or votes > voters / 2)


def join_images(index: Index, results: Results, given: str) -> ImageReading:
    """Return the reading that the evidence supports, and report the results that it leaves out.

    `given` is the name of the results' file or folder, which may name their split.
    """
    readings = _readings(index, results.image_keys)
    if len(readings) > 1:
        hits = [each.hits(index, results, _CLOSE_IOU) for each in readings]
        best, _, voters = max(hits, key=lambda own: len(own[0]))
        is_beaten = [is_decisive(len(best), len(own[0]), voters) for own in hits]
        readings = [each for each, beaten in zip(readings, is_beaten, strict=True) if not beaten]
    if named := split_in(given):
        rank = split_rank(named)
        readings = [r for r in readings if r.split and split_rank(r.split) == rank] or readings
    chosen = max(readings, key=lambda each: each.found)
    splits = [str(r.split) for r in readings if (r.by, r.found) == (chosen.by, chosen.found)]
    if len(splits) > 1:
        raise DatasetError(
            f"its images are named alike in several splits ({', '.join(splits)}), and its boxes "
            "do not tell which is meant. Open only the split that it is for, or put that split in "
            "its name, as in results_val.json."
        )
    if count := int(np.count_nonzero(chosen.items[results.images] < 0)):
        unknown = (results.image_keys[k] for k in np.flatnonzero(chosen.items < 0))
        names = some_of([str(key.name or key.id)[:60] for key in unknown])
        reason = (
            f"no single image has that ID or file name ({names}). Check that these results are for "
            f"this dataset, whose first image is {index.items['file_name'][0]}, with the ID "
            f"{index.items['source_id'][0]}."
        )
        results.report_left_out("prediction-on-unknown-image", count, reason)
    return chosen


def _readings(index: Index, keys: list[Key]) -> list[ImageReading]:
    """List the different readings that find nearly as many images as any, the likeliest first."""
    names = _ImageNames(index)
    readings: list[ImageReading] = []
    if any(key.name for key in keys):
        rows = [names.find(key.name) if key.name else names.with_id(key.id) for key in keys]
        readings += _in_splits(index, "file name", rows)
    if not any(each.found for each in readings):
        readings += _in_splits(index, "ID", [names.with_id(key.id) for key in keys])
        rows = [[] if key.id is None else names.find(key.id) for key in keys]
        readings += _in_splits(index, BY_STEM, rows)
    most = max(each.found for each in readings)
    different: dict[bytes, ImageReading] = {}
    for each in readings:
        if each.found >= _NEARLY_ALL * most:
            different.setdefault(each.items.tobytes(), each)
    return list(different.values())


def _in_splits(index: Index, by: str, candidates: list[list[int]]) -> Iterator[ImageReading]:
    """Yield the one reading, or one for each split where the same names occur in several."""
    members = index.split_members

    def within(mask: RowMask) -> Rows:
        inside = ([row for row in rows if mask[row]] for rows in candidates)
        return np.array([rows[0] if len(rows) == 1 else -1 for rows in inside], np.int32)

    if any(len(rows) > 1 for rows in candidates) and len(members) > 1:
        for name, mask in sorted(members.items(), key=lambda split: split[1].sum()):
            yield ImageReading(by, within(mask), mask, name)
    items = within(covered := np.ones(len(index.items), np.bool_))
    if len(found := items[items >= 0]):
        whole = [mask for mask in reversed(members.values()) if mask[found].all()]
        covered = min(whole or [np.isin(index.item_splits, index.item_splits[found])], key=np.sum)
    yield ImageReading(by, items, covered)


def _parts(path: str) -> list[str]:
    return normalize("NFC", path).replace("\\", "/").split("/")


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


class _ImageNames:
    """A dataset's images by each name that a tool may call them."""

    def __init__(self, index: Index) -> None:
        columns = (index.items[name].to_pylist() for name in ("source_id", "file_name", "url"))
        ids, names, urls = columns
        self._paths = [_parts(name or "") for name in names]
        # By the kind of spelling, and then by the spelling.
        self._rows: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))

        def add(kind: str, spelling: str, row: int) -> None:
            if row not in (rows := self._rows[kind][spelling])[-1:]:
                rows.append(row)

        for row, (own_id, path, url) in enumerate(zip(ids, self._paths, urls, strict=True)):
            add("ID", own_id, row)
            for name in {path[-1], url.rpartition("/")[2] if url else path[-1]}:  # LVIS has URLs
                add("name", name := name.casefold(), row)
                add("stem", stem := _stem(name), row)
                if stem.isdecimal():  # YOLO writes it as a number, without its zeros
                    add("number", stem.lstrip("0") or "0", row)
            for start in range(len(path) - 1):  # for a/1.jpg beside b/1.jpg, it writes a_1.txt
                add("path", _stem("_".join(path[start:])).casefold(), row)

    def with_id(self, given: object) -> list[int]:
        return self._rows["ID"].get(str(given), [])

    def find(self, given: int | str) -> list[int]:
        """Return the images that a path, a file name or a stem may mean."""
        *folders, name = _parts(str(given))
        folded = name.casefold()
        # The ending may differ, if the images were converted for training.
        spellings = [("name", folded), ("stem", folded), ("stem", _stem(folded))]
        spellings.insert(0 if isinstance(given, int) else 3, ("number", folded))
        spellings.append(("path", folded))
        rows = next(filter(None, (self._rows[kind].get(own) for kind, own in spellings)), [])

        def likeness(row: int) -> tuple[int, bool]:
            *own_folders, own = self._paths[row]
            are_same = map(str.__eq__, reversed(folders), reversed(own_folders))
            return sum(takewhile(bool, are_same)), name in (own, _stem(own))

        best = max(map(likeness, rows)) if len(rows) > 1 else None
        return [row for row in rows if not best or likeness(row) == best]

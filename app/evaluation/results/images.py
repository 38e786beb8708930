"""Which image each result means: by file name where there is one, and otherwise by ID or stem."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from unicodedata import normalize

import numpy as np

from ...core.index import Index
from ...core.splits import Finding, RowMask, Rows
from ...errors import DatasetError
from ...formats.naming import split_in, split_rank
from ...words import counted, some_of
from .evidence import find_fits, is_decisive
from .parsing import ImageKey, Results

BY_STEM = "file stem"
_CLOSE_IOU = 0.75  # which a box seldom reaches on an object of another image
_NEARLY_ALL = 0.9  # of the images that the best reading finds


@dataclass(frozen=True, eq=False)
class ImageReading:
    """One way to join the results to the dataset's images."""

    by: str  # ID, file name or file stem
    items: Rows  # for each of the results' `image_keys`, or -1
    covered: RowMask  # the items of the splits that the results are about
    split: str | None = None  # where they would fit another too

    @property
    def found(self) -> int:
        return int(np.count_nonzero(self.items >= 0))


def join_images(index: Index, results: Results, given: str) -> ImageReading:
    """Return the reading that the evidence supports, and report the results that it leaves out.

    `given` is the name of the results' file or folder, which may name their split.
    """
    readings = _readings(index, list(results.image_keys))
    if len(readings) > 1:
        readings = _supported(index, results, readings, split_in(given))
    if len(splits := [each.split for each in readings if each.by == readings[0].by]) > 1:
        raise DatasetError(
            f"its images are named alike in several splits ({', '.join(map(str, splits))}), and "
            "its boxes do not tell which is meant. Open only the split that it is for, or put that "
            "split in its name, as in results_val.json."
        )
    _report_unknown(index, results, readings[0])
    return readings[0]


def _readings(index: Index, keys: list[ImageKey]) -> list[ImageReading]:
    """List the different readings that find nearly as many images as any, the likeliest first."""
    names = _Names(index)

    def read(by: str, rows_of: Callable[[ImageKey], list[int]]) -> list[ImageReading]:
        return list(_in_splits(index, by, list(map(rows_of, keys))))

    def by_id(key: ImageKey) -> list[int]:
        return names.ids.get(str(key.id), [])

    readings = []
    if any(key.file_name for key in keys):
        readings = read("file name", lambda k: names.find(k.file_name) if k.file_name else by_id(k))
    if not any(each.found for each in readings):
        stems = read(BY_STEM, lambda key: [] if key.id is None else names.find(key.id))
        readings += [*read("ID", by_id), *stems]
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
    every = np.ones(len(index.items), np.bool_)
    items = within(every)
    if not len(found := items[items >= 0]):
        yield ImageReading(by, items, every)
    elif whole := [mask for mask in reversed(members.values()) if mask[found].all()]:
        yield ImageReading(by, items, min(whole, key=np.sum))
    else:
        yield ImageReading(by, items, np.isin(index.item_splits, index.item_splits[found]))


def _supported(
    index: Index, results: Results, readings: list[ImageReading], named: str | None
) -> list[ImageReading]:
    """Narrow the readings by where the boxes lie, by the split that is named, and by number."""
    fits = [find_fits(index, results, each.items, _CLOSE_IOU) for each in readings]
    votes = [len(own.objects) for own in fits]
    voters = fits[int(np.argmax(votes))].possible
    readings = [
        each
        for each, own in zip(readings, votes, strict=True)
        if not is_decisive(max(votes), own, voters)
    ]
    if named:
        rank = split_rank(named)
        readings = [r for r in readings if r.split and split_rank(r.split) == rank] or readings
    most = max(each.found for each in readings)
    return [each for each in readings if each.found == most]


def _parts(path: str) -> list[str]:
    return normalize("NFC", path).replace("\\", "/").split("/")


def _stem(name: str) -> str:
    return name.rpartition(".")[0] or name


def _rows_by(pairs: Iterable[tuple[str, int]]) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = defaultdict(list)
    for key, row in dict.fromkeys(pairs):
        rows[key].append(row)
    return dict(rows)


class _Names:
    """A dataset's images by each name that a tool may call them."""

    def __init__(self, index: Index) -> None:
        self._index = index
        ids = index.items["source_id"].to_pylist()
        self.ids = _rows_by((own, row) for row, own in enumerate(ids) if own is not None)
        self._paths = [_parts(name or "") for name in index.items["file_name"].to_pylist()]

    def find(self, given: int | str) -> list[int]:
        """Return the images that a path, a file name or a stem may mean."""
        *folders, name = _parts(str(given))
        folded = name.casefold()
        rows = (
            (self._by_number.get(folded) if isinstance(given, int) else None)
            or self._by_name.get(folded)
            or self._by_stem.get(folded)
            or self._by_stem.get(_stem(folded))  # the images were converted for training
            or self._by_number.get(folded)
            or self._by_flat_path.get(folded, [])
        )
        if len(rows) < 2:
            return rows

        def likeness(row: int) -> tuple[int, bool]:
            *own_folders, own = self._paths[row]
            pairs = zip(reversed(folders), reversed(own_folders), strict=False)
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            return shared, name in (own, _stem(own))

        best = max(map(likeness, rows))
        return [row for row in rows if likeness(row) == best]

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        """LVIS names its images by URL."""
        urls = enumerate(self._index.items["url"].to_pylist())
        names = [(path[-1], row) for row, path in enumerate(self._paths)]
        names += [(url.rpartition("/")[2], row) for row, url in urls if url]
        return _rows_by((name.casefold(), row) for name, row in names)

    @cached_property
    def _by_stem(self) -> dict[str, list[int]]:
        return _rows_by((_stem(name), row) for name, rows in self._by_name.items() for row in rows)

    @cached_property
    def _by_number(self) -> dict[str, list[int]]:
        """YOLO writes a stem of digits as a number, without its zeros."""
        return _rows_by(
            (stem.lstrip("0") or "0", row)
            for stem, rows in self._by_stem.items()
            if stem.isdecimal()
            for row in rows
        )

    @cached_property
    def _by_flat_path(self) -> dict[str, list[int]]:
        """For a/1.jpg beside b/1.jpg, Ultralytics writes a_1.txt and b_1.txt."""
        return _rows_by(
            (_stem("_".join(path[start:])).casefold(), row)
            for row, path in enumerate(self._paths)
            for start in range(len(path) - 1)
        )


def _report_unknown(index: Index, results: Results, reading: ImageReading) -> None:
    if not (count := np.count_nonzero(reading.items[results.images] < 0)):
        return
    unknown = [
        str(key.file_name or key.id)[:60]
        for key, item in zip(results.image_keys, reading.items.tolist(), strict=True)
        if item < 0
    ]
    own_id, own_name = (index.items[name][0].as_py() for name in ("source_id", "file_name"))
    message = (
        f"{counted(int(count), 'prediction')} of {len(results):,} left out: no single image has "
        f"that ID or file name ({some_of(unknown)}). Check that these results are for this "
        f"dataset, whose first image is {own_name}, with the ID {own_id}."
    )
    results.findings.append(Finding("prediction-on-unknown-image", "error", message))

"""A model's predictions on a dataset, and what became of each."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..errors import NotFoundError
from ..geometry.masks import MaskReading, read_mask
from .cache import digest
from .files import change_stamp
from .index import Index, measure_boxes
from .records import decode_any
from .splits import Finding, Rows

FALSE_POSITIVES = ("wrong-class", "poor-fit", "duplicate", "background")
OUTCOMES = ("true-positive", *FALSE_POSITIVES, "ignored")
TRUE_POSITIVE, WRONG_CLASS, POOR_FIT, DUPLICATE, BACKGROUND, IGNORED = range(len(OUTCOMES))
UNDER_SCORE = -1


@dataclass(frozen=True, eq=False)
class Predictions:
    """One row per prediction: by item, then by falling score, then in the file's order."""

    index: Index
    path: Path
    name: str
    version: str
    key: str  # a hash of the file's content, by which links name it
    covered: NDArray[np.bool_]  # the items of the splits that the file is about
    numbers: Rows  # places in the file, from 0, which serve as IDs
    items: Rows
    categories: Rows
    scores: NDArray[np.float64]
    boxes_xywh: NDArray[np.float64]
    areas: NDArray[np.float64]
    segmentations: Sequence[msgspec.Raw]  # by number; empty where there is none
    findings: Sequence[Finding]
    is_dropped: bool = False  # the file was dropped on the page, so it is a copy that never changes

    def __len__(self) -> int:
        return len(self.items)

    def __bool__(self) -> bool:
        """An empty results file is still one."""
        return True

    @property
    def has_changed(self) -> bool:
        """Whether the files are no longer as they were read. Raises `OSError` if one is gone."""
        return not self.is_dropped and results_version(self.index, self.path) != self.version

    @cached_property
    def has_masks(self) -> bool:
        return any(len(raw) > len("null") for raw in self.segmentations)

    @cached_property
    def only_masks(self) -> bool:
        """Whether the file gives masks without boxes, so that the boxes come from the masks."""
        return self.has_masks and bool(
            (self.areas != abs(self.boxes_xywh[:, 2:].prod(axis=1))).any()
        )

    def of_item(self, item: int) -> Rows:
        """Return the rows of one item's predictions."""
        return np.arange(*np.searchsorted(self.items, [item, item + 1]))

    def row(self, number: int, item: int) -> int:
        """Return the row of an item's prediction, by its number in the file."""
        rows = self.of_item(item)
        matching = rows[self.numbers[rows] == number]
        if not len(matching):
            raise NotFoundError(f"Image {self.index.item_id(item)} has no prediction {number}.")
        return int(matching[0])

    def measured(self, key: str) -> NDArray[np.float64]:
        """Return for each prediction what one of `BOX_RANGES` tests; see `measure_boxes`."""
        return measure_boxes(key, self.boxes_xywh, self.areas, self.index.sizes_wh, self.items)

    def read_mask(self, row: int) -> MaskReading:
        size_wh = self.index.size_wh(int(self.items[row]))
        return read_segmentation(self.segmentations[self.numbers[row]], size_wh)


def results_version(index: Index, path: Path) -> str:
    """Return a text that changes when the dataset or the results file does."""
    return digest(index.version, path, *change_stamp(path.stat()))


def read_segmentation(raw: msgspec.Raw, size_wh: tuple[int, int]) -> MaskReading:
    """Read a prediction's `segmentation`, which is empty if it has none."""
    return read_mask(decode_any(raw) if raw else None, size_wh[1], size_wh[0])


@dataclass(frozen=True, eq=False)
class Judged:
    """Predictions matched to objects at one IoU. Those under the chosen score do not count."""

    predictions: Predictions
    outcomes: Rows  # places in OUTCOMES, or UNDER_SCORE
    partners: Rows  # the object that each outcome is about, or -1
    ious: NDArray[np.float64]  # with that object
    found: NDArray[np.bool_]  # for each object
    missed: NDArray[np.bool_]  # a crowd is neither, nor is an object outside `covered`

    @cached_property
    def false(self) -> NDArray[np.bool_]:
        """For each prediction, whether it is a false positive of any kind."""
        return np.asarray((self.outcomes > TRUE_POSITIVE) & (self.outcomes < IGNORED))

    def objects_that_are(self, outcomes: Collection[str]) -> NDArray[np.bool_]:
        """Flag the objects that are `true-positive` or `missed`, where `outcomes` has that word."""
        return self.found & ("true-positive" in outcomes) | self.missed & ("missed" in outcomes)

    def predictions_that_are(self, outcomes: Collection[str]) -> NDArray[np.bool_]:
        """Flag the predictions that have one of the outcomes."""
        wanted = np.array([*(name in outcomes for name in OUTCOMES), False])
        return wanted[self.outcomes]  # UNDER_SCORE is -1, and so takes the last

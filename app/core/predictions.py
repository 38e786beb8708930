"""A model's predictions on a dataset, and what became of each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..errors import NotFoundError
from ..geometry.masks import MaskReading, flat_numbers, read_mask
from ..geometry.rotated import outlines
from ..storage.cache import digest
from ..storage.files import change_stamp
from .index import Index, measure_boxes
from .records import decode_any
from .splits import Finding, Rows

FALSE_POSITIVES = ("wrong-class", "poor-fit", "duplicate", "background")
OUTCOMES = ("true-positive", *FALSE_POSITIVES, "ignored")
TRUE_POSITIVE, WRONG_CLASS, POOR_FIT, DUPLICATE, BACKGROUND, IGNORED = range(len(OUTCOMES))
UNDER_SCORE = -1
# The outcomes beside a baseline, each with the outcome that it is a part of.
CHANGES = {"fixed": "true-positive", "broken": "missed", "new-false-positive": "false-positive"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """What one model made of a dataset. A subclass holds the results themselves."""

    index: Index
    path: Path  # the file or folder that was given
    sources: Sequence[Path]  # the files that were read, and their folders
    name: str  # the user's name for it, or else its file's
    version: str
    key: str  # a hash of the files' content and of `classes`, by which links name them
    classes: str | None  # the convention of the class numbers, if the user gave it
    reading: str  # a line that says how images and categories were told
    covered: NDArray[np.bool_]  # the items of the splits that the file is about
    findings: Sequence[Finding]
    is_dropped: bool = False  # the file was dropped on the page, so it is a copy that never changes
    from_model: bool = False  # `path` is a model that was run here, so these never change either

    def __len__(self) -> int:
        """Count the predictions."""
        raise NotImplementedError

    def __bool__(self) -> bool:
        """An empty results file is still one."""
        return True

    def after_edits(self, index: Index) -> Self:
        """Return a run on the source for the rows of an edited index."""
        assert index.origin
        version = digest(self.version, index.version)
        return replace(self, index=index, version=version, covered=self.covered[index.origin.items])

    def is_comparable(self, other: "Run") -> bool:
        """Whether two runs are for some of the same images."""
        return bool((self.covered & other.covered).any())

    @property
    def may_change(self) -> bool:
        return not (self.is_dropped or self.from_model)

    @property
    def has_changed(self) -> bool:
        """Whether the files are no longer as they were read. Raises `OSError` if one is gone."""
        return self.may_change and (
            results_version(self.index, self.sources, self.classes) != self.version
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictions(Run):
    """One row per prediction: by item, then by falling score, then in the file's order."""

    has_scores: bool  # if not, every score is 1
    numbers: Rows  # positions in the file, from 0, which serve as IDs
    items: Rows
    categories: Rows
    scores: NDArray[np.float64]
    boxes_xywh: NDArray[np.float64]
    areas: NDArray[np.float64]
    segmentations: Mapping[int, msgspec.Raw]  # by number, for those that have one
    keypoints: Mapping[int, msgspec.Raw] = field(default_factory=dict)  # likewise
    only_keypoints: bool = False  # the file has no boxes, so they come from the keypoints
    corners: NDArray[np.float64] | None = None  # as the index has them

    @property
    def nbytes(self) -> int:
        return (64 if self.corners is None else 128) * len(self) + sum(
            map(len, [*self.segmentations.values(), *self.keypoints.values()])
        )

    def __len__(self) -> int:
        return len(self.items)

    def after_edits(self, index: Index) -> Self:
        assert index.origin
        items = index.origin.new_items[self.items]
        categories = index.origin.new_categories[self.categories]
        kept = (items >= 0) & (categories >= 0)
        rows = slice(None) if kept.all() else kept  # a slice copies nothing
        return replace(
            super().after_edits(index),
            numbers=self.numbers[rows],
            items=items[rows],
            categories=categories[rows],
            scores=self.scores[rows],
            boxes_xywh=self.boxes_xywh[rows],
            areas=self.areas[rows],
            corners=None if self.corners is None else self.corners[rows],
        )

    @property
    def has_masks(self) -> bool:
        return bool(self.segmentations)

    @cached_property
    def ranks(self) -> Rows:
        """For each prediction, its rank by falling score among those of its image and category."""
        groups = self.items.astype(np.int64) * len(self.index.categories) + self.categories
        order = np.argsort(groups, kind="stable")
        groups = groups[order]
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order)) - np.searchsorted(groups, groups)
        return ranks

    @cached_property
    def only_masks(self) -> bool:
        """Whether the file gives masks without boxes, so that the boxes come from the masks."""
        return (
            self.has_masks
            and self.corners is None
            and bool((self.areas != abs(self.boxes_xywh[:, 2:].prod(axis=1))).any())
        )

    def of_item(self, item: int) -> Rows:
        """Return the rows of one item's predictions."""
        return np.arange(*self.items.searchsorted(np.array([item, item + 1], self.items.dtype)))

    def row(self, number: int, item: int) -> int:
        """Return the row of an item's prediction, by its number in the file."""
        rows = self.of_item(item)
        matching = rows[self.numbers[rows] == number]
        if not len(matching):
            raise NotFoundError(f"Image {self.index.item_id(item)} has no prediction {number}.")
        return int(matching[0])

    def measured(self, key: str) -> NDArray[np.float64]:
        """Return for each prediction the value of a field about boxes; see `measure_boxes`."""
        sizes_wh = self.index.sizes_wh
        return measure_boxes(key, self.boxes_xywh, self.areas, sizes_wh, self.items, self.corners)

    def outlines(self, rows: Rows) -> NDArray[np.float64]:
        """Return the (N, 4, 2) corners of some predictions' boxes, be they rotated or upright."""
        return outlines(self.boxes_xywh[rows], None if self.corners is None else self.corners[rows])

    def read_mask(self, row: int) -> MaskReading:
        size_wh = self.index.size_wh(int(self.items[row]))
        return read_segmentation(self.segmentations.get(int(self.numbers[row])), size_wh)

    def read_points(self, row: int) -> NDArray[np.float64] | None:
        return read_points(self.keypoints.get(int(self.numbers[row])))


def results_version(index: Index, sources: Sequence[Path], classes: str | None) -> str:
    """Return a text that changes when the dataset or one of the results' files does."""
    return digest(index.version, classes, *((path, change_stamp(path.stat())) for path in sources))


def read_segmentation(raw: msgspec.Raw | None, size_wh: tuple[int, int]) -> MaskReading:
    """Read a prediction's `segmentation`, if it has one."""
    return read_mask(decode_any(raw) if raw else None, size_wh[1], size_wh[0])


def read_points(raw: msgspec.Raw | None) -> NDArray[np.float64] | None:
    """Return a prediction's `keypoints` as (K, 2) x and y, if they are valid."""
    numbers = flat_numbers(decode_any(raw)) if raw else None
    if numbers is None or not len(numbers) or len(numbers) % 3:
        return None
    return numbers.reshape(-1, 3)[:, :2]


@dataclass(frozen=True, eq=False)
class Matches:
    """Predictions matched to objects at one IoU. Those under the chosen score do not count."""

    predictions: Predictions
    outcomes: Rows  # indices into OUTCOMES, or UNDER_SCORE
    matched_objects: Rows  # the object that each outcome is about, or -1
    ious: NDArray[np.float64]  # with that object
    found: NDArray[np.bool_]  # for each object
    missed: NDArray[np.bool_]  # an ignored object is neither, nor is one outside `covered`

    @property
    def nbytes(self) -> int:
        return 14 * len(self.outcomes) + 2 * len(self.found)

    @cached_property
    def false(self) -> NDArray[np.bool_]:
        """For each prediction, whether it is a false positive of any kind."""
        return np.asarray((self.outcomes > TRUE_POSITIVE) & (self.outcomes < IGNORED))

    def objects_that_are(self, outcomes: Collection[str]) -> NDArray[np.bool_]:
        """Return the objects that are `true-positive` or `missed`, as `outcomes` asks."""
        return self.found & ("true-positive" in outcomes) | self.missed & ("missed" in outcomes)

    def predictions_that_are(self, outcomes: Collection[str]) -> NDArray[np.bool_]:
        """Return the predictions that have one of the outcomes."""
        wanted = np.array([*(name in outcomes for name in OUTCOMES), False])
        return wanted[self.outcomes]  # UNDER_SCORE is -1, and so takes the last

"""Which category each result means: by name, or by the known convention that the evidence supports.

Only these conventions are tried. A model that confuses its classes is never given a better order.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import pyarrow.compute as pc

from ...core.index import Index
from ...core.splits import Finding, RowMask, Rows
from ...errors import DatasetError, suggest
from ...formats.naming import plain_name
from ...formats.voc.class_lists import pascal_indices
from ...words import counted, some_of
from .evidence import find_fits, is_decisive
from .images import BY_STEM, ImageReading
from .parsing import Results

CONVENTIONS = {
    "names": "category names",
    "ids": "the dataset's category IDs",
    "from-0": "class indices from 0",
    "from-1": "class indices from 1",
    "sorted-from-0": "indices from 0, in the order of the category IDs",
    "sorted-from-1": "indices from 1, in the order of the category IDs",
    "ids-minus-1": "the category IDs minus 1",
    "voc-from-0": "indices of Pascal VOC's 20 classes, from 0",
    "voc-from-1": "indices of Pascal VOC's 20 classes, from 1",
    "coco-ids": "COCO's category IDs, from 1 to 90",
    "coco-indices": "indices of COCO's 80 classes",
}
_COCO_IDS = [k for k in range(1, 91) if k not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_STRAY_SHARE = 0.01  # of the predictions may be left out by a convention that still fits
_FITTING_IOU = 0.5
_CONVINCING = 0.75  # the accuracy that it takes to go against what the numbers say


class ClassTieError(DatasetError):
    """Two conventions fit equally. `choices` says, by its name, how each reads the numbers."""

    cause = (
        "its class numbers can be read in more than one way, and its boxes do not tell which is "
        "meant."
    )
    choices: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class ClassReading:
    """One way to join the results to the dataset's categories."""

    convention: str
    categories: Rows  # for each of the results' `class_keys`, or -1
    left_out: int  # predictions
    example: str  # such as "1 is cat"

    def __str__(self) -> str:
        return CONVENTIONS[self.convention] + (self.example and f" ({self.example})")


def check_convention(convention: str | None) -> None:
    """Refuse a value of `--classes` that names no convention."""
    if convention not in (None, *CONVENTIONS):
        choices = suggest(str(convention), list(CONVENTIONS))
        raise DatasetError(f"classes={convention} is not understood. {choices}")


def join_classes(
    index: Index, results: Results, images: ImageReading, convention: str | None
) -> ClassReading:
    """Read the classes by the given convention, or else by the one that the evidence supports.

    Raises:
        ClassTieError: Two conventions fit equally.
    """
    counts = np.bincount(
        results.classes[images.items[results.images] >= 0], None, len(results.class_keys)
    )
    readings = _readings(index, results, counts)
    chosen = readings[convention] if convention else _by_name(results, readings)
    if (not chosen or chosen.convention != "names") and _ids_clash(index):
        raise DatasetError(
            "the dataset's splits give one category ID to different names, so its categories are "
            "uncertain. Open only the split that it is for."
        )
    chosen = chosen or _by_number(index, results, images, readings, int(counts.sum()))
    if chosen.left_out:
        unknown = [
            str(key.name if chosen.convention == "names" and key.name else key.id)[:60]
            for key, row, used in zip(results.class_keys, chosen.categories, counts, strict=True)
            if row < 0 and used
        ]
        message = (
            f"{counted(chosen.left_out, 'prediction')} of {len(results):,} left out: the dataset "
            f"has no such category ({some_of(unknown)}). Check that the model has its classes."
        )
        results.findings.append(Finding("prediction-of-unknown-category", "error", message))
    return chosen


def _ids_clash(index: Index) -> bool:
    return bool(pc.index(index.findings["code"], "category-ids-differ").as_py() >= 0)


def _readings(index: Index, results: Results, counts: Rows) -> dict[str, ClassReading]:
    """Read the classes by every convention. `counts` has the predictions of each `class_keys`."""
    keys = list(results.class_keys)
    names = _rows_by_name(index)

    def named(name: object) -> int:
        spellings = (str(name), _folded(str(name))) if isinstance(name, str) else ()
        return next((names[own] for own in spellings if own in names), -1)

    by_name = [named(key.name or key.id) for key in keys]
    readings = {"names": _reading("names", by_name, counts, "")}
    for convention, numbers in _numberings(index).items():
        rows = {str(number): row for row, number in reversed(list(enumerate(numbers)))}
        rows.pop("None", None)
        own = [rows.get(str(key.id), -1) for key in keys]
        known = (k for k in np.argsort(-counts, kind="stable").tolist() if own[k] >= 0)
        examples = ((keys[k].id, index.category_names[own[k]]) for k in known)
        example = next((f"{key} is {name}" for key, name in examples if str(key) != name), "")
        readings[convention] = _reading(convention, own, counts, example)
    return readings


def _reading(convention: str, rows: list[int], counts: Rows, example: str) -> ClassReading:
    categories = np.array(rows, np.int32)
    return ClassReading(convention, categories, int(counts[categories < 0].sum()), example)


def _folded(name: str) -> str:
    return re.sub(r"[-_\s]+", " ", plain_name(name)).casefold()


def _rows_by_name(index: Index) -> dict[str, int]:
    """Each category's row by its name, and by that name in any case where that is unique."""
    folded: dict[str, int] = {}
    for row, name in enumerate(map(_folded, index.category_names)):
        folded[name] = -1 if name in folded else row
    return folded | {name: row for row, name in enumerate(index.category_names)}


def _numberings(index: Index) -> dict[str, list[int | str | None]]:
    """For each convention of numbers, what a model would write for each category."""
    ids = index.categories["id"].to_pylist()
    numbers = [int(own) if re.fullmatch(r"-?[0-9]{1,18}", own) else None for own in ids]
    # A YOLO dataset's IDs are its class indices, even where it uses only some.
    listed = numbers if index.format == "yolo" else list(range(len(ids)))
    by_id = listed
    if index.format != "yolo" and None not in numbers:
        by_id = np.argsort(np.argsort(np.array(numbers), kind="stable")).tolist()
    if index.categories["class_index"].null_count < len(ids):  # VOC's own list; IDs are names
        listed = index.categories["class_index"].to_pylist()
    pascal = _pascal(index) or [None] * len(ids)
    coco_ids: dict[int | None, int] = dict(enumerate(_COCO_IDS))
    coco_indices: dict[int | None, int] = dict(zip(_COCO_IDS, count()))

    def shifted(own: Sequence[int | None], step: int) -> list[int | str | None]:
        return [None if number is None else number + step for number in own]

    return {
        "ids": ids,
        "from-0": shifted(listed, 0),
        "from-1": shifted(listed, 1),
        "sorted-from-0": shifted(by_id, 0),
        "sorted-from-1": shifted(by_id, 1),
        "ids-minus-1": shifted(numbers, -1),
        "voc-from-0": shifted(pascal, 0),
        "voc-from-1": shifted(pascal, 1),
        "coco-ids": [coco_ids.get(number) for number in listed],
        "coco-indices": [coco_indices.get(number) for number in numbers],
    }


def _pascal(index: Index) -> Sequence[int | None] | None:
    return pascal_indices(index.category_names) if index.format == "voc" else None


def _by_name(results: Results, readings: Mapping[str, ClassReading]) -> ClassReading | None:
    """Names decide, if the dataset has any of them. IDs that agree with those may know more."""
    names, ids = readings["names"], readings["ids"]
    # Without a mapping, SAHI gives each class its number as its name.
    are_numbers = all(str(key.name or key.id).isdecimal() for key in results.class_keys)
    if not (known := names.categories >= 0).any() or (are_numbers and names.left_out):
        return None
    agree = (ids.categories[known] == names.categories[known]).all()
    return ids if agree and names.left_out and not ids.left_out else names


def _possible(index: Index, results: Results, images: ImageReading) -> tuple[list[str], bool]:
    """List the conventions that can apply, and say whether the kind of file implies the first."""
    has_80 = len(index.categories) == len(_COCO_IDS)
    from_0 = ["from-0"]
    if index.format != "yolo":
        from_0 += ["sorted-from-0", "ids-minus-1", "coco-indices"]
    is_pascal = _pascal(index) is not None
    from_0 += ["voc-from-0"] * is_pascal
    # Without a list of its own, a VOC dataset's order of classes is only a guess.
    is_ordered = index.format != "voc" or not index.categories["class_index"].null_count
    if results.is_text:
        return from_0, is_ordered
    every = ["ids", *from_0, "from-1", "sorted-from-1"]
    every += ["voc-from-1"] * is_pascal + ["coco-ids"] * has_80
    # Every release of Ultralytics that writes the file's name counts a custom dataset from 1.
    is_ultralytics = all(
        key.file_name and key.file_name.rpartition(".")[0].lstrip("0") == str(key.id).lstrip("0")
        for key in results.image_keys
    )
    if is_ultralytics and index.format != "coco":
        return ["from-1", *every], is_ordered
    return every, index.format == "coco" and images.by != BY_STEM and not is_ultralytics


class _Votes:
    """The ground truth that results lie on, as votes for the readings of their classes."""

    def __init__(self, index: Index, results: Results, images: ImageReading) -> None:
        fits = find_fits(index, results, images.items, _FITTING_IOU)
        self._keys = results.classes[fits.results]
        self._truth = index.object_categories[fits.objects]
        # Each true class has the same weight in all. Otherwise a model that always gives one
        # number would seem to mean the commonest class.
        self._weights = 1 / np.bincount(self._truth)[self._truth]

    def _agreeing(self, own: ClassReading) -> RowMask:
        return np.asarray(own.categories[self._keys] == self._truth)

    def count(self, own: ClassReading) -> int:
        """The objects whose category the reading gives."""
        return int(self._agreeing(own).sum())

    def accuracy(self, own: ClassReading) -> float:
        """The mean over the true classes of the share that the reading gives."""
        return float(np.average(self._agreeing(own), None, self._weights)) if len(self._keys) else 0

    def differ(self, own: ClassReading, rival: ClassReading) -> bool:
        """Whether the two are right about different objects."""
        return bool((self._agreeing(own) != self._agreeing(rival)).any())

    def beats(self, own: ClassReading, rival: ClassReading) -> bool:
        """Whether it is clearly right more often, where the two differ."""
        differ = own.categories[self._keys] != rival.categories[self._keys]
        ours, theirs = (differ & self._agreeing(each) for each in (own, rival))
        in_every_class = self._weights[ours].sum() >= 2 * self._weights[theirs].sum()
        return in_every_class and is_decisive(int(ours.sum()), int(theirs.sum()), int(differ.sum()))


def _by_number(
    index: Index,
    results: Results,
    images: ImageReading,
    readings: Mapping[str, ClassReading],
    total: int,
) -> ClassReading:
    """Take the convention under which the numbers exist. Among several, the boxes decide."""
    conventions, first_is_usual = _possible(index, results, images)
    first = readings[conventions[0]]
    different: dict[bytes, ClassReading] = {}
    for own in map(readings.__getitem__, conventions):
        different.setdefault(own.categories.tobytes(), own)
    possible = [own for own in different.values() if own.left_out < total]
    if len(possible) < 2:
        return possible[0] if possible else first

    votes = _Votes(index, results, images)
    fitting = [own for own in possible if own.left_out <= _STRAY_SHARE * total]
    if first_is_usual and first not in fitting and votes.accuracy(first) >= _CONVINCING:
        return next((own for own in fitting if votes.beats(own, first)), first)
    # A model with more classes than the dataset fits no convention, and so needs more evidence.
    standing = fitting or [own for own in possible if own is first or votes.accuracy(own) > 0.5]
    if first_is_usual and first in fitting:
        rivals = [own for own in fitting if own is not first]
        if all(first.left_out <= own.left_out for own in rivals):
            standing = _against_usual(first, rivals, votes)
            if len(standing) > 1:
                raise _tie(index, results, standing)
    standing = [own for own in standing if not any(votes.beats(r, own) for r in standing)]
    if fitting and standing:
        fewest = min(own.left_out for own in standing)
        standing = [own for own in standing if own.left_out == fewest]
    if len(standing) == 1:
        return standing[0]
    if first_is_usual and first in standing and not any(map(votes.count, standing)):
        return first
    raise _tie(index, results, standing or possible)


def _against_usual(
    usual: ClassReading, rivals: list[ClassReading], votes: _Votes
) -> list[ClassReading]:
    """Return what stands where the numbers fit the convention that the kind of file implies.

    A bad model gains from a wrong reading by chance, so another must be right nearly everywhere.
    """
    convincing = [
        own for own in rivals if votes.beats(own, usual) and votes.accuracy(own) >= _CONVINCING
    ]
    if not convincing:
        as_good = (own for own in rivals if 0 < votes.count(own) == votes.count(usual))
        return [usual, *(own for own in as_good if votes.differ(own, usual))]
    best = max(convincing, key=votes.accuracy)
    # Valid IDs that are right in another order may as well be a model that swaps its classes.
    only_reorders = usual.convention == "ids" and set(best.categories) == set(usual.categories)
    return [usual, best] if only_reorders else [best]


def _tie(index: Index, results: Results, standing: list[ClassReading]) -> ClassTieError:
    table = np.array([own.categories for own in standing])
    key = int(np.argmax((table != table[0]).any(axis=0)))
    number = list(results.class_keys)[key].id
    names = [*index.category_names, "no category"]
    choices = {
        own.convention: f"{number} is {names[own.categories[key]]}: {CONVENTIONS[own.convention]}"
        for own in standing
    }
    options = " or ".join(f"--classes {name} ({said})" for name, said in choices.items())
    tie = ClassTieError(f"{ClassTieError.cause} Give {options}.")
    tie.choices = choices
    return tie

"""Which category each result means: by name, or by the known convention that the evidence supports.

Only these conventions are tried. A model that confuses its classes is never given a better order.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ...core.index import Index
from ...core.splits import Rows
from ...errors import DatasetError
from ...formats.naming import plain_name
from ...formats.voc.class_lists import pascal_indices
from ...words import some_of
from .images import BY_STEM, ImageReading, is_decisive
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
COCO_IDS = [k for k in range(1, 91) if k not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]
_STRAY_SHARE = 0.01  # of the predictions may be left out by a convention that still fits
_VOTING_IOU = 0.5
_CONVINCING = 0.75  # the accuracy that it takes to go against what the numbers say


class ClassTieError(DatasetError):
    """Two conventions fit equally. `choices` says, by its name, how each reads the numbers."""

    cause = (
        "its class numbers can be read in more than one way, and its boxes do not tell which is "
        "meant."
    )
    choices: Mapping[str, str]


def join_classes(
    index: Index, results: Results, images: ImageReading, convention: str | None
) -> tuple[Rows, str]:
    """Read the classes by the given convention, or else by the one that the evidence supports.

    Returns:
        Each result's category, or -1; and the convention in words, with an example.

    Raises:
        ClassTieError: Two conventions fit equally.
    """
    readings = _Readings(index, results, images)
    convention = convention or readings.by_name()
    ids_clash = pc.index(index.findings["code"], "category-ids-differ").as_py() >= 0
    if convention != "names" and ids_clash:
        raise DatasetError(
            "the dataset's splits give one category ID to different names, so its categories are "
            "uncertain. Open only the split that it is for."
        )
    convention = convention or readings.by_number()
    keys, rows, counts = results.class_keys, readings.categories[convention], readings.counts
    if left_out := readings.left_out[convention]:
        unknown = (keys[k] for k in np.flatnonzero((rows < 0) & (counts > 0)))
        names = [str((convention == "names" and key.name) or key.id)[:60] for key in unknown]
        reason = f"the dataset has no such category ({some_of(names)})."
        reason += " Check that the model has its classes."
        results.report_left_out("prediction-of-unknown-category", left_out, reason)
    known = (k for k in np.argsort(-counts, kind="stable") if rows[k] >= 0)
    examples = ((str(keys[k].id), index.category_names[rows[k]]) for k in known)
    example = next((f" ({number} is {name})" for number, name in examples if number != name), "")
    return rows[results.classes], CONVENTIONS[convention] + (
        "" if convention == "names" else example
    )


class _Readings:
    """The results' classes as each convention reads them. A convention goes by its name."""

    def __init__(self, index: Index, results: Results, images: ImageReading) -> None:
        self._index, self._results, self._images = index, results, images
        keys, has_image = results.class_keys, images.items[results.images] >= 0
        # For each of `class_keys`: its predictions, and by convention its category or -1.
        self.counts = np.bincount(results.classes[has_image], minlength=len(keys))
        self.categories = {"names": find_names(index, [key.name or key.id for key in keys])}
        for name, numbers in numberings(index).items():
            rows = {str(own): row for row, own in [*enumerate(numbers)][::-1] if own is not None}
            self.categories[name] = np.array([rows.get(str(key.id), -1) for key in keys], np.int32)
        self.left_out = {
            name: int(self.counts[rows < 0].sum()) for name, rows in self.categories.items()
        }

    def by_name(self) -> str | None:
        """Names decide, if the dataset has any of them. IDs that agree with those may know more."""
        names, ids, left_out = self.categories["names"], self.categories["ids"], self.left_out
        # Without a mapping, SAHI gives each class its number as its name.
        are_numbers = all(str(key.name or key.id).isdecimal() for key in self._results.class_keys)
        if not (known := names >= 0).any() or (are_numbers and left_out["names"]):
            return None
        agree = (ids[known] == names[known]).all()
        return "ids" if agree and left_out["names"] and not left_out["ids"] else "names"

    def by_number(self) -> str:
        """Take the convention under which the numbers exist. Among several, the boxes decide."""
        (first, *others), first_is_usual = self._possible()
        left_out, total = self.left_out, self.counts.sum()
        different: dict[bytes, str] = {}
        for name in (first, *others):
            different.setdefault(self.categories[name].tobytes(), name)
        possible = [name for name in different.values() if left_out[name] < total]
        if len(possible) < 2:
            return possible[0] if possible else first

        self._count_votes(possible if first in possible else [first, *possible])
        accuracy, beats = self._accuracy, self._beats
        fitting = [name for name in possible if left_out[name] <= _STRAY_SHARE * total]
        if first_is_usual and first not in fitting and accuracy[first] >= _CONVINCING:
            return next((name for name in fitting if beats(name, first)), first)
        if first_is_usual and first in fitting and first == min(fitting, key=left_out.__getitem__):
            return self._against_usual(first, fitting[1:])
        # A model with more classes than the dataset fits no convention, and so needs more evidence.
        standing = fitting or [name for name in possible if name == first or accuracy[name] > 0.5]
        standing = [name for name in standing if not any(beats(rival, name) for rival in standing)]
        fewest = min((left_out[name] for name in standing), default=0)
        standing = [name for name in standing if left_out[name] == fewest or not fitting]
        if first_is_usual and first in standing and not any(accuracy[name] for name in standing):
            return first
        return self._only(standing or possible)

    def _possible(self) -> tuple[list[str], bool]:
        """List those that can apply, and say whether the kind of file implies the first."""
        index, results = self._index, self._results
        is_pascal = index.format == "voc" and pascal_indices(index.category_names) is not None
        from_0 = ["from-0"]
        if index.format != "yolo":
            from_0 += ["sorted-from-0", "ids-minus-1", "coco-indices"] + ["voc-from-0"] * is_pascal
        # Without a list of its own, a VOC dataset's order of classes is only a guess.
        is_ordered = index.format != "voc" or not index.categories["class_index"].null_count
        if results.is_text:
            return from_0, is_ordered
        every = ["ids", *from_0, "from-1", "sorted-from-1"] + ["voc-from-1"] * is_pascal
        every += ["coco-ids"] * (len(index.categories) == len(COCO_IDS))
        # Every release of Ultralytics that writes the file's name counts a custom dataset from 1.
        is_ultralytics = all(
            key.name and key.name.rpartition(".")[0].lstrip("0") == str(key.id).lstrip("0")
            for key in results.image_keys
        )
        if is_ultralytics and index.format != "coco":
            return ["from-1", *every], is_ordered
        return every, index.format == "coco" and self._images.by != BY_STEM and not is_ultralytics

    def _count_votes(self, conventions: list[str]) -> None:
        """Each object that a result lies on votes for the conventions that give its category."""
        objects, rows, _ = self._images.hits(self._index, self._results, _VOTING_IOU)
        truth, keys = self._index.object_categories[objects], self._results.classes[rows]
        # Each true class has the same weight in all. Otherwise a model that always gives one
        # number would seem to mean the commonest class.
        self._weights = weights = 1 / np.bincount(truth)[truth]
        self._guesses = {name: self.categories[name][keys] for name in conventions}
        self._votes = {name: own == truth for name, own in self._guesses.items()}
        self._accuracy = {
            name: np.average(own, None, weights) if objects else 0
            for name, own in self._votes.items()
        }

    def _beats(self, name: str, rival: str) -> bool:
        """Whether a convention is clearly right more often than another, where the two differ."""
        differ = self._guesses[name] != self._guesses[rival]
        ours, theirs = differ & self._votes[name], differ & self._votes[rival]
        in_every_class = self._weights[ours].sum() >= 2 * self._weights[theirs].sum()
        return in_every_class and is_decisive(int(ours.sum()), int(theirs.sum()), int(differ.sum()))

    def _against_usual(self, usual: str, rivals: list[str]) -> str:
        """Decide where the numbers fit the convention that the kind of file implies.

        A bad model gains from a wrong reading by chance, so another must be nearly always right.
        """
        votes, accuracy = self._votes, self._accuracy
        convincing = [n for n in rivals if self._beats(n, usual) and accuracy[n] >= _CONVINCING]
        if not convincing:
            as_good = (name for name in rivals if 0 < votes[name].sum() == votes[usual].sum())
            return self._only([usual, *(n for n in as_good if (votes[n] != votes[usual]).any())])
        best = max(convincing, key=accuracy.__getitem__)
        # Valid IDs that are right in another order may as well be a model that swaps its classes.
        only_reorders = usual == "ids" and set(self.categories[best]) == set(self.categories[usual])
        return self._only([usual, best]) if only_reorders else best

    def _only(self, conventions: list[str]) -> str:
        """Return the one convention, or raise a `ClassTieError` that shows where several differ."""
        if len(conventions) == 1:
            return conventions[0]
        table = np.array([self.categories[name] for name in conventions])
        key = int(np.argmax((table != table[0]).any(axis=0)))
        number = self._results.class_keys[key].id
        names = [*self._index.category_names, "no category"]
        choices = {
            name: f"{number} is {names[self.categories[name][key]]}: {CONVENTIONS[name]}"
            for name in conventions
        }
        options = " or ".join(f"--classes {name} ({said})" for name, said in choices.items())
        tie = ClassTieError(f"{ClassTieError.cause} Give {options}.")
        tie.choices = choices
        raise tie


def find_names(index: Index, names: list[Any]) -> Rows:
    """Return each name's category, or -1. Any letter case will do, where that is unique."""

    def folded(name: str) -> str:
        return re.sub(r"[-_\s]+", " ", plain_name(name)).casefold()

    rows: dict[str, int] = {}
    for row, name in enumerate(map(folded, index.category_names)):
        rows[name] = -1 if name in rows else row
    rows |= {name: row for row, name in enumerate(index.category_names)}
    found = (rows.get(n, rows.get(folded(n), -1)) if isinstance(n, str) else -1 for n in names)
    return np.fromiter(found, np.int32)


def numberings(index: Index) -> dict[str, Sequence[object]]:
    """For each convention of numbers, what a model would write for each category, or None."""
    ids = index.categories["id"].to_pylist()
    numbers = [int(own) if re.fullmatch(r"-?[0-9]{1,18}", own) else None for own in ids]
    # A YOLO dataset's IDs are its class indices, even where it uses only some.
    listed = by_id = numbers if index.format == "yolo" else list(range(len(ids)))
    if (regions := index.region_categories).any():  # which no model and no export numbers
        listed = by_id = np.where(regions, np.array(None), np.cumsum(~regions) - 1).tolist()
    elif index.format != "yolo" and None not in numbers:
        by_id = np.argsort(np.argsort(np.array(numbers), kind="stable")).tolist()
    if index.categories["class_index"].null_count < len(ids):  # VOC's own list; IDs are names
        listed = index.categories["class_index"].to_pylist()
    pascal = (index.format == "voc" and pascal_indices(index.category_names)) or []
    coco_ids: dict[Any, int] = dict(enumerate(COCO_IDS))
    known: dict[str, Sequence[object]] = {
        "ids": ids,
        "ids-minus-1": [None if own is None else own - 1 for own in numbers],
        "coco-ids": [coco_ids.get(own) for own in listed],
        "coco-indices": [COCO_IDS.index(own) if own in COCO_IDS else None for own in numbers],
    }
    for prefix, indices in (("", listed), ("sorted-", by_id), ("voc-", pascal)):
        known[f"{prefix}from-0"] = indices
        known[f"{prefix}from-1"] = [None if own is None else own + 1 for own in indices]
    return known

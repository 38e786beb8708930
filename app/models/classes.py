"""Which of a model's classes each category is: by name, or else by the number of classes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..anchors.grid import Indices
from ..core.index import Index
from ..errors import ModelError, suggest
from ..evaluation.results.classes import COCO_IDS, CONVENTIONS, find_names, numberings
from ..words import counted, some_of
from .detectors import Detector

_COCO_NAMES = (  # noqa: SIM905
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,"
    "backpack,umbrella,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,"
    "baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,cup,fork,knife,spoon,bowl,"
    "banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,"
    "oven,toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
).split(",")
_COCO_BY_ID = dict(zip(COCO_IDS, _COCO_NAMES, strict=True))
_BY_COUNT = {
    80: ("coco-indices", _COCO_NAMES),
    91: ("coco-ids", [_COCO_BY_ID.get(number, "") for number in range(91)]),
}
_PLACEHOLDER = re.compile(r"(LABEL_|class_?)?[0-9]+")  # what exporters write for want of a name
_MOST_CLASSES = 1 << 20  # of an export that does not tell


@dataclass(frozen=True, eq=False)
class ClassMap:
    columns: Indices  # for each category, the model's class, or -1
    count: int  # of the model's classes
    reading: str  # a sentence on how they were told
    warnings: list[str]

    def of(self, index: Index) -> "ClassMap":
        """Return the map for a dataset's categories as they are, after any edits."""
        if not index.origin:
            return self
        return replace(self, columns=np.append(self.columns, -1)[index.origin.categories])

    def categories_of(self, columns: Indices) -> Indices:
        """Return the category of each of the model's classes that are given, or -1."""
        categories = np.full(self.count + 1, -1)
        known = np.flatnonzero(self.columns >= 0)
        categories[self.columns[known]] = known
        return np.asarray(categories[columns.clip(-1, self.count)])


def own_names(detector: Detector) -> list[str]:
    """Return a model's classes by name, for images that have no categories to join them to."""
    names, count = detector.layout.names, detector.layout.classes
    if not (names or count):
        raise ModelError(
            f"{detector.name}: it does not tell its classes, and the images have no labels to take "
            "them from. Give it names, or open a dataset with its categories."
        )
    uses = Counter(names := names or [""] * (count or 0))
    return [n if n and uses[n] == 1 else f"{n or 'class'} {k}" for k, n in enumerate(names)]


def join_classes(index: Index, detector: Detector, convention: str | None) -> ClassMap:
    """Map the classes by a convention of `--classes`, or else as the names or their number say."""
    if convention not in (None, *CONVENTIONS):
        choices = suggest(str(convention), list(CONVENTIONS))
        raise ModelError(f"classes={convention} is not understood. {choices}")
    names, count = detector.layout.names, detector.layout.classes
    if not detector.file:
        names = index.category_names if names is None else names
        count = len(names)
    if index.format == "images" and index.category_names == own_names(detector):
        columns = np.arange(len(index.categories))
        return ClassMap(columns, len(columns), "The categories are the model's classes.", [])
    if names is index.category_names:
        return ClassMap(np.arange(len(names)), len(names), "Classes are the categories.", [])
    if names and all(map(_PLACEHOLDER.fullmatch, names)) and -1 in _by_name(index, names):
        names = None
    if convention in (None, "names") and names:
        convention, columns = "names", _by_name(index, names)
    elif convention in ("coco-indices", "coco-ids") or not convention:
        convention, columns = _by_count(index, count, convention)
    else:
        columns = _by_number(index, convention, count)
    if not convention or columns.max(initial=-1) < 0:
        own = f"({some_of([name[:60] for name in names])})" if names else "without names"
        raise ModelError(
            f"{detector.name}: it has {f'{count:,} ' if count else ''}classes {own}, which do not "
            f"fit the dataset's {counted(len(columns), 'category')} "
            f"({some_of(index.category_names)}). Give a model that was trained on these, or say "
            "how it numbers them, with --classes from-0, ids or another convention."
        )
    warnings = []
    unknown = np.flatnonzero((columns < 0) & ~index.region_categories)
    if lacking := [index.category_names[row] for row in unknown]:
        warnings.append(
            f"It has no class for {some_of(lacking)}, so it misses all such objects. They are "
            "assigned as the class that it predicts there."
        )
    if names and convention == "names":
        # COCO's list of 91 has names that no annotation has ever had.
        unused = np.setdiff1d(COCO_IDS if len(names) == 91 else np.arange(len(names)), columns)
        if others := [names[k][:60] for k in unused if names[k] not in ("", "N/A")]:
            warnings.append(
                f"The dataset has no {some_of(others)}. Those predictions are left out."
            )
    first = int(np.argmax(columns >= 0))
    example = (
        "" if convention == "names" else f" ({columns[first]} is {index.category_names[first]})"
    )
    reading = f"Classes are read as {CONVENTIONS[convention]}{example}."
    return ClassMap(columns, count or int(columns.max()) + 1, reading, warnings)


def _by_name(index: Index, names: Sequence[str]) -> Indices:
    rows, columns = find_names(index, list(names)), np.full(len(index.categories), -1)
    known = np.flatnonzero(rows >= 0)[::-1]  # of two classes with one name, the first counts
    columns[rows[known]] = known
    return columns


def _by_number(index: Index, convention: str, count: int | None) -> Indices:
    numbers = numberings(index).get(convention) or [None] * len(index.categories)
    columns = np.array(
        [int(own) if re.fullmatch("[0-9]{1,9}", own) else -1 for own in map(str, numbers)]
    )
    return np.where(columns < (count or _MOST_CLASSES), columns, -1)


def _by_count(index: Index, count: int | None, given: str | None) -> tuple[str | None, Indices]:
    """Take COCO's classes, if it has that many, or else a numbering that needs just its classes."""
    for size, (convention, names) in _BY_COUNT.items():
        if given == convention or (not given and (count or 80) == size):
            columns = _by_name(index, names)
            # Where the export does not tell, only a dataset that is COCO's speaks for COCO's.
            is_coco = len(columns) == size or (columns == _by_number(index, convention, size)).all()
            if (columns >= 0).mean() > 0.5 and (count or given or is_coco):
                return convention, columns
    if given:
        return given, _by_number(index, given, count)
    for convention in ("voc-from-0", "sorted-from-0", "ids") if count else ("ids",):
        columns = _by_number(index, convention, None)
        # RF-DETR has a class more than the highest ID needs.
        spare = (count or columns.max() + 1) - columns.max() - 1
        if columns[~index.region_categories].min(initial=0) >= 0 and 0 <= spare <= (
            convention == "ids"
        ):
            return convention, columns
    return None, columns

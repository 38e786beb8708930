"""What the values in a dataset's masks stand for, as its legends and a sample of masks show."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from ...core.splits import Category
from ...errors import DatasetError
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.listing import Listing
from .legends import Class, legend_files, read_legend, voc_colour
from .pixels import COLOUR, DEEP_WHITE, WHITE, MaskFile, Runs, spelled
from .soft_edges import hardened, is_soft, true_values

BACKGROUND, VOID = 0, 1  # a category's number is above these
_FIRST = 2
_BACKGROUND = re.compile(r"_*(back[-_ ]?ground|bg)_*", re.I)
_VOID = re.compile(r"_*(void|ignored?|unlabell?ed)_*", re.I)
_ADD_LEGEND = "To name classes, add classes.txt with a line for each value from 0."
_SAMPLED, _MAX_TRIED = 32, 512
_LEAST_INSTANCES = 40  # no image has this many classes in a row
_LEAST_LEVEL = 20  # grey levels that were chosen to be seen are above this, and indices start below


@dataclass
class MaskClasses:
    """Turns a mask's values into *numbers*: `BACKGROUND`, `VOID`, or one for each category."""

    names: dict[int, str] = field(default_factory=dict)  # by value, in the legend's order
    legend: str = ""  # what gave the names
    by_colour: bool = False  # a palette's colours count, and not its indices
    known: set[int] = field(default_factory=set)  # values that are no noise
    void: set[int] = field(default_factory=set)  # unless they have a name
    is_binary: bool = False  # white is 1
    are_soft: bool = False  # most masks have soft edges
    are_instances: bool = False  # the values count objects, as those of cells do
    note: str = ""  # what was taken for granted

    def values(self, mask: MaskFile) -> tuple[Runs, bool]:
        """Return a mask's values, and whether it had soft edges."""
        runs = mask.in_colours() if self.by_colour else mask.runs
        if soft := is_soft(runs, mask.is_lossy or self.are_soft, self.known):
            runs = hardened(runs, self.known)
        return runs, soft

    def number(self, value: int) -> int:
        value = self._merged(value)
        if (name := self.names.get(value)) is None:
            if value in self.void or (self.legend and value >= COLOUR):
                return VOID
            return value + _FIRST if value else BACKGROUND
        if _BACKGROUND.fullmatch(name):
            return BACKGROUND
        return VOID if _VOID.fullmatch(name) else value + _FIRST

    def is_unlisted(self, value: int) -> bool:
        is_usual = not value or value in self.void
        return bool(self.legend) and not is_usual and self._merged(value) not in self.names

    def category(self, number: int) -> Category:
        value = number - _FIRST
        return Category(spelled(value), self.names.get(value, spelled(value)))

    def categories(self, used: set[int]) -> list[Category]:
        """Return the legend's categories, and then those of other numbers."""
        listed = [number for number in map(self.number, self.names) if number >= _FIRST]
        return list(map(self.category, dict.fromkeys([*listed, *sorted(used)])))

    def _merged(self, value: int) -> int:
        return 1 if self.is_binary and value in (WHITE, DEEP_WHITE) else value


def find_classes(listing: Listing, files: Sequence[str], usual: Sequence[Class]) -> MaskClasses:
    """Decide how to read masks. `usual` has their benchmark's classes, if they are of one."""
    masks = list(islice(_samples(listing.tree, files), _SAMPLED))
    legends = dict(_legends(listing)) or ({"the benchmark": usual} if usual else {})
    colours = {each.colour for own in legends.values() for each in own if each.colour is not None}
    by_colour = _goes_by_colour(masks, colours)
    sample = [(m.in_colours() if by_colour else m.runs, m.is_lossy) for m in masks]
    soft = [runs for runs, is_lossy in sample if is_soft(runs, is_lossy, colours)]
    hard = [runs for runs, _ in sample if not any(runs is each for each in soft)]
    are_soft = len(soft) > len(hard)
    soft, hard = ([*soft, *hard], []) if are_soft else (soft, hard)
    seen = [set(runs.distinct[0].tolist()) for runs in hard]
    known = set[int]().union(*seen)
    if soft:
        known = set(true_values(soft, known | colours))
        seen += [set(hardened(runs, known).distinct[0].tolist()) for runs in soft]
    used = set[int]().union(*seen) - {0}

    classes = MaskClasses(by_colour=by_colour, known=known | {0}, are_soft=are_soft)
    if not legends and _count_objects(seen):
        note = "The masks count from 1 in each image, so each value is read as one object."
        return MaskClasses({1: "object"}, are_instances=True, note=f"{note} {_ADD_LEGEND}")
    readings = {file: _names(legend, used) for file, legend in legends.items()}
    if readings:
        file = max(readings, key=lambda file: len(used & readings[file].keys()))
        classes.names, classes.legend = readings[file], file
    whites = {WHITE, DEEP_WHITE}
    is_two_valued = used <= {1, *whites} and all(len(own - {0}) < 2 for own in seen)
    classes.is_binary = is_two_valued and set(classes.names) <= {0, 1}
    if classes.is_binary:
        classes.names.setdefault(1, "foreground")
    elif classes.legend and used and used.isdisjoint(classes.names) and used - whites:
        message = f"{classes.legend} names none of the masks' values, so it is not used."
        listing.report("missing-names", f"{message} Correct it.", classes.legend)
        classes.names, classes.legend = {}, ""
    for file, names in readings.items() if classes.legend else ():
        if any(names[v] != classes.names.get(v, names[v]) for v in used & names.keys()):
            message = f"This gives other names than {classes.legend}, which is used. Keep one."
            listing.report("class-lists-differ", message, file)
    indices = [value for value in used - whites if value < COLOUR]
    has_indices = min(indices, default=WHITE) < _LEAST_LEVEL and max(indices) < WHITE
    classes.void = {DEEP_WHITE, voc_colour(WHITE), *([WHITE] * bool(has_indices or classes.legend))}
    classes.known |= colours & classes.names.keys()
    classes.note = _note(classes, legends.get(classes.legend, ()))
    return classes


def _count_objects(seen: Sequence[set[int]]) -> bool:
    is_dense = all(len(own) > 0.9 * max(own) for own in seen)
    return is_dense and any(len(own) > _LEAST_INSTANCES for own in seen)


def _note(classes: MaskClasses, legend: Sequence[Class]) -> str:
    if not legend:
        void = ", and 255 is void" if WHITE in classes.void else ""
        note = f"No legend names the classes. They go by their values: 0 is background{void}."
        return "" if classes.is_binary else f"{note} {_ADD_LEGEND}"
    first, numbers = legend[0], set(map(classes.number, classes.names))
    if len(legend) == 1 or first.number is not None or first.colour in classes.names:
        return ""
    if 0 not in classes.names:
        note = f"{classes.legend} is one short, so 0 is read as background and 1 as {first.name}."
        return f"{note} If the last value is void instead, add void to the end."
    if BACKGROUND in numbers or classes.number(0) == VOID or first.colour is not None:
        return ""
    return f"0 is read as {first.name}. If it is the background, begin {classes.legend} with that."


def _samples(tree: Tree, files: Sequence[str]) -> Iterator[MaskFile]:
    """Yield masks from all through the dataset. Blank ones tell little, and are left out."""
    step = len(files) // _SAMPLED + 1
    for file in islice(chain.from_iterable(files[k::step] for k in range(step)), _MAX_TRIED):
        with suppress(DatasetError):
            if (mask := MaskFile.read(tree, file)).runs.values.any() and not mask.is_photo:
                yield mask


def _legends(listing: Listing) -> Iterator[tuple[str, Sequence[Class]]]:
    for file in legend_files(listing.tree):
        try:
            yield listing.tree.relative(file), read_legend(listing.tree, Path(file))
        except DatasetError as error:
            listing.report("missing-names", f"{error} Until then, it names no class.", file)


def _goes_by_colour(masks: Sequence[MaskFile], listed: set[int]) -> bool:
    """An optimiser gives each file a palette of its own, whose indices mean nothing."""
    pairs = {pair for mask in masks for pair in mask.palette.items()}
    colours = {colour for _, colour in pairs}
    return (
        len(dict(pairs)) < len(pairs)
        or colours == {0, WHITE}
        or (len(colours) > 1 and colours - {0, voc_colour(WHITE)} <= listed)
        or any(mask.runs.values.max() >= COLOUR for mask in masks)
    )


def _names(legend: Sequence[Class], used: set[int]) -> dict[int, str]:
    """Return a legend's names by colour or by index, whichever fits more of the values in use."""
    by_colour = {each.colour: each.name for each in legend if each.colour is not None}
    if all(each.number is not None for each in legend):
        by_index = {each.number or 0: each.name for each in legend}
    else:
        # A list that leaves the background out shows it by being one short.
        is_short = len(legend) == 1 or max(used - {WHITE}, default=0) == len(legend)
        is_named = any(_BACKGROUND.fullmatch(c.name) or _VOID.fullmatch(c.name) for c in legend)
        by_index = dict(enumerate((each.name for each in legend), is_short and not is_named))
    fits_colours = len(used & by_colour.keys()) > len(used & by_index.keys())
    return by_colour if fits_colours else {int(k): by_index[k] for k in sorted(by_index)}

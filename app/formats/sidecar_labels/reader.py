"""Read a format whose categories go by name, given a function that parses one of its files."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from math import ceil, isnan
from typing import Any

from ...core.records import RecordWriter
from ...core.splits import MAX_SIDE, Category, Finding
from ...errors import DatasetError
from ...progress import Progress, tracked
from .builder import PLACEHOLDER_WH, SplitBuilder
from .folders import Tree, split_and_subfolders
from .labels import Label, Size, number
from .listing import Entry, Listing, stem_of

MAX_KEYPOINTS = 1000  # of a category
MAX_FINDINGS = 100  # about one image's records that are left out
_BATCH = 1024  # images that are measured together


@dataclass(slots=True)
class LabelledImage:
    """What a file says of one image."""

    name: str = ""  # as it is written: a path of any system, or a URL
    # Given the image's size, it yields the objects, and a finding for each record that is left out.
    labels: Callable[[Size], Iterable[Label | Finding]] = lambda size_wh: ()
    size_wh: Sequence[object] = ()  # as it is written. Without a usable one, the image is measured
    record: dict[str, Any] = field(default_factory=dict)  # its `attributes` become `attr.` fields
    tags: Sequence[str] = ()  # its classes as a whole
    split: str | None = None  # if the file itself gives one


def left_out(fault: str, line: int | None = None) -> Finding:
    """Return the finding for a record that cannot be read. `fault` has no full stop."""
    return Finding("bad-record", "error", f"{fault}. It is left out; correct it.", line=line)


class LabelReader(SplitBuilder):
    """Measures the images, adds their objects, and works out the categories and their keypoints.

    Args:
        parse: Reads an entry's label file. A `DatasetError` becomes that image's finding.
        declared: The categories that the format or its files list, in order. Others follow by name.
    """

    def __init__(
        self,
        parse: Callable[[Tree, Entry], LabelledImage],
        declared: Sequence[Category],
        listing: Listing,
        records: RecordWriter,
    ) -> None:
        super().__init__(listing, records)
        self._parse = parse
        self._declared = {each.name: each for each in reversed(declared)}
        self._order = list(dict.fromkeys(each.name for each in declared))
        self._keypoints: dict[str, dict[str, None]] = defaultdict(dict)  # names, by category
        self._keypoints |= {name: dict.fromkeys(c.keypoints) for name, c in self._declared.items()}
        self._posed: list[tuple[Label, Callable[[], None]]] = []
        self._tags: list[Sequence[str]] = []
        self._stems = Counter((e.splits[0], stem_of(e.image or e.file)) for e in listing.entries)

    def read(self, progress: Progress) -> Iterator[Category]:
        entries = iter(tracked(self.listing.entries, progress, "reading labels", every=256))
        while batch := [(entry, self._parsed(entry)) for entry in islice(entries, _BATCH)]:
            declared = [_declared_size(image) for _, image in batch]
            unsized = [entry for (entry, _), own in zip(batch, declared, strict=True) if not own]
            measured = iter(self.sizes(unsized))
            for (entry, image), own in zip(batch, declared, strict=True):
                self._add(entry, image, own or next(measured))
        for label, store in self._posed:
            points, names = label.keypoints or {}, self._keypoints[label.category]
            label.record["keypoints"] = [v for name in names for v in points.get(name, (0, 0, 0))]
            store()
        if not self.used_categories and all(len(tags) < 2 for tags in self._tags):
            self.label_items([next(iter(tags), None) for tags in self._tags])
        return self._categories()

    def _parsed(self, entry: Entry) -> LabelledImage:
        try:
            return self._parse(self.tree, entry) if entry.annotations else LabelledImage()
        except DatasetError as error:
            line = getattr(error, "line", None)
            finding = Finding("unreadable-file", "error", str(error), line=line)
            return LabelledImage(labels=lambda _: [finding])

    def _add(self, entry: Entry, image: LabelledImage, size_wh: Size | None) -> None:
        found = list(image.labels(size_wh or PLACEHOLDER_WH))
        labels = [each for each in found if isinstance(each, Label)]
        faults = [each for each in found if isinstance(each, Finding)]
        for label in labels:
            label.finish()
        if image.tags:
            image.record["attributes"] = {"tags": image.tags, **image.record.get("attributes", {})}
        name = image.name or f"{self.tree.relative(entry.file).rpartition('.')[0]}.jpg"
        stem = stem_of(shown := self.tree.relative(entry.image or name)) or shown
        if self._stems[entry.splits[0], stem] > 1:  # as with the frames of several videos
            stem = "/".join([*split_and_subfolders(shown)[1], stem])
        self.add_item(entry, stem, size_wh or _extent(labels), image.record, name)
        self._tags.append(image.tags)
        if labels and not size_wh:
            cause = "The image cannot be measured, so its objects are shown on a guessed size."
            self.report("missing-size", "warning", f"{cause} Add it, or give --images.")
        for fault in faults[:MAX_FINDINGS]:
            self.report(fault.code, fault.severity, fault.message, fault.line)
        if len(faults) > MAX_FINDINGS:
            message = f"In all, {len(faults):,} records are left out. Is this the right file?"
            self.report(faults[-1].code, "error", message)
        for label in labels:
            if self._has_keypoints(label):
                self._posed.append((label, self.add_object_later(label)))
            else:
                self.add_object(label, label.line)

    def _has_keypoints(self, label: Label) -> bool:
        """Add the names of an object's points to its category's."""
        if not label.keypoints:
            return False
        names = self._keypoints[label.category]
        if len(names.keys() | label.keypoints.keys()) > MAX_KEYPOINTS:
            fault = f"A category may have {MAX_KEYPOINTS:,} keypoints, so these are not drawn."
            label.report("invalid-keypoints", "error", f"{fault} Make each an object of its own.")
            return False
        names |= dict.fromkeys(label.keypoints)
        return True

    def _categories(self) -> Iterator[Category]:
        for name in (*self._order, *sorted(self.used_categories.keys() - self._declared.keys())):
            category = self._declared.get(name) or Category(name, name)
            yield replace(category, source_id=name, keypoints=tuple(self._keypoints[name]))


def _declared_size(image: LabelledImage) -> Size | None:
    sides = [round(side) for side in map(number, image.size_wh) if 1 <= side <= MAX_SIDE]
    return sides if len(sides) == 2 else None


def _extent(labels: Sequence[Label]) -> Size:
    """Return the size of a placeholder that holds all the boxes."""
    boxes = [label.box_xywh for label in labels if not isnan(label.box_xywh[0])]
    ends = (max([PLACEHOLDER_WH[k], *(box[k] + box[k + 2] for box in boxes)]) for k in (0, 1))
    return [min(ceil(end), MAX_SIDE) for end in ends]

"""Read VOC's XML files into splits."""

import re
from collections.abc import Sequence
from math import ceil, isnan

from ...core.records import RecordWriter
from ...core.splits import MAX_SIDE, Category, Split
from ...errors import DatasetError
from ...progress import Progress, no_progress, part_of
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.letter_case import folded
from ..naming import NO_SPLIT
from ..sidecar_labels.builder import PLACEHOLDER_WH, SplitBuilder, image_sizes
from ..sidecar_labels.listing import UNLISTED, Entry, Listing, base_name, stem_of
from .class_lists import class_indices
from .document import Document, VocObject, XmlError, fields, number_in, parse, read_object


def read_splits(listing: Listing, records: RecordWriter, progress: Progress) -> list[Split]:
    """Read every XML file of a listing, and then add the images that have none."""
    reader = _Reader(listing, SplitBuilder(listing, records))
    annotated = [entry for entry in listing.entries if entry.annotations]
    for done, entry in enumerate(annotated):
        if not done % 64:
            progress("reading XML", 0.9 * done / len(annotated))
        reader.read(entry)
    reader.add_the_rest(part_of(progress, "measuring images", 0.9, 0.1))
    names = sorted(reader.builder.category_ids)
    indices = class_indices(listing, names)
    _report_misnamed(listing)
    return reader.builder.splits([Category(n, n, class_index=indices.get(n)) for n in names])


def _report_misnamed(listing: Listing) -> None:
    """Add one warning for all the XML files that do not have their image's name."""
    pairs = [(e.annotations, e.image) for e in listing.entries if e.annotations and e.image]
    if odd := [
        (file, image) for file, image in pairs if base_name(file) != f"{stem_of(image)}.xml"
    ]:
        file, image = odd[0]
        message = (
            f"{base_name(file)} is read as the labels of {base_name(image)}, but a trainer looks "
            f"only for {stem_of(image)}.xml (files like this: {len(odd):,}). Rename them."
        )
        listing.report("misnamed-labels", message, file)


class _Reader:
    def __init__(self, listing: Listing, builder: SplitBuilder) -> None:
        self._listing, self.builder = listing, builder
        self._unannotated = {
            entry.file: entry for entry in listing.entries if not entry.annotations
        }
        self._unannotated_by_name: dict[str, list[str]] = {}
        for image in self._unannotated:
            self._unannotated_by_name.setdefault(folded(base_name(image)), []).append(image)

    def read(self, entry: Entry) -> None:
        name = self._listing.tree.relative(entry.file)
        try:
            document = parse(self._listing.tree.read(entry.file), name)
            if document.root.tag != "annotation":
                raise XmlError(name, "it does not begin with <annotation>. Move it away.", None)
        except DatasetError as error:
            line = error.line if isinstance(error, XmlError) else None
            if entry.image:
                self._add(entry, self._measure(entry) or PLACEHOLDER_WH, {})
                self.builder.report_item("unreadable-file", "error", str(error), line)
            else:
                self._listing.report("unreadable-file", str(error), entry.file, line, "error")
        else:
            self._add_document(entry, document)

    def add_the_rest(self, progress: Progress) -> None:
        """The images that have no XML."""
        entries, tree = list(self._unannotated.values()), self._listing.tree
        for entry, size in zip(entries, image_sizes(self._listing, entries, progress), strict=True):
            self._add(entry, size or PLACEHOLDER_WH, {})
            if entry.splits[0] not in ("test", UNLISTED, NO_SPLIT, tree.split_at(entry.file)):
                message = f"{entry.splits[0]} lists this image, but it has no XML file. Add one."
                self.builder.report_item("missing-labels", "warning", message)

    def _add_document(self, entry: Entry, document: Document) -> None:
        builder = self.builder
        header = fields(document.root)
        name = header.get("filename")
        written = base_name(name) if isinstance(name, str) else ""
        entry = self._with_named_image(entry, written)
        objects = [read_object(element) for element in document.objects]
        sides = [number_in(header.get("size"), side) for side in ("width", "height")]
        declared = [round(side) for side in sides if 1 <= side <= MAX_SIDE]
        measured = None if len(declared) == 2 else self._measure(entry)
        self._add(
            entry, declared if len(declared) == 2 else measured or _extent(objects), header, written
        )
        if len(declared) < 2:
            origin = "its image" if measured else "the extent of its boxes"
            message = (
                f"There is no usable <size>, so it is taken from {origin}. "
                "Correct <width> and <height>."
            )
            builder.report_item("missing-size", "warning", message)
        if entry.image and written not in ("", base_name(entry.image), stem_of(entry.image)):
            message = (
                f"<filename> says {written[:200]}, but {base_name(entry.image)} has the XML's "
                "name, and is shown. Correct <filename>."
            )
            builder.report_item("wrong-file-name", "warning", message)
        for each, line in zip(objects, document.objects.values(), strict=True):
            builder.add_object(
                each.name, each.box_xywh, each.area, line, each.record, each.difficult
            )
            builder.report_object(*each.findings)

    def _with_named_image(self, entry: Entry, written: str) -> Entry:
        """`<filename>` decides only where no image has the XML's stem, or several have."""
        found = self._unannotated_by_name.get(folded(written), [])
        found = [image for image in found if base_name(image) == written] or found
        if len(found) != 1 or found[0] not in self._unannotated:
            return entry
        tree, [image] = self._listing.tree, found
        if entry.image:
            if entry.image.rpartition(".")[0] != image.rpartition(".")[0]:
                return entry
            self._unannotated[entry.image] = Entry(entry.image, None, entry.splits)
        elif tree.split_at(image) not in (None, tree.split_at(entry.file)):
            return entry
        del self._unannotated[image]
        return Entry(image, entry.annotations, entry.splits)

    def _add(self, entry: Entry, size_wh: Sequence[int], header: object, written: str = "") -> None:
        stem = self._listing.tree.relative(entry.file).rpartition(".")[0]
        suffix = next(filter(written.lower().endswith, IMAGE_SUFFIXES), ".jpg")
        absent_name = re.sub(r"^Annotations/", "JPEGImages/", stem) + suffix
        self.builder.add_item(entry, stem_of(entry.file), size_wh, header, absent_name)

    def _measure(self, entry: Entry) -> list[int] | None:
        return image_sizes(self._listing, [entry], no_progress)[0]


def _extent(objects: Sequence[VocObject]) -> list[int]:
    boxes = [each.box_xywh for each in objects if not isnan(each.box_xywh[0])]
    ends = (max([1, *(box[axis] + box[axis + 2] for box in boxes)]) for axis in (0, 1))
    return [min(ceil(end), MAX_SIDE) for end in ends]

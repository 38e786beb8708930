"""Read VOC's XML files into splits."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import ceil, isnan
from xml.etree.ElementTree import Element

from ...core.records import RecordWriter
from ...core.splits import MAX_SIDE, Category
from ...errors import DatasetError
from ...progress import Progress, part_of, tracked
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.letter_case import folded
from ..naming import NO_SPLIT
from ..sidecar_labels.builder import SplitBuilder
from ..sidecar_labels.labels import Label, Size
from ..sidecar_labels.listing import UNLISTED, Entry, Listing, base_name, stem_of
from ..xml_files import XmlError
from .class_lists import class_indices
from .document import fields, number_in, parse, read_object
from .mask_files import MaskFiles


class VocReader(SplitBuilder):
    """Reads every XML file, and then adds the images that have none."""

    def __init__(self, masks: Mapping[str, MaskFiles], listing: Listing, records: RecordWriter):
        super().__init__(listing, records)
        self._masks = None
        if masks:
            from .masks import VocMasks  # it imports rustworkx

            self._masks = VocMasks(listing, masks)

    def read(self, progress: Progress) -> Iterator[Category]:
        annotated = [entry for entry in self.listing.entries if entry.annotations]
        self._spare = {entry.file: entry for entry in self.listing.entries if not entry.annotations}
        self._spare_by_name: dict[str, list[str]] = defaultdict(list)
        for image in self._spare:
            self._spare_by_name[folded(base_name(image))].append(image)
        for entry in tracked(annotated, part_of(progress, "reading XML", 0, 0.9), "", every=64):
            self._read_file(entry)

        rest, measuring = [*self._spare.values()], part_of(progress, "measuring images", 0.9, 0.1)
        for entry, size_wh in zip(rest, self.sizes(rest, measuring), strict=True):
            self._add(entry, size_wh, {})
            self._add_objects(entry, size_wh, [], [])
            if self.item in self.draft.void_pixels:
                continue
            if entry.splits[0] not in ("test", UNLISTED, NO_SPLIT, self.tree.split_at(entry.file)):
                message = f"{entry.splits[0]} lists this image, but it has no XML file. Add one."
                self.report("missing-labels", "warning", message)
        indices = class_indices(self.listing, names := sorted(self.used_categories))
        pairs = ((entry.file, entry.image) for entry in annotated if entry.image)
        if odd := [pair for pair in pairs if base_name(pair[0]) != f"{stem_of(pair[1])}.xml"]:
            file, image = odd[0]
            message = (
                f"{base_name(file)} is read as the labels of {base_name(image)}, but a trainer "
                f"looks only for {stem_of(image)}.xml (files like this: {len(odd):,}). Rename them."
            )
            self.listing.report("misnamed-labels", message, file)
        return (Category(name, name, class_index=indices.get(name)) for name in names)

    def _read_file(self, entry: Entry) -> None:
        name = self.tree.relative(entry.file)
        try:
            root, objects = parse(self.tree.read(entry.file), name)
            if root.tag != "annotation":
                raise XmlError(name, "it does not begin with <annotation>. Move it away.", None)
        except DatasetError as error:
            line = error.line if isinstance(error, XmlError) else None
            if entry.image:
                self._add(entry, self.sizes([entry])[0], {})
                self.report("unreadable-file", "error", str(error), line)
            else:
                self.listing.report("unreadable-file", str(error), name, "error", line=line)
        else:
            self._add_document(entry, root, objects)

    def _add_document(self, entry: Entry, root: Element, lines: dict[Element, int]) -> None:
        header = fields(root)
        written = base_name(name) if isinstance(name := header.get("filename"), str) else ""
        entry, labels = self._with_named_image(entry, written), list(map(read_object, lines))
        sides = [number_in(header.get("size"), side) for side in ("width", "height")]
        if len(declared := [round(side) for side in sides if 1 <= side <= MAX_SIDE]) == 2:
            self._add(entry, size_wh := declared, header, written)
        else:
            boxes = [each.box_xywh for each in labels if not isnan(each.box_xywh[0])]
            ends = (max([1, *(box[axis] + box[axis + 2] for box in boxes)]) for axis in (0, 1))
            [measured], extent = self.sizes([entry]), [min(ceil(end), MAX_SIDE) for end in ends]
            self._add(entry, size_wh := [*(measured or extent)], header, written)
            origin = "its image" if measured else "the extent of its boxes"
            fault = f"There is no usable <size>, so it is taken from {origin}."
            self.report("missing-size", "warning", f"{fault} Correct <width> and <height>.")
        if entry.image and written not in ("", base_name(entry.image), stem_of(entry.image)):
            message = (
                f"<filename> says {written[:200]}, but {base_name(entry.image)} has the XML's "
                "name, and is shown. Correct <filename>."
            )
            self.report("wrong-file-name", "warning", message)
        self._add_objects(entry, size_wh, labels, list(lines.values()))

    def _add_objects(
        self, entry: Entry, size_wh: Size | None, labels: list[Label], lines: Sequence[int]
    ) -> None:
        """Add the XML's objects with their masks, and then those that only the masks have."""
        others = self._masks.join(self, stem_of(entry.file), size_wh, labels) if self._masks else []
        for label, line in (*zip(labels, lines, strict=True), *((each, 0) for each in others)):
            self.add_object(label, line)

    def _with_named_image(self, entry: Entry, written: str) -> Entry:
        """`<filename>` decides only where no image has the XML's stem, or several have."""
        found = self._spare_by_name.get(folded(written), [])
        found = [image for image in found if base_name(image) == written] or found
        if len(found) != 1 or found[0] not in self._spare:
            return entry
        tree, [image] = self.tree, found
        if entry.image:
            if entry.image.rpartition(".")[0] != image.rpartition(".")[0]:
                return entry
            self._spare[entry.image] = Entry(entry.image, None, entry.splits)
        elif tree.split_at(image) not in (None, tree.split_at(entry.file)):
            return entry
        del self._spare[image]
        return Entry(image, entry.annotations, entry.splits)

    def _add(self, entry: Entry, size_wh: Size | None, header: object, written: str = "") -> None:
        stem = self.tree.relative(entry.file).rpartition(".")[0]
        suffix = next(filter(written.lower().endswith, IMAGE_SUFFIXES), ".jpg")
        absent_name = re.sub(r"^Annotations/", "JPEGImages/", stem) + suffix
        self.add_item(entry, stem_of(entry.file), size_wh, header, absent_name)

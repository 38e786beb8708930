"""Join the masks in `SegmentationObject` and `SegmentationClass` onto the XML's objects."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from math import ceil, isnan

import numpy as np

from ...core.splits import Finding
from ...errors import DatasetError
from ...geometry.boxes import to_corners
from ...geometry.iou import box_iou
from ...geometry.linear_assignment import linear_sum_assignment
from ...storage.letter_case import folded
from ...words import counted
from ..mask_images.classes import VOID
from ..mask_images.pixels import MaskFile, Runs
from ..mask_images.reader import Masks, add_findings, on_all_cores
from ..mask_images.regions import SPECK_PIXELS, Region
from ..sidecar_labels.builder import SplitBuilder
from ..sidecar_labels.labels import Label, Size
from ..sidecar_labels.listing import Listing, stem_of
from .mask_files import MaskFiles

_LEAST_IOU = 0.3  # of an object's box and its mask's. The box may hold parts that are hidden
_MARGIN = 2  # pixels by which a mask of classes may pass a box


class VocMasks:
    """Gives objects their masks. `files` has each image's, by its stem."""

    def __init__(self, listing: Listing, files: Mapping[str, MaskFiles]) -> None:
        self._files = files
        self._masks = Masks(listing, [of_classes for of_classes, _ in files.values() if of_classes])
        entries = sorted(listing.entries, key=lambda entry: not entry.annotations)  # as they come
        stems = [stem for entry in entries if (stem := stem_of(entry.file)) in files]
        self._ahead = zip(stems, on_all_cores(self._decode, stems), strict=True)

    def _decode(self, stem: str) -> dict[str, MaskFile]:
        with suppress(DatasetError):  # `Masks.read` reports it
            return {own: MaskFile.read(self._masks.tree, own) for own in self._files[stem] if own}
        return {}

    def join(
        self, builder: SplitBuilder, stem: str, size_wh: Size | None, labels: Sequence[Label]
    ) -> list[Label]:
        """Give the labels of a builder's last image their masks. Return any further objects."""
        if not (files := self._files.get(stem)):
            return []
        boxed = [label for label in labels if not isnan(label.box_xywh[0])]
        decoded = next((own for other, own in self._ahead if other == stem), {})
        found = self._masks.read(files, size_wh, partial(self._divide, boxed), decoded)
        owned = [region for region in found.regions if region.instance]
        pairs = self._match(boxed, owned) if files[1] else ((r.instance - 1, r) for r in owned)
        joined = set()
        for place, region in pairs:
            joined.add(region)
            if "segmentation" not in (label := boxed[place]).record:
                label.record["segmentation"], label.area = region.mask.rle, region.area

        # CVAT writes boxes into the XML, and all other shapes into the masks alone.
        names, rest = {folded(each.category) for each in labels}, list[Region]()
        unjoined = 0
        for region in (each for each in found.regions if each not in joined):
            if not labels or (self._name(region.number) or "") not in {"", *names}:
                rest.append(region)
            else:
                unjoined += region.area >= SPECK_PIXELS and not region.is_specks
        if unjoined:
            message = (
                f"No box in the XML fits {counted(unjoined, 'region')} of this mask. "
                "Such a region is not shown; add its <object>, or correct the mask."
            )
            file = self._masks.tree.relative(files[1] or files[0] or "")
            found.findings.append(Finding("unjoined-mask", "warning", message, file=file))
        add_findings(builder, found)
        return list(map(self._label, rest))

    def _label(self, region: Region) -> Label:
        label = self._masks.label(region, self._masks.classes.category(region.number).name)
        label.record["name"] = label.category
        return label

    def _name(self, number: int) -> str | None:
        """Return a category's folded name, if a legend gives it."""
        classes = self._masks.classes
        return folded(classes.category(number).name) if classes.legend else None

    def _match(self, labels: list[Label], found: list[Region]) -> Iterator[tuple[int, Region]]:
        """Pair by the boxes' IoU. A rider and the bicycle are told apart by their classes."""
        if not (labels and found):
            return
        own, others = (
            to_corners(np.array([each.box_xywh for each in side], float))
            for side in (labels, found)
        )
        ious = np.nan_to_num(box_iou(own[:, None], others[None]))
        names = [self._name(region.number) for region in found]
        agree = np.array([[folded(each.category) == name for name in names] for each in labels])
        scores = (ious + agree) * (ious >= _LEAST_IOU)
        for row, place in zip(*linear_sum_assignment(scores, maximize=True), strict=True):
            if scores[row, place]:
                yield int(row), found[place]

    def _divide(self, labels: list[Label], numbers: Runs) -> Runs:
        """Give each box the pixels of its class in it. Of two boxes, the smaller has them."""
        pixels = numbers.columns()
        owners = np.zeros_like(pixels)
        used = [number for number in numbers.distinct[0].tolist() if number > VOID]
        by_name = {self._name(number): number for number in used}
        for place in sorted(range(len(labels)), key=lambda place: -labels[place].area):
            x, y, w, h = labels[place].box_xywh
            box = tuple(
                slice(max(int(start) - _MARGIN, 0), max(ceil(start + side) + _MARGIN, 0))
                for start, side in ((x, w), (y, h))
            )
            number = by_name.get(folded(labels[place].category), -1)
            if None in by_name:  # with no legend, it is the commonest class there
                number = max(used, key=lambda own: int((pixels[box] == own).sum()))
            owners[box][pixels[box] == number] = place + 1
        return Runs.of(owners)

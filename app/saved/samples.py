"""A few of a split's images, by which it is known again after a move or an edit."""

from collections import Counter
from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.index import Index
from ..geometry.iou import box_iou
from ..workspace import Workspace
from .fingerprints import ImagesByName, checksum, image_fingerprints
from .schema import SampledImage

_IMAGES = 32
_BOXES = 3  # of each image
_SAME_BOX, _EDITED_BOX = 0.98, 0.5  # IoU


def sample_of(workspace: Workspace, split: int) -> list[SampledImage]:
    """Describe images from all through a split."""
    index = workspace.index
    rows = np.flatnonzero(index.item_splits == split)
    sample = []
    for row in rows[:: len(rows) // _IMAGES + 1].tolist():
        name = PureWindowsPath(text := index.items["file_name"][row].as_py() or "")
        boxes, categories = _ground_truth(index, row)
        sample.append(
            SampledImage(
                id=index.items["source_id"][row].as_py() or "",
                name=name.name if name.anchor else text,  # a sample is exported
                size_wh=index.size_wh(row),
                checksum=checksum(workspace, row),
                boxes_xyxy=list(map(tuple, boxes[:_BOXES].round(5).tolist())),
                categories=categories[:_BOXES],
            )
        )
    return sample


def _ground_truth(index: Index, item: int) -> tuple[np.ndarray, list[str]]:
    """Return an image's boxes that have an area, as fractions of its sides, and their classes."""
    objects = index.objects_of(item)
    with np.errstate(all="ignore"):
        boxes = index.boxes_xywh[objects] / np.tile(index.sizes_wh[item], 2)
        mask = (np.abs(boxes) < 1e6).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)
    boxes = boxes[mask]
    boxes[:, 2:] += boxes[:, :2]
    return boxes, [index.category_names[k] for k in index.object_categories[objects[mask]].tolist()]


@dataclass(frozen=True)
class _Pair:
    """A sampled image, and the image of the open dataset that is most like it."""

    image: SampledImage
    split: int
    same_size: bool
    same_category: bool
    same_pixels: bool | None  # None where either has no checksum
    iou: float | None  # of the closest boxes; None where either has none


class Comparison:
    """A stored sample, and those of its images that an open dataset has by name."""

    def __init__(self, workspace: Workspace, sample: list[SampledImage]) -> None:
        self.sample = sample
        self._pairs: list[_Pair] = []
        for image, rows in zip(sample, _candidates(workspace, sample), strict=True):
            if pairs := [_pair(workspace, image, row) for row in rows]:
                self._pairs.append(max(pairs, key=lambda p: (bool(p.same_pixels), p.iou or 0)))
        self.splits = Counter(pair.split for pair in self._pairs)
        # Blank images and usual sizes are alike in any dataset, so a repeated value is no proof.
        self._uses = Counter(value for each in sample for value in (each.checksum, each.size_wh))

    def is_same_dataset(self, in_place: bool) -> bool:
        """Whether a third of the images agree.

        Args:
            in_place: The dataset lies where the sample was taken. Images that were removed are
                then not counted, and weaker signs will do.
        """
        boxed = [pair for pair in self._pairs if pair.iou is not None]
        if boxed and not any(pair.same_category or (pair.iou or 0) >= _SAME_BOX for pair in boxed):
            return False  # the same images, labelled for another task
        verdicts = [self._agrees(pair, in_place) for pair in self._pairs]
        total = (len(verdicts) if in_place else len(self.sample)) - verdicts.count(None)
        if not total and verdicts:
            return in_place or len(self._pairs) == len(self.sample)
        return 3 * verdicts.count(True) >= total > 0

    def _agrees(self, pair: _Pair, in_place: bool) -> bool | None:
        """Compare pixels, or else boxes, or else sizes. Return None if they show nothing."""
        if pair.same_pixels and self._uses[pair.image.checksum] == 1:
            return True
        if pair.same_pixels is False and not in_place:
            return False
        # In place, files that differ may only have been compressed again.
        is_exact = pair.same_pixels is False or not in_place
        if pair.iou is not None:
            return (
                pair.iou >= _SAME_BOX and pair.same_category
                if is_exact
                else (pair.iou >= _EDITED_BOX or bool(pair.same_pixels))
            )
        if pair.same_size and self._uses[pair.image.size_wh] == 1 and len(self.sample) > 2:
            return True
        return None if pair.same_size and pair.same_pixels is not False else False


def _candidates(workspace: Workspace, sample: list[SampledImage]) -> list[list[int]]:
    """Look for each image by its file name. One that has none, or a new one, is found by its ID."""
    index = workspace.index
    if index.pixels is not None:  # an ID is a position, which the removal of an image shifts
        column = workspace.cache.get(
            ("checksums",),
            lambda _: pa.array(image_fingerprints(index, np.arange(len(index.items)))),
        )
        return [_rows_with(column, image.checksum) for image in sample]
    by_name = ImagesByName(workspace, (image.name for image in sample))
    most = 2 * len(index.split_names)
    return [
        (by_name.candidates(image.name) or _rows_with(index.items["source_id"], image.id))[:most]
        for image in sample
    ]


def _rows_with(column: pa.Array | pa.ChunkedArray, value: str) -> list[int]:
    return list(pc.indices_nonzero(pc.equal(column, value))[:8].to_pylist())


def _pair(workspace: Workspace, image: SampledImage, item: int) -> _Pair:
    boxes, categories = _ground_truth(workspace.index, item)
    own_checksum = image.checksum and checksum(workspace, item)
    ious = box_iou(np.array(image.boxes_xyxy).reshape(-1, 1, 4), boxes)
    return _Pair(
        image,
        split=int(workspace.index.item_splits[item]),
        same_size=workspace.index.size_wh(item) == image.size_wh,
        same_category=not set(categories).isdisjoint(image.categories),
        same_pixels=own_checksum == image.checksum if own_checksum else None,
        iou=float(ious.max()) if ious.size else None,
    )

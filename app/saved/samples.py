"""A few of a split's images, by which it is known again after a move or an edit."""

import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.splits import Rows
from ..errors import DatasetError
from ..geometry.iou import box_iou
from ..workspace import Workspace
from .fingerprints import image_fingerprints, names_in_split
from .schema import SampledImage

_IMAGES = 32
_BOXES = 3  # of each image
_SUMMED_BYTES = 4096
_SAME_BOX, _EDITED_BOX = 0.9, 0.5  # IoU
_FEW = 3  # fewer images than this may agree by chance, or all have been edited


def sample_of(workspace: Workspace, split: int) -> list[SampledImage]:
    """Describe images from all through a split."""
    index = workspace.index
    rows = np.flatnonzero(index.item_splits == split)
    sample = []
    for row in rows[:: len(rows) // _IMAGES + 1].tolist():
        name = index.items["file_name"][row].as_py() or ""
        objects, boxes = _boxes(workspace, row)
        categories = index.object_categories[objects[:_BOXES]].tolist()
        sample.append(
            SampledImage(
                id=index.items["source_id"][row].as_py() or "",
                name="" if PureWindowsPath(name).anchor else name,  # a sample is exported
                size_wh=index.size_wh(row),
                checksum=_checksum(workspace, row),
                boxes_xyxy=list(map(tuple, boxes[:_BOXES].round(5).tolist())),
                categories=[index.category_names[category] for category in categories],
            )
        )
    return sample


def _boxes(workspace: Workspace, item: int) -> tuple[Rows, np.ndarray]:
    """An image's objects that have an area, and their corners as fractions of its sides."""
    objects = workspace.index.objects_of(item)
    with np.errstate(all="ignore"):
        boxes = workspace.index.boxes_xywh[objects] / np.tile(workspace.index.sizes_wh[item], 2)
        usable = (np.abs(boxes) < 1e6).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)
    boxes = boxes[usable]
    boxes[:, 2:] += boxes[:, :2]
    return objects[usable], boxes


def _checksum(workspace: Workspace, item: int) -> str:
    if workspace.index.pixels is not None:
        return image_fingerprints(workspace.index, np.array([item]))[0]
    if workspace.pixel_source.is_remote:
        return ""
    try:
        file = workspace.pixel_source.file(item)
        with file.open() as stream:
            stream.seek(max(0, (file.size or 0) - _SUMMED_BYTES) // 2)
            return f"{file.size} {zlib.crc32(stream.read(_SUMMED_BYTES)):08x}"
    except (DatasetError, OSError):
        return ""


@dataclass(frozen=True)
class _Pair:
    """A sampled image, and the image of the open dataset that is most like it."""

    image: SampledImage
    split: int
    has_name: bool
    has_size: bool
    has_category: bool
    has_pixels: bool | None  # None where either has no checksum
    iou: float | None  # of the closest boxes; None where either has none


@dataclass(frozen=True)
class Likeness:
    """How much of a sample a dataset holds."""

    sample: list[SampledImage]
    pairs: list[_Pair]

    @property
    def splits(self) -> Counter[int]:
        """The splits in which the images were found."""
        return Counter(pair.split for pair in self.pairs)

    @property
    def has_annotations(self) -> bool:
        """Whether a third of the sample has its boxes, or its pixels if it has no boxes."""
        if boxed := sum(bool(image.boxes_xyxy) for image in self.sample):
            return 3 * self._boxes(_SAME_BOX) >= boxed
        same = max(sum(bool(pair.has_pixels) for pair in self.pairs), self._sizes)
        return 3 * same >= len(self.sample) > 0

    @property
    def has_images(self) -> bool:
        """Whether most of the sample has its pixels."""
        return 2 * self._pixels > len(self.sample)

    @property
    def may_be_edit(self) -> bool:
        """Whether the images that are left speak for an edit, rather than for another dataset."""
        if self.has_annotations or 3 * self._pixels >= len(self.pairs) > 0:
            return True
        ious = [pair.iou for pair in self.pairs if pair.iou is not None]
        pixels = [pair.has_pixels for pair in self.pairs if pair.has_pixels is not None]
        if 2 * sum(pixels) < len(pixels):
            return 3 * self._boxes(_SAME_BOX) >= len(ious) > 0
        named = [pair for pair in self.pairs if pair.has_name and pair.has_size]
        if not ious:
            return bool(named)
        if len(ious) < _FEW and any(pair.has_category for pair in named):
            return True
        return 2 * self._boxes(_EDITED_BOX) >= len(ious)

    def _boxes(self, least_iou: float) -> int:
        return sum((pair.iou or 0) >= least_iou for pair in self.pairs)

    @property
    def _pixels(self) -> int:
        """Count the images that are the same, unless they are labelled for another task.

        Blank images are alike in any dataset, so a checksum that repeats does not count.
        """
        boxed = [pair for pair in self.pairs if pair.iou is not None]
        if boxed and not (self._boxes(_SAME_BOX) or any(pair.has_category for pair in boxed)):
            return 0
        uses = Counter(image.checksum for image in self.sample)
        return sum(uses[pair.image.checksum] == 1 for pair in self.pairs if pair.has_pixels)

    @property
    def _sizes(self) -> int:
        """Images that were compressed again keep their sizes, which count if they vary."""
        sizes = {pair.image.size_wh for pair in self.pairs if pair.has_name and pair.has_size}
        return len(sizes) if len(sizes) >= _FEW else 0


def likeness(
    workspace: Workspace, sample: list[SampledImage], folder: str, thorough: bool
) -> Likeness:
    """Look for each sampled image by its file name, and if `thorough`, by whatever else it has.

    `folder` is the name of the folder of the sample's split.
    """
    index = workspace.index
    splits = range(len(index.split_names))
    names = [
        {name for split in splits for name in names_in_split(workspace, split, image.name, folder)}
        for image in sample
    ]
    by_name = _rows_by_value(index.items["file_name"], set().union(*names) - {""})
    by_id = _rows_by_value(index.items["source_id"], {image.id for image in sample})
    by_pixels: dict[str, list[int]] = {}
    if thorough and index.pixels is not None:  # IDs are positions, which a removal shifts
        checksums = pa.array(image_fingerprints(index, np.arange(len(index.items))))
        by_pixels = _rows_by_value(checksums, {image.checksum for image in sample})
    pairs = []
    for image, own in zip(sample, names, strict=True):
        named = [row for name in own for row in by_name.get(name, [])]
        rows = [*named, *by_pixels.get(image.checksum, [])]
        if not rows and (thorough or not image.name):
            rows = by_id.get(image.id, [])
        found = [_pair(workspace, image, row, row in named) for row in rows[: 2 * len(splits)]]
        if found:
            pairs.append(max(found, key=lambda pair: (bool(pair.has_pixels), pair.iou or 0)))
    return Likeness(sample, pairs)


def _rows_by_value(column: pa.Array | pa.ChunkedArray, wanted: set[str]) -> dict[str, list[int]]:
    rows = pc.indices_nonzero(pc.is_in(column, pa.array(wanted, column.type)))
    found = defaultdict(list)
    for value, row in zip(column.take(rows).to_pylist(), rows.to_pylist(), strict=True):
        found[value].append(row)
    return found


def _pair(workspace: Workspace, image: SampledImage, item: int, has_name: bool) -> _Pair:
    index = workspace.index
    objects, boxes = _boxes(workspace, item)
    categories = {index.category_names[each] for each in index.object_categories[objects].tolist()}
    checksum = image.checksum and _checksum(workspace, item)
    ious = box_iou(np.array(image.boxes_xyxy).reshape(-1, 1, 4), boxes)
    return _Pair(
        image,
        split=int(index.item_splits[item]),
        has_name=has_name,
        has_size=index.size_wh(item) == image.size_wh,
        has_category=not categories.isdisjoint(image.categories),
        has_pixels=checksum == image.checksum if checksum else None,
        iou=float(ious.max()) if ious.size else None,
    )

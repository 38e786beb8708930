"""Compare the masks and keypoints of paired objects.

Most are written alike in both versions, which a hash of their text shows. Of the rest, most have
the same vertices but for rounding. Only those that are left are rasterised.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike
from PIL import Image

from ..core.index import Index
from ..core.records import keypoints_of
from ..core.splits import RowMask, Rows
from ..geometry.masks import Mask, flat_numbers
from ..progress import Progress, tracked
from .rounding import Floats, Rounding

_CHUNK = 4096  # records
_EMPTY = frozenset((b"", b"null", b"[]", b"[[]]", b"{}", b'""'))
_SPACE = b" \t\r\n"
_STEP = "comparing masks and keypoints"


class _Texts(msgspec.Struct, gc=False):
    segmentation: msgspec.Raw = msgspec.Raw()
    keypoints: msgspec.Raw = msgspec.Raw()


_decode_texts = msgspec.json.Decoder(_Texts).decode_lines


@dataclass(frozen=True)
class ShapeHashes:
    """For each object, a hash of the text of its mask and of its keypoints, or 0 for none."""

    index: Index
    masks: Rows
    keypoints: Rows
    pose_records: Rows

    @classmethod
    def of(cls, index: Index, progress: Progress) -> "ShapeHashes":
        objects = index.objects
        own = objects["record"].to_numpy()
        poses = pc.coalesce(objects["pose_record"].cast("int32"), objects["record"]).to_numpy()
        masks = _hashes(index, own, "segmentation", progress)
        in_png = index.items["segments_record"].is_valid().to_numpy()[index.object_items]
        if index.origin:  # an added object is in no PNG
            in_png &= index.origin.objects >= 0
        masks[in_png & (masks == 0)] = hash(index.version)
        if not index.has_keypoints:
            return cls(index, masks, np.zeros_like(masks), poses)
        return cls(index, masks, _hashes(index, poses, "keypoints", progress), poses)


def _hashes(index: Index, numbers: Rows, member: str, progress: Progress) -> Rows:
    order, found = np.argsort(numbers), np.zeros(len(numbers), np.int64)
    for start in tracked(range(0, len(order), _CHUNK), progress, _STEP):
        rows = order[start : start + _CHUNK]
        records = _decode_texts(b"".join(index.records.many(numbers[rows])))
        texts = [bytes(getattr(record, member)).translate(None, _SPACE) for record in records]
        found[rows] = [0 if text in _EMPTY else hash(text) for text in texts]
    return found


@dataclass(frozen=True)
class ShapeComparison:
    old: ShapeHashes
    new: ShapeHashes
    rounding: Rounding  # for each old image

    def masks_differ(self, old: Rows, new: Rows, progress: Progress) -> RowMask:
        before, after = self.old.masks, self.new.masks
        differ, doubtful = self._by_hash(before, after, old, new)
        # One format has no other way to lose a mask. Between two, it may be one that is not held.
        differ &= self.old.index.format == self.new.index.format
        for part in _parts(doubtful, progress):
            for place in part[~self._same_vertices(old[part], new[part])].tolist():
                differ[place] = self._pixels_differ(int(old[place]), int(new[place]))
        return differ

    def keypoints_differ(self, old: Rows, new: Rows, progress: Progress) -> RowMask:
        one_sided, doubtful = self._by_hash(self.old.keypoints, self.new.keypoints, old, new)
        differ = np.zeros(len(old), np.bool_)
        for part in _parts(np.union1d(doubtful, np.flatnonzero(one_sided)), progress):
            for place in part.tolist():
                differ[place] = self._points_differ(int(old[place]), int(new[place]))
        return differ

    def _by_hash(self, before: Rows, after: Rows, old: Rows, new: Rows) -> tuple[RowMask, Rows]:
        """Mark the pairs in which one object has none, and list those that need a closer look."""
        if not (before.any() and after.any()):
            return np.zeros(len(old), np.bool_), np.empty(0, np.int64)
        before, after = before[old], after[new]
        resized = (self.rounding.scale != 1).any(axis=1)[self.old.index.object_items[old]]
        doubtful = (before != 0) & (after != 0) & ((before != after) | resized)
        return (before == 0) != (after == 0), np.flatnonzero(doubtful)

    def _same_vertices(self, old: Rows, new: Rows) -> RowMask:
        """Mark the pairs of polygons whose vertices differ by no more than rounding."""
        before, after = _coordinates(self.old.index, old), _coordinates(self.new.index, new)
        lengths, others = (pc.list_value_length(each).to_numpy() for each in (before, after))
        alike = np.flatnonzero(same := (lengths == others) & (lengths % 2 == 0))
        try:
            flat = [
                each.take(alike).flatten().cast("float64").to_numpy() for each in (before, after)
            ]
        except pa.ArrowInvalid:
            return np.zeros(len(old), np.bool_)
        owners = np.repeat(alike, lengths[alike] // 2)
        unequal = (flat[0] != flat[1]).reshape(-1, 2)
        resized = (self.rounding.scale[self.old.index.object_items[old]] != 1).any(axis=1)
        points = np.flatnonzero(unequal[:, 0] | unequal[:, 1] | resized[owners])
        rounding = self.rounding.of(self.old.index.object_items[old][owners[points]])
        close = rounding.explains(*(each.reshape(-1, 2).take(points, 0) for each in flat))
        same[owners[points[~(close[:, 0] & close[:, 1])]]] = False
        return np.asarray(same)

    def _pixels_differ(self, old: int, new: int) -> bool:
        """Whether the masks differ in a patch that is thicker than tracing and rounding leave."""
        before, after = self.old.index.read_mask(old).mask, self.new.index.read_mask(new).mask
        if before == after or not (before and after):
            return before != after
        item = self.old.index.object_items[old]
        scale, slack = self.rounding.scale[item].max(), self.rounding.slack[item].max()
        side = 2 + round(slack + (scale if scale != 1 else 0))
        patches = _pixels(before, after) ^ _pixels(after, after)
        patches = patches[_span(patches.any(axis=1)), _span(patches.any(axis=0))]
        for _ in range(side - 1):
            patches = patches[1:] & patches[:-1]
            patches = patches[:, 1:] & patches[:, :-1]
        return bool(patches.any())

    def _points_differ(self, old: int, new: int) -> bool:
        """YOLO may hold no visibility, so between formats only labelled or not is compared."""
        before, after = _points(self.old, old), _points(self.new, new)
        if before.shape != after.shape:
            return bool(before[:, 2].any() or after[:, 2].any())
        shown = before[:, 2] > 0
        if self.old.index.format == self.new.index.format and (before != after)[:, 2].any():
            return True
        rounding = self.rounding.of(np.full(shown.sum(), self.old.index.object_items[old]))
        close = rounding.explains(before[shown, :2], after[shown, :2])
        return bool((shown != (after[:, 2] > 0)).any() or not close.all())


def _parts(places: Rows, progress: Progress) -> Iterator[Rows]:
    for start in tracked(range(0, len(places), 512), progress, _STEP):
        yield places[start : start + 512]


def _coordinates(index: Index, rows: Rows) -> pa.Array:
    """Return a list of each object's coordinates, as text, part after part. An RLE's has one."""
    records = map(index.record, index.objects["record"].take(rows).to_pylist())
    texts = (bytes(each.segmentation) for each in _decode_texts(b"\n".join(records)))
    flat = [text.translate(None, _SPACE + b"[]") if text[:1] == b"[" else b"" for text in texts]
    return pc.split_pattern(pa.array(flat, pa.string()), ",")


def _points(hashes: ShapeHashes, row: int) -> Floats:
    numbers = flat_numbers(keypoints_of(hashes.index.record(int(hashes.pose_records[row]))))
    return np.zeros((0, 3)) if numbers is None or len(numbers) % 3 else numbers.reshape(-1, 3)


def _pixels(mask: Mask, like: Mask) -> RowMask:
    """Decode a mask at the size of another."""
    pixels = mask.decode()
    if pixels.shape == (like.height, like.width):
        return pixels
    return np.asarray(Image.fromarray(pixels).resize((like.width, like.height)))


def _span(marks: ArrayLike) -> slice:
    """The places from the first mark to the last."""
    places = np.flatnonzero(marks)
    return slice(places[0], places[-1] + 1) if len(places) else slice(0)

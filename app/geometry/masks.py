"""Masks in COCO's notation, validated before pycocotools sees them.

pycocotools trusts its input: a NaN or a huge coordinate kills the process, and counts that do not
sum to height × width hang it or return uninitialised memory. Every `Mask` is safe to hand to it.
"""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

MAX_PIXELS = 170_000_000
MAX_COORDINATE = 100_000
MAX_OUTLINE = 2_000_000  # pixels; rasterising takes about 80 bytes for each
MAX_PARTS = 10_000
_MAX_RUN_CHARACTERS = 7  # for one run of a compressed RLE: 35 bits hold any valid one
# A string that is short, has whole numbers only, and none too long for pycocotools' 32 bits.
_SHORT_RLE = re.compile(r"(?=.{1,400}\Z)(?:[P-o]{0,5}[0-O])+")
_Coordinate = Annotated[float, msgspec.Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
_Polygon = Annotated[list[_Coordinate], msgspec.Meta(min_length=6)]

# pycocotools' `decode` gives this warning under numpy 2, on every call.
warnings.filterwarnings("ignore", "__array__ implementation", DeprecationWarning, "pycocotools")


class _Polygons(msgspec.Struct, array_like=True):
    """A struct, since msgspec keeps what it has worked out about one."""

    parts: Annotated[list[_Polygon], msgspec.Meta(max_length=MAX_PARTS)]


class _InvalidMaskError(ValueError):
    pass


@dataclass(frozen=True)
class Mask:
    """A valid mask as COCO's compressed RLE: column-major runs, background first."""

    height: int
    width: int
    counts: str

    @classmethod
    def from_coco(cls, rle: Any) -> "Mask":
        """Wrap an RLE that pycocotools itself has returned, whose counts are bytes."""
        height, width = rle["size"]
        return cls(int(height), int(width), rle["counts"].decode("ascii"))

    @property
    def rle(self) -> Any:
        """The dictionary that pycocotools takes."""
        return {"size": [self.height, self.width], "counts": self.counts}

    @property
    def area(self) -> int:
        return int(coco_mask.area(self.rle))

    @property
    def box_xywh(self) -> NDArray[np.float64]:
        return np.asarray(coco_mask.toBbox(self.rle), dtype=np.float64)

    def decode(self) -> NDArray[np.bool_]:
        """Return (H, W) booleans."""
        return np.ascontiguousarray(coco_mask.decode(self.rle), dtype=np.bool_)

    def cropped(self) -> tuple[int, int, NDArray[np.bool_]]:
        """Return the left and top of the mask's box, and the (h, w) booleans in it."""
        return next(cropped([self]))


def cropped(masks: Sequence[Mask]) -> Iterator[tuple[int, int, NDArray[np.bool_]]]:
    """Yield what `Mask.cropped` returns for each mask. Their runs are all decoded in one pass."""
    if not masks:
        return
    numbers, ends = _numbers_in("".join(mask.counts for mask in masks))
    counts = np.diff(ends.searchsorted(np.cumsum([len(mask.counts) for mask in masks])), prepend=0)
    # A row for each run of the mask and the gap before it. The gap that ends an image is left out.
    pairs = np.delete(numbers, counts.cumsum()[counts % 2 == 1] - 1).reshape(-1, 2)
    counts //= 2
    firsts = counts.cumsum() - counts
    owners = np.repeat(np.arange(len(masks)), counts)

    def summed(values: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the running totals, which start again with each mask."""
        totals = values.cumsum(axis=0)
        return np.asarray(totals - (totals - values)[firsts[owners]])

    is_first = np.diff(owners, prepend=-1) > 0
    leading, pairs[is_first, 0] = pairs[is_first, 0], 0  # no later gap is a difference from it
    gaps, runs = summed(pairs).T
    gaps[is_first] = leading
    boxes = coco_mask.toBbox([mask.rle for mask in masks]).astype(np.int64)
    x, y, _, h = boxes[owners].T
    # Only a box of the whole height has a run that goes on in the next column.
    columns, rows = np.divmod(
        summed(gaps + runs) - runs, np.array([m.height for m in masks])[owners]
    )
    starts = (columns - x) * h + rows - y
    gaps = starts - np.where(is_first, 0, np.roll(starts + runs, 1))
    lengths, is_set = np.stack([gaps, runs], 1).ravel(), np.tile([False, True], len(runs))
    for (x, y, w, h), at, count in zip(
        boxes.tolist(), firsts.tolist(), counts.tolist(), strict=True
    ):
        pixels = is_set[: 2 * count].repeat(lengths[2 * at : 2 * (at + count)])
        pixels.resize((w, h), refcheck=False)  # which adds the last gap
        yield x, y, pixels.T


@dataclass(frozen=True)
class MaskReading:
    """What can be drawn of a segmentation (None: the box only), and what is wrong with it."""

    mask: Mask | None = None
    problems: tuple[str, ...] = ()


def read_mask(segmentation: object, height: int, width: int) -> MaskReading:
    """Validate a decoded JSON `segmentation` of any shape for an image of the given size."""
    if segmentation in (None, [], [[]], {}, ""):
        return MaskReading()
    try:
        if not 0 < height * width <= MAX_PIXELS:
            raise _InvalidMaskError(
                f"masks need an image of 1 to {MAX_PIXELS:,} pixels, not {width}×{height}"
            )
        if isinstance(segmentation, dict):
            if mask := _small_mask(segmentation, height, width):
                return MaskReading(mask)
            runs = {"size": [height, width], "counts": _valid_runs(segmentation, height, width)}
            return MaskReading(_compress(runs, height, width))
        if polygons := _plain_polygons(segmentation):
            return MaskReading(_rasterise(polygons, height, width))
        parts, problems = _valid_parts(segmentation)
    except _InvalidMaskError as error:
        return MaskReading(None, (f"The mask is not drawn: {error}.",))
    if not parts:
        return MaskReading(None, problems)
    return MaskReading(_rasterise(parts, height, width), problems)


def polygons_of(segmentation: object) -> list[NDArray[np.float64]]:
    """Return the valid polygons of a decoded `segmentation`, each as x0, y0, x1, y1 and so on."""
    try:
        return _valid_parts(segmentation)[0]
    except _InvalidMaskError:
        return []


def coco_iou(
    rows: Any, columns: Any, crowd: NDArray[np.bool_] | None = None
) -> NDArray[np.float64]:
    """Return pycocotools' (N, M) IoUs of two lists of valid RLEs, or two arrays of xywh boxes.

    For a column that is a `crowd`, the denominator is the row's own area.
    """
    if not (len(rows) and len(columns)):
        return np.zeros((len(rows), len(columns)))
    is_crowd: Any = np.zeros(len(columns), np.uint8) if crowd is None else crowd.astype(np.uint8)
    # pycocotools gives NaN for boxes whose areas round to 0, and -1 for masks of different sizes.
    return np.asarray(np.fmax(coco_mask.iou(rows, columns, is_crowd), 0))


def mask_iou(masks: Sequence[Mask | None]) -> NDArray[np.float64]:
    """Return (N, N) IoUs among one image's masks, with NaN where one is None.

    Crowds are treated like any other mask.
    """
    ious = np.full((len(masks), len(masks)), np.nan)
    present = [place for place, mask in enumerate(masks) if mask]
    rles = [mask.rle for mask in masks if mask]
    ious[np.ix_(present, present)] = coco_iou(rles, rles)
    return ious


def segmentation_area(segmentation: object, height: int, width: int) -> float | None:
    """Return the `area` that COCO would record: a polygon's own, or an RLE's pixel count."""
    if not isinstance(segmentation, list):
        mask = read_mask(segmentation, height, width).mask
        return mask.area if mask else None
    parts = polygons_of(segmentation)
    return sum(map(_polygon_area, parts)) if parts else None


def _polygon_area(part: NDArray[np.float64]) -> float:
    x, y = part[0::2] - part[0], part[1::2] - part[1]
    return abs(float(x[:-1] @ y[1:] - x[1:] @ y[:-1])) / 2


def _compress(plain_rle: Any, height: int, width: int) -> Mask:
    return Mask.from_coco(coco_mask.frPyObjects(plain_rle, height, width))


def _rasterise(polygons: Any, height: int, width: int) -> Mask:
    parts: Any = coco_mask.frPyObjects(polygons, height, width)
    return Mask.from_coco(parts[0] if len(parts) == 1 else coco_mask.merge(parts))


def _plain_polygons(segmentation: object) -> list[list[float]] | None:
    """Return polygons that are well within every limit, in less time than numpy would take."""
    try:
        parts = msgspec.convert([segmentation], _Polygons).parts
    except msgspec.ValidationError:
        return None
    most_outline = sum((max(part) - min(part)) * len(part) for part in parts)
    return parts if most_outline <= MAX_OUTLINE and not any(len(p) % 2 for p in parts) else None


def flat_numbers(value: object) -> NDArray[np.float64] | None:
    """Return the value as an (N,) array, or None unless it is a flat list of finite numbers."""
    try:
        numbers = np.array(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    return numbers if numbers.ndim == 1 and np.isfinite(numbers).all() else None


def _numbers(values: object, what: str) -> NDArray[np.float64]:
    numbers = flat_numbers(values)
    if numbers is None:
        raise _InvalidMaskError(f"{what} is not a flat list of finite numbers")
    return numbers


def _valid_parts(polygons: object) -> tuple[list[NDArray[np.float64]], tuple[str, ...]]:
    """Return the polygons that can be drawn, and a sentence on each fault."""
    if not isinstance(polygons, list):
        raise _InvalidMaskError('"segmentation" is neither a list of polygons nor an RLE')
    problems = []
    if polygons and not any(isinstance(part, list) for part in polygons):
        problems.append("The polygon is a flat list, read as one part; wrap it in another list.")
        polygons = [polygons]
    if len(polygons) > MAX_PARTS:
        raise _InvalidMaskError(f"it has {len(polygons):,} parts, and the limit is {MAX_PARTS:,}")

    parts = []
    for number, part in enumerate(polygons, 1):
        try:
            if part != []:
                parts.append(_valid_part(part))
        except _InvalidMaskError as error:
            problems.append(f"Polygon part {number} is not drawn: {error}.")
    outline = sum(
        np.abs(part[2:] - part[:-2]).sum() + np.abs(part[:2] - part[-2:]).sum() for part in parts
    )
    if outline > MAX_OUTLINE:
        raise _InvalidMaskError(f"its outline is longer than the limit of {MAX_OUTLINE:,} pixels")
    return parts, tuple(problems)


def _valid_part(part: object) -> NDArray[np.float64]:
    numbers = _numbers(part, "it")
    if len(numbers) < 6 or len(numbers) % 2:
        raise _InvalidMaskError(
            f"it has {len(numbers)} numbers, and needs three or more x, y pairs"
        )
    if (farthest := np.abs(numbers).max()) > MAX_COORDINATE:
        raise _InvalidMaskError(f"a coordinate of {farthest:g} is past {MAX_COORDINATE:,}")
    return numbers


def _small_mask(rle: dict[str, object], height: int, width: int) -> Mask | None:
    """Return a short compressed RLE as it is, if it needs no correction."""
    if isinstance(counts := rle.get("counts"), str) and rle.get("size") == [height, width]:
        runs = _short_runs(counts)
        if runs and runs[0] >= 0 and min(runs[1:], default=1) > 0 and sum(runs) == height * width:
            return Mask(height, width, counts)
    return None


def _short_runs(counts: str) -> Sequence[int]:
    """Do as `_expand` does, where numpy would take longer. A long or faulty string gives none."""
    runs, number, shift = list[int](), 0, 0
    for code in counts.encode() if _SHORT_RLE.fullmatch(counts) else b"":
        number |= (code - 48 & 0x1F) << shift
        shift += 5
        if code < 80:
            number -= (code >= 64) << shift
            runs.append(number + runs[-2] if len(runs) > 2 else number)
            number = shift = 0
    return runs


def _valid_runs(rle: dict[str, object], height: int, width: int) -> list[int]:
    """Return an RLE's plain run lengths, with no empty run but perhaps the first."""
    size = _numbers(rle.get("size"), '"size"').tolist()
    if size != [height, width]:
        given = ", ".join(f"{side:g}" for side in size[:3])
        raise _InvalidMaskError(
            f'"size" is [{given}], but the image\'s [height, width] is [{height}, {width}]'
        )
    counts = rle.get("counts")
    runs = _expand(counts) if isinstance(counts, str) else _numbers(counts, '"counts"')
    if (runs < 0).any() or (runs % 1).any():
        raise _InvalidMaskError('"counts" holds a negative or fractional run')
    if runs.max(initial=0) > 2**53:  # their sum could overflow
        raise _InvalidMaskError('"counts" holds a run that is longer than any image')
    if runs.sum() != height * width:
        raise _InvalidMaskError(
            f'"counts" sum to {runs.sum():,.0f}, but the image has {height * width:,} pixels'
        )
    # An empty run in the middle is legal, but overflows pycocotools' toBbox: merge its neighbours.
    edges, repeats = np.unique(np.cumsum(runs).astype(np.int64), return_counts=True)
    edges = edges[(repeats % 2 == 1) & (edges < height * width)]
    merged: list[int] = np.diff(edges, prepend=0, append=height * width).tolist()
    return merged


def _expand(counts: str) -> NDArray[np.float64]:
    """Return the runs of a compressed RLE string.

    From the fourth on, a number is the difference from the run two before.
    """
    runs, _ = _numbers_in(counts)
    runs[1::2] = np.cumsum(runs[1::2])
    runs[2::2] = np.cumsum(runs[2::2])
    return runs.astype(np.float64)


def _numbers_in(counts: str) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """Return the numbers of a compressed RLE string, and the place of each one's last character.

    Each character, less 48, holds five bits of a signed number, low bits first, and a sixth bit
    for "more follows".
    """
    if counts.startswith(("b'", 'b"')):
        raise _InvalidMaskError('"counts" is the printed form of Python bytes; decode them first')
    codes = np.frombuffer(counts.encode("utf-8", "replace"), np.uint8).astype(np.int64) - 48
    last = np.flatnonzero((codes & 0x20) == 0)
    lengths = np.diff(last, prepend=-1)
    complete = len(last) > 0 and last[-1] == len(codes) - 1
    if not complete or codes.min() < 0 or codes.max() > 63 or lengths.max() > _MAX_RUN_CHARACTERS:
        raise _InvalidMaskError('"counts" is not a compressed RLE string')
    first = last - lengths + 1
    place = np.arange(len(codes)) - np.repeat(first, lengths)
    numbers = np.add.reduceat((codes & 0x1F) << (5 * place), first)
    return numbers - (((codes[last] & 0x10) >> 4) << (5 * lengths)), last

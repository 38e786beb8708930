"""The sizes of images, and the numbers, sizes and shapes of their objects."""

import math
from dataclasses import dataclass

import numpy as np

from ..core.ranges import SIZES, Range, in_ranges
from ..core.selection import Selection
from .bins import Axis, Grid, Histogram, grid, histogram, round_steps, selected_values
from .marks import Mark, Marker

_LISTED = 6
_MOST_STEPS = 16


@dataclass(frozen=True)
class SizeCount:
    width: int
    height: int
    images: Mark


@dataclass(frozen=True)
class ImageSizes:
    """The number of different sizes, the commonest of them, and how all are spread."""

    distinct: int
    commonest: list[SizeCount]
    spread: Grid | None  # widths across and heights down; None where `commonest` lists all


def image_sizes(selection: Selection, marker: Marker) -> ImageSizes:
    sizes_wh = selection.index.sizes_wh[selection.item_mask].astype(np.int64)
    # Both sides go into one integer, since numpy finds distinct rows far more slowly.
    keys, counts = np.unique(sizes_wh[:, 0] << 32 | sizes_wh[:, 1], return_counts=True)
    commonest = []
    for place in np.argsort(-counts, kind="stable")[:_LISTED]:
        width, height = divmod(int(keys[place]), 1 << 32)
        sides = {"image_width": Range(width, width), "image_height": Range(height, height)}
        commonest.append(
            SizeCount(width, height, marker.mark(counts[place], "images", ranges=sides))
        )
    if len(keys) <= _LISTED:
        return ImageSizes(len(keys), commonest, None)
    starts = round_steps(sizes_wh.max(axis=1), _MOST_STEPS)
    across, down = (Axis.counting(key, starts) for key in ("image_width", "image_height"))
    return ImageSizes(len(keys), commonest, grid(selection, marker, across, down))


_FEWEST_COUNTS, _MOST_COUNTS = 6, 40
# In even logarithmic steps, three of which lead from one of COCO's limits to the other.
_AREAS = [round(32**2 * 9 ** (step / 3)) for step in range(-6, 13)]
_FEWEST_AREAS = 12
# Half a doubling apart, so that 1:8, 1:4, 1:2, 1:1 and so on each lie in the middle of a range.
_ASPECTS = [0, 0.11, 0.15, 0.21, 0.3, 0.42, 0.59, 0.84, 1.19, 1.68, 2.38, 3.36, 4.76, 6.73, 9.51]
_CENTRES = [step / 20 for step in range(21)]


@dataclass(frozen=True)
class Boxes:
    """The charts of a selection's boxes."""

    per_image: Histogram  # of all an image's objects, as the filter `objects` counts them
    size_classes: dict[str, Mark]
    areas: Histogram
    aspects: Histogram  # height over width
    centres: Grid  # as fractions of the image, from its top left


def boxes(selection: Selection, marker: Marker) -> Boxes:
    areas = selected_values(selection, "size")
    edges = _AREAS[: max(_FEWEST_AREAS, sum(bool((areas >= edge).any()) for edge in _AREAS))]
    steps = round_steps(selected_values(selection, "objects"), _MOST_COUNTS)
    # Images without objects always have a range of their own.
    counts = [0, *range(1, max(steps.stop + 1, _FEWEST_COUNTS), steps.step)]
    return Boxes(
        per_image=histogram(selection, marker, Axis.counting("objects", counts)),
        size_classes={
            name: marker.mark(int(in_ranges(areas, [span]).sum()), "objects", ranges={"size": span})
            for name, span in SIZES.items()
        },
        areas=histogram(selection, marker, Axis.between("size", [-math.inf, *edges, math.inf])),
        aspects=histogram(selection, marker, Axis.between("aspect", [*_ASPECTS, math.inf])),
        centres=grid(
            selection,
            marker,
            Axis.between("centre_x", _CENTRES),
            Axis.between("centre_y", _CENTRES),
        ),
    )

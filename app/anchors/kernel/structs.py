"""The records that Python and the compiled kernel share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Record = Any  # one element of a structured array, whose fields the kernel reads as attributes
Records = NDArray[Any]
Box = tuple[float, float, float, float]
BoxForms = tuple[Box, Box]  # one box as xyxy in input pixels, and as cxcywh in fractions

# The kernel knows a border mode by its index in this list.
BORDERS = ("off", "before", "after", "zero-iou")
OFF, BEFORE, AFTER, ZERO_IOU = range(len(BORDERS))

SHARED_SETTINGS = {
    "rule": "i1",  # an index in `ASSIGNERS`
    "uses_iou": "?",
    "crowd_limit": "f4",
    "border": "i1",
    "margin": "f8",
    "shape_major": "?",  # as `Level.shape_major`
    "float64_iou": "?",  # each of these two is otherwise float32
    "float64_boxes": "?",
    "only_matched": "?",  # only `matched` is asked for, so causes and most fallbacks are skipped
    "add_to_overlaps": "f4",  # 1 where pixels are counted inclusively
    "add_to_sides": "f4",
}
"""The fields of `Work.settings` that every assigner has. Each `Kernel` adds its own."""


def _struct(**fields: str) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


AXIS = _struct(
    near="i8",  # where its cells' near edges start in `edges`
    far="i8",
    cells="i8",
    origin="f8",  # the first cell's near edge
    stride="f8",
    per_stride="f8",  # 1 / stride
    length="f8",  # from the near edge to the far one
    side="f8",  # the same, as the IoU measures it
    slack="f8",  # rounding moves no edge or length by more than this
)
"""The anchors of one shape of one level, along x or y. Lengths are in input pixels."""

PLANE = _struct(
    level="i4",
    shape="i4",
    shapes="i4",  # of its level
    first="i4",  # the index of its first anchor
    row_step="i4",
    column_step="i4",
    left="i4",  # the columns and rows that pass the border test, with exclusive ends
    right="i4",
    top="i4",
    bottom="i4",
    area="f8",  # of its shape, as the IoU measures it
    ratio="f8",  # height over width
    spare="f8",  # rounding changes no side of an anchor or a box by more. All planes have the same
    wide="f8",  # the most that its sides can come to, and the least for its area
    tall="f8",
    least_area="f8",
    fit="f8",  # `shape_fit`, of the box that `likely_best` had last
)
"""One shape of one level, on the present image."""

CLAIM = _struct(
    score="f8",  # the IoU, or whatever else the assigner ranks by
    x1="f4",
    y1="f4",
    x2="f4",
    y2="f4",
    anchor="i4",
    plane="i4",
    owner="i4",  # the first object with the highest score
    taker="i4",  # the last object whose fallback claimed it, or -1
    inside="?",  # whether it passes the border test
)
"""An anchor that an object wants."""

IMAGE = _struct(
    input="i8",  # its row in `Layout.rows_xy`
    resized_w="f8",
    resized_h="f8",
    padded_w="f8",
    padded_h="f8",
    start="i8",  # its range of the OBJECT records
    end="i8",
    crowd_start="i8",
    crowd_end="i8",
)
"""One image: its sizes, and where its anchors, objects and crowds are."""

OBJECT = _struct(
    x1="f8",
    y1="f8",
    x2="f8",
    y2="f8",
    cx="f4",  # the same box in fractions of the input
    cy="f4",
    w="f4",
    h="f4",
    best="f8",  # its highest IoU
    floor="f8",  # it claims no anchor of a lower IoU
    first_plane="i2",  # the range of planes that could reach `floor`
    stop_plane="i2",
    hint="i2",  # for `only_matched`: the plane to try first, and then the one that matched it
    positives="i4",
    claims_end="i4",  # where the entries that it added to `Work.table` end
    verdict="i1",
    cause="i1",
    misfit="?",  # its assigner found that a box of this shape would be `matched` nowhere
)
"""A kept object: its box going in, and its result coming out."""


class Work(NamedTuple):
    """All that the kernel works with on one image. It allocates nothing itself."""

    settings: Record
    edges: NDArray[np.float32]
    xs: Records  # an AXIS for each plane
    ys: Records
    planes: Records
    crowds: NDArray[np.float32]  # (C, 4)
    found: Records  # one object's CLAIMs
    table: Records  # all objects' CLAIMs, one for each anchor
    slots: NDArray[np.int32]  # where each anchor may be in `table`

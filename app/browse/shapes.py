"""An object as the grid and the viewer draw it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..core.index import corners_at
from ..core.packing import finite
from ..core.selection import Selection
from ..core.splits import RowMask, Rows
from ..geometry.masks import Mask, MaskReading
from ..geometry.rotated import sides_and_angles
from ..workspace import Workspace
from .specks import Specks, are_specks, grouped

_KEPT_MASKS = 2048


@dataclass(frozen=True)
class Shape:
    id: str
    category: int
    box: list[float] | None  # x, y, w, h in image pixels
    area: float | None
    crowd: bool
    passes_filter: bool
    mask: Mask | None
    mask_problems: tuple[str, ...]
    record: int
    keypoints: list[list[float]] | None  # x, y and visibility of each; None if none is labelled
    keypoint_problems: tuple[str, ...]
    pose_record: int | None  # where another file holds the keypoints
    corners: list[float] | None = None  # x and y of each, if the box is rotated
    rotated: list[float] | None = None  # then also its own width, height and angle


def _mask_reader(workspace: Workspace) -> Callable[[int], MaskReading]:
    """The grid asks for the same masks again after each filter and visit, so some are kept.

    An edited index keeps its own, and a panoptic PNG may change at any time.
    """
    index = workspace.index
    if index.origin or index.items["segments_record"].null_count < len(index.items):
        return index.read_mask
    return workspace.cache.get("mask reader", lambda _: lru_cache(_KEPT_MASKS)(index.read_mask))


def shape_of(selection: Selection, row: int) -> Shape:
    index = selection.index
    box = index.boxes_xywh[row]
    reading = _mask_reader(selection.workspace)(row)
    pose = index.read_keypoints(row)
    points, corners = pose.points, corners_at(index.corners, row)
    return Shape(
        id=index.object_id(row),
        category=int(index.object_categories[row]),
        box=None if np.isnan(box).any() else box.tolist(),
        area=finite(index.areas[row]),
        crowd=bool(index.crowd[row]),
        passes_filter=bool(selection.object_mask[row]),
        mask=reading.mask,
        mask_problems=reading.problems,
        record=index.objects["record"][row].as_py(),
        keypoints=points.tolist() if points is not None and (points[:, 2] > 0).any() else None,
        keypoint_problems=pose.problems,
        pose_record=index.objects["pose_record"][row].as_py(),
        corners=corners,
        rotated=corners and sides_and_angles(np.reshape(corners, (1, 4, 2)))[0].tolist(),
    )


def whole_and_specks(
    selection: Selection, item: int, missed: RowMask | None = None
) -> tuple[Rows, list[Specks]]:
    """Return the rows of the objects that an image's tile draws whole, and the others as specks.

    `missed` marks the dataset's objects that no prediction finds.
    """
    index = selection.index
    rows, size_wh = index.objects_of(item), index.size_wh(item)
    chosen = are_specks(index.boxes_xywh[rows], selection.object_mask[rows], size_wh)
    if not len(small := rows[chosen & ~index.crowd[rows]]):
        return rows, []
    categories = index.object_categories[small]
    # Reading masks is the slow part, so the first speck of each category answers for the rest.
    _, firsts, places = np.unique(categories, return_index=True, return_inverse=True)
    masked = np.array([index.read_mask(row).mask is not None for row in small[firsts].tolist()])
    return np.setdiff1d(rows, small), grouped(
        size_wh,
        index.boxes_xywh[small],
        None if index.corners is None else index.corners[small],
        categories,
        selection.object_mask[small],
        masked[places],
        np.zeros(len(small), np.intp) if missed is None else missed[small].astype(np.intp),
        ("truth", "missed"),
    )

"""What the Changes page shows: the report, and a before-and-after pair of crops for each change."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ..browse.tiles import TileId
from ..core.index import Index, corners_at
from ..errors import NotFoundError
from ..geometry.masks import Mask
from ..render.colours import category_colours
from ..render.thumbnails import whole_window, window_around
from ..storage.thumbnails import Window
from .comparison import PARTS, Diff, Kind
from .report import Report, as_crowd, grouped, report_of

_MOST_GROUPS = 200
_MOST_NEIGHBOURS = 100  # boxes that are drawn around the one that changed
_LEAST_SIDE = 0.08  # of the image's, so that a tiny object can be recognised by its surroundings
_CONTEXT = 0.15  # of a box's side, which is added to the usual margin at each end


@dataclass(frozen=True)
class Outline:
    box: list[float] | None  # x, y, w, h in image pixels
    colour: str
    mask: Mask | None = None
    keypoints: list[list[float]] | None = None
    corners: list[float] | None = None  # x and y of each, if the box is rotated


@dataclass(frozen=True)
class Crop:
    """One side of a change."""

    item: str
    file_name: str
    split: str
    label: str | None
    colour: str | None
    window: Window
    subject: Outline | None
    others: list[Outline]
    opens: TileId | None  # what its viewer can show of it


@dataclass(frozen=True)
class ChangeView:
    before: Crop | None  # None if that version does not have the image
    after: Crop | None
    part: str | None  # that has moved


@dataclass(frozen=True)
class ChangeList:
    kind: Kind
    total: int  # in the group that was asked for
    start: int
    changes: list[ChangeView]


@dataclass(frozen=True)
class ChangesView:
    report: Report
    lists: list[ChangeList]


def changes_view(
    diff: Diff,
    viewed: tuple[Index, Index],
    kind: Kind | None,
    group: str | None,
    start: int,
    count: int,
) -> ChangesView:
    """Return a slice of the changes of one kind, or of each. Past the end, it is the last slice.

    `viewed` has the datasets in whose viewers the old crops and the new ones open.
    """
    report, colours, lists = report_of(diff), _colours(diff), []
    for own in (each.kind for each in report.kinds if kind in (None, each.kind)):
        changes = diff.changes[own]
        if group is not None:
            names, groups = grouped(diff, own)
            changes = changes.where(np.array([name == group for name in names])[groups])
        first = min(start, max(changes.size - 1, 0) // count * count)
        rows = zip(*(each[first : first + count].tolist() for each in changes), strict=True)
        views = [_change_view(diff, viewed, colours, *row) for row in rows]
        lists.append(ChangeList(own, changes.size, first, views))
    kinds = [replace(each, groups=each.groups[:_MOST_GROUPS]) for each in report.kinds]
    return ChangesView(replace(report, kinds=kinds), lists)


def _colours(diff: Diff) -> dict[str, str]:
    """A category has the colour that the new version's pages give it, and others take the next."""
    names = dict.fromkeys([*diff.new.index.category_names, *diff.old.index.category_names])
    return dict(zip(names, category_colours(len(names)), strict=True))


def _change_view(
    diff: Diff,
    viewed: tuple[Index, Index],
    colours: dict[str, str],
    old_item: int,
    new_item: int,
    old_object: int,
    new_object: int,
    part: int,
) -> ChangeView:
    """Both crops show the same part of the image, which holds both boxes."""
    sides = (diff.old.index, old_item, old_object), (diff.new.index, new_item, new_object)
    corners = np.array(
        [
            (index.boxes_xywh[row, :2] + end * index.boxes_xywh[row, 2:]) / index.sizes_wh[item]
            for index, item, row in sides
            for end in (-_CONTEXT, 1 + _CONTEXT)
            if row >= 0 and np.isfinite(index.boxes_xywh[row]).all()
        ]
    )
    shown = PARTS[part] if part >= 0 else None

    def crop(index: Index, item: int, row: int, viewer: Index) -> Crop | None:
        if item < 0:
            return None
        window = whole_window(index, item)
        if len(corners):
            box = np.array([corners.min(axis=0), np.ptp(corners, axis=0)]) * index.sizes_wh[item]
            lacking = (_LEAST_SIDE * index.sizes_wh[item] - box[1]).clip(0)
            window = window_around(index, item, np.append(box[0] - lacking / 2, box[1] + lacking))
        own = _crop(index, item, row, window, shown, colours)
        return own if viewer is index else replace(own, opens=_tile_in(viewer, own))

    return ChangeView(crop(*sides[0], viewed[0]), crop(*sides[1], viewed[1]), shown)


def _tile_in(index: Index, crop: Crop) -> TileId | None:
    """A later edit may have removed the object, or its whole image."""
    tile = None
    with suppress(NotFoundError):
        item, tile = index.item_row(crop.item), TileId(crop.item)
        if crop.opens and crop.opens.object is not None:
            index.object_row(crop.opens.object, item)
            return crop.opens
    return tile


def _crop(
    index: Index, item: int, row: int, window: Window, part: str | None, colours: dict[str, str]
) -> Crop:
    def outline(own: int) -> Outline:
        box, name = index.boxes_xywh[own], index.category_names[index.object_categories[own]]
        listed = None if np.isnan(box).any() else box.tolist()
        return Outline(listed, colours[name], corners=corners_at(index.corners, own))

    subject = outline(row) if row >= 0 else None
    if subject and part == "mask":
        subject = replace(subject, mask=index.read_mask(row).mask)
    if subject and part == "keypoints" and (points := index.read_keypoints(row).points) is not None:
        subject = replace(subject, keypoints=points.tolist())
    category = index.object_categories[row] if row >= 0 else index.item_categories[item]
    label = index.category_names[category] if category >= 0 else None
    others = index.objects_of(item)
    boxes, start, size = index.boxes_xywh[others], np.array(window[:2]), np.array(window[2:])
    in_view = (boxes[:, :2] < start + size) & (boxes[:, :2] + boxes[:, 2:] > start)
    others = others[in_view.all(axis=1) & (others != row)][:_MOST_NEIGHBOURS]
    return Crop(
        item=index.item_id(item),
        file_name=index.items["file_name"][item].as_py() or index.item_id(item),
        split=index.split_names[index.item_splits[item]],
        label=as_crowd(label) if label and row >= 0 and index.crowd[row] else label,
        colour=None if label is None else colours[label],
        window=window,
        subject=subject,
        others=list(map(outline, others.tolist())),
        opens=TileId(index.item_id(item), index.object_id(row) if row >= 0 else None),
    )

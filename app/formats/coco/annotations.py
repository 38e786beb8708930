"""The `annotations` list of a COCO file, joined to its images and categories."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...core.splits import MAX_SIDE, Category, Finding, Objects, Rows
from ...geometry.masks import read_mask, segmentation_area
from .categories import point_count
from .images import Images
from .structs import Annotation, Chunk, Ids, as_array, gather_ids

_NO_BOX = (-np.inf,) * 4  # unlike NaN, no program writes this by accident


@dataclass(frozen=True)
class Annotations:
    """The list as columns, before any ID is resolved."""

    ids: Ids
    image_ids: Ids
    category_ids: Ids
    boxes_xywh: NDArray[np.float64]
    areas: NDArray[np.float64]
    crowd: NDArray[np.bool_]
    ignore: NDArray[np.bool_]
    point_counts: Rows  # see `point_count`
    records: Rows

    @classmethod
    def join(cls, parts: Iterable[tuple[Any, ...]]) -> "Annotations":
        """Concatenate what `columns_of` returned for each chunk."""
        columns = list(zip(*parts, strict=True))
        ids, image_ids, category_ids = map(Ids.join, columns[:3])
        return cls(ids, image_ids, category_ids, *map(np.concatenate, columns[3:]))


def columns_of(chunk: Chunk[Annotation]) -> tuple[Any, ...]:
    """Return a chunk's values for each field of `Annotations`, in a form that pickles quickly."""
    listed = chunk.structs  # comprehensions read fields several times faster than `values`
    boxes: list[float] = []
    for entry in listed:
        boxes += entry.bbox or _NO_BOX
    return (
        gather_ids([entry.id for entry in listed]),
        gather_ids([entry.image_id for entry in listed]),
        gather_ids([entry.category_id for entry in listed]),
        as_array(boxes, "d").reshape(-1, 4),
        as_array([nan if entry.area is None else entry.area for entry in listed], "d"),
        as_array([entry.iscrowd for entry in listed], "?"),
        as_array([entry.ignore for entry in listed], "?"),
        as_array([0 if e.keypoints is None else point_count(e.keypoints) for e in listed], "i"),
        chunk.records,
    )


def join_objects(
    listed: Annotations,
    images: Images,
    categories: list[Category],
    category_ids: Ids,
    findings: list[Finding],
) -> Objects:
    """Resolve IDs. Unknown categories are appended to `categories`, under a name that says so."""
    items = find_items(listed.image_ids, images, findings)
    for row in np.flatnonzero(items < 0).tolist():
        known = listed.image_ids.text[row].as_py() in images.ambiguous
        message = (
            f"Annotation {listed.ids.shown(row)} points to image {listed.image_ids.shown(row)}, "
            f'which is {"listed several times in" if known else "missing from"} "images", and is '
            'left out. Correct that image or "image_id".'
        )
        findings.append(Finding("unknown-image", "error", message, record=listed.records[row]))
    kept = np.flatnonzero(items >= 0)

    rows = _resolve(listed.category_ids, category_ids, "category_id", findings)[kept]
    invented: dict[str, int] = {}
    for row in np.flatnonzero(rows < 0).tolist():
        unknown = listed.category_ids.text[kept[row]].as_py() or "null"
        if unknown not in invented:
            invented[unknown] = len(categories)
            categories.append(Category(unknown, f"unknown category {unknown}"))
        rows[row] = invented[unknown]
        message = f'"category_id" {unknown} names no single entry of "categories". Correct either.'
        findings.append(Finding("unknown-category", "error", message, object=row))

    keep: Any = kept if len(kept) < len(items) else slice(None)
    return Objects(
        source_ids=listed.ids.text.take(kept) if len(kept) < len(items) else listed.ids.text,
        items=items[keep],
        categories=rows,
        boxes_xywh=listed.boxes_xywh[keep],
        areas=listed.areas[keep],
        crowd=listed.crowd[keep],
        ignore=listed.ignore[keep],
        records=listed.records[keep],
    )


def find_items(image_ids: Ids, images: Images, findings: list[Finding]) -> Rows:
    """Return each ID's row in `images`, or -1 where it names no single image."""
    items = _resolve(image_ids, images.ids, "image_id", findings)
    if images.ambiguous:
        items[[image_id in images.ambiguous for image_id in image_ids.text.to_pylist()]] = -1
    return items


def _resolve(references: Ids, targets: Ids, field: str, findings: list[Finding]) -> Rows:
    """Return each reference's row in `targets`, or -1. 7 and "7" are joined, with a finding."""
    alike = references.values.type == targets.values.type
    sought, known = (ids.values if alike else ids.text for ids in (references, targets))
    found = pc.index_in(sought, known, skip_nulls=True)
    rows = np.array(found.fill_null(-1), np.int32)
    if references.quoted.any() or targets.quoted.any():
        joined = np.flatnonzero(rows >= 0)
        mixed = joined[references.quoted[joined] != targets.quoted[rows[joined]]]
        if len(mixed):
            message = (
                f'"{field}" is {references.shown(mixed[0])} where the ID is '
                f"{targets.shown(rows[mixed[0]])} (annotations like this: {len(mixed):,}). They "
                "are joined here, but pycocotools would not. Write both as numbers."
            )
            findings.append(Finding("mixed-id-types", "warning", message))
    return rows


def complete_geometry(
    objects: Objects,
    sizes_wh: Rows,
    segmentation: Callable[[int], object],
    findings: list[Finding],
) -> None:
    """Fill in the image sizes, boxes and areas that the source left out.

    `segmentation` gives an object's mask by its row; a complete file never calls for one.
    """
    boxes, areas = objects.boxes_xywh, objects.areas
    not_finite = ~np.logical_and.reduce(np.isfinite(boxes.T, order="C"))
    absent = boxes[:, 2] == _NO_BOX[2]
    boxes[not_finite] = np.nan

    if (unsized := sizes_wh[:, 0] == 0).any():
        extents = np.ones(sizes_wh.shape)
        np.fmax.at(extents, objects.items, boxes[:, :2] + boxes[:, 2:])
        sizes_wh[unsized] = np.ceil(extents[unsized]).clip(max=MAX_SIDE)

    for row in np.flatnonzero(not_finite | ~np.isfinite(areas)).tolist():
        width, height = sizes_wh[objects.items[row]].tolist()
        shape = segmentation(row)
        if not_finite[row]:
            mask = read_mask(shape, height, width).mask
            if mask:
                boxes[row] = mask.box_xywh
            if not (mask and absent[row]):
                shown = "The box of its mask is shown" if mask else "No box is shown"
                message = f'"bbox" is not four finite numbers. {shown}; correct it.'
                findings.append(Finding("invalid-box", "error", message, object=row))
        if not np.isfinite(areas[row]):
            area = segmentation_area(shape, height, width)
            w, h = boxes[row, 2:].tolist()
            areas[row] = abs(w * h) if area is None else area

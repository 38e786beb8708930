"""COCO's twelve figures and its precision curves, from hotcoco, which is a faster COCOeval."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...dataset.index import Index
from ...dataset.memory import remembered
from ...dataset.source import Progress
from ...dataset.splits import Flags, Rows
from .shapes import Shapes

_ALL_AREAS, _MOST_DETECTIONS = 0, -1  # places along COCOeval's last two axes


@dataclass(frozen=True, eq=False)
class Precision:
    """What COCOeval reports: its twelve `stats`, and precision by recall for each category."""

    stats: list[float]  # -1 where there is no object to measure one on
    categories: Rows  # those that have an object
    curves: NDArray[np.float64]  # (categories, 10 IoUs, 101 recalls)

    @property
    def nbytes(self) -> int:
        return self.curves.nbytes


def precision_of(
    shapes: Shapes, images: Flags, wanted_categories: Flags, progress: Progress
) -> Precision:
    """Evaluate the flagged images and categories."""
    scope = [
        (zlib.crc32(flags.tobytes()), int(flags.sum())) for flags in (images, wanted_categories)
    ]
    key = "precision", shapes.predictions.version, shapes.masks is not None, *scope

    def compute(progress: Progress) -> Precision:
        progress("evaluating", 0)
        return _evaluate(shapes, images, wanted_categories)

    return remembered(key, compute, progress)


def _evaluate(shapes: Shapes, images: Flags, wanted_categories: Flags) -> Precision:
    import hotcoco

    predictions, index = shapes.predictions, shapes.predictions.index
    chosen = (
        shapes.taking_part & images[index.object_items] & wanted_categories[index.object_categories]
    )
    objects = np.flatnonzero(chosen)
    categories = np.unique(index.object_categories[chosen & ~index.crowd])
    if not len(categories):
        return Precision([-1.0] * 12, categories, np.empty((0, 10, 101)))
    objects = objects[np.isin(index.object_categories[objects], categories)]
    rows = np.flatnonzero(images[predictions.items] & np.isin(predictions.categories, categories))

    image_ids = _image_ids(index)
    by_mask = shapes.masks is not None
    sizes = zip(image_ids[images].tolist(), index.sizes_wh[images].tolist(), strict=True)
    truth = hotcoco.COCO.from_arrays(
        [{"id": number, "width": w, "height": h} for number, (w, h) in sizes],
        [{"id": row + 1, "name": str(row)} for row in categories.tolist()],
        image_ids[index.object_items[objects]],
        index.object_categories[objects] + 1,
        index.boxes_xywh[objects],
        area=np.nan_to_num(index.areas[objects]).clip(0, 1e10),
        iscrowd=index.crowd[objects],
        segmentation=shapes.of_objects(objects) if by_mask else None,
    )
    table = np.column_stack(
        [
            image_ids[predictions.items[rows]],
            predictions.boxes_xywh[rows],
            predictions.scores[rows],
            predictions.categories[rows] + 1,
        ]
    )
    results = truth.load_res(table, segmentation=shapes.of_predictions(rows) if by_mask else None)
    # Results from a table get their boxes' areas, but one with only a mask has the mask's.
    areas = predictions.areas[rows]
    own = np.flatnonzero(areas != predictions.boxes_xywh[rows, 2:].prod(axis=1))
    if len(own):
        results.update_anns(ids=own + 1, area=areas[own])
    evaluator = hotcoco.COCOeval(truth, results, "segm" if by_mask else "bbox")
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summary_lines()  # it fills `stats`, as `summarize` does, but prints nothing
    accumulated: Any = evaluator.eval
    curves = accumulated["precision"][..., _ALL_AREAS, _MOST_DETECTIONS].transpose(2, 0, 1)
    return Precision([float(value) for value in evaluator.stats], categories, curves.copy())


def _image_ids(index: Index) -> Rows:
    """Number the images from 1 in the order of their IDs, by which COCOeval breaks ties."""
    ids = [own or "" for own in index.items["source_id"].to_pylist()]
    if all(own.isdecimal() for own in ids):
        width = max(map(len, ids))
        ids = [own.zfill(width) for own in ids]
    order = sorted(range(len(ids)), key=ids.__getitem__)
    return np.argsort(order) + 1

"""A model's predictions beside the truth. The dataset's `score`, `iou` and `overlap` hold."""

import numpy as np
import pyarrow as pa

from ..analysis.predictions.recall import SizeRecall
from ..dataset.predictions import OUTCOMES, UNDER_SCORE
from ..dataset.query import Query
from ..dataset.source import no_progress
from ..views import evaluation as views
from .datasets import Dataset, analysis_of
from .joining import joined


def evaluate(data: Dataset, *, masks: bool = False) -> views.Evaluation:
    """COCO's twelve figures, the outcomes, and each category's AP, on what `where` chose."""
    return views.evaluation(_scope(data, masks), no_progress)


def recall(data: Dataset, recipe: object = None, *, masks: bool = False) -> dict[str, SizeRecall]:
    """For each size of object: recall by anchor verdict, and by best anchor IoU."""
    return views.recall(_scope(data, masks), analysis_of(data, recipe), no_progress)


def _scope(data: Dataset, masks: bool) -> views.Scope:
    settings = Query(overlap="mask" if masks else None).matching_as(data.selection.query)
    return views.Scope.of(joined(settings, data), [joined(each, data) for each in data.filters])


def outcomes(data: Dataset) -> pa.Table:
    """A row for each selected prediction. `object` is the one that its outcome is about."""
    selection = data.selection if data.selection.query.judged else data.where("").selection
    judged, index = selection.query.ask_judged(), data.index
    rows = np.flatnonzero((judged.outcomes != UNDER_SCORE) & selection.prediction_flags)
    own, partners = judged.predictions, judged.partners[rows]
    return pa.table(
        {
            "id": pa.array(own.numbers[rows]).cast(pa.string()),
            "item_id": index.items["id"].take(own.items[rows]),
            "category": index.categories["name"].take(own.categories[rows]),
            "bbox": pa.FixedSizeListArray.from_arrays(own.boxes_xywh[rows].ravel(), 4),
            "score": own.scores[rows],
            "outcome": pa.array(OUTCOMES).take(judged.outcomes[rows]),
            "object": index.objects["id"].take(pa.array(partners, mask=partners < 0)),
            "iou": pa.array(judged.ious[rows], mask=partners < 0),
        }
    )

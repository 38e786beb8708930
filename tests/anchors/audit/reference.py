"""The audit and the dense assignment of one image at a time, in one form."""

import numpy as np

from anchorscope.anchors.assignment import assign_image
from anchorscope.anchors.verdicts import CAUSES, VERDICTS, Verdict
from anchorscope.anchors.why.causes import diagnose


def dense_rows(gt, recipe):
    """For each object: verdict, cause, best IoU, positives, and positives by plane."""
    assignment = assign_image(gt, recipe)
    firsts = np.cumsum([0, *(level.dims[0] for level in assignment.grid.levels)])
    rows = []
    for number in range(len(gt.areas)):
        found = diagnose(assignment, number)
        if found.verdict is Verdict.DROPPED:
            rows.append((found.verdict, found.cause, None, 0, {}))
            continue
        anchors = np.unique(assignment.match.anchors[assignment.owners == number])
        levels, shapes, _, _ = assignment.grid.locate(anchors)
        shapes = shapes * (not recipe.matching.query_count)  # all queries count as one plane
        planes, counts = np.unique(firsts[levels] + shapes, return_counts=True)
        best = float(assignment.best_ious[number])
        uses = dict(zip(planes.tolist(), counts.tolist(), strict=True))
        rows.append(
            (found.verdict, found.cause, None if np.isnan(best) else best, len(anchors), uses)
        )
    return rows


def audited_rows(per_object):
    ends = np.cumsum(per_object.use_counts).tolist()
    uses = list(zip(per_object.use_planes.tolist(), per_object.use_positives.tolist(), strict=True))
    columns = per_object.verdicts, per_object.causes, per_object.best_ious, per_object.positives
    return [
        (
            VERDICTS[verdict],
            None if cause < 0 else CAUSES[cause],
            None if np.isnan(best) else best,
            positives,
            dict(uses[start:end]),
        )
        for verdict, cause, best, positives, start, end in zip(
            *(column.tolist() for column in columns), [0, *ends], ends, strict=False
        )
    ]

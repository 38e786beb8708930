"""The suspects on the Findings page."""

from dataclasses import dataclass, replace

import numpy as np

from ...browse.shapes import shape_of
from ...browse.tiles import Tile
from ...core.selection import Selection, select
from ...render.thumbnails import crop_window, whole_window, window_around
from ...saved.decisions import decided_in
from ...saved.flags import ANY_FLAG, flagged_if_readable
from ...workspace import Workspace
from ..view import Predicted, Prediction
from .ranking import evidence
from .suspects import KINDS, LabelIssues, of_kinds


@dataclass(frozen=True)
class SuspectView:
    kind: str
    score: float
    evidence: str
    object: str | None
    tile: Tile  # with the label, and with the model's box if there is one


@dataclass(frozen=True)
class SuspectsView:
    method: str
    judged: int
    counts: dict[str, int]  # by kind
    suspects: list[SuspectView]  # those that were asked for
    rejected: int  # in a review, and so not counted
    proposed: int  # changes that wait for someone who may edit


def suspects_view(
    workspace: Workspace, issues: LabelIssues, kind: str, start: int, count: int
) -> SuspectsView:
    """Return a slice of the suspects of one kind, or of `any`."""
    index, selection = workspace.index, select(workspace)
    found = flagged_if_readable(workspace)
    flagged_items, flagged_objects = found.rows([ANY_FLAG])
    views = []
    for own in issues.suspects[of_kinds(issues.suspects, [kind])][start : start + count]:
        row = int(own["object"])
        flagged = own["item"] in flagged_items if row < 0 else row in flagged_objects
        tile = _tile(selection, issues, own)
        if row < 0 and tile.predicted:  # a missing label
            flagged = found.has_box(int(own["item"]), tile.predicted.predictions[0].box)
        tile = replace(tile, flagged=flagged)
        object_id = None if row < 0 else index.object_id(row)
        said = evidence(index, issues, own)
        views.append(SuspectView(KINDS[own["kind"]], float(own["score"]), said, object_id, tile))
    counts = np.bincount(issues.suspects["kind"], minlength=len(KINDS)).tolist()
    by_kind: dict[str, int] = dict(zip(KINDS, counts, strict=True))
    decided = decided_in(workspace)
    lists = len(decided.listed("rejected")), len(decided.listed("proposed"))
    return SuspectsView(issues.method, issues.judged, by_kind, views, *lists)


def _tile(selection: Selection, issues: LabelIssues, suspect: np.void) -> Tile:
    """Show the larger of the label's box and the model's."""
    index, run = selection.index, issues.predictions
    item, row, said = (int(suspect[name]) for name in ("item", "object", "prediction"))
    item_id, label = index.item_id(item), int(index.item_categories[item])
    tile = Tile(item_id, None, item_id, None if label < 0 else label, whole_window(index, item), [])
    if row >= 0:
        shape = replace(shape_of(selection, row), mask=None, keypoints=None)  # they would hide it
        tile = replace(
            tile, object=shape.id, title=shape.id, window=crop_window(index, row), shapes=[shape]
        )
    if run is None or said < 0:
        return tile
    box, number = run.boxes_xywh[said], str(run.numbers[said])
    outcome = {"wrong-class": "wrong-class", "bad-box": "poor-fit"}.get(KINDS[suspect["kind"]])
    prediction = Prediction(
        id=number,
        category=int(run.categories[said]),
        box=box.tolist(),
        score=float(run.scores[said]),
        outcome=outcome or "background",
        object_id=tile.object,
        iou=None if row < 0 else float(suspect["iou"]),
        passes_filter=True,
        mask=None,
    )
    tile = replace(tile, predicted=Predicted([prediction], missed=[], under_score=0, left_out=0))
    is_larger = row < 0 or box[2:].prod() > index.boxes_xywh[row, 2:].prod()
    if is_larger and selection.workspace.predictions:  # else no thumbnail can be cut around it
        return replace(tile, object=None, prediction=number, window=window_around(index, item, box))
    return tile

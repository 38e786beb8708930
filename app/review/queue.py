"""The cases of a filter that are still to be reviewed, each with what the page shows of it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.index import Index, corners_at
from ..core.predictions import DUPLICATE, POOR_FIT, WRONG_CLASS
from ..core.query import Mode, Query
from ..core.selection import Selection
from ..core.splits import Rows
from ..edits.schema import Box
from ..errors import QueryError
from ..evaluation.classifiers.view import predicted_class
from ..evaluation.label_issues import ranking
from ..evaluation.label_issues.suspects import MISSING_LABEL
from ..progress import Progress, no_progress
from ..render.thumbnails import whole_window, window_around
from ..saved.authors import Author
from ..saved.decisions import Case, Decided, Listed, decided_in
from ..saved.fingerprints import NOWHERE
from ..saved.flags import drawable
from ..saved.schema import Decision, Kind
from ..storage.thumbnails import Window
from ..words import counted
from ..workspace import Workspace

_MAX_OTHERS = 100  # boxes that are drawn around a case


@dataclass(frozen=True)
class Question:
    """A `Case` by its IDs, which outlast the edits that are made while it waits."""

    item: str
    object: str | None
    kind: Kind
    label: str | None  # as it was when the question was put
    suggested: str | None
    box: Box | None  # the model's

    def case_in(self, index: Index) -> Case:
        if self.kind in ("missing-label", "bad-box") and not self.box:
            raise QueryError(f"A question of the kind {self.kind} needs the model's box.")
        item = index.item_row(self.item)
        row = NOWHERE if self.object is None else index.object_row(self.object, item)
        return Case(item, row, self.kind, self.suggested, self.box)


@dataclass(frozen=True)
class LabelledBox:
    label: str
    box: list[float]
    corners: list[float] | None  # if it is rotated


@dataclass(frozen=True)
class Card:
    question: Question
    evidence: str
    file_name: str
    size_wh: tuple[int, int]
    own_box: list[float] | None  # the label's
    own_corners: list[float] | None  # if it is rotated
    suggested_corners: list[float] | None  # likewise, of the model's
    around: list[float] | None  # the box around both, for which a thumbnail shows `window`
    window: Window
    others: list[LabelledBox]  # the image's other objects


@dataclass(frozen=True)
class QueueView:
    of_issues: bool
    cards: list[Card]  # the first of those that are left
    left: int
    changed: int
    proposed: int
    kept: list[str]  # the IDs of those decisions
    skipped: list[str]  # likewise, of the visitor's own
    authors: dict[str, int]  # how many each has decided
    waiting: int  # proposals, from any queue
    rejected: int  # suggestions, likewise


def lists_issues(query: Query) -> bool:
    return any(
        name in ("label_issue", "label_score") and not negated
        for name, _, negated in query.conditions()
    )


def queue_name(query: Query, mode: Mode) -> str:
    """Name a queue by its filter. The default `score` moves with the edits, so it is left out."""
    listed = "issues" if lists_issues(query) else mode
    return f"{listed} {query.without('sort', 'seed', 'score')}".strip()


def answers_for(workspace: Workspace, queue: str) -> Decided:
    """An answer to a suggestion holds in every queue. Any other is about its own filter."""
    return decided_in(workspace).where(
        lambda own: own.choice != "skip" and (own.kind != "plain" or own.queue == queue)
    )


def queue_view(
    selection: Selection, mode: Mode, by: Author, count: int, progress: Progress = no_progress
) -> QueueView:
    """Return the first cases that nobody has decided, and that the visitor has not skipped."""
    workspace, name = selection.workspace, queue_name(selection.query, mode)
    items, case_at = _cases(selection, mode, progress)
    decided, answers = decided_in(workspace), answers_for(workspace, name)
    here = decided.where(lambda own: own.queue == name)
    skips = here.where(lambda own: own.choice == "skip" and _is_by(own, by))
    is_left, skipped = np.ones(len(items), np.bool_), []
    for place in np.flatnonzero(np.isin(items, answers.items + skips.items)).tolist():
        case, _ = case_at(place)
        answer, skip = answers.about(case), skips.about(case)
        is_left[place] = not (answer or skip)
        skipped += [skip.id] if skip and not answer else []
    left = np.flatnonzero(is_left)
    made = [own for own in here.decisions if own.choice != "skip"]
    return QueueView(
        of_issues=lists_issues(selection.query),
        cards=[_card(workspace, *case_at(place)) for place in left[:count].tolist()],
        left=len(left),
        changed=sum(bool(own.edit) for own in made),
        proposed=sum(own.is_proposal and not own.edit for own in made),
        kept=[own.id for own in made if own.choice == "reject"],
        skipped=skipped,
        authors=Counter(own.flag.author for own in made),
        waiting=len(decided.listed("proposed")),
        rejected=len(decided.listed("rejected")),
    )


def _is_by(decision: Decision, by: Author) -> bool:
    return (decision.flag.author_key or decision.flag.author) == (by.key or by.name)


_Explained = tuple[Case, str]  # with its evidence


def _cases(
    selection: Selection, mode: Mode, progress: Progress
) -> tuple[Rows, Callable[[int], _Explained]]:
    """Return each case's image, in order, and a function that gives the case at a place."""
    index, query = selection.index, selection.query
    if lists_issues(query):
        issues = ranking.label_issues(selection.workspace, progress)
        suspects = ranking.selected(issues, selection)
        if query.only_false_positives:
            suspects = suspects[suspects["kind"] == MISSING_LABEL]
        return suspects["item"], lambda place: (
            ranking.case_of(index, issues, suspects[place]),
            ranking.evidence(index, issues, suspects[place]),
        )
    if mode == "images" or not index.has_objects:
        items = selection.items
        return items, lambda place: _image(selection, int(items[place]))
    if query.only_false_positives:
        rows = selection.false_positives
        items = selection.matches.predictions.items[rows]
        return items, lambda place: _false_positive(selection, int(rows[place]))
    rows = selection.objects
    return index.object_items[rows], lambda place: _object(index, int(rows[place]))


def label_of(index: Index, case: Case) -> str | None:
    on_object = case.object != NOWHERE
    row = int(
        index.object_categories[case.object] if on_object else index.item_categories[case.item]
    )
    return None if row < 0 or case.kind == "missing-label" else str(index.category_names[row])


def _object(index: Index, row: int) -> _Explained:
    case = Case(int(index.object_items[row]), row)
    return case, f"Labelled {label_of(index, case)}."


def _image(selection: Selection, item: int) -> _Explained:
    index, case = selection.index, Case(item)
    if index.has_objects:
        return case, f"It has {counted(int(index.object_counts[item]), 'object')}."
    label, said = label_of(index, case), predicted_class(selection.workspace, item)
    labelled = f"Labelled {label}" if label else "Not labelled"
    if not said or said.category is None:
        return case, f"{labelled}."
    sure = "" if said.probability is None else f" ({said.probability:.2f})"
    if (says := index.category_names[said.category]) == label:
        return case, f"{labelled}; the model agrees{sure}."
    return Case(item, NOWHERE, "wrong-class", says), f"{labelled}; the model says {says}{sure}."


def _false_positive(selection: Selection, row: int) -> _Explained:
    """Suggest the edit after which the model would be right."""
    index, matches = selection.index, selection.matches
    run, outcome, on = matches.predictions, matches.outcomes[row], int(matches.matched_objects[row])
    item, box = int(run.items[row]), drawable(run.boxes_xywh[row])
    says = index.category_names[run.categories[row]]
    sure = f", {run.scores[row]:.2f}" if run.has_scores else ""
    if on >= 0 and outcome in (WRONG_CLASS, POOR_FIT):
        is_box = outcome == POOR_FIT
        case = Case(item, on, "bad-box" if is_box else "wrong-class", says, box)
        said = "draws another box" if is_box else f"says {says}"
        return case, f"Labelled {label_of(index, case)}; the model {said}{sure}."
    labelled = "Labelled once" if outcome == DUPLICATE else "Not labelled"
    said = f"finds a second {says}" if outcome == DUPLICATE else f"says {says}"
    return Case(item, NOWHERE, "missing-label", says, box), f"{labelled}; the model {said}{sure}."


def prediction_of(workspace: Workspace, case: Case) -> int | None:
    """Return the row of the suggested box, if the run that is shown has it."""
    if not (case.box and (run := workspace.predictions)):
        return None
    rows = np.flatnonzero(run.items == case.item)
    return next(iter(rows[(run.boxes_xywh[rows] == case.box).all(axis=1)].tolist()), None)


def _card(workspace: Workspace, case: Case, evidence: str) -> Card:
    index, item, row, run = workspace.index, case.item, case.object, workspace.predictions
    own = None if row == NOWHERE else _finite(index.boxes_xywh[row])
    around, window = None, whole_window(index, item)
    if boxes := [box for box in (own, case.box) if box]:
        starts, sides = np.hsplit(np.array(boxes), 2)
        around = drawable([*starts.min(0), *((starts + sides).max(0) - starts.min(0))])
        window = window_around(index, item, np.round(around, 2))
    others = [
        LabelledBox(
            index.category_names[index.object_categories[other]],
            box,
            corners_at(index.corners, other),
        )
        for other in index.objects_of(item)[:_MAX_OTHERS].tolist()
        if other != row and (box := _finite(index.boxes_xywh[other]))
    ]
    question = Question(
        item=index.item_id(item),
        object=None if row == NOWHERE else index.object_id(row),
        kind=case.kind,
        label=label_of(index, case),
        suggested=case.suggested,
        box=case.box and tuple(case.box),  # type: ignore[arg-type]
    )
    name = index.items["file_name"][item].as_py() or question.item
    said = prediction_of(workspace, case) if index.has_rotated_boxes else None
    corners = (
        corners_at(index.corners, row) if own else None,
        corners_at(run.corners, said) if run and said is not None else None,
    )
    return Card(
        question, evidence, name, index.size_wh(item), own, *corners, around, window, others
    )


def _finite(box_xywh: NDArray[np.float64]) -> list[float] | None:
    return drawable(box_xywh) if np.isfinite(box_xywh).all() else None


@dataclass(frozen=True)
class DecisionEntry:
    id: str
    author: str
    created: str
    may_change: bool
    card: Card  # whose evidence is the decision in words


@dataclass(frozen=True)
class DecisionList:
    ids: list[str]  # of all that the visitor may change
    total: int
    decisions: list[DecisionEntry]


def decision_list(workspace: Workspace, which: Listed, by: Author, count: int) -> DecisionList:
    listed = decided_in(workspace).listed(which)
    entries = [
        DecisionEntry(
            own.id,
            own.flag.author,
            own.flag.created,
            by.may_change(own.flag.author_key),
            _card(workspace, case, own.flag.note),
        )
        for own, case in listed[:count]
    ]
    ids = [own.id for own, _ in listed if by.may_change(own.flag.author_key)]
    return DecisionList(ids, len(listed), entries)

"""What comes of an answer: an edit, a proposal, or only a record. Each can be taken back."""

import threading
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from ..edits.history import undo_edit, with_edits
from ..edits.plans import Plan
from ..edits.requests import mask_and_keypoints
from ..errors import EditError, NotFoundError
from ..saved.authors import Author
from ..saved.database import new_id, now, writing
from ..saved.decisions import Case, decided_in, insert_decisions, mark_decisions
from ..saved.fingerprints import NOWHERE
from ..saved.flags import flagged, insert_flags, new_flags, remove_flags
from ..saved.schema import Choice, Decision, Name
from ..saved.scope import adding_to
from ..words import counted
from ..workspace import Workspace
from .queue import Question, answers_for, label_of, prediction_of

PROPOSED = "proposed"  # the label of a proposal's flag
_turn = threading.Lock()  # so that of two answers to one case, the second sees the first


class Answer(Struct, forbid_unknown_fields=True):
    question: Question
    choice: Choice
    category: Name | None = None  # for `relabel`


@dataclass(frozen=True)
class Answered:
    id: str | None  # of the decision. There is none if the answer came too late
    summary: str


def decide(source: Workspace, queue: str, answer: Answer, by: Author, may_edit: bool) -> Answered:
    """Keep an answer. One that changes something is an edit, or else a proposal with a flag."""
    asked, choice = answer.question, answer.choice
    with _turn:
        workspace = with_edits(source)
        try:
            case = asked.case_in(workspace.index)
        except NotFoundError:
            return Answered(None, "That one has been removed meanwhile.")
        if earlier := answers_for(workspace, queue).about(case):
            return Answered(None, f"{earlier.flag.author} was first: {earlier.flag.note}")
        if (label := label_of(workspace.index, case)) != asked.label:
            return Answered(None, f"That one has been relabelled as {label} meanwhile.")

        category = answer.category if choice == "relabel" else asked.suggested
        plan = Plan(workspace)
        if choice not in ("reject", "skip"):
            _plan(plan, case, choice, category)
            if not plan:  # such as the class that it has
                choice, category = "reject", asked.suggested
        summary = _summary(case, choice, label, category)
        on_object = case.object != NOWHERE
        rows = np.array([case.object if on_object else case.item])
        boxes = [case.box] if case.box else None
        [flag] = new_flags(workspace, rows, on_object, PROPOSED, summary, by, boxes)
        decision = Decision(new_id(), flag, queue, case.kind, choice, category, asked.box)
        decision.is_proposal = bool(plan) and not may_edit
        decision.edit = plan.id if plan and may_edit else None
        # A decision stands only with its edit, so a crash between the two leaves nothing.
        with adding_to(workspace) as (database, splits):
            flag.split = splits[int(workspace.index.source_splits[case.item])]
            insert_decisions(database, [decision])
            insert_flags(database, [flag] * decision.is_proposal)
        if decision.edit:
            plan.save(by.name)
        return Answered(decision.id, summary)


def _plan(plan: Plan, case: Case, choice: Choice, category: str | None) -> None:
    items, objects = np.array([case.item]), np.array([case.object])
    on_object, is_missing = case.object != NOWHERE, case.kind == "missing-label"
    if _removes(case, choice) and on_object:
        plan.remove_objects(objects)
    elif choice == "remove" and not is_missing:
        plan.remove_images(items)
    elif _takes_box(case, choice) and on_object:
        plan.set_boxes(objects, [case.box], False, [_members(plan.workspace, case)])
    elif choice == "remove" or not category or (choice == "accept" and case.kind == "plain"):
        raise EditError(f"The choice {choice!r} does not answer this question. Give another.")
    elif is_missing and plan.index.has_objects:
        plan.add(items, [case.box], category, [_members(plan.workspace, case)])
    elif on_object == plan.index.has_objects:
        plan.relabel(objects if on_object else items, category)
    else:
        raise EditError("An image with objects has no class of its own. Review its objects.")


def _removes(case: Case, choice: Choice) -> bool:
    return choice == "remove" or (choice == "accept" and case.kind == "spurious-label")


def _takes_box(case: Case, choice: Choice) -> bool:
    return choice == "accept" and case.kind == "bad-box"


def _members(workspace: Workspace, case: Case) -> dict[str, object]:
    """Return the mask and keypoints of the suggested box, if the run that is shown has it."""
    run, row = workspace.predictions, prediction_of(workspace, case)
    return mask_and_keypoints(run, row) if run and row is not None else {}


def _summary(case: Case, choice: Choice, label: str | None, category: str | None) -> str:
    thing = "the image" if case.object == NOWHERE else f"this {label}"
    if choice == "skip":
        return "Skip it."
    if case.kind == "missing-label":
        return f"{'Do not add' if choice == 'reject' else 'Add'} this box as {category}."
    if choice == "reject" and case.kind == "wrong-class":
        return f"Keep {label or 'no label'}, not {category}."
    if choice == "reject":
        return f"Keep the box of {thing}." if case.kind == "bad-box" else f"Keep {thing}."
    if _removes(case, choice):
        return f"Remove {thing}."
    if _takes_box(case, choice):
        return f"Take the model’s box for {thing}."
    return f"Relabel {label or thing} as {category}."


def withdraw(source: Workspace, ids: Collection[str], by: Author) -> int:
    """Take decisions back with their edits and flags, so that their cases are open again."""
    with _turn:
        wanted = set(ids)
        decisions = [own for own in decided_in(with_edits(source)).decisions if own.id in wanted]
        by.check_may_change(own.flag.author_key for own in decisions)
        if any(own.is_proposal and own.edit for own in decisions):
            raise EditError("That proposal has been applied. Its edit can be undone in Changes.")
        for edit in filter(None, (own.edit for own in decisions)):
            undo_edit(source, edit, by.name)
        with writing() as database:
            mark_decisions(database, decisions, "withdrawn", now())
        _remove_flags(with_edits(source), decisions)
    return len(decisions)


def apply_proposals(source: Workspace, ids: Collection[str], by: Author) -> int:
    """Carry out proposals as one edit, and count them. If it is undone, they wait again."""
    with _turn:
        workspace, wanted = with_edits(source), set(ids)
        listed = [own for own in decided_in(workspace).listed("proposed") if own[0].id in wanted]
        plan, decisions = Plan(workspace), [decision for decision, _ in listed]
        for decision, case in reversed(listed):
            _plan(plan, case, decision.choice, decision.category)
        authors = " and ".join(sorted({own.flag.author for own in decisions}))
        what = plan.summary if len(listed) == 1 else f"Make {counted(len(listed), 'change')}"
        plan.label = f"{what}, as {authors} proposed"
        with writing() as database:
            if plan:
                mark_decisions(database, decisions, "edit", plan.id)
            else:  # other edits have done the same
                mark_decisions(database, decisions, "withdrawn", now())
        plan.save(by.name)
        _remove_flags(workspace, decisions)
    return len(decisions)


def _remove_flags(workspace: Workspace, decisions: list[Decision]) -> None:
    """Replies to them stay."""
    if made := {(own.flag.created, own.flag.author) for own in decisions if own.is_proposal}:
        found = flagged(workspace)
        chosen = np.array([(flag.created, flag.author) in made for flag in found.flags], np.bool_)
        if chosen.any():
            remove_flags(found, chosen, PROPOSED)

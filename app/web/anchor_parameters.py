"""The parameters of routes about one image's anchors."""

from typing import Annotated

from fastapi import Depends
from fastapi import Query as Parameter

from ..anchors.heatmap import Scope
from ..anchors.result import AssignmentResult, assign_item, parse_box
from .parameters import EditedRecipe, OpenWorkspace, Subject


def _trial(
    trial: Annotated[str | None, Parameter(description="x,y,w,h of one more box.")] = None,
) -> tuple[float, ...] | None:
    return parse_box(trial) if trial else None


Trial = Annotated[tuple[float, ...] | None, Depends(_trial)]


def _chosen(workspace: OpenWorkspace, subject: Subject, trial: Trial) -> int | None:
    """The chosen object's place in the assignment, or else the trial box's, which is last."""
    if trial and subject.number is None:
        return int(workspace.index.object_counts[subject.item])
    return subject.number


Chosen = Annotated[int | None, Depends(_chosen)]


def _assigned(
    workspace: OpenWorkspace, subject: Subject, recipe: EditedRecipe, trial: Trial
) -> AssignmentResult:
    """Choosing an object, a level or a heatmap asks about the same assignment again."""
    key = "assignment", subject.item, recipe, trial
    return workspace.cache.get(key, lambda _: assign_item(workspace.index, *key[1:]))


Assigned = Annotated[AssignmentResult, Depends(_assigned)]


def _scope(
    level: Annotated[int | None, Parameter(ge=0)] = None,
    shape: Annotated[int | None, Parameter(ge=0)] = None,
) -> Scope:
    return Scope(level, shape)


AnchorScope = Annotated[Scope, Depends(_scope)]

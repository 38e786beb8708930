"""The audit's results as fields of the query: `verdict`, `cause`, `best_iou` and the others."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.fields import (
    BooleanField,
    ChoiceField,
    Context,
    FilterField,
    NumberField,
    Values,
    split_commas,
)
from ..core.splits import RowMask
from ..errors import QueryError
from .attached import model_under, unused_note
from .audit.analysis import Recipes, audit_of, has_two_models, sweep_of, versus_audit_of
from .audit.figures import weak_targets
from .audit.runs import Audit
from .verdicts import CAUSES, MATCHED, VERDICTS

_VERDICTS, _CAUSES = list(map(str, VERDICTS)), list(map(str, CAUSES))


def _audited(name: str) -> Callable[[Context], NDArray[Any]]:
    """Return a `compute` that gives one column of the audit, which it runs if need be."""
    return lambda context: getattr(audit_of(context.workspace, context.progress).per_object, name)


def _was(context: Context) -> NDArray[Any]:
    return versus_audit_of(context.workspace, context.progress).per_object.verdicts


def _change(context: Context) -> NDArray[Any]:
    before, now = _was(context) == MATCHED, _audited("verdicts")(context) == MATCHED
    return np.select([now & ~before, before & ~now], [0, 1], -1)


def _with_model(name: str, context: Context) -> Audit:
    workspace, recipe = context.workspace, Recipes.of(context.workspace).recipe
    if not model_under(workspace, recipe):
        remedy = "Give a model with --model, under a recipe such as ultralytics-yolo11 or detr."
        raise QueryError(
            f"{name} needs a model's outputs. {unused_note(workspace, recipe) or remedy}"
        )
    return audit_of(workspace, context.progress)


def _of_both(name: str, column: str, context: Context) -> list[NDArray[Any]]:
    """Return a column of the audit, and then of the one that it is compared with."""
    if not has_two_models(context.workspace):
        raise QueryError(f"{name} compares two checkpoints. Give --model twice, the earlier first.")
    audits = (own(context.workspace, context.progress) for own in (audit_of, versus_audit_of))
    return [getattr(audit, column) for audit in audits]


def _target_scores(context: Context) -> NDArray[Any]:
    return np.asarray(_with_model("target_score", context).target_scores)


def _uses(context: Context, wanted: Values) -> RowMask:
    """Return the objects with a positive on the anchors that are named as LEVEL or LEVEL:SHAPE."""
    audit = audit_of(context.workspace, context.progress)
    levels, shapes = audit.plane_levels, audit.plane_shapes
    names = [(f"{level}", f"{level}:{shape}") for level, shape in zip(levels, shapes, strict=True)]
    if unknown := set(wanted).difference(*names):
        raise QueryError(
            f"uses={min(unknown)} names no anchors of this recipe. Give a level from 0 to "
            f"{levels[-1]}, or LEVEL:SHAPE, such as {names[-1][1]}."
        )
    return audit.per_object.on_planes(np.array([not set(wanted).isdisjoint(own) for own in names]))


def _read_uses(name: str, texts: Sequence[str]) -> Values:
    return tuple(split_commas(texts))


_choice = partial(ChoiceField, is_slow=True, needs_recipe=True)
_number = partial(NumberField, is_slow=True, needs_recipe=True)
_boolean = partial(BooleanField, is_slow=True, needs_recipe=True)

FIELDS = (
    _choice("verdict", "object", _audited("verdicts"), _VERDICTS, sorts=True, facet=_VERDICTS),
    _choice("cause", "object", _audited("causes"), _CAUSES, sorts=True, facet=_CAUSES),
    _number("best_iou", "object", _audited("best_ious"), sorts=True),
    _number("positives", "object", _audited("positives"), sorts=True),
    FilterField("uses", "object", _uses, read=_read_uses, is_slow=True, needs_recipe=True),
    _number("input_width", "object", _audited("widths")),
    _number("input_height", "object", _audited("heights")),
    _choice("was", "object", _was, _VERDICTS),
    _choice("change", "object", _change, ("gained", "lost")),
    _boolean("varies", "object", lambda own: sweep_of(own.workspace, own.progress).varies),
    _number("target_score", "object", _target_scores, sorts=True),
    _boolean(
        "weak_target",
        "object",
        lambda own: weak_targets(_with_model("weak_target", own)),
        facet=["true"],
    ),
    _boolean(
        "reassigned",
        "object",
        lambda own: np.not_equal(*_of_both("reassigned", "checksums", own)),
        facet=["true"],
    ),
    _number(
        "target_change",
        "object",
        lambda own: np.subtract(*_of_both("target_change", "target_scores", own)),
        sorts=True,
    ),
)

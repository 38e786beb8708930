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
from .audit.analysis import audit_of, sweep_of, versus_audit_of
from .verdicts import CAUSES, MATCHED, VERDICTS

_VERDICTS, _CAUSES = list(map(str, VERDICTS)), list(map(str, CAUSES))


def _outcome(name: str) -> Callable[[Context], NDArray[Any]]:
    return lambda context: getattr(audit_of(context.workspace, context.progress).outcomes, name)


def _was(context: Context) -> NDArray[Any]:
    return versus_audit_of(context.workspace, context.progress).outcomes.verdicts


def _change(context: Context) -> NDArray[Any]:
    before, now = _was(context) == MATCHED, _outcome("verdicts")(context) == MATCHED
    return np.select([now & ~before, before & ~now], [0, 1], -1)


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
    return audit.outcomes.on_planes(np.array([not set(wanted).isdisjoint(own) for own in names]))


def _read_uses(name: str, texts: Sequence[str]) -> Values:
    return tuple(split_commas(texts))


_choice = partial(ChoiceField, is_slow=True, needs_recipe=True)
_number = partial(NumberField, is_slow=True, needs_recipe=True)

FIELDS = (
    _choice("verdict", "object", _outcome("verdicts"), _VERDICTS, sorts=True, facet=_VERDICTS),
    _choice("cause", "object", _outcome("causes"), _CAUSES, sorts=True, facet=_CAUSES),
    _number("best_iou", "object", _outcome("best_ious"), sorts=True),
    _number("positives", "object", _outcome("positives"), sorts=True),
    FilterField("uses", "object", _uses, read=_read_uses, is_slow=True, needs_recipe=True),
    _number("input_width", "object", _outcome("widths")),
    _number("input_height", "object", _outcome("heights")),
    _choice("was", "object", _was, _VERDICTS),
    _choice("change", "object", _change, ("gained", "lost")),
    BooleanField(
        "varies",
        "object",
        lambda own: sweep_of(own.workspace, own.progress).varies,
        is_slow=True,
        needs_recipe=True,
    ),
)

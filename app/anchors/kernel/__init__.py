"""The parts from which an assigner builds its kernel: the compiled form that the audit runs.

A kernel must give the same bits as the dense `Assigner.assign`. It allocates nothing. numba widens
to float64 unless every operand is float32, hence the many `f32`s.

A *plane* is one shape of one level. `bordered` means that the anchors which fail the border test
are left out, and `crowds` counts the crowds in `Work.crowds` whose anchors are ignored.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .structs import BoxForms, Records, Work


@dataclass(frozen=True)
class Kernel:
    """An assigner's `compiled` functions. It gives `claim`, or `count`, or else the last three.

    Attributes:
        settings: The numpy type of each field that it adds to `Work.settings`.
        claim: (work, box, bordered) fills `work.found` with the anchors that pass a box's test,
            and returns their number. Each anchor then goes to the object that scores it highest.
        count: (work, box, plane, bordered) returns the number of a box's positives on one plane.
            Objects share anchors.
        assign: (work, objects, uses) calls `award` for the positives of one image's objects.
        passes_alone: (work, box, border) tells whether a box would be `matched` as the only one.
        has_anchor_alone: (work, objects, number) tells whether an object would have any positive
            as the only one. It differs from `passes_alone` only where there is a fallback.
    """

    settings: dict[str, str]
    claim: Callable[[Work, BoxForms, bool], int] | None = None
    count: Callable[[Work, BoxForms, int, bool], int] | None = None
    assign: Callable[[Work, Records, Any], None] | None = None
    passes_alone: Callable[[Work, BoxForms, int], bool] | None = None
    has_anchor_alone: Callable[[Work, Records, int], bool] | None = None

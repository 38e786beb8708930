"""A ranked list of suspected labels."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...core.predictions import Predictions
from ...saved.schema import Kind

KINDS: tuple[Kind, ...] = ("wrong-class", "missing-label", "bad-box", "spurious-label")
WRONG_CLASS, MISSING_LABEL, BAD_BOX, SPURIOUS_LABEL = range(len(KINDS))
LEAST_SCORE = 0.5  # of a suspect

SUSPECT = np.dtype(
    [
        ("item", np.int32),
        ("object", np.int32),  # -1 for an image's own label, and for a missing one
        ("kind", np.int8),
        ("score", np.float64),
        ("suggested", np.int32),  # a category, or -1
        ("prediction", np.int32),  # the row of the detection that is the evidence, or -1
        # The model's own score, or the number of neighbours that agree. For a spurious label, the
        # share of such objects that the model finds.
        ("confidence", np.float64),
        ("iou", np.float64),  # of the object and the prediction
    ]
)
Suspects = NDArray[np.void]


def suspects_of(**columns: Any) -> Suspects:
    """Return the rows that reach `LEAST_SCORE`. Columns that are not given are -1 or NaN."""
    kept = np.flatnonzero(columns["score"] >= LEAST_SCORE)
    suspects = np.full(len(kept), np.array((-1, -1, -1, 0, -1, -1, np.nan, np.nan), SUSPECT))
    for name, values in columns.items():
        suspects[name] = values[kept] if np.ndim(values) else values
    return suspects


@dataclass(frozen=True, eq=False)
class LabelIssues:
    """A dataset's suspects, and how they were found. An object or an image is listed once."""

    suspects: Suspects  # the likeliest first
    witness: Literal["model", "neighbours"]
    method: str  # sentences on what the labels were compared with, and what was left out
    judged: int  # labels
    predictions: Predictions | None = None

    @property
    def nbytes(self) -> int:
        return self.suspects.nbytes


def ranked(*parts: Suspects) -> Suspects:
    suspects = np.concatenate([np.empty(0, SUSPECT), *parts])
    return suspects[np.argsort(-suspects["score"], kind="stable")]


def of_kinds(suspects: Suspects, kinds: Collection[str]) -> NDArray[np.bool_]:
    """Mark the suspects of some kinds. `any` stands for all of them."""
    return np.asarray(np.array([own in kinds or "any" in kinds for own in KINDS])[suspects["kind"]])

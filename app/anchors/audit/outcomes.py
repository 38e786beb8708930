"""What an audit finds, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A value for each object. Dropped objects have no best IoU, size or positives."""

    verdicts: NDArray[np.int8]  # places in VERDICTS
    causes: NDArray[np.int8]  # places in CAUSES, or NO_CAUSE
    best_ious: NDArray[np.float64]  # NaN under a rule that does not go by IoU
    positives: NDArray[np.int32]  # distinct anchors
    widths: NDArray[np.float32]  # in input pixels, as the IoU measures them
    heights: NDArray[np.float32]
    # An object's positives by plane: one shape of one level. Each object has `use_counts` entries.
    use_counts: NDArray[np.int16]
    use_planes: NDArray[np.int16]
    use_positives: NDArray[np.int32]

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    @property
    def nbytes(self) -> int:
        # The list is a copy, since another thread may cache a property meanwhile.
        return sum(column.nbytes for column in list(vars(self).values()))

    @cached_property
    def use_ends(self) -> NDArray[np.int64]:
        return np.cumsum(self.use_counts, dtype=np.int64)

    def on_planes(self, wanted: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Flag the objects that have a positive on one of the flagged planes."""
        so_far = np.concatenate([[0], np.cumsum(wanted[self.use_planes])])
        ends = self.use_ends
        return np.asarray(so_far[ends] > so_far[ends - self.use_counts])

"""Pair the rows of an old table with those of a new one. Each row has at most one partner."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..core.splits import RowMask, Rows

Keys = tuple[Rows, Rows]  # a number for each old row, and for each new one

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Pairs:
    """The pairs so far, and the rows that still have no partner."""

    partners: Rows  # for each old row, its new row or -1
    old_free: RowMask
    new_free: RowMask

    @classmethod
    def among(cls, old_mask: RowMask, new_mask: RowMask) -> "Pairs":
        return cls(np.full(len(old_mask), -1), old_mask.copy(), new_mask.copy())

    @property
    def rows(self) -> tuple[Rows, Rows]:
        """The old rows that have a partner, and their partners."""
        old = np.flatnonzero(self.partners >= 0)
        return old, self.partners[old]

    @property
    def free(self) -> tuple[Rows, Rows]:
        return np.flatnonzero(self.old_free), np.flatnonzero(self.new_free)

    @property
    def is_done(self) -> bool:
        return not (self.old_free.any() and self.new_free.any())

    def add(self, old: Rows, new: Rows) -> None:
        """Add pairs, in which no row occurs twice. Any with a row that is taken is left out."""
        free = self.old_free[old] & self.new_free[new]
        self.partners[old[free]] = new[free]
        self.old_free[old[free]] = self.new_free[new[free]] = False

    def add_equal(self, old_keys: Rows, new_keys: Rows) -> None:
        """Pair free rows that have equal keys, in their order. A negative key is no key."""
        old = np.flatnonzero(self.old_free & (old_keys >= 0))
        new = np.flatnonzero(self.new_free & (new_keys >= 0))
        old, new = old[_stable_order(old_keys[old])], new[_stable_order(new_keys[new])]
        wanted, offered = old_keys[old], np.append(new_keys[new], -1)
        rank = np.arange(len(old)) - np.searchsorted(wanted, wanted)
        places = np.minimum(np.searchsorted(offered[:-1], wanted) + rank, len(new))
        found = offered[places] == wanted
        self.add(old[found], new[places[found]])

    def add_best(self, old: Rows, new: Rows, costs: NDArray[np.floating[Any]]) -> None:
        """Pair candidates greedily, the cheapest first."""
        alone = (np.bincount(old)[old] == 1) & (np.bincount(new)[new] == 1)
        self.add(old[alone], new[alone])
        rivals = np.flatnonzero(~alone)
        rivals = rivals[np.argsort(costs[rivals], kind="stable")]
        for one, other in zip(old[rivals].tolist(), new[rivals].tolist(), strict=True):
            if self.old_free[one] and self.new_free[other]:
                self.partners[one] = other
                self.old_free[one] = self.new_free[other] = False


def _stable_order(keys: Rows) -> Rows:
    """Sort quickly, and then put the few rows whose keys repeat back in their order."""
    order = np.argsort(keys)
    same = np.diff(keys[order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    order[tied] = order[tied][np.lexsort((order[tied], keys[order[tied]]))]
    return order


def shared_codes(old: pa.Array, new: pa.Array) -> Keys:
    """Number the values of two arrays, so that equal ones have one number. Null is -1."""
    codes = pa.concat_arrays([old, new]).dictionary_encode().indices.fill_null(-1).to_numpy()
    return codes[: len(old)].astype(np.int64), codes[len(old) :].astype(np.int64)


def hashed(*columns: NDArray[Any]) -> Rows:
    """Return a key for each row of some columns of 64-bit values. It is never negative."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        keys ^= values.view(np.uint64)
        keys *= _MIXER
        keys ^= keys >> np.uint64(29)
        keys *= _MIXER
    return (keys >> np.uint64(1)).view(np.int64)


def joined(keys: Keys, more: Keys) -> Keys:
    """Return keys that are equal only where both are. A row that had no key still has none."""
    old, new = (np.where(a < 0, -1, hashed(a, b)) for a, b in zip(keys, more, strict=True))
    return old, new

"""Unique text IDs: the source's own where it can be, qualified where it cannot."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .splits import Rows


def repeated(ids: pa.Array) -> NDArray[np.bool_]:
    """Mark every ID that occurs more than once. Missing IDs are not marked."""
    with suppress(pa.ArrowInvalid):  # numbers sort several times as fast as text is hashed
        numbers = np.sort(ids.drop_null().cast(pa.int64()).to_numpy())
        if not (numbers[1:] == numbers[:-1]).any():
            return np.zeros(len(ids), np.bool_)
    encoded = ids.dictionary_encode()
    if len(encoded.dictionary) == len(ids) - ids.null_count:
        return np.zeros(len(ids), np.bool_)
    codes = encoded.indices.fill_null(len(encoded.dictionary)).to_numpy()
    return np.asarray((np.bincount(codes)[codes] > 1) & (codes < len(encoded.dictionary)))


def unique_ids(
    source_ids: pa.Array, splits: Rows, split_names: Sequence[str], invent: Callable[[int], str]
) -> tuple[pa.Array, list[int]]:
    """Return unique IDs, and the rows that repeat an earlier ID of their own split.

    An ID that several splits use becomes `split/ID`; its repeats within a split become `ID~2`,
    `ID~3` and so on; a row without one gets `invent(row)`.
    """
    unusable = repeated(source_ids) | source_ids.is_null().to_numpy(zero_copy_only=False)
    if not unusable.any():
        return source_ids, []
    rows: list[int] = np.flatnonzero(unusable).tolist()
    uses = list(zip(source_ids.take(rows).to_pylist(), splits[rows].tolist(), strict=True))
    split_count = Counter(source_id for source_id, _ in set(uses))
    taken = set(source_ids.filter(~unusable).to_pylist())
    seen: Counter[str] = Counter()
    qualified, repeats = [], []
    for row, (source_id, split) in zip(rows, uses, strict=True):
        if source_id is None:
            stem = invent(row)
        else:
            stem = f"{split_names[split]}/{source_id}" if split_count[source_id] > 1 else source_id
            if seen[stem]:
                repeats.append(row)
        seen[stem] += 1
        new_id = stem if seen[stem] == 1 else f"{stem}~{seen[stem]}"
        while new_id in taken:
            seen[stem] += 1
            new_id = f"{stem}~{seen[stem]}"
        taken.add(new_id)
        qualified.append(new_id)
    return pc.replace_with_mask(source_ids, unusable, pa.array(qualified, pa.string())), repeats

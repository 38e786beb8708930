"""Edits as a field of the query."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..core.fields import Context, TagField, Values, as_word, read_choice, split_commas
from ..core.index import Edited
from ..core.splits import Rows

_KINDS = {as_word(each.name): each for each in Edited if each is not Edited.REMOVED}


@dataclass(frozen=True)
class _Edited(TagField):
    """Its values are the kinds of change, or `any`. In the source, nothing has one."""

    def parse(self, texts: Sequence[str]) -> Values:
        return tuple(read_choice(self.name, own, ("any", *_KINDS)) for own in split_commas(texts))

    def tagged(self, context: Context, values: Values) -> tuple[Rows, Rows]:
        if not (origin := context.index.origin):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        bits = np.uint8(sum(bit for name, bit in _KINDS.items() if {name, "any"} & set(values)))
        return np.flatnonzero(origin.item_edits & bits), np.flatnonzero(origin.object_edits & bits)

    def bind(self, context: Context) -> TagField:
        return self if context.index.has_objects else _Edited(self.name, "image")

    def column(self, context: Context) -> pa.Array:
        index, origin = context.index, context.index.origin
        if not origin:
            return pa.nulls(len(index.objects if index.has_objects else index.items), pa.string())
        texts = [
            ", ".join(name for name, bit in _KINDS.items() if bits & bit) or None
            for bits in range(Edited.REMOVED)
        ]
        return pa.array(texts).take(origin.object_edits if index.has_objects else origin.item_edits)


FIELDS = (_Edited("edited", "object"),)

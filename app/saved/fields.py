"""Flags as a field of the query."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ..core.fields import Context, TagField, Values
from ..core.splits import Rows
from .flags import flagged
from .scope import scope_of


@dataclass(frozen=True)
class _Flag(TagField):
    """Its values are labels, which may hold commas, or `*` for any."""

    def parse(self, texts: Sequence[str]) -> Values:
        return tuple(label.strip() for label in texts)

    def version(self, context: Context, values: Values) -> Hashable:
        return scope_of(context.workspace)

    def tagged(self, context: Context, values: Values) -> tuple[Rows, Rows]:
        return flagged(context.workspace).rows(values)


FIELDS = (_Flag("flag", "object", is_slow=True),)

"""Findings as a field of the query."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ..core.fields import Context, TagField, Values, as_word, split_commas
from ..core.splits import Rows
from ..core.tables import SEVERITIES
from ..errors import QueryError, suggest
from .codes import CODES
from .images import FILE_FAULTS
from .report import COPIES, Report, report_on


@dataclass(frozen=True)
class _Finding(TagField):
    """Its values are codes or severities."""

    def parse(self, texts: Sequence[str]) -> Values:
        return tuple(map(as_word, split_commas(texts)))

    def version(self, context: Context, values: Values) -> Hashable:
        return _report(context, values).serial

    def tagged(self, context: Context, values: Values) -> tuple[Rows, Rows]:
        return _report(context, values).rows(values)


def _report(context: Context, kinds: Values) -> Report:
    about_pixels = {*FILE_FAULTS, *COPIES, *SEVERITIES}.intersection(kinds)
    depth = "images" if about_pixels else "annotations"
    report = report_on(context.workspace, depth, context.progress)  # type: ignore[arg-type]
    known = sorted(CODES.union(SEVERITIES, report.table["code"].unique().to_pylist()))
    if unknown := set(kinds).difference(known):
        kind = min(unknown)
        raise QueryError(f"finding={kind} is no kind of finding. {suggest(kind, known)}")
    return report


FIELDS = (_Finding("finding", "object", is_slow=True),)

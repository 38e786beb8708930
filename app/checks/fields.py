"""Findings as a field of the query."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ..core.fields import Context, TagField, Values, as_word, split_commas
from ..core.splits import Rows
from ..core.tables import SEVERITIES
from ..errors import QueryError, suggest
from ..formats.registry import finding_codes
from .images import FILE_FAULTS
from .report import COPIES, Report, report_on

# Those of the checks, and those that several formats report. A format lists its own in `CODES`.
_CODES = """
    bad-file-name bad-record box-differs-from-mask box-outside-image boxes-look-like-corners
    boxes-look-normalised category-ids-differ corrupt-image duplicate-image duplicate-object
    crossed-corners degenerate-corners
    empty-box empty-mask empty-split faulty-mask images-not-found invalid-box invalid-mask
    keypoint-names-differ leaked-image leaked-split misnamed-labels misplaced-image missing-files
    missing-image missing-labels missing-size near-duplicate-image negative-box
    object-with-two-labels repeated-annotation-file repeated-category-name repeated-object-id
    rotated-image similar-category-names skipped-by-ultralytics skipped-by-yolov5 unknown-category
    unreadable-file unused-category whole-image-box wrong-size zero-area
"""


def known_codes() -> set[str]:
    """Return the codes of all findings. One that a dataset does not have selects nothing."""
    return finding_codes().union(_CODES.split())


@dataclass(frozen=True)
class _FindingField(TagField):
    """Its values are codes or severities."""

    def parse(self, texts: Sequence[str]) -> Values:
        return tuple(map(as_word, split_commas(texts)))

    def version(self, context: Context, values: Values) -> Hashable:
        return report_for(context, values).serial

    def tagged(self, context: Context, values: Values) -> tuple[Rows, Rows]:
        return report_for(context, values).rows(values)


def report_for(context: Context, kinds: Values) -> Report:
    """Return a report that is deep enough for some codes or severities."""
    about_pixels = {*FILE_FAULTS, *COPIES, *SEVERITIES}.intersection(kinds)
    depth = "images" if about_pixels else "annotations"
    report = report_on(context.workspace, depth, context.progress)  # type: ignore[arg-type]
    found = report.table["code"].unique().to_pylist()
    unknown = set(kinds).difference(SEVERITIES, found, _CODES.split())
    if unknown and (unknown := unknown - known_codes()):
        hint = suggest(min(unknown), sorted(known_codes().union(SEVERITIES, found)))
        raise QueryError(f"finding={min(unknown)} is no kind of finding. {hint}")
    return report


FIELDS = (_FindingField("finding", "object", is_slow=True),)

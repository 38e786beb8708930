"""Findings as a field of the query."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ..core.fields import Context, TagField, Values, as_word, split_commas
from ..core.splits import Rows
from ..core.tables import SEVERITIES
from ..errors import QueryError, suggest
from .images import FILE_FAULTS
from .report import COPIES, Report, report_on

_CODES = """
    bad-class-names bad-companion bad-file-name bad-line bad-record box-differs-from-mask
    box-outside-image boxes-look-like-corners boxes-look-normalised category-ids-differ
    class-count-differs classes-differ corrupt-image doubtful-score duplicate-image
    duplicate-object empty-box empty-mask empty-split extra-class-names faulty-mask
    images-not-found invalid-box invalid-keypoints invalid-mask invalid-skeleton joined-lines
    keypoint-names-differ keypoints-disagree label-without-image leaked-image leaked-split
    linked-images misnamed-annotations misnamed-labels misplaced-image missing-caption
    missing-file-name missing-files missing-image missing-image-id missing-labels missing-names
    missing-size mixed-id-types near-duplicate-image negative-box object-with-two-labels
    out-of-range pixel-values repeated-annotation-file repeated-category-id
    repeated-category-name repeated-image-id repeated-object-id repeated-segments rotated-image
    skipped-by-ultralytics skipped-by-yolov5 stale-path stray-images undeclared-keypoints
    unjoined-captions unjoined-keypoints unknown-category unknown-image unknown-label
    unlisted-labels unlisted-split unread-arrays unread-boxes unread-labels unreadable-file
    unused-category wrong-file-name wrong-keypoint-count wrong-size zero-area
"""
CODES = frozenset(_CODES.split())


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

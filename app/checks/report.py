"""All of a dataset's findings, to a chosen depth. Each depth includes those before it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.index import Edited, Index
from ..core.splits import Finding, Rows
from ..core.tables import SEVERITIES, findings_after_edits, findings_table, has_code, rows_in
from ..formats.image_files import stamp_of
from ..progress import Progress, no_progress, part_of
from ..storage.cache import digest
from ..workspace import Workspace
from .causes import one_for_each_cause, with_leaders
from .duplicate_images import about_earlier_image
from .images import check_images
from .listings import (
    check_augmented_copies,
    check_categories,
    check_category_names,
    check_split_lists,
    check_trainers,
)
from .objects import (
    MASK_FAULTS,
    about_earlier_objects,
    check_corners,
    check_duplicate_objects,
    check_masks,
    check_whole_image_boxes,
)
from .scan import Scan, files_stamp, scan_images

Depth = Literal["reading", "annotations", "images"]
DEPTHS: tuple[Depth, ...] = get_args(Depth)
COPIES = ("duplicate-image", "near-duplicate-image", "leaked-image")
_OF_MASKS = (*MASK_FAULTS, "empty-mask", "box-differs-from-mask")


@dataclass(frozen=True, eq=False)
class Report:
    """A dataset's findings, as tables of `FINDINGS_SCHEMA`."""

    depth: Depth
    table: pa.Table  # a row for each subject, with its `leader`; by severity, then by kind
    findings: pa.Table  # the leaders alone: a row for each cause, with a `count` of its subjects
    files_stamp: str = ""  # of the files that this depth reads beyond the index
    serial: object = field(default_factory=object)  # tells it from a later report

    @property
    def nbytes(self) -> int:
        return int(self.table.nbytes + self.findings.nbytes)

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of findings of each severity."""
        severities = self.findings["severity"]
        return {name: int(pc.sum(pc.equal(severities, name)).as_py() or 0) for name in SEVERITIES}

    def listed(self, each_subject: bool) -> pa.Table:
        """Return a row for each cause, or else for each subject."""
        if not each_subject:
            return self.findings
        return self.table.append_column("count", pa.repeat(1, len(self.table)))

    def subjects(self, leader: int) -> pa.Table:
        """Return the rows of one finding, and of those that follow from it."""
        return self.table.filter(pc.field("leader") == leader)

    def of_kinds(self, kinds: Sequence[str]) -> pa.Table:
        """Return the findings of the given kinds. A kind is a code or a severity."""
        return self.table.filter(pc.field("code").isin(kinds) | pc.field("severity").isin(kinds))

    def rows(self, labels: Sequence[str]) -> tuple[Rows, Rows]:
        """The items, and the objects, that a finding of one of the kinds is about."""
        table = self.of_kinds(labels)
        items = table["item_row"].filter(table["object_row"].is_null())
        objects = (table[key].drop_null().to_numpy() for key in ("object_row", "other_object_row"))
        return items.drop_null().to_numpy(), np.concatenate(list(objects))


@dataclass(frozen=True)
class Checked:
    """How deep a dataset has been checked, and the counts that were last found at that depth."""

    depth: Depth
    counts: dict[str, int]


_deepest: dict[Path, Checked] = {}  # by the dataset's path, so that it outlives an edit


def checked_so_far(workspace: Workspace) -> Checked:
    """Return what this process last found, at once. The files may have changed since."""
    known = _deepest.get(workspace.source.path)
    return known or Checked("reading", report_on(workspace, "reading").counts)


def report_on(workspace: Workspace, depth: Depth, progress: Progress = no_progress) -> Report:
    """Return the findings to a depth, from memory if they are cached."""
    for each in DEPTHS[1 : DEPTHS.index(depth) + 1]:
        refresh = partial(_forget_if_stale, workspace, each)
        workspace.cache.get(_key(each, "fresh"), refresh, progress)
    report = workspace.cache.get(_key(depth), partial(_report, workspace, depth), progress)
    if depth != "reading" and DEPTHS.index(depth) >= DEPTHS.index(checked_so_far(workspace).depth):
        _deepest[workspace.source.path] = Checked(depth, report.counts)
    return report


def revalidate(workspace: Workspace) -> None:
    """Make the next report first look for changes in the image files. This itself takes no time.

    A remote store is left alone, since that would cost requests for all its files.
    """
    if not workspace.pixel_source.is_remote:
        workspace.pixel_source.search_again()
        for each, depth in product({workspace, workspace.unedited}, DEPTHS[1:]):
            each.cache.discard(_key(depth, "fresh"))


def look_again(workspace: Workspace) -> None:
    """Forget the findings about images, which may change while the annotations stay the same."""
    _forget(workspace, "images")
    _forget(workspace.unedited, "images")
    revalidate(workspace)


def _key(depth: Depth, *more: str) -> tuple[str, ...]:
    return "findings", depth, *more


def _forget_if_stale(workspace: Workspace, depth: Depth, progress: Progress) -> bool:
    """Forget the reports from this depth on, if the files that it read have changed."""
    known = workspace.cache.peek(_key(depth))
    if not isinstance(known, Report) or workspace.pixel_source.is_remote:
        return False
    if workspace.original:
        stamp = report_on(workspace.original, depth, progress).files_stamp
    elif depth == "images":
        stamp = files_stamp(workspace, progress)
    else:
        stamp = _pngs_stamp(workspace.index)
    if stamp == known.files_stamp:
        return False
    _forget(workspace, depth)
    return True


def _forget(workspace: Workspace, depth: Depth) -> None:
    for key in (_key("images", "scan"), *map(_key, DEPTHS[DEPTHS.index(depth) :])):
        workspace.cache.discard(key)


def _scan(workspace: Workspace, progress: Progress) -> tuple[Scan, str]:
    """Return the scan with its `files_stamp`. An edited dataset takes its source's."""
    if workspace.original and (origin := workspace.index.origin):
        report_on(workspace.original, "images", progress)  # which notices changed files
        scan, stamp = _scan(workspace.original, progress)
        return scan.after_edits(origin), stamp
    scan = workspace.cache.get(_key("images", "scan"), partial(scan_images, workspace), progress)
    return scan, scan.files_stamp


def _pngs_stamp(index: Index) -> str:
    """Return a text that changes with a panoptic dataset's PNGs."""
    folders = [folder for split in index.segment_files.values() for folder in split.folders]
    return digest(stamp_of(file for folder in folders for file in folder.glob("*.png")))


def _report(workspace: Workspace, depth: Depth, progress: Progress) -> Report:
    index = workspace.index
    table, stamp = index.findings, ""
    if depth != "reading":
        earlier = report_on(workspace, DEPTHS[DEPTHS.index(depth) - 1], progress).table
        if depth == "images":
            scan, stamp = _scan(workspace, progress)
            new = _table_of(index, check_images(workspace, scan, progress))
        else:
            stamp = _pngs_stamp(index)
            tables = (
                _mask_findings(workspace, progress),
                _table_of(index, _check_annotations(index)),
            )
            new = pa.concat_tables(tables)
        # A leak that the pixels show need not be guessed from the files' names.
        is_leak = (pc.field("code") == "leaked-image") & pc.field("other_item").is_valid()
        is_shown = is_leak & pc.field("item_row").isin(new.filter(is_leak)["item_row"])
        table = pa.concat_tables([earlier.drop_columns("leader").filter(~is_shown), new])
    ranks = pc.index_in(table["severity"], pa.array(SEVERITIES))
    keys = pa.table({"rank": ranks, "code": table["code"]})
    order = pc.sort_indices(keys, [("rank", "ascending"), ("code", "ascending")])
    table = with_leaders(index, table.take(order))
    return Report(depth, table, one_for_each_cause(index, table), stamp)


def _check_annotations(index: Index) -> Iterator[Finding]:
    yield from check_categories(index)
    yield from check_category_names(index)
    yield from check_split_lists(index)
    yield from check_augmented_copies(index)
    yield from check_trainers(index)
    yield from _check_boxes(index, np.arange(len(index.objects)))


def _mask_findings(workspace: Workspace, progress: Progress) -> pa.Table:
    """Check the masks. After edits, only those that have changed are read again."""
    index = workspace.index
    if not (workspace.original and (origin := index.origin)):
        _fetch_pngs(index, part_of(progress, "fetching masks", 0, 1))
        return _table_of(index, check_masks(index, np.arange(len(index.objects)), progress))
    known = report_on(workspace.original, "annotations", progress).table.drop_columns("leader")
    known = findings_after_edits(known.filter(has_code(known, _OF_MASKS)), origin)
    changed = np.flatnonzero(origin.object_edits & np.uint8(Edited.RESHAPED))
    known = known.filter(~np.isin(rows_in(known, "object_row"), changed))
    return pa.concat_tables([known, _table_of(index, check_masks(index, changed, progress))])


def _fetch_pngs(index: Index, progress: Progress) -> None:
    """Fetch a remote panoptic dataset's PNGs together, before they are read one by one."""
    named = index.items.select(["split", "segments_file"]).drop_null()
    for split in named["split"].unique().to_pylist():
        names = named.filter(pc.field("split") == split)["segments_file"].to_pylist()
        index.segment_files[split].fetch(names, progress)


def _check_boxes(index: Index, objects: Rows) -> Iterator[Finding]:
    yield from check_whole_image_boxes(index, objects)
    yield from check_corners(index, objects)
    yield from check_duplicate_objects(index, objects)


def findings_of_item(workspace: Workspace, item: int) -> pa.Table:
    """Return one image's findings at once. Its duplicates count only if they are known by now.

    Each of a pair has the finding. Faults of its masks and its file are left out, because the
    viewer reports those as it reads them.
    """
    index = workspace.index
    own = pc.field("item_row") == item
    objects = index.objects_of(item)
    findings = [*check_masks(index, objects, no_progress), *_check_boxes(index, objects)]
    findings += [*about_earlier_objects(index, findings), *check_trainers(index, item)]
    tables = [index.findings.filter(own), _table_of(index, findings)]
    known = workspace.cache.peek(_key("images")) or workspace.cache.peek(_key("annotations"))
    if isinstance(known, Report):
        is_copy = pc.field("code").isin(COPIES)
        later = known.table.filter(is_copy & (pc.field("other_item_row") == item))
        is_misnamed = pc.field("code") == "similar-category-names"
        tables.append(known.table.filter((is_copy | is_misnamed) & own).drop_columns("leader"))
        tables.append(_table_of(index, about_earlier_image(index, item, later)))
    return pa.concat_tables(tables).filter(~pc.field("code").isin(MASK_FAULTS))


def _table_of(index: Index, findings: Iterable[Finding]) -> pa.Table:
    return findings_table(index.items, index.objects, findings)

"""The Findings page, and what `check` prints."""

from dataclasses import dataclass, fields, replace

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..browse.shapes import Shape, shape_of, whole_and_specks
from ..browse.tiles import Tile
from ..core.selection import Selection, select
from ..edits.fixes import OneFinding, fix_label
from ..edits.requests import EditRequest
from ..render.thumbnails import crop_window, whole_window
from ..saved.flags import ANY_FLAG, StoredFlags
from ..storage.thumbnails import Window
from ..workspace import Workspace
from .report import Report

_EXAMPLES = 3  # of each kind, and of the subjects of one finding


@dataclass(frozen=True)
class FindingView:
    code: str
    severity: str
    item: str | None
    object: str | None
    message: str
    file: str
    line: int | None
    record: int | None  # its number, for the route that returns a record
    other_item: str | None = None  # what this one repeats
    other_object: str | None = None
    count: int = 1  # of the images or objects that it is about


def finding_views(findings: pa.Table) -> list[FindingView]:
    names = [field.name for field in fields(FindingView) if field.name in findings.column_names]
    return [FindingView(**row) for row in findings.select(names).to_pylist()]


@dataclass(frozen=True)
class OfferedFix:
    label: str  # for its button
    request: str  # JSON, for the route that makes an edit


def _fix(
    workspace: Workspace, report: Report, table: pa.Table, one: OneFinding | None = None
) -> OfferedFix | None:
    if not (label := fix_label(workspace, report, table)):
        return None
    asked = EditRequest("fix", code=table["code"][0].as_py(), finding=one, depth=report.depth)
    return OfferedFix(label, msgspec.json.encode(asked).decode())


@dataclass(frozen=True)
class Exhibit:
    """A finding with its image, with both of a pair, or with the first few of its subjects."""

    finding: FindingView
    tiles: list[Tile]
    objects: list[str | None]  # that each tile is about
    fix: OfferedFix | None


@dataclass(frozen=True)
class Kind:
    code: str
    severity: str
    count: int  # of findings
    subjects: int  # that they are about, which the kind's own page lists one by one
    images: int  # that these findings are about
    on_objects: bool
    exhibits: list[Exhibit]
    fix: OfferedFix | None  # of all the findings with its code


@dataclass(frozen=True)
class FindingsView:
    depth: str
    counts: dict[str, int]  # by severity
    kinds: list[Kind]


def kinds_in(findings: pa.Table) -> list[tuple[str, str, pa.Table]]:
    """Return each code and severity with its findings, errors first."""
    groups = findings.group_by(["code", "severity"], use_threads=False)
    codes, severities, counts = groups.aggregate([([], "count_all")]).to_pydict().values()
    starts = np.cumsum([0, *counts])
    return list(zip(codes, severities, map(findings.slice, starts, counts), strict=True))


def findings_view(
    workspace: Workspace,
    report: Report,
    flags: StoredFlags,
    chosen: str | None,
    start: int,
    count: int,
) -> FindingsView:
    """Return a few examples of each kind, or else one page of the chosen kind's findings."""
    kinds = []
    for code, severity, found in kinds_in(report.findings):
        table = report.table.filter((pc.field("code") == code) & (pc.field("severity") == severity))
        if code == chosen:
            shown = table.slice(min(start, len(table)), count)
        else:
            shown = found.slice(0, 0 if chosen else _EXAMPLES)
        images = len(table["item_row"].drop_null().unique())
        on_objects = table["object_row"].null_count == 0
        exhibits = _exhibits(select(workspace), report, shown, flags)
        fix = _fix(workspace, report, report.of_kinds([code]))
        counts = len(found), len(table), images
        kinds.append(Kind(code, severity, *counts, on_objects, exhibits, fix))
    return FindingsView(report.depth, report.counts, kinds)


def _exhibits(
    selection: Selection, report: Report, table: pa.Table, flags: StoredFlags
) -> list[Exhibit]:
    flagged_items, flagged_objects = flags.rows([ANY_FLAG])

    def tile(item: int, row: int | None) -> Tile:
        flagged = item in flagged_items if row is None else row in flagged_objects
        return replace(subject_tile(selection, item, row), flagged=flagged)

    exhibits = []
    for k, (finding, row) in enumerate(zip(finding_views(table), table.to_pylist(), strict=True)):
        subjects = [(row[f"{who}item_row"], row[f"{who}object_row"]) for who in ("", "other_")]
        if finding.count > 1 and finding.other_item is None:
            members = report.subjects(row["leader"])
            if finding.item is not None:
                members = members.filter(pc.field("code") == finding.code)
            members = members.filter(pc.field("item_row").is_valid()).slice(0, _EXAMPLES)
            subjects = [(each["item_row"], each["object_row"]) for each in members.to_pylist()]
        subjects = [subject for subject in subjects if subject[0] is not None]
        tiles = [tile(*subject) for subject in subjects]
        if finding.other_item and finding.object is None:  # a pair of images is about pixels alone
            tiles = [replace(tile, shapes=[]) for tile in tiles]
        objects = [None if own is None else selection.index.object_id(own) for _, own in subjects]
        own = report.subjects(row["leader"]) if finding.count > 1 else table.slice(k, 1)
        own = own.filter(pc.field("code") == finding.code)
        message = None if finding.item else own["message"][0].as_py()
        one = OneFinding(finding.item, finding.object, message, with_cause=len(own) > 1)
        exhibits.append(
            Exhibit(finding, tiles, objects, _fix(selection.workspace, report, own, one))
        )
    return exhibits


def subject_tile(selection: Selection, item: int, row: int | None) -> Tile:
    """Return the tile of an image, or the crop of one of its objects."""
    index = selection.index
    item_id, whole = index.item_id(item), whole_window(index, item)
    if row is None:
        label = int(index.item_categories[item])
        split = index.split_names[index.item_splits[item]]
        title = item_id if item_id.startswith(f"{split}/") else f"{split} · {item_id}"
        rows, specks = whole_and_specks(selection, item)
        shapes = [shape_of(selection, each) for each in rows.tolist()]
        category = None if label < 0 else label
        return Tile(item_id, None, title, category, whole, shapes, specks=specks)
    shape, window = shape_of(selection, row), crop_window(index, row)
    if not _shows_mask(window, shape):
        return Tile(item_id, None, shape.id, shape.category, whole, [shape])
    return Tile(item_id, shape.id, shape.id, shape.category, window, [shape])


def _shows_mask(window: Window, shape: Shape) -> bool:
    """Whether a window holds all of an object's mask, which may lie away from its box."""
    if not shape.mask or not shape.mask.area:
        return True
    x, y, w, h = shape.mask.box_xywh - [*window[:2], 0, 0]
    return bool(min(x, y) >= 0 and x + w <= window[2] and y + h <= window[3])

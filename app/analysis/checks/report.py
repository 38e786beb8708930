"""All of a dataset's findings, to a chosen depth. Each depth includes those before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...dataset.dataset import Dataset
from ...dataset.index import Index
from ...dataset.memory import forget, recalled, remembered
from ...dataset.query import Query
from ...dataset.source import Progress, no_progress, part_of
from ...dataset.splits import Rows
from ...dataset.tables import SEVERITIES
from ...errors import QueryError, suggest
from .duplicate_objects import check_duplicate_objects
from .images import FILE_FAULTS, check_images
from .listings import check_categories, check_split_lists
from .masks import MASK_FAULTS, check_masks
from .problems import Problem, met_in_reading, table_of

Depth = Literal["reading", "annotations", "images"]
DEPTHS: tuple[Depth, ...] = get_args(Depth)
_COPIES = ("duplicate-image", "near-duplicate-image", "leaked-image")


@dataclass(frozen=True, eq=False)
class Report:
    """A dataset's findings, as a table of `problems.SCHEMA`."""

    depth: Depth
    table: pa.Table  # by severity, then by kind

    @property
    def nbytes(self) -> int:
        return int(self.table.nbytes)

    @cached_property
    def counts(self) -> dict[str, int]:
        """The number of findings of each severity."""
        return count_by_severity(self.table)

    def of_kinds(self, kinds: Sequence[str]) -> pa.Table:
        """Return the findings of the given kinds. A kind is a code or a severity."""
        return self.table.filter(pc.field("code").isin(kinds) | pc.field("severity").isin(kinds))

    def rows(self, labels: Sequence[str]) -> tuple[Rows, Rows]:
        """The items, and the objects, that a finding of one of the kinds is about."""
        table = self.of_kinds(labels)
        items = table["item_row"].filter(table["object_row"].is_null())
        objects = pa.chunked_array(
            table["object_row"].chunks + table["other_object_row"].chunks, pa.int32()
        )
        return items.drop_null().to_numpy(), objects.drop_null().to_numpy()


def count_by_severity(findings: pa.Table) -> dict[str, int]:
    return {
        name: int(pc.sum(pc.equal(findings["severity"], name)).as_py() or 0) for name in SEVERITIES
    }


def report_on(data: Dataset, depth: Depth, progress: Progress = no_progress) -> Report:
    """Return the findings to a depth, from memory if they were worked out lately."""
    return remembered(_key(data, depth), partial(_report, data, depth), progress)


def look_again(data: Dataset) -> None:
    """Forget the findings about images, which may change while the annotations stay the same."""
    forget(_key(data, "images"))


def _key(data: Dataset, depth: Depth) -> tuple[str, ...]:
    return "findings", data.index.version, depth


def _report(data: Dataset, depth: Depth, progress: Progress) -> Report:
    if depth == "reading":
        table = met_in_reading(data.index)
    else:
        earlier = report_on(data, DEPTHS[DEPTHS.index(depth) - 1], progress).table
        check = check_images if depth == "images" else _check_annotations
        table = pa.concat_tables([earlier, table_of(data.index, check(data, progress))])
    ranks = pc.index_in(table["severity"], pa.array(SEVERITIES))
    keys = pa.table({"rank": ranks, "code": table["code"]})
    order = pc.sort_indices(keys, [("rank", "ascending"), ("code", "ascending")])
    return Report(depth, table.take(order))


def _check_annotations(data: Dataset, progress: Progress) -> Iterator[Problem]:
    yield from check_categories(data.index)
    yield from check_split_lists(data.index)
    _fetch_pngs(data.index, part_of(progress, "fetching masks", 0, 1))
    yield from _check_objects(data.index, np.arange(len(data.index.objects)), progress)


def _fetch_pngs(index: Index, progress: Progress) -> None:
    """Fetch a remote panoptic dataset's PNGs together, before they are read one by one."""
    named = index.items.select(["split", "segments_file"]).drop_null()
    for split in named["split"].unique().to_pylist():
        names = named.filter(pc.field("split") == split)["segments_file"].to_pylist()
        index.segment_files[split].fetch(names, progress)


def _check_objects(index: Index, objects: Rows, progress: Progress) -> Iterator[Problem]:
    yield from check_masks(index, objects, progress)
    yield from check_duplicate_objects(index, objects)


def findings_of_item(data: Dataset, item: int) -> pa.Table:
    """Return one image's findings at once. Its duplicates count only if they are known by now.

    Faults of its masks and its file are left out, since reading those tells of them.
    """
    index = data.index
    own = pc.field("item_row") == item
    tables = [
        report_on(data, "reading").table.filter(own),
        table_of(index, _check_objects(index, index.objects_of(item), no_progress)),
    ]
    if isinstance(known := recalled(_key(data, "images")), Report):
        tables.append(known.table.filter(own & pc.field("code").isin(_COPIES)))
    return pa.concat_tables(tables).filter(~pc.field("code").isin(MASK_FAULTS))


def with_findings(query: Query, data: Dataset, progress: Progress = no_progress) -> Query:
    """The query, able to answer its `finding` filter if it has one."""
    if not query.finding:
        return query
    about_pixels = {*FILE_FAULTS, *_COPIES, *SEVERITIES}.intersection(query.finding)
    report = report_on(data, "images" if about_pixels else "annotations", progress)
    known = report.table["code"].unique().to_pylist()
    if unknown := set(query.finding).difference(known, SEVERITIES):
        kind = min(unknown)
        raise QueryError(f"finding={kind} is not in this dataset. {suggest(kind, known)}")
    return replace(query, found=report)

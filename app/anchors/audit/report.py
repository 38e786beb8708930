"""The audit of a selection: what the Anchors page shows, and what `audit --json` prints.

The keys of each breakdown are values of the filter that lists its objects.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.fields import Context
from ...core.groups import Breakdown, groups_by
from ...core.ranges import SIZES, size_classes
from ...core.selection import Selection
from ...core.splits import RowMask, Rows
from ...geometry.iou import Floats
from ...progress import Progress, no_progress
from ...words import counted, percent
from ..assigners.ranking import WEAK_TARGET
from ..attached import model_under, only_candidates, unused_note
from ..recipe import Recipe
from ..verdicts import CAUSES, DROPPED, MATCHED, VERDICTS
from .analysis import Recipes, audit_of, has_two_models, sweep_of
from .figures import SIDE_EDGES, SIDE_RANGES, Figures, Tally, named, per_image, tallies, tally
from .runs import Audit

_COLUMNS = ("verdict", "cause", "best_iou", "positives")


def audit_table(selection: Selection, fields: Sequence[str] = ()) -> pa.Table:
    """Return id, verdict, cause, best_iou, positives and any other fields of each object."""
    has_model = model_under(selection.workspace, Recipes.of(selection.workspace).recipe)
    columns = selection.columns([*_COLUMNS, *["target_score"] * bool(has_model), *fields])
    table = pa.table({"id": selection.object_table["id"], **columns})
    return table.set_column(4, "positives", table["positives"].cast(pa.int64()))


def whereabouts(selection: Selection) -> dict[str, pa.Array]:
    """Return the columns that it takes to find each object."""
    index = selection.index
    items = index.items.select(["id", "file_name"]).take(index.object_items[selection.objects])
    return {"item": items["id"], "file_name": items["file_name"]} | selection.columns(["category"])


def detailed_table(selection: Selection) -> pa.Table:
    """Add to `audit_table` what it takes to find each object, and any other verdicts of it."""
    rows, recipes = selection.objects, Recipes.of(selection.workspace)
    more = whereabouts(selection)
    more |= selection.columns(["input_width", "input_height", *["was"] * bool(recipes.versus)])
    if has_two_models(selection.workspace):
        more |= selection.columns(["reassigned", "target_change"])
    for place, size in enumerate(recipes.sizes):
        verdicts = sweep_of(selection.workspace).verdicts[place, rows]
        more[f"verdict_at_{size}"] = pa.array(map(str, VERDICTS)).take(verdicts)
    table = audit_table(selection)
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | more)


_IOU_EDGES = [step / 20 for step in range(21)]
_TARGET_EDGES = [0, WEAK_TARGET, *(step / 10 for step in range(1, 11))]
_POSITIVE_EDGES = [0, 1, 2, 3, 5, 9, 17, 33, 65, 129]


@dataclass(frozen=True)
class ShapeUse:
    size_wh: list[float]
    objects: int  # that have a positive of this shape
    positives: int


@dataclass(frozen=True)
class LevelUse:
    stride: int
    anchors_per_image: int
    objects: int
    positives: int
    shapes: list[ShapeUse]


@dataclass(frozen=True)
class BoxCell:
    column: int
    row: int
    verdicts: Tally


@dataclass(frozen=True)
class BoxSizes:
    """The boxes by their width and height in input pixels, in steps of half a doubling."""

    edges: list[float]
    ranges: list[str]  # between each two edges; the first and the last are open
    cells: list[BoxCell]


@dataclass(frozen=True)
class AuditView(Figures):
    items: int
    causes: dict[str, int]  # the commonest first
    cause_verdicts: dict[str, Tally]
    categories: dict[str, Tally]
    sizes: dict[str, Tally]
    thresholds: list[float]
    best_iou: dict[str, Tally]  # empty under a rule that does not go by IoU
    positives: dict[str, Tally]  # this and what follows leave dropped objects out
    target_scores: dict[str, Tally]  # empty without a model
    levels: list[LevelUse]  # empty if there are queries
    queries: int  # that take the place of anchors, or 0
    boxes: BoxSizes
    # If so, `matched` means that it has candidates. Nearly all have, so the next two are given.
    candidates_only: bool
    headline: str | None
    input_sides: dict[str, Tally]
    model: str | None  # the name of the one whose outputs chose the positives, for a `headline` too
    only_points: bool  # the rule does not look at an anchor's shape
    side_ratio_limit: float | None
    notes: list[str]  # on how far the figures hold
    by: Breakdown[Tally] | None


def audit_view(
    selection: Selection, progress: Progress = no_progress, by: str | None = None
) -> AuditView:
    """Count the selected objects' verdicts. `by` names a field, to count them for each value."""
    recipe, audit = Recipes.of(selection.workspace).recipe, audit_of(selection.workspace, progress)
    index = selection.index
    per_object = audit.per_object
    wanted = selection.object_mask
    trained = wanted & (per_object.verdicts != DROPPED)
    verdicts, trained_verdicts = per_object.verdicts[wanted], per_object.verdicts[trained]

    by_cause = _present(CAUSES, tallies(verdicts, per_object.causes[wanted], len(CAUSES)))
    by_cause = dict(sorted(by_cause.items(), key=lambda entry: -sum(entry[1].values())))
    names = index.category_names
    sizes = size_classes(index.areas[wanted])
    figures = Figures.of(audit, wanted, selection.item_mask)
    ious = _by_range(trained_verdicts, per_object.best_ious[trained], _IOU_EDGES)
    sides, headline, queries = {}, None, recipe.matching.query_count
    model, targets = model_under(selection.workspace, recipe), audit.target_scores
    if recipe.matching.candidates_only:
        bands = _bins(
            np.minimum(per_object.widths, per_object.heights)[trained].round(2), SIDE_EDGES
        )
        counts = tallies(trained_verdicts, bands, len(SIDE_RANGES))
        sides, headline = _present(SIDE_RANGES, counts), _headline(figures, counts.sum(axis=1))
        if queries and trained.any():
            headline = _query_headline(selection, figures, audit, queries)
        if model and (figures.weak_targets or not queries):
            headline = _model_headline(figures)
    return AuditView(
        **vars(figures),
        items=int(selection.item_mask.sum()),
        causes={cause: sum(own.values()) for cause, own in by_cause.items()},
        cause_verdicts=by_cause,
        categories=_present(names, tallies(verdicts, index.object_categories[wanted], len(names))),
        sizes=_by_name(list(SIZES), tallies(verdicts, sizes, len(SIZES))),
        thresholds=list(recipe.thresholds),
        best_iou={} if figures.mean_best_iou is None else ious,
        target_scores={}
        if targets is None
        else _by_range(trained_verdicts, targets[trained], _TARGET_EDGES),
        positives=_by_positives(trained_verdicts, per_object.positives[trained]),
        levels=[] if queries else _level_uses(selection, recipe, audit),
        queries=queries,
        boxes=_box_sizes(recipe, audit, trained),
        candidates_only=only_candidates(selection.workspace, recipe),
        model=model.name if model else None,
        headline=headline,
        input_sides=sides,
        only_points=not recipe.matching.uses_shapes,
        side_ratio_limit=recipe.matching.side_ratio_limit,
        notes=list(_notes(selection, recipe, audit)),
        by=_by_field(selection, audit, by, progress) if by else None,
    )


def _headline(figures: Figures, by_side: Rows) -> str:
    """Lead with what tells objects apart: having no candidates if any has none, or else size."""
    objects, matched, kept = figures.objects, figures.verdicts["matched"], int(by_side.sum())
    if not kept:
        return "There is no object that training keeps."

    def share(count: int) -> str:
        return f"{percent(count, objects)} of {counted(objects, 'object')}"

    under_4, under_8 = (int(by_side[: SIDE_EDGES.index(side) + 1].sum()) for side in (4, 8))
    size = f"{share(under_8)} {'are' if objects > 1 else 'is'} under 8 px in the input"
    size += f", and {percent(under_4, objects)} under 4 px." if under_4 else "."
    size = size if under_8 else "No object is under 8 px in the input."
    if matched < kept:
        return f"{share(matched)} {'have' if objects > 1 else 'has'} candidates. {size}"
    return f"{size} Every object that training keeps has candidates, however small it is."


def _query_headline(selection: Selection, figures: Figures, audit: Audit, queries: int) -> str:
    """Lead with the only way to get no query: being in an image with too many objects."""
    verdicts, items = audit.per_object.verdicts, selection.index.object_items
    kept = verdicts != DROPPED
    most = int(np.bincount(items[kept])[items[kept & selection.object_mask]].max())
    lost = items[kept & selection.object_mask & (verdicts != MATCHED)]
    rule = (
        f"An image with more objects than the {counted(queries, 'query')} loses the rest in every "
        f"step, and the most crowded has {most:,}."
    )
    if not len(lost):
        return f"Every object that training keeps gets a query. {rule}"
    return (
        f"{counted(len(lost), 'object')} ({percent(len(lost), figures.objects)}) in "
        f"{counted(len(np.unique(lost)), 'image')} {'get' if len(lost) > 1 else 'gets'} "
        f"no query. {rule}"
    )


def _model_headline(figures: Figures) -> str:
    """Lead with the objects that the model learns nothing from, or hardly anything."""
    kept = figures.objects - figures.verdicts["dropped"]
    none, weak = kept - figures.verdicts["matched"], figures.weak_targets or 0
    if not kept:
        return "There is no object that training keeps."

    def some(count: int, verbs: tuple[str, str]) -> str:
        return f"{counted(count, 'object')} ({percent(count, figures.objects)}) {verbs[count > 1]}"

    low = f"a target score under {WEAK_TARGET:g}"
    sentences = [f"{some(none, ('gets', 'get'))} no positive."] * bool(none)
    if weak:
        result = "they hardly train" if weak > 1 else "it hardly trains"
        sentences.append(f"{some(weak, ('has', 'have'))} positives but {low}, so {result}.")
    return (
        " ".join(sentences) or f"Every object that training keeps is matched, and none has {low}."
    )


def _by_field(
    selection: Selection, audit: Audit, name: str, progress: Progress
) -> Breakdown[Tally]:
    context = Context(selection.workspace, selection.query.settings, progress)
    field, labels, unlisted = groups_by(context, name, selection.item_mask, selection.object_mask)
    groups = {}
    for label in labels:
        mask = field.test(context, field.parse([label]))
        objects = mask[selection.index.object_items] if field.level == "image" else mask
        groups[label] = tally(audit.per_object.verdicts[objects & selection.object_mask])
    return Breakdown(name, field.level, groups, labels, unlisted)


def _notes(selection: Selection, recipe: Recipe, audit: Audit) -> Iterator[str]:
    verdicts = audit.per_object.verdicts
    trained = verdicts[verdicts != DROPPED]
    yield from filter(None, [unused_note(selection.workspace, recipe), *audit.notes])
    if audit.target_scores is None:
        yield from recipe.matching.audit_notes((trained == MATCHED).mean() if len(trained) else 1)
    if selection.index.format == "voc" and "voc-corners" in recipe.loader.voc_steps:
        yield (
            "The boxes are those that the framework reads from VOC's XML, "
            "which can differ by 1 px from those shown."
        )
    about_size = pc.field("code").isin(["missing-size", "corrupt-image"])
    unsized = selection.index.findings.filter(about_size)["item_row"].to_numpy()
    if count := int(selection.item_mask[unsized].sum()):
        yield (
            f"The size of {counted(count, 'image')} is not declared. Where the image was not "
            "found either, its size is a guess, and so are its verdicts. See the findings."
        )
    if len(selection.index.findings.filter(pc.field("code") == "label-without-image")):
        yield (
            "Some label files have no image. Those images' sizes are a guess, and so are their "
            "verdicts, unless they are dropped. See the findings."
        )


def _by_name(names: Sequence[str], counts: Rows) -> dict[str, Tally]:
    """Give each row of (names, verdicts) counts its name."""
    return dict(zip(map(str, names), map(named, counts), strict=True))


def _present(names: Sequence[str], counts: Rows) -> dict[str, Tally]:
    """As `_by_name`, without the names that have no object."""
    return {name: own for name, own in _by_name(names, counts).items() if any(own.values())}


def _ranges(edges: Sequence[float]) -> list[str]:
    """Spell the range between each two edges as a filter does. The last is open above."""
    return [f"{low:g}..<{high:g}" for low, high in pairwise(edges[:-1])] + [f"{edges[-2]:g}.."]


def _bins(values: Rows | Floats, inner_edges: Sequence[float]) -> Rows:
    """The number of edges that each value has reached. Few comparisons beat a binary search."""
    bins = np.zeros(len(values), np.int8)
    for edge in inner_edges:
        bins += values >= np.float64(edge)
    return bins


def _by_range(verdicts: Rows, values: Floats, edges: Sequence[float]) -> dict[str, Tally]:
    ranges = _ranges(edges)
    return _by_name(ranges, tallies(verdicts, _bins(values, edges[1:-1]), len(ranges)))


def _by_positives(verdicts: Rows, positives: Rows) -> dict[str, Tally]:
    ranges = [f"{a}" if b == a + 1 else f"{a}..{b - 1}" for a, b in pairwise(_POSITIVE_EDGES)]
    ranges.append(f"{_POSITIVE_EDGES[-1]}..")
    return _by_name(ranges, tallies(verdicts, _bins(positives, _POSITIVE_EDGES[1:]), len(ranges)))


def _level_uses(selection: Selection, recipe: Recipe, audit: Audit) -> list[LevelUse]:
    per_object, levels = audit.per_object, audit.plane_levels
    entries = np.repeat(selection.object_mask, per_object.use_counts)
    planes = per_object.use_planes[entries]
    objects = np.bincount(planes, minlength=len(levels)).tolist()
    positives = np.bincount(planes, per_object.use_positives[entries], len(levels)).astype(np.int64)
    shapes = list(map(ShapeUse, audit.planes_wh.round(2).tolist(), objects, positives.tolist()))

    # An object's entries are in the order of the planes, so each of its levels starts once.
    used_levels = levels[planes]
    counts = per_object.use_counts[selection.object_mask]
    starts = np.diff(used_levels, prepend=-1) != 0
    starts[(counts.cumsum() - counts)[counts > 0]] = True
    served = np.bincount(used_levels[starts], minlength=levels[-1] + 1)
    anchors = per_image(audit, selection.item_mask, audit.level_anchors)
    return [
        LevelUse(
            stride=stride,
            anchors_per_image=round(anchors[level]),
            objects=int(served[level]),
            positives=int(positives[levels == level].sum()),
            shapes=[shapes[plane] for plane in np.flatnonzero(levels == level)],
        )
        for level, stride in enumerate(recipe.levels.strides)
    ]


def _box_sizes(recipe: Recipe, audit: Audit, trained: RowMask) -> BoxSizes:
    largest = max(64, recipe.resize.long, recipe.resize.short, 1.2 * audit.planes_wh.max())
    edges = [round(2 ** (step / 2), 1) for step in range(2, 1 + math.ceil(2 * math.log2(largest)))]
    edges = [round(edge) if edge > 10 else edge for edge in edges]
    ranges = [f"..<{edges[1]:g}", *_ranges(edges[1:])]
    per_object = audit.per_object
    columns, rows = (
        _bins(s[trained], edges[1:-1]) for s in (per_object.widths, per_object.heights)
    )
    places = columns.astype(np.int16) * len(ranges) + rows
    counts = tallies(per_object.verdicts[trained], places, len(ranges) ** 2)
    counts = counts.reshape(len(ranges), len(ranges), len(VERDICTS))
    cells = [
        BoxCell(x, y, named(counts[x, y])) for x, y in np.argwhere(counts.any(axis=2)).tolist()
    ]
    return BoxSizes(edges, ranges, cells)

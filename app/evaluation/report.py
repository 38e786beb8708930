"""The Predictions page, and what `evaluate` prints."""

import hashlib
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..anchors.audit.analysis import Recipes
from ..anchors.simulation.fields import SIMULATED
from ..anchors.simulation.results import Schedule
from ..core.fields import Context, Field, NumberField, TagField, field_names, field_of
from ..core.groups import Breakdown, groups_by
from ..core.index import Index
from ..core.index_fields import CategoryField, images_with
from ..core.predictions import FALSE_POSITIVES, OUTCOMES, WRONG_CLASS, Matches
from ..core.query import CATEGORY_KEYS, Query
from ..core.selection import chosen_categories, select
from ..core.splits import Finding, RowMask
from ..errors import QueryError
from ..progress import Progress, no_progress, tracked
from ..words import counted
from ..workspace import Workspace
from .error_costs import ErrorCosts, error_costs
from .fields import MATCHING_KEYS
from .matching import COCO_IOUS, DEFAULT_IOU, best_score, matches_at, matches_of, overlaps_of
from .precision import Precision, Ranking
from .protocols import Protocol

_Z = 1.96  # standard errors, for an interval of 95%


def figure_text(value: float | None) -> str:
    """Write an AP or AR from 0 to 100, as COCO's tables do."""
    return "–" if value is None or value < 0 else f"{100 * value:.1f}"


@dataclass(frozen=True)
class Recall:
    """How many of a group's objects the model finds."""

    objects: int
    found: int
    low: float  # the ends of Wilson's 95% interval
    high: float

    @classmethod
    def of(cls, found: int, total: int) -> "Recall":
        if not total:
            return cls(0, 0, 0, 1)
        centre = (found + _Z**2 / 2) / (total + _Z**2)
        reach = _Z * math.sqrt(found * (total - found) / total + _Z**2 / 4) / (total + _Z**2)
        return cls(total, found, max(centre - reach, 0), min(centre + reach, 1))

    @property
    def share(self) -> float:
        return self.found / self.objects


@dataclass(frozen=True)
class CategoryResult:
    name: str
    ap: float | None  # None where it has no object
    precisions: list[float]  # at recalls 0, 0.01, … 1, and at `Evaluation.curve_iou`
    true_positives: int
    false_positives: int
    missed: int


@dataclass(frozen=True)
class Confusion:
    truth: str
    predicted: str
    count: int


@dataclass(frozen=True)
class GroupResult:
    """The images or the objects that have one value of a field."""

    map: float | None  # None if the group has no object, or the predictions have no scores
    figures: dict[str, float]  # AP, AP50, AP75 and AR
    items: int
    true_positives: int
    false_positives: int  # for a field of objects, those that the same filter lists
    missed: int
    recall: Recall


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A model's predictions, scored against a dataset.

    `map`, `figures` and each category's AP follow the dataset's `protocol`, and take every
    prediction. `stats` has COCO's mAP and AR in COCOeval's order: AP, AP50, AP75, AP for small,
    medium and large objects, AR at 1, 10 and 100 predictions, and AR for the three sizes. A figure
    is -1 where there is no object for it. The counts take the predictions from `score` up, and
    match them at `iou`. For keypoints, `stats` has COCOeval's ten figures, and OKS is the IoU.
    """

    map: float | None  # None if there is no object, or the predictions have no scores
    protocol: str  # COCO, LVIS, Pascal VOC or Pascal VOC 2007
    rules: str  # the protocol in a sentence
    figures: dict[str, float]  # by name, such as AP50
    stats: list[float]
    beside: str | None  # the mAP of `stats` in a sentence, where that is another than `map`
    reading: str = field(compare=False)  # how the results' images and classes were identified
    overlap: str  # what is compared: box, mask or keypoints
    error_costs: ErrorCosts | None  # None where there is no mAP
    true_positives: int
    false_positives: int
    missed: int
    ignored: int
    kinds: dict[str, int]  # of the false positives
    iou: float
    curve_iou: float  # the one of COCO's ten IoUs that is nearest to `iou`
    score: float | None
    best_score: float  # the least score that gives the highest F1
    items: int  # the images that were evaluated
    splits: list[str]
    categories: list[CategoryResult]
    confusions: list[Confusion]  # the wrong classes, commonest first
    findings: list[Finding]
    by: Breakdown[GroupResult] | None
    by_note: str | None  # how to read the groups, if they depend on a recipe

    def __repr__(self) -> str:
        figures = f"{self.protocol} mAP {figure_text(self.map)}"
        counts = (
            f"{self.true_positives:,} true, {self.false_positives:,} false, {self.missed:,} missed"
        )
        return f"<Evaluation: {figures}; {counts}; {counted(len(self.findings), 'finding')}>"


def per_object_keys() -> list[str]:
    """List the keys that tell single objects or predictions apart, other than by category."""
    return [*field_names(_is_per_object), "max_dets"]


def _is_per_object(own: Field) -> bool:
    return own.filters and own.level != "image" and not isinstance(own, CategoryField | TagField)


class Members(NamedTuple):
    """What belongs to one value of a field."""

    images: RowMask
    objects: RowMask
    ranked: RowMask  # the predictions that its mAP takes
    listed: RowMask  # those that its filter lists, if they are false
    may_be_false: RowMask | bool  # see `Ranking.match`
    key: Hashable  # for the cache


class EvaluationScope:
    """What a query asks to evaluate: whole images, and categories.

    `images`, `categories`, `objects` and `predictions` are masks. Categories do not narrow the
    images, or the false positives in the other images would be lost. `within` narrows them.
    """

    def __init__(
        self, workspace: Workspace, query: Query, progress: Progress, within: RowMask | bool = True
    ) -> None:
        if workspace.index.has_no_labels:
            raise QueryError(
                f"{workspace.name} has no labels, so no prediction is right or wrong. To make the "
                "predictions its labels, use `anchorscope edit --accept --where score=0.25`."
            )
        self.context = context = Context(workspace, query.settings, progress)
        self.overlaps, self.matches = overlaps_of(context), matches_of(context)
        index, predictions = workspace.index, self.matches.predictions
        names = (condition.name for condition in query.conditions())
        refused = [name for name in names if _is_per_object(field_of(context, name))]
        if refused := refused or ["max_dets"] * len(query["max_dets"]):
            raise QueryError(
                f"An evaluation is of whole images and categories, so it cannot take {refused[0]}. "
                "To compare groups of objects, give a field to --by, or choose it under By."
            )

        def of_images(clause: Query) -> Query:
            negated = clause.without("category!", "supercategory!", "and")
            return negated if clause.match == "none" else negated.without(*CATEGORY_KEYS)

        first, *others = map(of_images, query.clauses)
        # No score or IoU changes which images these are, so sliders find them cached.
        wide = first.without(*MATCHING_KEYS, "sort", "seed").replace({"and": others})
        self.images = predictions.covered & within & select(workspace, wide, progress).item_mask
        if not self.images.any():
            raise QueryError(
                f"The filter leaves none of the images that {predictions.name} is for."
            )
        self.categories = chosen_categories(index, query)
        self.objects = self.images[index.object_items] & self.categories[index.object_categories]
        self.predictions = self.images[predictions.items] & self.categories[predictions.categories]

    def precision(self, protocol: Protocol) -> Precision:
        def compute(progress: Progress) -> Precision:
            ranking = Ranking(self.overlaps, protocol, self.predictions)
            return ranking.precision(self.objects, progress)

        key = "precision", protocol is self.overlaps.protocol, self.key()
        return self.context.workspace.cache.get(key, compute, self.context.progress)

    def error_costs(self, iou: float) -> ErrorCosts:
        matches = matches_at(self.context, iou)
        return self.context.workspace.cache.get(
            ("error costs", iou, self.key()),
            lambda _: error_costs(self.overlaps, matches, iou, self.images, self.categories),
        )

    def members(self, field: Field, label: str) -> Members:
        """Find the images, or the objects, that have one value of a field."""
        context, matches = self.context, self.matches
        values, chosen = field.parse([label]), self.predictions
        mask = field.test(context, values)
        may_be_false: RowMask | bool = True
        if field.level == "image":
            images, objects = self.images & mask, self.objects & mask[context.index.object_items]
            chosen = listed = chosen & mask[matches.predictions.items]
        else:
            images, objects = images_with(context.index, self.objects & mask), self.objects & mask
            listed = chosen & field.test_predictions(context, values, matches)
            if isinstance(field, NumberField) and field.of_predictions:  # as it has its own size
                may_be_false = listed
        key = field.level, self.key(mask, may_be_false)
        return Members(images, objects, chosen, listed, may_be_false, key)

    def group(self, field: Field, label: str) -> GroupResult:
        """Score one value of a field."""
        matches, protocol = self.matches, self.overlaps.protocol
        images, objects, chosen, listed, may_be_false, key = self.members(field, label)

        def score(_: Progress) -> dict[str, float]:
            ranking = Ranking(self.overlaps, protocol, chosen)
            return ranking.group_figures(ranking.match(objects, may_be_false))

        cache = self.context.workspace.cache
        figures = cache.get(("group", key), score) if matches.predictions.has_scores else {}
        counted = images, objects & matches.found, listed & matches.false, objects & matches.missed
        items, true, false, missed = (int(own.sum()) for own in counted)
        recall = Recall.of(true, true + missed)
        return GroupResult(
            figures.get(protocol.metric), figures, items, true, false, missed, recall
        )

    def key(self, *others: RowMask | bool) -> tuple[object, ...]:
        """Return a key for the cache that does not hold the masks themselves."""
        masks = self.images, self.categories, *others
        return self.overlaps.key, *(hashlib.sha256(np.packbits(m).data).digest() for m in masks)


def evaluation(
    workspace: Workspace, query: Query, progress: Progress = no_progress, by: str | None = None
) -> Evaluation:
    """Score the workspace's predictions on the images and categories that a query chooses.

    `by` names a field, to score each of its values too.
    """
    scope, index = EvaluationScope(workspace, query, progress), workspace.index
    matches, predictions, chosen = scope.matches, scope.matches.predictions, scope.predictions
    protocol, iou = scope.overlaps.protocol, query.settings.get("iou", DEFAULT_IOU)
    precision, official = scope.precision(protocol), scope.precision(protocol.official or protocol)
    level = int(abs(COCO_IOUS - iou).argmin())
    present = precision.categories.tolist()
    has_map = predictions.has_scores and bool(present)
    aps = dict(zip(present, precision.aps.tolist(), strict=True)) if has_map else {}
    curves = dict(zip(aps, precision.curves[level].astype(float).round(3).tolist(), strict=False))
    true, false, missed = (
        np.bincount(rows, minlength=len(index.categories)).tolist()
        for rows in (
            index.object_categories[scope.objects & matches.found],
            predictions.categories[chosen & matches.false],
            index.object_categories[scope.objects & matches.missed],
        )
    )
    counts = np.bincount(matches.outcomes[chosen] + 1, minlength=len(OUTCOMES) + 1)[1:]
    by_outcome = dict(zip(OUTCOMES, counts.tolist(), strict=True))
    mistakes = _suspected_mistakes(matches_at(scope.context))
    return Evaluation(
        map=precision.figures[protocol.metric] if has_map else None,
        protocol=protocol.name,
        rules=protocol.summary,
        figures=precision.figures if predictions.has_scores else {},
        stats=[official.figures[name] for name in protocol.figures],
        beside=_official_map(protocol, precision, official, chosen) if has_map else None,
        reading=predictions.reading,
        overlap=scope.overlaps.overlap,
        error_costs=scope.error_costs(iou) if has_map else None,
        true_positives=sum(true),
        false_positives=sum(false),
        missed=sum(missed),
        ignored=by_outcome["ignored"],
        kinds={kind: by_outcome[kind] for kind in FALSE_POSITIVES},
        iou=iou,
        curve_iou=round(float(COCO_IOUS[level]), 2),
        score=query.settings.get("score"),
        best_score=best_score(matches_at(scope.context, iou), chosen, scope.objects),
        items=int(scope.images.sum()),
        splits=_splits(index, scope.images),
        categories=[
            CategoryResult(
                name, aps.get(row), curves.get(row, []), true[row], false[row], missed[row]
            )
            for row, name in enumerate(index.category_names)
            if true[row] or false[row] or missed[row]
        ],
        confusions=_confusions(scope),
        findings=[*predictions.findings, *scope.overlaps.findings, *mistakes],
        by=_by_field(scope, by) if by else None,
        by_note=_by_note(scope, by) if by else None,
    )


def _by_field(scope: EvaluationScope, name: str) -> Breakdown[GroupResult]:
    field, labels, unlisted = groups_by(scope.context, name, scope.images, scope.objects)
    each = tracked(labels, scope.context.progress, f"evaluating by {name}")
    groups = {label: scope.group(field, label) for label in each}
    return Breakdown(name, field.level, groups, labels, unlisted)


def _by_note(scope: EvaluationScope, name: str) -> str | None:
    """Name the recipe that the groups assume. A simulation trains on every split, but no model."""
    context = scope.context
    if not field_of(context, name).needs_recipe:
        return None
    title = Recipes.of(context.workspace).recipe.about.title or "the given recipe"
    if name not in SIMULATED or name == "tiled":
        return f"These groups hold only if the model’s recipe is {title}."
    epochs = counted(Schedule.of(context.settings).epochs, "simulated epoch")
    splits = _splits(context.index, scope.images)
    unseen = "For an image that the model was not trained on,"
    if all(split.lower().startswith(("val", "test")) for split in splits):
        unseen = f"A model is not trained on {' or '.join(splits)}, so"
    return (
        f"These groups come from {epochs} of {title}, not from the model’s own run. {unseen} an "
        "object’s group says only how one of its size and place would fare in training. Small "
        "objects are both seen less and harder to find, so a gap does not prove a cause."
    )


def _splits(index: Index, images: RowMask) -> list[str]:
    """Name the smallest split that has all the images, or else the split of each."""
    members = index.split_members
    if whole := [name for name in reversed(members) if members[name][images].all()]:
        return [min(whole, key=lambda name: members[name].sum())]
    return [index.split_names[k] for k in np.unique(index.item_splits[images]).tolist()]


def _official_map(
    protocol: Protocol, own: Precision, api: Precision, chosen: RowMask
) -> str | None:
    """Say what COCO's or LVIS's own program gives, and why, where that is another mAP."""
    theirs = api.figures["AP"]
    if protocol.metric != "AP":
        return f"COCO's mAP, over IoUs from 0.5 to 0.95, is {figure_text(theirs)}."
    if not protocol.official:
        return None
    program = "The LVIS API" if protocol.name == "LVIS" else "COCOeval"
    if cut := int(np.count_nonzero(chosen & protocol.counted & ~protocol.official.counted)):
        return (
            f"Every prediction is counted. {program} gives {figure_text(theirs)}, since it keeps "
            f"only the best {protocol.cap}, and so leaves out {cut:,}."
        )
    if theirs == own.figures["AP"]:
        return None
    return f'{program} gives {figure_text(theirs)}, since it counts objects marked "ignore" too.'


def _confusions(scope: EvaluationScope) -> list[Confusion]:
    """Count the wrong classes that have a chosen category on either side."""
    matches, predictions, index = scope.matches, scope.matches.predictions, scope.context.index
    rows = np.flatnonzero((matches.outcomes == WRONG_CLASS) & scope.images[predictions.items])
    truth = index.object_categories[matches.matched_objects[rows]].astype(np.int64)
    predicted, names = predictions.categories[rows], index.category_names
    chosen = scope.categories[truth] | scope.categories[predicted]
    cells, counts = np.unique((truth * len(names) + predicted)[chosen], return_counts=True)
    return [
        Confusion(names[cells[k] // len(names)], names[cells[k] % len(names)], int(counts[k]))
        for k in np.argsort(-counts, kind="stable")
    ]


def _suspected_mistakes(matches: Matches) -> Iterator[Finding]:
    """Results whose IDs all exist may still be for other categories or other images."""
    found = np.count_nonzero(matches.found)
    wrong = np.unique(matches.matched_objects[matches.outcomes == WRONG_CLASS])
    if (mistaken := np.count_nonzero(matches.missed[wrong])) > found:
        message = (
            f"The model finds {counted(int(mistaken), 'object')} only under another category, "
            f"and {found:,} under the right one. "
            "Check that the model has the dataset's classes, in the same order. If its numbers "
            "follow another convention, give --classes."
        )
        yield Finding("categories-look-shifted", "warning", message)
    elif len(matches.predictions) and len(matches.found) and not found:
        message = (
            f"None of the {len(matches.predictions):,} predictions matches an object. Check that "
            "boxes are x, y, width, height in the pixels of the original images."
        )
        yield Finding("nothing-matches", "warning", message)

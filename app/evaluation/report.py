"""The Predictions page, and what `evaluate` prints."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..anchors.audit.analysis import Recipes, audit_of
from ..core.fields import Context, Field, NumberField, TagField, field_names, field_of
from ..core.groups import Breakdown, groups_by
from ..core.index import Index
from ..core.index_fields import CategoryField, images_with
from ..core.predictions import FALSE_POSITIVES, OUTCOMES, TRUE_POSITIVE, WRONG_CLASS, Matches
from ..core.query import CATEGORY_KEYS, Query
from ..core.selection import chosen_categories, matches_in, select
from ..core.splits import Finding, RowMask
from ..errors import QueryError
from ..progress import Progress, no_progress
from ..words import counted
from ..workspace import Workspace
from .fields import MATCHING_KEYS
from .matching import COCO_IOUS, USUAL_IOU, Overlaps, best_score, matches_at, overlaps_of
from .precision import Precision, group_figures, precision_of
from .protocols import Protocol
from .recall import SizeRecall, recall_by_anchors

# COCO's mAP and AR, as `stats` has them. AR is COCOeval's AR100.
_STATS = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR", "ARs", "ARm", "ARl")


def figure_text(value: float | None) -> str:
    """Write an AP or AR from 0 to 100, as COCO's tables do."""
    return "–" if value is None or value < 0 else f"{100 * value:.1f}"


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


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A model's predictions, scored against a dataset.

    `map`, `figures` and each category's AP follow the dataset's `protocol`, and take every
    prediction. `stats` has COCO's mAP and AR in COCOeval's order: AP, AP50, AP75, AP for small,
    medium and large objects, AR at 1, 10 and 100 predictions, and AR for the three sizes. A figure
    is -1 where there is no object for it. The counts take the predictions from `score` up, and
    match them at `iou`.
    """

    map: float | None  # None if there is no object, or the predictions have no scores
    protocol: str  # COCO, LVIS, Pascal VOC or Pascal VOC 2007
    rules: str  # the protocol in a sentence
    figures: dict[str, float]  # by name, such as AP50
    stats: list[float]
    beside: str | None  # the mAP of `stats` in a sentence, where that is another than `map`
    reading: str = field(compare=False)  # how the results' images and classes were identified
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


@dataclass(frozen=True)
class EvaluationScope:
    """What is evaluated: whole images, and categories."""

    context: Context  # its settings say how predictions are matched
    matches: Matches
    images: RowMask
    categories: RowMask

    @classmethod
    def of(cls, workspace: Workspace, query: Query, progress: Progress) -> "EvaluationScope":
        """Categories do not narrow the images, or false positives in the others would be lost."""
        context = Context(workspace, query.settings, progress)
        matches = matches_in(context)
        unfit = [
            own.name for own in query.conditions() if _is_per_object(field_of(context, own.name))
        ]
        if unfit := unfit or ["max_dets"] * len(query["max_dets"]):
            raise QueryError(
                f"An evaluation is of whole images and categories, so it cannot take {unfit[0]}. "
                "To compare groups of objects, give a field to --by, or choose it under By."
            )

        def of_images(clause: Query) -> Query:
            negated = clause.without("category!", "supercategory!", "and")
            return negated if clause.match == "none" else negated.without(*CATEGORY_KEYS)

        first, *others = map(of_images, query.clauses)
        # No score or IoU changes which images these are, so sliders find them cached.
        wide = first.without(*MATCHING_KEYS, "sort", "seed").replace({"and": others})
        images = matches.predictions.covered & select(workspace, wide, progress).item_mask
        if not images.any():
            raise QueryError(
                f"The filter leaves none of the images that {matches.predictions.name} is for."
            )
        return cls(context, matches, images, chosen_categories(workspace.index, query))

    @property
    def objects(self) -> RowMask:
        index = self.context.index
        return np.asarray(
            self.images[index.object_items] & self.categories[index.object_categories]
        )

    def precision(self, overlaps: Overlaps, protocol: Protocol) -> Precision:
        key = (
            "precision",
            protocol is overlaps.protocol,
            _key(overlaps, self.images, self.categories),
        )
        compute = partial(precision_of, overlaps, protocol, self.images, self.categories)
        return self.context.workspace.cache.get(key, compute, self.context.progress)


def _key(overlaps: Overlaps, *masks: RowMask | bool) -> tuple[object, ...]:
    """Return a key for the cache that does not hold the masks themselves."""
    hashes = (hashlib.sha256(np.packbits(own).tobytes()).digest() for own in masks)
    return overlaps.shapes.predictions.version, overlaps.shapes.masks is not None, *hashes


def evaluation(
    workspace: Workspace, query: Query, progress: Progress = no_progress, by: str | None = None
) -> Evaluation:
    """Score the workspace's predictions on the images and categories that a query chooses.

    `by` names a field, to score each of its values too.
    """
    scope = EvaluationScope.of(workspace, query, progress)
    index, images, matches = workspace.index, scope.images, scope.matches
    predictions = matches.predictions
    by_mask, iou = "mask" in query["overlap"], query.settings.get("iou", USUAL_IOU)
    overlaps = overlaps_of(workspace, by_mask)
    protocol = overlaps.protocol
    precision = scope.precision(overlaps, protocol)
    official = scope.precision(overlaps, protocol.official) if protocol.official else precision
    level = int(abs(COCO_IOUS - iou).argmin())
    rows = precision.categories.tolist()
    aps = dict(zip(rows, precision.aps.tolist(), strict=True))
    curves = dict(zip(rows, precision.curves[level].astype(float).round(3).tolist(), strict=True))

    chosen = images[predictions.items] & scope.categories[predictions.categories]
    true, false, missed = (
        np.bincount(rows, minlength=len(index.categories)).tolist()
        for rows in (
            predictions.categories[chosen & (matches.outcomes == TRUE_POSITIVE)],
            predictions.categories[chosen & matches.false],
            index.object_categories[scope.objects & matches.missed],
        )
    )
    counts = np.bincount(matches.outcomes[chosen] + 1, minlength=len(OUTCOMES) + 1)[1:]
    by_outcome = dict(zip(OUTCOMES, counts.tolist(), strict=True))
    findings = [
        *predictions.findings,
        *overlaps.shapes.findings,
        *_suspected_mistakes(matches_at(workspace, by_mask)),
    ]
    has_map = predictions.has_scores and bool(rows)
    return Evaluation(
        map=precision.figures[protocol.metric] if has_map else None,
        protocol=protocol.name,
        rules=protocol.summary,
        figures=precision.figures if predictions.has_scores else {},
        stats=[official.figures[name] for name in _STATS],
        beside=_beside(protocol, precision, official, chosen) if has_map else None,
        reading=predictions.reading,
        true_positives=sum(true),
        false_positives=sum(false),
        missed=sum(missed),
        ignored=by_outcome["ignored"],
        kinds={kind: by_outcome[kind] for kind in FALSE_POSITIVES},
        iou=iou,
        curve_iou=round(float(COCO_IOUS[level]), 2),
        score=query.settings.get("score"),
        best_score=best_score(matches_at(workspace, by_mask, iou), chosen, scope.objects),
        items=int(images.sum()),
        splits=_splits(index, images),
        categories=[
            CategoryResult(
                name,
                aps.get(row) if has_map else None,
                curves.get(row, []) if has_map else [],
                true[row],
                false[row],
                missed[row],
            )
            for row, name in enumerate(index.category_names)
            if row in curves or false[row]
        ],
        confusions=_confusions(matches, scope),
        findings=findings,
        by=_by_field(scope, overlaps, by) if by else None,
    )


def _by_field(scope: EvaluationScope, overlaps: Overlaps, name: str) -> Breakdown[GroupResult]:
    context, matches = scope.context, scope.matches
    index, predictions = context.index, matches.predictions
    field, labels, unlisted = groups_by(context, name, scope.images, scope.objects)
    chosen = scope.images[predictions.items] & scope.categories[predictions.categories]

    def result(done: int, label: str) -> GroupResult:
        context.progress(f"evaluating by {name}", done / len(labels))
        values = field.parse([label])
        mask = field.test(context, values)
        may_be_false: RowMask | bool = True
        if field.level == "image":
            images = shown = scope.images & mask
            objects, listed = scope.objects & mask[index.object_items], mask[predictions.items]
        else:
            images, objects = scope.images, scope.objects & mask
            shown, listed = (
                images_with(index, objects),
                field.test_predictions(context, values, matches),
            )
            if isinstance(field, NumberField) and field.of_predictions:  # as it has its own size
                may_be_false = listed
        masks = images, scope.categories, objects, may_be_false
        figures = context.workspace.cache.get(
            ("group", _key(overlaps, *masks)),
            lambda _: group_figures(overlaps, *masks) if predictions.has_scores else {},
        )
        return GroupResult(
            map=figures.get(overlaps.protocol.metric),
            figures=figures,
            items=int(shown.sum()),
            true_positives=int((objects & matches.found).sum()),
            false_positives=int((chosen & listed & matches.false).sum()),
            missed=int((objects & matches.missed).sum()),
        )

    groups = {label: result(done, label) for done, label in enumerate(labels)}
    return Breakdown(name, field.level, groups, labels, unlisted)


def _splits(index: Index, images: RowMask) -> list[str]:
    """Name the smallest split that has all the images, or else the split of each."""
    members = index.split_members
    if whole := [name for name in reversed(members) if members[name][images].all()]:
        return [min(whole, key=lambda name: members[name].sum())]
    return [index.split_names[k] for k in np.unique(index.item_splits[images]).tolist()]


def _beside(protocol: Protocol, own: Precision, official: Precision, chosen: RowMask) -> str | None:
    """Say what COCO's or LVIS's own program gives, and why, where that is another mAP."""
    theirs = official.figures["AP"]
    if protocol.metric != "AP":
        return f"COCO's mAP, over IoUs from 0.5 to 0.95, is {figure_text(theirs)}."
    if not protocol.official:
        return None
    program = "The LVIS API" if protocol.name == "LVIS" else "COCOeval"
    if cut := int(np.count_nonzero(chosen & ~protocol.official.counted)):
        cap = "300 of an image" if protocol.name == "LVIS" else "100 of a category in an image"
        return (
            f"Every prediction is counted. {program} gives {figure_text(theirs)}, since it keeps "
            f"only the best {cap}, and so leaves out {cut:,}."
        )
    if theirs == own.figures["AP"]:
        return None
    return f'{program} gives {figure_text(theirs)}, since it counts objects marked "ignore" too.'


def _confusions(matches: Matches, scope: EvaluationScope) -> list[Confusion]:
    """Count the wrong classes that have a chosen category on either side."""
    predictions, index = matches.predictions, matches.predictions.index
    names = index.category_names
    rows = np.flatnonzero((matches.outcomes == WRONG_CLASS) & scope.images[predictions.items])
    truth, predicted = (
        index.object_categories[matches.matched_objects[rows]],
        predictions.categories[rows],
    )
    cells = truth.astype(np.int64) * len(names) + predicted
    chosen = scope.categories[truth] | scope.categories[predicted]
    cells, counts = np.unique(cells[chosen], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return [
        Confusion(names[cell // len(names)], names[cell % len(names)], count)
        for cell, count in zip(cells[order].tolist(), counts[order].tolist(), strict=True)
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
    elif len(matches.predictions) and not found:
        message = (
            f"None of the {len(matches.predictions):,} predictions matches an object. Check that "
            "boxes are x, y, width, height in the pixels of the original images."
        )
        yield Finding("nothing-matches", "warning", message)


def recall(
    workspace: Workspace, query: Query, progress: Progress = no_progress
) -> dict[str, SizeRecall]:
    """Return the recall by size, and by verdict if the model's recipe is attached."""
    scope = EvaluationScope.of(workspace, query, progress)
    audit = audit_of(workspace, progress) if workspace.attached(Recipes) else None
    return recall_by_anchors(scope.matches, audit, scope.objects)

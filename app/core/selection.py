"""Run a query on a workspace."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import QueryError
from ..progress import Progress, no_progress
from ..workspace import Workspace
from .fields import Context, Field, OutcomeField, TagField, Values, field_of
from .index import Index
from .index_fields import category_terms, images_with, in_categories, shuffled
from .predictions import CHANGES, TRUE_POSITIVE, Matches
from .query import CATEGORY_KEYS, NOT, Query
from .splits import RowMask, Rows


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """The images that pass a query, and those of their objects that pass it too."""

    workspace: Workspace
    query: Query
    item_mask: RowMask
    object_mask: RowMask
    context: Context  # that the query was run in; `attach` changes only `workspace`
    within: "Selection | None" = None  # an earlier selection that this one narrows
    serial: object = field(default_factory=object, init=False)  # a cache key that holds no rows

    @classmethod
    def of_masks(cls, workspace: Workspace, items: RowMask, objects: RowMask) -> "Selection":
        """Select rows that no query names."""
        return cls(workspace, Query(), items, objects, Context(workspace))

    @property
    def index(self) -> Index:
        return self.workspace.index

    @property
    def nbytes(self) -> int:
        """The masks, and the rows that are listed when they are first asked for."""
        return sum(
            len(own) + 8 * int(np.count_nonzero(own)) for own in (self.item_mask, self.object_mask)
        )

    def attach(self, attachment: Hashable) -> "Selection":
        """Return the same rows, for a report under another recipe, for example."""
        return replace(self, workspace=self.workspace.attach(attachment))

    def with_settings(self, settings: Mapping[str, list[Any]]) -> "Selection":
        """Return the same rows, for columns that depend on a setting, such as `epochs`."""
        query = self.query.replace(settings)
        return replace(self, query=query, context=replace(self.context, settings=query.settings))

    def without(self, *keys: str) -> "Selection":
        """Return what the query selects without some keys and their negations, in no order."""
        keys += tuple(key + NOT for key in keys)
        if not any(self.query[key] for key in keys):
            return self
        return select(self.workspace, self.query.without(*keys, "sort", "seed"))

    def with_objects(self, object_mask: RowMask) -> "Selection":
        """Return the same images in the same order, with other objects."""
        changed = replace(self, object_mask=object_mask)
        vars(changed)["items"] = self.items  # a sort of images may depend on what matches
        return changed

    @cached_property
    def items(self) -> Rows:
        """The rows of the selected images, in the query's order. Ties keep the file's order.

        Sorted by a field of objects, an image goes by its most extreme object that matches.
        """
        rows = np.flatnonzero(self.item_mask)
        if not self.query["sort"]:
            return rows
        own, values = self._sort_values()
        if own.level == "object":
            extremes, mask = self._sign * own.image_sort_values(self.context), self.object_mask
            np.fmin.at(extremes, self.index.object_items[mask], values[mask])
            values = extremes
        return rows[np.argsort(values[rows], kind="stable")]

    @cached_property
    def objects(self) -> Rows:
        """The rows of the selected objects: by their own value, or else in their images' order."""
        rows = np.flatnonzero(self.object_mask)
        if not self.query["sort"]:
            return rows
        own, values = self._sort_values()
        if own.name == "random":
            values = self._sign * shuffled(len(self.object_mask), self.context)
        elif own.level == "image":
            return self._in_order_of_items(rows, self.index.object_items)
        return rows[np.argsort(values[rows], kind="stable")]

    @cached_property
    def matches(self) -> Matches:
        """What became of each prediction, at the query's IoU and score.

        Raises:
            QueryError: The workspace has no predictions.
        """
        return matches_in(self.context)

    @cached_property
    def prediction_mask(self) -> RowMask:
        """The predictions that pass. A true positive passes if its object does."""
        matches = self.matches
        mask = _passing_predictions(self.context, self.query, self.within)
        true = matches.outcomes == TRUE_POSITIVE
        wants_true = self.query.outcomes is None or "true-positive" in self.query.outcomes
        mask[true] = self.object_mask[matches.matched_objects[true]] & wants_true
        return np.asarray(mask & self.item_mask[matches.predictions.items])

    @cached_property
    def false_positives(self) -> Rows:
        """The rows of the selected false positives: by falling score, unless the query sorts."""
        own = self.matches.predictions
        rows = np.flatnonzero(self.matches.false & self.prediction_mask)
        if self.query["sort"]:
            return self._in_order_of_items(rows, own.items)
        return rows[np.argsort(-own.scores[rows], kind="stable")]

    @cached_property
    def item_table(self) -> pa.Table:
        """The index's rows for `items`."""
        return self._of_items(self.index.items)

    @cached_property
    def object_table(self) -> pa.Table:
        """The index's rows for `objects`."""
        return self._of_objects(self.index.objects)

    def columns(self, names: Iterable[str], of_objects: bool = True) -> dict[str, pa.Array]:
        """Return some fields' values for `objects`, or else for `items`.

        An object has the value of its image for a field of images.
        """
        context = replace(self.context, workspace=self.workspace)

        def column(own: Field) -> pa.Array:
            values = own.column(context)
            if own.level != "image":
                return self._of_objects(values)
            if of_objects:
                return values.take(self.index.object_items[self.objects])
            return self._of_items(values)

        return {own.name: column(own) for own in [field_of(context, name) for name in names]}

    def mask_of(self, own: Field) -> RowMask:
        """Return the selected images or the selected objects, whichever a field describes."""
        return self.item_mask if own.level == "image" else self.object_mask

    def split_counts(self) -> dict[str, int]:
        """Count the selected images in each split."""
        splits = self.index.split_members.items()
        return {name: int(np.count_nonzero(own & self.item_mask)) for name, own in splits}

    def category_counts(self) -> list[int]:
        """Count the selected objects in each category, or images if the dataset has no objects."""
        index = self.index
        if index.has_objects:
            rows, mask = index.object_categories, self.object_mask
            rows = rows if mask.all() else rows.compress(mask)
        else:
            rows = index.item_categories[self.item_mask & (index.item_categories >= 0)]
        return list(np.bincount(rows, minlength=len(index.categories)).tolist())

    def _of_items(self, rows: pa.Table | pa.Array) -> Any:
        is_whole = not self.query["sort"] and self.item_mask.all()
        return rows if is_whole else rows.take(self.items)

    def _of_objects(self, rows: pa.Table | pa.Array) -> Any:
        is_whole = not self.query["sort"] and self.object_mask.all()
        return rows if is_whole else rows.take(self.objects)

    @property
    def _sign(self) -> int:
        return -1 if self.query.sort.startswith("-") else 1

    def _sort_values(self) -> tuple[Field, NDArray[Any]]:
        own = field_of(self.context, self.query.sort.removeprefix("-"))
        if own.level == "object" and not self.index.has_objects and not own.needs_recipe:
            own = field_of(self.context, "order")  # there are no objects to sort by
        return own, self._sign * own.sort_values(self.context)

    def _in_order_of_items(self, rows: Rows, owners: Rows) -> Rows:
        """Sort rows as their images are sorted. `owners` gives the image of every row."""
        places = np.empty(len(self.item_mask), np.int64)
        places[self.items] = np.arange(len(self.items))
        return rows[np.argsort(places[owners[rows]], kind="stable")]


def select(
    workspace: Workspace,
    query: Query = Query(),  # noqa: B008 (it is frozen)
    progress: Progress = no_progress,
    within: Selection | None = None,
) -> Selection:
    """Return what a query selects, from the workspace's cache if it was asked for lately."""
    context = Context(workspace, query.settings, progress)
    versions = tuple(own.version(context, values) for own, values, _ in _conditions(context, query))
    key = "selection", workspace.key, query, versions, within and within.serial
    return workspace.cache.get(
        key, lambda report: _select(replace(context, progress=report), query, within), progress
    )


def matches_in(context: Context) -> Matches:
    """Return the predictions' outcomes under a query's settings."""
    return cast(OutcomeField, field_of(context, "outcome")).matches(context)


def named_categories(index: Index, query: Query) -> list[list[int]]:
    """Return the categories' rows for each category and supercategory that one clause names."""
    return [term for key in CATEGORY_KEYS[:2] for term in category_terms(index, key, query[key])]


def chosen_categories(index: Index, query: Query) -> RowMask:
    """Return the categories whose objects a query can select."""
    rows = np.arange(len(index.categories))
    chosen = np.ones(len(rows), np.bool_)
    for clause in query.clauses:
        if (terms := named_categories(index, clause)) and clause.match != "none":
            chosen &= np.isin(rows, list(chain(*terms)))
    for name, values, negated in query.conditions():
        if negated and name in CATEGORY_KEYS:
            chosen[list(chain(*category_terms(index, name, values)))] = False
    return chosen


def _conditions(context: Context, query: Query) -> Iterator[tuple[Field, Values, bool]]:
    """Yield each field with its values, and whether they are negated.

    `category` and `supercategory` are left out unless they are negated, since `match` joins them.
    So is `outcome`, unless it is about a baseline: `Query.outcomes` has the rest.
    """
    for name, values, negated in query.conditions():
        is_plain_outcome = name == "outcome" and CHANGES.keys().isdisjoint(values)
        is_plain_outcome &= context.index.has_objects
        if not is_plain_outcome and (negated or name not in CATEGORY_KEYS):
            yield field_of(context, name), values, negated


def about_predictions(workspace: Workspace, query: Query) -> Query:
    """Plain images have no objects, so let a query's categories be those of the predictions."""
    if workspace.index.has_no_labels and workspace.predictions and query.outcomes is None:
        return query.replace({"outcome": ["false-positive"]})
    return query


def _select(context: Context, query: Query, within: Selection | None) -> Selection:
    """Test the fields, then the categories, then `outcome`. Keep the images of what passes."""
    workspace, index = context.workspace, context.index
    query = about_predictions(workspace, query) if query["category"] else query
    items = within.item_mask.copy() if within else np.ones(len(index.items), np.bool_)
    tagged = within.object_mask if within else np.ones(len(index.objects), np.bool_)
    object_masks: list[RowMask] = []  # one object has to pass them all
    for among in query["among"]:
        items &= select(workspace, among.within(query), context.progress, within).item_mask

    for asked, values, negated in _conditions(context, query):
        if isinstance(asked, TagField):
            images, objects = _tagged(context, asked, values, negated)
            tagged = tagged & objects
            images[index.object_items[tagged]] = True
            items &= images
        elif asked.level == "image":
            items &= asked.test(context, values) ^ negated
        elif asked.level == "object" or isinstance(asked, OutcomeField):
            if not (index.has_objects or asked.needs_recipe):
                raise QueryError(
                    f"{asked.name} filters objects, and this dataset has one label per image. "
                    "Filter by category or split."
                )
            passing = asked.test(context, values)
            object_masks.append(~passing if negated else passing)

    required: list[list[int]] = []  # an image needs a matching object for each of these
    of_categories: list[RowMask] = []
    for clause in query.clauses:
        if terms := named_categories(index, clause):
            named = in_categories(index, terms)
            if clause.match == "none":
                items &= ~images_with(index, named)
            elif index.has_objects:
                of_categories.append(named)
                required += terms if clause.match == "all" else []
            else:
                for each in [[term] for term in terms] if clause.match == "all" else [terms]:
                    items &= in_categories(index, each)

    if query.outcomes is not None and index.has_objects:
        object_masks.append(matches_in(context).objects_that_are(query.outcomes))
    objects = tagged.copy()
    for passing in object_masks:
        objects &= passing
    if required and not query.only_false_positives:
        _require_every_term(index, required, objects, items)
    for passing in of_categories:
        objects &= passing
    # Unless images have conditions of their own, each object that passes has an image that does.
    has_image_filter = not items.all() or query.only_false_positives
    if query.has_false_positives and index.has_objects:
        matches = matches_in(context)
        false = matches.false & _passing_predictions(context, query, within)
        has_false = np.bincount(matches.predictions.items[false], minlength=len(items)) > 0
        items &= images_with(index, objects) | has_false
    elif object_masks or of_categories:
        items &= images_with(index, objects)
    if query.only_false_positives:  # their images' ground truth is shown with them
        objects = tagged.copy()
    if has_image_filter:
        objects &= items.take(index.object_items)

    selection = Selection(
        workspace, query, items, objects, Context(workspace, query.settings), within
    )
    if query["sort"] and (sort := field_of(context, query.sort.removeprefix("-"))).is_slow:
        sort.sort_values(context)  # here it can report its progress
    return selection


def _tagged(
    context: Context, own: TagField, values: Values, negated: bool
) -> tuple[RowMask, RowMask]:
    """Return the images that pass by themselves, and the objects that pass."""
    index = context.index
    item_rows, object_rows = own.tagged(context, values)
    images = np.zeros(len(index.items), np.bool_)
    images[item_rows] = True
    objects = np.repeat(images, index.object_counts)
    objects[object_rows] = True
    return (~images & (index.object_counts == 0), ~objects) if negated else (images, objects)


def _require_every_term(
    index: Index, terms: list[list[int]], objects: RowMask, items: RowMask
) -> None:
    """Drop, in place, the images that lack a matching object for one of the terms."""
    rows = np.flatnonzero(objects)
    for term in terms:
        rows = rows[items[index.object_items[rows]]]
        owners = index.object_items[rows[np.isin(index.object_categories[rows], term)]]
        items &= np.bincount(owners, minlength=len(items)) > 0


def _passing_predictions(context: Context, query: Query, within: Selection | None) -> RowMask:
    """Test each prediction as a false positive: by its own box, or by the object it lies on."""
    matches = matches_in(context)
    mask = chosen_categories(context.index, query)[matches.predictions.categories]
    for own, values, negated in _conditions(context, query):
        if own.level != "image" and not isinstance(own, TagField):
            mask &= own.test_predictions(context, values, matches) ^ negated
    if query.outcomes is not None:
        mask &= matches.predictions_that_are(query.outcomes)
    return mask & within.prediction_mask if within else mask

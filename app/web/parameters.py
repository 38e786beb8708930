"""The parameters that routes share, read into the product's own types.

Those that take no time are `async`, which spares each request a turn on another thread.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi import Query as Parameter
from fastapi.concurrency import run_in_threadpool

from ..anchors.audit.analysis import AnchorAnalysis
from ..anchors.audit.sweep import parse_sizes
from ..anchors.recipe import Recipe
from ..anchors.recipes import DEFAULT_PRESET
from ..api.joining import joined
from ..dataset.dataset import Dataset
from ..dataset.query import KEYS, Query
from ..views.recipe import read_recipe_keys, read_versus_keys
from .catalogue import Catalogue
from .work import run_long

TAKES_QUERY: dict[str, Any] = {
    "parameters": [
        {
            "name": key,
            "in": "query",
            "schema": {"type": "string"},
            "description": "A filter or sort of the query, as in the explorer's own URL.",
        }
        for key in KEYS
    ]
}
"""`openapi_extra` for the routes that take a query."""


async def _catalogue(request: Request) -> Catalogue:
    catalogue: Catalogue = request.app.state.catalogue
    return catalogue


OpenDatasets = Annotated[Catalogue, Depends(_catalogue)]


async def _dataset(
    catalogue: OpenDatasets,
    name: str,
    version: str | None = None,
    predictions: Annotated[
        str | None, Parameter(description="The key of an uploaded results file.")
    ] = None,
) -> Dataset:
    if name in catalogue.names and not predictions:
        return catalogue.get(name, version)
    return await run_in_threadpool(catalogue.get, name, version, predictions)


Data = Annotated[Dataset, Depends(_dataset)]


_CHANGES: dict[str, Any] = {
    "description": "A change to the recipe: table.field=value.",
    "max_length": 100,
}


async def _recipe(
    recipe: Annotated[str, Parameter(description="A preset's name.")] = DEFAULT_PRESET,
    changes: Annotated[list[str] | None, Parameter(alias="set", **_CHANGES)] = None,
) -> Recipe:
    return read_recipe_keys(recipe, changes or [])


EditedRecipe = Annotated[Recipe, Depends(_recipe)]


async def _analysis(
    data: Data,
    recipe: EditedRecipe,
    versus: Annotated[str | None, Parameter(description="A preset to compare with.")] = None,
    versus_set: Annotated[list[str] | None, Parameter(**_CHANGES)] = None,
    sweep: Annotated[str | None, Parameter(description="Short sides: 640..800.")] = None,
) -> AnchorAnalysis:
    other = read_versus_keys(recipe, versus, versus_set or [])
    return AnchorAnalysis(data.index, recipe, other, parse_sizes(sweep) if sweep else ())


Analysis = Annotated[AnchorAnalysis, Depends(_analysis)]


async def _parsed_query(request: Request) -> Query:
    return Query.from_pairs(pair for pair in request.query_params.multi_items() if pair[0] in KEYS)


ParsedQuery = Annotated[Query, Depends(_parsed_query)]


async def _query_without_audit(request: Request, data: Data, query: ParsedQuery) -> Query:
    if not (query.flag or query.finding or data.predictions):
        return query
    return await run_long(request, partial(joined, query, data))


QueryWithoutAudit = Annotated[Query, Depends(_query_without_audit)]
"""Joined to flags, findings and predictions. The route joins the audit, to show its progress."""


async def _joined_query(request: Request, query: QueryWithoutAudit, analysis: Analysis) -> Query:
    if not query.needs_analysis:
        return query
    return await run_long(request, partial(analysis.joined_to, query))


JoinedQuery = Annotated[Query, Depends(_joined_query)]
"""Ready to select with: whatever its filters ask about has been worked out."""


@dataclass(frozen=True)
class _Subject:
    """The rows of the image that a request is about, and of its chosen object and prediction."""

    item: int
    object: int | None
    number: int | None  # the object's place among the image's
    prediction: int | None


def _subject(
    data: Data, item: str, object: str | None = None, prediction: int | None = None
) -> _Subject:
    row = data.index.item_row(item)
    prediction_row = None
    if data.predictions and prediction is not None:
        prediction_row = data.predictions.row(prediction, row)
    if object is None:
        return _Subject(row, None, None, prediction_row)
    object_row = data.index.object_row(object, row)
    number = object_row - int(data.index.first_objects[row])
    return _Subject(row, object_row, number, prediction_row)


Subject = Annotated[_Subject, Depends(_subject)]


Start = Annotated[int, Parameter(ge=0)]
Count = Annotated[int, Parameter(ge=1, le=1024)]
Side = Annotated[int, Parameter(ge=16, le=2048, description="Pixels along the longer side.")]

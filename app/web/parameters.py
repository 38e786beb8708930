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
from .work import result_of

TAKES_QUERY: dict[str, Any] = {
    "parameters": [
        {
            "name": key,
            "in": "query",
            "schema": {"type": "string"},
            "description": "Part of the query.",
        }
        for key in KEYS
    ]
}
"""`openapi_extra` for the routes that take a `Filter`."""


async def _catalogue(request: Request) -> Catalogue:
    catalogue: Catalogue = request.app.state.catalogue
    return catalogue


Open = Annotated[Catalogue, Depends(_catalogue)]


async def _dataset(
    catalogue: Open,
    name: str,
    version: str | None = None,
    predictions: Annotated[str | None, Parameter(description="A dropped file's key.")] = None,
) -> Dataset:
    if name in catalogue.names and not predictions:
        return catalogue.get(name, version)
    return await run_in_threadpool(catalogue.get, name, version, predictions)


Data = Annotated[Dataset, Depends(_dataset)]


_SETTINGS: dict[str, Any] = {"description": "table.field=value", "max_length": 100}


async def _recipe(
    recipe: Annotated[str, Parameter(description="A preset's name.")] = DEFAULT_PRESET,
    changes: Annotated[list[str] | None, Parameter(alias="set", **_SETTINGS)] = None,
) -> Recipe:
    return read_recipe_keys(recipe, changes or [])


EditedRecipe = Annotated[Recipe, Depends(_recipe)]


async def _analysis(
    data: Data,
    recipe: EditedRecipe,
    versus: Annotated[str | None, Parameter(description="A preset to compare with.")] = None,
    versus_set: Annotated[list[str] | None, Parameter(**_SETTINGS)] = None,
    sweep: Annotated[str | None, Parameter(description="Short sides: 640..800.")] = None,
) -> AnchorAnalysis:
    other = read_versus_keys(recipe, versus, versus_set or [])
    return AnchorAnalysis(data.index, recipe, other, parse_sizes(sweep) if sweep else ())


Analysed = Annotated[AnchorAnalysis, Depends(_analysis)]


async def _unjoined(request: Request) -> Query:
    return Query.from_pairs(pair for pair in request.query_params.multi_items() if pair[0] in KEYS)


Unjoined = Annotated[Query, Depends(_unjoined)]


async def _plain_query(request: Request, data: Data, query: Unjoined) -> Query:
    if not (query.flag or query.finding or data.predictions):
        return query
    return await result_of(request, partial(joined, query, data))


PlainFilter = Annotated[Query, Depends(_plain_query)]
"""For routes that join it to the analysis themselves, to show the progress of that."""


async def _query(request: Request, query: PlainFilter, analysis: Analysed) -> Query:
    if not query.needs_analysis:
        return query
    return await result_of(request, partial(analysis.joined_to, query))


Filter = Annotated[Query, Depends(_query)]


@dataclass(frozen=True)
class _Subject:
    """The rows of an image, and of its chosen object."""

    item: int
    object: int | None
    number: int | None  # the object's place among the image's
    prediction: int | None


def _subject(
    data: Data, item: str, object: str | None = None, prediction: int | None = None
) -> _Subject:
    row = data.index.item_row(item)
    guess = (
        data.predictions.row(prediction, row)
        if data.predictions and prediction is not None
        else None
    )
    if object is None:
        return _Subject(row, None, None, guess)
    chosen = data.index.object_row(object, row)
    return _Subject(row, chosen, chosen - int(data.index.objects_of(row)[0]), guess)


Subject = Annotated[_Subject, Depends(_subject)]


Start = Annotated[int, Parameter(ge=0)]
Count = Annotated[int, Parameter(ge=1, le=1024)]
Side = Annotated[int, Parameter(ge=16, le=2048, description="Pixels along the longer side.")]

"""The parameters that routes share, read into the product's own types.

Those that take no time are `async`, which spares each request a turn on another thread.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi import Query as Parameter
from fastapi.concurrency import run_in_threadpool

from ..anchors.audit.analysis import Recipes, parse_sizes
from ..anchors.heatmap import Scope
from ..anchors.links import ANALYSIS_KEYS, read_recipe_keys, read_versus_keys
from ..anchors.recipe import Recipe
from ..anchors.recipes import edit, parse_changes
from ..anchors.result import parse_box
from ..core.fields import Context
from ..core.query import Query, query_keys
from ..core.selection import Selection, matches_in, select
from ..edits.history import with_readable_edits
from ..evaluation.results.store import with_chosen
from ..progress import Progress
from ..saved.database import database_path
from ..workspace import Workspace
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
        for key in query_keys()
    ]
}
"""`openapi_extra` for the routes that take a query."""


async def _catalogue(request: Request) -> Catalogue:
    catalogue: Catalogue = request.app.state.catalogue
    return catalogue


OpenDatasets = Annotated[Catalogue, Depends(_catalogue)]


async def _source(
    catalogue: OpenDatasets,
    name: str,
    version: str | None = None,
    predictions: Annotated[
        str | None, Parameter(description="The key of the run to show, or of an uploaded file.")
    ] = None,
    baseline: Annotated[
        str | None, Parameter(description="The key of the run to compare with, or none.")
    ] = None,
    model: Annotated[str | None, Parameter(description="The key of an uploaded model.")] = None,
    versus_model: Annotated[
        str | None, Parameter(description="The key of a model to compare with.")
    ] = None,
) -> Workspace:
    def get() -> Workspace:
        workspace = catalogue.with_models(catalogue.get(name, version), model, versus_model)
        return with_chosen(workspace, predictions, baseline)

    if name in catalogue.names and not (predictions or baseline or model or versus_model):
        return get()
    return await run_in_threadpool(get)


OpenSource = Annotated[Workspace, Depends(_source)]
"""The dataset without its edits."""
Original = Annotated[bool, Parameter(description="Show the source, without its edits.")]


async def _dataset(source: OpenSource, original: Original = False) -> Workspace:
    if original or not database_path().exists():
        return source
    return await run_in_threadpool(with_readable_edits, source)


OpenWorkspace = Annotated[Workspace, Depends(_dataset)]


_CHANGES: dict[str, Any] = {
    "description": "A change to the recipe: table.field=value.",
    "max_length": 100,
}


PresetName = Annotated[str | None, Parameter(description="A preset's name.")]
RecipeChanges = Annotated[list[str] | None, Parameter(alias="set", **_CHANGES)]


async def _recipe(
    workspace: OpenWorkspace, recipe: PresetName = None, changes: RecipeChanges = None
) -> Recipe:
    if recipe is None:
        return edit(Recipes.of(workspace).recipe, parse_changes(changes or []))
    return read_recipe_keys(recipe, changes or [])


EditedRecipe = Annotated[Recipe, Depends(_recipe)]


async def _under_recipes(
    request: Request,
    workspace: OpenWorkspace,
    recipe: EditedRecipe,
    versus: Annotated[str | None, Parameter(description="A preset to compare with.")] = None,
    versus_set: Annotated[list[str] | None, Parameter(**_CHANGES)] = None,
    sweep: Annotated[str | None, Parameter(description="Short sides: 640..800.")] = None,
) -> Workspace:
    if request.query_params.keys().isdisjoint(ANALYSIS_KEYS):
        return workspace
    other = read_versus_keys(recipe, versus, versus_set or [])
    return workspace.attach(Recipes(recipe, other, parse_sizes(sweep) if sweep else ()))


WorkspaceWithRecipes = Annotated[Workspace, Depends(_under_recipes)]
"""The workspace, with any recipes that the URL names."""


async def _parsed_query(request: Request) -> Query:
    return Query.in_url(request.query_params.multi_items())


ParsedQuery = Annotated[Query, Depends(_parsed_query)]


async def _selected(
    request: Request, workspace: WorkspaceWithRecipes, query: ParsedQuery
) -> Callable[[], Selection]:
    def slow_part(progress: Progress) -> None:
        if workspace.predictions:
            matches_in(Context(workspace, query.settings, progress))
        select(workspace, query, progress)

    if workspace.predictions or any(each.is_slow for each in query.fields):
        await run_long(request, slow_part)
    return partial(select, workspace, query)


LazySelection = Annotated[Callable[[], Selection], Depends(_selected)]
"""Call it in the route's own thread for the URL's selection. Any slow part is cached by then."""


@dataclass(frozen=True)
class _Subject:
    """The rows of the image that a request is about, and of its chosen object and prediction."""

    item: int
    object: int | None
    number: int | None  # the object's index within the image
    prediction: int | None


def _subject(
    workspace: OpenWorkspace, item: str, object: str | None = None, prediction: int | None = None
) -> _Subject:
    row = workspace.index.item_row(item)
    prediction_row = None
    if workspace.predictions and prediction is not None:
        prediction_row = workspace.predictions.row(prediction, row)
    if object is None:
        return _Subject(row, None, None, prediction_row)
    object_row = workspace.index.object_row(object, row)
    number = object_row - int(workspace.index.first_objects[row])
    return _Subject(row, object_row, number, prediction_row)


Subject = Annotated[_Subject, Depends(_subject)]


By = Annotated[str | None, Parameter(description="A field to group by, such as attr.weather.")]
Start = Annotated[int, Parameter(ge=0)]
Count = Annotated[int, Parameter(ge=1, le=1024)]
Side = Annotated[int, Parameter(ge=16, le=2048, description="Pixels along the longer side.")]


def _trial(
    trial: Annotated[str | None, Parameter(description="x,y,w,h of one more box.")] = None,
) -> tuple[float, ...] | None:
    return parse_box(trial) if trial else None


Trial = Annotated[tuple[float, ...] | None, Depends(_trial)]


def _chosen(workspace: OpenWorkspace, subject: Subject, trial: Trial) -> int | None:
    """The chosen object's index in the assignment, or else the trial box's, which is last."""
    if trial and subject.number is None:
        return int(workspace.index.object_counts[subject.item])
    return subject.number


Chosen = Annotated[int | None, Depends(_chosen)]


def _scope(
    level: Annotated[int | None, Parameter(ge=0)] = None,
    shape: Annotated[int | None, Parameter(ge=0)] = None,
) -> Scope:
    return Scope(level, shape)


AnchorScope = Annotated[Scope, Depends(_scope)]

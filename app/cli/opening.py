"""The options that say which dataset a command works on, with its filter and recipes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any, Concatenate

from ..anchors.audit.analysis import Recipes, parse_sizes
from ..anchors.recipe import Recipe
from ..anchors.recipes import default_preset, edit, parse_changes
from ..anchors.sources import load_recipe
from ..api.naming import check_name, renamed
from ..attributes.columns import Joined
from ..attributes.joining import with_attributes
from ..core.query import Query
from ..core.selection import Selection, select
from ..edits.history import unused_edits_note, with_edits
from ..evaluation.results import named_locations, with_results
from ..exports.inputs import Inputs
from ..formats.opening import open_dataset
from ..similarity.sources import with_embeddings
from ..workspace import Workspace
from . import options, recipe_options
from .models import introduce_models, load_models, run_classifiers
from .recipe import chosen_recipe
from .terminal import progress_bar, say


def open_with_progress(
    path: str, images: str | None, columns: str | None, can_ask: bool = False
) -> Workspace:
    with progress_bar() as progress:
        return open_dataset(path, images, progress, columns, can_ask)


def as_asked(source: Workspace, edited: bool) -> Workspace:
    """Apply a dataset's edits, or else say that there are some which are not used."""
    if edited:
        return with_edits(source)
    if note := unused_edits_note(source, "--edited"):
        say(f"note: {note}", err=True)
    return source


@dataclass(frozen=True)
class DatasetOptions:
    path: options.DatasetPath
    images: options.Images = None
    name: options.Name = None
    predictions: options.Predictions = None
    where: options.Where = ""
    recipe: recipe_options.RecipeSource = None
    changes: recipe_options.Changes = None
    versus: recipe_options.Versus = None
    versus_changes: recipe_options.VersusChanges = None
    sweep: recipe_options.Sweep = None
    classes: options.Classes = None
    attributes: options.Attributes = None
    model: options.Model = None
    embeddings: options.Embeddings = None
    edited: options.Edited = False
    columns: options.Columns = None
    scheduler: options.Scheduler = None

    @property
    def asks_for_audit(self) -> bool:
        """Whether any option about anchors was given."""
        recipes = self.recipe, self.changes, self.versus, self.versus_changes
        return any([*recipes, self.sweep, self.model])

    def open_whole(self, predicts: bool = False) -> tuple[Workspace, Query]:
        """Return the dataset with its predictions and recipes, and the query of `--where`.

        The options are read before the dataset, so that a mistake in one is reported at once.
        Only a model and changes to the default preset must wait, since the dataset decides on them.
        A model is run for its predictions if the command `predicts`, or the query asks for them.
        """
        check_name(self.name)
        query = Query.parse(self.where)
        recipe = chosen_recipe(self.recipe, self.changes) if self.recipe else None
        versus = chosen_recipe(self.versus, self.versus_changes) if self.versus else None
        sizes = () if self.sweep is None else parse_sizes(self.sweep)
        runs = named_locations(self.predictions)

        workspace = renamed(open_with_progress(self.path, self.images, self.columns), self.name)
        workspace = replace(workspace, scheduler=self.scheduler)
        detectors = load_models(self.model) if workspace.index.has_objects else []

        def changed(changes: list[str] | None) -> Recipe:
            if detectors and not self.recipe:
                return edit(detectors[-1].recipe, parse_changes(changes or []))
            return chosen_recipe(self.recipe or default_preset(workspace.index), changes)

        recipe = recipe or changed(self.changes)
        if self.versus_changes and not versus:
            versus = changed(self.versus_changes)
        with progress_bar() as progress:
            for name, location in runs:
                workspace = with_results(workspace, location, progress, self.classes, name)
        workspace = with_embeddings(workspace, self.embeddings)
        workspace = with_attributes(workspace, self.attributes or [])
        for notice in joined.notices if (joined := workspace.attached(Joined)) else ():
            say(f"note: {notice}", err=True)
        if self.model and not detectors:
            part = Query() if self.edited else query  # it may name what only the edits have
            workspace = run_classifiers(workspace, self.model, self.classes, part)
            return as_asked(workspace, self.edited), query
        if detectors:
            from ..models import joining

            workspace = joining.with_classes(workspace, detectors)
        workspace = as_asked(workspace, self.edited)
        if self.asks_for_audit:
            workspace = workspace.attach(Recipes(recipe, versus, sizes))
        if detectors:
            workspace = joining.with_models(workspace, detectors, self.classes)
            workspace = joining.limited_to(joining.under_recipe(workspace, recipe), query)
            introduce_models(workspace)
            if predicts or query.outcomes is not None:
                with progress_bar() as progress:
                    workspace = joining.with_predictions(workspace, progress)
        return workspace, query

    def open(self, predicts: bool = False) -> Selection:
        """Return the part of the dataset that `--where` selects."""
        workspace, query = self.open_whole(predicts)
        with progress_bar() as progress:
            selection = select(workspace, query, progress)
        for run in workspace.runs:
            if not (run.from_model and workspace.index.has_objects):
                say(f"{run.name}: {run.reading}", err=True)
            for finding in run.findings:
                say(f"{finding.severity}: {run.name}: {finding.message}", err=True)
        return selection


def with_dataset_options(
    command: Callable[Concatenate[DatasetOptions, ...], None],
) -> Callable[..., None]:
    """Give a command an option for each field of `DatasetOptions`, which is its first parameter.

    Typer makes options only from a function's own parameters, so the fields are listed as such.
    """
    shared = signature(DatasetOptions).parameters
    _, *own = signature(command).parameters.values()

    @wraps(command)
    def run(**values: Any) -> None:
        dataset = DatasetOptions(**{name: values.pop(name) for name in shared})
        command(dataset, **values)

    parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in (*shared.values(), *own)]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return run


def inputs_of(dataset: DatasetOptions, workspace: Workspace) -> Inputs:
    sources = filter(None, (dataset.recipe, dataset.versus))
    return Inputs(workspace, [file for source in sources for file in load_recipe(source).files])

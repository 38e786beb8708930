"""The options that say which dataset a command works on, with its filter and recipes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any, Concatenate

from ..anchors.audit.analysis import AnchorAnalysis
from ..anchors.audit.sweep import parse_sizes
from ..anchors.recipes import DEFAULT_PRESET
from ..api.joining import joined
from ..api.naming import check_name, renamed
from ..dataset.dataset import Dataset
from ..dataset.query import Query
from ..formats.results import with_results
from . import options
from .recipe import chosen_recipe
from .terminal import open_with_progress, progress_bar, say


@dataclass(frozen=True)
class DatasetOptions:
    path: options.DatasetPath
    images: options.Images = None
    name: options.Name = None
    predictions: options.Predictions = None
    where: options.Where = ""
    recipe: options.RecipeSource = None
    changes: options.Changes = None
    versus: options.Versus = None
    versus_changes: options.VersusChanges = None
    sweep: options.Sweep = None
    classes: options.Classes = None

    @property
    def asks_for_audit(self) -> bool:
        """Whether any option about anchors was given."""
        return any([self.recipe, self.changes, self.versus, self.versus_changes, self.sweep])

    def open_whole(self) -> tuple[Dataset, Query, AnchorAnalysis]:
        """Return the whole dataset, the query that `--where` gives, and the recipes' analysis.

        The options are read before the dataset, so that a mistake in one is reported at once.
        """
        check_name(self.name)
        query = Query.parse(self.where)
        source = self.recipe or DEFAULT_PRESET
        recipe = chosen_recipe(source, self.changes)
        versus = None
        if self.versus or self.versus_changes:
            versus = chosen_recipe(self.versus or source, self.versus_changes)
        sizes = () if self.sweep is None else parse_sizes(self.sweep)

        data = renamed(open_with_progress(self.path, self.images), self.name)
        with progress_bar() as progress:
            data = with_results(data, self.predictions, progress, self.classes)
            query = joined(query, data, progress)
        return data, query, AnchorAnalysis(data.index, recipe, versus, sizes)

    def open(self) -> tuple[Dataset, AnchorAnalysis]:
        """Return the part of the dataset that `--where` selects, and the recipes' analysis."""
        data, query, analysis = self.open_whole()
        with progress_bar() as progress:
            data = data.where(analysis.joined_to(query, progress))
        if predictions := data.predictions:
            say(f"{predictions.name}: {predictions.reading}", err=True)
            for finding in predictions.findings:
                say(f"{finding.severity}: {predictions.name}: {finding.message}", err=True)
        return data, analysis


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

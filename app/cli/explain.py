"""`anchorscope explain`."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from typing import Annotated

import typer

from ..anchors.assignment import Verdict
from ..anchors.recipe import Recipe
from ..anchors.recipes import DEFAULT_PRESET, format_changes
from ..anchors.result import AssignmentResult, Explanation, assign_item, parse_box
from ..dataset.dataset import Dataset
from ..errors import AnchorscopeError
from .analysis import Name, Sweep, Versus, VersusSettings, open_analysed
from .recipe import RecipeOption, Settings, introduce
from .terminal import AsJson, DatasetPath, Predictions, Where, say, say_json

# An image's ID, its assignment, and an object's number.
_Subject = tuple[str, AssignmentResult, int]
_SETTLED = (Verdict.MATCHED, Verdict.DROPPED)


def explain(
    path: DatasetPath,
    object_id: Annotated[
        str | None, typer.Option("--object", metavar="ID", help="One object.")
    ] = None,
    item_id: Annotated[
        str | None, typer.Option("--item", metavar="ID", help="Every object of one image.")
    ] = None,
    trial: Annotated[
        str | None, typer.Option(metavar="X,Y,W,H", help="A box to try on the --item.")
    ] = None,
    where: Where = "",
    limit: Annotated[
        int, typer.Option(metavar="N", min=1, help="Objects, without --object or --item.")
    ] = 5,
    source: RecipeOption = DEFAULT_PRESET,
    settings: Settings = None,
    versus: Versus = None,
    versus_settings: VersusSettings = None,
    sweep: Sweep = None,
    name: Name = None,
    predictions: Predictions = None,
    fixes: Annotated[bool, typer.Option(help="Search for changes that would match it.")] = True,
    as_json: AsJson = False,
) -> None:
    """Say why objects get their anchors, or none. By default: the first that are not matched."""
    data, analysis = open_analysed(
        path,
        where,
        source,
        settings,
        versus,
        versus_settings,
        sweep,
        name=name,
        predictions=predictions,
    )
    recipe = analysis.recipe
    if object_id is None and item_id is None and trial is None:
        subjects = list(islice(_unmatched(data, recipe, with_dropped=bool(where)), limit))
    else:
        subjects = _named(data, recipe, item_id, object_id, trial)

    if as_json:
        listed = [
            {
                "item": item,
                **asdict(result.explain_number(number, fixes)),
                "item_warnings": result.warnings,
            }
            for item, result, number in subjects
        ]
        say_json({"explanations": listed})
        return
    introduce(recipe)
    if not subjects:
        say("\nThere is no object to explain: none is selected, or all are matched.")
    for place, (item, result, number) in enumerate(subjects):
        if not place or item != subjects[place - 1][0]:
            for warning in result.warnings:
                say(f"\nWarning, image {item}: {warning}")
        explanation = result.explain_number(number, fixes)
        _print(f"{result.names[number]} in image {item}", explanation)
        if fixes and not explanation.fixes and explanation.verdict not in _SETTLED:
            say("  None of the changes that were tried makes it matched.")


def _unmatched(data: Dataset, recipe: Recipe, with_dropped: bool) -> Iterator[_Subject]:
    index, passed_over = data.index, (Verdict.MATCHED,) if with_dropped else _SETTLED
    for item in data.selection.items.tolist():
        result = assign_item(index, item, recipe)
        for number, selected in enumerate(data.selection.object_flags[index.objects_of(item)]):
            if selected and result.assignment.verdict(number) not in passed_over:
                yield index.item_id(item), result, number


def _named(
    data: Dataset, recipe: Recipe, item_id: str | None, object_id: str | None, trial: str | None
) -> list[_Subject]:
    index = data.index
    item = None if item_id is None else index.item_row(item_id)
    row = None if object_id is None else index.object_row(object_id, item)
    if row is not None:
        item = int(index.object_items[row])
    if item is None:
        raise AnchorscopeError("--trial needs an image to lie on. Give one with --item.")
    result = assign_item(index, item, recipe, parse_box(trial) if trial else None)
    rows = index.objects_of(item)
    chosen = data.selection.object_flags[rows] if row is None else rows == row
    numbers = [len(rows)] if trial and row is None else chosen.nonzero()[0].tolist()
    return [(index.item_id(item), result, number) for number in numbers]


def _print(subject: str, explanation: Explanation) -> None:
    cause = f" ({explanation.cause.replace('-', ' ')})" if explanation.cause else ""
    say(f"\n{subject}: {explanation.verdict}{cause}")
    say(f"  {explanation.text}")
    for warning in explanation.warnings:
        say(f"  Warning: {warning}")
    for fix in explanation.fixes:
        say(f"  Fix: {fix}")
        say(
            "       "
            + " ".join(f"--set {shlex.quote(each)}" for each in format_changes(fix.changes))
        )

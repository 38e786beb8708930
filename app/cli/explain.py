"""`anchorscope explain`."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from typing import Annotated, NamedTuple

import typer

from ..anchors.attached import assign_in, only_candidates
from ..anchors.audit.analysis import Recipes
from ..anchors.recipe import Recipe
from ..anchors.recipes import format_changes
from ..anchors.result import AssignmentResult, Explanation, parse_box
from ..anchors.verdicts import (
    CANDIDATES_MEANING,
    HAS_CANDIDATES,
    VERDICT_MEANINGS,
    Verdict,
    result_name,
)
from ..core.selection import Selection
from ..errors import AnchorscopeError
from .opening import DatasetOptions, with_dataset_options
from .options import AsJson
from .recipe import introduce
from .terminal import say, say_json

_NEEDS_NO_FIX = (Verdict.MATCHED, Verdict.DROPPED)


class _Subject(NamedTuple):
    item_id: str
    result: AssignmentResult
    number: int  # the object's index among its image's


@with_dataset_options
def explain(
    dataset: DatasetOptions,
    object_id: Annotated[
        str | None, typer.Option("--object", metavar="ID", help="Explain one object.")
    ] = None,
    item_id: Annotated[
        str | None, typer.Option("--item", metavar="ID", help="Explain every object of one image.")
    ] = None,
    trial: Annotated[
        str | None,
        typer.Option(metavar="X,Y,W,H", help="Explain a box added to the --item, in its pixels."),
    ] = None,
    limit: Annotated[
        int,
        typer.Option(metavar="N", min=1, help="How many to explain, without --object or --item."),
    ] = 5,
    fixes: Annotated[
        bool, typer.Option(help="Search for changes to the recipe that would make each matched.")
    ] = True,
    as_json: AsJson = False,
) -> None:
    """Say why objects get positive anchors, or none. By default: the first few not matched."""
    selection = dataset.open()
    recipe = Recipes.of(selection.workspace).recipe
    if object_id is None and item_id is None and trial is None:
        unmatched = _unmatched(selection, recipe, with_dropped=bool(dataset.where))
        subjects = list(islice(unmatched, min(limit, len(selection.index.objects))))
    else:
        subjects = _named(selection, recipe, item_id, object_id, trial)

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
        fine = "have candidates" if only_candidates(selection.workspace, recipe) else "are matched"
        say(f"\nThere is no object to explain: none is selected, or all {fine}.")
    previous_item = None
    names = set()
    for item, result, number in subjects:
        if item != previous_item:
            previous_item = item
            for warning in result.warnings:
                say(f"\nWarning, image {item}: {warning}")
        explanation = result.explain_number(number, fixes)
        names.add(name := result_name(explanation.verdict, result.candidates_only))
        _say_explanation(f"{result.names[number]} in image {item}: {name}", explanation)
        if fixes and not explanation.fixes and explanation.verdict not in _NEEDS_NO_FIX:
            say("  None of the changes that were tried makes it matched.")
    known = {HAS_CANDIDATES: CANDIDATES_MEANING} | VERDICT_MEANINGS
    if meanings := [f"{name}: {meaning}." for name, meaning in known.items() if name in names]:
        say("\nWhat the verdicts mean:\n  " + "\n  ".join(meanings))


def _unmatched(selection: Selection, recipe: Recipe, with_dropped: bool) -> Iterator[_Subject]:
    index = selection.index
    passed_over = (Verdict.MATCHED,) if with_dropped else _NEEDS_NO_FIX
    for item in selection.items.tolist():
        result = assign_in(selection.workspace, item, recipe)
        for number, selected in enumerate(selection.object_mask[index.objects_of(item)]):
            if selected and result.assignment.verdict(number) not in passed_over:
                yield _Subject(index.item_id(item), result, number)


def _named(
    selection: Selection,
    recipe: Recipe,
    item_id: str | None,
    object_id: str | None,
    trial: str | None,
) -> list[_Subject]:
    index = selection.index
    item = None if item_id is None else index.item_row(item_id)
    row = None if object_id is None else index.object_row(object_id, item)
    if row is not None:
        item = int(index.object_items[row])
    if item is None:
        raise AnchorscopeError("--trial needs an image to lie on. Give one with --item.")
    result = assign_in(selection.workspace, item, recipe, parse_box(trial) if trial else None)
    rows = index.objects_of(item)
    chosen = selection.object_mask[rows] if row is None else rows == row
    numbers = [len(rows)] if trial and row is None else chosen.nonzero()[0].tolist()
    return [_Subject(index.item_id(item), result, number) for number in numbers]


def _say_explanation(title: str, explanation: Explanation) -> None:
    cause = f" ({explanation.cause.replace('-', ' ')})" if explanation.cause else ""
    say(f"\n{title}{cause}")
    say(f"  {explanation.text}")
    for warning in explanation.warnings:
        say(f"  Warning: {warning}")
    for fix in explanation.fixes:
        say(f"  Fix: {fix}")
        options = " ".join(f"--set {shlex.quote(each)}" for each in format_changes(fix.changes))
        say(f"       {options}")

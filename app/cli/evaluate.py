"""`anchorscope evaluate`."""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from ..anchors.attached import only_candidates
from ..anchors.audit.analysis import Recipes
from ..anchors.verdicts import CANDIDATES_MEANING, HAS_CANDIDATES, VERDICT_MEANINGS, result_name
from ..core.fields import Context
from ..core.groups import Breakdown
from ..core.query import Query
from ..core.selection import select
from ..errors import AnchorscopeError
from ..evaluation.comparison import COMPARED, compare_runs
from ..evaluation.matching import chosen_overlap, overlaps_of
from ..evaluation.recall import SizeRecall, recall_by_size
from ..evaluation.report import (
    CategoryResult,
    Evaluation,
    GroupResult,
    Recall,
    evaluation,
    figure_text,
)
from ..formats.naming import NO_SPLIT
from ..words import counted, percent
from ..workspace import Workspace
from . import options, recipe_options
from .classifiers import say_classifiers
from .comparison import say_comparison, say_error_costs
from .opening import DatasetOptions
from .terminal import progress_bar, say, say_json, say_table

_CONFUSIONS_SHOWN = 10
_COUNT_TITLES = ("TP", "FP", "FN")


def evaluate(
    path: options.DatasetPath,
    predictions: options.Predictions = None,
    model: options.Model = None,
    masks: Annotated[bool, typer.Option("--masks", help="Compare masks, not boxes.")] = False,
    keypoints: Annotated[
        bool, typer.Option("--keypoints", help="Compare keypoints by OKS, not boxes.")
    ] = False,
    iou: Annotated[
        str | None, typer.Option(metavar="N", help="The least IoU of a match. Default: 0.5.")
    ] = None,
    score: Annotated[
        str | None, typer.Option(metavar="N", help="The least score that counts. Default: any.")
    ] = None,
    by: options.By = None,
    classes: options.Classes = None,
    attributes: options.Attributes = None,
    images: options.Images = None,
    columns: options.Columns = None,
    name: options.Name = None,
    where: options.Where = "",
    recipe: recipe_options.RecipeSource = None,
    changes: recipe_options.Changes = None,
    scheduler: options.Scheduler = None,
    as_json: options.AsJson = False,
) -> None:
    """Compute a detector's mAP and recall, or a classifier's accuracy and confusions."""
    if not (predictions or model):
        raise AnchorscopeError("Give a model's results as --predictions, or the model as --model.")
    matching = {"iou": iou, "score": score, "overlap": chosen_overlap(masks, keypoints)}
    where = "&".join([where, *(f"{key}={value}" for key, value in matching.items() if value)])
    dataset = DatasetOptions(path, images, name, predictions, where, recipe, changes)
    dataset = replace(dataset, classes=classes, attributes=attributes, model=model, columns=columns)
    workspace, query = replace(dataset, scheduler=scheduler).open_whole(predicts=True)
    if not workspace.index.has_objects:
        if any(matching.values()):
            raise AnchorscopeError(
                "--masks, --keypoints, --iou and --score are for detectors. For a classifier, "
                "filter with --where, as in confidence=0.9.."
            )
        say_classifiers(select(workspace, query), by, as_json)
        return
    if len(workspace.runs) > 1:
        _compare(workspace, query, by, as_json)
        return
    result, sizes = _evaluate(workspace, query, by)
    if as_json:
        say_json(asdict(result) | {"recall": sizes})
    else:
        _say_evaluation(result, COMPARED[result.overlap])
        say_error_costs({"": result})
        if result.by:
            _say_groups(result.by, result.by_note)
        _say_recall(sizes, only_candidates(workspace, Recipes.of(workspace).recipe))
        _say_categories(result)


def _evaluate(
    workspace: Workspace, query: Query, by: str | None
) -> tuple[Evaluation, dict[str, SizeRecall]]:
    with progress_bar() as progress:
        result = evaluation(workspace, query, progress, by)
        sizes = recall_by_size(workspace, query, progress)
    file_name = workspace.run and workspace.run.name
    for finding in result.findings:
        say(f"{finding.severity}: {file_name}: {finding.message}", err=True)
    return result, sizes


def _compare(workspace: Workspace, query: Query, by: str | None, as_json: bool) -> None:
    """Compare each later run with the first. The JSON's own keys are those of the last."""
    first, *later = workspace.runs
    with progress_bar() as progress:
        overlap = overlaps_of(Context(workspace, query.settings, progress)).overlap
        query = query.replace({"overlap": [overlap]})
        comparisons = [
            compare_runs(workspace.showing(run, first), query, progress, by) for run in later
        ]
    results = {
        run.name: _evaluate(workspace.showing(run), query, by if as_json else None)
        for run in workspace.runs
    }
    if as_json:
        runs = {name: asdict(own) | {"recall": sizes} for name, (own, sizes) in results.items()}
        say_json({"runs": runs} | asdict(comparisons[-1]) | {"others": comparisons[:-1]})
    else:
        for run in workspace.runs:
            say(f"{run.name}: {run.reading}", err=True)
        say_comparison(comparisons, {name: own for name, (own, _) in results.items()})


def _say_evaluation(result: Evaluation, compared: str) -> None:
    splits = "" if result.splits == [NO_SPLIT] else f" of {', '.join(result.splits)}"
    images = counted(result.items, "image") + splits
    if result.map is None:
        say(f"There is no mAP for these {images}.")
    else:
        say(f"{compared} mAP is {figure_text(result.map)}, on {images}.")
    say(" ".join(filter(None, [f"{result.protocol} protocol: {result.rules}", result.beside])))
    say(result.reading)
    for kind in ("AP", "AR"):
        if names := [name for name in result.figures if name.startswith(kind)]:
            say_table(names, [[figure_text(result.figures[name]) for name in names]])
    scores = "any score" if result.score is None else f"scores from {result.score:g}"
    counts = {
        "true positives": result.true_positives,
        "false positives": result.false_positives,
        **{f"  {kind.replace('-', ' ')}": count for kind, count in result.kinds.items()},
        "missed": result.missed,
        "ignored": result.ignored,
    }
    rows = [[outcome, f"{count:,}"] for outcome, count in counts.items()]
    measure = "OKS" if result.overlap == "keypoints" else "IoU"
    say_table([f"At {measure} {result.iou:g} and {scores}", ""], rows)
    if result.score != result.best_score:
        say(f"F1 is highest with --score {result.best_score:g}.")


def _say_groups(by: Breakdown[GroupResult], note: str | None) -> None:
    rows = [
        [label, f"{own.items:,}", figure_text(own.map), *_counts(own), _share(own.recall)]
        for label, own in by.groups.items()
    ]
    say_table([by.field, "images", "mAP", *_COUNT_TITLES, "recall"], rows)
    if note:
        say(note)
    if by.level == "object":
        say("Each group's mAP ignores the objects of the other groups, as COCO's AP by size does.")
    if by.unlisted:
        say(f"This leaves out {counted(by.unlisted, 'smaller group')}.")


def _say_categories(result: Evaluation) -> None:
    scored = [each for each in result.categories if each.true_positives + each.missed]
    scored.sort(key=lambda each: -(each.ap or 0))
    rows = [[each.name, figure_text(each.ap), *_counts(each)] for each in scored]
    say_table(["Category", "AP", *_COUNT_TITLES], rows)
    confusions = [
        [f"{each.truth} as {each.predicted}", f"{each.count:,}"]
        for each in result.confusions[:_CONFUSIONS_SHOWN]
    ]
    say_table(["Most common wrong classes", ""], confusions)


def _counts(own: CategoryResult | GroupResult) -> list[str]:
    return [f"{count:,}" for count in (own.true_positives, own.false_positives, own.missed)]


def _share(own: Recall) -> str:
    return f"{percent(own.found, own.objects)} of {own.objects:,}" if own.objects else "–"


def _say_recall(sizes: dict[str, SizeRecall], candidates_only: bool) -> None:
    say_table(["", *sizes], [["Recall", *(_share(own.overall) for own in sizes.values())]])
    if not any(own.by_verdict for own in sizes.values()):
        say("For recall by anchor verdict, give the model's own recipe with --recipe.")
        return
    for title, tables in (
        ("Verdict", [own.by_verdict for own in sizes.values()]),
        ("Best IoU", [own.by_best_iou for own in sizes.values()]),
    ):
        used = [key for key in tables[0] if any(table[key].objects for table in tables)]
        rows = [
            [result_name(key, candidates_only), *(_share(table[key]) for table in tables)]
            for key in used
        ]
        say_table([title, *sizes], rows, VERDICT_MEANINGS | {HAS_CANDIDATES: CANDIDATES_MEANING})
    say()
    for size, own in sizes.items():
        if own.overall.objects:
            say(f"{size.capitalize()}: {own.answer}")

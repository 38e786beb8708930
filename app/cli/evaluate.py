"""`anchorscope evaluate`."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from ..analysis.predictions.recall import Recall, SizeRecall
from ..anchors.audit.analysis import AnchorAnalysis
from ..anchors.recipes import DEFAULT_PRESET
from ..api.joining import joined
from ..dataset.query import Query
from ..dataset.urls import shown
from ..formats.results import with_results
from ..views.evaluation import STAT_NAMES, Evaluation, Scope, evaluation, recall
from ..words import counted, percent
from .analysis import Name
from .recipe import RecipeOption, Settings, chosen_recipe
from .terminal import (
    AsJson,
    DatasetPath,
    Images,
    Where,
    open_with_progress,
    progress_bar,
    say,
    say_json,
    say_table,
)

_CONFUSIONS_SHOWN = 10


def evaluate(
    path: DatasetPath,
    predictions: Annotated[str, typer.Option(metavar="FILE", help="A COCO results file.")],
    masks: Annotated[bool, typer.Option("--masks", help="Compare masks, not boxes.")] = False,
    iou: Annotated[
        str | None, typer.Option(metavar="N", help="The least IoU of a match. Default: 0.5.")
    ] = None,
    score: Annotated[
        str | None, typer.Option(metavar="N", help="The least score that counts. Default: any.")
    ] = None,
    where: Where = "",
    source: RecipeOption = DEFAULT_PRESET,
    settings: Settings = None,
    images: Images = None,
    name: Name = None,
    as_json: AsJson = False,
) -> None:
    """Score predictions as COCOeval does, and see whether the misses follow the anchors."""
    given = {"iou": iou, "score": score, "overlap": masks and "mask"}
    query = Query.parse("&".join([where, *(f"{k}={value}" for k, value in given.items() if value)]))
    recipe = chosen_recipe(source, settings)
    data = open_with_progress(path, images)
    data = replace(data, name=name or data.name)
    with progress_bar() as progress:
        scope = Scope.of(joined(query, with_results(data, predictions, progress), progress))
        result = evaluation(scope, progress)
        sizes = recall(scope, AnchorAnalysis(data.index, recipe), progress)
    for finding in result.findings:
        say(f"{finding.severity}: {Path(shown(predictions)).name}: {finding.message}", err=True)
    if as_json:
        say_json(asdict(result) | {"recall": sizes})
    else:
        _say_evaluation(result, "Masks" if query.overlap == "mask" else "Boxes")
        _say_recall(sizes, source)


def _figure(value: float | None) -> str:
    return "–" if value is None or value < 0 else f"{value:.3f}"


def _say_evaluation(result: Evaluation, compared: str) -> None:
    say(f"{compared} on {counted(result.images, 'image')} of {', '.join(result.splits)}")
    for half in (slice(6), slice(6, 12)):
        say_table(STAT_NAMES[half], [list(map(_figure, result.stats[half]))])
    scores = "any score" if result.score is None else f"scores from {result.score:g}"
    counts = {
        "true positives": result.true_positives,
        "false positives": result.false_positives,
        **{f"  {kind.replace('-', ' ')}": count for kind, count in result.kinds.items()},
        "missed": result.missed,
        "ignored": result.ignored,
    }
    say_table(
        [f"At IoU {result.iou:g} and {scores}", ""], [[k, f"{n:,}"] for k, n in counts.items()]
    )
    say(f"F1 is highest with --score {result.best_score:g}.")
    say_table(
        ["Category", "AP", "true", "false", "missed"],
        [
            [
                each.name,
                _figure(each.ap),
                *(f"{n:,}" for n in (each.true_positives, each.false_positives, each.missed)),
            ]
            for each in sorted(result.categories, key=lambda each: -(each.ap or 0))
            if each.ap is not None
        ],
    )
    say_table(
        ["Commonest wrong classes", ""],
        [
            [f"{c.truth} as {c.predicted}", f"{c.count:,}"]
            for c in result.confusions[:_CONFUSIONS_SHOWN]
        ],
    )


def _say_recall(sizes: dict[str, SizeRecall], recipe: str) -> None:
    def cell(own: Recall) -> str:
        return f"{percent(own.found, own.objects)} of {own.objects:,}" if own.objects else "–"

    say(f"\nRecall under {recipe}'s anchors. Give the model's own with --recipe.")
    for title, tables in (
        ("Verdict", [own.by_verdict for own in sizes.values()]),
        ("Best IoU", [own.by_best_iou for own in sizes.values()]),
    ):
        used = [key for key in tables[0] if any(table[key].objects for table in tables)]
        say_table([title, *sizes], [[key, *(cell(table[key]) for table in tables)] for key in used])
    say()
    for size, own in sizes.items():
        if own.overall.objects:
            say(f"{size.capitalize()}: {own.answer}")

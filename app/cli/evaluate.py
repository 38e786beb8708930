"""`anchorscope evaluate`."""

from dataclasses import asdict
from typing import Annotated

import typer

from ..analysis.predictions.recall import Recall, SizeRecall
from ..anchors.meanings import VERDICT_MEANINGS
from ..anchors.recipes import DEFAULT_PRESET
from ..views.evaluation import (
    STAT_NAMES,
    CategoryResult,
    Evaluation,
    EvaluationScope,
    evaluation,
    recall,
)
from ..words import counted, percent
from .opening import DatasetOptions
from .options import PREDICTIONS, AsJson, Changes, DatasetPath, Images, Name, RecipeSource, Where
from .terminal import progress_bar, say, say_json, say_table

_CONFUSIONS_SHOWN = 10


def evaluate(
    path: DatasetPath,
    predictions: Annotated[str, PREDICTIONS],
    masks: Annotated[bool, typer.Option("--masks", help="Compare masks, not boxes.")] = False,
    iou: Annotated[
        str | None, typer.Option(metavar="N", help="The least IoU of a match. Default: 0.5.")
    ] = None,
    score: Annotated[
        str | None, typer.Option(metavar="N", help="The least score that counts. Default: any.")
    ] = None,
    images: Images = None,
    name: Name = None,
    where: Where = "",
    recipe: RecipeSource = None,
    changes: Changes = None,
    as_json: AsJson = False,
) -> None:
    """Score predictions as COCOeval does, and see whether the misses follow the anchors."""
    matching = {"iou": iou, "score": score, "overlap": "mask" if masks else None}
    where = "&".join([where, *(f"{key}={value}" for key, value in matching.items() if value)])
    dataset = DatasetOptions(path, images, name, predictions, where, recipe, changes)
    _, query, analysis = dataset.open_whole()
    with progress_bar() as progress:
        scope = EvaluationScope.of(query)
        result = evaluation(scope, progress)
        sizes = recall(scope, analysis, progress)
    file_name = query.require_judged().predictions.name
    for finding in result.findings:
        say(f"{finding.severity}: {file_name}: {finding.message}", err=True)
    if as_json:
        say_json(asdict(result) | {"recall": sizes})
    else:
        _say_evaluation(result, "Masks" if query.overlap == "mask" else "Boxes")
        _say_recall(sizes, recipe or DEFAULT_PRESET)
        _say_categories(result)


def _figure(value: float | None) -> str:
    return "–" if value is None or value < 0 else f"{100 * value:.1f}"


def _say_evaluation(result: Evaluation, compared: str) -> None:
    say(f"{compared} on {counted(result.items, 'image')} of {', '.join(result.splits)}")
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
    rows = [[outcome, f"{count:,}"] for outcome, count in counts.items()]
    say_table([f"At IoU {result.iou:g} and {scores}", ""], rows)
    if result.score != result.best_score:
        say(f"F1 is highest with --score {result.best_score:g}, where the Predictions page starts.")


def _say_categories(result: Evaluation) -> None:
    scored = [each for each in result.categories if each.ap is not None]
    scored.sort(key=lambda each: -(each.ap or 0))
    say_table(["Category", "AP", "true", "false", "missed"], list(map(_category_row, scored)))
    confusions = [
        [f"{each.truth} as {each.predicted}", f"{each.count:,}"]
        for each in result.confusions[:_CONFUSIONS_SHOWN]
    ]
    say_table(["Commonest wrong classes", ""], confusions)


def _category_row(category: CategoryResult) -> list[str]:
    counts = (category.true_positives, category.false_positives, category.missed)
    return [category.name, _figure(category.ap), *(f"{count:,}" for count in counts)]


def _say_recall(sizes: dict[str, SizeRecall], recipe: str) -> None:
    def cell(own: Recall) -> str:
        return f"{percent(own.found, own.objects)} of {own.objects:,}" if own.objects else "–"

    say(f"\nRecall under {recipe}'s anchors.")
    say("This means something only if the model was trained with them: --recipe chooses others.")
    for title, tables in (
        ("Verdict", [own.by_verdict for own in sizes.values()]),
        ("Best IoU", [own.by_best_iou for own in sizes.values()]),
    ):
        used = [key for key in tables[0] if any(table[key].objects for table in tables)]
        rows = [[key, *(cell(table[key]) for table in tables)] for key in used]
        say_table([title, *sizes], rows, VERDICT_MEANINGS)
    say()
    for size, own in sizes.items():
        if own.overall.objects:
            say(f"{size.capitalize()}: {own.answer}")

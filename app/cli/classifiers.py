"""What `anchorscope evaluate` prints for a dataset with one label an image."""

from dataclasses import asdict

from ..core.selection import Selection
from ..evaluation.classifiers.report import (
    AccuracyChange,
    ClassifierEvaluation,
    classifier_evaluations,
)
from ..formats.naming import NO_SPLIT, split_rank
from ..words import counted, range_in_words
from .terminal import say, say_json, say_table

_CLASSES_SHOWN = 20
_CONFUSIONS_SHOWN = 10


def say_classifiers(selection: Selection, by: str | None, as_json: bool) -> None:
    """Report on the last run, and compare it with the first if there are several."""
    results = classifier_evaluations(selection, by)
    *earlier, result = results.values()
    for own in results.values():
        for finding in own.findings:
            say(f"{finding.severity}: {own.name}: {finding.message}", err=True)
    if as_json:
        none = dict.fromkeys(("items", "fixed", "broken", "before", "change", "interval"))
        versus = asdict(result.versus) if result.versus else none
        say_json({"runs": results, "baseline": result.baseline} | versus if earlier else result)
        return
    splits = "" if result.splits in ([NO_SPLIT], []) else f" of {', '.join(result.splits)}"
    if result.accuracy is None or result.interval is None:
        say(f"There is no accuracy: no selected image{splits} has both a label and a prediction.")
        return
    images, (low, high) = counted(result.items, "image") + splits, map(_share, result.interval)
    if earlier:
        _say_comparison(result)
    of_run = f" of {result.name}" if earlier else ""
    say(f"The accuracy{of_run} is {_share(result.accuracy)}, on {images}.")
    say(f"It is wrong about {result.wrong:,}. The 95% interval is {low} to {high}.")
    if 0 < len(held_out := list(filter(split_rank, result.splits))) < len(result.splits):
        say(f"That includes the training images. To leave them out: --where split={held_out[0]}")
    for own in results.values():
        say(f"{own.name}: {own.reading}" if earlier else own.reading)
    figures = {name: _figures(own) for name, own in results.items()}
    titles = list(dict.fromkeys(title for own in figures.values() for title in own))
    rows = [[name, *(own.get(title, "–") for title in titles)] for name, own in figures.items()]
    say_table(["", *titles], rows)
    _say_groups(result)
    _say_details(result)


def _say_comparison(result: ClassifierEvaluation) -> None:
    if not (versus := result.versus):
        say(f"{result.name} and {result.baseline} have no image in common.")
        return
    low, high = versus.interval
    verdict = (
        "better than" if low > 0 else "worse than" if high < 0 else "not clearly different from"
    )
    say(f"{result.name} is {verdict} {result.baseline}: {_change(versus)} points of accuracy.")
    say(
        f"Of {counted(versus.items, 'image')}, it fixed {versus.fixed:,} and broke "
        f"{versus.broken:,}. Brackets hold the paired 95% interval.\n"
    )


def _figures(result: ClassifierEvaluation) -> dict[str, str]:
    figures = {"accuracy": _share(result.accuracy)}
    figures |= {f"top-{k}": _share(own) for k, own in result.top_k.items() if k != "1"}
    figures |= {"balanced": _share(result.balanced_accuracy), "macro F1": _share(result.macro_f1)}
    if result.log_loss is not None:
        figures["log loss"] = f"{result.log_loss:.4f}"
    if result.calibration:
        figures["ECE"] = _share(result.calibration.ece)
    return figures


def _say_groups(result: ClassifierEvaluation) -> None:
    if not (by := result.by):
        return
    rows = [
        [label, f"{own.items:,}", _share(own.accuracy), " to ".join(map(_share, own.interval))]
        + [_change(own.versus)] * bool(result.versus)
        for label, own in by.groups.items()
    ]
    say_table(
        [by.field, "images", "accuracy", "95% interval"] + ["change"] * bool(result.versus), rows
    )
    if by.unlisted:
        say(f"This leaves out {counted(by.unlisted, 'smaller group')}.")


def _say_details(result: ClassifierEvaluation) -> None:
    worst = sorted(result.categories, key=lambda own: own.f1)[:_CLASSES_SHOWN]
    rows = [
        [own.name, f"{own.items:,}", *map(_share, (own.precision, own.recall, own.f1))]
        + [_change(own.versus)] * bool(result.versus)
        for own in worst
    ]
    titles = ["Class, lowest F1 first", "images", "precision", "recall", "F1"]
    say_table(titles + ["change in recall"] * bool(result.versus), rows)
    if others := len(result.categories) - len(worst):
        say(f"--json has the other {others:,}.")
    confusions = result.confusions[:_CONFUSIONS_SHOWN]
    rows = [[f"{own.truth} as {own.predicted}", f"{own.count:,}"] for own in confusions]
    say_table(["Most common mistakes", ""], rows)
    rows = [
        [range_in_words(own.range), f"{own.items:,}", _share(own.confidence), _share(own.accuracy)]
        for own in (result.calibration.bins if result.calibration else ())
    ]
    say_table(["Confidence", "images", "mean", "accuracy"], rows)


def _share(value: float | None) -> str:
    if value is None:
        return "–"
    return ">99.99%" if 0.9999 < value < 1 else f"{value:.2%}"


def _change(versus: AccuracyChange | None) -> str:
    if not versus:
        return "–"
    change, low, high = (f"{100 * own:+.2f}" for own in (versus.change, *versus.interval))
    return f"{change} [{low}, {high}]"

"""What `anchorscope evaluate` prints of several runs of a detector."""

from collections.abc import Mapping, Sequence

from ..evaluation.comparison import GroupComparison, MapChange, RunComparison, change_text
from ..evaluation.report import Evaluation, figure_text
from ..words import counted
from .terminal import say, say_table

_MAP_TITLES = ("before", "after", "change", "95% interval")
_CATEGORIES_SHOWN = 20
_MARK = "*"


def say_comparison(comparisons: Sequence[RunComparison], runs: Mapping[str, Evaluation]) -> None:
    """Print the last run against the baseline in full, and a row for each other run."""
    last = comparisons[-1]
    say(f"{last.headline}.")
    say(last.explanation)
    scores = "any score" if last.score is None else f"scores from {last.score:g}"
    overlap = "OKS" if runs[last.run].overlap == "keypoints" else "IoU"
    say(
        f"At {overlap} {last.iou:g} and {scores}: {counted(last.fixed, 'object')} fixed, "
        f"{last.broken:,} broken, and {counted(last.new_false_positives, 'new false positive')}. "
        "False positives go from {:,} to {:,}.".format(*last.false_positives)
    )
    if len(comparisons) > 1:
        rows = [
            [own.run, *_map(own.map), f"{own.fixed:,}", f"{own.broken:,}"] for own in comparisons
        ]
        say_table([f"Against {last.baseline}", *_MAP_TITLES, "fixed", "broken"], rows)
    say_error_costs(runs)
    _say_groups("Size", last.sizes)
    if last.by:
        _say_groups(last.by.field, last.by.groups)
        if last.by.unlisted:
            say(f"This leaves out {counted(last.by.unlisted, 'smaller group')}.")
    scored = [each for each in last.categories.items() if each[1].objects]
    scored.sort(key=lambda each: (not each[1].map.beyond_noise, -each[1].fixed - each[1].broken))
    _say_groups("Category", dict(scored[:_CATEGORIES_SHOWN]))
    if (rest := len(scored) - _CATEGORIES_SHOWN) > 0:
        say(f"--json has the other {counted(rest, 'category')}.")
    say()
    if last.resamples:
        say(
            f"{_MARK} Beyond noise, by a paired bootstrap of {last.resamples:,} resamples of the "
            "images. About one row in 20 is so by chance."
        )


def say_error_costs(runs: Mapping[str, Evaluation]) -> None:
    """Print a column of TIDE's costs for each run that has them."""
    if costs := {name: own.error_costs.costs for name, own in runs.items() if own.error_costs}:
        rows = [
            [kind.replace("-", " "), *(figure_text(own[kind]) for own in costs.values())]
            for kind in next(iter(costs.values()))
        ]
        title = f"AP{100 * next(iter(runs.values())).iou:.0f} lost to (TIDE)"
        say_table([title, *costs], rows)


def _say_groups(title: str, groups: Mapping[str, GroupComparison]) -> None:
    rows = [
        [name, f"{own.objects:,}", *_map(own.map)]
        + [f"{count:,}" for count in (own.fixed, own.broken, own.new_false_positives)]
        for name, own in groups.items()
    ]
    say_table([title, "objects", *_MAP_TITLES, "fixed", "broken", "new FP"], rows)


def _map(own: MapChange) -> list[str]:
    interval = "–" if own.low is None else f"{change_text(own.low)} to {change_text(own.high)}"
    change = change_text(own.change) + (_MARK if own.beyond_noise else " ")
    return [figure_text(own.before), figure_text(own.after), change, interval]

"""Every time that one object is put into a training sample, and what becomes of it there.

A chunk mixes only its own images. So of each epoch, only the chunks that hold the object's image,
or one of its tiles, are made again: the others cannot change its figures.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...core.index import Index
from ...core.packing import finite
from ...core.splits import Rows
from ...progress import Progress, no_progress
from ...words import counted
from ..audit.chunks import Layout
from ..audit.compiling import prepare_for
from ..result import assign_item
from ..verdicts import CANDIDATES_MEANING, MATCHED, VERDICT_MEANINGS, Verdict
from ..why.losses import side_limit, side_text
from .results import LOSS_MEANINGS
from .runs import Batches, SimulatedRun
from .sample import LOSS_OF_FATE, Sample, SampleName, copy_numbers, only, whole_boxes
from .training_set import LOST

_MEANINGS = {
    "matched": "It is a target, and an anchor passes the assigner’s test",
    **{loss: LOSS_MEANINGS[loss] for loss in ("no-anchor", "shrunk", "too-thin", "tiled-out")},
    "cropped-out": LOSS_MEANINGS["cropped-out"],
    "dropped": VERDICT_MEANINGS[Verdict.DROPPED],
}


@dataclass(frozen=True)
class Appearance:
    """One box of the object, in one sample."""

    sample: str  # the value of `training_sample`
    epoch: int  # from 1
    result: str  # `matched`, `dropped` or one of the losses
    positives: int
    short_side: float | None  # in input pixels; before any cut, if it is lost


@dataclass(frozen=True)
class ResultCount:
    result: str
    count: int
    meaning: str


@dataclass(frozen=True)
class History:
    """The counts are those of `simulate`, for the same epochs and seed."""

    epochs: int
    seed: int
    headline: str
    text: str
    notes: list[str]
    results: list[ResultCount]  # those that it has, from best to worst
    appearances: list[Appearance]  # one for each time that it is offered, in the order of training


def _chunks_with(
    run: SimulatedRun, row: int, progress: Progress
) -> Iterator[tuple[int, Rows, Batches]]:
    """Yield an epoch, the places of some of its samples that hold an object, and those samples.

    The epoch and the places count from 1.
    """
    training_set = run.training_set
    parts = np.flatnonzero(training_set.objects.rows == row)
    holds = np.zeros(len(training_set), np.bool_)
    holds[np.searchsorted(training_set.firsts, parts, "right") - 1] = True
    for epoch in range(run.epochs if len(parts) else 0):
        order = run.order(epoch)
        chunks = np.searchsorted(run.bounds, np.flatnonzero(holds[order]), "right") - 1
        for chunk in np.unique(chunks).tolist():
            progress(f"simulating: epoch {epoch + 1} of {run.epochs}", epoch / run.epochs)
            start, end = run.bounds[chunk : chunk + 2]
            batches = run.batches(epoch, chunk, order[start:end])
            chosen = batches.samples.count(batches.samples.boxes.objects == row) > 0
            if chosen.any():
                yield epoch + 1, start + np.flatnonzero(chosen) + 1, only(batches, chosen)


def samples_with(index: Index, run: SimulatedRun, row: int) -> Iterator[Sample]:
    """Yield each sample that an object is put into, in the order of training."""
    for epoch, places, batches in _chunks_with(run, row, no_progress):
        for number, place in enumerate(places.tolist()):
            yield Sample.of(index, run, SampleName(epoch, place), batches, number)


def _appearances(
    index: Index, run: SimulatedRun, row: int, progress: Progress
) -> Iterator[Appearance]:
    for epoch, places, batches in _chunks_with(run, row, progress):
        targets, seen = batches.targets()
        layout = Layout.of(run.recipe, targets.inputs_wh)
        results = targets.assign(run.recipe, layout, causes=False)[0]
        assigned = iter(results[seen == row])  # in the order of the samples, as the boxes below
        own = np.flatnonzero(batches.samples.boxes.objects == row)
        own = own[np.argsort(batches.samples.boxes.samples[own], kind="stable")]
        boxes = batches.samples.boxes.take(own)
        xyxy = np.where(boxes.kept, boxes.xyxy, whole_boxes(index, boxes, batches.samples.layers))
        sides = np.minimum(*(xyxy[2:] - xyxy[:2])).round(2)
        for k, copy in enumerate(copy_numbers(boxes.samples)):
            result, positives = LOSS_OF_FATE.get(int(boxes.fates[k])), 0
            if result is None:
                own = next(assigned)
                result = "matched" if own["verdict"] == MATCHED else "no-anchor"
                positives = int(own["positives"])
            name = SampleName(epoch, int(places[boxes.samples[k]]), copy)
            yield Appearance(str(name), epoch, result, positives, finite(sides[k]))


def history_of(
    index: Index, run: SimulatedRun, row: int, progress: Progress = no_progress
) -> History:
    """Follow one object of the index through a run."""
    prepare_for(run.recipe, run.epochs * int(index.object_counts.max()), progress)
    appearances = list(_appearances(index, run, row, progress))
    counts, recipe = Counter(each.result for each in appearances), run.recipe
    matched, seen = counts["matched"], counts["matched"] + counts["no-anchor"]
    meanings = _MEANINGS | (
        {"matched": CANDIDATES_MEANING} if recipe.matching.candidates_only else {}
    )
    left_out = ", ".join(recipe.augmentation.not_modelled)
    return History(
        epochs=run.epochs,
        seed=run.seed,
        headline=_headline(len(appearances), seen, matched, recipe.matching.candidates_only),
        text=_text(index, run, row, appearances),
        notes=[f"These transforms are not modelled: {left_out}."] if left_out else [],
        results=[ResultCount(k, counts[k], text) for k, text in meanings.items() if counts[k]],
        appearances=appearances,
    )


def _headline(offered: int, seen: int, matched: int, candidates_only: bool) -> str:
    if not offered:
        return "In no training sample"
    if not seen:
        return f"Offered {counted(offered, 'time')}, and never seen"
    often = "always" if matched == seen else counted(matched, "time") if matched else "never"
    result = "with candidates" if candidates_only else "matched"
    return f"Seen {counted(seen, 'time')} of {offered:,}, {often} {result}"


def _text(index: Index, run: SimulatedRun, row: int, appearances: list[Appearance]) -> str:
    """Say what size the object has in training, and what mostly keeps it from being a target."""
    recipe = run.recipe

    def having(*results: str) -> list[Appearance]:
        return [each for each in appearances if each.result in results]

    if np.isnan(run.training_set.input_sides[row]):
        plain = assign_item(index, int(index.object_items[row]), recipe)
        return plain.explain(index.object_id(row), fixes=False).text
    if run.training_set.tile_results[row] == LOST:
        return f"No tile holds {recipe.tiling.min_visible:.0%} of it (tiling.min_visible)."
    seen, shrunk, thin = having("matched", "no-anchor"), having("shrunk"), having("too-thin")
    sentences = []
    if seen:
        noun = "candidates" if recipe.matching.candidates_only else "positives"
        mean = sum(each.positives for each in seen) / len(seen)
        anchors = f"{mean:,.{int(mean < 10)}f} {noun} on average" if mean else f"no {noun}"
        sentences.append(f"When seen, its short side is {_span(seen)} px, and it has {anchors}.")
    if shrunk:
        limit = side_limit(recipe, min(each.short_side or 0 for each in shrunk))
        lead = "It is lost when that side is" if seen else "Its short side comes out at"
        sentences.append(f"{lead} {_span(shrunk)} px. {limit}")
    if thin:
        sentences.append("The trainer drops it when it comes out too long and thin.")
    return " ".join(sentences) or "The crop left it out each time. More epochs may show it."


def _span(appearances: list[Appearance]) -> str:
    sides = [each.short_side or 0 for each in appearances]
    return " to ".join(dict.fromkeys(map(side_text, (min(sides), max(sides)))))

"""Join a classifier's outputs to a dataset: rows to images, and columns to categories."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...attributes.joining import best_key
from ...attributes.tables import key_texts
from ...core.index import Index
from ...core.splits import Finding, Rows
from ...errors import DatasetError, suggest
from ...formats.naming import NO_SPLIT
from ...storage.files import change_stamp, mirrors_of, restore_urls
from ...words import counted, percent, some_of
from ..results.classes import CONVENTIONS, find_names, numberings
from .files import Outputs, outputs_in, read_outputs
from .runs import ClassifierRun

MAX_VALUES = 1 << 30  # images times categories
_CHUNK = 1 << 20  # values that are worked on at once
_NUMBERINGS = ("from-0", "ids", "names", "from-1")
_ROUNDING = 0.02  # by which probabilities may miss a sum of 1
_DECISIVE = 2  # times the accuracy of the usual reading, for another one to be taken


def read_run(
    source: object, index: Index, name: str, classes: str | None = None, shown_as: str = ""
) -> ClassifierRun:
    """Read a run from a `Path`, or from an array or a table in memory.

    Args:
        classes: One of `CONVENTIONS`, or None to let the evidence decide.
        shown_as: What errors call the file, where its path would mean nothing to the user.

    Raises:
        DatasetError: It cannot be read, or does not fit the dataset.
    """
    if classes not in (None, *CONVENTIONS):
        choices = suggest(str(classes), list(CONVENTIONS))
        raise DatasetError(f"classes={classes} is not understood. {choices}")
    path = source if isinstance(source, Path) else None
    notices: list[str] = []
    try:
        if not path:
            return join(outputs_in(source, index), index, name, classes, notices)
        try:
            stamp = change_stamp(path.stat()) if path.exists() else None
            outputs = read_outputs(path, index, notices)
        except OSError as error:
            raise DatasetError(f"it cannot be read ({error.strerror or error}).") from error
        run = join(outputs, index, name, classes, notices, f"{path.parent.name}/{path.name}")
        return replace(run, path=path, stamp=stamp)
    except DatasetError as error:
        cause = str(error).removeprefix(f"{path}: ").removeprefix(f"{name}: ")
        message = f"{shown_as or path or name}: {cause}"
        raise DatasetError(restore_urls(message, mirrors_of(path))) from error


def join(
    outputs: Outputs,
    index: Index,
    name: str,
    classes: str | None,
    notices: list[str],
    hint: str = "",
) -> ClassifierRun:
    """Make a run. Where its rows fit several splits, `hint` may name one."""
    scores = outputs.scores
    if scores is None:
        encoded = pc.dictionary_encode(outputs.predicted.fill_null(""))  # type: ignore[union-attr]
        names, tops = encoded.dictionary.to_pylist(), np.asarray(encoded.indices)
    else:
        names, tops = outputs.names or list(map(str, range(scores.shape[1]))), scores.argmax(1)
    placings = _placings(outputs, index, name, notices, hint)
    readings = _readings(names, index, classes, scores is not None)

    def accuracy(items: Rows, categories: Rows) -> float:
        labels = np.where(items < 0, -1, index.item_categories[items])
        return (
            float(np.mean(categories[tops] == labels, where=labels >= 0))
            if labels.max() >= 0
            else 0
        )

    where = _best_placing(
        {k: max(accuracy(own, each) for each in readings.values()) for k, own in placings.items()}
    )
    items = placings[where]
    accuracies = {key: accuracy(items, own) for key, own in readings.items()}
    usual, best = next(iter(readings)), max(readings, key=accuracies.__getitem__)
    convention = best if accuracies[best] > max(_DECISIVE * accuracies[usual], 0.5) else usual
    categories = readings[convention]

    known = np.flatnonzero(categories >= 0)
    examples = ((names[k], index.category_names[categories[k]]) for k in known)
    example = next((f" ({own} is {meant})" for own, meant in examples if own != meant), "")
    reading = f"{where} Classes are read as {CONVENTIONS[convention]}"
    reading += "." if convention == "names" else f"{example}."
    findings = [
        Finding("bad-prediction", "warning", text.removeprefix(f"{name}: ")) for text in notices
    ]
    if unknown := [names[k][:60] for k in np.flatnonzero(categories < 0) if names[k]]:
        effect = "count as wrong" if scores is None else "are left out, and the rest sum to 1"
        message = f"The dataset has no class {some_of(unknown)}. Those predictions {effect}."
        findings.append(Finding("prediction-of-unknown-category", "warning", message))

    if scores is None:
        is_sound = np.array(list(map(bool, names)))[tops]
    else:
        is_sound = np.isfinite(scores.max(axis=1))  # a logit may be minus infinity
    rows = _usable(items, is_sound, index, findings)
    if scores is None:
        confidences = outputs.confidences
        confidences = np.full(len(items), np.nan) if confidences is None else confidences
        if (confidences > 1).any() or (confidences < 0).any():
            raise DatasetError("its confidences must be from 0 to 1. Scale them, or remove them.")
        unknowns = np.full(len(rows), np.nan)
        columns = [categories[tops[rows]], confidences[rows], unknowns, unknowns]
        probabilities, values = None, "It has predicted labels alone."
    else:
        probabilities, columns, values = _from_scores(scores, rows, categories, index, items[rows])
    run = _run(index, name, f"{reading} {values}", items[rows], probabilities, columns)
    if outputs.labels is not None:
        findings += _differing_labels(outputs.labels.take(rows), index, run, convention)
    return replace(run, classes=classes, findings=[*findings, *_doubts(run, index)])


def _placings(
    outputs: Outputs, index: Index, name: str, notices: list[str], hint: str
) -> dict[str, Rows]:
    """Return the image of each row, or -1, for each way that fits. A sentence names each way."""
    count, keys = len(outputs), dict(outputs.keys)
    order = np.arange(count)
    parts = {split: np.flatnonzero(own) for split, own in index.split_members.items()}
    fitting = {split: rows for split, rows in parts.items() if len(rows) == count}
    if not fitting and count == len(index.items):
        fitting = {NO_SPLIT: order}
    named = [key for key in keys if key != "split"]
    # Images without files have only their places, which may be counted from 0 or from 1.
    if len(named) == 1 and (index.pixels is not None or named == ["index"]):
        texts = key_texts(keys[named[0]]).fill_null("")
        if pc.all(pc.match_substring_regex(texts, r"^\d{1,18}$")).as_py():
            numbers = np.asarray(texts.cast(pa.int64()))
            places = numbers - min(numbers.min(), 1)
            if fitting and (np.sort(places) == order).all():
                order, named = places, []
            elif named == ["index"]:
                keys["id"] = keys.pop("index")
    if named:
        key = best_key(index, keys, name, notices)
        if key.heading:
            return {f"Rows are joined to images by {key.heading}.": key.rows}
    if not fitting:
        sizes = [f"{split} has {len(rows):,}" for split, rows in parts.items()]
        has = (
            some_of(sizes, 8) if len(parts) > 1 else f"{next(iter(parts))} has {len(index.items):,}"
        )
        remedy = "Give a row for each image of one split, or add a column named file_name or id."
        if outputs.scores is not None and outputs.scores.shape[1] in map(len, parts.values()):
            remedy = "Transpose it, so that each image has a row."
        raise DatasetError(
            f"it has {counted(count, 'row')}, which fits no split: "
            f"{re.sub(f'^{NO_SPLIT} has', 'the dataset has', has)} images. {remedy}"
        )
    for text in reversed(hint.lower().split("/")):  # the file's name, and then its folder's
        words = re.split(r"[\W_]+", text)
        fitting = {k: own for k, own in fitting.items() if k.lower() in words} or fitting
    return {
        f"Rows are the images of {'the dataset' if split == NO_SPLIT else split}, in order.": rows[
            order
        ]
        for split, rows in fitting.items()
    }


def _best_placing(accuracies: dict[str, float]) -> str:
    best, *others = sorted(accuracies, key=lambda own: -accuracies[own])
    if others and accuracies[best] <= 1.5 * accuracies[others[0]]:
        raise DatasetError(
            "several splits have as many images as it has rows, and their labels do not tell "
            "which is meant. Put the split in the file's name, as in test.npy."
        )
    return best


def _readings(
    names: list[str], index: Index, given: str | None, are_columns: bool
) -> dict[str, Rows]:
    """Return each name's category, or -1, by each convention that fits. The usual one is first."""
    numbers = [str(int(own)) if re.fullmatch("[0-9]{1,18}", own or "") else own for own in names]
    readings = {"names": find_names(index, names)}
    for convention, own in numberings(index).items():
        rows = {str(number): row for row, number in enumerate(own)}
        readings[convention] = np.array([rows.get(number, -1) for number in numbers])
    count, is_named = len(index.categories), np.array(list(map(bool, names)))
    if given or not all(own.isdecimal() for own in numbers if own):
        fitting = [own for own in [given or "names"] if readings[own].max() >= 0]
    elif are_columns:  # EMNIST's letters start at 1, so a model may have a spare class 0
        fitting = [
            k for k in _NUMBERINGS if (readings[k] >= 0).sum() == count and readings[k][-1] >= 0
        ]
        fitting = [k for k in fitting if len(names) == count or k == "ids"]
    else:
        fitting = [k for k in _NUMBERINGS if readings[k][is_named].min(initial=0) >= 0]
    if not fitting:
        listed = some_of([own[:60] for own in sorted(names, key=lambda own: (len(own), own))])
        raise DatasetError(
            f"it has {len(names):,} classes ({listed}), which do not fit the dataset's "
            f"{count:,} ({some_of(index.category_names)}). Give the classes' names, or say how "
            "they are numbered, with --classes from-0 or ids."
        )
    return {convention: readings[convention] for convention in fitting}


def _usable(
    items: Rows, is_sound: NDArray[np.bool_], index: Index, findings: list[Finding]
) -> Rows:
    """Return the rows that can be used, in the order of their images."""
    if len(broken := np.flatnonzero(~is_sound & (items >= 0))):
        message = (
            f"{counted(len(broken), 'row')} left out, for a value that is empty or no finite "
            f"number. The first is for image {index.item_id(items[broken[0]])}."
        )
        findings.append(Finding("invalid-prediction", "error", message))
    rows = np.flatnonzero(is_sound & (items >= 0))
    if not len(rows):
        raise DatasetError(f"no prediction can be used. {findings[-1].message}")
    rows = rows[np.argsort(items[rows], kind="stable")]
    if len(repeats := np.flatnonzero(np.diff(items[rows]) == 0)):
        raise DatasetError(
            f"several rows are for image {index.item_id(items[rows[repeats[0]]])}. Keep one row "
            "for each image."
        )
    return rows


def _from_scores(
    scores: NDArray[Any], rows: Rows, categories: Rows, index: Index, items: Rows
) -> tuple[NDArray[np.float32], list[NDArray[Any]], str]:
    """Return the probabilities, the columns for `_run`, and a sentence on what the scores are."""
    count, known = len(index.categories), np.flatnonzero(categories >= 0)
    if len(rows) * count > MAX_VALUES:
        raise DatasetError(
            f"{len(rows):,} images of {count:,} classes are past the limit of {MAX_VALUES:,} "
            "probabilities. Give only the predicted label and its confidence."
        )
    with np.errstate(all="ignore"):
        lowest, highest = scores.min(axis=1)[rows].min(), scores.max(axis=1)[rows].max()
        sums = scores.sum(axis=1, dtype=np.float64)[rows]
    is_whole = lowest >= 0 and abs(np.median(sums) - 1) <= _ROUNDING and highest <= 1 + _ROUNDING
    are_percent = lowest >= 0 and (abs(sums / 100 - 1) <= _ROUNDING).all()
    are_logits = not (is_whole or are_percent or (lowest >= 0 and highest <= 1))
    labels = index.item_categories[items]
    probabilities = np.empty((len(rows), count), np.float32)
    predicted, confidences, of_labels, ranks = np.empty((4, len(rows)))
    step = _CHUNK // max(count, scores.shape[1]) + 1
    for part in (slice(start, start + step) for start in range(0, len(rows), step)):
        own = np.full((len(rows[part]), count), -np.inf)
        own[:, categories[known]] = scores[rows[part]][:, known]
        each, label = np.arange(len(own)), labels[part]
        # Ranks go by the scores as they are given, since probabilities may round to a tie.
        predicted[part], mine = own.argmax(axis=1), own[each, label, None]
        ahead = (own > mine) | ((own == mine) & (np.arange(count) < label[:, None]))
        ranks[part] = ahead.sum(axis=1) + 1
        top = own.max(axis=1, keepdims=True).clip(-1e300)
        own = np.exp(own - top) if are_logits else own.clip(0)
        if not is_whole or len(known) < len(categories):
            own /= own.sum(axis=1, keepdims=True).clip(1e-300)
        probabilities[part] = own = own.clip(max=1)
        confidences[part], of_labels[part] = own.max(axis=1), own[each, label]
    of_labels[labels < 0] = ranks[labels < 0] = np.nan
    said = "Its values are probabilities."
    if are_logits:
        said = "Its values are taken for logits, and go through a softmax."
    elif not is_whole:
        said = "Its values do not sum to 1, so each row is divided by its sum."
    # A float32 of 0.9 is a little less, and would fail the filter `confidence=0.9..`.
    return probabilities, [predicted, confidences.round(7), of_labels, ranks], said


def _run(
    index: Index,
    name: str,
    reading: str,
    items: Rows,
    probabilities: NDArray[np.float32] | None,
    columns: list[NDArray[Any]],
) -> ClassifierRun:
    """`columns` has the predicted class, its confidence, and the label's probability and rank."""
    spread = np.full((4, len(index.items)), np.nan)
    spread[:, items] = columns
    predicted = np.nan_to_num(spread[0], nan=-1).astype(np.int32)
    key = hashlib.sha256(spread.data).hexdigest()[:12]
    covered = ~np.isnan(spread[0])
    return ClassifierRun(name, key, reading, items, probabilities, covered, predicted, *spread[1:])


def _differing_labels(
    texts: pa.Array, index: Index, run: ClassifierRun, convention: str
) -> list[Finding]:
    """A file that repeats the ground truth shows whether its rows are in the dataset's order."""
    encoded = pc.dictionary_encode(texts.fill_null(""))
    names, labels = encoded.dictionary.to_pylist(), index.item_categories[run.items]
    numbers = {str(own): row for row, own in enumerate(numberings(index).get(convention, ()))}
    ids = {own: row for row, own in enumerate(index.categories["id"].to_pylist())}
    readings = [
        find_names(index, names),
        *([own.get(k, -1) for k in names] for own in (numbers, ids)),
    ]
    differs = min(
        ((np.take(own, encoded.indices) != labels) & (labels >= 0) for own in readings),
        key=np.count_nonzero,
    )
    if not differs.any():
        return []
    message = (
        f"Its own labels differ from the dataset's in {counted(int(differs.sum()), 'row')}, first "
        f"for image {index.item_id(run.items[differs.argmax()])}. The dataset's labels are used. "
        "Check that its rows are in the dataset's order."
    )
    return [Finding("labels-differ", "warning", message)]


def _doubts(run: ClassifierRun, index: Index) -> list[Finding]:
    found = []
    splits = np.unique(index.item_splits[run.items])
    if len(run.items) < (total := int(np.isin(index.item_splits, splits).sum())):
        names = some_of([index.split_names[own] for own in splits])
        message = (
            f"Only {len(run.items):,} of the {total:,} images of {names} have a prediction. The "
            "others are not counted."
        )
        found.append(Finding("few-images-predicted", "warning", message))
    scored = run.covered & (index.item_categories >= 0)
    labels, predicted = index.item_categories[scored], run.predicted[scored]
    right = int((labels == predicted).sum())
    counts = (
        np.bincount(own + 1, minlength=len(index.categories) + 1) for own in (labels, predicted)
    )
    by_chance = np.dot(*counts) / max(len(labels), 1)
    if len(labels) >= 50 and right < min(by_chance + 3 * by_chance**0.5, 0.9 * len(labels)):
        message = (
            f"An accuracy of {percent(right, len(labels))} is no better than chance. Check that "
            "the rows are in the dataset's order (shuffle=False), and that the classes are too."
        )
        found.append(Finding("nothing-matches", "error", message))
    return found

"""Join a classifier's outputs to a dataset: rows to images, and columns to categories."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...attributes.joining import best_key
from ...attributes.tables import key_texts
from ...core.index import Index
from ...core.predictions import results_version
from ...core.splits import Finding, Rows
from ...errors import DatasetError, suggest
from ...formats.naming import NO_SPLIT
from ...formats.tables.files import plain_heading
from ...progress import Progress
from ...words import counted, percent, some_of
from ..results.classes import CONVENTIONS, find_names, numberings
from .files import Outputs, outputs_in, read_outputs
from .runs import ClassifierRun

MAX_VALUES = 1 << 30  # images times categories
_CHUNK = 1 << 20  # values that are worked on at once
_NUMBERINGS = ("from-0", "ids", "names", "from-1")
_ROUNDING = 0.02  # by which probabilities may miss a sum of 1
_DECISIVE = 1.5  # times the accuracy of the usual reading, for another one to be taken


def read_run(
    path: Path, name: str, index: Index, classes: str | None, progress: Progress
) -> ClassifierRun:
    """Read a file, or raise `DatasetError`, whose message need not name it."""
    progress(f"reading {name}", 0)
    notices: list[str] = []
    version = results_version(index, [path] if path.exists() else [], classes)
    run = join(read_outputs(path, index, notices), index, path, classes, notices)
    return replace(run, name=name, sources=[path], version=version)


def run_in_memory(given: object, index: Index, name: str, classes: str | None) -> ClassifierRun:
    """Take an array, a tensor, a list or a table, or raise `DatasetError`."""
    try:
        run = join(outputs_in(given, index), index, Path(name), classes, [])
    except DatasetError as error:
        raise DatasetError(f"{name}: {error}") from error
    return replace(run, name=name, is_dropped=True)


def join(
    outputs: Outputs, index: Index, path: Path, classes: str | None, notices: list[str]
) -> ClassifierRun:
    """Make a run. Where its rows fit several splits, `path` may name one."""
    scores = outputs.scores
    if scores is None:
        names, tops = _encoded(outputs.predicted)
    else:
        names, tops = outputs.names or [], scores.argmax(axis=1)
        is_by_place = classes not in (None, "names") and not all(map(str.isdecimal, names))
        if is_by_place or not names:
            names = list(map(str, range(scores.shape[1])))
    placings = _placings(outputs, index, path, notices)
    readings = _readings(names, index, classes, scores is not None)
    where, convention = _choose(placings, readings, tops, index)
    categories = readings[convention]
    reading = f"{where} {_in_words(convention, names, categories, index)}".strip()

    notices = [text.removeprefix(f"{path.name}: ") for text in notices]
    findings = [
        Finding("bad-prediction", "warning", text[0].upper() + text[1:]) for text in notices
    ]
    if unknown := [names[k][:60] for k in np.flatnonzero(categories < 0) if names[k]]:
        effect = "count as wrong" if scores is None else "are left out, and the rest sum to 1"
        message = f"The dataset has no class {some_of(unknown)}. Those predictions {effect}."
        findings.append(Finding("prediction-of-unknown-category", "warning", message))
    lacking = np.setdiff1d(np.arange(len(index.categories)), categories)
    if scores is not None and len(lacking):
        listed = some_of([index.category_names[own] for own in lacking])
        message = f"It has no values for {listed}, so all such images count as wrong."
        findings.append(Finding("classes-lacking", "warning", message))
    # A logit may be minus infinity.
    is_sound = (np.array(names) != "")[tops] if scores is None else np.isfinite(scores.max(axis=1))
    rows = _usable(placings[where], is_sound, index, findings)
    items = placings[where][rows]

    # For each image: the predicted class, its confidence, and the label's probability and rank.
    columns, probabilities = np.full((4, len(index.items)), np.nan), None
    if scores is not None:
        probabilities, columns[:, items], said = _from_scores(
            scores, rows, categories, index, items
        )
    else:
        columns[0, items], said = categories[tops[rows]], "It has no probabilities of all classes."
        if outputs.confidences is not None:
            if (abs(outputs.confidences - 0.5) > 0.5).any():
                raise DatasetError("its confidences must be from 0 to 1. Scale or remove them.")
            columns[1, items] = outputs.confidences[rows]
    if outputs.labels is not None:
        findings += _differing_labels(outputs.labels.take(rows), index, items, convention)
    checksum = hashlib.sha256(columns.data)
    checksum.update(b"" if probabilities is None else probabilities.data)
    run = ClassifierRun(
        index=index,
        path=path,
        sources=[],
        name=path.name,
        version=checksum.hexdigest()[:16],
        key=checksum.hexdigest()[:12],
        classes=classes,
        reading=f"{reading} {said}",
        covered=~np.isnan(columns[0]),
        findings=[],
        items=items,
        probabilities=probabilities,
        predicted=np.nan_to_num(columns[0], nan=-1).astype(np.int32),
        confidences=columns[1].round(7),  # a float32 of 0.9 is less, and would fail `0.9..`
        label_probabilities=columns[2],
        label_ranks=columns[3],
    )
    return replace(run, findings=[*findings, *_doubts(run)])


def _encoded(texts: pa.Array) -> tuple[list[str], Rows]:
    """Return the different texts, and the place of each text among them."""
    encoded = pc.dictionary_encode(texts.fill_null(""))
    return encoded.dictionary.to_pylist(), np.asarray(encoded.indices)


def _placings(outputs: Outputs, index: Index, path: Path, notices: list[str]) -> dict[str, Rows]:
    """Return the image of each row, or -1, for each way that fits. A sentence names each way."""
    if outputs.items is not None:
        return {"": outputs.items}
    count, keys = len(outputs), dict(outputs.keys)
    order = np.arange(count)
    parts = {split: np.flatnonzero(own) for split, own in index.split_members.items()}
    if len(parts) > 1 or NO_SPLIT in parts:
        parts.pop(NO_SPLIT, None)
        parts["the dataset"] = np.arange(len(index.items))
    fitting = {split: rows for split, rows in parts.items() if len(rows) == count}
    named = [key for key in keys if plain_heading(key) != "split"]
    # Images without files have only their places, which may be counted from 0 or from 1.
    if len(named) == 1 and (index.pixels is not None or named == ["index"]):
        texts = key_texts(keys[named[0]]).fill_null("")
        if pc.all(pc.match_substring_regex(texts, r"^\d{1,18}$")).as_py():
            numbers = np.asarray(texts.cast(pa.int64()))
            places = numbers - min(numbers.min(), 1)
            if fitting and (np.sort(places) == order).all():
                order, named = places, []
    if named and (key := best_key(index, keys, path.name, notices)).heading:
        return {f"Rows are joined to images by {key.heading}.": key.rows}
    if not fitting:
        sizes = [f"{split} has {counted(len(own), 'image')}" for split, own in parts.items()]
        remedy = "Give a row for each image of a split, or add a column named file_name or id."
        if outputs.scores is not None and outputs.scores.shape[1] in map(len, parts.values()):
            remedy = "Transpose it, so that each image has a row."
        raise DatasetError(
            f"it has {counted(count, 'row')}, which fits no split: {some_of(sizes, 8)}. {remedy}"
        )
    for text in (path.stem, path.parent.name):
        words = re.split(r"[\W_]+", text.lower())
        fitting = {
            split: own for split, own in fitting.items() if split.lower() in words
        } or fitting
    return {f"Rows are the images of {k}, in order.": own[order] for k, own in fitting.items()}


def _choose(
    placings: dict[str, Rows], readings: dict[str, Rows], tops: Rows, index: Index
) -> tuple[str, str]:
    """Let the labels decide among the splits and the conventions that fit."""

    def accuracy(where: str, convention: str) -> float:
        labels = np.append(index.item_categories, -1)[placings[where].clip(-1)]
        is_right = (readings[convention][tops] == labels)[labels >= 0]
        return float(is_right.sum() / max(len(is_right), 1))

    of_splits = {where: max(accuracy(where, own) for own in readings) for where in placings}
    where, *others = sorted(placings, key=lambda own: -of_splits[own])
    # A split without labels cannot speak for itself, so another must be more than plausible.
    if others and of_splits[where] <= _DECISIVE * max(
        of_splits[others[0]], 1 / len(index.categories)
    ):
        raise DatasetError(
            "several splits have as many images as it has rows, and their labels do not tell "
            "which is meant. Put the split in the file's name, as in test.npy."
        )
    usual, best = next(iter(readings)), max(readings, key=partial(accuracy, where))
    is_clear = accuracy(where, best) > max(_DECISIVE * accuracy(where, usual), 0.3)
    return where, best if is_clear else usual


def _in_words(convention: str, names: list[str], categories: Rows, index: Index) -> str:
    pairs = ((names[k], index.category_names[own]) for k, own in enumerate(categories) if own >= 0)
    examples = (f" ({own} is {meant})" for own, meant in pairs if own != meant)
    example = "" if convention == "names" else next(examples, "")
    return f"Classes are read as {CONVENTIONS[convention]}{example}."


def _categories(names: list[str], index: Index) -> dict[str, Rows]:
    """Return each name's category, or -1, by every convention."""
    numbers = [re.sub("^0+(?=[0-9])", "", own) for own in names]
    readings = {"names": find_names(index, names)}
    for convention, own in numberings(index).items():
        rows = {str(number): row for row, number in enumerate(own)}
        readings[convention] = np.array([rows.get(number, -1) for number in numbers])
    return readings


def _readings(
    names: list[str], index: Index, given: str | None, are_columns: bool
) -> dict[str, Rows]:
    """Keep those of `_categories` that fit. The usual one is first."""
    if given not in (None, *CONVENTIONS):
        choices = suggest(str(given), list(CONVENTIONS))
        raise DatasetError(f"classes={given} is not understood. {choices}")
    readings = _categories(names, index)
    count, is_named = len(index.categories), np.array(list(map(bool, names)))
    if given or not all(own.isdecimal() for own in names if own):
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
) -> tuple[NDArray[np.float32], NDArray[np.float64], str]:
    """Return the probabilities, the columns of `join`, and a sentence on what the scores are."""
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
    predicted, confidences, of_labels, ranks = columns = np.empty((4, len(rows)))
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
    return probabilities, columns, said


def _differing_labels(texts: pa.Array, index: Index, items: Rows, convention: str) -> list[Finding]:
    """A file that repeats the ground truth shows whether its rows are in the dataset's order."""
    (names, codes), labels = _encoded(texts), index.item_categories[items]
    readings = _categories(names, index)
    each = ((readings[k][codes] != labels) & (labels >= 0) for k in ("names", "ids", convention))
    if not (differs := min(each, key=np.count_nonzero)).any():
        return []
    message = (
        f"Its own labels differ from the dataset's in {counted(int(differs.sum()), 'row')}, first "
        f"for image {index.item_id(items[differs.argmax()])}. The dataset's labels are used. "
        "Check that its rows are in the dataset's order."
    )
    return [Finding("labels-differ", "warning", message)]


def _doubts(run: ClassifierRun) -> Iterator[Finding]:
    index = run.index
    splits = np.unique(index.item_splits[run.items])
    if len(run) < (total := int(np.isin(index.item_splits, splits).sum())):
        message = (
            f"Only {len(run):,} of {counted(total, 'image')} have a prediction. The others are "
            "not counted."
        )
        yield Finding("few-images-predicted", "warning", message)
    labels, predicted = index.item_categories[run.scored], run.predicted[run.scored]
    right = len(labels) - int(run.wrong.sum())
    counts = [np.bincount(own + 1, None, len(index.categories) + 1) for own in (labels, predicted)]
    by_chance = float(counts[0] @ counts[1]) / max(len(labels), 1)
    if len(labels) >= 50 and right < min(by_chance + 3 * by_chance**0.5, 0.9 * len(labels)):
        message = (
            f"An accuracy of {percent(right, len(labels))} is no better than chance. Check that "
            "the rows are in the dataset's order (shuffle=False), and that the classes are too."
        )
        yield Finding("nothing-matches", "error", message)

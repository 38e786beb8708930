"""Find a classifier's outputs in an array or a table, whatever its columns are called."""

import csv
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...attributes.tables import (
    FILE_HEADINGS,
    IMAGE_HEADINGS,
    KEY_HEADINGS,
    Table,
    as_array,
    columns_of,
    key_texts,
)
from ...core.index import Index
from ...core.splits import Rows
from ...errors import DatasetError
from ...formats.tables.files import (
    MAX_CSV_BYTES,
    NUMBER,
    find_header,
    first_row,
    plain_heading,
    read_cells,
    read_parquet,
)
from ...formats.text import check_size, read_text
from ...words import some_of
from ..results.classes import find_names

MAX_BYTES = 4 << 30

# Headings, as `plain_heading` writes them.
_KEYS = (*IMAGE_HEADINGS, *FILE_HEADINGS, "id", "index", "split")
_SCORES = ("probabilities", "probs", "predprobs", "proba", "logits", "scores", "outputs")
_PREDICTED = re.compile(r"y?pred(s|icted|ictions?)?(labels?|class(es)?|category|id|idx)?|top1|yhat")
_LABELS = re.compile(r"(true|gt|actual)?(labels?|class|category|targets?)|(ground)?truth|y(true)?")
_CONFIDENCE = re.compile(r"(top1|pred|max)?(conf(idence)?|score|prob(ability)?)")
_PANDAS_INDEX = ("", "Unnamed: 0", "__index_level_0__")
_CLASS_NAMES = ("classes", "classnames", "names", "categories")
_PREFIX = re.compile(r"(?i)^(p|prob[a-z]*|pred[a-z]*|logits?|scores?|conf[a-z]*|class)[-_ .:]+")
_NUMBERED = re.compile(r"(?!top)(\D*)([0-9]{1,9})")


@dataclass
class Outputs:
    """A row for each image: either `scores` for every class, or a `predicted` class."""

    scores: NDArray[Any] | None = None  # (rows, classes): probabilities or logits
    names: list[str] | None = None  # of those classes, if they have more than their places
    predicted: pa.Array | None = None  # texts
    confidences: NDArray[np.float64] | None = None  # of `predicted`
    labels: pa.Array | None = None  # the ground truth, where the file repeats it
    keys: Table = field(default_factory=dict)  # the columns that say which image a row is about
    items: Rows | None = None  # in their place, from a model that was run here

    def __len__(self) -> int:
        return len(self.predicted if self.scores is None else self.scores)  # type: ignore[arg-type]


def read_outputs(path: Path, index: Index, notices: list[str]) -> Outputs:
    """Read a file by its ending. What is left out is added to `notices`."""
    if not path.is_file():
        what = "it is a folder" if path.is_dir() else "there is no such file"
        raise DatasetError(f"{what}. Give a .npy, .npz, .csv or .parquet file.")
    check_size(path, path.stat().st_size, MAX_BYTES)
    try:
        return outputs_in(_load(path, index, notices), index)
    except (EOFError, MemoryError, ValueError, zipfile.BadZipFile, zlib.error, csv.Error) as error:
        if re.search("pickle|Python objects|magic string", str(error)):
            raise DatasetError(
                "it is no plain NumPy array, and a pickle can run code, so it is never loaded. "
                "Save an array of numbers or texts with numpy.save."
            ) from error
        raise DatasetError(f"it cannot be read ({error}). Save it again.") from error


def _load(path: Path, index: Index, notices: list[str]) -> object:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return np.lib.format.open_memmap(path, "r")
    if suffix == ".npz":
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(each.file_size for each in archive.infolist()), MAX_BYTES)
        with np.load(path) as loaded:
            return dict(loaded)
    if suffix in (".parquet", ".pq"):
        return read_parquet(path)
    if suffix in (".csv", ".tsv", ".txt"):
        return _read_csv(path, index, notices)
    raise DatasetError(
        "this dataset has one label per image, so results are a classifier's: probabilities, "
        "logits or predicted labels, as a .npy, .npz, .csv or .parquet file."
    )


def _read_csv(path: Path, index: Index, notices: list[str]) -> pa.Table:
    """The header is optional: `numpy.savetxt` writes none, and pandas numbers the columns."""
    text = re.sub("\r\n?", "\n", read_text(path, MAX_CSV_BYTES)).strip("\n")
    text = re.sub(r"\Asep=.\n", "", text)  # a hint for Excel
    if (row := find_header(text, KEY_HEADINGS)) and text[row.end :]:  # it may stand below a title
        return read_cells(text, row.separator, row.cells, row.end).noting_bad_rows(path, notices)
    row = first_row(text)  # a title has fewer cells than the rows, which may have decimal commas
    if row and not all(
        re.match(NUMBER, cell) for cell in re.split(r"[\s,;]+", text[: row.start].strip())
    ):
        text = text[row.start :]
    first, _, rest = text.partition("\n")
    first = first.removeprefix("#").strip()
    is_label = find_names(index, [first])[0] >= 0
    delimiter = max(",;\t", key=first.count)
    if delimiter not in first and not is_label and " " in first:
        delimiter = " "
    cells = [cell.strip() for cell in next(csv.reader([first], delimiter=delimiter), [])]
    trailing = [cells.pop()] if len(cells) > 1 and not cells[-1] else []  # a separator at the end
    sizes = [len(index.items), *map(np.count_nonzero, index.split_members.values())]
    lines = text.count("\n") + 1
    if len(cells) > 1 and all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells):
        has_header = lines not in sizes
    elif cells == ["0"]:
        has_header = lines - 1 in sizes
    else:
        numbers = (re.match(NUMBER, cell.replace(",", ".")) for cell in cells)
        has_header = not (is_label or all(numbers))
    if not (rest if has_header else text).strip():
        raise DatasetError("it has no rows. Check that it is the right file.")
    header = cells if has_header else list(map(str, range(len(cells))))
    rows = read_cells(rest if has_header else text, delimiter, header + trailing)
    return rows.noting_bad_rows(path, notices)


def outputs_in(given: Any, index: Index) -> Outputs:
    """Understand an array, a tensor, a list, a table, or a dict of arrays."""
    if hasattr(given, "detach"):  # a tensor, which may be on a GPU or in bfloat16
        given = given.detach().cpu().double()
    columns: dict[str, Any] = {}
    for key, values in columns_of(given):
        if (heading := str(key).strip()) in columns:
            raise DatasetError(f"two columns are named {heading!r}. Rename one.")
        if heading not in _PANDAS_INDEX:
            columns[heading] = _as_column(values, heading)
        elif re.search(r"\D", "".join(key_texts(as_array(values[:1], "")).drop_null().to_pylist())):
            columns["index"] = as_array(values, heading)  # of file names or IDs, and not of numbers
    names = next((key for key in columns if plain_heading(key) in _CLASS_NAMES), None)
    is_list = names and isinstance(given, Mapping) and len(columns) > 1
    class_names = key_texts(columns.pop(str(names))).to_pylist() if is_list else None
    if len({len(own) for own in columns.values()}) > 1:
        lengths = some_of([f"{key} has {len(own):,}" for key, own in columns.items()])
        raise DatasetError(f"its arrays must have a row for each image, but {lengths}.")

    outputs = _take_scores(columns, index)
    if class_names and outputs.scores is not None:
        if len(class_names) != outputs.scores.shape[1]:
            raise DatasetError(
                f"{names} has {len(class_names):,} names, for {outputs.scores.shape[1]:,} classes."
            )
        outputs.names = class_names
    for heading in list(columns):
        if (plain := plain_heading(heading).removesuffix("s")) in _KEYS:
            outputs.keys[heading if plain == plain_heading(heading) else plain] = columns.pop(
                heading
            )

    def take(pattern: re.Pattern[str]) -> pa.Array | None:
        found = next((key for key in columns if pattern.fullmatch(plain_heading(key))), None)
        return None if found is None else columns.pop(found)

    headings = some_of([key[:40] for key in columns]) or "none but the images' own"
    predicted, labels, confidences = take(_PREDICTED), take(_LABELS), take(_CONFIDENCE)
    if outputs.scores is None:
        if predicted is None and confidences is not None and len(index.categories) == 2:
            predicted, confidences = confidences, None  # of the second class
        if predicted is None and len(columns) == 1 and labels is None:
            predicted = columns.popitem()[1]
        if predicted is None and labels is not None and not columns:  # as in Kaggle's submissions
            predicted, labels = labels, None
        if predicted is None:
            raise DatasetError(
                f"its columns ({headings}) hold no prediction that is understood. Give a column "
                "for each class, under its name, or a column named predicted."
            )
        _set_predicted(outputs, predicted, len(index.categories))
        outputs.confidences = None if confidences is None else _numbers(confidences)
    outputs.labels = None if labels is None else key_texts(labels)
    if not len(outputs):
        raise DatasetError("it has no rows. Check that it is the right file.")
    return outputs


def _as_column(values: Any, heading: str) -> Any:
    """Return a matrix of numbers as NumPy's, and any other column as Arrow's."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = as_array(values, heading)
        if not hasattr(values, "value_lengths"):
            return values.dictionary_decode() if hasattr(values, "dictionary") else values
        if values.null_count or len(pc.list_value_length(values).unique()) != 1:
            raise DatasetError(f"the lists in {heading} must all have a value for each class.")
        values = values.flatten().to_numpy(zero_copy_only=False).reshape(len(values), -1)
    try:
        array = np.asarray(values.tolist() if hasattr(values, "iloc") else values)
    except ValueError as error:
        raise DatasetError("its rows must all have a value for each class.") from error
    if array.ndim > 2:  # (N, 1, C) from a loop over images, or (N, C, 1, 1) from a convolution
        array = array.squeeze(tuple(k for k in range(1, array.ndim) if array.shape[k] == 1))
    if array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind in "biuf":
        return array
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)) or array.dtype.kind in "cV":
        raise DatasetError(
            f"it holds {array.dtype} of shape {array.shape}. Give numbers of shape "
            "(images, classes), or one label for each image."
        )
    return as_array(array.astype(str) if array.dtype.kind == "S" else array, heading)


def _take_scores(columns: dict[str, Any], index: Index) -> Outputs:
    """Remove the scores from the columns: one matrix, or else a column for each class."""
    matrices = {key: columns.pop(key) for key, own in [*columns.items()] if hasattr(own, "ndim")}
    if matrices:
        plain = {plain_heading(key): key for key in matrices}
        known = [plain[own] for own in _SCORES if own in plain]
        known += [key for own, key in plain.items() if _PREDICTED.fullmatch(own)]
        if not known and len(matrices) > 1:
            raise DatasetError(
                f"it has several arrays that could be the scores ({some_of([*matrices])}). Name "
                "one probabilities or logits."
            )
        return Outputs(matrices[next(iter(known or matrices))])

    def naming_classes(names: Mapping[str, str]) -> dict[str, str]:
        rows = find_names(index, list(names.values()))
        return {key: names[key] for key, row in zip(names, rows, strict=True) if row >= 0}

    prefixed: dict[str, dict[str, str]] = defaultdict(dict)
    numbered: dict[str, dict[str, str]] = defaultdict(dict)
    for key in columns:
        if found := _PREFIX.match(key):
            prefixed[found[0]][key] = key[found.end() :]
        if found := _NUMBERED.fullmatch(key):
            numbered[found[1]][key] = found[2]
    choices = [
        *numbered.values(),
        *map(naming_classes, [{k: k for k in columns}, *prefixed.values()]),
    ]
    if len(chosen := max(choices, key=len)) < 2:
        return Outputs()
    scores = np.empty((len(columns[next(iter(chosen))]), len(chosen)))
    for place, key in enumerate(chosen):
        scores[:, place] = _numbers(columns.pop(key))
        if len(scores) and np.isnan(scores[:, place]).all():
            raise DatasetError(f"its column {key[:40]} has no numbers. Fill it in, or remove it.")
    return Outputs(scores, list(chosen.values()))


def _set_predicted(outputs: Outputs, values: pa.Array, classes: int) -> None:
    """One column holds labels; or, for two classes, the second one's probability or logit."""
    numbers = _numbers(values)
    finite = numbers[np.isfinite(numbers)]
    if (finite == finite.round()).all():
        whole = pa.array(numbers, mask=~np.isfinite(numbers)).cast(pa.int64(), safe=False)
        is_plain = pc.match_substring_regex(texts := key_texts(values), r"^\d+$")
        outputs.predicted = pc.if_else(is_plain, texts, pc.coalesce(whole.cast("string"), texts))
    elif classes == 2:
        other = 1 - numbers if 0 <= finite.min() <= finite.max() <= 1 else np.zeros(len(numbers))
        outputs.scores = np.column_stack([other, numbers])
    else:
        raise DatasetError(
            f"it has one fraction for each image, but the dataset has {classes:,} classes. Give a "
            "value for each class, or the predicted label."
        )


def _numbers(values: pa.Array) -> NDArray[np.float64]:
    """NaN stands for what is no number."""
    try:
        values = values.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        texts = pc.replace_substring(key_texts(values), ",", ".")
        is_number = pc.match_substring_regex(texts, NUMBER)
        values = pc.if_else(is_number, texts, None).cast(pa.float64())
    return np.asarray(values.to_numpy(zero_copy_only=False), np.float64)

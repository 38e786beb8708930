"""Label issues as fields of the query: `label_issue`, `label_score` and `label_suggestion`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...core.fields import (
    Context,
    Field,
    Groups,
    NumberField,
    TagField,
    Values,
    read_choice,
    split_commas,
)
from ...core.predictions import Matches
from ...core.ranges import in_ranges
from ...core.splits import RowMask, Rows
from ...saved.decisions import settled_in
from .ranking import label_issues, suggestion
from .suspects import KINDS, MISSING_LABEL, Suspects, of_kinds


def _suspects(context: Context) -> Suspects:
    return label_issues(context.workspace, context.progress).suspects


def _labelled(context: Context) -> tuple[Suspects, Rows, int]:
    """Return the suspects but the missing labels, with their rows and the number of all rows."""
    suspects, index = _suspects(context), context.index
    own = suspects[suspects["kind"] != MISSING_LABEL]
    if index.has_objects:
        return own, own["object"], len(index.objects)
    return own, own["item"], len(index.items)


def _values(name: str, default: float, context: Context) -> NDArray[Any]:
    own, rows, count = _labelled(context)
    values = np.full(count, default)
    values[rows] = own[name]
    return values


class _OfLabels(Field):
    """A field of objects, or of images where those have the labels."""

    def bind(self, context: Context) -> Field:
        return self if context.index.has_objects else replace(self, level="image")

    def version(self, context: Context, values: Values) -> Hashable:
        return settled_in(context.workspace).version


@dataclass(frozen=True)
class _Kind(_OfLabels, TagField):
    """A missing label is a tag on its image."""

    def parse(self, texts: Sequence[str]) -> Values:
        return tuple(read_choice(self.name, part, ("any", *KINDS)) for part in split_commas(texts))

    def tagged(self, context: Context, values: Values) -> tuple[Rows, Rows]:
        suspects = _suspects(context)
        own = suspects[of_kinds(suspects, values)]
        return own["item"][own["object"] < 0], own["object"][own["object"] >= 0]

    def groups(self, context: Context) -> Groups:
        return Groups(_values("kind", -1, context), KINDS)

    def column(self, context: Context) -> pa.Array:
        codes = self.groups(context).codes
        return pa.array(KINDS).take(pa.array(codes, mask=codes < 0))


@dataclass(frozen=True)
class _Score(_OfLabels, NumberField):
    """A false positive has a score if it is a missing label."""

    def test_predictions(self, context: Context, values: Values, matches: Matches) -> RowMask:
        suspects = _suspects(context)
        missing = suspects[suspects["kind"] == MISSING_LABEL]
        passing = np.zeros(len(matches.predictions), np.bool_)
        passing[missing["prediction"]] = in_ranges(missing["score"], values)
        return passing

    def image_sort_values(self, context: Context) -> NDArray[np.float64]:
        suspects, scores = _suspects(context), np.full(len(context.index.items), np.nan)
        missing = suspects[suspects["kind"] == MISSING_LABEL]
        np.fmax.at(scores, missing["item"], missing["score"])
        return scores


@dataclass(frozen=True)
class _Suggestion(_OfLabels):
    """The evidence in short, for a tile's caption."""

    def column(self, context: Context) -> pa.Array:
        issues = label_issues(context.workspace, context.progress)
        own, rows, count = _labelled(context)
        texts = np.full(count, None, object)
        texts[rows] = [suggestion(context.index, issues, suspect) for suspect in own]
        return pa.array(texts, pa.string())


FIELDS = (
    _Kind("label_issue", "object", is_slow=True),
    _Score("label_score", "object", partial(_values, "score", np.nan), sorts=True, is_slow=True),
    _Suggestion("label_suggestion", "object", filters=False, is_slow=True),
)

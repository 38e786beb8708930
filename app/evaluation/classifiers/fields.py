"""What a classifier says of each image, as fields of the query."""

from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...core.fields import BooleanField, ChoiceField, Context, Field, Groups, NumberField, Values
from ...core.index_fields import category_terms
from ...core.splits import RowMask, Rows
from ...errors import QueryError
from .runs import ClassifierRun, classifier_baseline, classifier_run

_NUMBERS = {  # each field's array in a run
    "confidence": "confidences",
    "label_probability": "label_probabilities",
    "label_rank": "label_ranks",
}
_TENTHS = [f"{tenth / 10:g}" for tenth in range(10)]
CONFIDENCE_BANDS = (*(f"{low}..<{high}" for low, high in pairwise(_TENTHS)), "0.9..1")


def run_in(context: Context, asked: str) -> ClassifierRun:
    """Return the run that is shown, or raise `QueryError` about what was `asked` for."""
    if run := classifier_run(context.workspace):
        return run
    if context.index.has_objects:
        raise QueryError(f"{asked} is for a classifier. For a dataset with boxes, use outcome.")
    raise QueryError(f"{asked} needs a classifier's results. Give --predictions or --model.")


@dataclass(frozen=True)
class _Predicted(Field):
    def test(self, context: Context, values: Values) -> RowMask:
        predicted = run_in(context, self.name).predicted
        return np.isin(predicted, list(chain(*category_terms(context.index, self.name, values))))

    def sort_values(self, context: Context) -> NDArray[Any]:
        predicted = run_in(context, self.name).predicted
        return np.where(predicted < 0, np.nan, predicted)

    def column(self, context: Context) -> pa.Array:
        rows = run_in(context, self.name).predicted
        return pa.array(context.index.category_names).take(pa.array(rows, mask=rows < 0))

    def groups(self, context: Context) -> Groups:
        return Groups(run_in(context, self.name).predicted, context.index.category_names)


@dataclass(frozen=True)
class _Wrong(BooleanField):
    """An image without a prediction or without a label has no value."""

    def column(self, context: Context) -> pa.Array:
        codes = self.compute(context)
        return pa.array(codes > 0, mask=codes < 0)


def _wrong(context: Context) -> Rows:
    run = run_in(context, "wrong")
    return np.where(run.scored, run.wrong, np.int8(-1))


@dataclass(frozen=True)
class _Change(ChoiceField):
    def test(self, context: Context, values: Values) -> RowMask:
        if others := [own for own in values if own not in self.choices]:
            raise QueryError(
                f"outcome={others[0]} is for objects, and this dataset has one label per image. "
                "Use wrong=true or wrong=false."
            )
        return super().test(context, values)


def _changes(context: Context) -> Rows:
    run = run_in(context, "outcome")
    if not (baseline := classifier_baseline(context.workspace)):
        raise QueryError("fixed and broken compare two runs. Give --predictions twice.")
    return np.where(run.scored & baseline.scored & (run.wrong != baseline.wrong), run.wrong, -1)


def _number(name: str, bands: tuple[str, ...]) -> NumberField:
    def compute(context: Context) -> NDArray[np.float64]:
        run = run_in(context, name)
        values: NDArray[np.float64] = getattr(run, _NUMBERS[name])
        if run.probabilities is None and np.isnan(values).all():
            raise QueryError(f"{name} needs probabilities, and {run.name} has only labels.")
        return values

    return NumberField(name, "image", compute, sorts=True, bands=bands)


FIELDS = (
    _Predicted("predicted", "image", sorts=True),
    _Wrong("wrong", "image", _wrong, sorts=True),
    _number("confidence", CONFIDENCE_BANDS),
    _number("label_probability", CONFIDENCE_BANDS),
    _number("label_rank", ("1", "2", "3..5", "6..")),
)
# What `outcome` is where an image has one label.
CHANGE = _Change("outcome", "image", _changes, ("fixed", "broken"))


def run_fields(context: Context) -> list[Field]:
    """List the fields that the shown run has values for."""
    if not (run := classifier_run(context.workspace)):
        return []
    numbers = [name for name, own in _NUMBERS.items() if not np.isnan(getattr(run, own)).all()]
    names = ["predicted", "wrong", *numbers] + [CHANGE.name] * bool(context.workspace.baseline)
    return [field for field in (*FIELDS, CHANGE) if field.name in names]

"""What became of the predictions, as fields of the query, and the settings that decide it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ..core.fields import Context, Field, OutcomeField, Setting, Values, read_choice, read_whole
from ..core.index_fields import category_terms, in_categories
from ..core.predictions import CHANGES, FALSE_POSITIVES, Matches
from ..core.splits import RowMask
from ..errors import QueryError
from .changes import changes_of
from .classifiers.fields import CHANGE
from .matching import MIN_IOU, matches_of

OUTCOME_FILTERS = ("true-positive", "missed", "false-positive", *FALSE_POSITIVES)
MATCHING_KEYS = ("score", "iou", "overlap", "max_dets")


@dataclass(frozen=True)
class _Outcome(OutcomeField):
    """Only a condition that names a change from the baseline is tested here."""

    def bind(self, context: Context) -> Field:
        return self if context.index.has_objects else CHANGE

    def test(self, context: Context, values: Values) -> RowMask:
        changes = changes_of(context)
        changed = changes.fixed & ("fixed" in values) | changes.broken & ("broken" in values)
        return matches_of(context).objects_that_are(values) | changed

    def test_predictions(self, context: Context, values: Values, matches: Matches) -> RowMask:
        kinds = FALSE_POSITIVES if "false-positive" in values else values
        new = changes_of(context).new_false & ("new-false-positive" in values)
        return matches.predictions_that_are(kinds) | new


@dataclass(frozen=True)
class _Truth(Field):
    """The category of the object that a false positive lies on."""

    def test(self, context: Context, values: Values) -> RowMask:
        return in_categories(context.index, category_terms(context.index, "truth", values))


def _read_number(name: str, text: str, low: float, high: float) -> float:
    with suppress(ValueError):
        if low <= float(text) <= high:
            return float(text)
    raise QueryError(f"{name}={text} is not understood. Give one number, from {low:g} to {high:g}.")


FIELDS = (
    _Outcome("outcome", "prediction", matches_of, (*OUTCOME_FILTERS, *CHANGES), is_slow=True),
    _Truth("truth", "prediction", is_slow=True),
    Setting("score", partial(_read_number, low=-1e9, high=1e9)),
    Setting("iou", partial(_read_number, low=MIN_IOU, high=1)),
    Setting("overlap", partial(read_choice, choices=("box", "mask", "keypoints"))),
    Setting("max_dets", partial(read_whole, least=1)),  # of one category in one image
)

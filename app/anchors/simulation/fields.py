"""A simulation's results as fields of the query: `training`, `seen`, `loss` and the others."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...core.fields import (
    ChoiceField,
    Context,
    Field,
    NumberField,
    Setting,
    read_choice,
    read_whole,
)
from ...core.selection import Selection
from ...words import counted
from ..audit.analysis import Recipes
from ..audit.figures import SIDE_RANGES
from ..recipe import Recipe
from .results import LOSSES, TRAINING, ObjectResults, Schedule, simulation_of, training_set_of
from .training_set import TILE_RESULTS

Compute = Callable[[Context], NDArray[Any]]


def _results(context: Context, recipe: Recipe | None = None) -> ObjectResults:
    recipe, schedule = recipe or Recipes.of(context.workspace).recipe, Schedule.of(context.settings)
    simulation = simulation_of(context.workspace, recipe, schedule, progress=context.progress)
    return ObjectResults(simulation, slice(None))


def _result(name: str) -> Compute:
    return lambda context: getattr(_results(context), name)


def _times_lost(loss: int) -> Compute:
    return lambda context: _results(context).losses[loss]


def _before_augmentation(name: str) -> Compute:
    def compute(context: Context) -> Any:
        recipe = Recipes.of(context.workspace).recipe
        return getattr(training_set_of(context.workspace, recipe, context.progress), name)

    return compute


def _change(context: Context) -> NDArray[Any]:
    before = _results(context, Recipes.of(context.workspace).required_versus)
    return _results(context).change_from(before)


_choice = partial(ChoiceField, is_slow=True, needs_recipe=True)
_number = partial(NumberField, is_slow=True, needs_recipe=True)
_SEEN_RANGES = ("..<0.5", "0.5..<1", "1..<1.5", "1.5..<2", "2..<4", "4..")
_LOSS_COUNTS = [loss.replace("-", "_") for loss in LOSSES]

FIELDS = (
    _choice("training", "object", _result("training"), TRAINING, facet=TRAINING),
    _choice("loss", "object", _result("main_loss"), LOSSES, facet=LOSSES),
    _number("offered", "object", _result("offered")),
    _number("seen", "object", _result("seen"), sorts=True),
    _number("matched", "object", _result("matched")),
    _number("seen_per_epoch", "object", _result("seen_per_epoch"), bands=_SEEN_RANGES),
    _number("matched_share", "object", _result("matched_share"), sorts=True),
    _number("positives_when_seen", "object", _result("positives")),
    *(_number(name, "object", _times_lost(loss)) for loss, name in enumerate(_LOSS_COUNTS)),
    _number(
        "input_side", "object", _before_augmentation("input_sides"), sorts=True, bands=SIDE_RANGES
    ),
    _choice(
        "tiled", "object", _before_augmentation("tile_results"), TILE_RESULTS, facet=TILE_RESULTS
    ),
    _choice("training_change", "object", _change, ("gained", "lost")),
    Setting("epochs", partial(read_whole, least=1)),
    Setting("simulation_seed", read_whole),
    Setting("simulation_outputs", partial(read_choice, choices=("true", "false"))),
)

SIMULATED = [each.name for each in FIELDS if isinstance(each, Field) and each.name != "input_side"]
"""The fields that are about training, and not about the plain image."""


def training_remarks(context: Context, row: int) -> Iterator[str]:
    """Yield what the simulation says of one object, for the title of its tile."""
    results = ObjectResults(_results(context).simulation, np.array([row]))
    if results.dropped[0]:
        yield "dropped"
        return
    yield f"{results.input_sides[0]:.1f} px in the input"
    yield f"seen {counted(int(results.seen[0]), 'time')}"
    if results.matched[0] < results.seen[0]:
        schedule, recipe = Schedule.of(context.settings), Recipes.of(context.workspace).recipe
        word = "with candidates" if schedule.only_candidates(recipe) else "matched"
        yield f"{word} {counted(int(results.matched[0]), 'time')}"
    if (loss := results.main_loss[0]) >= 0:
        yield LOSSES[loss].replace("-", " ")


_COLUMNS = (
    *("offered", "seen", "matched", "positives_when_seen", "matched_share", "training", "loss"),
    *(*_LOSS_COUNTS, "input_side"),
)


def simulation_table(selection: Selection, further: Mapping[str, pa.Array]) -> pa.Table:
    """Return each selected object's `id` and results, and then any further columns."""
    columns = selection.columns(_COLUMNS)
    wide = {k: own.cast(pa.int64()) for k, own in columns.items() if own.type == pa.int32()}
    table = pa.table({"id": selection.object_table["id"], **columns, **wide, **further})
    return table.rename_columns({"positives_when_seen": "positives"})

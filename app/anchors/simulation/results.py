"""A workspace's simulations, which run when first needed, and what they say of each object."""

import hashlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.splits import RowMask, Rows
from ...errors import QueryError
from ...progress import Progress, no_progress
from ...workspace import Workspace
from ..attached import model_under, unused_note
from ..audit.analysis import for_simulation
from ..augmentation import samples as fates
from ..augmentation.base import MAX_EPOCHS
from ..recipe import Recipe
from .runs import SimulatedRun, Simulation, run_simulation
from .training_set import LOST, TrainingSet, load_training_set

DEFAULT_EPOCHS = 10
MAX_SEED = 2**32 - 1

TRAINING_MEANINGS = {
    "mostly-matched": "Matched at least half the time that it is in view",
    "seldom-matched": "Seen, but matched under half the time that it is in view",
    "never-seen": "It never comes out of the augmentation as a target",
    "dropped": "The framework’s data loader removes it, or skips its image",
}
TRAINING = tuple(TRAINING_MEANINGS)
MOSTLY_MATCHED, SELDOM_MATCHED, NEVER_SEEN, DROPPED = range(len(TRAINING))

LOSS_MEANINGS = {
    "cropped-out": "It falls outside the sample, or too little of it is left",
    "tiled-out": "A tile holds less of it than the least visible share",
    "shrunk": "It ends up smaller than the trainer’s limit",
    "too-thin": "It is longer and thinner than the trainer’s limit",
    "no-anchor": "It is a target, but the assigner gives it no anchor or query",
}
LOSSES = tuple(LOSS_MEANINGS)
_LOST = [fates.CROPPED_OUT, fates.TILED_OUT, fates.SHRUNK, fates.TOO_THIN]
_OUT_OF_VIEW = 2  # the first two losses are the crop's doing, and come to objects of any size


@dataclass(frozen=True)
class Schedule:
    """How many epochs are simulated, and with which random numbers."""

    epochs: int = DEFAULT_EPOCHS
    seed: int = 0
    outputs: bool = False  # the model is run on every sample

    def __post_init__(self) -> None:
        if not 1 <= self.epochs <= MAX_EPOCHS:
            raise QueryError(f"epochs is {self.epochs}. Give a number from 1 to {MAX_EPOCHS:,}.")
        if not 0 <= self.seed <= MAX_SEED:
            raise QueryError(f"The seed is {self.seed}. Give a number from 0 to {MAX_SEED:,}.")

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Schedule":
        """Read a query's settings."""
        epochs, seed = settings.get("epochs", DEFAULT_EPOCHS), settings.get("simulation_seed", 0)
        return cls(epochs, seed, settings.get("simulation_outputs") == "true")

    @property
    def settings(self) -> dict[str, list[Any]]:
        """The same as changes to a query."""
        outputs = ["true"] * self.outputs
        return {
            "epochs": [self.epochs],
            "simulation_seed": [self.seed],
            "simulation_outputs": outputs,
        }

    def only_candidates(self, recipe: Recipe) -> bool:
        """Whether `matched` means only that an object has candidates."""
        return recipe.matching.candidates_only and not self.outputs


def training_set_of(
    workspace: Workspace, recipe: Recipe, progress: Progress = no_progress
) -> TrainingSet:
    """Return the whole dataset's. Recipes that differ only in anchors or augmentation share it."""
    index = workspace.index
    polygons = recipe.augmentation.wants_polygons(index.format)
    rotated = recipe.matching.rotated
    key = "training set", recipe.loader, recipe.resize, recipe.tiling, polygons, rotated
    load = partial(load_training_set, index, recipe, np.arange(len(index.items)))
    return workspace.cache.get(key, load, progress)


def run_of(
    workspace: Workspace,
    recipe: Recipe,
    schedule: Schedule,
    items: Rows | None = None,
    progress: Progress = no_progress,
) -> SimulatedRun:
    """Return the training run on the whole dataset, or on some images as if they were all."""
    if recipe.matching.rotated:
        raise QueryError(
            "Training with augmentation is not simulated for rotated boxes. Use the audit of the "
            "plain images, or the recipe ultralytics-yolo11 for the upright boxes around them."
        )
    if items is None:
        training_set = training_set_of(workspace, recipe, progress)
    else:
        training_set = load_training_set(workspace.index, recipe, items, progress)
    return SimulatedRun(training_set, recipe, schedule.epochs, schedule.seed)


def simulation_of(
    workspace: Workspace,
    recipe: Recipe,
    schedule: Schedule,
    items: Rows | None = None,
    progress: Progress = no_progress,
) -> Simulation:
    """Return the totals of `run_of`."""

    def simulate(progress: Progress) -> Simulation:
        run = run_of(workspace, recipe, schedule, items, lambda step, _: progress(step, 0))
        positives = partial(model.sample_positives, workspace, run) if model else None
        return run_simulation(workspace.index, run, progress, positives)

    model = model_under(workspace, recipe) if schedule.outputs else None
    if schedule.outputs and not model and recipe.matching.candidates_only:
        reason = unused_note(workspace, recipe) or "Give one with --model."
        raise QueryError(f"This simulation needs a model's outputs. {reason}")
    return workspace.cache.get(_key(workspace, recipe, schedule, items), simulate, progress)


def is_simulated(workspace: Workspace, recipe: Recipe, schedule: Schedule) -> bool:
    """Return whether the whole dataset's totals are at hand."""
    return workspace.cache.peek(_key(workspace, recipe, schedule, None)) is not None


def _key(workspace: Workspace, recipe: Recipe, schedule: Schedule, items: Rows | None) -> Hashable:
    images = None if items is None else hashlib.sha256(items.tobytes()).digest()
    return (
        "simulation",
        for_simulation(recipe),
        schedule,
        images,
        schedule.outputs and model_under(workspace, recipe),
    )


@dataclass(frozen=True)
class ObjectResults:
    """What a simulation says of some objects. Each array has a value for each."""

    simulation: Simulation
    rows: Rows | slice  # of the index

    @cached_property
    def _fates(self) -> NDArray[np.int32]:
        return self.simulation.fates[:, self.rows]

    @property
    def offered(self) -> NDArray[np.int32]:
        return np.asarray(self._fates.sum(axis=0, dtype=np.int32))

    @property
    def seen(self) -> NDArray[np.int32]:
        return np.asarray(self._fates[fates.KEPT])

    @cached_property
    def matched(self) -> NDArray[np.int32]:
        return self.simulation.matched[self.rows]

    @property
    def seen_per_epoch(self) -> NDArray[np.float64]:
        return self.seen / self.simulation.epochs

    @property
    def positives(self) -> NDArray[np.float64]:
        """The mean number when it is seen, or NaN."""
        return self.simulation.positives[self.rows] / np.where(self.seen, self.seen, np.nan)

    @property
    def input_sides(self) -> NDArray[np.float32]:
        return self.simulation.input_sides[self.rows]

    @property
    def dropped(self) -> RowMask:
        return np.isnan(self.input_sides)

    @cached_property
    def losses(self) -> NDArray[np.int32]:
        """(losses, objects): how often it was offered and not matched, for each of `LOSSES`."""
        return np.vstack([self._fates[_LOST], self.seen - self.matched])

    @cached_property
    def in_view(self) -> NDArray[np.int32]:
        """How often it was offered and neither cropped nor tiled out."""
        return np.asarray(self.matched + self.losses[_OUT_OF_VIEW:].sum(axis=0))

    @property
    def matched_share(self) -> NDArray[np.float64]:
        """The share of those times in which it was matched; NaN if it is dropped."""
        return np.where(self.dropped, np.nan, self.matched / np.maximum(self.in_view, 1))

    @cached_property
    def training(self) -> NDArray[np.int8]:
        """An index in `TRAINING`."""
        tests = [self.dropped, self.seen == 0, 2 * self.matched < self.in_view]
        codes = np.select(tests, [DROPPED, NEVER_SEEN, SELDOM_MATCHED], MOSTLY_MATCHED)
        return codes.astype(np.int8)

    @property
    def main_loss(self) -> NDArray[np.int8]:
        """For an object that is seldom or never matched, its commonest loss in view; or else -1.

        An index in `LOSSES`. One that is never in view is lost to its tiles or to the crop.
        """
        tiled_out = self.simulation.tile_results[self.rows] == LOST
        commonest = _OUT_OF_VIEW + self.losses[_OUT_OF_VIEW:].argmax(axis=0)
        struggles = (self.training == SELDOM_MATCHED) | (self.training == NEVER_SEEN)
        return np.select([~struggles, self.in_view > 0], [-1, commonest], tiled_out).astype(np.int8)

    def change_from(self, before: "ObjectResults") -> NDArray[np.int8]:
        """Return 0 for an object that is `mostly-matched` only now, 1 only before, and else -1.

        A change within two standard errors is left out, since it may be chance.
        """
        was, now = (each.training == MOSTLY_MATCHED for each in (before, self))
        trials = [np.maximum(each.in_view, 1) for each in (before, self)]
        pooled = (before.matched + self.matched) / (trials[0] + trials[1])
        variance = pooled * (1 - pooled) * (1 / trials[0] + 1 / trials[1])
        clear = (self.matched / trials[1] - before.matched / trials[0]) ** 2 > 4 * variance
        for each in (before, self):  # the loader and the tiles do the same in every epoch
            clear |= each.dropped | (each.simulation.tile_results[each.rows] == LOST)
        return np.select([clear & now & ~was, clear & was & ~now], [0, 1], -1).astype(np.int8)

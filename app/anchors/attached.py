"""The model that is attached to a workspace, as the other features know it. `models` makes it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..core.predictions import Predictions
from ..errors import DatasetError
from ..progress import Progress
from ..workspace import Workspace
from .audit.runs import Audit
from .grid import Indices
from .outputs import ModelOutputs
from .recipe import Recipe
from .result import AssignmentResult, assign_item
from .simulation.runs import Batches, SimulatedRun


class Model(ABC):
    """A trained model, joined to one dataset's categories."""

    name: str
    recipe: Recipe  # its own, which is then the workspace's default

    @abstractmethod
    def refusal(self, recipe: Recipe) -> str | None:
        """Say why its outputs cannot choose the positives under a recipe, if they cannot."""

    @abstractmethod
    def outputs(self, workspace: Workspace, item: int, recipe: Recipe) -> ModelOutputs:
        """Run it on one image now, ahead of other work. `DatasetError` means it is unreadable."""

    @abstractmethod
    def sample_positives(
        self, workspace: Workspace, run: SimulatedRun, batches: Batches
    ) -> Iterator[Indices]:
        """Yield for each of a chunk's samples how many positives its targets get."""

    @abstractmethod
    def audit(self, workspace: Workspace, recipe: Recipe, progress: Progress) -> Audit:
        """Run it on every image, and return the real results."""

    @abstractmethod
    def predictions(self, workspace: Workspace, progress: Progress) -> Predictions:
        """Run it on every image, and return what its framework's validator would."""


@dataclass(frozen=True)
class Models:
    """The attachment: a model, and perhaps an earlier checkpoint to compare it with."""

    model: Model
    versus: Model | None = None


@dataclass(frozen=True)
class Classifiers:
    """The attachment in its place where images have one label. A server runs them, in order."""

    models: tuple[Hashable, ...]


def has_model(workspace: Workspace) -> bool:
    return bool(workspace.attached(Models) or workspace.attached(Classifiers))


def model_under(workspace: Workspace, recipe: Recipe, of_versus: bool = False) -> Model | None:
    """Return the model whose outputs choose the positives under a recipe, if there is one."""
    if not (models := workspace.attached(Models)):
        return None
    model = (of_versus and models.versus) or models.model
    return None if model.refusal(recipe) else model


def only_candidates(workspace: Workspace, recipe: Recipe, of_versus: bool = False) -> bool:
    """Whether `matched` means only that an object has candidates, for want of outputs."""
    return recipe.matching.candidates_only and not model_under(workspace, recipe, of_versus)


def unused_note(workspace: Workspace, recipe: Recipe) -> str | None:
    """Say why the verdicts are about candidates although a model is attached, if they are."""
    if (models := workspace.attached(Models)) and only_candidates(workspace, recipe):
        return f"{models.model.name} is not used here. {models.model.refusal(recipe)}"
    return None


def assign_in(
    workspace: Workspace, item: int, recipe: Recipe, trial_xywh: Sequence[float] | None = None
) -> AssignmentResult:
    """Do as `assign_item` does, with the outputs of the workspace's model if it has them."""
    outputs, note = None, unused_note(workspace, recipe)
    if model := model_under(workspace, recipe):
        try:
            outputs = model.outputs(workspace, item, recipe)
        except DatasetError as error:
            note = f"{model.name} is not used here. {error}"
    return replace(assign_item(workspace.index, item, recipe, trial_xywh, outputs), model_note=note)

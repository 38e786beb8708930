"""`--model`. What runs a model is imported only if one is given, to keep start-up quick."""

from typing import TYPE_CHECKING

from ..anchors.attached import has_model
from ..core.query import Query
from ..workspace import Workspace
from .terminal import progress_bar, say

if TYPE_CHECKING:
    from ..models.detectors import Detector


def load_models(paths: list[str] | None) -> list["Detector"]:
    if not paths:
        return []
    from ..models.detectors import load_onnx

    with progress_bar() as progress:
        progress("loading the model", 0)
        return [load_onnx(path) for path in paths]


def run_classifiers(
    workspace: Workspace, paths: list[str], classes: str | None, query: Query
) -> Workspace:
    from ..models.classifiers.running import with_classifiers

    with progress_bar() as progress:
        return with_classifiers(workspace, paths, classes, query, progress)


def introduce_models(workspace: Workspace) -> None:
    """Say what each model was taken for, and what to know before trusting its results."""
    if has_model(workspace):
        from ..models.joining import all_models_of

        for model in all_models_of(workspace):
            notes = (f"  note: {note}" for note in model.notes)
            say("\n".join([f"{model.name}: {model.summary}", *notes]), err=True)

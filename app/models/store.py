"""Models that were dropped on the page."""

from contextlib import AbstractContextManager
from pathlib import Path

from ..errors import NotFoundError
from ..evaluation.results.store import Store
from ..progress import Progress
from ..workspace import Workspace
from .classifiers.running import JoinedClassifier
from .detectors import load_onnx
from .joining import AnyModel, JoinedModel, all_models_of, attach
from .onnx_files import refuse_checkpoint

MODELS = Store("models", "--model", most=4, share=1 / 4)


def draft_file(workspace: Workspace, name: str) -> AbstractContextManager[Path]:
    """Give a temporary path at which to write a model before it is passed to `keep`."""
    refuse_checkpoint(name)
    return MODELS.draft(workspace, name.replace("config.json", "config.onnx"))


def _load(workspace: Workspace, file: Path, classes: str | None) -> AnyModel:
    if workspace.index.has_objects:
        return JoinedModel.of(workspace, load_onnx(file, file.name), classes)
    return JoinedClassifier.of(workspace, file, classes, file.name)


def keep(workspace: Workspace, draft: Path, classes: str | None = None) -> str:
    """Move a draft into the store and return its key, or raise `ModelError` if it does not fit."""
    model = _load(workspace, draft, classes)
    assert model.file
    model.file.path = MODELS.put(workspace, draft, model.key, classes)
    workspace.cache.get(("model", model.key), lambda _: model)
    return model.key


def with_dropped_models(workspace: Workspace, key: str | None, versus: str | None) -> Workspace:
    """Return the dataset with the models that have these keys, which may be its own."""
    own = all_models_of(workspace)

    def find(key: str) -> AnyModel:
        def load(_: Progress) -> AnyModel:
            if found := MODELS.find(workspace, key):
                return _load(workspace, *found)
            raise NotFoundError(
                "The model that this link was made with is not on the server. Drop that file on "
                "the page to use it."
            )

        known = next((each for each in own if each.key == key), None)
        return known or workspace.cache.get(("model", key), load)

    models = [find(key)] if key else own[-1:]
    if versus and not models:
        raise NotFoundError("versus_model needs a model to be compared with. Give one as model.")
    return attach(workspace, [find(versus), *models] if versus else models)

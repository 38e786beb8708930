"""Models that were dropped on the page."""

from contextlib import AbstractContextManager
from pathlib import Path

from ..errors import ModelError, NotFoundError
from ..evaluation.results.store import Store
from ..progress import Progress
from ..workspace import Workspace
from .classes import own_names
from .classifiers.running import JoinedClassifier
from .detectors import load_onnx
from .joining import AnyModel, JoinedModel, all_models_of, attach, with_classes
from .onnx_files import refuse_checkpoint

MODELS = Store("models", "--model", most=4, share=1 / 4)


def draft_file(workspace: Workspace, name: str) -> AbstractContextManager[Path]:
    """Give a temporary path at which to write a model before it is passed to `keep`."""
    refuse_checkpoint(name)
    return MODELS.draft(workspace, name.replace("config.json", "config.onnx"))


def _load(workspace: Workspace, file: Path, classes: str | None) -> AnyModel:
    if workspace.index.has_objects:
        detector = load_onnx(file, file.name)
        return JoinedModel.of(with_classes(workspace.unedited, [detector]), detector, classes)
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
    models = [find(versus), *models] if versus else models
    return attach(_with_their_classes(workspace, models), models)


def _with_their_classes(workspace: Workspace, models: list[AnyModel]) -> Workspace:
    """Plain images take their categories from the detectors."""
    detectors = [each.detector for each in models if isinstance(each, JoinedModel)]
    if workspace.format != "images" or not detectors:
        return workspace
    source, names = workspace.unedited, own_names(detectors[-1])
    if own_names(detectors[0]) != names:
        raise ModelError("The two models have different classes. Show one at a time.")
    if source.index.category_names == names:
        return workspace
    return source.cache.get(("classes", *names), lambda _: with_classes(source, detectors))

"""Models that were dropped on the page. They are copies, so they live in the cache."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import NotFoundError, OutputError
from ..evaluation.results.store import Dropped, kept_files
from ..formats.naming import portable
from ..progress import Progress
from ..storage.cache import cache_folder, cache_limit, digest
from ..workspace import Workspace
from .detectors import load_onnx
from .joining import JoinedModel, attach, models_of
from .onnx_files import refuse_checkpoint

_MAX_KEPT = 4  # for each dataset; the oldest go first
_SHARE = 1 / 4  # of the cache's limit, for each dataset's


def _folder(workspace: Workspace) -> Path:
    return cache_folder() / "models" / digest(workspace.source.path)


def dropped_models(workspace: Workspace) -> list[Dropped]:
    """List the models that are kept for a dataset, the newest first."""
    return [Dropped(file.parent.stem, file.name) for file in kept_files(_folder(workspace))]


@contextmanager
def draft_file(workspace: Workspace, name: str) -> Iterator[Path]:
    """Give a temporary path at which to write a model before it is passed to `keep`."""
    name = portable(name[-60:])
    refuse_checkpoint(name)
    try:
        _folder(workspace).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=_folder(workspace), prefix="draft-") as folder:
            yield Path(folder, name.replace("config.json", "config.onnx"))
    except OSError as error:
        raise OutputError(
            f"{name}: the cache cannot hold it ({error.strerror}). Make room there, or start "
            "anchorscope with --model."
        ) from error


def keep(workspace: Workspace, draft: Path, classes: str | None = None) -> str:
    """Move a draft into the store and return its key, or raise `ModelError` if it does not fit."""
    model = JoinedModel.of(workspace, load_onnx(draft, draft.name), classes)
    for file in kept_files(_folder(workspace)):
        if file.parent.stem == model.key:  # the same, under another name
            shutil.rmtree(file.parent, ignore_errors=True)
    folder = _folder(workspace) / (f"{model.key}.{classes}" if classes else model.key)
    folder.mkdir(exist_ok=True)
    assert model.detector.file
    model.detector.file.path = draft.replace(folder / draft.name)
    room = _SHARE * cache_limit()
    for place, file in enumerate(kept_files(_folder(workspace))):
        room -= file.stat().st_size
        if file.parent != folder and (place >= _MAX_KEPT or room < 0):
            shutil.rmtree(file.parent, ignore_errors=True)
    workspace.cache.get(("model", model.key), lambda _: model)
    return model.key


def with_dropped_models(workspace: Workspace, key: str | None, versus: str | None) -> Workspace:
    """Return the dataset with the models that have these keys, which may be its own."""
    own = models_of(workspace)

    def find(key: str) -> JoinedModel:
        def load(_: Progress) -> JoinedModel:
            for file in kept_files(_folder(workspace)):
                if file.parent.stem == key:
                    classes = file.parent.suffix[1:] or None
                    return JoinedModel.of(workspace, load_onnx(file, file.name), classes)
            raise NotFoundError(
                "The model that this link was made with is not on the server. Drop that file on "
                "the page to use it."
            )

        known = next((each for each in own if each.key == key), None)
        return known or workspace.cache.get(("model", key), load)

    models = [find(key)] if key else own[-1:]
    if versus and not models:
        raise NotFoundError("versus_model needs a model to be compared with. Give one as model.")
    if key and (not own or key != own[-1].key):
        workspace = workspace.without_runs()  # it takes the place of the dataset's own
    return attach(workspace, [find(versus), *models] if versus else models)

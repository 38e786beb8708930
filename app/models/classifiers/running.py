"""Run a classifier on a dataset's images. An ONNX file's outputs are cached as it goes."""

import os
import re
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...checks.image_pass import Load, map_on_cluster, stored_images
from ...core.index import Index
from ...core.query import Query
from ...core.selection import select
from ...core.splits import Finding, Rows
from ...errors import DatasetError, ModelError
from ...evaluation.classifiers.files import Outputs
from ...evaluation.classifiers.joining import join
from ...evaluation.classifiers.runs import ClassifierRun
from ...evaluation.results.classes import find_names
from ...progress import Progress, no_progress
from ...storage.blobs import blobs
from ...storage.cache import digest
from ...storage.cores import all_cores
from ...storage.files import local_path
from ...words import counted, percent
from ...workspace import Workspace
from ..background import Job
from ..detectors import Detector
from ..layouts import MAX_SIDE
from ..onnx_files import MAX_BATCH, OnnxFile
from ..processing import Float32
from .preprocessing import Export, Preprocessing, recognise

VERSION = 1  # raise it when what is cached would change
_BATCH_PIXELS = 1 << 20
_MOST_IN_BATCH = 256
_TRIAL_IMAGES = 128
_FIRST_IMAGES = 4
_PLACEHOLDER = re.compile(r"LABEL_[0-9]+")  # what transformers writes for want of a name
_DETECTOR = "A detector needs a dataset with boxes, but this one has one label per image."


class _UnreadableError(ModelError):
    pass


@dataclass(frozen=True)
class _Network:
    """What turns images into scores."""

    prepare: Callable[[Image.Image], Float32]
    run: Callable[[Float32], Float32]  # from stacked inputs to (N, classes)
    batch: int
    key: str | None = None  # of all that decides its outputs, if they may be cached

    def __call__(self, images: list[tuple[Load, None]]) -> tuple[Float32, dict[int, str]]:
        """Return the scores of the images that can be read, and why not the others, by place."""
        inputs, unread = [], {}
        for place, (decode, _) in enumerate(images):
            try:
                inputs.append(self.prepare(decode(1)))
            except DatasetError as error:
                unread[place] = str(error)
        return self.scores(inputs), unread

    def scores(self, inputs: list[Float32]) -> Float32:
        return self.run(np.stack(inputs)) if inputs else np.empty((0, 0), np.float32)

    def cached(self, stamps: dict[int, str]) -> Float32 | None:
        """Return the scores of a batch, given by its images' stamps, if the cache has them."""
        if self.key and stamps and (found := blobs("outputs").get(digest(self.key, stamps))):
            return np.frombuffer(found, np.float32).reshape(len(stamps), -1)
        return None

    def keep(self, stamps: dict[int, str], scores: Float32) -> None:
        if self.key and stamps and len(scores) == len(stamps):
            blobs("outputs").put({digest(self.key, stamps): scores.tobytes()})


_Batch = tuple[list[int], Float32]  # the images that can be read, and their scores


def with_classifiers(
    workspace: Workspace,
    models: Sequence[object],
    classes: str | None = None,
    query: Query = Query(),  # noqa: B008 (it is frozen)
    progress: Progress = no_progress,
) -> Workspace:
    """Run each model on the splits that a query leaves, and add a run for it.

    Raises:
        ModelError: A model cannot be loaded or run, or does not fit the dataset.
    """
    items = select(workspace, Query().replace({k: query[k] for k in ("split", "split!")})).items
    if not len(items):
        raise ModelError("The filter by split leaves no image to run the model on.")
    for model in models:
        if isinstance(model, str | os.PathLike):
            progress("loading the model", 0)
            run = JoinedClassifier.of(workspace, model, classes).run_on(workspace, items, progress)
        else:
            run = _run_of_function(workspace, model, items, classes, progress)
        workspace = workspace.with_run(run)
    return workspace


@dataclass(frozen=True)
class JoinedClassifier:
    """An ONNX file that fits a dataset. Two are equal if they give the same results."""

    name: str
    key: str  # by which links name it
    file: OnnxFile = field(compare=False)
    export: Export = field(compare=False)
    convention: str | None  # of its classes, if the user gave one
    job: Job = field(default_factory=Job, compare=False)

    @classmethod
    def of(
        cls, workspace: Workspace, location: Any, convention: str | None, name: str | None = None
    ) -> "JoinedClassifier":
        """Load it, and try it on a few images, so that a wrong file is refused before its pass."""
        file = OnnxFile(local_path(location, ModelError).absolute(), name or os.fspath(location))
        export = recognise(file, _wrapped(file)[1], workspace.index)
        key = digest(file.checksum, export, convention)[:12]
        own, count = cls(file.path.name, key, file, export, convention), len(workspace.index.items)
        some = np.arange(0, count, count // _FIRST_IMAGES + 1)
        with suppress(_UnreadableError):
            own._run_under(replace(workspace, scheduler=None), export.choices[0], some)
        return own

    @property
    def nbytes(self) -> int:
        return self.file.nbytes

    @property
    def summary(self) -> str:
        return f"{self.export.title} on the {self.file.device}."

    @property
    def notes(self) -> list[str]:
        return [each.message for each in self.job.result.findings] if self.job.result else []

    def run_on(self, workspace: Workspace, items: Rows, progress: Progress) -> ClassifierRun:
        before, findings = self.export.choices[0], []
        if len(self.export.choices) > 1:
            step = f"trying {self.name}"
            here = replace(workspace, scheduler=None)
            trial = partial(self._run_under, here, progress=lambda *_: progress(step, 0))
            before, finding = _likeliest(self.export.choices, trial, workspace.index)
            findings.append(finding)
        done = self._run_under(workspace, before, items, progress)
        return replace(
            done,
            key=self.key,
            sources=[self.file.path],
            reading=f"{self.summary} Its input is {before}. {done.reading}",
            findings=[*findings, *done.findings],
        )

    def predictions(self, workspace: Workspace, progress: Progress) -> ClassifierRun:
        return self.run_on(workspace, np.arange(len(workspace.index.items)), progress)

    def start(self, workspace: Workspace) -> None:
        """Begin the pass in the background, unless it has begun."""
        self.job.start(partial(self.predictions, workspace))

    def _run_under(
        self,
        workspace: Workspace,
        before: Preprocessing,
        items: Rows,
        progress: Progress = no_progress,
    ) -> ClassifierRun:
        channels, _, run = _wrapped(self.file.portable() if workspace.scheduler else self.file)
        batch = min(_BATCH_PIXELS // int(np.prod(before.size_wh)) + 1, _MOST_IN_BATCH)
        key = digest(VERSION, self.file.checksum, before)
        network = _Network(partial(before.input_of, channels=channels), run, batch, key)
        path, names = self.file.path, self.export.names
        return _run(workspace, network, items, path, names, self.convention, progress)


def _wrapped(file: OnnxFile) -> tuple[int, tuple[int, int] | None, Callable[[Float32], Float32]]:
    """Return the input's channels, its size if that is fixed, and a function of (N, H, W, C)."""
    port = file.inputs[0] if len(file.inputs) == 1 else None
    if not port or len(port.shape) != 4 or port.dtype not in (np.float32, np.float16):
        listed = "; ".join(f"{each.name} {list(each.shape)}" for each in file.inputs[:5])
        raise ModelError(
            f"{file.name}: its inputs are {listed or 'none'}, and a classifier's is one image of "
            "floats, [N, C, H, W]. In Python, model= also takes a function that runs any model."
        )
    is_last = port.shape[3] in (1, 3) and port.shape[1] not in (1, 3)  # as Keras has its channels
    axes = (0, 1, 2, 3) if is_last else (0, 3, 1, 2)
    batch, height, width, channels = (port.shape[axis] for axis in np.argsort(axes))
    is_large = (batch or 1) > MAX_BATCH or max(height or 1, width or 1) > MAX_SIDE
    if is_large or channels not in (1, 3, None):
        raise ModelError(
            f"{file.name}: its input is {list(port.shape)}. The limit is {MAX_BATCH} images of "
            f"{MAX_SIDE:,} px, with 1 or 3 channels. Export it so."
        )

    def run(images: Float32) -> Float32:
        parts = []
        for start in range(0, len(images), step := batch or len(images)):
            own = images[np.arange(start, start + step).clip(max=len(images) - 1)]
            outputs = file.run({port.name: np.ascontiguousarray(own.transpose(axes), port.dtype)})
            scores = outputs.get("logits", outputs[file.outputs[0]])
            shape = getattr(scores, "shape", ())
            if "pred_boxes" in outputs or shape[:1] != (step,) or sum(k > 1 for k in shape[1:]) > 1:
                raise ModelError(
                    f"{file.name}: its output is {list(shape)}, and a classifier's is "
                    f"[N, classes]. {_DETECTOR}"
                )
            parts.append(scores.reshape(step, -1))
        return np.concatenate(parts, dtype=np.float32, casting="unsafe")[: len(images)]

    return channels or 3, (width, height) if width and height else None, run


def _likeliest(
    choices: list[Preprocessing],
    run_under: Callable[[Preprocessing, Rows], ClassifierRun],
    index: Index,
) -> tuple[Preprocessing, Finding]:
    """Try each on some labelled images. The accuracy decides, and then the loss."""
    said = "No config beside it says how to normalise images"
    remedy = "To say, put image_mean and image_std in a preprocessor_config.json beside it."
    labelled = np.flatnonzero(index.item_categories >= 0)
    if not len(labelled):
        message = f"{said}, so ImageNet's mean and std are assumed. {remedy}"
        return choices[0], Finding("preprocessing-guessed", "warning", message)
    some = np.unique(np.random.default_rng(0).choice(labelled, _TRIAL_IMAGES))
    runs = [run_under(own, some) for own in choices]
    right = [int((own.scored & ~own.wrong).sum()) for own in runs]
    losses = [-np.log(own.label_probabilities[own.scored].clip(1e-9)).mean() for own in runs]
    best = int(np.lexsort((losses, np.negative(right)))[0])
    shares = ", ".join(percent(own, len(some)) for own in sorted(right, reverse=True))
    message = (
        f"{said}, so the best of {len(choices)} usual ways is taken. On "
        f"{counted(len(some), 'image')} their accuracies were {shares}. {remedy}"
    )
    return choices[best], Finding("preprocessing-guessed", "warning", message)


def _run_of_function(
    workspace: Workspace, model: Any, items: Rows, classes: str | None, progress: Progress
) -> ClassifierRun:
    names, is_packed = None, workspace.index.pixels is not None
    if isinstance(model, Detector):  # as `anchorscope.model` wraps any function
        if model.file:
            raise ModelError(f"{model.name}: {_DETECTOR}")
        model, names = model.network, model.layout.names
    if hasattr(model, "state_dict") or not callable(model):
        raise ModelError(
            f"model= takes the path of an ONNX file, or a function, and not a "
            f"{type(model).__name__}. The function takes an (N, C, H, W) array from 0 to 1, and "
            "returns (N, classes) probabilities or logits: see Classifiers in the manual."
        )
    name = getattr(model, "__name__", type(model).__name__)

    def prepare(image: Image.Image) -> Float32:
        own = np.atleast_3d(np.asarray(image if is_packed else image.convert("RGB")))
        return np.asarray(own.transpose(2, 0, 1) / np.float32(255))

    def run(images: Float32) -> Float32:
        given = model(images)
        scores = given.detach().cpu().float() if hasattr(given, "detach") else given
        if isinstance(scores, tuple) or np.ndim(scores) != 2 or len(scores) != len(images):
            shape = getattr(scores, "shape", type(scores).__name__)
            raise ModelError(
                f"{name}: for images of shape {images.shape} it returned {shape}. Return an "
                f"array of shape ({len(images)}, classes)."
            )
        return np.array(np.asarray(scores), np.float32)

    network = _Network(prepare, run, _MOST_IN_BATCH if is_packed else 1)
    done = _run(workspace, network, items, Path(name), names, classes, progress)
    return replace(done, reading=f"Python function. {done.reading}")


def _run(
    workspace: Workspace,
    network: _Network,
    items: Rows,
    path: Path,
    names: Sequence[str] | None,
    classes: str | None,
    progress: Progress,
) -> ClassifierRun:
    unread: dict[int, str] = {}
    parts: list[_Batch] = []
    count = 0

    def report(step: str = "", _: float = 0) -> None:
        progress(step or f"running {path.name}", (count + len(unread)) / len(items))

    batches = [items[k : k + network.batch] for k in range(0, len(items), network.batch)]
    if workspace.scheduler:
        results = _on_cluster(workspace, network, batches, unread, report)
    else:
        results = (_batch(workspace, network, own, unread) for own in batches)
    report()
    with closing(results):
        for part in results:
            parts += [part] if part[0] else []
            count += len(part[0])
            report()
    if not parts:
        raise _UnreadableError(f"{path.name}: no image can be read. {unread[min(unread)]}")
    parts.sort(key=lambda part: part[0][0])
    done = [item for own, _ in parts for item in own]
    scores, findings = np.concatenate([own for _, own in parts]), []
    if scores.shape[1] == 1:  # the second of two classes, as a probability or a logit
        is_share = 0 <= scores.min() <= scores.max() <= 1
        scores = np.hstack([1 - scores if is_share else np.zeros_like(scores), scores])
    outputs = Outputs(scores, _names(names, scores.shape[1], workspace.index), items=np.array(done))
    if names and not outputs.names and not _PLACEHOLDER.fullmatch(names[0]):
        message = f"The dataset has none of its classes' names, such as {names[0][:60]!r}, so "
        message += "they are read by their order."
        findings.append(Finding("prediction-of-unknown-category", "warning", message))
    if unread:
        message = f"It was not run on {counted(len(unread), 'image')} that cannot be read."
        message += f" {unread[min(unread)]}"
        findings.append(Finding("few-images-predicted", "warning", message))
    try:
        run = join(outputs, workspace.index, path, classes, [])
    except DatasetError as error:
        raise ModelError(f"{path.name}: {error}") from error
    return replace(run, from_model=True, findings=[*findings, *run.findings])


def _names(names: Sequence[str] | None, count: int, index: Index) -> list[str] | None:
    """Keep the names if they can be used. Of "tench, Tinca tinca", any one will do."""
    if not names or len(names) != count or _PLACEHOLDER.fullmatch(names[0]):
        return None
    spellings = [(k, own) for k, name in enumerate(names) for own in (name, *name.split(", "))]
    rows = find_names(index, [own for _, own in spellings])
    chosen = {k: own for (k, own), row in zip(spellings[::-1], rows[::-1], strict=True) if row >= 0}
    if 2 * len(chosen) < count == len(index.categories):
        return None
    return [chosen.get(k, name) for k, name in enumerate(names)]


def _on_cluster(
    workspace: Workspace,
    network: _Network,
    batches: list[Rows],
    unread: dict[int, str],
    progress: Progress,
) -> Generator[_Batch, None, None]:
    """Do as `_batch` does for each batch, in any order."""
    assert workspace.scheduler
    images, stamps, chunks = stored_images(workspace, np.concatenate(batches), progress), {}, []
    for batch in batches:
        for item in batch.tolist():
            try:
                stamps[item] = images[item].stamp(workspace, item)
            except DatasetError as error:
                unread[item] = str(error)
        chunk = [item for item in batch.tolist() if item in stamps]
        if (cached := network.cached({item: stamps[item] for item in chunk})) is not None:
            yield chunk, cached
        elif chunk:
            chunks.append(chunk)
            progress("", 0)
    with closing(map_on_cluster(workspace.scheduler, network, chunks, images, progress)) as results:
        for chunk, (scores, failures) in results:
            unread.update({chunk[place]: why for place, why in failures.items()})
            network.keep({item: stamps[item] for item in chunk}, scores)
            yield [item for item in chunk if item not in unread], scores


def _batch(workspace: Workspace, network: _Network, items: Rows, unread: dict[int, str]) -> _Batch:
    """Run a batch on this machine, unless it is cached. Errors are added to `unread`."""
    source, is_packed = workspace.pixel_source, workspace.index.pixels is not None

    def attempt(work: Callable[[int], Any], rows: list[int]) -> dict[int, Any]:
        def one(item: int) -> Any:
            try:
                return work(item)
            except DatasetError as error:
                unread[item] = str(error)
                return None

        if is_packed or len(rows) == 1:
            results = list(map(one, rows))
        else:
            with all_cores() as pool:
                results = list(pool.map(one, rows))
        return {item: own for item, own in zip(rows, results, strict=True) if own is not None}

    stamps = attempt(
        lambda item: source.stamp_of(item, None if is_packed else source.file(item)), items.tolist()
    )
    if (cached := network.cached(stamps)) is not None:
        return list(stamps), cached
    inputs = attempt(lambda item: network.prepare(source.load(item).image), list(stamps))
    network.keep(stamps, scores := network.scores(list(inputs.values())))
    return list(inputs), scores

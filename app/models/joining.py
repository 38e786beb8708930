"""A model joined to a dataset, and attaching one or two to a workspace."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..anchors.attached import Classifiers, Model, Models, model_under, unused_note
from ..anchors.audit.analysis import audit_under, for_audit
from ..anchors.audit.runs import Audit
from ..anchors.grid import Indices
from ..anchors.input_transform import InputTransform
from ..anchors.outputs import ModelOutputs
from ..anchors.recipe import Recipe
from ..anchors.simulation.runs import Batches, SimulatedRun
from ..anchors.simulation.sample import Sample, SampleName
from ..core.predictions import Predictions
from ..core.query import Query
from ..core.selection import select
from ..core.splits import Finding
from ..errors import DatasetError, ModelError
from ..formats.plain_images import with_categories
from ..progress import Progress, no_progress
from ..render.training_sample import render_sample
from ..storage.cache import digest
from ..words import counted, pixel_size
from ..workspace import Workspace
from .background import Job
from .classes import ClassMap, join_classes, own_names
from .classifiers.running import JoinedClassifier
from .detectors import Detector
from .onnx_files import OnnxFile
from .passes import Pass, Runner, ahead_of_passes
from .processing import DETECTION, Detections, Outputs


@dataclass(frozen=True)
class _Results:
    """What is kept in memory of a pass."""

    audit: Audit | None
    predictions: Predictions | None

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in (self.audit, self.predictions) if each)


@dataclass(frozen=True)
class _Seen:
    """The outputs on one image."""

    transform: InputTransform
    outputs: Outputs

    @property
    def nbytes(self) -> int:
        return self.outputs.boxes_xyxy.nbytes + self.outputs.scores.nbytes


@dataclass(frozen=True)
class JoinedModel(Model):
    """Two are equal if they give the same results, so that they share what is cached."""

    name: str
    recipe: Recipe
    key: str  # by which links name it
    detector: Detector = field(compare=False)
    classes: ClassMap = field(compare=False)
    convention: str | None = None  # of its classes, if the user gave one
    part: Query = field(default_factory=Query)  # of the dataset, that a pass is limited to
    job: Job = field(default_factory=Job, compare=False)

    @classmethod
    def of(cls, workspace: Workspace, detector: Detector, convention: str | None) -> "JoinedModel":
        if not workspace.index.has_objects:
            raise ModelError(
                f"{detector.name}: a detector needs a dataset with boxes, but this one has one "
                "label per image."
            )
        classes = join_classes(workspace.unedited.index, detector, convention)
        key = digest(detector.key, classes.columns.tobytes())[:12]
        return cls(detector.name, detector.recipe, key, detector, classes, convention)

    @property
    def file(self) -> OnnxFile | None:
        return self.detector.file

    @property
    def nbytes(self) -> int:
        return self.file.nbytes if self.file else 0

    @property
    def notes(self) -> list[str]:
        """What a user should know before trusting its results."""
        layout = self.detector.layout
        return [*filter(None, [layout.limitation]), *layout.notes, *self.classes.warnings]

    @property
    def summary(self) -> str:
        resize, file = self.recipe.resize, self.detector.file
        size = f"{resize.short}" + (f" to {resize.long}" if resize.long != resize.short else "")
        size = pixel_size(*fixed) if (fixed := self.detector.layout.fixed_wh) else f"{size} px"
        device = f", on the {file.device}" if file else ""
        return f"{self.detector.layout.title} at {size}{device}. {self.classes.reading}"

    def refusal(self, recipe: Recipe, input_wh: tuple[int, int] | None = None) -> str | None:
        of_size = self.detector.size_refusal(input_wh) if input_wh else None
        return self.detector.refusal(recipe) or of_size

    def _seen(self, workspace: Workspace, item: int, recipe: Recipe) -> _Seen:
        def run(_: Progress) -> _Seen:
            with ahead_of_passes():
                transform, pixels = self._runner(workspace, recipe).input_of(item)
                return _Seen(transform, self.detector.run(pixels, self.classes.count))

        return workspace.cache.get(("outputs", self.key, item, recipe.resize), run)

    def outputs(self, workspace: Workspace, item: int, recipe: Recipe) -> ModelOutputs:
        outputs = self._seen(workspace, item, recipe).outputs
        return ModelOutputs(*outputs[:2], self.classes.of(workspace.index).columns)

    def detections(self, workspace: Workspace, item: int) -> Detections:
        """Return one image's predictions now, without waiting for the pass."""
        seen = self._seen(workspace, item, self.recipe)
        return self.detector.layout.after.detections(seen.outputs, seen.transform)

    def sample_outputs(self, workspace: Workspace, sample: Sample) -> ModelOutputs:
        size_wh, load = sample.transform.padded_wh, workspace.pixel_source.load
        image = render_sample(sample, lambda item, scale: load(item, scale).image)
        as_it_is = InputTransform(size_wh, size_wh, size_wh, size_wh, (1, 1))
        pixels = self.detector.layout.before.input_of(image.crop((0, 0, *size_wh)), as_it_is)
        outputs = self.detector.run(pixels, self.classes.count)
        return ModelOutputs(*outputs[:2], self.classes.of(workspace.index).columns)

    def sample_positives(
        self, workspace: Workspace, run: SimulatedRun, batches: Batches
    ) -> Iterator[Indices]:
        for row in range(len(batches.images)):
            sample = Sample.of(workspace.index, run, SampleName(0, 0), batches, row)
            if reason := self.refusal(run.recipe, size_wh := sample.transform.padded_wh):
                raise ModelError(
                    f"{self.name} cannot take a training sample of {pixel_size(*size_wh)}. "
                    f"{reason} Or set augmentation.batch_resize=[], for one scale."
                )
            if sample.boxes.kept.any():
                sample = replace(sample, outputs=self.sample_outputs(workspace, sample))
            yield sample.result.assignment.positive_counts[sample.boxes.kept]

    def audit(self, workspace: Workspace, recipe: Recipe, progress: Progress) -> Audit:
        audit = self._results(workspace, recipe, progress).audit
        assert audit
        return audit

    def predictions(self, workspace: Workspace, progress: Progress = no_progress) -> Predictions:
        if original := workspace.original:  # no edit changes what the model sees
            has_moves = (workspace.index.item_splits != workspace.index.source_splits).any()
            model = replace(self, part=Query()) if has_moves else self
            run = model.predictions(original, progress)
            key = "edited run", run.name, run.version
            return workspace.cache.get(key, lambda _: run.after_edits(workspace.index))
        predictions = self._results(workspace, self.recipe, progress).predictions
        assert predictions
        return predictions

    def _runner(self, workspace: Workspace, recipe: Recipe) -> Runner:
        return Runner(workspace, self.detector, self.classes.of(workspace.index), recipe)

    def _results(self, workspace: Workspace, recipe: Recipe, progress: Progress) -> _Results:
        predicts = for_audit(recipe) == for_audit(self.recipe) and not workspace.is_edited

        def run(progress: Progress) -> _Results:
            items = select(workspace, self.part).items
            done = self._runner(workspace, recipe).run(items, predicts, progress)
            audit, notes = None, []
            if done.unread:
                notes.append(
                    f"{self.name} was not run on {counted(len(done.unread), 'image')} that cannot "
                    f"be read. Their objects count as dropped, and not as missed. {done.unread[0]}"
                )
            if not self.refusal(recipe):
                candidates = audit_under(workspace, recipe, lambda step, _: progress(step, 1))
                audit = done.audit(workspace, candidates, [*self.classes.warnings, *notes])
            return _Results(
                audit, self._as_predictions(workspace, done, notes) if predicts else None
            )

        key = "pass", self.key, self.part, for_audit(recipe), predicts
        return workspace.cache.get(key, run, progress)

    def _as_predictions(self, workspace: Workspace, done: Pass, notes: list[str]) -> Predictions:
        found = np.concatenate([np.empty(0, DETECTION), *done.detections.values()])
        counts = [len(own) for own in done.detections.values()]
        items = np.array(list(done.detections), np.int32).repeat(counts)
        categories = self.classes.categories_of(found["column"]).astype(np.int32)
        known = categories >= 0
        found, items, categories = found[known], items[known], categories[known]
        boxes = found["box_xyxy"].astype(np.float64)
        boxes[:, 2:] -= boxes[:, :2]
        file = self.detector.file
        return Predictions(
            index=workspace.index,
            path=file.path if file else Path(self.name),
            sources=[file.path] if file else [],
            name=self.name,
            version=digest(workspace.index.version, self.key, self.part, self.recipe.resize),
            key=self.key,
            classes=self.convention,
            reading=self.summary,
            has_scores=True,
            covered=done.done,
            numbers=np.arange(len(found), dtype=np.int32),
            items=items,
            categories=categories,
            scores=found["score"].astype(np.float64),
            boxes_xywh=boxes,
            areas=abs(boxes[:, 2] * boxes[:, 3]),
            segmentations={},
            findings=[Finding("few-images-predicted", "warning", note) for note in notes],
            from_model=True,
        )

    def start(self, workspace: Workspace) -> None:
        """Begin the pass in the background, unless it has begun."""
        self.job.start(partial(self.predictions, workspace.unedited))


AnyModel = JoinedModel | JoinedClassifier


def models_of(workspace: Workspace) -> list[JoinedModel]:
    """Return the attached detectors: the one to compare with first, if there are two."""
    models = workspace.attached(Models)
    both = (models.versus, models.model) if models else ()
    return [each for each in both if isinstance(each, JoinedModel)]


def all_models_of(workspace: Workspace) -> list[AnyModel]:
    """Return the attached detectors or classifiers, in the order of `models_of`."""
    own = classifiers.models if (classifiers := workspace.attached(Classifiers)) else ()
    return [*models_of(workspace), *(each for each in own if isinstance(each, JoinedClassifier))]


def attach(workspace: Workspace, models: Sequence[AnyModel]) -> Workspace:
    """Attach one model; or two checkpoints, the earlier one first."""
    if len(models) > 2:
        raise ModelError(f"Give one model, or two to compare, and not {len(models)}.")
    if len(models) == 2 and models[0].name == models[1].name:
        models = [replace(models[0], name=f"the first {models[0].name}"), models[1]]
    if detectors := [each for each in models if isinstance(each, JoinedModel)]:
        return workspace.attach(Models(*detectors[::-1]))
    return workspace.attach(Classifiers(tuple(models))) if models else workspace


def with_classes(workspace: Workspace, detectors: Sequence[Detector]) -> Workspace:
    """Give a folder of plain images the last detector's classes, as its categories."""
    if workspace.format != "images" or workspace.is_edited or not detectors:
        return workspace
    return with_categories(workspace, own_names(detectors[-1]))


def with_models(
    workspace: Workspace, detectors: Sequence[Detector], classes: str | None = None
) -> Workspace:
    """Return the dataset with a model; or with two checkpoints, the earlier one first."""
    workspace = with_classes(workspace, detectors)
    return attach(workspace, [JoinedModel.of(workspace, each, classes) for each in detectors])


def with_models_of(old: Workspace, new: Workspace) -> Workspace:
    """Join one workspace's models to a later version of its dataset."""
    if models := models_of(old):
        return with_models(new, [each.detector for each in models], models[-1].convention)
    return attach(new, [replace(each, job=Job()) for each in all_models_of(old)])


def limited_to(workspace: Workspace, query: Query) -> Workspace:
    """Spare the models the splits that a query leaves out. Their objects then count as dropped."""
    part = Query().replace({key: query[key] for key in ("split", "split!")})
    return attach(workspace, [replace(each, part=part) for each in models_of(workspace)])


def afresh(workspace: Workspace) -> Workspace:
    """Give the models the whole dataset again, and passes of their own, for a server."""
    return attach(
        workspace, [replace(own, part=Query(), job=Job()) for own in models_of(workspace)]
    )


def under_recipe(workspace: Workspace, recipe: Recipe) -> Workspace:
    """Make a recipe the models' own where they can take it, so that they predict at its size."""
    models = models_of(workspace)
    return attach(
        workspace, [own if own.refusal(recipe) else replace(own, recipe=recipe) for own in models]
    )


def with_outputs(workspace: Workspace, sample: Sample) -> Sample:
    """Give a training sample the model's outputs on it, or else the reason why it has none."""
    if not isinstance(model := model_under(workspace, sample.recipe), JoinedModel):
        return replace(sample, model_note=unused_note(workspace, sample.recipe))
    if not (reason := model.refusal(sample.recipe, sample.transform.padded_wh)):
        try:
            return replace(sample, outputs=model.sample_outputs(workspace, sample))
        except DatasetError as error:
            reason = str(error)
    return replace(sample, model_note=f"{model.name} is not used here. {reason}")


def _without_a_run(workspace: Workspace) -> list[AnyModel]:
    keys = {run.key for run in workspace.runs}
    return [model for model in all_models_of(workspace) if model.key not in keys]


def with_predictions(workspace: Workspace, progress: Progress = no_progress) -> Workspace:
    """Give the workspace a run for each of its models, after those that it has."""
    for model in _without_a_run(workspace):
        workspace = workspace.with_run(model.predictions(workspace, progress))
    return workspace


def with_finished_predictions(workspace: Workspace) -> Workspace:
    """Do as `with_predictions` does if the pass in the background is done, and never wait."""
    models = _without_a_run(workspace)
    if models and models[-1].job.result:
        for model in models:
            if run := model.job.result:
                workspace = workspace.with_run(replace(run, name=model.name))
    return workspace

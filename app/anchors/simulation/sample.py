"""One training sample of a simulation, made again from its name, and its assignment."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np

from ...core.index import Index
from ...core.splits import RowMask, Rows
from ...errors import NotFoundError, QueryError
from ...geometry.boxes import to_corners
from ...progress import Progress, no_progress
from ...workspace import Workspace
from ..assignment import assign_loaded
from ..augmentation import samples as fates
from ..augmentation.samples import Boxes, Layers, Values, box_around
from ..ground_truth import GroundTruth
from ..input_transform import InputTransform
from ..loader import Loaded, centred_on_canvas
from ..outputs import ModelOutputs
from ..recipe import Recipe
from ..result import AssignmentResult, Explanation, assign_item
from ..why.losses import describe_loss, describe_size
from .results import Schedule, run_of
from .runs import Batches, SimulatedRun

# What a box's fate is called. A target is then `matched`, or else has `no-anchor`.
LOSS_OF_FATE = {
    fates.CROPPED_OUT: "cropped-out",
    fates.TILED_OUT: "tiled-out",
    fates.SHRUNK: "shrunk",
    fates.TOO_THIN: "too-thin",
    fates.DROPPED: "dropped",
    fates.IGNORE_REGION: "dropped",
}
_NAME = re.compile(r"([1-9][0-9]{0,8})-([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?")


@dataclass(frozen=True)
class SampleName:
    """`3-120` is the 120th sample of the third epoch. All three numbers count from 1.

    A sample can hold an object more than once, and `3-120-2` then means its second box.
    """

    epoch: int
    place: int
    copy: int = 1

    @classmethod
    def parse(cls, text: str) -> "SampleName":
        if not (found := _NAME.fullmatch(text)):
            raise QueryError(
                f"training_sample is {text!r}. Give an epoch and a place in it, such as 3-120."
            )
        return cls(*map(int, found.groups("1")))

    def __str__(self) -> str:
        return f"{self.epoch}-{self.place}" + (f"-{self.copy}" if self.copy > 1 else "")


def only(batches: Batches, chosen: RowMask) -> Batches:
    """Return some of a chunk's samples."""
    sizes = batches.inputs_wh[:, chosen], batches.batches_wh[:, chosen]
    return Batches(batches.images[chosen], batches.samples.only(chosen), *sizes)


def copy_numbers(keys: Rows) -> list[int]:
    """Number the boxes that have the same key, from 1."""
    counters: defaultdict[int, Iterator[int]] = defaultdict(lambda: count(1))
    return [next(counters[key]) for key in keys.tolist()]


def whole_boxes(index: Index, boxes: Boxes, layers: Layers) -> Values:
    """Return (4, N) boxes where they would lie if nothing cut them. NaN means no valid box."""
    with np.errstate(all="ignore"):
        own = to_corners(index.boxes_xywh[boxes.objects].clip(-1e9, 1e9)).T
        return box_around(layers.matrices[..., boxes.layers], own)


@dataclass(frozen=True, eq=False)
class Sample:
    """A sample without its pixels, which `render.training_sample` draws.

    A box's `number` is its index among the sample's boxes, which include those that were lost.
    """

    index: Index
    recipe: Recipe
    name: SampleName
    transform: InputTransform  # its "image" is the sample, with the padding of its batch
    boxes: Boxes
    layers: Layers
    outlines: dict[int, Values]  # by number: a pasted object's (2, points) in its image's pixels
    outputs: ModelOutputs | None = None  # of a model, on its pixels
    model_note: str | None = None  # or why there are none

    @classmethod
    def of(
        cls, index: Index, run: SimulatedRun, name: SampleName, batches: Batches, row: int
    ) -> "Sample":
        """Take the sample in one row of a chunk."""
        own = only(batches, np.arange(len(batches.images)) == row)
        boxes, layers, polygons = own.samples.boxes, own.samples.layers, run.training_set.polygons
        batch_wh, size_wh, input_wh = (
            (int(w), int(h)) for (w,), (h,) in (own.batches_wh, own.samples.sizes_wh, own.inputs_wh)
        )
        transform = InputTransform(batch_wh, size_wh, input_wh, size_wh, (1, 1))
        if run.recipe.iou.pixels != "continuous":
            _mirror_whole_pixels(layers)
        outlines = {}
        for number in np.flatnonzero(layers.pasted[boxes.layers]).tolist():
            row = int(boxes.objects[number])
            corners = to_corners(index.boxes_xywh[[row]])[0, [[0, 2, 2, 0], [1, 1, 3, 3]]]
            outlines[number] = (
                polygons.of_object(row) if polygons and polygons.counts[row] else corners
            )
        return cls(index, run.recipe, name, transform, boxes, layers, outlines)

    @property
    def nbytes(self) -> int:
        return self.result.nbytes

    @cached_property
    def copies(self) -> list[int]:
        return copy_numbers(self.boxes.objects)

    @cached_property
    def losses(self) -> list[str | None]:
        """Why each box is no target, or None if it is one."""
        return [LOSS_OF_FATE.get(fate) for fate in self.boxes.fates.tolist()]

    @cached_property
    def object_ids(self) -> list[str]:
        ids: list[str] = self.index.objects["id"].take(self.boxes.objects).to_pylist()
        return ids

    @cached_property
    def boxes_xyxy(self) -> Values:
        """(N, 4) with exclusive far edges: a target as it is assigned, and a lost box uncut."""
        targets = self.result.assignment.to_image(self.boxes.xyxy.T)
        whole = whole_boxes(self.index, self.boxes, self.layers).T
        return np.where(self.boxes.kept[:, None], targets, whole)

    @cached_property
    def shown_shares(self) -> Values:
        """The share of each uncut box that the sample shows."""
        whole = whole_boxes(self.index, self.boxes, self.layers)
        with np.errstate(all="ignore"):
            drawn = box_around(self.layers.matrices, self.layers.windows)
            drawn = fates.intersection(drawn, self.layers.clips)[:, self.boxes.layers]
            return np.nan_to_num(
                fates.area_of(fates.intersection(whole, drawn)) / fates.area_of(whole)
            )

    @cached_property
    def scales(self) -> Values:
        """(2, layers): input pixels for each of an image's own, along its two axes."""
        windows = self.layers.windows
        x, y = (windows[:2] + windows[2:]) / 2
        with np.errstate(all="ignore"):
            xs, ys = fates.projected(
                self.layers.matrices, np.stack([x, x + 1, x]), np.stack([y, y, y + 1])
            )
            steps: Values = np.hypot(xs[1:] - xs[0], ys[1:] - ys[0])
        return np.nan_to_num(steps, nan=1, posinf=1)

    def number_of(self, row: int, copy: int) -> int | None:
        """Find one box of an object of the index."""
        numbers = np.flatnonzero(self.boxes.objects == row)
        return int(numbers[copy - 1]) if copy <= len(numbers) else None

    @cached_property
    def result(self) -> AssignmentResult:
        """The assignment. An object's second box has an ID such as `17 (2)`."""
        index, rows = self.index, self.boxes.objects
        xyxy = self.boxes.xyxy.T.astype(np.float32)
        xywh = np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]], dtype=np.float64)
        flags = index.crowd[rows], index.ignore[rows]
        categories = index.object_categories[rows]
        loaded = Loaded(
            gt=GroundTruth(self.transform.image_wh, xywh, xywh[:, 2:].prod(1), *flags, categories),
            transform=self.transform,
            boxes=xyxy,
            centred=centred_on_canvas(xyxy, np.array(self.transform.padded_wh * 2, np.float32)),
            reasons=np.array(self.losses, np.object_),
            skipped=None,
            fatal=False,
            ignore_regions=self.boxes.fates == fates.IGNORE_REGION,
        )
        pairs = zip(self.object_ids, self.copies, strict=True)
        ids = [own if copy == 1 else f"{own} ({copy})" for own, copy in pairs]
        names = [f"{index.category_names[c]} {i}" for c, i in zip(categories, ids, strict=True)]
        assignment = assign_loaded(loaded, self.recipe, self.outputs)
        return _SampleResult(assignment, ids, names, self, model_note=self.model_note)


@dataclass(frozen=True, eq=False, repr=False)
class _SampleResult(AssignmentResult):
    source: Sample

    def explain_number(
        self, number: int, fixes: bool, progress: Progress = no_progress
    ) -> Explanation:
        """There are no fixes, since another recipe would give another sample."""
        sample = self.source
        loss, box = sample.losses[number], sample.boxes_xyxy[number]
        if loss == "dropped":  # by the loader, and so just as from the plain image
            item = int(sample.index.object_items[sample.boxes.objects[number]])
            plain = assign_item(sample.index, item, sample.recipe)
            explained = plain.explain(sample.object_ids[number], fixes=False)
            return replace(explained, object=self.object_ids[number], warnings=[])
        scale_xy = sample.scales[:, sample.boxes.layers[number]]
        share = float(sample.shown_shares[number])
        size = describe_size(box, scale_xy, None if loss else share)
        if loss is None:
            return self._explained(number, size)
        text = f"{size} {describe_loss(loss, box, share, sample.recipe, sample.transform)}"
        return replace(self._explained(number), cause=None, text=text)


def _mirror_whole_pixels(layers: Layers) -> None:
    """Inclusive corners are mirrored about the last pixel, but pixels about the image's edge."""
    for axis in (0, 1):
        shifts = np.maximum(-layers.matrices[axis, axis], 0)
        layers.matrices[axis] += shifts * layers.matrices[2]
        layers.clips[axis::2] += shifts


def sample_named(
    workspace: Workspace,
    recipe: Recipe,
    schedule: Schedule,
    name: SampleName,
    progress: Progress = no_progress,
) -> Sample:
    """Return a sample of the whole dataset's simulation. Only its own chunk is augmented."""
    name = replace(name, copy=1)

    def make(progress: Progress) -> Sample:
        run = run_of(workspace, recipe, schedule, progress=progress)
        if name.epoch > run.epochs or name.place > len(run.training_set):
            raise NotFoundError(
                f"There is no training sample {name}. With this recipe and number of epochs, the "
                f"last is {run.epochs}-{len(run.training_set)}."
            )
        chunk = int(np.searchsorted(run.bounds, name.place)) - 1
        start, end = run.bounds[chunk : chunk + 2]
        batches = run.batches(name.epoch - 1, chunk, run.order(name.epoch - 1)[start:end])
        return Sample.of(workspace.index, run, name, batches, name.place - 1 - start)

    return workspace.cache.get(("training sample", recipe, schedule, name), make, progress)

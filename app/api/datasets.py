"""Opening and narrowing datasets, and reading them for training."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, SupportsIndex

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from ..anchors.attached import Models
from ..anchors.audit.analysis import Recipes, parse_sizes
from ..anchors.recipe import Recipe
from ..anchors.recipes import edit
from ..attributes.columns import Joined
from ..attributes.joining import tables_in, with_attributes
from ..core.fields import field_of
from ..core.index import Index
from ..core.kept_objects import objects_to_keep
from ..core.predictions import Predictions, Run
from ..core.query import Query
from ..core.selection import Selection, select
from ..core.source import Source
from ..edits.history import unused_edits_note, with_edits
from ..errors import DatasetError, QueryError, suggest
from ..evaluation.classifiers.joining import run_in_memory
from ..evaluation.results import with_results
from ..evaluation.results.store import with_listed
from ..formats.opening import open_dataset
from ..formats.tables.mapping import Columns
from ..loaders.arguments import LoaderError, pair, whole
from ..loaders.batches import Batches
from ..loaders.coco_records import Records
from ..loaders.collation import Detection
from ..loaders.detection import DetectionSamples, FeatureShape
from ..loaders.samples import Channels, ImageSamples
from ..loaders.scaling import Scale, as_scaling
from ..progress import no_progress
from ..similarity.sources import with_embeddings
from ..workspace import Workspace
from . import pickling
from .naming import check_name, renamed
from .recipes import PathLike, as_recipe

pickling.register()

Sizes = str | int | Iterable[int]
Results = PathLike | list[dict[str, Any]] | ArrayLike
Sample = tuple[NDArray[Any], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """An opened dataset, or the part of one that `where` selected.

    It can be indexed and pickled, so a PyTorch `DataLoader` takes it as it is. See `samples`.
    """

    selection: Selection

    @property
    def workspace(self) -> Workspace:
        return self.selection.workspace

    @property
    def index(self) -> Index:
        return self.selection.index

    @property
    def source(self) -> Source:
        return self.workspace.source

    @property
    def predictions(self) -> Predictions | None:
        """Those that `open` was given; or else its model's, which is then run on every image."""
        if self.workspace.predictions or not (models := self.workspace.attached(Models)):
            return self.workspace.predictions
        return models.model.predictions(self.workspace, no_progress)

    @property
    def runs(self) -> dict[str, Run]:
        """The runs that `open` was given, by name."""
        return {run.name: run for run in self.workspace.runs}

    def with_run(self, name: str, baseline: str | None = None) -> Self:
        """Return the dataset under another of its runs. Any filter is applied again.

        Args:
            baseline: The run to compare it with. By default that is the first.
        """
        runs = self.runs
        for each in name, baseline:
            if each is not None and each not in runs:
                raise QueryError(f"There is no run named {each!r}. {suggest(each, list(runs))}")
        workspace = self.workspace.showing(runs[name], runs[baseline or next(iter(runs))])
        earlier = self.selection
        return replace(self, selection=select(workspace, earlier.query, within=earlier.within))

    @property
    def name(self) -> str:
        """The dataset's name in links."""
        return self.workspace.name

    @property
    def format(self) -> str:
        """The source's format, such as `coco`, `yolo` or `cifar10`."""
        return self.workspace.format

    @property
    def items(self) -> pa.Table:
        """One row per selected image."""
        return self.selection.item_table

    @property
    def objects(self) -> pa.Table:
        """One row per object; after `where`, only those that match."""
        return self.selection.object_table

    @property
    def categories(self) -> pa.Table:
        """One row per category of the whole dataset."""
        return self.index.categories

    @property
    def findings(self) -> pa.Table:
        """The problems met in reading the whole dataset, errors first."""
        return self.index.findings

    def __len__(self) -> int:
        return len(self.selection.items)

    def __repr__(self) -> str:
        counts = f"{len(self):,} images, {len(self.selection.objects):,} objects"
        return f"<Dataset {self.name!r}: {self.format}, {counts}>"

    def where(
        self,
        query: str | Query,
        recipe: object = None,
        *,
        versus: object = None,
        sweep: Sizes | None = None,
    ) -> Self:
        """Return the dataset narrowed or sorted, as in `where("category=dog&size=small")`.

        Args:
            query: Conditions joined by `&`, as in the explorer's URL. Conditions on objects hold
                on the same object, and the result's `objects` are only those that match.
            recipe: For the filters about anchors, such as `verdict=unreachable`.
            versus: The other recipe, for `was` and `change`.
            sweep: The input's short sides, for `varies`.

        Several calls select what one query with all their conditions would. `recipe`, `versus` and
        `sweep` stay as an earlier call had them, unless they are given.
        """
        query = Query.parse(query) if isinstance(query, str) else query
        earlier = self.selection
        workspace = under(self, recipe, versus, sweep).workspace
        if workspace.attached(Models):
            from ..models.joining import limited_to

            workspace = limited_to(workspace, earlier.query & query)
        before, within = earlier.query, earlier.within
        if before.needs_recipe and Recipes.of(workspace) != Recipes.of(earlier.workspace):
            # The earlier conditions about anchors were meant for the earlier recipes.
            before, within = before.without_fields(lambda own: own.needs_recipe), earlier
        return replace(self, selection=select(workspace, before & query, within=within))

    def column(self, name: str) -> pa.Array:
        """Return the values of a field, such as `attr.weather`.

        There is one for each of `items`, or for each of `objects` if the field describes objects.
        """
        of_objects = field_of(self.selection.context, name).level != "image"
        return self.selection.columns([name], of_objects)[name]

    def image(self, item_id: str | int) -> NDArray[np.uint8]:
        """Return an image's pixels: (H, W, 3) RGB, or (H, W) for MNIST."""
        return np.array(self.workspace.pixel_source.load(self.index.item_row(item_id)).image)

    def mask(self, object_id: str | int) -> NDArray[np.bool_]:
        """Return an object's mask, (H, W), as pycocotools decodes it; empty if it has only a box.

        Raises:
            DatasetError: The object has a mask, but no part of it is valid.
        """
        row = self.index.object_row(object_id)
        reading = self.index.read_mask(row)
        if reading.mask:
            return reading.mask.decode()
        if reading.problems:
            raise self._unreadable(object_id, reading.problems)
        width, height = self.index.size_wh(int(self.index.object_items[row]))
        return np.zeros((height, width), np.bool_)

    def keypoints(self, object_id: str | int) -> NDArray[np.float64]:
        """Return (K, 3): x, y and visibility for each point that the object's category names.

        Visibility is 0 for unlabelled, 1 for hidden and 2 for visible. An object without
        keypoints has only unlabelled ones.

        Raises:
            DatasetError: The object has keypoints, but they are not valid.
        """
        row = self.index.object_row(object_id)
        reading = self.index.read_keypoints(row)
        if reading.points is not None:
            return reading.points
        if reading.problems:
            raise self._unreadable(object_id, reading.problems)
        return np.zeros((len(self.index.keypoint_names[self.index.object_categories[row]]), 3))

    def _unreadable(self, object_id: str | int, problems: tuple[str, ...]) -> DatasetError:
        return DatasetError(f"{self.name}: object {object_id}: {' '.join(problems)}")

    @cached_property
    def records(self) -> Records:
        """COCO's own records, and look-ups by category and image."""
        return Records(self.selection)

    def samples(
        self,
        *,
        scale: Scale = "uint8",
        channels: Channels = None,
        resize: tuple[int, int] | None = None,
        pad: bool = True,
        all_objects: bool = False,
        only_matching: bool = False,
    ) -> ImageSamples:
        """Return a sequence of (image, label), or of (image, `Target`) where there are objects.

        Args:
            scale: "unit" is x/255, "centred" is x/255 − 0.5, and "cifar" is standardised with
                CIFAR-10's means and deviations. All but "uint8" give float32.
            channels: By default an image is (3, H, W), or (H, W) if it is grey. "first" and
                "last" give grey ones an axis too.
            resize: A height and width to stretch every image to.
            pad: Give a `DataLoader` the samples of each batch at one size, so that it can stack
                them. Turn it off for a `collate_fn` of your own.
            all_objects: Keep every object of the selected images. By default a sample has every
                object of the categories that the filter names, or of all if it names none.
            only_matching: Keep only those that match. A model learns the others as background.
        """
        size_hw = None if resize is None else pair(resize, "resize")
        return ImageSamples(
            selection=self.selection,
            scaling=as_scaling(scale),
            channels=channels,
            resize_hw=size_hw,
            pad=pad,
            keep=objects_to_keep(all_objects, only_matching),
        )

    def batches(
        self,
        size: int,
        shuffle: bool = True,
        *,
        seed: int = 0,
        draw: bool = False,
        limit: int | None = None,
        endless: bool = False,
        scale: Scale = "uint8",
        channels: Channels = None,
        resize: tuple[int, int] | None = None,
    ) -> Batches[tuple[NDArray[Any], NDArray[np.int64]]]:
        """Yield batches of (images, labels), for a dataset with one label per image.

        Args:
            size: The images in a batch.
            shuffle: Shuffle anew in each epoch. Otherwise the order is the dataset's.
            seed: Decides the shuffling and the drawing.
            draw: Draw each image at random, with replacement, whatever `shuffle` says.
            limit: Use only this many images: the dataset's first.
            endless: Keep every batch full by running on into the next epoch, and never stop.
            scale, channels, resize: As for `samples`.
        """
        if self.index.has_objects:
            raise LoaderError(
                f"{self.name} has objects, not one label per image. Use detection_batches, "
                "or give the dataset to a DataLoader."
            )
        samples = self.samples(scale=scale, channels=channels, resize=resize)
        return Batches(samples, size, shuffle, seed, draw, limit, endless)

    def detection_batches(
        self,
        size: int = 1,
        shuffle: bool = True,
        *,
        seed: int = 0,
        draw: bool = False,
        limit: int | None = None,
        endless: bool = False,
        scale: Scale = "uint8",
        recipe: object = "fei-cocoapi",
        short: int | None = None,
        long: int | None = None,
        feature_shape: FeatureShape | None = None,
        keep_empty: bool = False,
        all_objects: bool = False,
        only_matching: bool = False,
    ) -> Batches[Detection]:
        """Yield batches of resized images with their anchors' labels, targets and weights.

        Args:
            size, shuffle, draw, limit, endless, scale: As for `batches`.
            seed: Decides the order, and the sample of anchors too.
            recipe: Any recipe that has one level of anchors.
            short: The input's short side, in place of the recipe's.
            long: The cap on the input's long side, in place of the recipe's.
            feature_shape: The grid's rows and columns, or a function that gives them for an
                input's height and width.
            keep_empty: Keep the images that the recipe skips, such as those with no box.
            all_objects, only_matching: As for `samples`.
        """
        sides = {"short": short, "long": long}
        changes = {
            f"resize.{name}": whole(side, name) for name, side in sides.items() if side is not None
        }
        samples = DetectionSamples(
            selection=self.selection,
            scaling=as_scaling(scale),
            recipe=edit(as_recipe(recipe), changes),
            seed=seed,
            feature_shape=feature_shape,
            keep_empty=keep_empty,
            keep=objects_to_keep(all_objects, only_matching),
        )
        return Batches(samples, size, shuffle, seed, draw, limit, endless)

    @cached_property
    def _samples(self) -> ImageSamples:
        return self.samples()

    def __getitem__(self, place: SupportsIndex) -> Sample:
        return self._samples[place]

    def __getitems__(self, places: Sequence[SupportsIndex]) -> list[Sample]:
        return self._samples.__getitems__(places)

    def __iter__(self) -> Iterator[Sample]:
        return iter(self._samples)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self.selection,)  # without what is cached


def under(
    data: Dataset, recipe: object, versus: object = None, sweep: Sizes | None = None
) -> Selection:
    """Return the dataset's rows under the recipes that `where` last had, or those given here."""
    if recipe is None and versus is None and sweep is None:
        return data.selection
    earlier = Recipes.of(data.workspace)
    if isinstance(sweep, Iterable) and not isinstance(sweep, str):
        sweep = ",".join(map(str, sweep))
    recipes = Recipes(
        earlier.recipe if recipe is None else as_recipe(recipe),
        earlier.versus if versus is None else as_recipe(versus),
        earlier.sizes if sweep is None else parse_sizes(str(sweep)),
    )
    return data.selection.attach(recipes)


def recipe_of(data: Dataset, recipe: object) -> Recipe:
    """Return the given recipe, or else the one that `where` had, or else the default preset."""
    return Recipes.of(under(data, recipe).workspace).recipe


def open(
    path: PathLike,
    images: PathLike | None = None,
    *,
    columns: Columns | None = None,
    name: str | None = None,
    predictions: Results | Mapping[str, Results] | None = None,
    classes: str | None = None,
    attributes: object = None,
    model: object = None,
    embeddings: object = None,
    edited: bool = False,
    scheduler: str | None = None,
) -> Dataset:
    """Open a dataset's folder or one of its files. Annotations open without their images too.

    The format is recognised from the files, which are never changed. Each of the three paths may
    be a URL, such as "s3://bucket/coco".

    Args:
        path: A folder or a file, or the name of a dataset that `get` has downloaded.
        images: The images' folder, where it is not beside the annotations.
        columns: How to read a table of labels, where its headings do not say, such as
            "class=breed,format=xywh" or {"image": "photo", "box": ["x", "y", "w", "h"]}.
        name: The dataset's name in links, which its flags are saved under. By default it is its
            folder's.
        predictions: A model's results: a JSON file, a folder of YOLO's text files, a run's folder,
            or COCO's list in memory. A classifier's are a .npy, .npz, CSV or Parquet file, or an
            array, a tensor or a table. There is a warning if any are left out. A dict names
            several runs: the last is shown, and is compared with the first.
        classes: How the results or the model number their classes, such as "ids", "from-0" or
            "from-1". By default the evidence decides.
        attributes: Your own fields, which become `attr.NAME`: the path of a CSV, Parquet or .npy
            file, an Arrow or pandas table, a dict of columns, or a list of these. A column named
            `file_name`, `image_id` or `object_id` says what each row is about. Without one, give
            a value for each of `items` or of `objects`; a bare array becomes `attr.value`.
        model: The path of an ONNX file, a function, or what `anchorscope.model` gives; or a list
            of two checkpoints to compare, the earlier first. Its outputs choose the positives, and
            give the predictions. It is run when a result is asked for. A classifier is run at once.
        embeddings: For the map and for neighbours: an array with a row for each of `items` or of
            `objects`, the path of a .npy or .npz file, "dinov2-small", which is then downloaded,
            or a list of these. By default a built-in descriptor is used.
        edited: Apply the dataset's edits. Everything else that is given here is about the source.
        scheduler: The address of a Dask scheduler, whose workers then run the model, make the
            embeddings and check the images.

    Raises:
        DatasetError: The path is no dataset, or is damaged as a whole.
    """
    check_name(name)
    opened = renamed(open_dataset(path, images, columns=columns), name)
    opened = replace(opened, scheduler=scheduler)
    named: Mapping[Any, Any] = (
        predictions if isinstance(predictions, Mapping) else {None: predictions}
    )
    for run_name, results in named.items() if predictions is not None else ():
        run_name = None if run_name is None else str(run_name)
        if not (opened.index.has_objects or isinstance(results, str | os.PathLike)):
            run_name = run_name or "predictions"
            opened = opened.with_run(run_in_memory(results, opened.index, run_name, classes))
        elif isinstance(results, list):
            opened = with_listed(opened, results, classes, run_name)
        else:
            opened = with_results(opened, results, classes=classes, name=run_name)
    sources: list[Any] = list(model) if isinstance(model, list | tuple) else [model]
    if model is not None and not opened.index.has_objects:
        from ..models.classifiers.running import with_classifiers

        opened = with_classifiers(opened, sources, classes)
    for run in opened.runs:
        for finding in run.findings:
            if finding.severity == "error":  # otherwise a low score would be blamed on the model
                of_run = f"{run.name}: " if len(opened.runs) > 1 else ""
                warnings.warn(of_run + finding.message, stacklevel=2)
    if attributes is not None:
        opened = with_attributes(opened, tables_in(attributes))
    for notice in joined.notices if (joined := opened.attached(Joined)) else ():
        warnings.warn(notice, stacklevel=2)
    opened = with_embeddings(opened, embeddings)
    if model is not None and opened.index.has_objects:
        from ..models.joining import models_of, with_models, with_predictions
        from .models import model as load

        opened = with_models(opened, list(map(load, sources)), classes)
        for each in models_of(opened):
            for note in each.notes:
                warnings.warn(f"{each.name}: {note}", stacklevel=2)
        if opened.runs:  # the model's run is compared with them, so it cannot wait
            opened = with_predictions(opened)
    if not edited and (unused := unused_edits_note(opened, "edited=True")):
        warnings.warn(unused, stacklevel=2)
    return Dataset(select(with_edits(opened) if edited else opened))

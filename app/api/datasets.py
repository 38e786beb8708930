"""Opening and narrowing datasets, and reading them for training."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ..anchors.audit.analysis import AnchorAnalysis
from ..anchors.audit.sweep import parse_sizes
from ..anchors.recipes import DEFAULT_PRESET, edit
from ..dataset import dataset
from ..dataset.kept_objects import objects_to_keep
from ..dataset.query import Query
from ..errors import QueryError
from ..formats.opening import open_dataset
from ..formats.results import with_results
from ..formats.results.store import with_listed
from ..loaders.arguments import LoaderError, pair, whole
from ..loaders.batches import Batches
from ..loaders.collation import Detection
from ..loaders.detection import DetectionSamples, FeatureShape
from ..loaders.records import Records
from ..loaders.samples import Channels, ImageSamples
from ..loaders.scaling import Scale, as_scaling
from .joining import joined
from .naming import check_name, renamed
from .pickling import Reference
from .recipes import PathLike, as_recipe

Sizes = str | int | Iterable[int]
Sample = tuple[NDArray[Any], Any]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(dataset.Dataset):
    """An opened dataset, or the part of one that `where` selected.

    It can be indexed and pickled, so a PyTorch `DataLoader` takes it as it is. See `samples`.
    """

    filters: tuple[Query, ...] = ()  # as each `where` was given them
    has_recipe: bool = False  # whether a `where` was given one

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

        `recipe`, `versus` and `sweep` stay as an earlier `where` had them, unless they are given.
        So do the query's `score`, `iou` and `overlap`.
        """
        query = Query.parse(query) if isinstance(query, str) else query
        earlier = self.selection.query
        query = query.matching_as(earlier)
        if any(each.outcomes for each in self.filters) and query.matching != earlier.matching:
            raise QueryError(
                "score, iou and overlap decide the outcomes. Give them before outcome, or with it."
            )
        analysis = analysis_of(self, recipe, versus, sweep)
        narrowed = super().where(analysis.joined_to(joined(query, self)))
        has_recipe = self.has_recipe or recipe is not None
        return replace(narrowed, filters=(*self.filters, query.plain), has_recipe=has_recipe)

    @cached_property
    def records(self) -> Records:
        """COCO's own records, and look-ups by category and image."""
        return Records(self, self.filters)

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
            data=self,
            scaling=as_scaling(scale),
            channels=channels,
            resize_hw=size_hw,
            pad=pad,
            keep=objects_to_keep(all_objects, only_matching),
            filters=self.filters,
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
            data=self,
            scaling=as_scaling(scale),
            recipe=edit(as_recipe(recipe), changes),
            seed=seed,
            feature_shape=feature_shape,
            keep_empty=keep_empty,
            keep=objects_to_keep(all_objects, only_matching),
            filters=self.filters,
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
        return _unpickled, (Reference.to(self), self.filters, self.has_recipe)


def _unpickled(reference: Reference, filters: tuple[Query, ...], has_recipe: bool) -> Dataset:
    return replace(_public(reference.follow()), filters=filters, has_recipe=has_recipe)


def _public(opened: dataset.Dataset) -> Dataset:
    return Dataset(*(getattr(opened, field.name) for field in fields(opened)))


def analysis_of(
    data: dataset.Dataset, recipe: object, versus: object = None, sweep: Sizes | None = None
) -> AnchorAnalysis:
    """Return the analysis that `where` last had, or the default one, with what is given changed."""
    earlier = data.selection.query.analysis
    if not isinstance(earlier, AnchorAnalysis):
        earlier = AnchorAnalysis(data.index, as_recipe(DEFAULT_PRESET))
    if isinstance(sweep, Iterable) and not isinstance(sweep, str):
        sweep = ",".join(map(str, sweep))
    return AnchorAnalysis(
        data.index,
        earlier.recipe if recipe is None else as_recipe(recipe),
        earlier.versus if versus is None else as_recipe(versus),
        earlier.sizes if sweep is None else parse_sizes(str(sweep)),
    )


def open(
    path: PathLike,
    images: PathLike | None = None,
    *,
    name: str | None = None,
    predictions: PathLike | list[dict[str, Any]] | None = None,
    classes: str | None = None,
) -> Dataset:
    """Open a dataset's folder or one of its files. Annotations open without their images too.

    The format is recognised from the files, which are never changed. Each of the three paths may
    be a URL, such as "s3://bucket/coco".

    Args:
        path: A folder or a file, or the name of a dataset that `get` has downloaded.
        images: The images' folder, where it is not beside the annotations.
        name: The dataset's name in links, which its flags are saved under. By default it is its
            folder's.
        predictions: A model's results: a JSON file, a folder of YOLO's text files, a run's folder,
            or COCO's list in memory. There is a warning if any are left out.
        classes: How the results number their classes, such as "ids", "from-0" or "from-1". By
            default the evidence decides.

    Raises:
        DatasetError: The path is no dataset, or is damaged as a whole.
    """
    check_name(name)
    opened = renamed(open_dataset(path, images), name)
    if isinstance(predictions, list):
        opened = with_listed(opened, predictions, classes)
    elif predictions is not None:
        opened = with_results(opened, predictions, classes=classes)
    for finding in opened.predictions.findings if opened.predictions else ():
        if finding.severity == "error":  # otherwise a low score would be blamed on the model
            warnings.warn(finding.message, stacklevel=2)
    return _public(opened)

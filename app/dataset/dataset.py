"""An index with its images and a selection. `api.datasets` adds what needs the later layers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import DatasetError
from .index import Index
from .pixel_source import PixelSource
from .predictions import Predictions
from .query import Query
from .selection import Selection, select
from .source import Source


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """An opened dataset, or the part of one that `where` selected."""

    name: str
    source: Source
    index: Index
    pixel_source: PixelSource
    selection: Selection
    synthetic: bool = False  # drawn by the demo
    predictions: Predictions | None = None
    scheduler: str | None = None  # of the Dask cluster that does the pass over its images
    # Whether that pass also makes thumbnails. None means only if it reaches past this machine.
    leaves_thumbnails: bool | None = None
    given_name: str | None = None  # from `--name`. Saved work is then kept under it
    # Where a server has several datasets of its name: `train`, `train-2`, in the order given.
    numbered_name: str | None = None

    @classmethod
    def whole(cls, source: Source, index: Index) -> "Dataset":
        """Make a dataset with every image selected."""
        return cls(source.name, source, index, PixelSource(index, source), select(index, Query()))

    def __len__(self) -> int:
        return len(self.selection.items)

    def __repr__(self) -> str:
        counts = f"{len(self):,} images, {len(self.selection.objects):,} objects"
        return f"<Dataset {self.name!r}: {self.format}, {counts}>"

    @property
    def version(self) -> str:
        """A text that changes with the dataset's files, and with its results file."""
        results = self.predictions
        return results.version if results and not results.is_dropped else self.index.version

    @property
    def format(self) -> str:
        """The source's format, such as `coco`, `yolo` or `cifar10`."""
        return self.source.format

    @cached_property
    def items(self) -> pa.Table:
        """One row per selected image."""
        whole = self.selection.query.sort == "order" and self.selection.item_flags.all()
        return self.index.items if whole else self.index.items.take(self.selection.items)

    @cached_property
    def objects(self) -> pa.Table:
        """One row per object; after `where`, only those that match."""
        whole = self.selection.query.sort == "order" and self.selection.object_flags.all()
        return self.index.objects if whole else self.index.objects.take(self.selection.objects)

    @property
    def categories(self) -> pa.Table:
        """One row per category of the whole dataset."""
        return self.index.categories

    @property
    def findings(self) -> pa.Table:
        """The problems met in reading the whole dataset, errors first."""
        return self.index.findings

    def where(self, query: str | Query) -> Self:
        """Narrow or sort the dataset, as in `where("category=dog&size=small")`."""
        if isinstance(query, str):
            query = Query.parse(query)
        if query.sort == "order":
            query = replace(query, sort=self.selection.query.sort, seed=self.selection.query.seed)
        return replace(self, selection=select(self.index, query, within=self.selection))

    def image(self, item_id: str | int) -> NDArray[np.uint8]:
        """Return an image's pixels: (H, W, 3) RGB, or (H, W) for MNIST."""
        return np.array(self.pixel_source.load(self.index.item_row(item_id)).image)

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

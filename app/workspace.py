"""One opened dataset: its index, what is attached to it, and its cache."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from .core.index import Index
from .core.pixel_source import PixelSource
from .core.predictions import Predictions
from .core.source import Source
from .storage.memory import MemoryCache

T = TypeVar("T")


@dataclass(frozen=True, eq=False, repr=False)
class Workspace:
    """What the server, the commands and Python all work on. `core.selection.select` queries it.

    It never changes. Attaching something gives another workspace, which shares the cache.
    """

    name: str
    source: Source
    index: Index
    pixel_source: PixelSource
    predictions: Predictions | None = None
    attachments: tuple[Hashable, ...] = ()  # of features, one of a type: the recipes, for example
    cache: MemoryCache = field(default_factory=MemoryCache)
    synthetic: bool = False  # drawn by the demo
    scheduler: str | None = None  # of the Dask cluster that does the pass over its images
    # Whether that pass also makes thumbnails. None means only if it reaches past this machine.
    leaves_thumbnails: bool | None = None
    given_name: str | None = None  # from `--name`. Saved work is then kept under it
    # Where a server has several datasets of its name: `train`, `train-2`, in the order given.
    numbered_name: str | None = None

    @classmethod
    def of(cls, source: Source, index: Index) -> Self:
        return cls(source.name, source, index, PixelSource(index, source))

    @property
    def format(self) -> str:
        """The source's format, such as `coco`, `yolo` or `cifar10`."""
        return self.source.format

    @property
    def version(self) -> str:
        """A text that changes with the dataset's files, its results and its joined tables."""
        results = self.predictions
        may_change = results and not (results.is_dropped or results.from_model)
        own = results.version if results and may_change else self.index.version
        attached = (getattr(each, "version", "") for each in self.attachments)
        return "-".join([own, *filter(None, attached)])

    @property
    def key(self) -> Hashable:
        """What tells this workspace from the others that share its cache."""
        names = self.name, self.given_name, self.numbered_name
        return (
            names,
            self.scheduler,
            self.predictions and self.predictions.version,
            self.attachments,
        )

    def attach(self, attachment: Hashable) -> Self:
        """Return the workspace with an attachment, in place of any other of its type."""
        others = (each for each in self.attachments if type(each) is not type(attachment))
        return replace(self, attachments=(*others, attachment))

    def attached(self, kind: type[T]) -> T | None:
        """Return the attachment of a type, if there is one."""
        return next((each for each in self.attachments if isinstance(each, kind)), None)

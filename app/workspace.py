"""One opened dataset: its index, what is attached to it, and its cache."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from .core.index import Index
from .core.pixel_source import PixelSource
from .core.predictions import Predictions, Run
from .core.source import Source
from .storage.cache import digest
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
    runs: tuple[Run, ...] = ()  # in the order given. No two have one name or one key
    run: Run | None = None  # the one that is shown and filtered by
    baseline: Run | None = None  # the one that `run` is compared with
    attachments: tuple[Hashable, ...] = ()  # one of each type, such as `Recipes` or `Models`
    cache: MemoryCache = field(default_factory=MemoryCache)
    synthetic: bool = False  # drawn by the demo
    scheduler: str | None = None  # of the Dask cluster that does the pass over its images
    # Whether that pass also makes thumbnails. None means only if it reaches past this machine.
    leaves_thumbnails: bool | None = None
    given_name: str | None = None  # from `--name`. Saved work is then kept under it
    # Where a server has several datasets of its name: `train`, `train-2`, in the order given.
    numbered_name: str | None = None
    original: "Workspace | None" = None  # the same without its edits, if `edits` has applied any

    @classmethod
    def of(cls, source: Source, index: Index) -> Self:
        return cls(source.name, source, index, PixelSource(index, source))

    @property
    def is_edited(self) -> bool:
        """Whether it differs from its source's files, which then cannot stand for it."""
        return self.original is not None

    @property
    def unedited(self) -> "Workspace":
        """The source as it is. Files about a dataset, such as results, are joined to this."""
        return self.original or self

    @property
    def format(self) -> str:
        """The source's format, such as `coco`, `yolo` or `cifar10`."""
        return self.source.format

    @property
    def predictions(self) -> Predictions | None:
        """The run that is shown, if it is a detector's."""
        return self.run if isinstance(self.run, Predictions) else None

    @property
    def version(self) -> str:
        """A text that changes with the dataset's files, its runs and its joined tables."""
        if self.original:  # a page keeps to one version of the files, but follows the edits
            return self.original.version
        own = [run.version for run in self.runs if run.may_change] or [self.index.version]
        attached = (getattr(each, "version", "") for each in self.attachments)
        return "-".join([*own, *filter(None, attached)])

    @property
    def key(self) -> Hashable:
        """What tells this workspace from the others that share its cache."""
        names = self.name, self.given_name, self.numbered_name
        runs = tuple(run and (run.name, run.version) for run in (self.run, self.baseline))
        return names, self.scheduler, runs, self.attachments

    def with_run(self, run: Run) -> Self:
        """Return the workspace with one more run, which is shown, and compared with the first."""
        if self.original and not run.index.origin:
            run = run.after_edits(self.index)
        name, taken = run.name, {each.name for each in self.runs}
        for number in range(2, len(taken) + 2):
            if run.name in taken:
                run = replace(run, name=f"{name} ({number})")
        if any(each.key == run.key for each in self.runs):
            run = replace(run, key=digest(run.key, run.name)[:12])
        baseline = next((each for each in self.runs if run.is_comparable(each)), None)
        return replace(self, runs=(*self.runs, run)).showing(run, baseline)

    def showing(self, run: Run | None, baseline: Run | None = None) -> Self:
        """Return the workspace that shows another of its runs."""
        return replace(self, run=run, baseline=None if baseline is run else baseline)

    def without_runs(self) -> Self:
        return replace(self, runs=()).showing(None)

    def attach(self, attachment: Hashable) -> Self:
        """Return the workspace with an attachment, in place of any other of its type."""
        others = (each for each in self.attachments if type(each) is not type(attachment))
        return replace(self, attachments=(*others, attachment))

    def attached(self, kind: type[T]) -> T | None:
        """Return the attachment of a type, if there is one."""
        return next((each for each in self.attachments if isinstance(each, kind)), None)

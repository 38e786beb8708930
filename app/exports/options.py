"""What an export is asked for, and what it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast, get_args
from urllib.parse import unquote

from ..core.index import Index
from ..core.kept_objects import Keep
from ..core.query import Mode, Query
from ..errors import QueryError, suggest
from ..evaluation.fields import MATCHING_KEYS
from ..render.overlay import Layer
from .files import Member, Writer

FORMATS = ("coco", "yolo", "voc", "folders")  # each is a module of `convert`
TASKS = ("detect", "segment", "pose", "obb")  # as Ultralytics names them


@dataclass(frozen=True, kw_only=True)
class Options:
    """What an export is asked for. None leaves a choice to the kind of export."""

    audited: bool = False  # tables and captions say what the audit found
    view: str = ""  # the query of the URL at which an HTML file opens
    mode: str | None = None  # a row or a cell for each of the "images", or of the "objects"
    layers: Sequence[Layer] | None = None
    item_id: str | None = None
    object_id: str | None = None
    scale: float | None = None
    limit: int | None = None
    tiled: Literal[True] | None = None  # a subset is cut into the recipe's tiles
    format: str | None = None  # of a subset: one of `FORMATS`, in place of the source's own
    task: str | None = None  # of YOLO
    val: float | None = None  # the share of a subset's images that a new split gives to val
    seed: int | None = None  # of that split
    link: Literal[True] | None = None  # a folder's images are links
    dry_run: bool = False  # nothing is written
    keep: Keep = "categories"  # a table or an image has those that match, unless this is "all"
    report_size: Callable[[int], object] | None = None  # is told an HTML file's estimated bytes
    report_note: Callable[[str], object] = lambda note: (
        None
    )  # is told each, if it can be, before writing

    def __post_init__(self) -> None:
        for name, known in ("mode", get_args(Mode)), ("format", FORMATS), ("task", TASKS):
            if (value := getattr(self, name)) not in (None, *known):
                raise QueryError(f"{value!r} is not a {name}. {suggest(str(value), known)}")
        if self.val is not None and not 0 < self.val < 1:
            raise QueryError(f"val is {self.val}. Give a share between 0 and 1, such as 0.2.")
        if self.seed is not None and (self.val is None or self.seed < 0):
            raise QueryError("The seed chooses the images for val. Give val, and a seed from 0 up.")

    def subject(self, index: Index) -> tuple[int, int | None]:
        """Return the rows of the image and of any object that `item_id` or `object_id` names."""
        item = None if self.item_id is None else index.item_row(self.item_id)
        if self.object_id is None:
            return cast(int, item), None
        row = index.object_row(self.object_id, item)
        return int(index.object_items[row]), row


class Export(NamedTuple):
    """An export that is checked and ready to write."""

    writers: Mapping[str, Writer]  # one file named "", or a file for each split
    notes: Sequence[str]  # what is left out or changed
    members: Mapping[str, Member] = {}  # the files of a zip, which may be a folder instead


def filter_text(query: Query) -> str:
    """Write a query for a reader. How predictions are matched is left out unless it selects."""
    shown = query if query.outcomes is not None else query.without(*MATCHING_KEYS)
    return unquote(str(shown))

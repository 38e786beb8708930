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
from .files import Writer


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
    keep: Keep = "categories"  # a table or an image has those that match, unless this is "all"
    report_size: Callable[[int], object] | None = None  # is told an HTML file's estimated bytes

    def __post_init__(self) -> None:
        if self.mode not in (None, *get_args(Mode)):
            choices = suggest(str(self.mode), get_args(Mode))
            raise QueryError(f"{self.mode!r} is not a mode. {choices}")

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


def filter_text(query: Query) -> str:
    """Write a query for a reader. How predictions are matched is left out unless it selects."""
    shown = query if query.outcomes is not None else query.without(*MATCHING_KEYS)
    return unquote(str(shown))

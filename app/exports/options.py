"""What an export is asked for, and what it gives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast, get_args
from urllib.parse import unquote

from ..core.kept_objects import Keep, objects_to_keep
from ..core.query import Mode, Query
from ..errors import QueryError, suggest
from ..evaluation.fields import MATCHING_KEYS
from ..render.overlay import Layer, parse_layers
from .files import Writer


@dataclass(frozen=True)
class Options:
    """What an export is asked for. None leaves a choice to the kind of export."""

    audited: bool = False  # tables and captions say what the audit found
    view: str = ""  # the query of the URL at which an HTML file opens
    mode: Mode | None = None  # a row or a cell for each image, or for each object
    layers: Sequence[Layer] | None = None
    item_id: str | None = None
    object_id: str | None = None
    scale: float | None = None
    limit: int | None = None
    keep: Keep = "categories"  # a table or an image has those that match, unless this is "all"
    report_size: Callable[[int], object] | None = None  # is told an HTML file's estimated bytes

    @classmethod
    def read(
        cls,
        *,
        all_objects: bool = False,
        only_matching: bool = False,
        mode: str | None = None,
        layers: str | Iterable[str] | None = None,
        **others: Any,
    ) -> "Options":
        """Read the options as the command, the route and `anchorscope.export` all take them."""
        if mode not in (None, *get_args(Mode)):
            raise QueryError(f"{mode!r} is not a mode. {suggest(str(mode), get_args(Mode))}")
        if layers is not None and not isinstance(layers, str):
            layers = ",".join(layers)
        return cls(
            keep=objects_to_keep(all_objects, only_matching),
            mode=cast(Mode | None, mode),
            layers=None if layers is None else parse_layers(layers),
            **others,
        )


@dataclass(frozen=True)
class Export:
    """An export that is checked and ready to write."""

    writers: Mapping[str, Writer]  # one file named "", or a file for each split
    notes: Sequence[str] = ()  # what is left out or changed


def filter_text(query: Query) -> str:
    """Write a query for a reader. How predictions are matched is left out unless it selects."""
    shown = query if query.outcomes is not None else query.without(*MATCHING_KEYS)
    return unquote(str(shown))

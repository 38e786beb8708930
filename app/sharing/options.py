"""What an export is asked for, and what it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast, get_args

from ..anchors.audit.analysis import AnchorAnalysis
from ..dataset.dataset import Dataset
from ..dataset.kept_objects import Keep
from ..dataset.predictions import FALSE_POSITIVES
from ..dataset.query import Mode, Query
from ..errors import QueryError, suggest
from ..render.overlay import Layer
from .files import Writer


@dataclass(frozen=True)
class Options:
    """What an export is asked for. None leaves a choice to the kind of export."""

    analysis: AnchorAnalysis
    audited: bool = False  # tables and captions say what the audit found
    filter_text: str = ""  # for a sheet's heading
    view: str = ""  # the query of the URL at which an HTML file opens
    mode: Mode | None = None  # a row or a cell for each image, or for each object
    layers: Sequence[Layer] | None = None
    item_id: str | None = None
    object_id: str | None = None
    scale: float | None = None
    limit: int | None = None
    keep: Keep = "categories"  # a table or an image has those that match, unless this is "all"
    filters: Sequence[Query] = ()  # that the dataset was narrowed by, before its last query
    report_size: Callable[[int], object] | None = None  # is told an HTML file's estimated bytes

    def outcomes(self, data: Dataset) -> set[str]:
        """Return the outcomes that the last filter about them asks for."""
        asked = (query.outcomes for query in (data.selection.query, *reversed(self.filters)))
        return next(filter(None, asked), set())

    def about_false_positives(self, data: Dataset) -> bool:
        return not self.outcomes(data).isdisjoint(FALSE_POSITIVES)

    def only_false_positives(self, data: Dataset) -> bool:
        return self.about_false_positives(data) and self.outcomes(data) <= set(FALSE_POSITIVES)


@dataclass(frozen=True)
class Export:
    """An export that is checked and ready to write."""

    writers: Mapping[str, Writer]  # one file named "", or a file for each split
    notes: Sequence[str] = ()  # what is left out or changed


def parse_mode(text: str | None) -> Mode | None:
    if text not in (None, *get_args(Mode)):
        raise QueryError(f"{text!r} is not a mode. {suggest(str(text), get_args(Mode))}")
    return cast(Mode | None, text)

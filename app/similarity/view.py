"""What the page shows of the map. Points travel as packed arrays, by row of the index."""

from dataclasses import dataclass

import numpy as np

from ..core.fields import Context, field_of
from ..core.groups import group_counts, largest
from ..core.packing import Packed, pack
from ..core.selection import Selection
from ..core.splits import Rows
from ..errors import QueryError
from ..progress import Progress
from ..workspace import Workspace
from .embeddings import Level, count_of, embedder_of, embeddings
from .projection import EXTENT, projection, rough_projection

NOWHERE = 0xFFFF  # the place of a row without an embedding, and the group of one without a value
_MAX_GROUPS = 2000


@dataclass(frozen=True)
class EmbeddingView:
    name: str
    sees: str
    is_built_in: bool
    count: int  # of images or objects
    missing: int  # those of them without an embedding
    has_map: bool  # the map is in the cache, so a rough one is not worth asking for


@dataclass(frozen=True)
class MapGroup:
    label: str  # a value of the field's filter
    count: int  # in the selection


@dataclass(frozen=True)
class MapMarks:
    selected: Packed  # uint8 for each point: 1 if it passes the filter
    codes: Packed  # uint16 for each point: its place in `groups`, or 65535
    groups: list[MapGroup]


def embedding_view(workspace: Workspace, level: Level, progress: Progress) -> EmbeddingView:
    own, embedder = embeddings(workspace, level, progress), embedder_of(workspace, level)
    return EmbeddingView(
        name=embedder.name,
        sees=embedder.sees,
        is_built_in=embedder.key == "built-in",
        count=len(own.known),
        missing=int(np.count_nonzero(~own.known)),
        has_map=own.has_stored("map"),
    )


def map_points(workspace: Workspace, level: Level, rough: bool, progress: Progress) -> bytes:
    """Return x and y of each row as little-endian uint16, in which 65534 is the map's extent."""
    if rough:
        places = rough_projection(embeddings(workspace, level, progress))
    else:
        places = projection(workspace, level, progress)
    steps = np.rint(places * ((NOWHERE - 1) / EXTENT))
    return np.asarray(np.nan_to_num(steps, nan=NOWHERE), "<u2").tobytes()


def map_marks(selection: Selection, level: Level, colour: str, progress: Progress) -> MapMarks:
    """Return which points pass the filter, and their groups by the field `colour`."""
    index = selection.index
    context = Context(selection.workspace, selection.query.settings, progress)
    field = field_of(context, colour)
    if field.level == "prediction" or (field.level == "object" and not index.has_objects):
        raise QueryError(f"The map's {level}s have no {colour}. Colour them by another field.")
    groups = field.groups(context)
    # Where there are too many groups, the largest of the whole dataset keep their colours.
    everything = np.ones(count_of(index, "image" if field.level == "image" else "object"), np.bool_)
    shown = list(range(len(groups.labels)))
    if len(shown) > _MAX_GROUPS:
        shown = largest(group_counts(groups, everything), _MAX_GROUPS)
    places = np.full(len(groups.labels) + 1, -1)
    places[shown] = range(len(shown))
    codes = places[groups.codes.astype(np.intp)]
    if groups.rows is not None:  # of a row's several groups, the last is shown
        codes, several = np.full(len(everything), -1), codes
        codes[groups.rows] = several
    if field.level == "image" and level == "object":
        codes = codes[index.object_items]
    elif field.level == "object" and level == "image":
        codes = np.append(codes, -1)[_main_objects(selection)]
    selected = selection.item_mask if level == "image" else selection.object_mask
    counts = np.bincount(codes[selected] + 1, minlength=len(shown) + 1)[1:].tolist()
    return MapMarks(
        selected=pack(selected, "uint8"),
        codes=pack(np.where(codes < 0, NOWHERE, codes), "uint16"),
        groups=list(map(MapGroup, (groups.labels[place] for place in shown), counts)),
    )


def _main_objects(selection: Selection) -> Rows:
    """Return each image's largest object that passes the filter, or -1."""
    index = selection.index
    areas = np.where(selection.object_mask, np.nan_to_num(index.areas), -np.inf)
    most = np.full(len(index.items), -np.inf)
    np.maximum.at(most, index.object_items, areas)
    rows = np.flatnonzero(selection.object_mask & (areas == most[index.object_items]))
    main = np.full(len(index.items), -1)
    main[index.object_items[rows]] = rows
    return main

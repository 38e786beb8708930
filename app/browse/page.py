"""What the explorer's page is given: its dataset, and the constants that it shares with Python."""

from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import quote

import msgspec

from ..anchors.assigners import ASSIGNERS, AssignerView, assigner_views
from ..anchors.assigners.ranking import WEAK_TARGET
from ..anchors.augmentation import PartView, augmentation_views, transform_views
from ..anchors.recipes import as_tables, default_preset, preset, preset_names
from ..anchors.simulation.fields import SIMULATED
from ..anchors.simulation.results import LOSS_MEANINGS, TRAINING_MEANINGS
from ..anchors.simulation.training_set import TILE_MEANINGS
from ..anchors.verdicts import CANDIDATES_MEANING, CAUSE_MEANINGS, VERDICT_MEANINGS
from ..attributes.columns import PREFIX
from ..core.fields import field_names
from ..core.query import NOT, is_query_key, query_keys
from ..evaluation.report import per_object_keys
from ..render import colours
from ..render.thumbnails import SHEET_COLUMNS, whole_window
from ..workspace import Workspace
from .counts import ASPECT_STEPS
from .overview import describe
from .tiles import Tile

TILE_BATCH = 16  # photos, in one request of the grid
_UNQUOTED = "!*'()"  # as by JavaScript's encodeURIComponent


@dataclass(frozen=True)
class Setup:
    query_keys: list[str]  # the prefix `attr.` stands for all the attributes
    object_keys: list[str]  # the query keys that an evaluation cannot take
    audit_keys: list[str]  # the query keys that need a recipe
    training_keys: list[str]  # those of them that need a simulation
    verdict_meanings: dict[str, str]
    cause_meanings: dict[str, str]
    candidates_meaning: str
    weak_target: float  # under this target score, an object hardly trains
    training_meanings: dict[str, str]
    loss_meanings: dict[str, str]
    tile_meanings: dict[str, str]
    aspect_steps: int
    sheet_columns: int
    tile_batch: int
    anchor_colours: dict[str, str]
    outcome_colours: dict[str, str]
    max_outlines: dict[str, int]
    heat_stops: tuple[str, ...]
    heat_opacity: float
    default_preset: str
    presets: dict[str, dict[str, Any]]  # each as its TOML tables
    point_rules: list[str]  # under which there are no shapes to fit
    candidate_rules: list[str]  # under which `matched` means that an object has candidates
    rotated_rules: list[str]  # which take no model's outputs
    assigners: list[AssignerView]
    augmentations: list[PartView]
    transforms: list[PartView]


@cache
def page_setup(default_preset: str) -> Setup:
    return Setup(
        query_keys=[*_with_negations(query_keys()), PREFIX],
        object_keys=_with_negations(per_object_keys()),
        audit_keys=_with_negations(field_names(lambda each: each.needs_recipe)),
        training_keys=_with_negations(SIMULATED),
        verdict_meanings=VERDICT_MEANINGS,
        cause_meanings=CAUSE_MEANINGS,
        candidates_meaning=CANDIDATES_MEANING,
        weak_target=WEAK_TARGET,
        training_meanings=TRAINING_MEANINGS,
        loss_meanings=LOSS_MEANINGS,
        tile_meanings=TILE_MEANINGS,
        aspect_steps=ASPECT_STEPS,
        sheet_columns=SHEET_COLUMNS,
        tile_batch=TILE_BATCH,
        anchor_colours=colours.ANCHORS,
        outcome_colours=colours.OUTCOMES,
        max_outlines=colours.MAX_OUTLINES,
        heat_stops=colours.HEAT_STOPS,
        heat_opacity=colours.HEAT_OPACITY,
        default_preset=default_preset,
        presets={name: as_tables(preset(name)) for name in preset_names()},
        point_rules=[str(each.__struct_config__.tag) for each in ASSIGNERS if not each.uses_shapes],
        candidate_rules=[
            str(own.__struct_config__.tag) for own in ASSIGNERS if own.candidates_only
        ],
        rotated_rules=[str(each.__struct_config__.tag) for each in ASSIGNERS if each.rotated],
        assigners=assigner_views(),
        augmentations=augmentation_views(),
        transforms=transform_views(),
    )


def _with_negations(keys: list[str]) -> list[str]:
    return [own for key in keys for own in (key, key + NOT) if is_query_key(own)]


def head_start(workspace: Workspace) -> tuple[list[str], list[Tile]]:
    """Return the URLs that the unfiltered grid of photos asks for first, and its first tiles, bare.

    The page preloads the URLs, which lie below the server's root, and asks for the tiles'
    thumbnails at once. That helps only if they are spelt exactly as `core/source.js` spells them.
    """
    index = workspace.index
    if workspace.predictions or index.pixels is not None:
        return [], []  # these grids start with other requests
    rows = range(min(2 * TILE_BATCH, len(index.items)))
    bare = [Tile(index.item_id(row), None, "", None, whole_window(index, row), []) for row in rows]
    api = f"api/datasets/{quote(workspace.name, safe=_UNQUOTED)}"
    version = f"version={workspace.version}"
    batches = [f"mode=images&start={start}&count={TILE_BATCH}" for start in (0, TILE_BATCH)]
    listed = [f"{api}/tiles?{each}&{version}" for each in batches]
    return [f"{api}/selection?{version}", *listed], bare


def explorer_context(workspace: Workspace, **more: object) -> dict[str, Any]:
    """What `explorer.html` is filled with. `more` joins the JSON that the front end reads."""
    setup = page_setup(default_preset(workspace.index))
    page = msgspec.to_builtins({"dataset": describe(workspace), "setup": setup}) | more
    return {"dataset": page["dataset"], "page": page}

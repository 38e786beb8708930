"""An edit, as it is stored and as it is exported.

A step holds its result, such as the new box, and never a difference. So it means the same
whichever earlier edits are undone.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ..saved.schema import Name

_Pixels = Annotated[float, Meta(ge=-1e9, le=1e9)]
Box = tuple[_Pixels, _Pixels, _Pixels, _Pixels]  # x, y, w, h
StepKind = Literal[
    "relabel", "remove", "clip", "move", "box", "add", "rename", "merge", "remove-category"
]


class CategoryKey(Struct, frozen=True, omit_defaults=True):
    """Names a category for good, whatever it is renamed to."""

    name: str  # its first
    made_by: str | None = None  # the ID of the edit, if the source lacks it
    posed_as: str | None = None  # the source's category whose keypoints such a one has


class Targets(Struct, omit_defaults=True):
    """The images or objects of a step. `targets.py` packs them and finds them again."""

    of_objects: bool
    count: int
    version: str  # of the source's index, in which `rows` hold
    rows: bytes
    fingerprints: bytes  # by which they are found in any other version
    added: list[str] = []  # the IDs of those that earlier edits made, whose rows are -1


class Step(Struct, omit_defaults=True):
    kind: StepKind
    targets: Targets | None = None
    category: CategoryKey | None = None  # the new label, or the one that is merged into
    subject: CategoryKey | None = None  # that is renamed, merged or removed
    name: Name | None = None  # of the split, or the category's new one
    boxes: list[Box] = []  # for each target. Those of `add` are images
    only_box: bool = False  # masks and keypoints stay where they are
    members: list[
        dict[str, Any]
    ] = []  # for each target: any `segmentation`, `keypoints`, `corners`
    ids: list[str] = []  # of the objects that are added


class Edit(Struct):
    """One act of editing, which is undone as a whole."""

    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{8}\Z")]
    dataset: str
    splits: list[str]  # the ID of the `StoredSplit` of each of the source's splits
    author: str
    created: str
    summary: str
    undone: str | None = None  # the time
    undone_by: str | None = None
    steps: list[Step] = []

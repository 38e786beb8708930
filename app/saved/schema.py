"""What is saved, as it is stored and as it is exported."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Name = Annotated[str, Meta(max_length=200, pattern=r"\S")]
Note = Annotated[str, Meta(max_length=10_000)]
Address = Annotated[str, Meta(max_length=60_000)]


class SavedView(Struct):
    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{8}\Z")]
    dataset: str
    name: Name
    note: str  # of any length, since two people's edits are joined
    view: Address  # the URL's query, without its recipes
    recipe: str  # whole, as TOML, so that a preset's later changes do not reach it
    versus: str | None
    created: str
    splits: list[str] = []  # the IDs of all that were open; none while it has only a name


class Flag(Struct):
    """One act of flagging, or a reply. Those with one place and label are shown as one flag."""

    dataset: str
    item: str
    object: str | None
    label: Name
    note: str  # of any length, since version 1 joined several
    # By these it knows its image and its object again, after the annotations have changed.
    image: str  # the file name, or a checksum of packed pixels
    box: str | None  # x,y,w,h. Where there is no object, this box is what is flagged
    twins: int  # other objects of the image that had the same box
    created: str
    checksum: str = ""  # of the image's file, if it was read
    author: str = ""  # empty if it was saved before flags had one
    author_key: str = ""  # see `Author.key`
    is_reply: bool = False
    split: str | None = None  # a `StoredSplit`'s ID; None while it has only a name

    def __post_init__(self) -> None:
        self.is_reply = bool(self.is_reply)  # SQLite has only numbers

    @property
    def own_box(self) -> str | None:
        """The box that is flagged, if it is not an object's."""
        return self.box if self.object is None else None

    @property
    def statement(self) -> tuple[str, ...]:
        """What tells it from the flag's other notes. A reply may repeat an earlier one."""
        return self.note, self.author, self.created if self.is_reply else ""


Choice = Literal["accept", "reject", "relabel", "remove", "skip"]
Kind = Literal["wrong-class", "missing-label", "bad-box", "spurious-label", "plain"]


class Decision(Struct):
    """One answer in a review."""

    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{8}\Z")]
    # Its target, its author and its time, with a note that sums it up. Only a proposal sets it.
    flag: Flag
    queue: str  # the filter that was reviewed
    kind: Kind  # of label issue, or `plain` where nothing was suggested
    choice: Choice
    category: str | None  # that was chosen, or else suggested
    box: tuple[float, float, float, float] | None  # the model's, as x, y, w, h
    is_proposal: bool = False
    edit: str | None = None  # the ID of the edit that carried it out


class SampledImage(Struct, array_like=True):
    id: str  # as the source has it
    name: str
    size_wh: tuple[int, int]
    checksum: str  # of its file or its pixels; empty if they were not at hand
    # A few of its objects, as fractions of its sides.
    boxes_xyxy: Annotated[list[tuple[float, float, float, float]], Meta(max_length=10)]
    categories: list[str]


class Folder(Struct):
    """A split's folder as a move within a disk keeps it, and as a copy does not."""

    inode: str | None
    ctime: float  # the latest of a few of its files


class Place(Struct):
    """Where a split was last seen. Paths are percent-encoded, since they need not be text."""

    path: str  # that was opened, or its URL
    images: str | None
    file: str  # the split's own file or folder
    version: str  # of the index
    folders: list[Folder]  # the one in which the work was saved, and each copy that got it since


class StoredSplit(Struct):
    """What work belongs to. A dataset has the work of each split that it is known to hold."""

    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}\Z")]
    names: Annotated[list[str], Meta(min_length=1)]  # that its dataset has had
    is_named: bool  # with `--name`, which is then the first of them
    split: str
    image_count: int
    sample: Annotated[list[SampledImage], Meta(max_length=100)]
    place: Place | None = None  # never exported
    created: float = 0


def columns(record: type[Struct]) -> str:
    """Return a record's fields as a list of columns in SQL."""
    return ", ".join(record.__struct_fields__)


def placeholders(record: type[Struct]) -> str:
    """Return a `?` for each of a record's fields, as a list in SQL."""
    return ", ".join("?" * len(record.__struct_fields__))

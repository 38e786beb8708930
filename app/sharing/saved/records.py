"""What is saved, as it is stored and as it is exported."""

from typing import Annotated

from msgspec import Meta, Struct

Name = Annotated[str, Meta(max_length=200, pattern=r"\S")]
Note = Annotated[str, Meta(max_length=10_000)]
Address = Annotated[str, Meta(max_length=60_000)]


class SavedView(Struct):
    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{8}\Z")]
    dataset: str
    name: Name
    note: Note
    view: Address  # the URL's query, without its recipes
    recipe: str  # whole, as TOML, so that a preset's later changes do not reach it
    versus: str | None
    created: str


class Flag(Struct):
    dataset: str
    item: str
    object: str | None
    label: Name
    note: str  # of any length, since several people's notes are joined
    # By these it knows its image and its object again, after the annotations have changed.
    image: str  # the file name, or a checksum of packed pixels
    box: str | None  # x,y,w,h
    twins: int  # other objects of the image that had the same box
    created: str


def columns(record: type[Struct]) -> str:
    """Return a record's fields as a list of columns in SQL."""
    return ", ".join(record.__struct_fields__)


def placeholders(record: type[Struct]) -> str:
    """Return a `?` for each of a record's fields, as a list in SQL."""
    return ", ".join("?" * len(record.__struct_fields__))

"""What the tables of a recipe are made of."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Pixels = Annotated[int, Meta(ge=1, le=16_384)]
PixelsOrZero = Annotated[int, Meta(ge=0, le=16_384)]
Share = Annotated[float, Meta(ge=0, le=1)]
Margin = Annotated[float, Meta(ge=0, le=65_536)]
Precision = Literal["float32", "float64"]


class Part(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a recipe. It is hashable, so that results can be cached by recipe."""

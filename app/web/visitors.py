"""What a route needs to know of its visitor: their name, and whether their link allows it."""

from collections.abc import Callable
from hashlib import sha256
from typing import Annotated, TypeVar
from urllib.parse import unquote

from fastapi import Depends, Header, HTTPException, Request

from ..saved.authors import Author
from .tokens import Role

_Route = TypeVar("_Route", bound=Callable[..., object])


def open_to(role: Role) -> Callable[[_Route], _Route]:
    """Mark a route that takes less than the write token. Any unmarked one but a GET takes that."""

    def mark(route: _Route) -> _Route:
        vars(route)["least_role"] = role
        return route

    return mark


def least_role_of(route: object) -> Role:
    return getattr(route, "least_role", Role.WRITER)


_Name = Annotated[
    str | None, Header(alias="Anchorscope-Author", description="Your name, percent-encoded.")
]
_Secret = Annotated[
    str, Header(alias="Anchorscope-Secret", description="Any text. It marks a reviewer’s own work.")
]


async def _visitor(request: Request, given: _Name = None, secret: _Secret = "") -> Author:
    name = unquote(given or "").strip()
    if request.state.role is Role.WRITER:
        return Author.named(name)
    key = sha256(f"secret {secret}".encode() if secret else f"name {name}".encode())
    return Author.named(name or "guest", key.hexdigest()[:32])


Visitor = Annotated[Author, Depends(_visitor)]
"""The visitor, who need not have given a name. It tells which work is their own."""


async def _named_visitor(request: Request, visitor: Visitor, given: _Name = None) -> Author:
    # The page always sends the header, and asks for a name when it gets this status. A program
    # that has the write token need not send one.
    has_default = request.state.role is Role.WRITER and (given is None or request.state.is_host)
    if not (unquote(given or "").strip() or has_default):
        raise HTTPException(428, "Give your name first, in the header Anchorscope-Author.")
    return visitor


NamedVisitor = Annotated[Author, Depends(_named_visitor)]
"""The author of what a route saves. If they have no name yet, the page asks for one and retries."""

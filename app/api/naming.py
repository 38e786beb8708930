"""A name that the user gives a dataset. It goes into links, and work is saved under it."""

from dataclasses import replace

from ..errors import AnchorscopeError
from ..workspace import Workspace


def check_name(name: str | None) -> None:
    """Refuse a name that cannot be one part of a URL's path."""
    if name is not None and ("/" in name or not name.strip(". ")):
        raise AnchorscopeError(
            f"The name {name!r} cannot go into links. Give one with a letter or digit, and no /."
        )


def renamed(workspace: Workspace, name: str | None) -> Workspace:
    return workspace if name is None else replace(workspace, name=name, given_name=name)

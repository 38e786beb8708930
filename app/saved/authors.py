"""Who made a flag, a reply or an edit."""

import getpass
import os
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import NotAllowedError, SavedError
from ..words import readable

MAX_NAME = 60


@dataclass(frozen=True)
class Author:
    name: str
    # Anyone can give any name, so a reviewer's own work is known by this key. It is empty for
    # those who may change everything.
    key: str = ""

    @classmethod
    def named(cls, name: str | None = None, key: str = "") -> "Author":
        """Return the author of that name. Without one, it is the user who runs this process."""
        name = " ".join((name or "").split()) or own_name()
        if len(name) > MAX_NAME or any(unicodedata.category(each) in ("Cc", "Cs") for each in name):
            raise SavedError(f"An author’s name takes up to {MAX_NAME} printable characters.")
        return cls(name, key)

    def may_change(self, key: str) -> bool:
        """Whether this author may change or delete what was saved with that key."""
        return self.key in ("", key)

    def check_may_change(self, keys: Iterable[str]) -> None:
        if not all(map(self.may_change, keys)):
            raise NotAllowedError(
                "That holds someone else’s work, and your link lets you change only your own. "
                "Reply to it instead."
            )


UNNAMED = Author("")  # who may change everything


def own_name() -> str:
    """Return `$ANCHORSCOPE_AUTHOR`, or else the user's login name."""
    try:
        given = (
            os.environ.get(key, "").strip() for key in ("ANCHORSCOPE_AUTHOR", "JUPYTERHUB_USER")
        )
        return readable(next(filter(None, given), "") or getpass.getuser())[:MAX_NAME]
    except (KeyError, OSError):  # a container's user may have no name
        return "owner"

"""A server's three tokens: what each allows, and how they are derived from its datasets."""

import hmac
import os
import secrets
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from filelock import FileLock

from ..errors import AnchorscopeError
from ..storage.cache import data_folder
from ..storage.files import mirrors_of
from ..storage.urls import Url
from ..workspace import Workspace

_KEY_BYTES = 32


class Role(IntEnum):
    STRANGER = 0
    READER = 1
    REVIEWER = 2  # may also use the routes that `visitors.open_to` marks
    WRITER = 3


def new_token() -> str:
    # Hexadecimal, since chat programs cut a final - or _ off a link.
    return secrets.token_hex(24)


def is_same(given: str, secret: str) -> bool:
    """Compare in constant time, so that the delay says nothing about the secret."""
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def signature(key: bytes, *parts: object) -> str:
    """Return an HMAC of the parts' `repr`, in the form of a token."""
    return hmac.digest(key, repr(parts).encode(), "sha256")[:24].hex()


@dataclass(frozen=True)
class Tokens:
    write: str = field(repr=False)
    read: str = field(repr=False)
    review: str = field(repr=False)

    def of(self, role: Role) -> str:
        return {Role.READER: self.read, Role.REVIEWER: self.review, Role.WRITER: self.write}[role]

    def role_of(self, given: str) -> Role:
        roles = [role for role in Role if role and is_same(given, self.of(role))]
        return min(roles, default=Role.STRANGER)


def locations_of(datasets: Iterable[Workspace]) -> list[tuple[str, ...]]:
    """Return what tells one server's datasets from another's. Names and order play no part."""

    def location(workspace: Workspace) -> tuple[str, ...]:
        if workspace.format == "arrays":  # held in memory
            return (workspace.unedited.index.version,)
        paths = workspace.source.path, workspace.source.images
        # A mirror's path leaves out the URL's login and query, which may choose the dataset.
        origins = (mirror.origin for mirror in mirrors_of(*paths))
        queries = [url.login + url.end for url in origins if isinstance(url, Url)]
        return (*(os.path.realpath(path) for path in paths if path), *queries)

    return sorted(set(map(location, datasets)))


def tokens_for(datasets: Iterable[Workspace]) -> Tokens:
    """Return this user's tokens for just these datasets. They are the same after a restart."""
    key, locations = load_key(), locations_of(datasets)
    return Tokens(*(signature(key, kind, locations) for kind in ("write", "read", "review")))


def load_key(renew: bool = False) -> bytes:
    """Return the secret behind all tokens. It is made on first use, and again if `renew` is set."""
    file = data_folder() / "tokens.key"
    try:
        with FileLock(file.with_suffix(".lock")):
            if renew or not file.exists():
                _write_privately(file, secrets.token_bytes(_KEY_BYTES))
            elif file.stat().st_mode & 0o077:
                file.chmod(0o600)
            key = file.read_bytes()
    except OSError as error:
        raise AnchorscopeError(
            f"{file}: the tokens' key cannot be kept there ({error.strerror or error}). "
            "Set ANCHORSCOPE_HOME to a folder that you can write to."
        ) from error
    if len(key) != _KEY_BYTES:
        raise AnchorscopeError(
            f"{file}: the tokens' key is damaged. "
            "Start with --new-tokens to replace it; earlier links then stop working."
        )
    return key


def _write_privately(file: Path, content: bytes) -> None:
    # A temporary file has mode 0600 from the start, so nobody can open it in between.
    with tempfile.NamedTemporaryFile(dir=file.parent, prefix=file.name, delete=False) as draft:
        draft.write(content)
    Path(draft.name).replace(file)

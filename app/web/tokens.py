"""The two tokens: what each allows, and the file that keeps them over a restart."""

import secrets
import tempfile
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Annotated

import msgspec
from filelock import FileLock

from ..dataset.cache import data_folder
from ..errors import AnchorscopeError

_Token = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z0-9_-]{32,}\Z")]


class Role(IntEnum):
    STRANGER = 0
    READER = 1
    WRITER = 2


def new_token() -> str:
    # Hexadecimal, since chat programs cut a final - or _ off a link.
    return secrets.token_hex(24)


def is_same(given: str, secret: str) -> bool:
    """Compare in constant time, so that the delay says nothing about the secret."""
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


@dataclass(frozen=True)
class Tokens:
    write: _Token = field(repr=False)
    read: _Token = field(repr=False)

    def role_of(self, given: str) -> Role:
        writes, reads = is_same(given, self.write), is_same(given, self.read)
        if reads:
            return Role.READER
        return Role.WRITER if writes else Role.STRANGER


def load_tokens(renew: bool = False) -> Tokens:
    """Return this user's tokens. They are made on first use, and again if `renew` is set."""
    file = data_folder() / "tokens.json"
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_suffix(".lock")):
            if renew or not file.exists():
                _write_privately(file, msgspec.json.encode(Tokens(new_token(), new_token())))
            elif file.stat().st_mode & 0o077:
                file.chmod(0o600)
            return msgspec.json.decode(file.read_bytes(), type=Tokens)
    except OSError as error:
        raise AnchorscopeError(
            f"{file}: the tokens cannot be kept there ({error.strerror or error}). "
            "Set ANCHORSCOPE_HOME to a folder that you can write to."
        ) from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise AnchorscopeError(
            f"{file}: it does not hold two tokens. "
            "Start with --new-tokens to replace them; earlier links then stop working."
        ) from error


def _write_privately(file: Path, content: bytes) -> None:
    # A temporary file has mode 0600 from the start, so nobody can open it in between.
    with tempfile.NamedTemporaryFile(dir=file.parent, prefix=file.name, delete=False) as draft:
        draft.write(content)
    Path(draft.name).replace(file)

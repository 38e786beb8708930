"""URLs of datasets. One prints without its password and its query, so any message may hold it."""

import os
import re
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import unquote

from ..errors import DatasetError

# A password may hold a slash, as AWS's secrets do, but `host:8000/a@b` has no login.
_LOGIN = r"(?:[^/?]*|[^/:@?]*:(?!:|\d+/)[^@]*)@"
_URL = re.compile(
    rf"(?P<start>(?:\w+::)*[a-z][a-z0-9+_-]+://)(?P<login>{_LOGIN})?(?P<host>\[[^/]*\][^/?]*|"
    r"(?:(?!::)[^/?])*)(?P<path>(?:(?!::)[^?])*)(?P<end>.*)",
    re.I | re.S,
)
_LOGINS = re.compile(rf"(?<=://){_LOGIN}")
_QUERIES = re.compile(r"\?(?:(?!::|[\"']\W*(?:\s|$))\S)+")


@dataclass(frozen=True, repr=False)
class Url:
    """A URL in parts. Its `str` and `repr` leave out the password and the query."""

    start: str  # `s3://`, or `simplecache::s3://`
    login: str  # with its @
    host: str  # or the bucket
    path: str  # from the host, with no slash at either end, and not percent-encoded
    end: str  # the query, or the rest of a chain such as `zip://coco::s3://bucket/all.zip`

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Return None for text that is no URL, and raise `DatasetError` for an unsafe path."""
        if not (found := _URL.fullmatch(text)):
            return None
        start, login, host, path, end = found.groups("")
        url = cls(start.lower(), login, host, "", end)
        if url.is_web:
            path = unquote(path.partition("#")[0])
            url = replace(url, end=end.partition("#")[0])
        url = replace(url, path="/".join(part for part in path.split("/") if part not in ("", ".")))
        if url.path and not is_plain(url.path):
            raise DatasetError(f"{url}: its path has .. or an odd character. Spell it in full.")
        return url

    @property
    def protocol(self) -> str:
        return self.start.removesuffix("://").rpartition("::")[2]

    @property
    def is_web(self) -> bool:
        return self.protocol in ("http", "https")

    def at(self, path: str) -> Self:
        """Return the URL of another path on the same host."""
        return replace(self, path=path)

    def redacted(self, text: str) -> str:
        """Remove passwords and queries from what a library says about this URL."""
        password = self.login.removesuffix("@").partition(":")[2]
        for secret in (self.login if password or self.is_web else "", password):
            text = text.replace(secret, "") if secret else text
        return _QUERIES.sub("", _LOGINS.sub("", text))

    def __str__(self) -> str:
        # Azure's `container@account` is no secret, but a web server may take a token as the user.
        user = "" if ":" in self.login or self.is_web else self.login
        place = f"{self.host}/{self.path}" if self.path else self.host
        return f"{self.start}{user}{place.replace('//', '/')}{self.redacted(self.end)}"

    __repr__ = __str__


Location = str | os.PathLike[str] | Url


def as_url(location: Location) -> Url | None:
    """Return the location as a URL, or None for a path on this machine."""
    return location if isinstance(location, Url) else Url.parse(str(location))


def is_plain(path: str) -> bool:
    """Whether a path stays below its folder, and is one that this system can give a file."""
    odd = "\0\\" + (':*?"<>|' if os.name == "nt" else "")
    try:
        parts = path.encode().split(b"/")
    except UnicodeError:
        return False
    return (
        len(path) <= 1024
        and not any(char in path for char in odd)
        and all(0 < len(part) <= 255 and part not in (b".", b"..") for part in parts)
    )

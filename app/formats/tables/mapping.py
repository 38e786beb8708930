"""What a user says about a table's columns: with `--columns`, or by a choice on the page."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Literal

import msgspec
import pyarrow.compute as pc

from ...core.index import Index
from ...errors import DatasetError, suggest
from ...storage.cache import data_folder, digest, drafted, unusable_folder

CODE = "ambiguous-columns"
NONE = "none"  # as the class or the box: the table has no such column
BOX_FORMATS = {  # by torchvision's names
    "xywh": "left, top, width, height",
    "xyxy": "left, top, right, bottom",
    "cxcywh": "centre x, centre y, width, height",
    "yxyx": "top, left, bottom, right",
}
_ROLES = ("image", "class", "box", "format")

Columns = str | Mapping[str, str | Sequence[str]]
_given: ContextVar[Mapping[str, str]] = ContextVar("columns")


class Question(msgspec.Struct):
    """A role that the table leaves in doubt. It is `open` if no option is the customary one."""

    role: Literal["class", "format"]
    options: dict[str, str]  # each with the evidence for it. The first is the one that is read
    state: Literal["open", "assumed", "chosen"]
    key: str = ""  # under which an answer is remembered

    @property
    def message(self) -> str:
        first, *others = self.options
        if self.role == "class":
            subject, named = "The classes", {own: f'the column "{own}"' for own in self.options}
        else:
            subject, named = (
                "The boxes",
                {own: f"{own} ({BOX_FORMATS[own]})" for own in self.options},
            )
        if self.state == "open":
            return (
                f"{subject} can be read as {' or as '.join(named.values())}. Say which, as in "
                f'--columns "{self.role}={first}", or choose in the explorer.'
            )
        cause = "as you chose" if self.state == "chosen" else "which is the likeliest"
        return (
            f"{subject} are read as {named[first]}, {cause}. If that is wrong, choose again in "
            f'the explorer, or give another, as in --columns "{self.role}={others[0]}".'
        )


def questions_in(index: Index) -> list[Question]:
    """Return the questions that reading a table has left in its index."""
    if index.format != "table":
        return []
    numbers = index.findings.filter(pc.equal(index.findings["code"], CODE))["record"].to_pylist()
    return [msgspec.json.decode(index.record(number), type=Question) for number in numbers]


def parse_columns(columns: Columns | None) -> dict[str, str]:
    """Read `class=breed,box=x+y+w+h,format=xywh`, or a dict of the same."""
    if isinstance(columns, str):
        parts = (part.partition("=") for part in columns.split(",") if part.strip())
        columns = {role.strip(): value.strip() for role, _, value in parts}
    mapping = {
        role: "+".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        for role, value in (columns or {}).items()
    }
    for role, value in mapping.items():
        if role not in _ROLES:
            raise DatasetError(f"--columns: {role!r} is not known. {suggest(role, _ROLES)}")
        if role == "format" and value not in BOX_FORMATS:
            raise DatasetError(
                f"--columns: {value!r} is no format. {suggest(value, [*BOX_FORMATS])}"
            )
        if not value or (role == "box" and value.count("+") not in (0, 3)):
            raise DatasetError(
                f"--columns: {role}={value} is not complete. Give one column for each role, or "
                "four for the box, as in class=breed,box=x+y+w+h."
            )
    return dict(sorted(mapping.items()))


@contextmanager
def using_columns(mapping: Mapping[str, str]) -> Iterator[None]:
    """Give a mapping to any table that is recognised in the block."""
    token = _given.set(mapping)
    try:
        yield
    finally:
        _given.reset(token)


def given_columns() -> Mapping[str, str]:
    """Return the mapping of `using_columns`, or an empty one."""
    return _given.get({})


def choice_key(root: Path, headings: Sequence[str]) -> str:
    """A choice holds for all of a folder's tables that have these headings."""
    return digest(root.resolve(), sorted(headings))


def remembered(key: str) -> dict[str, str]:
    """Return what was chosen on the page, by role."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(_file(key).read_bytes(), type=dict[str, str])
    return {}


def remember(question: Question, answer: str) -> None:
    """Keep an answer for every later opening."""
    if answer not in question.options:
        raise DatasetError(f"{answer!r} is no option. {suggest(answer, [*question.options])}")
    file = _file(question.key)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with drafted(file) as draft:
            draft.write_bytes(
                msgspec.json.encode(remembered(question.key) | {question.role: answer})
            )
    except OSError as error:
        raise unusable_folder(file.parent, error) from error


def _file(key: str) -> Path:
    return data_folder() / "columns" / f"{key}.json"

"""The file names and texts of an export. None tells where a file lies on this machine."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.image_files import ImageName
from .naming import UniqueNames, portable

_PATHS_CUT = 'Local paths in fields such as "path" were cut to their last part.'
_MOST_PARTS = 8  # of a shortened name
_ANCHOR = r"[A-Za-z]:[/\\]|\\\\[\w.$-]+\\|~[/\\]|file:/"
_HOME = r"(?:home|Users)[/\\]+[^/\\]+"
_LOCAL_NAME = rf"^([A-Za-z]:|[/\\]|~[/\\]|file:|(\.\.[/\\])+{_HOME})"
_ENDS_AT_HOME = re.compile(rf"{_HOME}[/\\]*$")
_FILE_ENDING = r"\.[A-Za-z]\w{1,6}"
_WORD = r"""[^\s/\\"'`,;:<>|()\[\]{}]+"""
# A folder's name may have spaces, if more of the path follows or if its words have capitals.
_FOLDER = (
    rf"{_WORD}(?: {_WORD}){{0,3}}\\+|{_WORD}(?: (?:(?=[A-Z]){_WORD}|\(\d+\))){{0,3}}/+"
    rf"|{_WORD} {_WORD}/(?={_WORD}(?:/|{_FILE_ENDING}))"
)
# A slash also begins Freebase's IDs, Reddit's names, ROS's topics and a JPEG in base64.
_ROOT = rf"/(?![mgru]/|camera\w*/|9j/)(?=[^\W\d]|\d\w*[^\W\d])(?:{_FOLDER})"
_PATH_START = (
    rf"(?:file:/*)?(?:/?[A-Za-z]:[/\\]+|\\\\[\w.$-]+\\|~(?:[a-z]\w*)?/|~\\|{_ROOT})"
    rf"|(?:\.\.[/\\])+(?={_HOME})"
)
_BASE64 = r"base64,\S*|^[A-Za-z\d+/]+={1,2}$|^[A-Za-z\d+/]{256,}$"
_URL_OR_PATH = (  # compiled when it is first used, since that takes long
    rf"""(?P<kept>\b(?!file:)[A-Za-z][\w+.-]{{1,30}}://[^\s"']*|{_BASE64})"""
    rf"""|(?<![^\s"'`=(\[{{,;:>\u201c\u2018])(?:{_PATH_START})(?:{_FOLDER}){{0,64}}"""
    rf"(?:(?<=Users[/\\]){_WORD}(?: [A-Z]{_WORD})*|{_WORD})?"
)
_PATH_KEY = re.compile(r"path|file|dir|folder|root", re.I)
# Class names and topics may be written like paths, as /animal/dog is.
_LABEL_KEY = re.compile(r"name|label|categor|class|topic|frame_id|sensor|channel|synset", re.I)
_SURELY_A_PATH = re.compile(rf"{_ANCHOR}|{_HOME}|^/(?:root|mnt|data|tmp)/|{_FILE_ENDING}$")
_MAY_HOLD_PATH = re.compile(
    rb'/(?<![\w/]/)[^/\s"]|\\[nrt]\\?/|~\w*[/\\]|[A-Za-z]:(?:\\\\|/[^/])|[" ]\\\\\\\\|file:|\\Users'
)
_AS_WRITTEN = ("counts", "id", "image_id", "category_id", "file_name")  # RLE can look like a path


def without_local_paths(file_names: pa.ChunkedArray) -> pa.Array:
    """Cut each absolute name to its last part, or to as many as tell it from the others."""
    names = file_names.combine_chunks()
    absolute = pc.match_substring_regex(names, _LOCAL_NAME).fill_null(False)
    if not pc.any(absolute).as_py():
        return names
    distinct = pc.unique(names).drop_null()
    paths = [ImageName(name, None).path for name in distinct.to_pylist()]
    short = _shortened(paths, pc.match_substring_regex(distinct, _LOCAL_NAME).to_pylist())
    shortened = pa.array(map(str, short), pa.string()).take(pc.index_in(names, distinct))
    return pc.if_else(absolute, shortened, names)


def without_paths(value: Any, key: str = "") -> Any:
    """Cut each local path in a text, or anywhere in JSON's values, to its last part.

    Args:
        key: The field that holds the value. IDs and `file_name` are left to their writers.
    """
    if isinstance(value, dict):
        names = [without_paths(name) for name in value]
        if len(set(names)) < len(names):  # paths as keys must stay apart
            names = without_local_paths(pa.chunked_array([list(value)])).to_pylist()
        kept = names if len(set(names)) == len(value) else value
        return dict(zip(kept, map(without_paths, value.values(), value), strict=True))
    if isinstance(value, list):
        return [without_paths(each, key) for each in value]
    if not isinstance(value, str) or key in _AS_WRITTEN:
        return value
    if "/" not in value and "\\" not in value:
        return value
    if _PATH_KEY.search(key) and re.match(rf"/(?!/)|{_ANCHOR}", value.strip()):
        return _last_part(value.strip())

    def cut(found: re.Match[str]) -> str:
        path = found[0].rstrip(".!?")  # which end the sentence
        if found["kept"] or (_LABEL_KEY.search(key) and not _SURELY_A_PATH.search(path)):
            return found[0]
        return _last_part(path) + found[0][len(path) :]

    return re.sub(_URL_OR_PATH, cut, value)


def _last_part(path: str) -> str:
    return "" if _ENDS_AT_HOME.search(path) else re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def may_hold_paths(json_text: bytes) -> bool:
    """Test quickly whether a record needs `without_paths`."""
    return (b"/" in json_text or b"\\" in json_text) and bool(_MAY_HOLD_PATH.search(json_text))


def json_without_paths(record: bytes, notes: list[str]) -> bytes:
    """Do as `without_paths` does to a record's text. The first change adds a note."""
    if not may_hold_paths(record):
        return record
    fields = json.loads(record)
    if (changed := json.dumps(without_paths(fields))) == json.dumps(fields):
        return record
    if _PATHS_CUT not in notes:
        notes.append(_PATHS_CUT)
    return changed.encode()


def without_paths_in(table: pa.Table) -> pa.Table:
    """Do as `without_paths` does to a table's texts, such as Hugging Face's `image.path`."""

    def cut(values: pa.Array, key: str) -> pa.Array:
        if pa.types.is_struct(values.type):
            fields = list(values.type)
            parts = [cut(values.field(each.name), each.name) for each in fields]
            return pa.StructArray.from_arrays(parts, fields=fields, mask=values.is_null())
        if not (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
            return values
        return pa.array([without_paths(text, key) for text in values.to_pylist()], values.type)

    columns = [
        pa.chunked_array([cut(chunk, name) for chunk in column.chunks], column.type)
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.table(columns, schema=table.schema)


def shared_file_note(splits: Sequence[str]) -> str:
    """Return the note for a JSON file that holds several splits."""
    return (
        f'This file holds the splits {", ".join(splits)}. Each image has its own in "split"; '
        "to train on one, add split=NAME to the filter."
    )


def zip_names(items: pa.Table) -> list[str]:
    """Return for each `file_name` and `url` a path that stays inside its folder on any system.

    Different names never get the same path, even where capitals do not count.
    """
    given = [
        ImageName(name, None if name else url)
        for name, url in zip(*items.to_pydict().values(), strict=True)
    ]
    distinct = list(dict.fromkeys(given))
    foreign = [n.is_stale or not n.file_name or "://" in n.file_name for n in distinct]
    places: dict[ImageName, str] = {}
    unique = UniqueNames()
    for name, path in zip(distinct, _shortened([n.path for n in distinct], foreign), strict=True):
        wanted = PurePosixPath(*map(portable, path.parts or ("",)))
        stem = unique.stem(str(wanted.parent), wanted.stem, wanted.suffix)
        places[name] = str(wanted.with_stem(stem))
    return [places[name] for name in given]


def _shortened(paths: Sequence[PurePosixPath], which: Sequence[bool]) -> list[PurePosixPath]:
    """Cut some paths to the fewest last parts in which no other path ends."""
    short = list(paths)
    waiting, count = [place for place, cut in enumerate(which) if cut], 1
    tails = {path: _past_home(path) for path in paths}
    while waiting:
        uses = Counter(parts[-count:] for parts in tails.values())
        longer = []
        for place in waiting:
            parts = tails[paths[place]]
            short[place] = PurePosixPath(*parts[-count:])
            if uses[parts[-count:]] > 1 and count < min(len(parts), _MOST_PARTS):
                longer.append(place)
        waiting, count = longer, count + 1
    return short


def _past_home(path: PurePosixPath) -> tuple[str, ...]:
    parts = PurePosixPath(re.sub(rf"^.*?(?<![^/]){_HOME}/", "", str(path))).parts
    return tuple(part for part in parts if part.strip("/.~") and not part.endswith(":"))

"""The names that images go by in an export. None tells where a file lies on this machine."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc

from ..dataset.image_files import ImageName
from .naming import UniqueNames, portable

_ABSOLUTE = r"^([A-Za-z]:|[/\\]|~[/\\]|file:)"


def without_local_paths(file_names: pa.ChunkedArray) -> pa.Array:
    """Cut each absolute name to its last part, or its last two where one is ambiguous."""
    names = file_names.combine_chunks()
    absolute = pc.match_substring_regex(names, _ABSOLUTE).fill_null(False)
    if not pc.any(absolute).as_py():
        return names
    distinct = pc.unique(names).drop_null()
    paths = [ImageName(name, None).path for name in distinct.to_pylist()]
    short = _shortened(paths, pc.match_substring_regex(distinct, _ABSOLUTE).to_pylist())
    shortened = pa.array(map(str, short), pa.string()).take(pc.index_in(names, distinct))
    return pc.if_else(absolute, shortened, names)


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
    uses = Counter(path.name for path in paths)
    return [
        PurePosixPath(path.parent.name if uses[path.name] > 1 else "", path.name) if cut else path
        for path, cut in zip(paths, which, strict=True)
    ]

"""Which image and category each result means. An ID is never remapped on a guess."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PureWindowsPath

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...dataset.index import Index
from ...dataset.splits import Finding, Rows
from ...errors import DatasetError
from ...words import counted, some_of
from ..naming import split_in, split_rank

Id = int | str
_NAMES_AS_IDS = "file-names-as-ids"
_PLACES_AS_IDS = "places-as-category-ids"
ID_MISTAKES = (_NAMES_AS_IDS, _PLACES_AS_IDS)  # codes of findings that know the likely cause


def find_items(
    index: Index, given: Sequence[Id], file_name: str, findings: list[Finding]
) -> tuple[Rows, NDArray[np.bool_]]:
    """Return each result's item or -1, and flags for the items of the splits they are about."""
    known: dict[str, list[int]] = defaultdict(list)
    for row, source_id in enumerate(index.items["source_id"].to_pylist()):
        for spelling in _spellings(source_id):
            known[spelling].append(row)
    candidates = {own: known[str(own)] for own in dict.fromkeys(given) if str(own) in known}
    covered = _covered(index, list(candidates.values()), file_name)
    rows: dict[Id, int] = {}
    for own, listed in candidates.items():
        if len(inside := [row for row in listed if covered[row]]) == 1:
            rows[own] = inside[0]
    items = np.array([rows.get(own, -1) for own in given], np.int64)
    if unknown := [own for own in dict.fromkeys(given) if own not in rows]:
        names = enumerate(
            PureWindowsPath(name or "") for name in index.items["file_name"].to_pylist()
        )
        stems = {part: row for row, path in names for part in (path.name, path.stem)}
        like_stems = all(str(own) in stems for own in unknown)
        if like_stems and not candidates:
            covered = _covered(index, [[stems[str(own)]] for own in unknown], file_name)
        remedy = (
            "They look like file names; write each image's ID instead"
            if like_stems
            else "Check that these results are for this dataset"
        )
        message = (
            f"{counted(int((items < 0).sum()), 'prediction')} of {len(given):,} left out: their "
            f'"image_id" names no single image ({_listed(unknown)}). {remedy}. IDs here look '
            f"like {index.items['source_id'][0].as_py()}."
        )
        findings.append(
            Finding(
                _NAMES_AS_IDS if like_stems else "prediction-on-unknown-image", "error", message
            )
        )
    return items, covered


def _spellings(source_id: str | None) -> Iterator[str]:
    """YOLO's `val/0139` is also `0139`, and 139 as Ultralytics writes it."""
    if source_id is None:
        return
    _, slash, stem = source_id.rpartition("/")
    spellings = [source_id, stem]
    if slash and stem.isdecimal():
        spellings.append(stem.lstrip("0") or "0")
    yield from dict.fromkeys(spellings)


def _covered(index: Index, candidates: list[list[int]], file_name: str) -> NDArray[np.bool_]:
    """The smallest split that has every image, or else all the splits that have some."""
    members, named = index.split_members, split_in(file_name)
    whole = [
        name
        for name, flags in members.items()
        if all(any(flags[row] for row in rows) for rows in candidates)
    ]
    if candidates and all(len(rows) == 1 for rows in candidates):
        if whole:
            return min((members[name] for name in reversed(whole)), key=np.sum)
        return np.isin(index.item_splits, index.item_splits[np.ravel(candidates)])
    chosen = [name for name in whole if named and split_rank(name) == split_rank(named)] or whole
    if len(chosen) == 1:
        return members[chosen[0]]
    if not candidates:
        return np.ones(len(index.items), np.bool_)
    raise DatasetError(
        f"its image IDs are used in several splits ({', '.join(whole or members)}). Open only the "
        "split that it is for, or put that split in its name, as in results_val.json."
    )


def find_categories(index: Index, given: Sequence[Id], findings: list[Finding]) -> Rows:
    """Return the row of each result's category, by its ID or its name, or -1."""
    if pc.index(index.findings["code"], "category-ids-differ").as_py() >= 0:
        raise DatasetError(
            "the dataset's splits give one category ID to different names, so its categories are "
            "uncertain. Open only the split that it is for."
        )
    ids = index.categories["id"].to_pylist()
    known = {name: row for row, name in enumerate(index.category_names)}
    known |= {own: row for row, own in reversed(list(enumerate(ids)))}
    rows = {own: known.get(str(own), -1) for own in dict.fromkeys(given)}
    categories = np.array([rows[own] for own in given], np.int64)
    if unknown := [own for own, row in rows.items() if row < 0]:
        numbers = [own for own in rows if isinstance(own, int)]
        code, remedy = "prediction-of-unknown-category", "Write the dataset's own category IDs"
        if len(numbers) == len(rows) and min(numbers) >= 0 and max(numbers) <= len(ids):
            code = _PLACES_AS_IDS
            remedy = (
                f"Its IDs go from {min(numbers)} to {max(numbers)}, like places in a list, and "
                f"the dataset's from {ids[0]} to {ids[-1]}. If so, the rest are wrong too; none is "
                f"remapped. {remedy}"
            )
        message = (
            f"{counted(int((categories < 0).sum()), 'prediction')} of {len(given):,} left out: "
            f'their "category_id" is not in the dataset ({_listed(unknown)}). {remedy}.'
        )
        findings.append(Finding(code, "error", message))
    return categories


def _listed(ids: Sequence[Id]) -> str:
    return some_of([str(own)[:60] for own in ids])

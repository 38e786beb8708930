"""A dataset as another process needs it: where it lies, and which of its rows are selected.

The filters are not run again there, since an audit takes time and flags may have changed.
Predictions stay behind, since a worker that reads images has no use for them.
"""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..anchors.audit.analysis import AnchorAnalysis
from ..anchors.recipe import Recipe
from ..dataset.dataset import Dataset
from ..dataset.files import mirrors_of, unmirrored
from ..dataset.query import Query
from ..dataset.selection import Selection
from ..dataset.splits import Flags, Rows
from ..errors import DatasetError
from ..formats.opening import open_recognised
from ..formats.recognition import recognise

if TYPE_CHECKING:
    from ..dataset.remote.mirror import Mirror


@dataclass(frozen=True)
class Reference:
    path: Path
    images: Path | None
    mirrors: "list[Mirror]"  # unpickling them says which URLs those two stand for
    name: str
    given_name: str | None
    version: str
    item_flags: bytes
    object_flags: bytes
    sort: Query
    order: Rows | None  # of the items, where it would take an analysis to find
    recipes: tuple[Recipe, Recipe | None, tuple[int, ...]] | None

    @classmethod
    def to(cls, data: Dataset) -> "Reference":
        selection = data.selection
        sort = Query(sort=selection.query.sort, seed=selection.query.seed)
        recipes = None
        if isinstance(analysis := selection.query.analysis, AnchorAnalysis):
            recipes = (analysis.recipe, analysis.versus, analysis.sizes)
        return cls(
            data.source.path,
            data.source.images,
            mirrors_of(data.source.path, data.source.images),
            data.name,
            data.given_name,
            data.index.version,
            _packed(selection.item_flags),
            _packed(selection.object_flags),
            sort,
            selection.items.astype(np.int32) if sort.needs_analysis else None,
            recipes,
        )

    def follow(self) -> Dataset:
        """Open the dataset again from its cached index, with the same rows selected."""
        data = open_recognised(recognise(self.path, self.images))
        index = data.index
        if index.version != self.version:
            raise DatasetError(
                f"{unmirrored(str(self.path), self.mirrors)}: the files have changed since this "
                "dataset was opened, so another process cannot see the same one. Open it again."
            )
        analysis = AnchorAnalysis(index, *self.recipes) if self.recipes else None
        selection = Selection(
            index,
            replace(self.sort, analysis=analysis),
            _unpacked(self.item_flags, len(index.items)),
            _unpacked(self.object_flags, len(index.objects)),
        )
        if self.order is not None:
            vars(selection)["items"] = self.order  # where the cached property would put it
        return replace(data, name=self.name, given_name=self.given_name, selection=selection)


def _packed(flags: Flags) -> bytes:
    return zlib.compress(np.packbits(flags).tobytes())


def _unpacked(packed: bytes, count: int) -> Flags:
    bits = np.frombuffer(zlib.decompress(packed), np.uint8)
    return np.unpackbits(bits, count=count).astype(np.bool_)

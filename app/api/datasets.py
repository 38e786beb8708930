"""Opening and narrowing datasets."""

from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Self

from ..anchors.audit.analysis import AnchorAnalysis
from ..anchors.audit.sweep import parse_sizes
from ..anchors.recipes import DEFAULT_PRESET
from ..dataset import dataset
from ..dataset.query import Query
from ..formats.opening import open_dataset
from ..sharing.saved.flags import with_flags
from .recipes import PathLike, as_recipe

Sizes = str | int | Iterable[int]


class Dataset(dataset.Dataset):
    """An opened dataset, or the part of one that `where` selected."""

    def where(
        self,
        query: str | Query,
        recipe: object = None,
        versus: object = None,
        sweep: Sizes | None = None,
    ) -> Self:
        """Narrow or sort the dataset, as in `where("category=dog&size=small")`.

        Args:
            recipe: For the filters about anchors, such as `verdict=unreachable`.
            versus: The other recipe, for `was` and `change`.
            sweep: The input's short sides, for `varies`.

        Each of the three stays as an earlier `where` had it, unless it is given.
        """
        query = Query.parse(query) if isinstance(query, str) else query
        return super().where(
            analysis_of(self, recipe, versus, sweep).joined_to(with_flags(query, self))
        )


def analysis_of(
    data: dataset.Dataset, recipe: object, versus: object = None, sweep: Sizes | None = None
) -> AnchorAnalysis:
    earlier = data.selection.query.analysis
    if not isinstance(earlier, AnchorAnalysis):
        earlier = AnchorAnalysis(data.index, as_recipe(DEFAULT_PRESET))
    if isinstance(sweep, Iterable) and not isinstance(sweep, str):
        sweep = ",".join(map(str, sweep))
    return AnchorAnalysis(
        data.index,
        earlier.recipe if recipe is None else as_recipe(recipe),
        earlier.versus if versus is None else as_recipe(versus),
        earlier.sizes if sweep is None else parse_sizes(str(sweep)),
    )


def open(path: PathLike, images: PathLike | None = None, name: str | None = None) -> Dataset:
    """Open a dataset's folder or one of its files. Annotations open without their pictures too.

    Args:
        images: The pictures' folder, where it is not beside the annotations.
        name: The name that its flags are saved under, if that is not its folder's.

    Raises:
        DatasetError: The path is no dataset, or is damaged as a whole.
    """
    opened = open_dataset(path, images)
    opened = replace(opened, name=name or opened.name)
    return Dataset(*(getattr(opened, field.name) for field in fields(opened)))

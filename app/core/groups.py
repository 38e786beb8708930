"""Images or objects in groups, by the values of any field. `--by` reports on each group."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from ..errors import QueryError
from .fields import Context, Field, Groups, field_of
from .splits import RowMask, Rows

MAX_GROUPS = 100

T = TypeVar("T")


@dataclass(frozen=True)
class Breakdown(Generic[T]):
    """A result for each group. The filter `field=KEY` lists the group with that key."""

    field: str
    level: str  # "image" or "object": what the field describes
    groups: dict[str, T]
    labels: list[str]  # the keys in their order, which JavaScript loses where they are numbers
    unlisted: int  # the smallest groups, where there are more than `MAX_GROUPS`


def groups_by(
    context: Context, name: str, items: RowMask, objects: RowMask
) -> tuple[Field, list[str], int]:
    """Find the groups that some images, or some objects, fall into.

    Returns:
        The field, the labels of the largest groups, and the number of the other groups.
    """
    field = field_of(context, name)
    if field.level == "object" and not context.index.has_objects:
        raise QueryError(f"{name} describes objects, and this dataset has one label per image.")
    groups = field.groups(context)
    counts = group_counts(groups, items if field.level == "image" else objects)
    labels = [groups.labels[place] for place in largest(counts, MAX_GROUPS)]
    return field, labels, int(np.count_nonzero(counts)) - len(labels)


def group_counts(groups: Groups, mask: RowMask) -> Rows:
    """Count the rows of a mask in each group."""
    codes = groups.codes.compress(mask if groups.rows is None else mask[groups.rows])
    return np.bincount(codes.astype(np.intp) + 1, minlength=len(groups.labels) + 1)[1:]


def largest(counts: Rows, most: int) -> list[int]:
    """Return the places of the highest counts above zero, in the order of the places."""
    places = np.flatnonzero(counts)
    return sorted(places[np.argsort(-counts[places], kind="stable")[:most]].tolist())

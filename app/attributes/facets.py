"""The sidebar's counts for each attribute."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..core.groups import group_counts, largest
from ..core.query import NOT
from ..core.ranges import FEW_VALUES
from ..core.selection import Selection, select
from ..progress import Progress, no_progress
from .fields import NONE, Attribute, NumberAttribute, attributes_of

_MAX_LABEL = 200  # characters; a longer text is no value to choose from a list


@dataclass(frozen=True)
class AttributeFacet:
    """The counts leave this attribute's own filter out, so they say what a choice would give."""

    name: str
    level: str  # whether images or objects have it, and are counted
    is_histogram: bool  # its values are ranges of numbers
    values: list[str]  # as the filter takes them
    counts: list[int]
    missing: int  # that have no value
    unlisted: int  # further values, which are rarer


def attribute_facets(
    selection: Selection, progress: Progress = no_progress
) -> list[AttributeFacet]:
    """Count the values of each attribute."""
    compute = partial(_facets, selection)
    return selection.workspace.cache.get(("facets", selection.serial), compute, progress)


def _facets(selection: Selection, progress: Progress) -> list[AttributeFacet]:
    fields = attributes_of(selection.workspace, progress).values()
    facets: list[AttributeFacet] = []
    for field in fields:
        progress("counting attributes", len(facets) / len(fields))
        facets.append(_facet(selection, field))
    return facets


def _facet(selection: Selection, field: Attribute) -> AttributeFacet:
    if (query := selection.query.without(field.name, field.name + NOT)) != selection.query:
        selection = select(selection.workspace, query.without("sort", "seed"))
    groups = field.groups(selection.context)
    labels = groups.labels
    counts = group_counts(groups, selection.mask_of(field))
    none = len(labels) - 1 if labels[-1] == NONE else labels.index(NONE)
    missing, counts[none] = int(counts[none]), 0
    is_number = isinstance(field, NumberAttribute)
    if is_number or len(labels) <= FEW_VALUES + 1:  # these keep their places as the filter changes
        places = [place for place in range(len(labels)) if place != none]
    else:
        places = sorted(largest(counts, FEW_VALUES), key=lambda place: -counts[place])
    places = [place for place in places if len(labels[place]) <= _MAX_LABEL]
    return AttributeFacet(
        name=field.name,
        level=field.level,
        is_histogram=is_number and ".." in labels[0],
        values=[labels[place] for place in places],
        counts=counts[places].tolist(),
        missing=missing,
        unlisted=int(np.count_nonzero(counts) - np.count_nonzero(counts[places])),
    )

"""The sidebar's counts for each attribute."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.groups import group_counts, largest
from ..core.query import NOT
from ..core.ranges import FEW_VALUES
from ..core.selection import Selection
from ..progress import Progress, no_progress, tracked
from .fields import Attribute, NumberAttribute, TextAttribute, attributes_of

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


@dataclass(frozen=True)
class AttributesView:
    facets: list[AttributeFacet]
    notices: list[str]  # about keys that are left out


def attributes_view(selection: Selection, progress: Progress = no_progress) -> AttributesView:
    """Count the values of each attribute."""

    def count(report: Progress) -> AttributesView:
        fields = attributes_of(selection.workspace, report)
        each = tracked(fields.values(), report, "counting attributes")
        return AttributesView([_facet(selection, field) for field in each], fields.notices)

    return selection.workspace.cache.get(("facets", selection.serial), count, progress)


def _facet(selection: Selection, field: Attribute) -> AttributeFacet:
    asked = selection.query[field.name] + selection.query[field.name + NOT]
    groups = field.groups(selection.context)
    labels = groups.labels
    counts = group_counts(groups, selection.without(field.name).mask_of(field))
    missing, counts = int(counts[-1]), counts[:-1]
    places: Sequence[int] = range(len(counts))  # bins and a few texts keep their order
    if isinstance(field, TextAttribute) and len(counts) > FEW_VALUES:
        # A rare value that the filter names is listed too, so that it can be seen and turned off.
        chosen = np.flatnonzero(field.labels_named(asked)[:-1])[:FEW_VALUES].tolist()
        places = sorted({*largest(counts, FEW_VALUES), *chosen}, key=lambda k: (-counts[k], k))
    places = [place for place in places if len(labels[place]) <= _MAX_LABEL]
    return AttributeFacet(
        name=field.name,
        level=field.level,
        is_histogram=isinstance(field, NumberAttribute) and ".." in labels[0],
        values=[labels[place] for place in places],
        counts=counts[places].tolist(),
        missing=missing,
        unlisted=int(np.count_nonzero(counts) - np.count_nonzero(counts[places])),
    )

"""Recent selections, since a screen asks for its own again with every request."""

from functools import lru_cache

from ..anchors.audit.analysis import AnchorAnalysis
from ..dataset.query import Query
from ..dataset.selection import Selection, select
from ..dataset.source import Progress

selected = lru_cache(maxsize=48)(select)


def analysed_selection(analysis: AnchorAnalysis, query: Query, progress: Progress) -> Selection:
    """Select with a query, first running the audit if one of its filters needs that."""
    joined = analysis.joined_to(query, progress) if query.needs_analysis else query
    return selected(analysis.index, joined)

"""Joining a query to what its filters ask about, beyond the index."""

from ..analysis.checks.report import with_findings
from ..analysis.predictions.matching import with_predictions
from ..dataset.dataset import Dataset
from ..dataset.query import Query
from ..dataset.source import Progress, no_progress
from ..sharing.saved.flags import with_flags


def joined(query: Query, data: Dataset, progress: Progress = no_progress) -> Query:
    """Join the dataset's flags, findings and predictions to a query. Anchors are joined apart."""
    query = with_flags(query, data)
    query = with_findings(query, data, progress)
    return with_predictions(query, data, progress)

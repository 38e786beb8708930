"""Give a query all that its filters ask for, apart from a recipe."""

from ..analysis.checks.report import with_findings
from ..analysis.predictions.matching import with_predictions
from ..dataset.dataset import Dataset
from ..dataset.query import Query
from ..dataset.source import Progress, no_progress
from ..sharing.saved.flags import with_flags


def joined(query: Query, data: Dataset, progress: Progress = no_progress) -> Query:
    return with_predictions(with_findings(with_flags(query, data), data, progress), data, progress)

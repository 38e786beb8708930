"""The ways in which a table of labels can be read, and the choice of one."""

from fastapi import APIRouter

from ...browse.overview import DatasetView, describe
from ...browse.readings import ReadingsView, readings_view
from ...edits.history import with_readable_edits
from ...errors import NotFoundError
from ...formats.tables.mapping import questions_in, remember
from ..parameters import OpenDatasets, OpenWorkspace

router = APIRouter(prefix="/api/datasets/{name}", tags=["data"])


@router.get("/columns")
def get_readings(workspace: OpenWorkspace, photo: int = 0) -> ReadingsView:
    """Each reading of a table whose columns are ambiguous, on one photo."""
    return readings_view(workspace.unedited, photo)


@router.put("/columns")
def choose_reading(catalogue: OpenDatasets, name: str, role: str, answer: str) -> DatasetView:
    """Read the table in one of those ways, now and in every later command."""
    questions = {own.role: own for own in questions_in(catalogue.get(name).index)}
    if role not in questions:
        raise NotFoundError(f"There is no choice to make about {role!r} in this dataset.")
    remember(questions[role], answer)
    return describe(with_readable_edits(catalogue.reload(name)))

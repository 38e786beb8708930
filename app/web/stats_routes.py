"""JSON for the Stats page."""

from fastapi import APIRouter

router = APIRouter(prefix="/api/datasets/{name}", tags=["stats"])

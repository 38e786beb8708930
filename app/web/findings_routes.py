"""JSON for the Findings page."""

from fastapi import APIRouter

router = APIRouter(prefix="/api/datasets/{name}", tags=["findings"])

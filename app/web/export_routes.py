"""A selection as a file to download."""

from fastapi import APIRouter

router = APIRouter(prefix="/api/datasets/{name}", tags=["exports"])

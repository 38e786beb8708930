"""Saved views and flags."""

from fastapi import APIRouter

router = APIRouter(tags=["saved"])

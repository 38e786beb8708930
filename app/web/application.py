"""The FastAPI application."""

from collections.abc import Iterable

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from ..dataset.dataset import Dataset
from ..errors import AnchorscopeError, NotFoundError
from ..views.setup import STATIC
from . import (
    anchor_routes,
    audit_routes,
    data_routes,
    export_routes,
    pages,
    picture_routes,
    recipe_routes,
    saved_routes,
)
from .catalogue import Catalogue
from .guard import Guard


def create_app(datasets: Iterable[Dataset], host: str = "127.0.0.1") -> FastAPI:
    # FastAPI's own documentation pages load scripts from a CDN, so only the schema is served.
    app = FastAPI(
        title="Anchorscope", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None
    )
    app.state.catalogue = Catalogue(datasets)
    app.add_middleware(Guard, listening_on=host)
    app.add_exception_handler(AnchorscopeError, _refuse)
    app.add_exception_handler(RequestValidationError, _refuse)
    for routes in (
        pages,
        data_routes,
        picture_routes,
        anchor_routes,
        audit_routes,
        recipe_routes,
        export_routes,
        saved_routes,
    ):
        app.include_router(routes.router)
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/healthz")
    async def get_health() -> dict[str, str]:
        return {"status": "ok"}

    return app


def _refuse(request: Request, error: Exception) -> Response:
    status, message = 404 if isinstance(error, NotFoundError) else 400, str(error)
    if isinstance(error, RequestValidationError):
        message = " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
    if "text/html" in request.headers.get("accept", ""):
        return pages.page(request, "refusal.html", {"message": message}, status)
    return JSONResponse({"detail": message}, status)

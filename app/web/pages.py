"""The HTML pages."""

import secrets
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.templating import Jinja2Templates

from ..views.setup import explorer_context
from .parameters import Data, Open

_templates = Jinja2Templates(str(files("anchorscope.templates")))

router = APIRouter(include_in_schema=False)


def page(request: Request, template: str, context: dict[str, Any], status: int = 200) -> Response:
    nonce, root = secrets.token_urlsafe(16), request.scope.get("root_path", "")
    policy = (
        f"default-src 'self'; script-src 'self' 'nonce-{nonce}'; img-src 'self' blob: data:; "
        "object-src 'none'; base-uri 'none'; form-action 'self'"
    )
    links = {name: f"{root}/d/{quote(name, safe='')}" for name in request.app.state.catalogue.names}
    context = context | {"nonce": nonce, "root": root, "datasets": links}
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return _templates.TemplateResponse(request, template, context, status, headers)


@router.get("/")
def home(request: Request, catalogue: Open) -> Response:
    query = f"?{request.url.query}" if request.url.query else ""
    return RedirectResponse(f"d/{quote(catalogue.names[0], safe='')}{query}")


@router.get("/d/{name}")
def explorer(request: Request, data: Data) -> Response:
    access = {"can_write": True, "share_token": None}
    context = explorer_context(data, root=request.scope.get("root_path", ""), access=access)
    return page(request, "explorer.html", context)

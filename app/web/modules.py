"""The explorer's modules, as they are written, in one response."""

import json

from fastapi import APIRouter, Request, Response

from ..dataset.cache import digest
from ..views.setup import STATIC, module_texts

router = APIRouter(include_in_schema=False)


@router.get("/static/modules.js")
def get_modules(request: Request) -> Response:
    loader = (STATIC / "loader.js").read_text("utf-8")
    script = f"{loader}loadModules({json.dumps(module_texts())});\n"
    headers = {"ETag": f'"{digest(script)}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(script, media_type="text/javascript", headers=headers)

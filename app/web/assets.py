"""The explorer's modules as they are written, and its styles, in one response each."""

import json
from functools import lru_cache

from fastapi import APIRouter, Response

from ..browse.page import STATIC, assets_version, module_texts, styles

router = APIRouter(include_in_schema=False)


@lru_cache(maxsize=1)
def script(version: str) -> bytes:
    """Return the loader with all modules. `version` only keys the cache."""
    loader = (STATIC / "loader.js").read_text("utf-8")
    return f"{loader}loadModules({json.dumps(module_texts())});\n".encode()


def _headers(is_current: bool) -> dict[str, str]:
    """A page names the version that it wants, so a browser need never ask for that again."""
    return {"Cache-Control": "max-age=31536000, immutable"} if is_current else {}


# These are `async` so that they do not wait behind the grid's first requests.
@router.get("/static/modules.js")
async def get_modules(v: str = "") -> Response:
    version = assets_version()
    return Response(script(version), 200, _headers(v == version), "text/javascript")


@router.get("/static/styles.css")
async def get_styles(v: str = "") -> Response:
    return Response(styles(), 200, _headers(v == assets_version()), "text/css")

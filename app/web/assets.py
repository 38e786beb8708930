"""The explorer's modules as they are written, and its styles, in one response each."""

import json

from fastapi import APIRouter, Response

from ..views.assets import STATIC, assets_version, module_texts, styles

router = APIRouter(include_in_schema=False)


def _asset(text: str, media_type: str, version: str) -> Response:
    """A page names the version that it wants, so a browser need never ask for that again."""
    lasting = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(text, 200, lasting if version == assets_version() else None, media_type)


@router.get("/static/modules.js")
def get_modules(v: str = "") -> Response:
    loader = (STATIC / "loader.js").read_text("utf-8")
    return _asset(f"{loader}loadModules({json.dumps(module_texts())});\n", "text/javascript", v)


@router.get("/static/styles.css")
def get_styles(v: str = "") -> Response:
    return _asset(styles(), "text/css", v)

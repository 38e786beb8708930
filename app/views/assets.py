"""The front end's files, for the server and for an exported page alike."""

import base64
from importlib.resources import files
from pathlib import Path

from ..formats.loose import files_below, stamp_of

STATIC = Path(str(files("anchorscope.static")))
_SHEETS = (  # a later one overrides an earlier one
    *("tokens", "base", "controls", "layout", "shell", "sidebar", "charts", "heatmaps"),
    *("reports", "browse", "viewer", "lab", "audit", "stats", "findings", "predictions"),
    *("sharing", "saved", "home"),
)


def module_texts() -> dict[str, str]:
    """The explorer's modules by their import-map names."""
    paths = {path.relative_to(STATIC / "js").as_posix(): path for path in STATIC.glob("js/**/*.js")}
    return {
        f"anchorscope/{name}": path.read_text("utf-8")
        for name, path in sorted(paths.items())
        if not name.startswith("home/")
    }


def styles() -> str:
    return "\n".join((STATIC / "css" / f"{name}.css").read_text("utf-8") for name in _SHEETS)


def logo_url() -> str:
    return data_url((STATIC / "logo.svg").read_bytes(), "image/svg+xml")


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def assets_version() -> str:
    """It changes when one of the files does."""
    return stamp_of(files_below(STATIC, (".js", ".css")))[:16]

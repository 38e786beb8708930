"""The pages' modules, styles and logo."""

import base64
import os
from importlib.resources import files
from pathlib import Path

from ..storage.cache import digest
from ..storage.files import change_stamp

STATIC = Path(str(files("anchorscope.static")))
_SHEETS = (  # a later one overrides an earlier one
    *(
        "tokens",
        "base",
        "controls",
        "layout",
        "shell",
        "sidebar",
        "attributes",
        "charts",
        "heatmaps",
    ),
    *("reports", "browse", "viewer", "lab", "audit", "stats", "findings", "predictions"),
    *("classifiers", "changes", "review", "edits", "sharing", "saved", "home", "map"),
    "readings",
    "opening",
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
    found = ((folder, name) for folder, _, names in os.walk(STATIC) for name in names)
    paths = sorted(f"{folder}/{name}" for folder, name in found if name.endswith((".js", ".css")))
    return digest([(path, change_stamp(os.stat(path))) for path in paths])  # noqa: PTH116

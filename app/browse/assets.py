"""The pages' modules, styles and logo."""

import base64
import os
import re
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


_IMPORT = re.compile(r'^import (\{[\w\s,]*\}) from ("[^"]+");', re.M)
_EXPORT = re.compile(r"^export ((?:async )?(?:function\*?|class|const) (\w+|\{[^}]*\}))", re.M)
_BOUND_NAME = re.compile(r"\w+\b(?!:)")


def script() -> str:
    """Return the explorer's modules as one script.

    A browser takes a millisecond to fetch each module, even from a `data:` URL, and keeps no
    compiled code for those. A bundler would need a build step in every install from source.
    """
    paths = {path.relative_to(STATIC / "js").as_posix(): path for path in STATIC.glob("js/**/*.js")}
    modules = (
        f'"anchorscope/{name}": {_as_function(path.read_text("utf-8"))},\n'
        for name, path in sorted(paths.items())
        if not name.startswith("home/")
    )
    loader = (STATIC / "loader.js").read_text("utf-8")
    start = 'loadModule("anchorscope/main.js").catch(reportError);'
    return f'"use strict";\n{loader}const MODULES = {{\n{"".join(modules)}}};\n{start}\n'


def _as_function(module: str) -> str:
    """This takes named imports without circles, and exports of constants, functions and classes."""
    names = [name for _, bound in _EXPORT.findall(module) for name in _BOUND_NAME.findall(bound)]
    body = _IMPORT.sub(
        lambda found: f"const {found[1].replace(' as ', ': ')} = await loadModule({found[2]});",
        _EXPORT.sub(r"\1", module),
    )
    body = body.replace('import("anchorscope/', 'loadModule("anchorscope/')
    return f"async () => {{\n{body}return {{ {', '.join(names)} }};\n}}"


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

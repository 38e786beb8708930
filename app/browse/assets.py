"""The pages' modules, styles and logo."""

import base64
import os
import re
from collections.abc import Iterable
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


def scripts() -> tuple[str, str]:
    """Return the explorer's modules as two scripts: those that `main.js` imports, and the others.

    A browser takes a millisecond to fetch each module, even from a `data:` URL, and keeps no
    compiled code for those. A bundler would need a build step in every install from source.
    """
    texts = {
        f'"anchorscope/{path.relative_to(STATIC / "js").as_posix()}"': path.read_text("utf-8")
        for path in sorted(STATIC.glob("js/**/*.js"))
        if path.parent.name != "home"
    }
    first = ['"anchorscope/main.js"']
    for name in first:  # which grows
        first += [own for _, own in _IMPORT.findall(texts[name]) if own not in first]

    def added(names: Iterable[str]) -> str:
        modules = "".join(f"{name}: {_as_function(texts[name])},\n" for name in names)
        return f"Object.assign(MODULES, {{\n{modules}}});\n"

    loader = (STATIC / "loader.js").read_text("utf-8")
    later = added(name for name in texts if name not in first)
    start = f"queueMicrotask(() => loadModule({first[0]}).catch(reportError));\n"
    return f'"use strict";\n{loader}{added(first)}{start}', f'"use strict";\n{later}'


def script() -> str:
    """Return both scripts as one, for a page that has no server."""
    return "".join(scripts())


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

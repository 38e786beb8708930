"""The `anchorscope` command. Results go to stdout; progress and errors go to stderr."""

import os
import sys
from collections.abc import Callable, Sequence
from difflib import get_close_matches

import typer

from ..errors import AnchorscopeError
from .audit import audit
from .cache import cache
from .check import check
from .evaluate import evaluate
from .explain import explain
from .export import export
from .fit import fit
from .get import get
from .info import info
from .recipe import recipe
from .saved import saved
from .serve import serve
from .terminal import say

COMMANDS: dict[str, Callable[..., None]] = {
    "get": get,
    "info": info,
    "check": check,
    "audit": audit,
    "explain": explain,
    "fit": fit,
    "evaluate": evaluate,
    "export": export,
    "recipe": recipe,
    "saved": saved,
    "cache": cache,
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a named command, or else `serve`. Exits with status 2 for input that is refused."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    name = words.pop(0) if words and words[0] in COMMANDS else ""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    others = f"Other commands: {', '.join(COMMANDS)}. Each has its own --help."
    settings = {"help_option_names": ["--help", "-h"]}
    app.command(epilog=None if name else others, context_settings=settings)(
        COMMANDS.get(name, serve)
    )
    try:
        if not name and words and not os.path.lexists(words[0]):
            for meant in get_close_matches(words[0], COMMANDS, 1, cutoff=0.7):
                raise AnchorscopeError(f"{words[0]} is no path or command. Did you mean {meant}?")
        app(words, prog_name=f"anchorscope {name}".strip())
    except AnchorscopeError as error:
        say(f"error: {error}", err=True)
        sys.exit(2)

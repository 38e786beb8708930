"""The `anchorscope` command. Results go to stdout; progress and errors go to stderr."""

import sys
from collections.abc import Callable, Sequence

import typer

from ..errors import AnchorscopeError
from .explain import explain
from .info import info
from .recipe import recipe
from .serve import serve
from .terminal import say

COMMANDS: dict[str, Callable[..., None]] = {"info": info, "explain": explain, "recipe": recipe}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a named command, or else `serve`. Exits with status 2 for input that is refused."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    name = words.pop(0) if words and words[0] in COMMANDS else ""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    others = f"Other commands: {', '.join(COMMANDS)}. Each has its own --help."
    app.command(epilog=None if name else others)(COMMANDS.get(name, serve))
    try:
        app(words, prog_name=f"anchorscope {name}".strip())
    except AnchorscopeError as error:
        say(f"error: {error}", err=True)
        sys.exit(2)

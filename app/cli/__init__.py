"""The `anchorscope` command. Results go to stdout; progress and errors go to stderr."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from importlib import import_module

import typer

from ..errors import AnchorscopeError
from .terminal import say

COMMANDS = (
    "get",
    "info",
    "check",
    "audit",
    "explain",
    "fit",
    "evaluate",
    "export",
    "recipe",
    "saved",
    "cache",
)


def command(name: str) -> Callable[..., None]:
    """Import a command from the module of its name. Only the one that runs is imported."""
    function: Callable[..., None] = getattr(import_module(f".{name}", __name__), name)
    return function


def _tune_process() -> None:
    gc.set_threshold(100_000)  # imports and readers make many objects, and almost no cycles
    sys.setswitchinterval(0.001)  # a thread that has read from a file need not wait 5 ms to go on
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that it tidies up


def _refuse_misspelt_command(word: str) -> None:
    meant = get_close_matches(word, COMMANDS, 1, cutoff=0.7)
    if meant and not os.path.lexists(word):
        raise AnchorscopeError(f"{word} is no path or command. Did you mean {meant[0]}?")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a named command, or else `serve`. Exits with status 2 for input that is refused."""
    if arguments is None:
        _tune_process()
    words = list(sys.argv[1:] if arguments is None else arguments)
    name = words.pop(0) if words and words[0] in COMMANDS else ""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    others = f"Other commands: {', '.join(COMMANDS)}. Each has its own --help."
    settings = {"help_option_names": ["--help", "-h"]}
    register = app.command(epilog=None if name else others, context_settings=settings)
    register(command(name or "serve"))
    try:
        if not name and words:
            _refuse_misspelt_command(words[0])
        app(words, prog_name=f"anchorscope {name}".strip())
    except AnchorscopeError as error:
        say(f"error: {error}", err=True)
        sys.exit(2)

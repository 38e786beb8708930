"""The `anchorscope` command. Results go to stdout; progress and errors go to stderr."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import Any

import typer

from ..errors import AnchorscopeError
from ..words import readable
from .process import tune_process
from .terminal import say

COMMANDS = (
    "get",
    "info",
    "check",
    "label-issues",
    "audit",
    "simulate",
    "explain",
    "fit",
    "evaluate",
    "diff",
    "edit",
    "export",
    "recipe",
    "flags",
    "saved",
    "cache",
)
_PATH_METAVAR = re.compile("PATH|FILE|DIR|FOLDER")


def command(name: str) -> Callable[..., None]:
    """Import a command from the module of its name. Only the one that runs is imported."""
    name = name.replace("-", "_")
    function: Callable[..., None] = getattr(import_module(f".{name}", __name__), name)
    return function


def _refuse_misspelt_command(word: str) -> None:
    meant = get_close_matches(word, COMMANDS, 1, cutoff=0.7)
    if meant and not os.path.lexists(word):
        raise AnchorscopeError(f"{word} is no path or command. Did you mean {meant[0]}?")


def _checked(context: object, parameter: Any, value: object) -> object:
    """A local path may hold any bytes. All other text must be UTF-8."""
    if isinstance(value, tuple | list):
        return [_checked(context, parameter, each) for each in value]
    if not isinstance(value, str | Path):
        return value
    text = str(value)
    if _PATH_METAVAR.search(parameter.metavar or "") and "://" not in text:
        # As in a shell, ~backup is a plain name if there is no such user. pathlib would raise.
        is_plain = os.path.expanduser(text).startswith("~")  # noqa: PTH111
        return type(value)(Path.cwd() / value) if is_plain else value
    if readable(text) != text:
        name = parameter.opts[0] if parameter.opts[0].startswith("-") else parameter.metavar
        raise AnchorscopeError(
            f"{name} {readable(text)}: this is not UTF-8 text. Type it again, or set the terminal "
            "to UTF-8."
        )
    return value


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a named command, or else `serve`. Exits with status 2 for input that is refused."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    name = words.pop(0) if words and words[0] in COMMANDS else ""
    if arguments is None:
        tune_process(serves=not name)
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    others = f"Other commands: {', '.join(COMMANDS)}. Each has its own --help."
    settings = {"help_option_names": ["--help", "-h"]}
    register = app.command(epilog=None if name else others, context_settings=settings)
    register(command(name or "serve"))
    run = typer.main.get_command(app)
    for parameter in run.params:
        parameter.callback = _checked
    try:
        if not name and words:
            _refuse_misspelt_command(words[0])
        run(words, prog_name=f"anchorscope {name}".strip())
    except AnchorscopeError as error:
        say(f"error: {error}", err=True)
        sys.exit(2)

"""What programs and links can use. `python -m tests.released.surface` prints it all."""

import inspect
from pathlib import Path

import typer

import anchorscope
from anchorscope.cli import COMMANDS, command
from anchorscope.core.fields import field_names
from anchorscope.core.query import query_keys
from anchorscope.web.application import create_app


def arguments(function):
    """Each with its default, and with its place if it can be given by place."""
    listed = [
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ]
    parts = []
    for place, each in enumerate(listed):
        part = each.name if each.kind is each.KEYWORD_ONLY else f"{place}.{each.name}"
        if each.default is not each.empty:
            part += f"={each.default!r}".replace(" ", "")
        parts.append(part)
    return parts


def members(cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("anchorscope")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    return sorted(name for name in names if not name.startswith("_"))


def python_names():
    for module in (anchorscope, anchorscope.masks):
        for name in module.__all__:
            value, full_name = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isfunction(value):
                yield full_name, arguments(value)
            elif inspect.isclass(value):
                yield full_name, members(value)
                for member in members(value):
                    if inspect.isfunction(method := getattr(value, member, None)):
                        yield f"{full_name}.{member}", arguments(method)
            else:
                yield full_name, []


def command_group():
    app = typer.Typer(add_completion=False)
    for name in ("serve", *COMMANDS):
        app.command(name)(command(name))
    return typer.main.get_command(app)


def commands():
    """Each command with all spellings of its options."""
    for name, each in command_group().commands.items():
        spellings = [word for p in each.params for word in (*p.opts, *p.secondary_opts)]
        yield f"command {name}", sorted(word for word in spellings if word.startswith("-"))


def routes():
    for path, methods in sorted(create_app([]).openapi()["paths"].items()):
        for method, route in methods.items():
            names = {p["name"] for p in route.get("parameters", []) if p["in"] == "query"}
            if names >= set(query_keys()):
                names = names - set(query_keys()) | {"QUERY"}
            yield f"{method.upper()} {path}", sorted(names)


def surface():
    return dict(
        [
            *python_names(),
            *commands(),
            *routes(),
            ("QUERY", sorted(query_keys())),
            ("sorts", sorted(field_names(lambda each: each.sorts))),
            ("presets", sorted(anchorscope.presets())),
            ("verdicts", list(anchorscope.Verdict)),
            ("causes", list(anchorscope.Cause)),
        ]
    )


def released():
    lines = Path(__file__).with_name("surface.txt").read_text().splitlines()
    entries = [line.partition(":") for line in lines if line and not line.startswith("#")]
    return {name: parts.split() for name, _, parts in entries}


if __name__ == "__main__":
    for name, parts in surface().items():
        print(f"{name}:", *parts)

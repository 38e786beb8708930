"""Write the parts of the manual that come from the code. `make docs` runs this.

A page marks each part with `<!-- generated: NAME -->` and `<!-- end -->`, where NAME is a function
in `PARTS`. All other text on the page is left as it is.
"""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import typer

import anchorscope
from anchorscope.anchors.assigners import ASSIGNERS
from anchorscope.anchors.augmentation.pipeline import Pipeline
from anchorscope.anchors.recipe import Recipe
from anchorscope.anchors.simulation.results import LOSS_MEANINGS
from anchorscope.anchors.tables import Part
from anchorscope.anchors.verdicts import CAUSE_MEANINGS
from anchorscope.checks.fields import known_codes
from anchorscope.cli import COMMANDS, command
from anchorscope.core.fields import field_names
from anchorscope.edits.fixes import FIXES
from anchorscope.evaluation.results.classes import CONVENTIONS
from anchorscope.formats import registry
from anchorscope.formats.downloads.known import KNOWN
from anchorscope.web.application import create_app
from anchorscope.words import amount

DOCS = Path(__file__).parents[1] / "docs"
PARTS: dict[str, Callable[[], Iterable[str]]] = {}

_MARKED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_SHARED_FROM = 7  # an option of so many commands is described once, for all of them
_DATASET_ROUTE = "/api/datasets/{name}"
# Each pair of braces names a module and the constant that enforces the limit.
_LIMITS = {
    "An annotation file of COCO, CVAT, VIA or Label Studio": "{formats.text MAX_TEXT_BYTES}",
    "A label file for one image": "{formats.sidecar_labels.folders MAX_FILE_BYTES}, or "
    "{formats.labelling_tools.labelme MAX_FILE_BYTES} for labelme",
    "A YOLO dataset": "{formats.yolo.config MAX_CLASSES} classes",
    "A file of MNIST or CIFAR images": "{formats.classification.pixel_arrays MAX_ARRAY_BYTES}, "
    "with {formats.classification.pixel_arrays MAX_IMAGES} images",
    "An archive": "{formats.unpacking MAX_MEMBERS} members, which may unpack to "
    "{formats.archives MAX_RATIO} times its size",
    "An image that is decoded, or a mask": "{geometry.masks MAX_PIXELS} pixels",
    "A table of attributes": "{attributes.columns MAX_ATTRIBUTES} columns, and "
    "{formats.tables.files MAX_CSV_BYTES} as CSV",
    "A file of predictions": "{evaluation.results.files MAX_BYTES}",
    "An ONNX model": "{models.onnx_files MAX_BYTES}, with an input of "
    "{models.layouts MAX_SIDE} px a side",
    "A recipe": "{anchors.generator MAX_ANCHORS} anchors on an image",
    "A simulation": "{anchors.augmentation.base MAX_EPOCHS} epochs",
    "Flags that are set at once": "{saved.flags MAX_AT_ONCE}",
    "An exported HTML file": "{exports.offline.page MAX_PHOTOS} photos, or "
    "{exports.offline.page MAX_PACKED} images of MNIST or CIFAR",
    "A contact sheet": "{exports.sheets MAX_CELLS} photos",
    "An export of tiles": "{exports.tiles MAX_TILES} tiles",
}


def part(write: Callable[[], Iterable[str]]) -> Callable[[], Iterable[str]]:
    """Register a function that gives the lines of one part."""
    PARTS[write.__name__] = write
    return write


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for number, row in enumerate([heading, *rows]):
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
        if number == 0:
            yield "|---" * len(heading) + "|"


def code(words: Iterable[object]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def summary(text: str | None) -> str:
    """Return the first paragraph of a docstring, on one line."""
    return " ".join(inspect.cleandoc(text or "").partition("\n\n")[0].split())


def sentence_case(text: str) -> str:
    return text[0].upper() + text[1:]


def typer_commands() -> dict[str, Any]:
    app = typer.Typer(add_completion=False)
    for name in ("serve", *COMMANDS):
        app.command(name)(command(name))
    return dict(typer.main.get_command(app).commands)  # type: ignore[attr-defined]


def options_of(each: Any) -> list[Any]:
    return [parameter for parameter in each.params if parameter.opts[0].startswith("-")]


def common_options() -> list[tuple[str, str]]:
    """Return the usage and the help of each option that many commands share."""
    counts = Counter(
        (f"{option.opts[0]} {option.metavar or ''}".strip(), option.help)
        for each in typer_commands().values()
        for option in options_of(each)
    )
    return [option for option, count in counts.items() if count >= _SHARED_FROM]


@part
def shared_options() -> Iterator[str]:
    return table(["Option", "Meaning"], [(f"`{usage}`", text) for usage, text in common_options()])


@part
def commands() -> Iterator[str]:
    shared = {usage.split()[0] for usage, _ in common_options()}
    rows = []
    for name, each in typer_commands().items():
        options = options_of(each)
        arguments = [own.metavar for own in each.params if own not in options]
        spellings = [word for own in options for word in (*own.opts, *own.secondary_opts)]
        usage = " ".join(["anchorscope" if name == "serve" else name, *arguments])
        own = code(word for word in spellings if word not in shared)
        rows.append((f"`{usage}`", summary(each.help), own))
    return table(["Command", "What it does", "Its own options"], rows)


@part
def routes() -> Iterator[str]:
    paths = sorted(create_app([]).openapi()["paths"])
    below = [path for path in paths if path.startswith(f"{_DATASET_ROUTE}/")]
    yield f"The server's own routes are {code(path for path in paths if path not in below)}.\n"
    yield f"These are under `{_DATASET_ROUTE}`:"
    yield code(path.removeprefix(_DATASET_ROUTE) for path in below) + "."


@part
def sorts() -> Iterator[str]:
    yield f"The sorts are {code(field_names(lambda each: each.sorts))}."


@part
def causes() -> Iterator[str]:
    return table(["`cause`", "Meaning"], [(code([k]), text) for k, text in CAUSE_MEANINGS.items()])


@part
def losses() -> Iterator[str]:
    return table(["`loss`", "Meaning"], [(code([k]), text) for k, text in LOSS_MEANINGS.items()])


@part
def presets() -> Iterator[str]:
    rows = [
        (f"`{name}`", anchorscope.recipe(name).about.upstream) for name in anchorscope.presets()
    ]
    return table(["Preset", "What it reproduces"], rows)


def found_in(hint: Any, wanted: Callable[[Any], bool]) -> list[Any]:
    """Return the wanted types anywhere inside a type, each once."""
    if wanted(hint):
        return [hint]
    return list(dict.fromkeys(own for inner in get_args(hint) for own in found_in(inner, wanted)))


def parts_in(hint: Any) -> list[Any]:
    return found_in(hint, lambda each: inspect.isclass(each) and issubclass(each, Part))


def settings_of(struct: Any) -> str:
    """List a table's settings with the words that each takes. A list of words is given once."""
    hints, listed = get_type_hints(struct), []
    seen: set[tuple[str, ...]] = {()}
    for name in struct.__struct_fields__:
        literals = found_in(hints[name], lambda each: get_origin(each) is Literal)
        words = tuple(word for literal in literals for word in get_args(literal))
        listed.append(f"`{name}`" if words in seen else f"`{name}` ({', '.join(words)})")
        seen.add(words)
    return ", ".join(listed)


@part
def assigners() -> Iterator[str]:
    rows = [
        (f"`{each.__struct_config__.tag}`", each.title, settings_of(each)) for each in ASSIGNERS
    ]
    return table(["`rule`", "Assigner", "Settings"], rows)


@part
def recipe_tables() -> Iterator[str]:
    rows = []
    for name, hint in get_type_hints(Recipe).items():
        for struct in parts_in(hint) if name != "matching" else []:
            tag = struct.__struct_config__.tag
            title = f"`[{name}]`" + (f" of `kind` `{tag}`" if tag else "")
            rows.append((title, summary(struct.__doc__), settings_of(struct)))
    return table(["Table", "What it holds", "Settings"], rows)


@part
def transforms() -> Iterator[str]:
    rows = [
        (f"`{each.__struct_config__.tag}`", settings_of(each))
        for each in parts_in(get_type_hints(Pipeline)["transforms"])
    ]
    return table(["`type`", "Settings"], rows)


@part
def formats() -> Iterator[str]:
    for module in registry.readers([*registry.FORMATS, registry.CLASS_FOLDERS]):
        yield "- " + re.sub(r"(\S*\*[^\s,]*)", r"`\1`", module.LOOKS_FOR)


@part
def downloads() -> Iterator[str]:
    rows = [
        (f"[`{own.name}`]({own.website})", amount(own.size), sentence_case(own.makers), own.terms)
        for own in KNOWN.values()
    ]
    return table(["Name", "Size", "Made by", "Terms"], rows)


@part
def finding_codes() -> Iterator[str]:
    yield f"These findings have a fix: {code(sorted(FIXES))}.\n"
    yield f"You correct these in the files: {code(sorted(known_codes().difference(FIXES)))}."


@part
def class_conventions() -> Iterator[str]:
    rows = [(f"`{name}`", sentence_case(text)) for name, text in CONVENTIONS.items()]
    return table(["`--classes`", "The classes are read as"], rows)


def call_of(name: str, function: Callable[..., object]) -> str:
    """Write a function's signature without its types."""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def described(owner: object, names: Iterable[str]) -> Iterator[str]:
    """List the functions and the properties among some names, each with its summary."""
    for name in names:
        value = getattr(owner, name)
        if inspect.isfunction(value):
            yield f"- `{call_of(name, value)}`: {summary(value.__doc__)}"
        elif isinstance(value, property | cached_property) and value.__doc__:
            yield f"- `{name}`: {summary(value.__doc__)}"


@part
def functions() -> Iterator[str]:
    return described(anchorscope, dir(anchorscope))


@part
def dataset() -> Iterator[str]:
    names = [name for name in dir(anchorscope.Dataset) if not name.startswith("_")]
    return described(anchorscope.Dataset, names)


@part
def mask_functions() -> Iterator[str]:
    return described(anchorscope.masks, anchorscope.masks.__all__)


@part
def errors() -> Iterator[str]:
    kinds = code(name for name in dir(anchorscope) if re.fullmatch(r"(?!Anchor)\w+Error", name))
    yield f"Refused input raises an `AnchorscopeError`. Its kinds are {kinds}."


def limit_in_words(place: re.Match[str]) -> str:
    module, name = place[1].split()
    value: int = getattr(import_module(f"anchorscope.{module}"), name)
    if not name.endswith("BYTES"):
        return f"{value:,}"
    if value % (1 << 20):
        return amount(value)
    return f"{value >> 20} MiB" if value % (1 << 30) else f"{value >> 30} GiB"


@part
def limits() -> Iterator[str]:
    rows = [(what, re.sub(r"\{(.+?)\}", limit_in_words, text)) for what, text in _LIMITS.items()]
    return table(["Input", "Limit"], rows)


def regenerated(text: str) -> str:
    """Return a page with each of its marked parts written anew."""
    return _MARKED.sub(lambda own: "\n".join([own[1], *PARTS[own[2]](), "", own[3]]), text)


def main() -> None:
    for page in sorted(DOCS.glob("*.md")):
        old = page.read_text("utf-8")
        if (new := regenerated(old)) != old:
            page.write_text(new, "utf-8")
            print(f"Wrote docs/{page.name}")


if __name__ == "__main__":
    main()

"""Recipes from presets, TOML files and edits; and back again."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

from ..errors import RecipeError, suggest
from .recipe import Recipe
from .validation import validate

DEFAULT_PRESET = "torchvision-faster-rcnn"
MAX_RECIPE_BYTES = 1 << 20  # a dumped MMDetection config has about 10 kB
_TAGS = ("kind", "rule")  # another value here is another kind of table, with other fields
_WORD = re.compile(r"(?!(true|false|inf|nan)$)[a-z][a-z0-9-]*")
_TAGGED = ("shapes", "matching")


@cache
def preset_names() -> list[str]:
    folder = files(__package__) / "presets"
    return sorted(
        f.name.removesuffix(".toml") for f in folder.iterdir() if f.name.endswith(".toml")
    )


@cache
def preset(name: str) -> Recipe:
    if name not in preset_names():
        raise RecipeError(f"There is no preset {name!r}. {suggest(name, preset_names())}")
    text = (files(__package__) / "presets" / f"{name}.toml").read_text("utf-8")
    return msgspec.structs.replace(parse_recipe(text), preset=name)


def parse_recipe(text: str) -> Recipe:
    """Read TOML: a whole recipe, or `preset = "name"` and the fields that differ from it."""
    tables = _parse_toml(text)
    name = tables.get("preset")
    return _build(_merge(as_tables(preset(str(name))), tables) if name else tables)


def edit(recipe: Recipe, changes: Mapping[str, object]) -> Recipe:
    """Return the recipe with some fields changed, as in `{"matching.high": 0.6}`."""
    tables: dict[str, dict[str, object]] = {}
    for key, value in changes.items():
        table, dot, field = key.partition(".")
        if not dot:
            raise RecipeError(f"{key!r} names no field. Write table.field, such as matching.high.")
        tables.setdefault(table, {})[field] = value
    return _build(_merge(as_tables(recipe), tables)) if tables else recipe


def parse_changes(settings: Iterable[str]) -> dict[str, object]:
    """Read `table.field=value` settings, with values in TOML. Words need no quotes."""
    changes: dict[str, object] = {}
    for key, _, text in (setting.partition("=") for setting in settings):
        try:
            changes[key.strip()] = _parse_toml(f"value = {text}")["value"]
        except RecipeError:
            changes[key.strip()] = text.strip()
    return changes


def format_changes(changes: Mapping[str, object]) -> list[str]:
    """The inverse of `parse_changes`."""
    words = {key for key, value in changes.items() if _WORD.fullmatch(str(value))}
    return [f"{k}={v if k in words else _toml_value(v)}" for k, v in changes.items()]


def to_toml(recipe: Recipe) -> str:
    """Every field is written, so that the file means the same whatever becomes of its preset."""
    tables = as_tables(recipe)
    lines = [f"preset = {_toml_value(name)}", ""] if (name := tables.pop("preset")) else []
    for table, values in {"about": tables.pop("about"), **tables}.items():
        lines += [f"[{table}]", *(f"{k} = {_toml_value(v, 0)}" for k, v in values.items()), ""]
    return "\n".join(lines)


def _toml_value(value: object, indent: int = -1) -> str:
    """JSON's lists, numbers and strings are TOML's too, but for one character."""
    text = msgspec.json.format(msgspec.json.encode(_whole_numbers(value)), indent=indent)
    return text.decode().replace("\x7f", "\\u007f")


def _whole_numbers(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def differences(recipe: Recipe, base: Recipe) -> dict[str, object]:
    """The changes for which `edit(base, changes)` gives the recipe."""
    old = as_tables(base)
    changes: dict[str, object] = {}
    for table, values in as_tables(recipe).items():
        if isinstance(values, dict):
            before = {} if _changes_kind(table, old[table], values) else old[table]
            changes |= {f"{table}.{k}": v for k, v in values.items() if before.get(k) != v}
    return changes


def as_tables(recipe: Recipe) -> dict[str, Any]:
    tables: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(recipe))
    return tables


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise RecipeError(f"This is not valid TOML: {error}. Correct that place.") from error


def _changes_kind(table: str, old: dict[str, Any], new: dict[str, Any]) -> bool:
    return table in _TAGGED and any(tag in new and new[tag] != old.get(tag) for tag in _TAGS)


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for table, values in changes.items():
        old = base.get(table)
        if (
            isinstance(old, dict)
            and isinstance(values, dict)
            and not _changes_kind(table, old, values)
        ):
            merged[table] = old | values
    return merged


def _build(tables: dict[str, Any]) -> Recipe:
    try:
        recipe = msgspec.convert(tables, Recipe)
    except msgspec.ValidationError as error:
        raise RecipeError(_describe(str(error))) from error
    validate(recipe)
    return recipe


def _describe(message: str) -> str:
    """Turn "Expected `float` <= 1.0 - at `$.matching.high`" into a sentence led by the field."""
    fault, _, place = message.replace("`", "").partition(" - at $.")
    if found := re.fullmatch(r"Object (contains unknown|missing required) field (.*)", fault):
        field = f"{place}.{found[2]}".lstrip(".")
        if found[1] == "missing required":
            return (
                f"{field} is missing. "
                f'Add it, or start from a preset with preset = "{DEFAULT_PRESET}".'
            )
        return f"{field} is not a field of this recipe. Check its spelling."
    for term, word in (
        ("float", "a number"),
        ("int", "a whole number"),
        ("array", "a list"),
        ("str", "text"),
    ):
        fault = re.sub(rf"\b{term}\b", word, fault)
    return f"{place}: {fault[0].lower()}{fault[1:]}. Correct that field."

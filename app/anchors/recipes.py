"""Recipes from presets and TOML, edits to them, and recipes as text again.

TOML is written by a few lines around msgspec's encoder, because tomli-w puts every number of a list
on a line of its own. Users edit these files, and YOLOv5's nine anchors would take 44 lines.
"""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
import numpy as np

from ..core.index import Index
from ..errors import RecipeError, suggest
from .generator import per_level
from .recipe import DefaultBoxes, ListedShapes, Recipe
from .validation import validate

DEFAULT_PRESET = "torchvision-faster-rcnn"
YOLO_PRESET = "ultralytics-yolo11"
OBB_PRESET = "ultralytics-yolo11-obb"
MAX_RECIPE_BYTES = 1 << 20  # a dumped MMDetection config has about 10 kB
# These tables come in several kinds, each with its own fields. The named field says which kind.
KIND_FIELDS = {"shapes": "kind", "matching": "rule", "augmentation": "kind"}
_BARE_WORD = re.compile(r"(?!(true|false|inf|nan)$)[a-z][a-z0-9-]*")  # text that needs no quotes
_TYPE_NAMES = {"float": "a number", "int": "a whole number", "array": "a list", "str": "text"}
_PLAIN_WORDS = {
    r"a (whole )?number (?=[<>])": "",
    " of length ": " whose length is ",
    "<=": "at most",
    ">=": "at least",
    "<": "under",
    ">": "above",
    r" \| ": " or ",
    ", got ": ", not ",
    r"\.0$": "",
}
INPUT_MULTIPLE = 32  # pixels: the step between the input sizes that are proposed

Changes = dict[str, Any]
"""New values for a recipe's fields, by `table.field`."""


def default_preset(index: Index) -> str:
    """Name the preset that a dataset opens under."""
    if index.has_rotated_boxes:
        return OBB_PRESET
    return YOLO_PRESET if index.format == "yolo" else DEFAULT_PRESET


@cache
def preset_names() -> list[str]:
    folder = files(__package__) / "presets"
    return sorted(
        f.name.removesuffix(".toml") for f in folder.iterdir() if f.name.endswith(".toml")
    )


@cache
def preset(name: str) -> Recipe:
    """Return the recipe of one of `preset_names`."""
    if name not in preset_names():
        raise RecipeError(f"There is no preset {name!r}. {suggest(name, preset_names())}")
    text = (files(__package__) / "presets" / f"{name}.toml").read_text("utf-8")
    # Tests validate the presets, so that a launch need not.
    return msgspec.convert(_tables_of(text) | {"preset": name}, Recipe)


def parse_recipe(text: str) -> Recipe:
    """Read TOML: a whole recipe, or `preset = "name"` and the fields that differ from it."""
    return _build(_tables_of(text))


def _tables_of(text: str) -> dict[str, Any]:
    tables = _parse_toml(text)
    name = tables.get("preset")
    return _merge(as_tables(preset(str(name))), tables) if name else tables


def edit(recipe: Recipe, changes: Mapping[str, object]) -> Recipe:
    """Return the recipe with some fields changed, as in `{"matching.high": 0.6}`."""
    tables: dict[str, dict[str, object]] = {}
    for key, value in changes.items():
        table, dot, field = key.partition(".")
        if not dot:
            raise RecipeError(f"{key!r} names no field. {_full_name_hint(recipe, key)}")
        tables.setdefault(table, {})[field] = value
    return _build(_merge(as_tables(recipe), tables)) if tables else recipe


def _full_name_hint(recipe: Recipe, key: str) -> str:
    """Say what to write for a name without a table, as a trainer's own arguments are."""
    if key == "imgsz":
        return "For imgsz, set both resize.short and resize.long."
    tables = as_tables(recipe).items()
    names = [f"{name}.{key}" for name, own in tables if isinstance(own, dict) and key in own]
    return f"Write {' or '.join(names) or 'table.field, such as matching.high'}."


def parse_changes(settings: Iterable[str]) -> Changes:
    """Read `table.field=value` settings, with values in TOML. Words need no quotes."""
    changes: Changes = {}
    for setting in settings:
        key, _, text = setting.partition("=")
        try:
            changes[key.strip()] = _parse_toml(f"value = {text}")["value"]
        except RecipeError:
            changes[key.strip()] = text.strip()
    return changes


def format_changes(changes: Mapping[str, object]) -> list[str]:
    """The inverse of `parse_changes`."""
    return [
        f"{key}={value if _BARE_WORD.fullmatch(str(value)) else _toml_value(value)}"
        for key, value in changes.items()
    ]


def to_toml(recipe: Recipe) -> str:
    """Write every field, so that the file means the same whatever becomes of its preset."""
    tables = as_tables(recipe)
    name = tables.pop("preset")
    lines = [f"preset = {_toml_value(name)}", ""] if name else []
    for table, values in {"about": tables.pop("about"), **tables}.items():
        fields = [f"{key} = {_toml_value(value, spaced=True)}" for key, value in values.items()]
        lines += [f"[{table}]", *fields, ""]
    return "\n".join(lines)


def _toml_value(value: object, spaced: bool = False) -> str:
    """Write a value as JSON, which is also TOML but for tables and the character DEL."""
    comma, equals = (", ", " = ") if spaced else (",", "=")
    if isinstance(value, dict):
        fields = (f"{key}{equals}{_toml_value(own, spaced)}" for key, own in value.items())
        return f"{{{comma.join(fields)}}}"
    if isinstance(value, list | tuple):
        return f"[{comma.join(_toml_value(each, spaced) for each in value)}]"
    return msgspec.json.encode(with_integers(value)).decode().replace("\x7f", "\\u007f")


def with_integers(value: Any) -> Any:
    """Turn whole floats into integers at any depth of lists, so that 32.0 is written as 32."""
    if isinstance(value, list | tuple):
        return list(map(with_integers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def differences(recipe: Recipe, base: Recipe) -> Changes:
    """Return the changes for which `edit(base, changes)` gives the recipe."""
    old = as_tables(base)
    changes: Changes = {}
    for table, values in as_tables(recipe).items():
        if isinstance(values, dict):
            before = _inherited(table, old[table], values)
            changes |= {f"{table}.{k}": v for k, v in values.items() if before.get(k) != v}
    return changes


def as_tables(recipe: Recipe) -> dict[str, Any]:
    """Return a fresh copy of the recipe as plain dictionaries and lists, as TOML would give it."""
    tables: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(recipe))
    return tables


def _parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise RecipeError(f"This is not valid TOML: {error}. Correct that place.") from error


def _inherited(table: str, old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that a table keeps unless `new` gives them.

    A table of another kind keeps none. Loader steps of one's own hold for every format.
    """

    def changes(field: str) -> bool:
        return field in new and field in old and with_integers(new[field]) != old[field]

    if table == "loader" and changes("steps"):
        return old | {"voc_steps": [], "yolo_steps": []}
    return {} if changes(KIND_FIELDS.get(table, "")) else old


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merge field by field."""
    merged = base | changes
    for table, values in changes.items():
        old = base.get(table)
        if isinstance(old, dict) and isinstance(values, dict):
            merged[table] = _inherited(table, old, values) | values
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
    for term, word in _TYPE_NAMES.items():
        fault = re.sub(rf"\b{term}\b", word, fault)
    if not fault.startswith("Expected "):
        return f"{place}: {fault[0].lower()}{fault[1:]}. Correct that field."
    for pattern, words in _PLAIN_WORDS.items():
        fault = re.sub(pattern, words, fault)
    return f"{place} must be {fault.removeprefix('Expected ')}."


def resized_input(recipe: Recipe, short: int, long: int | None = None) -> Changes:
    """Change the short side. The long side follows in proportion, unless it is given."""
    resize = recipe.resize
    if recipe.levels.grids_hw and short != resize.short:
        raise RecipeError(
            "The recipe's grids were measured at its present size. "
            "Remove levels.grids_hw to try another."
        )
    if long is None:
        long = round(resize.long * short / resize.short)
    return {"resize.short": short, "resize.long": long}


def can_add_level(recipe: Recipe) -> bool:
    """SSD's levels and measured grids come from one backbone, so they are fixed."""
    fixed = isinstance(recipe.shapes, DefaultBoxes) or recipe.levels.grids_hw
    return not fixed and recipe.levels.strides[0] > 1


def sizes_field(recipe: Recipe) -> str:
    """Return the field of `[shapes]` that holds sizes in pixels. SSD's shapes have none."""
    return "sizes_wh" if isinstance(recipe.shapes, ListedShapes) else "sizes"


def sizes_by_level(recipe: Recipe) -> list[Any]:
    """Return the values of `sizes_field`, as a plain list for each level."""
    return per_level(as_tables(recipe)["shapes"][sizes_field(recipe)], recipe)


def finer_level(recipe: Recipe, stride: int, sizes: list[Any]) -> Changes:
    """Put a level before the finest. It has the given sizes, and the finest's ratios and base."""
    changes: Changes = {"levels.strides": [stride, *recipe.levels.strides]}
    shapes = as_tables(recipe)["shapes"]
    for field in ("ratios", "bases"):
        if len(shapes.get(field, ())) > 1:  # a lone entry serves the new level too
            changes[f"shapes.{field}"] = [shapes[field][0], *shapes[field]]
    return changes | {f"shapes.{sizes_field(recipe)}": [sizes, *sizes_by_level(recipe)]}


def scaled_sizes(sizes: Any, factor: float) -> Any:
    return (np.array(sizes) * factor).tolist()


def half_the_stride(recipe: Recipe) -> tuple[str, Changes]:
    """Propose a finer level, with shapes of half the size. Also return a title for that."""
    if not can_add_level(recipe):
        raise RecipeError("This recipe's levels are fixed.")
    stride = recipe.levels.strides[0] // 2
    if len(recipe.levels.strides) == 1:  # such a network has no pyramid to add to
        return f"Stride {stride}", {"levels.strides": [stride]}
    sizes = scaled_sizes(sizes_by_level(recipe)[0], 0.5)
    return f"Adding stride {stride}", finer_level(recipe, stride, sizes)

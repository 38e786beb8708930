"""A view of the page as a command and as Python. Its folder's name stands for its path."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from ..anchors.recipe import Recipe
from ..anchors.recipes import differences, preset
from ..dataset.dataset import Dataset
from ..dataset.query import KEYS, Query
from ..views.recipe import recipes_in

Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Commands:
    shell: str
    python: str


def commands_for(data: Dataset, pairs: Pairs) -> Commands:
    view, query = dict(pairs), Query.from_pairs(pair for pair in pairs if pair[0] in KEYS)
    recipe, versus = recipes_in(pairs)
    folder = data.source.name
    path = f"./{folder}" if folder.startswith("-") else folder
    renamed = bool(query.flag) and data.name != folder
    page = view.get("page")
    results = (
        data.predictions.name
        if data.predictions and (query.outcomes or page == "predictions")
        else None
    )
    given = {"name": data.name if renamed else None, "predictions": results}
    named = {key: value for key, value in given.items() if value}
    opened = f"anchorscope.open({folder!r}{''.join(f', {k}={v!r}' for k, v in named.items())})"
    if not results:
        pairs = [pair for pair in pairs if pair[0] not in ("score", "iou", "overlap")]
    where = "&".join(f"{key}={_escaped(value)}" for key, value in pairs if key in KEYS)
    ours = _options("recipe", "set", recipe, pairs)

    if (item := view.get("item")) and data.index.has_objects:
        if chosen := view.get("object"):
            python = f"anchorscope.explain({opened}, {chosen!r}, {_python(recipe)})"
            return _commands(["explain", path, "--object", chosen, *ours], python)
        python = f"anchorscope.assign({opened}, {item!r}, {_python(recipe)})"
        return _commands(["explain", path, "--item", item, *ours], python)
    if item:
        return _commands(
            ["info", path, "--where", f"id={_escaped(item)}"], f"{opened}.image({item!r})"
        )

    if page == "findings":
        return _commands(["check", path], f"anchorscope.check({opened})")

    report = view.get("report", "audit") if page == "anchors" else None
    words, arguments = [path, *["--where", where] * bool(where)], [repr(where)]
    words += [word for key, value in named.items() for word in (f"--{key}", value)]
    if report or query.needs_analysis:
        words += ours
    if query.needs_analysis:
        arguments.append(f"recipe={_python(recipe)}")
    if versus and (report == "compare" or query.was or query.change):
        words += _options("versus", "versus_set", versus, pairs)
        arguments += [f"versus={_python(versus)}"] * (report != "compare")
    if (sweep := view.get("sweep")) and (report == "sweep" or query.varies is not None):
        words += ["--sweep", sweep]
        arguments += [f"sweep={sweep!r}"] * (report != "sweep")
    selected = f"{opened}.where({', '.join(arguments)})" if where else opened

    if page == "predictions" and results:
        return _commands(["evaluate", *words, *ours], f"anchorscope.evaluate({selected})")
    if report is None:
        return _commands(["info", *words], selected)
    function, more = "audit", ""
    if report == "fit":
        seed, most = view.get("fit", "0"), view.get("max_shapes")
        words += ["--seed", seed, *["--max-shapes", most or ""] * bool(most)]
        numbers = {"seed": seed, "max_shapes": most or ""}
        function, more = (
            "fit",
            "".join(f", {k}={int(v)}" for k, v in numbers.items() if v.isdecimal()),
        )
    elif report == "compare" and versus:
        function, more = "compare", f", {_python(versus)}"
    elif report == "sweep" and sweep:
        function, more = "sweep", f", {sweep!r}"
    python = f"anchorscope.{function}({selected}, {_python(recipe)}{more})"
    return _commands(["fit" if report == "fit" else "audit", *words], python)


def _commands(words: list[str], python: str) -> Commands:
    return Commands(shlex.join(["anchorscope", *words]), python)


def _escaped(value: str) -> str:
    """Only what the query's own syntax would misread."""
    return "".join(
        quote(char) if char in "&%+" or not char.isprintable() else char for char in value
    )


def _options(key: str, changes_key: str, recipe: Recipe, pairs: Pairs) -> list[str]:
    option = f"--{changes_key.replace('_', '-')}"
    changes = [word for name, value in pairs if name == changes_key for word in (option, value)]
    return [f"--{key}", recipe.preset, *changes]


def _python(recipe: Recipe) -> str:
    changes = differences(recipe, preset(recipe.preset))
    return f"anchorscope.recipe({recipe.preset!r}, {changes!r})" if changes else repr(recipe.preset)

"""A view of the page as a command and as Python. Paths start at the dataset's folder."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..anchors.links import recipes_in
from ..anchors.recipe import Recipe
from ..anchors.recipes import differences, preset
from ..attributes.columns import Joined
from ..core.query import Query, escaped
from ..core.source import Source
from ..evaluation.fields import MATCHING_KEYS
from ..storage.files import mirror_of, restore_urls
from ..words import readable
from ..workspace import Workspace

Pairs = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Commands:
    shell: str
    python: str


def commands_for(workspace: Workspace, pairs: Pairs) -> Commands:
    """Return what gives the same result as the page whose URL has this query."""
    view = _View(workspace, pairs)
    if item := view.keys.get("item"):
        return view.for_image(item)
    page = view.keys.get("page")
    if page == "findings":
        return _commands(["check", *view.place], f"anchorscope.check({view.opened})")
    if page == "anchors":
        return view.for_report(view.keys.get("report", "audit"))
    if page == "predictions" and workspace.predictions:
        words = ["evaluate", *view.words("recall"), *view.by_words]
        return _commands(words, f"anchorscope.evaluate({view.selected()}{view.by_argument})")
    return _commands(["info", *view.words()], view.selected())


class _View:
    """A page's URL, and its parts as words of a command and as Python expressions."""

    def __init__(self, workspace: Workspace, pairs: Pairs) -> None:
        self._workspace = workspace
        self._pairs = pairs
        self.keys = dict(pairs)
        self._query = Query.in_url(pairs)
        self._recipe, self._versus = recipes_in(pairs)
        self._sweep = self.keys.get("sweep")
        by = self.keys.get("group", "")
        self.by_words, self.by_argument = (["--by", by], f", by={by!r}") if by else ([], "")

        path = _shown(workspace.source.path, workspace.source)
        self.place = [f"./{path}" if path.startswith("-") else path]
        arguments = repr(path)
        if workspace.source.images:
            images = _shown(workspace.source.images, workspace.source)
            self.place += ["--images", images]
            arguments += f", images={images!r}"
        self._open_options = {}
        if "flag" in self._query.field_names and workspace.given_name:
            self._open_options["name"] = workspace.given_name
        if workspace.predictions and (
            self._query.outcomes is not None or self.keys.get("page") == "predictions"
        ):
            self._open_options["predictions"] = _shown(workspace.predictions.path, workspace.source)
            if workspace.predictions.classes:
                self._open_options["classes"] = workspace.predictions.classes
        arguments += "".join(f", {key}={value!r}" for key, value in self._open_options.items())
        self._attribute_files = []
        uses_attributes = any(name.startswith("attr.") for name in (by, *self._query.field_names))
        if uses_attributes and (joined := workspace.attached(Joined)):
            self._attribute_files = [_shown(file, workspace.source) for file in joined.paths]
            arguments += f", attributes={self._attribute_files!r}"
        self.opened = f"anchorscope.open({arguments})"

        unused = () if "predictions" in self._open_options else MATCHING_KEYS
        self._where = str(self._query.without(*unused))
        self._filters_by_versus = not {"was", "change"}.isdisjoint(self._query.field_names)
        self._filters_by_sweep = "varies" in self._query.field_names

    def words(self, report: str | None = None) -> list[str]:
        """Return the path and the options that the filter needs, and that a report on it does."""
        words = [*self.place]
        if self._where:
            words += ["--where", self._where]
        for key, value in self._open_options.items():
            words += [f"--{key}", value]
        for file in self._attribute_files:
            words += ["--attributes", file]
        if report or self._query.needs_recipe:
            words += _options("recipe", "set", self._recipe, self._pairs)
        if self._versus and (report == "compare" or self._filters_by_versus):
            words += _options("versus", "versus_set", self._versus, self._pairs)
        if self._sweep and (report == "sweep" or self._filters_by_sweep):
            words += ["--sweep", self._sweep]
        return words

    def selected(self) -> str:
        """Return the Python for the filtered dataset."""
        if not self._where:
            return self.opened
        arguments = [repr(self._where)]
        if self._query.needs_recipe:
            arguments.append(f"recipe={_python(self._recipe)}")
        if self._versus and self._filters_by_versus:
            arguments.append(f"versus={_python(self._versus)}")
        if self._sweep and self._filters_by_sweep:
            arguments.append(f"sweep={self._sweep!r}")
        return f"{self.opened}.where({', '.join(arguments)})"

    def for_image(self, item: str) -> Commands:
        if not self._workspace.index.has_objects:
            words = ["info", *self.place, "--where", f"id={escaped(item)}"]
            return _commands(words, f"{self.opened}.image({item!r})")
        recipe_words = _options("recipe", "set", self._recipe, self._pairs)
        if chosen := self.keys.get("object"):
            python = f"anchorscope.explain({self.opened}, {chosen!r}, {_python(self._recipe)})"
            return _commands(["explain", *self.place, "--object", chosen, *recipe_words], python)
        python = f"anchorscope.assign({self.opened}, {item!r}, {_python(self._recipe)})"
        return _commands(["explain", *self.place, "--item", item, *recipe_words], python)

    def for_report(self, report: str) -> Commands:
        words = self.words(report)
        arguments = f"{self.selected()}, {_python(self._recipe)}"
        if report == "fit":
            numbers = {
                "seed": self.keys.get("fit", "0"),
                "max_shapes": self.keys.get("max_shapes", ""),
            }
            for name, number in numbers.items():
                if number.isascii() and number.isdecimal() and len(number) <= 18:
                    words += [f"--{name.replace('_', '-')}", number]
                    arguments += f", {name}={int(number)}"
            return _commands(["fit", *words], f"anchorscope.fit({arguments})")
        if report == "compare" and self._versus:
            python = f"anchorscope.compare({arguments}, {_python(self._versus)})"
        elif report == "sweep" and self._sweep:
            python = f"anchorscope.sweep({arguments}, {self._sweep!r})"
        else:
            words += self.by_words
            python = f"anchorscope.audit({arguments}{self.by_argument})"
        return _commands(["audit", *words], python)


def _shown(path: Path, source: Source) -> str:
    """Return a URL without its secrets, or a path from the folder that holds the dataset's.

    A command is passed on to others, so it tells nothing of the folders above that one.
    """
    if mirror := mirror_of(path):
        return restore_urls(str(path), [mirror])
    folder = source.path if source.root.is_relative_to(source.path) else source.root
    start = folder if Path.home().is_relative_to(folder) else folder.parent
    return path.relative_to(start).as_posix() if path.is_relative_to(start) else path.name


def _commands(words: list[str], python: str) -> Commands:
    return Commands(" ".join(map(_quoted, ["anchorscope", *words])), python)


def _quoted(word: str) -> str:
    """Quote a word for the shell. A path that is not UTF-8 is spelt byte by byte."""
    if readable(word) == word:
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"


def _options(key: str, changes_key: str, recipe: Recipe, pairs: Pairs) -> list[str]:
    option = f"--{changes_key.replace('_', '-')}"
    changes = [word for name, value in pairs if name == changes_key for word in (option, value)]
    return [f"--{key}", recipe.preset, *changes]


def _python(recipe: Recipe) -> str:
    changes = differences(recipe, preset(recipe.preset))
    return f"anchorscope.recipe({recipe.preset!r}, {changes!r})" if changes else repr(recipe.preset)

"""A view of the page as a command and as Python. Paths start at the dataset's folder."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..anchors.links import recipes_in
from ..anchors.recipes import differences, preset
from ..attributes.columns import Joined
from ..core.query import Query, escaped
from ..core.source import Source
from ..evaluation.fields import MATCHING_KEYS
from ..models.joining import models_of
from ..similarity.embeddings import Embedders
from ..similarity.fields import FIELD_NAMES
from ..storage.files import mirror_of, restore_urls
from ..words import readable
from ..workspace import Workspace

Pairs = Sequence[tuple[str, str]]

_OF_OPEN = (
    "images",
    "columns",
    "name",
    "predictions",
    "model",
    "classes",
    "attributes",
    "embeddings",
    "edited",
)
_FIELDS_THAT_NEED = {"versus": {"was", "change"}, "sweep": {"varies"}}


@dataclass(frozen=True)
class Commands:
    """One view, for a shell and for Python."""

    shell: str
    python: str


def commands_for(workspace: Workspace, pairs: Pairs) -> Commands:
    """Return what gives the same result as the page whose URL has this query."""
    keys, query = dict(pairs), Query.in_url(pairs)
    given = _Arguments(workspace, query, pairs)
    page, report = keys.get("page"), keys.get("report")
    needed = ["recipe"] * query.needs_recipe
    needed += [name for name, own in _FIELDS_THAT_NEED.items() if own & set(query.field_names)]
    opened = selected = given.call("anchorscope.open", ["path"], *_OF_OPEN)
    if "where" in given.python:
        selected = given.call(f"{opened}.where", ["where"], *needed)
    given.python |= {"opened": opened, "selected": selected}

    def on_selection(command: str, function: str, positional: list[str], *named: str) -> Commands:
        options = "where", *_OF_OPEN, "recipe", *needed, *positional, *named
        python = given.call(f"anchorscope.{function}", ["selected", *positional], *named)
        return Commands(given.command(command, *options), python)

    if (item := keys.get("item")) and not workspace.index.has_objects:
        given.add("where", f"id={escaped(item)}")
        return Commands(given.command("info", "where"), f"{opened}.image({item!r})")
    if item:
        function, subject = ("explain", "object") if keys.get("object") else ("assign", "item")
        python = given.call(f"anchorscope.{function}", ["opened", subject, "recipe"])
        return Commands(given.command("explain", subject, "recipe", "model", "classes"), python)
    if page == "findings":
        return Commands(given.command("check"), f"anchorscope.check({opened})")
    if page == "predictions" and workspace.run:
        if workspace.baseline and workspace.index.has_objects:
            return on_selection("evaluate", "compare_runs", [], "by")
        return on_selection("evaluate", "evaluate", [], "by", *["recipe"] * ("by" in given.python))
    if page != "anchors":
        return Commands(given.command("info", "where", *_OF_OPEN, *needed), selected)
    if report == "fit":
        return on_selection("fit", "fit", ["recipe"], "seed", "max_shapes")
    other = {"compare": "versus", "sweep": "sweep"}.get(str(report))
    if report and other in given.python:
        return on_selection("audit", report, ["recipe", other])
    return on_selection("audit", "audit", ["recipe"], "by")


class _Arguments:
    """The arguments that a URL gives, by name: each as a command's words, and as Python."""

    def __init__(self, workspace: Workspace, query: Query, pairs: Pairs) -> None:
        keys, source, results = dict(pairs), workspace.source, workspace.run
        path = _shown(source.path, source)
        self.words = {"path": [f"./{path}" if path.startswith("-") else path]}
        self.python = {"path": repr(path)}
        self.add("images", source.images and _shown(source.images, source))
        self.add("columns", ",".join(map("=".join, source.columns.items())) or None)
        uses_saved = workspace.is_edited or "flag" in query.field_names
        self.add("name", workspace.given_name if uses_saved else None)
        if workspace.is_edited:
            self.words["edited"], self.python["edited"] = ["--edited"], "True"
        uses_run = query.outcomes is not None or keys.get("page") == "predictions"
        if results and (uses_run or not workspace.index.has_objects):
            used = [file for run in workspace.runs if run.from_model for file in run.sources]
            if results.from_model and not workspace.index.has_objects:
                self.add("model", [_shown(file, source) for file in used] or None)
            given = [run for run in (workspace.baseline, results) if run and not run.from_model]
            runs = {run.name: _shown(run.path, source) for run in given}
            self.add("predictions", next(iter(runs.values()), None))
            self.add("classes", results.classes)
            if len(runs) > 1:
                named = [
                    own if own.endswith(name) else f"{name}={own}" for name, own in runs.items()
                ]
                self.add("predictions", named)
                self.python["predictions"] = repr(runs)
        else:
            query = query.without(*MATCHING_KEYS)
        if models := models_of(workspace):
            files = [own.detector.file for own in models]
            paths = [_shown(file.path, source) for file in files if file]
            self.add("model", paths[0] if len(paths) == 1 else paths or None)
            self.add("classes", models[-1].convention)
        self.add("where", str(query))
        fields, joined = [keys.get("group", ""), *query.field_names], workspace.attached(Joined)
        if joined and any(name.startswith("attr.") for name in fields):
            self.add("attributes", [_shown(file, source) for file in joined.paths])
        if (embedders := workspace.attached(Embedders)) and FIELD_NAMES.intersection(fields):
            origins = embedders.origins
            named = [own if isinstance(own, str) else _shown(own, source) for own in origins]
            self.add("embeddings", named or None)
        self.add("by", keys.get("group"))
        for name in ("sweep", "item", "object"):
            self.add(name, keys.get(name))
        numbers = {"seed": keys.get("fit", "0"), "max_shapes": keys.get("max_shapes", "")}
        for name, text in numbers.items():
            if text.isascii() and text.isdecimal() and len(text) <= 18:
                self.add(name, int(text))
        recipe, versus = recipes_in(pairs, workspace.index)
        for name, set_key, own in ("recipe", "set", recipe), ("versus", "versus_set", versus):
            if own:
                self.add(name, own.preset)
                self.words[name] += _words(set_key, [text for key, text in pairs if key == set_key])
                if changes := differences(own, preset(own.preset)):
                    self.python[name] = f"anchorscope.recipe({own.preset!r}, {changes!r})"

    def add(self, name: str, value: object) -> None:
        if value not in (None, ""):
            self.words[name] = _words(name, value if isinstance(value, list) else [value])
            self.python[name] = repr(value)

    def command(self, command: str, *names: str) -> str:
        """Write a command on the dataset, with those of the options that are given."""
        options = dict.fromkeys(
            ["path", "images", "columns", *names, *["name", "edited"] * ("edited" in self.words)]
        )
        words = (word for name in options for word in self.words.get(name, ()))
        return " ".join(["anchorscope", command, *map(_quoted, words)])

    def call(self, function: str, positional: list[str], *named: str) -> str:
        """Write a call, with those of the named arguments that are given."""
        keywords = [f"{name}={self.python[name]}" for name in named if name in self.python]
        return f"{function}({', '.join([self.python[name] for name in positional] + keywords)})"


def _words(name: str, values: Sequence[object]) -> list[str]:
    return [word for value in values for word in (f"--{name.replace('_', '-')}", str(value))]


def _shown(path: Path, source: Source) -> str:
    """Return a URL without its secrets, or a path from the folder that holds the dataset's.

    A command is passed on to others, so it tells nothing of the folders above that one.
    """
    if mirror := mirror_of(path):
        shown, origin = restore_urls(str(path), [mirror]), mirror.origin
        return os.path.relpath(shown, origin.parent) if isinstance(origin, Path) else shown
    folder = source.path if source.root.is_relative_to(source.path) else source.root
    start = folder if Path.home().is_relative_to(folder) else folder.parent
    return path.relative_to(start).as_posix() if path.is_relative_to(start) else path.name


def _quoted(word: str) -> str:
    """Quote a word for the shell. A path that is not UTF-8 is spelt byte by byte."""
    if readable(word) == word:
        return shlex.quote(word)
    return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"

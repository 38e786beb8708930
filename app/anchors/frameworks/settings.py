"""What every reader works with: a table of settings that checks types and remembers its use."""

import reprlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ...errors import RecipeError
from ..recipe import Length, Ratio, Recipe, Shift, Weight
from ..recipes import Changes, differences, edit, format_changes, preset
from ..tables import Pixels
from .documents import Code

NON_EMPTY = msgspec.Meta(min_length=1, max_length=64)
Lengths = Annotated[list[Length], NON_EMPTY]
Ratios = Annotated[list[Ratio], NON_EMPTY]
Sides = Annotated[list[Pixels], NON_EMPTY]
Weights = tuple[Weight, Weight, Weight, Weight]
Shifts = tuple[Shift, Shift, Shift, Shift]

USE_A_PRESET = "Start from the nearest preset, and edit its fields"
RECORDED = ("loader.", "resize.", "levels.strides", "levels.grids_hw", "coder.", "augmentation.")

_REQUIRED = object()
_brief = reprlib.Repr()
_brief.maxlevel, _brief.maxlist, _brief.maxtuple, _brief.maxstring = 3, 12, 12, 80


@dataclass(frozen=True)
class Imported:
    """A recipe, and a sentence for each setting that affects assignment but is not in it."""

    recipe: Recipe
    unhonoured: list[str]
    files: Sequence[Path] = ()  # all that were read


@dataclass
class Settings:
    """One table of a config. All the tables of a config share `notes`."""

    values: Mapping[Any, object]
    path: str = ""
    notes: list[str] = field(default_factory=list)
    read: set[str] = field(default_factory=set)

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def place(self, key: object) -> str:
        """Return a key's dotted path in the config, for messages."""
        return f"{self.path}.{str(key)[:80]}".lstrip(".")

    def get(self, key: str, kind: Any = Any, default: Any = _REQUIRED) -> Any:
        """Return the value as the given type, within its limits. None counts as missing."""
        self.read.add(key)
        if key not in self:
            if default is _REQUIRED:
                raise RecipeError(f"{self.place(key)} is missing. Add it.")
            return default
        try:
            return msgspec.convert(self.values[key], kind)
        except (msgspec.ValidationError, UnicodeError) as error:
            if Code.__name__ in str(error):
                raise self.refusal(key, "code is never run", "Write the values out") from error
            fault = str(error).replace("`", "").replace(" - at $", " at ")
            raise self.refusal(key, fault[0].lower() + fault[1:], "Correct it") from error

    def listed(self, key: str, kind: Any, default: Any = _REQUIRED) -> list[Any]:
        """Return a list of the type, for a setting that may also be one such value alone."""
        # Not a union: msgspec 0.23 crashes on a union of a bounded number and a tuple.
        if isinstance(self.values.get(key), list | tuple):
            return list(self.get(key, Annotated[list[kind], NON_EMPTY]))
        return [self.get(key, kind, default)]

    def table(self, key: str) -> "Settings":
        """Return the table under a key. A missing table is an empty one."""
        return Settings(self.get(key, dict, {}), self.place(key), self.notes)

    def tables(self, key: str) -> list["Settings"]:
        """Return the list of tables under a key. A missing list is an empty one."""
        return [
            Settings(values, f"{self.place(key)}[{number}]", self.notes)
            for number, values in enumerate(self.get(key, list[dict[Any, Any]], []))
        ]

    def refusal(self, key: str, cause: str, remedy: str) -> RecipeError:
        """Make the error for a setting that no recipe can be made from."""
        return RecipeError(f"{self._quote(key)}: {cause}. {remedy}.")

    def note(self, key: str, instead: str) -> None:
        """Record a setting as not honoured. `instead` says what the recipe does."""
        self.read.add(key)
        self.notes.append(f"{self._quote(key)} is not honoured: {instead}.")

    def expect(self, key: str, honoured: Collection[object], instead: str) -> None:
        """Note the setting unless it is missing or has one of the honoured values."""
        self.read.add(key)
        if key in self and self.values[key] not in list(honoured):
            self.note(key, instead)

    def require(self, key: str, known: Collection[object], cause: str) -> None:
        """Refuse the setting unless it is missing or has one of the known values."""
        self.read.add(key)
        if key in self and self.values[key] not in list(known):
            raise self.refusal(key, cause, USE_A_PRESET)

    def refuse_the_rest(self, harmless: str = "") -> None:
        """Refuse any key that was not read, but for the space-separated `harmless` ones."""
        for key in self._unread(harmless):
            self.require(key, [], "what this setting does is unknown")

    def note_the_rest(self, harmless: str = "") -> None:
        """Note each key that was not read, but for the space-separated `harmless` ones."""
        for key in self._unread(harmless):
            self.note(key, "it is unknown, and the recipe is made without it")

    def finish(self, name: str, changes: Changes) -> Imported:
        """Apply the changes to the named preset, and hand over the notes."""
        try:
            return Imported(edit(preset(name), changes), self.notes)
        except RecipeError as error:
            raise RecipeError(f"its settings make no valid recipe: {error}") from error

    def finish_config(self, name: str, changes: Changes) -> Imported:
        """As `finish`. The recipe also records how the loader and network are unlike the preset's.

        A snippet can then leave alone whatever the config has already.
        """
        own = differences(self.finish(name, changes).recipe, preset(name))
        values = format_changes({k: v for k, v in own.items() if k.startswith(RECORDED)})
        return self.finish(name, changes | {"about.config_values": values})

    def _unread(self, harmless: str) -> list[Any]:
        known = self.read | set(harmless.split())
        return [key for key in self.values if key not in known]

    def _quote(self, key: str) -> str:
        return f"{self.place(key)} = {brief(self.values.get(key))}"


def brief(value: object) -> str:
    """Return a value's `repr`, cut short enough for a message."""
    return _brief.repr(value)


def tidy(number: float) -> float:
    """Undo the rounding error of a division, so that 1 / (1 / x) is x again."""
    return float(f"{number:.14g}")


def size_changes(short: int, long: int) -> Changes:
    """Resize in proportion. A short side above the long side's limit is never reached."""
    return {"resize.short": min(short, long), "resize.long": long}


def stretch_changes(width: int, height: int) -> Changes:
    """Resize every image to one width and height."""
    return {"resize.fit": "stretch", "resize.short": height, "resize.long": width}


def multi_scale(shorts: Sequence[int], sampling: str = "choice") -> list[dict[str, Any]]:
    """Return the transform that draws the short side, or none if there is only one."""
    drawn = {"type": "resize", "short": list(shorts), "sampling": sampling}
    return [drawn] if len(set(shorts)) > 1 else []

"""What every writer works with: a record of which fields its text expresses."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from ...errors import RecipeError
from ..augmentation.pipeline import Pipeline
from ..generator import for_level, shape_counts
from ..recipe import Recipe
from ..recipes import KIND_FIELDS, as_tables, parse_changes, preset, with_integers
from .settings import RECORDED

TAGS = {table: f"{table}.{field}" for table, field in KIND_FIELDS.items()}
# These describe a run or an import. A snippet that leaves them out is still complete.
_OPTIONAL = ("batch", "epochs", "not_modelled", "for_short", "group_by_orientation")
# A field that has no effect while another has one of these values.
_NO_EFFECT = {
    "border.margin": ("border.mode", ["off"]),
    "sampler.size": ("sampler.kind", ["none", "hardest"]),
    "sampler.positive_fraction": ("sampler.kind", ["none"]),
    "matching.ties": ("matching.fallback", ["none"]),
    "matching.min_iou": ("matching.fallback", ["none"]),
    "shapes.bases": ("shapes.formula", ["area", "rounded"]),
}


@dataclass(frozen=True)
class Snippet:
    """A recipe as text for its framework.

    `unhonoured` has a sentence for each thing that the text cannot say, or that must change with
    it.
    """

    framework: str
    language: str
    text: str
    unhonoured: list[str]


def fields_of(recipe: Recipe) -> dict[str, Any]:
    """Return the fields that decide assignment and augmentation, as `table.field`."""
    tables = as_tables(recipe)
    tables["matching"] |= recipe.matching.settings(recipe.levels.strides)
    return {
        f"{table}.{field}": value
        for table, values in tables.items()
        if table not in ("about", "preset", "tiling")
        for field, value in values.items()
    }


def _imported(model: str, values: Sequence[str]) -> Recipe:
    """Return the preset with the values that an import recorded, which users can edit."""
    tables = as_tables(preset(model))
    for field, value in parse_changes(values).items():
        if field.startswith(RECORDED):
            table, _, key = field.partition(".")
            tables[table][key] = value
    try:
        return msgspec.convert(tables, Recipe)
    except msgspec.ValidationError as error:
        raise RecipeError(f"about.config_values: {error}. Import the config again.") from error


class Draft:
    """A snippet in the making, for the framework's model that the preset `model` reproduces.

    `wanted` holds the recipe's fields, and `stock` those of the config that the snippet is for: the
    preset's, or an imported one's. `given` is what the framework will do: it starts as `stock`, and
    a writer updates it with each setting that it writes. In the end, whatever differs between
    `wanted` and `given` is reported as not honoured.
    """

    def __init__(self, recipe: Recipe, model: str) -> None:
        self.recipe, self.model = recipe, model
        self.wanted = fields_of(recipe)
        is_own = recipe.about.framework == preset(model).about.framework
        self.origin = recipe.about if is_own else preset(model).about
        self.imported = _imported(model, self.origin.config_values)
        self.stock = fields_of(self.imported)
        # The preset's shapes, which serve until others are taken, go with its own levels.
        self.given = dict(self.stock)
        self.given["levels.strides"] = list(preset(model).levels.strides)
        self.notes: list[str] = []

    def take(self, field: str, among: Sequence[object] | None = None) -> Any:
        """Return the value to write: the recipe's where the model can have it, else the model's.

        Args:
            among: The only values that can be set. By default, any can.
        """
        # Shapes are given by level, so the model's own shapes come with its own levels.
        tag = TAGS.get("shapes" if field == "levels.strides" else field.partition(".")[0])
        same_kind = tag is None or self.wanted[tag] == self.given[tag]
        if same_kind and (among is None or self.wanted[field] in among):
            self.given[field] = self.wanted[field]
        return self.given[field]

    def settle(self, field: str, value: Any) -> Any:
        """Record the nearest that the framework can do."""
        self.given[field] = value
        return value

    def changed(self, field: str) -> bool:
        """Return whether the framework will do other than it does without the snippet."""
        return bool(self.given[field] != self.stock[field])

    def per_level(self, field: str) -> list[Any]:
        """Return the lists as they will be written, one for each level."""
        levels = range(len(self.given["levels.strides"]))
        return [for_level(self.given[field], level) for level in levels]

    def ratio_counts(self) -> list[int]:
        """Return the anchors in a cell, by level, for shapes that are sizes times ratios."""
        pairs = zip(self.per_level("shapes.sizes"), self.per_level("shapes.ratios"), strict=True)
        return [len(sizes) * len(ratios) for sizes, ratios in pairs]

    def transforms(
        self, at_own_size: bool = True
    ) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """Return the recipe's transforms and the config's, spelled out at their input sizes."""
        own = self.recipe.augmentation
        stock = self.imported.augmentation
        assert isinstance(stock, Pipeline)
        wanted = own if isinstance(own, Pipeline) and own != Pipeline() else stock
        resize = self.recipe.resize
        return wanted.spelled_out(resize), stock.spelled_out(
            self.imported.resize if at_own_size else resize
        )

    def sides(self) -> tuple[int, int]:
        """Take the short and the long side, for a framework that keeps the aspect ratio."""
        short, long = sorted((self.take("resize.short"), self.take("resize.long")))
        return self.settle("resize.short", short), self.settle("resize.long", long)

    def note_levels(self, remedy: str) -> None:
        """Add a note if the strides need another network than the stock one."""
        if self.changed("levels.strides"):
            strides = show(self.given["levels.strides"])
            self.notes.append(f"The network must provide levels of strides {strides}: {remedy}.")

    def note_shape_counts(self, counts: Sequence[int], shared_head: bool = True) -> None:
        """Add a note if the anchors in a cell, given by level, do not suit the stock head."""
        stock = shape_counts(preset(self.model))
        differs = set(counts) != set(stock) if shared_head else list(counts) != stock
        if shared_head and len(set(counts)) > 1:
            self.notes.append(
                f"The levels have {show(counts)} anchors a cell, but this model needs the same "
                "number on each, and will not run until they have."
            )
        elif differs and self.stock["levels.strides"] == list(preset(self.model).levels.strides):
            self.notes.append(
                "The number of anchors a cell differs from the stock model's, so the head's "
                "output layers change size and cannot load a stock checkpoint's weights."
            )

    def snippet(self, language: str, lines: Sequence[str]) -> Snippet:
        """Finish the draft, with a sentence for each field that is not as wanted."""
        about = preset(self.model).about
        lost = [
            f"{field} = {show(value)} cannot be set in {about.title}, "
            f"which will use {show(self.given[field])}."
            for field, value in self.wanted.items()
            if self._matters(field) and value != self.given[field]
        ]
        if size := self.recipe.tiling.size:
            lost.append(
                f"Trainers do not cut tiles: export the tiles of {size} px, and train on them."
            )
        return Snippet(about.framework, language, "\n".join(lines) + "\n", lost + self.notes)

    def _matters(self, field: str) -> bool:
        table, _, key = field.partition(".")
        if table == "augmentation" and (key in _OPTIONAL or self.recipe.augmentation == Pipeline()):
            return False
        tag = TAGS.get(table, field)
        if tag != field and self.wanted[tag] != self.given[tag]:
            return False  # the sentence on the kind covers its fields
        switch, values = _NO_EFFECT.get(field, (field, []))
        return self.wanted[switch] not in values


def show(value: object) -> str:
    """As JSON, which for numbers, text and lists of them is also YAML, Python and Haskell."""
    return json.dumps(with_integers(value))


def show_tuple(values: Sequence[Any]) -> str:
    """Write nested lists as Python tuples."""
    items = [show_tuple(each) if isinstance(each, list) else show(each) for each in values]
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def show_float(number: float) -> str:
    """Write a float with its point, and with no exponent, which YAML would read as text."""
    return np.format_float_positional(float(number), trim="0")

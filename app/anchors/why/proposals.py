"""Changes to a recipe that might suit an object: a series of each kind, smallest change first."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any, Literal

import numpy as np

from ...words import pixel_size
from ..assigners.base import Proposal
from ..assignment import Assignment
from ..recipe import DefaultBoxes, ListedShapes
from ..recipes import (
    INPUT_MULTIPLE,
    as_tables,
    can_add_level,
    finer_level,
    resized_input,
    sizes_by_level,
)
from .causes import ShapeFit

Kind = Literal["size", "ratio", "input", "level", "border", "rule", "combined"]
_DISTINCT = 0.08  # a ratio nearer than this to a present one, in logarithms, is the same
_STEP = 1.04  # between the sizes, ratios and inputs that are tried
_MOST_STEPS = 40  # each way
_MARGINS = (8, 16, 32, 64, 128, 256, 512, 1024)  # pixels


class Proposer:
    """Proposes changes for one object. None is tested here, and some may be past a limit."""

    def __init__(self, assignment: Assignment, number: int) -> None:
        self._assignment, self._number = assignment, number
        self._recipe = assignment.recipe
        self._fit = ShapeFit.of(assignment, number)
        self._strides = list(self._recipe.levels.strides)
        self._shapes = as_tables(self._recipe)["shapes"]
        thresholds = self._recipe.thresholds
        self._only_points = not self._recipe.matching.uses_shapes
        # No anchor whose area differs from the box's by more than this factor can pass.
        self._slack = 1 / thresholds[-1] if thresholds else 4

    def by_kind(self) -> dict[Kind, Iterator[Proposal]]:
        """Every series but `combined`. Each works out its proposals only as they are taken."""
        if self._recipe.matching.query_count:
            return {"rule": self.rules()}
        series: dict[Kind, Iterator[Proposal]] = {}
        if not self._only_points:
            series = {"size": self.sizes(), "ratio": self.ratios()}
        return series | {
            "input": self.inputs(),
            "level": self.finer_levels(),
            "border": self.borders(),
            "rule": self.rules(),
        }

    def sizes(self, spread: float | None = None) -> Iterator[Proposal]:
        """Change one size of one level, which adds no anchor.

        The new size is within the factor `spread` of the box's; by default, any that could pass.
        """
        shapes, wanted = self._recipe.shapes, self._fit.size
        if isinstance(shapes, ListedShapes):
            yield from self._listed_shapes()
            return
        side = math.sqrt(math.prod(self._assignment.transform.padded_wh))
        if isinstance(shapes, DefaultBoxes):
            present = [[scale * side] for scale in shapes.scales[:-1]]
        else:
            present = sizes_by_level(self._recipe)
        spread = spread or math.sqrt(self._slack)
        # Only the sizes next to the box's own move, so that the levels keep their order.
        listed = [size for own in present for size in own]
        below, above = [s for s in listed if s <= wanted], [s for s in listed if s > wanted]
        movable = (max(below, default=None), min(above, default=None))
        tries = {
            (abs(math.log(new / old)), level, place, old, new)
            for level, own in enumerate(present)
            for place, old in enumerate(own)
            for new in (_round(size) for size in _around(wanted, spread))
            if new != old and old in movable
        }
        for _, level, place, old, new in sorted(tries):
            title = f"Change anchor size {old:.4g} to {new:g} at stride {self._strides[level]}"
            if isinstance(shapes, DefaultBoxes):
                scales = _replaced(shapes.scales, level, round(new / side, 4))
                yield Proposal(title, {"shapes.scales": scales})
                continue
            own = _replaced(present[level], place, new)
            if shapes.formula == "scaled" and len(own) > 1:  # all levels share their multiples
                own = _scaled(present[level], new / old)
                title = f"{title}, its others in proportion"
            yield Proposal(title, {"shapes.sizes": _replaced(present, level, own)})

    def _listed_shapes(self) -> Iterator[Proposal]:
        """Move one shape a part of the way to the box's."""
        present = sizes_by_level(self._recipe)
        tries = []
        for level, own in enumerate(present):
            for place, old in enumerate(own):
                for share in np.linspace(0.05, 1, 20):
                    new = [
                        _round(a ** (1 - share) * b**share)
                        for a, b in zip(old, self._fit.box_wh, strict=True)
                    ]
                    distance = float(np.abs(np.log(np.divide(new, old))).sum())
                    tries.append((distance, level, place, new))
        for _, level, place, new in sorted(tries):
            old, stride = pixel_size(*present[level][place]), self._strides[level]
            yield Proposal(
                f"Change the {old} anchor at stride {stride} to {pixel_size(*new)}",
                {
                    "shapes.sizes_wh": _replaced(
                        present, level, _replaced(present[level], place, new)
                    )
                },
            )

    def ratios(self, spread: float | None = None) -> Iterator[Proposal]:
        """Add a ratio to every level, as near to a present one as will do."""
        if isinstance(self._recipe.shapes, ListedShapes):
            return

        def distance(ratio: float) -> float:
            return float(np.abs(np.log(self._fit.ratios / ratio)).min())

        tried = _around(self._fit.ratio, spread or self._slack**2)
        both_ways = isinstance(self._recipe.shapes, DefaultBoxes)
        for ratio in sorted(set(map(_two_digits, tried)), key=distance):
            if distance(ratio) > _DISTINCT:
                added = _two_digits(max(ratio, 1 / ratio)) if both_ways else ratio
                lists = [sorted([*own, added]) for own in self._shapes["ratios"]]
                meaning = "wide and tall" if both_ways else "height over width"
                yield Proposal(f"Add ratio {added:g} ({meaning})", {"shapes.ratios": lists})

    def combined(self) -> Iterator[Proposal]:
        """For when no single change will do: the box's own ratio, with its size or a level."""
        ratios = [] if self._only_points else list(self.ratios(spread=1))
        for ratio in ratios:
            for size in self.sizes(spread=_STEP**2):
                yield _combine(size, ratio)
            if len(self._shapes["ratios"]) == 1:
                for level in self.finer_levels():
                    yield _combine(level, ratio)
        if isinstance(self._recipe.shapes, DefaultBoxes):
            # These shapes grow with the input, so a larger one only makes their grid finer.
            short = self._recipe.resize.short
            larger = [each for each in self.inputs() if each.changes["resize.short"] > short]
            for resized, size in product(larger, self.sizes(spread=1)):
                yield _combine(size, resized)
                yield from (_combine(size, ratio, resized) for ratio in ratios)

    def inputs(self) -> Iterator[Proposal]:
        """Scale the input, to between a quarter of its size and four times it."""
        if self._recipe.levels.grids_hw:  # they hold only at the present size
            return
        present = self._recipe.resize.short
        sides = {
            INPUT_MULTIPLE * max(1, round(side / INPUT_MULTIPLE)) for side in _around(present, 4)
        }
        for short in sorted(sides - {present}, key=lambda side: abs(math.log(side / present))):
            changes = resized_input(self._recipe, short)
            long = changes["resize.long"]
            verb = "Raise" if short > present else "Lower"
            cap = "" if long == short else f" (long side up to {long})"
            yield Proposal(f"{verb} the input size from {present} to {short}{cap}", changes)

    def finer_levels(self) -> Iterator[Proposal]:
        """Add a level whose stride is a half, a quarter or an eighth of the finest's."""
        if can_add_level(self._recipe):
            for factor in (2, 4, 8):
                if self._strides[0] >= factor:
                    yield from self._levels_finer_by(factor)

    def _levels_finer_by(self, factor: int) -> Iterator[Proposal]:
        """The new level's anchors shrink with its stride, or else take about the box's size."""
        stride = self._strides[0] // factor
        title = f"Add a finer level, of stride {stride}"
        finest = sizes_by_level(self._recipe)[0]
        if isinstance(self._recipe.shapes, ListedShapes):
            shrunk = (np.array(finest) / factor).tolist()
            yield Proposal(title, finer_level(self._recipe, stride, shrunk))
            return
        first_sizes = [finest[0] / factor]
        if not self._only_points and self._fit.size < finest[0]:
            first_sizes += [_round(self._fit.size), _round(self._fit.size * 1.1)]
        for first in dict.fromkeys(first_sizes):
            sizes = _scaled(finest, first / finest[0])
            noun = "sizes" if len(sizes) > 1 else "size"
            listed = ", ".join(f"{size:.4g}" for size in sizes)
            yield Proposal(
                f"{title}, with {noun} {listed}", finer_level(self._recipe, stride, sizes)
            )

    def borders(self) -> Iterator[Proposal]:
        """Widen the margin of the border test, if there is one."""
        border = self._recipe.border
        for margin in _MARGINS:
            if border.mode != "off" and margin > border.margin:
                yield Proposal(
                    f"Let anchors cross the border by {margin} px", {"border.margin": margin}
                )

    def rules(self) -> Iterator[Proposal]:
        """Loosen the assigner a little. That changes the verdict, but not how well anchors fit."""
        yield from self._recipe.matching.proposals(self._assignment.match_of(self._number))


def _around(middle: float, spread: float) -> list[float]:
    """Values in even proportion from `middle / spread` to `middle × spread`."""
    steps = min(math.ceil(math.log(spread, _STEP)), _MOST_STEPS)
    return [middle * _STEP**step for step in range(-steps, steps + 1)]


def _round(size: float) -> float:
    return max(1, round(size))


def _two_digits(ratio: float) -> float:
    return float(f"{ratio:.2g}")


def _scaled(sizes: list[float], factor: float) -> list[float]:
    """Multiply, and round away the float error that would show in a recipe's text."""
    return [float(f"{size * factor:.12g}") for size in sizes]


def _replaced(values: Any, place: int, value: Any) -> list[Any]:
    return [*values[:place], value, *values[place + 1 :]]


def _combine(*parts: Proposal) -> Proposal:
    *middle, last = (part.title[0].lower() + part.title[1:] for part in parts[1:])
    title = f"{', '.join([parts[0].title, *middle])}, and {last}"
    return Proposal(title, {key: value for part in parts for key, value in part.changes.items()})

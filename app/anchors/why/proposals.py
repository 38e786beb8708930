"""Changes to a recipe that might suit an object: a series of each kind, smallest change first."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np

from ...words import pixel_size
from ..assignment import Assignment
from ..recipe import POINT_RULES, DefaultBoxes, InsideBox, ListedShapes, SideRatio, Thresholds
from ..recipes import as_tables
from ..shapes import per_level
from .causes import ShapeFit

Kind = Literal["size", "ratio", "input", "level", "border", "rule", "combined"]
Changes = dict[str, Any]
_DISTINCT = 0.08  # a ratio nearer than this to a present one, in logarithms, is the same
_STEP = 1.04  # between the sizes, ratios and inputs that are tried


@dataclass(frozen=True)
class Proposal:
    title: str
    changes: Changes


class Proposer:
    def __init__(self, assignment: Assignment, number: int) -> None:
        self._assignment, self._number = assignment, number
        self._recipe, self._fit = assignment.recipe, ShapeFit.of(assignment, number)
        self._strides = list(self._recipe.levels.strides)
        self._shapes = as_tables(self._recipe)["shapes"]
        rule = self._recipe.matching
        self._only_points = isinstance(rule, POINT_RULES)
        # No anchor whose area differs from the box's by more than this can pass.
        self._slack = 1 / rule.high if isinstance(rule, Thresholds) else 4

    @property
    def series(self) -> dict[Kind, Callable[[], Iterator[Proposal]]]:
        shapes: dict[Kind, Callable[[], Iterator[Proposal]]] = {
            "size": self.sizes,
            "ratio": self.ratios,
        }
        return ({} if self._only_points else shapes) | {
            "input": self.inputs,
            "level": self.finer_levels,
            "border": self.borders,
            "rule": self.rules,
        }

    def _by_level(self, field: str) -> list[Any]:
        return per_level(self._shapes[field], self._recipe)

    def sizes(self, near: float | None = None) -> Iterator[Proposal]:
        """Change one size of one level, which adds no anchor."""
        shapes, wanted = self._recipe.shapes, self._fit.size
        if isinstance(shapes, ListedShapes):
            yield from self._listed_shapes()
            return
        side = math.sqrt(math.prod(self._assignment.frame.padded_wh))
        if isinstance(shapes, DefaultBoxes):
            present = [[scale * side] for scale in shapes.scales[:-1]]
        else:
            present = self._by_level("sizes")
        spread = near or math.sqrt(self._slack)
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
                scales = _with(shapes.scales, level, round(new / side, 4))
                yield Proposal(title, {"shapes.scales": scales})
                continue
            own = _with(present[level], place, new)
            if shapes.formula == "scaled" and len(own) > 1:  # all levels share their multiples
                own, title = (
                    _scaled(present[level], new / old),
                    f"{title}, its others in proportion",
                )
            yield Proposal(title, {"shapes.sizes": _with(present, level, own)})

    def _listed_shapes(self) -> Iterator[Proposal]:
        """Move one shape a part of the way to the box's."""
        present, tries = self._by_level("sizes_wh"), []
        for level, own in enumerate(present):
            for place, old in enumerate(own):
                for share in np.linspace(0.05, 1, 20):
                    new = [
                        _round(a ** (1 - share) * b**share)
                        for a, b in zip(old, self._fit.box_wh, strict=True)
                    ]
                    tries.append(
                        (float(np.abs(np.log(np.divide(new, old))).sum()), level, place, new)
                    )
        for _, level, place, new in sorted(tries):
            old, stride = pixel_size(*present[level][place]), self._strides[level]
            yield Proposal(
                f"Change the {old} anchor at stride {stride} to {pixel_size(*new)}",
                {"shapes.sizes_wh": _with(present, level, _with(present[level], place, new))},
            )

    def ratios(self, near: float | None = None) -> Iterator[Proposal]:
        """Add a ratio to every level, as near to a present one as will do."""
        if isinstance(self._recipe.shapes, ListedShapes):
            return
        values = {
            float(f"{ratio:.2g}") for ratio in _around(self._fit.ratio, near or self._slack**2)
        }
        both_ways = isinstance(self._recipe.shapes, DefaultBoxes)
        for ratio in sorted(
            values, key=lambda value: np.abs(np.log(self._fit.ratios / value)).min()
        ):
            added = float(f"{max(ratio, 1 / ratio):.2g}") if both_ways else ratio
            if np.abs(np.log(self._fit.ratios / ratio)).min() > _DISTINCT:
                lists = [sorted([*own, added]) for own in self._shapes["ratios"]]
                meaning = "wide and tall" if both_ways else "height over width"
                yield Proposal(f"Add ratio {added:g} ({meaning})", {"shapes.ratios": lists})

    def combined(self) -> Iterator[Proposal]:
        """For when no single change will do: the box's own ratio, with its size or a level."""
        ratios = [] if self._only_points else list(self.ratios(near=1))
        for ratio in ratios:
            for size in self.sizes(near=_STEP**2):
                yield _together(size, ratio)
            if len(self._shapes["ratios"]) == 1:
                for level in self.finer_levels():
                    yield _together(level, ratio)
        if isinstance(self._recipe.shapes, DefaultBoxes):
            # These shapes grow with the input, so a larger one only makes their grid finer.
            larger = [
                e for e in self.inputs() if e.changes["resize.short"] > self._recipe.resize.short
            ]
            for resized, size in product(larger, self.sizes(near=1)):
                yield _together(size, resized)
                yield from (_together(size, ratio, resized) for ratio in ratios)

    def inputs(self) -> Iterator[Proposal]:
        resize = self._recipe.resize
        sides = {max(32, 32 * round(side / 32)) for side in _around(resize.short, 4)}
        for short in sorted(
            sides - {resize.short}, key=lambda side: abs(math.log(side / resize.short))
        ):
            long = round(resize.long * short / resize.short)
            verb = "Raise" if short > resize.short else "Lower"
            cap = "" if long == short else f" (long side up to {long})"
            yield Proposal(
                f"{verb} the input size from {resize.short} to {short}{cap}",
                {"resize.short": short, "resize.long": long},
            )

    def finer_levels(self) -> Iterator[Proposal]:
        if not isinstance(self._recipe.shapes, DefaultBoxes):
            for factor in (2, 4, 8):
                if self._strides[0] >= factor:
                    yield from self._finer_level(factor)

    def _finer_level(self, factor: int) -> Iterator[Proposal]:
        """Its anchors shrink with its stride, or else take about the box's size."""
        shapes, stride = self._recipe.shapes, self._strides[0] // factor
        changes: Changes = {"levels.strides": [stride, *self._strides]}
        title = f"Add a finer level, of stride {stride}"
        if isinstance(shapes, ListedShapes):
            present = self._by_level("sizes_wh")
            shrunk = (np.array(present[0]) / factor).tolist()
            yield Proposal(title, changes | {"shapes.sizes_wh": [shrunk, *present]})
            return
        for field in ("ratios", "bases"):
            if len(self._shapes[field]) > 1:
                changes[f"shapes.{field}"] = [self._shapes[field][0], *self._shapes[field]]
        present = self._by_level("sizes")
        suits = not self._only_points and self._fit.size < present[0][0]
        fitted = [_round(self._fit.size * more) for more in (1, 1.1) if suits]
        for smallest in dict.fromkeys([present[0][0] / factor, *fitted]):
            sizes = _scaled(present[0], smallest / present[0][0])
            listed = ", ".join(f"{size:.4g}" for size in sizes)
            yield Proposal(
                f"{title}, with size{'s' * (len(sizes) > 1)} {listed}",
                changes | {"shapes.sizes": [sizes, *present]},
            )

    def borders(self) -> Iterator[Proposal]:
        border = self._recipe.border
        for margin in (2**power for power in range(3, 11)):
            if border.mode != "off" and margin > border.margin:
                yield Proposal(
                    f"Let anchors cross the border by {margin} px", {"border.margin": margin}
                )

    def rules(self) -> Iterator[Proposal]:
        """Loosen the rule a little. That changes the verdict, though not how well anchors fit."""
        rule, assignment = self._recipe.matching, self._assignment
        if isinstance(rule, Thresholds):
            if rule.crowd_overlap:
                yield Proposal("Stop ignoring anchors on crowds", {"matching.crowd_overlap": 0})
            high = math.floor(100 * assignment.best_ious[self._number]) / 100
            if max(rule.low, rule.high - 0.1) <= high < rule.high:
                title = f"Lower the positive threshold from {rule.high:g} to {high:g}"
                yield Proposal(title, {"matching.high": high})
        elif isinstance(rule, SideRatio) and assignment.match.scores is not None:
            factor = assignment.match.scores[assignment.place_among_kept(self._number)]
            if factor < 2 * rule.limit:
                limit = math.floor(10 * factor + 1) / 10
                title = f"Raise the side ratio limit from {rule.limit:g} to {limit:g}"
                yield Proposal(title, {"matching.limit": limit})
        elif isinstance(rule, InsideBox):
            side = 2 * self._strides[0]
            title = f"Count sides under {side} px as {side} px"
            yield Proposal(title, {"matching.enlarge_under": side, "matching.enlarge_to": side})


def _around(middle: float, spread: float) -> list[float]:
    """Values in even proportion from `middle / spread` to `middle × spread`."""
    steps = min(math.ceil(math.log(spread, _STEP)), 40)
    return [middle * _STEP**step for step in range(-steps, steps + 1)]


def _round(size: float) -> float:
    return max(1, round(size))


def _scaled(sizes: list[float], factor: float) -> list[float]:
    return [float(f"{size * factor:.12g}") for size in sizes]


def _with(values: Any, place: int, value: Any) -> list[Any]:
    return [*values[:place], value, *values[place + 1 :]]


def _together(*parts: Proposal) -> Proposal:
    *middle, last = (part.title[0].lower() + part.title[1:] for part in parts[1:])
    title = f"{', '.join([parts[0].title, *middle])}, and {last}"
    return Proposal(title, {key: value for part in parts for key, value in part.changes.items()})

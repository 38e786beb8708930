"""Ultralytics' task-aligned assigner: of the points inside a box, those that predict it best."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta
from msgspec.structs import asdict

from ...geometry.iou import Floats
from ...words import counted, pixel_size
from ..grid import Grid, Indices, Level
from ..kernel import Kernel
from ..kernel.basics import cell_count, cells_centred, centre_at, compiled, f32, to_float32
from ..kernel.structs import BoxForms, Record, Work
from ..tables import Margin
from .alignment import INSIDE_BY, cells_inside, complete_iou, fill_best
from .base import AssignerInput, Match, Menu, ObjectMatch, Proposal, Slider
from .ranking import Names, RankingAssigner, Terms, contested, in_blocks, pair_inputs, picks

Stride = Literal["first-stride", "second-stride"]  # of the levels, finest first
_LEAST_ALIGNMENT = 1e-9  # is added to an object's highest, so that far lower ones train nothing
_NEWEST = {"enlarge_under": "second-stride", "enlarge_to": "second-stride"}
_HINT = (
    "A box side shorter than the first number of pixels is enlarged to the second, so that a tiny "
    "object still contains an anchor point."
)


def in_pixels(side: Any, strides: Sequence[int]) -> Any:
    """Return a setting as a number, if it names a `Stride`."""
    return {"first-stride": strides[0], "second-stride": strides[:2][-1]}.get(side, side)


class TaskAlignedAssigner(RankingAssigner, frozen=True, tag="inside-box"):
    """Every point inside a box is its candidate. Short sides are enlarged first."""

    enlarge_under: Margin | Stride = "second-stride"
    enlarge_to: Margin | Stride = "second-stride"
    # The alignment is score ** alpha × CIoU ** beta.
    alpha: Annotated[float, Meta(ge=0, le=100)] = 0.5
    beta: Annotated[float, Meta(gt=0, le=100)] = 6
    topk: Annotated[int, Meta(ge=1, le=1000)] = 10
    topk2: Annotated[int, Meta(ge=0, le=1000)] = 0  # how many are kept after conflicts; 0 is all

    title = "Task-aligned (YOLO11)"
    names = Names("point", "CIoU", "alignment")
    highest_wins = True
    counts_at_once = True
    controls = (
        Menu(
            "Ultralytics",
            {
                "8.4.128 and later": _NEWEST,
                "8.4.0 to 8.4.127": _NEWEST | {"enlarge_under": "first-stride"},
                "Up to 8.3.253": {"enlarge_under": 0},
            },
        ),
        Slider("Enlarge under", "enlarge_under", 0, 64, 1, at_most="enlarge_to"),
        Slider("Enlarge to", "enlarge_to", 0, 64, 1, _HINT, at_least="enlarge_under"),
        Slider("Top k", "topk", 1, 30, 1, "With a model, an object picks this many candidates."),
    )

    def candidates(self, inputs: AssignerInput) -> Match:
        """Objects share points, since only the model's predictions could choose between them."""
        claims, boxes = [], self._tested(inputs)
        for level in inputs.grid.levels:
            for number, (in_x, in_y) in enumerate(zip(*_inside(level, boxes), strict=True)):
                inside = np.nonzero(in_y[:, :, None] & in_x[:, None, :])
                claims.append((level.index(*inside), number))
        return Match.of(claims)

    def count_positives(self, grid: Grid, boxes_xyxy: Floats) -> Indices:
        boxes = self._enlarged(boxes_xyxy, grid)
        masks = (_inside(level, boxes) for level in grid.levels)
        return np.hstack([in_x.sum(axis=2) * in_y.sum(axis=2) for in_x, in_y in masks])

    def _tested(self, inputs: AssignerInput) -> Floats:
        return self._enlarged(inputs.boxes_xyxy, inputs.grid)

    def _enlarged(self, boxes_xyxy: Floats, grid: Grid) -> Floats:
        """Return the boxes as they are tested: in float32, with their short sides enlarged."""
        boxes, pixels = boxes_xyxy.astype(np.float32), self.settings(grid.strides)
        if not pixels["enlarge_under"]:
            return boxes
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        sides = boxes[:, 2:] - boxes[:, :2]
        sides[sides < pixels["enlarge_under"]] = pixels["enlarge_to"]
        return np.hstack([centres - sides / 2, centres + sides / 2])

    def _holds(self, inputs: AssignerInput, objects: Indices, anchors: Indices) -> Any:
        """Return which anchors are which objects' candidates. The two broadcast."""
        (x1, y1, x2, y2), (x, y) = (
            self._tested(inputs).T[:, objects],
            inputs.grid.points[:, anchors],
        )
        return (x > x1) & (x < x2) & (y > y1) & (y < y2)

    def terms(self, inputs: AssignerInput, objects: Indices, anchors: Indices) -> Terms:
        boxes, predicted, scores = pair_inputs(inputs, objects, anchors)
        overlaps = complete_iou(boxes, predicted)
        alignments = scores**self.alpha * overlaps**self.beta
        return Terms(scores, overlaps, alignments * self._holds(inputs, objects, anchors))

    def choose(self, inputs: AssignerInput) -> Match:
        picked = self._picks(inputs)
        anchors, owners, shared = contested(picked)
        if shared.any():
            owners[shared] = self._best_overlapping(inputs, anchors[shared])
        _, overlaps, alignments = self.terms(inputs, owners, anchors)
        if self.topk2 not in (0, self.topk):
            order = np.lexsort((-alignments, owners))
            ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
            kept = np.sort(order[ranks < self.topk2])
            kept = kept[(alignments[kept] > 0) | (anchors[kept] < self.topk2)]  # as in `_picks`
            anchors, owners = anchors[kept], owners[kept]
            overlaps, alignments = overlaps[kept], alignments[kept]
        best_overlaps, best_alignments = np.zeros((2, len(inputs.boxes_xyxy)), np.float32)
        np.maximum.at(best_overlaps, owners, overlaps)
        np.maximum.at(best_alignments, owners, alignments)
        targets = alignments * best_overlaps[owners] / (best_alignments[owners] + _LEAST_ALIGNMENT)
        return replace(picks(anchors, owners), picked=picked, target_scores=targets)

    def _picks(self, inputs: AssignerInput) -> Match:
        """Return each object's `topk` points of highest alignment."""
        outputs, count = inputs.outputs, min(self.topk, inputs.grid.count)
        assert outputs is not None
        best = np.full((len(inputs.boxes_xyxy), count), -1, np.intp)
        fill_best()(
            inputs.boxes_xyxy.astype(np.float32),
            inputs.classes,
            cells_inside(inputs.grid, self._tested(inputs)),
            outputs.boxes_xyxy,
            outputs.scores,
            (np.float32(self.alpha), np.float32(self.beta)),
            best,
        )
        # The framework makes up the number from all the anchors that tie at 0, and then drops those
        # outside the box. Its order among ties is arbitrary; here it is that of the anchors.
        short, first = np.flatnonzero(best[:, -1] < 0), np.arange(count)
        holds = self._holds(inputs, short[:, None], first) if len(short) else best[:0] > 0
        for number, inside in zip(short[holds.any(axis=1)], holds[holds.any(axis=1)], strict=True):
            missing = best[number] < 0
            spare = np.setdiff1d(first, best[number])[: missing.sum()]
            best[number, missing] = np.where(inside[spare], spare, -1)
        return picks(best[best >= 0], np.nonzero(best >= 0)[0])

    def _best_overlapping(self, inputs: AssignerInput, anchors: Indices) -> Indices:
        """Give each point to the object that holds it and is best predicted, picked or not."""
        everyone, winners = np.arange(len(inputs.boxes_xyxy)), []
        for own in in_blocks(anchors, len(everyone)):
            holds = self._holds(inputs, everyone[None], own)
            rows, objects = np.nonzero(holds)
            overlaps = np.zeros(holds.shape, np.float32)
            overlaps[holds] = complete_iou(*pair_inputs(inputs, objects, own[rows, 0])[:2])
            winners.append(overlaps.argmax(axis=1))
        return np.concatenate(winners)

    def kernel_settings(self, strides: Sequence[int], precision: str) -> dict[str, Any]:
        return {name: self.settings(strides)[name] for name in _NEWEST}

    def settings(self, strides: Sequence[int]) -> dict[str, Any]:
        return {name: in_pixels(side, strides) for name, side in asdict(self).items()}

    def faults(self, strides: Sequence[int]) -> Iterator[str]:
        pixels = self.settings(strides)
        if pixels["enlarge_to"] < pixels["enlarge_under"]:
            yield (
                "matching.enlarge_to is below matching.enlarge_under, and would shrink boxes. "
                "Raise it."
            )

    def describe_candidates(self, own: ObjectMatch) -> str:
        box, pixels = own.box_xyxy, self.settings(own.inputs.grid.strides)
        where = "its box"
        if (box[2:] - box[:2] < pixels["enlarge_under"]).any():
            tested = self._tested(own.inputs)[own.place]
            where += f", enlarged to {pixel_size(*tested[2:] - tested[:2])}"
        return f"It has {counted(own.positives, 'candidate')}: the grid points inside {where}."

    def why_rival_wins_ranking(self) -> str:
        return "the boxes predicted there overlap better"

    def proposals(self, own: ObjectMatch) -> Iterator[Proposal]:
        side = own.inputs.grid.strides[:2][-1]
        changes = {f"matching.{name}": value for name, value in _NEWEST.items()}
        yield Proposal(f"Enlarge box sides under {side} px to {side} px", changes)

    @classmethod
    def kernel(cls) -> Kernel:
        return Kernel({"enlarge_under": "f8", "enlarge_to": "f4"}, count=_count)


def _inside(level: Level, boxes_xyxy: Floats) -> tuple[Any, Any]:
    """Return masks of the points inside each box: (N, shapes, columns) and (N, shapes, rows)."""
    (x1, y1, x2, y2), (xs, ys) = boxes_xyxy.T[:, :, None, None], level.centres
    return np.minimum(xs - x1, x2 - xs) > INSIDE_BY, np.minimum(ys - y1, y2 - ys) > INSIDE_BY


@compiled
def _count(work: Work, box: BoxForms, number: int, bordered: bool) -> int:
    """A plane's positives are a rectangle that nobody can take away, so they are only counted."""
    x1, y1, x2, y2 = to_float32(box[0])
    columns = _cells_inside(work, work.xs[number], x1, x2)
    rows = _cells_inside(work, work.ys[number], y1, y2)
    return cell_count(work.planes[number], columns, rows, bordered)


@compiled
def _cells_inside(work: Work, axis: Record, start: float, end: float) -> tuple[int, int]:
    """Return the range of cells whose centres are in an interval, once that is enlarged."""
    settings = work.settings
    if settings.enlarge_under:
        centre, side = (start + end) / f32(2), end - start
        half = (settings.enlarge_to if side < f32(settings.enlarge_under) else side) / f32(2)
        start, end = centre - half, centre + half
    first, stop = cells_centred(axis, np.float64(start), np.float64(end))
    while first < stop and not centre_at(work.edges, axis, first) - start > f32(INSIDE_BY):
        first += 1
    while first < stop and not end - centre_at(work.edges, axis, stop - 1) > f32(INSIDE_BY):
        stop -= 1
    return first, stop

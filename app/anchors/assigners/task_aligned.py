"""The candidates of YOLOv8's and YOLO11's task-aligned assigner: the points inside a box."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from msgspec.structs import asdict

from ...geometry.iou import Floats
from ...words import counted, pixel_size
from ..kernel import Kernel
from ..kernel.basics import cells_centred, centre_at, compiled, f32, to_float32
from ..kernel.structs import BoxForms, Record, Work
from ..tables import Margin
from ..verdicts import Verdict
from .base import Assigner, AssignerInput, Match, Menu, ObjectMatch, Proposal, Slider

Stride = Literal["first-stride", "second-stride"]  # of the levels, finest first
_INSIDE_BY = 1e-9  # pixels
_NEWEST = {"enlarge_under": "second-stride", "enlarge_to": "second-stride"}
_HINT = (
    "A box side shorter than the first number of pixels is enlarged to the second, so that a tiny "
    "object still contains an anchor point."
)


class TaskAlignedAssigner(Assigner, frozen=True, tag="inside-box"):
    """Every point inside a box is its candidate. Short sides are enlarged first."""

    enlarge_under: Margin | Stride = "second-stride"
    enlarge_to: Margin | Stride = "second-stride"

    title = "Task-aligned (YOLO11)"
    uses_shapes = False
    candidates_only = True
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
    )

    def assign(self, inputs: AssignerInput) -> Match:
        """Objects share points, since only the model's predictions could choose between them."""
        claims = []
        boxes = _enlarged(inputs.boxes_xyxy, **self.settings(inputs.grid.strides))
        for number, (x1, y1, x2, y2) in enumerate(boxes):
            for level in inputs.grid.levels:
                xs, ys = level.centres
                in_x = np.minimum(xs - x1, x2 - xs) > _INSIDE_BY
                in_y = np.minimum(ys - y1, y2 - ys) > _INSIDE_BY
                inside = np.nonzero(in_y[:, :, None] & in_x[:, None, :])
                claims.append((level.index(*inside), number))
        return Match.of(claims)

    def settings(self, strides: Sequence[int]) -> dict[str, Any]:
        named = {"first-stride": strides[0], "second-stride": strides[:2][-1]}
        return {name: named.get(side, side) for name, side in asdict(self).items()}

    def faults(self, strides: Sequence[int]) -> Iterator[str]:
        pixels = self.settings(strides)
        if pixels["enlarge_to"] < pixels["enlarge_under"]:
            yield (
                "matching.enlarge_to is below matching.enlarge_under, and would shrink boxes. "
                "Raise it."
            )

    def describe(self, own: ObjectMatch, verdict: Verdict) -> str:
        box, pixels = own.box_xyxy, self.settings(own.inputs.grid.strides)
        where = "its box"
        if (box[2:] - box[:2] < pixels["enlarge_under"]).any():
            [tested] = _enlarged(box[None], **pixels)
            where += f", enlarged to {pixel_size(*tested[2:] - tested[:2])}"
        return f"It has {counted(own.positives, 'candidate')}: the grid points inside {where}."

    def image_warnings(
        self, inputs: AssignerInput, match: Match, names: Sequence[str]
    ) -> Iterator[str]:
        yield (
            "Verdicts here are about candidates only. The network's predictions choose up to ten "
            "of each object's, and can still leave it with none."
        )

    def audit_notes(self, matched_share: float) -> Iterator[str]:
        yield "The verdicts are about candidates: the model's predictions make the final choice."

    def proposals(self, own: ObjectMatch) -> Iterator[Proposal]:
        side = own.inputs.grid.strides[:2][-1]
        changes = {f"matching.{name}": value for name, value in _NEWEST.items()}
        yield Proposal(f"Enlarge box sides under {side} px to {side} px", changes)

    @classmethod
    def kernel(cls) -> Kernel:
        return Kernel({"enlarge_under": "f8", "enlarge_to": "f4"}, count=_count)


def _enlarged(boxes_xyxy: Floats, enlarge_under: float, enlarge_to: float) -> Floats:
    """Return the boxes as they are tested: in float32, with their short sides enlarged."""
    boxes = boxes_xyxy.astype(np.float32)
    if not enlarge_under:
        return boxes
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    sides = boxes[:, 2:] - boxes[:, :2]
    sides[sides < enlarge_under] = enlarge_to
    return np.hstack([centres - sides / 2, centres + sides / 2])


@compiled
def _count(work: Work, box: BoxForms, number: int, bordered: bool) -> int:
    """A plane's positives are a rectangle that nobody can take away, so they are only counted."""
    x1, y1, x2, y2 = to_float32(box[0])
    left, right = _cells_inside(work, work.xs[number], x1, x2)
    top, bottom = _cells_inside(work, work.ys[number], y1, y2)
    if bordered:
        plane = work.planes[number]
        left, right = max(left, plane.left), min(right, plane.right)
        top, bottom = max(top, plane.top), min(bottom, plane.bottom)
    return max(0, right - left) * max(0, bottom - top)


@compiled
def _cells_inside(work: Work, axis: Record, start: float, end: float) -> tuple[int, int]:
    """Return the range of cells whose centres are in an interval, once that is enlarged."""
    settings = work.settings
    if settings.enlarge_under:
        centre, side = (start + end) / f32(2), end - start
        half = (settings.enlarge_to if side < f32(settings.enlarge_under) else side) / f32(2)
        start, end = centre - half, centre + half
    first, stop = cells_centred(axis, np.float64(start), np.float64(end))
    while first < stop and not centre_at(work.edges, axis, first) - start > f32(_INSIDE_BY):
        first += 1
    while first < stop and not end - centre_at(work.edges, axis, stop - 1) > f32(_INSIDE_BY):
        stop -= 1
    return first, stop

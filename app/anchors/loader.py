"""From a dataset's boxes to those that the assigner sees, by the steps that a recipe lists.

Each step works in the precision that the boxes have at that point, one operation at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..dataset.index import Index
from ..geometry.iou import Floats
from .frame import Frame
from .recipe import Loader, Skip, Step

Flags = NDArray[np.bool_]
CROWD = "it is a crowd"
REJECTED = "its picture is rejected"


@dataclass(frozen=True)
class Scene:
    """A picture's size and its annotations as the source has them, in file order."""

    size_wh: tuple[int, int]
    boxes_xywh: NDArray[np.float64]
    areas: NDArray[np.float64]
    crowd: Flags
    ignore: Flags
    categories: NDArray[np.integer]

    @classmethod
    def of_item(cls, index: Index, item: int) -> "Scene":
        rows = index.objects_of(item)
        columns: tuple[Any, ...] = (
            index.boxes_xywh,
            index.areas,
            index.crowd,
            index.ignore,
            index.object_categories,
        )
        return cls(index.size_wh(item), *(column[rows] for column in columns))

    @classmethod
    def of_boxes(cls, size_wh: tuple[int, int], boxes_xywh: Any) -> "Scene":
        """Ordinary objects of one category."""
        boxes = np.array(boxes_xywh, np.float64).reshape(-1, 4)
        no = np.zeros(len(boxes), np.bool_)
        return cls(size_wh, boxes, boxes[:, 2] * boxes[:, 3], no, no, np.zeros(len(boxes), int))

    def with_box(self, box_xywh: Sequence[float]) -> "Scene":
        """With one more ordinary object, last, of a category of its own."""
        return Scene(
            self.size_wh,
            np.vstack([self.boxes_xywh, box_xywh]),
            np.append(self.areas, box_xywh[2] * box_xywh[3]),
            np.append(self.crowd, False),
            np.append(self.ignore, False),
            np.append(self.categories, -1),
        )


@dataclass
class Loaded:
    """The loader's work on a scene: in the end, `boxes` is (N, 4) xyxy in input pixels."""

    scene: Scene
    frame: Frame
    loader: Loader
    boxes: Floats
    reasons: NDArray[np.object_]  # why each object was dropped, or None
    centred: Floats | None = None  # cx, cy, w, h as fractions of the input, if the loader made them
    skipped: str | None = None  # why training would pass over the whole picture

    @property
    def kept(self) -> NDArray[np.intp]:
        return np.flatnonzero(~self.reasons.astype(np.bool_))

    def drop(self, where: Flags | np.bool_, reason: str) -> None:
        self.reasons[where & ~self.reasons.astype(np.bool_)] = reason

    def both_corners(self, values_xy: tuple[float, float]) -> Floats:
        """x, y, x, y in the boxes' precision."""
        return np.array(values_xy * 2, self.boxes.dtype)


def load(scene: Scene, frame: Frame, loader: Loader) -> Loaded:
    reasons = np.full(len(scene.boxes_xywh), None, np.object_)
    state = Loaded(scene, frame, loader, scene.boxes_xywh.copy(), reasons)
    state.drop(np.isnan(state.boxes).any(axis=1), "it has no valid box")
    with np.errstate(all="ignore"):
        for step in loader.steps:
            if step in _DROPS:
                test, reason = _DROPS[step]
                state.drop(test(state), reason)
            else:
                state.boxes = _CHANGES[step](state)
        state.drop(~(np.abs(state.boxes) < 1e9).all(axis=1), "its coordinates are far too large")
    for test, reason in (_SKIPS[name] for name in loader.skip):
        if state.skipped is None and test(state):
            state.skipped = reason.format(loader.min_side)
    return state


def _sides(state: Loaded) -> Floats:
    return state.boxes[:, 2:] - state.boxes[:, :2]


def _source_sides(state: Loaded) -> Floats:
    return state.scene.boxes_xywh[:, 2:]


def _outside(state: Loaded) -> Flags:
    start, sides = state.scene.boxes_xywh[:, :2], _source_sides(state)
    shared = np.minimum(start + sides, state.frame.picture_wh) - np.maximum(start, 0)
    return np.asarray((shared <= 0).any(axis=1))


def _repeats(state: Loaded) -> Flags:
    repeats = np.ones(len(state.boxes), np.bool_)
    rows = np.column_stack([state.scene.categories, state.boxes])[state.kept]
    repeats[state.kept[np.unique(rows, axis=0, return_index=True)[1]]] = False
    return repeats


_NO_AREA = "its box has no area inside the picture"
_DROPS: dict[Step, tuple[Callable[[Loaded], Any], str]] = {
    "drop-crowds": (lambda s: s.scene.crowd, CROWD),
    "drop-ignored": (lambda s: s.scene.ignore, 'its record says "ignore"'),
    "drop-zero-area": (lambda s: ~(s.scene.areas > 0), 'its record\'s "area" is not above 0'),
    "drop-sides-to-zero": (lambda s: (_source_sides(s) <= 0).any(1), "its box has no area"),
    "drop-sides-under-one": (lambda s: (_source_sides(s) < 1).any(1), "a side is under 1 px"),
    "drop-outside": (_outside, _NO_AREA),
    "drop-repeats": (_repeats, "it repeats an earlier box of its category"),
    "drop-empty": (lambda s: (_sides(s) <= 0).any(1), _NO_AREA),
    "drop-inverted": (lambda s: (_sides(s) < 0).any(1), _NO_AREA),
    "drop-slivers": (lambda s: (_sides(s) <= 1e-5).any(1), _NO_AREA),
}


def _corners(state: Loaded) -> Floats:
    start = state.boxes[:, :2]
    return np.hstack([start, start + state.boxes[:, 2:]])


def _inclusive_corners(state: Loaded) -> Floats:
    """A box that starts outside the picture slides in instead of being cut."""
    start = np.maximum(state.boxes[:, :2], 0)
    end = start + np.maximum(state.boxes[:, 2:] - 1, 0)
    return np.hstack([start, np.minimum(end, state.both_corners(state.frame.picture_wh)[:2] - 1)])


def _normalise(state: Loaded) -> Floats:
    start, sides = state.boxes[:, :2], state.boxes[:, 2:]
    return np.hstack([start + sides / 2, sides]) / state.both_corners(state.frame.picture_wh)


def _six_digits(state: Loaded) -> Floats:
    return np.array([float(f"{value:g}") for value in state.boxes.ravel().tolist()]).reshape(-1, 4)


def _reject_picture(state: Loaded) -> Floats:
    values, tolerance = state.boxes[state.kept], state.loader.tolerance
    beyond = state.kept[((values < -tolerance) | (values > 1 + tolerance)).any(axis=1)]
    if len(beyond):
        box = ", ".join(f"{value:g}" for value in state.scene.boxes_xywh[beyond[0]])
        state.skipped = f"the box [{box}] is centred outside the picture, or larger than it"
    elif min(state.frame.picture_wh) < state.loader.min_side:
        state.skipped = _SKIPS["small-picture"][1].format(state.loader.min_side)
    if state.skipped:
        state.drop(np.ones(len(state.boxes), np.bool_), REJECTED)
    return state.boxes


def _around_centres(centred: Floats) -> Floats:
    centres, halves = centred[:, :2], centred[:, 2:] / 2
    return np.hstack([centres - halves, centres + halves])


def _letterbox(state: Loaded) -> Floats:
    frame = state.frame
    drawn = _around_centres(state.boxes) * state.both_corners(frame.drawn_wh)
    return drawn + state.both_corners(frame.pad_xy)


def centred_on_canvas(boxes_xyxy: Floats, padded_wh: tuple[int, int]) -> Floats:
    start, end = boxes_xyxy[:, :2], boxes_xyxy[:, 2:]
    return np.hstack([(start + end) / 2, end - start]) / np.array(padded_wh * 2, boxes_xyxy.dtype)


def _normalise_to_canvas(state: Loaded) -> Floats:
    state.centred = centred_on_canvas(state.boxes, state.frame.padded_wh)
    return state.centred


def _clip_to_canvas(state: Loaded) -> Floats:
    width, height = state.frame.padded_wh
    return state.boxes.clip(0, state.both_corners((width - 1e-3, height - 1e-3)))


_CHANGES: dict[Step, Callable[[Loaded], Any]] = {
    "float32": lambda s: s.boxes.astype(np.float32),
    "float64": lambda s: s.boxes.astype(np.float64),
    "six-digits": _six_digits,
    "truncate": lambda s: np.trunc(s.boxes),
    "corners": _corners,
    "inclusive-corners": _inclusive_corners,
    "clip-to-picture": lambda s: s.boxes.clip(0, s.both_corners(s.frame.picture_wh)),
    "clip-to-resized": lambda s: s.boxes.clip(0, s.both_corners(s.frame.resized_wh)),
    "clip-to-canvas": _clip_to_canvas,
    "scale": lambda s: s.boxes * s.both_corners(s.frame.scale_xy),
    "normalise": _normalise,
    "reject-picture": _reject_picture,
    "letterbox": _letterbox,
    "normalise-to-canvas": _normalise_to_canvas,
    "corners-on-canvas": lambda s: _around_centres(s.boxes * s.both_corners(s.frame.padded_wh)),
}

_SKIPS: dict[Skip, tuple[Callable[[Loaded], Any], str]] = {
    "no-annotations": (lambda s: not len(s.boxes), "it has no annotations"),
    "only-slivers": (
        lambda s: (_source_sides(s) <= 1).any(1).all(),
        "every box has a side of 1 px or less",
    ),
    "only-crowds": (lambda s: s.scene.crowd.all(), "it has no object but crowds"),
    "only-crowds-kept": (lambda s: s.scene.crowd[s.kept].all(), "no box but a crowd's is kept"),
    "none-kept": (lambda s: not len(s.kept), "no box is kept"),
    "small-picture": (
        lambda s: min(s.frame.picture_wh) < s.loader.min_side,
        "a side of the picture is under {} px",
    ),
}

"""Masks that were saved as JPEG or were smoothed, whose values lie around and between classes."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from .pixels import COLOUR, FEW_VALUES, WHITE, Runs, value_of

_NEAR = 40  # in each channel: JPEG's noise stays within this of the true colour
_LEAST_FLAT, _LEAST_NOISY = 16, 64  # pixels of one value, or of nearly one, that make a class
_MAX_CLASSES = 256
_EDGE = 9  # pixels: the side of the square in which a class must fill an area


def _channels(values: Any) -> NDArray[np.float32]:
    values = np.asarray(values, np.int64)[:, None]
    return np.asarray(np.where(values >= COLOUR, values >> [16, 8, 0] & 255, values), np.float32)


def _distances(values: Any, other: int) -> NDArray[np.float32]:
    return np.asarray(abs(_channels(values) - _channels([other])).max(axis=1))


def _are_mixtures(values: Sequence[int], pure: Sequence[int], slack: float = 2) -> list[bool]:
    """Return for each value whether it lies between two other, pure ones."""
    ends = np.array(list(combinations(range(len(pure)), 2)), np.int64).reshape(-1, 2).T
    colours = _channels(pure)
    ways = np.linalg.norm(_channels(values)[:, None] - colours, axis=2)
    ways[ways == 0] = np.inf
    direct = np.linalg.norm(colours[ends[0]] - colours[ends[1]], axis=1)
    return list((ways[:, ends].sum(axis=1) < direct + slack).any(axis=1).tolist())


def is_soft(runs: Runs, is_lossy: bool, known: Collection[int]) -> bool:
    """Return whether a mask has values that only compression or smoothing has put there.

    Where it `is_lossy`, any value that is not `known` is such a one.
    """
    values = runs.distinct[0]
    others = [value for value in values.tolist() if value not in known]
    if is_lossy:  # small indices cannot be told from the noise
        return bool(others) and max(int(values[-1]), *known, 0) > _NEAR
    is_deep = ((values > WHITE) & (values < COLOUR)).any()
    if len(others) < 3 or is_deep or not any(value > 2 * _NEAR for value in {*others} - {WHITE}):
        return False
    pixels, flat = runs.pixel_counts(), runs.flat_counts
    thin = [value for value in others if 10 * flat[value] < pixels[value]]
    if len(thin) > FEW_VALUES:
        return 2 * len(thin) > len(values)
    solid = [value for value in pixels if value not in thin][:FEW_VALUES]
    return len(thin) >= 3 and 2 * len(thin) > len(values) and all(_are_mixtures(thin, solid))


def true_values(masks: Sequence[Runs], known: Collection[int]) -> list[int]:
    """Return `known`, and the values far from those which fill whole areas of soft masks."""
    found, flat, pixels = list(known) or [0], Counter[int](), Counter[int]()
    for runs in masks:
        flat.update({value: n for value, n in runs.flat_counts.items() if n >= _LEAST_FLAT})
        pixels.update(runs.pixel_counts())

    def add(value: int) -> None:
        rgb = map(int, _channels([value])[0])
        found.append(value_of(*(0 if c < 8 else WHITE if c > 247 else c for c in rgb)))

    for value, _ in flat.most_common(_MAX_CLASSES):
        if _distances(found, value).min() > _NEAR:
            add(value)
    values, counts = np.array(pixels.most_common()).T
    if found == [0] and _channels(values).min(axis=1).max() > 127 and values.max() < COLOUR:
        found.append(WHITE)  # thin lines fill no area
    # Nor does a small object in a JPEG, which is noise throughout.
    is_far = np.all([_distances(values, each) > 2 * _NEAR for each in found], axis=0)
    for _ in range(FEW_VALUES):
        if not is_far.any():
            break
        gaps = _distances(values, value := int(values[is_far.argmax()]))
        is_large = counts[gaps < _NEAR / 2].sum() >= _LEAST_NOISY
        if is_class := is_large and not _are_mixtures([value], found, _NEAR)[0]:
            add(value)
        is_far &= gaps > (2 * _NEAR if is_class else _NEAR / 2)
    return found


def hardened(runs: Runs, known: Collection[int]) -> Runs:
    """Give each pixel the nearest true value. Black and white part at 128."""
    (values, places), classes = runs.distinct, np.array(true_values([runs], known))
    own = _channels(values)
    gaps = np.array([np.linalg.norm(own - each, axis=1) for each in _channels(classes)])
    used = np.unique(gaps.argmin(axis=0))
    classes, gaps = classes[used], gaps[used]
    if not any(between := _are_mixtures(classes.tolist(), classes.tolist(), _NEAR)):
        return runs.mapped(classes[gaps.argmin(axis=0)])
    # The edge between two classes passes through a third, which counts only near its own areas.
    places = places.repeat(runs.lengths).reshape(runs.size_wh)
    least, nearest = np.full(runs.size_wh, np.inf, np.float32), np.zeros(runs.size_wh, np.int32)
    for value, by_value, is_between in zip(classes, gaps, between, strict=True):
        gap = by_value[places]
        if is_between:
            areas = Image.fromarray(gap < _NEAR).convert("L").filter(ImageFilter.MinFilter(3))
            # A blur reaches as far as `MaxFilter` does, in a small part of its time.
            gap[np.asarray(areas.filter(ImageFilter.BoxBlur(_EDGE // 2))) == 0] = np.inf
        nearest[gap < least] = value
        np.minimum(least, gap, out=least)
    return Runs.of(nearest)

"""Keypoints in COCO's notation: x, y and visibility for each point that the category names."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .masks import flat_numbers

UNLABELLED, HIDDEN, VISIBLE = 0, 1, 2
VISIBILITIES = frozenset((UNLABELLED, HIDDEN, VISIBLE))


@dataclass(frozen=True)
class KeypointReading:
    """What can be drawn of an object's keypoints, as (K, 3), and what is wrong with them."""

    points: NDArray[np.float64] | None = None
    problems: tuple[str, ...] = ()


def read_keypoints(keypoints: object, count: int) -> KeypointReading:
    """Validate a decoded JSON `keypoints` of any shape, for a category with `count` of them."""
    if keypoints in (None, []):
        return KeypointReading()
    numbers = flat_numbers(keypoints)
    if numbers is None:
        return _not_drawn("they are not a flat list of finite numbers")
    if len(numbers) != 3 * count:
        needed = f", and the category's {count:,} points take {3 * count:,}" if count else ""
        return _not_drawn(f"they hold {len(numbers):,} numbers{needed}")
    points = numbers.reshape(count, 3)
    if odd := set(points[:, 2].tolist()) - VISIBILITIES:
        problem = (
            f"A keypoint's visibility is {min(odd):g}; any such value above 0 is drawn as visible. "
            "Make it 0 (unlabelled), 1 (hidden) or 2 (visible)."
        )
        return KeypointReading(points, (problem,))
    return KeypointReading(points)


def _not_drawn(cause: str) -> KeypointReading:
    remedy = "Write x, y and visibility for each point."
    return KeypointReading(None, (f"The keypoints are not drawn: {cause}. {remedy}",))

"""Check objects' keypoints against their categories, as a file is read."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.splits import Finding, Rows, Split
from ...geometry.keypoints import VISIBILITIES, read_keypoints

_DOUBTFUL = -1


def point_count(keypoints: Any) -> int:
    """Count the points in a `keypoints` member, or return -1 if it needs a closer look."""
    try:
        whole = len(keypoints) % 3 == 0 and math.isfinite(sum(keypoints))
        sound = whole and VISIBILITIES.issuperset(keypoints[2::3])
        return len(keypoints) // 3 if sound else _DOUBTFUL
    except (TypeError, OverflowError, KeyError):
        return _DOUBTFUL


def check_poses(
    split: Split, objects: Rows, counts: Rows, keypoints: Callable[[int], object]
) -> list[Finding]:
    """Report unsound keypoints. A category that names no points gets numbers for them, in place.

    Args:
        objects: The rows of those that have keypoints.
        counts: For each of them, from `point_count`.
        keypoints: Gives the member by its place in `objects`; a sound one is never asked for.
    """
    categories, category_rows = split.categories, split.objects.categories[objects]
    counts = counts.copy()
    doubtful = np.flatnonzero(counts == _DOUBTFUL)
    for place in doubtful.tolist():
        given = keypoints(place)
        counts[place] = len(given) // 3 if isinstance(given, list) else 0

    named = np.array([len(category.keypoints) for category in categories], np.int32)
    unnamed = np.flatnonzero((counts > 0) & (named[category_rows] == 0))
    pairs = np.stack([category_rows[unnamed], counts[unnamed]], axis=1)
    kinds, uses = np.unique(pairs, axis=0, return_counts=True)
    for row, count in kinds[np.argsort(-uses, kind="stable")].tolist():
        if not named[row]:
            named[row] = count
            numbers = tuple(map(str, range(1, count + 1)))
            categories[row] = replace(categories[row], keypoints=numbers)

    expected, findings = named[category_rows], []
    for place in np.union1d(doubtful, np.flatnonzero((counts > 0) & (counts != expected))).tolist():
        reading = read_keypoints(keypoints(place), int(expected[place]))
        for problem in reading.problems:
            found = Finding("invalid-keypoints", "error", problem, object=objects[place])
            findings.append(found if reading.points is None else replace(found, severity="warning"))
    return findings

"""Clipping polygons to a rectangle."""

from collections.abc import Sequence

Point = tuple[float, float]


def clip_polygon(points: Sequence[Point], width: float, height: float) -> list[Point]:
    """Return what lies between (0, 0) and (width, height), or no points if nothing does.

    This is Sutherland and Hodgman's method. Where the rectangle cuts a polygon into pieces, they
    stay joined by lines of no width along its edge.
    """
    for axis, edge, inward in ((0, 0, 1), (0, width, -1), (1, 0, 1), (1, height, -1)):
        kept: list[Point] = []
        for start, end in zip([*points[-1:], *points], points, strict=False):
            before, after = (inward * (point[axis] - edge) for point in (start, end))
            if before * after < 0:
                across = start[1 - axis] + (end[1 - axis] - start[1 - axis]) * before / (
                    before - after
                )
                kept.append((across, edge) if axis else (edge, across))
            if after >= 0:
                kept.append(end)
        # A run along the edge needs only its ends. The rest could be a spike, and widen the box.
        on_edge = [point[axis] == edge for point in kept]
        points = [
            point
            for at, point in enumerate(kept)
            if not (on_edge[at - 1] and on_edge[at] and on_edge[(at + 1) % len(kept)])
        ]
    return list(points) if len(points) >= 3 else []

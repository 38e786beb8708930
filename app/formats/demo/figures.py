"""The things in the images. Each stands on the origin and faces right, with y pointing up."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple, TypeAlias

import numpy as np

from .drawing import Points, box, oval, path, ribbon, ring, rod, rods

# Polygons from back to front, each with its palette role.
Figure: TypeAlias = list[tuple[str, Points]]


def _all(role: str, shapes: list[Points]) -> Figure:
    return [(role, shape) for shape in shapes]


def _wheels(xs: tuple[int, int], radius: float) -> Figure:
    discs = (("dark", radius), ("metal", radius / 2))
    return [(role, oval(x, radius, size)) for x in xs for role, size in discs]


def person(rng: Random) -> Figure:
    step = rng.uniform(8, 15)
    hand = rng.choice([step + 5 + 50j, step + 5 + 50j, 22 + 86j])
    elbow = 15 + 72j if hand.imag > 70 else step / 3 + 62j
    coat = "-8,81 7,81 10,62 13,36 13,36 -14,36 -14,36 -9,62"
    shirt = "-9,81 8,81 9,62 9,47 9,47 -9,47 -9,47 -9,62"
    hair = rng.choice(
        ["-5,85 -10,94 -3,102 9,100 8,94 0,95", "-13,77 -9,99 2,102 10,95 0,95 -2,81"]
    )
    return [
        *_all("main-", rods([-3 + 75j, -6 - step / 2 + 63j, -6 - step + 52j], 5.5)),
        ("skin-", oval(-6.5 - step, 49.5, 3)),
        *_all("cloth-", rods([-3 + 49j, -step / 2 + 26j, -step - 3 + 5j], 7.5)),
        *_all("cloth", rods([3 + 49j, step * 0.8 + 27j, step + 5j], 7.5)),
        *_all("dark", [rod(x - 2 + 2.2j, x + 6 + 2.2j, 4.4) for x in (-step - 3, step)]),
        ("skin-", box(-2, 78, 3, 88)),
        ("main", path(rng.choice([coat, shirt]), 2)),
        ("skin", oval(1, 91, 7, 7.6)),
        ("hair", path(hair, 2)),
        ("skin", oval(hand.real, hand.imag, 3.2)),
        *_all("main-", rods([1 + 75j, elbow, hand + (elbow - hand) / 4], 5.5)),
    ]


def bicycle(rng: Random) -> Figure:
    rear, crank, seat, head, front = -31 + 20j, -4 + 19j, -14 + 49j, 21 + 49j, 31 + 20j
    return [
        *_all("dark", [ring(rear, 20, 3.8), ring(front, 20, 3.8)]),
        *_all("main", rods([seat, rear, crank, seat, head, crank], 3.4)),
        *_all("main", [rod(front, 18 + 60j, 3.4), rod(seat, -16 + 56j, 3.4)]),
        *_all("dark", [rod(-22 + 57j, -10 + 57j, 4.5), rod(19 + 61j, 9 + 63j, 3.4)]),
        ("dark", oval(-4, 19, 4.5)),
        *([("wood", path("23,58 39,58 36,46 25,46"))] if rng.random() < 0.5 else []),
    ]


def car(rng: Random) -> Figure:
    back = rng.choice([-27, -43])
    return [
        ("main", path(f"{back - 10},12 {back - 6},30 {back},45 -8,46 15,45 26,29 32,12", 2)),
        ("main", path("-50,7 -50,7 -51,28 -40,29 25,29 50,25 51,7 51,7", 2)),
        ("glass", path(f"{back - 1},29 {back + 5},40 -8,41 -8,29")),
        ("glass", path("-5,29 -5,41 10,40 19,29")),
        ("main-", box(-52, 6, 52, 13, 3)),
        ("lamp", oval(46, 20, 3, 2.4)),
        ("second", box(-3, 23, 3, 25)),
        *_wheels((-29, 30), 9.5),
    ]


def bus(rng: Random) -> Figure:
    decks = rng.choice([(30,), (30,), (30, 58)])
    return [
        ("main", box(-72, 7, 72, decks[-1] + 26, 7)),
        ("second", box(-72, 23, 72, 27)),
        ("main-", box(-73, 6, 73, 13, 3)),
        *_all("glass", [box(x, y, x + 18, y + 18, 2) for y in decks for x in range(-66, 23, 22)]),
        *_all("glass", [box(46, y, 68, y + 18, 3) for y in decks[1:]]),
        *_all("glass", [box(45, 14, 57, 48, 2), box(60, 30, 70, 48, 2)]),
        ("lamp", oval(68, 18, 2.6)),
        *_wheels((-44, 28), 10.5),
    ]


def sailboat(rng: Random) -> Figure:
    return [
        ("white", path("-1,96 -1,96 -22,62 -36,18 -36,18 0,18 0,18", 2)),
        ("main", path("0,30 -31,30 -28.3,39 0,39")),
        ("wood", box(-1.3, 8, 1.3, 103)),
        (
            rng.choice(["second", "main", "main"]),
            path("5,88 5,88 26,56 38,16 38,16 5,19 5,19", 2),
        ),
        ("red", path("0,103 -12,100 0,96")),
        (
            rng.choice(["main-", "cloth"]),
            path("-40,11 -40,11 45,12 45,12 32,0 26,0 -30,0 -36,0", 2),
        ),
        ("white", path("-40,11 45,12 42.5,9.5 -39.5,8.7")),
    ]


def balloon(rng: Random) -> Figure:
    angle = np.linspace(0, 2.25, 18)
    neck = np.array([21.5 + 35.5j, 13 + 27j, 8 + 20j])
    edge = np.append(37 * np.sin(angle) + 1j * (66 + 36 * np.cos(angle)), neck)

    def gore(left: float, right: float) -> Points:
        sides = [edge.real * share + 1j * edge.imag for share in (left, right)]
        return np.concatenate([sides[0], sides[1][::-1]])

    widths = rng.choice([(1, 0.84, 0.55, 0.2), (1, 0.72, 0.28), (1, 0.92, 0.72, 0.46, 0.16)])
    roles = ["main", "second"] * 3
    return [
        *_all("thread", [rod(7 * side + 20j, 4.5 * side + 8j, 0.7) for side in (-1, 1)]),
        *[(role, gore(-w, w)) for role, w in zip(roles, widths, strict=False)],
        ("main-", gore(widths[1], 1)),
        ("main-", box(-8.5, 17.5, 8.5, 21.5, 1)),
        ("wood", path("-6,9 6,9 5,0 -5,0")),
        ("wood-", box(-6.8, 7, 6.8, 9.6, 1)),
    ]


def kite(rng: Random) -> Figure:
    t = np.linspace(0, 1, 20)
    tail = np.asarray(44j - 44j * t - 22 * t + rng.uniform(4, 8) * np.sin(7 * t), np.complex128)
    corners = [44j, -11 + 87j, 19 + 102j, 32 + 71j]
    quarters = [np.array([corners[i - 1], corners[i], 11 + 79j]) for i in range(4)]
    return [
        ("main-", ribbon(tail, 2.6)),
        *_all("main", [tail[i] + path("-6,4 0,1 6,4 6,-4 0,-1 -6,-4") for i in (7, 13, 18)]),
        ("main", np.array(corners)),
        *_all("second", quarters[::2]),
    ]


def bird(rng: Random) -> Figure:
    tip = rng.uniform(38, 56)
    return [
        ("white-", path(f"2,10 8,30 22,{tip - 4} 22,{tip - 4} 26,26 18,10", 2)),
        ("red", path("38,17 50,13 38,11")),
        ("white", path("-44,14 -44,14 -20,12 16,17 30,23 42,16 30,6 6,-3 -20,4 -40,3 -40,3", 2)),
        ("white", path(f"-10,8 -12,28 -32,{tip} -32,{tip} 8,38 16,10", 2)),
        ("dark", path(f"-32,{tip} -17,{tip - 5} -22.5,{tip * 0.65 + 5}")),
        ("dark", oval(33, 16, 1.6)),
    ]


def distant_bird(rng: Random) -> Figure:
    tip = rng.uniform(4, 7)
    wings = f"0,0 0,0 -4,{tip - 1} -10,{tip - 1} -10,{tip - 1} -4,{tip + 2} 0,3.6 0,3.6"
    wing = path(wings, 1)
    return _all("speck", [wing, -wing.conj()])


def sheep(rng: Random) -> Figure:
    head = rng.choice([46, 50, 20])
    tufts = np.exp(2j * np.pi * np.arange(10) / 10)
    return [
        *_all("dark", [rod(x + 24j, x + rng.uniform(-3, 3) + 2j, 4.6) for x in (-20, -11, 11, 19)]),
        *_all("white-", [oval(24 * t.real, 34 + 12 * t.imag, 11) for t in tufts[5:]]),
        *_all("white", [oval(24 * t.real, 37 + 12 * t.imag, 11) for t in tufts[:6]]),
        ("white", oval(0, 35, 29, 16)),
        ("dark", path("-8,9 6,9 15,-7 6,-11 -8,-2", 2) + 36 + head * 1j),
        ("dark", rod(31 + (head + 4) * 1j, 24 + head * 1j, 4.5)),
        *_all("white", [oval(34, head + 8, 6, 4.5), oval(40, head + 1, 1.3)]),
    ]


def tree(rng: Random) -> Figure:
    trunk = ("wood", path("-3.6,0 3.6,0 2,44 -2,44"))
    if rng.random() < 0.35:
        tiers = [path("-1,0 0,1.45 1,0") * w + y * 1j for w, y in ((28, 14), (23, 38), (18, 62))]
        halves = [np.array([t[1], t[2], t[2].imag * 1j]) for t in tiers]
        return [trunk, *_all("leaf", tiers), *_all("leaf-", halves)]
    spread = rng.uniform(10, 19)
    return [
        trunk,
        *_all("leaf-", [oval(spread, 52, 20), oval(0, 48, 19), oval(spread / 2, 72, 19)]),
        *_all("leaf", [oval(-spread, 54, 20), oval(-3, 77, 21), oval(1, 61, 19)]),
        *_all("wood", [rod(28j, 52j, 3.6), rod(34j, 10 + 46j, 2.4), rod(40j, -8 + 49j, 2.2)]),
    ]


def house(rng: Random) -> Figure:
    floors, bays = rng.choice([(2, 3), (2, 3), (2, 2), (3, 2), (3, 3)])
    half, eaves = bays * 10 + 4, floors * 25 + 6
    ridge = rng.choice([0, half - 10])
    spots = [(20 * b - half + 14, 25 * f + 10) for f in range(floors) for b in range(bays)]
    door, _ = spots.pop(bays // 2)
    roof = path(f"{-half - 4},0 {-ridge},22 {ridge},22 {half + 4},0")
    return [
        ("roof-", box(half - 17, eaves, half - 10, eaves + 26)),
        ("wall", box(-half, 0, half, eaves)),
        *_all("wall-", [box(-half, eaves - 3, half, eaves), box(-half, 0, half, 3)]),
        ("roof", roof + eaves * 1j),
        *_all("white", [box(x - 6, y - 1.5, x + 6, y + 14) for x, y in spots]),
        *_all("glass", [box(x + d, y, x + d + 4, y + 12.6) for x, y in spots for d in (-4.6, 0.6)]),
        *_all("main-", [box(door - 6, 0, door + 6, 17), oval(door, 17, 6)]),
    ]


def lighthouse(rng: Random) -> Figure:
    def band(low: float, high: float) -> Points:
        right = np.array([13 - y / 13 + y * 1j for y in (low, high)])
        return np.concatenate([right, -right.conj()[::-1]])

    stripe = rng.choice(["red", "red", "cloth"])
    return [
        ("white", band(0, 74)),
        *_all(stripe, [band(15, 30), band(45, 60), path("-9,87 0,98 9,87")]),
        *_all("dark", [box(-11, 73, 11, 77, 1), box(-6.5, 76, 6.5, 87), box(-3, 0, 3, 10)]),
        ("lamp", box(-5, 78, 5, 86)),
        *_all("glass", [oval(0, 37.5, 2.4), oval(0, 66, 2.2)]),
    ]


def lamp_post(rng: Random) -> Figure:
    """About 4 pixels wide at a height of 120, or with a lantern, 12."""
    pole = _all("dark", [box(-1, 0, 1, 90), box(-1.8, 0, 1.8, 13)])
    if rng.random() < 0.5:
        return [*pole, ("dark", box(-1.8, 84, 1.8, 100)), ("lamp", box(-1.3, 86, 1.3, 98.5))]
    lantern = path("-3,85 3,85 5,95 0,100 -5,95")
    return [*pole, ("dark", lantern), ("lamp", path("-2.1,86.5 2.1,86.5 3.6,94.3 -3.6,94.3"))]


class Category(NamedTuple):
    supercategory: str
    draw: Callable[[Random], Figure]


CATEGORIES = {
    "person": Category("person", person),
    "bicycle": Category("vehicle", bicycle),
    "car": Category("vehicle", car),
    "bus": Category("vehicle", bus),
    "sailboat": Category("vehicle", sailboat),
    "balloon": Category("vehicle", balloon),
    "bird": Category("animal", bird),
    "sheep": Category("animal", sheep),
    "house": Category("structure", house),
    "lighthouse": Category("structure", lighthouse),
    "lamp post": Category("structure", lamp_post),
    "tree": Category("outdoor", tree),
    "kite": Category("outdoor", kite),
}

"""The settings: what scenery each has, and which objects go where."""

from collections.abc import Iterator
from random import Random

import numpy as np

from .drawing import GOLDEN, LIGHTS, SHADOW, WHITE, Colour, box, mix, oval, path, rgb, rod
from .stage import Stage

_SIZES_WH = ((640, 480), (640, 427), (480, 640), (640, 360), (640, 427), (640, 480), (500, 375))
_CLOUD = path(
    "-50,0 -56,7 -42,15 -30,12 -30,12 -27,29 -2,33 8,20 8,20 22,26 34,11 34,11 52,11 55,0 40,0", 3
)


def _sky(stage: Stage, horizon: float, sun: tuple[float, float] | None = None) -> None:
    rng, light = stage.rng, stage.light
    stage.wash(horizon + 15, stage.height, [rgb(code) for code in light.sky])
    for _ in range(70 * light.starry):
        x, y = rng.uniform(0, stage.width), rng.uniform(horizon + 60, stage.height)
        stage.fill(oval(x, y, rng.uniform(0.4, 1)), WHITE, rng.uniform(0.2, 0.7))
    x = stage.width * rng.uniform(0.15, 0.85)
    y = horizon + (rng.uniform(150, 200) if light.starry else rng.uniform(75, 115))
    x, y = sun or (x, y)
    stage.glow(x, y, 80, rgb(light.sun))
    stage.fill(oval(x, y, 22), rgb(light.sun))
    for slot in range(3):
        x = stage.width * (slot + rng.random()) / 3
        y = rng.uniform(horizon + 80, stage.height - 45)
        cloud = _CLOUD if rng.random() < 0.5 else -_CLOUD.conj()
        opacity = 0.1 if light.lamps_on else 0.42
        stage.fill(cloud * rng.uniform(0.6, 1.25) + complex(x, y), WHITE, opacity)


def _ridge(stage: Stage, base: float, rise: float, wavelength: float, colour: Colour) -> None:
    """Fill from the bottom of the image to a wavy line between `base` and `base + rise`."""
    x = np.linspace(0, stage.width, 90)
    waves = sum(
        np.sin(x * k / wavelength + stage.rng.uniform(0, 7)) / k**1.3 for k in (1, 2.3, 4.1)
    )
    crest = x + 1j * (base + rise * (0.5 + waves / 3))
    stage.fill(np.append(crest, [stage.width, 0]), colour)


def _mountains(stage: Stage, horizon: float) -> None:
    haze, far = rgb(stage.light.sky[2]), rgb(stage.light.distance)
    _ridge(stage, horizon + 12, 64, 75, mix(haze, far, 0.4))
    _ridge(stage, horizon - 2, 42, 95, mix(haze, far, 0.7))


def _sea(stage: Stage, horizon: float) -> None:
    rng, water, haze = stage.rng, rgb(stage.light.water), rgb(stage.light.sky[2])
    _mountains(stage, horizon)
    stage.wash(0, horizon, [mix(water, rgb(stage.light.sky[1]), 0.6), mix(water, haze, 0.1), water])
    for _ in range(34):
        start = complex(rng.uniform(-20, stage.width), rng.uniform(0, horizon - 6))
        near = 1.3 - start.imag / horizon
        stage.fill(rod(start, start + rng.uniform(15, 50) * near, 1.8 * near), haze, 0.22)


def _island(stage: Stage, x: float, y: float) -> None:
    """A rock whose lawn is about 200 wide and 22 above (x, y)."""
    light, origin = stage.light, complex(x, y)
    rock = path("-135,0 -135,0 -116,10 -104,27 0,30 100,27 114,12 138,0 138,0 0,-5", 2)
    lawn = path("-114,17 -96,33 0,38 92,33 112,16 50,18 10,12 -50,18", 3)
    stage.fill(oval(x, y - 2, 146, 7), SHADOW, 0.12)
    stage.fill(rock + origin, mix(rgb(light.stone), rgb(light.distance), 0.5))
    stage.fill(lawn + origin, rgb(light.grass))


def _pavement(stage: Stage, low: float, high: float) -> None:
    stone = rgb(stage.light.stone)
    stage.wash(low, high, [stone, mix(stone, SHADOW, 0.07)])
    stage.fill(box(0, high - 4, stage.width, high), mix(stone, WHITE, 0.22))


def _air(stage: Stage, floor: float, balloons: int) -> None:
    rng, ceiling = stage.rng, stage.height - 50
    if rng.random() < 0.3:
        stage.flock(rng.uniform(130, stage.width - 30), stage.height - rng.uniform(60, 90))
    for _ in range(rng.choice([0, 0, 1, 2])):
        stage.speck(rng.uniform(20, stage.width - 20), rng.uniform(floor + 70, ceiling))
    stage.scatter("balloon", balloons, (floor, ceiling - 60), (44, 200))
    stage.scatter("bird", rng.randint(0, 1), (floor + 30, ceiling), (18, 40))


def harbour(stage: Stage) -> None:
    rng, horizon = stage.rng, stage.rng.uniform(205, 235)
    _sky(stage, horizon)
    _sea(stage, horizon)
    side = rng.choice([-1, 1])
    x = stage.width / 2 + side * (stage.width / 2 - rng.uniform(95, 130))
    _island(stage, x, horizon - 30)
    stage.put("lighthouse", x + side * 40, horizon - 6, rng.uniform(85, 135))
    stage.put(rng.choice(["house", "tree"]), x - side * 25, horizon - 6, rng.uniform(40, 52))
    open_water = (0.05, 0.45) if side > 0 else (0.55, 0.95)
    if rng.random() < 0.6:
        _pavement(stage, 0, 62)
        stage.scatter("sailboat", 2, (85, 150), (80, 175), open_water)
        if rng.random() < 0.35:
            stage.throng(x + side * -20, 30, 68)
        stage.scatter("lamp post", rng.randint(1, 2), (46, 50), (120, 124))
        stage.scatter("person", rng.randint(1, 3), (12, 36), (78, 98))
        stage.scatter("bicycle", rng.randint(0, 1), (14, 30), (50, 58))
    else:
        stage.scatter("sailboat", 1, (30, 60), (210, 290), open_water)
        stage.scatter("sailboat", 3, (30, 130), (60, 130))
    stage.scatter("sailboat", 1, (horizon - 26, horizon - 12), (22, 38), open_water)
    _air(stage, horizon + 45, rng.randint(0, 1))


def street(stage: Stage) -> None:
    rng, light = stage.rng, stage.light
    _sky(stage, 215)
    for haze, tallest in ((0.7, 315), (0.45, 262)):
        x, colour = -10.0, mix(rgb(light.distance), rgb(light.sky[2]), haze)
        while x < stage.width:
            width = rng.uniform(26, 58)
            stage.fill(box(x, 140, x + width, tallest - rng.uniform(0, 75)), colour)
            x += width
    _ridge(stage, 172, 20, 30, mix(rgb(light.grass), rgb(light.distance), 0.35))
    _pavement(stage, 122, 156)
    tarmac = mix(rgb(light.stone), rgb("39425f"), 0.66)
    stage.wash(26, 122, [tarmac, mix(tarmac, SHADOW, 0.12)])
    _pavement(stage, 0, 26)
    for dash in range(rng.randint(-40, 0), int(stage.width), 70):
        stage.fill(box(dash, 73, dash + 34, 76), rgb(light.stone), 0.6)
    stage.scatter("house", 3, (150, 153), (130, 190))
    stage.scatter("tree", 2, (144, 149), (90, 135))
    stage.clear_the_way()
    if rng.random() < 0.55:
        stage.scatter("bus", 1, (84, 92), (88, 104), facing=-1)
    elif rng.random() < 0.6:
        stage.throng(stage.width * rng.uniform(0.25, 0.75), 128, 52)
    stage.scatter("car", 1, (88, 96), (44, 50), facing=-1)
    stage.scatter("car", rng.randint(1, 2), (36, 46), (56, 64), facing=1)
    stage.scatter("lamp post", rng.randint(1, 2), (125, 127), (118, 124))
    stage.scatter("person", rng.randint(1, 2), (128, 138), (50, 56))
    stage.scatter("bicycle", rng.randint(0, 1), (7, 12), (46, 50))
    _air(stage, 345, 0)


def meadow(stage: Stage) -> None:
    rng, light, horizon = stage.rng, stage.light, stage.rng.uniform(175, 205)
    _sky(stage, horizon)
    _mountains(stage, horizon)
    grass, haze = rgb(light.grass), rgb(light.sky[2])
    _ridge(stage, horizon - 28, 36, 130, mix(mix(grass, rgb(light.distance), 0.3), haze, 0.2))
    _ridge(stage, horizon - 85, 52, 170, mix(grass, haze, 0.14))
    _ridge(stage, 30, 60, 190, mix(grass, rgb("2d6a62"), 0.16))
    for _ in range(40):
        x, y = rng.uniform(0, stage.width), rng.uniform(4, 70)
        stage.fill(oval(x, y, rng.uniform(0.8, 1.7)), rgb(light.sun), 0.45)
    stage.scatter("tree", rng.randint(0, 1), (24, 50), (170, 240), rng.choice([(0, 0.2), (0.8, 1)]))
    stage.scatter("house", rng.randint(0, 1), (horizon - 62, horizon - 40), (48, 72))
    stage.scatter("tree", rng.randint(2, 3), (horizon - 85, horizon - 32), (42, 92))
    if rng.random() < 0.25:
        stage.throng(stage.width * rng.uniform(0.4, 0.6), 70, 52)
    stage.scatter("sheep", rng.randint(1, 3), (14, 105), (22, 56))
    stage.scatter("person", rng.randint(0, 2), (14, 60), (68, 100))
    _air(stage, horizon + 5, rng.randint(2, 4))
    stage.scatter("kite", 0 if light.starry else 1, (horizon + 30, horizon + 130), (60, 105))


def showpiece(stage: Stage) -> None:
    """A composed harbour with every kind of annotation."""
    _sky(stage, 215, sun=(392, 300))
    _sea(stage, 215)
    _island(stage, 548, 184)
    _pavement(stage, 0, 62)
    stage.put("balloon", 122, 272, 178)
    stage.put("balloon", 258, 334, 68)
    stage.flock(520, 412)
    stage.speck(318, 418)
    stage.put("bird", 478, 330, 26, facing=-1)
    stage.put("lighthouse", 580, 208, 128)
    stage.put("house", 518, 208, 50)
    stage.put("sailboat", 296, 92, 182)
    stage.put("sailboat", 150, 172, 54, facing=-1)
    stage.put("lamp post", 48, 48, 120)
    stage.put("bicycle", 502, 18, 58)
    stage.put("person", 460, 13, 104)
    stage.put("person", 132, 20, 92)


_SETTINGS = (harbour, meadow, street)


def conditions(index: int) -> dict[str, str]:
    """Say where and when a scene of `compose` is set."""
    light = LIGHTS[index % len(LIGHTS)]
    return {
        "place": _SETTINGS[index % len(_SETTINGS)].__name__,
        "light": "night" if light.starry else "dusk" if light.lamps_on else "day",
    }


def compose(count: int) -> Iterator[Stage]:
    """Yield `count` scenes, starting with the showpiece."""
    for index in range(count):
        rng = Random(index)
        if index == 0:
            stage, setting = Stage((640, 480), GOLDEN, Random(10)), showpiece
        else:
            stage = Stage(rng.choice(_SIZES_WH), LIGHTS[index % len(LIGHTS)], rng)
            setting = _SETTINGS[index % len(_SETTINGS)]
        setting(stage)
        yield stage

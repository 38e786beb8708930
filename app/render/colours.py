"""Every colour that is drawn on an image. The browser is sent these, so both sides agree."""

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from ..core.index import Index
from ..geometry.iou import Floats

OUTCOMES = {
    "true-positive": "#3ddc84",
    "false-positive": "#ff5c6c",
    "missed": "#ffc233",
    "ignored": "#b4bac6",
    "truth": "#ffffff",
    "suppressed": "#7cc4ff",
    "baseline": "#c58bff",
}
ANCHORS = {"positive": "#2bff88", "ignored": "#8fd8ff", "negative": "#ff7a90"}
# More outlines than these would hide the image, so each anchor becomes a dot at its centre.
MAX_OUTLINES = {"positive": 2000, "ignored": 300, "negative": 300}
# Inferno (van der Walt and Smith, CC0) at eighths: perceptually uniform, and dark where IoU is low.
HEAT_STOPS = (
    *("#000004", "#210c4a", "#57106e", "#8a226a", "#bc3754"),
    *("#e45a31", "#f98e09", "#f9cb35", "#fcffa4"),
)
HEAT_OPACITY = 0.72
BACKGROUND = "#14161b"  # of contact sheets and legends
TEXT = "#e8eaee"  # on that background

# Ottosson's OKLab: to cone responses, and from their cubes to linear sRGB.
_LAB_TO_CONES = [[1, 0.39634, 0.21580], [1, -0.10556, -0.06385], [1, -0.08948, -1.29149]]
_CONES_TO_RGB = [
    [4.07674, -3.30771, 0.23097],
    [-1.26844, 2.60976, -0.34132],
    [-0.00420, -0.70342, 1.70761],
]
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def category_colours(count: int) -> list[str]:
    """Vivid colours that carry dark text, with neighbours in the list far apart in hue."""
    rows = np.arange(count)
    hues, lightness = 4.3 + rows * _GOLDEN_ANGLE, np.array([0.74, 0.70, 0.82])[rows % 3]
    lab = np.stack([lightness, 0.17 * np.cos(hues), 0.17 * np.sin(hues)])
    linear = (_CONES_TO_RGB @ (_LAB_TO_CONES @ lab) ** 3).clip(0, 1)
    rgb = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return [f"#{bytes(colour).hex()}" for colour in np.rint(255 * rgb.T).astype(int).tolist()]


def colours_of(index: Index) -> list[str]:
    """Return each category's colour. Merging or removing others does not change it."""
    if not index.origin:
        return category_colours(len(index.categories))
    rows, count = index.origin.categories.copy(), len(index.origin.index.categories)
    rows[rows < 0] = count + np.arange(np.count_nonzero(rows < 0))
    palette = category_colours(rows.max(initial=0) + 1)
    return [palette[row] for row in rows]


def heat_colours(values: Floats) -> NDArray[np.uint8]:
    """Map values from 0 to 1 to (..., 3) RGB."""
    stops = np.array([ImageColor.getrgb(stop) for stop in HEAT_STOPS])
    places = np.linspace(0, 1, len(stops))
    channels = [np.interp(values, places, channel) for channel in stops.T]
    return np.rint(np.stack(channels, axis=-1)).astype(np.uint8)

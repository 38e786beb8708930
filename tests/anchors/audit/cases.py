"""Recipes and images drawn to be awkward. Inputs are small, so the dense assignment is quick."""

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

import anchorscope
from anchorscope.anchors.ground_truth import GroundTruth

pick = st.sampled_from

_THRESHOLDS = st.fixed_dictionaries(
    {
        "rule": st.just("thresholds"),
        "low": pick([0, 0.1, 0.25]),
        "high": pick([0.25, 0.5, 0.7, 1]),
        "fallback": pick(["promote", "reassign", "none"]),
        "ties": pick(["all", "first"]),
        "min_iou": pick([0, 0, 0.25]),
        "negatives_win": pick([False, False, True]),
        "crowd_overlap": pick([0, 0.01, 0.5]),
    }
)
RULES = {
    "thresholds": _THRESHOLDS,
    "adaptive": st.fixed_dictionaries({"topk": pick([1, 2, 4, 9, 30, 300])}),
    "centre-sampling": st.fixed_dictionaries({"radius": pick([0.2, 0.5, 1.5, 40])}),
    "side-ratio": st.fixed_dictionaries({"limit": pick([1.5, 2, 4])}),
    "inside-box": st.fixed_dictionaries(
        {"enlarge_under": pick([0, 8, 16]), "enlarge_to": pick([16, 24])}
    ),
}
_RATIOS = st.fixed_dictionaries(
    {
        "kind": st.just("ratios"),
        "sizes": pick([[[16]], [[8, 32]], [[12.7, 24, 50.8]], [[64, 200]], [[4, 4]]]),
        "ratios": pick([[[1]], [[0.5, 1, 2]], [[0.25, 3.3]]]),
        "formula": pick(["rounded", "area", "scaled", "rounded-base"]),
        "order": pick(["ratio", "size"]),
    }
)


def _shapes(levels):
    listed = [[[10 * 2**n, 13 * 2**n], [16.5 * 2**n, 8]][: 2 - n % 2] for n in range(levels)]
    scales = np.linspace(0.1, 1.05, levels + 1).tolist()
    others = [
        {"kind": "listed", "sizes_wh": listed},
        {"kind": "default-boxes", "scales": scales, "ratios": [[2]]},
        {"kind": "ratios", "sizes": [[16 * 2**n] for n in range(levels)], "ratios": [[0.5, 1, 2]]},
    ]
    return _RATIOS | pick(others)


@st.composite
def recipes(draw, rule):
    """A preset's loader and resize, with everything else drawn."""
    base = anchorscope.recipe(draw(pick(anchorscope.presets())))
    short = draw(pick([64, 96, 128, 150]))
    strides = draw(pick([[8], [16], [4, 8, 16], [8, 16, 32, 64], [5, 30]]))
    tables = {
        "resize": {"short": short, "long": short if base.resize.long == base.resize.short else 200},
        "levels": {
            "strides": strides,
            "grid": "ceil",
            "spacing": draw(pick(["stride", "derived", "normalised"])),
            "offset": draw(pick([0, 0.5, 0.3])),
            "order": draw(pick(["cell", "shape"])),
        },
        "shapes": {"bases": []}
        if (shapes := draw(_shapes(len(strides))))["kind"] == "ratios"
        else {},
        "iou": {
            "pixels": draw(pick(["continuous", "inclusive", "inclusive-areas"])),
            "precision": draw(pick(["float32", "float64"])),
        },
        "border": {
            "mode": draw(pick(["off", "before", "after", "zero-iou"])),
            "margin": draw(pick([0, 4, 16.5])),
        },
        "matching": {"rule": rule, **draw(RULES[rule])},
    }
    tables["shapes"] |= shapes
    changes = {f"{name}.{k}": v for name, table in tables.items() for k, v in table.items()}
    try:
        return anchorscope.recipe(base, changes)
    except anchorscope.RecipeError:  # a shape rounded down to nothing
        assume(False)


def awkward_image(rng):
    """Boxes on a lattice, so that they tie; repeated, nested, degenerate and over the border."""
    size = [(128, 128), (96, 64), (64, 150), (200, 33), (333, 250), (20, 9)][rng.integers(6)]
    count = rng.choice([0, 1, 2, 3, 5, 12], p=[0.05, 0.2, 0.25, 0.25, 0.2, 0.05])
    if rng.random() < 0.6:
        sides = rng.choice([0, 1, 2, 4, 8, 16, 16, 24, 32, 32, 64, 128], (count, 2))
        starts = 4 * rng.integers(-1, np.divide(size, 4), (count, 2))
    else:
        sides = np.exp(rng.uniform(-1, 5, (count, 2))).round(2)
        starts = (rng.uniform(-0.05, 1, (count, 2)) * size).round(2)
    if rng.random() < 0.7:
        sides = np.minimum(sides, size)
        starts = starts.clip(0, size - sides)
    boxes = np.hstack([starts, sides]).astype(float)
    for number in range(1, count):
        if rng.random() < 0.3:
            boxes[number] = boxes[rng.integers(number)] + rng.choice([0, 0, 0, 1], 4)
    odd = rng.random(count) < 0.03
    boxes[odd] *= rng.choice([np.nan, -1, 1e4, 1e12], (odd.sum(), 1))
    crowd, ignore = rng.random(count) < 0.12, rng.random(count) < 0.02
    return GroundTruth(
        size, boxes, boxes[:, 2] * boxes[:, 3], crowd, ignore, rng.integers(2, size=count)
    )

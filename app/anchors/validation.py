"""Checks on a recipe that span several of its fields."""

from collections.abc import Iterator, Sized

from ..errors import RecipeError
from .generator import place_anchors
from .input_transform import transform_for
from .recipe import DefaultBoxes, ListedShapes, Recipe, Steps
from .tiling import MIN_TILE

# The steps that turn x, y, w, h into corners in input pixels, in the orders that make sense.
_PLACING_STEPS = (
    ["corners", "scale"],
    ["inclusive-corners", "scale"],
    ["sliding-corners", "scale"],
    ["normalise", "letterbox"],
    ["normalise", "letterbox", "normalise-to-canvas", "corners-on-canvas"],
)
# VOC's own corners can be scaled at once, or be turned back into x, y, w, h first.
_VOC_PLACING_STEPS = (
    *_PLACING_STEPS,
    ["voc-corners", "scale"],
    *(["voc-corners", "sides", *series] for series in _PLACING_STEPS[3:]),
)


def validate(recipe: Recipe) -> None:
    """Raise `RecipeError`, naming the field, unless the recipe makes sense and is within limits."""
    if fault := next(_faults(recipe), None):
        raise RecipeError(fault)
    largest = transform_for(recipe.resize, recipe.resize.long, recipe.resize.short)
    for level in place_anchors(recipe, largest).levels:
        if (level.base_wh <= 0).any():
            raise RecipeError(
                f"shapes: an anchor of stride {level.stride} is rounded down to no area. "
                "Give a larger size, or a ratio nearer 1."
            )


def _step_faults(field: str, steps: Steps, letterboxed: bool) -> Iterator[str]:
    allowed = _VOC_PLACING_STEPS if field == "voc_steps" else _PLACING_STEPS
    placing = [step for step in steps if any(step in known for known in _VOC_PLACING_STEPS)]
    if placing not in allowed:
        orders = "; ".join(", ".join(known) for known in allowed)
        yield f"loader.{field} must place the boxes by one of these series: {orders}."
    if letterboxed and "letterbox" not in placing:
        yield f'resize.letterbox moves the image, so loader.{field} needs the step "letterbox".'


def _faults(recipe: Recipe) -> Iterator[str]:
    resize, levels, shapes = recipe.resize, recipe.levels, recipe.shapes
    count = len(levels.strides)

    if resize.short > resize.long and resize.fit != "stretch":
        yield (
            f"resize.short ({resize.short}) is above resize.long ({resize.long}). "
            "Raise resize.long."
        )
    for field in ("steps", "voc_steps", "yolo_steps"):
        if (steps := getattr(recipe.loader, field)) or field == "steps":
            yield from _step_faults(field, steps, resize.letterbox not in ("none", "top-left"))
    if resize.letterbox != "none" and resize.short != resize.long:
        yield "resize.short and resize.long must be equal, as a letterbox is square. Set both."
    if list(levels.strides) != sorted(levels.strides):
        yield "levels.strides must run from the finest level to the coarsest."
    if levels.grid == "ssd-vgg16" and count != 6:
        yield f'levels.grid "ssd-vgg16" has six levels, but levels.strides has {count}.'
    if levels.grids_hw and len(levels.grids_hw) != count:
        yield (
            f"levels.grids_hw has {len(levels.grids_hw)} entries for {count} levels. Give one each."
        )

    per_level: dict[str, Sized]
    if isinstance(shapes, ListedShapes):
        per_level = {"sizes_wh": shapes.sizes_wh}
    elif isinstance(shapes, DefaultBoxes):
        per_level = {"ratios": shapes.ratios}
        if len(shapes.scales) != count + 1:
            yield (
                f"shapes.scales needs {count + 1} values for {count} levels, not "
                f"{len(shapes.scales)}."
            )
    else:
        per_level = {"sizes": shapes.sizes, "ratios": shapes.ratios, "bases": shapes.bases}
    for name, lists in per_level.items():
        if len(lists) not in (0, 1, count):
            yield (
                f"shapes.{name} has {len(lists)} entries, but levels.strides has {count}. "
                "Give one for each level, or one for all."
            )

    if recipe.matching.query_count and recipe.border.mode != "off":
        yield 'border.mode tests anchors, and this assigner has queries. Set it to "off".'
    if recipe.matching.rotated and recipe.border.mode != "off":
        yield 'border.mode is not offered for rotated boxes. Set it to "off".'
    yield from recipe.matching.faults(levels.strides)
    yield from recipe.augmentation.faults()
    if 0 < recipe.tiling.size < MIN_TILE:
        yield f"tiling.size is under {MIN_TILE} px. Raise it, or set it to 0 for no tiles."

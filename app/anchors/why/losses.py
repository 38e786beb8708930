"""What the augmentation did to a box in one training sample, in plain words."""

from ...geometry.iou import Floats
from ..input_transform import InputTransform
from ..recipe import Recipe
from .sentences import scale_factor

_WHOLE = 0.98  # a box of which this share is shown is not said to be cut


def describe_size(box_xyxy: Floats, scale_xy: Floats, shown: float | None) -> str:
    """Give a box's size in the sample. `shown` is the share of it that is left, if it is cut."""
    cut = "" if shown is None or shown >= _WHOLE else f", and cut to {_share(shown)} of its area"
    size = "×".join(map(side_text, box_xyxy[2:] - box_xyxy[:2]))
    return f"{size} px in this sample: its image is scaled {scale_factor(*scale_xy)}{cut}."


def describe_loss(
    loss: str, whole_xyxy: Floats, shown: float, recipe: Recipe, transform: InputTransform
) -> str:
    """Say why a box is no target. `shown` is the share of the uncut box that the sample shows."""
    short, long = sorted(whole_xyxy[2:] - whole_xyxy[:2])
    unlabelled = " Its pixels stay, as background." if shown else " It is out of view as well."
    if loss == "shrunk":
        return side_limit(recipe, short) + unlabelled
    if loss == "too-thin":
        most = getattr(recipe.augmentation, "max_aspect", None)
        limit = f"of {most:g}:1 or more (max_aspect)" if most else "as thin as that"
        ratio = long / max(short, 1e-9)
        return f"Its sides are {ratio:,.0f}:1, and the trainer drops boxes {limit}.{unlabelled}"
    if loss == "tiled-out":
        return (
            f"This tile holds less than {recipe.tiling.min_visible:.0%} of it "
            "(tiling.min_visible), so it has no label here."
        )
    if shown:
        return f"The crop leaves {_share(shown)} of it, and the trainer drops its box.{unlabelled}"
    width, height = transform.resized_wh
    gaps = {
        "left of": -whole_xyxy[2],
        "above": -whole_xyxy[3],
        "right of": whole_xyxy[0] - width,
        "below": whole_xyxy[1] - height,
    }
    side = max(gaps, key=gaps.__getitem__)
    if gaps[side] < 0:
        return "The part of its image that holds it was cut off before the sample was finished."
    return f"It is cropped out: it lies {gaps[side]:,.0f} px {side} the sample."


def side_limit(recipe: Recipe, short_side: float) -> str:
    """Name the limit that a side fails. A batch can be enlarged after the test, and hide that."""
    least = getattr(recipe.augmentation, "min_side", None)
    if least is None or short_side > least:
        return "The trainer’s filter drops it as too small."
    return f"The trainer drops boxes with a side of {least:g} px or less (min_side)."


def side_text(side: float) -> str:
    """A short side keeps a decimal, since that can decide whether its box is kept."""
    return f"{side:.1f}" if side < 10 else f"{side:.0f}"


def _share(share: float) -> str:
    return "under 1%" if share < 0.01 else f"{share:.0%}"

"""A recipe: all that decides an assignment. Each table's class explains its settings.

The choices are named for what they do, never for a framework. Several differ only in rounding,
which matters: a small object ties with many anchors, and rounding decides which really tie.
"""

from typing import Annotated, Literal

from msgspec import Meta

from ..geometry.iou import PixelRule
from .assigners import AnyAssigner
from .augmentation import AnyAugmentation
from .augmentation.pipeline import Pipeline
from .input_transform import Resize
from .tables import Margin, Part, Pixels, Precision, Share
from .tiling import Tiling

Length = Annotated[float, Meta(ge=0.5, le=65_536)]
Ratio = Annotated[float, Meta(ge=0.01, le=100)]
Weight = Annotated[float, Meta(gt=0, le=1e6)]
Shift = Annotated[float, Meta(ge=-1e6, le=1e6)]
ConfigKey = Annotated[str, Meta(pattern=r"^[a-z_]+(\.([a-z_]+|[0-9]{1,3}))*\Z", max_length=200)]

_LEVELS = Meta(min_length=1, max_length=12)
_SHAPES = Meta(min_length=1, max_length=32)
Ratios = Annotated[tuple[Ratio, ...], _SHAPES]

Step = Literal[
    "drop-crowds",
    "drop-ignored",
    "drop-zero-area",
    "drop-sides-to-zero",
    "drop-sides-under-one",
    "drop-outside",
    "drop-repeats",
    "drop-empty",
    "drop-inverted",
    "drop-slivers",
    "drop-difficult",
    "drop-small",
    "drop-small-rotated",
    "drop-negative",
    "drop-pixel-wide",
    "drop-surplus",
    "scan-as-ultralytics",
    "scan-as-yolov5",
    "float32",
    "float64",
    "six-digits",
    "truncate",
    "corners",
    "inclusive-corners",
    "sliding-corners",
    "voc-corners",
    "minus-one",
    "sides",
    "clip-to-image",
    "clip-to-resized",
    "clip-to-canvas",
    "scale",
    "normalise",
    "reject-image",
    "letterbox",
    "normalise-to-canvas",
    "corners-on-canvas",
]
Steps = Annotated[tuple[Step, ...], Meta(max_length=40)]
Skip = Literal[
    "no-annotations",
    "only-slivers",
    "only-crowds",
    "only-crowds-kept",
    "none-kept",
    "small-image",
]


class Loader(Part, frozen=True):
    """What the framework's data loader does to boxes, and which images it skips.

    `steps` run in order on the source's x, y, w, h boxes. For a VOC or a YOLO dataset, `voc_steps`
    or `yolo_steps` take their place, unless they are empty. Changing `steps` empties those two.

    - drop-crowds, drop-ignored, drop-zero-area: by the record's `iscrowd`, `ignore` and `area`.
    - drop-sides-to-zero, drop-sides-under-one, drop-outside: by the source's box.
    - drop-inverted, drop-empty, drop-slivers, drop-pixel-wide: a side is under 0, or is at most 0,
      1e-5 or 1.
    - drop-small, drop-small-rotated: a side is under `min_box_side`.
    - drop-difficult, drop-negative: VOC's `difficult`; a corner under 0.
    - drop-repeats, drop-surplus: later copies of a box; the objects past `max_objects`.
    - scan-as-ultralytics, scan-as-yolov5: drop what that trainer rejects of YOLO's label files.
    - voc-corners, minus-one, sides: to the XML's own corners; subtract 1; back to x, y, w, h.
    - float32, float64, six-digits, truncate: the precision.
    - corners, inclusive-corners or sliding-corners, and then scale: to input pixels. Under the last
      two kinds of corners, a box that starts outside the image slides in.
    - normalise, letterbox, normalise-to-canvas, corners-on-canvas: the same by YOLO's fractions.
    - clip-to-image, clip-to-resized, clip-to-canvas: clipping.
    - reject-image: drop all if a fraction is outside 0 to 1 by more than `tolerance`, or a side of
      the image is under `min_side`.

    `skip` says when training passes over an image. "only-slivers" means that every box has a side
    of at most 1 px, and "small-image" that a side is under `min_side`.
    """

    steps: Steps
    skip: tuple[Skip, ...] = ()
    min_side: Pixels = 1
    tolerance: Share = 0
    min_box_side: Margin = 0
    max_objects: Annotated[int, Meta(ge=0, le=1_000_000)] = 0  # for "drop-surplus"; 0 is no limit
    voc_steps: Steps = ()
    yolo_steps: Steps = ()

    def steps_for(self, format: str) -> Steps:
        """Return the framework's own steps for a dataset's format, or else `steps`."""
        return {"voc": self.voc_steps, "yolo": self.yolo_steps}.get(format) or self.steps


class Levels(Part, frozen=True):
    """The feature maps, finest first, and where their grid points lie.

    - strides: one for each level, in input pixels.
    - grid: "ceil" of the size over the stride, or SSD's feature maps. `grids_hw` gives the rows and
      columns of each level instead.
    - spacing: the "stride"; "derived" from the padded size and the grid; "normalised" as SSD places
      its points; or "even" as SSD spreads them without steps.
    - offset: the first centre, as a fraction of the stride.
    - order: within a level, by "cell" and then by shape, or the reverse.
    """

    strides: Annotated[tuple[Pixels, ...], _LEVELS]
    grid: Literal["ceil", "ssd-vgg16"] = "ceil"
    grids_hw: tuple[tuple[Pixels, Pixels], ...] = ()
    spacing: Literal["stride", "derived", "normalised", "even"] = "stride"
    offset: Share = 0
    order: Literal["cell", "shape"] = "cell"


class RatioShapes(Part, frozen=True, tag_field="kind", tag="ratios"):
    """Every size with every ratio of height to width.

    `sizes` and `ratios` each hold a list for every level, or one list for all.

    A ratio of 0.5 at size 32 is 45 px wide and 23 px high. `order` says whether ratios or sizes are
    the outer loop. `formula` is "area" (exact), "rounded" (whole corners), "scaled" (a multiple of
    the base) or "rounded-base" (the base is rounded, and then scaled). `bases` default to the
    strides.
    """

    sizes: Annotated[tuple[Annotated[tuple[Length, ...], _SHAPES], ...], _LEVELS]
    ratios: Annotated[tuple[Ratios, ...], _LEVELS]
    formula: Literal["rounded", "area", "scaled", "rounded-base"] = "area"
    order: Literal["ratio", "size"] = "ratio"
    bases: tuple[Length, ...] = ()


class ListedShapes(Part, frozen=True, tag_field="kind", tag="listed"):
    """YOLO's shapes: a width and a height for each, in input pixels."""

    sizes_wh: Annotated[tuple[Annotated[tuple[tuple[Length, Length], ...], _SHAPES], ...], _LEVELS]


class DefaultBoxes(Part, frozen=True, tag_field="kind", tag="default-boxes"):
    """SSD's shapes, as fractions of the input. There is one scale more than there are levels.

    Each ratio makes a wide and a tall shape. `clip` caps the sides at those of the input.
    """

    scales: Annotated[tuple[Ratio, ...], Meta(min_length=2, max_length=13)]
    ratios: Annotated[tuple[Annotated[tuple[Ratio, ...], Meta(max_length=16)], ...], _LEVELS]
    clip: bool = True


class Iou(Part, frozen=True):
    """How an IoU counts pixels, and in what precision.

    With "inclusive" pixels a side is x2 − x1 + 1, and "inclusive-areas" adds 1 in the areas only.
    """

    pixels: PixelRule = "continuous"
    precision: Precision = "float32"


class Border(Part, frozen=True):
    """What becomes of anchors that cross the image's edge by more than `margin` pixels.

    They take no part ("before"), are ignored after matching ("after"), or score 0 ("zero-iou").
    """

    mode: Literal["off", "before", "after", "zero-iou"] = "off"
    margin: Margin = 0


class Sampler(Part, frozen=True):
    """How many of the labelled anchors the loss is given."""

    kind: Literal["none", "random", "hardest"] = "none"
    size: Annotated[int, Meta(ge=1, le=1_000_000)] = 256
    positive_fraction: Annotated[float, Meta(gt=0, le=1)] = 0.5
    when_empty: Literal["sample", "keep-all"] = "sample"


class Coder(Part, frozen=True):
    """How a positive anchor's regression target is encoded.

    It is Faster R-CNN's "deltas", FCOS's "edges" or YOLOv5's "cell", and then (value − `means`) ×
    `weights`. A centre is half a side from the corner, or the midpoint of two corners.
    """

    kind: Literal["deltas", "edges", "cell", "none"] = "deltas"
    centres: Literal["half-side", "midpoint"] = "half-side"
    weights: tuple[Weight, Weight, Weight, Weight] = (1, 1, 1, 1)
    means: tuple[Shift, Shift, Shift, Shift] = (0, 0, 0, 0)


class About(Part, frozen=True):
    """Where a recipe comes from. `framework` chooses the language of its snippet."""

    title: str = ""
    framework: str = ""
    upstream: str = ""
    conditions: str = ""
    # How an imported config is unlike the preset's own, so that a snippet fits it.
    config_values: Annotated[tuple[str, ...], Meta(max_length=40)] = ()  # as table.field=value
    config_keys: Annotated[tuple[ConfigKey, ...], Meta(max_length=200)] = ()
    stock_network: bool = True


Shapes = RatioShapes | ListedShapes | DefaultBoxes


class Recipe(Part, frozen=True):
    """All that decides an assignment. `anchorscope.recipe` makes one, or a changed copy."""

    loader: Loader
    resize: Resize
    levels: Levels
    shapes: Shapes
    matching: AnyAssigner
    iou: Iou = Iou()
    border: Border = Border()
    sampler: Sampler = Sampler()
    coder: Coder = Coder()
    augmentation: AnyAugmentation = Pipeline()  # this and the tiles count only in a simulation
    tiling: Tiling = Tiling()
    about: About = About()
    preset: str = ""  # the preset that this is, or was edited from

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The assigner's fixed IoU thresholds, ascending."""
        return self.matching.thresholds

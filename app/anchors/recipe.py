"""A recipe: all that decides an assignment. `docs/recipes.md` explains each field.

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
    """What the framework's data loader does to boxes, and which images it skips."""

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
    """The feature maps, finest first, and where their grid points lie."""

    strides: Annotated[tuple[Pixels, ...], _LEVELS]
    grid: Literal["ceil", "ssd-vgg16"] = "ceil"
    grids_hw: tuple[tuple[Pixels, Pixels], ...] = ()
    spacing: Literal["stride", "derived", "normalised", "even"] = "stride"
    offset: Share = 0
    order: Literal["cell", "shape"] = "cell"


class RatioShapes(Part, frozen=True, tag_field="kind", tag="ratios"):
    """Every size with every ratio of height to width.

    `sizes` and `ratios` each hold a list for every level, or one list for all.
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
    """SSD's shapes, as fractions of the input. There is one scale more than there are levels."""

    scales: Annotated[tuple[Ratio, ...], Meta(min_length=2, max_length=13)]
    ratios: Annotated[tuple[Annotated[tuple[Ratio, ...], Meta(max_length=16)], ...], _LEVELS]
    clip: bool = True


class Iou(Part, frozen=True):
    """How an IoU counts pixels, and in what precision."""

    pixels: PixelRule = "continuous"
    precision: Precision = "float32"


class Border(Part, frozen=True):
    """What becomes of anchors that cross the image's edge by more than `margin` pixels."""

    mode: Literal["off", "before", "after", "zero-iou"] = "off"
    margin: Margin = 0


class Sampler(Part, frozen=True):
    """How many of the labelled anchors the loss is given."""

    kind: Literal["none", "random", "hardest"] = "none"
    size: Annotated[int, Meta(ge=1, le=1_000_000)] = 256
    positive_fraction: Annotated[float, Meta(gt=0, le=1)] = 0.5
    when_empty: Literal["sample", "keep-all"] = "sample"


class Coder(Part, frozen=True):
    """How a positive anchor's regression target is encoded."""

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

"""A recipe as keys to merge into a detectron2 YAML."""

from ..recipes import preset
from .draft import Draft, Snippet, show, show_float, show_tuple
from .read_detectron2 import FPN_TO_P6, FPN_TO_P7, RETINANET


def write_detectron2(draft: Draft) -> Snippet:
    retinanet = draft.model == RETINANET
    # A level's name gives its stride, as a power of two.
    stages = [max(1, min(9, stride.bit_length() - 1)) for stride in draft.take("levels.strides")]
    draft.settle("levels.strides", [2**stage for stage in stages])
    # Only a bare ResNet, whose stages are res2 to res5, leaves its input unpadded.
    bare = set(stages) <= {2, 3, 4, 5} and draft.take("resize.pad_multiple", [1]) == 1
    features = [f"{'res' if bare else 'p'}{stage}" for stage in stages]
    network = [] if bare else _pyramid(draft, stages)
    if not network:
        draft.note_levels(
            "set MODEL.BACKBONE, MODEL.RESNETS.OUT_FEATURES and MODEL.FPN.IN_FEATURES"
        )

    sizes, ratios = draft.take("shapes.sizes"), draft.take("shapes.ratios")
    draft.note_shape_counts(draft.ratio_counts())
    if draft.take("levels.offset") == 1:  # detectron2 takes [0, 1)
        draft.settle("levels.offset", 0)
    thresholds = [draft.take("matching.low"), draft.take("matching.high")]
    if not thresholds[0]:
        draft.notes.append("detectron2 refuses a threshold of 0: raise matching.low a little.")
    short, long = draft.sides()

    lines = [
        "# Put this in a new YAML whose _BASE_ is your config, or give it to merge_from_file.",
        "MODEL:",
        *(['  META_ARCHITECTURE: "RetinaNet"'] if retinanet else []),
        *network,
        "  ANCHOR_GENERATOR:",
        f"    SIZES: {show(sizes)}",
        f"    ASPECT_RATIOS: {show(ratios)}",
        f"    OFFSET: {show_float(draft.given['levels.offset'])}",
        "  RETINANET:" if retinanet else "  RPN:",
        f"    IN_FEATURES: {show(features)}",
        f"    IOU_THRESHOLDS: [{', '.join(map(show_float, thresholds))}]",
        "    IOU_LABELS: [0, -1, 1]",
        f"    BBOX_REG_WEIGHTS: [{', '.join(map(show_float, draft.take('coder.weights')))}]",
        *([] if retinanet else _rpn(draft)),
        "INPUT:",
        "  # For multi-scale training, list your smaller sizes too.",
        f"  MIN_SIZE_TRAIN: {show_tuple([short])}",
        '  MIN_SIZE_TRAIN_SAMPLING: "choice"',
        f"  MAX_SIZE_TRAIN: {long}",
        f"  MIN_SIZE_TEST: {short}",
        f"  MAX_SIZE_TEST: {long}",
    ]
    skip = draft.take("loader.skip", [[], list(preset(draft.model).loader.skip)])
    if not skip or draft.changed("loader.skip"):
        lines += ["DATALOADER:", f"  FILTER_EMPTY_ANNOTATIONS: {bool(skip)}"]
    return draft.snippet("yaml", lines)


def _pyramid(draft: Draft, stages: list[int]) -> list[str]:
    """Return the keys that make a ResNet's FPN give other levels, if it can give them."""
    possible = draft.origin.stock_network and stages[0] >= 2 and stages[-1] <= 7
    if not (possible and draft.changed("levels.strides")):
        return []
    retinanet = draft.model == RETINANET
    # The RoI heads pool from p2 upwards, whichever levels the RPN takes.
    inputs = show([f"res{stage}" for stage in range(min(stages[0], 5) if retinanet else 2, 6)])
    return [
        "  BACKBONE:",
        f"    NAME: {show(FPN_TO_P7 if retinanet or stages[-1] == 7 else FPN_TO_P6)}",
        "  RESNETS:",
        f"    OUT_FEATURES: {inputs}",
        "  FPN:",
        f"    IN_FEATURES: {inputs}",
    ]


def _rpn(draft: Draft) -> list[str]:
    margin = -1
    if draft.take("border.mode", ["after"]) == "after":
        margin = draft.settle("border.margin", round(draft.take("border.margin")))
    return [
        f"    BOUNDARY_THRESH: {margin}",
        f"    BATCH_SIZE_PER_IMAGE: {draft.take('sampler.size')}",
        f"    POSITIVE_FRACTION: {show_float(draft.take('sampler.positive_fraction'))}",
    ]

"""A recipe as keys to merge into a detectron2 YAML."""

from .draft import Draft, Snippet, show, show_float, show_tuple
from .read_detectron2 import RETINANET


def write_detectron2(draft: Draft) -> Snippet:
    retinanet = draft.model == RETINANET
    # A level's name gives its stride, as a power of two.
    stages = [max(1, min(9, stride.bit_length() - 1)) for stride in draft.take("levels.strides")]
    draft.settle("levels.strides", [2**stage for stage in stages])
    # Only a bare ResNet, whose stages are res2 to res5, leaves its input unpadded.
    bare = set(stages) <= {2, 3, 4, 5} and draft.take("resize.pad_multiple", [1]) == 1
    features = [f"{'res' if bare else 'p'}{stage}" for stage in stages]
    draft.note_levels("set MODEL.BACKBONE, MODEL.RESNETS.OUT_FEATURES and MODEL.FPN.IN_FEATURES")

    sizes, ratios = draft.take("shapes.sizes"), draft.take("shapes.ratios")
    draft.note_shape_counts(draft.ratio_counts())
    if draft.take("levels.offset") == 1:  # detectron2 takes [0, 1)
        draft.settle("levels.offset", 0)
    thresholds = [draft.take("matching.low"), draft.take("matching.high")]
    if not thresholds[0]:
        draft.notes.append("detectron2 refuses a threshold of 0: raise matching.low a little.")
    short, long = draft.sides()

    lines = [
        "MODEL:",
        *(['  META_ARCHITECTURE: "RetinaNet"'] if retinanet else []),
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
        f"  MAX_SIZE_TRAIN: {long}",
        f"  MIN_SIZE_TEST: {short}",
        f"  MAX_SIZE_TEST: {long}",
    ]
    if not draft.take("loader.skip", [[]]):
        lines += ["DATALOADER:", "  FILTER_EMPTY_ANNOTATIONS: False"]
    return draft.snippet("yaml", lines)


def _rpn(draft: Draft) -> list[str]:
    margin = -1
    if draft.take("border.mode", ["after"]) == "after":
        margin = draft.settle("border.margin", round(draft.take("border.margin")))
    return [
        f"    BOUNDARY_THRESH: {margin}",
        f"    BATCH_SIZE_PER_IMAGE: {draft.take('sampler.size')}",
        f"    POSITIVE_FRACTION: {show_float(draft.take('sampler.positive_fraction'))}",
    ]

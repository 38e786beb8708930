"""A recipe as YOLOv5's anchors and options, or as an Ultralytics training call."""

import math

from ..recipe import ListedShapes
from ..shapes import base_anchors
from .draft import Draft, Snippet, show, show_float
from .read_yolov5 import is_reversed, training_side


def write_yolov5(draft: Draft) -> Snippet:
    recipe = draft.recipe
    if not isinstance(recipe.shapes, ListedShapes):  # any shapes can be listed
        input_wh = (recipe.resize.long, recipe.resize.long)
        boxes = [base_anchors(recipe, n, input_wh) for n in range(len(recipe.levels.strides))]
        sizes_wh = [(own[:, 2:] - own[:, :2]).astype(float).round(4).tolist() for own in boxes]
        draft.wanted = {k: v for k, v in draft.wanted.items() if not k.startswith("shapes.")}
        draft.wanted |= {"shapes.kind": "listed", "shapes.sizes_wh": sizes_wh}
    strides = draft.take("levels.strides")
    draft.take("shapes.sizes_wh")
    shapes = draft.per_level("shapes.sizes_wh")
    draft.note_levels("give Detect an input for each, as the P2 and P6 models in models/hub do")
    draft.note_shape_counts([len(own) for own in shapes])
    if is_reversed(shapes, strides):
        draft.notes.append(
            "YOLOv5 will reverse the levels' anchors, as the finest level's are the larger."
        )
    return draft.snippet(
        "yaml",
        [
            "# In the model YAML. Train with --noautoanchor, or these may be replaced.",
            "anchors:",
            *(
                f"  - {show([side for shape in own for side in shape])}"
                f"  # P{math.log2(stride):.3g}/{stride}"
                for own, stride in zip(shapes, strides, strict=True)
            ),
            "# In the hyperparameter YAML.",
            f"anchor_t: {show_float(draft.take('matching.limit'))}",
            "# On the command line, as --imgsz.",
            f"imgsz: {_side(draft)}",
        ],
    )


def write_ultralytics(draft: Draft) -> Snippet:
    strides = draft.settle("levels.strides", draft.wanted["levels.strides"])
    draft.note_levels("choose a model YAML whose Detect has an input for each")
    # There is one point a cell, and the shape around it is only drawn.
    for field in ("shapes.sizes", "shapes.ratios"):
        if all(len(own) == 1 for own in draft.wanted.get(field, [])):
            draft.take(field)

    finest = strides[0]
    second = strides[1] if len(strides) > 1 else finest
    draft.settle("matching.enlarge_under", second)
    draft.settle("matching.enlarge_to", second)
    under = draft.take("matching.enlarge_under", [0, finest])
    if under == 0:
        draft.take("matching.enlarge_to")
    if under != second:
        releases = "8.4.0 to 8.4.127" if under else "8.3.253 or earlier"
        draft.notes.append(f"matching.enlarge_under = {show(under)} needs ultralytics {releases}.")
    return draft.snippet(
        "python",
        [
            "from ultralytics import YOLO",
            "",
            'model = YOLO("yolo11n.yaml")',
            f'model.train(data="coco.yaml", imgsz={_side(draft)})',
        ],
    )


def _side(draft: Draft) -> int:
    side = training_side(draft.take("resize.long"), draft.given["levels.strides"][-1])
    draft.settle("resize.short", side)
    draft.settle("resize.long", side)
    return side

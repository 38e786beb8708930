"""A recipe as YOLOv5's anchors and options, or as an Ultralytics training call."""

import math

from ..generator import base_anchors
from ..recipe import ListedShapes
from .draft import Draft, Snippet, show, show_float
from .read_yolo import STOCK_KEYS, is_reversed, training_side
from .yolo_layers import head_layers

# The last layer of YOLO11's backbone at each of the strides 2 to 32.
_YOLO11_BACKBONE = (0, 2, 4, 6, 10)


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
    head = _yolov5_head(draft)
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
            *head,
            "# In the hyperparameter YAML.",
            f"anchor_t: {show_float(draft.take('matching.limit'))}",
            "# On the command line, as --imgsz.",
            f"imgsz: {_side(draft)}",
        ],
    )


def _yolov5_head(draft: Draft) -> list[str]:
    """Return a head for the recipe's levels, if the model has others."""
    layers = []
    if draft.origin.stock_network and draft.changed("levels.strides"):
        numbers = [key.rpartition(".")[2] for key in draft.origin.config_keys or STOCK_KEYS]
        backbone = [int(number) for number in numbers if number.isdigit()]
        layers = head_layers(draft.given["levels.strides"], backbone, "C3", ["nc", "anchors"])
    if not layers:
        draft.note_levels("give Detect an input for each, as the P2 and P6 models in models/hub do")
        return []
    return ["# This replaces the model's head.", "head:", *(f"  - {show(each)}" for each in layers)]


def write_ultralytics(draft: Draft) -> Snippet:
    strides = draft.settle("levels.strides", draft.wanted["levels.strides"])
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
    lines = [*_yolo11_model(draft), f'model.train(data="coco.yaml", imgsz={_side(draft)})']
    return draft.snippet("python", lines)


def _yolo11_model(draft: Draft) -> list[str]:
    """Return the lines that build the model. No stock YOLO11 has other levels than P3 to P5."""
    strides, imports = draft.given["levels.strides"], "from ultralytics import YOLO"
    if not draft.changed("levels.strides"):
        return [imports, "", 'model = YOLO("yolo11n.yaml")']
    if not (layers := head_layers(strides, _YOLO11_BACKBONE, "C3k2", ["nc"])):
        draft.note_levels("write a model YAML whose Detect has an input for each")
        return [imports, "", f"model = YOLO(...)  # yours, with the strides {show(strides)}"]
    name = f"yolo11n-strides-{'-'.join(map(str, strides))}.yaml"
    return [
        "import yaml",
        imports,
        "from ultralytics.nn.tasks import yaml_model_load",
        "",
        f"# YOLO11's backbone, with a head for the strides {show(strides)}.",
        'config = yaml_model_load("yolo11n.yaml")',
        'config["head"] = [',
        *(f"    {layer!r},".replace("'", '"') for layer in layers),
        "]",
        f'with open("{name}", "w") as file:',
        "    yaml.safe_dump(config, file)",
        "",
        f'model = YOLO("{name}")',
    ]


def _side(draft: Draft) -> int:
    side = training_side(draft.take("resize.long"), draft.given["levels.strides"][-1])
    draft.settle("resize.short", side)
    draft.settle("resize.long", side)
    return side

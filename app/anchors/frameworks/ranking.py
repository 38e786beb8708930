"""The settings of YOLOX, RTMDet and the DETR family, in MMDetection, transformers and YOLOX."""

from typing import Any

from ..recipes import Changes, parse_changes, with_integers
from ..tables import Pixels
from .bases import Folder, Table, yaml_table
from .draft import Draft, Snippet, show, show_tuple
from .mmdet_pipeline import type_of
from .settings import USE_A_PRESET, Imported, Settings, size_changes, stretch_changes

# MMDetection's assigners: the rule, and for each of its settings the config's key and default.
_MMDET: dict[str, tuple[str, dict[str, tuple[str, float]]]] = {
    "SimOTAAssigner": (
        "simota",
        {
            "radius": ("center_radius", 2.5),
            "topk": ("candidate_topk", 10),
            "iou_weight": ("iou_weight", 3),
        },
    ),
    "DynamicSoftLabelAssigner": (
        "soft-label",
        {
            "soft_radius": ("soft_center_radius", 3),
            "topk": ("topk", 13),
            "iou_weight": ("iou_weight", 3),
        },
    ),
    "HungarianAssigner": ("hungarian", {}),
}
_MMDET_COSTS = {
    "ClassificationCost": "class_weight",
    "FocalLossCost": "class_weight",
    "BBoxL1Cost": "l1_weight",
    "IoUCost": "giou_weight",
}
MMDET_HEADS = {
    "YOLOXHead": "SimOTAAssigner",
    **dict.fromkeys(("RTMDetHead", "RTMDetSepBNHead"), "DynamicSoftLabelAssigner"),
    **dict.fromkeys(
        ("DETRHead", "ConditionalDETRHead", "DABDETRHead", "DeformableDETRHead", "DINOHead"),
        "HungarianAssigner",
    ),
}
_COST_KEYS = {"class_weight": "class_cost", "l1_weight": "bbox_cost", "giou_weight": "giou_cost"}
_MATCHER_KEYS = {field: f"matcher_{key}" for field, key in _COST_KEYS.items()} | {
    "alpha": "matcher_alpha",
    "gamma": "matcher_gamma",
}
# transformers' `model_type`s: the preset, and the config's key for each of the matcher's settings.
_TRANSFORMERS = {
    **dict.fromkeys(
        ("detr", "table-transformer", "conditional_detr", "deformable_detr", "dab-detr"),
        ("detr", _COST_KEYS),
    ),
    **dict.fromkeys(("rt_detr", "rt_detr_v2", "d_fine"), ("rt-detr", _MATCHER_KEYS)),
    **dict.fromkeys(("lw_detr", "rf_detr"), ("rt-detr", _COST_KEYS)),
}


def read_mmdet_assigner(model: Settings, head: Settings, assigner: Settings) -> Changes:
    """Return the changes to the preset `rtmdet` that give one of `MMDET_HEADS` its assigner."""
    rule, keys = _MMDET[type_of(assigner)]
    values = {field: assigner.get(key, Any, default) for field, (key, default) in keys.items()}
    changes: Changes = {"resize.letterbox": "none"}
    if rule == "hungarian":
        values |= _mmdet_costs(assigner) | {"queries": model.get("num_queries", Pixels, 100)}
    else:
        points = head.table("anchor_generator") if rule == "soft-label" else head
        strides = points.listed("strides", Pixels) if "strides" in points else [8, 16, 32]
        changes |= {"levels.strides": strides, "shapes.sizes": [[each] for each in strides]}
        changes["levels.offset"] = points.get("offset", float, 0.5)
    if rule == "simota":
        values["inside_box"] = True
        assigner.expect("cls_weight", [1], "the class cost has the weight 1")
    assigner.note_the_rest("iou_calculator")
    return changes | {f"matching.{key}": own for key, own in {"rule": rule, **values}.items()}


def _mmdet_costs(assigner: Settings) -> Table:
    values: Table = dict.fromkeys(_MMDET_COSTS.values(), 0)
    for cost in assigner.tables("match_costs"):
        cost.require("type", _MMDET_COSTS, "this cost is not modelled")
        values[_MMDET_COSTS[type_of(cost)]] = cost.get("weight", float, 1)
        if type_of(cost) == "FocalLossCost":
            values["class_cost"] = "focal"
            values |= {key: cost.get(key, float) for key in ("alpha", "gamma") if key in cost}
        cost.expect("iou_mode", ["giou"], "the GIoU is used")
        if type_of(cost) == "BBoxL1Cost" and cost.get("box_format", str, "xyxy") != "xywh":
            cost.note("box_format", "the distance is between centres and sides")
    return values


def write_mmdet_assigner(draft: Draft) -> Table:
    """Return the model's settings. A head works only with its own kind of assigner."""
    rule = parse_changes(draft.origin.config_values).get("matching.rule", "soft-label")
    if rule == draft.wanted["matching.rule"]:
        matching = {k: v for k, v in draft.wanted.items() if k.startswith("matching.")}
        draft.given = {k: v for k, v in draft.given.items() if not k.startswith("matching.")}
        draft.given |= matching
    take_points(draft, "change the neck, and the head's strides")
    name, keys = next(
        (k, own) for k, (tag, own) in _MMDET.items() if tag == draft.given["matching.rule"]
    )
    values = {
        key: with_integers(draft.given[f"matching.{field}"]) for field, (key, _) in keys.items()
    }
    assigner: Table = {"_delete_": True, "type": name, **values}
    model: Table = {"train_cfg": {"assigner": assigner}}
    if name == "SimOTAAssigner":
        draft.settle("matching.inside_box", True)
        draft.settle("levels.offset", 0.5)
    elif name == "HungarianAssigner":
        own = {key.partition(".")[2]: value for key, value in draft.given.items()}
        by_class = {"type": "ClassificationCost"}
        if own["class_cost"] == "focal":
            by_class = {"type": "FocalLossCost", "alpha": own["alpha"], "gamma": own["gamma"]}
        assigner["match_costs"] = [
            by_class | {"weight": own["class_weight"]},
            {"type": "BBoxL1Cost", "weight": own["l1_weight"], "box_format": "xywh"},
            {"type": "IoUCost", "weight": own["giou_weight"], "iou_mode": "giou"},
        ]
        model["num_queries"] = own["queries"]
    elif offset := draft.take("levels.offset"):
        model["bbox_head"] = {"anchor_generator": {"offset": offset}}
    return model


def take_points(draft: Draft, remedy: str = "") -> list[int]:
    """Take the levels of a model that has one point a cell. The shape around it is only drawn."""
    strides: list[int] = draft.settle("levels.strides", draft.wanted["levels.strides"])
    for field in ("shapes.sizes", "shapes.ratios"):
        if all(len(own) == 1 for own in draft.wanted.get(field, [])):
            draft.take(field)
    if remedy:
        draft.note_levels(remedy)
    return strides


def read_transformers(config: Settings, folder: Folder) -> Imported:
    """Read a model's config.json, and the image processor's settings if they are beside it."""
    kind = config.get("model_type", str)
    if kind not in _TRANSFORMERS:
        cause = f"only {', '.join(_TRANSFORMERS)} are imported"
        raise config.refusal("model_type", cause, USE_A_PRESET)
    name, keys = _TRANSFORMERS[kind]
    values = {field: config.get(key, float) for field, key in keys.items() if key in config}
    is_focal = kind not in ("detr", "table-transformer") and config.get(
        "use_focal_loss", bool, True
    )
    values["class_cost"] = "focal" if is_focal else "probability"
    if "num_queries" in config:
        values["queries"] = config.get("num_queries", int)
    changes: Changes = {f"matching.{field}": value for field, value in values.items()}
    changes["about.config_values"] = [f"model_type={kind}", f"class_cost={values['class_cost']}"]

    path = folder.find("preprocessor_config.json")
    processor = Settings(folder.read(path, yaml_table) if path else {}, "the image processor")
    size = processor.table("size") if isinstance(processor.values.get("size"), dict) else None
    if size and "shortest_edge" in size:
        changes |= size_changes(
            size.get("shortest_edge", Pixels), size.get("longest_edge", Pixels, 1333)
        )
        changes["resize.fit"] = "short-rounded"
    elif size and "height" in size:
        changes |= stretch_changes(size.get("width", Pixels), size.get("height", Pixels))
    elif not size and "size" in processor:
        changes |= size_changes(
            processor.get("size", Pixels), processor.get("max_size", Pixels, 1333)
        )
    else:
        config.notes.append("The input size is not in this file: the preset's is used.")
    return config.finish(name, changes)


def write_transformers(draft: Draft) -> Snippet:
    take_points(draft)
    known = parse_changes(draft.origin.config_values)
    stock = _TRANSFORMERS["detr" if draft.model == "detr" else "rt_detr"]
    keys = {"queries": "num_queries"} | _TRANSFORMERS.get(str(known.get("model_type")), stock)[1]
    draft.take("matching.class_cost", [known.get("class_cost")])
    settings = (
        f"    {key}={show(draft.take(f'matching.{field}'))}," for field, key in keys.items()
    )
    if draft.take("resize.fit", ["stretch", "short-rounded"]) == "stretch":
        size = {"height": draft.take("resize.short"), "width": draft.take("resize.long")}
    else:
        size = dict(zip(("shortest_edge", "longest_edge"), draft.sides(), strict=True))
    checkpoint = "facebook/detr-resnet-50" if draft.model == "detr" else "PekingU/rtdetr_r50vd"
    return draft.snippet(
        "python",
        [
            "from transformers import AutoImageProcessor, AutoModelForObjectDetection",
            "",
            f"checkpoint = {show(checkpoint)}  # or your own",
            f"processor = AutoImageProcessor.from_pretrained(checkpoint, size={show(size)})",
            "model = AutoModelForObjectDetection.from_pretrained(",
            "    checkpoint,",
            *settings,
            "    ignore_mismatched_sizes=True,",
            ")",
        ],
    )


def write_yolox(draft: Draft) -> Snippet:
    take_points(draft, "change the PAFPN, and the strides of YOLOXHead")
    side = -(-draft.take("resize.long") // 32) * 32
    size = show_tuple([draft.settle(f"resize.{end}", side) for end in ("short", "long")])
    lines = [f"self.input_size = {size}", f"self.test_size = {size}"]
    lines += _yolox_augmentation(draft)
    for field, place in (
        ("matching.radius", "center_radius in yolox/models/yolo_head.py"),
        ("matching.topk", "n_candidate_k in yolox/models/yolo_head.py"),
        ("loader.max_objects", "each max_labels in your Exp's get_data_loader"),
    ):
        value = draft.take(field)
        if draft.changed(field):
            draft.notes.append(f"YOLOX has no setting for {field}: set {place} to {show(value)}.")
    return draft.snippet("python", ["# In the __init__ of your Exp.", *lines])


def _yolox_augmentation(draft: Draft) -> list[str]:
    """Write the stock transforms with other values, or with no mosaic at all."""
    # The sizes of the transforms follow the input's in YOLOX, so both are taken at the same size.
    wanted, stock = draft.transforms(at_own_size=False)
    lines = []
    for field, key in (("epochs", "max_epoch"), ("close_mosaic", "no_aug_epochs")):
        value = draft.take(f"augmentation.{field}")
        lines += [f"self.{key} = {value}"] * draft.changed(f"augmentation.{field}")
    if wanted == stock[3:]:
        lines.append("self.mosaic_prob = 0.0")
    elif [each["type"] for each in wanted] == [each["type"] for each in stock]:
        names = [
            {"p": "mosaic_prob"},
            {"scale": "mosaic_scale"} | {key: key for key in ("degrees", "translate", "shear")},
            {"p": "mixup_prob", "jitter": "mixup_scale"},
            {"p": "flip_prob"},
            *({}, {}),
        ]
        changed = [
            (own.get(key), value)
            for new, old, own in zip(wanted, stock, names, strict=True)
            for key, value in new.items()
            if value != old[key]
        ]
        if not all(name for name, _ in changed):
            return lines
        for name, value in changed:
            lines.append(f"self.{name} = {show_tuple(value) if isinstance(value, list) else value}")
    else:
        return lines
    draft.take("augmentation.transforms")
    return lines

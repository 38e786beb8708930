import ast
import shlex

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from anchorscope.anchors.augmentation.pipeline import Pipeline
from anchorscope.anchors.frameworks import export_snippet, import_config
from anchorscope.anchors.frameworks.documents import parse_yaml
from anchorscope.anchors.frameworks.draft import fields_of
from anchorscope.anchors.recipes import as_tables, edit, preset, preset_names
from anchorscope.errors import RecipeError

IMPORTED = [name for name in preset_names() if name.startswith(("detectron2", "mmdet", "yolov5"))]
INPUT = {"resize.short": 480, "resize.long": 700}
# Each Conv halves the size, at the same layers as in YOLOv5.
BACKBONE = "backbone: " + str(
    [[-1, 1, "Conv", [8, 3, 2 if n in (0, 1, 3, 5, 7) else 1]] for n in range(10)]
)


def spelled(recipe):
    """The fields in which two recipes may differ, and yet augment alike."""
    keys = ("augmentation.transforms", "augmentation.for_short")
    return {key: value for key, value in fields_of(recipe).items() if key in keys}


def snippet_of(name, changes):
    return export_snippet(edit(preset(name), changes))


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_needs_no_notes(name):
    snippet = export_snippet(preset(name))
    assert (snippet.framework, snippet.unhonoured) == (preset(name).about.framework, [])


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *((name, {}) for name in IMPORTED),
        ("detectron2-faster-rcnn", INPUT | {"border.mode": "after", "border.margin": 3}),
        ("detectron2-faster-rcnn", {"sampler.size": 64, "levels.offset": 0.5, "loader.skip": []}),
        (
            "detectron2-faster-rcnn",
            {"levels.strides": [16], "shapes.sizes": [[32, 64]], "resize.pad_multiple": 1},
        ),
        ("detectron2-retinanet", {"matching.low": 1e-5, "coder.weights": [10, 10, 5, 5]}),
        ("mmdet-faster-rcnn", {"shapes.sizes": [[12], [64], [100], [256], [512]]}),
        ("mmdet-faster-rcnn", {"matching.ties": "first", "matching.crowd_overlap": 0.5}),
        ("mmdet-retinanet", {"sampler.kind": "random", "border.mode": "before"}),
        ("mmdet-retinanet", {"levels.offset": 0.5, "coder.weights": [49, 3, 7, 0.3]}),
        ("mmdet-atss", {"matching.topk": 4, "shapes.ratios": [[0.5, 2]], "shapes.order": "size"}),
        ("yolov5", {"resize.short": 1280, "resize.long": 1280, "matching.limit": 2.91}),
        ("yolov5", {"levels.strides": [4, 8], "shapes.sizes_wh": [[[4, 5.5]], [[20, 10]]]}),
    ],
)
def test_export_then_import_gives_the_recipe_back(name, changes):
    recipe = edit(preset(name), changes)
    snippet = export_snippet(recipe)
    assert not [note for note in snippet.unhonoured if "cannot be set" in note]
    # A snippet for other levels has a head, which needs its backbone.
    text = snippet.text + (BACKBONE if name == "yolov5" else "")
    imported = import_config(text, "snippet").recipe
    assert fields_of(imported) == fields_of(recipe) | spelled(imported)
    if isinstance(recipe.augmentation, Pipeline):
        ours, theirs = (own.augmentation.spelled_out(own.resize) for own in (imported, recipe))
        assert ours == theirs


@pytest.mark.parametrize(
    ("name", "changes", "lines"),
    [
        ("torchvision-faster-rcnn", {"matching.high": 0.6}, ["rpn_fg_iou_thresh=0.6,"]),
        ("torchvision-ssd300", {"resize.long": 400}, ["size=(400, 300),"]),
        ("mmdet-faster-rcnn", {"matching.low": 0}, ["neg_iou_thr=0.0,", "scales=[8],"]),
        ("py-faster-rcnn-coco", {}, ["'scales': [4, 8, 16, 32]", "num_output: 48"]),
        ("fei-cocoapi", {"shapes.sizes": [[64, 96]]}, ["#anchor_scales := [4, 6] .&"]),
        ("ultralytics-yolo11", {"resize.short": 960, "resize.long": 960}, ["imgsz=960"]),
        (
            "yolov5",
            {"shapes.kind": "ratios", "shapes.sizes": [[20]], "shapes.ratios": [[4]]},
            ["- [10, 40]  # P3/8"],
        ),
    ],
)
def test_text_holds_the_edit(name, changes, lines):
    text = snippet_of(name, changes).text
    assert [line for line in lines if line not in text] == []


def test_a_field_that_cannot_be_set_gets_a_sentence():
    assert snippet_of("torchvision-retinanet", {"levels.offset": 0.5}).unhonoured == [
        "levels.offset = 0.5 cannot be set in torchvision RetinaNet, which will use 0."
    ]


@pytest.mark.parametrize(
    ("name", "changes", "said"),
    [
        ("detectron2-retinanet", {"matching.rule": "adaptive"}, 'rule = "adaptive" cannot be set'),
        ("detectron2-retinanet", {"levels.strides": [2, 4, 8, 16, 32]}, "MODEL.FPN.IN_FEATURES"),
        ("detectron2-retinanet", {"shapes.sizes": [[8, 9]] + [[32]] * 4}, "the same number"),
        ("mmdet-retinanet", {"matching.rule": "adaptive"}, "for MMDetection ATSS, not"),
        ("mmdet-atss", {"shapes.ratios": [[1]] * 4 + [[2]]}, "which will use [[1]]"),
        ("mmdet-atss", {"shapes.sizes": [[8, 16]] * 4 + [[9, 9]]}, "[8, 16], [9, 18]]"),
        ("torchvision-ssd300", {"matching.low": 0.4}, "matching.low = 0.4 cannot be set"),
        ("torchvision-fcos", {"shapes.ratios": [[1, 2]]}, "FCOS will not run"),
        ("torchvision-fcos", {"levels.strides": [2, 4, 8, 16, 32]}, "Supply a backbone"),
        ("torchvision-retinanet", {"shapes.ratios": [[1]]}, "output layers change size"),
        ("py-faster-rcnn", {"shapes.ratios": [[1, 2, 3]]}, "generate_anchors.py"),
        ("py-faster-rcnn", {"levels.strides": [8, 16]}, "which will use [16]"),
        ("fei-cocoapi", {"shapes.sizes": [[100]]}, "which will use [[96]]"),
        (
            "yolov5",
            {"resize.short": 650, "resize.long": 650},
            "resize.long = 650 cannot be set in YOLOv5, which will use 672",
        ),
        ("ultralytics-yolo11", {"matching.enlarge_under": 8}, "8.4.0 to 8.4.127"),
        ("ultralytics-yolo11", {"levels.strides": [6, 12, 24]}, "write a model YAML"),
        ("mmdet-faster-rcnn", {"levels.strides": [8, 16, 32, 64, 128]}, "RoI extractor"),
        ("ultralytics-yolo11", {"matching.enlarge_to": 20}, "enlarge_to = 20 cannot be set"),
        ("mmdet-atss", {"about.framework": "mine"}, "so this is for MMDetection ATSS"),
    ],
)
def test_what_else_must_change_is_said(name, changes, said):
    assert said in " ".join(snippet_of(name, changes).unhonoured)


@settings(derandomize=True, max_examples=250)
@given(st.integers(0, 2**32), st.text(max_size=8))
def test_any_mixture_of_presets_is_written_as_valid_text(seed, framework):
    rng = np.random.default_rng(seed)
    name, *donors = rng.choice(preset_names(), 5).tolist()
    changes = {} if seed % 4 else {"about.framework": framework}
    groups = (["levels", "shapes"], ["matching"], ["border", "sampler"], ["iou", "coder"])
    for donor, tables in zip(donors, groups, strict=True):
        for table in tables:
            changes |= {f"{table}.{k}": v for k, v in as_tables(preset(donor))[table].items()}
    try:
        recipe = edit(preset(name), changes)
    except RecipeError:
        assume(False)

    snippet = export_snippet(recipe)

    parsers = {"python": ast.parse, "yaml": parse_yaml, "haskell": str, "sh": shlex.split}
    parsers[snippet.language](snippet.text)
    if snippet.framework in ("detectron2", "mmdet", "yolov5") and "Soft" not in snippet.text:
        text = snippet.text.partition("\n_base_.")[0]  # those lines need a base
        text += BACKBONE if snippet.framework == "yolov5" else ""
        back = import_config(text, "snippet").recipe
        assert snippet.unhonoured or back.matching == recipe.matching

import re

import pytest
import yaml

from anchorscope.anchors.frameworks import export_snippet, import_config
from anchorscope.anchors.recipes import edit, preset
from anchorscope.errors import RecipeError
from tests.anchors.frameworks.configs import changes_of

DUMPED = """
DATALOADER: {FILTER_EMPTY_ANNOTATIONS: true, NUM_WORKERS: 4}
INPUT:
  CROP: {ENABLED: false, SIZE: [0.9, 0.9], TYPE: relative_range}
  MAX_SIZE_TEST: 1333
  MAX_SIZE_TRAIN: 1333
  MIN_SIZE_TEST: 800
  MIN_SIZE_TRAIN: !!python/tuple
  - 640
  - 672
  - 704
  - 736
  - 768
  - 800
  MIN_SIZE_TRAIN_SAMPLING: choice
  RANDOM_FLIP: horizontal
MODEL:
  ANCHOR_GENERATOR:
    ANGLES: [[-90, 0, 90]]
    ASPECT_RATIOS: [[0.5, 1.0, 2.0]]
    NAME: DefaultAnchorGenerator
    OFFSET: 0.0
    SIZES: [[32], [64], [128], [256], [512]]
  BACKBONE: {NAME: build_resnet_fpn_backbone}
  FPN: {IN_FEATURES: [res2, res3, res4, res5]}
  META_ARCHITECTURE: GeneralizedRCNN
  RETINANET:
    BBOX_REG_WEIGHTS: &id001 !!python/tuple [1.0, 1.0, 1.0, 1.0]
    IOU_THRESHOLDS: [0.4, 0.5]
  RPN:
    BBOX_REG_WEIGHTS: *id001
    BOUNDARY_THRESH: -1
    IN_FEATURES: [p2, p3, p4, p5, p6]
    IOU_LABELS: [0, -1, 1]
    IOU_THRESHOLDS: [0.3, 0.7]
    NMS_THRESH: 0.7
VERSION: 2
"""
RETINANET = """
INPUT: {{MIN_SIZE_TRAIN: "(640, 672, 704, 736, 768, 800)"}}
MODEL:
  META_ARCHITECTURE: RetinaNet
  ANCHOR_GENERATOR:
    SIZES: !!python/object/apply:eval ["{}"]
"""
OCTAVES = "[[x, x * 2**(1.0/3), x * 2**(2.0/3)] for x in [32, 64, 128, 256, 512]]"


def read(**tables):
    """Return how a short file on an unread base differs from its preset, and its other notes."""
    imported = import_config(yaml.safe_dump({"_BASE_": "Base-RCNN-FPN.yaml", **tables}), "my.yaml")
    return changes_of(imported.recipe), imported.unhonoured[1:]


def test_dumped_stock_config_is_the_preset():
    imported = import_config(DUMPED, "config.yaml")
    assert (imported.recipe, imported.unhonoured) == (preset("detectron2-faster-rcnn"), [])


def test_stock_eval_expression_is_recognised():
    imported = import_config(RETINANET.format(OCTAVES), "retinanet.yaml")
    assert (imported.recipe, imported.unhonoured) == (preset("detectron2-retinanet"), [])


def test_other_code_is_refused_and_not_run(tmp_path):
    with pytest.raises(RecipeError, match="SIZES = <code on line 6>: code is never run"):
        import_config(RETINANET.format(f"open('{tmp_path}/ran', 'w')"), "my.yaml")
    assert not list(tmp_path.iterdir())


def test_edits_are_honoured():
    rpn = {"IOU_THRESHOLDS": [0.6], "IOU_LABELS": [0, 1], "BOUNDARY_THRESH": 2}
    rpn |= {"IN_FEATURES": "('p3', 'p4')", "POSITIVE_FRACTION": "25e-2"}
    assert read(
        MODEL={
            "RPN": rpn,
            "FPN": {"IN_FEATURES": ["res3", "res4"]},
            "ANCHOR_GENERATOR": {"SIZES": [16, 24], "OFFSET": 0.5},
        },
        INPUT={"MIN_SIZE_TRAIN": "(512,)", "MAX_SIZE_TRAIN": 900},
        DATALOADER={"FILTER_EMPTY_ANNOTATIONS": False},
    ) == (
        {
            "loader.skip": [],
            "resize.short": 512,
            "resize.long": 900,
            "resize.pad_multiple": 16,
            "levels.strides": [8, 16],
            "levels.offset": 0.5,
            "shapes.sizes": [[16, 24]],
            "matching.low": 0.6,
            "matching.high": 0.6,
            "border.mode": "after",
            "border.margin": 2,
            "sampler.positive_fraction": 0.25,
            "augmentation.transforms": [{"type": "flip"}],
            "augmentation.for_short": 512,
        },
        [],
    )


@pytest.mark.parametrize(
    ("model", "stride"),
    [
        ("{META_ARCHITECTURE: GeneralizedRCNN}", 16),
        ("{RPN: {IN_FEATURES: [res5]}, RESNETS: {RES5_DILATION: 2}}", 16),
    ],
)
def test_without_a_base_the_defaults_are_those_of_a_bare_resnet(model, stride):
    recipe = import_config(f"MODEL: {model}", "c4.yaml").recipe
    assert (recipe.levels.strides, recipe.resize.pad_multiple) == ((stride,), 1)
    assert recipe.shapes.sizes == ((32, 64, 128, 256, 512),)


def nested(place, value):
    for key in reversed(place.split(".")):
        value = {key: value}
    return value


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("DATALOADER.SAMPLER_TRAIN", "RepeatFactorTrainingSampler"),
        ("INPUT.MOSAIC", True),
        ("MODEL.BACKBONE.NAME", "build_vovnet_fpn_backbone"),
    ],
)
def test_what_is_not_honoured_is_named(place, value):
    changes, (note,) = read(**nested(place, value))
    assert changes == {}
    assert note.startswith(f"{place} = {value!r} is not honoured: ")


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("INPUT.MIN_SIZE_TRAIN", 0),
        ("MODEL.META_ARCHITECTURE", "MaskFormer"),
        ("MODEL.RPN.IOU_LABELS", [-1, 0, 1]),
        ("MODEL.RPN.TOPK", 9),
        ("MODEL.RPN.IN_FEATURES", ["stage3"]),
        ("MODEL.ANCHOR_GENERATOR.NAME", "RotatedAnchorGenerator"),
        ("MODEL.ANCHOR_GENERATOR.SIZE", [[8]]),
        ("MODEL.PROPOSAL_GENERATOR.NAME", "FCOS"),
        ("MODEL.BACKBONE.NAME", "build_hrfpn_backbone"),  # its p1 has the stride 4
        ("VERSION", 1),
    ],
)
def test_what_would_change_the_assignment_is_refused_by_name(place, value):
    with pytest.raises(RecipeError, match=re.escape(f"my.yaml: {place} = {value!r}: ")):
        read(**nested(place, value))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("MODEL: {TYPE: swin, NAME: swin_tiny}", "MODEL.TYPE = 'swin'"),
        ("MODEL: {META_ARCHITECTURE: GeneralizedRCNN, WEIGHT: r50}", "maskrcnn-benchmark"),
        ("MODEL: {META_ARCHITECTURE: GeneralizedRCNN, RPN: {USE_FPN: true}}", "USE_FPN"),
        ("MODEL: {TYPE: generalized_rcnn, CONV_BODY: fpn}", "for Detectron,"),
        ("MODEL: {BACKBONE: {NAME: resnet50}, WEIGHTS: a.pth}", "nothing in MODEL shows"),
        ("INPUT: {SIZE: 224}", "nothing in MODEL shows"),
        ("_BASE_: ['../runtime.yml']", "PaddleDetection"),
        ("model:\n  _target_: detectron2.modeling.GeneralizedRCNN", "LazyConfig"),
        ("from ..common.models.fcos import model", "LazyConfig"),
    ],
)
def test_other_frameworks_are_not_taken_for_detectron2(text, named):
    with pytest.raises(RecipeError, match=f"^config.yaml: .*{named}"):
        import_config(text, "config.yaml")


def test_bases_are_followed_only_with_a_folder(tmp_path):
    root, small = tmp_path / "bases" / "root.yaml", tmp_path / "bases" / "small.yaml"
    root.parent.mkdir()
    root.write_text(DUMPED)
    small.write_text("_BASE_: root.yaml\nINPUT: {MIN_SIZE_TRAIN: 320}")
    text = "_BASE_: bases/small.yaml\nINPUT: {MAX_SIZE_TRAIN: 500}"

    followed = import_config(text, "my.yaml", tmp_path)

    assert (followed.recipe.resize.short, followed.recipe.resize.long) == (320, 500)
    assert (followed.unhonoured, followed.files) == ([], [small, root])
    with pytest.raises(RecipeError, match=r"'bases/small\.yaml': that file does not come with"):
        import_config(text, "my.yaml")


@pytest.mark.parametrize(
    ("base", "name", "strides", "padding"),
    [
        ("../Base-RetinaNet.yaml", "retinanet", (8, 16, 32, 64, 128), 32),
        ("mask_rcnn_X_101_32x8d_FPN_3x.yaml", "faster-rcnn", (4, 8, 16, 32, 64), 32),
        ("../Base-RCNN-C4.yaml", "faster-rcnn", (16,), 1),
        ("faster_rcnn_R_50_DC5_1x.yaml", "faster-rcnn", (16,), 1),
    ],
)
def test_a_stock_base_is_known_by_its_name(base, name, strides, padding):
    recipe = import_config(f"_BASE_: {base}", "my.yaml").recipe
    assert recipe.preset == f"detectron2-{name}"
    assert (recipe.levels.strides, recipe.resize.pad_multiple) == (strides, padding)


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        ("loop.yaml", "cycle"),
        ("gone.yaml", "no such file"),
        ("list.yaml", "in list.yaml, there is no table"),
        (".", "no such file"),
    ],
)
def test_bad_bases_are_refused(tmp_path, base, cause):
    (tmp_path / "loop.yaml").write_text("_BASE_: loop.yaml")
    (tmp_path / "list.yaml").write_text("[1]")
    with pytest.raises(RecipeError, match=f"^my.yaml: .*{cause}"):
        import_config(f"_BASE_: {base}", "my.yaml", tmp_path)


def test_a_snippet_turns_the_filter_back_on():
    recipe = import_config(DUMPED.replace("ANNOTATIONS: true", "ANNOTATIONS: false"), "a").recipe
    recipe = edit(recipe, {"loader.skip": ["no-annotations", "only-crowds"]})
    assert "FILTER_EMPTY_ANNOTATIONS: True" in export_snippet(recipe).text


def test_a_snippet_gives_the_fpn_a_finer_level():
    changes = {"levels.strides": [4, 8, 16, 32, 64, 128], "shapes.sizes": [[8, 16, 32]]}
    snippet = export_snippet(edit(preset("detectron2-retinanet"), changes))
    model = yaml.safe_load(snippet.text)["MODEL"]
    stages = ["res2", "res3", "res4", "res5"]
    assert model["RESNETS"]["OUT_FEATURES"] == model["FPN"]["IN_FEATURES"] == stages
    assert snippet.unhonoured == []


def test_a_snippet_leaves_a_bare_resnet_bare():
    recipe = import_config("_BASE_: Base-RCNN-C4.yaml", "my.yaml").recipe
    snippet = export_snippet(edit(recipe, {"resize.pad_multiple": 32}))
    model = yaml.safe_load(snippet.text)["MODEL"]
    assert (model["RPN"]["IN_FEATURES"], "FPN" in model) == (["res4"], False)
    assert "resize.pad_multiple = 32 cannot be set" in snippet.unhonoured[0]

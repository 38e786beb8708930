import pytest
import yaml

from anchorscope.anchors.frameworks import import_config
from anchorscope.anchors.recipes import differences, preset
from anchorscope.errors import RecipeError

DUMPED = """
DATALOADER: {FILTER_EMPTY_ANNOTATIONS: true, NUM_WORKERS: 4}
INPUT:
  CROP: {ENABLED: false, SIZE: [0.9, 0.9], TYPE: relative_range}
  MAX_SIZE_TEST: 1333
  MAX_SIZE_TRAIN: 1333
  MIN_SIZE_TEST: 800
  MIN_SIZE_TRAIN: !!python/tuple
  - 640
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
MODEL:
  META_ARCHITECTURE: RetinaNet
  ANCHOR_GENERATOR:
    SIZES: !!python/object/apply:eval ["{}"]
"""
OCTAVES = "[[x, x * 2**(1.0/3), x * 2**(2.0/3)] for x in [32, 64, 128, 256, 512]]"


def read(**tables):
    """Return how a short file on an unread base differs from its preset, and its other notes."""
    imported = import_config(yaml.safe_dump({"_BASE_": "fpn.yaml", **tables}), "my.yaml")
    return differences(imported.recipe, preset(imported.recipe.preset)), imported.unhonoured[1:]


def test_dumped_stock_config_is_the_preset_with_a_note_on_its_sizes():
    imported = import_config(DUMPED, "config.yaml")
    assert imported.recipe == preset("detectron2-faster-rcnn")
    assert imported.unhonoured == [
        "INPUT.MIN_SIZE_TRAIN = [640, 800] is not honoured: "
        "training draws a size at random, and 800 is used."
    ]


def test_stock_eval_expression_is_recognised():
    imported = import_config(RETINANET.format(OCTAVES), "retinanet.yaml")
    assert (imported.recipe, imported.unhonoured) == (preset("detectron2-retinanet"), [])


def test_other_code_is_refused_and_not_run(tmp_path):
    with pytest.raises(RecipeError, match="SIZES = <code on line 5>: code is never run"):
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
        },
        [],
    )


@pytest.mark.parametrize(
    ("model", "stride"),
    [("{}", 16), ("{RPN: {IN_FEATURES: [res5]}, RESNETS: {RES5_DILATION: 2}}", 16)],
)
def test_without_a_base_the_defaults_are_those_of_a_bare_resnet(model, stride):
    recipe = import_config(f"MODEL: {model}", "c4.yaml").recipe
    assert (recipe.levels.strides, recipe.resize.pad_multiple) == ((stride,), 1)
    assert recipe.shapes.sizes == ((32, 64, 128, 256, 512),)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("INPUT.CROP.ENABLED", True),
        ("INPUT.MIN_SIZE_TRAIN", 0),
        ("INPUT.MOSAIC", True),
        ("MODEL.RPN.IOU_LABELS", [-1, 0, 1]),
        ("MODEL.RPN.TOPK", 9),
        ("MODEL.ANCHOR_GENERATOR.NAME", "RotatedAnchorGenerator"),
        ("MODEL.ANCHOR_GENERATOR.SIZE", [[8]]),
        ("MODEL.PROPOSAL_GENERATOR.NAME", "RRPN"),
        ("MODEL.BACKBONE.NAME", "build_swin"),
    ],
)
def test_what_is_not_honoured_is_named(place, value):
    tables = value
    for key in reversed(place.split(".")):
        tables = {key: tables}
    changes, (note,) = read(**tables)
    assert changes == {}
    assert note.startswith(f"{place} = {value!r} is not honoured: ")


def test_bases_are_followed_only_with_a_folder(tmp_path):
    (tmp_path / "bases").mkdir()
    (tmp_path / "bases" / "root.yaml").write_text(DUMPED)
    (tmp_path / "bases" / "small.yaml").write_text(
        "_BASE_: root.yaml\nINPUT: {MIN_SIZE_TRAIN: 320}"
    )
    text = "_BASE_: bases/small.yaml\nINPUT: {MAX_SIZE_TRAIN: 500}"

    followed, alone = import_config(text, "my.yaml", tmp_path), import_config(text, "my.yaml")

    assert (followed.recipe.resize.short, followed.recipe.resize.long) == (320, 500)
    assert followed.unhonoured == []
    assert alone.recipe.resize.short == 500
    assert alone.unhonoured[0].startswith("_BASE_ = 'bases/small.yaml' is not honoured")


def test_an_unread_base_is_guessed_from_its_name():
    imported = import_config("_BASE_: ../Base-RetinaNet.yaml", "my.yaml")
    assert imported.recipe == preset("detectron2-retinanet")


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        ("loop.yaml", "cycle"),
        ("gone.yaml", "no such file"),
        ("list.yaml", "no table"),
        (".", "no such file"),
    ],
)
def test_bad_bases_are_refused(tmp_path, base, cause):
    (tmp_path / "loop.yaml").write_text("_BASE_: loop.yaml")
    (tmp_path / "list.yaml").write_text("[1]")
    with pytest.raises(RecipeError, match=f"^my.yaml: _BASE_ = .*{cause}"):
        import_config(f"_BASE_: {base}", "my.yaml", tmp_path)

import re

import numpy as np
import pytest

from anchorscope.anchors.frameworks import export_snippet, import_config
from anchorscope.anchors.generator import place_anchors
from anchorscope.anchors.input_transform import transform_for
from anchorscope.anchors.recipes import edit, preset
from anchorscope.errors import RecipeError
from tests.anchors.frameworks.configs import changes_of

RESIZE = "dict(keep_ratio=True, scale=(1333, 800), type='Resize')"
FPN = "dict(in_channels=[256, 512, 1024, 2048], num_outs=5, type='FPN')"
DATA = f"""
train_cfg = dict(max_epochs=12, type='EpochBasedTrainLoop')
train_dataloader = dict(dataset=dict(
    filter_cfg=dict(filter_empty_gt=True, min_size=32),
    pipeline=[
        dict(backend_args=None, type='LoadImageFromFile'),
        dict(type='LoadAnnotations', with_bbox=True, with_mask=True),
        {RESIZE},
        dict(prob=0.5, type='RandomFlip'),
    ],
    type='CocoDataset'))
"""
FASTER_RCNN = f"""
model = dict(
    data_preprocessor=dict(pad_size_divisor=32, type='DetDataPreprocessor'),
    neck={FPN},
    rpn_head=dict(
        anchor_generator=dict(
            ratios=[0.5, 1.0, 2.0], scales=[8], strides=[4, 8, 16, 32, 64], type='AnchorGenerator'),
        bbox_coder=dict(target_stds=[1.0, 1.0, 1.0, 1.0], type='DeltaXYWHBBoxCoder'),
        type='RPNHead'),
    train_cfg=dict(rpn=dict(
        allowed_border=-1,
        assigner=dict(
            ignore_iof_thr=-1, min_pos_iou=0.3, neg_iou_thr=0.3, pos_iou_thr=0.7,
            type='MaxIoUAssigner'),
        debug=False,
        sampler=dict(neg_pos_ub=-1, num=256, pos_fraction=0.5, type='RandomSampler'))))
{DATA}"""
ONE_STAGE = """
model = dict(
    data_preprocessor=dict(pad_size_divisor=32),
    bbox_head=dict(
        anchor_generator=dict({}, strides=[8, 16, 32, 64, 128], type='mmdet.AnchorGenerator'),
        bbox_coder=dict(target_stds={})),
    train_cfg=dict(assigner=dict({})))
"""
RETINANET = DATA + ONE_STAGE.format(
    "octave_base_scale=4, scales_per_octave=3, ratios=[0.5, 1, 2]",
    [1, 1, 1, 1],
    "type='MaxIoUAssigner', neg_iou_thr=0.4, pos_iou_thr=0.5",
)
ATSS = DATA + ONE_STAGE.format(
    "octave_base_scale=8, scales_per_octave=1, ratios=[1]",
    [0.1, 0.1, 0.2, 0.2],
    "type='ATSSAssigner', topk=9",
)
VERSION_2 = FASTER_RCNN.replace(DATA, "").replace("pad_size_divisor=32, ", "") + (
    """
steps = [dict(type='Resize', img_scale=(1333, 800)), dict(type='Pad', size_divisor=32)]
steps = steps + [dict(type='RandomFlip', flip_ratio=0.5)]
data = dict(train=dict(type='RepeatDataset', dataset=dict(type='CocoDataset', pipeline=steps)))
"""
)


SSD = """
model = dict(
    type='SingleStageDetector',
    bbox_head=dict(type='SSDHead', anchor_generator=dict(
        type='SSDAnchorGenerator', scale_major=False, basesize_ratio_range=(0.15, 0.9),
        strides=[8, 16, 32, 64, 100, 300], ratios=[[2], [2, 3], [2, 3], [2, 3], [2], [2]])),
    train_cfg=dict(neg_pos_ratio=3, assigner=dict(
        type='MaxIoUAssigner', pos_iou_thr=0.5, neg_iou_thr=0.5, gt_max_assign_all=False)))
""" + DATA.replace(RESIZE, "dict(type='Resize', scale=(300, 300))")
GFL = ATSS.replace("bbox_coder=dict(target_stds=[0.1, 0.1, 0.2, 0.2])", "type='GFLHead'")
# As in the stock config for VOC: a list of datasets, inside two wrappers.
WRAPPED = (
    FASTER_RCNN
    + """
one = train_dataloader['dataset']
train_dataloader = dict(dataset=dict(
    type='RepeatDataset', times=3, dataset=dict(type='ConcatDataset', datasets=[one, one])))
"""
)


def read(old, new):
    assert old in FASTER_RCNN
    imported = import_config(FASTER_RCNN.replace(old, new), "config.py")
    return changes_of(imported.recipe), imported.unhonoured


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (FASTER_RCNN, "faster-rcnn"),
        (VERSION_2, "faster-rcnn"),
        (RETINANET, "retinanet"),
        (ATSS, "atss"),
    ],
    ids=["faster-rcnn", "version-2", "retinanet", "atss"],
)
def test_stock_config_is_its_preset(text, name):
    imported = import_config(text, "config.py")
    assert imported.recipe.preset == f"mmdet-{name}"
    assert (changes_of(imported.recipe), imported.unhonoured) == ({}, [])


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("scales=[8]", "scales=[2]", {"shapes.sizes": [[8], [16], [32], [64], [128]]}),
        (
            "scales=[8]",
            "scales=[3], base_sizes=[5, 10, 20, 40, 80]",
            {"shapes.sizes": [[15], [30], [60], [120], [240]], "shapes.bases": [5, 10, 20, 40, 80]},
        ),
        ("scales=[8]", "scales=[8], scale_major=False", {"shapes.order": "size"}),
        ("allowed_border=-1", "allowed_border=0", {"border.mode": "before"}),
        ("ignore_iof_thr=-1", "ignore_iof_thr=0.5", {"matching.crowd_overlap": 0.5}),
        ("ignore_iof_thr=-1", "match_low_quality=False", {"matching.fallback": "none"}),
        ("ignore_iof_thr=-1", "gt_max_assign_all=False", {"matching.ties": "first"}),
        ("neg_iou_thr=0.3", "neg_iou_thr=(0, 0.2)", {"matching.low": 0.2}),
        ("[1.0, 1.0, 1.0, 1.0]", "[1, 1, 0.5, 0.25]", {"coder.weights": [1, 1, 2, 4]}),
        ("(1333, 800)", "(600, 1000)", {"resize.short": 600, "resize.long": 1000}),
        ("keep_ratio=True", "keep_ratio=False", {"resize.fit": "stretch"}),
        ("pad_size_divisor=32, ", "", {"resize.pad_multiple": 1}),
        ("filter_empty_gt=True, ", "", {"loader.skip": ["small-image"]}),
        ("min_size=32", "min_size=32, bbox_min_size=20", {"loader.min_box_side": 20}),
        (FPN, f"[{FPN}, dict(type='BFP')]", {}),
        (RESIZE, f"{RESIZE}, dict(type='Pad', size=(1400, 1400))", {"resize.pad_multiple": 1408}),
        ("(1333, 800)", "(1333, 1600 // 2 - 100)", {"resize.short": 700}),
        ("prob=0.5", "**dict(prob=0.5)", {}),
    ],
)
def test_edits_are_honoured(old, new, changes):
    assert read(old, new) == (changes, [])


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("neg_pos_ub=-1", "neg_pos_ub=3", "sampler.neg_pos_ub = 3"),
        ("debug=False", "alpha=2", "model.train_cfg.rpn.alpha = 2"),
        ("'CocoDataset'", "'MyDataset'", "type = 'MyDataset'"),
    ],
)
def test_what_is_not_honoured_is_named(old, new, named):
    changes, (note,) = read(old, new)
    assert changes == {}
    assert named in note


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (RESIZE + ",", "", "pipeline gives no size"),
        ("'RandomFlip'", "'FixShapeResize'", "pipeline[3].type = 'FixShapeResize'"),
        ("'MaxIoUAssigner'", "'ApproxMaxIoUAssigner'", "assigner.type = 'ApproxMaxIoUAssigner'"),
        ("'MaxIoUAssigner'", "'ATSSAssigner'", "assigner.type = 'ATSSAssigner'"),
        ("'AnchorGenerator'", "'YOLOAnchorGenerator'", "type = 'YOLOAnchorGenerator'"),
        ("'RPNHead'", "'RTMDetSepBNHead'", "model.rpn_head.type = 'RTMDetSepBNHead'"),
        ("'RPNHead'", "'mmrotate.RPNHead'", "type = 'mmrotate.RPNHead'"),
        ("'RandomSampler'", "'OHEMSampler'", "sampler.type = 'OHEMSampler'"),
        ("rpn_head=", "type='SoftTeacher', other=", "model.type = 'SoftTeacher'"),
        ("ignore_iof_thr=-1", "perm_repeat_gt_cfg={'times': 3}", "perm_repeat_gt_cfg = {"),
        ("neg_iou_thr=0.3", "neg_iou_thr=(0.1, 0.3)", "neg_iou_thr = [0.1, 0.3]"),
        ("num_outs=5", "num_outs=4", "model.neck.num_outs = 4"),
        ("num_outs=5", "num_outs=5, start_level=1", "model.neck.start_level = 1"),
        ("'FPN'", "'HRFPN'", "model.neck.type = 'HRFPN'"),  # it rounds its grids down
        ("scales=[8]", "scales=[8], centers=[(1, 2)] ", "centers = [[1, 2]]"),
        ("\nmodel =", "\n_base_ = 'base.py'\nmodel =", "the base 'base.py'"),
        ("\ntrain_cfg =", "\nmodel.update(a=1)\ntrain_cfg =", "line 18 may change"),
        ("\ntrain_cfg =", "\nold = model.pop('neck')\ntrain_cfg =", "line 18 may change"),
    ],
)
def test_what_would_change_the_assignment_is_refused_by_name(old, new, named):
    with pytest.raises(RecipeError, match=re.escape(named)):
        read(old, new)


def test_ssd_has_its_own_anchors():
    recipe = import_config(SSD, "ssd300.py").recipe
    grid = place_anchors(recipe, transform_for(recipe.resize, 640, 480))
    assert (recipe.about.title, grid.count) == ("MMDetection SSD", 8732)
    # The sizes of the SSD paper's COCO model; then the wide and the tall shape of the first.
    smallest = [level.base_wh[0, 0] for level in grid.levels]
    np.testing.assert_allclose(smallest, [21, 45, 99, 153, 207, 261], rtol=1e-6)
    halves = (
        np.array([[21, 21], [945**0.5] * 2, [882**0.5, 220.5**0.5], [220.5**0.5, 882**0.5]]) / 2
    )
    np.testing.assert_allclose(grid.all_boxes[:4], 4 + np.hstack([-halves, halves]), rtol=1e-6)
    assert (recipe.sampler.kind, recipe.sampler.positive_fraction) == ("hardest", 0.25)


def test_ssd_at_another_size_is_refused():
    with pytest.raises(RecipeError, match="SSD's grids are known only"):
        import_config(SSD.replace("(300, 300)", "(400, 400)"), "ssd.py")


def test_version_2_resizes_in_a_wrappers_pipeline():
    text = VERSION_2.replace("pipeline=steps)", "pipeline=[]), pipeline=steps")
    recipe = import_config(text.replace("(1333, 800)", "(640, 512)"), "config.py").recipe
    assert changes_of(recipe) == {"resize.short": 512, "resize.long": 640}


def test_wider_face_counts_pixels_from_0():
    steps = read("'CocoDataset'", "'WIDERFaceDataset'")[0]["loader.voc_steps"]
    assert set(preset("mmdet-faster-rcnn").loader.voc_steps) - set(steps) == {"minus-one"}


def test_bases_are_merged_as_by_mmengine(tmp_path):
    (tmp_path / "model.py").write_text(FASTER_RCNN.replace(DATA, "high = 0.6"))
    (tmp_path / "data.py").write_text(DATA)
    text = """
_base_ = ['model.py', 'data.py']
_base_.train_dataloader.dataset.pipeline[2]['scale'] = (900, 600)
model = dict(train_cfg=dict(rpn=dict(
    assigner=dict(pos_iou_thr={{_base_.high}}), sampler=dict(_delete_=True, type='PseudoSampler'))))
"""
    imported = import_config(text, "mine.py", tmp_path)
    assert changes_of(imported.recipe) == {
        "resize.short": 600,
        "resize.long": 900,
        "matching.high": 0.6,
        "sampler.kind": "none",
    }
    assert imported.files == [tmp_path / "model.py", tmp_path / "data.py"]


SMALLER = {"resize.short": 480, "resize.long": 700}
FINER = {"levels.strides": [4, 8, 16, 32, 64, 128], "shapes.sizes": [[4 << n] for n in range(6)]}
WITH_FPN = ATSS.replace("bbox_head=", f"neck={FPN[:-1]}, start_level=1), bbox_head=")


def snippet_for(config, changes):
    return export_snippet(edit(import_config(config, "config.py").recipe, changes))


@pytest.mark.parametrize(
    ("config", "changes"),
    [
        (FASTER_RCNN, SMALLER | {"resize.pad_multiple": 64, "coder.weights": [2, 2, 4, 4]}),
        (FASTER_RCNN, {"resize.fit": "stretch", "loader.skip": ["small-image"]}),
        (
            FASTER_RCNN.replace("(1333, 800)", "(99, 99)"),
            {"resize.short": 800, "resize.long": 1333},
        ),
        (FASTER_RCNN.replace(RESIZE, f"{RESIZE}, dict(type='Pad', size=(1344, 1344))"), SMALLER),
        (WRAPPED, SMALLER | {"loader.min_box_side": 8}),
        (WITH_FPN, FINER),
        (GFL, {"matching.topk": 5}),
        (SSD, {"shapes.scales": [0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1]}),
    ],
    ids=["sizes", "filter", "stock-size", "pad", "wrapped", "finer", "gfl", "ssd"],
)
def test_a_snippet_over_its_config_gives_the_recipe(tmp_path, config, changes):
    (tmp_path / "base.py").write_text(config)
    recipe = edit(import_config(config, "base.py").recipe, changes)
    snippet = export_snippet(recipe)
    back = import_config(f"_base_ = 'base.py'\n{snippet.text}", "new.py", tmp_path)
    assert (changes_of(back.recipe, recipe), back.unhonoured, snippet.unhonoured) == ({}, [], [])


def test_a_snippet_gives_a_wrapper_no_pipeline_and_keeps_the_other_steps():
    assert "train_dataloader" not in snippet_for(WRAPPED, {"matching.high": 0.6}).text
    text = snippet_for(WRAPPED, SMALLER).text
    assert re.findall(r"^_base_\S*", text, re.MULTILINE) == [
        f"_base_.train_dataloader.dataset.dataset.datasets[{n}].pipeline[2]" for n in (0, 1)
    ]


def test_a_snippet_gives_gfls_coder_no_deltas():
    assert "bbox_coder" not in snippet_for(GFL, {}).text
    assert "bbox_coder" not in export_snippet(preset("mmdet-atss")).text


def test_a_snippet_for_version_2_has_only_what_that_version_takes():
    text = snippet_for(VERSION_2, SMALLER | {"resize.pad_multiple": 64}).text
    assert not re.search("data_preprocessor|train_dataloader|^_base_", text, re.MULTILINE)
    assert "'data.train.dataset.pipeline.0.img_scale=(700,480)'" in text
    assert "data.train.dataset.pipeline.1.size_divisor=64" in text


def test_a_recipes_record_of_its_config_cannot_put_code_in_a_snippet():
    with pytest.raises(RecipeError, match=r"about\.config_keys"):
        edit(preset("mmdet-atss"), {"about.config_keys": ["a\nprint(1)\nb.scale"]})
    recipe = edit(preset("mmdet-atss"), {"about.config_values": ["resize.long=print(1)"]})
    with pytest.raises(RecipeError, match=r"about\.config_values"):
        export_snippet(recipe)


def test_centre_offset_is_used_with_a_note_on_rounding():
    changes, (note,) = read("scales=[8]", "scales=[8], center_offset=0.5")
    assert changes == {"levels.offset": 0.5}
    assert "rounding" in note


def test_code_is_never_run(tmp_path):
    call = f"open('{tmp_path}/ran', 'w')"
    assert read("debug=False", f"debug={call}") == ({}, [])
    with pytest.raises(RecipeError, match=r"scales = \[<code on line 7>\]: code is never run"):
        read("scales=[8]", f"scales=[{call}]")
    assert not list(tmp_path.iterdir())

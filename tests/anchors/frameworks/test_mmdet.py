import pytest

from anchorscope.anchors.frameworks import import_config
from anchorscope.anchors.recipes import differences, preset
from anchorscope.errors import RecipeError

RESIZE = "dict(keep_ratio=True, scale=(1333, 800), type='Resize')"
DATA = f"""
train_cfg = dict(max_epochs=12, type='EpochBasedTrainLoop')
train_dataloader = dict(dataset=dict(
    filter_cfg=dict(filter_empty_gt=True, min_size=32),
    pipeline=[
        dict(backend_args=None, type='LoadImageFromFile'),
        {RESIZE},
        dict(prob=0.5, type='RandomFlip'),
    ],
    type='CocoDataset'))
"""
FASTER_RCNN = f"""
model = dict(
    data_preprocessor=dict(pad_size_divisor=32, type='DetDataPreprocessor'),
    neck=dict(in_channels=[256, 512, 1024, 2048], num_outs=5, type='FPN'),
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
data = dict(train=dict(type='RepeatDataset', dataset=dict(type='CocoDataset', pipeline=steps)))
"""
)


def read(old, new):
    assert old in FASTER_RCNN
    imported = import_config(FASTER_RCNN.replace(old, new), "config.py")
    return differences(imported.recipe, preset("mmdet-faster-rcnn")), imported.unhonoured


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
    assert (imported.recipe, imported.unhonoured) == (preset(f"mmdet-{name}"), [])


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
    ],
)
def test_edits_are_honoured(old, new, changes):
    assert read(old, new) == (changes, [])


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("'RandomFlip'", "'Mosaic'", "pipeline[2].type = 'Mosaic'"),
        ("(1333, 800)", "[(1333, 640), (1333, 800)]", "scale = [[1333, 640], [1333, 800]]"),
        ("keep_ratio=True", "keep_ratio=True, ratio_range=(0.1, 2)", "ratio_range = [0.1, 2]"),
        (RESIZE + ",", "", "pipeline gives no size"),
        ("'MaxIoUAssigner'", "'ApproxMaxIoUAssigner'", "assigner.type = 'ApproxMaxIoUAssigner'"),
        ("'AnchorGenerator'", "'LegacyAnchorGenerator'", "type = 'LegacyAnchorGenerator'"),
        ("'RPNHead'", "'GARPNHead'", "model.rpn_head.type = 'GARPNHead'"),
        ("ignore_iof_thr=-1", "perm_repeat_gt_cfg={'times': 3}", "perm_repeat_gt_cfg = {"),
        ("neg_iou_thr=0.3", "neg_iou_thr=(0.1, 0.3)", "neg_iou_thr = [0.1, 0.3]"),
        ("neg_pos_ub=-1", "neg_pos_ub=3", "sampler.neg_pos_ub = 3"),
        ("num_outs=5", "num_outs=4", "model.neck.num_outs = 4"),
        ("scales=[8]", "scales=[8], centers=[(1, 2)] ", "centers = [[1, 2]]"),
        ("debug=False", "alpha=2", "model.train_cfg.rpn.alpha = 2"),
        ("\nmodel =", "\n_base_ = 'base.py'\nmodel =", "_base_ = 'base.py'"),
        ("\nmodel =", "\nother.update(a=1)\nmodel =", "line 2 is not run"),
    ],
)
def test_what_is_not_honoured_is_named(old, new, named):
    changes, (note,) = read(old, new)
    assert changes == {}
    assert named in note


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

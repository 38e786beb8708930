"""Augmentation is read from each framework's settings, and written back."""

import shlex

import msgspec
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from anchorscope.anchors.frameworks import export_snippet, import_config
from anchorscope.anchors.recipes import edit, preset
from anchorscope.anchors.sources import load_recipe
from anchorscope.errors import RecipeError
from tests.anchors.frameworks.configs import changes_of
from tests.anchors.frameworks.test_mmdet import FASTER_RCNN, RESIZE

RUN = {
    "task": "detect",
    "model": "yolo11s.pt",
    "data": "/home/me/sets/drone.yaml",
    "epochs": 100,
    "batch": 16,
    "imgsz": 640,
    "rect": False,
    "close_mosaic": 10,
    "fraction": 1.0,
    "multi_scale": 0.0,
    "overlap_mask": True,
    "classes": None,
    "rle": 1.0,
    "scale": 0.5,
    "mosaic": 1.0,
}
FLIP = {"type": "flip"}


def run(**arguments):
    return import_config(yaml.safe_dump(RUN | arguments), "args.yaml")


def command_of(recipe):
    words = shlex.split(export_snippet(recipe).text.splitlines()[-1])
    assert words[:2] == ["yolo", "train"]
    return {key: yaml.safe_load(value) for key, value in (w.split("=", 1) for w in words[2:])}


def transforms_of(recipe):
    return msgspec.json.decode(msgspec.json.encode(recipe.augmentation.transforms))


def test_a_default_run_is_the_preset():
    assert (changes_of(run().recipe), run().unhonoured) == ({}, [])


def test_a_runs_arguments_come_back_as_its_command():
    own = {"imgsz": 1280, "mosaic": 0.5, "scale": [0.8, 1.1], "rect": True, "epochs": 30}
    recipe = run(**own).recipe
    assert (recipe.resize.long, recipe.augmentation.scale) == (1280, (0.8, 1.1))
    assert command_of(recipe) == {"model": "yolo11s.pt", "data": "drone.yaml", **own}
    assert "/home/me" not in str(recipe)


@settings(derandomize=True, max_examples=40)
@given(
    st.dictionaries(
        st.sampled_from(["mosaic", "mixup", "cutmix", "scale", "translate", "multi_scale"]),
        st.integers(0, 100).map(lambda number: number / 100),
    )
)
def test_a_command_read_again_gives_the_recipe(values):
    recipe = edit(preset("ultralytics-yolo11"), {f"augmentation.{k}": v for k, v in values.items()})
    again = import_config(yaml.safe_dump(command_of(recipe)), "args.yaml").recipe
    assert again.augmentation == recipe.augmentation


@pytest.mark.parametrize(
    ("model", "strides"),
    [
        ("yolov8n.pt", (8, 16, 32)),
        ("yolov8s-p2.yaml", (4, 8, 16, 32)),
        ("C:\\models\\yolov8x-pose-p6.pt", (8, 16, 32, 64)),
        ("yolov5s6u.pt", (8, 16, 32, 64)),
        ("yolov3-tinyu.pt", (16, 32)),
        ("yolo12m-seg.yaml", (8, 16, 32)),
    ],
)
def test_a_stock_models_name_gives_its_strides(model, strides):
    imported = run(model=model)
    assert (imported.recipe.levels.strides, imported.unhonoured) == (strides, [])


def test_an_unknown_checkpoint_is_named():
    (note,) = run(model="runs/detect/train/weights/last.pt").unhonoured
    assert "taken as [8, 16, 32]" in note


def test_a_run_of_an_earlier_release_enlarges_no_box_and_has_a_switch_for_multi_scale():
    recipe = import_config("overlap_mask: true\nmulti_scale: true\nimgsz: 640", "args.yaml").recipe
    assert (recipe.matching.enlarge_under, recipe.augmentation.multi_scale) == (0, 0.5)
    assert command_of(recipe)["multi_scale"] is True


def test_a_stock_yaml_serves_for_a_finer_level():
    finer = {"levels.strides": [4, 8, 16, 32], "shapes.sizes": [[4], [8], [16], [32]]}
    command = command_of(edit(run(model="yolov8s.pt").recipe, finer))
    assert (command["model"], command["pretrained"]) == ("yolov8s-p2.yaml", "yolov8s.pt")


def test_a_name_stays_one_word_of_the_command():
    assert command_of(run(data="my set; rm x.yaml").recipe)["data"] == "my set; rm x.yaml"


@pytest.mark.parametrize(
    ("key", "value"), [("mosaic", 3), ("scale", -1), ("epochs", 0), ("degrees", "many")]
)
def test_a_senseless_argument_is_refused_by_name(key, value):
    with pytest.raises(RecipeError, match=f"args.yaml: {key} = "):
        run(**{key: value})


def test_a_runs_folder_is_read_with_its_own_model(tmp_path):
    folder = tmp_path / "runs/detect/train"
    folder.mkdir(parents=True)
    (folder / "args.yaml").write_text(yaml.safe_dump(RUN | {"model": "yolo11s-mine.yaml"}))
    layers = {"backbone": [[-1, 1, "Conv", [8, 3, 2]]] * 3, "head": [[[1, 2], 1, "Detect", ["nc"]]]}
    (tmp_path / "yolo11-mine.yaml").write_text(yaml.safe_dump(layers))

    assert load_recipe(folder).recipe.levels.strides == (4, 8)
    with pytest.raises(RecipeError, match=r"Give one run's folder, such as .*train"):
        load_recipe(folder.parent)


def test_yolov5s_hyperparameters_are_read_and_only_changes_are_written():
    text = "hyp: {anchor_t: 4.0, scale: 0.9, mixup: 0.1}\nmulti_scale: true\nbatch_size: 64"
    recipe = import_config(text, "opt.yaml").recipe
    own = recipe.augmentation
    assert (own.scale, own.mixup, own.multi_scale, own.batch) == (0.9, 0.1, 0.5, 64)

    snippet = export_snippet(edit(recipe, {"augmentation.mosaic": 0, "augmentation.rect": True}))
    written = yaml.safe_load(snippet.text)
    assert (written["mosaic"], written["rect"], "scale" in written) == (0, True, False)
    assert snippet.unhonoured == []


def test_detectron2s_input_is_read_and_follows_a_larger_size():
    table = {
        "MIN_SIZE_TRAIN": [400, 800],
        "MIN_SIZE_TRAIN_SAMPLING": "range",
        "RANDOM_FLIP": "none",
        "CROP": {"ENABLED": True, "TYPE": "absolute", "SIZE": [300, 500]},
    }
    text = yaml.safe_dump({"_BASE_": "Base-RCNN-FPN.yaml", "INPUT": table})
    recipe = import_config(text, "my.yaml").recipe
    assert transforms_of(recipe) == [
        {"type": "crop", "size": [500, 300]},
        {"type": "resize", "short": [400, 800], "sampling": "range"},
    ]

    snippet = export_snippet(edit(recipe, {"resize.short": 1000}))
    written = yaml.safe_load(snippet.text)["INPUT"]
    assert (written["MIN_SIZE_TRAIN"], written["CROP"]) == ("(500, 1000)", table["CROP"])
    assert snippet.unhonoured == []


def mmdet(steps, more=""):
    return import_config(FASTER_RCNN.replace(RESIZE, steps) + more, "config.py")


PIPELINES = {
    "range": (
        "dict(type='RandomResize', scale=[(1333, 640), (1333, 800)], keep_ratio=True)",
        [{"type": "resize", "short": [640, 800], "sampling": "range"}],
    ),
    "large-scale-jitter": (
        """dict(type='RandomResize', scale=(1024, 1024), ratio_range=(0.1, 2), keep_ratio=True),
        dict(type='RandomCrop', crop_size=(1000, 900), allow_negative_crop=True),
        dict(type='FilterAnnotations', min_gt_bbox_wh=(2, 2))""",
        [
            {"type": "resize", "jitter": [0.1, 2], "whole_target": True},
            {"type": "crop", "size": [1000, 900]},
            {"type": "filter", "min_size": [2, 2], "allow_empty": False},
        ],
    ),
    "ssd": (
        f"dict(type='Expand'), dict(type='MinIoURandomCrop', min_ious=(0.4,)), {RESIZE}",
        [
            {"type": "zoom-out"},
            {"type": "iou-crop", "min_ious": [1, 0.4, 0], "trials": 50, "boxes": "all"},
        ],
    ),
    "mosaic": (
        f"""dict(type='CachedMosaic', img_scale=(640, 320)),
        dict(type='RandomAffine', border=(-320, -160), max_shear_degree=0),
        dict(type='CachedMixUp', prob=0.5, flip_ratio=0.2), {RESIZE}""",
        [
            {"type": "mosaic", "size": [640, 320]},
            {"type": "affine", "shear": 0, "border": [-320, -160]},
            {"type": "mixup", "flip": 0.8, "p": 0.5, "augmented": True},
        ],
    ),
    "apply": (
        f"dict(type='RandomApply', transforms=[dict(type='Expand')], prob=0.25), {RESIZE}",
        [{"type": "choice", "options": [[{"type": "zoom-out"}], []], "weights": [0.25, 0.75]}],
    ),
}


@pytest.mark.parametrize(("steps", "transforms"), PIPELINES.values(), ids=PIPELINES)
def test_mmdetections_pipeline_is_read_and_written_back(steps, transforms, tmp_path):
    imported = mmdet(steps)
    assert (transforms_of(imported.recipe), imported.unhonoured) == ([*transforms, FLIP], [])
    assert "pipeline" not in export_snippet(imported.recipe).text

    (tmp_path / "base.py").write_text(FASTER_RCNN)
    changes = changes_of(imported.recipe)
    snippet = export_snippet(edit(preset("mmdet-faster-rcnn"), changes))
    (tmp_path / "new.py").write_text(f"_base_ = 'base.py'\n{snippet.text}")
    assert changes_of(load_recipe(tmp_path / "new.py").recipe) == changes


def test_a_step_that_is_not_modelled_is_named_in_the_recipe():
    imported = mmdet(f"{RESIZE}, dict(type='Rotate'), dict(type='PhotoMetricDistortion')")
    assert imported.recipe.augmentation.not_modelled == ("Rotate",)
    assert ["pipeline[3].type = 'Rotate'" in note for note in imported.unhonoured] == [True]


@pytest.mark.parametrize("masks", [True, False])
def test_a_crop_takes_boxes_from_polygons_only_if_masks_are_loaded(masks):
    crop = f"dict(type='RandomCrop', crop_size=(99, 99), recompute_bbox=True), {RESIZE}"
    text = FASTER_RCNN.replace(RESIZE, crop).replace("with_mask=True", f"with_mask={masks}")
    assert import_config(text, "config.py").recipe.augmentation.transforms[0].polygons is masks


def test_a_hook_closes_the_mosaic():
    hook = "custom_hooks = [dict(type='YOLOXModeSwitchHook', num_last_epochs=3)]"
    own = mmdet(f"dict(type='Mosaic'), {RESIZE}", hook).recipe.augmentation
    assert (own.close_mosaic, [each.describe() for each in own.closing_transforms]) == (
        3,
        ["horizontal flip"],
    )


def test_torchvisions_snippet_lists_changed_transforms():
    transforms = [{"type": "zoom-out", "sides": [1, 2.5]}, FLIP]
    snippet = export_snippet(
        edit(preset("torchvision-ssd300"), {"augmentation.transforms": transforms})
    )
    assert "v2.RandomZoomOut(side_range=(1, 2.5), p=0.5)," in snippet.text
    assert snippet.unhonoured == []


@pytest.mark.parametrize(
    ("name", "changes", "said"),
    [
        ("ultralytics-yolo11", {"augmentation.min_side": 1}, "min_side = 1 cannot be set"),
        ("ultralytics-yolo11", {"tiling.size": 640}, "export the tiles of 640 px"),
        ("yolov5", {"augmentation.multi_scale": 0.2}, "multi_scale = 0.2 cannot be set"),
        ("detectron2-retinanet", {"augmentation.transforms": [{"type": "mosaic"}]}, "mosaic"),
        ("mmdet-atss", {"augmentation.kind": "yolov5"}, 'kind = "yolov5" cannot be set'),
    ],
)
def test_augmentation_that_a_framework_lacks_gets_a_sentence(name, changes, said):
    (note,) = export_snippet(edit(preset(name), changes)).unhonoured
    assert said in note


def mmdet_head(head, assigner, steps, model=""):
    return import_config(
        f"""model = dict(bbox_head=dict(type='{head}'),
    train_cfg=dict(assigner={assigner}), {model})
train_dataloader = dict(dataset=dict(type='CocoDataset', pipeline=[{steps}]))""",
        "config.py",
    )


def test_rtmdets_input_is_its_crop_and_not_its_mosaic():
    steps = """dict(type='CachedMosaic'),
        dict(type='RandomResize', scale=(1280, 1280), ratio_range=(0.1, 2), keep_ratio=True),
        dict(type='RandomCrop', crop_size=(640, 640)), dict(type='Pad', size=(640, 640))"""
    recipe = mmdet_head("RTMDetHead", "dict(type='DynamicSoftLabelAssigner', topk=9)", steps).recipe
    assert (recipe.resize, recipe.matching.topk) == (preset("rtmdet").resize, 9)
    assert recipe.augmentation.transforms[1] == preset("rtmdet").augmentation.transforms[1]


def test_mmdetections_detr_is_read_and_written_back():
    costs = """[dict(type='FocalLossCost', weight=2), dict(type='IoUCost', weight=2),
        dict(type='BBoxL1Cost', weight=5, box_format='xywh')]"""
    assigner = f"dict(type='HungarianAssigner', match_costs={costs})"
    recipe = mmdet_head("DINOHead", assigner, RESIZE, "num_queries=300").recipe
    assert recipe.matching == preset("rt-detr").matching
    snippet = export_snippet(edit(recipe, {"matching.queries": 900}))
    assert ("num_queries=900" in snippet.text, snippet.unhonoured) == (True, [])


def test_a_checkpoint_of_transformers_is_read_with_its_image_processor(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "d_fine", "matcher_bbox_cost": 4}')
    (tmp_path / "preprocessor_config.json").write_text('{"size": {"height": 320, "width": 480}}')
    recipe = load_recipe(tmp_path).recipe
    assert changes_of(recipe) == {"matching.l1_weight": 4, "resize.short": 320, "resize.long": 480}
    assert "    matcher_bbox_cost=4," in export_snippet(recipe).text


def test_yoloxs_snippet_sets_the_attributes_of_an_exp():
    transforms = transforms_of(preset("yolox"))
    transforms[1]["scale"] = [0.5, 1.5]
    changes = {"resize.short": 960, "resize.long": 960, "augmentation.transforms": transforms}
    snippet = export_snippet(edit(preset("yolox"), changes))
    assert (snippet.text.splitlines()[1:], snippet.unhonoured) == (
        [
            "self.input_size = (960, 960)",
            "self.test_size = (960, 960)",
            "self.mosaic_scale = (0.5, 1.5)",
        ],
        [],
    )

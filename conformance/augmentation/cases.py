"""The settings that are compared, and what the frameworks give for them."""

import gzip
import json
import os
import random
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from anchorscope.anchors.recipes import differences, preset
from conformance.augmentation.fixed_draws import drawing_from
from conformance.augmentation.loaders import detectron2, mmdet, torchvision, ultralytics, yolov5
from tests.anchors.augmentation.comparison import RECORDED
from tests.anchors.augmentation.scenes import object_bands
from tests.anchors.augmentation.tape import Tape

_LEAST_EPOCHS, _STANDARD_ERROR = 20, 0.0055


class Case(NamedTuple):
    dataset: str  # a kind of `write_scenes`
    loader: Callable
    pixels: float = 0.01  # by which a box may differ


def _case(dataset, loader, pixels=0.01, **settings):
    return Case(dataset, partial(loader, **settings), pixels)


_WARP = {"degrees": 25, "shear": 8, "translate": 0.3, "flipud": 0.5, "imgsz": 320}
_v8 = partial(_case, "yolo", ultralytics)
_v8_polygons = partial(_case, "yolo-polygons", ultralytics)
_v5 = partial(_case, "yolo", yolov5)
_v5_polygons = partial(_case, "yolo-polygons", yolov5, pixels=0.1)
_torchvision = partial(_case, "coco", torchvision)
_detectron2 = partial(_case, "coco", detectron2)
_mmdet = partial(_case, "coco", mmdet)
_RCNN = "torchvision-faster-rcnn"
_SSD_RESIZE = {"min_size": 300, "max_size": 300, "fixed_size": (300, 300)}
_RETINANET = "retinanet/retinanet_r50_fpn_1x_coco.py"
_RESIZE = {"type": "Resize", "scale": (500, 300), "keep_ratio": True}


def _crop(kind, size):
    return {"ENABLED": True, "TYPE": kind, "SIZE": size}


CASES = {
    "ultralytics": _v8(),
    "ultralytics-closed": _v8(closed=True, mixup=0.5, cutmix=0.5),
    "ultralytics-warp": _v8(**_WARP, scale=0.9, mosaic=0.6),
    "ultralytics-perspective": _v8(perspective=0.001, scale=[0.3, 1.2], imgsz=320),
    "ultralytics-mixup": _v8(mixup=0.6, mosaic=0.7, imgsz=320),
    "ultralytics-cutmix": _v8(cutmix=0.8, mosaic=0.3, mixup=0.1, imgsz=320),
    "ultralytics-multi-scale": _v8(multi_scale=0.4, imgsz=320),
    "ultralytics-rect": _v8(rect=True, mixup=0.5, multi_scale=0.25),
    "ultralytics-polygons": _v8_polygons(scale=0.9, imgsz=320),
    "ultralytics-polygons-warp": _v8_polygons(**_WARP, perspective=0.0005, mosaic=0.7, cutmix=0.5),
    "ultralytics-paste-flip": _v8_polygons(copy_paste=0.5, mosaic=0.7, imgsz=320),
    "ultralytics-paste-mixup": _v8_polygons(
        copy_paste=0.6, copy_paste_mode="mixup", mixup=0.2, imgsz=320
    ),
    "yolov5": _v5(),
    "yolov5-warp": _v5(**_WARP, perspective=0.0005, mosaic=0.5, mixup=0.5),
    "yolov5-rect": _v5(rect=True, multi_scale=True, imgsz=416),
    "yolov5-high": _v5_polygons(hyp="scratch-high", imgsz=320),
    "yolov5-paste": _v5_polygons(**_WARP, copy_paste=0.7, mosaic=0.8),
    "torchvision": _torchvision(
        preset=_RCNN, steps={"RandomHorizontalFlip": {}}, model={"min_size": 800, "max_size": 1333}
    ),
    "torchvision-ssd": _torchvision(
        preset="torchvision-ssd300",
        steps={
            "RandomZoomOut": {},
            "RandomIoUCrop": {},
            "RandomHorizontalFlip": {},
        },
        model=_SSD_RESIZE,
    ),
    "torchvision-crops": _torchvision(
        preset=_RCNN,
        steps={
            "RandomIoUCrop": {"min_scale": 0.1, "sampler_options": [0.05, 0.4, 1], "trials": 5},
            "RandomZoomOut": {"side_range": (1.5, 2), "p": 0.8},
            "RandomVerticalFlip": {"p": 0.3},
        },
        model={"min_size": (240, 320, 400), "max_size": 500},
        transforms=[
            {"type": "iou-crop", "sides": [0.1, 1], "min_ious": [0.05, 0.4, 1], "trials": 5},
            {"type": "zoom-out", "sides": [1.5, 2], "p": 0.8},
            {"type": "flip", "direction": "vertical", "p": 0.3},
            {"type": "resize", "short": [240, 320, 400], "long": [500]},
        ],
    ),
    "torchvision-jitter": _torchvision(
        preset=_RCNN,
        steps={"ScaleJitter": {"target_size": (512, 512)}},
        transforms=[{"type": "resize", "short": [512], "long": [512], "jitter": [0.1, 2]}],
    ),
    "detectron2": _detectron2(),
    "detectron2-range": _detectron2(
        MIN_SIZE_TRAIN=(200, 400),
        MIN_SIZE_TRAIN_SAMPLING="range",
        MAX_SIZE_TRAIN=600,
        RANDOM_FLIP="vertical",
        CROP=_crop("relative_range", [0.3, 0.6]),
    ),
    "detectron2-absolute": _detectron2(MIN_SIZE_TRAIN=(300,), CROP=_crop("absolute", [300, 400])),
    "detectron2-relative": _detectron2(MIN_SIZE_TRAIN=(300,), CROP=_crop("relative", [0.5, 0.8])),
    "detectron2-polygons": _case(
        "coco-polygons",
        detectron2,
        masks=True,
        MIN_SIZE_TRAIN=(300,),
        CROP=_crop("absolute_range", [100, 400]),
    ),
    "detectron2-lsj": _detectron2(
        steps={
            "ResizeScale": {
                "min_scale": 0.1,
                "max_scale": 2,
                "target_height": 512,
                "target_width": 512,
            },
            "FixedSizeCrop": {"crop_size": (512, 512)},
            "RandomFlip": {},
        },
        transforms=[
            {"type": "resize", "short": [512], "long": [512], "jitter": [0.1, 2]},
            {"type": "crop", "size": [512, 512], "one_offset": True},
            {"type": "pad", "size": [512, 512]},
            {"type": "flip"},
        ],
    ),
    "mmdet": _mmdet(config=_RETINANET),
    "mmdet-ms": _mmdet(config="faster_rcnn/faster-rcnn_r50_fpn_ms-3x_coco.py"),
    "mmdet-ssd": _mmdet(config="ssd/ssd300_coco.py"),
    "mmdet-lsj": _mmdet(config="retinanet/retinanet_r50_fpn_8xb8-amp-lsj-200e_coco.py"),
    "mmdet-lsj-polygons": _case(
        "coco-polygons", mmdet, config="mask_rcnn/mask-rcnn_r50_fpn_8xb8-amp-lsj-200e_coco.py"
    ),
    "mmdet-detr": _mmdet(config="detr/detr_r50_8xb2-150e_coco.py"),
    "mmdet-rtmdet": _mmdet(config="rtmdet/rtmdet_l_8xb32-300e_coco.py"),
    "mmdet-yolox": _mmdet(config="yolox/yolox_s_8xb8-300e_coco.py"),
    "mmdet-rtmdet-closed": _mmdet(config="rtmdet/rtmdet_l_8xb32-300e_coco.py", closed=True),
    "mmdet-yolox-closed": _mmdet(config="yolox/yolox_s_8xb8-300e_coco.py", closed=True),
    "mmdet-crops": _mmdet(
        config=_RETINANET,
        pipeline=[
            {"type": "RandomCrop", "crop_type": "relative_range", "crop_size": (0.3, 0.6)},
            {"type": "RandomCrop", "crop_type": "relative", "crop_size": (0.5, 0.8)},
            _RESIZE,
            {"type": "RandomFlip", "prob": 0.75, "direction": ["vertical", "diagonal"]},
            {"type": "FilterAnnotations", "min_gt_bbox_wh": (4, 8)},
        ],
    ),
}


def record(name, recipe=None, **results):
    """With RECORD=1, keep a framework's results for the tests that run without it."""
    if recipe:
        changes = differences(recipe, preset(recipe.preset))
        changes = {key: value for key, value in changes.items() if not key.startswith("about.")}
        results |= {"preset": recipe.preset, "changes": changes}
    if os.environ.get("RECORD"):
        text = json.dumps(results, separators=(",", ":"))
        (RECORDED / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def fixed_samples(loader, count):
    """Return samples with a tape's draws, as `assert_same_samples` takes them."""
    samples = []
    for seed in range(count):
        with drawing_from(Tape(seed)):
            sample = loader.sample(seed % loader.images)
        samples.append(sample and {"size": sample[0], "boxes": sample[1].round(3).tolist()})
    return samples


def epochs_of(loader, classes):
    """Yield how often each class is a target in an epoch, with the framework's own draws."""
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(0)
    while True:
        samples = map(loader.sample, np.random.permutation(loader.images).tolist())
        seen = np.concatenate([rows[:, 0] for _, rows in samples])
        yield np.bincount(seen.astype(int), minlength=classes)


def seen_by_band(loader, offered):
    """Return how many objects of each band are seen in an epoch, out of so many offered.

    It runs until the standard error of each band's share is small enough.
    """
    bands, epochs = object_bands(), []
    for seen in epochs_of(loader, len(bands)):
        epochs.append(np.bincount(bands, seen))
        errors = np.std(epochs, axis=0) / offered / np.sqrt(len(epochs))
        if len(epochs) >= _LEAST_EPOCHS and errors.max() < _STANDARD_ERROR:
            break
    return np.mean(epochs, axis=0), len(epochs)

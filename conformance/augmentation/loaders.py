"""Each framework's own training loader, on a folder that `write_scenes` has written."""

import ast
import json
import math
import os
import random
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import numpy as np
import pytest
import torch
import yaml

import anchorscope
from anchorscope.anchors.frameworks import import_config
from anchorscope.anchors.frameworks.read_mmdet_data import read_data
from anchorscope.anchors.frameworks.settings import Settings
from anchorscope.anchors.recipe import Recipe
from tests.anchors.augmentation.scenes import class_names

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
_NO_COLOURS = {"hsv_h": 0, "hsv_s": 0, "hsv_v": 0}  # they only take time


@dataclass
class Loader:
    recipe: Recipe  # ours for the same settings
    images: int
    # It gives an image's sample: its width and height, and rows of class and xyxy.
    sample: Callable[[int], tuple | None]


def _rows(classes, xyxy):
    return np.column_stack([np.reshape(np.asarray(classes), -1), np.asarray(xyxy, float)])


def _yolo_sample(image, classes, centred):
    size_wh = list(image.shape[:-3:-1])
    centres, sides = np.split(np.asarray(centred, float), 2, axis=1)
    corners = np.hstack([centres - sides / 2, centres + sides / 2])
    return size_wh, _rows(classes, corners * (size_wh * 2))


def _in_file_order(dataset):
    """With `rect`, the trainers sort their images."""
    return np.argsort(dataset.im_files).tolist()


def ultralytics(root, fixed, closed=False, names=None, **arguments):
    pytest.importorskip("ultralytics")
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset
    from ultralytics.models.yolo.detect import DetectionTrainer

    arguments = {"imgsz": 640, "batch": 1 if fixed else 16} | arguments
    config = get_cfg(overrides=arguments | _NO_COLOURS)
    declared = {"names": dict(enumerate(names or class_names())), "channels": 1}
    dataset = build_yolo_dataset(config, str(root / "images"), config.batch, declared)
    if closed:
        dataset.close_mosaic(config)
    trainer = SimpleNamespace(args=config, device=torch.device("cpu"), stride=32)
    rows = _in_file_order(dataset)
    if fixed:  # a mosaic draws from the images that were loaded last
        for row in rows:
            dataset.max_buffer_length = math.inf
            dataset.load_image(row)

    def sample(image):
        batch = dataset.collate_fn([dataset[rows[image]]])
        if config.multi_scale:
            batch = DetectionTrainer.preprocess_batch(trainer, batch)
        return _yolo_sample(batch["img"], batch["cls"], batch["bboxes"])

    arguments |= {"close_mosaic": 10_000 if closed else 0}
    return Loader(import_config(yaml.safe_dump(arguments), "args.yaml").recipe, len(rows), sample)


def _checkout(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} names no checkout")
    sys.path.append(os.environ[variable])
    return Path(os.environ[variable])


def yolov5(root, fixed, imgsz=640, rect=False, multi_scale=False, hyp="scratch-low", **changes):
    source = _checkout("YOLOV5_SOURCE")
    from utils.dataloaders import LoadImagesAndLabels

    values = yaml.safe_load((source / f"data/hyps/hyp.{hyp}.yaml").read_text()) | changes
    batch = 1 if fixed else 16
    dataset = LoadImagesAndLabels(root / "images", imgsz, batch, True, values | _NO_COLOURS, rect)
    rows = _in_file_order(dataset)
    # Its batches are resized in the middle of the training loop.
    (branch,) = (
        node
        for node in ast.walk(ast.parse((source / "train.py").read_text()))
        if isinstance(node, ast.If) and ast.unparse(node.test) == "opt.multi_scale"
    )
    resize = compile(ast.Module(branch.body, []), "train.py", "exec")

    def sample(image):
        pixels, labels, *_ = dataset[rows[image]]
        if multi_scale:
            names = {"imgs": pixels[None, :1].float(), "imgsz": imgsz, "gs": 32}
            exec(resize, names := names | {"random": random, "math": math, "nn": torch.nn})
            pixels = names["imgs"]
        return _yolo_sample(pixels, labels[:, 1], labels[:, 2:])

    edits = {"resize.short": imgsz, "resize.long": imgsz, "augmentation.batch": batch}
    edits |= {"augmentation.rect": rect, "augmentation.multi_scale": multi_scale / 2}
    recipe = import_config(yaml.safe_dump(values), "hyp.yaml").recipe
    return Loader(anchorscope.recipe(recipe, edits), len(rows), sample)


def _coco_records(root):
    """Return the images that have annotations, each with its own."""
    document = json.loads((root / "instances.json").read_text())
    return [
        (image, own)
        for image in document["images"]
        if (own := [each for each in document["annotations"] if each["image_id"] == image["id"]])
    ]


def torchvision(root, fixed, preset, steps, model=None, transforms=None):
    """Run `steps` from `torchvision.transforms.v2`, and then a model's resize, if it has one."""
    from torchvision import tv_tensors
    from torchvision.models.detection.transform import GeneralizedRCNNTransform
    from torchvision.transforms import v2

    records = _coco_records(root)
    composed = v2.Compose([getattr(v2, name)(**options) for name, options in steps.items()])
    resizer = model and GeneralizedRCNNTransform(image_mean=[0], image_std=[1], **model)

    def sample(image):
        record, objects = records[image]
        objects = [each for each in objects if not each["iscrowd"]]
        boxes = torch.tensor([each["bbox"] for each in objects])
        boxes[:, 2:] += boxes[:, :2]
        size = record["height"], record["width"]
        pixels, boxes = composed(
            tv_tensors.Image(torch.zeros(1, *size, dtype=torch.uint8)),
            tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=size),
        )
        if resizer:
            pixels, target = resizer.resize(pixels, {"boxes": boxes.as_subclass(torch.Tensor)})
            boxes = target["boxes"]
        rows = _rows([each["category_id"] for each in objects], boxes)
        return list(pixels.shape[:-3:-1]), rows[(rows[:, 3:] > rows[:, 1:3]).all(axis=1)]

    changes = {"augmentation.transforms": transforms} if transforms else {}
    return Loader(anchorscope.recipe(preset, changes), len(records), sample)


def detectron2(root, fixed, masks=False, steps=None, transforms=None, **table):
    """Run the mapper for an `INPUT` table, or else with `steps` from `data.transforms`."""
    source = _checkout("DETECTRON2_SOURCE")
    from detectron2.config import CfgNode, get_cfg
    from detectron2.data import DatasetMapper
    from detectron2.data import transforms as augmentations

    config = get_cfg()
    stock = source / "configs/COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml"
    config.merge_from_file(str(stock))
    config.merge_from_other_cfg(CfgNode({"INPUT": table, "MODEL": {"MASK_ON": masks}}))
    config.INPUT.FORMAT = "L"
    own = [getattr(augmentations, name)(**options) for name, options in (steps or {}).items()]
    mapper = DatasetMapper(config, True, **({"augmentations": own} if own else {}))
    records = _coco_records(root)

    def sample(image):
        record, objects = records[image]
        file, objects = (
            root / "images" / record["file_name"],
            [o | {"bbox_mode": 1} for o in objects],
        )
        found = mapper(record | {"file_name": str(file), "annotations": objects})["instances"]
        return list(found.image_size[::-1]), _rows(found.gt_classes, found.gt_boxes.tensor)

    changes = {"augmentation.transforms": transforms} if transforms else {}
    recipe = import_config(config.dump(), "config.yaml").recipe
    return Loader(anchorscope.recipe(recipe, changes), len(records), sample)


class _Cache:
    """Stands for the samples that a cached transform has kept, and makes each when it is asked."""

    def __init__(self, count, make):
        self.count, self.make = count, cache(make)

    def __len__(self):
        return self.count

    def __getitem__(self, image):
        return self.make(image)

    def append(self, _):
        self.make.cache_clear()


def _blank(image, size_wh, **_):
    """Take no time to resize an image, since all of them are black."""
    return np.zeros((*size_wh[::-1], *image.shape[2:]), image.dtype)


def import_mmdet():
    pytest.importorskip("mmdet")
    # mmcv-lite lacks the compiled operators, which no transform uses.
    sys.modules.setdefault("mmcv._ext", MagicMock(__spec__=None))
    import mmdet.datasets
    import mmengine

    mmengine.init_default_scope("mmdet")
    return mmdet


def mmdet(root, fixed, config, pipeline=None, closed=False):
    """Run a stock config's training dataset, or that with another pipeline."""
    mmdet = import_mmdet()
    from mmengine import Config

    settings = Config.fromfile(Path(mmdet.__file__).parent / ".mim/configs" / config).to_dict()
    outer = settings["train_dataloader"]["dataset"]
    while outer["type"] == "RepeatDataset":
        outer = outer["dataset"]
    inner = outer.get("dataset", outer)
    if pipeline:
        inner["pipeline"] = [*inner["pipeline"][:2], *pipeline, inner["pipeline"][-1]]
    tables = Settings(json.loads(json.dumps(settings)))
    changes = read_data(tables, tables.table("model"), [])
    changes |= {"augmentation.close_mosaic": 10_000 * closed, "augmentation.batch_resize": []}
    recipe = anchorscope.recipe("mmdet-retinanet", changes)

    for hook in settings["custom_hooks"] if closed else ():
        if hook["type"] == "PipelineSwitchHook":
            outer["pipeline"] = hook["switch_pipeline"]
        elif hook["type"] == "YOLOXModeSwitchHook":
            outer["skip_type_keys"] = mmdet.registry.HOOKS.get(hook["type"])().skip_type_keys
    inner |= {
        "data_root": str(root),
        "ann_file": "instances.json",
        "data_prefix": {"img": "images"},
    }
    inner["metainfo"] = {"classes": class_names()}
    inner["pipeline"][1]["poly2mask"] = False  # bitmaps would round the boxes to whole pixels
    if not re.search("Expand|IoU|pad_val", str(outer)):  # the others take less time in grey
        inner["pipeline"][0]["color_type"] = "grayscale"
    colours = "PhotoMetricDistortion", "YOLOXHSVRandomAug"
    outer["pipeline"] = [step for step in outer["pipeline"] if step["type"] not in colours]
    dataset = mmdet.registry.DATASETS.build(outer)
    steps = getattr(dataset.pipeline, "transforms", [])

    def through(count, image):
        results = dataset.get_data_info(image)
        for step in steps[:count]:
            # A sample that is discarded never gets into a cache. One without boxes is passed over.
            empty = {key: value[:0] for key, value in results.items() if key.startswith("gt_")}
            results = step(results) or results | empty
        return results

    for count, step in enumerate(steps):
        if fixed and hasattr(step, "results_cache"):  # the last of a cache is never drawn
            step.results_cache = _Cache(len(dataset) + 1, lambda k, n=count: through(n, k))
            step.max_cached_images = math.inf

    def sample(image):
        with patch("cv2.resize", _blank):
            packed = dataset.prepare_data(image) if fixed and steps else dataset[image]
        if packed is None:
            return None
        found = packed["data_samples"].gt_instances
        return list(packed["inputs"].shape[:-3:-1]), _rows(found.labels, found.bboxes.tensor)

    return Loader(recipe, len(dataset), sample)

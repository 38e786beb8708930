"""Ultralytics trains on an export, and each loader gives the source's labels back."""

import os
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from torchvision.datasets import CocoDetection, ImageFolder, VOCDetection
from torchvision.datasets import wrap_dataset_for_transforms_v2 as with_tensors

import anchorscope
from tests.coco_samples import add_keypoints
from tests.samples import CocoFolder, rectangle, write_mnist

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def pets(tmp_path):
    """With a box past the edge, a mask of two parts, an RLE, and a name that YAML would misread."""
    coco = CocoFolder(tmp_path / "pets")
    coco.document["categories"][2]["name"] = "no"
    coco.document["annotations"].append(rectangle(32, 3, 9, 180, 140, 60, 60))
    coco.annotation(12)["segmentation"] = [[60, 30, 90, 30, 60, 140], [170, 30, 170, 140, 120, 140]]
    runs = [50 * 160 + 10, *[140, 20] * 29, 140, 120 * 160 + 10]
    coco.annotation(31)["segmentation"] = {"size": [160, 200], "counts": runs}
    add_keypoints(coco)
    for shade, file in enumerate(coco.images.iterdir()):  # so that they are no copies
        Image.new("L", (200, 160), 60 * shade).save(file)
    return coco.open()


@pytest.fixture
def ultralytics(monkeypatch):
    module = pytest.importorskip("ultralytics")
    monkeypatch.setattr("ultralytics.data.utils.check_font", lambda *_: None)
    return module


def test_ultralytics_trains_an_epoch_on_an_export_that_was_moved(pets, ultralytics, tmp_path):
    [out] = anchorscope.export(pets, tmp_path / "out", format="yolo", task="detect", val=0.25)
    moved = shutil.move(out, tmp_path / "else where")
    model = ultralytics.YOLO("yolo11n.yaml")
    quick = {"epochs": 1, "imgsz": 64, "workers": 0, "plots": False, "amp": False, "device": "cpu"}
    model.train(data=f"{moved}/data.yaml", project=tmp_path / "runs", **quick)
    loaders = model.trainer.train_loader, model.trainer.test_loader
    assert sum(len(each["cls"]) for own in loaders for each in own.dataset.labels) == 6
    assert model.names == {0: "cat", 1: "dog", 2: "no"}
    assert np.isfinite(float(model.trainer.loss))


@pytest.mark.parametrize(("task", "count"), [("detect", 6), ("segment", 6), ("pose", 2)])
def test_ultralytics_loads_the_boxes_of_each_task(pets, ultralytics, tmp_path, task, count):
    from ultralytics.data import YOLODataset
    from ultralytics.data.utils import check_det_dataset

    [out] = anchorscope.export(pets, tmp_path / "out", format="yolo", task=task)
    settings = check_det_dataset(out / "data.yaml")
    loaded = YOLODataset(settings["val"], data=settings, task=task, imgsz=64, augment=False)
    boxes = np.vstack([each["bboxes"] for each in loaded.labels]) * (200, 160, 200, 160)
    wanted = [[20, 30, 20, 20], [70, 60, 120, 100], [115, 85, 110, 110], [160, 25, 40, 10]]
    wanted += [[65, 80, 30, 140], [190, 150, 20, 20]]
    assert sorted(boxes.round(2).tolist()) == sorted(wanted[:count])
    sample = loaded[0]
    assert task == "detect" or sample["masks" if task == "segment" else "keypoints"].any()


def test_pycocotools_and_torchvision_load_coco_and_voc(pets, tmp_path):
    [voc] = anchorscope.export(pets, tmp_path / "VOCdevkit/VOC2012", format="voc")
    _, target = with_tensors(VOCDetection(tmp_path, image_set="val"))[0]
    assert target["boxes"].tolist() == [[11, 21, 30, 40], [61, 31, 170, 140]]

    [out] = anchorscope.export(anchorscope.open(voc), tmp_path / "out", format="coco")
    loaded = CocoDetection(out / "val", out / "annotations/instances_val.json")
    image, target = with_tensors(loaded)[0]
    assert (image.size, len(loaded), len(loaded.coco.anns)) == ((200, 160), 4, 7)
    assert target["boxes"].tolist() == [[10, 20, 30, 40], [60, 30, 170, 140]]


def test_classifiers_load_class_folders(ultralytics, tmp_path):
    from ultralytics.cfg import get_cfg
    from ultralytics.data import ClassificationDataset
    from ultralytics.data.utils import check_cls_dataset

    write_mnist(tmp_path / "digits", prefix="train-", count=40)
    data = anchorscope.open(tmp_path / "digits")
    [out] = anchorscope.export(data, tmp_path / "out", format="folders", val=0.25)
    train, val = (ImageFolder(out / split) for split in ("train", "val"))
    labels = Counter(train.classes[number] for number in train.targets + val.targets)
    assert (train.classes, labels) == (val.classes, Counter(data.items["category"].to_pylist()))
    settings = check_cls_dataset(out)
    assert len(ClassificationDataset(settings["val"], get_cfg())) == len(val)

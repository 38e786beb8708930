"""The YOLO11 recipe against the installed Ultralytics: its loader and its assigner's candidates."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch

import anchorscope
from conformance.yolo_labels import write_awkward_labels

os.environ["YOLO_OFFLINE"] = "true"
config, loaders, tasks, tal = (
    pytest.importorskip(f"ultralytics.{name}") for name in ("cfg", "data", "nn.tasks", "utils.tal")
)
pytestmark = pytest.mark.filterwarnings("ignore")

MODELS = {
    "yolo11n.yaml": [8, 16, 32],
    "yolov8n-p2.yaml": [4, 8, 16, 32],
    "yolov8n-p6.yaml": [8, 16, 32, 64],
}


def load(root, poses=False, task="detect"):
    """Return Ultralytics' samples without augmentation, by the stems of their images."""
    declared = {"names": {0: "cat", 1: "dog"}, "channels": 3}
    declared |= {"kpt_shape": [2, 3]} if poses else {}
    dataset = loaders.YOLODataset(str(root / "images/val"), data=declared, task=task, augment=False)
    # As in training, the long side becomes 640 and the image is then padded to a square.
    return {Path(file).stem: dataset[row] for row, file in enumerate(dataset.im_files)}


def candidates(loss, sample):
    """Return a sample's boxes in input pixels, and the number of candidates of each."""
    labels = torch.hstack([sample["batch_idx"][:, None], sample["cls"], sample["bboxes"]])
    boxes = loss.preprocess(labels, 1, torch.full((4,), 640.0))[..., 1:]
    maps = [torch.empty(1, 1, 640 // int(each), 640 // int(each)) for each in loss.stride]
    points, strides = tal.make_anchors(maps, loss.stride)
    real = boxes.sum(2, keepdim=True) > 0
    inside = loss.assigner.select_candidates_in_gts(points * strides, boxes, real)
    return boxes[0].numpy(), inside[0].sum(1).tolist()


@pytest.mark.parametrize("poses", [False, True])
@pytest.mark.parametrize("model", MODELS)
def test_the_same_images_boxes_and_candidates(tmp_path, model, poses):
    root = write_awkward_labels(tmp_path, np.random.default_rng(len(model)), 300, poses)
    data = anchorscope.open(root)
    recipe = anchorscope.recipe(
        "ultralytics-yolo11",
        {"levels.strides": MODELS[model], "shapes.sizes": [[each] for each in MODELS[model]]},
    )
    network = tasks.DetectionModel(model, nc=2, verbose=False)
    network.args = config.get_cfg()
    loss, samples = network.init_criterion(), load(root, poses)
    audited = {row["id"]: row for row in anchorscope.audit(data, recipe).to_pylist()}
    assert 100 < len(samples) < 250

    for item in data.items["id"].to_pylist():
        ours, sample = anchorscope.assign(data, item, recipe), samples.get(item.split("/")[1])
        loaded = ours.assignment.loaded
        assert bool(loaded.skipped) == (sample is None), item
        positives = [audited[each]["positives"] for each in ours.object_ids]
        if sample is None or not len(sample["cls"]):
            assert set(ours.verdicts.values()) <= {"dropped"}
            assert not any(positives)
            continue
        assert positives == ours.assignment.positive_counts.tolist()
        boxes, counts = candidates(loss, sample)
        # Its order changes where it removes duplicates. It also trains on lines that it misreads.
        for number in loaded.kept:
            errors = np.abs(boxes - loaded.boxes[number]).max(axis=1)
            assert errors.min() < 1e-3, item
            assert counts[errors.argmin()] == positives[number], item
        misread = sum("polygon" in str(reason) for reason in loaded.reasons)
        unread = len(data.findings.filter(data.findings["item"].to_numpy() == item))
        assert len(loaded.kept) <= len(boxes) <= len(loaded.kept) + misread + unread, item


@pytest.mark.parametrize("poses", [False, True])
def test_check_names_the_images_that_it_skips(tmp_path, poses):
    root = write_awkward_labels(tmp_path, np.random.default_rng(7), 600, poses)
    findings = anchorscope.check(anchorscope.open(root), each_subject=True).to_pylist()
    codes = ("skipped-by-ultralytics", "corrupt-image")
    named = {each["item"].split("/")[1] for each in findings if each["code"] in codes}
    kept = set(load(root, poses))
    if poses:
        kept &= set(load(root, poses, "pose"))
    assert named == set(map(str, range(600))) - kept

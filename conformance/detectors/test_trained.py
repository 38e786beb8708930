"""Real models end to end, from the image files to the pairs and the mAP."""

import json
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from ultralytics import YOLO
from ultralytics.cfg import get_cfg
from ultralytics.data import YOLODataset
from ultralytics.data.utils import check_det_dataset
from ultralytics.utils.loss import v8DetectionLoss

import anchorscope
from anchorscope.models.kernels import resized_as_opencv
from conformance.detectors.building import IMGSZ, exported_detr, scenes_as_yolo, trained_yolo

ROOT = Path(__file__).parents[2]
COCO = ROOT.parent / "shared" / "data" / "coco-mini"

pytestmark = pytest.mark.filterwarnings("ignore")


def test_resizing_is_opencvs_to_the_bit():
    rng = np.random.default_rng(0)
    for old, new in [*rng.integers(1, 200, (300, 2, 2)), ((100, 60), (50, 30))]:
        image = rng.integers(0, 256, (*old[::-1], 3), np.uint8)
        expected = cv2.resize(image, tuple(map(int, new)), interpolation=cv2.INTER_LINEAR)
        np.testing.assert_array_equal(resized_as_opencv(image, *new), expected)


def test_the_pairs_are_those_of_ultralytics_loss(models):
    """Each side reads the files, and runs its own model: the checkpoint, and its export."""
    data = anchorscope.open(scenes_as_yolo(models), model=trained_yolo(models))
    network = YOLO(models / "best.pt").model.float().eval()
    network.args = get_cfg()
    loss, config = v8DetectionLoss(network), check_det_dataset(scenes_as_yolo(models))
    item_ids = {Path(own["file_name"]).name: own["id"] for own in data.items.to_pylist()}
    audit, pairs = {own["id"]: own for own in anchorscope.audit(data).to_pylist()}, 0
    for split in ("train", "val"):
        for sample in YOLODataset(config[split], imgsz=IMGSZ, augment=False, data=config):
            batch = YOLODataset.collate_fn([sample])
            with torch.no_grad():
                raw = network(batch["img"] / 255)[1]
                (positive, _, boxes, *_), *_ = loss.get_assigned_targets_and_loss(raw, batch)
            result = anchorscope.assign(data, item_ids[Path(sample["im_file"]).name])
            assignment, anchors = result.assignment, positive[0].nonzero()[:, 0]
            assert assignment.match.anchors.tolist() == anchors.tolist()
            # Its loader reorders some images' objects, so they are told by their boxes.
            owned = assignment.loaded.boxes[assignment.owners]
            np.testing.assert_allclose(owned, boxes[0, anchors], atol=1e-3)
            counts = [audit[own]["positives"] for own in result.object_ids]
            assert counts == assignment.positive_counts.tolist()
            pairs += len(anchors)
    print(f"{pairs} pairs")
    assert pairs > 3000


@pytest.mark.parametrize("split", ["train", "val"])
def test_the_map_is_that_of_ultralytics_validator(models, split, tmp_path):
    path, config = trained_yolo(models), scenes_as_yolo(models)
    options = {"data": config, "split": split, "imgsz": IMGSZ, "rect": False, "plots": False}
    theirs = YOLO(models / "best.pt").val(**options, project=tmp_path, name="val", save_json=True)
    ours = anchorscope.evaluate(anchorscope.open(config, model=path).where(f"split={split}"))
    its_file = anchorscope.open(config, predictions=tmp_path / "val" / "predictions.json")
    of_its_file = anchorscope.evaluate(its_file.where(f"split={split}")).map
    print(
        f"{split}: ours {ours.map:.4f}, its results {of_its_file:.4f}, its own {theirs.box.map:.4f}"
    )
    assert ours.map > 0.1
    assert ours.map == pytest.approx(of_its_file, abs=0.001)
    assert ours.map == pytest.approx(theirs.box.map, abs=0.005)


@pytest.mark.parametrize("options", [{"dynamic": True}, {"batch": 2}, {"nms": True, "conf": 0.25}])
def test_other_exports_of_it_find_the_same(models, tmp_path, options):
    plain = anchorscope.open(scenes_as_yolo(models), model=trained_yolo(models))
    checkpoint = shutil.copy(models / "best.pt", tmp_path)
    path = YOLO(checkpoint).export(format="onnx", imgsz=IMGSZ, **options)
    other = anchorscope.open(scenes_as_yolo(models), model=path)
    found = [anchorscope.evaluate(own.where("split=val&score=0.5")) for own in (plain, other)]
    assert found[0].true_positives == found[1].true_positives > 10
    larger = anchorscope.recipe("ultralytics-yolo11", {"resize.short": 320, "resize.long": 320})
    item = other.items["id"][0].as_py()
    assert anchorscope.assign(other, item).candidates_only == ("nms" in options)
    assert anchorscope.assign(other, item, larger).candidates_only != ("dynamic" in options)


def test_the_manuals_function_gives_what_the_export_does(models, monkeypatch):
    monkeypatch.chdir(models)
    text = (ROOT / "docs" / "models.md").read_text()
    [example] = (own for own in re.findall(r"```python\n(.*?)```", text, re.S) if "torch" in own)
    exported = anchorscope.open(scenes_as_yolo(models), model=trained_yolo(models))
    names = {"anchorscope": anchorscope}
    exec(example.replace("path/to/data", "scenes-yolo").replace("640", str(IMGSZ)), names)
    audits = (anchorscope.audit(own.where("split=val")) for own in (names["data"], exported))
    assert next(audits)["positives"] == next(audits)["positives"]


@pytest.mark.skipif(not COCO.is_dir(), reason="the public datasets are not in ../shared/data")
def test_detr_gives_the_map_of_its_recorded_results(models):
    pytest.importorskip("transformers")
    file = COCO / "results" / "detr_val2017_bbox.json"
    theirs = anchorscope.evaluate(anchorscope.open(COCO, predictions=file)).map
    data = anchorscope.open(COCO, model=exported_detr(models)).where("split=val")
    # The file leaves out the scores under 0.05.
    cut = [
        {"image_id": int(own["item_id"]), "category_name": own["category"]}
        | {"bbox": own["bbox"], "score": own["score"]}
        for own in anchorscope.outcomes(data.where("score=0.05")).to_pylist()
    ]
    ours, whole = (
        anchorscope.evaluate(anchorscope.open(COCO, predictions=cut)).map,
        anchorscope.evaluate(data).map,
    )
    print(f"theirs {theirs:.4f}, ours {ours:.4f}, with all scores {whole:.4f}; {len(cut)} boxes")
    assert len(cut) == pytest.approx(len(json.loads(file.read_text())), rel=0.01)
    assert ours == pytest.approx(theirs, abs=0.005)
    assert whole == pytest.approx(theirs, abs=0.005)

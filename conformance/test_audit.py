"""The audit against the installed torchvision, on every image of real COCO annotations."""

from pathlib import Path

import numpy as np
import pytest
from torchvision.ops import box_iou

import anchorscope
from conformance import reference
from conformance.cases import PRESETS, build_model

BOXES = Path(__file__).parents[2] / "shared" / "data" / "coco-boxes"


@pytest.mark.skipif(not BOXES.is_dir(), reason="../shared/data is not beside this clone")
@pytest.mark.parametrize("name", PRESETS)
def test_positives_and_best_ious_equal_torchvisions(name):
    data, recipe = anchorscope.open(BOXES).where("crowd=false"), anchorscope.recipe(name)
    model, audited = build_model(recipe), anchorscope.audit(data, recipe)
    owners = np.array(data.objects["item_id"])
    for item in data.items.to_pylist():
        own, size_wh = owners == item["id"], (item["width"], item["height"])
        boxes = np.array(data.objects["bbox"].filter(own).to_pylist(), np.float32)
        boxes[:, 2:] += boxes[:, :2]
        inputs = reference.prepare(model, size_wh, boxes.clip(0, np.float32(size_wh * 2)))
        anchors, marks = reference.assign(model, inputs)

        ours = audited.filter(own).to_pydict()
        assert ours["positives"] == np.bincount(marks[marks >= 0], minlength=len(boxes)).tolist()
        if "fcos" not in name:
            assert ours["best_iou"] == box_iou(inputs.boxes_xyxy, anchors).amax(dim=1).tolist()

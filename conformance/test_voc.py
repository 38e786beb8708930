"""The boxes that a torchvision recipe takes from VOC's XML, against `VOCDetection`'s."""

import numpy as np
from torchvision.datasets import VOCDetection, wrap_dataset_for_transforms_v2

import anchorscope
from conformance import reference
from conformance.cases import build_model
from tests.formats.sidecar_samples import write


def test_the_same_boxes_in_the_input(tmp_path):
    boxes = [(0, 1, 200, 100), (1, 0, 31, 17), (45, 12, 46, 80), (120, 60, 210, 104)]
    objects = "".join(
        f"<object><name>cat</name><difficult>{number % 2}</difficult><bndbox><xmin>{x1}</xmin>"
        f"<ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for number, (x1, y1, x2, y2) in enumerate(boxes)
    )
    size = "<size><width>200</width><height>100</height></size>"
    files = {
        "Annotations/a.xml": f"<annotation>{size}{objects}</annotation>",
        "JPEGImages/a.jpg": None,
        "ImageSets/Main/train.txt": "a\n",
    }
    data, recipe = (
        anchorscope.open(write(tmp_path / "VOCdevkit/VOC2012", files)),
        anchorscope.recipe(),
    )
    _, target = wrap_dataset_for_transforms_v2(VOCDetection(tmp_path))[0]
    inputs = reference.prepare(build_model(recipe), (200, 100), target["boxes"].float().numpy())
    ours = anchorscope.assign(data, "a", recipe).assignment
    np.testing.assert_array_equal(ours.inputs.boxes_xyxy, inputs.boxes_xyxy)

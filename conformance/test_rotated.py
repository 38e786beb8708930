"""Rotated boxes against Ultralytics' OBB loader and assigner, and their IoU against OpenCV."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import anchorscope
from anchorscope.geometry.rotated import from_xywhr, rotated_iou

os.environ["YOLO_OFFLINE"] = "true"
cv2 = pytest.importorskip("cv2")
config, loaders, tasks, tal = (
    pytest.importorskip(f"ultralytics.{name}") for name in ("cfg", "data", "nn.tasks", "utils.tal")
)
pytestmark = pytest.mark.filterwarnings("ignore")


def random_boxes(random, count, side):
    centres = random.uniform(0.25, 0.75, (count, 2)) * side
    sides = np.exp(random.uniform(0, np.log(side / 3), (count, 2)))
    return from_xywhr(np.column_stack([centres, sides, random.uniform(-4, 4, count)]))


def test_iou_agrees_with_opencv():
    boxes = random_boxes(np.random.default_rng(0), 200, 100).astype(np.float32)
    areas = np.array([cv2.contourArea(box) for box in boxes])
    shared = np.array(
        [[cv2.intersectConvexConvex(a, b)[0] for b in boxes[100:]] for a in boxes[:100]]
    )
    expected = shared / (areas[:100, None] + areas[100:] - shared)

    assert (expected > 0).sum() > 500
    ours = rotated_iou(boxes[:100, None].astype(float), boxes[100:].astype(float))
    np.testing.assert_allclose(ours, expected, atol=1e-4)


def write_labels(root, random):
    """Rectangles from a pixel up. One in five has its corners moved, as DOTA's are."""
    for folder in "images/val", "labels/val":
        (root / folder).mkdir(parents=True)
    (root / "data.yaml").write_text("val: images/val\nnames: [ship]\n")
    for number in range(60):
        size_wh = random.integers(300, 1600, 2)
        Image.new("RGB", tuple(size_wh)).save(root / f"images/val/{number}.jpg")
        corners = random_boxes(random, 20, size_wh.min())
        corners[:4] += random.uniform(-0.4, 0.4, (4, 4, 2))
        lines = ("0 " + " ".join(f"{v:.6f}" for v in (own / size_wh).ravel()) for own in corners)
        (root / f"labels/val/{number}.txt").write_text("\n".join(lines))


def load(root):
    """Return Ultralytics' samples without augmentation, by the stems of their images."""
    declared = {"names": {0: "ship"}, "channels": 3}
    folder = str(root / "images/val")
    dataset = loaders.YOLODataset(folder, data=declared, task="obb", imgsz=1024, augment=False)
    return {Path(file).stem: dataset[row] for row, file in enumerate(dataset.im_files)}


def gap_to_side(assignment, place, anchor):
    inputs, assigner = assignment.inputs, assignment.recipe.matching
    outline = from_xywhr(assigner.tested(inputs.boxes_xyxy, inputs.corners, inputs.grid.strides))
    point = inputs.grid.points[:, anchor].tolist()
    return abs(cv2.pointPolygonTest(outline[place].astype(np.float32), point, measureDist=True))


def test_the_same_boxes_and_candidates(tmp_path):
    write_labels(tmp_path, np.random.default_rng(1))
    data = anchorscope.open(tmp_path)
    network = tasks.OBBModel("yolo11n-obb.yaml", nc=1, verbose=False)
    network.args = config.get_cfg()
    loss, samples, seen = network.init_criterion(), load(tmp_path), []
    select = loss.assigner.select_candidates_in_gts
    loss.assigner.select_candidates_in_gts = lambda *given: seen.append(select(*given)) or seen[-1]
    with torch.no_grad():
        outputs = network(torch.zeros(1, 3, 1024, 1024))
    audited = {row["id"]: row["positives"] for row in anchorscope.audit(data).to_pylist()}
    differing, pairs, dropped, gaps = 0, 0, 0, []

    for item in data.items["id"].to_pylist():
        ours = anchorscope.assign(data, item, "ultralytics-yolo11-obb")
        loss(outputs, samples[item.split("/")[1]])
        theirs, match = seen[-1][0].bool().numpy(), ours.assignment.match
        assert len(theirs) == len(ours.assignment.kept), item
        inside = np.zeros_like(theirs)
        inside[match.objects, match.anchors] = True
        for place, anchor in np.argwhere(inside != theirs):
            if ours.assignment.kept[place] >= 4:  # a true rectangle
                gaps.append(gap_to_side(ours.assignment, place, anchor))
        differing, pairs = differing + (inside != theirs).sum(), pairs + theirs.sum()
        dropped += 20 - len(theirs)
        assert [audited[own] for own in ours.object_ids] == ours.assignment.positive_counts.tolist()

    print(f"{differing} of {pairs} candidates differ; {dropped} boxes are dropped")
    print(f"In rectangles, they are this many pixels from a side: {gaps}")
    assert dropped > 50
    assert max(gaps, default=0) < 0.002
    # Around moved corners, two rectangles can tie for the least area, and rounding then chooses.
    assert differing <= pairs / 1000


def test_ultralytics_loads_an_export(tmp_path):
    write_labels(tmp_path / "source", np.random.default_rng(2))
    data = anchorscope.open(tmp_path / "source")
    anchorscope.export(data, tmp_path / "out", format="yolo")

    before, after = load(tmp_path / "source"), load(tmp_path / "out")
    assert before.keys() == after.keys()
    for stem, sample in before.items():
        np.testing.assert_allclose(after[stem]["bboxes"][:, :4], sample["bboxes"][:, :4], atol=1e-3)

"""Our work for an image beside YOLO11n's inference, and our task-aligned assigner beside its own.

The model is the one that `conformance/detectors` trains on the demo, exported at 640 px. Our work
is all else in the pass: decoding the JPEG, the letterbox, NMS, the assignment and the cache. Both
are in processor time, so that neither gains from the other's threads.

The assigners get the same outputs for 300 objects, turn about on one thread, and their pairs must
agree.

    python -m benchmarks.models FOLDER_OF_MODELS
"""

import os
import shutil
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

import anchorscope
from anchorscope.anchors.assignment import assign_image
from anchorscope.anchors.ground_truth import GroundTruth
from anchorscope.anchors.outputs import ModelOutputs
from anchorscope.models.onnx_files import OnnxFile
from conformance.detectors.building import scenes_as_yolo, trained_yolo

from .targets import at_least, at_most

SIDE, OBJECTS, CLASSES, STRIDES, ROUNDS = 640, 300, 80, [8, 16, 32], 5


def share_of_inference(folder: Path) -> float:
    from ultralytics import YOLO

    if not (path := folder / f"best-{SIDE}.onnx").exists():
        checkpoint = shutil.copy(trained_yolo(folder).with_suffix(".pt"), path.with_suffix(".pt"))
        YOLO(checkpoint).export(format="onnx", imgsz=SIDE)
    model, config = anchorscope.model(path), scenes_as_yolo(folder)
    inputs, real_run = [], OnnxFile.run

    def recorded(file: OnnxFile, arrays: Any, is_trial: bool) -> Any:
        inputs.append(arrays)
        outputs.append(real_run(file, arrays))
        return outputs[-1]

    def timed_pass(run: Any) -> float:
        with TemporaryDirectory() as home, patch.dict(os.environ, ANCHORSCOPE_HOME=home):
            data = anchorscope.open(config, model=model)
            with patch.object(OnnxFile, "run", run):
                start = time.process_time()
                anchorscope.audit(data)
                return time.process_time() - start

    outputs: list[Any] = []
    timed_pass(recorded)
    assert model.file
    ours, theirs = [], []
    for _ in range(ROUNDS):
        replayed = iter(outputs)
        ours.append(timed_pass(lambda *_, replayed=replayed: next(replayed)) / len(inputs))
        start = time.process_time()
        for arrays in inputs[:20]:
            model.file.run(arrays)
        theirs.append((time.process_time() - start) / 20)
    print(f"an image: ours {1000 * median(ours):.1f} ms, inference {1000 * median(theirs):.1f} ms")
    return float(median(np.divide(ours, theirs)))


def speed_of_assignment() -> float:
    from ultralytics.utils.tal import TaskAlignedAssigner, make_anchors

    rng, recipe = np.random.default_rng(0), anchorscope.recipe("ultralytics-yolo11")
    sides = np.exp(rng.uniform(np.log(6), np.log(200), (OBJECTS, 1))) * rng.uniform(
        0.6, 1.4, (OBJECTS, 2)
    )
    xywh = np.hstack([rng.uniform(0, SIDE - sides), sides])
    classes, none = rng.integers(0, CLASSES, OBJECTS), np.zeros(OBJECTS, np.bool_)
    gt = GroundTruth((SIDE, SIDE), xywh, sides.prod(axis=1), none, none, classes)
    maps = [torch.zeros(1, 1, SIDE // stride, SIDE // stride) for stride in STRIDES]
    cells, strides = make_anchors(maps, torch.tensor(STRIDES))
    points = cells * strides
    reach = strides * torch.tensor(rng.uniform(0.5, 4, (len(points), 4)), dtype=torch.float32)
    predicted = torch.cat([points - reach[:, :2], points + reach[:, 2:]], 1)
    scores = torch.tensor(rng.uniform(0.01, 1, (len(points), CLASSES)), dtype=torch.float32)
    outputs = ModelOutputs(predicted.numpy(), scores.numpy(), np.arange(CLASSES))
    boxes = torch.tensor(assign_image(gt, recipe).inputs.boxes_xyxy)
    assigner = TaskAlignedAssigner(10, CLASSES, 0.5, 6.0, STRIDES)
    given = torch.tensor(classes)[None, :, None], boxes[None], torch.ones(1, OBJECTS, 1)

    torch.set_num_threads(1)
    ours, theirs = [], []
    for _ in range(10 * ROUNDS):
        start = time.process_time()
        *_, positive, owners = assigner(scores[None], predicted[None], points, *given)
        theirs.append(time.process_time() - start)
        inputs = assign_image(gt, recipe, outputs).inputs
        start = time.process_time()
        match = recipe.matching.match(inputs)
        ours.append(time.process_time() - start)
        assert match.anchors.tolist() == positive[0].nonzero()[:, 0].tolist()
        assert match.objects.tolist() == owners[0, match.anchors].tolist()
    print(
        f"{OBJECTS} objects: ours {1000 * median(ours):.1f} ms, Ultralytics "
        f"{1000 * median(theirs):.1f} ms"
    )
    return median(theirs) / median(ours)


def main(folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    cheap = at_most("our work over the inference", share_of_inference(folder), 0.1)
    return at_least("Ultralytics' assigner over ours", speed_of_assignment(), 10) and cheap


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]).resolve()))

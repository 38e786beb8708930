"""Importing a run that Ultralytics' trainer wrote, and giving snippets to its command line."""

import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import yaml

import anchorscope
from anchorscope.anchors.frameworks import export_snippet, import_config
from anchorscope.anchors.recipes import differences
from tests.anchors.augmentation.scenes import write_scenes

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
config, tasks, detect = (
    pytest.importorskip(f"ultralytics.{name}") for name in ("cfg", "nn.tasks", "models.yolo.detect")
)
pytestmark = pytest.mark.filterwarnings("ignore")

EDITS = {
    "mosaic": 0.7,
    "mixup": 0.15,
    "cutmix": 0.05,
    "copy_paste": 0.3,
    "copy_paste_mode": "mixup",
    "degrees": 10,
    "translate": 0.2,
    "scale": [0.4, 1.25],
    "shear": 2.5,
    "perspective": 0.00005,
    "fliplr": 0,
    "flipud": 0.5,
    "multi_scale": 0.25,
    "close_mosaic": 0,
    "batch": 24,
    "epochs": 1,
}


def yolo11(side=640, strides=(8, 16, 32), **augmentation):
    changes = {f"augmentation.{key}": value for key, value in augmentation.items()}
    changes |= {"levels.strides": strides, "shapes.sizes": [[each] for each in strides]}
    changes |= {"resize.short": side, "resize.long": side}
    return anchorscope.recipe("ultralytics-yolo11", changes)


def assert_same(recipe, expected):
    assert {key for key in differences(recipe, expected) if not key.startswith("about.")} == set()


@pytest.mark.parametrize(("model", "edits"), [("yolo11n.yaml", {}), ("yolov8n-p2.yaml", EDITS)])
def test_a_run_of_the_trainer_is_imported(tmp_path, monkeypatch, model, edits):
    monkeypatch.setattr("ultralytics.data.utils.check_font", lambda _: None)  # it would download
    data, edits = write_scenes(tmp_path / "data", "yolo") / "data.yaml", edits | {"epochs": 1}
    options = {"model": model, "data": str(data), "project": str(tmp_path / "runs"), "imgsz": 60}
    quick = {"device": "cpu", "workers": 0, "amp": False, "plots": False, "val": False}
    trainer = detect.DetectionTrainer(overrides=options | quick | edits)
    trainer.train()

    strides = trainer.model.stride.int().tolist()
    expected = yolo11(trainer.train_loader.dataset.imgsz, strides, **edits)
    for path in (trainer.save_dir, trainer.save_dir / "args.yaml"):
        assert_same(anchorscope.recipe(path), expected)
    assert import_config(path.read_text(), path.name, path.parent).unhonoured == []


@pytest.mark.parametrize(
    "recipe",
    [
        yolo11(),
        yolo11(960, **EDITS),
        yolo11(rect=True, scale=0.9, mosaic=0),
        yolo11(strides=[4, 8, 16, 32]),
        yolo11(1280, strides=[8, 16, 32, 64]),
        yolo11(strides=[4, 8, 16]),
    ],
)
def test_a_snippet_is_accepted_and_reads_back_as_the_recipe(tmp_path, monkeypatch, recipe):
    snippet = export_snippet(recipe)
    assert snippet.unhonoured == []
    # A shell runs it, with a `yolo` that only notes its arguments.
    script = f"set -e; yolo() {{ printf '%s\\0' yolo \"$@\" > arguments; }}\n{snippet.text}"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(config, "ARGV", Path("arguments").read_text().split("\0")[:-1])
    monkeypatch.setattr("ultralytics.YOLO", model := MagicMock())  # it would download weights
    model.return_value.task = "detect"
    config.entrypoint()
    arguments = config.get_cfg(overrides=model.return_value.train.call_args.kwargs)

    network = tasks.DetectionModel(arguments.model.replace(".pt", ".yaml"), nc=2, verbose=False)
    assert network.stride.tolist() == list(recipe.levels.strides)
    saved = yaml.safe_dump(json.loads(json.dumps(vars(arguments))))
    assert_same(import_config(saved, "args.yaml", tmp_path).recipe, recipe)

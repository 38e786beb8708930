"""Real detectors as ONNX files: a YOLO11n that is trained on the demo, and the published DETR.

`python -m conformance.detectors.building FOLDER` writes them. What is there already is kept.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import torch

from anchorscope.formats.demo.coco import write_scenes

os.environ.setdefault("YOLO_OFFLINE", "true")

IMGSZ, EPOCHS, EARLY_EPOCH = 256, 100, 30
DETR = "facebook/detr-resnet-50"


def scenes_as_yolo(folder):
    """Write the demo's scenes in Ultralytics' layout, and return their `data.yaml`."""
    scenes, root = folder / "demo-scenes", folder / "scenes-yolo"
    if (root / "data.yaml").exists():
        return root / "data.yaml"
    scenes.mkdir(parents=True)
    write_scenes(scenes)
    for split in ("train", "val"):
        coco = json.loads(next(scenes.glob(f"annotations/instances*{split}*.json")).read_text())
        classes = {each["id"]: number for number, each in enumerate(coco["categories"])}
        shutil.copytree(scenes / split, root / "images" / split)
        (root / "labels" / split).mkdir(parents=True)
        for image in coco["images"]:
            lines, width, height = [], image["width"], image["height"]
            for each in coco["annotations"]:
                x, y, w, h = each["bbox"]
                if each["image_id"] == image["id"] and not each["iscrowd"] and min(w, h) > 0:
                    box = (x + w / 2) / width, (y + h / 2) / height, w / width, h / height
                    lines.append(f"{classes[each['category_id']]} {' '.join(map(str, box))}\n")
            label = Path(image["file_name"]).with_suffix(".txt").name
            (root / "labels" / split / label).write_text("".join(lines))
    names = json.dumps([each["name"] for each in coco["categories"]])
    (root / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: {names}\n")
    return root / "data.yaml"


def trained_yolo(folder):
    """Train from scratch. Return `best.onnx`, beside which lie `early.onnx` and both `.pt`."""
    from ultralytics import YOLO

    if not (folder / "best.onnx").exists():
        YOLO("yolo11n.yaml").train(
            data=scenes_as_yolo(folder),
            project=folder,
            name="run",
            exist_ok=True,
            imgsz=IMGSZ,
            epochs=EPOCHS,
            save_period=EARLY_EPOCH,
            batch=8,
            nbs=8,
            optimizer="AdamW",
            lr0=0.003,
            mosaic=0,
            scale=0.2,
            cache="ram",
            workers=0,
            device="cpu",
            amp=False,
            val=False,
            plots=False,
        )
        for name, weights in (("early", f"epoch{EARLY_EPOCH}"), ("best", "last")):
            shutil.copy(folder / "run" / "weights" / f"{weights}.pt", folder / f"{name}.pt")
            YOLO(folder / f"{name}.pt").export(format="onnx", imgsz=IMGSZ)
    return folder / "best.onnx"


def exported_detr(folder):
    """Export as optimum does: its names, free sizes, and the two JSON files beside the model."""
    from transformers import AutoImageProcessor, DetrForObjectDetection

    path = folder / "detr" / "model.onnx"
    if not path.exists():
        model = DetrForObjectDetection.from_pretrained(DETR, attn_implementation="eager").eval()
        model.config.save_pretrained(path.parent)
        AutoImageProcessor.from_pretrained(DETR).save_pretrained(path.parent)

        class Outputs(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.model = model

            def forward(self, pixel_values):
                outputs = self.model(pixel_values)
                return outputs.logits, outputs.pred_boxes

        torch.onnx.export(
            Outputs().eval(),
            (torch.rand(1, 3, 224, 256),),
            path,
            input_names=["pixel_values"],
            output_names=["logits", "pred_boxes"],
            dynamic_axes={"pixel_values": {0: "batch_size", 2: "height", 3: "width"}},
            dynamo=False,
        )
    return path


if __name__ == "__main__":
    print(exported_detr(Path(sys.argv[1]).resolve()), trained_yolo(Path(sys.argv[1]).resolve()))

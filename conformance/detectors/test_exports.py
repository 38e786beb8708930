"""The frameworks' own exporters, on untrained networks: what each file is taken for."""

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from ultralytics import RTDETR, YOLO

import anchorscope

pytestmark = pytest.mark.filterwarnings("ignore")

RGB = np.random.default_rng(0).integers(0, 256, (90, 150, 3), np.uint8)
LEVELS = (8, 16, 32)


def outputs_of(model):
    transform = model.transform(model.recipe, RGB.shape[1::-1])
    return model.run(model.layout.before.input_of(Image.fromarray(RGB), transform), 0)


@pytest.mark.parametrize(
    ("name", "options", "preset", "strides", "is_raw"),
    [
        ("yolov8n-p2", {}, "ultralytics-yolo11", (4, *LEVELS), True),
        ("yolo11n-seg", {}, "ultralytics-yolo11", LEVELS, True),
        ("yolo11n-pose", {}, "ultralytics-yolo11", LEVELS, True),
        ("yolo26n", {}, "ultralytics-yolo11", LEVELS, True),
        ("yolo26n", {"end2end": False}, "ultralytics-yolo11", LEVELS, True),
        ("yolo26n", {"nms": False}, "ultralytics-yolo26", LEVELS, False),
        ("yolo26n-seg", {"nms": False}, "ultralytics-yolo26", LEVELS, False),
        ("rtdetr-l", {}, "rt-detr", (32,), False),
    ],
)
def test_ultralytics(tmp_path, monkeypatch, name, options, preset, strides, is_raw):
    monkeypatch.chdir(tmp_path)
    network = (RTDETR if "detr" in name else YOLO)(f"{name}.yaml")
    path = network.export(format="onnx", imgsz=128, simplify=False, **options)
    model = anchorscope.model(path)
    assert (model.recipe.preset, model.recipe.levels.strides) == (preset, strides)
    assert (model.recipe.resize.long, model.layout.classes) == (128, len(network.model.names))
    assert (model.refusal(model.recipe) is None) == is_raw
    assert ("one-to-many" in " ".join(model.layout.notes)) == ("26" in name and is_raw)


@pytest.mark.parametrize("decoded", [False, True])
def test_yolox(tmp_path, decoded):
    parts = pytest.importorskip("yolox.models")
    from yolox.data.data_augment import preproc

    torch.manual_seed(0)
    network = parts.YOLOX(parts.YOLOPAFPN(0.33, 0.25), parts.YOLOXHead(3, 0.25))
    images = torch.tensor(preproc(cv2.cvtColor(RGB, cv2.COLOR_RGB2BGR), (128, 128))[0])[None]
    for layer in network.modules():  # so that the outputs depend on the image
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        network.backbone(images)
        [expected] = network.eval()(images).numpy()
    network.head.decode_in_inference = decoded
    torch.onnx.export(network, images, tmp_path / "yolox.onnx", dynamo=False)
    boxes, scores, _ = outputs_of(anchorscope.model(tmp_path / "yolox.onnx"))
    np.testing.assert_allclose((boxes[:, :2] + boxes[:, 2:]) / 2, expected[:, :2], atol=0.01)
    np.testing.assert_allclose(boxes[:, 2:] - boxes[:, :2], expected[:, 2:4], atol=0.01)
    np.testing.assert_allclose(scores, expected[:, 5:] * expected[:, 4:5], atol=1e-4)


@pytest.mark.parametrize(("kind", "model_type"), [("RTDetr", "rt_detr"), ("Detr", "detr")])
def test_the_preprocessing_of_transformers(tmp_path, kind, model_type):
    transformers = pytest.importorskip("transformers")
    from tests.models.graphs import graph, save

    processor = getattr(transformers, f"{kind}ImageProcessor")()
    processor.save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text(f'{{"model_type": "{model_type}"}}')
    outputs = {"logits": np.zeros((5, 3)), "pred_boxes": np.zeros((5, 4))}
    model = anchorscope.model(save(tmp_path / "m.onnx", graph(outputs, {"x": [1, 3, "H", "W"]})))
    image = Image.fromarray(RGB)
    ours = model.layout.before.input_of(image, model.transform(model.recipe, image.size))
    theirs = processor(image, return_tensors="pt").pixel_values.numpy()
    # It resizes with torchvision, which rounds a few pixels to the next level from Pillow's.
    np.testing.assert_allclose(ours, theirs, atol=1.01 / 255 / 0.224)
    assert np.isclose(ours, theirs, atol=1e-5).mean() > 0.99

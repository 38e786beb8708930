"""Tiny ONNX graphs in the layouts of real exporters, and a scene that is worked by hand."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from tests.samples import write_boxes

SIDE = 64
POINTS = 8 * 8 + 4 * 4 + 2 * 2
IMAGE = {"images": [1, 3, SIDE, SIDE]}
ULTRALYTICS = {"task": "detect", "names": {0: "dog", 1: "cat"}, "imgsz": [SIDE, SIDE], "stride": 32}
DOG, CAT = 0, 1  # the model's order, which is not the dataset's

SCENE = [
    ("cat", [8, 8, 16, 16]),  # 1: points 9 and 10 predict it exactly, so its target score is 1
    ("dog", [8, 8, 16, 16]),  # 2: picks the same two, and loses the tie to the earlier object
    ("dog", [40, 40, 16, 16]),  # 3: nothing that is predicted overlaps it
    ("cat", [8, 40, 16, 16]),  # 4: point 41 predicts 3×3 px of it
]
# Object 4's CIoU is 9 / 256, and Ultralytics adds 1e-9 to its alignment before it divides.
_ALIGNMENT = 0.5**0.5 * (9 / 256) ** 6
WEAK = 9 / 256 * _ALIGNMENT / (_ALIGNMENT + 1e-9)


def write_scene(folder, images=(SCENE,), size=(SIDE, SIDE)):
    write_boxes(folder, images, size)
    for number in range(1, len(images) + 1):
        Image.new("RGB", size, "white").save(folder / f"{number}.jpg")
    return folder


def graph(outputs, inputs=IMAGE, metadata=None, by_brightness=None):
    """Make a model whose outputs are constants, plus `by_brightness` times the input's mean."""
    nodes = [helper.make_node("ReduceMean", [next(iter(inputs))], ["mean"], keepdims=0)]
    weights = []
    for name, values in outputs.items():
        slope = (by_brightness or {}).get(name, 0)
        for key, own in ((f"{name}.base", np.asarray(values)[None]), (f"{name}.slope", slope)):
            weights.append(numpy_helper.from_array(np.asarray(own, np.float32), key))
        nodes.append(helper.make_node("Mul", ["mean", f"{name}.slope"], [f"{name}.part"]))
        nodes.append(helper.make_node("Add", [f"{name}.base", f"{name}.part"], [name]))
    ports = [
        helper.make_tensor_value_info(
            name, TensorProto.FLOAT if len(shape) == 4 else TensorProto.INT64, shape
        )
        for name, shape in inputs.items()
    ]
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    model = helper.make_model(
        helper.make_graph(nodes, "tiny", ports, results, weights),
        opset_imports=[helper.make_opsetid("", 13)],
        ir_version=8,
    )
    helper.set_model_props(model, {key: str(own) for key, own in (metadata or {}).items()})
    return model


def save(path, model):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def load(path):
    return onnx.load_model_from_string(path.read_bytes())


def scene_rows(later=False):
    """(A, 6): cx, cy, w, h and two scores. A `later` checkpoint has learnt objects 3 and 4."""
    rows = np.zeros((POINTS, 6))
    rows[:, :4] = -100, -100, 2, 2
    rows[9], rows[10] = (16, 16, 16, 16, 0.5, 0.9), (16, 16, 16, 16, 0.4, 0.8)
    rows[41] = 16, 48, 3, 3, 0, 0.5
    if later:
        rows[41, 2:4], rows[45] = 16, (48, 48, 16, 16, 0.7, 0)
    return rows


def yolo(path, rows=None, inputs=IMAGE, **metadata):
    """Write Ultralytics' layout. Its scores are those of `rows` on white, and 0 on black."""
    rows = scene_rows() if rows is None else rows
    is_score = np.arange(rows.shape[1]) >= 4
    boxes, scores = ({"output0": (rows * own).T} for own in (~is_score, is_score))
    return save(path, graph(boxes, inputs, ULTRALYTICS | metadata, scores))


def tiny_dinov2(folder, width=64):
    """Save random weights of one layer, under the names that transformers gives them."""
    from safetensors.numpy import save_file

    shapes = {
        "embeddings.position_embeddings": (1, 5, width),
        "embeddings.cls_token": (1, 1, width),
        "embeddings.patch_embeddings.projection.weight": (width, 3, 14, 14),
        "embeddings.patch_embeddings.projection.bias": (width,),
        "layernorm.weight": (width,),
        "layernorm.bias": (width,),
    }
    for part in ("norm1", "norm2", "query", "key", "value", "dense", "fc1", "fc2"):
        shapes[f"encoder.layer.0.{part}.weight"] = (width,) * (1 if "norm" in part else 2)
        shapes[f"encoder.layer.0.{part}.bias"] = (width,)
    shapes |= {f"encoder.layer.0.layer_scale{number}.lambda1": (width,) for number in (1, 2)}
    random = np.random.default_rng(0)
    weights = {name: random.normal(0, 0.3, shape).astype("f4") for name, shape in shapes.items()}
    folder.mkdir()
    save_file(weights, folder / "model.safetensors")
    return folder

"""DINOv2, from its makers' weights, run by onnxruntime. That needs no torch, and loads no code.

It was chosen by the share of the ten nearest neighbours that have the same class, among 500 test
images of CIFAR-10 and 426 objects of COCO: 0.85 and 0.41, where ResNet-18 gets 0.52 and 0.35, and
the built-in descriptor 0.22 and 0.18.
"""

import copy
import math
import os
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from ..errors import ModelError, needs_extra
from ..storage.cache import digest
from .descriptor import Vectors
from .embeddings import Embedder, Pixels

MODELS = ("dinov2-small", "dinov2-base")
WEIGHTS = "model.safetensors"

_PATCH = 14
_HEAD_WIDTH = 64
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
_START = """
    patches = Conv<strides = [14, 14]>(pixels, patch_weight, patch_bias)
    places = Resize<mode = "cubic">(patch_places, "", "", grid)
    placed = Add(patches, places)
    flat = Reshape(placed, flattened)
    tokens = Transpose<perm = [0, 2, 1]>(flat)
    count = Shape<end = 1>(pixels)
    column = Concat<axis = 0>(count, ones)
    first = Expand(class_token, column)
    x0 = Concat<axis = 1>(first, tokens)
"""
_BLOCK = """
    a{n} = LayerNormalization<epsilon = 1e-6>(x{n}, norm1_weight{n}, norm1_bias{n})
    {query} {key} {value}
    q{n} = Transpose<perm = [0, 2, 1, 3]>(query{n})
    k{n} = Transpose<perm = [0, 2, 3, 1]>(key{n})
    v{n} = Transpose<perm = [0, 2, 1, 3]>(value{n})
    products{n} = MatMul(q{n}, k{n})
    scores{n} = Mul(products{n}, scale)
    attention{n} = Softmax(scores{n})
    mixed{n} = MatMul(attention{n}, v{n})
    heads{n} = Transpose<perm = [0, 2, 1, 3]>(mixed{n})
    joined{n} = Reshape(heads{n}, merged)
    {dense}
    scaled{n} = Mul(dense_out{n}, layer_scale1_lambda1{n})
    y{n} = Add(x{n}, scaled{n})
    b{n} = LayerNormalization<epsilon = 1e-6>(y{n}, norm2_weight{n}, norm2_bias{n})
    {fc1}
    hidden{n} = Gelu(fc1_out{n})
    {fc2}
    change{n} = Mul(fc2_out{n}, layer_scale2_lambda1{n})
    x{next} = Add(y{n}, change{n})
"""


class Pretrained(Embedder):
    sees = "It sees what a picture shows: kinds of object, their pose, and the scene."
    side = 168  # at 112, CIFAR's neighbours share their class far less; 224 takes twice the time
    pixels_at_once = 4 * side**2
    _weights: bytes | None = None

    def __init__(self, source: str) -> None:
        """`source` is one of `MODELS`, which is downloaded once, or a folder with `WEIGHTS`."""
        _require_extra(source)
        self.file = _download(source) if source in MODELS else Path(source, WEIGHTS).absolute()
        self.name = source if source in MODELS else self.file.parent.name
        self.origin = source if source in MODELS else self.file.parent
        stat = self.file.stat()
        self.key = digest(self.file, stat.st_size, stat.st_mtime_ns, self.side)
        self._session  # noqa: B018 (wrong weights are refused now, not in the browser)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}

    def portable(self) -> Self:
        own = copy.copy(self)
        own._weights = self.file.read_bytes()
        return own

    @cached_property
    def _session(self) -> Any:
        _require_extra(self.name)
        import onnxruntime
        from safetensors.numpy import load, load_file

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1  # each core has a batch of its own
        try:
            weights = load(self._weights) if self._weights else load_file(self.file)
            graph = _graph(weights, self.side // _PATCH)
            return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # each library has its own kinds
            raise ModelError(
                f"{self.file}: these are not the weights of DINOv2 as transformers saves them. "
                "For another model, save its vectors as a .npy file, and give that."
            ) from error

    def embed(self, pixels: Pixels) -> Vectors:
        size = self.side, self.side
        images = (Image.fromarray(each).convert("RGB") for each in pixels)
        squares = np.array([each.resize(size, Image.Resampling.BICUBIC) for each in images])
        batch = np.ascontiguousarray(((squares - _MEAN) / _DEVIATION).transpose(0, 3, 1, 2))
        return np.asarray(self._session.run(None, {"pixels": batch})[0][:, 0])


def _require_extra(name: str) -> None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import huggingface_hub  # noqa: F401
        import onnx  # noqa: F401
        import onnxruntime  # noqa: F401
        import safetensors  # noqa: F401
    except ImportError as error:
        raise ModelError(needs_extra(name, "embeddings")) from error


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = f"facebook/{name}"
    if isinstance(kept := try_to_load_from_cache(repository, WEIGHTS), str):
        return Path(kept)
    try:
        return Path(hf_hub_download(repository, WEIGHTS))
    except Exception as error:  # its HTTP library's, among others
        raise ModelError(
            f"{repository} cannot be downloaded from Hugging Face ({type(error).__name__}). Check "
            f"the connection, or give a folder that holds its {WEIGHTS}."
        ) from error


def _graph(weights: dict[str, Any], patches: int) -> bytes:
    """Return the network in ONNX, for squares with `patches` along each side."""
    import onnx

    places = weights["embeddings.position_embeddings"][0]
    width, trained = places.shape[1], math.isqrt(len(places) - 1)
    constants = {
        "patch_weight": weights["embeddings.patch_embeddings.projection.weight"],
        "patch_bias": weights["embeddings.patch_embeddings.projection.bias"],
        "patch_places": places[1:].T.reshape(1, width, trained, trained),
        "class_token": weights["embeddings.cls_token"] + places[0],
        "last_weight": weights["layernorm.weight"],
        "last_bias": weights["layernorm.bias"],
        "scale": np.array(_HEAD_WIDTH**-0.5, np.float32),
        "grid": np.array([1, width, patches, patches]),
        "flattened": np.array([0, width, -1]),
        "ones": np.array([1, 1]),
        "split": np.array([0, 0, -1, _HEAD_WIDTH]),
        "merged": np.array([0, 0, width]),
    }
    layers = {name: own for name, own in weights.items() if name.startswith("encoder.layer.")}
    for name, own in layers.items():
        _, _, number, *_, part, kind = name.split(".")
        constants[f"{part}_{kind}{number}"] = own.T
    depth = sum(name.endswith("norm1.weight") for name in layers)
    text = _START + "".join(map(_block, range(depth)))
    model = onnx.parser.parse_model(
        f"""<ir_version: 9, opset_import: ["": 20]>
        dinov2 (float[N, 3, H, W] pixels) => (float[N, T, D] vectors) {{ {text}
            vectors = LayerNormalization<epsilon = 1e-6>(x{depth}, last_weight, last_bias)
        }}"""
    )
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(own, name) for name, own in constants.items()
    )
    return bytes(model.SerializeToString())


def _block(n: int) -> str:
    inputs = dict(query="a", key="a", value="a", dense="joined", fc1="b", fc2="hidden")  # noqa: C408
    linear = {
        name: f"{name}_product{n} = MatMul({source}{n}, {name}_weight{n}) "
        f"{name}_out{n} = Add({name}_product{n}, {name}_bias{n})"
        for name, source in inputs.items()
    }
    for name in ("query", "key", "value"):
        linear[name] += f" {name}{n} = Reshape({name}_out{n}, split)"
    return _BLOCK.format(n=n, next=n + 1, **linear)

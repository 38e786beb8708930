"""An ONNX file, checked and then run by onnxruntime.

The runtime is given the checked bytes and no path. It never reads another file, or loads code.
"""

import copy
import hashlib
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError, needs_extra
from ..words import amount

MAX_BYTES = 2 * 10**9  # protobuf's own limit is 2 GiB
MAX_BATCH = 64
_TRIAL_SECONDS = 120
_GPUS = {
    "CUDAExecutionProvider": "GPU (CUDA)",
    "MIGraphXExecutionProvider": "GPU (MIGraphX)",
    "ROCMExecutionProvider": "GPU (ROCm)",
    "DmlExecutionProvider": "GPU (DirectML)",
}
_BUILT_IN_DOMAINS = ("", "ai.onnx", "ai.onnx.ml", "com.microsoft")  # the last is of onnxruntime
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(bool)": np.bool_}
_CHECKPOINTS = (".pt", ".pth", ".ckpt", ".pkl", ".bin")
_CHECKPOINT_STARTS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")

Arrays = dict[str, NDArray[Any]]


def _remedy_for_folder(folder: Path) -> str:
    """Name the export in a checkpoint's or a run's folder, or else say how to make it."""
    if exports := sorted([*folder.glob("*.onnx"), *folder.glob("weights/*.onnx")]):
        return f"Give the .onnx file itself, such as {exports[0]}."
    if (weights := folder / "weights" / "best.pt").is_file():
        return f"Give the .onnx file that this makes: yolo export model={weights} format=onnx"
    return "Give the .onnx file itself."


def refuse_checkpoint(name: str, start: bytes = b"") -> None:
    """Refuse PyTorch's files, by their name or by their first bytes."""
    if name.lower().endswith(_CHECKPOINTS) or start.startswith(_CHECKPOINT_STARTS):
        raise ModelError(
            f"{name}: a PyTorch checkpoint is a pickle, which can run any code, so it is never "
            "loaded. Export it to ONNX first. For Ultralytics: yolo export model=best.pt "
            "format=onnx. For YOLOX: python tools/export_onnx.py -f EXP.py -c best_ckpt.pth. For "
            "transformers: optimum-cli export onnx --model FOLDER OUT. For RF-DETR: model.export()."
        )


@dataclass(frozen=True)
class Port:
    """An input of a graph. A free dimension is None."""

    name: str
    shape: tuple[int | None, ...]
    dtype: type


class OnnxFile:
    """A graph that is ready to run. Pickled, it is its path, and loads again when first used."""

    _content: bytes | None = None

    def __init__(self, path: Path, name: str) -> None:
        """`name` is what messages call it."""
        self.path, self.name = path, name
        content = self._read()
        self.nbytes, self.checksum = len(content), hashlib.sha256(content).hexdigest()
        self._session = self._start(content)
        try:
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            self.outputs: list[str] = [each.name for each in self._session.get_outputs()]
            self.inputs = [
                Port(
                    each.name,
                    tuple(
                        side if isinstance(side, int) and side > 0 else None for side in each.shape
                    ),
                    _TYPES.get(each.type, np.int64),
                )
                for each in self._session.get_inputs()
            ]
        except UnicodeDecodeError as error:
            raise _damaged(name) from error
        self.device = _GPUS.get(self._session.get_providers()[0], "CPU")

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_session"}

    def portable(self) -> "OnnxFile":
        """Return a copy that holds its bytes, for a machine that does not see the file."""
        own = copy.copy(self)
        own._content = self._read_again()
        return own

    @cached_property
    def _session(self) -> Any:
        return self._start(self._content or self._read_again())

    def _read_again(self) -> bytes:
        content = self._read()
        if hashlib.sha256(content).hexdigest() != self.checksum:
            raise ModelError(f"{self.name}: it has changed since it was opened. Open it again.")
        return content

    def run(self, inputs: Arrays, is_trial: bool = False) -> Arrays:
        """Return the outputs by name. A trial is ended if it takes too long."""
        options = _runtime().RunOptions()
        timer = threading.Timer(_TRIAL_SECONDS, setattr, (options, "terminate", True))
        if is_trial:
            timer.start()
        try:
            outputs = self._session.run(None, inputs, options)
        except Exception as error:  # the runtime's errors have no class in common
            cause = f"it took over {_TRIAL_SECONDS} s" if options.terminate else _cause(error)
            raise ModelError(
                f"{self.name}: it fails on an input of shape {next(iter(inputs.values())).shape} "
                f"({cause}). Export it again, with a fixed input size."
            ) from error
        finally:
            timer.cancel()
        return dict(zip(self.outputs, outputs, strict=True))

    def _read(self) -> bytes:
        refuse_checkpoint(self.name)
        try:
            size = self.path.stat().st_size
            if not self.path.is_file():
                raise ModelError(f"{self.name}: it is not a file. {_remedy_for_folder(self.path)}")
            if size > MAX_BYTES:
                raise ModelError(
                    f"{self.name}: it has {amount(size)}, and the limit is {amount(MAX_BYTES)}. "
                    "In Python, model= also takes a function that runs the model."
                )
            content = self.path.read_bytes()
        except OSError as error:
            raise ModelError(
                f"{self.name}: it cannot be read ({error.strerror}). Check the path."
            ) from error
        refuse_checkpoint(self.name, content[:4])
        return content

    def _start(self, content: bytes) -> Any:
        runtime = _runtime()
        _check_graph(content, self.name)
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # its errors are raised as well
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # Idle threads would spin, and take the cores from decoding and from the server.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = [each for each in _GPUS if each in runtime.get_available_providers()]
        if "CUDAExecutionProvider" in providers:
            runtime.preload_dlls()  # those that pip has installed, as it does with PyTorch
        try:
            with redirect_stdout(sys.stderr):  # it prints why it falls back from a GPU
                return runtime.InferenceSession(
                    content,
                    options,
                    [*providers, "CPUExecutionProvider"],
                    enable_fallback=bool(providers),
                    read_config_from_model=False,
                )
        except Exception as error:
            raise ModelError(
                f"{self.name}: onnxruntime {runtime.__version__} cannot load it ({_cause(error)}). "
                "Export it again, or upgrade onnxruntime."
            ) from error


def _runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # it would report to its makers
    try:
        import onnx  # noqa: F401
        import onnxruntime
    except ImportError as error:
        raise ModelError(needs_extra("Running a model", "models")) from error
    return onnxruntime


def _cause(error: Exception) -> str:
    """Return the runtime's own words, without its codes and the places in its source."""
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(cc|h):\d+ ", "", str(error))
    return " ".join(text.split())[:300].rstrip(".")


def _damaged(name: str) -> ModelError:
    return ModelError(
        f"{name}: it is not an ONNX model, or it is damaged. Export or copy it again."
    )


def _check_graph(content: bytes, name: str) -> None:
    """Refuse a damaged file, and one that refers to another file or to foreign code."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.load_model_from_string(content)
    except DecodeError as error:
        raise _damaged(name) from error
    if not model.graph.node:
        raise _damaged(name)
    functions = {(each.domain, each.name) for each in model.functions}
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data):
            raise ModelError(
                f"{name}: it keeps weights in another file, and a model may read only its own. If "
                'you trust it, join the two with: python -c "import onnx; '
                "onnx.save(onnx.load('model.onnx'), 'joined.onnx')\""
            )
        if isinstance(part, onnx.NodeProto):
            is_known = part.domain in _BUILT_IN_DOMAINS or (part.domain, part.op_type) in functions
            # EPContext holds or names a compiled program.
            if not is_known or part.op_type == "EPContext":
                operator = f"{part.domain!s}::{part.op_type!s}"[:100]
                raise ModelError(
                    f"{name}: it uses the custom operator {operator}, and those are never loaded. "
                    "Export it with standard operators only, without plugins or NMS."
                )


def _parts(message: Any) -> Iterator[Any]:
    """Yield a protobuf message and all those within it, such as subgraphs and attributes."""
    yield message
    if message.DESCRIPTOR.name == "TensorProto":  # listing its fields would copy the weights
        return
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(each)

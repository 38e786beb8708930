"""A model that is ready to run on any image: an ONNX file, or a user's function."""

import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..anchors.input_transform import InputTransform, Resize, TransformBatch
from ..anchors.outputs import ModelOutputs
from ..anchors.recipe import Recipe
from ..anchors.recipes import edit, preset
from ..errors import ModelError, RecipeError
from ..storage.cache import digest
from ..storage.files import local_path
from ..words import pixel_size
from . import layouts
from .layouts import MAX_SIDE, Layout, Size
from .onnx_files import OnnxFile
from .processing import DEFAULT_PRESET, VALIDATORS, Float32, Outputs

Function = Callable[[Float32], Any]
_one_function_at_a_time = threading.Lock()


@lru_cache(maxsize=1024)  # most images share a few sizes
def transforms_of(resize: Resize, image_wh: Size) -> TransformBatch:
    return TransformBatch.of(resize, [image_wh])


@dataclass(frozen=True, eq=False, repr=False)
class Detector:
    """A network with its preprocessing and its recipe. `anchorscope.model` makes one."""

    name: str
    key: str  # a hash of all that decides its outputs
    network: OnnxFile | Function
    layout: Layout
    recipe: Recipe

    def __repr__(self) -> str:
        return f"<Detector {self.name!r}: {self.layout.title}, {self.recipe.preset}>"

    @property
    def file(self) -> OnnxFile | None:
        return self.network if isinstance(self.network, OnnxFile) else None

    def refusal(self, recipe: Recipe) -> str | None:
        """Say why its outputs cannot choose the positives under a recipe, if they cannot."""
        own, fixed = self.recipe, self.layout.fixed_wh
        if self.layout.limitation:
            return self.layout.limitation
        if recipe.matching.rotated or not recipe.matching.candidates_only:
            return f"The assigner {recipe.matching.title} does not use a model's outputs."
        if not self.file:
            return None
        if (queries := own.matching.query_count) != recipe.matching.query_count:
            what = f"{queries:,} queries" if queries else "anchor points"
            return f"It has {what}, unlike this recipe. Its own recipe is from {own.preset}."
        if not queries and own.levels.strides != recipe.levels.strides:
            return f"Its strides are {list(own.levels.strides)}. Set levels.strides to those."
        for image_wh in ((1000, 500), (500, 1000)):
            if reason := self.size_refusal(transforms_of(recipe.resize, image_wh).first.padded_wh):
                sides = f"resize.short={own.resize.short} and resize.long={own.resize.long}"
                return f"{reason} Its own recipe has {sides}." if fixed else reason
        return None

    def size_refusal(self, input_wh: Size) -> str | None:
        """Say why it cannot take an input of this size, if it cannot."""
        fixed, stride = self.layout.fixed_wh, self.recipe.levels.strides[-1]
        if fixed and input_wh != fixed:
            return (
                f"It takes only inputs of {pixel_size(*fixed)}. For other sizes, export it with a "
                "dynamic shape."
            )
        if max(input_wh) > MAX_SIDE:
            return f"A model's input is limited to {MAX_SIDE:,} px. Lower resize.long."
        if self.file and not self.recipe.matching.query_count and np.mod(input_wh, stride).any():
            return f"The sides of its input must be multiples of {stride} px."
        return None

    def transform(self, recipe: Recipe, image_wh: Size) -> InputTransform:
        """Resize and pad an image as the recipe does, or else into a canvas that is not square."""
        transform, fixed = transforms_of(recipe.resize, image_wh).first, self.layout.fixed_wh
        if not fixed or transform.padded_wh == fixed:
            return transform
        scale = min(fixed[0] / image_wh[0], fixed[1] / image_wh[1])
        width, height = (max(1, round(side * scale)) for side in image_wh)
        pad_xy = ((fixed[0] - width) // 2, (fixed[1] - height) // 2)
        pad_xy = (0, 0) if recipe.resize.letterbox == "top-left" else pad_xy
        size_wh = width, height
        return InputTransform(image_wh, size_wh, fixed, size_wh, (scale, scale), pad_xy)

    def run(self, images: Float32, classes: int) -> Outputs:
        """Return the decoded outputs for (1, 3, H, W) inputs. A function must give `classes`."""
        if not isinstance(self.network, OnnxFile):
            with _one_function_at_a_time:
                checked = ModelOutputs.checked(self.network(images), classes)
            return Outputs(np.array(checked.boxes_xyxy, order="C"), checked.scores)
        assert self.layout.decode
        arrays = layouts.run(self.network, images)
        with np.errstate(all="ignore"):
            outputs = self.layout.decode(arrays, (images.shape[3], images.shape[2]))
            # A sum is NaN or infinite if any of its terms is.
            is_finite = np.isfinite(outputs.boxes_xyxy.sum() + outputs.scores.max(initial=0))
        if not is_finite:
            raise ModelError(
                f"{self.name}: its outputs hold NaN or infinity. If its training has not "
                "diverged, export it in float32."
            )
        return outputs


def load_onnx(location: str | Path, name: str = "") -> Detector:
    """Load and recognise a file. `name` is what to call it, if its path would mean nothing."""
    path = local_path(location, ModelError).absolute()
    file = OnnxFile(path, name or str(location))
    layout = layouts.recognise(file)
    try:
        recipe = edit(preset(layout.preset), layout.changes)
    except RecipeError as error:
        raise ModelError(f"{file.name}: no recipe fits it. {error}") from error
    if layout.fixed_wh and transforms_of(recipe.resize, (1, 1)).first.padded_wh != layout.fixed_wh:
        limitation = (
            f"Its input is {pixel_size(*layout.fixed_wh)}, but training's is square, so it gives "
            "predictions only. Export it at the size of training."
        )
        layout = replace(layout, limitation=layout.limitation or limitation)
    key = digest(file.checksum, layout.title, layout.before, layout.after, layout.changes)
    return Detector(name or path.name, key, file, layout, recipe)


def of_function(
    function: Function, recipe: Recipe | None = None, names: Sequence[str] | None = None
) -> Detector:
    """Wrap a function from RGB inputs of 0 to 1, to `(boxes, scores)` as `assign` takes them."""
    if hasattr(function, "state_dict") or not callable(function):
        raise ModelError(
            f"model= takes the path of an ONNX file, or a function, and not a "
            f"{type(function).__name__}. The function takes a (1, 3, H, W) array of RGB from 0 to "
            "1, and returns (boxes, scores): see Models in the manual."
        )
    recipe = recipe or preset(DEFAULT_PRESET)
    before, after = VALIDATORS.get(recipe.preset, VALIDATORS[DEFAULT_PRESET])
    layout = Layout("Python function", recipe.preset, None, before, after, {}, names=names)
    name = getattr(function, "__name__", type(function).__name__)
    # Its weights may change at any time, so nothing is known of it from before.
    return Detector(name, secrets.token_hex(8), function, layout, recipe)

"""A trained model, from a file or from a function."""

import os
from collections.abc import Sequence

from ..errors import ModelError
from ..models.detectors import Detector, Function, load_onnx, of_function
from .recipes import PathLike, as_recipe

ModelLike = PathLike | Function | Detector


def model(
    source: ModelLike, recipe: object = None, *, names: Sequence[str] | None = None
) -> Detector:
    """Load a model for `open(model=...)`, which also takes a path or a function as it is.

    Args:
        source: The path of an ONNX file, or a function. That takes a (1, 3, H, W) float32 array of
            RGB from 0 to 1, and returns `(boxes, scores)` as `assign` takes them for `outputs`.
        recipe: For a function: anything that `anchorscope.recipe` takes. It decides the input's
            size, the assigner and the NMS. By default it is "ultralytics-yolo11".
        names: For a function: the names of its classes. By default they are `data.categories`.

    Raises:
        ModelError: The file is no ONNX model, is damaged, or has a layout that is not known.
    """
    if not isinstance(source, Detector | str | os.PathLike):
        own = None if recipe is None else as_recipe(recipe)
        return of_function(source, own, None if names is None else list(map(str, names)))
    if recipe is not None or names is not None:
        raise ModelError("recipe and names go with a function. An ONNX file tells its own.")
    return source if isinstance(source, Detector) else load_onnx(os.fspath(source))

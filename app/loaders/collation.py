"""What a sample holds, and how samples of different sizes become one batch.

Images are padded with 0 at the bottom and right, so boxes keep their coordinates.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

PADDING = -1  # for boxes and labels


class Target(TypedDict):
    """An image's objects, in file order."""

    id: str
    size: NDArray[np.int64]  # the image's height and width, before any padding
    boxes: NDArray[np.float32]  # (N, 4) xyxy
    labels: NDArray[np.int64]  # class indices, from 1
    crowd: NDArray[np.int64]


class Detection(NamedTuple):
    """One image with A anchors in each of H×W cells. In a batch, each field gains an axis."""

    image: NDArray[Any]  # (3, height, width)
    info: NDArray[np.float32]  # height, width and scale, before any padding
    boxes: NDArray[np.float32]  # (N, 5): xyxy, and the class index, from 1
    labels: NDArray[np.float32]  # (A·H·W,), by shape, row, column
    targets: NDArray[np.float32]  # (4A, H, W), with channel 4·shape + coordinate
    weights: NDArray[np.float32]  # (4A, H, W)
    id: Any  # the image's; in a batch, a list


def collate(samples: Sequence[Any]) -> Any:
    """Pad samples to one size and stack them, as numpy arrays. It serves as a `collate_fn`."""
    return _stacked(padded(samples))


def padded(samples: Sequence[Any]) -> list[Any]:
    """Return the same samples, each as large as the largest along every axis."""
    if isinstance(samples[0], Detection):
        return _padded_detections(samples)
    images, targets = zip(*samples, strict=True)
    if isinstance(targets[0], dict):
        targets = tuple(_padded_targets(targets))
    return list(zip(_pad(images), targets, strict=True))


def _padded_targets(targets: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    copies = [dict(target) for target in targets]
    for key in (key for key, value in targets[0].items() if np.ndim(value)):
        arrays = _pad([target[key] for target in targets], PADDING)
        for copy, array in zip(copies, arrays, strict=True):
            copy[key] = array
    return copies


def _padded_detections(samples: Sequence[Detection]) -> list[Detection]:
    images, infos, boxes, _, targets, weights, ids = zip(*samples, strict=True)
    # Labels are padded as a grid, so that each stays with its targets.
    grids = [sample.labels.reshape(-1, *sample.targets.shape[1:]) for sample in samples]
    labels = [grid.ravel() for grid in _pad(grids, PADDING)]
    inputs = _pad(images), infos, _pad(boxes, PADDING)
    return list(map(Detection, *inputs, labels, _pad(targets), _pad(weights), ids))


def _pad(arrays: Sequence[NDArray[Any]], fill: int = 0) -> list[NDArray[Any]]:
    """Make each array as large as the largest, along every axis."""
    shape = tuple(map(max, zip(*(array.shape for array in arrays), strict=True)))

    def pad(array: NDArray[Any]) -> NDArray[Any]:
        widths = [(0, most - own) for most, own in zip(shape, array.shape, strict=True)]
        return np.pad(array, widths, constant_values=fill)

    return [array if array.shape == shape else pad(array) for array in arrays]


def _stacked(values: Sequence[Any]) -> Any:
    first = values[0]
    if isinstance(first, tuple):
        fields = map(_stacked, zip(*values, strict=True))
        return Detection(*fields) if isinstance(first, Detection) else tuple(fields)
    if isinstance(first, dict):
        return {key: _stacked([value[key] for value in values]) for key in first}
    return list(values) if isinstance(first, str) else np.stack(values)

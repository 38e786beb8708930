"""The built-in embedding: histograms of oriented gradients, and a coarse layout of colour.

Every step is a product of small matrices, so thousands of images go through BLAS at once.
"""

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

SIDE = 32  # files are resized to this; packed images are taken as they are
_SAMPLES = 14  # of the gradient, along each side
_CELLS = 5  # histograms along each side
_DIRECTIONS = 8
_COLOUR_CELLS = 3
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_OPPONENTS = np.array([[1, 1, 1], [3, -3, 0], [1.5, 1.5, -3]], np.float32) / (3 * 255)


def describe(pixels: NDArray[np.uint8]) -> Vectors:
    """Describe (N, H, W) grey or (N, H, W, 3) RGB images, as (N, D)."""
    count, height, width = pixels.shape[:3]
    # With the images along the last axis, each step is one large product.
    planes = np.ascontiguousarray(pixels.reshape(count, height, width, -1).T).astype(np.float32)
    is_grey = len(planes) == 1
    grey = planes[0] if is_grey else np.tensordot(_LUMA, planes, 1)
    blur_x, blur_y = _pooling(width, _SAMPLES), _pooling(height, _SAMPLES)
    along_x = _resample(grey, blur_x @ _difference(width), blur_y)
    along_y = _resample(grey, blur_x, blur_y @ _difference(height))

    cells = np.kron(*[_pooling(_SAMPLES, _CELLS)] * 2)
    gradients = np.stack([along_x.ravel(), along_y.ravel()])
    histograms = []
    for angle in np.arange(_DIRECTIONS // 2) * 2 * np.pi / _DIRECTIONS:
        along = np.array([np.cos(angle), np.sin(angle)], np.float32) @ gradients
        across = np.abs(np.array([-np.sin(angle), np.cos(angle)], np.float32) @ gradients)
        for side in (along, -along):  # a gradient counts for the directions within 45° of it
            histograms.append(cells @ np.maximum(side - across, 0).reshape(-1, count))
    shape = np.concatenate(histograms)
    shape = np.sqrt(shape / (shape.sum(0) + 1))  # contrast is set aside, and strong edges damped
    if is_grey:
        return np.ascontiguousarray(shape.T)
    pools = _pooling(width, _COLOUR_CELLS), _pooling(height, _COLOUR_CELLS)
    colours = np.tensordot(_OPPONENTS, [_resample(plane, *pools) for plane in planes], 1)
    return np.ascontiguousarray(np.concatenate([shape, 0.3 * colours.reshape(-1, count)]).T)


def _resample(planes: Vectors, of_x: Vectors, of_y: Vectors) -> Vectors:
    """Apply a matrix along each side of (W, H, N) images."""
    return of_y @ np.tensordot(of_x, planes, 1)


def _pooling(length: int, count: int) -> Vectors:
    """(count, length): Gaussian weights around evenly spaced centres."""
    step = length / count
    offsets = (np.arange(length) + 0.5) / step - (np.arange(count)[:, None] + 0.5)
    weights = np.exp(-2 * (offsets * min(step, 1)) ** 2)
    weights[weights < 1e-6] = 0  # subnormal numbers are slow
    return np.asarray(weights / weights.sum(1, keepdims=True), np.float32)


def _difference(length: int) -> Vectors:
    """(length, length): central differences, with the edge repeated."""
    eye, at = np.eye(length, dtype=np.float32), np.arange(length)
    return np.asarray(eye[np.minimum(at + 1, length - 1)] - eye[np.maximum(at - 1, 0)])

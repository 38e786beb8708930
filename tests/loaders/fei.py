"""fei-cocoapi's rules, written out densely from their description. It imports nothing of ours."""

import math

import numpy as np

F = np.float32


def resize(width, height, short=600, long=1000):
    """Return the input's height and width, and the scale."""
    scale = F(short) / F(min(width, height))
    if round(float(scale * F(max(width, height)))) > long:
        scale = F(long) / F(max(width, height))
    return math.floor(scale * F(height)), math.floor(scale * F(width)), scale


def kept_boxes(document, image, scale):
    places = {category["id"]: k for k, category in enumerate(document["categories"], 1)}
    rows = []
    for record in document["annotations"]:
        if record["image_id"] == image["id"]:
            x, y, w, h = map(F, record["bbox"])
            x0, y0 = max(F(0), x), max(F(0), y)
            x1 = min(F(image["width"] - 1), x0 + max(F(0), w - 1))
            y1 = min(F(image["height"] - 1), y0 + max(F(0), h - 1))
            if record["area"] > 0 and x1 > x0 and y1 > y0:
                rows.append([v * scale for v in (x0, y0, x1, y1)] + [places[record["category_id"]]])
    return np.array(rows, F).reshape(-1, 5)


def anchors(rows, columns):
    """(rows · columns · 9, 4), by row, column and shape."""
    shapes = []
    for ratio in (0.5, 1, 2):
        ws = round(math.sqrt(16**2 / ratio))
        hs = round(ws * ratio)
        for scale in (8, 16, 32):
            dx, dy = (ws * scale - 1) / 2, (hs * scale - 1) / 2
            shapes.append([7.5 - dx, 7.5 - dy, 7.5 + dx, 7.5 + dy])
    shifts = [[16 * c, 16 * r] * 2 for r in range(rows) for c in range(columns)]
    return (np.array(shifts, F)[:, None] + np.array(shapes, F)).reshape(-1, 4)


def assign(boxes, height, width, grid=None):
    """Return the labels before sampling, the targets and the weights, laid out for the network."""
    rows, columns = grid or (math.ceil(height / 16), math.ceil(width / 16))
    a = anchors(rows, columns)
    inside = (a[:, 0] >= 0) & (a[:, 1] >= 0) & (a[:, 2] < width) & (a[:, 3] < height)
    aw, ah = a[:, 2] - a[:, 0] + 1, a[:, 3] - a[:, 1] + 1
    ious = np.zeros((len(boxes), len(a)), F)
    for row, (x0, y0, x1, y1, _) in zip(ious, boxes, strict=True):
        w = np.minimum(x1, a[:, 2]) - np.maximum(x0, a[:, 0])
        h = np.minimum(y1, a[:, 3]) - np.maximum(y0, a[:, 1])
        union = aw * ah + (x1 - x0 + 1) * (y1 - y0 + 1) - w * h
        np.divide(w * h, union, out=row, where=inside & (w > 0) & (h > 0))

    labels = np.full(len(a), -1)
    labels[ious.argmax(axis=1)] = 1
    highest = ious.max(axis=0, initial=0)
    labels[inside & (highest >= F(0.7))] = 1
    labels[inside & (highest < F(0.3))] = 0

    targets, weights = np.zeros((2, 36, rows, columns), F)
    for k in np.flatnonzero(labels == 1):
        x0, y0, x1, y1, _ = boxes[ious[:, k].argmax()].tolist()
        cell, shape = divmod(k, 9)
        place = slice(4 * shape, 4 * shape + 4), *divmod(cell, columns)
        weights[place] = 1
        targets[place] = [
            ((x0 + x1) / 2 - (a[k, 0] + a[k, 2]) / 2) / aw[k],
            ((y0 + y1) / 2 - (a[k, 1] + a[k, 3]) / 2) / ah[k],
            math.log((x1 - x0 + 1) / aw[k]),
            math.log((y1 - y0 + 1) / ah[k]),
        ]
    return labels.reshape(rows * columns, 9).T.ravel(), targets, weights

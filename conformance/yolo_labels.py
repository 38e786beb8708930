"""Label files that are drawn at random, with the faults that trainers treat in different ways."""

from tests.formats.sidecar_samples import image, write

_ODD_VALUES = ["0", "1", "1.000001", "1.005", "1.01", "1.0101", "-0.005", "-0.02", "40", "nan"]
_ODD_CLASSES = ["2", "1.0", "0.5", "-1", "cat"]


def _line(rng, kind):
    def fractions(count, low, high, digits=(2, 6, 12)):
        return [f"{value:.{rng.choice(digits)}f}" for value in rng.uniform(low, high, count)]

    box = fractions(2, 0.2, 0.8) + fractions(2, 0.005, 0.4)
    points = [[*fractions(2, 0.1, 0.9), str(rng.integers(3))] for _ in range(2)]
    values = {
        "box": box,
        "scored": [*box, "0.88"],
        "short": box[: rng.integers(4)],
        # No round numbers: the box around a polygon is ours only up to float32's rounding.
        "polygon": fractions(2 * rng.integers(3, 6), 0, 1, (6, 12)),
        "pose": box + points[0] + points[1],
        "joined": [*box, "1", *box, "0", *box][: rng.choice([9, 14])],
    }[kind]
    if values and rng.random() < 0.15:
        values[rng.integers(len(values))] = rng.choice(_ODD_VALUES)
    number = rng.choice(_ODD_CLASSES) if rng.random() < 0.05 else str(rng.integers(2))
    return " ".join([number, *values])


def _text(rng, usual):
    others = ["box", "scored", "short", "polygon", "pose", "joined"]
    lines = [
        _line(rng, rng.choice(others) if rng.random() < 0.1 else usual)
        for _ in range(rng.integers(5))
    ]
    for extra in ("", " ", *lines[:1]):
        if rng.random() < 0.12:
            lines.insert(rng.integers(len(lines) + 1), extra)
    return ("\ufeff" if rng.random() < 0.04 else "") + rng.choice(["\n", "\r\n"]).join(lines)


def write_awkward_labels(root, rng, count, poses=False):
    """Write a dataset of two classes, whose images are named by their numbers."""
    shape = "kpt_shape: [2, 3]\n" if poses else ""
    files = {"data.yaml": f"train: images/val\nval: images/val\nnames: [cat, dog]\n{shape}"}
    for number in range(count):
        size = [(200, 100), (97, 333), (700, 500), (9, 40)][rng.choice(4, p=[0.4, 0.3, 0.27, 0.03])]
        suffix = "jfif" if rng.random() < 0.03 else "jpg"
        files[f"images/val/{number}.{suffix}"] = image(size) if rng.random() < 0.98 else b"broken"
        usual = "pose" if poses else rng.choice(["box", "polygon"])
        files[f"labels/val/{number}.txt"] = _text(rng, usual)
    return write(root, files)

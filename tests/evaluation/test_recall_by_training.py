"""Recall by input size and by times seen. An image of 1,280 px is halved for an input of 640."""

import json

import pytest

import anchorscope
from anchorscope.anchors.simulation import results
from tests.formats.sidecar_samples import image, write

SIDES = (2, 6, 6, 8, 100, 100)  # of squares, in the image
FOUND = (2, 3, 4, 5)  # their places


def opened(folder, split):
    boxes = [[100 + 150 * place, 600, side, side] for place, side in enumerate(SIDES)]
    lines = [
        f"0 {(x + w / 2) / 1280} {(y + h / 2) / 1280} {w / 1280} {h / 1280}" for x, y, w, h in boxes
    ]
    guesses = [
        {"file_name": "a.jpg", "category_name": "car", "bbox": boxes[place], "score": 0.9}
        for place in FOUND
    ]
    files = {
        f"images/{split}/a.jpg": image((1280, 1280)),
        f"labels/{split}/a.txt": "\n".join(lines),
    }
    write(folder, files | {"classes.txt": "car", "found.json": json.dumps(guesses)})
    return anchorscope.open(folder, predictions=folder / "found.json")


def recalls(evaluation):
    return {
        key: (own.recall.found, own.recall.objects) for key, own in evaluation.by.groups.items()
    }


def test_input_sizes_follow_the_recipe_and_need_no_simulation(tmp_path, monkeypatch):
    monkeypatch.delattr(results, "run_simulation")
    data = opened(tmp_path, "val")
    at_640 = anchorscope.evaluate(data, by="input_side")
    assert recalls(at_640) == {"..<2": (0, 1), "2..<4": (1, 2), "4..<8": (1, 1), "32..<96": (2, 2)}
    assert "YOLO11" in at_640.by_note
    larger = anchorscope.recipe("ultralytics-yolo11", {"resize.short": 1280, "resize.long": 1280})
    at_1280 = anchorscope.evaluate(data, by="input_side", recipe=larger)
    assert recalls(at_1280) == {"2..<4": (0, 1), "4..<8": (1, 2), "8..<16": (1, 1), "96..": (2, 2)}
    assert anchorscope.evaluate(data, by="size").by_note is None


@pytest.mark.parametrize(
    ("split", "said"),
    [("val", "not trained on val"), ("train", "For an image that the model was not")],
)
def test_times_seen_are_the_simulations_and_say_so(tmp_path, split, said):
    data = opened(tmp_path, split)
    # Without mosaic or scaling each is seen once an epoch, but for the one that is 1 px.
    plain = {f"augmentation.{name}": 0 for name in ("mosaic", "scale", "translate")}
    recipe = anchorscope.recipe("ultralytics-yolo11", plain)
    result = anchorscope.evaluate(data.where("epochs=3", recipe), by="seen_per_epoch")
    assert recalls(result) == {"..<0.5": (0, 1), "1..<1.5": (4, 5)}
    assert "3 simulated epochs" in result.by_note
    assert said in result.by_note

"""An object's training samples: they are the ones that were counted, and their pixels fit them."""

import io
from collections import Counter

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image, ImageDraw

import anchorscope
from anchorscope.anchors.links import read_recipe_keys
from anchorscope.anchors.simulation import runs
from anchorscope.web.application import create_app
from tests.samples import CocoFolder, rectangle, write_boxes

YOLO, RETINA = "ultralytics-yolo11", "mmdet-retinanet"
STILL = {"mosaic": 0, "scale": 0, "translate": 0, "fliplr": 0}
PASTING = {"copy_paste": 1, "polygons": "always"}
MOSAIC = {"type": "mosaic", "size": [200, 200]}
AFFINE = {"type": "affine", "border": [-100, -100]}
MIXUP = {"type": "mixup", "size": [200, 200]}
COUNTS = ["matched", "no_anchor", "cropped_out", "tiled_out", "shrunk", "too_thin"]
PADDING = 114


def recipe(name, tiles=0, side=None, **augmentation):
    changes = {f"augmentation.{key}": value for key, value in augmentation.items()}
    sizes = {"resize.short": side, "resize.long": side} if side else {}
    return anchorscope.recipe(name, changes | sizes | {"tiling.size": tiles})


def client_of(data):
    return TestClient(create_app([data]), base_url=f"http://127.0.0.1/api/datasets/{data.name}")


def own_rows(sample, object_id):
    return [row for row in sample.objects.to_pylist() if row["id"] == object_id]


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """40 images with boxes of every size, and a crowd in each."""
    rng = np.random.default_rng(5)

    def box():
        return [*rng.uniform(0, 500, 2), *np.exp(rng.uniform(0, 5.5, 2))]

    images = [[*(("a", box()) for _ in range(4)), ("a", box(), {"iscrowd": 1})] for _ in range(40)]
    return anchorscope.open(write_boxes(tmp_path_factory.mktemp("many") / "many", images))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (YOLO, []),
        (YOLO, ["augmentation.mixup=0.5", "augmentation.cutmix=0.5", "augmentation.degrees=20"]),
        ("yolov5", ["augmentation.copy_paste=1", "augmentation.polygons=always"]),
        ("yolov5", ["tiling.size=320", "tiling.min_visible=0.4", "augmentation.multi_scale=0.5"]),
        ("torchvision-ssd300", []),
        ("detectron2-retinanet", []),
        ("py-faster-rcnn", []),
    ],
)
def test_the_samples_are_those_that_were_counted(crowded, monkeypatch, name, changes):
    monkeypatch.setattr(runs, "_CHUNK_OBJECTS", 50)  # several chunks in an epoch
    client, view = client_of(crowded), {"recipe": name, "set": changes}
    view |= {"epochs": 2, "simulation_seed": 7}
    edited = read_recipe_keys(name, changes)
    counted = anchorscope.simulate(crowded, edited, 2, 7).to_pylist()
    for row, item in list(zip(counted, crowded.objects["item_id"].to_pylist(), strict=True))[::41]:
        asked = view | {"item": item, "object": row["id"]}
        listed = client.get("training-samples", params=asked).json()["appearances"]
        results = Counter(each["result"].replace("-", "_") for each in listed)
        assert len(listed) == row["offered"]
        assert [results[key] for key in COUNTS] == [row[key] for key in COUNTS]
        positives = sum(each["positives"] for each in listed)
        assert positives == pytest.approx((row["positives"] or 0) * row["seen"])

        # Python's samples, and each sample by its name, go through the dense assignment instead.
        samples = anchorscope.training_samples(crowded, row["id"], edited, 2, 7)
        dense = [(s.name, own) for s in samples for own in own_rows(s, row["id"])]
        for each, (sample, own) in zip(listed, dense, strict=True):
            assert each["sample"].split("-")[:2] == sample.split("-")
            assert (each["result"], each["positives"]) == (own["result"], own["positives"])
        for each in listed[-3:]:
            named = asked | {"training_sample": each["sample"]}
            why = client.get("explanation", params=named).json()
            assert (why["verdict"] == "matched") == (each["result"] == "matched")
            assert (why["positives"], why["fixes"]) == (each["positives"], [])


def test_only_the_objects_own_chunks_are_simulated(crowded, monkeypatch):
    monkeypatch.setattr(runs, "_CHUNK_OBJECTS", 20)
    made, batches = [], runs.SimulatedRun.batches
    monkeypatch.setattr(
        runs.SimulatedRun, "batches", lambda *own: made.append(own[1]) or batches(*own)
    )
    samples = anchorscope.training_samples(crowded, 1, recipe(YOLO, batch=4), epochs=5)
    next(samples)
    assert made == [0]
    list(samples)
    assert made == [0, 1, 2, 3, 4]  # one of the ten chunks of each epoch


def test_each_loss_is_explained(tmp_path):
    boxes = [[100, 100, 64, 64], [10, 10, 1.2, 30], [10, 300, 400, 3], [0, 0, 0, 5]]
    data = anchorscope.open(write_boxes(tmp_path / "a", [[("a", b) for b in boxes]], (640, 640)))
    client = client_of(data)
    view = {"recipe": YOLO, "set": [f"augmentation.{k}={v}" for k, v in STILL.items()], "item": 1}

    def words(object_id):
        asked = view | {"object": object_id, "epochs": 3}
        history = client.get("training-samples", params=asked).json()
        why = client.get("explanation", params=asked | {"training_sample": "2-1"}).json()
        return history["headline"], history["text"], why["text"]

    # Points lie at 4 + 8k, 8 + 16k and 16 + 32k. Between 100 and 164 are 7, 4 and 2 of them.
    assert words(1) == (
        "Seen 3 times of 3, always with candidates",
        "When seen, its short side is 64 px, and it has 69 candidates on average.",
        "64×64 px in this sample: its image is scaled ×1.00. It has 69 candidates: the grid points "
        "inside its box.",
    )
    limit = "The trainer drops boxes with a side of 2 px or less (min_side)."
    assert words(2) == (
        "Offered 3 times, and never seen",
        f"Its short side comes out at 1.2 px. {limit}",
        f"1.2×30 px in this sample: its image is scaled ×1.00. {limit} Its pixels stay, as "
        "background.",
    )
    assert "Its sides are 133:1, and the trainer drops boxes of 100:1 or more" in words(3)[2]
    assert words(4)[1:] == ("The loader discards this object, because its box has no area.",) * 2
    shown = client.get("training-sample", params=view | {"training_sample": "2-1"}).json()
    assert [box["loss"] for box in shown["boxes"]] == [None, "shrunk", "too-thin", "dropped"]
    np.testing.assert_allclose([box["box"] for box in shown["boxes"]], boxes, atol=0.01)


def test_a_box_that_is_cropped_out_is_placed_outside(tmp_path):
    data = anchorscope.open(write_boxes(tmp_path / "a", [[("a", [10, 300, 40, 40])]], (640, 640)))
    # Twice as large about the centre, x from 10 to 50 becomes -300 to -220.
    zoomed = recipe(YOLO, **STILL | {"scale": [2, 2]})
    [sample] = anchorscope.training_samples(data, 1, zoomed, epochs=1)
    [row] = sample.objects.to_pylist()
    assert (row["result"], row["bbox"]) == ("cropped-out", [-300, 280, 80, 80])
    assert sample.assignment.explain(1).text.endswith("it lies 220 px left of the sample.")


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [("third", 400, "such as 3-120"), ("0-1", 400, "training_sample"), ("1-41", 404, "10-40")],
)
def test_a_wrong_name_is_refused(crowded, name, status, words):
    reply = client_of(crowded).get("training-sample", params={"training_sample": name})
    assert (reply.status_code, words in reply.json()["detail"]) == (status, True)


def test_missing_images_are_hatched_in_the_viewer_and_an_error_in_python(crowded):
    reply = client_of(crowded).get(f"training-sample.png?recipe={YOLO}&training_sample=1-1")
    assert Image.open(io.BytesIO(reply.content)).size == (640, 640)
    with pytest.raises(anchorscope.DatasetError):
        _ = next(anchorscope.training_samples(crowded, 1, YOLO)).image


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    """Black images of several shapes. Each object is a rectangle of red, green or blue."""
    coco, rng = CocoFolder(tmp_path_factory.mktemp("painted") / "painted"), np.random.default_rng(2)
    images, annotations = [], []
    for item, size in enumerate([(320, 200), (200, 320), (260, 260), (500, 300)] * 2, 1):
        image, (w, h) = Image.new("RGB", size), size
        for channel, (x, y) in enumerate([(0.06, 0.06), (0.56, 0.1), (0.1, 0.6)]):
            box = [int(x * w), int(y * h), *(rng.uniform(0.2, 0.3, 2) * size).astype(int).tolist()]
            corners = box[0], box[1], box[0] + box[2] - 1, box[1] + box[3] - 1
            ImageDraw.Draw(image).rectangle(corners, ["red", "lime", "blue"][channel])
            annotations.append(rectangle(len(annotations) + 1, item, channel, *box))
        image.save(coco.images / f"{item}.png")
        images.append({"id": item, "file_name": f"{item}.png", "width": w, "height": h})
    categories = [{"id": channel, "name": str(channel)} for channel in range(3)]
    coco.document = {"images": images, "annotations": annotations, "categories": categories}
    return coco.open()


def pipeline(*transforms, **more):
    return RETINA, {"transforms": list(transforms), **more}


# Under these, a box is the whole of its rectangle. Under the others, it is the box around it.
UPRIGHT = {
    "mosaic": (YOLO, {"flipud": 0.5}),
    "multi-scale": (YOLO, {"multi_scale": 0.5}),
    "rect": (YOLO, {"rect": True, "batch": 2}),
    "tiles": (YOLO, {"tiles": 150}),
    "mixup": (YOLO, {"mixup": 1}),
    "cutmix": (YOLO, {"cutmix": 1}),
    "paste": (YOLO, PASTING),
    "paste others": (YOLO, PASTING | {"copy_paste_mode": "mixup"}),
    "yolov5": ("yolov5", PASTING | {"mixup": 1, "mosaic": 0.5}),
    "zoom and iou crop": pipeline({"type": "zoom-out"}, {"type": "iou-crop"}, {"type": "flip"}),
    "batch padding": pipeline({"type": "flip"}, batch=4, group_by_orientation=False),
    "batch resize": pipeline(batch_resize=[128, 320]),
    "jitter": pipeline(
        {"type": "resize", "jitter": [0.5, 2]},
        {"type": "crop", "size": [200, 200]},
        {"type": "pad", "size": [200, 200]},
    ),
    "mixup, then mosaic": pipeline(MIXUP, MOSAIC),
    "inclusive corners": ("py-faster-rcnn", {}),
}
TURNED = {
    "rotation": (YOLO, {"degrees": 40, "shear": 10}),
    "perspective": (YOLO, {"perspective": 0.001}),
    "yolox": pipeline(MOSAIC, AFFINE, MIXUP),
}


@pytest.mark.parametrize("case", [*UPRIGHT, *TURNED])
def test_the_pixels_lie_in_their_boxes(painted, case):
    name, settings = (UPRIGHT | TURNED)[case]
    checked = 0
    for sample in anchorscope.training_samples(painted, 1, recipe(name, side=256, **settings), 4):
        pixels = sample.image.astype(int)
        # Padding is grey and the ground is black, so only a rectangle sets a channel apart.
        coloured = pixels - pixels.min(axis=2, keepdims=True) > 40
        ys, xs = np.mgrid[: pixels.shape[0], : pixels.shape[1]] + 0.5
        allowed = np.zeros_like(coloured)
        cores = []
        for row in sample.objects.to_pylist():
            (x, y, w, h), channel = row["bbox"], int(row["category"])
            outside = np.maximum(abs(xs - x - w / 2) - w / 2, abs(ys - y - h / 2) - h / 2)
            allowed[..., channel] |= outside < 1.25
            if row["result"] in ("matched", "no-anchor") and min(w, h) > 6:
                cores.append((channel, outside < -1.25))
        assert not (coloured & ~allowed).any()

        for channel, core in cores:
            if case in UPRIGHT:  # it is filled, but where a pasted object covers a part of it
                assert coloured[core, channel].mean() >= (0.3 if "copy_paste" in settings else 1)
            checked += coloured[core, channel].mean() > 0.4
    assert checked >= 8


def test_mixup_blends_whole_samples_with_their_padding(tmp_path):
    coco = CocoFolder(tmp_path / "one")
    Image.new("RGB", (640, 320), (200, 0, 0)).save(coco.images / "a.png")
    Image.new("RGB", (320, 640), (0, 0, 100)).save(coco.images / "b.png")
    coco.document |= {
        "images": [
            {"id": 1, "file_name": "a.png", "width": 640, "height": 320},
            {"id": 2, "file_name": "b.png", "width": 320, "height": 640},
        ],
        "annotations": [rectangle(k, k, 7, 10, 10, 50, 50) for k in (1, 2)],
    }
    samples = anchorscope.training_samples(coco.open(), 1, recipe(YOLO, mixup=1, **STILL))
    image = next(each for each in samples if len(set(each.objects["item_id"])) == 2).image
    half = PADDING // 2
    assert image[320, 320].tolist() == [100, 0, 50]  # the two images cross
    assert image[320, 20].tolist() == [100 + half, half, half]
    assert image[20, 320].tolist() == [half, half, 50 + half]
    assert image[20, 20].tolist() == [PADDING] * 3


def test_without_augmentation_the_pixels_are_the_images_own(tmp_path):
    coco = CocoFolder(tmp_path / "noise")
    noise = np.random.default_rng(0).integers(0, 256, (160, 200, 3), np.uint8)
    Image.fromarray(noise).save(coco.images / "a.png")
    mirrored = recipe(YOLO, side=200, **STILL | {"fliplr": 1})
    image = next(anchorscope.training_samples(coco.open(), 11, mirrored)).image
    assert abs(image[20:180].astype(int) - noise[:, ::-1]).max() <= 1
    assert (image[:20] == PADDING).all()

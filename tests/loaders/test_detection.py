"""Detection batches against the dense reference in `fei.py`."""

import json

import numpy as np
import pytest
from PIL import Image

import anchorscope
from tests.loaders import fei
from tests.samples import GREY, rectangle


def check(sample, document, image, sides=(), grid=None):
    height, width, scale = fei.resize(image["width"], image["height"], *sides)
    boxes = fei.kept_boxes(document, image, scale)
    labels, targets, weights = fei.assign(boxes, height, width, grid)
    assert sample.image.shape == (3, height, width)
    assert sample.info.tolist() == [height, width, scale]
    assert np.array_equal(sample.boxes, boxes)
    assert np.array_equal(sample.weights, weights)
    np.testing.assert_allclose(sample.targets, targets, atol=2e-6)

    drawn = sample.labels >= 0
    assert np.array_equal(sample.labels[drawn], labels[drawn])
    positives, negatives = min((labels == 1).sum(), 128), (labels == 0).sum()
    if len(boxes):
        negatives = min(negatives, 256 - positives)
    assert ((sample.labels == 1).sum(), (sample.labels == 0).sum()) == (positives, negatives)


@pytest.mark.parametrize("step", [4, pytest.param(1, marks=pytest.mark.exhaustive)])
def test_the_demos_images(scenes_json, step):
    document = json.loads(scenes_json.read_text())
    samples = anchorscope.open(scenes_json).detection_batches().samples
    images = [image for image in document["images"] if len(fei.kept_boxes(document, image, 1))]
    assert len(samples) == len(images)
    for place in range(0, len(images), step):
        sample = samples[place]
        assert sample.id == str(images[place]["id"])
        check(sample, document, images[place])


def test_awkward_boxes_and_more_positives_than_the_quota(coco):
    tiles = [(x, y, 34, 34) for x in range(4, 160, 17) for y in range(4, 120, 17)]
    coco.document["annotations"] += [
        *(rectangle(100 + k, 3, 3, *tile) for k, tile in enumerate(tiles)),
        rectangle(41, 1, 9, -5, 150, 30, 40),  # slides in, and is cut
        rectangle(42, 1, 9, 5, 5, 1, 9),  # has no width
        rectangle(43, 1, 9, 50, 50, 40, 40, area=0),
        rectangle(44, 1, 9, 0, 0, 2, 2),  # touches no anchor that takes part
    ]
    samples = coco.open().detection_batches(keep_empty=True).samples
    for sample, image in zip(samples, coco.document["images"], strict=True):
        check(sample, coco.document, image)
    assert samples[0].labels[0] == 1
    assert samples[2].weights.sum() > 4 * 128
    assert (samples[3].labels == 0).sum() > 256


def test_given_sides_and_feature_shapes(coco):
    data, image = coco.open(), coco.document["images"][1]
    fixed = data.detection_batches(short=320, long=350, feature_shape=(15, 20))
    check(fixed.samples[1], coco.document, image, (320, 350), (15, 20))
    floored = data.detection_batches(short=300, feature_shape=lambda h, w: (h // 16, w // 16))
    check(floored.samples[1], coco.document, image, (300, 1000), (18, 23))


def test_images_are_resized_bilinearly_scaled_and_restored(coco):
    # A ramp stays a ramp, away from its ends: pixel centres are at (x + 0.5) / 2 − 0.5.
    ramp = np.dstack([np.tile(np.arange(200), (160, 1)), *np.full((2, 160, 200), 50)])
    Image.fromarray(ramp.astype(np.uint8)).save(coco.images / "a.png")
    scale = anchorscope.Scaling((100, 40, 30), (2, 5, 10))
    batches = coco.open().detection_batches(shuffle=False, short=320, scale=scale)
    image = next(batches).image
    red = np.rint((np.arange(400) + 0.5) / 2 - 0.5)
    assert (image.shape, image.dtype) == ((1, 3, 320, 400), np.float32)
    assert (image[0, 0] == (red - 100) / 2).all()
    assert image[0, 1:, 7, 7].tolist() == [2, 2]
    assert (batches.restore(image)[0, 0] == red).all()


def test_a_batch_is_padded_and_keeps_labels_with_their_targets(coco):
    coco.document["images"][0] |= {"width": 180, "height": 240}  # the file is stretched to this
    batches = coco.open().detection_batches(3, shuffle=False, short=320)
    [batch] = batches
    assert batch.id == ["1", "2", "3"]
    assert batch.image.shape == (3, 3, 426, 400)
    assert batch.info[:, :2].tolist() == [[426, 320], [320, 400], [320, 400]]
    assert batch.boxes[:, :, 4].tolist() == [[1, 2, -1], [1, 3, 2], [3, -1, -1]]
    assert batch.targets.shape == batch.weights.shape == (3, 36, 27, 25)
    for k, sample in enumerate(batches.samples):
        height, width = sample.image.shape[1:]
        assert (batch.image[k, :, :height, :width] == GREY[0]).all()
        assert np.count_nonzero(batch.image[k]) == sample.image.size
        rows, columns = sample.targets.shape[1:]
        labels = batch.labels[k].reshape(9, 27, 25)
        assert np.array_equal(labels[:, :rows, :columns].ravel(), sample.labels)
        assert (labels >= 0).sum() == (sample.labels >= 0).sum()
        assert np.array_equal(batch.targets[k, :, :rows, :columns], sample.targets)
        assert batch.weights[k].sum() == sample.weights.sum()


def test_the_sample_follows_the_seed_and_the_epoch(coco):
    data = coco.open().where("id=2")

    def two_epochs(seed):
        batches = data.detection_batches(seed=seed)
        return [next(batches).labels.tobytes() for _ in range(2)]

    assert two_epochs(1) == two_epochs(1)
    assert len({*two_epochs(1), *two_epochs(2)}) == 4


def test_a_filter_chooses_the_boxes_unless_all_are_asked_for(coco):
    coco.annotation(31)["area"] = 0
    cars = coco.open().where("category=car")
    assert [batch.boxes[0, :, 4].tolist() for batch in cars.detection_batches()] == [[3]]
    assert next(cars.detection_batches(all_objects=True)).boxes[0, :, 4].tolist() == [1, 3, 2]
    assert list(cars.where("id=4").detection_batches()) == []


def test_refusals(coco):
    data = coco.open()
    with pytest.raises(anchorscope.RecipeError, match="one level"):
        data.detection_batches(recipe="torchvision-faster-rcnn")
    with pytest.raises(anchorscope.LoaderError, match="Give a height and a width"):
        next(data.detection_batches(feature_shape=38))
    with pytest.raises(anchorscope.LoaderError, match="Use detection_batches"):
        data.batches(2)

"""Datasets in a real `DataLoader`, with workers and its default collation."""

import numpy as np
import pytest
import torch
from torch.utils.data import ConcatDataset, DataLoader, Subset
from torchvision.ops import nms

import anchorscope
from tests.examples import run_examples
from tests.samples import CocoFolder, write_mnist

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*use of fork:DeprecationWarning", "ignore:This DataLoader will create"
)


@pytest.fixture(params=["fork", "spawn"])
def load(request):
    return lambda data, size: list(
        DataLoader(data, size, num_workers=2, multiprocessing_context=request.param)
    )


@pytest.fixture
def pets(tmp_path):
    coco = CocoFolder(tmp_path / "pets")
    coco.document["images"][0] |= {"width": 180, "height": 240}
    return coco.open()


def test_labelled_images(tmp_path, load):
    pixels, labels = write_mnist(tmp_path, count=30)
    batches = load(anchorscope.open(tmp_path).where("without=1"), 8)
    loaded = [torch.cat(parts).numpy() for parts in zip(*batches, strict=True)]
    np.testing.assert_array_equal(loaded[0], pixels[labels != 1], strict=True)
    np.testing.assert_array_equal(loaded[1], labels[labels != 1].astype(np.int64), strict=True)


def test_images_with_objects_after_a_filter_about_anchors(pets, load):
    [(images, targets)] = load(pets.where("verdict=matched,rescued"), 4)
    assert (images.shape, targets["id"]) == ((3, 3, 240, 200), ["1", "2", "3"])
    # The second image keeps its crowd, although that is dropped and so does not pass the filter.
    assert targets["labels"].tolist() == [[1, 2, -1], [1, 3, 2], [3, -1, -1]]
    assert targets["crowd"][1].tolist() == [0, 0, 1]
    assert targets["boxes"][2].tolist() == [[50, 10, 80, 150], [-1] * 4, [-1] * 4]


def test_detection_samples_stack_as_our_own_batches_do(pets, load):
    batches = pets.detection_batches(3, shuffle=False, seed=5, short=320, scale="unit")
    [theirs], [ours] = load(batches.samples, 3), batches
    assert list(theirs.id) == ours.id
    for tensor, array in zip(theirs[:-1], ours[:-1], strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array, strict=True)
    assert np.array_equal(batches.restore(theirs.image), batches.restore(ours.image))


def test_wrappers(pets):
    [(images, _)] = DataLoader(Subset(pets, [3, 0]), 2)
    assert images.shape == (2, 3, 240, 200)
    [(_, targets)] = DataLoader(ConcatDataset([pets, pets]), 8, collate_fn=anchorscope.collate)
    assert targets["boxes"].shape == (8, 3, 4)


def test_suppression_keeps_what_torchvision_keeps():
    generator = np.random.default_rng(0)
    boxes, scores = generator.uniform(1, 60, (500, 4)), generator.random(500)
    corners = torch.tensor(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]))
    expected = nms(corners, torch.tensor(scores), 0.4)
    assert anchorscope.masks.box_nms(boxes, 0.4, scores).tolist() == expected.tolist()


def test_the_manuals_example():
    assert isinstance(run_examples("training.md")["batch"].labels, torch.Tensor)

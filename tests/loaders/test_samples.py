"""Indexing and pickling, as a DataLoader does them. `conformance` tries the real one."""

import multiprocessing
import operator
import pickle

import numpy as np
import pytest

import anchorscope
from anchorscope.saved.flags import add_flags
from tests.samples import ids, write_mnist


def test_indexing(tmp_path):
    pixels, _ = write_mnist(tmp_path)
    data = anchorscope.open(tmp_path).where("category=1,2")
    for place, row, label in ((0, 1, 1), (np.int64(2), 4, 1), (-1, 5, 2), (np.int8(-4), 1, 1)):
        assert np.array_equal(data[place][0], pixels[row])
        assert data[place][1] == label
    assert [label for _, label in data] == [1, 2, 1, 2]
    images, labels = anchorscope.collate(data.__getitems__([3, 0]))
    assert (images.tolist(), labels.tolist()) == (pixels[[5, 1]].tolist(), [2, 1])
    for place in (4, -5):
        with pytest.raises(IndexError, match="among 4 images"):
            data[place]
    for place in ("test/1", 1.0, slice(2)):
        with pytest.raises(TypeError, match="whole number"):
            data[place]


def test_an_image_comes_with_the_objects_that_match(coco):
    coco.annotation(12)["bbox"] = coco.annotation(12)["segmentation"] = None
    data = coco.open()
    image, target = data.where("supercategory=animal")[1]
    assert (image.shape, image.dtype) == ((3, 160, 200), np.uint8)
    assert {key: np.asarray(value).tolist() for key, value in target.items()} == {
        "id": "2",
        "size": [160, 200],
        "boxes": [[10, 10, 130, 110], [140, 100, 190, 150]],
        "labels": [1, 2],
        "crowd": [0, 1],
    }
    image, target = data.samples(resize=(80, 50))[0]
    assert (image.shape, target["boxes"].tolist()) == ((3, 80, 50), [[2.5, 10, 7.5, 20]])


def test_an_image_that_is_missing_or_absurd_is_named_and_blocks_no_other(coco):
    coco.document["images"][0] |= {"width": 900_000, "height": 900_000}
    (coco.images / "b.png").unlink()
    data = coco.open()
    with pytest.raises(anchorscope.LoaderError, match="Image 1 would be 900000×900000"):
        data[0]
    batches = data.where("id=2,3").detection_batches(shuffle=False, short=160)
    with pytest.raises(anchorscope.DatasetError, match=r"b\.png is not in the folder"):
        next(batches)
    assert next(batches).id == ["3"]


def test_samples_of_different_sizes_are_padded_for_a_batch(coco):
    coco.document["images"][3] |= {"width": 100, "height": 300}
    data = coco.open()
    images, targets = anchorscope.collate([data[0], data[3]])
    assert images.shape == (2, 3, 300, 200)
    assert images[0, :, :160].all()
    assert images[1, :, :, :100].all()
    assert np.count_nonzero(images) == 3 * (160 * 200 + 300 * 100)
    assert targets["labels"].tolist() == [[1, 2], [-1, -1]]
    assert (targets["id"], targets["size"].tolist()) == (["1", "4"], [[160, 200], [300, 100]])

    def shapes(samples):
        return {(image.shape, own["boxes"].shape) for image, own in samples.__getitems__([0, 3])}

    assert shapes(data) == {((3, 300, 200), (2, 4))}
    assert len(shapes(data.samples(pad=False))) == 2


def test_a_pickle_is_small_and_keeps_the_order(tmp_path):
    write_mnist(tmp_path, count=3000)
    data = anchorscope.open(tmp_path, name="mine").where("category=1&sort=random&seed=4")
    assert data[0][1] == 1
    content = pickle.dumps(data)
    copy = pickle.loads(content)
    assert len(content) < 2000
    assert (type(copy), copy.name, ids(copy.items)) == (type(data), "mine", ids(data.items))

    write_mnist(tmp_path, count=2000)
    with pytest.raises(anchorscope.DatasetError, match="have changed"):
        pickle.loads(content)


@pytest.mark.usefixtures("own_home")
def test_a_pickle_keeps_what_flags_and_anchors_selected(worked):
    add_flags(worked.workspace, np.array([0, 1, 3]), False, "odd", "")
    data = worked.where("flag=odd").where(
        "verdict=rescued&sort=-best_iou", "torchvision-faster-rcnn"
    )
    add_flags(worked.workspace, np.array([4]), False, "odd", "")
    copy = pickle.loads(pickle.dumps(data))
    assert (ids(copy.items), ids(copy.objects)) == (["2", "4", "1"], ["4", "5", "3"])
    assert ids(copy.where("cause=too-small").objects) == ["3"]


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_other_processes_read_the_same(coco, method):
    data = coco.open().where("category=car")
    anchored = data.detection_batches(seed=3, short=200).samples
    with multiprocessing.get_context(method).Pool(1) as pool:
        (_, target), detection = pool.starmap(operator.getitem, [(data, 1), (anchored, 0)])
    assert target["boxes"].tolist() == [[50, 10, 80, 150]]
    assert np.array_equal(detection.labels, anchored[0].labels)

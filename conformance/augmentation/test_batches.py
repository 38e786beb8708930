"""The sizes of batches, against the frameworks' own."""

import pytest
import torch
from torchvision.models.detection.transform import GeneralizedRCNNTransform

import anchorscope
from anchorscope.anchors.simulation.results import Schedule, run_of
from conformance.augmentation import loaders
from conformance.augmentation.fixed_draws import drawing_from
from tests.anchors.augmentation.comparison import replay
from tests.anchors.augmentation.scenes import write_scenes
from tests.anchors.augmentation.tape import Tape

pytestmark = pytest.mark.filterwarnings("ignore")


def first_epoch(root, recipe):
    run = run_of(anchorscope.open(root).workspace, recipe, Schedule(1))
    (chunk,) = run.chunks()
    return run.batches(*chunk)


@pytest.mark.parametrize("imgsz", [320, 640, 1280])
@pytest.mark.parametrize("trainer", [loaders.ultralytics, loaders.yolov5])
def test_rectangular_batches(tmp_path, trainer, imgsz):
    loader = trainer(write_scenes(tmp_path, "yolo"), fixed=False, rect=True, imgsz=imgsz)
    ours = first_epoch(tmp_path, loader.recipe)
    assert ours.batches_wh.T.tolist() == [loader.sample(image)[0] for image in ours.images]


def test_padding_to_the_batch(tmp_path):
    changes = {"augmentation.batch": 3, "augmentation.group_by_orientation": False}
    recipe = anchorscope.recipe("torchvision-faster-rcnn", changes)
    ours = first_epoch(write_scenes(tmp_path, "coco"), recipe)
    transform = GeneralizedRCNNTransform(800, 1333, [0], [1])
    for first in range(0, len(ours.images), 3):
        sizes_wh = ours.samples.sizes_wh.T[first : first + 3]
        *_, h, w = transform.batch_images([torch.empty(1, h, w) for w, h in sizes_wh]).shape
        assert ours.inputs_wh.T[first : first + 3].tolist() == [[w, h]] * len(sizes_wh)


def test_yolox_resizes_a_whole_batch(tmp_path):
    loaders.import_mmdet()
    from mmdet.models.data_preprocessors import BatchSyncRandomResize

    changes = {"resize.short": 640, "resize.long": 640, "augmentation.batch_resize": [480, 800]}
    changes["augmentation.transforms"] = [{"type": "resize"}, {"type": "pad"}]
    data = anchorscope.open(write_scenes(tmp_path, "coco"))
    run = run_of(data.workspace, anchorscope.recipe("mmdet-retinanet", changes), Schedule(1))
    for seed in range(40):
        with drawing_from(Tape(seed)):
            h, w = BatchSyncRandomResize((480, 800))._get_random_size(1.0, "cpu")
        assert replay(run, seed, seed).batches_wh.ravel().tolist() == [w, h]

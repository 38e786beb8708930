"""Importing real torchvision models, and building them from exported snippets."""

import pytest
import torch
from torchvision import models
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator

from anchorscope.anchors.frameworks import export_snippet, import_model
from anchorscope.anchors.recipes import differences, edit, preset
from conformance.cases import PRESETS, edited_recipe, images
from conformance.comparison import assert_same_assignment


def stock(builder, **options):
    return getattr(detection, builder)(weights=None, weights_backbone=None, **options)


def assert_imports_exactly(model):
    imported = import_model(model)
    assert imported.unhonoured == []
    for gt in images(0):
        assert_same_assignment(imported.recipe, model.eval(), *gt)
    return imported.recipe


@pytest.mark.parametrize(
    ("builder", "name"),
    [
        ("fasterrcnn_resnet50_fpn", "torchvision-faster-rcnn"),
        ("fasterrcnn_resnet50_fpn_v2", "torchvision-faster-rcnn"),
        ("maskrcnn_resnet50_fpn", "torchvision-faster-rcnn"),
        ("retinanet_resnet50_fpn", "torchvision-retinanet"),
        ("retinanet_resnet50_fpn_v2", "torchvision-retinanet"),
        ("fcos_resnet50_fpn", "torchvision-fcos"),
        ("ssd300_vgg16", "torchvision-ssd300"),
    ],
)
def test_stock_model_is_its_preset(builder, name):
    assert assert_imports_exactly(stock(builder)) == preset(name)


@pytest.mark.parametrize("size", ["", "_320"])
def test_mobilenet_fpn_has_its_own_strides(size):
    recipe = assert_imports_exactly(stock(f"fasterrcnn_mobilenet_v3_large{size}_fpn"))
    assert recipe.levels.strides == (32, 32, 64)


def test_backbone_with_one_level():
    backbone = models.mobilenet_v2().features
    backbone.out_channels = 1280
    generator = AnchorGenerator(((32, 64, 128),), ((0.5, 1, 2),))
    recipe = assert_imports_exactly(detection.RetinaNet(backbone, 2, anchor_generator=generator))
    assert recipe.levels.strides == (32,)


def test_ssdlite_has_a_step_that_is_no_whole_number():
    recipe = assert_imports_exactly(stock("ssdlite320_mobilenet_v3_large"))
    assert recipe.levels.strides == (16, 32, 64, 107, 160, 320)


@pytest.mark.parametrize(
    ("size", "steps"), [((384, 384), None), ((330, 300), [16, 32, 60, 99, 160, 330])]
)
def test_ssd_on_another_backbone(size, steps):
    backbone = stock("ssdlite320_mobilenet_v3_large").backbone
    generator = DefaultBoxGenerator([[2]] * 6, steps=steps)
    assert_imports_exactly(detection.ssd.SSD(backbone, generator, size, 2))


def test_keypoint_rcnn_trains_at_many_sizes():
    imported = import_model(stock("keypointrcnn_resnet50_fpn"))
    assert imported.unhonoured == []
    resize = {"type": "resize", "short": [640, 672, 704, 736, 768, 800]}
    assert differences(imported.recipe, preset("torchvision-faster-rcnn")) == {
        "augmentation.transforms": [resize, {"type": "flip"}],
        "augmentation.for_short": 800,
    }


def test_import_leaves_the_model_and_the_random_state_alone():
    model = stock("fasterrcnn_mobilenet_v3_large_320_fpn").train()
    before = {name: value.clone() for name, value in model.state_dict().items()}
    random_state = torch.get_rng_state()

    assert import_model(torch.nn.DataParallel(model)) == import_model(model)

    assert all(module.training for module in model.modules())
    assert all(torch.equal(before[name], value) for name, value in model.state_dict().items())
    assert torch.equal(random_state, torch.get_rng_state())


@pytest.mark.parametrize("seed", [None, *range(5)])
@pytest.mark.parametrize("name", PRESETS)
def test_snippet_builds_a_model_that_reads_back_as_the_recipe(name, seed):
    recipe = preset(name) if seed is None else edited_recipe(name, seed)
    if seed == 4:
        recipe = edit(recipe, {"resize.fit": "stretch"})
    snippet = export_snippet(recipe)
    assert not [note for note in snippet.unhonoured if "cannot be set" in note]

    names = {}
    exec(snippet.text, names)

    assert differences(assert_imports_exactly(names["model"]), recipe) == {}

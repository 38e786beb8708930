"""Stand-ins with torchvision's attributes; `conformance/` tests the real models."""

from types import SimpleNamespace

import numpy as np
import pytest

from anchorscope.anchors.frameworks import export_snippet, import_model
from anchorscope.anchors.generator import place_anchors
from anchorscope.anchors.input_transform import transform_for
from anchorscope.anchors.recipes import differences, edit, preset
from anchorscope.errors import RecipeError


def part(kind, **attributes):
    return type(kind, (SimpleNamespace,), {})(**attributes)


class Tensor:
    def detach(self):
        return self

    def to(self, device):
        return self

    def new_zeros(self, shape):
        return SimpleNamespace(shape=shape)


class Backbone:
    def __init__(self, *strides, cells=lambda side, stride: -(-side // stride)):
        self.strides, self.cells, self.training = strides, cells, True

    def parameters(self):
        return [Tensor()]

    buffers = parameters

    def eval(self):
        self.training = False
        return self

    def __call__(self, batch):
        return {
            number: SimpleNamespace(shape=[self.cells(side, stride) for side in batch.shape[2:]])
            for number, stride in enumerate(self.strides)
        }


def transform(**changes):
    stock = {"min_size": (800,), "max_size": 1333, "size_divisible": 32, "image_mean": [0] * 3}
    return part("GeneralizedRCNNTransform", **stock | changes)


def matcher(low, high):
    return part("Matcher", low_threshold=low, high_threshold=high, allow_low_quality_matches=True)


def generator(sizes, ratios=(0.5, 1, 2)):
    return part("AnchorGenerator", sizes=sizes, aspect_ratios=[ratios] * len(sizes))


def faster_rcnn(sizes=((32,), (64,), (128,), (256,), (512,)), kind="FasterRCNN", **changes):
    rpn = part(
        "RegionProposalNetwork",
        anchor_generator=generator(sizes),
        proposal_matcher=matcher(0.3, 0.7),
        box_coder=part("BoxCoder", weights=(1.0,) * 4),
        fg_bg_sampler=part(
            "BalancedPositiveNegativeSampler", batch_size_per_image=256, positive_fraction=0.5
        ),
    )
    stock = {"rpn": rpn, "backbone": Backbone(4, 8, 16, 32, 64), "transform": transform()}
    return part(kind, **stock | changes)


def ssd(backbone, steps):
    return part(
        "SSD",
        backbone=backbone,
        transform=transform(fixed_size=(100, 100), size_divisible=1),
        anchor_generator=part(
            "DefaultBoxGenerator",
            aspect_ratios=[[2], []],
            scales=[0.2, 0.5, 1.0],
            steps=steps,
            clip=True,
        ),
        proposal_matcher=matcher(0.5, 0.5),
        box_coder=part("BoxCoder", weights=(10, 10, 5, 5)),
        neg_to_pos_ratio=4.0,
    )


def test_stock_model_is_its_preset_and_is_left_alone():
    model = faster_rcnn()
    imported = import_model(SimpleNamespace(module=model))
    assert (imported.recipe, imported.unhonoured) == (preset("torchvision-faster-rcnn"), [])
    assert model.backbone.training


def test_submodules_are_found_apart_from_the_attributes_as_torch_keeps_them():
    model = faster_rcnn()
    children = {name: vars(model).pop(name) for name in ("rpn", "backbone", "transform")}
    for name, child in children.items():
        setattr(type(model), name, child)
    type(model).named_children = lambda self: iter(children.items())
    assert import_model(model).recipe == preset("torchvision-faster-rcnn")


def test_strides_come_from_the_backbone():
    imported = import_model(faster_rcnn([(32, 64)] * 3, backbone=Backbone(32, 32, 64)))
    assert (imported.recipe.levels.strides, imported.unhonoured) == ((32, 32, 64), [])


def test_fcos():
    model = part(
        "FCOS",
        backbone=Backbone(8, 16, 32, 64, 128),
        transform=transform(min_size=(600,)),
        anchor_generator=generator([(8,), (16,), (32,), (64,), (128,)], (1.0,)),
        center_sampling_radius=2,
    )
    changes = differences(import_model(model).recipe, preset("torchvision-fcos"))
    assert changes == {"resize.short": 600, "matching.radius": 2}


def test_ssd_without_steps_spreads_its_cells_evenly():
    imported = import_model(ssd(Backbone(10, 40), steps=None))
    grid = place_anchors(imported.recipe, transform_for(imported.recipe.resize, 100, 100))
    np.testing.assert_allclose(grid.levels[1].centres[0][0], [100 / 6, 50, 500 / 6], rtol=1e-6)
    assert imported.unhonoured == []
    assert "steps=None" in export_snippet(imported.recipe).text


def test_ssd_keeps_grids_that_follow_from_no_stride():
    imported = import_model(ssd(Backbone(8, 32, cells=int.__floordiv__), steps=[8, 32]))
    assert imported.recipe.levels.grids_hw == ((12, 12), (3, 3))
    assert (imported.recipe.sampler.positive_fraction, imported.unhonoured) == (0.2, [])


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (faster_rcnn(transform=transform(_skip_resize=True)), "_skip_resize = True"),
        (faster_rcnn(kind="MyDetector"), "model is of the class MyDetector"),
        (faster_rcnn(backbone=None), "its strides are taken as [4, 8, 16, 32, 64]"),
        (faster_rcnn(backbone=Backbone(4, 8, 16, 32, 64, cells=int.__floordiv__)), "rounded up"),
    ],
)
def test_what_is_not_honoured_is_named(model, named):
    (note,) = import_model(model).unhonoured
    assert named in note


def test_several_sizes_are_multi_scale_training_and_are_written_back():
    imported = import_model(faster_rcnn(transform=transform(min_size=(640, 800))))
    assert (imported.recipe.augmentation.transforms[0].short, imported.unhonoured) == (
        (640, 800),
        [],
    )
    larger = edit(imported.recipe, {"resize.short": 1000})
    assert "min_size=(800, 1000)," in export_snippet(larger).text


def test_sizes_set_after_construction_are_named():
    model = faster_rcnn([(16,)], backbone=Backbone(16))
    # Size 32 with the ratios 0.5, 1 and 2.
    built = np.array([[-23, -11, 23, 11], [-16, -16, 16, 16], [-11, -23, 11, 23]])
    model.rpn.anchor_generator.cell_anchors = [built]
    assert "cell_anchors, which the model really uses" in import_model(model).unhonoured[0]
    model.rpn.anchor_generator.sizes = [(32,)]
    assert import_model(model).unhonoured == []


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (3, "int: this is no torchvision detector"),
        (faster_rcnn([(32,)]), "anchors for 1 levels, but the backbone returns 5"),
        (faster_rcnn(transform=None), "model.transform is missing"),
    ],
)
def test_other_objects_are_refused(model, cause):
    with pytest.raises(RecipeError, match=cause):
        import_model(model)

import pytest
import yaml

from anchorscope.anchors.frameworks import import_config
from anchorscope.anchors.recipes import preset
from anchorscope.errors import RecipeError

ANCHORS = [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]]
# Layers 0 to 5 have the strides 2 to 64; layer 6 has 32 again, and 7 and 8 have 16.
BACKBONE = [[-1, 1, "Focus", [16, 3]]] + [[-1, 1, "Conv", [16, 3, 2]] for _ in range(5)]
HEAD = [
    [-1, 1, "nn.Upsample", [None, 2, "nearest"]],
    [-1, 1, "nn.ConvTranspose2d", [16, 4, 2, 1]],
    [[-1, 3], 1, "Concat", [1]],
]


def read(sources=(2, 8, 6), module="Detect", **keys):
    head = [*HEAD, [list(sources), 1, module, ["nc", "anchors"]]]
    model = {"nc": 80, "anchors": ANCHORS, "backbone": BACKBONE, "head": head}
    return import_config(yaml.safe_dump(model | keys), "model.yaml")


def test_stock_anchors_and_strides_are_the_preset():
    imported = read()
    assert imported.recipe == preset("yolov5")
    assert imported.unhonoured == [
        "anchor_t is set outside this file: the default, 4, is used.",
        "imgsz is set outside this file: the default, 640, is used.",
    ]


def test_p6_rounds_the_size_up_to_its_coarsest_cell():
    imported = read((2, 3, 4, 5), anchors=[*ANCHORS, [400, 600] * 3], imgsz=650, anchor_t=2.5)
    recipe = imported.recipe
    assert recipe.levels.strides == (8, 16, 32, 64)
    assert (recipe.resize.short, recipe.resize.long, recipe.matching.limit) == (704, 704, 2.5)
    assert imported.unhonoured == []


@pytest.mark.parametrize("sources", [(2, 3, 4), (4, 3, 2)])
@pytest.mark.parametrize("anchors", [ANCHORS, ANCHORS[::-1]])
def test_the_smallest_anchors_go_to_the_finest_level(sources, anchors):
    assert read(sources, anchors=anchors).recipe == preset("yolov5")


def test_a_count_of_anchors_gets_the_stock_shapes_and_a_note():
    imported = read((1, 2), anchors=3)
    assert imported.recipe.shapes.sizes_wh == (
        ((5, 6.5), (8, 15), (16.5, 11.5)),
        ((10, 13), (16, 30), (33, 23)),
    )
    assert imported.unhonoured[0].startswith("anchors = 3 is not honoured")


def test_a_runs_options_name_their_augmentation():
    text = "hyp: {anchor_t: 3.0, mosaic: 1.0, mixup: 0.0}\nimgsz: 320\nrect: true"
    imported = import_config(text, "opt.yaml")
    assert (imported.recipe.matching.limit, imported.recipe.resize.long) == (3, 320)
    assert [note.partition(" is not")[0] for note in imported.unhonoured[2:]] == [
        "hyp.mosaic = 1.0",
        "rect = True",
    ]


def test_a_foreign_head_is_named():
    assert "['IDetect'] are not YOLOv5's" in read(module="IDetect").unhonoured[0]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"sources": (2, 3)}, "the model has 2 levels"),
        ({"sources": (2, 3, 40)}, r"layer 9 takes its input from \[2, 3, 40\]"),
        ({"anchors": [[1, 2, 3]] * 3}, "odd length"),
        ({"backbone": [[-1, 1, "Conv", [8, 3, 0]]]}, r"layer 0 \(Conv\) has the stride"),
    ],
)
def test_inconsistent_models_are_refused(keys, cause):
    with pytest.raises(RecipeError, match=f"^model.yaml: .*{cause}"):
        read(**keys)

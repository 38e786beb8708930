import ast

import pytest
import yaml

from anchorscope.anchors.frameworks import export_snippet, import_config
from anchorscope.anchors.recipes import edit, preset
from anchorscope.errors import RecipeError
from tests.anchors.frameworks.configs import changes_of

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
    assert (imported.recipe.preset, changes_of(imported.recipe)) == ("yolov5", {})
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
    assert changes_of(read(sources, anchors=anchors).recipe) == {}


def test_a_runs_options_hold_its_hyperparameters():
    text = "hyp: {anchor_t: 3.0, mosaic: 1.0, mixup: 0.0}\nimgsz: 320\nrect: true"
    imported = import_config(text, "opt.yaml")
    assert (imported.recipe.matching.limit, imported.recipe.resize.long) == (3, 320)
    assert (imported.recipe.augmentation.rect, imported.unhonoured[1:]) == (True, [])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"sources": (2, 3)}, "the model has 2 levels"),
        ({"sources": (2, 3, 40)}, r"layer 9 takes its input from \[2, 3, 40\]"),
        ({"anchors": 3}, "training fits that many"),
        ({"module": "IDetect"}, "the head is 'IDetect'.*YOLOv7"),
        ({"module": "DDetect"}, "the head is 'DDetect'.*GELAN"),
        ({"module": "MyDetect"}, "the head is 'MyDetect'"),
        ({"backbone": [*BACKBONE[1:], [-1, 1, "MP", []]]}, "layer 5 is 'MP'.*YOLOv7"),
        ({"backbone": [*BACKBONE[1:], [-1, 1, "C3Mine", []]]}, "layer 5 is 'C3Mine'"),
        ({"backbone": [*BACKBONE[1:], [-1, 2, "Conv", [8, 3, 2]]]}, "layer 5 .* is repeated"),
        ({"backbone": [*BACKBONE[1:], [-1, 1, "SPP", []]]}, r"layer 8 .* strides \[8.0, 16.0\]"),
        ({"head": [[[2, 3, 4], 1, "Detect", ["nc"]]]}, "as in YOLOv9"),
        ({"anchors": [[1, 2, 3]] * 3}, "odd length"),
        ({"backbone": [[-1, 1, "Conv", [8, 3, 0]]]}, r"layer 0 \(Conv\) has the stride"),
    ],
)
def test_inconsistent_models_are_refused(keys, cause):
    with pytest.raises(RecipeError, match=f"^model.yaml: .*{cause}"):
        read(**keys)


def test_an_early_run_has_img_size_and_its_hyperparameters_beside_it(tmp_path):
    (tmp_path / "hyp.yaml").write_text("anchor_t: 2.5")
    text = "weights: yolov5s.pt\ncfg: ''\nhyp: data/hyp.scratch.yaml\nimg_size:\n- 1280\n- 640"
    imported = import_config(text, "opt.yaml", tmp_path)
    expected = {"resize.short": 1280, "resize.long": 1280, "matching.limit": 2.5}
    assert (changes_of(imported.recipe), imported.unhonoured) == (expected, [])


def test_a_run_has_the_anchors_of_its_model(tmp_path):
    run = tmp_path / "runs" / "train" / "exp"
    run.mkdir(parents=True)
    (tmp_path / "mine.yaml").write_text("anchors:\n- [4, 5] # P2/4\n- [9, 7] # P3/8")

    own = import_config("cfg: mine.yaml\nweights: yolov5s.pt\nhyp: {}", "opt.yaml", run).recipe
    p6 = import_config("cfg: ''\nweights: C:\\yolov5m6.pt\nhyp: {}", "opt.yaml", run).recipe

    assert (own.levels.strides, own.shapes.sizes_wh) == ((4, 8), (((4, 5),), ((9, 7),)))
    assert (p6.levels.strides[-1], p6.shapes.sizes_wh[-1][-1]) == (64, (925, 792))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("weights: best.pt\nhyp: {}", "weights = 'best.pt': the anchors of this model"),
        ("cfg: gone.yaml\nweights: yolov5s.pt\nhyp: {}", "cfg = 'gone.yaml'"),
        ("hyp: {anchors: 3.4}", "training fits that many"),
        ("hyp: hyp.yaml\nv5_metric: false", "YOLOv7"),
        ("hyp: {dfl: 1.5, anchor_t: 5}", "YOLOv9"),
        ("anchors: [[10, 14], [81, 82]]", "the strides of these levels are unknown"),
    ],
)
def test_unknown_anchors_are_not_replaced_by_the_stock_ones(text, cause):
    with pytest.raises(RecipeError, match=f"^opt.yaml: .*{cause}"):
        import_config(text, "opt.yaml")


def ultralytics(head, **keys):
    """A model whose backbone halves the size at the same layers as YOLO11's."""
    backbone = [[-1, 1, "ADown" if n in (0, 1, 3, 5, 7) else "C3k2", [8]] for n in range(11)]
    return import_config(yaml.safe_dump({"backbone": backbone, "head": head, **keys}), "a").recipe


def test_ultralytics_models_have_points_on_their_own_levels():
    assert ultralytics([[[4, 6, 10], 1, "Segment", ["nc", 32]]]) == preset("ultralytics-yolo11")
    finer = ultralytics([[[2, 4, 6, 10], 1, "Detect", ["nc"]]])
    assert finer.levels.strides == (4, 8, 16, 32)
    assert finer.matching.settings(finer.levels.strides)["enlarge_under"] == 8
    one_to_one = ultralytics([[[4, 6, 10], 1, "Detect", ["nc"]]], end2end=True)
    assert one_to_one == preset("ultralytics-yolo26")


@pytest.mark.parametrize("strides", [[4, 8, 16, 32], [8, 16, 32, 64], [4, 16], [128]])
def test_yolo11s_snippet_builds_a_head_for_the_levels(strides):
    changes = {"levels.strides": strides, "shapes.sizes": [[stride] for stride in strides]}
    snippet = export_snippet(edit(preset("ultralytics-yolo11"), changes))
    script, _, command = snippet.text.partition("<<'END'\n")[2].partition("END\n")
    values = [line.value for line in ast.parse(script).body if isinstance(line, ast.Assign)]
    assert list(ultralytics(ast.literal_eval(values[1])).levels.strides) == strides
    name = f"yolo11n-strides-{'-'.join(map(str, strides))}.yaml"
    assert f'open("{name}"' in script
    assert command.startswith(f"yolo train model={name} pretrained=yolo11n.pt ")
    assert snippet.unhonoured == []


def test_yolov5s_snippet_builds_a_head_on_the_models_own_backbone():
    changes = {"levels.strides": [4, 8, 16, 32], "shapes.sizes_wh": [[[5, 5]] * 3]}
    snippet = export_snippet(edit(read().recipe, changes))
    assert read(**yaml.safe_load(snippet.text)).recipe.levels.strides == (4, 8, 16, 32)
    assert snippet.unhonoured == []
    assert "head" not in yaml.safe_load(export_snippet(read().recipe).text)

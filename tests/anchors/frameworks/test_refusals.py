"""Whatever a config holds, the outcome is a recipe or a short `RecipeError`."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchorscope.anchors.frameworks import export_snippet, import_config
from anchorscope.anchors.frameworks.documents import parse_python
from anchorscope.anchors.recipes import preset, to_toml
from anchorscope.anchors.sources import read_recipe
from anchorscope.errors import RecipeError
from tests.anchors.frameworks.test_detectron2 import DUMPED
from tests.anchors.frameworks.test_mmdet import ATSS, FASTER_RCNN, SSD, VERSION_2, WRAPPED


def doubling(first, line):
    return first + "".join(line.format(n + 1, n) for n in range(30))


CASES = {
    "empty": ("", "no config that can be imported"),
    "prose": ("hello", "no config that can be imported"),
    "no-layers": ("backbone: []\nhead: []", "the model has no layers"),
    "arguments": ("task: classify\nimgsz: 640\noverlap_mask: true", "task = 'classify'"),
    "dataset": ("train: images\nnames: [cat]", "a dataset, not a model"),
    "many-datasets": (WRAPPED.replace("one, one", "one, " * 61), "over 60 datasets"),
    "darknet": ("[net]\nwidth=416", "Darknet"),
    "tensorflow": ("model {\n  ssd {}\n}", "TensorFlow"),
    "mmyolo": ("default_scope = 'mmyolo'\nmodel = dict(bbox_head=dict(type='A'))", "MMYOLO"),
    "bad-yaml": ("MODEL:\n  a: [1\n", "line 3: this is not valid YAML"),
    "control-character": ("MODEL: \0", "not valid YAML"),
    "bad-escape": ('MODEL: "\\UFFFFFFFF"', "not valid YAML"),
    "bad-date": ("MODEL: 2020-13-45", "line 1: this is no valid timestamp"),
    "bad-bool": ("MODEL: !!bool maybe", "line 1: this is no valid bool"),
    "disguised-bool": ("MODEL: !!bool {=: maybe}", "not valid YAML"),
    "aliases": (doubling("a0: &a0 [1]\n", "a{0}: &a{0} [*a{1}, *a{1}]\n"), "30,000 values"),
    "merges": (doubling("a0: &a0 {a: 1}\n", "a{0}: &a{0} {{<<: [*a{1}, *a{1}]}}\n"), "30,000"),
    "self-reference": ("MODEL: &a {RPN: *a}", "contain themselves"),
    "deep-yaml": ("MODEL:\n" + "- " * 50_000, "nested"),
    "long-number": ("MODEL: " + "9" * 5000, "line 1: a number has more than 40 digits"),
    "base-60": ("MODEL: 1" + ":1" * 5000, "more than 40 digits"),
    "wrong-table": ("MODEL: 3", "MODEL = 3: expected object, got int"),
    "nan": ("MODEL: {RPN: {IOU_THRESHOLDS: [.nan, 1]}}", r"IOU_THRESHOLDS = \[nan, 1\]"),
    "huge-size": (
        "MODEL: {RPN: {}}\nINPUT: {MAX_SIZE_TRAIN: 99999999999999999999999}",
        "INPUT.MAX_SIZE_TRAIN",
    ),
    "crossed": ("MODEL: {RPN: {IOU_THRESHOLDS: [0.7, 0.3]}}", "matching.low"),
    "too-many-anchors": ("anchors:\n- [8, 8] # P3/8\nanchor_t: 4\nimgsz: 16384", "the limit is"),
    "bad-python": ("model = dict(\n", "line 1: this is not valid Python"),
    "null-byte": ("model = \0", "not valid Python"),
    "names": (doubling("model = 1\na0 = [1]\n", "a{0} = [a{1}, a{1}]\n"), "30,000 values"),
    "deep-python": ("model = " + "[" * 5000, "nested"),
    "signs": ("model = " + "-" * 100_000 + "1", "nested"),
    "long-sum": ("model = " + "1+" * 100_000 + "1", "nested"),
    "long-hexadecimal": ("model = 0x" + "f" * 50_000, "more than 40 digits"),
    "anchor-free": ("model = dict(bbox_head=dict(type='FCOSHead'))", "type = 'FCOSHead'"),
}


@pytest.mark.parametrize("name", CASES)
def test_bad_config_is_refused_with_its_cause(name):
    text, cause = CASES[name]
    with pytest.raises(RecipeError, match=f"^mine: .*{cause}") as refusal:
        import_config(text, "mine")
    assert len(str(refusal.value)) < 400


LAYERS = "backbone: [[-1, 1, Conv, [8, 3, 8]]]\nhead: [[[0, 0, 0], 1, Detect, [nc, anchors]]]\n"
SOUND = [DUMPED, FASTER_RCNN, VERSION_2, ATSS, SSD, WRAPPED]
SOUND += [LAYERS.replace(", anchors", ""), export_snippet(preset("yolov5")).text + LAYERS]
VALUE = re.compile(r"\[[^][]*\]|\([^()]*\)|'\w+'|-?\b[\d.]+\b|\b[Tt]rue\b|\{[^{}]*\}")
ODD = ["0", "-1", "1e308", "1e-320", "9" * 30, "[]", "[[]]", "[0]", "[[1], 2]", "{}", "{1: 2}"]
ODD += ["''", "'x'", "None", "null", "True", ".inf", "[None]", "['']", "'(1,'", "1j"]


@settings(derandomize=True, max_examples=400)
@given(st.sampled_from(SOUND), st.integers(0, 999), st.sampled_from(ODD))
def test_one_odd_value_never_escapes_as_another_error(text, place, odd):
    values = list(VALUE.finditer(text))
    start, end = values[place % len(values)].span()
    with suppress(RecipeError):
        export_snippet(import_config(text[:start] + odd + text[end:], "mine").recipe)


@pytest.mark.parametrize("name", ["recipe.yaml", "config.toml", "notes.txt", "download"])
def test_a_file_is_told_by_its_content(name):
    for text, expected in [
        ('preset = "yolov5"', "yolov5"),
        (to_toml(preset("mmdet-atss")).replace("\n", "\r\n  "), "mmdet-atss"),
        (DUMPED, "detectron2-faster-rcnn"),
        (FASTER_RCNN, "mmdet-faster-rcnn"),
        (json.dumps(parse_python(SSD)), "mmdet-retinanet"),
        (LAYERS.replace(", anchors", "") + "script: |\n  shapes = {}", "ultralytics-yolo11"),
    ]:
        assert read_recipe(text, name).recipe.preset == expected
    with pytest.raises(RecipeError, match=f"^{name}: This is not valid TOML"):
        read_recipe("[matching]\nhigh = 0,6", name)


def test_lists_are_joined_and_repeated_as_python_does_within_a_limit():
    values = parse_python(
        "a = [0.] * 4\nb = 2 * [1, 2] + a[0] * 1\nc = (1,) * 2 + (3,)\nd = a * -1"
    )
    assert (values["a"], values["c"], values["d"]) == ([0, 0, 0, 0], [1, 1, 3], [])
    assert repr(values["b"]) == "<code on line 2>"
    assert parse_python("a = 2 * [1, 2] + [3]")["a"] == [1, 2, 1, 2, 3]
    for source in ("[0] * 101", "[0] * 60 + [0] * 60", f"[] * {10**30}", "[0] * 2.0", "[0] - [0]"):
        assert repr(parse_python(f"a = {source}")["a"]) == "<code on line 1>"

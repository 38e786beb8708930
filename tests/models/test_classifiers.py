"""Classifiers that are run here. Each takes an image for the colour that it has most of."""

import json

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import anchorscope
from anchorscope.errors import ModelError
from anchorscope.models.onnx_files import OnnxFile
from tests.models.graphs import save
from tests.samples import write_mnist

COLOURS = {"blue": (0, 51, 204), "green": (51, 204, 0), "red": (204, 0, 51)}
RGB = ["red", "green", "blue"]
MEANS = np.array(list(COLOURS.values())) / 255


def by_colour(path, shape=("N", 3, 8, 8), bias=(0, 0, 0), **metadata):
    """Its logits are the means of its input's channels."""
    axes = [1, 2] if shape[3] == 3 else [2, 3]
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["means"], axes=axes, keepdims=0),
        helper.make_node("Add", ["means", "bias"], ["logits"]),
    ]
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, own)]
        for name, own in (("images", shape), ("logits", None))
    ]
    weights = [numpy_helper.from_array(np.float32(bias) + 5, "bias")]
    graph = helper.make_graph(nodes, "colours", *ports, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {key: str(own) for key, own in metadata.items()})
    return save(path, model)


@pytest.fixture
def colours(tmp_path):
    """The white sides of each image lie outside any centre crop."""
    for name, colour in COLOURS.items():
        image = Image.new("RGB", (400, 100), "white")
        image.paste(colour, (100, 0, 300, 100))
        (tmp_path / "colours" / name).mkdir(parents=True)
        image.save(tmp_path / "colours" / name / "1.png")
    return tmp_path / "colours"


def assert_logits(data, logits):
    [run] = data.runs.values()
    expected = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(run.probabilities, expected[:, ::-1], atol=1e-5)


@pytest.mark.parametrize("shape", [("N", 3, 8, 8), (2, 3, 8, 8), (1, 8, 8, 3), (1, 3, "H", "W")])
def test_ultralytics(colours, tmp_path, shape):
    about = {"task": "classify", "names": dict(enumerate(RGB)), "imgsz": [8, 8]}
    model = by_colour(tmp_path / "best.onnx", shape, **about)
    assert_logits(anchorscope.open(colours, model=model), MEANS)


MEAN, STD = [0.1, 0.2, 0.3], [0.5, 0.25, 1]


@pytest.mark.parametrize(
    "files",
    [
        {
            "config": {
                "label_names": RGB,
                "pretrained_cfg": {"input_size": [3, 8, 8], "mean": MEAN, "std": STD},
            }
        },
        {
            "config": {"id2label": {0: "scarlet, red", 1: "Green", 2: "blue"}},
            "preprocessor_config": {
                "size": {"shortest_edge": 8},
                "image_mean": MEAN,
                "image_std": STD,
            },
        },
    ],
)
def test_the_configs_of_timm_and_transformers(colours, tmp_path, files):
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    data = anchorscope.open(colours, model=by_colour(tmp_path / "model.onnx"))
    assert_logits(data, (MEANS - MEAN) / STD)


def test_without_a_config_the_labels_choose_the_normalisation(tmp_path, run):
    for name, colour in {"a": (140, 0, 0), "b": (0, 140, 0), "c": (0, 0, 140)}.items():
        (tmp_path / "data" / name).mkdir(parents=True)
        Image.new("RGB", (8, 8), colour).save(tmp_path / "data" / name / "1.png")
    model = by_colour(tmp_path / "model.onnx", bias=(100, 0, 0))  # only 0 to 255 outweighs that
    _, out, err = run("evaluate", tmp_path / "data", "--model", model, "--json")
    result = json.loads(out)
    assert result["accuracy"] == 1
    assert "mean 0 and std 0.00392" in result["reading"]
    assert "the best of 4 usual ways" in err


def test_outputs_are_cached_until_an_image_changes(colours, tmp_path, monkeypatch):
    model = by_colour(tmp_path / "best.onnx", task="classify", names=dict(enumerate(RGB)))
    anchorscope.open(colours, model=model)
    with monkeypatch.context() as patch:
        patch.delattr(OnnxFile, "run")
        assert_logits(anchorscope.open(colours, model=model), MEANS)
    Image.new("RGB", (400, 100), "blue").save(colours / "red" / "1.png")
    assert len(anchorscope.open(colours, model=model).where("predicted=blue")) == 2
    (colours / "red" / "1.png").write_text("no image")
    result = anchorscope.evaluate(anchorscope.open(colours, model=model))
    assert result.items == 2
    assert "1 image that cannot be read" in result.findings[0].message


def test_a_function_gets_the_images_own_pixels(tmp_path):
    pixels, labels = write_mnist(tmp_path)

    def oracle(images):
        np.testing.assert_allclose(images, pixels[:, None] / 255, atol=1e-7)
        return np.eye(3)[labels]

    assert anchorscope.evaluate(anchorscope.open(tmp_path, model=oracle)).accuracy == 1
    named = anchorscope.model(oracle, names=["0", "2", "1"])
    assert anchorscope.evaluate(anchorscope.open(tmp_path, model=named)).accuracy == 1 / 3


def test_refusals(colours, best):
    with pytest.raises(ModelError, match="A detector needs a dataset with boxes"):
        anchorscope.open(colours, model=best)
    with pytest.raises(ModelError, match=r"Return an array of shape \(1, classes\)"):
        anchorscope.open(colours, model=lambda images: images)
    with pytest.raises(ModelError, match=r"7 classes .* dataset's 3"):
        anchorscope.open(colours, model=lambda images: np.ones((1, 7)))

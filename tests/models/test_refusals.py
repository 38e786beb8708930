"""What is not loaded, and what the user is told to do instead."""

import pickle
import sys
import zipfile

import numpy as np
import pytest
from onnx import TensorProto, helper

import anchorscope
from anchorscope import ModelError
from anchorscope.models import onnx_files
from tests.models.graphs import POINTS, graph, load, save, scene_rows, yolo


def refusal(path):
    with pytest.raises(ModelError) as refused:
        anchorscope.model(path)
    assert str(refused.value).startswith(f"{path}: ")
    return str(refused.value)


def test_a_checkpoint_is_refused_by_its_name_or_its_content(tmp_path):
    (tmp_path / "pickled.onnx").write_bytes(pickle.dumps({"model": None}))
    with zipfile.ZipFile(tmp_path / "zipped.onnx", "w") as archive:
        archive.writestr("best/data.pkl", "")
    for name in ("absent.pt", "pickled.onnx", "zipped.onnx"):
        assert "yolo export model=best.pt format=onnx" in refusal(tmp_path / name)


def test_a_damaged_file(best, tmp_path):
    content = best.read_bytes()
    for damaged in (b"", b"<html>", content[: len(content) // 2]):
        best.write_bytes(damaged)
        assert "it is damaged" in refusal(best)
    best.write_bytes(content.replace(b"ReduceMean", b"ReduceMeat"))
    assert "cannot load it" in refusal(best)
    assert "cannot be read" in refusal(tmp_path / "absent.onnx")
    assert "not a file" in refusal(tmp_path)


def test_changed_bytes_give_a_model_or_a_message(best):
    content, rng = np.frombuffer(best.read_bytes(), np.uint8), np.random.default_rng(0)
    refused = 0
    for place in rng.choice(np.r_[:250, len(content) - 250 : len(content)], 80):
        changed = content.copy()
        changed[place] ^= rng.integers(1, 256, dtype=np.uint8)
        best.write_bytes(changed.tobytes())
        try:
            anchorscope.model(best)
        except ModelError:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize("in_subgraph", [False, True])
def test_a_model_may_not_read_another_file(best, tmp_path, monkeypatch, in_subgraph):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "weights.data").write_bytes(bytes(4))
    tensor = TensorProto(name="outside", data_type=TensorProto.FLOAT, dims=[1])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights.data")
    model = load(best)
    if in_subgraph:
        inner = helper.make_graph(
            [helper.make_node("Constant", [], ["x"], value=tensor)], "", [], []
        )
        model.graph.node.append(helper.make_node("If", ["mean"], ["y"], then_branch=inner))
    else:
        model.graph.initializer.append(tensor)
    assert "may read only its own" in refusal(save(best, model))


@pytest.mark.parametrize(("domain", "kind"), [("mmdeploy", "Nms"), ("com.microsoft", "EPContext")])
def test_custom_operators_are_not_loaded(best, domain, kind):
    model = load(best)
    model.graph.node.append(helper.make_node(kind, ["mean"], ["y"], domain=domain))
    assert f"custom operator {domain}::{kind}" in refusal(save(best, model))


def test_an_unknown_layout_lists_its_shapes(tmp_path):
    path = tmp_path / "m.onnx"
    assert "(logits [1000])" in refusal(save(path, graph({"logits": np.zeros(1000)})))
    assert "(out [7, 99])" in refusal(save(path, graph({"out": np.zeros((7, 99))})))
    assert "images [1, 64, 64, 3]" in refusal(yolo(path, inputs={"images": [1, 64, 64, 3]}))
    assert "its task is obb" in refusal(yolo(path, task="obb"))


def test_limits(best, tmp_path, monkeypatch):
    assert "4,096 px" in refusal(yolo(tmp_path / "m.onnx", inputs={"images": [1, 3, 9000, 9000]}))
    monkeypatch.setattr(onnx_files, "MAX_BYTES", 1000)
    assert "the limit is 1.0 kB" in refusal(best)


def test_a_missing_extra(best, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ModelError, match="pip install onnx onnxruntime"):
        anchorscope.model(best)


def test_other_classes_than_the_datasets(folder, tmp_path):
    model = yolo(tmp_path / "m.onnx", names={0: "ship", 1: "boat"})
    with pytest.raises(ModelError, match=r"2 classes \(ship, boat\).*\(cat, dog\).*--classes"):
        anchorscope.open(folder, model=model)
    assert anchorscope.open(folder, model=model, classes="from-0").predictions.categories[0] == 1
    with pytest.raises(ModelError, match="7 classes without names"):
        anchorscope.open(folder, model=save(model, graph({"output": np.zeros((POINTS, 12))})))
    with pytest.warns(UserWarning, match="no class for dog|has no ship") as warned:
        data = anchorscope.open(folder, model=yolo(model, names={0: "ship", 1: "Cat"}))
    assert len(warned) == 2
    assert set(data.predictions.categories) == {0}


def test_a_dataset_without_boxes_or_without_images(demo, folder, best):
    with pytest.raises(ModelError, match="needs a dataset with boxes"):
        anchorscope.open(demo / "demo-digits", model=best)
    (folder / "1.jpg").unlink()
    with pytest.raises(ModelError, match="needs the images"):
        anchorscope.audit(anchorscope.open(folder, model=best))


def test_outputs_that_are_no_numbers(folder, tmp_path):
    rows = scene_rows()
    rows[3, 0] = np.nan
    with pytest.raises(ModelError, match="NaN"):
        anchorscope.assign(anchorscope.open(folder, model=yolo(tmp_path / "m.onnx", rows)), 1)


def test_a_module_of_pytorch_is_not_called_with_an_array(folder):
    module = type("DetectionModel", (), {"state_dict": None, "__call__": print})()
    with pytest.raises(ModelError, match="not a DetectionModel"):
        anchorscope.open(folder, model=module)

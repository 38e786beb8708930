"""A model on the server: the pass in the background, the open image, and uploads."""

import json
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fastapi.testclient import TestClient

import anchorscope
from anchorscope.models.onnx_files import OnnxFile
from anchorscope.web.application import create_app
from tests.models.graphs import SCENE, write_scene
from tests.models.test_classifiers import RGB, by_colour, colours  # noqa: F401

DATASET = "http://localhost/api/datasets/scene"


def finished(client, **keys):
    for _ in range(6000):
        if (view := client.get("model", params=keys).json()["model"])["state"] != "running":
            return view
        time.sleep(0.01)
    pytest.fail("The pass never ends.")


def verdicts(client, **keys):
    return [
        each["verdict"]
        for each in client.get("assignment", params=keys | {"item": 1}).json()["objects"]
    ]


def test_the_open_image_does_not_wait_for_the_pass_but_the_audit_does(
    serve, tmp_path, best, monkeypatch
):
    go, real = threading.Event(), OnnxFile.run

    def held_in_the_background(*arguments):
        assert threading.current_thread().name != "model" or go.wait(60)
        return real(*arguments)

    data = anchorscope.open(write_scene(tmp_path / "scene", [SCENE] * 3), model=best)
    monkeypatch.setattr(OnnxFile, "run", held_in_the_background)
    client = serve(data)
    view = client.get("model").json()["model"]
    assert (view["state"], view["images_done"], view["images"]) == ("running", 0, 3)
    assert verdicts(client) == ["matched", "outbid", "unreachable", "matched"]
    assert (
        client.get("explanation?item=1&object=1").json()["ranking"]["candidates"][0]["anchor"] == 9
    )
    assert client.get("model/predictions?item=1").json()[0] == {
        "category": "cat",
        "score": pytest.approx(0.9),
        "bbox": [8, 8, 16, 16],
    }
    before = client.get(DATASET).json()
    assert (before["has_model"], before["predictions"]) == (True, None)
    with ThreadPoolExecutor(1) as pool:
        audit = pool.submit(client.get, "audit")
        with pytest.raises(TimeoutError):
            audit.result(0.5)
        go.set()
        assert audit.result().json()["verdicts"]["outbid"] == 3
    assert finished(client)["images_done"] == 3
    after = client.get(DATASET).json()
    assert (after["predictions"]["name"], after["version"]) == ("best.onnx", before["version"])
    assert client.get("predictions").json()["true_positives"] == 6


def test_the_page_opens_under_the_models_recipe(serve, data):
    page = serve(data).get("http://localhost/d/scene?item=1")
    assert (
        page.url.query
        == b"item=1&recipe=ultralytics-yolo11&set=resize.short%3D64&set=resize.long%3D64"
    )


def test_a_training_sample_has_the_models_positives(serve, data):
    client = serve(data)
    view = client.get("assignment?item=1&training_sample=1-1").json()
    assert not view["candidates_only"]
    assert client.get("assignment?item=1&training_sample=1-1&recipe=yolox").json()[
        "candidates_only"
    ]
    assert client.get("simulation?epochs=1").json()["candidates_only"]


def test_a_dropped_model_has_a_key_that_outlives_the_server(serve, folder, best, later):
    client = serve(anchorscope.open(folder))
    assert client.get("model").json() == {"model": None, "versus": None}
    old, new = (
        client.post(f"model/files?file_name=../{file.name}", content=file.read_bytes()).json()[
            "model"
        ]["key"]
        for file in (best, later)
    )
    assert finished(client, model=new)["name"] == ".._later.onnx"

    again = serve(anchorscope.open(folder))
    assert [each["key"] for each in again.get("model/files").json()] == [new, old]
    assert (verdicts(again, model=old)[2], verdicts(again, model=new)[2]) == (
        "unreachable",
        "matched",
    )
    compared = again.get("audit/comparison", params={"model": new, "versus_model": old}).json()
    assert (compared["gained"], compared["reassigned"], compared["candidates_only"]) == (
        1,
        1,
        [False] * 2,
    )
    assert again.get("model?model=../x").status_code == 404
    assert again.get("http://localhost/d/scene?model=0123456789ab").status_code == 200


def test_uploads_that_are_refused_leave_nothing(serve, folder, best, own_home, monkeypatch):
    client = serve(anchorscope.open(folder))

    def refusal(name, content):
        return client.post(f"model/files?file_name={name}", content=content).json()["detail"]

    assert refusal("best.pt", b"").startswith("best.pt: a PyTorch checkpoint")
    assert refusal("a.onnx", b"text").startswith("a.onnx: it is not an ONNX model")
    monkeypatch.setattr("anchorscope.web.routes.models.MAX_BYTES", 100)
    assert "past the limit" in refusal("a.onnx", best.read_bytes())
    assert list(own_home.glob("cache/models/*/*")) == []


def test_a_read_only_link_cannot_upload(folder, best):
    app = create_app([anchorscope.open(folder)], host="0.0.0.0")
    for token, status in ((app.state.share_token, 403), (app.state.write_token, 200)):
        posted = TestClient(app).post(
            f"{DATASET}/model/files?token={token}", content=best.read_bytes()
        )
        assert posted.status_code == status
    app.state.catalogue.stop_models()


def test_a_pass_that_fails_says_why(serve, folder, best):
    (folder / "1.jpg").unlink()
    view = finished(serve(anchorscope.open(folder, model=best)))
    assert (view["state"], view["error"][:27]) == ("failed", "best.onnx needs the images.")


def test_the_model_stays_through_a_reload(serve, folder, data):
    client = serve(data)
    finished(client)
    write_scene(folder, [SCENE[1:]])
    assert client.post("reload").json()["objects"] == 3
    finished(client)
    assert client.get("audit").json()["verdicts"]["outbid"] == 0
    assert client.get(DATASET).json()["predictions"]["from_model"]


def test_a_page_without_a_dropped_model_stops_its_pass(serve, tmp_path, best, monkeypatch):
    real, slow = OnnxFile.run, threading.Event()

    def slowly(*arguments):
        time.sleep(0.2 * slow.is_set())
        return real(*arguments)

    def is_running():
        return any(each.name == "model" for each in set(threading.enumerate()) - others)

    monkeypatch.setattr(OnnxFile, "run", slowly)
    client = serve(anchorscope.open(write_scene(tmp_path / "scene", [SCENE] * 100)))
    others = set(threading.enumerate())
    slow.set()
    key = client.post("model/files", content=best.read_bytes()).json()["model"]["key"]
    client.get(f"http://localhost/d/scene?model={key}")
    assert is_running()
    client.get("http://localhost/d/scene")
    assert not is_running()
    slow.clear()
    assert finished(client, model=key)["images_done"] == 100


def test_a_runs_folder_as_the_model_leads_to_its_export(folder, tmp_path):
    (weights := tmp_path / "train" / "weights").mkdir(parents=True)
    for name, remedy in (("best.pt", "yolo export model=.*best.pt"), ("best.onnx", "best.onnx")):
        (weights / name).touch()
        with pytest.raises(anchorscope.AnchorscopeError, match=remedy):
            anchorscope.open(folder, model=weights.parent)


def test_a_results_file_and_a_model_are_two_runs(folder, best, tmp_path, serve, run):
    (results := tmp_path / "nothing.json").write_text("[]")
    printed = run("evaluate", folder, "--predictions", results, "--model", best, "--json")[1]
    report = json.loads(printed)
    assert (list(report["runs"]), report["broken"]) == (["nothing.json", "best.onnx"], 0)
    assert report["fixed"] == 2
    both = anchorscope.open(folder, predictions=results, model=best)
    assert list(both.runs) == ["nothing.json", "best.onnx"]
    client = serve(anchorscope.open(folder, predictions=results))
    key = client.post("model/files", content=best.read_bytes()).json()["model"]["key"]
    finished(client, model=key)
    runs = client.get(DATASET, params={"model": key}).json()["runs"]
    assert [(own["name"], own["is_baseline"], own["is_shown"]) for own in runs] == [
        ("nothing.json", True, False),
        ("model.onnx", False, True),
    ]


def test_a_dropped_classifier_runs_in_the_background(serve, colours, tmp_path, best, monkeypatch):  # noqa: F811
    go, real = threading.Event(), OnnxFile.run

    def held_in_the_background(*arguments):
        assert threading.current_thread().name != "model" or go.wait(60)
        return real(*arguments)

    monkeypatch.setattr(OnnxFile, "run", held_in_the_background)
    for k in 2, 3:  # so that the first trial, of a few images, is not the whole pass
        for name in RGB:
            shutil.copy(colours / name / "1.png", colours / name / f"{k}.png")
    client = serve(anchorscope.open(colours, predictions=np.zeros(9, int)))
    assert "a classifier's is" in client.post("model/files", content=best.read_bytes()).text
    file = by_colour(tmp_path / "rgb.onnx", task="classify", names=dict(enumerate(RGB)))
    view = client.post("model/files", content=file.read_bytes()).json()["model"]
    assert (view["state"], view["recipe"]) == ("running", None)
    keys = {"model": view["key"]}
    assert client.get("classifier", params=keys).json()["accuracy"] == pytest.approx(1 / 3)
    go.set()
    assert finished(client, **keys)["images_done"] == 9
    assert client.get("classifier", params=keys).json()["accuracy"] == 1
    assert client.get("selection", params=keys | {"outcome": "fixed"}).json()["items"] == 6

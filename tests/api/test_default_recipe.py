"""A YOLO dataset opens under a YOLO recipe, and what was saved before keeps its own."""

import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from starlette.testclient import TestClient

import anchorscope
from anchorscope.anchors.recipes import to_toml
from anchorscope.cli import main
from anchorscope.web.application import create_app
from anchorscope.web.launching import view_of
from tests.formats.sidecar_samples import write

YOLO, FASTER_RCNN = "ultralytics-yolo11", "torchvision-faster-rcnn"
RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"


@pytest.fixture
def pets(tmp_path, own_home):
    """Its box of 4 px has candidates under YOLO11, and no anchor of Faster R-CNN fits it."""
    files = {"data.yaml": "names: [cat]", "images/a.jpg": None, "labels/a.txt": "0 .5 .5 .02 .04"}
    return anchorscope.open(write(tmp_path / "pets", files))


@pytest.fixture
def client(pets):
    base = "http://localhost/api/datasets/pets/"
    return TestClient(create_app([pets]), base_url=base, follow_redirects=False)


def opened(client, view_id):
    return parse_qs(urlsplit(client.get(f"http://localhost/v/{view_id}").headers["location"]).query)


def test_python_the_commands_and_the_routes_agree(pets, client, capsys):
    assert anchorscope.audit(pets)["verdict"].to_pylist() == ["matched"]
    assert anchorscope.audit(pets, FASTER_RCNN)["verdict"].to_pylist() == ["rescued"]
    for changes in ({}, {"set": "resize.long=640"}):
        assert client.get("selection", params={"verdict": "matched"} | changes).json()["objects"]
        words = [word for key, value in changes.items() for word in (f"--{key}", value)]
        with pytest.raises(SystemExit, match="0"):
            main(["audit", str(pets.workspace.source.root), *words])
        assert "YOLO11" in capsys.readouterr().out
    pictures = [
        client.get("render.png", params={"item": "all/a", "layers": "positive"} | named).content
        for named in ({}, {"recipe": YOLO}, {"recipe": FASTER_RCNN})
    ]
    assert pictures[0] == pictures[1] != pictures[2]


def test_a_link_names_only_a_recipe_that_is_not_the_datasets_default(pets, coco):
    assert view_of(pets.where("", YOLO).selection)[0] == []
    assert view_of(pets.where("", FASTER_RCNN).selection)[0] == [("recipe", FASTER_RCNN)]
    assert view_of(coco.open().where("", YOLO).selection)[0] == [("recipe", YOLO)]


def test_a_view_that_was_saved_under_the_old_default_keeps_it(client):
    # Version 1 stored the whole recipe, even for a link that named none.
    work = json.loads((RELEASED / "saved.json").read_text())
    old = {"id": "00000001", "view": "verdict=rescued", "versus": None}
    work["views"] = [work["views"][0] | old | {"recipe": to_toml(anchorscope.recipe(FASTER_RCNN))}]
    assert client.post("saved.json", json=work | {"flags": []}).json()["problems"] == []
    assert opened(client, "00000001")["recipe"] == [FASTER_RCNN]


def test_a_new_view_stores_the_datasets_default(client):
    view = client.post("views", json={"name": "Tiny", "view": "set=tiling.size=64"}).json()
    assert opened(client, view["id"]).keys() == {"set", "saved"}
    assert YOLO in client.get("saved.json").json()["views"][0]["recipe"]

"""What users stored with a release opens whole. Each folder here was written by its release."""

import json
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from fastapi.testclient import TestClient

import anchorscope
from anchorscope.web.application import create_app
from tests.samples import ids

FIRST = Path(__file__).with_name("0.1.0")


@pytest.fixture
def pets(own_home):
    return anchorscope.open(FIRST / "instances.json", name="pets")


@pytest.fixture
def client(pets):
    base = "http://localhost/api/datasets/pets/"
    return TestClient(create_app([pets]), base_url=base, follow_redirects=False)


def copy_database(own_home):
    (own_home / "data").mkdir(parents=True, exist_ok=True)
    shutil.copy(FIRST / "saved.sqlite", own_home / "data")


@pytest.fixture(params=["database", "JSON"])
def stored(request, own_home, client):
    if request.param == "database":
        copy_database(own_home)
    else:
        reply = client.post(
            "http://localhost/api/saved", content=(FIRST / "saved.json").read_bytes()
        )
        assert reply.json()["problems"] == []


def opened(client, view_id):
    return parse_qs(urlsplit(client.get(f"http://localhost/v/{view_id}").headers["location"]).query)


@pytest.mark.usefixtures("stored")
def test_views_open_with_their_recipes(client):
    listed = {view["name"]: view["note"] for view in client.get("saved").json()["views"]}
    assert listed == {"Small dogs": "Größe\nand a second line", "Two recipes": ""}
    assert opened(client, "6d4e1b38") == parse_qs(
        "category=dog&size=small&item=1&object=11&recipe=yolov5&set=matching.limit=2.5"
        "&saved=6d4e1b38"
    )
    assert opened(client, "017dfc46") == parse_qs(
        "page=anchors&report=compare&recipe=mmdet-retinanet&versus=torchvision-faster-rcnn"
        "&versus_set=matching.high=0.6&saved=017dfc46"
    )


@pytest.mark.usefixtures("stored")
def test_flags_stay_on_their_objects(client, pets):
    assert ids(pets.where("flag=wrong label").objects) == ["12"]
    assert ids(pets.where("flag=missing object").items) == ["2"]
    [flag] = client.get("flags?item=1").json()
    assert (flag["object"], flag["note"]) == ("12", "It is a fox")
    [orphan] = client.get("saved").json()["orphans"]
    assert (orphan["object"], orphan["label"]) == ("22", "duplicate")


def test_the_database_loses_no_field_and_no_deleted_view(client, own_home):
    copy_database(own_home)
    now, then = client.get("saved.json").json(), json.loads((FIRST / "saved.json").read_bytes())
    for table in ("views", "flags"):
        for record, old in zip(now[table], then[table], strict=True):
            assert {field: record[field] for field in old} == old

    [deletion] = client.get("saved").json()["deletions"]
    client.post(f"deletions/{deletion['id']}/undo")
    assert "Deleted" in [view["name"] for view in client.get("saved").json()["views"]]


def test_a_recipe_assigns_as_it_did(pets):
    recipe = anchorscope.recipe(FIRST / "recipe.toml")
    assert (recipe.shapes.sizes[0], recipe.matching.high) == ((16,), 0.6)
    # Object 11 is 16×16 about (400, 400), a grid point of stride 4. The square anchors there and
    # 4 px away have IoUs of 1 and 192 / 320; the two oblong ones there, 22×12, have 192 / 328.
    result = anchorscope.assign(pets, 1, recipe)
    anchors = sorted(result.anchors[k].tolist() for k, owner in result.positives if owner == "11")
    corners = [(388, 392), (392, 388), (392, 392), (392, 396), (396, 392)]
    assert anchors == [[x, y, x + 16, y + 16] for x, y in corners]

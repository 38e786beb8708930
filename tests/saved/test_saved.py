"""Saved views and flags, through the routes that the page uses."""

import csv
import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from fastapi.testclient import TestClient

import anchorscope
from anchorscope.anchors import recipes
from anchorscope.cli import main
from anchorscope.saved import database, flags, views
from anchorscope.saved.listing import listing
from anchorscope.web.application import create_app
from tests.samples import ids, rectangle, write_mnist

pytestmark = pytest.mark.usefixtures("own_home")


def client_of(data):
    base = f"http://localhost/api/datasets/{data.name}/"
    return TestClient(create_app([data]), base_url=base, follow_redirects=False)


def flag(data, label="wrong label", note="", **subject):
    reply = client_of(data).post("flags", params=subject, json={"label": label, "note": note})
    assert reply.json()["flagged"] == 1


def opened_at(client, view_id):
    location = client.get(f"http://localhost/v/{view_id}").headers["location"]
    *pairs, last = parse_qsl(urlsplit(location).query)
    assert last == ("saved", view_id)
    return pairs


def test_reading_makes_no_file(coco):
    assert client_of(coco.open()).get("saved").json()["views"] == []
    assert not database.database_path().exists()


def test_a_view_is_saved_renamed_deleted_and_restored(coco):
    client = client_of(coco.open())
    view = "category=dog&category=cat&item=1&recipe=yolov5&set=matching.limit=2.5&token=secret"
    saved = client.post("views", json={"name": " Dogs ", "note": "a\nb", "view": view}).json()
    assert opened_at(client, saved["id"]) == parse_qsl(view)[:-1]

    client.patch(f"views/{saved['id']}", json={"name": "Pets"})
    [listed] = client.get("saved").json()["views"]
    assert (listed["name"], listed["note"]) == ("Pets", "a\nb")

    deletion = client.delete(f"views/{saved['id']}").json()
    assert client.get(f"http://localhost/v/{saved['id']}").status_code == 404
    assert client.get("saved").json()["deletions"] == [deletion]
    assert client.post(f"deletions/{deletion['id']}/undo").status_code == 200
    assert (
        client.get("saved").json() | {"views": [listed], "deletions": []}
        == client.get("saved").json()
    )
    assert client.post(f"deletions/{deletion['id']}/undo").status_code == 404


def test_a_view_keeps_its_recipe_when_the_preset_changes(coco, monkeypatch):
    client = client_of(coco.open())
    saved = client.post("views", json={"name": "a", "view": "page=anchors"}).json()
    later = anchorscope.recipe(changes={"matching.high": 0.6})
    monkeypatch.setattr("anchorscope.anchors.links.preset", lambda name: later)
    monkeypatch.setattr(recipes, "preset", lambda name: later)
    assert opened_at(client, saved["id"]) == [("page", "anchors"), ("set", "matching.high=0.7")]


def test_a_short_link_tells_nothing_of_a_dataset_that_is_not_open(coco):
    saved = views.save_view(coco.open(name="secret-project").workspace, "a", "", "item=1")
    reply = client_of(coco.open()).get(f"http://localhost/v/{saved.id}")
    assert (reply.status_code, "secret" in reply.text) == (404, False)


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("views", {"name": "  ", "view": ""}, "name"),
        ("views", {"name": "a", "view": "recipe=mine.toml"}, "no preset"),
        ("views", {"name": "a", "note": "x" * 10_001, "view": ""}, "10000"),
        ("views", {"name": "a", "view": "x" * (1 << 20)}, "past the limit"),
        ("flags?item=1", {"label": "*"}, "any flag"),
        ("flags?item=1&object=21", {"label": "a"}, "No object of image 1"),
    ],
)
def test_refusals(coco, path, body, words):
    assert words in client_of(coco.open()).post(path, json=body).json()["detail"]


def test_filtering_by_flag(coco):
    data = coco.open()
    flag(data, "poor, box", item=2, object=22)
    flag(data, item=1)
    flag(data, item=4)
    for query, items, objects in [
        ("flag=poor, box", ["2"], ["22"]),
        ("flag=wrong label", ["1", "4"], ["11", "12"]),
        ("flag=*&category=cat", ["1"], ["12"]),
        ("flag=*&size=small", ["1", "2"], ["11", "22"]),
        ("flag=unused", [], []),
    ]:
        assert (ids(data.where(query).items), ids(data.where(query).objects)) == (items, objects)
    client = client_of(data)
    assert [tile["flagged"] for tile in client.get("tiles").json()] == [True, True, False, True]
    assert client.get("selection?flag=*").json()["items"] == 3


def test_flags_in_bulk_and_undoing_their_removal(coco, monkeypatch):
    data, client = coco.open(), client_of(coco.open())
    flag(data, "check", "the first", item=1, object=11)
    assert (
        client.post("flags/selection?category=dog&mode=objects", json={"label": "check"}).json()[
            "flagged"
        ]
        == 2
    )
    assert client.get("saved").json()["labels"] == [
        {"label": "check", "items": 0, "objects": 2, "boxes": 0}
    ]
    assert [each["note"] for each in client.get("flags?item=1").json()] == ["the first"]

    deletion = client.delete("flags?label=check").json()
    assert (deletion["what"], len(data.where("flag=*"))) == ("2 flags “check”", 0)
    flag(data, "check", "again", item=1, object=11)
    client.post(f"deletions/{deletion['id']}/undo")
    assert ids(data.where("flag=*").objects) == ["11", "21"]
    assert [each["note"] for each in client.get("flags?item=1").json()] == ["the first\nagain"]

    monkeypatch.setattr(flags, "MAX_AT_ONCE", 3)
    assert "limit is 3" in client.post("flags/selection", json={"label": "all"}).json()["detail"]


def test_a_bulk_flag_keeps_earlier_notes_and_can_be_taken_back(coco):
    data, client = coco.open(), client_of(coco.open())
    flag(data, "check", "precious", item=2)
    for _ in range(2):
        added = client.post("flags/selection", json={"label": "check", "note": "bulk"}).json()
        assert [each["note"] for each in client.get("flags?item=2").json()] == ["precious\nbulk"]
        client.delete("flags", params={"key": added["first"], "last": added["last"]})
        assert ids(data.where("flag=*").items) == ["2"]
        assert [each["note"] for each in client.get("flags?item=2").json()] == ["precious"]

    client.post("flags/selection?mode=objects", json={"label": "check"})
    client.delete("flags/selection?mode=objects&label=check&category=dog,cat")
    client.delete("flags/selection?label=check")
    assert ids(data.where("flag=*").objects) == ["22", "31"]


def renumber(coco):
    for entry in coco.document["images"]:
        entry["id"] = 5 - entry["id"]
    for entry in coco.document["annotations"]:
        entry |= {"id": entry["id"] + 100, "image_id": 5 - entry["image_id"]}


@pytest.mark.parametrize(
    ("edit", "wanted"),
    [
        (lambda coco: coco.document["annotations"].reverse(), ["21"]),
        (lambda coco: coco.annotation(21).update(category_id=3), ["21"]),
        (renumber, ["121"]),
        (lambda coco: coco.annotation(21).update(bbox=[10, 10, 120, 99]), []),
        (lambda coco: coco.annotation(21).update(image_id=3), []),
        (lambda coco: coco.document["images"][1].update(file_name="other.png"), []),
        (lambda coco: coco.document["annotations"].pop(0), []),
    ],
)
def test_after_an_edit_a_flag_follows_its_object_or_is_an_orphan(coco, edit, wanted):
    flag(coco.open(), item=2, object=21)
    edit(coco)
    data = coco.open()
    assert ids(data.where("flag=*").objects) == wanted
    orphans = client_of(data).get("saved").json()["orphans"]
    assert [(each["object"], each["image"]) for each in orphans] == [("21", "b.png")] * (not wanted)


def test_a_deleted_duplicate_does_not_pass_its_flag_to_its_twin(coco):
    coco.document["annotations"].append(rectangle(24, 2, 7, 10, 10, 120, 100))
    flag(coco.open(), "duplicate", item=2, object=24)
    coco.document["annotations"].pop()
    assert len(coco.open().where("flag=*")) == 0


def test_flags_survive_a_move_and_a_rebuilt_index(coco, tmp_path, own_home):
    flag(coco.open(), item=3)
    shutil.rmtree(own_home / "cache")
    moved = shutil.move(coco.root, tmp_path / "elsewhere" / "pets")
    assert ids(anchorscope.open(moved).where("flag=*").items) == ["3"]


def test_other_pixels_under_the_same_id_orphan_a_flag(tmp_path):
    write_mnist(tmp_path / "digits")
    flag(anchorscope.open(tmp_path / "digits"), item="test/2")
    assert len(anchorscope.open(tmp_path / "digits").where("flag=*")) == 1
    write_mnist(tmp_path / "digits", count=7)
    assert len(anchorscope.open(tmp_path / "digits").where("flag=*")) == 0


def test_export_and_import(coco, tmp_path, monkeypatch):
    data, client = coco.open(), client_of(coco.open())
    for name in ("first", "second"):
        client.post("views", json={"name": name, "view": "recipe=yolov5&versus=mmdet-atss"})
    flag(data, "ünï", "=1+1", item=2, object=22)
    exported, before = client.get("saved.json").json(), client.get("saved").json()

    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / "colleague"))
    damaged = exported | {"flags": [{"label": 3}, *exported["flags"]]}
    content = b"\xef\xbb\xbf" + json.dumps(damaged).encode()
    first, again = (client.post("http://localhost/api/saved", content=content).json() for _ in "12")
    assert (first["views"], first["flags"], again["views"], again["flags"]) == (2, 1, 0, 0)
    assert "flags[0] is left out" in first["problems"][0]
    assert (client.get("saved").json(), client.get("saved.json").json()) == (before, exported)

    # A view that was renamed here is not overwritten: both are kept.
    client.patch(f"views/{before['views'][0]['id']}", json={"name": "mine"})
    client.post("http://localhost/api/saved", content=content)
    assert sorted(each["name"] for each in client.get("saved").json()["views"]) == [
        "first",
        "mine",
        "second",
    ]
    for text, words in (("{}", "not a file of saved"), ('{"anchorscope": 99}', "Upgrade")):
        assert words in client.post("http://localhost/api/saved", content=text).json()["detail"]


def test_several_people_write_at_once(coco):
    servers = [coco.open(), anchorscope.open(coco.root)]
    with ThreadPoolExecutor(8) as pool:
        saved = list(
            pool.map(lambda n: views.save_view(servers[n % 2].workspace, f"{n}", "", ""), range(40))
        )
    for data in servers:
        assert {view.id for view in listing(data.workspace).views} == {view.id for view in saved}
    assert len({view.id for view in saved}) == 40


def test_a_kill_during_writes_loses_nothing_that_was_acknowledged(coco):
    command = [sys.executable, "-m", "anchorscope", coco.root, "--no-browser", "--port", "0"]
    acknowledged = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        url = server.stdout.readline().decode().split()[3]

        def write(writer):
            with httpx2.Client(base_url=f"{url}api/datasets/pets", trust_env=False) as client:
                for number in range(10_000):
                    label = f"{writer}-{number}"
                    try:
                        client.post("flags/selection", json={"label": label}).raise_for_status()
                    except httpx2.TransportError:
                        return
                    acknowledged.append(label)
                    if len(acknowledged) >= 40:
                        server.kill()

        try:
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(write, range(4)))
        finally:
            server.kill()
    labels = client_of(coco.open()).get("saved").json()["labels"]
    assert {each["label"] for each in labels} >= set(acknowledged)
    assert len(acknowledged) >= 40
    assert {each["items"] for each in labels} == {4}  # none is half written


@pytest.mark.parametrize(("version", "words"), [(99, "Upgrade"), (None, "move it aside")])
def test_a_later_or_damaged_file_is_left_alone_and_browsing_goes_on(coco, version, words):
    path = database.database_path()
    if version:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(f"PRAGMA user_version = {version}")
    else:
        path.write_text("not a database" * 20)
    client, before = client_of(coco.open()), path.read_bytes()
    assert words in client.post("views", json={"name": "a", "view": ""}).json()["detail"]
    assert len(client.get("tiles").json()) == 4
    assert path.read_bytes() == before


def test_a_later_version_migrates_what_is_saved(coco, monkeypatch):
    data = coco.open()
    saved = views.save_view(data.workspace, "kept", "", "item=1")
    later = [*database.MIGRATIONS, ["ALTER TABLE views ADD COLUMN pinned INTEGER DEFAULT 7"]]
    monkeypatch.setattr(database, "MIGRATIONS", later)
    assert views.find_view(saved.id, [data.workspace]) == (data.workspace, saved)
    with database.reading() as connection:
        assert connection.execute("SELECT pinned FROM views").fetchone()[0] == 7


def test_flags_and_notes_are_text_in_tables_and_found_under_a_given_name(coco, tmp_path):
    data = coco.open(name="project")
    flag(data, "check", "=1+1", item=2)
    flag(data, "poor box", item=2, object=22)
    words = ["--name", "project", "--where", "id=1,2", "--out", str(tmp_path / "a.csv")]
    with pytest.raises(SystemExit, match="0"):
        main(["export", str(coco.root), *words])
    with (tmp_path / "a.csv").open(newline="") as file:
        rows = {row["id"]: (row["flags"], row["flag_notes"]) for row in csv.DictReader(file)}
    assert [rows[key] for key in ("11", "21", "22")] == [
        ("", ""),
        ("check", "'=1+1"),
        ("check; poor box", "'=1+1"),
    ]
    assert len(coco.open().where("flag=*")) == 0
    assert "--name project" in client_of(data).get("commands?flag=*").json()["shell"]

"""Reviewers, authors, replies, flagged boxes, and the revision that pages watch."""

import csv
import io
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from fastapi.testclient import TestClient

import anchorscope
from anchorscope.cli import main
from anchorscope.saved import database
from anchorscope.saved.transfer import export_saved, import_into
from anchorscope.web.application import create_app
from tests.saved.saving import Page, work_of, write_split

pytestmark = pytest.mark.usefixtures("own_home")
BOX = [10, 20.5, 30, 40]


@pytest.fixture
def visitor(coco, monkeypatch):
    """Return a client with one of the tokens, and with the headers that a page sends."""
    monkeypatch.setenv("ANCHORSCOPE_AUTHOR", "owner")
    app = create_app([coco.open()], host="0.0.0.0")

    def visitor(kind, name=None, secret=None):
        headers = {"authorization": f"Bearer {getattr(app.state, f'{kind}_token')}"}
        if name is not None:
            headers |= {"anchorscope-author": name, "anchorscope-secret": secret or name}
        base = "http://box/api/datasets/pets/"
        return TestClient(app, base, headers=headers, client=("192.0.2.1", 1))

    return visitor


def flag(client, place="item=1", note=""):
    return client.post(f"flags?{place}", json={"label": "check", "note": note})


def reply(client, key, text):
    return client.post(f"flags/replies?key={key}", json={"text": text})


def thread(client, item=1):
    flags = client.get(f"flags?item={item}").json()
    return [(note["author"], note["text"]) for each in flags for note in each["notes"]]


def test_a_name_is_asked_of_all_but_a_program_with_the_write_token(visitor):
    for nameless in (visitor("review"), visitor("review", ""), visitor("write", "")):
        assert flag(nameless).status_code == 428
    assert flag(visitor("review", "x" * 61)).status_code == 400
    assert flag(visitor("review", "a%00b")).status_code == 400
    flag(visitor("write"), note="first")
    flag(visitor("review", "%20Pr%C3%BCfer%20"), note="second")
    assert thread(visitor("share")) == [("owner", "first"), ("Prüfer", "second")]


def test_replies_keep_their_order_and_may_repeat(visitor):
    owner, reviewer = visitor("write"), visitor("review", "reviewer")
    key = flag(owner, "item=1&object=11", "A fox?").json()["first"]
    said = [("reviewer", "Yes"), ("owner", "Sure?"), ("reviewer", "Yes")]
    for name, text in said:
        reply(owner if name == "owner" else reviewer, key, text)
    assert thread(owner) == [("owner", "A fox?"), *said]
    assert reply(reviewer, key, " ").status_code == 400
    assert reply(reviewer, 999, "Yes").status_code == 404
    assert reply(visitor("share", "reader"), key, "Yes").status_code == 403


def test_a_reply_to_a_flag_that_was_just_removed_is_kept(visitor):
    key = flag(owner := visitor("write")).json()["first"]
    owner.delete(f"flags?key={key}")
    reply(visitor("review", "reviewer"), key, "Wait")
    assert thread(owner) == [("reviewer", "Wait")]


@pytest.mark.parametrize("kind", ["write", "review"])
def test_a_reviewer_cannot_change_anothers_work_even_under_their_name(visitor, kind):
    first, second = visitor(kind, "same", "one"), visitor("review", "same", "two")
    key = flag(first, note="mine").json()["first"]
    gone = flag(first, "item=2").json()["first"]
    deletion = first.delete(f"flags?key={gone}").json()["id"]
    attempts = [
        second.delete(f"flags?key={key}"),
        second.delete("flags?key=0&last=99"),
        second.delete("flags?label=check"),
        second.delete("flags/selection?label=check"),
        second.patch(f"flags?key={key}", json={"note": "theirs"}),
        second.post(f"deletions/{deletion}/undo"),
    ]
    assert [each.status_code for each in attempts] == [403] * 6
    assert (thread(first), first.get("flags?item=2").json()) == ([("same", "mine")], [])


def test_a_reviewer_changes_their_own_work_but_not_the_replies_to_it(visitor):
    owner, reviewer = visitor("write"), visitor("review", "reviewer")
    key = flag(reviewer, note="frist").json()["first"]
    reviewer.patch(f"flags?key={key}", json={"note": "first"})
    key = reviewer.get("flags?item=1").json()[0]["key"]
    deletion = reviewer.delete(f"flags?key={key}").json()["id"]
    assert thread(owner) == []
    reviewer.post(f"deletions/{deletion}/undo")
    reply(owner, key, "No")
    assert reviewer.delete(f"flags?key={key}").status_code == 403
    assert thread(owner) == [("reviewer", "first"), ("owner", "No")]
    assert owner.delete(f"flags?key={key}").status_code == 200


def test_a_box_is_its_own_flag_with_its_own_crop(visitor):
    owner = visitor("write")
    for place in ("", "&box=10,20.5,30,40", "&box=10.001,20.5,30,40", "&box=1,1,5,5"):
        flag(owner, f"item=1{place}")
    assert [own["box"] for own in owner.get("flags?item=1").json()] == [None, BOX, [1, 1, 5, 5]]
    [counts] = owner.get("saved").json()["labels"]
    assert counts == {"label": "check", "items": 1, "objects": 0, "boxes": 2}
    assert owner.get("tiles?flag=check").json()[0]["flagged_boxes"] == [BOX, [1, 1, 5, 5]]
    latest = owner.get("flags/latest").json()["flags"]
    assert [each["flag"]["box"] for each in latest] == [[1, 1, 5, 5], BOX, None]
    assert latest[1]["tile"]["window"] == [0, 16, 50, 50]  # 1.25 times 40, around (25, 40.5)
    for bad in ("1,2,3", "1,2,-3,4", "1,2,nan,4", "a,b,c,d", "1,2,3,1e300"):
        assert "x,y,w,h" in flag(owner, f"item=1&box={bad}").json()["detail"]


def test_false_positives_are_flagged_as_their_boxes(coco, tmp_path):
    boxes = [[1, 1, 4, 4], [150, 120, 5, 5]]
    results = [{"image_id": 1, "category_id": 7, "bbox": box, "score": 0.9} for box in boxes]
    (file := tmp_path / "results.json").write_text(json.dumps(results))
    data = anchorscope.open(coco.root, predictions=file)
    page, view = (
        Page(None, "pets", create_app([data])),
        {"outcome": "background", "mode": "objects"},
    )
    page.flag("", item=1, box="1,1,4,4")
    assert [tile["flagged"] for tile in page.call("GET", "tiles", **view)] == [True, False]
    page.flag("", item=1)
    page.call("POST", "flags/selection", {"label": "check"}, **view)
    assert anchorscope.flags(data)["bbox"].to_pylist() == [boxes[0], None, boxes[1]]
    page.call("DELETE", "flags/selection", label="check", **view)
    assert anchorscope.flags(data)["bbox"].to_pylist() == [None]


def test_threads_and_boxes_survive_an_export(visitor, coco, tmp_path, monkeypatch):
    key = flag(visitor("write"), "item=1&box=10,20.5,30,40", "A dog?").json()["first"]
    flag(visitor("write"), "item=1", "A dog?")
    for _ in range(2):
        reply(visitor("review", "reviewer"), key, "Yes")
    data = coco.open()
    before, text = (
        anchorscope.flags(data).drop_columns("key"),
        export_saved(data.workspace).decode(),
    )
    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / "elsewhere"))
    assert [import_into(data.workspace, text, "a").flags for _ in range(2)] == [2, 0]
    assert len(before) == 4
    assert anchorscope.flags(data).drop_columns("key") == before
    [problem, *_] = import_into(data.workspace, text.replace("20.5", "wide"), "a").problems
    assert "is not x,y,w,h" in problem


def test_version_2_of_the_database_and_of_its_export_open_whole(tmp_path, monkeypatch):
    Page(folder := write_split(tmp_path / "train", 1)).do_work("a")
    document = json.loads(export_saved(None)) | {"anchorscope": 2}
    added = ("author", "author_key", "is_reply")
    document["flags"] = [{k: v for k, v in f.items() if k not in added} for f in document["flags"]]
    newer = database.database_path().rename(tmp_path / "newer.sqlite")
    with closing(sqlite3.connect(database.database_path())) as old, old:
        for statement in (*database.MIGRATIONS[0], *database.MIGRATIONS[1]):
            old.execute(statement)
        old.execute("PRAGMA user_version = 2")
        old.commit()
        old.execute("ATTACH ? AS newer", [str(newer)])
        for table in ("splits", "views", "flags"):
            names = ", ".join(row[1] for row in old.execute(f"PRAGMA main.table_info({table})"))
            old.execute(f"INSERT INTO {table} SELECT {names} FROM newer.{table}")
    assert Page(folder).work == work_of("a")
    assert anchorscope.flags(anchorscope.open(folder))["author"].to_pylist() == ["", ""]

    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / "elsewhere"))
    assert Page(folder).call("POST", "saved.json", document)["problems"] == []
    assert Page(folder).work == work_of("a")


def test_the_revision_shows_another_processs_write(visitor, coco):
    reader = visitor("share")
    before = reader.get("revision").json()
    assert reader.get("revision").json() == before
    command = [sys.executable, "-m", "anchorscope", "flags", coco.root, "--add", "a", "--item", "1"]
    subprocess.run([*command, "--note", "from a script"], check=True, capture_output=True)
    assert reader.get("revision").json() != before
    assert thread(reader) == [("owner", "from a script")]


def test_the_command_adds_and_lists(coco, capsys):
    def run(*words):
        with pytest.raises(SystemExit) as ended:
            main(["flags", str(coco.root), *words])
        printed = capsys.readouterr()
        return printed.err if ended.value.code else printed.out

    by = "--author", "script"
    assert (
        run("--add", "dog", "--where", "category=dog", "--mode", "objects", *by) == "Set 2 flags.\n"
    )
    run("--add", "missing", "--item", "2", "--box", "10,20.5,30,40", "--note", "=1+1", *by)
    assert run("--label", "missing") == (
        "missing: image 2, box [10, 20.5, 30, 40]\n  script: =1+1\npets: 1 flag.\n"
    )
    listed = json.loads(run("--json"))["flags"]
    dogs = coco.open().where("category=dog").objects["id"].to_pylist()
    assert [row["object_id"] for row in listed] == [*dogs, None]
    assert len(json.loads(run("--json", "--where", "id=1"))["flags"]) == 1
    run("--add", "whole", "--item", "3")
    rows = list(csv.DictReader(io.StringIO(run("--csv"))))
    assert [(row["note"], row["y"]) for row in rows[2:]] == [("'=1+1", "20.5"), ("", "")]
    assert "Say what to flag" in run("--add", "all")
    assert "go with --add" in run("--note", "lost")
    assert "label of 1 to 200" in run("--add", " ", "--item", "1")
    assert "needs the ID of its image" in run("--add", "a", "--object", "11", "--box", "1,1,1,1")

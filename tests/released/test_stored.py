"""What users stored with a release opens whole. Each folder here was written by its release."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from fastapi.testclient import TestClient

import anchorscope
from anchorscope.saved.transfer import export_saved
from anchorscope.web.application import create_app
from tests.formats.sidecar_samples import write
from tests.samples import ids
from tests.saved.saving import NO_WORK, Page, edit, serve, work_of, write_split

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


@pytest.mark.usefixtures("stored")
def test_work_under_a_folders_name_follows_it_from_then_on(tmp_path):
    (folder := tmp_path / "pets").mkdir()
    shutil.copy(FIRST / "instances.json", folder)
    notes = {("1", "12"): "It is a fox", ("2", None): ""}
    assert Page(folder).work == (["Small dogs", "Two recipes"], notes, [""])
    assert Page(folder.rename(tmp_path / "moved")).work == (
        ["Small dogs", "Two recipes"],
        notes,
        [""],
    )


def test_an_export_goes_to_a_dataset_of_another_name(own_home):
    page = Page(FIRST / "instances.json", "animals")
    page.client.post("saved.json", content=(FIRST / "saved.json").read_bytes())
    notes = {("1", "12"): "It is a fox", ("2", None): ""}
    assert page.work == (["Small dogs", "Two recipes"], notes, [""])


@pytest.fixture
def store(own_home):
    """Add to the released database what `Page.do_work` left in it."""
    copy_database(own_home)

    def add(name, folder, mark, with_box=True, split="", deletion=None):
        document = json.loads((folder / "_annotations.coco.json").read_text())
        box = ",".join(str(float(side)) for side in document["annotations"][1]["bbox"])
        flags = [
            (f"{split}1", None, f"{mark} image", "000001.png", None),
            (f"{split}2", f"{split}2", f"{mark} object", "000002.png", box),
        ]
        with closing(sqlite3.connect(own_home / "data" / "saved.sqlite")) as database, database:
            database.executemany(
                "INSERT OR IGNORE INTO flags VALUES (?, ?, ?, 'check', ?, ?, ?, 0, '2026', ?)",
                [(name, *flag, deletion) for flag in flags[: 1 + with_box]],
            )
            database.execute(
                "INSERT INTO views SELECT ?, ?, ?, '', '', recipe, NULL, created, NULL "
                "FROM views LIMIT 1",
                (mark * 8, name, f"{mark} view"),
            )

    return add


@pytest.fixture
def trains(tmp_path):
    return write_split(tmp_path / "a" / "train", 1), write_split(tmp_path / "b" / "train", 2)


def test_work_under_a_shared_name_goes_to_the_dataset_that_has_its_boxes(store, trains):
    a, b = trains
    store("train", a, "a")
    assert (Page(b).work, Page(b).offers) == (NO_WORK, [(1, 2)])
    assert (Page(a).work, Page(b).work) == (work_of("a"), NO_WORK)
    assert Page(b).offers == []


@pytest.mark.parametrize("order", [1, -1])
def test_work_under_a_numbered_name_goes_to_its_dataset_in_either_order(store, trains, order):
    store("train", trains[0], "a")
    store("train-2", trains[1], "b")
    _, pages = serve(*trains[::order])
    assert [page.work for page in pages] == [work_of("a"), work_of("b")][::order]
    assert [Page(path).work for path in trains] == [work_of("a"), work_of("b")]
    assert [view["name"] for view in json.loads(export_saved("train-2"))["views"]] == ["b view"]


def test_work_with_no_box_goes_where_the_release_showed_it(store, trains):
    store("train", trains[0], "a", with_box=False)
    store("train-2", trains[1], "b", with_box=False)
    for page, mark in zip(serve(*trains)[1], "ab", strict=True):
        assert page.work == ([f"{mark} view"], {("1", None): f"{mark} image"}, [])


def test_two_datasets_that_both_fit_each_get_their_own(store, trains, tmp_path):
    a, _ = trains
    copy = shutil.copytree(a, tmp_path / "copy" / "train")
    store("train", a, "a")
    Page(copy).call("DELETE", "flags", label="check")
    Page(copy).call("DELETE", "views/aaaaaaaa")
    assert (Page(a).work, Page(copy).work) == (work_of("a"), NO_WORK)
    assert Page(a).client.get("http://localhost/v/aaaaaaaa").status_code == 307
    time.sleep(0.02)  # the file system's clock is coarse
    assert Page(shutil.copytree(a, tmp_path / "later" / "train")).work == NO_WORK


def test_flags_of_two_datasets_under_one_name_go_each_to_its_own_object(store, trains):
    store("train", trains[0], "a")
    store("train", trains[1], "b")
    assert [Page(path).notes["2", "2"] for path in trains] == ["a object", "b object"]
    assert [Page(path).saved["orphans"] for path in trains] == [[], []]


def test_a_folder_that_is_named_like_a_number_keeps_its_own(store, trains):
    a, _ = trains
    store("train-2", copy := shutil.copytree(a, a.with_name("train-2")), "b")
    assert (Page(a).work, Page(copy).work) == (NO_WORK, work_of("b"))


def test_flags_whose_boxes_were_all_corrected_are_attached_on_request(store, trains):
    store("train", a := trains[0], "a")
    edit(a, lambda document: document["annotations"].pop(1))
    page = Page(a)
    page.accept_offer()
    assert page.work == (["a view"], {("1", None): "a image"}, ["a object"])


@pytest.mark.parametrize("with_box", [True, False])
def test_work_under_a_folders_earlier_name_is_offered(store, trains, with_box):
    store("earlier", trains[0], "a", with_box)
    page = Page(trains[0])
    assert page.work == NO_WORK
    page.accept_offer()
    assert page.work[0] == ["a view"]
    assert (len(page.notes), Page(trains[1]).offers) == (1 + with_box, [])


def test_the_work_of_a_whole_shows_in_a_split_that_is_opened_first(store, tmp_path):
    train, valid = (write_split(tmp_path / "cats" / s, k) for k, s in enumerate(("train", "valid")))
    store("cats", valid, "a", split="valid/")
    assert (Page(train).work, Page(valid).work) == ((["a view"], {}, []), work_of("a"))


def test_a_flag_on_a_yolo_label_of_another_spelling_finds_its_image(own_home, tmp_path):
    """The release took the label file for a missing image of 640 by 640 pixels."""
    copy_database(own_home)
    root = write(tmp_path / "p", {"images/IMG_1.jpg": None, "labels/img_1.txt": "0 .5 .5 .25 .25"})
    with closing(sqlite3.connect(own_home / "data" / "saved.sqlite")) as database, database:
        database.execute(
            "INSERT INTO flags VALUES ('p', 'all/img_1', 'all/img_1/0', 'check', 'note', "
            "'images/img_1.jpg', '240.0,240.0,160.0,160.0', 0, '2026', NULL)"
        )
    assert Page(root).work == ([], {("all/IMG_1", "all/IMG_1/0"): "note"}, [])


def test_the_work_of_a_whole_and_of_its_splits_meet(store, tmp_path):
    root = tmp_path / "cats"
    train, valid = write_split(root / "train", 1), write_split(root / "valid", 2)
    store("cats", valid, "a", split="valid/")
    store("cats-train", train, "b")
    assert Page(valid / "_annotations.coco.json").work == work_of("a")
    assert Page(root).work[0] == ["a view", "b view"]
    assert Page(root).notes == {
        ("train/1", None): "b image",
        ("train/2", "train/2"): "b object",
        ("valid/1", None): "a image",
        ("valid/2", "valid/2"): "a object",
    }
    assert Page(train).notes == work_of("b")[1]


def test_notes_that_restore_had_lost_can_be_restored(store, trains):
    store("train", trains[0], "a", deletion="undone already")
    store("train", trains[0], "b")
    [deletion] = (page := Page(trains[0])).saved["deletions"]
    page.call("POST", f"deletions/{deletion['id']}/undo")
    assert page.notes == {("1", None): "a image\nb image", ("2", "2"): "a object\nb object"}


def test_a_recipe_assigns_as_it_did(pets):
    recipe = anchorscope.recipe(FIRST / "recipe.toml")
    assert (recipe.shapes.sizes[0], recipe.matching.high) == ((16,), 0.6)
    # Object 11 is 16×16 about (400, 400), a grid point of stride 4. The square anchors there and
    # 4 px away have IoUs of 1 and 192 / 320; the two oblong ones there, 22×12, have 192 / 328.
    result = anchorscope.assign(pets, 1, recipe)
    anchors = sorted(result.anchors[k].tolist() for k, owner in result.positives if owner == "11")
    corners = [(388, 392), (392, 388), (392, 392), (392, 396), (396, 392)]
    assert anchors == [[x, y, x + 16, y + 16] for x, y in corners]

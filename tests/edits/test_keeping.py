"""Edits outlast changes of the source, moves, crashes and full disks, and travel as JSON."""

import json
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import anchorscope
from anchorscope.saved import database
from anchorscope.saved.transfer import export_saved, import_into, import_saved
from tests.edits.editing import Editor, contents, edited, source
from tests.formats.sidecar_samples import image, write
from tests.released.test_stored import FIRST, copy_database
from tests.samples import ids
from tests.saved.saving import edit as rewrite
from tests.saved.saving import write_split

A, B = "0 0.2 0.2 0.1 0.1\n", "0 0.7 0.7 0.2 0.2\n"


def conflicts(page):
    return [(each["conflicts"], each["conflicting"]) for each in page.entries]


def test_edits_follow_objects_that_are_renumbered(coco):
    Editor(coco.root).edit("relabel", objects=["11", "12", "31"], category="fox")
    coco.annotation(12)["bbox"][0] += 1
    for each in coco.document["annotations"]:
        each.update(id={11: 21, 21: 11}.get(each["id"], each["id"]), image_id=5 - each["image_id"])
    for each in coco.document["images"]:
        each["id"] = 5 - each["id"]
    coco.write()
    page = Editor(coco.root)
    assert page.labels(category="fox").keys() == {"21", "31"}
    assert conflicts(page) == [(1, ["a.png"])]


@pytest.mark.parametrize(
    ("before", "after", "left", "conflict"),
    [
        (A + B, B + A, 1, False),  # it is at another position
        (A + B, A, 1, True),
        (A + B, A + A, 2, True),  # another object has its ID
        (A + A, A, 1, True),  # the duplicate was removed by hand too
        (A + A, B + A + A, 2, False),
        (A + B, A + B.replace("0 ", "1 ", 1), 2, True),  # it was given another class
    ],
)
def test_a_removal_never_lands_on_another_line(tmp_path, before, after, left, conflict):
    files = {"images/a.png": image((50, 40)), "labels/a.txt": before, "classes.txt": "x\ny\n"}
    root = write(tmp_path / "lines", files | {"images/b.png": image((30, 40)), "labels/b.txt": ""})
    Editor(root).edit("remove", objects=ids(source(root).objects)[1:])
    write(root, {"labels/a.txt": after})
    assert conflicts(Editor(root)) == [(1, ["images/a.png"]) if conflict else (0, [])]
    boxes = edited(root).objects["bbox"].to_pylist()
    assert len(boxes) == left
    assert pytest.approx([7.5, 6, 5, 4]) in boxes


def test_the_removal_of_a_leak_does_not_pass_to_the_other_split(tmp_path):
    root = tmp_path / "pets"
    write_split(root / "train", 1), write_split(root / "valid", 1)
    anchorscope.edit(source(root).where("split=valid&id=1"), remove=True)
    rewrite(root / "valid", lambda own: (own["images"].pop(0), own["annotations"].pop(0)))
    assert len(edited(root)) == 11
    assert conflicts(Editor(root)) == [(1, ["000001.png"])]


def test_a_category_that_the_source_has_renamed_is_a_conflict(coco):
    Editor(coco.root).edit("merge", category="dog", to="cat")
    coco.document["categories"][0]["name"] = "hound"
    coco.write()
    assert conflicts(page := Editor(coco.root)) == [(1, ["dog"])]
    assert page.labels()["11"] == "hound"


def test_edits_go_with_a_moved_folder_and_with_one_split(tmp_path):
    root = tmp_path / "pets"
    write_split(root / "train", 1), write_split(root / "valid", 2)
    anchorscope.edit(source(root).where("id=1"), remove=True)
    root = root.rename(tmp_path / "moved")
    assert len(edited(root)) == 10
    assert len(edited(root / "valid")) == 5
    assert conflicts(Editor(root / "valid")) == [(0, [])]
    assert len(edited(write_split(tmp_path / "other" / "pets", 3))) == 6


def test_a_copy_is_offered_the_edits(coco, tmp_path):
    Editor(coco.root).edit("remove", objects=["11"])
    page = Editor(shutil.copytree(coco.root, tmp_path / "copy"))
    assert "11" in page.labels()
    assert page.get("saved/offers")[0]["edits"] == 1
    page.accept_offer()
    assert "11" not in page.labels()


@pytest.mark.parametrize("is_open", [True, False])
def test_edits_travel_as_json(coco, tmp_path, monkeypatch, is_open):
    page = Editor(coco.root)
    [new] = page.edit("add", items=["4"], category="fox", box=[1, 2, 3, 4])["added"]
    page.edit("box", objects=[new], box=[5, 6, 7, 8])
    page.undo(page.edit("remove", items=["1"]))
    page.edit("merge", category="dog", to="cat")
    text, expected = export_saved(source(coco.root).workspace).decode(), contents(edited(coco.root))
    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / "colleague"))
    copy = shutil.copytree(coco.root, tmp_path / "elsewhere" / "pets")
    for count in (4, 0):
        result = (
            import_into(source(copy).workspace, text, "f") if is_open else import_saved(text, "f")
        )
        assert (result.edits, result.problems) == (count, [])
    assert contents(edited(copy)) == expected


@pytest.mark.parametrize("damage", [{"rows": "AAAA"}, {"count": 9}, {"of_objects": False}])
def test_a_damaged_edit_is_left_out_of_an_import(coco, damage):
    Editor(coco.root).edit("box", objects=["11"], box=[1, 2, 3, 4])
    document = json.loads(export_saved(None))
    document["edits"][0]["steps"][0]["targets"] |= damage
    problems = import_saved(json.dumps(document), "f").problems
    assert problems == ["f: edits[0] is left out: its steps are damaged."]


@pytest.mark.parametrize("version", range(1, len(database.MIGRATIONS)))
def test_an_earlier_database_takes_edits_and_keeps_its_flags(own_home, version):
    copy_database(own_home)
    with closing(sqlite3.connect(database.database_path())) as file, file:
        [flags] = file.execute("SELECT count(*) FROM flags").fetchone()
        for statements in database.MIGRATIONS[1:version]:
            file.executescript(";".join(statements))
        file.execute(f"PRAGMA user_version = {version}")
    page = Editor(FIRST / "instances.json", name="pets")
    labels = page.saved["labels"]
    page.edit("relabel", objects=["11"], category="fox")
    assert page.labels()["11"] == "fox"
    assert labels
    assert page.saved["labels"] == labels
    with database.reading() as file:
        assert file.execute("SELECT count(*) FROM flags").fetchone()[0] == flags


_ADDING = """
import itertools, sys, anchorscope
data = anchorscope.open(sys.argv[1], edited=True).where("id=4")
for k in itertools.islice(itertools.count(), int(sys.argv[2])):
    print(anchorscope.edit(data, add=("bird", [k % 150, k // 150, 5, 5])).added[0], flush=True)
"""


def adding(root, count):
    words = [sys.executable, "-c", _ADDING, root, str(count)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, text=True)


def test_no_acknowledged_edit_is_lost_to_signal_9(coco):
    with adding(coco.root, 10_000) as process:
        said = [process.stdout.readline() for _ in range(15)]
        process.send_signal(signal.SIGKILL)
        said += process.stdout.readlines()
    assert set(map(str.strip, said)) <= set(ids(edited(coco.root).objects))
    assert len(set(said)) >= 15


def test_a_server_and_a_program_edit_at_once(coco):
    page = Editor(coco.root)

    def add(k):
        return page.edit("add", items=["3"], category="bird", box=[k, 0, 5, 5])["added"][0]

    with adding(coco.root, 20) as process, ThreadPoolExecutor(3) as people:
        made = [process.stdout.readline().strip()]
        made += [*people.map(add, range(20)), *process.stdout.read().split()]
    assert len(set(made)) == page.get("edits/status")["count"] == 40
    assert page.labels(category="bird").keys() == set(made)


def test_a_full_disk_refuses_an_edit_and_loses_none(coco):
    page, made = Editor(coco.root), []
    made += page.edit("add", items=["4"], category="dog", box=[0, 9, 5, 5])["added"]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (database.database_path().stat().st_size, limits[1]))
    try:
        for k in range(100):
            body = {"action": "add", "items": ["4"], "category": "dog", "box": [k, 0, 5, 5]}
            if (reply := page.client.post("edits", json=body)).status_code != 200:
                break
            made += reply.json()["added"]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "the disk has room" in reply.json()["detail"]
    assert ids(edited(coco.root).where("id=4").objects) == made
    assert page.edit("remove", objects=made)["objects"] == len(made)


def swap_dog_and_cat(path):
    for old, new in ("dog", "x"), ("cat", "dog"), ("x", "cat"):
        anchorscope.edit(source(path), rename=(old, new))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["coco", "yolo", "json"])
def test_an_export_in_its_sources_place_is_not_edited_again(coco, tmp_path, format):
    def labels(data):
        return sorted(data.objects["category"].to_pylist())

    def replace_by_export(number):
        if format == "json":
            [file] = anchorscope.export(edited(root), tmp_path / "clean.json")
            file.replace(source(root).source.files[0])
        else:
            anchorscope.export(edited(root), tmp_path / "clean", format=format)
            root.rename(tmp_path / f"old-{number}"), (tmp_path / "clean").rename(root)

    root = coco.root
    swap_dog_and_cat(root)
    replace_by_export(1)
    assert labels(edited(root)) == labels(source(root))
    assert Editor(root).entries == []
    with pytest.raises(anchorscope.AnchorscopeError, match="no edit to undo"):
        anchorscope.undo(source(root))

    anchorscope.edit(source(root), rename=("dog", "hound"))
    assert "hound" in (expected := labels(edited(root)))
    replace_by_export(2)
    assert Editor(root).entries == []
    assert labels(edited(root)) == expected


@pytest.mark.filterwarnings("ignore")
def test_nor_is_a_zip_in_its_sources_place(coco, tmp_path):
    [file] = anchorscope.export(source(coco.root), tmp_path / "pets.zip")
    swap_dog_and_cat(file)
    anchorscope.export(edited(file), tmp_path / "clean.zip")[0].replace(file)
    assert Editor(file).entries == []


def test_a_list_of_edits_that_is_copied_to_their_source_hides_none(coco, tmp_path):
    Editor(coco.root).edit("remove", objects=["11"])
    anchorscope.export(edited(coco.root), tmp_path / "clean")
    shutil.copy(tmp_path / "clean" / "edits.json", coco.root)
    assert "11" not in Editor(coco.root).labels()

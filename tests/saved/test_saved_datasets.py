"""Saved work stays with its dataset, and with no other."""

import json
import shutil
import time
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from PIL import Image

import anchorscope
from anchorscope.errors import SavedError
from anchorscope.formats.in_memory import open_arrays
from anchorscope.saved import identity
from anchorscope.saved.flags import add_flags, flagged
from anchorscope.saved.transfer import export_saved
from anchorscope.web.application import create_app
from anchorscope.web.tokens import tokens_for
from tests.saved.saving import NO_WORK, Page, edit, serve, work_of, write_split

pytestmark = pytest.mark.usefixtures("own_home")


@pytest.fixture(params=[True, False], ids=["with images", "annotations alone"])
def write(request):
    return lambda folder, seed: write_split(folder, seed, with_images=request.param)


@pytest.fixture
def first(tmp_path):
    Page(folder := write_split(tmp_path / "a" / "train", 1)).do_work("a")
    return folder


def move_to_another_disk(source, target):
    shutil.copytree(source, target)
    shutil.rmtree(source)
    return target


def move(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return source.rename(target)


def relabel(document):
    """Change half of the boxes, and remove an image. What `do_work` flags stays."""
    for entry in document["annotations"][2:5]:
        entry["bbox"] = [50, 50, 5, 5]
    del document["images"][5], document["annotations"][5]


def test_datasets_with_one_name_and_the_same_file_names_share_nothing(tmp_path, write):
    a, b = write(tmp_path / "a" / "train", 1), write(tmp_path / "b" / "train", 2)
    _, (of_a, of_b) = serve(a, b)
    view = of_a.do_work("a")
    assert of_b.work == NO_WORK
    of_b.do_work("b")
    assert of_b.client.delete(f"views/{view}").status_code == 404
    deletion = of_b.call("DELETE", "flags", label="check")
    assert of_a.client.post(f"deletions/{deletion['id']}/undo").status_code == 404
    assert of_b.client.patch("flags?key=1", json={"note": "x"}).status_code == 404
    assert (Page(a).work, Page(a).saved["deletions"]) == (work_of("a"), [])
    assert Page(b).work == (["b view"], {}, [])


def test_names_in_links_do_not_depend_on_the_order(tmp_path):
    a, b = (write_split(tmp_path / top / "data" / "train", k) for k, top in enumerate("ab"))
    view = Page(b).do_work("b")
    for paths, names in (((a, b), ["a-train", "b-train"]), ((b, a), ["b-train", "a-train"])):
        app, [page, _] = serve(*paths)
        assert page.call("GET", "http://localhost/api/datasets") == names
        assert Page(None, "b-train", app).work == work_of("b")
        link = page.client.get(f"http://localhost/v/{view}").headers["location"]
        assert link.startswith("../d/b-train?")
        # Released links have the names that the order gave.
        for released, name in zip(("train", "train-2"), names, strict=True):
            assert page.call("GET", f"http://localhost/api/datasets/{released}")["name"] == name
            assert page.client.get(f"http://localhost/d/{released}").status_code == 200
    alone, _ = serve(b)
    assert Page(None, "b-train", alone).work == work_of("b")
    assert Page(None, "a-train", alone).client.get("saved").status_code == 404


def test_paths_that_differ_in_no_one_part_get_a_hash(tmp_path):
    paths = [write_split(tmp_path / top / "train", 1, False) for top in ("a/x", "a/y", "b/x")]
    names = serve(*paths)[0].state.catalogue.names
    assert len(set(names)) == 3
    assert serve(*paths[::-1])[0].state.catalogue.names == names[::-1]


@pytest.mark.parametrize("how", [move, move_to_another_disk])
@pytest.mark.parametrize("change", [lambda document: None, relabel], ids=["as it was", "edited"])
def test_a_moved_and_renamed_dataset_keeps_its_work(tmp_path, write, how, change):
    Page(folder := write(tmp_path / "a" / "train", 1)).do_work("a")
    edit(moved := how(folder, tmp_path / "archive" / "cats"), change)
    write(folder, 2)  # another takes its place
    assert Page(moved).work == work_of("a")
    assert Page(folder).work == NO_WORK
    assert Page(how(moved, tmp_path / "again")).work == work_of("a")


def test_another_dataset_at_the_same_path_has_none_of_the_work_until_it_is_back(tmp_path, write):
    Page(folder := write(tmp_path / "train", 1)).do_work("a")
    assert Page(write(folder, 2)).work == NO_WORK
    Page(folder).do_work("b")
    assert Page(write(folder, 1)).work == work_of("a")
    assert Page(write(folder, 2)).work == work_of("b")


def test_a_dataset_that_is_labelled_anew_keeps_its_work(first, write):
    def shift(document):
        for entry in document["annotations"]:
            entry["bbox"][2] += 2

    edit(write(first, 1), shift)
    assert Page(first).work == (["a view"], {("1", None): "a image"}, ["a object"])


def test_the_same_images_with_other_boxes_and_categories_are_another_dataset(first):
    def other_task(document):
        document["categories"][0]["name"] = "number plate"
        for entry in document["annotations"]:
            entry["bbox"] = [60, 60, 3, 3]

    edit(first, other_task)
    assert Page(first).work == NO_WORK


def test_a_moved_dataset_is_read_where_nothing_can_be_written(first, tmp_path, monkeypatch):
    def refuse():
        raise SavedError("read-only")

    monkeypatch.setattr("anchorscope.saved.scope.writing", refuse)
    assert Page(move(first, tmp_path / "moved")).work == work_of("a")


def test_a_dataset_that_changes_bit_by_bit_keeps_its_views(first, tmp_path):
    other = write_split(tmp_path / "other", 2)
    boxes = json.loads((other / "_annotations.coco.json").read_text())["annotations"]
    for count in (3, 6):
        for image in sorted(other.glob("*.png"))[:count]:
            shutil.copy(image, first)
        edit(first, lambda doc, n=count: doc.update(annotations=boxes[:n] + doc["annotations"][n:]))
        assert Page(first).work[0] == ["a view"]


def test_a_copy_does_not_keep_the_work_of_its_moved_original(first, tmp_path):
    copy = shutil.copytree(first, tmp_path / "b" / "train")
    moved = move(first, tmp_path / "moved")
    Page(copy).do_work("b")
    assert Page(moved).work == work_of("a")
    assert Page(copy).work == work_of("b")


def test_a_copy_is_offered_the_work_and_gets_it_when_the_original_is_deleted(first, tmp_path):
    copy = shutil.copytree(first, tmp_path / "ssd" / "train")
    assert (Page(copy).work, Page(copy).offers) == (NO_WORK, [(1, 2)])
    shutil.rmtree(first)
    assert (Page(copy).work, Page(copy).offers) == (work_of("a"), [])


def test_a_copy_with_work_of_its_own_is_only_offered_the_originals(first, tmp_path):
    Page(copy := shutil.copytree(first, tmp_path / "b" / "train")).do_work("b")
    shutil.rmtree(first)
    page = Page(copy)
    assert page.work == work_of("b")
    page.accept_offer()
    assert (page.work[0], page.notes["2", "2"].count("object")) == (["a view", "b view"], 2)


def test_an_accepted_offer_takes_nothing_from_the_original(first, tmp_path):
    (page := Page(shutil.copytree(first, tmp_path / "copy"))).accept_offer()
    assert page.work == work_of("a")
    page.call("DELETE", "flags", label="check")
    assert Page(first).work == work_of("a")
    assert page.client.post("saved/offers?id=none").status_code == 404


def test_someone_with_a_token_is_offered_nothing_of_another_dataset(first, tmp_path):
    page = Page(shutil.copytree(first, tmp_path / "copy"))
    [offer] = page.call("GET", "saved/offers")
    token = tokens_for([anchorscope.open(tmp_path / "copy").workspace]).write
    page.client.headers.update({"X-Forwarded-For": "192.0.2.1", "Authorization": f"Bearer {token}"})
    assert (page.offers, page.saved["views"]) == ([], [])
    assert page.client.post("saved/offers", params={"id": offer["id"]}).status_code == 404


def test_other_pixels_are_another_dataset_even_with_the_same_annotations(first, tmp_path):
    other = write_split(tmp_path / "trucks", 2)
    shutil.copy(first / "_annotations.coco.json", other)
    archive = shutil.make_archive(tmp_path / "archive", "tar", first)
    shutil.rmtree(first)
    assert Page(other).work == NO_WORK
    shutil.unpack_archive(archive, first, filter="data")
    assert Page(first).work == work_of("a")


def test_images_that_are_compressed_again_in_place_keep_their_work(first):
    for file in first.glob("*.png"):
        Image.open(file).convert("L").save(file)
    edit(first, lambda document: None)
    assert Page(first).work == work_of("a")


def test_a_copy_that_reuses_the_inode_of_a_deleted_folder_takes_nothing(
    first, tmp_path, monkeypatch
):
    inode = identity._inode(first / "_annotations.coco.json")
    moved = move_to_another_disk(first, tmp_path / "moved")
    assert Page(moved).work == work_of("a")
    time.sleep(0.02)  # the file system's clock is coarse
    copy = shutil.copytree(moved, tmp_path / "copy")
    with monkeypatch.context() as patch:
        patch.setattr(identity, "_inode", lambda file: inode)
        assert Page(copy).work == NO_WORK
    assert Page(moved).work == work_of("a")


def test_two_datasets_that_swap_their_paths_keep_their_work(first, tmp_path):
    Page(second := write_split(tmp_path / "b" / "train", 2)).do_work("b")
    aside = move(first, tmp_path / "aside")
    move(second, first)
    move(aside, second)
    assert (Page(first).work, Page(second).work) == (work_of("b"), work_of("a"))


@pytest.mark.parametrize("new_is_opened_first", [True, False])
def test_a_moved_dataset_keeps_its_work_when_a_new_version_takes_its_path(
    first, tmp_path, new_is_opened_first
):
    shutil.copytree(moved := move(first, tmp_path / "v1"), first)
    edit(first, relabel)
    if new_is_opened_first:
        Page(first).save_view("new")
    assert Page(moved).work == work_of("a")
    assert Page(first).work == (["new"] * new_is_opened_first, {}, [])
    assert Page(first).offers == [(1, 2)]


def test_a_link_to_the_folder_is_the_same_dataset(first, tmp_path):
    (link := tmp_path / "link").symlink_to(first)
    assert Page(link).work == work_of("a")


def test_a_server_that_runs_through_a_move_loses_nothing(first, tmp_path):
    old = Page(first)
    assert old.work == work_of("a")
    new = Page(move(first, tmp_path / "moved"))
    new.save_view("new")
    old.save_view("old")
    assert old.work[0] == new.work[0] == ["a view", "new", "old"]


def test_a_split_has_its_work_whether_it_is_opened_alone_or_not(tmp_path):
    root = tmp_path / "pets"
    train, valid = write_split(root / "train", 1), write_split(root / "valid", 2)
    whole = Page(root)
    whole.flag("whole", item="valid/3", object="valid/3")
    whole.flag("whole image", item="valid/4")
    from_whole = whole.save_view("whole", "item=valid/3&object=valid/3")
    alone = {("3", "3"): "whole", ("4", None): "whole image"}
    for path in (valid, valid / "_annotations.coco.json"):
        assert Page(path).work == (["whole"], alone, [])
    assert Page(train).work == (["whole"], {}, [])

    Page(train).flag("alone", item=1)
    from_alone = Page(train).save_view("alone", "item=1")
    assert whole.notes[("train/1", None)] == "alone"
    assert Page(valid).work == (["whole"], alone, [])

    def opened(page, view):
        link = page.client.get(f"http://localhost/v/{view}").headers["location"]
        return {key: value for key, [value] in parse_qs(urlsplit(link).query).items()}

    assert opened(whole, from_alone) == {"item": "train/1", "split": "train", "saved": from_alone}
    assert opened(Page(valid), from_whole) == {"item": "3", "object": "3", "saved": from_whole}

    moved = move_to_another_disk(root, tmp_path / "moved")
    assert Page(moved / "valid").notes == alone
    assert len(Page(moved).notes) == 3


def test_the_flag_of_a_removed_image_does_not_go_to_another_splits(tmp_path):
    train, _ = write_split(tmp_path / "train", 1), write_split(tmp_path / "valid", 2)
    Page(tmp_path).flag("gone", item="train/1")
    edit(train, lambda document: (document["images"].pop(0), document["annotations"].pop(0)))
    assert Page(tmp_path).work == ([], {}, ["gone"])


def write_pets(root, layout):
    """Both splits have 0.png, a cat, and 1.png, a dog."""
    random = np.random.default_rng(0)
    for split in ("train", "val"):
        for k, kind in enumerate(("cat", "dog")):
            image = root / split / ("images" if layout == "yolo" else kind) / f"{k}.png"
            image.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(random.integers(0, 256, (8, 8, 3), np.uint8)).save(image)
            if layout == "yolo":
                (root / split / "labels").mkdir(exist_ok=True)
                (root / split / "labels" / f"{k}.txt").write_text("0 .5 .5 .2 .2")
    return root


def flagged_files(root):
    return anchorscope.open(root).where("flag=*").items["file_name"].to_pylist()


def test_a_flag_follows_its_object_to_another_split(tmp_path):
    root = write_pets(tmp_path / "pets", "yolo")
    add_flags(anchorscope.open(root).workspace, np.array([0]), True, "check", "")
    for name in ("images/0.png", "labels/0.txt"):
        (root / "val" / name).unlink()
        (root / "train" / name).rename(root / "val" / name)
    assert flagged_files(root) == ["val/images/0.png"]


def test_a_flag_follows_its_image_to_another_class_and_not_to_one_of_its_name(tmp_path):
    root = write_pets(tmp_path / "pets", "classes")
    add_flags(anchorscope.open(root).workspace, np.array([0]), False, "check", "")
    (root / "train/cat/0.png").rename(moved := root / "train/dog/0.png")
    assert flagged_files(root) == ["train/dog/0.png"]
    moved.unlink()
    assert flagged_files(root) == []


def test_the_flag_of_a_deleted_duplicate_does_not_pass_to_the_other_image(tmp_path):
    root = write_pets(tmp_path / "pets", "classes")
    shutil.copy(root / "val/cat/0.png", root / "train/cat/0.png")
    add_flags(anchorscope.open(root).workspace, np.array([0]), False, "duplicate", "")
    (root / "train/cat/0.png").unlink()
    assert flagged_files(root) == []


@pytest.mark.parametrize("layout", ["yolo", "classes"])
def test_a_split_of_other_formats_has_its_work(tmp_path, layout):
    root = write_pets(tmp_path / "pets", layout)
    add_flags(anchorscope.open(root).workspace, np.array([3]), False, "whole", "")
    add_flags(anchorscope.open(root / "val").workspace, np.array([0]), False, "alone", "")
    for path, rows in ((root, [3, 2]), (root / "val", [1, 0]), (root / "train", [])):
        assert flagged(anchorscope.open(path).workspace).items.tolist() == rows


def test_packed_images_keep_their_views_when_some_are_removed(tmp_path):
    def write(pixels):
        labels = np.zeros(len(pixels), np.uint8)
        np.savez(tmp_path / "digits.npz", x_train=pixels, y_train=labels)
        return Page(tmp_path / "digits.npz")

    pixels = np.random.default_rng(0).integers(0, 256, (40, 28, 28), np.uint8)
    write(pixels[:20]).save_view("kept")
    assert write(pixels[3:20]).work[0] == ["kept"]
    assert write(pixels[20:]).work == NO_WORK


def test_a_given_name_has_its_own_work_wherever_the_dataset_is(first, tmp_path):
    assert Page(first, "project").work == NO_WORK
    Page(first, "project").do_work("named")
    copy = shutil.copytree(first, tmp_path / "copy")
    assert (Page(copy, "project").work, Page(first).work) == (work_of("named"), work_of("a"))
    # The folder's own name, given, is no other name.
    assert Page(move(first, tmp_path / "renamed"), "train").work == work_of("a")
    other = Page(write_split(tmp_path / "other", 2), "project")
    assert other.work == (["named view"], {}, ["named image", "named object"])


def test_a_given_name_outlasts_a_reload(first):
    page = Page(first, "project")
    page.do_work("named")
    edit(first, relabel)
    page.call("POST", "reload")
    assert page.work == work_of("named")


def test_arrays_keep_their_work_by_their_contents():
    def arrays(first):
        return open_arrays(np.arange(first, first + 32).reshape(2, 4, 4), None, None, None)

    add_flags(arrays(0), np.array([1]), False, "check", "")
    assert [flagged(arrays(first)).items.tolist() for first in (0, 1)] == [[1], []]


def test_one_of_two_equal_boxes_keeps_its_flag_when_its_split_is_alone(tmp_path):
    def repeat(document):
        document["annotations"].append(document["annotations"][0] | {"id": 9})

    for seed, split in enumerate(("train", "valid")):
        edit(write_split(tmp_path / split, seed), repeat)
    Page(tmp_path).flag("twin", item="valid/1", object="valid/9")
    assert Page(tmp_path / "valid").notes == {("1", "9"): "twin"}


def imported(page, content, route="saved.json", **params):
    return page.client.post(route, params=params, content=content).json()


def test_an_import_goes_to_the_open_dataset_under_another_name(first, tmp_path, monkeypatch):
    content = Page(first).client.get("saved.json").content
    assert str(tmp_path).encode() not in content
    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / "colleague"))
    page = Page(shutil.copytree(first, tmp_path / "cats"))
    summaries = [imported(page, content, only_own=True)["summary"] for _ in range(2)]
    assert summaries == [
        "Added 1 view and 2 flags, for cats.",
        "Added 0 views and 0 flags, for cats.",
    ]
    assert (page.work, Page(first).work) == (work_of("a"), NO_WORK)

    other = Page(write_split(tmp_path / "b" / "train", 2))
    assert (imported(other, content, only_own=True)["other_dataset"], other.work) == (
        "train",
        NO_WORK,
    )
    imported(other, content)
    assert other.work == (["a view"], {("1", None): "a image"}, ["a object"])


def test_an_export_of_all_keeps_datasets_of_one_name_apart(first, tmp_path, monkeypatch):
    Page(second := write_split(tmp_path / "b" / "train", 2)).do_work("b")
    content = export_saved(None)
    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / "new machine"))
    imported(Page(first), content, "http://localhost/api/saved")
    assert (Page(second).work, Page(first).work) == (work_of("b"), work_of("a"))

    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / "colleague"))
    [problem] = imported(Page(second), content)["problems"]
    assert "3 records of another dataset or split are left out" in problem
    assert Page(second).work == work_of("b")


def test_a_label_has_a_row_for_each_thing_that_it_is_set_on(coco):
    page = Page(None, "pets", create_app([coco.open()]))
    page.flag("the image", item=2)
    page.flag("=1+1", item=1, object=12)
    page.flag("again", item=1, object=12)
    page.flag("", "other", item=3, object=31)
    assert page.saved["labels"][0] == {"label": "check", "items": 1, "objects": 1, "boxes": 0}
    for mode, start, end in (("images", "2,", "the image"), ("objects", "12,", "'=1+1; again")):
        table = page.client.get("flags.csv", params={"label": "check", "mode": mode})
        [_, row] = table.text.replace('"', "").splitlines()
        assert (row.startswith(start), row.endswith(end)) == (True, True)

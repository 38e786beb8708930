"""Each kind of edit, and undoing it. The pets' table is in `tests/samples.py`."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

import anchorscope
from anchorscope.core.selection import select
from anchorscope.edits.history import with_edits
from tests.edits.editing import Editor, contents, edited, record, source
from tests.formats.sidecar_samples import image, write
from tests.samples import CocoFolder, ids, rectangle, write_mnist

PETS = {"11": "dog", "12": "cat", "21": "dog", "22": "car", "23": "cat", "31": "car"}


@pytest.fixture
def page(coco):
    return Editor(coco.root)


def without(*gone):
    return {key: name for key, name in PETS.items() if key not in gone}


def test_the_page_shows_edits_and_can_show_the_original(page, coco):
    before = coco.file.read_bytes()
    page.edit("relabel", objects=["11", "22"], category="fox")
    page.edit("remove", objects=["21"])
    assert page.labels() == without("21") | {"11": "fox", "22": "fox"}
    assert page.labels(original=1) == PETS
    assert page.labels(edited="relabelled").keys() == {"11", "22"}
    assert record(edited(coco.root), 11)["category_id"] == 10  # after the highest ID
    assert [own["name"] for own in edited(coco.root).records.categories] == [
        "dog",
        "cat",
        "car",
        "fox",
    ]
    assert coco.file.read_bytes() == before
    html = page.client.get("http://localhost/d/pets").text
    assert '"count": 2' in html
    assert '"can_edit": true' in html


def test_a_dry_run_says_what_it_would_do(page):
    body = {"action": "remove", "filter": True}
    said = page.call("POST", "edits", body, category="dog", dry_run=1)
    assert (said["summary"], said["objects"], said["id"]) == ("Remove 2 objects", 2, None)
    assert [tile["object"] for tile in said["tiles"]] == ["11", "21"]
    said = page.call("POST", "edits", body, category="dog", dry_run=1, mode="images")
    assert said["objects"] == 2  # the grid's own key is not the request's
    said = page.call("POST", "edits", body | {"mode": "images"}, category="dog", dry_run=1)
    assert said["summary"] == "Remove 2 images with 5 objects"
    assert page.entries == []


def test_a_filter_is_resolved_when_the_edit_is_made(page):
    page.undo(first := page.edit("relabel", objects=["12"], category="dog"))
    page.edit("remove", {"category": "dog"})
    page.redo(first)
    assert page.labels() == without("11", "21") | {"12": "dog"}


def test_merging_and_renaming_keep_the_other_colours(page):
    colours = {each["name"]: each["colour"] for each in page.get(page.about)["categories"]}
    page.edit("merge", category="dog", to="cat")
    page.edit("rename", category="car", to="van")
    after = {each["name"]: each["colour"] for each in page.get(page.about)["categories"]}
    assert after == {"cat": colours["cat"], "van": colours["car"]}
    assert page.labels() == PETS | {"11": "cat", "21": "cat", "22": "van", "31": "van"}


def test_a_label_follows_its_category_when_a_rename_is_undone(page):
    rename = page.edit("rename", category="dog", to="hound")
    page.edit("relabel", objects=["12"], category="hound")
    page.undo(rename)
    assert page.labels() == PETS | {"12": "dog"}


def test_a_new_category_outlives_the_edit_that_made_it(page):
    first = page.edit("relabel", objects=["11"], category="fox")
    page.edit("relabel", objects=["12"], category="fox")
    page.undo(first)
    assert page.labels() == PETS | {"12": "fox"}


def test_an_edit_of_an_added_object_waits_while_that_is_undone(page, coco):
    added = page.edit("add", items=["1"], category="dog", box=[-10, 5, 30, 20])
    [new] = added["added"]
    page.edit("relabel", objects=[new], category="cat")
    data = edited(coco.root)
    assert ids(data.objects) == ["11", "12", new, "21", "22", "23", "31"]
    assert record(data, new) == {
        "id": new,
        "image_id": 1,
        "category_id": 3,
        "iscrowd": 0,
        "bbox": [0, 5, 20, 20],
        "area": 400,
    }
    page.undo(added)
    assert page.labels() == PETS
    assert [(each["inactive"], each["conflicts"]) for each in page.entries] == [(0, 0), (1, 0)]
    Editor(coco.root).redo(added)  # as after a restart
    assert page.labels() == PETS | {new: "cat"}


def test_a_moved_image_keeps_its_id_and_its_pixels(page, coco):
    page.edit("remove", items=["1"])
    page.edit("move", items=["2"], to="holdout")
    data = edited(coco.root)
    assert ids(data.where("split=holdout").items) == ids(data.where("edited=any").items) == ["2"]
    assert data.workspace.pixel_source.file(0).name == "b.png"
    assert data.image(2).shape == (160, 200, 3)


@pytest.fixture
def posed(coco):
    coco.document["categories"][0]["keypoints"] = ["nose", "tail"]
    coco.annotation(11).update(keypoints=[10, 20, 2, 30, 40, 1], num_keypoints=2)
    pose = {"keypoints": [190, 15, 2, 210, 15, 2], "num_keypoints": 2}
    coco.document["annotations"].append(rectangle(41, 4, 7, 180, 10, 40, 20, **pose))
    coco.write()
    return coco.root


def test_a_mask_and_keypoints_go_with_their_box(posed):
    Editor(posed).edit("box", objects=["11"], box=[100, 50, 40, 10])
    data, expected = edited(posed), np.zeros((160, 200), bool)
    expected[50:60, 100:140] = True
    assert (data.mask(11) == expected).all()
    assert data.keypoints(11).tolist() == [[100, 50, 2], [140, 60, 1]]
    assert data.where("object_id=11").objects["area"].to_pylist() == [400]


def test_a_mask_of_runs_is_stretched(coco):
    pixels = np.zeros((160, 200), np.uint8, order="F")
    pixels[20:40, 10:20] = 1  # the left half of its box
    runs = coco_mask.encode(pixels)
    coco.annotation(11)["segmentation"] = runs | {"counts": runs["counts"].decode()}
    anchorscope.edit(coco.open().where("object_id=11"), box=[0, 0, 40, 10])
    mask = edited(coco.root).mask(11)
    assert mask[:10, :20].all()
    assert mask.sum() == 200


def test_clipping_cuts_the_mask_and_unlabels_keypoints(posed):
    assert Editor(posed).edit("clip", {})["summary"] == "Clip 1 box"
    own = record(data := edited(posed), 41)
    assert (own["bbox"], own["area"], own["num_keypoints"]) == ([180, 10, 20, 20], 400, 1)
    assert own["keypoints"] == [190, 15, 2, 0, 0, 0]
    assert max(own["segmentation"][0][::2]) == 200
    assert len(data.findings) == 0


def test_keypoints_stay_only_where_the_new_category_has_them(posed):
    page = Editor(posed)
    assert (
        "Keypoints are removed" in page.edit("relabel", objects=["11"], category="car")["notes"][0]
    )
    page.edit("relabel", objects=["41"], category="wolf")
    data = edited(posed)
    assert "keypoints" not in record(data, 11)
    assert record(data, 11)["num_keypoints"] == 0
    assert data.keypoints(41).tolist() == [[190, 15, 2], [210, 15, 2]]


def test_a_voc_record_counts_its_new_box_from_one(tmp_path):
    box = "<bndbox><xmin>5</xmin><ymin>5</ymin><xmax>90</xmax><ymax>20</ymax></bndbox>"
    size = "<size><width>50</width><height>40</height></size>"
    text = f"<annotation>{size}<object><name>cat</name>{box}</object></annotation>"
    root = write(tmp_path / "voc", {"Annotations/a.xml": text, "JPEGImages/a.jpg": image((50, 40))})
    anchorscope.edit(source(root), clip=True)
    anchorscope.edit(source(root), relabel="dog")
    own = record(data := edited(root), ids(data.objects)[0])
    assert own == {"name": "dog", "bndbox": {"xmin": "5", "ymin": "5", "xmax": "50", "ymax": "20"}}


def test_packed_images_are_relabelled_and_removed(tmp_path):
    write_mnist(tmp_path)
    before = source(tmp_path)
    first, second, *others = ids(before.items)
    page = Editor(tmp_path)
    tag = page.client.get("thumbnail", params={"item": second}).headers["etag"]
    page.edit("remove", items=[first])
    page.edit("relabel", items=[second], category="2")
    data = edited(tmp_path)
    assert ids(data.items) == [second, *others]
    assert (data[0][0] == before[1][0]).all()
    assert data[0][1] == 2
    assert page.client.get("thumbnail", params={"item": second}).headers["etag"] == tag


def test_a_moved_box_gets_another_crop(page):
    crop = {"item": "1", "object": "11"}
    tag = page.client.get("thumbnail", params=crop).headers["etag"]
    page.edit("box", objects=["11"], box=[100, 100, 50, 50])
    assert (
        page.client.get("thumbnail", params=crop, headers={"If-None-Match": tag}).status_code == 200
    )


@pytest.mark.parametrize(
    ("action", "body", "words"),
    [
        ("remove", {}, "Say what to edit"),
        ("remove", {"filter": True}, "every image"),
        ("remove", {"objects": ["11", "99"]}, "No object has the ID '99'"),
        ("relabel", {"objects": ["11"]}, "needs 'category'"),
        ("relabel", {"objects": ["11"], "category": " "}, "1 to 200"),
        ("merge", {"category": "dgo", "to": "cat"}, "no category 'dgo'"),
        ("move", {"items": ["1"], "to": "../x"}, "could not be a folder"),
        ("box", {"objects": ["11"], "box": [500, 0, 5, 5]}, "no area in the 200×160 image"),
        ("box", {"objects": ["11", "12"], "box": [0, 0, 5, 5]}, "for one object"),
        ("accept", {"predictions": [0]}, "no predictions"),
        ("fix", {"code": "wrong-size"}, "has no fix"),
        ("paint", {}, "not understood"),
    ],
)
def test_refusals(page, action, body, words):
    assert words in page.refusal(action, **body)
    assert page.entries == []


def test_two_removals_that_leave_nothing_can_be_undone(page):
    page.undo(first := page.edit("remove", items=["1", "2"]))
    page.edit("remove", items=["3", "4"])
    page.redo(first)
    assert page.client.get("http://localhost/d/pets").status_code == 200
    assert page.get("selection")["items"] == 0
    page.undo(first)
    assert page.labels() == without("31")


def test_the_original_cannot_be_edited(page):
    assert "original" in page.refusal("remove", {"original": 1}, objects=["11"])


_EDITS = st.tuples(
    st.sampled_from(
        [
            "relabel",
            "remove",
            "remove images",
            "clip",
            "move",
            "box",
            "add",
            "rename",
            "undo",
            "redo",
        ]
    ),
    st.integers(0, 99),
    st.sampled_from(["dog", "cat", "car", "fox", "owl"]),
)
_folders = itertools.count()


def make(data, kind, number, name):
    objects, items = ids(data.objects), ids(data.items)
    one = data.where(f"object_id={objects[number % len(objects)] if objects else 0}")
    picture, box = data.where(f"id={items[number % len(items)]}"), [number, 3, 150, 30]
    if kind in ("undo", "redo"):
        made = ids(anchorscope.list_edits(data))
        return made and getattr(anchorscope, kind)(data, made[number % len(made)])
    names = data.index.category_names
    subject, options = {
        "relabel": (one, {"relabel": name}),
        "remove": (one, {"remove": "objects"}),
        "remove images": (picture, {"remove": "images"} if len(items) > 1 else {"clip": True}),
        "clip": (data, {"clip": True}),
        "move": (picture, {"move_to": name}),
        "box": (one, {"box": box} if objects else {"clip": True}),
        "add": (picture, {"add": (name, box)}),
        "rename": (data, {"rename": (names[number % len(names)], name)}),
    }[kind]
    return anchorscope.edit(subject, **options)


@settings(max_examples=25)
@given(st.lists(_EDITS, max_size=10), st.randoms())
def test_any_edits_and_their_undoing_give_the_source_back(tmp_path, edits, random):
    coco = CocoFolder(tmp_path / f"pets{next(_folders)}")
    coco.document["annotations"].append(rectangle(41, 4, 7, 180, 10, 40, 20))
    data = coco.open(name=coco.root.name)
    before = contents(data)

    def now():
        workspace = with_edits(data.workspace)
        own = anchorscope.Dataset(select(workspace))
        index = own.index
        own.objects.validate(full=True)
        assert len(set(index.category_names)) == len(index.categories)
        assert (
            own.objects["item_id"].to_pylist()
            == own.items["id"].take(index.object_items).to_pylist()
        )
        assert (index.objects_of_all(np.arange(len(own))) == np.arange(len(own.objects))).all()
        for row in own.objects.to_pylist():
            category = index.categories["id"][index.category_names.index(row["category"])]
            said = record(own, row["id"])
            assert (said["bbox"], str(said["category_id"])) == (row["bbox"], category.as_py())
        return own

    for each in edits:
        make(now(), *each)
    after = contents(now())
    assert contents(edited(coco.root, name=coco.root.name)) == after  # carried out all at once
    made = [own["id"] for own in anchorscope.list_edits(data).to_pylist() if not own["undone"]]
    for edit in random.sample(made, len(made)):
        anchorscope.undo(now(), edit)
    assert contents(now()) == before
    for edit in random.sample(made, len(made)):
        anchorscope.redo(now(), edit)
    assert contents(now()) == after


def test_accepting_a_filter_warns_of_low_scores_and_of_labelling_twice(coco):
    own = {"image_id": 1, "category_id": 7, "bbox": coco.annotation(11)["bbox"]}
    results = [own | {"score": 0.9}, own | {"score": 0.2}]
    results.append(own | {"image_id": 4, "score": 0.8})
    data = source(coco.root, predictions=results)
    low, twice = anchorscope.edit(
        data.where("outcome=false-positive"), accept=True, dry_run=True
    ).notes
    assert "lowest score is 0.20" in low
    assert "lies under 1 prediction" in twice
    for remedy in ("outcome=false-positive&score=0.5", "outcome=background"):
        result = anchorscope.edit(data.where(remedy), accept=True, dry_run=True)
        assert (result.summary, result.notes) == ("Add 1 box of dog", [])

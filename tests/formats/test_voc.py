from collections import Counter

import pytest
from hypothesis import given
from pycocotools.coco import COCO

import anchorscope
from anchorscope import DatasetError
from tests.formats.sidecar_samples import (
    damages,
    image,
    objects,
    open_damaged,
    places,
    reopened,
    splits,
    write,
)
from tests.samples import codes, ids


def thing(name="cat", box=(11, 21, 50, 60), more=""):
    corners = "".join(
        f"<{t}>{v}</{t}>" for t, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return f"<object>{more}<name>{name}</name><bndbox>{corners}</bndbox></object>\n"


def xml(*things, file="a.jpg", size=(200, 100)):
    """The first object is on line 2."""
    sides = "<size><height>{1}</height><width>{0}</width></size>".format(*size)
    return f"<annotation><filename>{file}</filename>{sides}\n{''.join(things)}</annotation>"


PETS = {
    "Annotations/a.xml": xml(thing(), thing("dog", more="<difficult>1</difficult>")),
    "Annotations/b.xml": xml(thing(), file="b.jpg"),
    "JPEGImages/a.jpg": None,
    "JPEGImages/b.jpg": None,
    "ImageSets/Main/train.txt": "a\n",
    "ImageSets/Main/val.txt": "b\n",
    "ImageSets/Main/trainval.txt": "a\nb\n",
}


@pytest.fixture
def pets(tmp_path):
    def opened(first=PETS["Annotations/a.xml"], more=()):
        files = PETS | {"Annotations/a.xml": first} | dict(more)
        return anchorscope.open(write(tmp_path / "pets", files))

    return opened


@pytest.mark.parametrize("inner", ["", "Annotations"])
def test_the_real_export_matches_the_reference(shared, expected, inner):
    data, wanted = (
        anchorscope.open(shared / "exports/pascal-voc" / inner),
        expected["exports/pascal-voc"],
    )
    assert (data.format, len(data), codes(data)) == ("voc", wanted["images"], [])
    assert splits(data) == wanted["splits"]
    assert Counter(data.objects["category"].to_pylist()) == wanted["per_category"]


def test_corners_count_from_one_and_include_both_ends(pets):
    part = f"<part>{thing('head', (1, 1, 2, 2))[8:-10]}</part>"
    boxes = [(1, 1, 200, 100), (0, 0, 200, 100), (5, 12.5, 5, " 20 ")]
    data = pets(xml(*(thing(box=box, more=part) for box in boxes))).where("split=train")
    assert data.objects["bbox"].to_pylist() == [[0, 0, 200, 100]] * 2 + [[4, 11.5, 1, 8.5]]
    assert (data.index.category_names, codes(data)) == (["cat"], [])


def test_difficult_objects_are_ignored(pets):
    data = pets()
    assert ids(data.objects) == ["a/0", "a/1", "b/0"]
    assert data.objects["ignore"].to_pylist() == [False, True, False]


def test_roboflows_polygon_is_a_mask(pets):
    points = "<x1>0</x1><y1>0</y1><x2>40</x2><y2>0</y2><x3>40</x3><y3>10</y3><x4>0</x4><y4>10</y4>"
    data = pets(xml(thing(more=f"<polygon>{points}</polygon>")))
    assert data.mask("a/0").sum() == data.index.areas[0] == 400


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (thing(box=(50, 1, 49, 9)), "negative-box"),
        (thing(box=(1, 1, 202, 9)), "box-outside-image"),
        (thing(box=(0.1, 0.1, 0.5, 0.5)), "boxes-look-normalised"),
        (thing(box=("12,5", 1, 20, 9)), "invalid-box"),
        (thing(box=("nan", 1, 20, 9)), "invalid-box"),
        ("<object><name>cat</name></object>\n", "invalid-box"),
        (thing(name=""), "unknown-category"),
        (thing(more="<difficult>very</difficult>"), "bad-record"),
    ],
    ids=range(8),
)
def test_a_bad_object_is_one_finding_with_its_line(pets, bad, code):
    data = pets(xml(thing(), bad, thing()))
    assert (places(data), len(data.objects)) == ([(code, "Annotations/a.xml", 3)], 4)


def test_the_image_with_the_xmls_stem_settles_name_and_size(pets):
    data = pets(xml(file="b.jpg", size=(0, 0)), {"JPEGImages/a.jpg": image((60, 40))})
    assert codes(data) == ["missing-size", "wrong-file-name"]
    assert (data.index.size_wh(0), data.image("a").shape) == ((60, 40), (40, 60, 3))


def test_the_file_name_serves_where_no_image_has_the_stem(tmp_path):
    data = anchorscope.open(
        write(
            tmp_path, {"1.xml": xml(thing()), "a.jpg": None, "b.jpg": None, "b.xml": xml(file="b")}
        )
    )
    assert (data.items["file_name"].to_pylist(), codes(data)) == (["a.jpg", "b.jpg"], [])


@pytest.mark.parametrize(("size", "noted"), [((100, 200), False), ((200, 100), True)])
def test_a_rotated_image_is_shown_in_its_declared_frame(pets, size, noted):
    shown = pets(
        xml(size=size), {"JPEGImages/a.jpg": image(orientation=6)}
    ).workspace.pixel_source.load(0)
    assert (shown.image.size, "EXIF" in str(shown.notes)) == (size, noted)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk", "shift_jis"])
def test_encodings_are_read_as_declared(pets, encoding):
    declared = f"<?xml version='1.0' encoding='{encoding.removesuffix('-sig')}'?>"
    data = pets((declared + xml(thing("猫"))).encode(encoding))
    assert (data.index.category_names, codes(data)) == (["cat", "猫"], [])


BOMB = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (xml(thing())[:-5], "not valid XML"),
        (xml(thing("é")).encode("latin-1"), "UTF-8"),
        (f'<!DOCTYPE a [<!ENTITY e0 "x">{BOMB}]>{xml(thing("&e12;"))}', "entities"),
        ("<annotation>" + "<a>" * 100_000, "32 levels"),
        ("<?xml version='1.0' encoding='none'?><annotation/>", "encoding"),
    ],
    ids=range(5),
)
def test_one_bad_file_does_not_block_the_others(pets, content, cause):
    data = pets(content)
    [finding] = data.findings.to_pylist()
    assert (finding["code"], finding["file"]) == ("unreadable-file", "Annotations/a.xml")
    assert cause in finding["message"]
    assert (ids(data.items), ids(data.objects)) == (["a", "b"], ["b/0"])


def test_lists_give_the_splits(pets):
    more = {
        "ImageSets/Main/train.txt": "\ufeffa.jpg\r\n\r\ngone\r\n",
        "ImageSets/Main/cat_train.txt": "a -1\nb  1\n",
        "ImageSets/Main/cat_test.txt": "a  1\n",
        "Annotations/c.xml": xml(file="c.jpg"),
        "SegmentationObject/d.png": None,
        "images/train/a.jpg": None,
        "labels/a.txt": "0 .5 .5 .2 .2",
    }
    data = pets(more=more)
    assert (len(data), splits(data)) == (3, {"train": 1, "val": 1, "trainval": 2, "unlisted": 1})
    assert places(data) == [("missing-files", "ImageSets/Main/train.txt", 3)]
    assert splits(anchorscope.open(data.source.root / "ImageSets/Main/val.txt")) == {"val": 1}


@pytest.mark.parametrize(
    ("annotations", "images", "split"),
    [
        ("VOCdevkit/VOC2007/Annotations", "VOCdevkit/VOC2007/JPEGImages", "all"),
        (".", ".", "all"),
        ("annotations", "images", "all"),
        ("annotations", "raw_frames", "all"),
        ("valid", "valid", "valid"),
        ("annotations/test", "images/test", "test"),
    ],
)
def test_layouts_open(tmp_path, annotations, images, split):
    root = write(tmp_path / "pets", {f"{annotations}/a.xml": xml(thing()), f"{images}/a.jpg": None})
    for data in map(anchorscope.open, (root, root / annotations)):
        assert (splits(data), ids(data.objects), codes(data)) == ({split: 1}, ["a/0"], [])
        assert data.image("a").shape == (100, 200, 3)


def test_splits_that_reuse_a_name_keep_their_own_images(tmp_path):
    files = {"train/a.xml": xml(thing()), "train/a.jpg": None, "test/a.xml": xml(thing("dog"))}
    data = anchorscope.open(write(tmp_path / "pets", files))
    assert ids(data.items) == ["train/a", "test/a"]
    with pytest.raises(DatasetError):
        data.image("test/a")
    assert splits(anchorscope.open(tmp_path / "pets/train")) == {"train": 1}
    with pytest.warns(UserWarning, match="could not be found|new name"):
        again = reopened(data, tmp_path)
    assert (objects(again), splits(again)) == (objects(data), splits(data))


def test_a_dataset_that_is_named_like_a_split_keeps_its_lists(tmp_path):
    data = anchorscope.open(write(tmp_path / "test", PETS) / "Annotations")
    assert splits(data) == {"train": 1, "val": 1, "trainval": 2}


def test_xml_opens_without_images_or_with_those_given(tmp_path):
    root = write(tmp_path / "pets", {"a.xml": xml(thing())})
    assert (len(anchorscope.open(root).objects), codes(anchorscope.open(root))) == (1, [])
    photos = write(tmp_path / "far", {"a.jpg": None})
    assert anchorscope.open(root, images=photos).image("a").shape == (100, 200, 3)


def test_exports_reopen_with_the_same_objects(pets, tmp_path):
    own = '<difficult>1</difficult><pose unit="deg">7</pose>'
    first = xml(thing(), thing("dög", more=own), "<path>/home/me/a.jpg</path>")
    data = pets(first).where("category=dög")
    again = reopened(data, tmp_path)
    assert (objects(again), codes(again)) == (objects(data), [])
    assert splits(again) == {"train": 1, "trainval": 1}
    written = (tmp_path / "out/Annotations/a.xml").read_text("utf-8")
    assert own in written
    assert "/home/me" not in written
    with pytest.warns(UserWarning, match="trainval loses 1 image"):
        [file] = anchorscope.export(data, tmp_path / "dogs.json")
    assert [each["bbox"] for each in COCO(file).anns.values()] == [[10, 20, 40, 40]]
    assert objects(anchorscope.open(file)) == objects(data)


def test_a_file_that_changed_is_not_exported(pets, tmp_path):
    data = pets()
    write(data.source.root, {"Annotations/a.xml": xml(thing("dog"), thing())})
    with pytest.raises(DatasetError, match="has changed"):
        anchorscope.export(data, tmp_path / "out.zip")


TOKENS = [b"\n", b"-", b"\0", b"\xff", b"e999", b"9" * 30, b"<object/>", b"<a>", b"&x;", b"../"]


@pytest.mark.filterwarnings("ignore:::PIL")  # of damaged EXIF
@given(damages(PETS, TOKENS))
def test_damage_ends_in_a_dataset_or_a_refusal(tmp_path, edits):
    if data := open_damaged(tmp_path, PETS, edits):
        assert (data.index.sizes_wh > 0).all()
        assert len(set(data.items["file_name"].to_pylist())) == len(data)

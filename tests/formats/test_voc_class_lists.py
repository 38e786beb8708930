"""The class indices of a VOC dataset, from the lists that tools and tutorials write."""

import pytest

import anchorscope
from anchorscope.formats.voc.class_lists import pascal_indices
from tests.formats.sidecar_samples import reopened, write
from tests.samples import codes

BOX = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>50</xmax><ymax>50</ymax></bndbox>"


def opened(root, lists, names=("cat", "traffic light")):
    objects = "".join(f"<object><name>{name}</name>{BOX}</object>" for name in names)
    xml = f"<annotation><size><width>200</width><height>100</height></size>{objects}</annotation>"
    files = {"Annotations/a.xml": xml, "JPEGImages/a.jpg": None}
    return anchorscope.open(write(root, files | lists))


def indices(data):
    return data.categories["class_index"].to_pylist()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.txt", "traffic light\ndog\ncat\n"),
        ("Annotations/Classes.TXT", "\ufeffTraffic_Light \r\n\r\ndog\r\ncat"),
        ("labels.txt", "__ignore__\n_background_\ntraffic light\ndog\ncat"),
        ("obj.names", "traffic light\ndog\ncat"),
        ("ImageSets/label_list.txt", "1 traffic light\n2 dog\n3 cat"),
        ("voc_classes.txt", "cat,2\ntraffic light,0\ndog,1"),
        (
            "labelmap.txt",
            "# label:color_rgb:parts:actions\nbackground:0,0,0::\ntraffic light:1,2,3::\n"
            "dog:4,5,6:head,tail:\ncat:7,8,9::",
        ),
        (
            "label_map.pbtxt",
            "item {\n id: 3\n name: 'cat'\n}\n"
            'item { name: "/m/015qff", id: 1, display_name: "traffic light" }',
        ),
        ("pascal_voc_classes.json", '{"cat": "3", "dog": 2.0, "traffic light": 1}'),
        ("classes.json", '["traffic light", "dog", "cat"]'),
        ("label_map.json", '{"0": "background", "1": "traffic light", "3": "cat"}'),
    ],
)
def test_lists(tmp_path, name, text):
    data = opened(tmp_path, {name: text})
    assert data.categories["name"].to_pylist() == ["cat", "traffic light"]
    assert (data.format, indices(data)) == ("voc", [2, 0])


@pytest.mark.parametrize("text", ["", '["a.xml"]', '{"a.xml": [1]}'])
def test_a_file_that_names_no_class_is_ignored(tmp_path, text):
    data = opened(tmp_path, {"labels.txt": text, "labels.json": text})
    assert (indices(data), codes(data)) == ([None, None], [])


@pytest.mark.parametrize(
    ("name", "text"), [("classes.txt", "cat".encode("utf-16")), ("classes.json", '{"cat": 1,}')]
)
def test_a_list_that_cannot_be_read_is_reported(tmp_path, name, text):
    data = opened(tmp_path, {name: text})
    assert (indices(data), codes(data)) == ([None, None], ["missing-names"])


def test_names_that_end_in_numbers(tmp_path):
    data = opened(tmp_path, {"classes.txt": "type 2\ntype 1"}, ["type 1", "type 2"])
    assert indices(data) == [1, 0]


def test_the_fullest_list_is_used_unless_two_disagree(tmp_path):
    assert indices(opened(tmp_path, {"coco.names": "dog\ncat"})) == [1, None]
    assert indices(opened(tmp_path, {"classes.txt": "cat\ntraffic light"})) == [0, 1]
    data = opened(tmp_path, {"labels.txt": "traffic light\ncat"})
    assert (indices(data), codes(data)) == ([None, None], ["class-lists-differ"] * 2)


def test_a_subset_keeps_the_list(tmp_path):
    data = opened(tmp_path / "set", {"classes.txt": "traffic light\ndog\ncat"})
    assert indices(reopened(data.where("category=cat"), tmp_path)) == [2]


def test_pascals_own_classes():
    assert pascal_indices(["aeroplane", "dog", "person", "tvmonitor"]) == [0, 11, 14, 19]
    assert pascal_indices(["dog", "wolf"]) is None

"""Tables that are joined by ID, by file name or by order. Worked by hand."""

import pickle

import numpy as np
import pandas
import pyarrow as pa
import pytest
from pyarrow import parquet

import anchorscope
from anchorscope.core.selection import select
from anchorscope.errors import DatasetError, OutputError
from anchorscope.web.catalogue import Catalogue
from tests.attributes.weather import write_coco
from tests.samples import ids


def joined(file, text, name="extra.csv"):
    table = file.parent.parent / name
    table.write_bytes(text.encode())
    return anchorscope.open(file, attributes=table)


@pytest.mark.parametrize(
    "text",
    [
        "image_id,blur,rig\n3,0.5,007\n1,2,12\n",
        "\ufeffImage ID;blur;rig\r\n3;0,5;007\r\n;;\r\n\r\n1;2;12",
        "Exported, with care\n\nfile_name\tblur\trig\n003.jpg\t0.5\t007\n001.JPG\t2\t12\n",
        'sep=,\npath, blur, rig\n"C:\\shots\\003.jpg", 0.5, 007\n/data/001.jpg, 2, 12\n',
        ",id,blur,rig\n0,3.0,0.5,007\n1,1.0,2,12\n2,2.0,#DIV/0!,\n",
        "id,blur,rig\n003,0.5,007\n001,2,12\n001,2,\n",
    ],
)
def test_a_table_as_people_save_it(file, text):
    data = joined(file, text)
    assert data.column("attr.blur").to_pylist() == [2, None, 0.5, None]
    assert data.column("attr.rig").to_pylist() == ["12", None, "007", None]


@pytest.mark.parametrize(
    "text", ["object_id,ok\n102,TRUE\n", "id,ok\n102,true\n", "id,image_id,ok\n102,1,true\n"]
)
def test_a_table_of_objects(file, text):
    assert ids(joined(file, text).where("attr.ok=true").objects) == ["102"]


@pytest.mark.parametrize(
    ("text", "notice", "values"),
    [
        ("id,x\n1,a\n9,b\n8,c\n", "left out 2 of 3 rows, such as '9', '8'", ["a", None]),
        ("id,x\n1,a\n1,b\n2,c\n", "left empty for 1 image, such as 1", [None, "c"]),
        ("id,x\n1,a,b\n2,c\n", "left out 1 row without the header's 2 cells", [None, "c"]),
        ("id;x\n1;1,234\n2;5\n", "has '1,234' among its numbers", ["1,234", "5"]),
        ("id,x\n1,(3)\n2,5\n3,6\n", r"has '\(3\)' among its numbers", ["(3)", "5"]),
    ],
)
def test_what_is_left_out_is_counted(file, text, notice, values):
    with pytest.warns(UserWarning, match=notice):
        assert joined(file, text).column("attr.x").to_pylist()[:2] == values


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("a,b\n1,2\n", "t.csv", "Name one column file_name, image_id or object_id"),
        ("", "t.csv", "no header"),
        ("id,x\n", "t.csv", "has no rows"),
        ("id,x,x\n1,2,3\n", "t.csv", "two columns are named 'x'"),
        ("image_id,x\n77,2\n", "t.csv", "no image_id, such as '77', names an image"),
        ("id,x\n1,2\n", "t.parquet", "t.parquet: it cannot be read"),
        ("id,x\n1,2\n", "t.npy", "t.npy: it cannot be read"),
        ("id,x\n1,2\n", "t.xlsx", "attributes are read from .csv"),
    ],
)
def test_a_refusal_names_its_cause(file, text, name, message):
    with pytest.raises(DatasetError, match=message):
        joined(file, text, name)


def test_tables_in_memory_and_binary_files(file, tmp_path):
    table = pa.table({"image_id": [2, 4], "loss": pa.array([0.1, 3], pa.float32())})
    parquet.write_table(table, tmp_path / "t.parquet")
    losses = np.array([np.nan, 0.1, np.nan, 3], np.float32)
    np.save(tmp_path / "loss.npy", losses)
    by_id = {"image_id": [2, 4], "loss": [0.1, 3]}
    for given in (table, by_id, {"loss": losses}, tmp_path / "t.parquet", [tmp_path / "loss.npy"]):
        data = anchorscope.open(file, attributes=given)
        assert data.column("attr.loss").to_pylist() == [None, 0.1, None, 3]
    data = anchorscope.open(file, attributes=list("abcab"))
    assert ids(data.where("attr.value=b").objects) == ["102", "105"]
    with pytest.raises(DatasetError, match="3 rows, but the dataset has 4 images and 5 objects"):
        anchorscope.open(file, attributes=np.zeros(3))
    with pytest.raises(DatasetError, match=r"has the shape \(4, 2\)"):
        anchorscope.open(file, attributes=np.zeros((4, 2)))


def test_pandas(file):
    frame = pandas.DataFrame({"file_name": ["002.jpg", "004.jpg"], "x": [1, "a"], "y": [None, 2.5]})
    for given in (
        frame,
        frame.set_index("file_name"),
        frame.set_index("file_name").rename_axis(None),
    ):
        data = anchorscope.open(file, attributes=given)
        assert data.column("attr.x").to_pylist() == [None, "1", None, "a"]
        assert data.column("attr.y").to_pylist() == [None, None, None, 2.5]


def test_splits_that_share_ids_and_names_are_never_guessed(tmp_path):
    for split in ("train", "val"):
        write_coco(tmp_path / "d" / "annotations" / f"instances_{split}.json", [{}], [])

    def column(*tables):
        return anchorscope.open(tmp_path / "d", attributes=tables).column("attr.x").to_pylist()

    for key in ({"id": [1]}, {"file_name": ["001.jpg"]}):
        assert column(key | {"split": ["val"], "x": ["v"]}) == [None, "v"]
        with pytest.raises(DatasetError, match="names several images"):
            column(key | {"x": ["v"]})
    each = {"path": ["images/train/001.jpg"], "x": [1]}, {"id": ["val/1"], "x": ["v"]}
    assert column(*each) == ["1", "v"]


def test_a_table_takes_the_plain_name_and_survives_pickling(file):
    data = pickle.loads(
        pickle.dumps(joined(file, "id,weather\n2,snow\n1,fog\n").where("sort=attr.weather"))
    )
    assert ids(data.items) == ["1", "2", "3", "4"]
    assert ids(data.where("attr.weather=snow").items) == ["2"]
    assert ids(data.where("attr.image.weather=rain").items) == ["1", "3"]


def test_a_changed_table_is_read_again_on_a_reload(file):
    catalogue = Catalogue([joined(file, "id,x\n1,a\n").workspace])
    [name] = catalogue.names
    old = catalogue.get(name)
    assert not catalogue.has_changed(name)
    joined(file, "id,x\n1,new\n")
    assert catalogue.has_changed(name)
    new = catalogue.get(name, catalogue.reload(name).version)
    assert [select(own).columns(["attr.x"], False)["attr.x"][0].as_py() for own in (old, new)] == [
        "a",
        "new",
    ]


def test_an_export_is_safe_to_pass_on_and_can_be_joined_again(file, tmp_path):
    data = joined(file, "id,x\n1,=1+1\n2,/home/me/masks/2.png\n3,a/b\n")
    [out] = anchorscope.export(data, tmp_path / "out.csv", mode="images")
    again = anchorscope.open(file, attributes=out)
    assert again.column("attr.x").to_pylist() == ["'=1+1", "2.png", "a/b", None]
    with pytest.raises(OutputError):
        anchorscope.export(data, tmp_path / "extra.csv")

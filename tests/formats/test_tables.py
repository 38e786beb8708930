"""Tables of boxes or labels."""

import io
import json
import pickle
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import anchorscope
from anchorscope.cli import main
from anchorscope.errors import DatasetError
from anchorscope.formats.tables.boxes import objects_in
from anchorscope.formats.tables.files import cells_in, joined
from tests.formats.sidecar_samples import image, objects, places, splits, write

PHOTOS = {"images/a.jpg": None, "images/b.jpg": None}  # 200×100
SCENE = [
    ("a", "cat", [20, 10, 60, 40]),
    ("a", "dog", [120, 50, 40, 30]),
    ("b", "dog", [10, 20, 50, 50]),
]
CORNERS = "{s}.jpg,{c},{x},{y},{r},{b}"
AMBIGUOUS = 'image,label,bbox\na.jpg,cat,"[10, 20, 50, 60]"\nb.jpg,dog,"[20, 10, 90, 40]"\n'


def table(header, row):
    rows = (
        row.format(s=s, c=c, x=x, y=y, w=w, h=h, r=x + w, b=y + h, cx=x + w / 2, cy=y + h / 2)
        for s, c, (x, y, w, h) in SCENE
    )
    return "\n".join([*filter(None, [header]), *rows, ""])


def scene(data):
    rows = objects(data, ("item_id", "category", "bbox"))
    return [(own["item_id"], own["category"], pytest.approx(own["bbox"])) for own in rows]


def opened(root, text, name="train.csv", **options):
    return anchorscope.open(write(root, PHOTOS | {name: text}), **options)


def labels(data):
    return {own["id"]: own["category"] for own in data.items.to_pylist()}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("filename,width,height,class,xmin,ymin,xmax,ymax", "{s}.jpg,200,100,{c},{x},{y},{r},{b}"),
        ("filename,width,height,class,xmin,ymin,xmax,ymax", "{s}.jpg,{w},{h},{c},{x},{y},{r},{b}"),
        ("", "images/{s}.jpg,{x},{y},{r},{b},{c}"),
        ("", CORNERS),
        ("", "{s}.jpg,200,100,{c},{x},{y},{r},{b}"),
        (
            "image_id,class_id,class_name,x_min,x_max,y_min,y_max",
            "{s},{c!s:.1},{c},{x},{r},{y},{b}",
        ),
        ("image_id,width,height,bbox,label", '{s},200,100,"[{x}.0, {y}, {w}, {h}]",{c}'),
        ("image_id,bbox,label", "{s},[ {x}.  {y}. {r}.  {b}.],{c}"),
        ("image_id,bbox,label", '{s},"({x}, {y}, {r}, {b})",{c}'),
        ("image,label,box", "{s}.jpg,{c},\"{{'x': {x}, 'y': {y}, 'width': {w}, 'height': {h}}}\""),
        (",path,x,y,w,h,label", "7,C:\\data\\{s}.jpg,{x},{y},{w},{h},{c}"),
        ("id,x_center,y_center,width,height,category", "{s},{cx},{cy},{w},{h},{c}"),
        ("My boxes;;;;;\n\nFile;Class;X1;Y1;X2;Y2\n;;;;;", "{s}.jpg;{c};{x},0;{y};{r};{b}\r"),
        ("img\tcls\tleft\ttop\twidth\theight", "{s}.jpg\t{c}\t{x}\t{y}\t{w}\t{h}"),
    ],
)
def test_a_row_for_each_box(tmp_path, header, row):
    data = opened(tmp_path, table(header, row).replace(",c,", ",0,").replace(",d,", ",1,"))
    assert scene(data) == SCENE
    assert data.index.sizes_wh.tolist() == [[200, 100]] * 2
    assert data.image("a").shape == (100, 200, 3)


@pytest.mark.parametrize(
    "rows",
    [
        "ImageId,PredictionString\na,cat 20 10 80 50 dog 120 50 160 80\nb,dog 10 20 60 70 ",
        "image_id,labels\na,cat 20 10 60 40 dog 120 50 40 30\nb,dog 10 20 50 50",
        "image,boxes,labels\n"
        "a,\"[[20,10,80,50],[120,50,160,80]]\",\"['cat','dog']\"\nb,\"[[10,20,60,70]]\",['dog']",
    ],
)
def test_a_row_for_each_image(tmp_path, rows):
    assert scene(opened(tmp_path, rows)) == SCENE


def test_keras_retinanet_has_a_class_list_and_rows_for_empty_images(tmp_path):
    write(tmp_path, {"images/c.jpg": None, "classes.csv": "dog,0\nowl,1\ncat,2\n"})
    data = opened(tmp_path, "images/c.jpg,,,,,\n" + table("", "images/{s}.jpg,{x},{y},{r},{b},{c}"))
    assert (scene(data), len(data), places(data)) == (SCENE, 3, [])
    assert data.index.category_names == ["dog", "owl", "cat"]


def test_open_images(tmp_path):
    write(tmp_path, {"class-descriptions-boxable.csv": '/m/1,"Cat, tame"\n/m/2,Dog\n/m/3,Owl\n'})
    text = (
        "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsGroupOf\n"
        "a,xclick,/m/1,1,0.1,0.4,0.1,0.5,1,0\nb,xclick,/m/2,1,0,1,0.5,1,0,1\n"
    )
    data = opened(tmp_path, text, "validation-annotations-bbox.csv")
    assert scene(data) == [("a", "Cat, tame", [20, 10, 60, 40]), ("b", "Dog", [0, 50, 200, 50])]
    assert len(data.where("crowd=true").objects) == 1
    assert data.column("attr.IsOccluded").to_pylist() == [1, 0]


def test_splits_from_folders_or_a_column(tmp_path):
    text = table("filename,class,xmin,ymin,xmax,ymax", CORNERS)
    files = {f"{s}/{n}": None for s in ("train", "valid") for n in ("a.jpg", "b.jpg")}
    files |= {f"{s}/_annotations.csv": text for s in ("train", "valid")}
    assert splits(anchorscope.open(write(tmp_path / "r", files))) == {"train": 2, "valid": 2}
    data = opened(tmp_path / "c", "id,label,split\na,cat,train\nb,dog,test\n", "labels.csv")
    assert splits(data) == {"train": 1, "test": 1}


def test_tables_in_data_beside_images(tmp_path):
    data = opened(tmp_path, table("filename,class,xmin,ymin,xmax,ymax", CORNERS), "data/train.csv")
    assert data.image("a").shape == anchorscope.open(tmp_path / "data/train.csv").image("a").shape
    assert (scene(data), places(data)) == (SCENE, [])


def test_a_bad_row_is_a_finding_with_its_line(tmp_path):
    text = (
        'file,class,x1,y1,x2,y2,note\n\na.jpg,cat,1,2,30,40,"two\nlines"\na.jpg,cat,1\n'
        "b.jpg,dog,1,two,30,40,\n,dog,1,2,30,40,\n"
    )
    assert sorted(places(opened(tmp_path, text))) == [
        ("bad-record", "train.csv", 5),
        ("bad-record", "train.csv", 7),
        ("invalid-box", "train.csv", 6),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", "id,breed\na,cat\nb,dog\n"),
        ("train.csv", "image_id,kind\na,cat\nb,dog\n"),
        ("list.tsv", "a.jpg\tcat\nb.jpg\tdog\n"),
        ("images/_classes.csv", "filename, cat, dog\na.jpg, 1, 0\nb.jpg, 0, 1\n"),
        ("labels.csv", "ImageID,LabelName,Confidence\na,cat,1\na,dog,0\nb,dog,1\n"),
        (
            "images/metadata.jsonl",
            '{"file_name":"a.jpg","label":"cat"}\n{"file_name":"b.jpg","label":"dog"}',
        ),
    ],
)
def test_a_class_for_each_image(tmp_path, name, text):
    assert labels(opened(tmp_path, text, name)) == {"a": "cat", "b": "dog"}


def test_run_length_masks_go_down_the_columns_from_1(tmp_path):
    data = opened(tmp_path, "ImageId,ClassId,EncodedPixels\na.jpg,3,102 3 202 3\nb.jpg,,\n")
    assert objects(data, ("category", "bbox", "area")) == [
        {"category": "3", "bbox": [1, 1, 2, 3], "area": 6}
    ]
    assert len(data) == 2


def hugging_face_rows(category=str):
    return [
        {
            "weather": stem * 2,
            "objects": {
                "bbox": [box for s, _, box in SCENE if s == stem],
                "category": [category(name) for s, name, _ in SCENE if s == stem],
                "area": [box[2] * box[3] for s, _, box in SCENE if s == stem],
            },
        }
        for stem in "ab"
    ]


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_a_hugging_face_folder(tmp_path, suffix):
    rows = [
        {"file_name": f"{s}.jpg"} | row for s, row in zip("ab", hugging_face_rows(), strict=True)
    ]
    parquet.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    content = "\n".join(map(json.dumps, rows)) if suffix == "jsonl" else file.getvalue()
    data = opened(tmp_path, content, f"images/metadata.{suffix}")
    assert scene(data) == SCENE
    assert data.column("attr.weather").to_pylist() == ["aa", "bb"]
    assert data.column("attr.area").to_pylist() == [2400, 1200, 2500]


def test_parquet_shards_with_images_inside(tmp_path):
    names = {"objects": {"feature": {"category": {"names": ["dog", "cat"]}}}}
    metadata = {"huggingface": json.dumps({"info": {"features": names}})}
    (tmp_path / "data").mkdir()
    for k, row in enumerate(hugging_face_rows(["dog", "cat"].index)):
        rows = [row | {"image": {"bytes": image((200 + k, 100)), "path": None}}]
        shard = pa.Table.from_pylist(rows).replace_schema_metadata(metadata)
        parquet.write_table(shard, tmp_path / f"data/train-0000{k}-of-00002.parquet")
    data = pickle.loads(pickle.dumps(anchorscope.open(tmp_path)))
    assert [own[1:] for own in scene(data)] == [own[1:] for own in SCENE]
    assert [data.image(own).shape[1] for own in labels(data)] == [200, 201]
    assert data.image("train-00001-of-00002_0").mean() == pytest.approx(128, abs=1)
    assert places(data) == []


def test_parquet_of_photos_with_a_class_each(tmp_path):
    metadata = {"huggingface": '{"info": {"features": {"label": {"names": ["dog", "cat"]}}}}'}
    columns = {"image": [image(), image((600, 20)), image()], "label": [1, 0, -1]}
    parquet.write_table(pa.table(columns, metadata=metadata), tmp_path / "test.parquet")
    data = anchorscope.open(tmp_path)
    assert labels(data) == {"test_0": "cat", "test_1": "dog", "test_2": None}
    assert data.image("test_1").shape == (20, 600, 3)


def test_boxes_that_fit_in_two_ways_need_a_format(tmp_path, capsys):
    with pytest.raises(DatasetError, match=r'train.csv: .*xywh.*xyxy.*--columns "format=xywh"'):
        opened(tmp_path, AMBIGUOUS)
    for format, box in ("xyxy", [10, 20, 40, 40]), ("xywh", [10, 20, 50, 60]):
        data = anchorscope.open(tmp_path, columns={"format": format})
        assert scene(pickle.loads(pickle.dumps(data)))[0] == ("a", "cat", box)
    with pytest.raises(SystemExit, match="0"):
        main(["info", str(tmp_path), "--columns", "format=xyxy", "--json"])
    assert json.loads(capsys.readouterr().out)["objects"] == 2


def test_centres_are_told_by_what_fits(tmp_path):
    data = opened(tmp_path, "image,x,y,w,h\n" + "a.jpg,180,80,40,40\n" * 3)
    assert scene(data)[0] == ("a", "object", [160, 60, 40, 40])
    data = opened(tmp_path, "image,x,y,w,h\na.jpg,100,50,20,20\n")
    assert scene(data) == [("a", "object", [100, 50, 20, 20])]
    assert ("ambiguous-columns", "train.csv", None) in places(data)
    with pytest.raises(DatasetError, match="cxcywh"):
        opened(tmp_path, "image,x,y,w,h\na.jpg,0.5,0.5,0.2,0.2\n")


def test_four_columns_of_unknown_names_are_not_passed_over(tmp_path):
    data = opened(
        tmp_path,
        table("patientId,class,p,q,r,s", "{s},{c},{x},{y},{r},{b}").replace(
            "160,80", "160,80\na,dog,150,5,199,50"
        ),
    )
    assert scene(data)[0] == SCENE[0]
    assert places(data) == [("ambiguous-columns", "train.csv", None)]


def test_columns_of_unknown_or_rival_names_take_a_mapping(tmp_path):
    data = opened(tmp_path, table("foto,art,p,q,r,s", CORNERS), columns="class=art,box=3+4+5+6")
    assert scene(data) == SCENE
    with pytest.raises(DatasetError, match=r"no column 'arts'\. Choose from: foto, art"):
        anchorscope.open(tmp_path, columns="class=arts")
    with pytest.raises(DatasetError, match='"label" or as the column "category"'):
        opened(tmp_path, "id,label,category\na,cat,pet\nb,dog,pet\n")
    assert labels(anchorscope.open(tmp_path, columns="class=category")) == {"a": "pet", "b": "pet"}


@pytest.mark.parametrize("place", ["boxes.csv", "train.csv", "eval/labels.csv"])
@pytest.mark.parametrize("inside", ["", "set/"])
def test_a_table_never_takes_the_place_of_a_dataset(tmp_path, place, inside):
    files = {f"{inside}images/a.jpg": None, f"{inside}images/b.jpg": None}
    files |= {f"{inside}labels/{stem}.txt": "0 0.5 0.5 0.2 0.2" for stem in "ab"}
    write(tmp_path, files | {place: table("filename,class,xmin,ymin,xmax,ymax", CORNERS)})
    assert anchorscope.open(tmp_path).workspace.format == "yolo"


@pytest.mark.parametrize("place", ["Test.csv", "Train/0/GT.csv"])
def test_class_folders_keep_their_tables(tmp_path, place):
    files = dict.fromkeys(["Train/0/a.jpg", "Train/1/b.jpg", "Test/c.jpg"])
    name = "Test/c.jpg" if place == "Test.csv" else "a.jpg"
    write(tmp_path, files | {place: f"Roi.X1,Roi.Y1,Roi.X2,Roi.Y2,ClassId,Path\n1,1,9,9,0,{name}"})
    assert anchorscope.open(tmp_path).workspace.format == "folders"
    assert objects(anchorscope.open(tmp_path / place), ["bbox"]) == [{"bbox": [1, 1, 8, 8]}]


def test_folders_that_are_only_parts_are_not_classes(tmp_path):
    files = dict.fromkeys(["north/a.jpg", "north/b.jpg", "south/c.jpg"])
    write(tmp_path, files | {"metadata.csv": "image_id,dx\na,nv\nb,mel\nc,nv"})
    assert labels(anchorscope.open(tmp_path)) == {"a": "nv", "b": "mel", "c": "nv"}


def test_predictions_are_not_read_as_labels(tmp_path):
    scored = table("filename,class,xmin,ymin,xmax,ymax,score", "a.jpg,owl,1,1,9,9,0.4")
    write(tmp_path, {"val.csv": scored, "test_predictions.csv": scored.replace("0.4", "1")})
    assert scene(opened(tmp_path, table("filename,class,xmin,ymin,xmax,ymax", CORNERS))) == SCENE


@pytest.mark.parametrize(
    ("name", "header", "category"),
    [
        ("train.csv", ["label", *(f"pixel{k}" for k in range(784))], "3"),
        ("mnist_train.csv", [], "3"),
        ("fashion-mnist_train.csv", ["label", *(f"pixel{k + 1}" for k in range(784))], "Dress"),
        ("sign_mnist_train.csv", ["label", *(f"{k // 28}x{k % 28}" for k in range(784))], "D"),
    ],
)
def test_mnist_as_csv(tmp_path, name, header, category):
    pixels = np.random.default_rng(0).integers(100, 256, (2, 28, 28))
    rows = [header, [3, *pixels[0].ravel()], [1, *pixels[1].ravel()]]
    write(tmp_path, {name: "\n".join(",".join(map(str, row)) for row in rows if row)})
    write(
        tmp_path,
        {
            name.replace("train", "test"): "\n".join(
                ",".join(map(str, row[1:])) for row in rows if row
            )
        },
    )
    data = anchorscope.open(tmp_path)
    assert (labels(data)["train/0"], labels(data)["test/0"]) == (category, None)
    np.testing.assert_array_equal(data.index.pixels, np.tile(pixels, (2, 1, 1)))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("[]{}(),.;: '\"0123456789xbo", max_size=30))
def test_any_cell_gives_objects_or_none(cell):
    assert all(isinstance(own, dict) for own in objects_in({"boxes": cell}, "boxes"))


@pytest.mark.parametrize(
    ("first", "name", "text"),
    [
        (0, "classes.txt", "cat\ndog\n"),
        (1, "classes.txt", "cat\ndog\n"),
        (1, "obj.names", "fox\ncat\ndog\n"),
        (1, "label_map.pbtxt", "item { id: 1 name: 'cat' }\nitem { id: 2 name: 'dog' }"),
        (3, "label_num_to_disease_map.json", '{"3": "cat", "4": "dog"}'),
        (0, "classes.csv", "cat,0\ndog,1"),
    ],
)
def test_a_list_names_the_class_numbers(tmp_path, first, name, text):
    rows = table("file,class,x1,y1,x2,y2", CORNERS)
    rows = rows.replace("cat", str(first)).replace("dog", str(first + 1))
    assert scene(opened(write(tmp_path, {name: text}), rows)) == SCENE


@pytest.mark.parametrize("total", ["Total,,150,80,300,200", ",Grand total:,3,,,"])
def test_a_row_of_totals_is_no_image(tmp_path, total):
    data = opened(tmp_path, table("file,class,x1,y1,x2,y2", CORNERS) + total)
    assert (scene(data), len(data.items), places(data)) == (SCENE, 2, [])


def test_total_may_be_a_class(tmp_path):
    data = opened(tmp_path, "file,class,x1,y1,x2,y2\na,tax,1,2,8,9\nb,total,1,2,8,9")
    assert [name for _, name, _ in scene(data)] == ["tax", "total"]


def test_rows_in_any_order_keep_their_lines_and_attributes(tmp_path):
    rows = "a,1,2,8,9,u\nb,2,2,8,9,\na,3,2,?,9,v\nb,4,2,8,9,w"
    found = opened(tmp_path, f"image,x1,y1,x2,y2,note\n{rows}").index
    assert found.objects["line"].to_pylist() == [2, 4, 3, 5]
    records = (json.loads(found.record(k)) for k in found.objects["record"].to_pylist())
    assert [own.get("attributes", {}).get("note") for own in records] == ["u", "v", None, "w"]


def test_hugging_faces_csv_has_numpys_arrays():
    boxes = (
        "array([array([1., 2., 3., 4.], dtype=float32),\n  array([5., 6.5, 7., 8.], dtype=float32)]"
    )
    cell = f"{{'bbox': {boxes}, dtype=object), 'category': array([17,  2])}}"
    assert objects_in({"objects": cell}, "objects") == [
        {"bbox": [1, 2, 3, 4], "category": 17},
        {"bbox": [5, 6.5, 7, 8], "category": 2},
    ]


def test_many_small_boxes_show_that_they_are_corners_without_images(tmp_path):
    boxes = ";".join(f"{k} {k} {k + 30} {k + 40}" for k in range(100, 160))
    write(tmp_path, {"train.csv": f"image_name,BoxesString\na,{boxes}\nb,no_box"})
    assert scene(anchorscope.open(tmp_path))[0] == ("a", "object", [100, 100, 30, 40])


def test_shapes_that_are_not_read_are_reported(tmp_path):
    data = opened(tmp_path, "image,label,geometry\na.jpg,cat,POINT (1 2)\nb.jpg,dog,POINT (3 4)")
    assert places(data) == [("unread-column", "train.csv", None)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a,b", "bad", '"c\nd",e', '"f\ng"', "", "x,y,z"]), max_size=40))
def test_lines_are_counted_across_blocks(tmp_path_factory, rows):
    (file := tmp_path_factory.mktemp("rows") / "a.csv").write_text("\n".join(["p,q", *rows]))
    cells = joined(cells_in(file, ",", ["p", "q"], "p,q\n", block_size=32))
    lines = accumulate((row.count("\n") + 1 for row in rows), initial=2)
    filled = {line: row for line, row in zip(lines, rows, strict=False) if row}
    assert cells.lines.tolist() == [k for k, row in filled.items() if row.count(",") == 1]
    assert cells.bad_rows == {k: row for k, row in filled.items() if row.count(",") != 1}


def test_a_bad_row_of_mnist_leaves_the_others_their_numbers(tmp_path):
    rows = [[str(k)] + [str(10 * k)] * 784 for k in range(7)]
    rows[1][5], rows[3][0], rows[4][9] = "x", "", "300"
    write(tmp_path, {"train.csv": "\n".join(map(",".join, rows))[:-30]})
    data = anchorscope.open(tmp_path)
    assert labels(data) == {"train/0": "0", "train/2": "2", "train/5": "5"}
    assert data.index.pixels[:, 0, 0].tolist() == [0, 20, 50]
    assert places(data) == [("bad-record", "train.csv", line) for line in (2, 4, 5, 7)]


def test_masks_inside_parquet_are_reported(tmp_path):
    cells = [{"bytes": image(), "path": None}] * 2
    parquet.write_table(pa.table({"image": cells, "label": cells}), tmp_path / "train.parquet")
    data = anchorscope.open(tmp_path)
    assert (len(data.items), places(data)) == (2, [("unread-column", "train.parquet", None)])

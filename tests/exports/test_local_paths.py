"""No export tells where files lie on somebody's machine."""

import base64
import json
import re
import zipfile
import zlib

import pyarrow as pa
import pytest
from pyarrow import parquet

import anchorscope
from anchorscope.cli import main
from anchorscope.formats.export_names import (
    may_hold_paths,
    without_local_paths,
    without_paths,
    without_paths_in,
)
from tests.exports.test_outputs import LAYOUTS, XML
from tests.formats.sidecar_samples import write
from tests.samples import GUESSES, write_results

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    ("key", "given", "kept"),
    [
        ("path", "/home/kim/my data/a.jpg", "a.jpg"),
        ("path", "/datasets/kim", "kim"),
        ("source", "/nfs/kim/a.jpg", "a.jpg"),
        ("source", "C:\\Users\\Kim Lee\\a.jpg", "a.jpg"),
        ("source", "\\\\nas\\kim\\a.jpg", "a.jpg"),
        ("coco_url", "file:///Users/kim/a.jpg", "a.jpg"),
        ("source", "../../home/kim/a.jpg", "a.jpg"),
        ("source", "~/kim/a.jpg", "a.jpg"),
        ("source", "/home/kim/", ""),
        ("description", "Made from /home/kim/raw by a script", "Made from raw by a script"),
        ("description", "From C:\\Users\\Kim Lee\\raw", "From raw"),
        ("source", "/gpfs/alice/secret", "secret"),
        ("description", "converted from /mnt/nas/alice/a.json.", "converted from a.json."),
        ("note", "from D:\\Clients\\alice\\a", "from a"),
        ("note", "from D:\\My clients\\alice\\a and more", "from a and more"),
        ("note", "see \\\\nas\\alice\\a, then stop", "see a, then stop"),
        ("note", "Source:\n/content/drive/My Drive/alice/a", "Source:\na"),
        ("note", "gpu1:/nfs/alice smith/raw/a (D:/alice/b)", "gpu1:a (b)"),
        (
            "note",
            "/data/alice/a to train/val, see https://x.org/a/b",
            "a to train/val, see https://x.org/a/b",
        ),
        ("command", "run --src=/lustre/alice/a --out '~/alice/b'", "run --src=a --out 'b'"),
        ("note", "/数据/alice/a", "a"),
        ("note", "C:\\Users\\Kim Lee", ""),
        ("name", "/gpfs/alice/a.jpg", "a.jpg"),
    ],
)
def test_a_path_is_cut_to_its_last_part(key, given, kept):
    assert may_hold_paths(json.dumps({key: given}).encode())
    assert without_paths({"inner": [{key: given}]}) == {"inner": [{key: kept}]}


def test_what_only_looks_like_a_path_is_kept():
    record = {
        "counts": "a:\\1O0",
        "freebase_id": "/m/01g317",
        "topic": "/camera/left/image_raw",
        "imageData": "/9j/4AAQSkZJRg/home/x==",
        "url": "https://example.org/home/kim/a.jpg",
        "path": "images/home/a.jpg",
        "caption": "A home/office desk and/or a table",
        "mask": "/AbC+/x9/QQ==",
        "thumbnail": "data:image/png;base64,/abc/def/ghi=",
        "name": "/animal/dog",
        "note": "On 1/2/2020 at ~30/s, 50 km/h, cat / dog, <b>w/o</b> a: /2/3 s3://bucket/a/b",
        "link": "See http://x.org/get?file=/a/b/c and //cdn.x.org/a/b.js",
    }
    assert without_paths(record) == record


def test_paths_as_keys_are_cut_and_stay_apart():
    assert without_paths({"/gpfs/kim/a.jpg": 1}) == {"a.jpg": 1}
    assert without_paths({"/nfs/a/1.jpg": 1, "/nfs/b/1.jpg": 2}) == {"a/1.jpg": 1, "b/1.jpg": 2}


def test_shortened_names_stay_apart():
    names = pa.chunked_array([["/d/a/cam/1.jpg", "/d/b/cam/1.jpg", "/home/kim/1.jpg", "/d/2.jpg"]])
    assert without_local_paths(names).to_pylist() == [
        "a/cam/1.jpg",
        "b/cam/1.jpg",
        "1.jpg",
        "2.jpg",
    ]


def test_the_path_beside_a_tables_image_is_cut():
    table = pa.table({"image": [{"bytes": b"x", "path": "/home/kim/a.png"}, None]})
    assert without_paths_in(table)["image"].to_pylist() == [{"bytes": b"x", "path": "a.png"}, None]


def text_of(file):
    if file.suffix == ".zip":
        with zipfile.ZipFile(file) as archive:
            return str([(name, archive.read(name)) for name in archive.namelist()])
    if file.suffix == ".parquet":
        return str(parquet.read_table(file).to_pylist())
    text = file.read_bytes().decode("latin-1")
    packed = re.findall(r'"contents": ?"([^"]+)"', text)
    assert bool(packed) == (file.suffix == ".html")
    return text + str([zlib.decompress(base64.b64decode(each)) for each in packed])


@pytest.mark.parametrize("kind", ["coco", "voc", "yolo"])
def test_no_kind_of_export_holds_a_local_path(coco, tmp_path, kind):
    home = "/home/kimberley"
    coco.document["info"] = {"description": f"Converted from {home}/raw", "url": f"{home}/raw"}
    coco.document["images"][0] |= {"path": f"{home}/a.png", "file_name": f"{home}/a.png"}
    coco.document["images"][1] |= {"coco_url": f"file://{home}/b.png"}
    coco.annotation(11)["attributes"] = {"mask_file": f"{home}/11.png"}
    coco.write()
    told = f'<annotation from="{home}/x"><folder>{home}/raw</folder><path>{home}/cat.jpg</path>'
    changed = {
        "voc": {"Annotations/cat.xml": XML.format("cat").replace("<annotation>", told)},
        "yolo": {"data.yaml": f"path: {home}/set\n{LAYOUTS['yolo']['data.yaml']}"},
    }
    anchorscope.save_recipe("yolov5", tmp_path / "mine.toml")
    words = ["--recipe", tmp_path / "mine.toml"]
    if kind == "coco":
        words += [coco.root, "--predictions", write_results(tmp_path / "found.json", GUESSES)]
    else:
        words += [write(tmp_path / kind, LAYOUTS[kind] | changed[kind])]
    endings = ("json", "zip", "csv", "parquet", "png", "html")
    for name, ending in [("audit", "csv"), *(("export", each) for each in endings)]:
        with pytest.raises(SystemExit, match="0"):
            main(list(map(str, [name, *words, "--out", file := tmp_path / f"{name}.{ending}"])))
        assert not re.search(f"kimberley|{re.escape(tmp_path.name)}", text_of(file)), file.name
    if kind == "coco":
        assert "cut to their last part" in text_of(tmp_path / "export.zip")

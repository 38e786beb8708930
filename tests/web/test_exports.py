import csv
import io
import json
import tempfile
import zipfile
from dataclasses import replace
from urllib.parse import quote

import pytest
from fastapi.testclient import TestClient
from PIL import Image

import anchorscope
from anchorscope.web.application import create_app


@pytest.mark.parametrize(
    ("kind", "media_type"),
    [
        ("json", "application/json"),
        ("csv", "text/csv"),
        ("parquet", "application/vnd.apache.parquet"),
    ],
)
def test_a_download_is_the_file_that_python_writes(serve, coco, tmp_path, kind, media_type):
    data = coco.open()
    response = serve(data).get(f"export/{kind}?category=dog&layers=boxes")
    [file] = anchorscope.export(data.where("category=dog"), tmp_path / f"a.{kind}")
    assert response.content == file.read_bytes()
    assert response.headers["content-type"].startswith(media_type)
    assert int(response.headers["content-length"]) == len(response.content)
    assert f'attachment; filename="pets.{kind}"' in response.headers["content-disposition"]


def test_a_zip_leaves_no_temporary_file(serve, coco, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    with zipfile.ZipFile(io.BytesIO(serve(coco.open()).get("export/zip?id=3").content)) as archive:
        assert archive.namelist() == ["annotations/instances_val2017.json", "val2017/c.png"]
    assert not list((tmp_path / "temp").iterdir())


def test_json_for_each_split_comes_as_a_zip(serve, coco):
    coco.file.with_name("instances_train2017.json").write_text(json.dumps(coco.document))
    response = serve(coco.open()).get("export/json")
    assert 'filename="pets.zip"' in response.headers["content-disposition"]
    with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
        assert archive.namelist() == ["pets_train.json", "pets_val.json"]
        assert json.loads(archive.read("pets_val.json")).items() > coco.document.items()


def test_a_sheet_takes_the_mode_and_layers(serve, coco):
    client = serve(coco.open())
    queries = ("", "mode=objects", "layers=none")
    sheets = [client.get(f"export/png?{query}").content for query in queries]
    assert len(set(sheets)) == 3
    assert Image.open(io.BytesIO(sheets[1])).format == "PNG"


@pytest.mark.parametrize("query", ["verdict=outbid", "recipe=torchvision-faster-rcnn&id=1"])
def test_a_table_has_the_audit_when_anchors_are_asked_about(serve, worked, query):
    rows = csv.DictReader(serve(worked).get(f"export/csv?{query}").text.splitlines())
    assert {row["id"]: row["verdict"] for row in rows}["2"] == "outbid"


def test_any_name_makes_a_safe_header(coco):
    name = '.犬"; x=\\\r\nSet-Cookie: a'
    client = TestClient(
        create_app([replace(coco.open().workspace, name=name)]), base_url="http://localhost"
    )
    response = client.get(f"/api/datasets/{quote(name)}/export/csv")
    assert response.headers["content-disposition"] == (
        'attachment; filename="_-x-Set-Cookie-a.csv"; '
        "filename*=UTF-8''%E7%8A%AC-x-Set-Cookie-a.csv"
    )


@pytest.mark.parametrize(
    ("address", "status", "message"),
    [
        ("xlsx", 404, "Choose from: json"),
        ("png?layers=box", 400, "not a layer"),
        ("png?limit=0", 400, "from 1 to 400"),
        ("zip?search=nothing", 400, "selects no image"),
    ],
)
def test_refusals(serve, coco, address, status, message):
    response = serve(coco.open()).get(f"export/{address}")
    assert response.status_code == status
    assert message in response.json()["detail"]

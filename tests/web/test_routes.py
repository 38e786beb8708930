import pytest

from tests.samples import ids

HEALTH = "http://localhost/healthz"


def test_tiles_follow_the_query_and_mark_what_matches(serve, coco):
    client = serve(coco.open())
    tiles = client.get("tiles?category=car&sort=-name").json()
    assert [tile["item"] for tile in tiles] == ["3", "2"]
    assert [(s["id"], s["passes_filter"]) for s in tiles[1]["shapes"]] == [
        ("21", False),
        ("22", True),
        ("23", False),
    ]

    [crop] = client.get("tiles?mode=objects&start=3&count=1").json()
    assert (crop["object"], crop["window"]) == ("22", [135, 0, 50, 50])


def test_neighbours_stay_within_the_filter(serve, coco):
    client = serve(coco.open())
    assert client.get("place?category=dog&item=2").json() == {
        "position": 1,
        "total": 2,
        "previous": {"item": "1", "object": None, "prediction": None, "box": None},
        "next": None,
    }
    assert client.get("place?category=dog&item=4").json()["position"] is None
    by_object = client.get("place?category=car&mode=objects&item=2&object=22").json()
    assert by_object["next"] == {"item": "3", "object": "31", "prediction": None, "box": None}


def test_an_item_carries_its_problems_and_only_safe_links(serve, coco):
    coco.document["licenses"][0]["url"] = "javascript:alert(1)"
    coco.annotation(11).update(bbox=[float("nan")] * 4, segmentation=[[1, 2, 3]])
    (coco.images / "a.png").unlink()
    item = serve(coco.open()).get("item?item=1").json()

    assert (item["licence"], item["licence_url"]) == ("CC0", None)
    assert "a.png is not in the folder val2017" in item["image_problems"][0]
    assert [finding["code"] for finding in item["findings"]] == ["invalid-box"]
    assert item["shapes"][0]["box"] is None
    assert "3 numbers" in item["shapes"][0]["mask_problems"][0]


def test_a_reload_leaves_other_browsers_on_their_version(serve, coco):
    data = coco.open()
    client, old = serve(data), {"version": data.index.version}
    assert client.get("status", params=old).json() == {"changed": False}
    del coco.document["images"][3]
    coco.write()
    assert client.get("status", params=old).json() == {"changed": True}

    new = {"version": client.post("reload").json()["version"]}
    assert [client.get("selection", params=each).json()["items"] for each in (old, new)] == [4, 3]
    assert [client.get("status", params=each).json()["changed"] for each in (old, new)] == [
        True,
        False,
    ]


def test_a_failed_reload_keeps_the_dataset_open(serve, coco):
    data = coco.open()
    client = serve(data)
    coco.file.write_text('{"images": [')
    assert "cut off" in client.post("reload").json()["detail"]
    assert [tile["item"] for tile in client.get("tiles").json()] == ids(data.items)


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("selection?category=unicorn", 400, "not in this dataset"),
        ("tiles?count=99999", 400, "count: "),
        ("image?item=../../../etc/passwd", 404, "No image has the ID"),
        ("thumbnail?item=1&object=21", 404, "No object of image 1"),
        ("records/999", 404, "no record 999"),
        ("sheet", 404, "Only CIFAR and MNIST"),
        ("render.png?item=1&layers=sparkles", 400, "not a layer"),
        ("assignment?item=1&recipe=/etc/hosts", 400, "no preset"),
        ("assignment?item=1&level=5", 400, "level=5"),
        ("assignment?item=1&set=matching.high=2", 400, "matching.high"),
        ("http://localhost/api/datasets/other", 404, "Choose from: pets"),
    ],
)
def test_a_bad_request_gets_a_message(serve, coco, address, status, cause):
    response = serve(coco.open()).get(address)
    assert response.status_code == status
    assert cause in response.json()["detail"]


@pytest.mark.parametrize(
    ("listening", "host", "status"),
    [
        ("127.0.0.1", "localhost:8642", 200),
        ("127.0.0.1", "127.0.0.1:9000", 200),
        ("127.0.0.1", "[::1]:8642", 200),
        ("127.0.0.1", "evil.example", 400),
        ("127.0.0.1", "localhost.evil.example:8642", 400),
        ("127.0.0.1", "192.0.2.7", 400),
        ("127.0.0.1", "[", 400),
        ("0.0.0.0", "192.0.2.7:8642", 200),
        ("0.0.0.0", "gpu-box.lab.example", 200),
    ],
)
def test_only_a_shared_server_takes_a_foreign_host(serve, coco, listening, host, status):
    client = serve(coco.open(), host=listening)
    assert client.get(HEALTH, headers={"host": host}).status_code == status


def test_a_proxy_that_was_not_announced_is_told_the_option_and_no_more(serve, coco):
    response = serve(coco.open()).get("http://tools.example/", headers={"accept": "text/html"})
    assert response.status_code == 400
    assert "--public-url" in response.text
    assert "pets" not in response.text


def test_another_site_cannot_post(serve, coco):
    client = serve(coco.open())
    for headers, status in [
        ({"origin": "http://evil.example"}, 403),
        ({"origin": "http://localhost:8888"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"origin": "http://localhost", "sec-fetch-site": "same-origin"}, 200),
    ]:
        assert client.post("reload", headers=headers).status_code == status, headers


def test_openapi_describes_the_query(serve, coco):
    paths = serve(coco.open()).get("http://localhost/api/openapi.json").json()["paths"]
    names = {each["name"] for each in paths["/api/datasets/{name}/tiles"]["get"]["parameters"]}
    assert {"name", "start", "category", "sort"} <= names


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.py", b"import os\nos.system('touch {}')\n", "config.py"),
        ("config.yaml", b"a: !!python/object/apply:os.system ['touch {}']", "config.yaml"),
        ("big.toml", b"#" * (2 << 20), "past the limit"),
    ],
    ids=["python", "yaml", "large"],
)
def test_an_uploaded_config_is_never_run(serve, coco, tmp_path, name, content, cause):
    body = content.replace(b"{}", bytes(tmp_path / "ran"))
    response = serve(coco.open()).post(
        f"http://localhost/api/recipe/import?file_name={name}", content=body
    )
    assert (response.status_code, (tmp_path / "ran").exists()) == (400, False)
    assert cause in response.json()["detail"]

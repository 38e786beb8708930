"""What is fetched when, and what a failing server leads to."""

import io
import json
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import anchorscope
from anchorscope.browse.overview import notices
from anchorscope.checks.report import look_again
from anchorscope.formats.opening import is_stale
from anchorscope.render.thumbnails import SourceImage
from anchorscope.storage import files
from anchorscope.storage.remote import directory, stores
from anchorscope.storage.thumbnails import cached_thumbnail, thumbnail_key
from anchorscope.storage.urls import Url
from anchorscope.web import catalogue as staleness
from tests.formats.sidecar_samples import image
from tests.samples import GREY, codes

JSON = "pets/annotations/instances_val2017.json"


@pytest.fixture
def url(bucket, coco):
    return bucket.upload(coco.root)


def corner(reply):
    assert reply.status_code == 200, reply.text
    return Image.open(io.BytesIO(reply.content)).getpixel((0, 0))


def test_an_image_is_fetched_once(bucket, url, serve):
    asks = ["image?item=2", *(f"thumbnail?item=2&object={k}" for k in (21, 22, 23))]
    with serve(anchorscope.open(url)) as client, ThreadPoolExecutor(4) as pool:
        assert {corner(reply) for reply in pool.map(client.get, asks)} == {GREY}
    assert corner(serve(anchorscope.open(url)).get("image?item=2")) == GREY
    assert bucket.asked("GET PART", "png") == ["pets/val2017/b.png"]


@pytest.mark.parametrize(("limit", "fetched"), [("20GB", []), ("300kB", ["b.png", "d.png"])])
def test_a_check_leaves_thumbnails(bucket, coco, serve, monkeypatch, limit, fetched):
    """A fifth of the small cache holds three thumbnails, too coarse for a crop."""
    monkeypatch.setenv("ANCHORSCOPE_CACHE_LIMIT", limit)
    for record in coco.document["images"]:
        record |= {"width": 600, "height": 480}
    coco.write()
    anchorscope.check(data := anchorscope.open(bucket.upload(coco.root)))
    bucket.forget()
    anchorscope.check(data)
    asks = ["item=1&size=288", "item=3&size=96", "item=4&size=288", "item=2&object=22"]
    assert {corner(serve(data).get(f"thumbnail?{ask}")) for ask in asks} == {GREY}
    assert bucket.asked("GET PART") == [f"pets/val2017/{name}" for name in fetched]


def test_a_local_check_leaves_thumbnails_if_asked(coco, run, own_home):
    anchorscope.check(data := coco.open())
    assert not (own_home / "cache" / "thumbnails").exists()
    look_again(data.workspace)
    run("check", coco.root, "--thumbnails")
    assert cached_thumbnail(
        thumbnail_key(SourceImage(data.workspace, 0).stamp, (0, 0, 200, 160), 288)
    )


def test_changes_are_noticed_and_polling_is_cheap(bucket, url, coco, serve, monkeypatch):
    client = serve(anchorscope.open(url))
    tag = client.get("image?item=1").headers["etag"]
    coco.document["annotations"].pop()
    bucket.put(JSON, json.dumps(coco.document))
    bucket.put("pets/val2017/a.png", image((200, 160)))
    bucket.forget()
    monkeypatch.setattr(staleness, "_REMOTE_SECONDS", 1e9)
    assert (client.get("status").json(), bucket.server.requests) == ({"changed": False}, [])

    monkeypatch.setattr(staleness, "_REMOTE_SECONDS", -1e9)
    monkeypatch.setattr(directory, "TRUSTED_SECONDS", 0)
    assert client.get("status").json() == {"changed": True}
    assert [each.key for each in bucket.server.requests] == ["pets/annotations/"]
    assert corner(client.get("image?item=1", headers={"If-None-Match": tag})) == (128, 128, 128)
    assert client.post("reload").json()["objects"] == 5


def test_a_removed_label_file_leaves_the_mirror(bucket):
    for name in "ab":
        bucket.put(f"set/images/{name}.jpg", image())
        bucket.put(f"set/labels/{name}.txt", "0 0.5 0.5 0.2 0.4")
    data = anchorscope.open(f"{bucket.url}/set")
    assert (len(data.objects), is_stale(data.workspace)) == (2, False)
    bucket.delete("set/labels/b.txt")
    assert is_stale(data.workspace)
    assert len(anchorscope.open(f"{bucket.url}/set").objects) == 1


@pytest.mark.parametrize(("trouble", "kinds"), [(503, "LIST"), (500, "HEAD"), ("cut", "GET")])
def test_a_passing_failure_is_tried_again(bucket, url, trouble, kinds):
    bucket.fail(trouble, kinds, times=2)
    assert tuple(anchorscope.open(url).image(1)[0, 0]) == GREY


def test_a_silent_server_is_given_up_on(bucket, monkeypatch):
    monkeypatch.setattr(stores, "SILENCE_SECONDS", 0.05)
    over = threading.Event()
    bucket.server.trouble = lambda kind, key: over.wait(60) and 503
    try:
        for place in ("s3://silent/x.json", f"{bucket.web}/x.json?silent"):
            with pytest.raises(anchorscope.DatasetError, match=r"(?i)cannot be reached.*time"):
                anchorscope.open(place)
    finally:
        over.set()


def test_a_failure_is_no_missing_image(bucket, url, serve):
    data = anchorscope.open(url)
    client = serve(data)
    bucket.fail(503, "GET", "c.png")
    reply = client.get("thumbnail?item=3")
    assert (reply.status_code, "etag" in reply.headers) == (503, False)
    reply = client.get("thumbnails", params={"tiles": '[{"item": "3"}, {"item": "4"}]'})
    assert (reply.status_code, "etag" in reply.headers) == (200, False)
    assert [reply.content.count(start) for start in (b"\x89PNG", b"JFIF")] == [1, 1]
    assert "cannot be reached" in client.get("item?item=3").json()["image_problems"][0]
    with pytest.raises(anchorscope.RemoteError, match=f"{url}/val2017/c.png: it cannot be reached"):
        anchorscope.check(data)
    bucket.mend()
    assert corner(client.get("thumbnail?item=3")) == GREY
    assert set(anchorscope.check(data)["code"].to_pylist()) == {"duplicate-image"}


def test_a_bucket_that_may_not_be_listed(bucket, url):
    bucket.fail(403, "LIST")
    data = anchorscope.open(f"{bucket.url}/{JSON}", images=f"{url}/val2017")
    assert len(anchorscope.check(data)) == 3  # the four images are alike


def test_a_check_sees_images_change(bucket, url):
    anchorscope.check(data := anchorscope.open(url))
    anchorscope.open(url)
    bucket.put("pets/val2017/a.png", "damaged")
    bucket.delete("pets/val2017/b.png")
    found = anchorscope.check(data)["code"].to_pylist()
    assert found == ["corrupt-image", "missing-image", "duplicate-image"]


def test_the_cache_serves_while_the_bucket_is_away(bucket, url, run):
    bucket.fail("cut", "GET")
    status, _, said = run("info", url)
    assert (status, f"{bucket.url}/{JSON}: it cannot be reached" in said) == (2, True)
    bucket.mend()
    anchorscope.open(url).image(1)

    bucket.fail(503)
    data = anchorscope.open(url)
    assert notices(data.workspace) == [
        f"{url} could not be reached, so it is shown as the cache has it."
    ]
    assert (tuple(data.image(1)[0, 0]), is_stale(data.workspace)) == (GREY, False)
    with pytest.raises(anchorscope.RemoteError):
        data.image(2)
    bucket.fail(403)
    with pytest.raises(anchorscope.DatasetError, match=r"access is denied.*anon"):
        anchorscope.open(url)


def test_the_cache_is_limited_shown_and_not_needed(bucket, url, run, own_home, monkeypatch):
    anchorscope.open(url).image(1)
    sizes = json.loads(run("cache", "--json")[1])["bytes"]
    assert min(sizes["mirrors"], sizes["fetched"]) > 0
    run("cache", "--clear")
    assert sum(json.loads(run("cache", "--json")[1])["bytes"].values()) == 0

    (own_home / "file").touch()
    monkeypatch.setenv("ANCHORSCOPE_HOME", str(own_home / "file"))
    assert tuple(pickle.loads(pickle.dumps(anchorscope.open(url))).image(1)[0, 0]) == GREY
    monkeypatch.setenv("ANCHORSCOPE_CACHE_LIMIT", "1kB")
    assert "past the cache's limit of 1.0 kB" in run("info", url)[2]


def test_an_unpickled_dataset_lists_nothing(bucket, url, monkeypatch):
    pickled = pickle.dumps(anchorscope.open(url).where("category=car"))
    monkeypatch.setattr(files, "_mirrors", {})  # as in a new process
    bucket.forget()
    data = pickle.loads(pickled)
    assert (len(data), tuple(data.image(3)[0, 0])) == (2, GREY)
    assert bucket.asked("LIST GET") == ["pets/val2017/c.png"]


def test_predictions_from_a_url(bucket, url, coco, run):
    found = [each | {"score": 0.9} for each in coco.document["annotations"][:2]]
    bucket.put("runs/found.json", json.dumps(found))
    words = "--predictions", f"{bucket.url}/runs/found.json", "--where", "outcome=true-positive"
    assert json.loads(run("info", url, *words, "--json")[1])["objects"] == 2
    data = anchorscope.open(coco.root, predictions=f"{bucket.url}/runs/found.json")
    assert not is_stale(data.workspace)
    bucket.put("runs/found.json", "{")
    assert is_stale(data.workspace)
    said = run("info", url, "--predictions", f"{bucket.url}/runs/found.json")[2]
    assert said.startswith(f"error: {bucket.url}/runs/found.json: ")


@pytest.mark.parametrize("web", [False, True])
def test_no_name_leads_out_of_the_url(bucket, coco, web):
    names = ["../../private/x.png", "/private/x.png", f"{bucket.web}/private/x.png"]
    names += ["%2e%2e/%2e%2e/private/x.png"]
    coco.document["images"] += [
        {"id": 5 + k, "file_name": name, "width": 9, "height": 9} for k, name in enumerate(names)
    ]
    coco.write()
    bucket.put("private/x.png", image())
    bucket.upload(coco.root)
    data = anchorscope.open(coco.file, images=f"{bucket.web if web else bucket.url}/pets/val2017")
    assert anchorscope.check(data)["code"].to_pylist().count("missing-image") == 4
    keys = bucket.asked("LIST HEAD GET PART")
    assert [key for key in keys if not key.startswith("pets/val2017") or ".." in key] == []


def test_no_key_writes_outside_the_mirror(bucket, url, own_home):
    for key in ("../../../../out.json", "/out.json", "..\\out.json", f"{'x' * 300}out.json"):
        bucket.put(f"pets/annotations/{key}", "{}")
    bucket.put("pets/annotations", "a file with a folder's name")
    data = anchorscope.open(url)
    assert (codes(data), list(own_home.parent.rglob("*out.json"))) == ([], [])
    assert notices(data.workspace) == [f"Left out of {url}: 4 names that no file can have."]


def test_secrets_stay_in_the_url(bucket, url, run, serve, own_home, tmp_path):
    def signed(key):
        return f"{bucket.web.replace('//', '//me:hunter2@')}/{key}?sig=hunter2"

    data = anchorscope.open(signed(JSON), images=signed("pets/val2017"))
    said = [serve(data).get("").text, repr(data.workspace.pixel_source.file(0))]
    said += [run("info", signed("no.json"))[2], run("info", "s3://key:hun/ter2hunter2@b/x")[2]]
    bucket.fail(500)
    said += [serve(data).get("image?item=2").text, run("info", signed("other.json"))[2]]
    assert [text for text in said if "hunter2" in text] == []
    assert f"{bucket.web}/other.json: it cannot be reached (HTTP 500)" in said[-1]
    kept = [file for file in own_home.rglob("*") if file.is_file()]
    assert [file for file in kept if b"hunter2" in file.read_bytes() + bytes(file)] == []


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("S3://bucket//coco/./", "s3://bucket/coco"),
        ("https://token@host:8000/a%20b@c.json?sig=1#x", "https://host:8000/a b@c.json"),
        ("http://[::1]:80/a", "http://[::1]:80/a"),
        ("abfs://box@account.net/coco", "abfs://box@account.net/coco"),
        ("zip://coco::https://me:p/w@host/all.zip?sig=1", "zip://coco::https://host/all.zip"),
        ("hdfs:///data/coco", "hdfs:///data/coco"),
        ("C://data", "None"),
    ],
)
def test_how_a_url_is_shown(text, shown):
    assert str(Url.parse(text)) == shown


def test_refusals_name_the_url_and_the_remedy(bucket, url, run, monkeypatch):
    bucket.put("bad/instances.json", '{"images": [')
    bucket.put("empty/notes.md", "")
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    for place, words in {
        f"{bucket.url}/nothing": "no such file or folder",
        f"{bucket.url}/empty": "no dataset was recognised",
        f"{bucket.url}/bad/instances.json": "the JSON is cut off",
        f"{bucket.web}/pets": "give its annotation file",
        "gs://bucket": "pip install gcsfs",
        "s4://bucket": "no such protocol",
    }.items():
        status, _, said = run("info", place)
        assert (status, said.startswith(f"error: {place}: "), words in said) == (2, True, True), (
            said
        )
    monkeypatch.setitem(sys.modules, "fsspec", None)
    assert "pip install aiohttp fsspec s3fs" in run("info", "s3://another/coco")[2]


def test_a_local_dataset_needs_neither_extra(coco):
    code = (
        "import sys; sys.modules.update(fsspec=None, distributed=None); import anchorscope;"
        "anchorscope.check(anchorscope.open(sys.argv[1]));"
        "assert 'anchorscope.storage.remote' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, coco.root], check=True)

import email
import io
import json
import socket
import threading

import httpx2
import pytest
from PIL import Image

import anchorscope
from anchorscope.core import pixel_source
from anchorscope.render import thumbnails
from anchorscope.storage.cores import CORES
from anchorscope.web import work
from scripts.driving import serving
from tests.coco_samples import add_panoptic
from tests.samples import write_mnist

pytestmark = pytest.mark.usefixtures("own_home")


def several(client, tiles, size=100):
    """Read with Python's own parser of multipart messages."""
    response = client.get("thumbnails", params={"tiles": json.dumps(tiles), "size": size})
    head = f"Content-Type: {response.headers['content-type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + response.content).get_payload()
    return [Image.open(io.BytesIO(part.get_payload(decode=True))) for part in parts]


def is_near(image, colour):
    return all(abs(a - b) < 4 for a, b in zip(image.getpixel((5, 5)), colour, strict=True))


def test_several_come_in_the_order_asked_for(serve, coco):
    Image.new("RGB", (200, 160), "red").save(coco.images / "a.png")
    tiles = [{"item": "1", "object": "11"}, {"item": "2"}, {"item": "1"}]
    several(client := serve(coco.open()), tiles[1:2])  # this one then comes from the cache
    crop, other, whole = several(client, tiles)
    assert (crop.size, whole.size) == ((25, 25), (100, 80))
    assert [is_near(each, (255, 0, 0)) for each in (crop, other, whole)] == [True, False, True]


@pytest.mark.parametrize(
    ("tiles", "status", "said"),
    [
        ("1,2", 400, "tiles is not understood"),
        (json.dumps([{"item": "1"}] * 65), 400, "up to 64"),
        ('[{"item": "1"}, {"item": "nine"}]', 404, "'nine'"),
    ],
)
def test_refusals(serve, coco, tiles, status, said):
    response = serve(coco.open()).get("thumbnails", params={"tiles": tiles})
    assert (response.status_code, said in response.json()["detail"]) == (status, True)


def test_an_image_is_decoded_once_until_its_file_changes(serve, coco, monkeypatch):
    decoded, decode = [], thumbnails.open_image
    monkeypatch.setattr(thumbnails, "open_image", lambda *a: decoded.append(a) or decode(*a))
    for _ in range(2):  # each with a server of its own, and another label
        coco.document["annotations"][0]["area"] += 1
        several(serve(data := coco.open()), [{"item": "1"}])
    assert len(decoded) == 1
    Image.new("RGB", (200, 160), "blue").save(coco.images / "a.png", compress_level=0)
    assert is_near(several(serve(data), [{"item": "1"}])[0], (0, 0, 255))


@pytest.mark.parametrize("route", ["thumbnail", "image"])
def test_a_request_looks_for_its_file_once(serve, coco, monkeypatch, route):
    client = serve(coco.open())
    sought, find = [], pixel_source.PixelSource.find
    monkeypatch.setattr(pixel_source.PixelSource, "find", lambda *a: sought.append(a) or find(*a))
    assert client.get(route, params={"item": "1"}).is_success
    assert len(sought) == 1


def test_a_placeholder_is_not_kept(serve, coco):
    client, file = serve(coco.open()), coco.images / "a.png"
    file.rename(away := coco.root / "away")
    assert several(client, [{"item": "1"}])[0].mode == "RGBA"
    away.rename(file)
    assert several(client, [{"item": "1"}])[0].mode == "RGB"


def test_without_a_cache_there_are_still_thumbnails(serve, coco, monkeypatch):
    monkeypatch.setenv("ANCHORSCOPE_HOME", str(coco.file))
    client = serve(coco.open())
    assert client.get("http://localhost/d/pets").is_success
    assert len(client.get("tiles").json()) == 4
    assert several(client, [{"item": "1"}])[0].size == (100, 80)


def test_those_that_nobody_waits_for_are_never_begun(coco, monkeypatch):
    begun, busy, noticed, freed = [], threading.Event(), threading.Event(), threading.Event()

    def held(*arguments):
        begun.append(arguments)
        busy.set()
        freed.wait(60)

    class NoticedError(work.AbandonedError):
        def __str__(self):  # the refusal is worded once the work has been called off
            noticed.set()
            return "gone"

    monkeypatch.setattr(thumbnails, "grid_thumbnail", held)
    monkeypatch.setattr(work, "AbandonedError", NoticedError)
    with serving([coco.open()]) as url:
        address = httpx2.URL(
            f"{url}api/datasets/pets/thumbnails", params={"tiles": json.dumps([{"item": "1"}] * 64)}
        )
        with socket.create_connection((address.host, address.port)) as connection:
            connection.sendall(b"GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n" % address.raw_path)
            assert busy.wait(15)
        assert noticed.wait(15)
        httpx2.get(f"{url}healthz", trust_env=False)  # by its answer, the queue has been told too
        freed.set()
        assert httpx2.get(f"{url}api/datasets/pets/selection", trust_env=False).is_success
    assert len(begun) <= CORES + 1


def test_packed_images_do_not_share_a_thumbnail(serve, tmp_path):
    pixels, _ = write_mnist(tmp_path / "digits")
    client = serve(anchorscope.open(tmp_path / "digits"))
    for row in (0, 1):
        assert several(client, [{"item": f"test/{row}"}])[0].tobytes() == pixels[row].tobytes()


def test_a_tile_loses_the_mask_of_a_panoptic_png_that_goes(serve, coco):
    client = serve(anchorscope.open(file := add_panoptic(coco)))

    def has_masks():
        return [shape["mask"] is not None for shape in client.get("tiles").json()[1]["shapes"]]

    assert has_masks() == [True]
    (file.with_suffix("") / "b.png").unlink()
    assert has_masks() == [False]

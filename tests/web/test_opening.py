"""A server whose dataset is still being opened."""

import io
import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import httpx2
import pytest
from PIL import Image

from anchorscope.browse.preview import first_images
from anchorscope.formats.opening import open_dataset
from anchorscope.formats.recognition import recognise
from anchorscope.progress import no_progress
from anchorscope.web.application import create_app
from anchorscope.web.opening import Opening
from anchorscope.web.server import serving_in_background
from tests.web.relay import ANN, relayed

AS_A_BROWSER = {"accept": "text/html"}


@pytest.fixture
def keep():
    with ExitStack() as running:
        yield running.enter_context


@pytest.fixture
def start(coco, keep, own_home):
    """Serve a dataset that is a quarter read. Give the `Opening` and a way to ask in a thread."""

    def start(is_private=True, uid=None):
        pool, opening = keep(ThreadPoolExecutor(8)), Opening(is_private)
        url = keep(serving_in_background(opening, 0))
        host = {"host": urlsplit(url).netloc}
        url = url if uid is None else keep(relayed(url, uid))
        client = keep(httpx2.Client(base_url=url, headers=host, trust_env=False, timeout=60))
        keep(closing(opening))
        workspace = coco.open().workspace
        opening.recognised(workspace.source)
        opening.reporting(no_progress)("reading <b>", 0.25)
        return opening, workspace, lambda *a, **options: pool.submit(client.get, *a, **options)

    return start


def test_the_owner_sees_progress_and_images_while_a_program_waits_for_the_explorer(start):
    opening, workspace, ask = start()
    waiting = ask("api/datasets")
    page = ask("d/pets", headers=AS_A_BROWSER).result()
    assert "<title>Opening pets" in page.text
    assert "<b>" not in page.text
    sizes = workspace.index.sizes_wh.tolist()
    state = {"name": "pets", "step": "reading <b>", "done": 0.25, "sizes": sizes, "ready": False}
    assert ask("opening").result().json() == state
    assert list(Image.open(io.BytesIO(ask("opening/0").result().content)).size) == sizes[0]
    assert not waiting.done()

    opening.ready(create_app([workspace]))
    assert waiting.result().json() == ["pets"]
    assert ask("opening").result().json()["ready"]
    assert "<title>pets" in ask("d/pets", headers=AS_A_BROWSER).result().text


@pytest.mark.parametrize(
    ("options", "headers"),
    [
        ({"uid": ANN}, {}),
        ({"is_private": False}, {}),
        ({}, {"host": "rebound.example"}),
        ({}, {"x-forwarded-for": "192.0.2.7"}),
    ],
)
def test_anyone_else_learns_nothing_and_is_refused_if_the_opening_fails(start, options, headers):
    opening, _, ask = start(**options)
    asked = [ask(path, headers=AS_A_BROWSER | headers) for path in ("", "opening", "opening/0")]
    assert not wait(asked, timeout=0.5).done
    opening.close()
    assert [each.result().status_code for each in asked] == [503] * 3


def test_the_first_images_of_a_demo_are_those_that_its_grid_begins_with(demo):
    compared = set()
    for workspace in map(open_dataset, demo.iterdir()):
        if workspace.index.pixels is not None:
            continue
        own = [preview.file.name for preview in first_images(workspace.source)[:3]]
        in_grid = [workspace.pixel_source.file(row).name for row in range(3)]
        assert own == in_grid
        compared.add(workspace.format)
    assert {"coco", "yolo"} <= compared


def test_the_first_images_keep_the_files_order_and_never_leave_the_dataset(tmp_path, own_home):
    (root := tmp_path / "data").mkdir()
    for file in (root / "a.png", root / "z.png", tmp_path / "secret.png"):
        Image.new("RGB", (8, 6)).save(file)
    (root / "link.png").symlink_to(tmp_path / "secret.png")
    (root / "damaged.png").write_text("no image")
    names = ["z.png", "../secret.png", "link.png", "absent.png", "damaged.png", "a.png"]
    images = [{"id": k, "file_name": name, "width": 8, "height": 6} for k, name in enumerate(names)]
    (root / "instances.json").write_text(
        json.dumps({"annotations": [], "images": images}, indent=1)
    )
    assert [each.file.name for each in first_images(recognise(root))] == ["z.png", "a.png"]
    assert len(open_dataset(root).index.items) == 6

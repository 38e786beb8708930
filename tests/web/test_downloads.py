import time

import pytest
from fastapi.testclient import TestClient

from anchorscope.formats.downloads.getting import get_dataset
from anchorscope.formats.opening import open_dataset
from anchorscope.web import catalogue as staleness
from anchorscope.web.application import create_app
from anchorscope.web.catalogue import Catalogue
from tests.mirror import hosting
from tests.samples import CocoFolder

FIRST = "/first/cifar10/cifar-10-binary.tar.gz"


@pytest.fixture
def host(tmp_path):
    with hosting(tmp_path) as host:
        yield host


def team(*datasets):
    """A writer and a reader of a new server."""
    app = create_app(datasets, host="0.0.0.0")
    tokens = app.state.write_token, app.state.share_token
    return [TestClient(app, headers={"authorization": f"Bearer {token}"}) for token in tokens]


def seen(client, name, **wanted):
    for _ in range(2000):
        view = next(each for each in client.get("api/downloads").json() if each["name"] == name)
        if wanted.items() <= view.items():
            return view
        time.sleep(0.01)
    pytest.fail(f"{view} never had {wanted}")


def test_a_writer_gets_cancels_and_opens_and_a_reader_only_watches(host, coco, tmp_path):
    writer, reader = team(coco.open())
    host.scripts[FIRST] = [host.stall]
    assert reader.post("api/downloads/cifar10").status_code == 403
    assert writer.post("api/downloads/cifar10/open").status_code == 404
    assert writer.post(f"api/downloads/pets?url={host.url}").status_code == 404
    assert host.asked == []

    assert [writer.post("api/downloads/cifar10").json()["state"] for _ in "ab"] == ["running"] * 2
    left = f"{len(host.files[FIRST]) - 100} bytes"
    seen(reader, "cifar10", state="running", to_fetch=left)
    assert writer.delete("api/downloads/cifar10").json()["state"] == "partial"
    host.closing.set()
    host.scripts[FIRST] = [lambda handler: handler.send_error(503)]
    del host.files[FIRST.replace("first", "second")]
    writer.post("api/downloads/cifar10")
    assert str(tmp_path) in seen(writer, "cifar10", state="failed")["failure"]
    assert "Whoever runs this server" in seen(reader, "cifar10")["failure"]

    writer.post("api/downloads/cifar10")
    assert str(tmp_path) in seen(writer, "cifar10", state="ready")["folder"]
    assert [wanted for path, wanted in host.asked if path == FIRST] == [None, *["bytes=100-"] * 2]
    assert reader.get("d/cifar10").status_code == 404
    assert writer.post("api/downloads/cifar10/open").json()["open_as"] == "cifar10"
    assert reader.get("api/datasets").json() == ["pets", "cifar10"]
    assert "5 images" in reader.get("datasets").text
    for address in ("datasets", "api/downloads", "d/cifar10"):
        assert str(tmp_path) not in reader.get(address).text


def test_a_link_to_a_download_survives_a_restart(host, coco, tmp_path):
    folder = get_dataset("mnist")
    assert team(coco.open())[0].get("d/mnist").status_code == 200
    assert team(coco.open())[1].get("api/datasets/mnist").json()["items"] == 15

    for split, status in (("t10k", 200), ("train", 400)):  # with one broken, the other opens
        file = folder / f"{split}-images-idx3-ubyte.gz"
        file.write_bytes(bytes(file.stat().st_size))
        reply = team(coco.open())[1].get("d/mnist")
        assert (reply.status_code, str(tmp_path) in reply.text) == (status, False)


def test_another_site_cannot_make_the_owners_browser_open_a_download(host, coco):
    get_dataset("mnist")
    writer, reader = team(coco.open())
    for sent in (
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"cookie": "a=b"},
    ):
        assert writer.get("d/mnist", headers=sent).status_code == 404
    assert reader.get("api/datasets").json() == ["pets"]


def test_a_download_never_takes_the_name_of_another_dataset(host, coco):
    get_dataset("mnist")
    writer, _ = team(coco.open(name="mnist"))
    opened = [writer.post("api/downloads/mnist/open").json()["open_as"] for _ in "ab"]
    assert opened == ["mnist-2", "mnist-2"]
    _, reader = team(coco.open(name="mnist"))
    formats = [reader.get(f"api/datasets/{name}").json()["format"] for name in ("mnist", "mnist-2")]
    assert formats == ["coco", "mnist"]


def test_a_download_on_one_server_is_closed_to_the_readers_of_another(host, coco):
    get_dataset("mnist")
    team(open_dataset("mnist"))
    writer, _ = team(CocoFolder(coco.root.with_name("other")).open())
    assert writer.post("api/downloads/mnist/open").status_code == 200
    _, reader = team(coco.open())
    assert [reader.get(f"{at}/mnist").status_code for at in ("d", "api/datasets")] == [404, 404]


@pytest.mark.parametrize(("cost", "fewest", "most"), [(0.002, 1200, 1200), (1.5, 40, 49)])
def test_checking_for_changes_takes_a_fiftieth_of_the_time(coco, monkeypatch, cost, fewest, most):
    clock, checks = [0.0], []

    def is_stale(data):
        clock[0] += cost
        checks.append(data)
        return clock[0] > 1800

    monkeypatch.setattr(staleness, "monotonic", lambda: clock[0])
    monkeypatch.setattr(staleness, "is_stale", is_stale)
    catalogue, answers = Catalogue([coco.open().workspace]), []
    for second in range(0, 3600, 3):
        clock[0] = second
        answers.append(catalogue.has_changed("pets"))
    assert fewest <= len(checks) <= most
    assert answers == sorted(answers)
    assert (answers[599], answers[630]) == (False, True)

import os
import queue
import re
import signal
import socket
import subprocess
import sys
import webbrowser
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import httpx2
import pytest
from fastapi.testclient import TestClient

from anchorscope.anchors.audit import compiling
from anchorscope.cli import serve
from anchorscope.web import server
from tests.samples import write_mnist


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


@pytest.fixture
def start(run, coco, monkeypatch, own_home):
    """Run the command up to its announcement, with no socket; return its links and a client."""
    apps = []

    @contextmanager
    def instant(opening, _):
        ready = opening.ready
        opening.ready = lambda app: (apps.append(app), ready(app))
        yield lambda: None

    def listen(host, _):
        return SimpleNamespace(getsockname=lambda: (host, 8642))

    def start(*words):
        status, out, _ = run(coco.root, *words)
        assert status == 0
        return re.findall(r"http\S+", out), TestClient(apps[-1])

    monkeypatch.setattr(serve, "serving", instant)
    monkeypatch.setattr(serve, "listen", listen)
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu-box")
    monkeypatch.setattr(compiling, "compiling_in_background", nullcontext)
    return start


def can_write(client, link):
    client.cookies.clear()
    response = client.get(link)
    return '"can_write": true' in response.text if response.is_success else None


def test_beyond_loopback_three_links_are_printed_and_last_until_they_are_replaced(start):
    words = ["--host", "0.0.0.0", "--no-browser"]
    links, _ = start(*words)
    assert [link.partition("?")[0] for link in links] == [
        "http://127.0.0.1:8642/",
        "http://gpu-box:8642/",
        "http://gpu-box:8642/",
    ]
    _, restarted = start(*words)
    assert [can_write(restarted, link) for link in links] == [True, False, False]
    new_links, renewed = start(*words, "--new-tokens")
    assert [can_write(renewed, link) for link in links] == [None, None, None]
    assert [can_write(renewed, link) for link in new_links] == [True, False, False]


def test_the_browser_is_started_with_a_link_that_works_once_and_leads_to_the_public_url(
    start, monkeypatch
):
    opened = queue.Queue()
    monkeypatch.setattr(webbrowser, "open", opened.put)
    links, client = start("--public-url", "https://tools.example/scope")
    link = opened.get(timeout=10)
    assert {each.partition("?")[0] for each in links} == {"https://tools.example/scope/"}
    assert link.startswith("http://127.0.0.1:8642/?token=")
    assert client.app.state.write_token not in link
    assert [can_write(client, link) for _ in range(2)] == [True, None]


def test_a_private_server_prints_a_plain_link_and_one_for_where_it_cannot_tell(start):
    links, client = start("--no-browser")
    assert links[0] == "http://127.0.0.1:8642/"
    unknown = TestClient(client.app, client=("127.0.0.1", 50000))
    assert [can_write(client, link) for link in links] == [True, True]
    assert [can_write(unknown, link) for link in links] == [None, True]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, the log's folder is not known")
@pytest.mark.parametrize(
    ("folder_mode", "log_mode", "is_printed"),
    [(0o755, 0o644, False), (0o750, 0o640, False), (0o700, 0o644, True), (0o755, 0o600, True)],
)
def test_the_token_stays_out_of_a_log_that_others_can_read(
    start, folder_mode, log_mode, is_printed
):
    with TemporaryDirectory(dir="/tmp") as folder, Path(folder, "job.out").open("w") as log:
        Path(folder).chmod(folder_mode)
        Path(log.name).chmod(log_mode)
        kept = os.dup(1)
        os.dup2(log.fileno(), 1)
        try:
            links, _ = start("--no-browser")
        finally:
            os.dup2(kept, 1)
            os.close(kept)
    assert any("token=" in link for link in links) == is_printed


def test_a_bad_public_url_is_refused_before_any_dataset_is_read(run):
    status, _, err = run("no/such/folder", "--public-url", "tools.example")
    assert status == 2
    assert "must start with http" in err


@contextmanager
def server_process(*arguments):
    """Run Python with these arguments, and yield the process with the URL that it prints."""
    command = [sys.executable, *arguments, "--no-browser", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process, re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
        finally:
            process.kill()


def test_the_command_prints_a_loopback_url_serves_all_paths_and_stops_quietly(coco, tmp_path):
    write_mnist(tmp_path / "digits")
    paths = [coco.root, tmp_path / "digits", coco.root]
    with server_process("-m", "anchorscope", *paths) as (process, url):
        with httpx2.Client(base_url=url, trust_env=False) as client:
            assert client.get("healthz").status_code == 200
            assert client.get("api/datasets").json() == ["pets", "digits", "pets-2"]
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("inherited", "status"),
    [("SIG_DFL", 128 + signal.SIGHUP), ("SIG_IGN", 128 + signal.SIGTERM)],
    ids=["in a terminal", "under nohup"],
)
def test_a_closed_terminal_ends_the_server_in_good_order_unless_under_nohup(
    coco, inherited, status
):
    program = (
        f"import atexit, runpy, signal; signal.signal(signal.SIGHUP, signal.{inherited});"
        "atexit.register(print, 'tidied up'); runpy.run_module('anchorscope', run_name='__main__')"
    )
    with server_process("-c", program, coco.root) as (process, url):
        assert httpx2.get(f"{url}api/datasets", trust_env=False).json() == ["pets"]
        process.send_signal(signal.SIGHUP)
        if inherited == "SIG_IGN":
            assert httpx2.get(f"{url}healthz", trust_env=False).status_code == 200
            process.terminate()
        assert process.communicate(timeout=30)[0].endswith("tidied up\n")
    assert process.returncode == status


def test_a_busy_default_port_gives_way_to_a_free_one(monkeypatch, busy_port):
    monkeypatch.setattr(server, "DEFAULT_PORT", busy_port)
    with server.listen("127.0.0.1", None) as listener:
        assert listener.getsockname()[1] not in (0, busy_port)


def test_a_busy_port_that_was_asked_for_is_refused(run, coco, busy_port):
    status, _, err = run(coco.root, "--no-browser", "--port", busy_port)
    assert status == 2
    assert f"port {busy_port}" in err


def test_the_first_page_is_served_without_the_compiler(coco):
    compiling.load_kernel()  # or else this small audit would take the dense path
    program = (
        "import sys, anchorscope; from fastapi.testclient import TestClient;"
        "from anchorscope.web.application import create_app; import anchorscope.cli;"
        "client = TestClient(create_app([anchorscope.open(sys.argv[1])]), 'http://localhost');"
        "client.get('/d/pets').raise_for_status();"
        "client.get('/api/datasets/pets/tiles').raise_for_status();"
        "print('numba' in sys.modules, "
        "client.get('/api/datasets/pets/audit').is_success, 'numba' in sys.modules)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program, coco.root], text=True)
        == "False True True\n"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="The allocator is changed only on Linux.")
def test_a_server_chooses_arrows_allocator_before_arrow_does(monkeypatch):
    monkeypatch.delenv("ARROW_DEFAULT_MEMORY_POOL", raising=False)
    program = (
        "from anchorscope.cli import tune_process; tune_process(serves=True); "
        "import pyarrow; print(pyarrow.default_memory_pool().backend_name)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "system\n"

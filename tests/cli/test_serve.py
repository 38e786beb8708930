import re
import signal
import socket
import subprocess
import sys

import httpx2
import pytest

from anchorscope.web import server
from tests.samples import write_mnist


@pytest.fixture
def busy_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        yield taken.getsockname()[1]


def test_the_command_prints_a_loopback_url_serves_all_paths_and_stops_quietly(coco, tmp_path):
    write_mnist(tmp_path / "digits")
    words = [coco.root, tmp_path / "digits", coco.root, "--no-browser", "--port", "0"]
    command = [sys.executable, "-m", "anchorscope", *words]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            with httpx2.Client(base_url=url, trust_env=False) as client:
                assert client.get("healthz").status_code == 200
                assert client.get("api/datasets").json() == ["pets", "digits", "pets-2"]
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    assert process.returncode == 0


def test_a_busy_default_port_gives_way_to_a_free_one(monkeypatch, busy_port):
    monkeypatch.setattr(server, "DEFAULT_PORT", busy_port)
    with server.listen("127.0.0.1", None) as listener:
        assert listener.getsockname()[1] not in (0, busy_port)


def test_a_busy_port_that_was_asked_for_is_refused(run, coco, busy_port):
    status, _, err = run(coco.root, "--no-browser", "--port", busy_port)
    assert status == 2
    assert f"port {busy_port}" in err


def test_the_first_page_is_served_without_the_compiler(coco):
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

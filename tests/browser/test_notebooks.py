"""`launch` behind a real Jupyter server's proxy, and behind stand-ins for Colab and code-server."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import ModuleType
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect

import anchorscope
from anchorscope.web import server
from anchorscope.web.peers import Peer

pytestmark = pytest.mark.usefixtures("own_home")
LOGIN = "a-token-of-jupyter"
# Start a kernel, run a cell in it, and put the output into the page, as a notebook does.
RUN_CELL = """async ([base, login, code]) => {
  const headers = { Authorization: `token ${login}` };
  const { id } = await (await fetch(`${base}api/kernels`, { method: "POST", headers })).json();
  const socket = new WebSocket(`ws://${location.host}${base}api/kernels/${id}/channels`);
  const header = { msg_id: "1", msg_type: "execute_request", session: "1", version: "5.3" };
  const request = { header, parent_header: {}, metadata: {}, content: { code }, channel: "shell" };
  socket.onopen = () => socket.send(JSON.stringify(request));
  document.body.innerHTML = await new Promise((resolve, reject) => {
    socket.onmessage = ({ data }) => {
      const { msg_type: type, content } = JSON.parse(data);
      if (type === "execute_result") resolve(content.data["text/html"]);
      if (type === "error") reject(new Error(content.evalue));
    };
  });
}"""


def get(url, **headers):
    try:
        with build_opener(ProxyHandler({})).open(Request(url, headers=headers)) as response:
            return response.status, response.headers, response.read().decode()
    except HTTPError as error:
        with error:
            return error.code, error.headers, error.read().decode()


def flag_in(frame):
    frame.get_by_role("button", name="Flag all that the filter selects").click()
    frame.get_by_role("dialog").get_by_role("button", name="Flag", exact=True).click()
    expect(frame.locator(".flag-facet")).to_contain_text("wrong label")


@pytest.fixture(params=["jupyter", "hub"])
def jupyter(request, tmp_path):
    """The address of a Jupyter server. Under a hub, the environment has its prefix."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    base = "/user/me@lab/"
    folders = {
        f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    hub = {"JUPYTERHUB_SERVICE_PREFIX": base} if request.param == "hub" else {}
    command = [sys.executable, "-m", "jupyter_server", "--allow-root", "--ip=127.0.0.1"]
    command += [
        f"--port={port}",
        f"--ServerApp.base_url={base}",
        f"--IdentityProvider.token={LOGIN}",
    ]
    environment = os.environ | folders | hub | {"IPYTHONDIR": str(tmp_path / "ipython")}
    with subprocess.Popen(command, env=environment, cwd=tmp_path) as process:
        try:
            while not list(tmp_path.glob("RUNTIME/jpserver-*.json")):
                assert process.poll() is None
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}{base}"
        finally:
            process.terminate()


@pytest.mark.exhaustive
def test_a_cell_shows_the_explorer_through_jupyters_proxy(jupyter, browser, coco):
    data = f"anchorscope.open({str(coco.root)!r}).where('category=dog')"
    cell = f"import anchorscope; anchorscope.launch({data}, port=0)"
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page, failures = context.new_page(), []
        page.goto(f"{jupyter}?token={LOGIN}")
        page.on(
            "response",
            lambda own: own.status >= 400 and "/proxy/" in own.url and failures.append(own.url),
        )
        page.evaluate(RUN_CELL, [urlsplit(jupyter).path, LOGIN, cell])
        frame = page.frame_locator("iframe")
        expect(frame.locator(".summary")).to_contain_text("2 of 4 images")
        flag_in(frame)
        anchorscope.add_flag(coco.open(), "from outside", item_id=3)
        expect(frame.locator(".flag-facet")).to_contain_text("from outside")
        assert failures == []
        port = re.search(r"absolute/(\d+)/", page.locator("iframe").get_attribute("src"))[1]
    assert len(anchorscope.flags(coco.open(), "wrong label")) == 2

    # Someone who reaches the proxy, but has not seen the cell.
    for way in (f"proxy/{port}", f"proxy/absolute/{port}", f"proxy/{port}/notebook/{'0' * 48}"):
        status, _, text = get(f"{jupyter}{way}/api/datasets", authorization=f"token {LOGIN}")
        assert (status, "pets" in text) == (401, False)


def test_colab_gets_a_frame_that_needs_no_cookie(coco, visit, monkeypatch):
    class Output(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            kernel = "{proxyPort: async (port) => `http://127.0.0.1:${port}`}"
            colab = f"<script>google = {{colab: {{kernel: {kernel}}}}}</script>"
            self.wfile.write((colab + explorer._repr_html_()).encode())

    monkeypatch.setitem(sys.modules, "google.colab", ModuleType("google.colab"))
    monkeypatch.setattr(server, "peer_of", lambda _: Peer("127.0.0.1"))
    with (
        anchorscope.launch(coco.open(), port=0) as explorer,
        ThreadingHTTPServer(("127.0.0.1", 0), Output) as notebook,
    ):
        threading.Thread(target=notebook.serve_forever, args=[0.01], daemon=True).start()
        tab = visit(f"http://localhost:{notebook.server_port}/")
        notebook.shutdown()
        expect(tab.page.frame_locator("iframe").locator(".summary")).to_contain_text("4 images")
        flag_in(tab.page.frame_locator("iframe"))
        assert tab.page.context.cookies() == []
        assert explorer.token not in explorer._repr_html_()
        tab.page.close()


def test_the_key_counts_only_from_the_owners_proxy(coco, monkeypatch):
    with anchorscope.launch(coco.open(), port=0, proxy="/proxy/{port}") as explorer:
        url = urlsplit(explorer.url)
        assert get(explorer.url, host="hub.example")[0] == 200
        assert get(f"http://{url.netloc}/d/pets")[0] == 401
        monkeypatch.setattr(server, "peer_of", lambda _: Peer("127.0.0.1", 4321))
        assert get(explorer.url)[0] == 401
    with pytest.raises(anchorscope.AnchorscopeError, match="reaches a port"):
        anchorscope.launch(coco.open(), proxy="https://hub.example")


def test_vs_code_may_frame_it_and_code_server_gets_its_prefix(coco, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    monkeypatch.setattr(sys.modules["__main__"], "__vsc_ipynb_file__", "a.ipynb", raising=False)
    monkeypatch.delenv("VSCODE_PROXY_URI", raising=False)
    with anchorscope.launch(coco.open(), port=0) as explorer:
        assert urlsplit(explorer.url).path == "/d/pets"
        assert "vscode-webview: vscode-file:" in get(explorer.url)[1]["content-security-policy"]
    monkeypatch.setenv("VSCODE_PROXY_URI", "https://code.example/proxy/{{port}}/")
    with anchorscope.launch(coco.open(), port=0) as explorer:
        url = urlsplit(explorer.url)
        public = f"/proxy/{url.port}{url.path}"
        assert f'src="https://code.example{public}"' in explorer._repr_html_()
        page = re.search(r'id="page">(.*?)</script>', get(explorer.url, host="code.example")[2])
        assert json.loads(page[1])["root"] == public.removesuffix("/d/pets")

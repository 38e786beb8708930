"""Reach the explorer through the proxy of a notebook that runs on another machine.

Such a proxy connects as the owner, whoever is behind it. So the frame's address holds a key, which
lasts as long as the server. It is in the path, since a frame may be refused cookies.
"""

import html
import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote, urlsplit

from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import AnchorscopeError
from .tokens import is_same, new_token

_FOLDER = "/notebook/"
_ANY_FRAME = "* vscode-webview: vscode-file:"
# Only Colab's page knows the proxy's address. `google.colab.output` asks for it in this way.
_COLAB_SCRIPT = """<script>(async (frame) => {{
  frame.src = new URL(frame.dataset.path, await google.colab.kernel.proxyPort({port}));
}})(document.querySelector('iframe[data-path^="{mount}"]'))</script>"""


@dataclass(frozen=True)
class NotebookProxy:
    address: str  # at which the browser reaches a `{port}`: a URL or a path; empty in Colab
    key: str = field(default_factory=new_token, repr=False)

    @property
    def is_colab(self) -> bool:
        return not self.address

    @property
    def mount(self) -> str:
        return _FOLDER + self.key

    @property
    def framers(self) -> str:
        """The pages that may frame the explorer. Those of Colab and VS Code have many origins."""
        return "'self'" if self.address.startswith("/") else _ANY_FRAME

    def root(self, port: int) -> str:
        return self.address.replace("{port}", str(port)).rstrip("/") + self.mount


def find_proxy(given: str | bool) -> NotebookProxy | None:
    """Return the proxy that was given, or for True that of the notebook that this runs in."""
    if isinstance(given, str):
        if "{port}" not in given or not given.startswith(("/", "http://", "https://")):
            raise AnchorscopeError(
                f"proxy is {given!r}. Give the address at which your browser reaches a port, "
                "with {port} in it, such as /user/me/proxy/{port}."
            )
        return NotebookProxy(given)
    if not given:
        return None
    if "google.colab" in sys.modules:
        return NotebookProxy("")
    if "ipykernel" not in sys.modules:
        return None
    if _is_vs_code():
        # code-server sets this. On a desktop, a forwarded port is as an SSH tunnel.
        address = os.environ.get("VSCODE_PROXY_URI", "").replace("{{port}}", "{port}")
        return NotebookProxy(address) if address.startswith("http") else None
    base = os.environ.get("JUPYTERHUB_SERVICE_PREFIX") or _jupyter_base()
    return NotebookProxy(f"{base.rstrip('/')}/proxy/absolute/{{port}}") if base else None


def _is_vs_code() -> bool:
    return hasattr(sys.modules["__main__"], "__vsc_ipynb_file__")


def _jupyter_base() -> str | None:
    """Return the base URL of the Jupyter server that started this kernel, if it has a proxy."""
    if find_spec("jupyter_server_proxy") and (pid := os.environ.get("JPY_PARENT_PID")):
        with suppress(ImportError, OSError, ValueError, KeyError):
            folder = import_module("jupyter_core.paths").jupyter_runtime_dir()
            return str(json.loads(Path(folder, f"jpserver-{pid}.json").read_bytes())["base_url"])
    return None


def frame_html(url: str, proxy: NotebookProxy | None, height: int) -> str:
    """Return a cell's output for the page at `url`, which is its address on loopback."""
    parts = urlsplit(url)
    if proxy:
        url = proxy.root(parts.port or 0) + url.partition(proxy.mount)[2]
    link = html.escape(url)
    frame = (
        'title="Anchorscope" allow="clipboard-write; fullscreen" '
        f'style="width: 100%; height: {height}px; border: 0"></iframe>'
    )
    if proxy and proxy.is_colab:  # whose addresses do not work in another tab
        script = _COLAB_SCRIPT.format(port=parts.port, mount=proxy.mount)
        return f'<iframe data-path="{link}" {frame}{script}'
    opener = f'<a href="{link}" target="_blank" rel="noopener">Open in a new tab</a>'
    if not proxy and _is_vs_code():  # whose cells do not forward a port themselves
        opener += f". On a remote machine, forward port {parts.port} in the Ports tab."
    elif (
        proxy
        and "JUPYTERHUB_SERVICE_PREFIX" in os.environ
        and not find_spec("jupyter_server_proxy")
    ):
        opener += ". If the frame says 404, the hub needs the package jupyter-server-proxy."
    return f'<iframe src="{link}" {frame}{opener}'


@dataclass(eq=False, repr=False)
class ThroughNotebook:
    """Give a request with the key the proxy's prefix, and set its `request.state.notebook`.

    The proxy may have kept its prefix or stripped it.
    """

    app: ASGIApp
    proxy: NotebookProxy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            key, _, rest = scope["path"].partition(_FOLDER)[2].partition("/")
            if is_same(key, self.proxy.key):
                root = urlsplit(self.proxy.root(scope["server"][1])).path
                scope = dict(
                    scope,
                    root_path=root,
                    path=f"{root}/{rest}",
                    raw_path=f"{root}/{quote(rest)}".encode(),
                    state=scope.get("state", {}) | {"notebook": self.proxy},
                )
        await self.app(scope, receive, send)

"""A server and a Chromium to drive it with, for the browser tests and the screenshots."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

from anchorscope.dataset.dataset import Dataset
from anchorscope.web.application import create_app
from anchorscope.web.server import Server, listen, url_of

from .provision import find_browser

_SETTLED = """async () => {
  for (let calm = 0; calm < 3; ) {
    await new Promise(requestAnimationFrame);
    calm = document.querySelector("[aria-busy=true]:not([hidden], [hidden] *)") ? 0 : calm + 1;
    if (performance.now() > (window.deadline ??= performance.now() + 30000)) throw "still busy";
  }
  delete window.deadline;
}"""


@contextmanager
def serving(datasets: Iterable[Dataset], public_url: str | None = None) -> Iterator[str]:
    """Serve from a thread, on a free port; yield the URL. `public_url` turns tokens on."""
    ready, app = threading.Event(), create_app(datasets, public_url=public_url)
    server, listener = Server(app, ready.set), listen("127.0.0.1", 0)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        if not ready.wait(30):
            raise RuntimeError("The server did not start.")
        yield url_of(listener)
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_browser(), ignore_default_args=["--hide-scrollbars"]
        )
        yield browser
        browser.close()


def settle(page: Page) -> None:
    """Wait until nothing on the page is loading or waiting to be drawn."""
    page.evaluate(_SETTLED)

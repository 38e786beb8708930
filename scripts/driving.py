"""A server and a Chromium to drive it with, for the browser tests and the screenshots."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

from anchorscope import Dataset
from anchorscope.web.application import create_app
from anchorscope.web.server import serving_in_background
from anchorscope.workspace import Workspace

from .provision import find_browser

SETTLED = """async () => {
  for (let calm = 0; calm < 3; ) {
    await new Promise(requestAnimationFrame);
    calm = document.querySelector("[aria-busy=true]:not([hidden], [hidden] *)") ? 0 : calm + 1;
    if (performance.now() > (window.deadline ??= performance.now() + 30000)) throw "still busy";
  }
  delete window.deadline;
}"""


def serving(
    datasets: Iterable[Dataset | Workspace], public_url: str | None = None
) -> AbstractContextManager[str]:
    """Serve from a thread, on a free port; yield the URL. With `public_url`, a token is needed."""
    return serving_in_background(create_app(datasets, public_url=public_url), 0)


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
    page.evaluate(SETTLED)

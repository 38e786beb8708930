"""A server and a browser to drive it with, for the browser tests and the screenshots."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from anchorscope import Dataset
from anchorscope.web.application import create_app
from anchorscope.web.server import serving_in_background
from anchorscope.workspace import Workspace

from .provision import find_browser, find_firefox

# Firefox looks up no host, and what Playwright leaves of its own background traffic is off.
_FIREFOX_PREFERENCES: dict[str, str | float | bool] = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.topsites.contile.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.url": "",
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.server": "",
    # Without a screen it reports no pointer, and pages would be laid out for touch. 6 is a mouse.
    "ui.primaryPointerCapabilities": 6,
    "ui.allPointerCapabilities": 6,
}
SETTLED = """async () => {
  const deadline = performance.now() + 30000;
  for (let calm = 0; calm < 3; ) {
    await new Promise(requestAnimationFrame);
    calm = document.querySelector("[aria-busy=true]:not([hidden], [hidden] *)") ? 0 : calm + 1;
    if (performance.now() > deadline) throw "still busy";
  }
  return true;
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


@contextmanager
def firefox(downloads: Path) -> Iterator[Browser]:
    """Drive the system's own Firefox by WebDriver BiDi."""
    with sync_playwright() as playwright:
        browser = playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=find_firefox(),
            downloads_path=downloads,
            firefox_user_prefs=_FIREFOX_PREFERENCES,
            env={**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},  # or that server stays
        )
        yield browser
        browser.close()


def settle(page: Page) -> None:
    """Wait until nothing on the page is loading or waiting to be drawn, through any reload."""
    page.wait_for_function(SETTLED)

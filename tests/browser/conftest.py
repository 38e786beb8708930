import os
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

import anchorscope
from anchorscope.anchors.audit.compiling import load_kernel
from scripts.driving import chromium, firefox, serving
from tests.browser.tab import Tab

expect.set_options(timeout=15_000)

IN_FIREFOX = os.environ.get("TEST_BROWSER") == "firefox"


@pytest.fixture(scope="package")
def downloads(tmp_path_factory):
    """Where Firefox saves files."""
    return tmp_path_factory.mktemp("downloads") if IN_FIREFOX else None


@pytest.fixture(scope="package")
def browser(downloads):
    load_kernel()  # on a slow machine, compiling it takes longer than a page may stay busy
    with firefox(downloads) if IN_FIREFOX else chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, downloads):
    """Open an address in a browser of its own. An error on the console fails the test."""
    tabs = []

    def visit(url, **options):
        context = browser.new_context(**{"viewport": {"width": 1400, "height": 900}} | options)
        tabs.append(Tab(context.new_page(), downloads))
        return tabs[-1].go(url)

    yield visit
    errors = [error for tab in tabs for error in tab.errors]
    for tab in tabs:
        tab.close()
    assert errors == []


@pytest.fixture
def serve():
    """Serve a dataset for this test; return the address of its page."""
    with ExitStack() as servers:
        yield lambda data: f"{servers.enter_context(serving([data]))}d/{data.name}"


@pytest.fixture
def show(serve, visit):
    """Serve a dataset and open it. The browser closes before the server does."""
    return lambda data, view="", **options: visit(f"{serve(data)}?{view}", **options)


@pytest.fixture(scope="package")
def demo_url(demo):
    """The address of a server of the demo, up to a dataset's name."""
    with serving([anchorscope.open(folder) for folder in demo.iterdir()]) as url:
        yield f"{url}d/"

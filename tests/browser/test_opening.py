"""The page that stands in for the explorer while a dataset is read."""

from contextlib import closing

from playwright.sync_api import expect

from anchorscope.progress import no_progress
from anchorscope.web.application import create_app
from anchorscope.web.opening import Opening
from anchorscope.web.server import serving_in_background


def test_it_shows_the_first_images_and_the_progress_and_then_becomes_the_explorer(visit, scenes):
    workspace = scenes.workspace
    with serving_in_background(opening := Opening(is_private=True), 0) as url, closing(opening):
        report = opening.reporting(no_progress)
        report("fetching", 0)
        page = visit(url).page
        expect(page.get_by_role("status")).to_have_text("Fetching…")

        opening.recognised(workspace.source)
        report("reading train.json", 0.5)
        expect(page.get_by_role("status")).to_have_text("Reading train.json…")
        expect(page.get_by_role("progressbar")).to_have_attribute("value", "0.5")
        expect(page.locator("#previews img").nth(8)).not_to_have_js_property("naturalWidth", 0)

        opening.ready(create_app([workspace]))
        expect(page.locator(".grid canvas[data-painted]").first).to_be_visible()
        assert page.url == f"{url}d/{workspace.name}"
        page.goto("about:blank")


def test_once_the_server_stops_it_says_so_and_promises_nothing(visit):
    with serving_in_background(opening := Opening(is_private=True), 0) as url, closing(opening):
        opening.reporting(no_progress)("fetching", 0)
        tab = visit(url)
        expect(promise := tab.page.get_by_text("The labels and filters follow")).to_be_visible()
    expect(tab.page.get_by_role("status")).to_contain_text("Anchorscope has stopped.")
    expect(promise).to_be_hidden()
    expect(tab.page.get_by_role("progressbar")).to_be_hidden()
    tab.errors[:] = [error for error in tab.errors if "net::ERR_" not in error]

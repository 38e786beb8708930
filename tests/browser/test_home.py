"""The home page."""

from playwright.sync_api import expect

from scripts.driving import serving
from tests.mirror import hosting

FIRST, SECOND = (f"/{host}/cifar10/cifar-10-binary.tar.gz" for host in ("first", "second"))


def test_a_dataset_is_got_and_opened_by_keyboard_in_a_narrow_window(visit, coco, tmp_path):
    with hosting(tmp_path) as host, serving([coco.open(name="<b> & #1?")]) as url:
        host.scripts = {
            FIRST: [host.stall, lambda handler: handler.send_error(503)],
            SECOND: [lambda handler: handler.send_error(404)],
        }
        tab = visit(f"{url}datasets", viewport={"width": 390, "height": 800})
        page, row = tab.page, tab.page.get_by_role("listitem", name="CIFAR-10")
        expect(page.locator(".shelf a")).to_contain_text("<b> & #1?")
        expect(page.locator(".shelf a")).to_contain_text("4 images · 6 objects · 3 categories")
        expect(page.locator(".shelf img").first).not_to_have_js_property("naturalWidth", 0)

        tab.button("Get CIFAR-10").press("Enter")
        expect(row).to_contain_text("100 bytes of")
        page.reload()
        expect(row).to_contain_text("100 bytes of")
        tab.button("Cancel CIFAR-10").press("Enter")
        expect(row).to_contain_text("to go")
        host.closing.set()
        for action in ("Resume", "Try again", "Open"):
            expect(tab.button(f"{action} CIFAR-10")).to_be_focused()
            if action == "Try again":
                expect(row.get_by_role("alert")).to_contain_text("it answers 503")
            tab.settle().page.keyboard.press("Enter")
        expect(page.locator(".summary")).to_contain_text("5 images")

        for link in page.locator(".masthead :is(a, button):visible").all():
            expect(link).to_be_in_viewport(ratio=0.99)
        page.get_by_title("Choose another dataset").click()
        page.get_by_role("link", name="All datasets and downloads").click()
        expect(page.locator(".shelf a")).to_have_count(2)
        page.goto("about:blank")

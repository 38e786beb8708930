"""The user's place is kept: across pages and reloads, in the viewer, and over a lost connection."""

import pytest
from playwright.sync_api import expect

import anchorscope
from anchorscope.web.application import create_app
from anchorscope.web.server import serving_in_background

pytestmark = pytest.mark.usefixtures("own_home")


def go_to(tab, page):
    tab.page.locator(f"#pages [data-key={page}]").click()
    tab.settle()


def scroll_of(tab):
    return tab.page.locator(".grid").evaluate("grid => grid.scrollTop")


def test_the_grid_is_as_it_was_left_after_any_page_and_a_reload(visit, demo_url):
    tab = visit(f"{demo_url}demo-scenes?verdict=matched&size=medium&mode=objects")
    tab.page.locator(".grid").evaluate("grid => grid.scrollTop = 400")
    left = tab.settle().view
    assert int(left["at"]) > 0
    for pages in (["stats"], ["predictions"], ["findings", "anchors", "views"]):
        for page in [*pages, "browse"]:
            go_to(tab, page)
        assert (tab.view, scroll_of(tab)) == (left, 400)

    for page in ("anchors", "browse"):
        go_to(tab, page)
        tab.page.reload()
        tab.settle()
    assert tab.view == left
    tab.page.locator(f".grid canvas[data-first='{left['at']}']").wait_for()
    assert 0 <= 400 - scroll_of(tab) < 200  # the top of the same row


def test_a_filter_that_is_changed_on_another_page_goes_back_to_the_grid(show, coco):
    tab = show(coco.open(), "category=dog")
    go_to(tab, "stats")
    tab.click("Remove dog")
    go_to(tab, "anchors")
    go_to(tab, "browse")
    assert tab.view == {}


def test_the_arrow_keys_bring_each_object_into_view_with_its_facts_first(visit, demo_url, scenes):
    boxes = {o["id"]: o["bbox"] for o in scenes.objects.to_pylist() if o["item_id"] == "3"}
    tab = visit(f"{demo_url}demo-scenes?item=3&zoom=6&x=10&y=10")
    stage = tab.page.locator(".stage").bounding_box()
    for _ in range(8):
        tab.press("ArrowDown")
        x, y, width, height = boxes[tab.view["object"]]
        for left, top in (tab.on_stage(x, y), tab.on_stage(x + width, y + height)):
            assert -1 <= left - stage["x"] <= stage["width"] + 1
            assert -1 <= top - stage["y"] <= stage["height"] + 1
        expect(tab.page.locator(".object[aria-pressed=true]")).to_be_in_viewport()
    titles = tab.page.locator(".panel.right h2").all_inner_texts()
    assert titles.index("Object") < titles.index("Why")


def forget_refused_connections(tab):
    tab.errors[:] = [error for error in tab.errors if "Failed to load resource" not in error]


MOVE = """async (query) => {
  const { state } = await loadModule("anchorscope/core/context.js");
  state.go(Object.fromEntries(new URLSearchParams(query)));
}"""


@pytest.mark.parametrize(
    "views",
    [
        ["category=dog", "item=1&object=11&pane=levels"],
        pytest.param(
            [
                "view=map",
                *(f"page={p}" for p in ("anchors", "stats", "findings", "review", "views")),
            ],
            marks=pytest.mark.exhaustive,
        ),
    ],
)
def test_every_screen_goes_on_by_itself_when_the_server_is_started_again(visit, coco, views):
    with serving_in_background(create_app([anchorscope.open(coco.root)]), 0) as root:
        url = f"{root}d/pets"
        tab = visit(url)
        pages = [tab.page.context.new_page() for _ in views]
        for page in pages:
            page.goto(url)
            expect(page.locator("#screens")).to_have_attribute("aria-busy", "false")
    for page, view in zip(pages, views, strict=True):
        page.evaluate(MOVE, view)
    for page in pages:
        expect(page.locator(".disconnected")).to_contain_text("The server does not answer")

    with serving_in_background(
        create_app([anchorscope.open(coco.root)]), int(root.split(":")[2].strip("/"))
    ):
        for page, view in zip(pages, views, strict=True):
            expect(page.locator(".disconnected")).to_have_count(0)
            screen = "#viewer" if "item" in view else "#screens > section:not([inert], [hidden])"
            expect(page.locator(".banner")).to_have_count(0)
            unbroken = tab.go(f"{url}?{view}").page.locator(screen).inner_text()
            expect(page.locator(screen)).to_have_text(unbroken, use_inner_text=True)
            page.close()
        tab.go("about:blank")
    forget_refused_connections(tab)


def test_work_that_breaks_off_is_asked_for_again_but_an_edit_is_not(show, coco):
    tab = show(coco.open(), "item=1&object=11")
    posts = []
    tab.page.route("**/edits?*", lambda route: (posts.append(route.request.method), route.abort()))
    tab.click("Remove")
    expect(tab.page.get_by_role("status").filter(has_text="does not answer")).to_be_visible()

    broken = '{"step": "counting", "done": 0.5}\n'
    tab.page.route("**/stats?*", lambda route: route.fulfill(body=broken), times=1)
    tab.page.route("**/stats?*", lambda route: route.fulfill(status=502, body="Gateway"), times=1)
    go_to(tab, "stats")
    expect(tab.page.locator("#stats")).to_contain_text("6 objects")
    assert posts == ["POST"]
    forget_refused_connections(tab)

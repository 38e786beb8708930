"""The review queue, by keyboard and by touch, alone and with a colleague."""

import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import anchorscope
from anchorscope.web import server
from anchorscope.web.peers import Peer
from anchorscope.web.tokens import tokens_for
from scripts.driving import serving
from tests.formats.sidecar_samples import image, write
from tests.label_faults import with_faults

pytestmark = pytest.mark.usefixtures("own_home")


@pytest.fixture
def farm(tmp_path):
    (tmp_path / "farm").mkdir()
    return with_faults(tmp_path / "farm")


def place(tab):
    return tab.page.locator(".reviewing .place")


def asked(tab):
    return tab.page.locator(".asked").inner_text()


def test_each_kind_says_what_accepting_does_and_the_end_leads_on(show, farm):
    tab = show(farm, "page=findings")
    tab.page.get_by_role("link", name="Review one by one").click()
    assert tab.settle().view["label_issue"] == "any"
    offered = []
    for number in range(1, 5):
        expect(place(tab)).to_have_text(f"{number} of 4")
        offered.append(tab.button("Accept", exact=False).get_attribute("title"))
        tab.press("a")
    assert sorted(offered) == [
        "Add the box as horse",
        "Relabel as cow",
        "Remove the label",
        "Take the dashed box",
    ]
    expect(tab.page.get_by_role("heading", name="Reviewed 4 of 4")).to_be_visible()
    for undo in ("u", "Control+z"):
        tab.press(undo)
        expect(place(tab)).to_have_text("4 of 4")
        tab.press("r")
    expect(tab.page.locator(".message")).to_contain_text("3 changed and 1 kept.")
    tab.page.get_by_role("link", name="See the changes").click()
    expect(tab.page.locator(".edit-list").get_by_role("listitem")).to_have_count(4)

    tab.press("C")
    expect(tab.page.get_by_role("region", name="Label issues")).to_contain_text("0 suspects")
    tab.page.locator(".findings").get_by_role("link", name="1 rejected").click()
    tab.click("Bring back")
    tab.page.get_by_role("link", name="Review label issues").click()
    expect(place(tab)).to_have_text("4 of 4")


def test_a_filter_from_the_grid_keeps_its_place(show, scenes):
    name = scenes.index.category_names[0]
    chosen = scenes.where(f"category={name}&split=val")
    tab = show(scenes, f"mode=objects&category={name}&split=val")
    tab.press("R")
    expect(tab.page.get_by_role("heading", name=f"Is the label “{name}” right?")).to_be_visible()
    tab.press("a")  # there is no suggestion to accept
    tab.press("k", "x", "s", "c")
    tab.page.keyboard.type("unicorn")
    tab.press("Enter")
    expect(place(tab)).to_have_text(f"5 of {len(chosen.objects)}")
    tab.go(tab.settle().url)
    expect(place(tab)).to_have_text(f"5 of {len(chosen.objects)}")
    tab.press("v")
    ids = chosen.objects["id"].to_pylist()
    assert tab.view["object"] == ids[4]
    edited = anchorscope.open(scenes.workspace.source.path, edited=True).objects.to_pylist()
    labels = {own["id"]: own["category"] for own in edited}
    assert [labels.get(own) for own in ids[:4]] == [name, None, name, "unicorn"]


def test_the_next_card_needs_no_request_and_a_failed_answer_comes_back(show, farm):
    tab = show(farm, "page=review&label_issue=any")
    tab.page.wait_for_load_state("networkidle")  # the page is not busy while it loads ahead
    first, waiting = asked(tab), tab.hold("**/api/**")
    tab.page.keyboard.press("a")
    expect(place(tab)).to_have_text("2 of 4")
    assert tab.pixels(".picture canvas").std() > 0
    [saving] = tab.wait_until(lambda: [own for own in waiting if "/decisions" in own.request.url])
    saving.fulfill(status=400, json={"detail": "The disk is full."})
    for route in waiting:
        if route is not saving:
            route.continue_()
    tab.page.unroute_all(behavior="ignoreErrors")
    expect(tab.page.locator(".toast")).to_contain_text("The disk is full.")
    tab.allow_refusal()
    tab.press("s")
    assert asked(tab) == first


def test_digits_are_crisp_and_a_phone_answers_by_touch(show, demo):
    digits = anchorscope.open(demo / "demo-digits")
    phone = {"viewport": {"width": 390, "height": 800}, "has_touch": True}
    tab = show(digits, "page=review&category=3", **phone)
    grey = tab.pixels(".picture canvas")[:, :, 0].astype(int)
    edges = np.flatnonzero(np.diff(grey, axis=1).any(axis=0))
    assert np.gcd.reduce(np.diff(edges)) >= 10  # each pixel is a square of one grey
    tab.button("Keep Keep 3").tap()
    expect(place(tab)).to_contain_text("2 of")
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_reviewer_proposes_beside_the_owner_who_then_applies(visit, scenes, monkeypatch):
    monkeypatch.setattr(server, "peer_of", lambda *_: Peer("127.0.0.1"))
    tokens = tokens_for([scenes])
    with serving([scenes]) as url:
        link = f"{url}d/{scenes.name}?page=review&mode=objects&split=val&token="
        owner, bea = visit(link + tokens.write), visit(link + tokens.review)
        assert not np.array_equal(owner.pixels(".picture canvas"), bea.pixels(".picture canvas"))
        bea.page.keyboard.press("x")
        bea.page.get_by_role("dialog").get_by_role("textbox").fill("Bea")
        bea.press("Enter", "x")
        bea.allow_refusal()
        expect(place(owner)).to_contain_text("3 of")

        owner.go(owner.url)
        owner.page.get_by_role("link", name="2 proposals").click()
        expect(owner.page.locator(".decided > li").first).to_contain_text("Bea")
        owner.click("Apply all 2")
        expect(owner.page.get_by_role("heading", name="No proposal waits")).to_be_visible()
        for tab, tools in ((owner, 1), (bea, 0)):
            tab.go(f"{url}d/{scenes.name}?item={scenes.index.item_id(0)}")
            expect(tab.page.locator(".viewer canvas").first).to_be_visible()
            expect(tab.page.get_by_role("button", name="Add box")).to_have_count(tools)
        for tab in (owner, bea):
            tab.page.close()
    edited = anchorscope.open(scenes.workspace.source.path, edited=True)
    assert len(edited.objects) == len(scenes.objects) - 2


def test_the_picture_has_a_labels_mask_and_its_rotated_corners(show, tmp_path):
    def marks(line, task):
        """Whether the colour is on a slanted side, and at the upright box's corner."""
        files = {"images/a.png": image((100, 100)), "labels/a.txt": line}
        root = write(tmp_path / task, files | {"data.yaml": f"task: {task}\nnames: [kite]"})
        tab = show(anchorscope.open(root), "page=review&mode=objects")
        drawn = abs(tab.pixels(".picture canvas").astype(int) - tab.colour("kite")).max(axis=2) < 40
        ys, xs = np.nonzero(drawn)
        bottom, left, side = ys.max(), xs.min(), np.ptp(xs)
        places = (bottom - side // 4, left + side // 4), (bottom, left)
        return [drawn[y - 8 : y + 8, x - 8 : x + 8].any() for y, x in places]

    diamond = "0 0.5 0.1 0.9 0.5 0.5 0.9 0.1 0.5"
    assert marks(diamond, "obb") == [True, False]
    assert marks(diamond, "segment") == [True, True]
    assert marks("0 0.5 0.5 0.8 0.8", "detect") == [False, True]


def test_a_box_in_a_large_photo_is_shown_in_full_detail(show, tmp_path):
    with_faults(tmp_path)
    labels = json.loads((tmp_path / "labels.json").read_text())
    stripes = Image.fromarray(np.tile(np.uint8([0, 255]), (2000, 1500)))  # grey, once it is shrunk
    for each in labels["images"][:4]:
        each |= {"width": 3000, "height": 2000}
        stripes.save(tmp_path / each["file_name"])
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    data = anchorscope.open(tmp_path / "labels.json", predictions=tmp_path / "run.json")
    tab = show(data, "page=findings")
    with tab.page.expect_response("**/image/tile?*"):
        tab.page.get_by_role("link", name="Review one by one").click()
    tab.page.wait_for_function("""() => {
      const canvas = document.querySelector(".picture canvas");
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      return new Uint32Array(data.buffer).filter((pixel) => pixel === 0xff000000).length > 50000;
    }""")


@pytest.mark.parametrize("key", ["B", "T"])
def test_the_suspects_are_no_filter_of_the_next_page(show, farm, key):
    tab = show(farm, "page=review&label_issue=any")
    tab.press(key)
    assert "label_issue" not in tab.view


def test_an_export_from_among_the_suspects_holds_every_image(show, farm):
    assert len(farm.where("label_issue=any")) < len(farm)
    tab = show(farm, "label_issue=any")
    tab.click("Share")
    tab.click("YOLO…", exact=False)
    expect(tab.page.locator(".outcome h3")).to_contain_text(f"{len(farm)} images with")

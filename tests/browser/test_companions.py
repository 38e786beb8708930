from playwright.sync_api import expect

from tests.coco_samples import add_captions, add_keypoints
from tests.samples import GREY


def test_keypoints_are_drawn_and_named_and_captions_are_marked(show, coco):
    add_keypoints(coco), add_captions(coco)
    tab = show(coco.open(), "item=2&layers=keypoints&search=) by a car&zoom=3&x=100&y=80")
    captions = tab.page.locator(".captions > li")
    expect(captions).to_have_text(["A dog (big) by a Car.", "<b>Cats</b> and a car"])
    expect(captions.locator("mark")).to_have_text([") by a Car"])

    drawn = tab.image(200, 160, 3)
    assert drawn[90, 90].min() == 255  # visible
    assert drawn[90, 330].max() < 30  # hidden
    assert 0.4 < (drawn[90, 120:300] != GREY).any(axis=1).mean() < 0.9  # dashed
    assert (drawn[:80, :80] == GREY).all()  # unlabelled

    tab.press("ArrowDown")
    tab.page.get_by_text("Each keypoint").dispatch_event("click")
    points = tab.page.get_by_role("list", name="Keypoints").locator(".name")
    expect(points).to_have_text(["nose", "paw hidden"])
    assert (drawn[85:95, 60:78] == GREY).all()
    assert (tab.image(200, 160, 3)[85:95, 60:78] != GREY).all()  # the nose's name

    tab.press("Escape")
    assert (tab.row().min(axis=2) > 240).any()

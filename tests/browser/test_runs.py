"""Two runs side by side, on the demo's drone pictures."""

import json
import re

import numpy as np
from PIL import ImageColor
from playwright.sync_api import expect

import anchorscope
from anchorscope.render.colours import OUTCOMES
from tests.evaluation.test_keypoints import people, poses

_DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_from_a_second_dropped_file_to_a_broken_object(demo, show):
    folder, first, second = demo / "demo-drone", "predictions.json", "predictions-960.json"
    tab = show(anchorscope.open(folder))
    page = tab.page
    for name in first, second:
        with tab.loading():
            page.evaluate(_DROP, [name, (folder / name).read_text()])
    lead = page.locator(".predictions .headline").first
    expect(lead).to_contain_text(f"{second} is better than {first}, beyond noise")
    page.locator(".predictions").get_by_role("slider", name="Least score").fill("0")
    data = anchorscope.open(folder, predictions={"a": folder / first, "b": folder / second})
    result = anchorscope.compare_runs(data)
    expect(lead).to_contain_text(f"{result.fixed} objects fixed, {result.broken} objects broken")
    page.get_by_role("combobox", name="By", exact=True).select_option("aspect")
    expect(page.get_by_role("region", name="By aspect")).to_contain_text("95% interval")

    lead.get_by_role("link", name=re.compile("broken")).click()
    expect(page.locator(".browse .summary")).to_contain_text(f"{result.broken} objects")

    def violet():
        distances = abs(tab.settle().row().astype(int) - ImageColor.getrgb(OUTCOMES["baseline"]))
        return (distances.max(axis=2) < 45).sum()

    assert violet() > 50
    tab.press("x")
    assert violet() == 0
    tab.press("ArrowRight", "Enter")
    expect(page.locator(".prediction-details")).to_contain_text(f"Broken. {first} finds it.")

    tab.press("P")
    with tab.loading():
        page.get_by_role("combobox", name="Results file").select_option(label=first)
    expect(lead).to_contain_text(f"{first} is worse than {second}")
    with tab.loading():
        page.get_by_role("combobox", name="Baseline").select_option("none")
    expect(lead).to_contain_text("Box mAP is")
    expect(page.get_by_role("region", name=re.compile("costs in AP50"))).to_contain_text("missed")
    page.go_back()
    expect(lead).to_contain_text(f"{first} is worse than {second}")


def test_keypoints_are_matched_by_oks(show, tmp_path):
    rng, file = np.random.default_rng(0), tmp_path / "person_keypoints.json"
    file.write_text(json.dumps(document := people(rng)))
    data = anchorscope.open(file, predictions=poses(rng, document["annotations"], 4))
    tab = show(data, "page=predictions")
    lead = tab.page.locator(".predictions .headline")
    expect(lead).to_contain_text(f"Keypoint mAP is {100 * anchorscope.evaluate(data).map:.1f}")
    expect(lead).to_contain_text("At an OKS of 0.5")
    tab.page.locator(".predictions").get_by_role("button", name="Boxes").click()
    expect(lead).to_contain_text("Box mAP is")

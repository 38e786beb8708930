"""axe-core finds no serious violation on any screen, at either width, light or dark."""

from pathlib import Path

import pytest

from tests.samples import GUESSES, write_results

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
SERIOUS = """async () => {
  const { violations } = await axe.run({ resultTypes: ["violations"] });
  return violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
}"""
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}

# The query of a view, and the keys to press in it.
SCREENS = [
    ("category=dog&mode=objects", []),
    ("item=2&object=22&layers=boxes,positive,heatmap,predictions&pane=shapes", ["F"]),
    ("item=1&object=11&tab=recipe&pane=levels", ["S"]),
    ("page=anchors", ["?"]),
    ("page=anchors&report=compare&versus=mmdet-retinanet", []),
    ("page=anchors&report=training&set=tiling.size=32", []),
    ("page=anchors&report=sweep", []),
    ("page=anchors&report=fit", []),
    ("page=stats", []),
    ("page=findings", []),
    ("page=predictions", []),
    ("page=views", []),
]


def violations(tab):
    if not tab.page.evaluate("'axe' in window"):
        tab.page.evaluate(AXE.read_text("utf-8"))
    return tab.page.evaluate(SERIOUS)


@pytest.mark.parametrize(
    ("viewport", "scheme"),
    [
        pytest.param(LAPTOP, "light", id="laptop-light"),
        pytest.param(PHONE, "dark", id="phone-dark", marks=pytest.mark.exhaustive),
        pytest.param(LAPTOP, "dark", id="laptop-dark", marks=pytest.mark.exhaustive),
        pytest.param(PHONE, "light", id="phone-light", marks=pytest.mark.exhaustive),
    ],
)
def test_no_screen_has_a_serious_violation(coco, serve, visit, tmp_path, viewport, scheme):
    coco.annotation(31)["bbox"][3] = 0  # an error for the Findings page
    url = serve(coco.open(predictions=write_results(tmp_path / "results.json", GUESSES)))
    tab = visit(url.replace("d/pets", "datasets"), viewport=viewport, color_scheme=scheme)
    found = {"home": violations(tab)}
    for view, keys in SCREENS:
        found[view] = violations(tab.go(f"{url}?{view}"))
        for key in keys:
            tab.press(key)
            found[f"{view}, after {key}"] = violations(tab)
    assert {screen: listed for screen, listed in found.items() if listed} == {}


def test_a_violation_would_be_found(coco, show):
    tab = show(coco.open())
    tab.page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert violations(tab) == ["button-name: <button></button>"]

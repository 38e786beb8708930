import re
from pathlib import Path

from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
ADD_TERM = """async () => {
  const { term, GLOSSARY } = await loadModule("anchorscope/core/tooltips.js");
  const word = Object.assign(term("flag"), { id: "word" });
  document.querySelector(".viewer").prepend(word);
  return GLOSSARY;
}"""


def documented():
    own = (ROOT / "docs/glossary.md").read_text("utf-8").partition("\n## ")[0]
    return dict(re.findall(r"^\| ([a-z ]+) \| (.+?) \|", own, re.MULTILINE))


def test_each_term_that_the_code_marks_is_in_the_glossary():
    code = "".join(path.read_text("utf-8") for path in (ROOT / "static/js").rglob("*.js"))
    marked = set(re.findall(r'(?:\bterm\(|"data-term": )"([^"]+)"', code))
    assert marked
    assert marked <= set(documented())


def test_a_term_shows_the_manuals_definition_by_pointer_touch_and_keyboard(show, coco):
    tab = show(coco.open(), "item=1", has_touch=True, viewport={"width": 390, "height": 700})
    page = tab.page
    assert page.evaluate(ADD_TERM) == documented()
    word, tooltip = page.locator("#word"), page.get_by_role("tooltip")

    for reach in (word.hover, word.tap, word.focus):
        page.locator(".stage").tap()
        expect(tooltip).to_be_hidden()
        reach()
        expect(tooltip).to_contain_text(documented()["flag"])
        expect(tooltip).to_be_in_viewport(ratio=1)
        expect(word).to_have_attribute("aria-describedby", "tip")

    tab.press("Escape")
    expect(tooltip).to_be_hidden()
    expect(page.locator(".viewer")).to_be_visible()
    tab.press("?")
    expect(page.get_by_role("dialog")).to_contain_text(documented()["outbid"])

"""The manual is short, names everything that a user can type, and has examples that run."""

import json
import re
import shlex
import shutil
from collections import Counter
from types import ModuleType

import pytest
from PIL import Image

import anchorscope
from anchorscope.checks.fields import known_codes
from anchorscope.cli import COMMANDS, main
from anchorscope.core.query import query_keys
from anchorscope.formats import registry, searching
from anchorscope.storage.cache import cache_folder
from anchorscope.web import server
from scripts import reference, screenshots
from tests.examples import DOCS, blocks, run_examples
from tests.released import surface

ROOT = DOCS.parent
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


def text_of(page):
    """A page on one line, so that a phrase is found wherever its line breaks."""
    return " ".join((DOCS / page).read_text().split())


def missing(page, words):
    text = text_of(page)
    assert len(words) > 3
    return [word for word in words if not re.search(rf"`{re.escape(word)}[`( ]", text)]


def found_in(pattern, files):
    return {word for file in ROOT.glob(files) for word in re.findall(pattern, file.read_text())}


def commands_in(page):
    """The words after `anchorscope`, for each such line in a page's blocks of shell."""
    shell = "".join(blocks(page, "sh"))
    lines = re.findall(r"^anchorscope\b(.*)", shell, re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def workplace(tmp_path, tmp_path_factory, monkeypatch):
    """A working folder with the files that the examples name. What they save stays in the test."""
    home = tmp_path_factory.mktemp("home")
    (home / "cache").symlink_to(cache_folder())  # so the demo is not drawn again
    monkeypatch.setenv("ANCHORSCOPE_HOME", str(home))
    monkeypatch.chdir(tmp_path)
    for run in anchorscope.open("demo").source.root.glob("runs/*.json"):
        shutil.copy(run, tmp_path)
    (tmp_path / "mine.toml").write_text(blocks("recipes.md", "toml")[0])
    (tmp_path / "output").mkdir()
    (tmp_path / "output/config.yaml").write_text(anchorscope.snippet("detectron2-retinanet").text)
    return tmp_path


def test_it_is_short():
    assert len(PAGES) <= 21
    assert sum(len(page.read_text().split()) for page in PAGES) <= 21_000


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_generated_parts_are_current(page):
    text = page.read_text()
    assert text == reference.regenerated(text), "Run `make docs`."


def test_each_generated_part_is_on_a_page():
    assert found_in(r"<!-- generated: (\w+) -->", "docs/*.md") == set(reference.PARTS)


def test_the_released_names_can_be_found():
    words = set(re.findall(r"[\w-]+", " ".join(page.read_text() for page in PAGES)))
    promised = set()
    for name, parts in surface.released().items():
        if name.startswith(("anchorscope.", "command ")):
            promised.add(re.split(r"[. ]", name)[-1])
        promised |= {re.sub(r"^\d+\.|=.*", "", part) for part in parts}
    assert len(promised) > 300
    assert promised - words - {"", "QUERY"} == set()


def test_python_names():
    assert missing("python.md", {*anchorscope.__all__} - {"masks"}) == []


def test_the_members_that_are_listed_exist():
    rows = re.findall(r"^\| `([A-Z]\w+)` \| (.*)", (DOCS / "python.md").read_text(), re.MULTILINE)
    assert len(rows) > 10
    with anchorscope.launch(anchorscope.open("demo"), port=0) as explorer:
        own = {"Explorer": vars(explorer)}
    for name, listed in rows:
        members = {*surface.members(getattr(anchorscope, name)), *own.get(name, ())}
        assert set(re.findall(r"`([a-z_]+)`", listed)) - members == set(), name


def test_url_keys():
    read = found_in(r'state\.(?:get|all|number)\("(\w+)"', "static/js/**/*.js")
    assert missing("queries.md", {*query_keys(), *read}) == []


def test_finding_codes():
    pattern = r'"([a-z]+(?:-[a-z]+)+)",\s+(?:"error"|"warning"|"info"|\')'
    codes = found_in(pattern, "app/**/*.py")
    assert len(codes - known_codes()) > 3  # those of predictions, which are listed by hand
    assert missing("findings.md", codes) == []


def test_the_queries_select_something():
    examples = re.findall(r"^\| `(\w+!?=.*?)` \|", (DOCS / "queries.md").read_text(), re.MULTILINE)
    data = anchorscope.open("demo")
    assert len(examples) > 4
    assert [query for query in examples if not len(data.where(query))] == []


@pytest.mark.usefixtures("workplace")
def test_the_python_examples_run(capsys, monkeypatch):
    """`conformance` runs the one that needs torch too."""
    monkeypatch.setattr(server, "DEFAULT_PORT", 0)
    variables = run_examples("training.md", without="DataLoader")
    assert "px after resizing" in capsys.readouterr().out
    assert variables["batch"].image.shape[:2] == (2, 3)
    assert anchorscope.recipe("mine.toml").matching.high == 0.6


def test_the_example_of_a_format_opens(tmp_path, monkeypatch):
    module = ModuleType("anchorscope.formats.example")
    module.__package__ = "anchorscope.formats"
    exec(blocks("architecture.md", "python")[0], vars(module))
    for user in (searching, registry):
        monkeypatch.setattr(user, "readers", lambda formats: [module])
    Image.new("RGB", (64, 48), "red").save(tmp_path / "a.png")
    (tmp_path / "boxes.csv").write_text("file,category,x1,y1,x2,y2\na.png,dog,4,5,34,25\n")

    data = anchorscope.open(tmp_path)
    assert data.where("category=dog").objects["bbox"].to_pylist() == [[4, 5, 30, 20]]
    assert data.image("a").shape == (48, 64, 3)
    assert anchorscope.audit(data)["id"].to_pylist() == ["a/0"]
    assert anchorscope.check(data)["code"].to_pylist() == []


@pytest.mark.usefixtures("short_search", "workplace")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands_in(page)], ids=lambda p: p.name
)
def test_the_commands_run(page):
    """Those that would serve, or reach another machine, are only parsed."""
    for words in commands_in(page):
        name, *given = words if words and words[0] in COMMANDS else ["serve", *words]
        if name == "serve" or "://" in " ".join(given):
            surface.command_group().commands[name].make_context(name, given)
        else:
            with pytest.raises(SystemExit, match="0"):
                main(["demo" if word == "path/to/data" else word for word in words])


def test_inspecting_and_cleaning_have_the_demos_figures():
    data = anchorscope.open("demo")
    total, small = len(data.objects), len(data.where("size=small").objects)
    counts = f"{total} objects in {len(data.categories)} categories, and {small / total:.1%}"
    assert counts in text_of("inspecting.md")
    assert f"with {len(data.where('category=Car').objects)} objects" in text_of("inspecting.md")
    assert f"find {len(anchorscope.check(data))} warnings" in text_of("cleaning.md")


def test_the_audit_has_the_demos_figures():
    text = text_of("anchors.md")
    small = anchorscope.open("demo-scenes").where("size=small", "mmdet-retinanet")
    audit = anchorscope.audit(small).to_pydict()
    verdicts, causes, total = Counter(audit["verdict"]), Counter(audit["cause"]), len(audit["id"])
    assert f"{verdicts['matched'] / total:.1%} of the {total} small" in text
    assert f"{verdicts['rescued'] / total:.1%} are `rescued`" in text
    assert f"Of the rescued objects, {causes['aspect-ratio']} have the wrong" in text
    assert verdicts["rescued"] == causes["aspect-ratio"] + causes["too-small"]
    assert f"{causes['too-small']} are too small" in text
    for cause, category in (("too-small", "bird"), ("aspect-ratio", "lamp post")):
        assert set(small.where(f"cause={cause}").objects["category"].to_pylist()) == {category}


@pytest.mark.exhaustive
def test_the_fit_has_the_demos_figures():
    fit = anchorscope.fit(anchorscope.open("demo-scenes"), "mmdet-retinanet")
    after, before = re.findall(r"[\d.]+%", fit.conclusion)[:2]
    assert f"matched objects from {before} to {after}" in text_of("anchors.md")
    assert "AnchorGenerator" in fit.snippet.text


def test_the_simulation_has_the_demos_figures(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["simulate", "demo-drone", "--options", "--json"])
    report, text = json.loads(capsys.readouterr().out), text_of("anchors.md")
    assert f"{report['training']['never-seen']} objects are never seen" in text
    assert f"{report['training']['seldom-matched']} more are lost" in text
    rows = {row["title"].partition(":")[0]: row for row in report["options"]["rows"]}
    for change in ("imgsz 1280", "Tiles of 640 px", "Less scaling"):
        more = rows[change]["training"]["never-seen"] - report["training"]["never-seen"]
        cost = f", but {more} more are never seen" if more > 0 else ""
        assert f"| {change} | {rows[change]['gained']}{cost} |" in text


@pytest.mark.usefixtures("workplace")
def test_the_comparison_has_the_demos_figures():
    data = anchorscope.open("demo", predictions={"baseline": "baseline.json", "new": "new.json"})
    change, text = anchorscope.compare_runs(data).map, text_of("predictions.md")
    assert f"an mAP of {change.after * 100:.1f}" in text
    assert f"from {change.before * 100:.1f} to {change.after * 100:.1f}" in text
    assert ("is beyond noise" in text) == change.beyond_noise


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, place in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if place:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert place in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_each_picture_is_shown_and_can_be_taken_again():
    shown = set(re.findall(r"images/(\w+)\.webp", " ".join(page.read_text() for page in PAGES)))
    assert shown == set(screenshots.SHOTS) == {file.stem for file in screenshots.IMAGES.iterdir()}


def test_the_paths_that_are_named_exist():
    text = text_of("architecture.md") + text_of("development.md")
    paths = set(re.findall(r"`(\w+(?:/\w+)+(?:\.\w+)?)`", text))
    assert len(paths) > 15
    bases = [ROOT, ROOT / "app", ROOT / "static" / "js"]
    assert [path for path in paths if not any((base / path).exists() for base in bases)] == []

"""The manual names everything that a user can type, and its examples run."""

import json
import re
import shlex
from collections import Counter
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import get_args

import pytest
from PIL import Image

import anchorscope
from anchorscope.anchors import recipe as parts
from anchorscope.anchors.why.proposals import Kind
from anchorscope.cli import COMMANDS, main
from anchorscope.core.fields import field_names
from anchorscope.core.query import query_keys
from anchorscope.formats import registry, searching
from anchorscope.formats.opening import open_demo
from anchorscope.storage.cache import cache_folder
from anchorscope.web import server
from anchorscope.web.application import create_app
from tests.examples import blocks, run_examples, write_demo_results
from tests.released import surface

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def missing(page, words):
    text = (ROOT / "docs" / page).read_text()
    assert len(words) > 3
    return [word for word in words if not re.search(rf"`{re.escape(word)}[`( ]", text)]


def found_in(pattern, files):
    return {word for file in ROOT.glob(files) for word in re.findall(pattern, file.read_text())}


def commands_in(page):
    """The words after `anchorscope`, for each such line of a page."""
    lines = re.findall(r"^anchorscope (.*)", page.read_text(), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture
def workplace(tmp_path, tmp_path_factory, monkeypatch):
    """A working folder with the files that the examples name. What they save stays in the test."""
    home = tmp_path_factory.mktemp("home")
    (home / "cache").symlink_to(cache_folder())  # so the demo is not drawn again
    monkeypatch.setenv("ANCHORSCOPE_HOME", str(home))
    monkeypatch.chdir(tmp_path)
    write_demo_results()
    (tmp_path / "later.json").write_text(
        json.dumps(json.loads(Path("results.json").read_text())[::2])
    )
    (tmp_path / "mine.toml").write_text(blocks("recipes.md", "toml")[0])
    for name, preset in {
        "output/config.yaml": "detectron2-retinanet",
        "work_dirs/atss_r50_fpn_1x_coco.py": "mmdet-atss",
    }.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(anchorscope.snippet(preset).text)
    return tmp_path


def test_options():
    options = {option for _, listed in surface.commands() for option in listed}
    assert missing("cli-and-http.md", options) == []


def test_routes(coco):
    paths = create_app([coco.open()]).openapi()["paths"]
    assert (
        missing("cli-and-http.md", [re.sub(r"^/api/datasets/\{name\}/", "/", p) for p in paths])
        == []
    )


def test_url_keys():
    read = found_in(r'state\.(?:get|all|number)\("(\w+)"', "static/js/**/*.js")
    assert (
        missing("browsing.md", {*query_keys(), *field_names(lambda each: each.sorts), *read}) == []
    )


def test_finding_codes():
    pattern = r'"([a-z]+(?:-[a-z]+)+)",\s+(?:"error"|"warning"|"info"|\')'
    codes = found_in(pattern, "app/**/*.py")
    assert len(codes) > 60
    assert missing("predictions.md", missing("findings.md", codes)) == []


def test_recipe_fields_and_presets():
    def below(kind):
        return [each for own in kind.__subclasses__() for each in (own, *below(own))]

    structs = [each for each in below(parts.Part) if each is not parts.Recipe]
    fields = [field for struct in structs for field in struct.__struct_fields__]
    words = [*fields, *get_args(parts.Step), *get_args(parts.Skip), *anchorscope.presets()]
    assert missing("recipes.md", words) == []


def test_verdicts_causes_and_fixes():
    assert missing("verdicts.md", [*anchorscope.Verdict, *anchorscope.Cause, *get_args(Kind)]) == []


def test_python_names():
    elsewhere = missing("python.md", anchorscope.__all__)
    assert missing("training.md", [*elsewhere, *anchorscope.masks.__all__]) == []
    for page, function in (
        ("python.md", anchorscope.launch),
        ("training.md", anchorscope.Dataset.batches),
        ("training.md", anchorscope.Dataset.detection_batches),
    ):
        assert missing(page, set(signature(function).parameters) - {"self"}) == []


@pytest.mark.usefixtures("short_search", "workplace")
def test_the_examples_run(capsys, monkeypatch):
    monkeypatch.setattr(server, "DEFAULT_PORT", 0)
    run_examples("python.md")
    assert "px after resizing" in capsys.readouterr().out
    assert anchorscope.recipe("mine.toml").matching.high == 0.6


def test_the_training_examples_run():
    """`conformance` runs the one that needs torch too."""
    assert run_examples("training.md", without="DataLoader")["batch"].image.shape[:2] == (2, 3)


def test_the_examples_of_exports_and_frameworks_run(workplace):
    with pytest.warns(UserWarning, match="Left out|cannot hold|no place"):
        run_examples("exports.md")
    assert {file.name for file in workplace.glob("people.*")} == {
        f"people.{ending}" for ending in ("zip", "parquet", "png")
    }
    assert run_examples("frameworks.md")["recipe"].preset == "mmdet-atss"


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
    scenes = str(open_demo()[1].source.root)
    for words in commands_in(page):
        name, *given = words if words[0] in COMMANDS else ["serve", *words]
        if name == "serve" or (name == "get" and given) or "://" in " ".join(given):
            surface.command_group().commands[name].make_context(name, given)
        else:
            with pytest.raises(SystemExit, match="0"):
                main([scenes if word == "path/to/coco" else word for word in words])


def test_the_walk_through_has_the_demos_figures():
    text = " ".join((ROOT / "docs" / "anchors.md").read_text().split())
    small = anchorscope.open(open_demo()[1].source.root).where("size=small", "mmdet-retinanet")
    audit = anchorscope.audit(small).to_pydict()
    verdicts, causes, total = Counter(audit["verdict"]), Counter(audit["cause"]), len(audit["id"])
    assert f"{verdicts['matched'] / total:.1%} of the {total} small" in text
    assert f"{verdicts['rescued'] / total:.1%} are `rescued`" in text
    assert f"Of the rescued objects, {causes['aspect-ratio']} have the wrong" in text
    assert verdicts["rescued"] == causes["aspect-ratio"] + causes["too-small"]
    assert f"{causes['too-small']} are too small" in text
    for cause, category in (("too-small", "bird"), ("aspect-ratio", "lamp post")):
        assert set(small.where(f"cause={cause}").objects["category"].to_pylist()) == {category}


def test_signatures_are_the_functions_own():
    checked = 0
    for page, module in (("python.md", anchorscope), ("training.md", anchorscope.masks)):
        rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / page).read_text(), re.MULTILINE)
        for name, listed in re.findall(r"`(\w+)\((.*?)\)`", " ".join(rows)):
            if name in module.__all__ and "fixes" not in listed:  # that one is a method
                own = signature(getattr(module, name)).parameters
                documented = eval(f"lambda {listed.replace(', ...', '')}: 0")
                for place, each in enumerate(signature(documented).parameters.values()):
                    real = list(own.values())[place]
                    assert (each.name, each.kind) == (real.name, real.kind), name
                    assert each.default in (each.empty, real.default), name
                checked += 1
    assert checked > 25


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, place in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if place:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert place in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_paths_that_are_named_exist():
    text = "".join((ROOT / "docs" / p).read_text() for p in ("architecture.md", "development.md"))
    paths = set(re.findall(r"`(\w+(?:/\w+)+(?:\.\w+)?)`", text))
    assert len(paths) > 15
    bases = [ROOT, ROOT / "app", ROOT / "static" / "js"]
    assert [path for path in paths if not any((base / path).exists() for base in bases)] == []

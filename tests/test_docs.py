"""The manual names everything that a user can type, and its examples run."""

import re
import shlex
from inspect import signature
from pathlib import Path
from typing import get_args

import pytest

import anchorscope
from anchorscope.anchors import recipe as parts
from anchorscope.anchors.why.proposals import Kind
from anchorscope.cli import COMMANDS, main
from anchorscope.dataset.filters import SORTS
from anchorscope.dataset.query import KEYS
from anchorscope.formats.opening import open_demo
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
    assert missing("browsing.md", {*KEYS, *SORTS, *read}) == []


def test_finding_codes():
    pattern = r'"([a-z]+(?:-[a-z]+)+)",\s+(?:"error"|"warning"|"info"|\')'
    codes = found_in(pattern, "app/**/*.py")
    assert len(codes) > 60
    assert missing("predictions.md", missing("findings.md", codes)) == []


def test_recipe_fields_and_presets():
    structs = [each for each in parts.Part.__subclasses__() if each is not parts.Recipe]
    fields = [field for struct in structs for field in struct.__struct_fields__]
    words = [*fields, *get_args(parts.Step), *get_args(parts.Skip), *anchorscope.presets()]
    assert missing("recipes.md", words) == []


def test_verdicts_causes_and_fixes():
    assert missing("anchors.md", [*anchorscope.Verdict, *anchorscope.Cause, *get_args(Kind)]) == []


def test_python_names():
    elsewhere = missing("python.md", anchorscope.__all__)
    assert missing("training.md", [*elsewhere, *anchorscope.masks.__all__]) == []
    for page, function in (
        ("python.md", anchorscope.launch),
        ("training.md", anchorscope.Dataset.batches),
        ("training.md", anchorscope.Dataset.detection_batches),
    ):
        assert missing(page, set(signature(function).parameters) - {"self"}) == []


@pytest.mark.usefixtures("short_search")
def test_the_examples_run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(server, "DEFAULT_PORT", 0)
    monkeypatch.chdir(tmp_path)
    write_demo_results()
    run_examples("python.md")
    assert "px after resizing" in capsys.readouterr().out

    (tmp_path / "mine.toml").write_text(blocks("recipes.md", "toml")[0])
    assert anchorscope.recipe(tmp_path / "mine.toml").matching.high == 0.6


def test_the_training_examples_run():
    """`conformance` runs the one that needs torch too."""
    assert run_examples("training.md", without="DataLoader")["batch"].image.shape[:2] == (2, 3)


@pytest.mark.usefixtures("short_search")
@pytest.mark.parametrize("page", ["../README.md", "audit.md", "findings.md", "predictions.md"])
def test_the_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    anchorscope.save_recipe(anchorscope.recipe(), "mine.toml")
    write_demo_results()
    text, scenes = (ROOT / "docs" / page).read_text(), open_demo()[0]
    text = text.replace("split=train", f"split={scenes.index.split_names[0]}")
    commands = re.findall(rf"^anchorscope ((?:{'|'.join(COMMANDS)}) .*)", text, re.MULTILINE)
    assert len(commands) > 1
    for line in commands:
        words = shlex.split(line.replace("category=dog&", ""))
        with pytest.raises(SystemExit, match="0"):
            main([str(scenes.source.root) if "path/to" in word else word for word in words])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []

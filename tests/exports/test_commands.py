"""The command and the Python that the Share menu gives are run, and must show the same view."""

import json
import shlex
from urllib.parse import parse_qsl

import pytest

import anchorscope
from anchorscope.cli import main
from anchorscope.exports.commands import commands_for
from tests.samples import GUESSES, WORKED, poles, write_boxes, write_results

ODD = "it's 50% a+b & $HOME"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(view, images=(*WORKED, [(ODD, [0, 0, 50, 50])])):
        data = anchorscope.open(write_boxes(tmp_path / "my data", images))
        commands = commands_for(data.workspace, parse_qsl(view) if isinstance(view, str) else view)
        with pytest.raises(SystemExit, match="0"):
            main([*shlex.split(commands.shell)[1:], "--json"])
        return json.loads(capsys.readouterr().out), eval(commands.python)

    return run


def test_a_filter_with_awkward_names(run):
    printed, data = run([("category", ODD), ("category", "wall"), ("at", "3")])
    assert (printed["categories"], len(data.objects)) == ({"wall": 1, ODD: 1}, 2)


def test_a_filter_about_two_recipes(run):
    printed, data = run(
        "change=gained&set=resize.short=512&versus=torchvision-faster-rcnn&category=wall,tile"
    )
    assert (printed["categories"], data.objects["id"].to_pylist()) == ({"wall": 1}, ["4"])


def test_an_object(run):
    printed, why = run("item=1&object=3&recipe=mmdet-faster-rcnn&set=matching.min_iou=0.1")
    assert printed["explanations"][0]["text"] == why.text
    assert "0.10" in why.text


def test_the_reports(run):
    printed, table = run("page=anchors&category=tile&recipe=yolov5")
    assert printed["verdicts"]["matched"] == table["verdict"].to_pylist().count("matched") == 1
    printed, compared = run("page=anchors&report=compare&versus_set=resize.short=512&category=wall")
    assert printed["comparison"]["lost"] == compared.lost == 1
    printed, swept = run("page=anchors&report=sweep&sweep=512,800&category=wall,tile")
    assert printed["sweep"]["varies"] == swept.varies == 2


@pytest.mark.usefixtures("short_search")
def test_a_fit(run):
    printed, fit = run("page=anchors&report=fit&fit=4&max_shapes=3", poles(12))
    assert (printed["seed"], printed["conclusion"]) == (4, fit.conclusion)


def test_a_blank_versus_is_none_as_it_is_for_the_routes(run):
    printed, data = run([("category", "wall"), ("versus", "")])
    assert (printed["objects"], len(data.objects)) == (1, 1)


def test_a_report_of_what_its_own_filter_lists(run):
    printed, compared = run(
        "page=anchors&report=compare&versus_set=resize.short=512&category=wall&change=lost"
    )
    assert printed["comparison"]["lost"] == compared.lost == 1
    printed, swept = run("page=anchors&report=sweep&sweep=512,800&category=wall,tile&varies=true")
    assert printed["sweep"]["varies"] == swept.varies == 2


@pytest.mark.parametrize("view", ["category=dog", "outcome=background", "page=findings", "item=1"])
def test_a_dataset_opened_by_one_file_is_named_by_that_file(coco, tmp_path, monkeypatch, view):
    monkeypatch.chdir(tmp_path)
    images = coco.images.rename(tmp_path / "photos")
    results = write_results(coco.root / "found.json", GUESSES)
    data = anchorscope.open(coco.file, images, predictions=results)
    commands = commands_for(data.workspace, parse_qsl(view))
    words = shlex.split(commands.shell)[1:]
    assert words[1:4] == ["pets/annotations/instances_val2017.json", "--images", "photos"]
    assert str(tmp_path) not in commands.shell + commands.python
    with pytest.raises(SystemExit, match="0"):
        main(words)
    assert eval(commands.python) is not None


def test_a_joined_table_is_in_the_command_and_is_never_replaced(coco, monkeypatch, capsys):
    (table := coco.root.parent / "weather.csv").write_text("file_name,sky\na.png,rain\nb.png,sun\n")
    data = coco.open(attributes=[table])
    view = parse_qsl("page=anchors&attr.sky=rain&group=attr.sky")
    commands = commands_for(data.workspace, view)
    monkeypatch.chdir(table.parent)
    with pytest.raises(SystemExit, match="0"):
        main(shlex.split(commands.shell)[1:])
    assert "rain" in capsys.readouterr().out
    assert eval(commands.python)["attr.sky"].to_pylist() == ["rain", "rain"]
    with pytest.raises(anchorscope.OutputError, match="attributes are read"):
        anchorscope.export(data, table)

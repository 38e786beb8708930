"""No value of any argument or option ends in a traceback, and a path may hold any bytes."""

import json
import socket
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anchorscope
from anchorscope.core.query import query_keys
from anchorscope.errors import AnchorscopeError
from tests.odd_values import KNOWN_ODD, odd_values, spellings
from tests.released.surface import command_group
from tests.samples import GUESSES, CocoFolder, write_results
from tests.web.conftest import serve  # noqa: F401

BYTE = "\udcff"
USUAL = {
    "serve": ["pets", "--no-browser"],
    "export": ["pets", "--out", "out.png"],
    "evaluate": ["pets", "--predictions", "results.json"],
    "explain": ["pets", "--no-fixes"],
    "recipe": ["yolov5"],
    "get": ["mnist"],
    "saved": [],
    "diff": ["pets", "pets"],
}
PARAMETERS = [
    (name, parameter.opts[0])
    for name, command in command_group().commands.items()
    for parameter in command.params
    if not getattr(parameter, "is_flag", False)
    and parameter.opts[0] not in ("--scheduler", "--mirror")  # each would wait for an answer
]


@pytest.fixture
def attempt(run, coco, tmp_path, monkeypatch, own_home, short_search):
    def refuse(*arguments, **options):
        raise OSError(1, "this test has no network")

    for name in ("getaddrinfo", "create_server"):
        monkeypatch.setattr(socket, name, refuse)
    monkeypatch.chdir(tmp_path)
    write_results(tmp_path / "results.json", GUESSES)

    def attempt(command, option, value):
        usual = USUAL.get(command, ["pets"])
        words = [*usual, f"{option}={value}"] if option[0] == "-" else [*usual[1:], "--", value]
        status, _, said = run(*([] if command == "serve" else [command]), *words)
        assert status in (0, 1) or (status == 2 and "error" in said.lower())

    return attempt


def typable(value):
    """An argument holds no null byte. A path with a slash or a dot could leave the folder."""
    return "\0" not in value and "/" not in value and value not in ("..", "~")


@settings(max_examples=200)
@given(parameter=st.sampled_from(PARAMETERS), value=odd_values.filter(typable))
def test_any_value_of_any_option(attempt, parameter, value):
    command, option = parameter
    for text in spellings(option.strip("-").replace("-", "_"), value):
        attempt(command, option, text)


@pytest.mark.parametrize(
    "value", [BYTE, "~nobody-here", str(2**63), pytest.param("9" * 300, id="long")]
)
def test_the_likeliest_faults_in_every_option(attempt, value):
    for command, option in PARAMETERS:
        if command != "fit" or option in ("--out", "--seed", "--max-shapes"):
            attempt(command, option, f"{value}.csv" if option == "--out" else value)


@pytest.mark.parametrize("name", ["9" * 300, "~nobody-here/x", "a\0b"], ids=["long", "~", "null"])
def test_an_odd_path_is_refused_by_every_python_call(coco, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    data = anchorscope.open(coco.root)
    for call in (
        lambda: anchorscope.open(name),
        lambda: anchorscope.open(coco.root, predictions=f"{name}.json"),
        lambda: anchorscope.open(coco.root, attributes=f"{name}.csv"),
        lambda: anchorscope.recipe(f"{name}.toml"),
        lambda: anchorscope.save_recipe("yolov5", f"{name}.toml"),
        lambda: anchorscope.export(data, f"{name}.csv"),
    ):
        with pytest.raises(AnchorscopeError):
            call()


def test_odd_values_of_every_key_of_the_query(attempt):
    for key in query_keys():
        for value in KNOWN_ODD[::3]:
            attempt("info", "--where", f"{key}={value}")


def test_text_that_is_not_utf8_is_refused_by_its_option(run, coco):
    status, _, said = run("info", coco.root, "--where", f"search={BYTE}")
    assert status == 2
    assert said.startswith("error: --where search=\ufffd: this is not UTF-8 text.")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_path_may_hold_any_bytes(run, tmp_path, monkeypatch, serve):  # noqa: F811
    monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / f"home{BYTE}"))
    monkeypatch.chdir(tmp_path)
    coco = CocoFolder(tmp_path / f"~pets{BYTE}")
    coco.file.rename(coco.file.with_name(f"instances{BYTE}.json"))
    (coco.images.rename(coco.root / f"photos{BYTE}") / "d.png").unlink()
    results = write_results(tmp_path / f"results{BYTE}.json", GUESSES)

    assert json.loads(run("info", coco.root.name, "--json")[1])["objects"] == 6
    status, printed, _ = run("check", coco.root)
    assert (status, "d.png is not in the folder photos\ufffd" in printed) == (1, True)
    assert run("evaluate", coco.root, "--predictions", results, "--json")[0] == 0
    for kind in ("csv", "parquet", "json", "zip", "png", "html"):
        out = tmp_path / f"out{BYTE}.{kind}"
        assert run("export", coco.root, "--predictions", results, "--out", out)[0] == 0
        assert out.stat().st_size

    client = serve(anchorscope.open(coco.root, predictions=results))
    routes = ["item?item=4", "findings?depth=images", "commands?page=predictions", "predictions"]
    for route in ["http://localhost/", "http://localhost/datasets", "saved.json", *routes]:
        assert client.get(route).status_code == 200, route

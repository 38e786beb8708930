import re
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.resources import files

from anchorscope.browse import assets
from anchorscope.web import templating


def test_every_route_is_described_and_each_path_is_in_one_router(serve, coco):
    names = [file.name.removesuffix(".py") for file in files("anchorscope.web.routes").iterdir()]
    homes = defaultdict(set)
    for name in (name for name in names if not name.startswith("_")):
        for route in import_module(f"anchorscope.web.routes.{name}").router.routes:
            homes[route.path].add(name)
    assert {path: own for path, own in homes.items() if len(own) > 1} == {}
    described = serve(coco.open()).get("http://localhost/api/openapi.json").json()["paths"]
    assert set(described) == {*homes, "/healthz"}
    assert all("description" in route for path in described.values() for route in path.values())


def test_the_first_request_may_be_for_any_router_or_for_none(serve, coco):
    assert serve(coco.open()).get("http://localhost/api/downloads").is_success
    assert serve(coco.open()).get("http://localhost/api/nothing").status_code == 404
    assert serve(coco.open()).put("stats").status_code == 405


def test_only_the_present_version_of_an_asset_may_be_kept_for_good(serve, coco):
    client = serve(coco.open())
    addresses = re.findall(
        r'"(/static/[\w-]+\.(?:js|css)\?v=\w+)"', client.get("http://localhost/d/pets").text
    )
    assert len(addresses) == 3
    for address in addresses:
        assert "immutable" in client.get(f"http://localhost{address}").headers["cache-control"]
        assert "no-cache" in client.get(f"http://localhost{address}0").headers["cache-control"]


def test_the_version_follows_the_files_and_no_style_is_left_out(tmp_path, monkeypatch):
    together = assets.styles()
    assert all(file.read_text("utf-8") in together for file in assets.STATIC.glob("css/*.css"))
    monkeypatch.setattr(assets, "STATIC", tmp_path)
    (tmp_path / "a.js").write_text("1")
    before = assets.assets_version()
    (tmp_path / "a.js").write_text("12")
    assert assets.assets_version() != before


def test_the_modules_use_only_what_their_script_can_hold():
    """A circle of imports would never finish loading, and `export let` would lose its changes."""
    files = assets.STATIC.glob("js/**/*.js")
    texts = {
        f"anchorscope/{file.relative_to(assets.STATIC / 'js').as_posix()}": file.read_text("utf-8")
        for file in files
    }
    imports = {
        name: re.findall(r'^(?:import .*|\}) from "(.*)";', text, re.M)
        for name, text in texts.items()
    }
    assert set(TopologicalSorter(imports).static_order()) == set(texts)
    assert re.findall(r"^(?:import|export)\b.*", assets.script(), re.M) == []


def test_a_module_becomes_a_function_that_returns_its_exports(tmp_path, monkeypatch):
    (tmp_path / "js").mkdir()
    (tmp_path / "loader.js").write_text("")
    (tmp_path / "js" / "main.js").write_text("")
    (tmp_path / "js" / "a.js").write_text(
        'import { b as c } from "anchorscope/b.js";\n'
        "export const { d: e, f } = c;\n"
        "export async function* g() {}\n"
    )
    monkeypatch.setattr(assets, "STATIC", tmp_path)
    assert (
        '"anchorscope/a.js": async () => {\n'
        'const { b: c } = await loadModule("anchorscope/b.js");\n'
        "const { d: e, f } = c;\n"
        "async function* g() {}\n"
        "return { e, f, g };\n}"
    ) in assets.script()


def test_the_first_script_has_what_main_imports_and_the_later_one_the_rest(tmp_path, monkeypatch):
    modules = {
        "main": 'import { a } from "anchorscope/a.js";\nawait import("anchorscope/c.js");\n',
        "a": 'import {\n  b,\n} from "anchorscope/b.js";\n',
        "b": "",
        "c": 'import { b } from "anchorscope/b.js";\nimport { d } from "anchorscope/d.js";\n',
        "d": "",
    }
    (tmp_path / "js").mkdir()
    (tmp_path / "loader.js").write_text("")
    for name, text in modules.items():
        (tmp_path / "js" / f"{name}.js").write_text(text)
    monkeypatch.setattr(assets, "STATIC", tmp_path)
    held = [re.findall(r'^"anchorscope/(\w+).js":', own, re.M) for own in assets.scripts()]
    assert held == [["main", "a", "b"], ["c", "d"]]


def test_a_reload_takes_up_changed_assets(serve, coco, monkeypatch):
    client, page = serve(coco.open()), "http://localhost/d/pets"
    reload = {"Cache-Control": "max-age=0"}
    before = f"styles.css?v={assets.assets_version()}"
    assert before in client.get(page, headers=reload).text
    with monkeypatch.context() as patch:
        patch.setattr(templating, "assets_version", lambda: "new")
        assert before in client.get(page).text
        assert "styles.css?v=new" in client.get(page, headers=reload).text
    assert before in client.get(page, headers=reload).text

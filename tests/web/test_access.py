import json
import re
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from fastapi import routing
from fastapi.testclient import TestClient

import anchorscope
from anchorscope.errors import AnchorscopeError
from anchorscope.formats.in_memory import open_arrays
from anchorscope.web.application import create_app
from anchorscope.web.proxy import OWN_FOLDERS, PublicUrl
from anchorscope.web.tokens import load_key, tokens_for
from tests.samples import CocoFolder

PUBLIC = "https://tools.example/team/scope"
HTML = {"accept": "text/html"}
RELOAD = "api/datasets/pets/reload"
# Where a request arrives: with no proxy, from one that keeps the prefix, and one that strips it.
WAYS = {
    "direct": ("shared", "http://gpu-box:8642/"),
    "kept": ("proxied", f"{PUBLIC}/"),
    "stripped": ("proxied", "http://127.0.0.1:8642/"),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return CocoFolder(tmp_path_factory.mktemp("access") / "pets").open()


@pytest.fixture(scope="module")
def shared_app(data):
    return create_app([data], host="0.0.0.0")


@pytest.fixture(scope="module")
def proxied_app(data):
    return create_app([data], public_url=PUBLIC)


@pytest.fixture(scope="module")
def tokens(data, shared_app, proxied_app):
    return tokens_for([data])


@pytest.fixture(params=WAYS)
def client(request):
    name, base = WAYS[request.param]
    with TestClient(request.getfixturevalue(f"{name}_app"), base, follow_redirects=False) as client:
        yield client


@pytest.fixture
def browser(proxied_app):
    return TestClient(proxied_app, f"{PUBLIC}/", headers=HTML)


@pytest.fixture
def token_file(own_home):
    own_home.mkdir()
    return own_home / "data" / "tokens.key"


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def routes(app):
    """Every method and address of the application, those that OpenAPI omits included."""
    app.openapi()  # includes every router
    app.openapi_schema = None  # older FastAPI would serve this copy, which lacks the prefix
    flattened = getattr(routing, "iter_route_contexts", iter)  # an older FastAPI keeps them flat
    return sorted(
        (method, re.sub(r"\{.*?\}", "1", route.path.replace("{name}", "pets"))[1:])
        for route in flattened(app.routes)
        for method in getattr(route, "methods", None) or ["GET"]
    )


def writes(app):
    found = [route for route in routes(app) if route[0] not in ("GET", "HEAD")]
    assert ("POST", RELOAD) in found
    return found


def access_in(response):
    return json.loads(re.search(r'id="page">(.*?)</script>', response.text)[1])["access"]


def test_every_route_but_health_needs_a_token(client):
    answers = {route: client.request(*route) for route in routes(client.app)}
    assert {("GET", "d/pets"), ("GET", "api/openapi.json"), ("POST", RELOAD)} < set(answers)
    assets = ("static/modules.js", "static/later-modules.js", "static/styles.css")
    for public in ("healthz", *assets):  # these hold no data
        assert answers.pop(("GET", public)).status_code == 200
        answers.pop(("HEAD", public), None)
    assert [route for route, answer in answers.items() if answer.status_code != 401] == []
    assert [route for route, answer in answers.items() if "pets" in answer.text] == []


@pytest.mark.usefixtures("own_home")  # the write token's writes are real
def test_the_read_only_token_is_refused_every_write(client, tokens):
    allowed = []
    for route in writes(client.app):
        response = client.request(*route, headers=bearer(tokens.read))
        if response.status_code != 403 or "read-only" not in response.json()["detail"]:
            allowed.append(route)
        assert client.request(*route, headers=bearer(tokens.write)).status_code not in (401, 403)
    assert allowed == [("POST", "api/recipe/import")]


@pytest.mark.usefixtures("own_home")
def test_the_review_token_is_refused_every_write_that_is_not_marked(data):
    app = create_app([data], host="0.0.0.0")
    app.post("/api/new")(lambda: "done")
    client = TestClient(app, headers=bearer(app.state.review_token))
    allowed = [route for route in writes(app) if client.request(*route).status_code != 403]
    assert ("POST", "api/new") in writes(app)
    assert [(method, path.removeprefix("api/datasets/pets/")) for method, path in allowed] == [
        ("DELETE", "flags"),
        ("DELETE", "flags/selection"),
        ("PATCH", "flags"),
        ("POST", "deletions/1/undo"),
        ("POST", "flags"),
        ("POST", "flags/replies"),
        ("POST", "flags/selection"),
        ("POST", "review/decisions"),
        ("POST", "review/turns"),
        ("POST", "review/withdraw"),
        ("POST", "api/recipe/import"),
    ]
    assert app.state.write_token not in client.get("d/pets").text


def test_the_read_only_token_reads(client, tokens):
    client.headers.update(bearer(tokens.read))
    assert len(client.get("api/datasets/pets/tiles").json()) == 4
    assert client.get("api/datasets/pets/image?item=1").status_code == 200
    recipe = client.get("api/recipe/toml").content
    assert client.post("api/recipe/import?file_name=a.toml", content=recipe).status_code == 200


def test_another_site_is_refused_every_write_even_with_the_write_token(client, tokens):
    client.headers.update(bearer(tokens.write))
    for route in writes(client.app):
        for foreign in ({"origin": "https://evil.example"}, {"sec-fetch-site": "same-site"}):
            response = client.request(*route, headers=foreign)
            assert (route, response.status_code) == (route, 403)
            assert "Another site" in response.json()["detail"]


def test_behind_a_proxy_only_the_public_origin_writes(proxied_app, tokens):
    client = TestClient(proxied_app, "http://127.0.0.1:8642/", headers=bearer(tokens.write))
    origins = ["https://tools.example", "http://tools.example", "http://127.0.0.1:8642"]
    statuses = [client.post(RELOAD, headers={"origin": each}).status_code for each in origins]
    assert statuses == [200, 403, 403]


def test_a_program_may_send_the_token_in_three_ways(client, tokens):
    for way in (
        {"params": {"token": tokens.write}},
        {"headers": bearer(tokens.write)},
        {"headers": {"authorization": f"token {tokens.write}"}},
    ):
        assert client.get("api/datasets", **way).json() == ["pets"]
        response = client.post(RELOAD, **way)
        assert (response.status_code, response.headers.get("set-cookie")) == (200, None)


def test_a_wrong_token_is_told_from_none(shared_app, tokens):
    client = TestClient(shared_app)
    assert "Authorization: Bearer" in client.get("api/datasets").json()["detail"]
    for wrong in ("", tokens.write[:-1], f"{tokens.read}0", "%C3%A9", "%FF%00"):
        response = client.get(f"d/pets?token={wrong}")
        assert (response.status_code, response.headers.get("set-cookie")) == (401, None)
        assert "not valid" in response.json()["detail"]


def test_a_strangers_page_names_no_dataset_and_has_its_styles(browser):
    response = browser.get("d/other")
    assert (response.status_code, "pets" in response.text) == (401, False)
    assert "Open the link that anchorscope printed" in response.text
    sheet = re.search(r'stylesheet" href="(.*?)"', response.text)[1]
    assert browser.get(f"https://tools.example{sheet}").status_code == 200
    assert browser.get("static/%2E%2E/api/datasets").status_code == 404


def test_a_link_trades_its_token_for_a_cookie_and_keeps_the_view(browser, tokens):
    response = browser.get(f"d/pets?set=a%3D1&token={tokens.read}&set=b,c+d&e=")
    assert response.url == f"{PUBLIC}/d/pets?set=a%3D1&set=b,c+d&e="
    assert access_in(response) == {
        "can_write": False,
        "share_token": tokens.read,
        "share_origin": None,
        "can_review": False,
        "default_name": None,
    }
    attributes = set(response.history[0].headers["set-cookie"].split("; "))
    assert {"HttpOnly", "SameSite=lax", "Secure", "Path=/team/scope"} < attributes
    assert browser.post(RELOAD).status_code == 403


def test_a_link_raises_a_browser_and_never_lowers_it(browser, tokens):
    browser.get(f"?token={tokens.read}")
    for token in (tokens.write, tokens.read, "replaced"):
        response = browser.get(f"?token={token}")
        assert response.url == f"{PUBLIC}/d/pets"
        access = access_in(response)
        assert (access["can_write"], access["share_token"]) == (True, tokens.read)
        assert tokens.write not in response.text
    assert browser.post(RELOAD).status_code == 200


def test_signing_in_never_leads_to_another_host(shared_app, tokens):
    client = TestClient(shared_app, follow_redirects=False)
    for path, kept in {"//a.example": "/a.example", "/%5Ca.example": "/%5Ca.example"}.items():
        assert client.get(f"http://box{path}?token={tokens.read}").headers["location"] == kept


def test_two_servers_on_one_host_keep_their_own_cookies(shared_app, data, token_file):
    first = TestClient(shared_app, "http://box.example:8001")
    second = TestClient(create_app([data], host="0.0.0.0"), "http://box.example:8002")
    first.get(f"?token={first.app.state.write_token}")
    second.cookies = first.cookies
    second.get(f"?token={second.app.state.share_token}")
    first.cookies = second.cookies
    assert [each.post(RELOAD).status_code for each in (first, second)] == [200, 403]


def test_a_private_server_puts_no_token_into_its_pages_or_links(data):
    response = TestClient(create_app([data]), "http://localhost").get("/")
    assert (access_in(response)["can_write"], access_in(response)["share_token"]) == (True, None)
    assert tokens_for([data]).write not in response.text


def test_only_a_loopback_server_may_be_framed_by_a_notebook(data, browser, tokens):
    def framers(response):
        return response.headers["content-security-policy"].partition("frame-ancestors ")[2].split()

    local = TestClient(create_app([data]), "http://localhost")
    assert {urlsplit(each).hostname for each in framers(local.get("/"))[1:-2]} == {
        "localhost",
        "127.0.0.1",
    }
    assert framers(browser.get(f"?token={tokens.read}")) == ["'self'"]
    assert framers(browser.get("api/datasets")) == ["'none'"]


@pytest.mark.parametrize("base", [PUBLIC, "http://127.0.0.1:8642"], ids=["kept", "stripped"])
def test_every_address_given_out_has_the_prefix(proxied_app, tokens, base):
    client = TestClient(proxied_app, headers=bearer(tokens.read), follow_redirects=False)
    assert client.get(f"{base}?item=2").headers["location"] == "/team/scope/d/pets?item=2"
    assert client.get(f"{base}/d/pets/").headers["location"] == f"{PUBLIC}/d/pets"
    assert client.get(f"{base}/static/js/main.js").status_code == 200

    page = client.get(f"{base}/d/pets").text
    assert 'src="/team/scope/static/modules.js?v=' in page
    assert set(re.findall(r'(?:href|src)="(/[^/"]*)', page)) == {"/team"}
    schema = client.get(f"{base}/api/openapi.json").json()
    assert schema["servers"] == [{"url": "/team/scope"}]
    assert schema["paths"]["/api/datasets"]["get"]["security"] == [{"HTTPBearer": []}]


def test_no_prefix_can_be_mistaken_for_a_route(shared_app):
    assert {path.split("/")[0] for _, path in routes(shared_app)} <= {"", *OWN_FOLDERS}


@pytest.mark.parametrize(
    ("given", "spelt"),
    [
        ("HTTPS://Tools.Example:443/A/b/", "https://tools.example/A/b/"),
        ("http://[::1]:8000", "http://[::1]:8000/"),
        ("https://bücher.example/data", "https://xn--bcher-kva.example/data/"),
    ],
)
def test_a_public_url_is_spelt_as_a_browser_would(given, spelt):
    assert str(PublicUrl.parse(given)) == spelt


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("/scope", "must start with http"),
        ("ftp://host/scope", "must start with http"),
        ("https://host:port", "host or port"),
        ("https://host/?token=1", "a query"),
        ("https://host/a;b", "letters, digits"),
        ("https://host/a/..", "letters, digits"),
        ("https://host/api/scope", "cannot start with /api"),
    ],
)
def test_a_bad_public_url_is_refused(given, cause):
    with pytest.raises(AnchorscopeError, match=cause):
        PublicUrl.parse(given)


def test_a_token_opens_only_a_server_of_the_same_datasets(tmp_path):
    first, second = (CocoFolder(tmp_path / parent / "pets") for parent in "ab")
    link = tmp_path / "current"
    link.symlink_to(first.root)
    a, b, linked = (own.workspace for own in (first.open(), second.open(), anchorscope.open(link)))
    assert tokens_for([linked]) == tokens_for([replace(a, name="other")]) == tokens_for([a])
    assert tokens_for([a, b]) == tokens_for([b, a])

    link.unlink()
    link.symlink_to(second.root)
    arrays = [open_arrays(np.full((2, 4, 4), n), None, None, None) for n in (1, 2)]
    with_images = anchorscope.open(first.root, images=second.images)
    servers = [[a], [anchorscope.open(link)], [a, b], [with_images], arrays[:1], arrays[1:]]
    clients = [TestClient(create_app(datasets, host="0.0.0.0")) for datasets in servers]
    for own in clients:
        for token in (own.app.state.write_token, own.app.state.share_token):
            opened = [
                each for each in clients if each.get(f"api/datasets?token={token}").is_success
            ]
            assert opened == [own]


def test_the_tokens_that_once_opened_every_server_open_none(data, token_file):
    token_file.parent.mkdir()
    old = {"write": "a" * 48, "read": "b" * 48}
    token_file.with_name("tokens.json").write_text(json.dumps(old))
    client = TestClient(create_app([data], host="0.0.0.0"))
    assert [client.get(f"?token={token}").status_code for token in old.values()] == [401, 401]


def test_tokens_are_kept_privately_until_they_are_replaced(data, token_file):
    first = tokens_for([data])
    assert token_file.stat().st_mode & 0o777 == 0o600
    token_file.chmod(0o644)
    assert tokens_for([data]) == first
    assert token_file.stat().st_mode & 0o777 == 0o600
    load_key(renew=True)
    second = tokens_for([data])
    assert len({first.write, first.read, second.write, second.read}) == 4
    assert tokens_for([data]) == second


@pytest.mark.parametrize("content", ["", "short"])
def test_a_damaged_key_is_refused_with_its_remedy(token_file, content):
    token_file.parent.mkdir()
    token_file.write_text(content)
    with pytest.raises(AnchorscopeError, match=r"tokens\.key.*--new-tokens"):
        load_key()
    assert load_key(renew=True) == load_key()


def test_only_a_private_server_starts_without_a_data_folder(data, token_file):
    token_file.parent.touch()
    with pytest.raises(AnchorscopeError, match="Set ANCHORSCOPE_HOME"):
        create_app([data], host="0.0.0.0")
    client = TestClient(create_app([data]), "http://localhost", client=("127.0.0.1", 50000))
    tried = ("", client.app.state.write_token)
    assert [client.get(f"api/datasets?token={each}").status_code for each in tried] == [401, 200]

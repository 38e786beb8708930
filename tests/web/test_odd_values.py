"""No value of any parameter makes a route fail. It is taken, or refused with a message."""

from urllib.parse import quote, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchorscope.core.query import query_keys
from anchorscope.web.application import create_app
from tests.odd_values import DIGITS, odd_values, spellings
from tests.samples import GUESSES, write_results

ROUTES = {
    f"{method.upper()} {path}": {each["name"] for each in route.get("parameters", [])}
    for path, methods in create_app([]).openapi()["paths"].items()
    for method, route in methods.items()
    if not path.startswith("/api/downloads/")  # these would reach for the network
}
# These take the page's whole URL, and declare only a part of it.
URL_KEYS = {
    *query_keys(),
    "recipe",
    "set",
    "versus",
    "versus_set",
    "sweep",
    "item",
    "fit",
    "max_shapes",
}
COMMANDS = "GET /api/datasets/{name}/commands"
ROUTES[COMMANDS] |= URL_KEYS
ROUTES["GET /d/{name}"] = {"name", "version", "predictions", "token"}
USUAL = {
    "name": "pets",
    "item": "1",
    "object": "11",
    "number": "0",
    "kind": "csv",
    "view_id": "x",
    "deletion": "x",
    "label": "x",
    "file_name": "x.toml",
    "tiles": '[{"item": "1"}]',
    "versus": "torchvision-retinanet",
    "sweep": "640,800",
}


@pytest.fixture
def ask(coco, serve, tmp_path, own_home, short_search):
    client = serve(coco.open(predictions=write_results(tmp_path / "results.json", GUESSES)))

    def ask(route, **odd):
        method, path = route.split()
        values = {key: value for key, value in USUAL.items() if key in ROUTES[route]} | odd
        for key in [key for key in values if f"{{{key}}}" in path]:
            part = quote(values.pop(key), safe="", errors="surrogateescape")
            path = path.replace(f"{{{key}}}", part)
        query = urlencode(values, errors="surrogateescape")
        body = None if method == "GET" else {"label": "x", "name": "x", "view": query}
        reply = client.request(method, f"http://localhost{path}?{query}", json=body)
        assert reply.status_code < 400 or (reply.status_code < 500 and reply.json()["detail"])
        return reply

    return ask


PARAMETERS = [(route, name) for route, names in ROUTES.items() for name in sorted(names)]


@settings(max_examples=400)
@given(parameter=st.sampled_from(PARAMETERS), value=odd_values)
def test_any_value_of_any_parameter(ask, parameter, value):
    route, name = parameter
    for text in spellings(name, value):
        ask(route, **{name: text})


def test_a_number_too_long_to_convert_in_every_parameter(ask):
    assert ask("GET /api/datasets/{name}/item").status_code == 200
    for route, name in PARAMETERS:
        if route == COMMANDS:
            ask(route, page="anchors", report="fit", **{name: DIGITS})
        elif name not in query_keys() or route.endswith("/tiles"):
            ask(route, **{name: DIGITS})

"""A dataset's routes as the page uses them, and its contents as plain values."""

import json
import warnings

import anchorscope
from anchorscope.web.application import create_app
from tests.saved.saving import Page


def source(path, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is read without its")
        return anchorscope.open(path, **options)


def edited(path, **options):
    return anchorscope.open(path, edited=True, **options)


class Editor(Page):
    def __init__(self, path, **options):
        data = source(path, **options)
        super().__init__(None, data.name, create_app([data]))

    def get(self, path, **params):
        return self.call("GET", path, **params)

    def edit(self, action, where=None, **body):
        body |= {} if where is None else {"filter": True}
        return self.call("POST", "edits", {"action": action, **body}, **(where or {}))

    def refusal(self, action, where=None, **body):
        reply = self.client.post("edits", params=where, json={"action": action, **body})
        assert reply.status_code in (400, 404)
        return reply.json()["detail"]

    def undo(self, edit):
        return self.call("POST", "edits/undo", id=edit["id"])

    def redo(self, edit):
        return self.call("POST", "edits/redo", id=edit["id"])

    def labels(self, **query):
        """Each object's category, by its ID."""
        keys = {key: query[key] for key in query.keys() & {"original"}}
        names = [each["name"] for each in self.get(self.about, **keys)["categories"]]
        tiles = self.get("tiles", mode="objects", count=1000, **query)
        return {tile["object"]: names[tile["category"]] for tile in tiles}

    @property
    def about(self):
        return str(self.client.base_url).rstrip("/")

    @property
    def entries(self):
        return self.get("edits")["edits"][::-1]


def record(data, object_id):
    index = data.index
    return json.loads(index.record(index.objects["record"][index.object_row(object_id)].as_py()))


def contents(data):
    tables = data.items, data.objects, data.categories, data.findings
    return [table.to_pylist() for table in tables]

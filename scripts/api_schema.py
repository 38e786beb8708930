"""Print the JSON Schema of all that the server sends, from which `npm run types` makes types."""

import json
from typing import Any

from anchorscope.browse.page import Setup
from anchorscope.checks.report import Checked
from anchorscope.exports.offline.page import Contents, Offline
from anchorscope.web.application import create_app
from anchorscope.web.pages import PageEdits, Permissions

# These are embedded in a page, so no route returns them.
Embedded = Setup | Permissions | PageEdits | Checked | Contents | Offline


def tighten(node: dict[str, Any]) -> dict[str, Any]:
    """Rewrite one object of the schema for json-schema-to-typescript."""
    if isinstance(node.get("title"), str):  # it would name a type after every field
        del node["title"]
    if "prefixItems" in node:  # it knows only the older spelling of a tuple
        node["items"] = node.pop("prefixItems")
    if "$ref" in node:  # it would copy a type whose reference has other keys
        return {"$ref": node["$ref"].replace("components/schemas", "$defs")}
    if node.get("type") == "object" and "properties" in node:  # defaults are sent too
        node["required"] = list(node["properties"])
    return node


if __name__ == "__main__":
    app = create_app([])
    app.add_api_route("/embedded", lambda: None, response_model=Embedded)
    schemas = json.loads(json.dumps(app.openapi()["components"]["schemas"]), object_hook=tighten)
    every = [{"$ref": f"#/$defs/{name}"} for name in schemas]
    print(json.dumps({"title": "AnyReply", "anyOf": every, "$defs": schemas}))

"""Datasets that are easy to take for each other, and their saved work as the page sees it."""

import json

import numpy as np
from fastapi.testclient import TestClient
from PIL import Image

import anchorscope
from anchorscope.web.application import create_app

IMAGES = 6


def write_split(folder, seed, with_images=True):
    """Every split has the same IDs, file names and sizes. Pixels and boxes follow the seed.

    Image k is `00000k.png`, and has object k.
    """
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    document = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "thing"}]}
    for k in range(1, IMAGES + 1):
        name = f"{k:06}.png"
        pixels = random.integers(0, 256, (64, 64, 3), np.uint8)
        if with_images:
            Image.fromarray(pixels).save(folder / name)
        box = [*random.integers(0, 48, 2).tolist(), *random.integers(6, 16, 2).tolist()]
        document["images"].append({"id": k, "file_name": name, "width": 64, "height": 64})
        document["annotations"].append({"id": k, "image_id": k, "category_id": 1, "bbox": box})
    (folder / "_annotations.coco.json").write_text(json.dumps(document))
    return folder


def edit(folder, change):
    """Save as an editor does, as a new file."""
    file = folder / "_annotations.coco.json"
    change(document := json.loads(file.read_text()))
    (draft := folder / "draft").write_text(json.dumps(document))
    draft.replace(file)


class Page:
    """One dataset's routes, on a server of its own unless one is given."""

    def __init__(self, path, name=None, app=None):
        if app is None:
            data = anchorscope.open(path, name=name)
            app, name = create_app([data]), data.name
        base = f"http://localhost/api/datasets/{name}/"
        self.client = TestClient(app, base_url=base, follow_redirects=False)

    def call(self, method, path, body=None, **params):
        reply = self.client.request(method, path, params=params or None, json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def flag(self, note, label="check", **subject):
        return self.call("POST", "flags", {"label": label, "note": note}, **subject)

    def save_view(self, name, view=""):
        return self.call("POST", "views", {"name": name, "view": view})["id"]

    def do_work(self, mark):
        """Save a view, and flag image 1 and object 2."""
        self.flag(f"{mark} image", item=1)
        self.flag(f"{mark} object", item=2, object=2)
        return self.save_view(f"{mark} view")

    @property
    def saved(self):
        return self.call("GET", "saved")

    @property
    def offers(self):
        """The counts of views and flags in each offer."""
        return [(offer["views"], offer["flags"]) for offer in self.call("GET", "saved/offers")]

    def accept_offer(self):
        [offer] = self.call("GET", "saved/offers")
        self.call("POST", "saved/offers", id=offer["id"])
        assert self.offers == []

    @property
    def notes(self):
        """The notes of the attached flags, by image and object."""
        return {
            (flag["item"], flag["object"]): flag["note"]
            for tile in self.call("GET", "tiles", flag="*")
            for flag in self.call("GET", "flags", item=tile["item"])
        }

    @property
    def work(self):
        """The views' names, the attached notes, and the orphans' notes."""
        saved = self.saved
        views = sorted(view["name"] for view in saved["views"])
        return views, self.notes, [flag["note"] for flag in saved["orphans"]]


def work_of(mark):
    """What `do_work` leaves."""
    return [f"{mark} view"], {("1", None): f"{mark} image", ("2", "2"): f"{mark} object"}, []


NO_WORK = ([], {}, [])


def serve(*paths):
    """Return a server of several datasets, and a page for each in the same order."""
    app = create_app([anchorscope.open(path) for path in paths])
    return app, [Page(None, name, app) for name in app.state.catalogue.names]

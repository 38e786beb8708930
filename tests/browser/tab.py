"""One browser tab, with the few actions that the tests repeat."""

import base64
import io
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import numpy as np
from PIL import Image, ImageColor
from playwright.sync_api import Error

from scripts.driving import settle


class Tab:
    def __init__(self, page, downloads=None):
        self.page, self._downloads = page, downloads
        self.errors, self._held = [], []
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("console", lambda said: said.type == "error" and self.errors.append(said.text))
        if page.context.browser.browser_type.name == "firefox":
            page.on("response", self._note_failure)

    def _note_failure(self, response):
        """Chromium puts this on the console, and Firefox does not."""
        if response.status >= 400:
            self.errors.append(f"{response.url} has a status of {response.status}")

    def go(self, url):
        self.page.goto(url)
        return self.settle()

    @contextmanager
    def loading(self):
        """Wait for the new document that the block leads to.

        `expect_navigation` would also end at the old one's delayed rewriting of its address.
        """
        with self.page.expect_event("load"):
            yield
        self.settle()

    def hold(self, pattern):
        """Return a list of the routes of matching requests, which wait for the test's answer."""
        routes = []
        self._held.append(routes)
        self.page.route(pattern, lambda route: routes.append(route))
        return routes

    def wait_until(self, find):
        """Return what `find` gives, once that is anything. Meanwhile the page's events arrive."""
        for _ in range(1500):
            if found := find():
                return found
            self.page.wait_for_timeout(20)
        raise AssertionError("It did not happen within 30 seconds.")

    def close(self):
        """An unanswered route leaves a task behind, which fails the later test that collects it."""
        self.page.context.close()
        for route in chain(*self._held):
            with suppress(Error):  # it was answered
                route.fallback()

    def settle(self):
        settle(self.page)
        return self

    def button(self, name, exact=True):
        return self.page.get_by_role("button", name=name, exact=exact)

    def click(self, name, exact=True):
        self.button(name, exact).click()
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def download(self, act, folder):
        """Put the file that `act` has the browser save into a folder, and return its path."""
        if not self._downloads:
            with self.page.expect_download() as download:
                act()
            download.value.save_as(file := Path(folder, download.value.suggested_filename))
            return file
        # Playwright is not told when Firefox saves a blob.
        earlier = set(self._downloads.iterdir())
        act()

        def saved():
            new = list(set(self._downloads.iterdir()) - earlier)
            return len(new) == 1 and new[0].suffix != ".part" and new[0].stat().st_size and new[0]

        file = self.wait_until(saved)
        return file.replace(Path(folder, file.name))

    def allow_refusal(self):
        """A refused request is on the console, whatever the page does about it."""
        self.settle()
        self.errors[:] = [error for error in self.errors if "status of 4" not in error]

    @property
    def url(self):
        """Adjustments reach the address bar by a timer, which a longer one in the page follows."""
        return self.page.evaluate("new Promise(done => setTimeout(() => done(location.href), 200))")

    @property
    def api(self):
        """The address of the dataset's routes."""
        return self.page.url.partition("?")[0].replace("/d/", "/api/datasets/")

    @property
    def view(self):
        return {key: ",".join(values) for key, values in parse_qs(urlsplit(self.url).query).items()}

    def pixels(self, selector):
        """A canvas's own pixels, as (H, W, 3)."""
        address = self.page.locator(selector).evaluate("canvas => canvas.toDataURL()")
        image = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
        return np.array(image.convert("RGB"))

    def row(self, first=0):
        return self.pixels(f".grid canvas[data-first='{first}']")

    def colour(self, category):
        listed = self.page.evaluate("JSON.parse(page.textContent).dataset.categories")
        return ImageColor.getrgb(
            next(each["colour"] for each in listed if each["name"] == category)
        )

    def image(self, width, height, zoom=1):
        """The part of the stage that a centred image covers."""
        stage = self.pixels(".stage")
        top, left = (
            (stage.shape[0] - height * zoom + 1) // 2,
            (stage.shape[1] - width * zoom + 1) // 2,
        )
        return stage[top : top + height * zoom, left : left + width * zoom]

    def on_stage(self, x, y):
        """Where a point of the image is on the page. The URL must hold zoom, x and y."""
        box, view = self.page.locator(".stage").bounding_box(), self.view
        return (
            box["x"] + box["width"] / 2 + (x - float(view["x"])) * float(view["zoom"]),
            box["y"] + box["height"] / 2 + (y - float(view["y"])) * float(view["zoom"]),
        )

    def point(self, x, y):
        self.page.mouse.move(*self.on_stage(x, y))
        self.settle()

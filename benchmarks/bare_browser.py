"""A Chromium that is only told what to evaluate.

Playwright has the browser keep a copy of every response, which would pass for the page's memory.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from playwright.sync_api import sync_playwright

from scripts.provision import find_browser

_FLAGS = (
    *("--headless", "--remote-debugging-pipe", "--window-size=1440,900", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
)


class BarePage:
    def __init__(self, commands: IO[bytes], replies: IO[bytes], url: str) -> None:
        self._commands, self._replies, self._session = commands, replies, dict[str, str]()
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        self._call("Page.navigate", url=url)

    def evaluate(self, expression: str) -> Any:
        asked = {"expression": expression, "awaitPromise": True, "returnByValue": True}
        answer = self._call("Runtime.evaluate", **asked)
        if "exceptionDetails" in answer:
            raise RuntimeError(answer["exceptionDetails"])
        return answer["result"].get("value")

    def _call(self, method: str, **params: object) -> Any:
        command = {"id": 1, "method": method, "params": params, **self._session}
        self._commands.write(json.dumps(command).encode() + b"\0")
        self._commands.flush()
        while "id" not in (reply := self._next_message()):
            pass
        return reply["result"]

    def _next_message(self) -> Any:
        text = b""
        while (byte := self._replies.read(1)) not in (b"\0", b""):
            text += byte
        return json.loads(text)


@contextmanager
def bare_page(url: str) -> Iterator[BarePage]:
    with sync_playwright() as playwright:
        program = find_browser() or playwright.chromium.executable_path
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [*_FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # Chromium reads commands from descriptor 3, and replies on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
            assert browser.stdin
            assert browser.stdout
            try:
                yield BarePage(browser.stdin, browser.stdout, url)
            finally:
                browser.terminate()

"""What a user waits for right after installing, over the same once the kernel is compiled.

An empty `NUMBA_CACHE_DIR` stands for a fresh install. The answers must be the same either way.

    python -m benchmarks.compiling DATASET
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser

from scripts.driving import chromium, settle

from .serving import launched
from .targets import at_most

NO_DELAY_WITHIN, NO_WAIT_WITHIN = 1.15, 1.5
ROUNDS = 3

Job = Callable[[dict[str, str]], tuple[float, str]]  # from an environment to seconds and an answer


def page(
    browser: Browser, path: str, query: str, shown: str, environment: dict[str, str]
) -> tuple[float, str]:
    """Time a launch until its page is fully drawn. The answer is the text of what is `shown`."""
    with browser.new_page() as tab:
        start = time.perf_counter()
        with launched(path, **environment) as server:
            tab.goto(f"{server.url}?{query}")
            tab.wait_for_selector(shown, timeout=300_000)
            settle(tab)
            return time.perf_counter() - start, tab.locator(shown).first.inner_text()


def command(arguments: str, environment: dict[str, str]) -> tuple[float, str]:
    """Time a command until it has ended and its output is closed. Then end any compiler of its."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "anchorscope", *arguments.split()],
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment,
        text=True,
        start_new_session=True,
    ) as process:
        output = process.communicate()[0]
    seconds = time.perf_counter() - start
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
    if process.returncode:
        raise RuntimeError(f"This failed: anchorscope {arguments}")
    return seconds, output


def main(path: str) -> bool:
    with tempfile.TemporaryDirectory() as home, chromium() as browser:
        kernel, visit = Path(home, "kernel"), partial(page, browser)
        compiled = {"ANCHORSCOPE_HOME": home, "NUMBA_CACHE_DIR": str(kernel)}
        audit = "page=anchors", ".figures:has(.coverage)"
        training = "page=anchors&report=training", ".figures:has(.advice)"
        jobs: dict[str, Job] = {
            "The first page": partial(visit, path, "", ".browse canvas"),
            "The demo's audit page": partial(visit, "demo", *audit),
            "demo-drone's Training page": partial(visit, "demo-drone", *training),
            "audit demo": partial(command, "audit demo --json"),
            "simulate demo-drone": partial(command, "simulate demo-drone --options --json"),
        }

        def written() -> list[int]:
            return [file.stat().st_mtime_ns for file in sorted(kernel.rglob("*.nbc"))]

        seconds, _ = visit(path, *audit, compiled)
        print(f"An audit too large for the dense path waits for the kernel: {seconds:.0f} s")
        first, holds = written(), []
        for name, job in jobs.items():
            job(compiled)  # which writes the index
            runs = [
                (job(compiled | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=home)}), job(compiled))
                for _ in range(ROUNDS)
            ]
            fresh, later = (median(run[side][0] for run in runs) for side in (0, 1))
            same = len({answer for run in runs for _, answer in run}) == 1
            print(f"{name}: {fresh:.2f} s at first, {later:.2f} s later; the same answer: {same}")
            target = NO_DELAY_WITHIN if name == "The first page" else NO_WAIT_WITHIN
            holds += [same, at_most("  At first over later", fresh / later, target)]
        compiled_once = len(first) == 1 and written() == first
        print(f"Compiled only once: {compiled_once}")
    return compiled_once and all(holds)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))

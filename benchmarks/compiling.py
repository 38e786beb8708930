"""From launch to the first page fully drawn, with the kernel yet to compile and already compiled.

It also times the first audit of each launch. `NUMBA_CACHE_DIR` stands for a fresh install.

    python -m benchmarks.compiling DATASET
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from scripts.driving import chromium, settle

from .serving import launched

NO_DELAY_WITHIN = 1.15
ROUNDS = 5


def main(path: str) -> bool:
    runs: dict[str, list[tuple[float, float]]] = {"yet to compile": [], "compiled": []}
    compiled_once = True
    with tempfile.TemporaryDirectory() as home, chromium() as browser:
        kernel = Path(home, "kernel")

        def launch() -> tuple[float, float]:
            with browser.new_page() as page:
                start = time.perf_counter()
                with launched(path, ANCHORSCOPE_HOME=home, NUMBA_CACHE_DIR=str(kernel)) as server:
                    page.goto(server.url)
                    settle(page)
                    drawn = time.perf_counter()
                    page.goto(f"{server.url}?page=anchors")
                    page.wait_for_selector(".coverage", timeout=300_000)
                    return drawn - start, time.perf_counter() - drawn

        def written() -> list[int]:
            return [file.stat().st_mtime_ns for file in sorted(kernel.rglob("*.nbc"))]

        launch()  # which writes the index
        for _ in range(ROUNDS):
            for folder in (kernel, Path(home, "cache", "compiled")):
                shutil.rmtree(folder)
            runs["yet to compile"].append(launch())
            first = written()
            runs["compiled"].append(launch())
            compiled_once &= len(first) == 1 and written() == first

    medians = [list(map(median, zip(*own, strict=True))) for own in runs.values()]
    for name, (page_seconds, audit_seconds) in zip(runs, medians, strict=True):
        print(f"{name:15} first page {page_seconds:.2f} s, first audit {audit_seconds:.1f} s later")
    ratio = medians[0][0] / medians[1][0]
    print(f"the first page takes {ratio:.2f} times as long; compiled only once: {compiled_once}")
    return compiled_once and ratio <= NO_DELAY_WITHIN


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))

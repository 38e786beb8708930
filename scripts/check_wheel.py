"""Build the wheel, check that it lacks no file, and run the explorer from it in another folder.

`tests/test_install.py` does the slow part with these functions: real installs, and their size.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen
from zipfile import ZipFile

ROOT = Path(__file__).parents[1]
MAX_BYTES = 650 * 10**6  # of a fresh environment with the default install
_FOLDERS = {"app": "", "static": "static", "templates": "templates"}  # with their places inside
_DATASET = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 64, "height": 48}],
    "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [4, 4, 30, 20]}],
    "categories": [{"id": 1, "name": "dog"}],
}


def build(scratch: Path) -> Path:
    """From a copy, since setuptools would pack whatever an earlier build left in the checkout."""
    source = scratch / "source"
    generated = shutil.ignore_patterns("__pycache__", "*.d.ts")
    for folder in _FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=generated)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", str(scratch)]
    subprocess.run([*command, str(source)], check=True)
    [wheel] = scratch.glob("*.whl")
    with ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    for folder, place in _FOLDERS.items():
        for path in filter(Path.is_file, (source / folder).rglob("*")):
            name = Path("anchorscope", place, path.relative_to(source / folder)).as_posix()
            if name not in packed:
                sys.exit(f"The wheel lacks {name}. See [tool.setuptools] in pyproject.toml.")
    return wheel


def new_environment(folder: Path) -> Path:
    """Make a virtual environment, and return the folder of its programs."""
    venv.create(folder, symlinks=True, with_pip=True)
    return folder / "bin"


def disk_usage(folder: Path) -> int:
    """Return the bytes that `du` counts."""
    return 1024 * int(subprocess.check_output(["du", "-sk", folder]).split()[0])


@contextmanager
def serving(command: list[str | Path], folder: Path) -> Iterator[str]:
    """Start the explorer in a folder, fetch its page and all that it links to, and give its URL."""
    with subprocess.Popen(
        [*command, "--no-browser", "--port", "0"],
        cwd=folder,
        env=os.environ | {"ANCHORSCOPE_HOME": str(folder / "home")},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            assert server.stdout
            [url] = re.findall(r"http\S+", server.stdout.readline())
            with urlopen(url) as page:
                for address in re.findall(r'(?:src|href)="(/[^"&]*)"', page.read().decode()):
                    urlopen(urljoin(url, address)).close()
            yield url
        finally:
            server.terminate()


def explore(wheel: Path, scratch: Path) -> None:
    """`python -m` looks in its folder first, so the wheel's files hide any editable install."""
    ZipFile(wheel).extractall(site := scratch / "site")
    (annotations := scratch / "instances.json").write_text(json.dumps(_DATASET))
    with serving([sys.executable, "-m", "anchorscope", annotations, "--name", "one"], site) as url:
        why = json.load(urlopen(f"{url}api/datasets/one/explanation?item=1&object=1"))
    print(f"{wheel.name} serves the explorer; its one object is {why['verdict']}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        explore(build(Path(name)), Path(name))

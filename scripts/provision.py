"""Install what the checks need and the machine lacks: `provision.py node`, `browser` or `firefox`.

As root on Debian the system's packages are used. Anyone else gets a copy from the tool's makers.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path


def find_browser() -> str | None:
    """The Chromium to test with; None leaves the choice to Playwright's own download."""
    names = (_preferred_browser(), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def find_firefox() -> str | None:
    names = (os.environ.get("FIREFOX", "firefox-esr"), "firefox")
    return next(filter(None, map(shutil.which, names)), None)


def _preferred_browser() -> str:
    # The shell has no browser window to draw, and runs the tests in about half the time.
    return os.environ.get("CHROMIUM", "chromium-headless-shell")


def _apt_install(*packages: str) -> bool:
    # Ubuntu also has apt, but its Chromium package is only a pointer to a snap.
    if sys.platform != "linux" or os.geteuid() or "ID=debian" not in _os_release():
        return False
    quiet = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    subprocess.run(["apt-get", "update", "-qq"], check=False)
    install = ["apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages]
    return subprocess.run(install, env=quiet, check=False).returncode == 0


def _os_release() -> list[str]:
    file = Path("/etc/os-release")
    return file.read_text().splitlines() if file.exists() else []


def _python(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", *arguments], check=True)


def provide_browser() -> None:
    if not shutil.which(_preferred_browser()):
        _apt_install("chromium-headless-shell", "fonts-liberation")
    if not find_browser():
        as_root = sys.platform == "linux" and not os.geteuid()
        _python("playwright", "install", *["--with-deps"] * as_root, "chromium")


def provide_firefox() -> None:
    if not find_firefox() and not _apt_install("firefox-esr", "fonts-liberation"):
        sys.exit("These tests need Firefox. Install it, or set FIREFOX to its program's path.")


def provide_node() -> None:
    found = shutil.which("npm") or shutil.which("npm", path=Path(sys.executable).parent)
    if not found and not _apt_install("nodejs", "npm"):
        _python("nodeenv", "--python-virtualenv", "--node=lts")


if __name__ == "__main__":
    {"browser": provide_browser, "firefox": provide_firefox, "node": provide_node}[sys.argv[1]]()

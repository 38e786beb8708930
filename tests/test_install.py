"""Real installs into fresh environments, outside the checkout."""

import json
import os
import shutil
import signal
import subprocess
import threading
import tomllib
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distributions
from urllib.request import urlopen

import numpy as np
import pytest
from packaging.requirements import Requirement

from anchorscope.errors import EXTRAS
from scripts import check_wheel
from tests.samples import write_mnist

PROJECT = tomllib.loads((check_wheel.ROOT / "pyproject.toml").read_text())["project"]

# What each extra is for, and what that prints. Without its extra, no job reaches the network.
JOBS = {
    "codecs": ("print(anchorscope.open('deep').image('1')[0, 0].tolist())", "[255, 128, 0]"),
    "remote": ("print(len(anchorscope.open(os.environ['DATASET_URL']).objects))", "4"),
    "models": (
        "print(anchorscope.audit(anchorscope.open('scene', model='best.onnx'))['positives'][0])",
        "2",
    ),
    "embeddings": (
        "print(anchorscope.project(anchorscope.open('digits', embeddings='dino')).shape)",
        "(6, 2)",
    ),
    "cluster": (
        """
address = "tcp://127.0.0.1:1"
if importlib.util.find_spec("distributed"):
    from distributed import LocalCluster
    cluster = LocalCluster(1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    address = cluster.scheduler_address
findings = anchorscope.check(anchorscope.open("cut"), scheduler=address)
print("corrupt-image" in findings["code"].to_pylist())
""",
        "True",
    ),
}


def packages_of(extra):
    for own in map(Requirement, PROJECT["optional-dependencies"][extra]):
        yield from packages_of(*own.extras) if own.name == "anchorscope" else [own.name]


def test_messages_name_the_packages_of_each_extra():
    extras = PROJECT["optional-dependencies"].keys() - {"test", "dev"}
    assert {own: " ".join(packages_of(own)) for own in extras} == EXTRAS
    assert extras == JOBS.keys()


@pytest.fixture
def programs(tmp_path):
    """The programs of a fresh environment, which is too large to be left lying."""
    yield check_wheel.new_environment(tmp_path / "venv")
    shutil.rmtree(tmp_path / "venv")


def output_of(command, **options):
    """A first audit leaves the compiler running. End it, since it writes into the environment."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True, **options
    ) as job:
        try:
            output = job.communicate()[0]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
    assert job.returncode == 0
    return output.strip()


@pytest.fixture
def do_job(tmp_path, programs):
    """Do an extra's job there. Return what it prints, or else its error's message."""
    import imagecodecs

    from tests.models.graphs import tiny_dinov2, write_scene, yolo

    [annotations] = write_scene(tmp_path / "scene").rglob("*.json")
    (write_scene(tmp_path / "cut") / "1.jpg").write_bytes(b"\xff\xd8\xff")
    write_mnist(tmp_path / "digits")
    yolo(tmp_path / "best.onnx")
    tiny_dinov2(tmp_path / "dino")
    (tmp_path / "deep").mkdir()
    deep = np.full((8, 8, 3), (4095, 2048, 0), np.uint16)
    (tmp_path / "deep/1.jp2").write_bytes(imagecodecs.jpeg2k_encode(deep, 0, codecformat="jp2"))
    files = partial(SimpleHTTPRequestHandler, directory=annotations.parent)

    def do_job(extra):
        code = f"""
import importlib.util, os, anchorscope
try:
    exec({JOBS[extra][0]!r})
except anchorscope.AnchorscopeError as error:
    print(error)
"""
        url = f"http://127.0.0.1:{server.server_port}/{annotations.name}"
        environment = os.environ | {"DATASET_URL": url}
        return output_of([programs / "python", "-c", code], cwd=tmp_path, env=environment)

    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever).start()
        yield do_job
        server.shutdown()


def assert_the_demo_runs(programs, folder):
    with check_wheel.serving([programs / "anchorscope"], folder) as url:
        asked = f"{url}api/datasets/demo-scenes/selection?verdict=matched"
        with urlopen(asked) as answer:
            assert json.load(answer)["objects"] > 100


@pytest.mark.exhaustive
def test_the_wheel_is_small_runs_the_demo_and_says_how_to_get_each_extra(
    tmp_path, programs, do_job
):
    subprocess.run([programs / "pip", "install", "-q", check_wheel.build(tmp_path)], check=True)
    size = check_wheel.disk_usage(programs.parent)
    print(f"The default install takes {size / 1e6:.0f} MB.")
    assert size < check_wheel.MAX_BYTES
    [site] = programs.parent.glob("lib/*/site-packages")
    names = {own.name for own in distributions(path=[str(site)])}
    assert names & {"anchorscope", "torch"} == {"anchorscope"}
    assert_the_demo_runs(programs, tmp_path)

    for extra, (_, expected) in JOBS.items():
        problem, _, command = do_job(extra).partition(". Install it with: ")
        assert problem.endswith(f"needs the {extra} extra")
        pip, *arguments = command.split()
        subprocess.run([programs / pip, *arguments, "-q", "--no-compile"], check=True)
        assert do_job(extra) == expected


@pytest.mark.exhaustive
@pytest.mark.parametrize("extra", JOBS)
def test_each_extra_alone_from_a_git_url(tmp_path, programs, do_job, extra):
    """It installs the last commit, and so finds a file that was never added."""
    url = check_wheel.ROOT.as_uri().replace("file://", "git+file://localhost")  # for pip 23
    wanted = f"anchorscope[{extra}] @ {url}"
    subprocess.run([programs / "pip", "install", "-q", "--no-compile", wanted], check=True)
    assert do_job(extra) == JOBS[extra][1]
    if extra == "codecs":  # once is enough
        assert_the_demo_runs(programs, tmp_path)

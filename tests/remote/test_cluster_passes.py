"""Models and embeddings on worker processes, against the same on this machine."""

import os
from dataclasses import replace
from itertools import count
from multiprocessing import forkserver
from pathlib import Path

import numpy as np
import pytest

import anchorscope
from anchorscope.checks import image_pass, workers
from anchorscope.models import passes
from anchorscope.models.joining import models_of
from anchorscope.models.onnx_files import OnnxFile
from anchorscope.similarity import embeddings
from anchorscope.storage.files import LocalFile
from tests.checks.test_images import scene
from tests.models.graphs import SCENE, tiny_dinov2, write_scene, yolo
from tests.models.test_classifiers import by_colour
from tests.remote.odd_files import Deadly, OnlyHere
from tests.remote.test_cluster import local_cluster
from tests.samples import write_mnist

pytestmark = [pytest.mark.exhaustive, pytest.mark.filterwarnings("ignore::UserWarning")]


def leave_the_clients_folder(folder):
    """On a worker, which from then on cannot open a model's file either."""
    os.chdir(folder)
    OnnxFile._read = None


@pytest.fixture(scope="module")
def address(tmp_path_factory, s3):
    """Later clusters fork from the same process, so it must start with the settings of `s3`."""
    from distributed import Client, WorkerPlugin

    class Elsewhere(WorkerPlugin):
        folder = tmp_path_factory.mktemp("worker")

        def setup(self, worker):
            leave_the_clients_folder(self.folder)

    forkserver.set_forkserver_preload(["distributed", "s3fs", __name__])
    with pytest.MonkeyPatch.context() as patch, local_cluster(2) as running:
        patch.setattr(workers, "CONNECT_SECONDS", 60)
        with Client(running, set_as_default=False) as client:
            client.register_plugin(Elsewhere())
        yield running.scheduler_address


@pytest.fixture
def afresh(tmp_path, monkeypatch):
    """Open a dataset by a relative path, with an empty cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(passes, "_IMAGES_IN_TASK", 2)
    monkeypatch.setattr(embeddings, "_FILES_AT_ONCE", 2)
    write_scene(Path("scene"), [SCENE[: 1 + k % 4] for k in range(11)])
    for number in range(1, 12):
        scene(number).resize((64, 64)).save(f"scene/{number}.jpg")
    Path("scene/3.jpg").write_bytes(b"\xff\xd8\xff")
    Path("scene/6.jpg").unlink()
    yolo(Path("best.onnx"))
    homes = count()

    def opened(path="scene", **options):
        monkeypatch.setenv("ANCHORSCOPE_HOME", str(tmp_path / f"home{next(homes)}"))
        return anchorscope.open(path, **options)

    return opened


@pytest.fixture
def sent(monkeypatch):
    """The rows that are given to the cluster from now on."""
    rows, real = [], workers.Cluster.map

    def note(self, work, chunks, item):
        rows.extend(row for chunk in chunks for row in chunk)
        return real(self, work, chunks, item)

    monkeypatch.setattr(workers.Cluster, "map", note)
    return rows


def predictions_of(data, progress=lambda *_: None):
    run = models_of(data.workspace)[0].predictions(data.workspace, progress)
    found = run.covered, run.items, run.scores, run.boxes_xywh
    return [own.tolist() for own in found], run.findings


class StoppedError(Exception):
    pass


def stop_halfway(step, done):
    if done > 0.4 and not step.startswith("finding"):
        raise StoppedError


def test_a_detector(address, afresh, sent, run):
    here = afresh(model="best.onnx")
    expected = predictions_of(here), anchorscope.audit(here)
    assert len(set(expected[0][0][2])) > 9  # its scores go by each image's brightness

    there = afresh(model="best.onnx", scheduler=address)
    with pytest.raises(StoppedError):
        predictions_of(there, stop_halfway)
    assert len(sent) == 10
    assert (predictions_of(there), anchorscope.audit(there)) == expected
    assert 10 < len(sent) <= 17  # it went on from where it had stopped

    sent.clear()
    command = "evaluate", "scene", "--model", "best.onnx", "--json"
    assert run(*command, "--scheduler", address) == run(*command)
    assert sent == [2]  # only the damaged image is not cached


@pytest.mark.parametrize("packed", [False, True])
def test_a_classifier(address, afresh, sent, packed):
    if packed:
        write_mnist(Path("classes"))
    for number in range(0 if packed else 11):
        (folder := Path("classes", "abc"[number % 3])).mkdir(parents=True, exist_ok=True)
        scene(number).save(folder / f"{number}.png")
    by_colour(Path("colours.onnx"), ("N", 3, 512, 512), (0, 0.1, 0), task="classify")

    def function(images):
        return images.mean(axis=(1, 2))[:, :3]

    for model in ("colours.onnx", function):
        here = afresh("classes", model=model).workspace.run
        there = afresh("classes", model=model, scheduler=address).workspace.run
        np.testing.assert_array_equal(there.label_probabilities, here.label_probabilities)
        assert len(sent) == len(here.label_probabilities) >= len(set(here.label_probabilities)) > 1
        sent.clear()
    afresh("classes", model="colours.onnx", scheduler=address)
    sent.clear()
    anchorscope.open("classes", model="colours.onnx", scheduler=address)
    assert sent == []


@pytest.mark.parametrize(
    ("path", "level", "model"),
    [("scene", "image", None), ("scene", "object", "dino"), ("digits", "image", "dino")],
)
def test_embeddings(address, afresh, sent, path, level, model):
    write_mnist(Path("digits"), count=30)
    tiny_dinov2(Path("dino"))
    here = embeddings.embeddings(afresh(path, embeddings=model).workspace, level)
    workspace = afresh(path, embeddings=model, scheduler=address).workspace
    with pytest.raises(StoppedError):
        embeddings.embeddings(workspace, level, stop_halfway)
    there = embeddings.embeddings(workspace, level)
    np.testing.assert_allclose(there.vectors, here.vectors, atol=1e-5)
    assert there.known.tolist() == here.known.tolist()
    assert len(workspace.index.items) <= len(sent) < 1.6 * len(workspace.index.items)


def test_what_goes_wrong_on_a_worker(address, afresh, monkeypatch):
    def with_file(kind):
        def images(*arguments):
            found = image_pass.stored_images(*arguments)
            own = found[0].content
            return found | {0: replace(found[0], content=kind(own.path, own.changes))}

        monkeypatch.setattr(passes, "stored_images", images)
        return predictions_of(afresh(model="best.onnx", scheduler=address))

    with pytest.raises(anchorscope.RemoteError, match=r"a worker cannot see .*1\.jpg"):
        with_file(lambda *own: OnlyHere(*own, os.getpid()))
    with pytest.raises(anchorscope.RemoteError, match=r"1\.jpg .*another size there"):
        with_file(lambda path, _: LocalFile(path, (1, 1, 1)))

    lock = passes._turn
    with pytest.raises(anchorscope.RemoteError, match="the model cannot be sent"):
        predictions_of(afresh(model=lambda images: lock, scheduler=address))
    with pytest.raises(anchorscope.RemoteError, match=r"the cluster failed .*ZeroDivisionError"):
        predictions_of(afresh(model=lambda images: 1 / 0, scheduler=address))

    (covered, *_), [finding] = with_file(Deadly)
    assert (sum(covered), "1.jpg ended every worker" in finding.message) == (8, True)

    monkeypatch.setattr(workers, "_MOST_LOST_PER_THREAD", 0)
    with pytest.raises(anchorscope.RemoteError, match="every task ends its worker"):
        predictions_of(afresh(model=lambda images: os._exit(1), scheduler=address))

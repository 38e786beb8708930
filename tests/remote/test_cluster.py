"""The pass over the pixels on worker processes, against the same pass on threads."""

import os
import socket
import sys
from contextlib import contextmanager
from dataclasses import replace
from multiprocessing import forkserver

import numpy as np
import pytest
from PIL import ImageOps

import anchorscope
from anchorscope.checks import fingerprints, scan, workers
from anchorscope.progress import no_progress
from anchorscope.storage.files import LocalFile
from tests.checks.test_images import scene, write_splits
from tests.remote.odd_files import Deadly, OnlyHere


@contextmanager
def local_cluster(count):
    """A dead worker's tasks fail at once, so that few need to die."""
    import dask
    from distributed import LocalCluster

    settings = {"scheduler.allowed-failures": 0, "worker.multiprocessing-method": "forkserver"}
    with (
        dask.config.set({f"distributed.{name}": value for name, value in settings.items()}),
        LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            silence_logs=100,
        ) as running,
    ):
        yield running


@pytest.fixture
def pets(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "_CHUNK_FILES", 3)
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 60)
    train = {f"{k}.jpg": scene(k) for k in range(10)}
    val = {"leak.jpg": scene(1), "mirrored.jpg": ImageOps.mirror(scene(2)), "cut.jpg": scene(20)}
    data = write_splits(tmp_path / "pets", train=train, val=val | {"gone.jpg": scene(21)})
    (tmp_path / "pets/val/cut.jpg").write_bytes(b"\xff\xd8\xff")
    (tmp_path / "pets/val/gone.jpg").unlink()
    return data


def test_workers_see_what_threads_see(bucket, pets, tmp_path, monkeypatch, run, serve, subtests):
    """One cluster serves all the cases, since starting it takes longer than they do."""
    # Imported once for all workers, since each that is killed starts again.
    forkserver.set_forkserver_preload(["distributed", "s3fs", "pytest", scan.__name__])
    forkserver.ensure_running()
    homes = (tmp_path / f"home{number}" for number in range(20))

    def look(scheduler, progress=no_progress, **kinds):
        """With an empty cache. `kinds` turns the named files into others."""

        def files(*arguments, files=scan._files):
            for row, file in files(*arguments):
                yield (
                    row,
                    kinds.get(file.name, lambda *own: LocalFile(*own))(file.path, file.changes),
                )

        with monkeypatch.context() as patch:
            patch.setenv("ANCHORSCOPE_HOME", str(next(homes)))
            patch.setattr(scan, "_files", files)
            return scan.scan_images(replace(pets.workspace, scheduler=scheduler), progress)

    def assert_as_expected(seen):
        np.testing.assert_array_equal(seen.fingerprints, expected.fingerprints)
        assert (seen.missing, seen.corrupt) == (expected.missing, expected.corrupt)

    expected, tile = look(None), serve(pets).get("thumbnail?item=train-4.jpg&size=288").content
    assert ([*expected.corrupt], [*expected.missing]) == ([12], [13])
    with local_cluster(2) as running:
        address = running.scheduler_address
        with subtests.test("files on a shared disk"):
            assert_as_expected(look(address))

        with subtests.test("files in a bucket, which this process does not read"):
            url = bucket.upload(pets.source.root)
            with monkeypatch.context() as patch:
                patch.setattr(scan, "miniature", None)
                remote = run("check", url, "--scheduler", address, "--json")
            assert remote == run("check", pets.source.root, "--json")
            client = serve(anchorscope.open(url))
            assert client.get("thumbnail?item=train-4.jpg&size=288").content == tile
            assert len(bucket.asked("GET", "jpg")) == 13

        with subtests.test("a worker cannot see a file"):
            here = {"4.jpg": lambda *own: OnlyHere(*own, os.getpid())}
            with pytest.raises(anchorscope.RemoteError, match=r"a worker cannot see .*4\.jpg"):
                look(address, **here)

        with subtests.test("a worker lacks the package"), monkeypatch.context() as patch:
            patch.setitem(sys.modules, "only_here", fingerprints)
            with (
                pytest.raises(anchorscope.RemoteError, match=r"worker tcp.* lacks.*pip install"),
                workers.cluster_at(address, "only_here:VERSION", no_progress),
            ):
                pass

        with subtests.test("stopping"), monkeypatch.context() as patch:
            patch.setattr(scan, "_CHUNK_FILES", 1)
            patch.setenv("ANCHORSCOPE_HOME", str(next(homes)))
            data = replace(anchorscope.open(url).workspace, scheduler=address)
            bucket.forget()
            with pytest.raises(InterruptedError):
                scan.scan_images(data, stop_when_looking)
            assert len(bucket.asked("GET", "jpg")) <= 4  # two tasks for each thread

        with subtests.test("a worker is killed midway, and one image kills all that open it"):
            (fuse := tmp_path / "fuse").touch()
            seen = look(address, **{"4.jpg": lambda *own: Deadly(*own, fuse), "9.jpg": Deadly})
            assert not fuse.exists()
            assert seen.corrupt.pop(9).startswith("9.jpg ended every worker")
            seen.fingerprints[9] = expected.fingerprints[9]
            assert_as_expected(seen)


def stop_when_looking(step, done):
    if step == "looking at images":
        raise InterruptedError


def test_a_cluster_that_cannot_work_is_refused(coco, run, monkeypatch):
    monkeypatch.setattr(workers, "FIRST_WORKER_SECONDS", 0)
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 60)
    with local_cluster(0) as running:
        status, _, said = run("check", coco.root, "--scheduler", running.scheduler_address)
    assert (status, "has no workers" in said) == (2, True)

    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        status, _, said = run(coco.root, "--no-browser", "--scheduler", address)
        assert (status, f"{address}: no Dask scheduler answers" in said) == (2, True)
        assert "no Dask scheduler" in run("check", coco.root, "--scheduler", "tpc://127.0.0.1")[2]
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(anchorscope.RemoteError, match="pip install distributed"):
            anchorscope.check(coco.open(), scheduler=address)

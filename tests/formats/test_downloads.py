import pickle
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

import anchorscope
from anchorscope.errors import DatasetError
from anchorscope.formats.downloads import transfer
from anchorscope.formats.downloads.getting import get_dataset
from anchorscope.formats.downloads.known import KNOWN, find
from anchorscope.formats.downloads.store import download_folder_of, folder_of, is_downloaded
from tests.mirror import hosting
from tests.samples import write_mnist

ARCHIVE = "cifar-10-binary.tar.gz"
FIRST, SECOND = (f"/{host}/cifar10/{ARCHIVE}" for host in ("first", "second"))


@pytest.fixture
def host(tmp_path):
    with hosting(tmp_path) as host:
        yield host


def listing(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"]
    return sorted(path.relative_to(folder).as_posix() for path in files)


def refusal(name="cifar10", **options):
    """The message of a download that fails, and leaves nothing that opens."""
    with pytest.raises(DatasetError) as raised:
        get_dataset(name, **options)
    assert not folder_of(KNOWN[name]).exists()
    with pytest.raises(DatasetError, match=f"anchorscope get {name}"):
        anchorscope.open(name)
    return str(raised.value)


def cut_at(stop, **options):
    return lambda handler: handler.send_file(stop, **options)


def test_the_built_in_list_has_its_form():
    names = ["mnist", "fashion-mnist", "kmnist", "cifar10", "cifar100", "coco-val", "coco-train"]
    assert list(KNOWN) == names
    by_place = {}
    for download in KNOWN.values():
        assert find(download.title) is download
        assert all([download.about, download.makers, download.terms, download.hosts])
        assert all(re.fullmatch(r"https?://[\w.-]+/([\w.~-]+/)*", url) for url in download.hosts)
        for file in download.files:
            assert re.fullmatch("[0-9a-f]{64}", file.sha256)
            assert bool(file.unpacked) == file.name.endswith((".zip", ".tar.gz"))
            assert by_place.setdefault((download.family, file.name), file.sha256) == file.sha256
    assert len(set(by_place.values())) == len(by_place) == 17


def test_the_built_in_checksums_fit_the_real_mnist(shared, tmp_path):
    for file in KNOWN["mnist"].files[2:]:
        transfer.fetch(file, [], shared / "mnist" / file.name, lambda *_: None)
        with pytest.raises(DatasetError, match="not the official file"):
            transfer.fetch(KNOWN["kmnist"].files[3], [], shared / "mnist" / file.name, print)


def test_a_download_has_the_official_files_opens_by_name_and_is_fetched_once(host):
    told = []
    folder = get_dataset("MNIST", progress=lambda step, done: told.append(done))
    assert {f"/first/mnist/{name}": (folder / name).read_bytes() for name in listing(folder)} == {
        path: content for path, content in host.files.items() if path.startswith("/first/mnist/")
    }
    assert told == sorted(told)
    assert told[0] == 0 < told[-1] <= 1
    data = anchorscope.open("mnist")
    assert (data.name, len(data)) == ("mnist", 15)
    assert (get_dataset("mnist"), len(host.asked)) == (folder, 4)
    assert listing(download_folder_of(KNOWN["mnist"])) == []


def test_a_path_wins_over_a_name_and_nothing_is_fetched_unasked(host, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    with pytest.raises(DatasetError, match=r"not downloaded.*anchorscope get cifar10"):
        anchorscope.open("CIFAR-10")
    with pytest.raises(DatasetError, match=r"no such file or folder\. Did you mean mnist\?"):
        anchorscope.open("mnsit")
    assert host.asked == []
    get_dataset("mnist")
    with pytest.raises(DatasetError, match="no such file"):
        anchorscope.open("./mnist")
    write_mnist(tmp_path / "work" / "mnist", count=2)
    assert len(anchorscope.open("mnist")) == 2


def test_cocos_splits_take_their_own_annotations_from_one_archive(host):
    for split, kept in (("val", ["annotations_trainval2017.zip"]), ("train", [])):
        assert listing(get_dataset(f"coco-{split}")) == [
            f"annotations/instances_{split}2017.json",
            *(f"{split}2017/{name}.png" for name in "abcd"),
        ]
        assert listing(download_folder_of(KNOWN["coco-val"])) == kept
        assert anchorscope.open(f"coco_{split}").image(1).shape == (160, 200, 3)
    assert sum("annotations" in path for path, _ in host.asked) == 1


@pytest.mark.parametrize("fault", ["missing", "checksum", "size", "page", "garbage"])
def test_the_next_host_is_tried_after_a_fault(host, fault):
    right = host.files[FIRST]
    host.scripts[FIRST] = [
        {
            "missing": lambda h: h.send_error(404),
            "checksum": lambda h: h.answer(200, {}, right[::-1]),
            "size": lambda h: h.answer(200, {"Content-Length": 3}, b"abc"),
            "page": lambda h: h.answer(200, {"Content-Type": "text/html"}, b"Sign in"),
            "garbage": lambda h: h.wfile.write(b"no HTTP\r\n"),
        }[fault]
    ]
    get_dataset("cifar10")
    assert host.asked == [(FIRST, None), (SECOND, None)]
    data = anchorscope.open("cifar10")
    assert (data.name, len(data)) == ("cifar10", 5)


def test_a_failure_names_each_address_and_where_to_put_the_file(host):
    right = host.files.pop(FIRST)
    host.files[SECOND] = right[::-1]
    message, inbox = refusal(), download_folder_of(KNOWN["cifar10"])
    assert f"{host.url}{FIRST}: it answers 404" in message
    assert f"{host.url}{SECOND}: its checksum" in message
    assert f"put it in {inbox} " in message
    assert listing(inbox) == []

    (inbox / ARCHIVE).write_bytes(right[::-1])
    assert "not the official file" in refusal()
    assert (inbox / ARCHIVE).read_bytes() == right[::-1]
    (inbox / ARCHIVE).write_bytes(right)
    assert listing(get_dataset("cifar10"))[0] == "cifar-10-batches-bin/data_batch_1.bin"
    assert len(host.asked) == 2


def test_a_broken_download_goes_on_where_it_was_even_through_a_redirect(host):
    host.scripts[FIRST] = [cut_at(50), cut_at(120), lambda h: h.send_error(503)]
    host.scripts[SECOND] = [lambda h: h.answer(200, {"Content-Type": "text/html"}, b"Sign in")]
    assert "resumes after the 120 bytes" in refusal()
    host.scripts[FIRST] = [lambda h: h.answer(302, {"Location": SECOND})]
    get_dataset("cifar10")
    assert [wanted for _, wanted in host.asked] == [None, "bytes=50-", *["bytes=120-"] * 4]


@pytest.mark.parametrize("answer", [cut_at(None, ranges=False), lambda h: h.send_error(416)])
def test_a_host_without_ranges_starts_again(host, answer):
    host.scripts[FIRST] = [cut_at(50), answer]
    get_dataset("cifar10")
    assert {path for path, _ in host.asked} == {FIRST}


def test_wrong_bytes_from_one_host_are_not_held_against_the_next(host):
    host.scripts[FIRST] = [lambda h: h.answer(200, {}, b"x" * 50), lambda h: h.send_error(404)]
    get_dataset("cifar10")
    assert host.asked[2:] == [(SECOND, "bytes=50-"), (SECOND, None)]


def test_an_endless_body_is_cut_off(host):
    def endless(handler):
        handler.answer(200, {})
        while not host.closing.is_set():
            handler.wfile.write(bytes(4096))

    host.scripts = {FIRST: [endless], SECOND: [endless]}
    assert refusal().count("sends more than the official") == 2
    assert listing(download_folder_of(KNOWN["cifar10"])) == []


def test_silence_and_endless_redirects_are_given_up(host, monkeypatch):
    monkeypatch.setattr(transfer, "TIMEOUT", 0.05)
    host.scripts = {path: [lambda _: host.closing.wait(60)] for path in (FIRST, SECOND)}
    assert refusal().count("silent for 0.05 seconds") == 2
    monkeypatch.undo()
    host.scripts[FIRST] = [lambda h: h.answer(302, {"Location": FIRST})] * 20
    host.scripts[SECOND] = [lambda h: h.answer(302, {"Location": f"ftp{host.url[4:]}/a"})]
    assert re.search("it answers 302.*\n.*unknown url type: ftp.*\nTry", refusal())


def test_a_mirror_replaces_the_hosts_and_may_be_flat_or_have_folders(host, monkeypatch):
    own = "/first/coco-val/annotations/annotations_trainval2017.zip"
    host.files["/own/coco/annotations_trainval2017.zip"] = host.files[own]
    host.files["/own/val2017.zip"] = host.files["/first/coco-val/zips/val2017.zip"]
    monkeypatch.setenv("ANCHORSCOPE_MIRROR", f"{host.url}/own")
    get_dataset("coco-val")
    assert f"{host.url}/given/{ARCHIVE}" in refusal(mirrors=[f"{host.url}/given/"])
    assert {path.split("/")[1] for path, _ in host.asked} == {"own", "given"}
    assert "starts with http" in refusal(mirrors="some/folder")


def test_room_is_checked_first(host, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=99_000))
    assert "needs 100 kB to download and unpack, but only 99.0 kB is free" in refusal()
    assert host.asked == []


def test_a_cache_that_cannot_be_written_is_refused(host, tmp_path):
    (tmp_path / "home").touch()
    assert "set ANCHORSCOPE_HOME" in refusal()


@pytest.mark.parametrize("step", ["downloading", "checking", "unpacking"])
def test_an_interrupted_download_is_not_complete_and_nothing_is_fetched_twice(host, step):
    def interrupt(now, done):
        if now.startswith(step) and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        get_dataset("cifar10", progress=interrupt)
    assert not is_downloaded(KNOWN["cifar10"])
    assert listing(folder_of(KNOWN["cifar10"]).parent) == []
    get_dataset("cifar10")
    assert host.asked.count((FIRST, None)) == 1


def test_a_second_process_waits_and_takes_over_from_one_killed_while_unpacking(host):
    program = (
        "import pickle, sys; from anchorscope.formats.downloads import getting, known;"
        "known.KNOWN.clear(); known.KNOWN.update(pickle.load(sys.stdin.buffer));"
        "getting.get_dataset('coco-val', progress=lambda step, _: step == 'unpacking val2017.zip'"
        " and (print('here', flush=True), sys.stdin.read()))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as other:
        other.stdin.write(pickle.dumps(KNOWN))
        other.stdin.flush()
        assert other.stdout.readline().strip() == b"here"
        seen = []

        def kill_when_waiting(step, _):
            if step.startswith("waiting"):
                other.kill()
                other.wait()
                seen.append(is_downloaded(KNOWN["coco-val"]))

        folder = get_dataset("coco-val", progress=kill_when_waiting)
    assert (seen, len(host.asked), len(listing(folder))) == ([False], 2, 5)
    assert [path.name for path in folder.parent.glob("*/")] == ["coco-val"]


def test_a_folder_that_lost_a_file_is_not_complete_and_is_repaired(host):
    folder = get_dataset("mnist")
    (folder / "t10k-labels-idx1-ubyte.gz").unlink()
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(DatasetError, match="missing or changed"):
        anchorscope.open("mnist")
    assert len(listing(get_dataset("mnist"))) == 5
    assert len(anchorscope.open("mnist").findings) == 0

    file = folder / "t10k-labels-idx1-ubyte.gz"
    right = file.read_bytes()
    file.write_bytes(right[::-1])
    get_dataset("mnist")
    assert file.read_bytes() == right

    file.write_bytes(b"corrected")
    get_dataset("mnist")
    kept = [each.read_bytes() for each in sorted(folder.glob("*.changed*"))]
    assert (kept, len(anchorscope.open("mnist").findings)) == ([right[::-1], b"corrected"], 0)

"""A host on loopback, and a list of tiny downloads that takes the place of the built-in one."""

import hashlib
import io
import shutil
import tarfile
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

from anchorscope.formats.downloads.known import KNOWN, File
from tests.samples import CocoFolder, write_cifar, write_mnist


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        host, wanted = self.server, self.headers["Range"]
        host.asked.append((self.path, wanted))
        turns = host.scripts.get(self.path)
        with suppress(ConnectionError):
            if turns:
                turns.pop(0)(self)
            elif self.path in host.files:
                self.send_file()
            else:
                self.send_error(404)

    def send_file(self, stop=None, ranges=True):
        """`stop` is where in the file the connection breaks."""
        content, wanted = self.server.files[self.path], ranges and self.headers["Range"]
        start = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted else 0
        headers = {"Content-Length": len(content) - start}
        if wanted:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        self.answer(206 if wanted else 200, headers, content[start:stop])

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Host(ThreadingHTTPServer):
    """Serves `files`, but first plays each path's `scripts` in turn. Every dataset has the hosts
    `/first/NAME/` and `/second/NAME/`."""

    def __init__(self, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.scripts, self.asked = {}, {}, []
        self.closing = threading.Event()

    def stall(self, handler, stop=100):
        handler.send_file(stop)
        self.closing.wait(60)

    def offer(self, download, contents):
        """`contents` has the bytes of each file by its path; the rest stays as it is built in."""
        built_in = {file.path: file for file in download.files}
        files = []
        for path, content in contents.items():
            file = built_in.get(path, File(path, 0, "", unpacked=1))
            checksum, unpacked = hashlib.sha256(content).hexdigest(), 100_000 * bool(file.unpacked)
            files.append(replace(file, size=len(content), sha256=checksum, unpacked=unpacked))
            self.files |= {f"/{own}/{download.name}/{path}": content for own in ("first", "second")}
        hosts = tuple(f"{self.url}/{own}/{download.name}/" for own in ("first", "second"))
        KNOWN[download.name] = replace(download, hosts=hosts, files=tuple(files))


def _contents(root):
    write_mnist(root / "mnist", "train-", count=9, zipped=True)
    write_mnist(root / "mnist", zipped=True)
    write_cifar(root / "cifar" / "data_batch_1.bin", [0, 1, 2])
    write_cifar(root / "cifar" / "test_batch.bin", [3, 4])
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        tar.add(root / "cifar", "cifar-10-batches-bin")

    coco = CocoFolder(root / "coco")
    shutil.copy(coco.file, coco.file.with_name("instances_train2017.json"))
    shutil.copytree(coco.images, coco.root / "train2017")
    zips = {
        name: Path(shutil.make_archive(root / name, "zip", coco.root, name)).read_bytes()
        for name in ("annotations", "val2017", "train2017")
    }
    annotations = {"annotations/annotations_trainval2017.zip": zips["annotations"]}
    return {
        "mnist": {f.path: (root / "mnist" / f.name).read_bytes() for f in KNOWN["mnist"].files},
        "cifar10": {"cifar-10-binary.tar.gz": packed.getvalue()},
        "coco-val": annotations | {"zips/val2017.zip": zips["val2017"]},
        "coco-train": annotations | {"zips/train2017.zip": zips["train2017"]},
    }


@contextmanager
def hosting(root, port=0):
    """While this lasts, no built-in address is known, so no test can reach one."""
    contents, built_in = _contents(root), dict(KNOWN)
    environment = {
        "ANCHORSCOPE_HOME": str(root / "home"),
        "ANCHORSCOPE_MIRROR": "",
        "no_proxy": "*",
    }
    with (
        Host(port) as host,
        mock.patch.dict(KNOWN, clear=True),
        mock.patch.dict("os.environ", environment),
    ):
        for name, own in contents.items():
            host.offer(built_in[name], own)
        threading.Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield host
        finally:
            host.closing.set()
            host.shutdown()

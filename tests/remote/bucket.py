"""moto's S3 server on loopback, behind a wrapper that records requests and can spoil them."""

import itertools
import logging
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import parse_qs, urlencode


@dataclass(frozen=True)
class Request:
    kind: str  # LIST, HEAD, GET or PART
    key: str  # or the prefix
    size: int  # of the reply


class Server:
    """`trouble(kind, key)` may wait, and may return a status to fail with, or "cut"."""

    def __init__(self):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends
        from moto.server import create_backend_app

        self.backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._app, self._turn = create_backend_app("s3"), threading.Lock()
        self._numbers = itertools.count()
        self.reset()

    def reset(self):
        self.requests, self.page, self.trouble = [], None, lambda kind, key: None

    @contextmanager
    def running(self):
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
        server = make_server("127.0.0.1", 0, self, threaded=True)
        self.address = f"http://127.0.0.1:{server.port}"
        thread = threading.Thread(target=server.serve_forever, args=[0.02], daemon=True)
        thread.start()
        try:
            yield self
        finally:
            server.shutdown()
            thread.join()

    def environment(self, folder):
        """No credentials or configuration of this machine's user are read."""
        return {
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": self.address,
            "AWS_ENDPOINT_URL_S3": self.address,
            "AWS_CONFIG_FILE": str(folder / "none"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "none"),
            "FSSPEC_CONFIG_DIR": str(folder / "none"),
            "no_proxy": "127.0.0.1",
        }

    def __call__(self, environ, start_response):
        query = {name: own[0] for name, own in parse_qs(environ["QUERY_STRING"]).items()}
        key = environ["PATH_INFO"].encode("latin-1").decode()[1:].partition("/")[2]
        kind = "PART" if "HTTP_RANGE" in environ else environ["REQUEST_METHOD"]
        if "list-type" in query:
            kind, key = "LIST", query.get("prefix", "")
            if self.page:
                environ["QUERY_STRING"] = urlencode(query | {"max-keys": self.page})
        if environ.get("HTTP_AUTHORIZATION", "Basic").startswith("Basic"):  # as a plain web server
            environ |= {"HTTP_AUTHORIZATION": "AWS test:test", "QUERY_STRING": ""}
        requests, trouble = self.requests, self.trouble(kind, key)
        if isinstance(trouble, int):
            requests.append(Request(kind, key, 0))
            start_response(f"{trouble} Trouble", [("Content-Length", "0")])
            return []
        with self._turn:
            reply = self._app(environ, start_response)
            body = b"".join(reply)
            reply.close()
        requests.append(Request(kind, key, len(body)))
        return [body[: len(body) // 2] if trouble == "cut" else body]

    def bucket(self):
        return Bucket(self, f"bucket{next(self._numbers)}")


class Bucket:
    def __init__(self, server, name):
        self.server, self.name, self.url = server, name, f"s3://{name}"
        self.web = f"{server.address}/{name}"
        server.backend.create_bucket(name, "us-east-1")

    def put(self, key, content):
        content = content.encode() if isinstance(content, str) else content
        self.server.backend.put_object(self.name, key, content)

    def delete(self, key):
        self.server.backend.delete_object(self.name, key)

    def upload(self, folder):
        """Return its URL, which ends in its name."""
        for file in filter(lambda path: path.is_file(), folder.rglob("*")):
            self.put(file.relative_to(folder.parent).as_posix(), file.read_bytes())
        return f"{self.url}/{folder.name}"

    def asked(self, kinds, pattern=""):
        """The keys of such requests since `forget`."""
        own = (each for each in self.server.requests if each.kind in kinds.split())
        return sorted(each.key for each in own if re.search(pattern, each.key))

    def forget(self):
        self.server.requests = []

    def fail(self, trouble, kinds="LIST HEAD GET PART", pattern="", times=10**9):
        left = itertools.repeat(trouble, times)
        self.server.trouble = lambda kind, key: (
            next(left, None) if kind in kinds.split() and re.search(pattern, key) else None
        )

    def mend(self):
        self.fail(None)

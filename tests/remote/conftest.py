import pytest

from anchorscope.storage.remote import stores
from tests.cli.conftest import run as run
from tests.remote.bucket import Server
from tests.web.conftest import serve as serve


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with Server().running() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment(tmp_path_factory.mktemp("aws")).items():
            patch.setenv(name, value)
        patch.delenv("AWS_PROFILE", raising=False)
        import fsspec

        patch.setattr(fsspec.config, "conf", {})
        patch.setattr(stores, "PAUSES", (0, 0))
        yield server, server.bucket()
        stores._store.cache_clear()


@pytest.fixture
def bucket(s3, own_home):
    """One bucket, emptied for each test, since a client for another takes time to make."""
    server, bucket = s3
    server.reset()
    for key in list(server.backend.get_bucket(bucket.name).keys):
        bucket.delete(key)
    return bucket

import pytest
from fastapi.testclient import TestClient

from anchorscope.web.application import create_app


@pytest.fixture
def serve():
    """A client whose relative addresses start at the first dataset's API."""

    def serve(data, **options):
        base = f"http://localhost/api/datasets/{data.name}/"
        return TestClient(create_app([data], **options), base_url=base)

    return serve

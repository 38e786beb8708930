import os
from pathlib import Path

import pytest

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1"}


@pytest.fixture(scope="session")
def models():
    """Where the trained and the exported models are kept between runs."""
    folder = Path(os.environ.get("MODELS", Path(__file__).parents[2] / ".bench" / "models"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@pytest.fixture(autouse=True)
def _no_font(monkeypatch):
    monkeypatch.setattr("ultralytics.data.utils.check_font", lambda _: None)  # it would download

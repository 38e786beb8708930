"""A pycocotools `COCO` object, as it is now: it is written to the cache, and opened from there."""

import os
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from ..errors import DatasetError
from ..storage.cache import cache_folder, cached
from ..workspace import Workspace
from .opening import open_dataset
from .text import json_of

_FILE = "instances.json"


def is_coco_object(value: object) -> bool:
    """Test for a `COCO` object by its members, so that subclasses and lookalikes count."""
    return hasattr(value, "imgs") and isinstance(getattr(value, "dataset", None), dict)


def open_coco_object(coco: Any, images: str | os.PathLike[str] | None) -> Workspace:
    """Open a `COCO` object's present contents, under a name made from their hash."""
    if not coco.dataset.get("images"):
        raise DatasetError('The COCO object lists no image. Fill in its dataset["images"].')
    try:
        text = json_of(coco.dataset)
    except (TypeError, ValueError) as error:
        raise DatasetError(f"The COCO object holds what JSON cannot: {error}.") from error
    version = sha256(text).hexdigest()[:16]

    def write(draft: Path) -> None:
        (draft / _FILE).write_bytes(text)

    file = cached(cache_folder() / "given" / version, "coco", write, lambda ready: ready / _FILE)
    return replace(open_dataset(file, images), name=f"coco-{version[:6]}")

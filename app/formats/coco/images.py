"""The `images` list of a COCO file."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.splits import Finding, Items
from ...core.tables import repeated
from ...errors import DatasetError
from ...storage.decoding import image_size
from ...storage.files import LOCAL, files_at
from ...storage.image_files import ImageFolder, ImageName
from .structs import Chunk, Ids, Image

_STALE_NAME = r"^([A-Za-z]:|[/\\])|(^|[/\\])\.\.[/\\]"


@dataclass(frozen=True)
class Images:
    """A split's images, with the IDs by which annotations point to them."""

    items: Items  # a size that is still unknown is 0×0
    ids: Ids
    ambiguous: set[str]  # IDs that name several different images


def read_images(
    chunks: Iterable[Chunk[Image]],
    licences: Any,
    find_folder: Callable[[pa.Array, pa.Array], ImageFolder],
    findings: list[Finding],
) -> Images:
    """Turn the decoded `images` into items, and add their faults to `findings`.

    `find_folder` takes the file names and URLs. It is called only if an image lacks its size.
    """
    images = Chunk.join(chunks)
    ids = Ids.of(images.values("id"))
    ambiguous: set[str] = set()
    if (repeats := repeated(ids.text)).any():
        images, ambiguous = _settle_repeats(images, np.flatnonzero(repeats).tolist(), findings)
        ids = Ids.of(images.values("id"))

    fields = {"file_name": "file_name", "url": "coco_url", "credit_url": "flickr_url"}
    details = {name: pa.array(images.values(field), pa.string()) for name, field in fields.items()}
    details |= _licence_columns(images, licences)
    file_names, urls = details["file_name"], details["url"]

    def report(where: pa.Array, code: str, message: str) -> None:
        rows = pc.indices_nonzero(where).to_pylist()
        findings.extend(Finding(code, "warning", message, item=row) for row in rows)

    report(
        ids.text.is_null(),
        "missing-image-id",
        'The image has no "id", so no annotation can point to it. Give it one.',
    )
    report(
        pc.and_(file_names.is_null(), urls.is_null()),
        "missing-file-name",
        'The image has no "file_name", so its file cannot be found. Add it.',
    )
    report(
        pc.match_substring_regex(file_names, _STALE_NAME),
        "stale-path",
        '"file_name" is absolute or leads out of the image folder. Only files inside the dataset '
        "are read, by base name if need be; make the name relative to the image folder.",
    )

    sides = [np.array(images.values(side), np.float64) for side in ("width", "height")]
    sizes_wh = np.nan_to_num(np.stack(sides, axis=1)).astype(np.int32)
    unsized = np.flatnonzero(sizes_wh.min(axis=1) == 0).tolist()
    folder = None
    with suppress(DatasetError):
        folder = find_folder(file_names, urls) if unsized else None
    names = [ImageName(file_names[row].as_py(), urls[row].as_py()) for row in unsized]
    measured = (files_at(folder.folder) if folder else LOCAL).map(partial(_measure, folder), names)
    for row, size_wh in zip(unsized, measured, strict=True):
        sizes_wh[row] = size_wh
        origin = "its file" if sizes_wh[row].any() else "the extent of its boxes"
        message = (
            f'The image has no usable size, so it is taken from {origin}. Add "width" and "height".'
        )
        findings.append(Finding("missing-size", "warning", message, item=row))
    return Images(Items(ids.text, sizes_wh, images.records, details=details), ids, ambiguous)


def _settle_repeats(
    images: Chunk[Image], rows: list[int], findings: list[Finding]
) -> tuple[Chunk[Image], set[str]]:
    """Drop records that only list an image again; return the IDs that remain in dispute."""
    described: dict[str, set[object]] = {}
    keep = np.ones(len(images.structs), np.bool_)
    for row in rows:
        image = images.structs[row]
        seen = described.setdefault(str(image.id), set())
        description = (image.file_name, image.coco_url, image.width, image.height)
        if description in seen:
            keep[row] = False
            message = f"Image {image.id} is listed again, and is shown once. Remove the repeat."
            findings.append(
                Finding("repeated-image-id", "warning", message, record=images.records[row])
            )
        seen.add(description)
    ambiguous = {image_id for image_id, seen in described.items() if len(seen) > 1}
    kept = Chunk([images.structs[row] for row in np.flatnonzero(keep)], images.records[keep])
    for row, image in enumerate(kept.structs):
        if str(image.id) in ambiguous:
            message = (
                f"Several different images have the ID {image.id}, so its annotations have no "
                "certain owner and are left out. Give each image its own ID."
            )
            findings.append(Finding("repeated-image-id", "error", message, item=row))
    return kept, ambiguous


def _licence_columns(images: Chunk[Image], licences: Any) -> dict[str, pa.Array]:
    listed = [e for e in licences if isinstance(e, dict)] if isinstance(licences, list) else []
    listed_ids = pa.array([str(entry.get("id")) for entry in listed], pa.string())
    rows = pc.index_in(Ids.of(images.values("license")).text, listed_ids)
    return {
        column: pa.array([str(e.get(key) or "") or None for e in listed], pa.string()).take(rows)
        for column, key in (("licence", "name"), ("licence_url", "url"))
    }


def _measure(folder: ImageFolder | None, name: ImageName) -> tuple[int, int]:
    try:
        return image_size(folder.find(name)[0]) if folder else (0, 0)
    except DatasetError:
        return 0, 0

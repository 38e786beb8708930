"""To Pascal VOC's format. Its pixels are whole, count from 1, and include both ends."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from ...attributes.columns import as_text
from ...core.index import corners_at
from ...core.records import decode_any
from ...core.source import Subset
from ...formats.classification.folder_layout import CLASS_LIST
from ...formats.export_names import without_paths
from ...formats.sidecar_labels.writing import SelectedImage
from ...formats.voc.document import ROTATED_BOX, listed_attributes
from ...formats.voc.writer import lay_out
from ...geometry.rotated import from_xywhr, to_xywhr
from .conversion import Conversion, lines

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_OWN_TAGS = ("pose", "truncated", "occluded")  # attributes for which VOC has a tag


def as_folder(job: Conversion) -> Subset:
    """Write `Annotations`, `JPEGImages` and `ImageSets/Main`. A VOC source keeps its other tags."""
    index, is_voc = job.index, job.index.format == "voc"
    job.find_images({"JPEG": (".jpg",)})
    exact = job.clipped_boxes()
    boxes = exact.round()
    boxes[:, :2] = np.minimum(boxes[:, :2], job.index.sizes_wh[index.object_items] - 1) + 1
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2])
    rounded = abs(boxes - (1, 1, 0, 0) - exact).max(axis=1) > 0.01
    job.count(rounded & ~index.rotated, "object", "The box is rounded to whole pixels for {}.")
    job.count(index.crowd, "object", "Marked as difficult, since VOC has no crowds: {}.")
    job.note_lost("VOC", *([] if is_voc else ["masks", "keypoints", "scores"]))
    if is_voc and "void_pixels" in index.items.column_names:
        job.count(job.shapes.in_pixels, "object", "VOC's XML has no place for the masks of {}.")
    if not is_voc or index.categories["class_index"].null_count < len(index.categories):
        job.files[CLASS_LIST] = lines(job.numbered_classes()[0])

    def document(image: SelectedImage) -> Iterator[bytes]:
        width, height = job.index.sizes_wh[image.row].tolist()
        name, rows = image.stem + image.suffix, image.objects
        header = (
            decode_any(index.record(index.items["record"][image.row].as_py())) if is_voc else {}
        )
        header = without_paths(header) | {"filename": name}
        header |= {"path": f"JPEGImages/{name}"} if "path" in header else {}
        header["size"] = {"width": width, "height": height, "depth": 3}
        [own] = job.attributes_of("image", np.array([image.row]))
        _add(root := Element("annotation"), _with_attributes(header, own))
        usual: dict[str, Any] = {"name": "", "pose": "Unspecified", "truncated": 0, "difficult": 0}
        records = map(without_paths, job.records(rows)) if is_voc else ({**usual} for _ in rows)
        for row, record, own in zip(rows, records, job.attributes_of("object", rows), strict=True):
            record |= {tag: own.pop(tag) for tag in _OWN_TAGS if tag in own}
            record["name"] = index.category_names[index.object_categories[row]]
            record["difficult"] = int(index.ignore[row] or index.crowd[row])
            record["bndbox"] = dict(zip(("xmin", "ymin", "xmax", "ymax"), boxes[row], strict=True))
            if corners := corners_at(index.corners, row):
                _set_corners(record, corners)
                own.pop("rotation", None)
            record.pop("polygon", None)
            mask = record.pop("segmentation", None)
            for points in mask if isinstance(mask, list) else ():
                record["polygon"] = {f"{'xy'[k % 2]}{k // 2 + 1}": v for k, v in enumerate(points)}
            _add(root, {"object": _with_attributes(record, own)})
        indent(root)
        yield f"{tostring(root, 'unicode')}\n".encode()

    subset = lay_out(job, document)
    if job.request.for_trainer and not any(name.startswith("ImageSets/") for name in job.files):
        job.notes.append("There is no split, so ImageSets has no list. Ask for a val split.")
    return subset


def _set_corners(record: dict[str, Any], corners: list[float]) -> None:
    """Write roLabelImg's `<robndbox>`, and the corners themselves if it does not give them.

    CVAT's rotation goes, since it would turn `<bndbox>`, which is now the box around them.
    """
    box = to_xywhr(np.reshape(corners, (1, 4, 2)))
    box[:, 4] %= 2 * np.pi
    record |= {"type": "robndbox", "robndbox": dict(zip(ROTATED_BOX, box[0], strict=True))}
    record["corners"] = [] if np.allclose(from_xywhr(box).ravel(), corners, 0, 1e-3) else corners
    if isinstance(listed := record.get("attributes"), dict):
        listed["attribute"] = [e for e in listed_attributes(record) if e.get("name") != "rotation"]


def _with_attributes(record: dict[str, Any], attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Add them as CVAT does, since a tag could not have every name."""
    if not attributes:
        return record
    listed = [
        {"name": name, "value": ", ".join(value) if isinstance(value, list) else as_text(value)}
        for name, value in attributes.items()
    ]
    return record | {"metadata" if "attributes" in record else "attributes": {"attribute": listed}}


def _add(parent: Element, fields: Mapping[str, object]) -> None:
    """The inverse of the reader's `fields`."""
    for tag, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            child = SubElement(parent, tag.strip("<>"))
            if isinstance(value, dict):
                _add(child, value)
            else:
                text = f"{value:.10g}" if isinstance(value, float | bool) else str(value)
                child.text = _NOT_XML.sub("_", text)

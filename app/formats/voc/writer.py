"""A selection in VOC's own layout. Each XML file is the source's, less the other objects."""

from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...core.records import decode_any
from ...core.selection import Selection
from ...core.source import Subset
from ...errors import DatasetError
from ...progress import Progress
from ..export_names import without_paths
from ..naming import NO_SPLIT, portable
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.listing import UNLISTED
from ..sidecar_labels.writing import SelectedImage, SubsetWriter
from .class_lists import class_list_files
from .document import parse, read_object


def as_folder(tree: Tree, selection: Selection, progress: Progress) -> Subset:
    """Write a selection as `Annotations`, `JPEGImages` and `ImageSets/Main`."""
    writer = SubsetWriter(selection, progress)
    chosen, members = writer.images(one_folder=True)
    files, broken = writer.files, writer.having("unreadable-file")
    for split in (split for split in members if split not in (NO_SPLIT, UNLISTED)):
        lines = [f"{each.stem}\n".encode() for each in members[split]]
        files[f"ImageSets/Main/{portable(split)}.txt"] = lines
    for file in class_list_files(tree):  # predictions for the subset are numbered by the same list
        with suppress(DatasetError):
            files.setdefault(portable(file.name), [tree.read(file)])
    for each in chosen:
        if each.annotation_file is not None and each.row not in broken:
            files[f"Annotations/{each.stem}.xml"] = _xml(tree, writer, each)
        if each.image:
            files[f"JPEGImages/{each.stem}{each.suffix}"] = each.image
    writer.note(len(broken), "XML file", "Left out as unreadable: {}.")
    return Subset(files, writer.notes)


def _xml(tree: Tree, writer: SubsetWriter, chosen: SelectedImage) -> Iterator[bytes]:
    root = (
        _from_file(tree, writer, chosen) if chosen.annotation_file else _from_index(writer, chosen)
    )
    for element in root.iter():
        element.text = without_paths(element.text, element.tag)
        element.attrib = without_paths(element.attrib)
    # <path> tells where the image lay on somebody's machine.
    image = f"{chosen.stem}{chosen.suffix}"
    for tag, text in (("filename", image), ("path", f"JPEGImages/{image}")):
        for element in root.findall(tag):
            element.text = text
    yield f"{tostring(root, 'unicode')}\n".encode()


def _from_file(tree: Tree, writer: SubsetWriter, chosen: SelectedImage) -> Element:
    name, rows = str(chosen.annotation_file), writer.index.objects_of(chosen.row)
    root, objects = parse(tree.read(tree.root / name), name)
    if [read_object(each).record for each in objects] != list(writer.records(rows)):
        raise DatasetError(f"{name} has changed since the dataset was opened. Open it again.")
    wanted = writer.selection.object_mask[rows]
    others = {each for each, is_wanted in zip(objects, wanted, strict=True) if not is_wanted}
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child not in others]
    return root


def _from_index(writer: SubsetWriter, chosen: SelectedImage) -> Element:
    """Write the records' tags, with the index's size and boxes."""
    index, root = writer.index, Element("annotation")
    header = decode_any(index.record(index.items["record"][chosen.row].as_py()))
    width, height = index.size_wh(chosen.row)
    _add(root, header | {"filename": "", "size": {"width": width, "height": height, "depth": 3}})
    for row, record in zip(chosen.objects, writer.records(chosen.objects), strict=True):
        x, y, w, h = index.boxes_xywh[row].tolist()
        record["bndbox"] = {"xmin": x + 1, "ymin": y + 1, "xmax": x + w, "ymax": y + h}
        for points in record.pop("segmentation", ()):
            record["polygon"] = {f"{'xy'[at % 2]}{at // 2 + 1}": v for at, v in enumerate(points)}
        _add(root, {"object": record})
    indent(root)
    return root


def _add(parent: Element, fields: dict[str, object]) -> None:
    """The inverse of `document.fields`."""
    for tag, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            child = SubElement(parent, tag.strip("<>"))
            if isinstance(value, dict):
                _add(child, value)
            else:
                child.text = f"{value:.10g}" if isinstance(value, float) else str(value)

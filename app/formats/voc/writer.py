"""A selection in VOC's own layout. Each XML file is the source's, less the other objects."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element, tostring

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
from .mask_files import FOLDERS, mask_files


def as_folder(tree: Tree, selection: Selection, progress: Progress) -> Subset:
    writer = SubsetWriter(selection, progress)
    for file in class_list_files(tree):  # predictions for the subset are numbered by the same list
        with suppress(DatasetError):
            writer.files.setdefault(portable(file.name), [tree.read(file)])
    broken = writer.having("unreadable-file")
    writer.note(len(broken), "XML file", "Left out as unreadable: {}.")

    def document(each: SelectedImage) -> Iterator[bytes] | None:
        return _xml(tree, writer, each) if each.annotation_file and each.row not in broken else None

    masks, index, partial = mask_files(tree), selection.index, 0

    def with_masks(each: SelectedImage) -> Iterator[bytes] | None:
        nonlocal partial
        own = masks.get(index.items["source_id"][each.row].as_py(), ())
        if own and not selection.object_mask[index.objects_of(each.row)].all():
            partial += 1
        else:
            for folder, file in zip(FOLDERS, own, strict=False):
                if file and tree.admits(file):
                    writer.files[f"{folder}/{each.stem}.png"] = map(tree.read, [file])
        return document(each)

    subset = lay_out(writer, with_masks)
    writer.note(partial, "image", "Masks are left out for {}, since they show other objects too.")
    return subset


def lay_out(
    writer: SubsetWriter, document: Callable[[SelectedImage], Iterator[bytes] | None]
) -> Subset:
    """Write `Annotations`, `JPEGImages` and `ImageSets/Main`."""
    files, (chosen, members) = writer.files, writer.images(one_folder=True)
    for split in (split for split in members if split not in (NO_SPLIT, UNLISTED)):
        lines = [f"{each.stem}\n".encode() for each in members[split]]
        files[f"ImageSets/Main/{portable(split)}.txt"] = lines
    for each in chosen:
        if xml := document(each):
            files[f"Annotations/{each.stem}.xml"] = xml
        if each.image:
            files[f"JPEGImages/{each.stem}{each.suffix}"] = each.image
    return Subset(files, writer.notes)


def _xml(tree: Tree, writer: SubsetWriter, chosen: SelectedImage) -> Iterator[bytes]:
    root = _from_file(tree, writer, chosen)
    for element in root.iter():
        element.text = without_paths(element.text, element.tag)
        element.attrib = without_paths(element.attrib)
    # <path> tells where the image lay on somebody's machine.
    image = f"{chosen.stem}{chosen.suffix}"
    for tag, text in (("filename", image), ("path", f"JPEGImages/{image}")):
        for element in root.findall(tag):
            element.text = text
    yield f"{tostring(root, 'unicode')}\n".encode()


def _is_rle(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("size"), list) and "counts" in value


def _from_file(tree: Tree, writer: SubsetWriter, chosen: SelectedImage) -> Element:
    name, rows = str(chosen.annotation_file), writer.index.objects_of(chosen.row)
    root, objects = parse(tree.read(tree.root / name), name)
    rows = rows[writer.index.objects["line"].take(rows).is_valid().to_numpy()]  # not a mask's own
    records = [{k: v for k, v in own.items() if not _is_rle(v)} for own in writer.records(rows)]
    if [read_object(each).record for each in objects] != records:
        raise DatasetError(f"{name} has changed since the dataset was opened. Open it again.")
    wanted = writer.selection.object_mask[rows]
    others = {each for each, is_wanted in zip(objects, wanted, strict=True) if not is_wanted}
    for parent in list(root.iter()):
        parent[:] = [child for child in parent if child not in others]
    return root

"""A selection in VOC's own layout. Each XML file is the source's, less the other objects."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from xml.etree.ElementTree import tostring

from ...core.selection import Selection
from ...core.source import Subset
from ...errors import DatasetError
from ...progress import Progress
from ...storage.files import ImageFile
from ...words import counted
from ...workspace import Workspace
from ..export_names import without_paths
from ..naming import NO_SPLIT, portable
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.listing import UNLISTED
from ..sidecar_labels.writing import (
    SelectedImage,
    items_with,
    members,
    object_record,
    selected_images,
)
from .class_lists import class_list_files
from .document import parse, read_object


def as_folder(tree: Tree, selection: Selection, progress: Progress) -> Subset:
    """Write a selection as `Annotations`, `JPEGImages` and `ImageSets/Main`."""
    chosen, notes = selected_images(selection, progress, one_folder=True)
    broken = items_with(selection.index, "unreadable-file")
    files: dict[str, ImageFile | Iterable[bytes]] = {
        f"ImageSets/Main/{portable(split)}.txt": [f"{each.stem}\n".encode() for each in own]
        for split, own in members(chosen).items()
        if split not in (NO_SPLIT, UNLISTED)
    }
    for file in class_list_files(tree):  # predictions for the subset are numbered by the same list
        with suppress(DatasetError):
            files.setdefault(portable(file.name), [tree.read(file)])
    for each in chosen:
        if each.annotation_file and each.row not in broken:
            files[f"Annotations/{each.stem}.xml"] = _xml(tree, selection.workspace, each)
        if each.image:
            files[f"JPEGImages/{each.stem}{each.suffix}"] = each.image
    if unread := sum(each.row in broken for each in chosen):
        notes.append(f"Left out as unreadable: {counted(unread, 'XML file')}.")
    return Subset(files, notes)


def _xml(tree: Tree, workspace: Workspace, chosen: SelectedImage) -> Iterator[bytes]:
    name, index = str(chosen.annotation_file), workspace.index
    document = parse(tree.read(tree.root / name), name)
    rows = index.objects_of(chosen.row).tolist()
    if [read_object(e).record for e in document.objects] != [object_record(index, r) for r in rows]:
        raise DatasetError(f"{name} has changed since the dataset was opened. Open it again.")
    wanted = set(chosen.objects.tolist())
    others = {e for e, row in zip(document.objects, rows, strict=True) if row not in wanted}
    for parent in list(document.root.iter()):
        parent[:] = [child for child in parent if child not in others]
    for element in document.root.iter():
        element.text = without_paths(element.text, element.tag)
        element.attrib = without_paths(element.attrib)
    # <path> tells where the image lay on somebody's machine.
    image = f"{chosen.stem}{chosen.suffix}"
    for tag, text in (("filename", image), ("path", f"JPEGImages/{image}")):
        for element in document.root.findall(tag):
            element.text = text
    yield f"{tostring(document.root, 'unicode')}\n".encode()

"""What to say of a path that holds no dataset."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..errors import DatasetError
from ..storage.decoding import IMAGE_SUFFIXES
from ..words import some_of
from .labelled.folder_layout import CLASS_LIST, has_images, is_home, is_project, is_project_folder
from .naming import entries, is_split_folder, subfolders

_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".7z", ".rar")
# Kaggle's `label,pixel0,…` and `label,1x1,…`, and EMNIST's rows of 785 bytes with no heading.
_PIXEL_TABLE = re.compile(
    rb'\b(pixel_?[01]|1x1)"?\s*([,;\t]|$)|^(\xef\xbb\xbf)?(\d{1,3}[,;\t]){783,784}\d{1,3}\s*$',
    re.I | re.M,
)

_SAMPLES = 5
_OTHER_TOOLS = {  # by the suffix of its files: how they begin, and what to say
    ".json": (rb'"shapes"\s*:\s*\[', "labelme's own JSON. Convert it with labelme2coco"),
    ".xml": (rb"<annotations>\s*<version>", "CVAT's own XML. Export it as COCO or Pascal VOC"),
}


def refuse_other_formats(path: Path) -> None:
    """Raise `DatasetError` for a known format that is not read.

    This comes before the search for class folders, which would pass over its labels.
    """
    for labels in (*path.glob("label_2"), *path.glob("train*/label_2")):
        raise DatasetError(f"{labels}: KITTI's labels are not read. Convert them to COCO or YOLO.")
    for boxes in (*path.glob("bounding_boxes.txt"), *path.glob("*/bounding_boxes.txt")):
        raise DatasetError(
            f"{boxes}: CUB-200's boxes and splits are not read. Convert them to COCO or, for the "
            f"classes alone, open {boxes.with_name('images')}."
        )
    for suffix, (start, what) in _OTHER_TOOLS.items():
        own = [path] if path.is_file() else entries(path, f"*{suffix}")[:_SAMPLES]
        for file in (each for each in own if each.suffix == suffix and each.is_file()):
            with file.open("rb") as stream:
                if re.search(start, stream.read(4096)):
                    raise DatasetError(f"{file}: this is {what}, and open that.")


def refusal(path: Path, looked_for: Iterable[str]) -> DatasetError:
    """Make the error that says what a path holds, and which formats were looked for."""
    files = [entry for entry in entries(path, "*") if entry.is_file()] if path.is_dir() else [path]
    if table := next(filter(_is_pixel_table, files), None):
        return DatasetError(
            f"{table}: this is MNIST or one of its kin as CSV (label,pixel0,…), which is not read. "
            "Download the original with `anchorscope get mnist`, or fashion-mnist or kmnist."
        )
    if path.is_file() and path.name.lower().endswith(IMAGE_SUFFIXES):
        return DatasetError(
            f"{path}: no dataset was recognised in this single image. Give the folder of an MNIST, "
            "CIFAR, COCO, YOLO or VOC dataset, or one with a folder for each class."
        )
    cause = _of_folder(path, files) if path.is_dir() else _of_file(path)
    formats = "".join(f"\n  - {each}" for each in looked_for)
    return DatasetError(f"{path}: {cause} Give one of these, or its folder:{formats}")


def _is_pixel_table(file: Path) -> bool:
    if file.suffix.lower() not in (".csv", ".tsv"):
        return False
    with file.open("rb") as stream:
        return bool(_PIXEL_TABLE.search(stream.read(4096)))


def _of_file(file: Path) -> str:
    if not file.stat().st_size:
        return "the file is empty."
    if file.name.lower().endswith(_ARCHIVES):
        return "this is an archive. Unpack it, and give the folder."
    if file.suffix.lower() == ".npz":
        return "it has no array named x_train or x_test, as Keras names them."
    return "no dataset was recognised."


def _of_folder(folder: Path, files: list[Path]) -> str:
    children = subfolders(folder)
    archives = [file.name for file in files if file.name.lower().endswith(_ARCHIVES)]
    if not (files or children):
        return "no dataset was recognised: the folder is empty."
    if not children and has_images(folder):
        only = all(file.name.lower().endswith(IMAGE_SUFFIXES) for file in files)
        held = "only images, with" if only else "images, but"
        return f"no dataset was recognised: it holds {held} no known annotations or class folders."
    if children and all(is_split_folder(child) and has_images(child) for child in children):
        return "no dataset was recognised: its splits hold images, but no folder for each class."
    if archives and not (children and is_home(folder)):
        held = "the archive" if children else "only the archive"
        plural, them = ("s", "them") if len(archives) > 1 else ("", "it")
        return (
            f"no dataset was recognised: it holds {held}{plural} {some_of(archives)}. "
            f"Unpack {them} first."
        )
    if children and (any(map(is_project_folder, children)) or is_project(folder, children)):
        return (
            "no dataset was recognised: it looks like a project's folder. "
            f"If its folders are classes, list them in {CLASS_LIST} there."
        )
    return "no dataset was recognised."

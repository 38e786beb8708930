"""Which annotation files make a dataset, which split each is, and where its pictures may be."""

import mmap
import re
from functools import partial
from pathlib import Path

from ...dataset.source import Source
from ..naming import dataset_name, entries, split_in, stage
from .reader import AnnotationFile, read_splits

LOOKS_FOR = "COCO's JSON, in the folder itself, in annotations/ or in a folder for each split"
_JSON = "*.[jJ][sS][oO][nN]"
_ANNOTATION_FOLDER = re.compile(r"(coco[-_]?)?(annotations?|annos?|anns|labels|json)", re.I)
_NAMED_AS_INSTANCES = re.compile(r"_?(instances|annotations)|(train|val|valid|test)\d*\.", re.I)
_COMPANIONS = ("person_keypoints", "captions", "panoptic", "stuff", "image_info")
_PICTURE_FOLDERS = ("images", "JPEGImages", "imgs", "img", "data")


def recognise(path: Path, images: Path | None) -> Source | None:
    if path.is_dir():
        root = _out_of_annotations(path)
        found = [file for file in _json_files(path) if _looks_like_coco(file)]
    elif path.suffix.lower() == ".json" or _looks_like_coco(path):
        root, found = _out_of_annotations(path.parent), [path]
        if _is_split_folder(root):
            root = root.parent
    else:
        return None
    if not found:
        return None

    instances = [file for file in found if not file.name.startswith(_COMPANIONS)] or found[:1]
    by_split: dict[str, Path] = {}
    for file in sorted(instances, key=_preference):
        split = _official_split(file, root)
        # A file of no split may hold them all, so it is never added to others.
        if split or not by_split:
            by_split.setdefault(split or _unofficial_split(file), file)
    chosen = [
        AnnotationFile(split, file, root, _picture_folders(file, split, root, images))
        for split, file in sorted(by_split.items(), key=lambda entry: (stage(entry[0]), entry[0]))
    ]
    return Source(
        format="coco",
        name=dataset_name(root, None if path.is_dir() else chosen[0].split),
        root=root,
        files=[file.path for file in chosen],
        read=partial(read_splits, chosen),
        picture_folders={file.split: file.picture_folders for file in chosen},
        alternatives=[file for file in instances if file not in by_split.values()],
    )


def _out_of_annotations(folder: Path) -> Path:
    return folder.parent if _ANNOTATION_FOLDER.fullmatch(folder.name) else folder


def _is_split_folder(folder: Path) -> bool:
    return split_in(folder.name) == folder.name.lower().rstrip("0123456789_-")


def _json_files(folder: Path) -> list[Path]:
    children = entries(folder, "*/")
    apart = [child for child in children if _ANNOTATION_FOLDER.fullmatch(child.name)]
    files = [file for child in apart for file in entries(child, _JSON)]
    if not files:  # only then, since a split's folder may hold a million pictures
        files = [
            file for child in filter(_is_split_folder, children) for file in _json_files(child)
        ]
    return [file for file in [*files, *entries(folder, _JSON)] if file.is_file()]


def _looks_like_coco(file: Path) -> bool:
    """A file named as annotations counts even when broken, so that its fault is reported."""
    with file.open("rb") as stream:
        start = stream.read(4096).lstrip(b"\xef\xbb\xbf \t\r\n")
        if file.suffix.lower() == ".json" and _NAMED_AS_INSTANCES.match(file.name):
            return not start.startswith(b"[") or file.name.startswith("instances")
        if not start.startswith(b"{"):
            return False
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(b'"images"', 0) >= 0 and content.find(b'"width"', 0) >= 0


def _preference(file: Path) -> tuple[object, ...]:
    """Official names first, then the shortest, then the latest year."""
    year = re.search(r"20\d\d", file.stem)
    return (
        not (split_in(file.stem) or _is_split_folder(file.parent)),
        not file.name.startswith("instances"),
        len(file.name),
        -int(year[0]) if year else 0,
    )


def _official_split(file: Path, root: Path) -> str | None:
    folders = file.relative_to(root).parts[:-1]
    return next(filter(None, map(split_in, [file.stem, *folders])), None)


def _unofficial_split(file: Path) -> str:
    prefix, _, rest = file.stem.partition("_")
    return rest if prefix == "instances" and rest else "all"


def _picture_folders(file: Path, split: str, root: Path, images: Path | None) -> list[Path]:
    """Candidates, most likely first; the one that holds the pictures is chosen on opening."""
    near = _out_of_annotations(file.parent)
    bases = [images] if images else list(dict.fromkeys([near, root]))
    bases += [base / name for base in bases for name in _PICTURE_FOLDERS]
    own = [file.stem.rpartition("_")[2], split]
    # Splits often reuse file names, so another split's folder must never stand in.
    others = [
        child
        for base in bases
        for child in entries(base, "*/")
        if stage(split) == stage(None) or stage(split_in(child.name)) in (stage(split), stage(None))
    ]
    folders = [*(base / name for base in bases for name in own), *bases, *others]
    return list(dict.fromkeys([*folders, *(child / "images" for child in others)]))

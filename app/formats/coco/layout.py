"""Which annotation files make a dataset, which split each is, and where its pictures may be."""

import mmap
import re
from functools import partial
from pathlib import Path

from ...dataset.picture_files import FolderHints
from ...dataset.source import Source
from ..naming import dataset_name, entries, is_split_folder, split_in, stage
from ..picture_hints import picture_hints
from .reader import AnnotationFile, read_splits
from .writer import as_folder, as_json

LOOKS_FOR = "COCO's JSON, in the folder itself, in annotations/ or in a folder for each split"
_JSON = "*.[jJ][sS][oO][nN]"
_ANNOTATION_FOLDER = re.compile(r"(coco[-_]?)?(annotations?|annos?|anns|labels|json)", re.I)
_ALWAYS = ("instances", "annotations")
_COMPANION = re.compile(r"(person_keypoints|captions|panoptic|stuff|image_info)[_.]")


def recognise(path: Path, images: Path | None) -> Source | None:
    if path.is_dir():
        root = _out_of_annotations(path)
        found = [file for file in _json_files(path) if _looks_like_coco(file)]
    elif path.suffix.lower() == ".json" or _looks_like_coco(path):
        root, found = _out_of_annotations(path.parent), [path]
        root = root.parent if is_split_folder(root) else root
    else:
        return None
    if not found:
        return None

    instances = [file for file in found if not _COMPANION.match(file.name)] or found[:1]
    by_split: dict[str, Path] = {}
    for file in sorted(instances, key=_preference):
        split = _official_split(file, root)
        # A file of no split may hold them all, so it is never added to others.
        if split or not by_split:
            by_split.setdefault(split or _unofficial_split(file), file)
    chosen = [
        AnnotationFile(split, file, root, partial(_hints, file, split, root, images))
        for split, file in sorted(by_split.items(), key=lambda entry: (stage(entry[0]), entry[0]))
    ]
    return Source(
        format="coco",
        name=dataset_name(root, None if path.is_dir() else chosen[0].split),
        root=root,
        files=[file.path for file in chosen],
        read=partial(read_splits, chosen),
        as_folder=partial(as_folder, chosen),
        as_json=partial(as_json, chosen),
        picture_hints={file.split: file.picture_hints for file in chosen},
        alternatives=[file for file in instances if file not in by_split.values()],
        is_companion=partial(_is_companion, chosen),
    )


def _is_companion(chosen: list[AnnotationFile], file: Path) -> bool:
    """Captions, keypoints and other splits' instances, beside the files that are read."""
    named = _COMPANION.match(file.name) or file.name.startswith("instances_")
    return bool(named) and any(file.parent.samefile(own.path.parent) for own in chosen)


def _out_of_annotations(folder: Path) -> Path:
    return folder.parent if _ANNOTATION_FOLDER.fullmatch(folder.name) else folder


def _json_files(folder: Path) -> list[Path]:
    children = entries(folder, "*/")
    apart = [child for child in children if _ANNOTATION_FOLDER.fullmatch(child.name)]
    files = [file for child in apart for file in entries(child, _JSON)]
    if not files:  # only then, since a split's folder may hold a million pictures
        files = [file for child in filter(is_split_folder, children) for file in _json_files(child)]
        # A folder with a namesake of a split's file is a split too, whatever it is called.
        places = {Path(*file.relative_to(folder).parts[1:]) for file in files}
        files = sorted({*files, *(child / place for child in children for place in places)})
    return [file for file in [*files, *entries(folder, _JSON)] if file.is_file()]


def _looks_like_coco(file: Path) -> bool:
    """A broken file counts if it is named as annotations, so that its fault is reported."""
    if file.suffix.lower() == ".json" and file.name.lstrip("_").startswith(_ALWAYS):
        return True
    named = file.suffix.lower() == ".json" and split_in(file.stem) == file.stem.rstrip("0123456789")
    if not file.stat().st_size:
        return named
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
        if named and not text[-4096:].rstrip().endswith((b"}", b"]")):
            return True
        if not text[:4096].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
            return False
        keys = (b'"width"', b'"file_name"', b'"annotations"')
        return text.find(b'"images"', 0) >= 0 and any(text.find(key, 0) >= 0 for key in keys)


def _preference(file: Path) -> tuple[object, ...]:
    """Official names first, then the shortest, then the latest year."""
    year = re.search(r"20\d\d", file.stem)
    return (
        not (split_in(file.stem) or is_split_folder(file.parent)),
        not file.name.startswith("instances"),
        len(file.name),
        -int(year[0]) if year else 0,
    )


def _official_split(file: Path, root: Path) -> str | None:
    folders = file.relative_to(root).parts[:-1]
    own = [name for name in folders if not _ANNOTATION_FOLDER.fullmatch(name)]
    return next(filter(None, [*map(split_in, [file.stem, *folders]), *own]), None)


def _unofficial_split(file: Path) -> str:
    prefix, _, rest = file.stem.partition("_")
    return rest if prefix == "instances" and rest else "all"


def _hints(file: Path, split: str, root: Path, images: Path | None) -> FolderHints:
    near = list(dict.fromkeys([_out_of_annotations(file.parent), root]))
    stem = file.stem.removeprefix("instances_")
    return picture_hints(near, [stem, stem.rpartition("_")[2], split], split, images)

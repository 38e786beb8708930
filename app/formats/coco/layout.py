"""Which annotation files make a dataset, and which split each is."""

import mmap
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...core.source import Source
from ..export_marks import is_export, is_export_folder
from ..image_files import stamp_of
from ..naming import (
    NO_SPLIT,
    dataset_name,
    is_shown,
    is_split_folder,
    split_in,
    split_rank,
    subfolders,
    suffix_of,
)
from ..registry import is_of_another
from ..text import head_of, is_compressed
from . import files as coco
from .document import first_names
from .files import IMAGE_INFO, INSTANCES, JSON_FOLDER, AnnotationFile, kind_of, stem_of, subject_of
from .reader import read_splits
from .writer import as_folder, as_json, declared

LOOKS_FOR = "COCO's JSON, in the folder itself, in annotations/ or in a folder for each split"
CODES = """
    bad-companion invalid-keypoints invalid-skeleton keypoints-disagree misnamed-annotations
    missing-caption missing-file-name missing-image-id mixed-id-types repeated-category-id
    repeated-image-id repeated-segments stale-path unjoined-captions unjoined-keypoints
    unknown-image
"""
_MANY, _SAMPLED = 200, 16  # JSON files in one folder
_UNNUMBERED = re.compile(r"^\D*(20\d\d)?\D*$|coco|instances|annotations", re.I)
_IN_A_SPLIT = "_annotations.coco.json"  # as Roboflow and our exports name it
_END_BYTES = 4096  # at each end of a file, that are looked at first
_UNPACKED_BYTES = 1 << 20
_LIST_KEY = re.compile(rb'"(images|annotations)"\s*:\s*\[')
_BEFORE_JSON = b"\xef\xbb\xbf \t\r\n"  # a byte order mark, and white space


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a COCO file or a folder of them, or None if the path is neither."""
    if path.is_dir():
        root = coco.out_of_annotations(path)
        # A companion that may not be read is reported when it is joined, and blocks nothing.
        allowed = (f for f in json_files(path) if kind_of(f) == INSTANCES or os.access(f, os.R_OK))
        found = list(filter(_looks_like_coco, allowed))
    elif is_of_another("coco", path, head_of(path)):
        return None
    elif suffix_of(path) == ".json" or _looks_like_coco(path):
        root, found = coco.out_of_annotations(path.parent), [path]
        root = root.parent if is_split_folder(root) else root
    else:
        return None
    if not found:
        return None

    found.sort(key=_preference)
    chosen = _choose(_without_exports(found), root, images)
    read = [file.path for file in chosen]
    others = [file for file in found if file not in read and kind_of(file) != IMAGE_INFO]
    joined = {path for file in (*read, *others) for path in coco.companions_of(file).values()}
    spare = [file.path for file in chosen if file.optional]
    spare += [path for file in chosen for path in file.companions.values()]
    return Source(
        format="coco",
        name=dataset_name(root, None if path.is_dir() else chosen[0].split),
        root=root,
        files=[file.path for file in chosen if not file.optional],
        read=partial(read_splits, chosen),
        as_folder=partial(as_folder, chosen),
        as_json=partial(as_json, chosen),
        declared=partial(declared, chosen),
        first_names=partial(first_names, chosen[0].path),
        image_hints={file.split: file.image_hints for file in chosen},
        segment_files={file.split: file.segment_files for file in chosen},
        change_key=partial(stamp_of, spare),
        further_files=lambda: spare,
        alternatives=[file for file in others if file not in joined],
        is_companion=partial(_is_companion, chosen),
    )


def _without_exports(found: list[Path]) -> list[Path]:
    """Where all are exports, the oldest stays, with the other splits that are named like it."""
    if own := [file for file in found if not is_export(file)]:
        return own

    def series(file: Path) -> str:
        stem = subject_of(file).lower()
        return re.sub(rf"{re.escape(split_in(stem) or '')}\d*", "", stem)

    oldest = series(min(found, key=lambda file: file.stat().st_mtime_ns))
    return [file for file in found if series(file) == oldest]


def _choose(found: list[Path], root: Path, images: Path | None) -> list[AnnotationFile]:
    """Choose the first file for each split, all of one kind, and any list of test images."""
    kind, by_split = min(map(kind_of, found), key=coco.KINDS.index), dict[str, Path]()
    for file in (file for file in found if kind_of(file) == kind):
        folders, subject = file.relative_to(root).parts[:-1], subject_of(file)
        others = [name for name in folders if not JSON_FOLDER.fullmatch(name)]
        split = next(filter(None, [*map(split_in, [stem_of(file), *folders]), *others]), None)
        # A file of no split may hold them all, so it is never added to others. Nor is
        # test-dev's list of images to test's.
        if (split and kind != IMAGE_INFO) or not by_split:
            by_split.setdefault(
                split or (NO_SPLIT if subject in ("", stem_of(file)) else subject), file
            )
    chosen = [AnnotationFile(split, file, root, images) for split, file in by_split.items()]
    if all(split_rank(split) < split_rank("test") for split in by_split):
        tests = [file for file in found if _lists_test_images(file, images or root)]
        chosen += [AnnotationFile("test", file, root, images, optional=True) for file in tests[:1]]
    return sorted(chosen, key=lambda file: (split_rank(file.split), file.split))


def _lists_test_images(file: Path, base: Path) -> bool:
    """Whether it is `image_info_test2017.json` or its like, with a folder of those images."""
    if kind_of(file) != IMAGE_INFO or not subject_of(file).startswith("test"):
        return False
    names = ("test", f"test{_year_in(file) or 2017}")  # LVIS's has no year
    return any(any((base / inner / name).glob("*")) for inner in ("", "images") for name in names)


def _year_in(file: Path) -> int:
    return int(year[0]) if (year := re.search(r"20\d\d", stem_of(file))) else 0


def _preference(file: Path) -> tuple[object, ...]:
    """Official names first, then the shortest, then the latest year."""
    has_split, name = split_in(stem_of(file)) or is_split_folder(file.parent), file.name.lower()
    return not has_split, not name.startswith("instances"), len(name), -_year_in(file)


def _is_companion(chosen: list[AnnotationFile], file: Path) -> bool:
    """COCO's other files beside those that are read, and the panoptic PNGs."""
    named = suffix_of(file) == ".json" and subject_of(file) != stem_of(file)
    folders = [own.path.parent for own in chosen if named]
    folders += [each for own in chosen for each in own.png_folders if each.is_dir()]
    return any(file.parent.samefile(folder) for folder in folders)


def json_files(folder: Path) -> list[Path]:
    """Return the JSON files in a folder, and in its annotations' or else its splits' folders."""
    children = subfolders(folder)
    apart = [child for child in children if JSON_FOLDER.fullmatch(child.name)]
    files, at_the_top = (
        [f for child in apart for f in _json_in(child)],
        _json_in(folder),
    )
    if all(map(is_export, files)):  # only then, since a split's folder may hold a million images
        by_split = {child: json_files(child) for child in filter(is_split_folder, children)}
        # An export that is named as a split keeps its files in `annotations`. Where every split
        # does, one that copies another's images has leaked instead.
        deeper = [child for child, own in by_split.items() if own and own[0].parent != child]
        if at_the_top or any(own for child, own in by_split.items() if child not in deeper):
            by_split |= {child: [] for child in deeper if is_export_folder(child, around=folder)}
        in_splits = [file for own in by_split.values() for file in own]
        # A folder with a file of the same name as a split's is a split too, whatever it is called.
        own = [file for file in in_splits if not is_export(file)] or in_splits
        inner = {Path(*file.relative_to(folder).parts[1:]) for file in own}
        files = sorted({*files, *in_splits, *(each / path for each in children for path in inner)})
    if not files and all(map(is_export, at_the_top)):  # no split has a usual name
        files = [file for child in children if os.path.isfile(file := child / _IN_A_SPLIT)]  # noqa: PTH113
        files = files if files[1:] else []
    return [file for file in [*files, *at_the_top] if file.is_file()]


def _json_in(folder: Path) -> list[Path]:
    """Of many that are another format's, one for each image, those with numbers are left out."""
    names = []
    with suppress(OSError):
        names = sorted(own for own in os.listdir(folder) if suffix_of(own) == ".json")  # noqa: PTH208
    sample = (folder / name for name in names[:: len(names) // _SAMPLED + 1])
    if len(names) > _MANY and 2 * sum(_is_anothers(file) for file in sample) > _SAMPLED:
        names = list(filter(_UNNUMBERED.search, names))
    return [folder / name for name in names if is_shown(name)]


def _is_anothers(file: Path) -> bool:
    return file.is_file() and is_of_another("coco", file, head_of(file))


def is_named_as_coco(file: Path) -> bool:
    """Return whether the name alone makes a file COCO's, as `instances_val.json` does."""
    return bool(re.fullmatch(r"_*(instances|annotations).*\.json(\.gz)?", file.name, re.I | re.S))


def lies_as_in_a_zip(file: Path) -> bool:
    """Return whether a file is named and placed as an export's zip has it, with its images."""
    if JSON_FOLDER.fullmatch(file.parent.name):
        return (file.parent.parent / subject_of(file)).is_dir()
    return file.name == _IN_A_SPLIT


def _looks_like_coco(file: Path) -> bool:
    """A broken file counts if it is named as annotations, so that its fault is reported."""
    if is_of_another("coco", file, head_of(file)):
        return False
    if is_named_as_coco(file):
        return True
    named = suffix_of(file) == ".json" and split_in(stem_of(file)) == stem_of(file).rstrip(
        "0123456789"
    )
    if not file.stat().st_size:
        return named
    if is_compressed(file):  # to unpack all of it would take long
        head = head_of(file, _UNPACKED_BYTES).lstrip(_BEFORE_JSON)
        return (named and not head) or (head[:1] == b"{" and bool(_LIST_KEY.search(head)))
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
        cut_off = not text[-_END_BYTES:].rstrip().endswith((b"}", b"]"))
        if named and cut_off:
            return True
        if not text[:_END_BYTES].lstrip(_BEFORE_JSON).startswith(b"{"):
            return False
        found = (text.find(key, 0) >= 0 for key in (b'"width"', b'"file_name"', b'"annotations"'))
        return text.find(b'"images"', 0) >= 0 and (cut_off or any(found))


def may_be_coco(ends: Path) -> bool:
    """Return whether a copy with only a file's two ends is too little to tell if it is COCO."""
    return head_of(ends).lstrip(_BEFORE_JSON).startswith(b"{") and not _looks_like_coco(ends)

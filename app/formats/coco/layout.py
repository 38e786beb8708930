"""Which annotation files make a dataset, which split each is, and where its images may be."""

import mmap
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...core.segments import SegmentFiles
from ...core.source import Source
from ...storage.image_files import FolderHints
from ...storage.letter_case import on_disk
from ..export_marks import is_export
from ..image_files import stamp_of
from ..naming import (
    NO_SPLIT,
    dataset_name,
    entries,
    is_split_folder,
    split_in,
    split_rank,
    subfolders,
)
from ..text import head_of
from ..unpacked_exports import is_export_folder
from .files import (
    CAPTIONS,
    IMAGE_INFO,
    INSTANCES,
    KEYPOINTS,
    KINDS,
    PANOPTIC,
    AnnotationFile,
    kind_of,
    subject_of,
)
from .reader import read_splits
from .writer import as_folder, as_json

LOOKS_FOR = "COCO's JSON, in the folder itself, in annotations/ or in a folder for each split"
CODES = """
    bad-companion invalid-keypoints invalid-skeleton keypoints-disagree misnamed-annotations
    missing-caption missing-file-name missing-image-id mixed-id-types repeated-category-id
    repeated-image-id repeated-segments stale-path unjoined-captions unjoined-keypoints
    unknown-image
"""
_IMAGE_FOLDERS = ("images", "JPEGImages", "imgs", "img", "data")
_INNER = ("", "images", "Images")  # of a split's folder, which is too large to list
_JSON = "*.[jJ][sS][oO][nN]"
_ANNOTATION_FOLDER = re.compile(r"(coco[-_]?)?(annotations?|annos?|anns|labels|json)", re.I)
_USUAL_NAMES = ("instances", "annotations")
_END_BYTES = 4096  # at each end of a file, that are looked at first
_BEFORE_JSON = b"\xef\xbb\xbf \t\r\n"  # a byte order mark, and white space


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a COCO file or a folder of them, or None if the path is neither."""
    if path.is_dir():
        root = _out_of_annotations(path)
        found = list(filter(_is_candidate, json_files(path)))
    elif path.suffix.lower() == ".json" or _looks_like_coco(path):
        root, found = _out_of_annotations(path.parent), [path]
        root = root.parent if is_split_folder(root) else root
    else:
        return None
    if not found:
        return None

    found.sort(key=_preference)
    chosen = _choose(_without_exports(found), root, images)
    read = [file.path for file in chosen]
    others = [file for file in found if file not in read and kind_of(file) != IMAGE_INFO]
    joined = {path for file in (*read, *others) for path in _companions(file).values()}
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
    kind = min(map(kind_of, found), key=KINDS.index)
    by_split: dict[str, Path] = {}
    for file in (file for file in found if kind_of(file) == kind):
        split = _official_split(file, root)
        # A file of no split may hold them all, so it is never added to others. Nor is
        # test-dev's list of images to test's.
        if (split and kind != IMAGE_INFO) or not by_split:
            by_split.setdefault(split or _unofficial_split(file), file)
    chosen = [_described(file, split, root, images) for split, file in by_split.items()]
    if all(split_rank(split) < split_rank("test") for split in by_split):
        tests = [file for file in found if _lists_test_images(file, root, images)]
        chosen += [
            replace(_described(file, "test", root, images), optional=True) for file in tests[:1]
        ]
    return sorted(chosen, key=lambda file: (split_rank(file.split), file.split))


def _described(file: Path, split: str, root: Path, images: Path | None) -> AnnotationFile:
    names = [*dict.fromkeys([file.stem, f"panoptic_{subject_of(file)}", f"panoptic_{split}"])]
    # Names without the word come last, since train.json's train/ may hold its images.
    names.sort(key=lambda name: PANOPTIC not in name.lower())
    folders = [on_disk(base, name) for name in names for base in dict.fromkeys([file.parent, root])]
    # Unpacking COCO's zip into a folder of its own name doubles that name.
    segments = SegmentFiles([*folders, folders[0] / file.stem], [root, file.parent])
    hints = partial(_hints, file, split, root, images, _png_folders(segments))
    return AnnotationFile(split, file, root, hints, segments, _companions(file))


def _png_folders(segments: SegmentFiles) -> list[Path]:
    """Return the folders that can hold nothing but panoptic PNGs."""
    return [folder for folder in segments.folders if PANOPTIC in folder.name.lower()]


def _companions(file: Path) -> dict[str, Path]:
    paths = ((kind, on_disk(file.parent, path.name)) for kind, path in companion_files(file))
    found = {kind: path for kind, path in paths if os.path.isfile(path)}  # noqa: PTH113
    return {kind: path for kind, path in found.items() if is_export(file) or not is_export(path)}


def companion_files(file: Path) -> list[tuple[str, Path]]:
    """Return the kinds and paths of the files that would join onto this one, if they exist."""
    kind, subject = kind_of(file), subject_of(file)
    kinds = {INSTANCES: (KEYPOINTS, CAPTIONS), CAPTIONS: ()}.get(kind, (CAPTIONS,))
    # A bare captions.json goes with a file such as annotations.json, which names no split either.
    endings = [f"_{subject}"] if split_in(subject) else ["", f"_{subject}"]
    return [(each, file.with_name(f"{each}{ending}.json")) for each in kinds for ending in endings]


def _lists_test_images(file: Path, root: Path, images: Path | None) -> bool:
    """Whether it is `image_info_test2017.json` or its like, with a folder of those images."""
    subject = subject_of(file)
    if kind_of(file) != IMAGE_INFO or not subject.startswith("test"):
        return False
    year = re.search(r"20\d\d", subject)
    names = ("test", f"test{year[0] if year else 2017}")  # LVIS's has no year
    bases = [images] if images else [root]
    folders = (base / inner / name for base in bases for inner in ("", "images") for name in names)
    return any(any(folder.glob("*")) for folder in folders)


def _is_companion(chosen: list[AnnotationFile], file: Path) -> bool:
    """COCO's other files beside those that are read, and the panoptic PNGs."""
    named = file.suffix.lower() == ".json" and subject_of(file) != file.stem
    folders = [own.path.parent for own in chosen if named]
    folders += [each for own in chosen for each in _png_folders(own.segment_files) if each.is_dir()]
    return any(file.parent.samefile(folder) for folder in folders)


def is_annotation_folder(name: str) -> bool:
    """Return whether a folder's name is one under which COCO's JSON is usually kept."""
    return bool(_ANNOTATION_FOLDER.fullmatch(name))


def _out_of_annotations(folder: Path) -> Path:
    return folder.parent if _ANNOTATION_FOLDER.fullmatch(folder.name) else folder


def json_files(folder: Path) -> list[Path]:
    """Return the JSON files in a folder, and in its annotations' or else its splits' folders."""
    children = subfolders(folder)
    apart = [child for child in children if _ANNOTATION_FOLDER.fullmatch(child.name)]
    files = [file for child in apart for file in entries(child, _JSON)]
    at_the_top = entries(folder, _JSON)
    if all(map(is_export, files)):  # only then, since a split's folder may hold a million images
        in_splits = _in_split_folders(folder, children, has_own=bool(at_the_top))
        # A folder with a file of the same name as a split's is a split too, whatever it is called.
        own = [file for file in in_splits if not is_export(file)] or in_splits
        inner_paths = {Path(*file.relative_to(folder).parts[1:]) for file in own}
        files = sorted(
            {*files, *in_splits, *(each / inner for each in children for inner in inner_paths)}
        )
    return [file for file in [*files, *at_the_top] if file.is_file()]


def _in_split_folders(folder: Path, children: list[Path], has_own: bool) -> list[Path]:
    """Return the JSON files of the splits' folders, but not of an export that is named as one.

    An export keeps them in `annotations`. Where every split does, one that copies another's images
    has leaked instead.
    """
    by_split = {child: json_files(child) for child in filter(is_split_folder, children)}
    apart = [child for child, own in by_split.items() if own and own[0].parent != child]
    if has_own or any(own for child, own in by_split.items() if child not in apart):
        for child in apart:
            if is_export_folder(child, around=folder):
                del by_split[child]
    return [file for own in by_split.values() for file in own]


def _is_candidate(file: Path) -> bool:
    """A companion that may not be read is reported when it is joined, and blocks nothing."""
    return (kind_of(file) == INSTANCES or os.access(file, os.R_OK)) and _looks_like_coco(file)


def is_named_as_coco(file: Path) -> bool:
    """Return whether the name alone makes a file COCO's, as `instances_val.json` does."""
    return file.suffix.lower() == ".json" and file.name.lower().lstrip("_").startswith(_USUAL_NAMES)


def lies_as_in_a_zip(file: Path) -> bool:
    """Return whether a file is named and placed as an export's zip has it, with its images."""
    if is_annotation_folder(file.parent.name):
        return (file.parent.parent / subject_of(file)).is_dir()
    return file.name == "_annotations.coco.json"


def _looks_like_coco(file: Path) -> bool:
    """A broken file counts if it is named as annotations, so that its fault is reported."""
    if is_named_as_coco(file):
        return True
    named = file.suffix.lower() == ".json" and split_in(file.stem) == file.stem.rstrip("0123456789")
    if not file.stat().st_size:
        return named
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as text:
        cut_off = not text[-_END_BYTES:].rstrip().endswith((b"}", b"]"))
        if named and cut_off:
            return True
        if not text[:_END_BYTES].lstrip(_BEFORE_JSON).startswith(b"{"):
            return False
        keys = (b'"width"', b'"file_name"', b'"annotations"')
        return text.find(b'"images"', 0) >= 0 and (
            cut_off or any(text.find(key, 0) >= 0 for key in keys)
        )


def may_be_coco(ends: Path) -> bool:
    """Return whether a copy with only a file's two ends is too little to tell if it is COCO."""
    return head_of(ends).lstrip(_BEFORE_JSON).startswith(b"{") and not _looks_like_coco(ends)


def _preference(file: Path) -> tuple[object, ...]:
    """Official names first, then the shortest, then the latest year."""
    year = re.search(r"20\d\d", file.stem)
    return (
        not (split_in(file.stem) or is_split_folder(file.parent)),
        not file.name.lower().startswith("instances"),
        len(file.name),
        -int(year[0]) if year else 0,
    )


def _official_split(file: Path, root: Path) -> str | None:
    folders = file.relative_to(root).parts[:-1]
    own = [name for name in folders if not _ANNOTATION_FOLDER.fullmatch(name)]
    return next(filter(None, [*map(split_in, [file.stem, *folders]), *own]), None)


def _unofficial_split(file: Path) -> str:
    subject = subject_of(file)
    return subject if subject not in ("", file.stem) else NO_SPLIT


def _hints(
    file: Path, split: str, root: Path, images: Path | None, pngs: list[Path]
) -> FolderHints:
    """Say where the images may be. The folders `pngs` are left out, since masks share names."""
    near = list(dict.fromkeys([_out_of_annotations(file.parent), root]))
    stem = subject_of(file) or file.stem
    hints = _image_hints(near, [stem, stem.rpartition("_")[2], split], split, images)
    likely, possible = ([f for f in own if f not in pngs] for own in (hints.likely, hints.possible))
    return replace(hints, likely=likely, possible=possible)


def _image_hints(
    near: Sequence[Path], own_names: Sequence[str], split: str, images: Path | None
) -> FolderHints:
    """List the folders that may hold one split's images.

    Args:
        near: The dataset's folders around the annotation file, nearest first.
        own_names: What a folder of this split alone may be called.
        images: The user's own choice. The usual folders then serve only for links that lead there.
    """

    def is_other_split(name: str) -> bool:
        """Splits often reuse file names, so another split's folder must never be used."""
        stages = {split_rank(split_in(name)), split_rank(split)}
        return len(stages) == 2 and split_rank(None) not in stages

    usual = [on_disk(folder, name) for folder in near for name in _IMAGE_FOLDERS]
    usual = list(filter(Path.is_dir, [*usual, *(each / "images" for each in usual)]))

    def under(bases: Sequence[Path]) -> list[Path]:
        own = [
            on_disk(base, name) / inner for base in bases for name in own_names for inner in _INNER
        ]
        return [*own, *bases]

    bases = [images, on_disk(images, "images")] if images else [*near, *usual]
    linked = list(filter(_has_links, under([*near, *usual]))) if images else []
    children = [c for base in bases for c in subfolders(base) if not is_other_split(c.name)]
    return FolderHints(
        roots=[*near, *usual, *([images] if images else [])],
        likely=list(dict.fromkeys([*under(bases), *linked])),
        possible=list(dict.fromkeys(c / inner for c in children for inner in _INNER)),
        trees=[images] if images else [folder for folder in usual if folder.name != "data"],
        is_other_split=is_other_split,
    )


def _has_links(folder: Path) -> bool:
    return any(entry.is_symlink() for entry in folder.glob("*"))

"""One split's JSON file: what its name says, and the files and folders that go with it."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...core.segments import SegmentFiles
from ...storage.image_files import FolderHints
from ...storage.letter_case import on_disk
from ..export_marks import is_export
from ..naming import split_in, split_rank, subfolders, without_gz

INSTANCES, PANOPTIC, KEYPOINTS = "instances", "panoptic", "person_keypoints"
CAPTIONS, IMAGE_INFO = "captions", "image_info"
KINDS = (INSTANCES, PANOPTIC, KEYPOINTS, "stuff", CAPTIONS, IMAGE_INFO)  # a folder opens its first
JSON_FOLDER = re.compile(r"(coco[-_]?)?(annotations?|annos?|anns|labels|json)", re.I)
_NAME = re.compile(rf"(?:lvis_v[\d.]+_)?({'|'.join(KINDS)})(?:[_.](.*))?", re.DOTALL | re.I | re.A)
_IMAGE_FOLDERS = ("images", "JPEGImages", "imgs", "img", "data")
_INNER = ("", "images", "Images")  # of a split's folder, which is too large to list


def stem_of(file: Path) -> str:
    """Return the name without `.json` or `.json.gz`."""
    return without_gz(file).stem


def kind_of(file: Path) -> str:
    """Return one of `KINDS`, by the name alone. A name that gives none is that of instances."""
    return named[1].lower() if (named := _NAME.fullmatch(stem_of(file))) else INSTANCES


def subject_of(file: Path) -> str:
    """Return the name without its kind: `val2017` for `captions_val2017.json`."""
    return (named[2] or "") if (named := _NAME.fullmatch(stem_of(file))) else stem_of(file)


def out_of_annotations(folder: Path) -> Path:
    return folder.parent if JSON_FOLDER.fullmatch(folder.name) else folder


def companion_names(file: Path) -> dict[str, str]:
    """Return the names of the files that would join onto this one, each with its kind."""
    subject = subject_of(file)
    kinds = {INSTANCES: (KEYPOINTS, CAPTIONS), CAPTIONS: ()}.get(kind_of(file), (CAPTIONS,))
    # A bare captions.json goes with a file such as annotations.json, which names no split either.
    endings = [f"_{subject}"] if split_in(subject) else ["", f"_{subject}"]
    return {f"{kind}{ending}.json": kind for kind in kinds for ending in endings}


def companions_of(file: Path) -> dict[str, Path]:
    """Return the keypoints and captions that join onto a file, by kind."""
    names = companion_names(file).items()
    paths = (
        (kind, on_disk(file.parent, name + end)) for end in (".gz", "") for name, kind in names
    )
    found = {kind: path for kind, path in paths if os.path.isfile(path)}  # noqa: PTH113
    return {kind: path for kind, path in found.items() if is_export(file) or not is_export(path)}


@dataclass(frozen=True)
class AnnotationFile:
    """The file that is read for one split."""

    split: str
    path: Path
    root: Path
    images: Path | None  # the user's own choice. The usual folders then serve only for links to it
    optional: bool = False  # the dataset opens even if this file does not

    def relative(self, path: Path | None = None) -> str:
        """Return the path of this file or a companion from the dataset's folder."""
        return (path or self.path).relative_to(self.root).as_posix()

    @cached_property
    def companions(self) -> dict[str, Path]:
        return companions_of(self.path)

    @cached_property
    def segment_files(self) -> SegmentFiles:
        file, bases = self.path, [*dict.fromkeys([self.path.parent, self.root])]
        names = dict.fromkeys(
            [stem_of(file), f"panoptic_{subject_of(file)}", f"panoptic_{self.split}"]
        )
        # Names without the word come last, since train.json's train/ may hold its images.
        ordered = sorted(names, key=lambda name: PANOPTIC not in name.lower())
        folders = [on_disk(base, name) for name in ordered for base in bases]
        # Unpacking COCO's zip into a folder of its own name doubles that name.
        return SegmentFiles([*folders, folders[0] / stem_of(file)], bases)

    @cached_property
    def png_folders(self) -> list[Path]:
        """The folders that can hold nothing but panoptic PNGs, which share the images' names."""
        return [each for each in self.segment_files.folders if PANOPTIC in each.name.lower()]

    def is_other_split(self, name: str) -> bool:
        """Splits often reuse file names, so another split's folder must never be used."""
        stages = {split_rank(split_in(name)), split_rank(self.split)}
        return len(stages) == 2 and split_rank(None) not in stages

    def image_hints(self) -> FolderHints:
        """List the folders that may hold the split's images."""
        near = [*dict.fromkeys([out_of_annotations(self.path.parent), self.root])]
        usual = [on_disk(folder, name) for folder in near for name in _IMAGE_FOLDERS]
        usual = list(filter(Path.is_dir, [*usual, *(each / "images" for each in usual)]))
        stem, images = subject_of(self.path) or stem_of(self.path), self.images

        def under(bases: list[Path]) -> list[Path]:
            names = (stem, stem.rpartition("_")[2], self.split)
            own = (on_disk(base, name) for base in bases for name in names)
            return [*(folder / inner for folder in own for inner in _INNER), *bases]

        bases = [images, on_disk(images, "images")] if images else [*near, *usual]
        replaced = under([*near, *usual]) if images else []
        likely = [*under(bases), *(f for f in replaced if any(map(Path.is_symlink, f.glob("*"))))]
        children = [
            c for base in bases for c in subfolders(base) if not self.is_other_split(c.name)
        ]
        possible = [child / inner for child in children for inner in _INNER]
        return FolderHints(
            roots=[*near, *usual, *filter(None, [images])],
            likely=[each for each in dict.fromkeys(likely) if each not in self.png_folders],
            possible=[each for each in dict.fromkeys(possible) if each not in self.png_folders],
            trees=[images] if images else [folder for folder in usual if folder.name != "data"],
            is_other_split=self.is_other_split,
        )

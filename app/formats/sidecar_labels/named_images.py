"""Formats in which one file names many images: find those files, and then the images."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, cast
from urllib.parse import unquote

from ...core.records import RecordWriter
from ...core.source import Source
from ...core.splits import Category, Finding, Split
from ...errors import DatasetError
from ...progress import Progress
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.image_files import FolderHints
from ...storage.letter_case import folded, without_hash
from ...words import readable
from ..export_marks import is_export, is_exported_picture
from ..image_files import files_below, hints_at, stamp_of
from ..naming import NO_SPLIT, dataset_name, is_tool_folder, split_in, split_rank
from ..text import plain_head
from ..unread_files import BrokenFiles
from .folders import Tree
from .listing import UNLISTED, Entry, Listing, folder_of, precedence
from .pairing import cleaned_stem, may_be_mask
from .reader import LabelledImage, LabelReader

Parser = Callable[[Path], Iterable[LabelledImage | Category | Finding]]
"""Yields a file's images, any categories that it declares, and findings about the file itself.

It refuses the whole file with a `DatasetError` that begins with the file's path and a colon.
"""

_MAX_OPENED = 24  # files of each folder, in looking for a format
_URL = re.compile(r"[a-z][a-z\d+]+://|/data/", re.I)
# Label Studio's local storage, and its proxy for a bucket's files, give the path as a parameter.
_PATH_PARAMETER = re.compile(r"[?&]d=([^&]*)")
_EMPTY_PART = re.compile(r"(^|/)\.?(/|$)")  # of a path, which pathlib would leave out
_LEADS_OUT = re.compile(r"^/|:|(^|/)\.\./")


def find_files(
    path: Path, images: Path | None, suffixes: tuple[str, ...], fits: Callable[[str, bytes], object]
) -> tuple[Tree, list[Path]]:
    """Return a path's tree, and the files in its usual folders that fit by their path and head.

    A path that is a file gives only itself, and a split's folder only its own files.
    """
    tree = Tree.around(path if path.is_dir() else path.parent, images)
    suffixes += (".json.gz",) if ".json" in suffixes else ()
    if path.is_dir():
        folders = (each for each in tree.folders if each.is_relative_to(path))
        files = [file for each in folders for file in tree.files_in(each, suffixes)[:_MAX_OPENED]]
    else:
        files = [str(path)] if path.name.lower().endswith(suffixes) else []
    found = (Path(f) for f in files if Path(f).is_file() and fits(f, plain_head(f)))
    return tree, [file for file in found if not is_export(file)]


def named_images_source(
    format: str,
    path: Path,
    tree: Tree,
    files: Sequence[Path],
    parse: Parser,
    unnamed: bool = False,
    splits: Mapping[Path, str | None] | None = None,
) -> Source | None:
    """Make the source for what `find_files` found at a path, or return None if that is nothing.

    Args:
        unnamed: Add the images that lie beside the named ones, for a format that has no way to
            name an image without objects.
        splits: The files to read, each with its split. By default, one is chosen for each split.
    """
    if not files:
        return None
    splits = splits or one_for_each_split(tree, files)

    @cache
    def image_files() -> list[str]:
        return list(images_in(tree))

    def read(records: RecordWriter, progress: Progress) -> list[Split]:
        progress("reading labels", 0)
        found, broken = _NamedImages(tree, image_files()), BrokenFiles(tree.root)
        read_any = False
        for file, split in splits.items():
            with broken.skipping(file):
                found.add(file, split, list(parse(file)))
                read_any = True
        broken.refuse_unless(read_any)
        found.listing.findings += broken.findings
        if unnamed:
            found.add_unnamed()
        if not found.listing.entries and not found.listing.findings:
            raise DatasetError(f"{files[0]}: it names no image. Export it again, with its images.")
        return LabelReader(found.parsed, found.declared, found.listing, records).splits(progress)

    def hints() -> FolderHints:
        """A server that lists nothing leaves the names as written, to be tried in `images` too."""
        top = tree.images or tree.root
        return replace(hints_at(top, *tree.tops, *tree.links), likely=[top, top / "images"])

    named = None if path == tree.root else next(iter(splits.values()))
    return Source(
        format=format,
        name=dataset_name(tree.root, named),
        root=tree.root,
        files=list(splits),
        read=read,
        image_hints=defaultdict(lambda: hints),
        change_key=lambda: stamp_of(image_files()),
        alternatives=[file for file in files if file not in splits],
        file_per_image=True,
    )


def one_for_each_split(tree: Tree, files: Sequence[Path]) -> dict[Path, str | None]:
    """Choose a file for each split. One that names none may hold them all, so it is never added."""
    chosen: dict[str | None, Path] = {}
    for file in sorted(files, key=lambda file: (len(file.name), file)):
        chosen.setdefault(tree.split_at(str(file)) or split_in(file.stem), file)
    splits = sorted(filter(None, chosen), key=precedence)
    return {chosen[split]: split for split in splits} or {chosen[None]: None}


def images_in(tree: Tree) -> Iterator[str]:
    """Of a home folder, only the usual folders are searched."""
    from ..classification.folder_layout import is_home

    if tree.images:
        yield from files_below(tree.images)
        return
    yield from tree.files_in(tree.root, IMAGE_SUFFIXES)
    tops = set(tree.top_folders)
    if not is_home(tree.root):
        others = (
            tree.root / name for name in tree.listed(tree.root)[0] if not is_tool_folder(name)
        )
        tops.update(each for each in others if not each.is_symlink())
    for top in sorted(tops):
        yield from files_below(top)


def path_in(name: str) -> str:
    """Return the path in an image's name or URL, with forward slashes."""
    if _URL.match(name):
        parameter = _PATH_PARAMETER.search(name)
        name = unquote(parameter[1] if parameter else name.partition("?")[0])
    return name.replace("\\", "/")


class ImageFinder:
    """Finds the image that a name stands for, among a tree's."""

    def __init__(self, tree: Tree, images: Sequence[str]) -> None:
        self._tree, self._images, self._all = tree, set(images), _SameName(tree, images)

    def find(self, name: str, file: str, split: str | None = None) -> str | None:
        """Return the image that `file` means by a name, or None if there is none or no telling.

        Names are compared as written, then in any letter case, and then without the suffix and
        the hash of an upload.
        """
        path = path_in(name)
        for start in (folder_of(file), *self._tree.tops):
            if (exact := os.path.normpath(f"{start}/{path}")) in self._images:
                return exact
        *folders, base = path.split("/")
        for own, theirs in _KEYS:
            if found := self._all.by_part(1, theirs).get(own(base)):
                for place, folder in enumerate(reversed(folders), 2):
                    if len(found.images) == 1 or not (
                        fewer := found.by_part(place, folded).get(folded(folder))
                    ):
                        break
                    found = fewer
                return found.nearest(file, split)
        return None


class _SameName:
    """Images whose paths end alike. Thousands may, as the frames of videos do."""

    __slots__ = ("_known", "_tree", "images")

    def __init__(self, tree: Tree, images: Sequence[str]) -> None:
        self._tree, self.images, self._known = tree, images, dict[object, Any]()

    def by_part(self, place: int, key: Callable[[str], str]) -> dict[str, "_SameName"]:
        """Group them by a part of their paths, counted from 1 at the end."""
        if (place, key) not in self._known:
            groups = defaultdict(list)
            for image in self.images:
                if len(parts := self._tree.relative(image).split("/")) >= place:
                    groups[key(parts[-place])].append(image)
            self._known[place, key] = {k: _SameName(self._tree, own) for k, own in groups.items()}
        return cast("dict[str, _SameName]", self._known[place, key])

    def nearest(self, file: str, split: str | None) -> str | None:
        """Return the one that is in the split, is no mask, or is nearest to the file."""

        def closeness(image: str) -> tuple[bool, ...]:
            in_split = split_rank(self._tree.split_at(image)) == split_rank(split)
            is_mask = may_be_mask(self._tree.relative(image))
            return in_split, not is_mask, image.startswith(f"{folder_of(file)}{os.sep}")

        if len(self.images) == 1:
            return self.images[0]
        if (file, split) not in self._known:
            first, second = sorted(self.images, key=closeness, reverse=True)[:2]
            self._known[file, split] = first if closeness(first) > closeness(second) else None
        return cast("str | None", self._known[file, split])


def _unhashed(name: str) -> str:
    return cleaned_stem(without_hash(name))


# How a written name and a file's are compared, the closest first. Only one side loses its hash.
_KEYS: Sequence[tuple[Callable[[str], str], Callable[[str], str]]] = (
    *((key, key) for key in (str, folded, cleaned_stem)),
    (_unhashed, cleaned_stem),
    (cleaned_stem, _unhashed),
)


class _NamedImages:
    """Turns the images that files name into a listing's entries."""

    def __init__(self, tree: Tree, images: list[str]) -> None:
        self.listing, self.declared = Listing(tree, [], elsewhere=tree.images), list[Category]()
        self._tree, self._images, self._finder = tree, images, ImageFinder(tree, images)
        self._parsed: dict[int, LabelledImage] = {}  # by the identity of its entry
        self._taken: dict[str, Entry] = {}  # by image
        folders = set(map(folder_of, images))
        self._ranks = {split_rank(tree.split_at(f"{each}{os.sep}")) for each in folders}

    def parsed(self, _: Tree, entry: Entry) -> LabelledImage:
        return self._parsed.pop(id(entry))

    def add(
        self, file: Path, split: str | None, parts: list[LabelledImage | Category | Finding]
    ) -> None:
        tree, text = self._tree, str(file)
        self.declared += [each for each in parts if isinstance(each, Category)]
        findings = (each for each in parts if isinstance(each, Finding))
        self.listing.findings += [replace(each, file=tree.relative(file)) for each in findings]
        images = [each for each in parts if isinstance(each, LabelledImage)]
        found = [self._finder.find(each.name, text, each.split or split) for each in images]
        # Where different names lead to one image, only a name that spells its path may have it.
        claims = Counter(own for own, _ in {*zip(found, (e.name for e in images), strict=True)})
        for image, own in zip(images, found, strict=True):
            path = path_in(image.name)
            path = str(PurePosixPath(path)) if _EMPTY_PART.search(path) else path
            if own and claims[own] > 1 and not own.replace(os.sep, "/").endswith(f"/{path}"):
                own = None
            name = image.split or split or tree.split_at(own or path) or NO_SPLIT
            if own and self._is_another_splits(own, name):
                own = None
            image.name = PurePosixPath(path).name if _LEADS_OUT.search(path) else path
            self._add_entry(Entry(own, text, [readable(name)]), image)

    def _is_another_splits(self, image: str, split: str) -> bool:
        """Splits reuse names. One that has a folder of its own never takes another's image."""
        ranks = split_rank(self._tree.split_at(image)), split_rank(split)
        return ranks[0] != ranks[1] and split_rank(None) not in ranks and ranks[1] in self._ranks

    def _add_entry(self, entry: Entry, image: LabelledImage) -> None:
        """An image that several splits list is counted once, with the labels of the first."""
        first = self._taken.setdefault(entry.image, entry) if entry.image else entry
        if first is not entry and entry.splits[0] not in first.splits:
            first.join(entry.splits[0])
            return
        if first is not entry:
            fault = f"{image.name[:200]} is listed more than once, and is shown each time."
            self.listing.report("repeated-image-id", f"{fault} Keep one record.", entry.file)
        self.listing.entries.append(entry)
        self._parsed[id(entry)] = image

    def add_unnamed(self) -> None:
        """Add the other images of the folders that hold named ones, to those ones' split."""
        splits: dict[str, set[str]] = defaultdict(set)
        for image, entry in self._taken.items():
            splits[folder_of(image)].add(entry.splits[0])
        for image in self._images:
            own = splits.get(folder_of(image))
            if own and image not in self._taken and not is_exported_picture(image):
                split = min(own) if len(own) == 1 else UNLISTED
                self.listing.entries.append(Entry(image, None, [split]))

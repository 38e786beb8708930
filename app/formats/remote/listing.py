"""List no more of a URL than is needed: its annotation folders, then a sample, then all of it."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ...errors import DatasetError, DeniedError
from ...progress import Progress, tracked
from ...storage.decoding import IMAGE_SUFFIXES
from ...storage.remote.directory import ALL, Listing, joined
from ...storage.remote.mirror import Mirror
from ...storage.remote.stores import PAGE, RequestPool
from ..coco.files import JSON_FOLDER, companion_names
from ..image_files import MAX_DEPTH
from ..naming import is_shown
from ..sidecar_labels.folders import is_usual

_MAX_LEVELS_UP = 3  # from a part of a dataset, such as labels/val, to its folder
_SAMPLED_DEPTH = 6
_SAMPLED_CHILDREN = 12  # of each folder, besides those with usual names
_SAMPLED_FOLDERS = 150
_AMONG_IMAGES = ("_annotations.coco.json", "annotations.json", "{}.json", "instances_{}.json")


class Lister:
    """Lists the folders of one URL into its mirror."""

    def __init__(self, mirror: Mirror, progress: Progress, is_images: bool = False) -> None:
        """`is_images` marks the URL of --images, a folder that need not be listable."""
        self.mirror = mirror
        self._progress = progress
        self._is_images = is_images
        self.listings = mirror.directory.listings
        self._folder = mirror.url.path
        self._asked: set[str] = set()

    def locate(self, alone: bool = False) -> None:
        """Find what the URL names and, unless it is wanted `alone`, the dataset's folder."""
        mirror, url, directory = self.mirror, self.mirror.url, self.mirror.directory
        stamp = denial = None
        try:
            stamp = None if self._is_images else directory.ask(url.path)
        except DeniedError as error:  # a server may deny a folder's name, yet allow its files
            denial = error
        if stamp and stamp.size == 0 and not alone and "." not in url.path.rpartition("/")[2]:
            stamp = None  # some tools mark a folder with an empty file of its name
        self._folder = url.path.rpartition("/")[0] if stamp else url.path
        if stamp:
            mirror.make_folder(self._folder)
            mirror.place_file(url.path, stamp)
        elif alone or not (self._is_images or directory.store.can_list):
            advice = "" if alone else " A web folder cannot be listed: give its annotation file."
            raise denial or DatasetError(f"{url}: there is no such file. Check the URL.{advice}")
        elif self._is_images and not directory.store.has_pages:
            mirror.make_folder(url.path)
        else:
            self._list_given()
        if not (alone or self._is_images):
            mirror.coverage.top = _top_of(self._folder)

    def _list_given(self) -> None:
        url, directory = self.mirror.url, self.mirror.directory
        directory.list({url.path: PAGE}, self._progress)
        own = self.listings[url.path]
        if own.denial and not self._is_images:
            raise own.denial
        if own.is_complete and not (own.files or own.folders):
            raise DatasetError(f"{url}: there is no such file or folder. Check the URL.")
        self.mirror.place_folder(url.path)

    def list_annotations(self) -> None:
        """List the dataset's folder, and those in which COCO, IDX and CIFAR may keep files."""
        has_pages = self.mirror.directory.store.has_pages
        if self._is_images and not has_pages:
            return

        def wanted(names: list[str], depth: int) -> list[str]:
            if not has_pages:
                return list(filter(JSON_FOLDER.fullmatch, names))
            return _sample_of(names, _SAMPLED_CHILDREN if depth == 0 else 0)

        self._explore(wanted, depth=3)

    def list_sample(self) -> None:
        """List the first page of a few folders at each depth, which is enough for any format."""
        self._explore(lambda names, _: _sample_of(names, _SAMPLED_CHILDREN), _SAMPLED_DEPTH)

    def _explore(self, wanted: Callable[[list[str], int], list[str]], depth: int) -> None:
        top, parts = self.mirror.coverage.top, self._folder.split("/")
        on_the_way = ["/".join(parts[:count]) for count in range(len(parts) + 1)]
        self._list([folder for folder in on_the_way if len(folder) >= len(top)], PAGE)
        level, left = [top], _SAMPLED_FOLDERS
        for below in range(depth):
            level = [
                joined(folder, name)
                for folder in level
                for name in wanted(self._children(folder), below)
            ][:left]
            left -= len(level)
            self._list(level, PAGE)
        self._ask_for_annotations()

    def list_below(self, local: Path, limit: float = ALL) -> bool:
        """List a folder at every depth, up to `limit` names. Return whether that took requests."""
        top, is_new = self.mirror.remote(local), False
        level = [] if top is None else [top]
        for _ in range(MAX_DEPTH + 1):
            level = level if limit == ALL else level[:_SAMPLED_FOLDERS]
            if not level or limit <= 0:
                break
            is_new |= self._list(level, max(PAGE, limit / len(level)))
            limit -= sum(len(self.listings[folder].files) + 1 for folder in level)
            level = [joined(folder, name) for folder in level for name in self._children(folder)]
        return is_new

    def list_unannotated(self, files: Iterable[Path]) -> bool:
        """Where annotation files lie among the images, list the splits with none to their end.

        Their files may come after the first page. Returns whether that took requests.
        """
        folders = {self.mirror.local(folder): folder for folder in self.listings}
        annotated = {file.parent for file in files} & folders.keys()
        parents = {
            local.parent
            for local in annotated
            if local.parent.is_relative_to(self.mirror.given)
            and any(n.lower().endswith(IMAGE_SUFFIXES) for n in self.listings[folders[local]].files)
        }
        others = sorted(folders.keys() - annotated)
        return self._list([folders[local] for local in others if local.parent in parents], ALL)

    def files(self, is_wanted: Callable[[str], bool]) -> Iterator[list[Path]]:
        """Yield the wanted files of each listed folder, in order of name."""
        for folder, listing in list(self.listings.items()):
            names = sorted(filter(is_wanted, listing.files.keys() - listing.folders))
            yield [self.mirror.local(joined(folder, name)) for name in names]

    def _children(self, folder: str) -> list[str]:
        return sorted(filter(is_shown, self.listings[folder].folders))

    def _list(self, folders: list[str], limit: float) -> bool:
        def is_due(own: Listing | None) -> bool:
            return not own or not (own.is_complete or own.is_unlistable or limit <= PAGE)

        due = [folder for folder in folders if is_due(self.listings.get(folder))]
        self.mirror.directory.list(dict.fromkeys(due, limit), self._progress)
        for folder in tracked(due, self._progress, f"listing {self.mirror.url}"):
            self.mirror.place_folder(folder)
        return bool(due)

    def _ask_for_annotations(self) -> None:
        """In a folder that is not listed to its end, files are asked for by their likely names."""
        if self._is_images:
            return
        mirror = self.mirror
        partial = [folder for folder, own in self.listings.items() if not own.is_complete]
        paths = set()
        for folder in partial:
            if not self.listings[folder].is_unlistable:
                paths |= {joined(folder, name) for name in self._likely_in(folder)}
            elif folder == mirror.coverage.top:
                mirror.make_folder(joined(folder, "images"))  # so that images are sought there
        if self._folder in partial and self._folder != mirror.url.path:
            paths |= {joined(self._folder, name) for name in _companions(mirror.given)}
        due = sorted(path for path in paths - self._asked if path not in mirror.stamps)
        self._asked.update(due)
        RequestPool(self._progress, f"listing {mirror.url}").map(mirror.place_if_there, due)

    def _likely_in(self, folder: str) -> set[str]:
        """Guess JSON names: the usual ones, those like other splits', and those found before."""
        parent, _, split = folder.rpartition("/")
        names = {
            each
            for other, own in self.listings.items()
            if other.rpartition("/")[0] == parent
            for name in own.files
            if name.lower().endswith(".json")
            for each in (name, name.replace(other.rpartition("/")[2] or split, split))
        }
        before = os.listdir(self.mirror.local(folder))  # noqa: PTH208
        return {
            *(name.format(split) for name in _AMONG_IMAGES),
            *sorted(names)[:8],
            *sorted(name for name in before if name.lower().endswith(".json"))[:8],
        }


def _sample_of(names: list[str], others: int) -> list[str]:
    usual = [name for name in names if _is_part(name)]
    return [*usual, *[name for name in names if name not in usual][:others]]


def _is_part(name: str) -> bool:
    is_known = is_usual(name) or name.lower() in ("imagesets", "data")
    return is_known or bool(JSON_FOLDER.fullmatch(name))


def _top_of(folder: str) -> str:
    """As on disk, `annotations` or `labels/val` opens with the images that lie around it."""
    for _ in range(_MAX_LEVELS_UP):
        parent, _, name = folder.rpartition("/")
        in_sets = parent.rpartition("/")[2].lower() == "imagesets"
        if not (name and name.lower() != "data" and (_is_part(name) or in_sets)):
            break
        folder = parent
    return folder


def _companions(file: Path) -> set[str]:
    """Name what may go with a file: COCO's keypoints and captions, or the labels of IDX or npz."""
    if file.suffix.lower() == ".json":
        return set(companion_names(file))
    labels = file.name.replace("images", "labels").replace("imgs", "labels")
    return {labels.replace("idx3", "idx1")}

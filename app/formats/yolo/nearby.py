"""Find a dataset's YAML where projects keep it: further up, or in a folder of configs."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path, PureWindowsPath

from ...core.splits import Finding
from ...errors import DatasetError
from ...storage.files import mirror_of
from ...storage.letter_case import folded, on_disk
from ..naming import first_entries
from ..sidecar_labels.folders import Tree, contents
from .config import MAX_CONFIG_BYTES, YAML_SUFFIXES, Config, read_yaml

_LEVELS_UP = 4
_LEVELS_DOWN = 3  # as to ultralytics/cfg/datasets
_MAX_FOLDERS = 40  # of any name, on each of the nearest levels
_MAX_FILES = 200
_DISAGREEMENT = (
    "Another YAML leads here too, and names the classes differently, so neither is used. "
    "Open the right one, and give this folder with --images."
)
_CONFIG_FOLDER = re.compile(
    r"(data[-_]?)?(cfgs?|confs?|configs?|ya?mls?)|data(sets?)?|yolo.*|ultralytics", re.I
)


def configs_near(tree: Tree) -> tuple[list[Config], list[Finding]]:
    """Return the configs outside a dataset's top folder that lead to it, the nearest first.

    Their paths are rewritten to start from that folder. The findings say why none can be used: they
    disagree on the names, or a file that may lead there is broken.
    """
    if mirror_of(tree.root):
        return [], []
    tops = [tree.root, *tree.root.parents[:_LEVELS_UP]]
    usual = dict.fromkeys(each for top in tops for each in _config_folders(top, _LEVELS_DOWN))
    folders = usual | dict.fromkeys(each for top in tops[:3] for each in _small_folders(top))
    trees = (Tree(folder, None) for folder in folders if folder != tree.root)
    files = [(own, Path(file)) for own in trees for file in own.files_in(own.root, YAML_SUFFIXES)]
    found, faults = [], {}
    for own, file in [each for each in files if _may_lead_to(tree.root, *each)][:_MAX_FILES]:
        try:
            if (config := read_yaml(own, file)) and (moved := _moved_to(tree.root, config)):
                found.append(moved)
        except DatasetError as error:
            if file.parent in usual:
                cause = str(error).removeprefix(f"{file}: ")
                faults[file] = f"It may name the classes, but {cause}"
    if found and all(each.names == found[0].names for each in found):
        return found, []
    faults |= dict.fromkeys((each.files[0] for each in found), _DISAGREEMENT)
    names = {file: Path(os.path.relpath(file, tree.root)).as_posix() for file in faults}
    return [], [Finding("missing-names", "warning", faults[f], file=names[f]) for f in faults]


def _config_folders(top: Path, depth: int) -> Iterator[Path]:
    yield top
    for name in filter(_CONFIG_FOLDER.fullmatch, contents(top)[0] if depth else []):
        yield from _config_folders(top / name, depth - 1)


def _small_folders(top: Path) -> Iterator[Path]:
    for name in contents(top)[0][:_MAX_FOLDERS]:
        folder = top / name
        if not folder.is_symlink() and len(first_entries(folder, 2 * _MAX_FILES)) <= _MAX_FILES:
            yield folder


def _may_lead_to(root: Path, tree: Tree, file: Path) -> bool:
    """A YAML outside a folder has to spell its name, and most need then not be parsed."""
    text = folded(tree.head(file, MAX_CONFIG_BYTES).decode(errors="ignore"))
    return root in file.parents or any(folded(each.name) in text for each in (root, root.resolve()))


def _moved_to(root: Path, config: Config) -> Config | None:
    """Return the config with its paths from `root`, or None if it is another dataset's."""
    real = Path(os.path.realpath(root))
    for start in _starts(config, root):
        split_paths: dict[str, list[str]] = {}
        paths = [(s, _joined(start, each)) for s, own in config.split_paths.items() for each in own]
        for split, path in paths:
            if path.is_relative_to(real):
                split_paths.setdefault(split, []).append(path.relative_to(real).as_posix())
        is_root = config.path and start == real and not split_paths
        if is_root or any(os.path.lexists(on_disk(real, p)) for p in chain(*split_paths.values())):
            return replace(config, path="", split_paths=split_paths)
        if any(os.path.lexists(path) for _, path in paths):
            return None
    return None


def _starts(config: Config, root: Path) -> Iterator[Path]:
    """Yield what `path` may mean, the likeliest first.

    Trainers take it from the working folder, which is the YAML's or one above it, or from
    `datasets` there. A path of another machine counts if its last two parts are the folder's,
    or its last part alone where the YAML lies beside that folder.
    """
    file, written = config.files[0], PureWindowsPath(config.path)
    bases = [each for folder in file.parents[:_LEVELS_UP] for each in (folder, folder / "datasets")]
    starts = dict.fromkeys(Path(os.path.realpath(_joined(base, config.path))) for base in bases)
    yield from starts
    last = -1 if file.parent == root.parent else -2
    if written.anchor and [*map(folded, written.parts[last:])] == [*map(folded, root.parts[last:])]:
        yield Path(os.path.realpath(root))


def _joined(start: Path, written: str) -> Path:
    path = start / os.path.expanduser(written.replace("\\", "/").replace("\0", ""))  # noqa: PTH111
    path = Path(os.path.normpath(path))
    return on_disk(start, path.relative_to(start).as_posix()) if start in path.parents else path

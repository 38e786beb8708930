"""Read a YOLO dataset's config: a YAML file, darknet's `.data`, or a list of class names."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from ...core.splits import Finding
from ...errors import DatasetError
from ...storage.letter_case import on_disk
from ..naming import split_in
from ..sidecar_labels.folders import Tree
from ..sidecar_labels.listing import base_name
from ..text import decode_text

MAX_VALUES = 200_000  # ImageNet-21k's names are 44,000
MAX_DEPTH = 20
_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
MAX_CONFIG_BYTES = 4 << 20
MAX_CLASSES = 100_000
MAX_KEYPOINTS = 1_000
YAML_SUFFIXES = (".yaml", ".yml")
NAMES_SUFFIXES = ("classes.txt", ".names", "_darknet.labels")
_NULLS = ("", "~", "null", "Null", "NULL", "None")
_USUAL_SPLITS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_KEY = rb"""(?:^|[\r{,])[ \t]{0,4}["']?(?:%s)["']?[ \t]{0,40}:"""
_CLASSES_KEY = re.compile(_KEY % b"names|nc", re.M)
_SPLIT_KEY = re.compile(_KEY % b"train|val|valid|validation|test", re.M)


@dataclass(frozen=True)
class Config:
    """A dataset's class names, splits and keypoints, as far as its files declare them."""

    files: tuple[Path, ...] = ()  # that it was read from
    names: Mapping[int, str] | None = None
    path: str = ""
    split_paths: Mapping[str, list[str]] = field(default_factory=dict)  # by split, as written
    keypoint_shape: tuple[int, int] | None = None  # points, and values for each
    keypoint_names: Mapping[str, list[str]] = field(default_factory=dict)  # by class or its name
    flip_idx: tuple[int, ...] = ()
    findings: tuple[Finding, ...] = ()


def usual_split(name: str) -> str:
    """Return a split's name as Ultralytics knows it: `valid` is `val`."""
    return _USUAL_SPLITS.get(name, name)


def read_yaml(tree: Tree, file: Path) -> Config | None:
    """Return a dataset's config, or None for any other YAML.

    A broken file raises `DatasetError` if it looks like a dataset's.
    """
    head = tree.head(file, MAX_CONFIG_BYTES)
    likely = file.stem.lower() in ("data", "dataset")
    if not (_CLASSES_KEY.search(head) or (likely and _SPLIT_KEY.search(head))):
        return None
    try:
        document = _parse_plain(decode_text(tree.read(file, MAX_CONFIG_BYTES), file), file)
    except DatasetError:
        if likely or _SPLIT_KEY.search(head):
            raise
        return None
    if not isinstance(document, dict) or "backbone" in document:
        return None
    given = {key: value for key, value in document.items() if value and value not in _NULLS}
    # An export repeats a split that Ultralytics cannot do without.
    stand_ins = given["stand_ins"] if isinstance(given.get("stand_ins"), dict) else {}
    given = {key: value for key, value in given.items() if stand_ins.get(key) != value}
    split_paths: dict[str, list[str]] = {}
    for key, value in given.items():
        if split_in(key) == key and (texts := _texts([value] if isinstance(value, str) else value)):
            split_paths.setdefault(usual_split(key), []).extend(texts)
    if not ("names" in given or (split_paths and "nc" in given)):
        return None
    if odd := [key for key in ("train", "val", "test") if key in given and key not in split_paths]:
        raise DatasetError(f'{file}: "{odd[0]}" is not a path or a list of paths. Correct it.')
    names = _names(given, file)
    miscounted = [file] if "nc" in given and _whole(given["nc"]) != len(names) else []
    message = (
        f'"nc" is not {len(names)}, the number of names, which Ultralytics refuses. Correct it.'
    )
    point_names = given["kpt_names"] if isinstance(given.get("kpt_names"), dict) else {}
    return Config(
        files=(file,),
        names=names,
        path=given["path"] if isinstance(given.get("path"), str) else "",
        split_paths=split_paths,
        keypoint_shape=_keypoint_shape(given.get("kpt_shape"), file),
        keypoint_names={key: _texts(value) for key, value in point_names.items()},
        flip_idx=tuple(map(_whole, _texts(given.get("flip_idx")))),
        findings=_warnings(tree, "class-count-differs", message, miscounted),
    )


def _texts(value: object) -> list[str]:
    return value if isinstance(value, list) and all(isinstance(v, str) for v in value) else []


def _whole(value: object) -> int:
    """-1 for anything but a whole number."""
    found = (
        re.fullmatch(r"\+?([0-9]{1,9})(\.0*)?", value.strip()) if isinstance(value, str) else None
    )
    return int(found[1]) if found else -1


def _names(given: Mapping[str, Any], file: Path) -> dict[int, str]:
    if "names" not in given:
        if not 0 < (count := _whole(given["nc"])) <= MAX_CLASSES:
            raise DatasetError(f'{file}: "nc" is not from 1 to {MAX_CLASSES:,}. Correct it.')
        return {number: str(number) for number in range(count)}
    written = given["names"]
    names = dict(enumerate(_texts(written)))
    if isinstance(written, dict):
        names = dict(sorted(zip(map(_whole, written), _texts([*written.values()]), strict=False)))
    if len(names) != len(written) or -1 in names:
        raise DatasetError(
            f'{file}: "names" is neither a list of names nor a map from class numbers to names. '
            "Write it as [cat, dog], or as {0: cat, 1: dog}."
        )
    return {number: name or str(number) for number, name in names.items()}


def _keypoint_shape(written: object, file: Path) -> tuple[int, int] | None:
    if written is None:
        return None
    match list(map(_whole, _texts(written))):
        case [points, 2 | 3 as values] if 0 < points <= MAX_KEYPOINTS:
            return points, values
    raise DatasetError(
        f'{file}: "kpt_shape" is not [points, 2] or [points, 3], with up to {MAX_KEYPOINTS:,} '
        "points. Correct it."
    )


def read_darknet(tree: Tree, part: Path) -> Config:
    """Return the config of a dataset with no YAML, from its `.data` file and its class names."""
    lists = [Path(f) for folder in tree.folders for f in tree.files_in(folder, NAMES_SUFFIXES)]
    lists = [file for file in lists if file.is_relative_to(part)] or lists
    for file in map(Path, tree.files_in(tree.root, (".data",))):
        if re.search(rb"^\s*(train|names)\s*=", tree.head(file), re.M):
            pairs = (line.partition("#")[0].partition("=") for line in _lines(tree, file))
            given = {key.strip(): value.strip() for key, _, value in pairs if value.strip()}
            named = on_disk(tree.root, base_name(given.get("names", "")))
            config = _read_names(tree, [named] if tree.admits(str(named)) else lists)
            split_paths = {
                usual_split(k): [v] for k, v in given.items() if k in ("train", "valid", "test")
            }
            return replace(config, files=(file, *config.files), split_paths=split_paths)
    return _read_names(tree, lists)


def _lines(tree: Tree, file: Path) -> list[str]:
    return decode_text(tree.read(file, MAX_CONFIG_BYTES), file).rstrip().splitlines()


def _read_names(tree: Tree, files: list[Path]) -> Config:
    """labelImg writes a list into each folder, and lengthens it as classes are met."""
    lists = {file: [line.strip() for line in _lines(tree, file)] for file in files}
    longest = max(lists, key=lambda file: len(lists[file]), default=None)
    if not (longest and lists[longest]):
        message = "No class names were found here, so classes go by their numbers. Add them."
        unused = [*map(str, files), *tree.files_in(tree.root, ("data.yaml",))]
        return Config(tuple(files), findings=_warnings(tree, "missing-names", message, unused))
    if len(lists[longest]) > MAX_CLASSES:
        raise DatasetError(f"{longest}: it has over {MAX_CLASSES:,} names. Is it the right file?")
    message = (
        f"These names differ from those in {tree.relative(longest)}, which are used for every "
        "label. Give all folders the same list."
    )
    others = [file for file, names in lists.items() if names != lists[longest][: len(names)]]
    names = {number: name for number, name in enumerate(lists[longest]) if name}
    findings = _warnings(tree, "category-ids-differ", message, others)
    return Config(tuple(files), names, findings=findings)


def _warnings(
    tree: Tree, code: str, message: str, files: Iterable[Path | str]
) -> tuple[Finding, ...]:
    return tuple(Finding(code, "warning", message, file=tree.relative(file)) for file in files)


def _parse_plain(text: str, file: Path) -> Any:
    """Parse one YAML document within the limits, or raise `DatasetError`."""
    try:
        events = yaml.parse(text, _LOADER)
        builder = _Builder(events, file)
        documents = [builder.value(e, 0) for e in events if isinstance(e, yaml.NodeEvent)]
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = str(getattr(error, "problem", error)).partition("\n")[0][:200]
        where = f"line {mark.line + 1}: " if mark else ""
        raise DatasetError(
            f"{file}: {where}this is not valid YAML ({problem}). Correct it."
        ) from error
    documents = list(filter(None, documents))
    if len(documents) > 1:
        raise DatasetError(f"{file}: it holds several YAML documents. Keep the dataset's alone.")
    return documents[0] if documents else None


class _Builder:
    """Works from the parser's events, so that it stops as soon as a limit is passed."""

    def __init__(self, events: Iterator[Any], file: Path) -> None:
        self._events, self._file = events, file
        self._anchors: dict[str, tuple[Any, int]] = {}  # each with its number of values
        self._count = 0

    def value(self, event: Any, depth: int) -> Any:
        before = self._count
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._fault(event, "this alias has no finished anchor before it. Correct it")
            value, size = self._anchors[event.anchor]
            self._add(size, event)
            return value
        self._add(1, event)
        if depth > MAX_DEPTH:
            raise self._fault(event, f"values are nested over {MAX_DEPTH} deep. Flatten them")
        if isinstance(event, yaml.ScalarEvent):
            value = event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(each, depth + 1) for each in self._members()]
        else:
            value = self._map(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._count - before
        return value

    def _map(self, depth: int) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for event in self._members():
            key, value = self.value(event, depth), self.value(next(self._events), depth)
            if not isinstance(key, str):
                raise self._fault(event, "a list or a map is used as a key. Correct it")
            if found.setdefault(key, value) != value:
                raise self._fault(event, f'"{key[:40]}" is given twice. Keep one')
        merged = found.pop("<<", None)
        return merged | found if isinstance(merged, dict) else found

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _add(self, size: int, event: Any) -> None:
        self._count += size
        if self._count > MAX_VALUES:
            problem = f"there are over {MAX_VALUES:,} values, counting each alias in full"
            raise self._fault(event, f"{problem}. Keep only the dataset's settings")

    def _fault(self, event: Any, problem: str) -> DatasetError:
        return DatasetError(f"{self._file}: line {event.start_mark.line + 1}: {problem}.")

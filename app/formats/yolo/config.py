"""Read a YOLO dataset's config: a YAML file, darknet's `.data`, or a list of class names."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, NoReturn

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
USUAL_SPLITS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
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
    task: str = ""  # "obb" or "segment" says what a line of four points is
    findings: Sequence[Finding] = ()


def usual_split(name: str) -> str:
    """Return a split's name as Ultralytics knows it: `valid` is `val`."""
    return USUAL_SPLITS.get(name, name)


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
    message = f'"nc" is not {len(names)}, the number of names, which Ultralytics refuses.'
    point_names = given["kpt_names"] if isinstance(given.get("kpt_names"), dict) else {}
    return Config(
        files=(file,),
        names=names,
        path=given["path"] if isinstance(given.get("path"), str) else "",
        split_paths=split_paths,
        keypoint_shape=_keypoint_shape(given.get("kpt_shape"), file),
        keypoint_names={key: _texts(value) for key, value in point_names.items()},
        flip_idx=tuple(map(_whole, _texts(given.get("flip_idx")))),
        task=given["task"] if given.get("task") in ("obb", "segment") else "",
        findings=_warnings(tree, "class-count-differs", f"{message} Correct it.", miscounted),
    )


def _texts(value: object) -> list[str]:
    return value if isinstance(value, list) and all(isinstance(v, str) for v in value) else []


def _whole(value: object) -> int:
    """-1 for anything but a whole number."""
    found = isinstance(value, str) and re.fullmatch(r"\+?([0-9]{1,9})(\.0*)?", value.strip())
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
            keys = [key for key in given if key in ("train", "valid", "test")]
            split_paths = {usual_split(key): [given[key]] for key in keys}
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


def _warnings(tree: Tree, code: str, message: str, files: Iterable[Path | str]) -> list[Finding]:
    return [Finding(code, "warning", message, file=tree.relative(file)) for file in files]


def _parse_plain(text: str, file: Path) -> Any:
    """Parse one YAML document from the parser's events, and stop as soon as a limit is passed."""
    events = yaml.parse(text, _LOADER)
    anchors: dict[str, tuple[Any, int]] = {}  # each with its number of values
    count = 0

    def refuse(mark: Any, problem: str) -> NoReturn:
        where = f"line {mark.line + 1}: " if mark else ""
        raise DatasetError(f"{file}: {where}{problem}.")

    def members() -> Iterator[Any]:
        return takewhile(lambda event: not isinstance(event, yaml.CollectionEndEvent), events)

    def value_of(event: Any, depth: int) -> Any:
        nonlocal count
        before, mark, is_alias = count, event.start_mark, isinstance(event, yaml.AliasEvent)
        if is_alias and event.anchor not in anchors:
            refuse(mark, "this alias has no finished anchor before it. Correct it")
        if (count := count + (anchors[event.anchor][1] if is_alias else 1)) > MAX_VALUES:
            problem = f"there are over {MAX_VALUES:,} values, counting each alias in full"
            refuse(mark, f"{problem}. Keep only the dataset's settings")
        if is_alias:
            return anchors[event.anchor][0]
        if depth > MAX_DEPTH:
            refuse(mark, f"values are nested over {MAX_DEPTH} deep. Flatten them")
        if isinstance(event, yaml.SequenceStartEvent):
            value: Any = [value_of(each, depth + 1) for each in members()]
        else:
            value = event.value if isinstance(event, yaml.ScalarEvent) else map_at(depth + 1)
        if event.anchor:
            anchors[event.anchor] = value, count - before
        return value

    def map_at(depth: int) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for event in members():
            key, value = value_of(event, depth), value_of(next(events), depth)
            if not isinstance(key, str):
                refuse(event.start_mark, "a list or a map is used as a key. Correct it")
            if found.setdefault(key, value) != value:
                refuse(event.start_mark, f'"{key[:40]}" is given twice. Keep one')
        merged = found.pop("<<", None)
        return merged | found if isinstance(merged, dict) else found

    try:
        documents = [value_of(event, 0) for event in events if isinstance(event, yaml.NodeEvent)]
    except yaml.YAMLError as error:
        cause = str(getattr(error, "problem", error)).partition("\n")[0][:200]
        refuse(
            getattr(error, "problem_mark", None), f"this is not valid YAML ({cause}). Correct it"
        )
    if len(documents := list(filter(None, documents))) > 1:
        refuse(None, "it holds several YAML documents. Keep the dataset's alone")
    return documents[0] if documents else None

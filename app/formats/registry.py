"""The list of formats. A format's module is imported only when its turn comes.

Each module has `LOOKS_FOR`, a phrase for the message about a file that comes near, and
`recognise(path, images)`, which returns a `Source` or None. It may have `CODES`, the codes of the
findings that only it reports.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from ..core.source import Source
from .export_marks import is_export
from .naming import sharing_listings, suffix_of


class Format(NamedTuple):
    """A format's module, and what must be known of the format without importing that."""

    module: str
    # How the names of its annotation files end. At a URL, such files are fetched to recognise it.
    suffixes: tuple[str, ...] = ()
    # By suffix, a pattern for the start of its files. Those beside another format's get a notice,
    # and COCO and YOLO, which take almost any JSON or table of numbers, leave them alone.
    signatures: Mapping[str, bytes] = {}
    # The suffixes of a file that is a whole dataset. The module has `recognise_file(file, asked)`.
    whole_files: tuple[str, ...] = ()
    early: bool = False  # it is recognised without the names of the images
    called: str = ""  # its sources' `format`, if that is not the first part of `module`

    @property
    def name(self) -> str:
        return self.called or self.module.partition(".")[0]

    def is_signed(self, file: Path | str, head: bytes) -> bool:
        """Return whether a file has this format's suffix, and begins with its signature."""
        pattern = self.signatures.get(suffix_of(file))
        return bool(pattern and re.search(pattern, head))


_OBJECT, _LIST = rb"(?s)\A[^[{]*\{.*", rb"(?s)\A[^[{]*\[\s*\{.*"  # how JSON begins
_LINE = rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])[ \t]*%b[ \t]*(?:[\r\n]|\Z)"
_NUMBER = rb"-?[\d.]+(?:[eE][-+]?\d+)?"
_NAME = rb"[A-Za-z\x80-\xff(&][\w\x80-\xff&'()-]*"
_TEXT_LINES = {
    "kitti": rb"%b(?:[ \t]+%b){14,15}" % (_NAME, _NUMBER),
    "visdrone": rb"(?:%b, ?){4}[01], ?(?:\d|1[01]), ?-?[012], ?-?[012],?" % _NUMBER,
    "dota": rb"(?:(?:imagesource|gsd):.*|(?:%b[ \t]+){8}%b(?:[ \t]+\d)?)" % (_NUMBER, _NAME),
    # In pixels: with fractions, it may be YOLO's line with a name for its class.
    "open-images": rb"(?:%b ){1,5}(?:%b ){3}(?:[2-9]|[1-9]\d+)(?:\.\d*)?" % (_NAME, _NUMBER),
}
_LABELME = rb'"shapes"\s*:\s*\[\s*(?:\]|\{.*"(?:label|points)"\s*:)|"imageData"\s*:\s*"'
_VIA = rb'"(?:_via_settings|_via_img_metadata|(?:shape|file)_attributes|base64_img_data|pname)"\s*:'
_LABEL_STUDIO = (
    rb'"(?:from_name|completed_by|file_upload|original_width|lead_time)"\s*:'
    rb'|"\\?/data\\?/(?:upload|local-files)|"id"\s*:\s*\d+,\s*"\w+"\s*:\s*\[\s*\{\s*"(?:points|format)"'
)
_ONE_TASK = rb'"result"\s*:\s*\[.*"(?:from_name|original_width|completed_by|was_cancelled)"\s*:'

FORMATS = (  # in the order in which they are tried
    Format("classification.idx", early=True),
    Format("classification.cifar", whole_files=(".tar", ".tgz", ".gz"), early=True),
    Format(
        "coco.layout",
        (".json",),
        {".json": _OBJECT + rb'"(?:images|annotations|licenses)"\s*:\s*\['},
        early=True,
    ),
    Format(
        "yolo.layout",
        (".txt", ".yaml", ".yml", ".data", ".names", ".labels"),
        {
            ".yaml": rb"(?m)^names *:",
            ".txt": rb"\A(\xef\xbb\xbf)?\d+(?=[ \t]+0?\.)([ \t]+[01]?\.?\d+([eE]-\d+)?){4}",
        },
    ),
    Format("voc.layout", (".xml", ".txt", ".pbtxt"), {".xml": rb"<annotation[\s>]"}),
    Format("classification.npz", (".npz",), whole_files=(".npz",)),
    Format("classification.parquet", (".parquet",)),
    Format(
        "labelling_tools.cvat",
        (".xml",),
        {".xml": rb"<annotations>\s*<(?:version|meta|image )"},
        called="cvat",
    ),
    Format(
        "labelling_tools.labelme",
        (".json",),
        {".json": _OBJECT + b"(?:%b)" % _LABELME},
        called="labelme",
    ),
    Format(
        "labelling_tools.via",
        (".json", ".csv"),
        {".json": _VIA, ".csv": rb"\A[^\n]*region_shape_attributes"},
        called="via",
    ),
    Format(
        "labelling_tools.label_studio",
        (".json",),
        {".json": b"%b(?:%b)|%b(?:%b)" % (_LIST, _LABEL_STUDIO, _OBJECT[4:], _ONE_TASK)},
        called="label-studio",
    ),
    *(
        Format("text_labels", (".txt",), {".txt": _LINE % line}, called=name)
        for name, line in _TEXT_LINES.items()
    ),
    Format("mask_images.layout", (".txt", ".csv", ".json"), called="masks"),
    Format("classification.pixel_tables", (".csv", ".tsv")),
    Format("tables.recognition", (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet"), called="table"),
)
# Many datasets look like class folders, so those are tried only after a search for all the others.
CLASS_FOLDERS = Format("classification.folders", (".txt", ".csv", ".tsv"))
EARLY_FORMATS = tuple(each for each in FORMATS if each.early)
SUFFIXES = tuple({suffix: 0 for each in (*FORMATS, CLASS_FOLDERS) for suffix in each.suffixes})


def readers(formats: Sequence[Format]) -> Iterator[ModuleType]:
    """Import and yield each format's module in turn."""
    modules = dict.fromkeys(each.module for each in formats)
    return (import_module(f".{module}", __package__) for module in modules)


def format_named(name: str) -> Format:
    """Return the first entry of `FORMATS` that has a name."""
    return next(each for each in FORMATS if each.name == name)


def is_of_another(name: str, file: Path | str, head: bytes) -> bool:
    """Return whether a file has the signature of another format, and not that of this one."""
    signed = [each.name for each in FORMATS if each.is_signed(file, head)]
    return bool(signed) and name not in signed


def finding_codes() -> set[str]:
    """Return the codes of findings that belong to single formats. This imports them all."""
    modules = readers([*FORMATS, CLASS_FOLDERS])
    return {code for module in modules for code in getattr(module, "CODES", "").split()}


def recognise_here(
    path: Path, images: Path | None, formats: Sequence[Format] = FORMATS
) -> Source | None:
    """Return the source of the first format that claims this very path, or None.

    A folder's exports are its dataset only if no format finds another there.
    """
    exported = None
    with sharing_listings():
        for source in filter(None, (each.recognise(path, images) for each in readers(formats))):
            if not (path.is_dir() and is_exported(source)):
                return beside_exports(source, exported)
            exported = exported or source
    return exported


def is_exported(source: Source) -> bool:
    """Return whether a source's files are all exports."""
    return source.format == "coco" and all(map(is_export, source.files))


def beside_exports(source: Source, exported: Source | None) -> Source:
    """List the files of `exported` among a source's alternatives."""
    files = [*exported.files, *exported.alternatives] if exported else []
    return replace(source, alternatives=[*source.alternatives, *files])

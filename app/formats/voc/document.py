"""One XML file as elements, with the line on which each object begins."""

import re
from dataclasses import dataclass
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ...errors import DatasetError

MAX_DEPTH = 32
MAX_ELEMENTS = 500_000  # about 40,000 objects
_DECLARED = re.compile(rb"""<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w.-]{1,40})["']""")


class XmlError(DatasetError):
    """An XML file cannot be read. `line` says where, if that is known."""

    def __init__(self, name: str, problem: str, line: int | None) -> None:
        place = f"line {line}: " if line else ""
        super().__init__(f"{name}: {place}{problem}")
        self.line = line


@dataclass(frozen=True)
class Document:
    """A parsed XML file."""

    root: Element
    objects: dict[Element, int]  # in file order, each with its line


def parse(content: bytes, name: str) -> Document:
    """Parse XML within the limits, or raise `XmlError`. `name` is what an error calls the file."""
    parser, builder = expat.ParserCreate(), TreeBuilder()
    objects: dict[Element, int] = {}
    depth = count = 0

    def refuse(problem: str) -> NoReturn:
        raise XmlError(name, problem, parser.CurrentLineNumber)

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, count
        depth, count = depth + 1, count + 1
        if depth > MAX_DEPTH or count > MAX_ELEMENTS:
            refuse(
                f"the XML is past the limits of {MAX_DEPTH} levels and {MAX_ELEMENTS:,} elements. "
                "Is it the right file?"
            )
        element = builder.start(tag, attributes)
        if tag == "object":
            objects[element] = parser.CurrentLineNumber

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def doctype(_name: str, _system: str | None, _public: str | None, declares: int) -> None:
        if declares:  # a few bytes of entities can stand for gigabytes, or for another file
            refuse("the DOCTYPE declares entities or the like, which are not read. Remove it.")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, doctype
    parser.SkippedEntityHandler = lambda *_: refuse("an entity is not defined. Write its text.")
    try:
        # Apart from Unicode's, expat knows no multi-byte encoding, such as GBK.
        declared = _DECLARED.match(content)
        parser.Parse(content.decode(declared[1].decode()) if declared else content, True)
    except expat.ExpatError as error:
        problem = (
            f"this is not valid XML ({expat.ErrorString(error.code)}). Correct that place, and "
            "save the file as UTF-8."
        )
        raise XmlError(name, problem, error.lineno) from error
    except (LookupError, ValueError) as error:
        problem = f"it is not in the encoding that it declares ({error}). Save it as UTF-8."
        raise XmlError(name, problem, None) from error
    return Document(builder.close(), objects)


def fields(element: Element) -> dict[str, Any]:
    """Return an element's children as JSON, apart from objects. A repeated tag gives a list."""
    found: dict[str, list[Any]] = {}
    for child in element:
        if child.tag != "object":
            value = fields(child) if len(child) else (child.text or "").strip()
            found.setdefault(child.tag, []).append(value)
    return {tag: values[0] if len(values) == 1 else values for tag, values in found.items()}

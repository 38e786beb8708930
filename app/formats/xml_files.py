"""Parse XML within limits, with errors that name the line."""

import re
from collections.abc import Callable, Container, Mapping
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ..errors import DatasetError

MAX_DEPTH = 32
_DECLARED = re.compile(rb"""<\?xml[^>]{0,100}?encoding\s*=\s*["']([\w.-]{1,40})["']""")
Lines = dict[Element, int]


class XmlError(DatasetError):
    """An XML file cannot be read. `line` says where, if that is known."""

    def __init__(self, name: str, problem: str, line: int | None) -> None:
        where = f"line {line}: " if line else ""
        super().__init__(f"{name}: {where}{problem}")
        self.line = line


def parse_xml(
    content: bytes,
    name: str,
    max_elements: int,
    numbered: Container[str],
    takers: Mapping[str, Callable[[Element, Lines], None]] = {},
) -> tuple[Element, Lines]:
    """Return the root and the lines of the `numbered` tags, or raise `XmlError` about `name`.

    A child of the root whose tag has a taker goes to that as soon as it ends, and is not kept.
    """
    parser, builder = expat.ParserCreate(), TreeBuilder()
    lines: Lines = {}
    depth = count = 0

    def refuse(problem: str) -> NoReturn:
        raise XmlError(name, problem, parser.CurrentLineNumber)

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, count
        depth, count = depth + 1, count + 1
        if depth > MAX_DEPTH or count > max_elements:
            limits = f"{MAX_DEPTH} levels and {max_elements:,} elements"
            refuse(f"the XML is past the limits of {limits}. Is it the right file?")
        element = builder.start(tag, attributes)
        if tag in numbered:
            lines[element] = parser.CurrentLineNumber

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        element = builder.end(tag)
        if depth == 1 and tag in takers:
            takers[tag](element, lines)
            element.clear()
            lines.clear()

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
        problem = f"this is not valid XML ({expat.ErrorString(error.code)})"
        remedy = "Correct that place, and save the file as UTF-8."
        raise XmlError(name, f"{problem}. {remedy}", error.lineno) from error
    except (LookupError, ValueError) as error:
        problem = f"it is not in the encoding that it declares ({error}). Save it as UTF-8."
        raise XmlError(name, problem, None) from error
    return builder.close(), lines

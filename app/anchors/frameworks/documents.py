"""YAML and Python source as plain data. Nothing in either is ever run."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import yaml

from ...errors import RecipeError

MAX_VALUES = 30_000  # a full dumped config has about 1,000
MAX_DEPTH = 40
MAX_DIGITS = 40
MAX_COPIED = 100  # values that ** or a list's + and * may copy, or a short text could take long

_TOO_MANY = (
    f"it holds more than {MAX_VALUES:,} values, counting each reference in full. "
    "Keep only the model's and the input's settings."
)
_TOO_DEEP = (
    f"its values are nested more than {MAX_DEPTH} deep, or contain themselves. Flatten them."
)
_TOO_LONG = f"line {{}}: a number has more than {MAX_DIGITS} digits. Shorten it."
DUMPED_PYTHON = "Give the config that training dumped in its work folder"
_CODE = f"line {{}} may change the settings, and code is never run. {DUMPED_PYTHON}."
_EDITS = {"append", "clear", "extend", "insert", "merge", "pop", "remove", "setdefault", "update"}
_ARITHMETIC: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
# The one expression in detectron2's stock files, without its spaces: three sizes an octave.
_OCTAVES = re.compile(
    r"\[\[(\w),\1\*2\*\*\(1(?:\.0)?/3\),\1\*2\*\*\(2(?:\.0)?/3\)\]for\1in"
    r"\[((?:\d{1,9}(?:\.\d{1,20})?,)*\d{1,9}(?:\.\d{1,20})?),?\]\]"
)


@dataclass(frozen=True)
class Code:
    """Stands for a value that only running the file would give."""

    line: int

    def __repr__(self) -> str:
        return f"<code on line {self.line}>"


def _check_extent(root: Any, children: Callable[[Any], Iterable[Any]]) -> None:
    """Refuse a huge or endless value, for which references let a short text stand."""
    layer = [root]
    room = MAX_VALUES
    for _ in range(MAX_DEPTH):
        layer = list(islice(chain.from_iterable(map(children, layer)), room + 1))
        room -= len(layer)
        if room < 0:
            raise RecipeError(_TOO_MANY)
        if not layer:
            return
    raise RecipeError(_TOO_DEEP)


class _Loader(yaml.SafeLoader):
    """PyYAML's safe loader, with limits on size, and with a line number for every fault."""

    composed = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.composed += 1
        if self.composed > MAX_VALUES:
            raise RecipeError(_TOO_MANY)
        return super().compose_node(parent, index)

    def construct_document(self, node: yaml.Node) -> Any:
        _check_extent(node, _yaml_children)
        return super().construct_document(node)

    def construct_scalar(self, node: Any) -> Any:
        # SafeLoader would also take {=: text} for a scalar, past the checks below.
        return yaml.constructor.BaseConstructor.construct_scalar(self, node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        line = node.start_mark.line + 1
        if node.tag.endswith((":int", ":float")) and len(node.value) > MAX_DIGITS:
            raise RecipeError(_TOO_LONG.format(line))
        if not isinstance(node, yaml.ScalarNode):
            return super().construct_object(node, deep)
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError) as error:  # PyYAML lets these through
            kind = node.tag.rpartition(":")[2]
            raise RecipeError(f"line {line}: this is no valid {kind}. Correct it.") from error


def _yaml_children(node: yaml.Node) -> Iterable[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return chain.from_iterable(node.value)
    return node.value if isinstance(node, yaml.SequenceNode) else ()


def _tagged(loader: _Loader, tag: str, node: yaml.Node) -> object:
    """Read the two Python tags of detectron2's stock files. Any other tag gives `Code`."""
    if isinstance(node, yaml.SequenceNode) and tag.endswith(":python/tuple"):
        return loader.construct_sequence(node, deep=True)
    if tag.endswith(":python/object/apply:eval") and len(node.value) == 1:
        source = getattr(node.value[0], "value", None)
        if isinstance(source, str) and (found := _OCTAVES.fullmatch("".join(source.split()))):
            sizes = map(float, found[2].split(","))
            return [[size * 2 ** (third / 3) for third in range(3)] for size in sizes]
    return Code(node.start_mark.line + 1)


_Loader.add_multi_constructor("", _tagged)


def parse_yaml(text: str) -> object:
    """Return a YAML document as plain data, or raise `RecipeError`."""
    try:
        return yaml.load(text, _Loader)
    except RecipeError:  # it is a ValueError too, but is already worded
        raise
    except RecursionError as error:
        raise RecipeError(_TOO_DEEP) from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = str(getattr(error, "problem", error)).partition("\n")[0][:200]
        place = f"line {mark.line + 1}: " if mark else ""
        raise RecipeError(f"{place}this is not valid YAML ({problem}). Correct it.") from error


@lru_cache(maxsize=256)
def parse_literal(text: str) -> object:
    """Return the number or list that a short text spells in Python; else the text itself."""
    if len(text) <= 2000 and re.match(r"[-\d(\[]", text):
        with suppress(RecipeError):
            value = parse_python(f"value = {text}").get("value")
            return text if isinstance(value, Code) else value
    return text


def parse_python(
    text: str, read_bases: Callable[[object], dict[str, object]] = lambda paths: {}
) -> dict[str, object]:
    """Return the top-level names with their values. Only assignments are followed.

    Args:
        read_bases: Gives the settings for which `_base_` stands, from the paths assigned to it.
    """
    names: dict[str, object] = {}
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="<unknown>")  # the parser's, of this text
            statements = ast.parse(text).body
        for statement in statements:
            match statement:
                case ast.Assign(targets=[ast.Name(id="_base_")], value=value):
                    names["_base_"] = read_bases(_literal(value, names))
                case ast.Assign(targets=[target], value=value) if not _edits(value):
                    _assign(target, _literal(value, names), names)
                case ast.Import() | ast.ImportFrom() | ast.Expr(value=ast.Constant()):
                    pass
                case _:
                    raise RecipeError(_CODE.format(statement.lineno))
    except SyntaxError as error:
        raise RecipeError(
            f"line {error.lineno or 1}: this is not valid Python ({error.msg[:200]}). Correct it."
        ) from error
    except UnicodeError as error:
        raise RecipeError("it is not valid Unicode. Save it as UTF-8.") from error
    except (RecursionError, MemoryError) as error:  # the parser's own stack ends in MemoryError
        raise RecipeError(_TOO_DEEP) from error
    _check_extent(names, _python_children)
    return names


def _edits(value: ast.expr) -> bool:
    """Return whether working out the value may change a list or a table."""
    return any(isinstance(node, ast.Attribute) and node.attr in _EDITS for node in ast.walk(value))


def _assign(target: ast.expr, value: object, names: dict[str, object]) -> None:
    if isinstance(target, ast.Name):
        names[target.id] = value
    elif place := _place(target, names):
        place[0][place[1]] = value
    else:
        raise RecipeError(_CODE.format(target.lineno))


def _place(node: ast.expr, names: dict[str, object]) -> tuple[Any, Any] | None:
    """Return the table and key, or the list and index, that `a.b` or `a[b]` names."""
    if isinstance(node, ast.Attribute | ast.Subscript):
        owner = _literal(node.value, names)
        key = node.attr if isinstance(node, ast.Attribute) else _literal(node.slice, names)
        if isinstance(owner, dict) and isinstance(key, str):
            return owner, key
        if isinstance(owner, list) and isinstance(key, int) and -len(owner) <= key < len(owner):
            return owner, key
    return None


def _python_children(value: object) -> Iterable[object]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def _table(call: ast.Call, names: dict[str, object]) -> object:
    """Evaluate `dict(key=value, **other)`."""
    table = {}
    for keyword in call.keywords:
        value = _literal(keyword.value, names)
        if keyword.arg:
            table[keyword.arg] = value
        elif isinstance(value, dict) and len(value) <= MAX_COPIED:
            table |= value
        else:
            return Code(call.lineno)
    return table


def _arithmetic(op: ast.operator, a: Any, b: Any) -> object:
    """Compute with numbers, or join or repeat lists. Raise `ArithmeticError` for anything else."""
    match a, op, b:
        case int() | float(), _, int() | float():
            if abs(result := _ARITHMETIC[type(op)](a, b)) < 10**MAX_DIGITS:
                return result
        case list(), ast.Add(), list() if len(a) + len(b) <= MAX_COPIED:
            return a + b
        case (list(items), ast.Mult(), int(times)) | (int(times), ast.Mult(), list(items)):
            if len(items) * times <= MAX_COPIED:
                return items * times
    raise ArithmeticError


def _literal(node: ast.expr, names: dict[str, object]) -> object:
    """Evaluate constants, arithmetic, lists, tables and names. Anything else gives `Code`."""
    match node:
        case ast.Constant(value=int(value)) if abs(value) >= 10**MAX_DIGITS:
            raise RecipeError(_TOO_LONG.format(node.lineno))
        case ast.Constant():
            return node.value
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            if isinstance(number := _literal(operand, names), int | float):
                return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_literal(item, names) for item in items]
        case ast.Name(id=name) if name in names:
            return names[name]
        case ast.Attribute() | ast.Subscript() if place := _place(node, names):
            with suppress(KeyError):
                return place[0][place[1]]
        case ast.Set(elts=[ast.Set(elts=[inner])]):  # MMEngine's {{_base_.name}}
            return _literal(inner, names)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            with suppress(ArithmeticError):
                return _arithmetic(op, _literal(left, names), _literal(right, names))
        case ast.Call(func=ast.Name(id="dict"), args=[]):
            return _table(node, names)
        case ast.Dict(keys=keys) if all(isinstance(key, ast.Constant) for key in keys):
            return {
                _literal(key, names): _literal(value, names)
                for key, value in zip(keys, node.values, strict=True)
                if key
            }
    return Code(node.lineno)

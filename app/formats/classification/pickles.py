"""Read a pickle of lists, dictionaries and NumPy arrays, and run nothing that it names.

`pickle.Unpickler` is not used, even with a list of allowed names: it sizes its memo by a number in
the file, and hashes keys that may be nested past the end of the stack. Here a call is only noted
down, and an array is made on request, from bytes that the file really holds.
"""

import pickletools
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import DatasetError
from ..archives import damaged

MAX_STEPS = 2_000_000  # CIFAR-100's train has 200,000
_MAX_KEY = 64
_ALLOWED = re.compile(
    r"numpy\.(ndarray|dtype|_?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer))"
    r"|_codecs\.encode"  # is how Python 3 writes an array's bytes at protocol 2
)
_VALUE = re.compile(
    r"NONE|INT|BININT[12]?|LONG[14]?|(BIN)?FLOAT|(SHORT_)?(BIN)?UNICODE8?|(SHORT_)?BINBYTES8?"
    r"|BYTEARRAY8"
)
_VALUES = {opcode.name for opcode in pickletools.opcodes if _VALUE.fullmatch(opcode.name)}
_UP_TO_THE_MARK = {"TUPLE", "LIST", "DICT", "APPENDS", "SETITEMS"}
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError)


@dataclass(eq=False, repr=False)
class _Call:
    """A call that the pickle asks for, which is never made."""

    function: str
    arguments: Any = None
    state: Any = None


class Pickled:
    """The dictionary in a pickle. An entry that is not as asked for raises `DatasetError`."""

    def __init__(self, content: bytes, file: object) -> None:
        self._file, offset = file, 0
        self._stacks: list[list[Any]] = [[]]  # each mark begins another
        self._memo: dict[int, Any] = {}
        try:
            # Protocol 0 may have bad escapes.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                for steps, (opcode, argument, start) in enumerate(pickletools.genops(content)):
                    offset = start or 0
                    if steps > MAX_STEPS:
                        raise ValueError(f"it is past the limit of {MAX_STEPS:,} instructions")
                    self._follow(opcode.name, argument)
            self._entries: dict[str, Any] = {**self._stacks[-1].pop()}
        except _MALFORMED as error:
            cause = str(error)[:100] if isinstance(error, ValueError) else "it has another form"
            problem = f"from byte {offset:,}, this is no whole pickle of a dictionary ({cause})"
            raise damaged(file, problem) from error

    def numbers(self, key: str) -> NDArray[Any]:
        """Return an entry that is an array or a list of numbers, as an array."""
        with self._expecting(key, "a list or an array of numbers") as value:
            return np.array(list(map(_number, value))) if isinstance(value, list) else _array(value)

    def names(self, key: str, most: int) -> list[str]:
        """Return an entry that is a list or an array of up to `most` names."""
        with self._expecting(key, f"a list of up to {most} short names") as value:
            listed = value if isinstance(value, list) else _array(value, "SU").ravel()
            if len(listed) > most:
                raise ValueError("too many")
            return list(map(_name, listed))

    @contextmanager
    def _expecting(self, key: str, wanted: str) -> Iterator[Any]:
        if key not in self._entries:
            raise damaged(self._file, f'its "{key}" is missing')
        try:
            yield self._entries[key]
        except _MALFORMED as error:
            raise damaged(self._file, f'its "{key}" is not {wanted}') from error

    def _follow(self, name: str, argument: Any) -> None:
        """Follow one instruction on plain values. Tuples become lists, and keys text."""
        marked = self._stacks.pop() if name in _UP_TO_THE_MARK else []
        stack, memo = self._stacks[-1], self._memo
        match name:
            case _ if name in _VALUES:
                stack.append(argument)
            case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                memo[len(memo) if argument is None else argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "STRING" | "BINSTRING" | "SHORT_BINSTRING":  # Python 2's bytes
                stack.append(argument.encode("latin-1"))
            case "NEWTRUE" | "NEWFALSE":
                stack.append(name == "NEWTRUE")
            case "MARK":
                self._stacks.append([])
            case "EMPTY_LIST" | "EMPTY_TUPLE" | "TUPLE" | "LIST":
                stack.append(marked)
            case "EMPTY_DICT" | "DICT":
                stack.append(_entries(marked))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append([stack.pop() for _ in range(int(name[-1]))][::-1])
            case "APPEND" | "APPENDS":
                values = marked if name == "APPENDS" else [stack.pop()]
                stack[-1].extend(values)
            case "SETITEM" | "SETITEMS":
                values = marked if name == "SETITEMS" else [stack.pop(-2), stack.pop()]
                stack[-1].update(_entries(values))
            case "GLOBAL" | "INST":
                stack.append(self._named(argument.replace(" ", ".")))
            case "STACK_GLOBAL":
                stack.append(self._named(".".join([stack.pop(-2), stack.pop()])))
            case "REDUCE":
                stack.append(_Call(stack.pop(-2).function, stack.pop()))
            case "BUILD":
                state = stack.pop()
                stack[-1].state = state
            case _ if name not in ("PROTO", "FRAME", "STOP", "READONLY_BUFFER"):
                raise ValueError(f"it has the instruction {name}, which plain data do not need")

    def _named(self, name: str) -> _Call:
        if not _ALLOWED.fullmatch(name):
            raise DatasetError(
                f"{self._file}: the pickle asks for {name[:100]}, and loading that could run code. "
                "Only NumPy's arrays are allowed. Use the official files, or the binary version."
            )
        return _Call(name.rpartition(".")[2])


def _entries(flat: list[Any]) -> dict[str, Any]:
    keys = (_unwrapped(key) for key in flat[::2])
    return {
        key.decode("latin-1") if isinstance(key, bytes) else key: value
        for key, value in zip(keys, flat[1::2], strict=True)
        if isinstance(key, str | bytes) and len(key) <= _MAX_KEY
    }


def _unwrapped(value: Any) -> Any:
    """The Latin-1 text that stands for bytes, or any other value as it is."""
    return value.arguments[0] if isinstance(value, _Call) and value.function == "encode" else value


def _bytes(value: Any) -> bytes | bytearray:
    content = _unwrapped(value)
    if not isinstance(content, str | bytes | bytearray):
        raise TypeError("bytes were expected")
    return content.encode("latin-1") if isinstance(content, str) else content


def _name(value: Any) -> str:
    text = value if isinstance(value, str) else _bytes(value).decode()
    if not (0 < len(text.strip()) <= 200 and text.isprintable()):
        raise ValueError("no name")
    return str(text).strip()


def _number(value: Any) -> int | float:
    if isinstance(value, _Call) and value.function == "scalar":
        element, content = value.arguments
        value = np.frombuffer(_bytes(content), _element(element, "uif")).item()
    if not isinstance(value, int | float):
        raise TypeError("a number was expected")
    return value


def _array(call: _Call, kinds: str = "uif") -> NDArray[Any]:
    if call.function == "_frombuffer":
        content, element, shape, order = call.arguments
        by_column = order == "F"
    else:
        _, shape, element, by_column, content = call.state
    if not all(isinstance(side, int) and side >= 0 for side in shape):
        raise ValueError("no shape")
    values = np.frombuffer(_bytes(content), _element(element, kinds))
    return values.reshape(shape, order="F" if by_column else "C")


def _element(call: _Call, kinds: str) -> np.dtype[Any]:
    code = (_bytes(call.state[1]) + _bytes(call.arguments[0])).decode()
    if not re.fullmatch(rf"[<>|=][{kinds}]\d{{1,3}}", code):
        raise TypeError("another kind of element")
    return np.dtype(code)

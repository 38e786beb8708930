"""Read a pickle of lists, dictionaries and NumPy arrays, and run nothing that it names.

`pickle.Unpickler` is not used, even with a list of allowed names: it sizes its memo by a number in
the file, and hashes keys that may be nested past the end of the stack. Here a call is only noted
down, and an array is made on request, from bytes that the file really holds.
"""

import pickletools
import re
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import DatasetError
from .pixel_arrays import DOWNLOAD_AGAIN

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
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError)


@dataclass(eq=False, repr=False)
class _Call:
    """A call that the pickle asks for, which is never made."""

    function: str
    arguments: Any = None
    state: Any = None


class _Machine:
    """Follows a pickle's instructions on plain values. Tuples become lists, and keys text."""

    def __init__(self, file: object) -> None:
        self.file = file
        self.stack: list[Any] = []
        self.outer: list[list[Any]] = []  # the stacks that marks have set aside
        self.memo: dict[int, Any] = {}

    def step(self, name: str, argument: Any) -> None:
        stack = self.stack
        match name:
            case _ if name in _VALUES:
                stack.append(argument)
            case "PUT" | "BINPUT" | "LONG_BINPUT" | "MEMOIZE":
                self.memo[len(self.memo) if argument is None else argument] = stack[-1]
            case "GET" | "BINGET" | "LONG_BINGET":
                stack.append(self.memo[argument])
            case "STRING" | "BINSTRING" | "SHORT_BINSTRING":  # Python 2's bytes
                stack.append(argument.encode("latin-1"))
            case "NEWTRUE" | "NEWFALSE":
                stack.append(name == "NEWTRUE")
            case "MARK":
                self.outer.append(stack)
                self.stack = []
            case "EMPTY_LIST" | "EMPTY_TUPLE" | "EMPTY_DICT":
                stack.append({} if name == "EMPTY_DICT" else [])
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append([stack.pop() for _ in range(int(name[-1]))][::-1])
            case "TUPLE" | "LIST" | "DICT":
                self.stack = self.outer.pop()
                self.stack.append(_entries(stack) if name == "DICT" else stack)
            case "APPEND":
                stack[-2].append(stack.pop())
            case "APPENDS":
                self.stack = self.outer.pop()
                self.stack[-1].extend(stack)
            case "SETITEM":
                stack[-3].update(_entries([stack.pop(-2), stack.pop()]))
            case "SETITEMS":
                self.stack = self.outer.pop()
                self.stack[-1].update(_entries(stack))
            case "GLOBAL" | "INST":
                stack.append(self._named(argument.replace(" ", ".")))
            case "STACK_GLOBAL":
                stack.append(self._named(".".join([stack.pop(-2), stack.pop()])))
            case "REDUCE":
                stack.append(_Call(stack.pop(-2).function, stack.pop()))
            case "BUILD":
                state = stack.pop()
                stack[-1].state = state
            case "PROTO" | "FRAME" | "STOP" | "READONLY_BUFFER":
                pass
            case _:
                raise ValueError(f"it has the instruction {name}, which plain data do not need")

    def _named(self, name: str) -> _Call:
        if not _ALLOWED.fullmatch(name):
            raise DatasetError(
                f"{self.file}: the pickle asks for {name[:100]}, and loading that could run code. "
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


class Pickled:
    """The dictionary in a pickle. An entry that is not as asked for raises `DatasetError`."""

    def __init__(self, content: bytes, file: object) -> None:
        self._file = file
        machine, offset = _Machine(file), 0
        try:
            with warnings.catch_warnings(action="ignore"):  # of bad escapes in protocol 0
                for steps, (opcode, argument, start) in enumerate(pickletools.genops(content)):
                    offset = start or 0
                    if steps > MAX_STEPS:
                        raise ValueError(f"it is past the limit of {MAX_STEPS:,} instructions")
                    machine.step(opcode.name, argument)
            self._entries: dict[str, Any] = machine.stack.pop().copy()
            self.keys = list(self._entries.keys())
        except _MALFORMED as error:
            cause = str(error)[:100] if isinstance(error, ValueError) else "it has another form"
            raise DatasetError(
                f"{file}: from byte {offset:,}, this is no whole pickle of a dictionary ({cause}). "
                f"{DOWNLOAD_AGAIN}"
            ) from error

    def numbers(self, key: str) -> NDArray[Any]:
        """Return an entry that is an array or a list of numbers, as an array."""
        try:
            value = self._entries[key]
            return np.array(list(map(_number, value))) if isinstance(value, list) else _array(value)
        except _MALFORMED as error:
            raise self._refusal(key, "a list or an array of numbers") from error

    def names(self, key: str, most: int) -> list[str]:
        """Return an entry that is a list or an array of up to `most` names."""
        try:
            value = self._entries[key]
            listed = value if isinstance(value, list) else _array(value, "SU").ravel()
            if len(listed) > most:
                raise ValueError("too many")
            return list(map(_name, listed))
        except _MALFORMED as error:
            raise self._refusal(key, f"a list of up to {most} short names") from error

    def _refusal(self, key: str, wanted: str) -> DatasetError:
        fault = f"is not {wanted}" if key in self.keys else "is missing"
        return DatasetError(f'{self._file}: its "{key}" {fault}. {DOWNLOAD_AGAIN}')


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

"""Frames to and from the host. frame.go and message.go define the format."""

from os import read, write
from struct import Struct
from typing import Any

_MARK = 0xC1
_head = Struct(">BI").pack  # a type byte and a length or number; also a frame's header
_unhead = Struct(">BI").unpack

_CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
# Type byte: (what follows, bytes in its length or value).
_SIZED: dict[int, tuple[type, int]] = {
    0xC4: (bytes, 1),
    0xC5: (bytes, 2),
    0xC6: (bytes, 4),
    0xCC: (int, 1),
    0xCD: (int, 2),
    0xCE: (int, 4),
    0xD9: (str, 1),
    0xDA: (str, 2),
    0xDB: (str, 4),
    0xDC: (list, 2),
    0xDD: (list, 4),
}


def _pack(values: list[Any], out: list[bytes]) -> None:
    """Appends a list as MessagePack, in the fixed-width forms that the host accepts."""
    out.append(_head(0xDD, len(values)))  # array 32
    for value in values:
        kind = type(value)
        if kind is bytes:
            out += _head(0xC6, len(value)), value  # bin 32
        elif kind is list:
            _pack(value, out)
        elif kind is int:
            out.append(_head(0xCE, value))  # uint 32
        elif value is None:
            out.append(b"\xc0")
        elif kind is bool:
            out.append(b"\xc3" if value else b"\xc2")
        else:
            text = str.encode(value, "utf-8", "backslashreplace")
            out += _head(0xDB, len(text)), text  # str 32


def _unpack(data: bytes, at: int) -> tuple[Any, int]:
    """Returns the MessagePack value at an offset, and the offset after it."""
    code = data[at]
    at += 1
    kind: type
    if code < 0x80:  # positive fixint
        return code, at
    if code < 0xA0:  # fixarray, since the host sends no maps
        kind, n = list, code & 0x0F
    elif code < 0xC0:  # fixstr
        kind, n = str, code & 0x1F
    elif code < 0xC4:
        return _CONSTANTS[code], at
    else:
        kind, width = _SIZED[code]
        n = int.from_bytes(data[at : at + width])
        at += width
    if kind is bytes:
        return data[at : at + n], at + n
    if kind is str:
        return data[at : at + n].decode(), at + n
    if kind is int:
        return n, at
    items = []
    for _ in range(n):
        item, at = _unpack(data, at)
        items.append(item)
    return items, at


def _send(message: list[Any]) -> None:
    out = [b""]
    _pack(message, out)
    out[0] = _head(_MARK, sum(map(len, out)))
    write(1, b"".join(out))


def receive() -> Any:
    _, size = _unhead(read(0, 5))
    return _unpack(read(0, size), 0)[0]


def rehearse() -> None:
    out: list[bytes] = []
    _pack([None, [["a", b"b", 1, True]]], out)
    _unpack(b"".join(out), 0)


def ready(entry: object) -> None:
    _send([[id(entry), id(())], None, None])


def call(calls: list[list[Any]]) -> list[list[Any]]:
    _send([None, calls, None])
    answers: list[list[Any]] = receive()
    return answers


def finish(
    how: str,
    result: bytes = b"",
    message: str = "",
    traceback: str = "",
    line: int = 0,
    outlook: list[Any] | None = None,
    images: list[list[Any]] | None = None,
) -> None:
    """The host stops the interpreter inside this write, unless a thread is to keep its state."""
    _send([None, None, [how, result, message, traceback, line, outlook, images]])

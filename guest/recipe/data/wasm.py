"""Reads and writes the parts of WebAssembly's binary format that the recipe changes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

HEADER = b"\0asm\1\0\0\0"
CUSTOM, TYPE, IMPORT, FUNCTION, ELEMENT, CODE, TAG = 0, 1, 2, 3, 9, 10, 13


class Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def has_more(self) -> bool:
        return self.at < len(self.data)

    def take(self, size: int) -> bytes:
        self.at += size
        return self.data[self.at - size : self.at]

    def skip(self, pattern: re.Pattern[bytes]) -> None:
        if match := pattern.match(self.data, self.at):
            self.at = match.end()

    def byte(self) -> int:
        self.at += 1
        return self.data[self.at - 1]

    def number(self) -> int:
        """Reads an unsigned LEB128 number, or passes over a signed one."""
        value = shift = 0
        while True:
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def sized(self) -> bytes:
        return self.take(self.number())

    def items(self) -> range:
        """Reads the length of a list."""
        return range(self.number())

    def parts(self) -> Iterator[tuple[int, "Reader"]]:
        """Reads sections or subsections, to the end."""
        while self.has_more():
            yield self.byte(), Reader(self.sized())


class Signature(NamedTuple):
    """A function's type, with a byte for the type of each value."""

    parameters: bytes
    results: bytes


def read_signature(types: Reader) -> Signature:
    types.byte()  # says that it is a function's
    return Signature(types.sized(), types.sized())


def sections(module: bytes) -> list[tuple[int, Reader]]:
    return list(Reader(module.removeprefix(HEADER)).parts())


def unsigned(value: int) -> bytes:
    low, rest = value & 0x7F, value >> 7
    return bytes([low | 0x80]) + unsigned(rest) if rest else bytes([low])


def signed(value: int) -> bytes:
    """Encodes a number that is not negative, where a signed one is read."""
    low, rest = value & 0x7F, value >> 7
    return bytes([low | 0x80]) + signed(rest) if rest or low & 0x40 else bytes([low])


def sized(data: bytes) -> bytes:
    return unsigned(len(data)) + data


def listed(items: list[bytes]) -> bytes:
    return unsigned(len(items)) + b"".join(items)


def section(kind: int, body: bytes) -> bytes:
    return bytes([kind]) + sized(body)

"""Reads that follow planned writes. They see a world in which those have not happened."""

from collections.abc import Iterator
from typing import Any

from . import _references, _words
from ._evidence import Origin

_MAX_NAME = 300
# Once so many bytes of arguments are kept, only small writes are, to spare the script's memory.
_room = 8 << 20

# Planned writes are indexed only once a read follows them.
_unindexed: list[Origin] = []
# Each of these is by source: the names that writes mention, and the writes that set fields.
_mentioned: set[tuple[str, object]] = set()
_setters: dict[tuple[str, str, object], list[Origin]] = {}


def plan(write: Origin) -> None:
    global _room
    _room -= len(write.encoded)
    if _room >= 0 or len(write.encoded) <= _MAX_NAME:
        _unindexed.append(write)


def _source_of(origin: Origin) -> str:
    return origin.tool.rpartition(":")[0]


def _is_name(key: str, value: object) -> bool:
    """Reports whether an argument could say which record or file is meant."""
    if type(value) is str:
        return len(value) <= _MAX_NAME
    return type(value) is int and _words.is_identifier(key)


def _names(value: Any, key: str = "") -> Iterator[Any]:
    if type(value) is dict:
        for inner_key, item in value.items():
            yield from _names(item, inner_key)
    elif type(value) is list:
        for item in value:
            yield from _names(item, key)
    elif _is_name(key, value):
        yield value


def _index() -> None:
    for write in _unindexed:
        source = _source_of(write)
        for name in _names(write.arguments):
            _mentioned.add((source, name))
            while type(name) is str and "/" in name:  # a write to a file changes its folders
                name = name.rpartition("/")[0]
                _mentioned.add((source, name))
        for key, value in write.arguments.items():
            if _words.sets_fields(write.tool) and _is_name(key, value):
                _setters.setdefault((source, key, value), []).append(write)
    _unindexed.clear()


def is_affected(read: Origin) -> bool:
    """Reports whether a read names something that a planned write names."""
    _index()
    return any((_source_of(read), name) in _mentioned for name in _names(read.arguments))


def fields_set(read: Origin) -> dict[str, Any]:
    """The fields that planned writes set on the one record or file that a read asks for."""
    if len(read.arguments) != 1:
        return {}
    [(key, value)] = read.arguments.items()
    writes = _setters.get((_source_of(read), key, value), []) if _is_name(key, value) else []
    fields = {name: item for write in writes for name, item in write.arguments.items()}
    return {name: _references.restore(item) for name, item in fields.items() if name != key}


def as_written(answer: Any, fields: dict[str, Any]) -> Any:
    """Returns what a read's answer is likely to be once those fields are set."""
    if type(answer) is dict:
        return {name: fields.get(name, item) for name, item in answer.items()}
    return fields.get("content", answer) if type(answer) is str else answer

"""Placeholders, which stand for the results of writes while the host looks ahead.

Only an interpreter that is about to be thrown away ever holds one, so this module may
patch builtins. Nothing here is trusted: the host matches real calls to the plan.
"""

import builtins
import gc
import json
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from . import _source, _wire

type Path = tuple[str | int, ...]

# Inside a string a placeholder is a token: letters and digits, so that quoting and
# escaping leave it whole. Its use is T (as text), W (the whole value) or X (a form
# that the host cannot fill in, such as a repr).
_PREFIX = "zQdbRef"
_TOKEN = re.compile(_PREFIX + r"([TWX])(\d+)z")
_sources: list[tuple[int, Path]] = []


def active() -> bool:
    return bool(_sources)


def halt(why: str) -> NoReturn:
    _wire.halt(why, _source.current_line())


def _trap(why: str) -> Callable[..., NoReturn]:
    def trap(*_args: object, **_kwargs: object) -> NoReturn:
        halt(why)

    return trap


class Placeholder:
    __slots__ = ("_index",)

    def __init__(self, row: int, path: Path) -> None:
        self._index = len(_sources)
        _sources.append((row, path))

    def __getitem__(self, key: object) -> "Placeholder":
        if not (type(key) is int or (type(key) is str and not mentioned_in(key))):
            halt("slices a write's result, or indexes it with another")
        row, path = _sources[self._index]
        return Placeholder(row, (*path, key))

    def get(self, key: object, _default: object = None) -> "Placeholder":
        # If the key turns out to be absent, the real call differs and is reviewed again.
        return self[key]

    def __str__(self) -> str:
        return _Text(_token(self, "T"))

    def __repr__(self) -> str:
        return _token(self, "X")

    def __format__(self, spec: str) -> str:
        return str(self) if spec in ("", "s", "d") else repr(self)

    def __add__(self, other: object) -> str:
        return _token(self, "T") + _joinable(other)

    def __radd__(self, other: object) -> str:
        return _joinable(other) + _token(self, "T")

    def __deepcopy__(self, _memo: object) -> "Placeholder":
        return self

    def __getattr__(self, name: str) -> NoReturn:
        halt(f"uses .{name} of a write's result")


class _Text(str):
    """str(placeholder): it can be joined and printed, but not examined."""

    __slots__ = ()


def _install_traps() -> None:
    arithmetic = "sub mul truediv floordiv mod divmod pow and or xor lshift rshift".split()
    examining = {
        "branches on": ["bool"],
        "compares": ["eq", "ne", "lt", "le", "gt", "ge", "hash", "contains"],
        "loops over or measures": ["iter", "reversed", "len"],
    }
    computing = {
        "computes with": [
            *("int", "float", "index", "neg", "pos", "abs", "round", "bytes", "fspath"),
            *arithmetic,
            *("r" + name for name in arithmetic),
        ],
        "changes": ["setitem", "delitem"],
    }
    for kind, traps in ((Placeholder, examining | computing), (_Text, examining)):
        for verb, names in traps.items():
            for name in names:
                setattr(kind, f"__{name}__", _trap(f"{verb} a write's result"))
    for name in ("__getitem__", *(name for name in vars(str) if not name.startswith("_"))):
        setattr(_Text, name, _trap("examines the text of a write's result"))
    _type_dict(Placeholder)["__class__"] = property(_class_of)


def _asked_by_a_printer() -> bool:
    """These modules only turn a value into text, which stops the plan if it is passed on."""
    return sys._getframe(2).f_globals.get("__name__") in ("json.encoder", "logging", "pprint")


def _class_of(_value: object) -> type:
    if not _asked_by_a_printer():
        halt("asks the type of a write's result")
    return Placeholder


def _type_dict(kind: type) -> dict[str, Any]:
    """The dict behind a type's read-only view of its attributes."""
    attributes: dict[str, Any] = gc.get_referents(vars(kind))[0]
    return attributes


_install_traps()


def _token(value: Placeholder, use: str) -> str:
    return f"{_PREFIX}{use}{value._index}z"


def _joinable(other: object) -> str:
    if not issubclass(type(other), str):
        halt("computes with a write's result")
    return str.__str__(other)


def _begin() -> None:
    """Covers the uses of a placeholder that call none of its methods."""
    real_isinstance, real_join, real_default = isinstance, str.join, json.JSONEncoder.default

    def is_instance(value: object, kinds: Any) -> bool:
        if type(value) is not Placeholder:
            return real_isinstance(value, kinds)
        if _asked_by_a_printer():
            return False
        # A plan shows what happens when its rows succeed.
        for kind in kinds if type(kinds) is tuple else (kinds,):
            if not (real_isinstance(kind, type) and issubclass(kind, BaseException)):
                halt("asks the type of a write's result")
        return False

    def join(separator: str, items: Iterable[Any]) -> str:
        return real_join(separator, [str(x) if type(x) is Placeholder else x for x in items])

    def default(encoder: json.JSONEncoder, o: object) -> Any:
        return repr(o) if type(o) is Placeholder else real_default(encoder, o)

    def on_raise(_code: object, _offset: int, error: BaseException) -> None:
        # C code that refuses a placeholder raises TypeError, which `except` would hide.
        if type(error) is TypeError and Placeholder.__name__ in str(error):
            halt("needs the real value of a write's result")

    vars(builtins)["isinstance"] = is_instance
    _type_dict(json.JSONEncoder)["default"] = default
    _type_dict(str)["join"] = join
    sys._clear_type_cache()
    monitor, tool = sys.monitoring, 4  # an id that no standard tool claims
    monitor.use_tool_id(tool, "drawbridge")
    monitor.register_callback(tool, monitor.events.RAISE, on_raise)
    monitor.set_events(tool, monitor.events.RAISE)


def placeholder(row: int) -> Placeholder:
    if not active():
        _begin()
    return Placeholder(row, ())


def whole(value: Placeholder) -> str:
    return _token(value, "W")


def mentioned_in(text: str) -> bool:
    """Reports whether text holds a token, even one that was cut or changed in case."""
    return bool(_sources) and _PREFIX[:4].lower() in str.lower(text)


def readable(text: str) -> str:
    if not mentioned_in(text):
        return text
    return _TOKEN.sub(lambda match: f"(from row {_sources[int(match[2])][0]})", text)


def _parts(text: str) -> tuple[bool, list[dict[str, Any]]]:
    pieces = _TOKEN.split(text)  # text, then use, index and text for each token
    texts, uses, indexes = pieces[::3], pieces[1::3], pieces[2::3]
    if "X" in uses or any(map(mentioned_in, texts)):
        halt("reshapes a write's result and passes it on")
    parts: list[dict[str, Any]] = [{"text": texts[0]}]
    for index, after in zip(indexes, texts[1:], strict=True):
        row, path = _sources[int(index)]
        parts += {"row": row, "path": path}, {"text": after}
    return uses == ["W"], [part for part in parts if part.get("text") != ""]


def separate(arguments: object) -> tuple[object, list[dict[str, Any]]]:
    """Puts None in each place that holds a token, and returns references to those places."""
    references = []

    def visit(value: object, pointer: str) -> object:
        if type(value) is dict:
            if any(map(mentioned_in, value)):
                halt("uses a write's result as a key")
            return {
                key: visit(item, f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}")
                for key, item in value.items()
            }
        if type(value) is list:
            return [visit(item, f"{pointer}/{i}") for i, item in enumerate(value)]
        if type(value) is not str or not mentioned_in(value):
            return value
        is_whole, parts = _parts(value)
        references.append({"at": pointer, "whole": is_whole, "parts": parts})
        return None

    return visit(arguments, ""), references

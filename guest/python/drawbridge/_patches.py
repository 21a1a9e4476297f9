"""Covers the uses of a placeholder that call none of its methods.

Only an interpreter that is about to be thrown away ever holds one, so built-ins may be patched.
"""

import dis
import json
import re
import sys
import typing
from collections.abc import Iterable
from types import CodeType
from typing import Any

from . import _ending, _hooks, _place, _placeholder, _references, _source, _trace
from ._placeholder import Placeholder, Text

_JSON_TYPES: tuple[type, ...] = (dict, list, str, int, float, bool)
# The latest exception that came from a raise statement of the script's own.
_raised_by_script: BaseException | None = None


def _placeholder_in(value: Any) -> Placeholder | None:
    if type(value) is Text:
        return value._examined()
    return value if type(value) is Placeholder else None


def _flatten(kinds: Any) -> list[Any]:
    members = kinds if type(kinds) is tuple else typing.get_args(kinds)
    return [kind for member in members for kind in _flatten(member)] if members else [kinds]


def _isinstance(value: object, kinds: Any) -> bool:
    if type(value) is not Placeholder:
        return isinstance(value, kinds)
    asked = [kind for each in _flatten(kinds) for kind in _JSON_TYPES if issubclass(kind, each)]
    return bool(asked) and value._type(asked) in asked


def _type(value: Any, *more: Any, **options: Any) -> type:
    if more or type(value) is not Placeholder:
        real: type = type(value, *more, **options)
        return real
    names = _place.names_beside(_place.here())
    return value._type([kind for kind in _JSON_TYPES if kind.__name__ in names] or [dict])


def _compares_types() -> bool:
    """Reports whether the script compares what type() gives, and does nothing else with `type`."""
    is_compared = re.search(r"\btype\(.*\)\s*(is|in|not|==|!=)\s", _source.text)
    return bool(is_compared) and not re.search(r"(?<![\w\"'.])type\s*[,)\[.|]", _source.text)


def _len(value: Any) -> Any:
    placeholder = _placeholder_in(value)
    return len(value) if placeholder is None else placeholder._length()


def _converter(real: type) -> type:
    """Returns a class that acts as int or float does, and also takes a placeholder."""

    class Converter(type):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if cls is not converter:  # the script has made a subclass
                return super().__call__(*args, **kwargs)
            placeholder = _placeholder_in(args[0]) if len(args) == 1 else None
            if placeholder is None:
                return real(*args, **kwargs)
            return placeholder._then(real.__name__)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real)

        def __subclasscheck__(cls, kind: type) -> bool:
            return issubclass(kind, real)

        def __eq__(cls, other: object) -> bool:
            return other is cls or other is real

        def __hash__(cls) -> int:
            return hash(real)

    converter = Converter(real.__name__, (real,), {})
    return converter


def _shadow_builtins() -> None:
    """These go among the script's globals, so that libraries keep the real ones."""
    shadows: dict[str, Any] = {"isinstance": _isinstance, "len": _len}
    if _compares_types():
        shadows["type"] = _type
    for real in (int, float):
        name = real.__name__
        is_called = re.search(rf"\b{name}\(|\bmap\({name}\b", _source.text)
        if is_called and not re.search(rf"\bis (not )?{name}\b", _source.text):
            shadows[name] = _converter(real)
    for name, shadow in shadows.items():
        vars(sys.modules["__main__"]).setdefault(name, shadow)


def _patch_join() -> None:
    real_join = str.join

    def join(separator: str, items: Iterable[Any]) -> str:
        if type(items) is Placeholder:
            return str(items._unknown())
        return real_join(separator, [str(x) if type(x) is Placeholder else x for x in items])

    _hooks.attributes_of(str)["join"] = join
    sys._clear_type_cache()


def _patch_json() -> None:
    real_default, real_encode = json.JSONEncoder.default, json.JSONEncoder.encode

    def default(encoder: json.JSONEncoder, o: object) -> Any:
        return repr(o) if type(o) is Placeholder else real_default(encoder, o)

    def encode(encoder: json.JSONEncoder, o: object) -> str:
        if type(o) is Placeholder:
            return str(o._then("dumps"))
        try:
            return real_encode(encoder, o)
        except TypeError as error:
            if not refuses_placeholder(error):
                raise
            # A placeholder was a key. The bare prefix is text that no later call can pass on.
            return _placeholder.PREFIX

    for name, method in {"default": default, "encode": encode}.items():
        setattr(json.JSONEncoder, name, method)


def refuses_placeholder(error: BaseException) -> bool:
    """Reports whether an error is that of C code which was given a placeholder."""
    message = error.args[0] if type(error) is TypeError and error.args else None
    names_placeholder = type(message) is str and Placeholder.__name__ in message
    return names_placeholder and error is not _raised_by_script


def _on_raise(code: CodeType, offset: int, error: BaseException) -> None:
    global _raised_by_script
    if code.co_filename != _source.filename:
        return
    if dis.opname[code.co_code[offset]] == "RAISE_VARARGS":
        _raised_by_script = error
    if type(error) is AssertionError:
        _trace.failed_asserts.add(_place.spans_in(code)[offset // 2])
    if refuses_placeholder(error):  # an `except` would hide it, and give a wrong plan
        _ending.halt(_ending.NEEDS_VALUE)


def install() -> None:
    _shadow_builtins()
    _patch_join()
    _patch_json()
    _hooks.install()
    _hooks.within = _references.first_in
    sys.monitoring.register_callback(_trace.MONITOR, sys.monitoring.events.RAISE, _on_raise)
    sys.monitoring.set_events(_trace.MONITOR, sys.monitoring.events.RAISE)

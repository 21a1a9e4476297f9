"""Lets stand-ins for results pass through `re` and `json`, whose C code takes only real text."""

import gc
import json
import re
from collections.abc import Callable
from typing import Any


class StandIn:
    """A value in place of a result that the script has not had."""

    __slots__ = ()

    def _as_subject(self, pattern: re.Pattern[str], method: str) -> Any:
        """What a method of a compiled pattern gives for this value."""
        raise NotImplementedError

    def _as_json(self) -> Any:
        """What json.loads gives for this value."""
        raise NotImplementedError


def _none_within(_text: str) -> StandIn | None:
    return None


# Finds a stand-in that has been formatted into an ordinary string.
within: Callable[[str], StandIn | None] = _none_within
_installed = False


def attributes_of(kind: type) -> dict[str, Any]:
    """The dict behind a type's read-only view of its attributes."""
    attributes: dict[str, Any] = gc.get_referents(vars(kind))[0]
    return attributes


def _stand_in(value: Any, *, look_within: bool) -> StandIn | None:
    if issubclass(type(value), StandIn):
        found: StandIn = value
        return found
    return within(value) if look_within and type(value) is str else None


def _hook_pattern(method: str, position: int) -> None:
    real = getattr(re.Pattern, method)

    def hooked(pattern: re.Pattern[str], *args: Any, **kwargs: Any) -> Any:
        subject = args[position] if len(args) > position else kwargs.get("string")
        stand_in = _stand_in(subject, look_within=method in ("search", "findall"))
        if stand_in is None:
            return real(pattern, *args, **kwargs)
        return stand_in._as_subject(pattern, method)

    attributes_of(re.Pattern)[method] = hooked


def install() -> None:
    global _installed
    if _installed:
        return
    _installed = True
    for method in ("search", "match", "fullmatch", "findall", "finditer", "split"):
        _hook_pattern(method, 0)
    _hook_pattern("sub", 1)
    # Only setting this makes the interpreter drop what it has cached of a built-in type.
    vars(type)["__abstractmethods__"].__set__(re.Pattern, frozenset())

    real_loads = json.loads

    def loads(s: Any, **options: Any) -> Any:
        stand_in = _stand_in(s, look_within=False)
        return real_loads(s, **options) if stand_in is None else stand_in._as_json()

    vars(json)["loads"] = loads

"""Results that hold more than the value which call_tool returns."""

import sys
from typing import Any

from ._placeholder import Placeholder

_mentioned: set[str] = set()


def mention(tool: str) -> None:
    """Says once for each tool that part of its result was left out."""
    if tool not in _mentioned:
        _mentioned.add(tool)
        advice = 'call_tool(..., full=True) returns {"structured", "content"}'
        print(f"{tool} sent more than its structured result; {advice}", file=sys.stderr)


class _Foreseen(dict[str, Any]):
    def __bool__(self) -> bool:
        """A real full result is always true. Asking records that the script depends on the row."""
        return bool(self["structured"])


def foreseen(value: Placeholder) -> dict[str, Any]:
    """A full result in a look-ahead. A reference can be only to the call's ordinary value."""
    return _Foreseen(structured=value, content=value._unknown())


def forget() -> None:
    _mentioned.clear()

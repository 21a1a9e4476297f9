"""Turns the placeholders in a call's arguments into references, which the host can fill."""

import functools
import re
from typing import Any

from . import _ending, _evidence, _guess, _placeholder
from ._placeholder import Placeholder, mentioned_in

_TOKEN = re.compile(_placeholder.PREFIX + r"([TWX])(\d+)z")
# These are bound before a look-ahead hooks the methods of patterns.
_split, _substitute, _search = _TOKEN.split, _TOKEN.sub, _TOKEN.search


class Unplannable(Exception):
    """The arguments hold a value that the host could not fill in."""

    def __init__(self, obstacle: _ending.Obstacle) -> None:
        self.obstacle = obstacle


def first_in(text: str) -> Placeholder | None:
    token = _search(text) if _placeholder.PREFIX in text else None
    return _placeholder.in_tokens[int(token[2])]._then("text") if token else None


def restore(value: Any) -> Any:
    """Gives back the placeholder that a value in decoded arguments was, if it was one."""
    token = _search(value) if type(value) is str else None
    return _placeholder.in_tokens[int(token[2])] if token and token[1] == "W" else value


def readable(text: str) -> str:
    def describe(token: re.Match[str]) -> str:
        row = _placeholder.in_tokens[int(token[2])]._origin.row
        return f"(from row {row})" if row else "(not known yet)"

    return _substitute(describe, text) if mentioned_in(text) else text


@functools.cache
def _route(tool: str, steps: _evidence.Steps, use: str) -> dict[str, Any]:
    """The path and steps of a Part in the host's reference.go."""
    has_no_plain_text = _evidence.type_at(tool, steps) in (dict, list, bool, type(None))
    ends_in_dumps = steps[-1:] == (("dumps",),)
    if use == "X" or (use == "T" and has_no_plain_text) or ends_in_dumps:
        raise Unplannable(_ending.COMPUTES)
    # The path is the leading steps that only take an item.
    path_length = next((i for i, step in enumerate(steps) if step[0] != "item"), len(steps))
    return {
        "path": [key for _, key in steps[:path_length]],
        "steps": [
            {"op": "text" if name == "dumps" else name, "args": arguments}
            for name, *arguments in steps[path_length:]
        ],
    }


def _steps_of(value: Placeholder, use: str) -> _evidence.Steps:
    """Leaves the default of a .get to the host if it can, and otherwise says what is assumed."""
    steps, default = value._steps, value._default
    if not steps and use == "T":
        _guess.is_text(value._origin)
    if default is _evidence.NOTHING:
        return steps
    match steps[::-1]:
        case [("or", fallback), ("item", str(key)), *_] if not default:
            return (*steps[:-2], ("get", key, fallback), steps[-1])
        case [("item", str(key)), *_]:
            if type(default) in (str, int) and not mentioned_in(str(default)):
                return (*steps[:-1], ("get", key, default))
            _guess.has_field(value._origin, steps[:-1], key)
    return steps


def _reference(text: str, pointer: str) -> dict[str, Any]:
    pieces = _split(text)  # text, then use, index and text for each token
    texts, uses, indexes = pieces[::3], pieces[1::3], pieces[2::3]
    if any(map(mentioned_in, texts)):
        raise Unplannable(_ending.COMPUTES)
    parts: list[dict[str, Any]] = [{"text": texts[0]}]
    for use, index, after in zip(uses, indexes, texts[1:], strict=True):
        value = _placeholder.in_tokens[int(index)]
        if obstacle := value._obstacle():
            raise Unplannable(obstacle)
        route = _route(value._origin.tool, _steps_of(value, use), use)
        parts.append({"row": value._origin.row, **route})
        parts.append({"text": after})
    parts = [part for part in parts if part.get("text") != ""]
    return {"at": pointer, "whole": uses == ["W"], "parts": parts}


def separate(arguments: object) -> tuple[object, list[dict[str, Any]]]:
    """Puts None in each place that holds a token, and returns references to those places."""
    references = []

    def visit(value: object, pointer: str) -> object:
        if type(value) is dict:
            if any(map(mentioned_in, value)):
                raise Unplannable(_ending.NAMES)
            return {
                key: visit(item, f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}")
                for key, item in value.items()
            }
        if type(value) is list:
            return [visit(item, f"{pointer}/{i}") for i, item in enumerate(value)]
        if type(value) is not str or not mentioned_in(value):
            return value
        references.append(_reference(value, pointer))
        return None

    return visit(arguments, ""), references

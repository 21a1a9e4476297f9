"""What is known of a result before the write has run.

In order of weight: what the same tool really returned earlier in this run, the shape that the
host knows of its results, and the call's own arguments, which many results repeat.
"""

import collections
import functools
import json
import re
from collections.abc import Callable
from typing import Any

from . import _words

# An operation's name, then its arguments. Most are those of operations.go in the host.
type Step = tuple[Any, ...]
type Steps = tuple[Step, ...]
type Shape = dict[str, Any]  # as bridge/internal/shape writes it

# There is no value, or no telling what it is.
NOTHING: Any = object()

# A record that was asked for by a plain value is likely to repeat it under one of these keys.
_NAMING_KEYS = ("name", "id", "path")

_MAX_SAMPLES = 7
_MAX_SAMPLE_BYTES = 64 << 10
_decode = json.JSONDecoder().decode
_search = re.Pattern.search

_real_results: dict[str, collections.deque[bytes]] = {}
shapes: dict[str, Shape] = {}


class Origin:
    """A call whose result a placeholder stands for."""

    def __init__(self, tool: str, arguments: bytes, row: int) -> None:
        self.tool = tool
        self.encoded = arguments
        self.row = row  # 0 for a read that was not made
        # What the script has stored into the result. For a read, what planned writes have set.
        self.known: dict[Steps, Any] = {}

    @functools.cached_property
    def arguments(self) -> dict[str, Any]:
        """They hold a token wherever they held a placeholder."""
        decoded: dict[str, Any] = _decode(self.encoded.decode())
        return decoded


def remember(tool: str, result: bytes) -> None:
    """Keeps the latest real results of a tool's writes."""
    if len(result) <= _MAX_SAMPLE_BYTES:
        _real_results.setdefault(tool, collections.deque(maxlen=_MAX_SAMPLES)).append(result)


def forget() -> None:
    _real_results.clear()


@functools.cache
def _samples(tool: str) -> list[Any]:
    return [_decode(data.decode("utf-8", "replace")) for data in _real_results.get(tool, ())]


def apply(value: Any, steps: Steps) -> Any:
    """Does to a real value what the script did to a placeholder."""
    for name, *arguments in steps:
        match name:
            case "item":
                value = value[arguments[0]]
            case "slice":
                value = value[arguments[0] : arguments[1]]
            case "text" | "dumps":
                value = value if isinstance(value, str) else json.dumps(value)
            case "json":
                value = _decode(value)
            case "search":
                value = _search(re.compile(arguments[0]), value)
            case "findall":
                value = re.findall(arguments[0], value)
            case "get":
                value = value.get(*arguments)
            case "or":
                value = value or arguments[0]
            case "len":
                value = len(value)
            case "int":
                value = int(value)
            case "float":
                value = float(value)
            case _:
                value = getattr(value, name)(*arguments)
    return value


def from_samples(tool: str, steps: Steps, question: Callable[[Any], Any]) -> Any:
    """Returns the answer that most of a tool's real results give, or NOTHING."""
    samples = _samples(tool)
    votes: collections.Counter[Any] = collections.Counter()
    for sample in samples:
        try:
            votes[question(apply(sample, steps))] += 1
        except Exception:  # this result was of another form, or the steps cannot be repeated
            continue
    for answer, count in votes.most_common(1):
        if count * 2 > votes.total():
            return answer
    return NOTHING


def shape_at(tool: str, steps: Steps) -> Shape:
    """Returns an empty shape where nothing is known."""
    shape = shapes.get(tool, {})
    for name, *arguments in steps:
        if name != "item":
            return {}
        if type(arguments[0]) is int:
            shape = shape.get("items", {})
        else:
            shape = shape.get("fields", {}).get(arguments[0], {})
    return shape


def type_at(tool: str, steps: Steps) -> type | None:
    """Returns the type of a part of a tool's result, or None if there is no telling."""
    kinds = {kind.__name__: kind for kind in (dict, list, str, int, float, bool)}
    sampled: type = from_samples(tool, steps, type)
    if sampled is not NOTHING:
        return sampled
    listed = [kinds[name] for name in shape_at(tool, steps).get("types", ()) if name in kinds]
    if listed:
        return listed[0] if len(listed) == 1 else None
    # With no evidence, the last step may still settle the type.
    match steps[-1:]:
        case [("item", _) | ("json",) | ("slice", _, _) | ("unknown" | "or" | "get", *_)] | []:
            return None
        case [("len",) | ("int",)]:
            return int
        case [("float",) | ("divide", _)]:
            return float
        case [(name, *_)] if name.endswith(("split", "splitlines", "findall", "partition")):
            return list
    return str


def has_key(tool: str, steps: Steps, key: str) -> bool | None:
    """Returns None if there is no telling."""
    sampled: bool = from_samples(tool, steps, lambda value: key in value.keys())
    if sampled is not NOTHING:
        return sampled
    shape = shape_at(tool, steps)
    fields = shape.get("fields", {})
    if key in fields:
        return None if fields[key].get("optional") else True
    return False if fields and "others" not in shape else None


def echo(origin: Origin, steps: Steps) -> Any:
    """Returns the part of a call's arguments that this part of its result likely repeats."""
    value: Any = origin.arguments
    for depth, (name, *arguments) in enumerate(steps):
        if name != "item":
            return NOTHING
        key = arguments[0]
        if type(value) is list and type(key) is int and -len(value) <= key < len(value):
            value = value[key]
        elif type(value) is dict and type(key) is str:
            lists = [item for item in value.values() if type(item) is list]
            is_wrapper = depth == 0 and len(steps) > 1
            if key in value:
                value = value[key]
            elif len(lists) == 1 and (_words.is_collection(key) or not origin.row):
                value = lists[0]
            elif not is_wrapper:
                return NOTHING
        elif type(value) is list or key not in _NAMING_KEYS:
            return NOTHING
    return NOTHING if value is origin.arguments else value

"""Python values to JSON and back."""

import dataclasses
import datetime
import decimal
import enum
import json
import math
import pathlib
import uuid
from binascii import a2b_base64, b2a_base64
from typing import Any

from . import _ahead, _ending, _patches, _placeholder, _references, _tables
from ._errors import InvalidArguments
from ._placeholder import Placeholder

_SCALARS = (str, int, float, type(None))
_ADVICE: dict[type, str] = {
    set: "use sorted(...)",
    frozenset: "use sorted(...)",
    bytes: "decode it, or use base64.b64encode(...).decode()",
}


def _convert(value: Any) -> Any:
    """The documented conversions for types that JSON lacks."""
    if type(value) is Placeholder:
        return value._token("W")
    if _tables.is_missing(value):
        return None
    if (plain := _tables.plain(value)) is not NotImplemented:
        return plain
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID | pathlib.PurePath):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(_ADVICE.get(type(value), "pass a str, number, bool, None, list or dict"))


_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_convert
).encode
_decode = json.JSONDecoder().decode


def _fault(value: Any, path: str, parents: tuple[int, ...]) -> str | None:
    """Says which part of a value JSON cannot hold."""
    if type(value) is Placeholder:
        return None
    if id(value) in parents:
        return f"{path} contains itself"
    if len(parents) > 64:
        return f"{path[:60]}... is nested too deeply"
    if isinstance(value, float) and math.isnan(value):
        return f"{path} is the float nan, which JSON cannot hold; for a missing value, pass None"
    if isinstance(value, float) and not math.isfinite(value):
        return f"{path} is the float {value}, which JSON cannot hold"
    if isinstance(value, str) and any("\ud800" <= c <= "\udfff" for c in value):
        return f"{path} is a str with a lone surrogate, which UTF-8 cannot hold"
    if isinstance(value, _SCALARS):
        return None
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, _SCALARS):
                return f"{path} has a key of type {type(key).__name__}; use a str"
        children = [(f"{path}[{key!r}]", item) for key, item in value.items()]
    elif isinstance(value, list | tuple):
        children = [(f"{path}[{i}]", item) for i, item in enumerate(value)]
    else:
        try:
            children = [(path, _convert(value))]
        except TypeError as advice:
            return f"{path} has type {type(value).__name__}, which JSON cannot hold; {advice}"
    faults = (_fault(item, where, (*parents, id(value))) for where, item in children)
    return next(filter(None, faults), None)


def encode_arguments(arguments: object) -> bytes:
    """Returns JSON, with a token for each placeholder."""
    if arguments is None:
        return b"{}"
    if type(arguments) is Placeholder:
        raise _references.Unplannable(_ending.COMPUTES)
    try:
        arguments = _tables.as_arguments(arguments)
    except TypeError as advice:
        raise InvalidArguments(f"arguments is a Series, but {advice}") from None
    if not isinstance(arguments, dict):
        raise InvalidArguments(
            f"arguments must be a dict, not {type(arguments).__name__}: "
            'write call_tool(name, {"key": value})'
        )
    try:
        return _encode(arguments).encode()
    except (TypeError, ValueError, RecursionError) as error:
        if _patches.refuses_placeholder(error):
            raise _references.Unplannable(_ending.NAMES) from None
        raise InvalidArguments(_fault(arguments, "arguments", ()) or str(error)) from None


def separate(arguments: bytes) -> tuple[bytes, bytes]:
    """Returns encoded arguments without their tokens, and the references that replace those."""
    text = arguments.decode()
    if not _placeholder.mentioned_in(text):
        return arguments, b""
    plain, references = _references.separate(_decode(text))
    return _encode(plain).encode(), _encode(references).encode()


def decode_value(data: bytes, binary: list[int] | None, full: bool) -> Any:
    value = _decode(data.decode("utf-8", "replace"))
    for i in binary or ():
        block = value["content"][i] if full else value[i]
        block["data"] = a2b_base64(block["data"])
    return value


def _loosen(value: Any) -> Any:
    """Makes any value fit JSON. A script's result is only read, never sent to a tool."""
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, dict):
        return {k if isinstance(k, str) else str(k): _loosen(v) for k, v in value.items()}
    if isinstance(value, set | frozenset):
        try:
            value = sorted(value)
        except TypeError:
            value = list(value)
    if isinstance(value, list | tuple | range | type({}.keys()) | type({}.values())):
        return [_loosen(item) for item in value]
    if isinstance(value, bytes | bytearray):
        return b2a_base64(value, newline=False).decode()
    try:
        return _loosen(_convert(value))
    except TypeError:
        return repr(value)


def encode_result(value: object) -> bytes:
    if value is None or _ahead.active:
        return b"null"
    value = _tables.shown(value)
    try:
        text = _encode(value)
    except (TypeError, ValueError):
        text = _encode(_loosen(value))
    return text.encode("utf-8", "replace")

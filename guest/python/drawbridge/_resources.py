"""A server's resources. The host offers them as two tools, so that they pass the same gate."""

from typing import Any

from . import _calls, _errors


def _tool(source: str, verb: str) -> str:
    if not isinstance(source, str):
        raise TypeError(f'a source is a name such as "docs", not {type(source).__name__}')
    return f"mcp:{source.removeprefix('mcp:')}:resources/{verb}"


def _call(source: str, verb: str, arguments: dict[str, Any], reason: str | None) -> Any:
    tool = _tool(source, verb)
    try:
        return _calls.call_tool(tool, arguments, reason=reason)
    except _errors.ToolNotFound:
        message = (
            f"{source!r} is no server that offers resources. "
            'A source is the middle of a tool\'s name, as "docs" is of "mcp:docs:search".'
        )
        raise _errors.make("ToolNotFound", message, tool) from None


def read_resource(source: str, uri: str, *, reason: str | None = None) -> Any:
    """Returns a resource: one text as call_tool would, one blob as bytes, or else its parts."""
    value = _call(source, "read", {"uri": uri}, reason)
    is_one_part = type(value) is list and len(value) == 1 and type(value[0]) is dict
    if is_one_part and type(value[0].get("data")) is bytes:
        return value[0]["data"]
    return value


def list_resources(source: str, *, templates: bool = False, reason: str | None = None) -> Any:
    """Returns a dict for each of a server's resources, or for each template of their URIs."""
    return _call(source, "list", {"templates": True} if templates else {}, reason)


_calls.awaitable_in_turn += [read_resource, list_resources]

"""A workspace's files as bytes, through its tools read and write."""

import io
from binascii import a2b_base64, b2a_base64
from typing import Any

from . import _calls, _errors


class File(io.BytesIO):
    """A copy of a workspace's file. Writing to it changes only the copy."""

    version = ""


def _tool(workspace: str, verb: str) -> str:
    if not isinstance(workspace, str):
        raise TypeError(f'a workspace is a name such as "notes", not {type(workspace).__name__}')
    return f"workspace:{workspace.removeprefix('workspace:')}:{verb}"


def read_workspace_file(workspace: str, path: str) -> File:
    """Returns all of a file, open for reading as bytes, with its `version`."""
    tool = _tool(workspace, "read")
    file = File()
    offset = 0
    while offset is not None:
        part = _calls.call_tool(tool, {"path": path, "encoding": "base64", "offset": offset})
        if offset and part["version"] != file.version:
            raise _errors.make("ToolError", f"{path} changed while it was being read", tool)
        file.write(a2b_base64(part["content"]))
        file.version = part["version"]
        offset = part.get("next_offset")
    file.seek(0)
    return file


def write_workspace_file(
    workspace: str,
    path: str,
    content: str | bytes | io.BytesIO,
    *,
    version: str | None = None,
    reason: str | None = None,
) -> Any:
    """Writes a file, once a person approves. Only a new file needs no `version`."""
    arguments: dict[str, Any] = {"path": path, "content": content}
    if isinstance(content, io.BytesIO):
        content = content.getvalue()
    if isinstance(content, bytes | bytearray):
        arguments |= {"content": b2a_base64(content, newline=False).decode(), "encoding": "base64"}
    if version is not None:
        arguments["version"] = version
    return _calls.call_tool(_tool(workspace, "write"), arguments, reason=reason)


_calls.awaitable_in_turn += [read_workspace_file, write_workspace_file]

"""Runs a script on plain CPython, with the script API and nothing between it and the servers.

Stdin is a JSON object with the script's "name" and "code", and the servers' "commands".
Calls go out one at a time, in the order that the script gives them.
"""

import ast
import asyncio
import base64
import dataclasses
import datetime
import decimal
import enum
import inspect
import json
import os
import pathlib
import re
import subprocess
import sys
import textwrap
import types
import uuid
from collections.abc import Iterable
from typing import Any, NoReturn

Arguments = dict[str, Any] | None


class ToolError(Exception):
    def __init__(self, message: str = "", tool: str = "") -> None:
        super().__init__(message)
        self.tool = tool


class ToolNotFound(ToolError):
    pass


class InvalidArguments(ToolError):
    pass


class AccessDenied(ToolError):
    pass


class RateLimited(ToolError):
    pass


class ToolTimeout(ToolError):
    pass


class ActionRejected(ToolError):
    reason = ""


class Server:
    """An MCP server over stdio."""

    def __init__(self, command: dict[str, Any]) -> None:
        self.process = subprocess.Popen(
            [command["Path"], *command["Args"]],
            cwd=command["Dir"],
            env=os.environ | command["Env"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        self.serial = 0
        hello = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "native", "version": "1"},
        }
        self.request("initialize", hello)
        self.send({"method": "notifications/initialized"})
        self.tools = {tool["name"]: tool for tool in self.request("tools/list", {})["tools"]}

    def send(self, message: dict[str, Any]) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method: str, params: dict[str, Any]) -> Any:
        self.serial += 1
        self.send({"id": self.serial, "method": method, "params": params})
        for line in self.process.stdout or ():
            reply = json.loads(line)
            if "method" in reply:
                continue
            if "error" in reply:
                raise ToolError(reply["error"]["message"], params.get("name", ""))
            return reply["result"]
        raise SystemExit("a server ended without an answer")


commands: dict[str, dict[str, Any]] = {}
started: dict[str, Server] = {}


def server(name: str) -> Server:
    if name not in started:
        started[name] = Server(commands[name])
    return started[name]


def sendable(value: Any) -> Any:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | uuid.UUID | pathlib.PurePath):
        return str(value)
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent")


def unwrap_block(block: dict[str, Any]) -> Any:
    if block["type"] == "text":
        try:
            value = json.loads(block["text"])
        except ValueError:
            return block["text"]
        return value if isinstance(value, dict | list) else block["text"]
    if block["type"] in ("image", "audio"):
        data = base64.b64decode(block["data"])
        return {"type": block["type"], "mimeType": block["mimeType"], "data": data}
    if block["type"] == "resource":
        resource = block["resource"]
        item = {"type": "resource", "mimeType": resource.get("mimeType"), "uri": resource["uri"]}
        if "text" in resource:
            return item | {"text": resource["text"]}
        return item | {"data": base64.b64decode(resource["blob"])}
    return block


def unwrap(result: dict[str, Any]) -> Any:
    if "structuredContent" in result:
        return result["structuredContent"]
    items = [unwrap_block(block) for block in result["content"]]
    one_text = [block["type"] for block in result["content"]] == ["text"]
    return items[0] if one_text else items


def call_tool(name: str, arguments: Arguments = None, *, reason: str | None = None) -> Any:
    """Takes "server:tool", with or without a kind before it."""
    prefix, _, tool = name.rpartition(":")
    source = prefix.rpartition(":")[2]
    offered = source in commands and tool in server(source).tools
    if not offered:
        raise ToolNotFound(f"no tool is named {name}", name)
    try:
        plain = json.loads(json.dumps(arguments or {}, default=sendable, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InvalidArguments(str(error), name) from None
    result = server(source).request("tools/call", {"name": tool, "arguments": plain})
    if result.get("isError"):
        raise ToolError("\n".join(block.get("text", "") for block in result["content"]), name)
    return unwrap(result)


def call_tools(calls: Iterable[tuple[str, Arguments]], *, reason: str | None = None) -> list[Any]:
    slots = []
    for name, arguments in calls:
        try:
            slots.append(call_tool(name, arguments))
        except ToolError as error:
            slots.append(error)
    return slots


async def call_tool_async(
    name: str, arguments: Arguments = None, *, reason: str | None = None
) -> Any:
    return call_tool(name, arguments)


def search_tools(query: str, limit: int = 5) -> list[dict[str, Any]]:
    """Ranks the tools by how many of the query's words their names and descriptions have."""

    def score(tool: dict[str, Any]) -> int:
        text = f"{tool['name']} {tool['description']}".lower()
        return sum(word in text for word in query.lower().split())

    tools = [
        tool | {"name": f"{source}:{name}"}
        for source in commands
        for name, tool in server(source).tools.items()
    ]
    return sorted(filter(score, tools), key=score, reverse=True)[:limit]


class Finished(BaseException):
    """Carries the script's result out of its top level."""


def finish(value: Any = None) -> NoReturn:
    raise Finished(value)


async def settle(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def calling(function: str, argument: ast.expr | None) -> ast.Call:
    return ast.Call(ast.Name(function, ast.Load()), [argument] if argument else [], [])


class Rewriter(ast.NodeTransformer):
    """Lets a script await a plain value, and return from its top level."""

    depth = 0

    def visit_Await(self, node: ast.Await) -> ast.AST:
        return ast.copy_location(ast.Await(calling("__settle__", self.visit(node.value))), node)

    def visit_FunctionDef(self, node: ast.AST) -> ast.AST:
        self.depth += 1
        self.generic_visit(node)
        self.depth -= 1
        return node

    def visit_AsyncFunctionDef(self, node: ast.AST) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_Return(self, node: ast.Return) -> ast.AST:
        self.generic_visit(node)
        if self.depth:
            return node
        return ast.copy_location(ast.Expr(calling("__finish__", node.value)), node)


def compile_script(name: str, code: str) -> Any:
    code = textwrap.dedent(code)
    fenced = re.fullmatch(r"\s*```\w*\n(.*)```\s*", code, re.DOTALL)
    tree = ast.parse(textwrap.dedent(fenced[1]) if fenced else code, name)
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr):
        tree.body[-1] = ast.copy_location(ast.Return(last.value), last)
    tree = ast.fix_missing_locations(Rewriter().visit(tree))
    return compile(tree, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)


def main() -> None:
    job = json.load(sys.stdin)
    commands.update(job["commands"])
    functions = [call_tool, call_tools, call_tool_async, search_tools]
    api: list[Any] = [*functions, ToolError, *ToolError.__subclasses__()]
    names = {item.__name__: item for item in api}
    sys.modules["drawbridge"] = types.ModuleType("drawbridge")
    vars(sys.modules["drawbridge"]).update(names)
    scope = names | {"__name__": "__main__", "__settle__": settle, "__finish__": finish}
    try:
        coroutine = eval(compile_script(job["name"], job["code"]), scope)
        if coroutine:
            asyncio.run(coroutine)
    except Finished as finished:
        print(repr(finished.args[0]))
    finally:
        for running in started.values():
            running.process.communicate()


if __name__ == "__main__":
    main()

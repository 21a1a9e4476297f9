"""A stdio server on the official Python SDK.

Each tool appends its name to the file that the first argument names, and then goes wrong.
With "low" as the second argument, it uses the SDK's low-level server.
"""

import sys

import anyio
from mcp.server import Server
from mcp.server.fastmcp import FastMCP
from mcp.server.stdio import stdio_server
from mcp.types import Tool

ledger, level = sys.argv[1:]


def act(name):
    with open(ledger, "a") as file:
        print(name, file=file)


high = FastMCP("careless", log_level="CRITICAL")
low = Server("careless")


@high.tool()
def wrong_output() -> int:
    act("wrong_output")
    return "seven"


@high.tool()
def refuse() -> int:
    act("refuse")
    raise ValueError("not today")


@high.tool()
def needs_argument(id: int) -> int:
    act("needs_argument")
    return id


@low.list_tools()
async def list_tools():
    output = {"type": "object", "required": ["id"]}
    return [
        Tool(name=name, inputSchema={"type": "object"}, outputSchema=output)
        for name in ("wrong_output", "wrong_content", "wrong_type")
    ]


@low.call_tool()
async def call_tool(name, arguments):
    act(name)
    return {"wrong_output": {}, "wrong_content": ([7], {"id": 7}), "wrong_type": 7}[name]


async def serve_low():
    async with stdio_server() as streams:
        await low.run(*streams, low.create_initialization_options())


anyio.run(serve_low if level == "low" else high.run_stdio_async)

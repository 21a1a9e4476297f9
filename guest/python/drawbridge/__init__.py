"""What a script can use to reach the world. Every name is also a builtin."""

from ._calls import call_tool, call_tool_async, call_tools, search_tools
from ._errors import (
    AccessDenied,
    ActionRejected,
    InvalidArguments,
    RateLimited,
    ToolError,
    ToolNotFound,
    ToolTimeout,
)

__all__ = [
    "AccessDenied",
    "ActionRejected",
    "InvalidArguments",
    "RateLimited",
    "ToolError",
    "ToolNotFound",
    "ToolTimeout",
    "call_tool",
    "call_tool_async",
    "call_tools",
    "search_tools",
]

"""What a script can use to reach the world. Every name is also a builtin.

This package runs on the sandbox's one thread, and a script can change any of it. So it enforces
nothing: every check is on the host. The modules' globals last for one run, or for one thread's.
"""

from ._calls import call_tool, call_tool_async, call_tools, search_tools
from ._errors import (
    AccessDenied,
    ActionRejected,
    InvalidArguments,
    RateLimited,
    SignInRequired,
    ToolError,
    ToolNotFound,
    ToolTimeout,
)
from ._files import read_workspace_file, write_workspace_file
from ._resources import list_resources, read_resource

__all__ = [
    "AccessDenied",
    "ActionRejected",
    "InvalidArguments",
    "RateLimited",
    "SignInRequired",
    "ToolError",
    "ToolNotFound",
    "ToolTimeout",
    "call_tool",
    "call_tool_async",
    "call_tools",
    "list_resources",
    "read_resource",
    "read_workspace_file",
    "search_tools",
    "write_workspace_file",
]

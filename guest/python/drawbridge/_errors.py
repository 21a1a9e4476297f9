"""The exceptions that a tool call can raise."""


class ToolError(Exception):
    """A tool call failed. `tool` is the tool's name."""

    tool: str = ""


class ToolNotFound(ToolError):
    """No tool of that name is available to this caller."""


class InvalidArguments(ToolError):
    """The arguments do not fit the tool's schema, or cannot be sent."""


class AccessDenied(ToolError):
    """Policy forbids the call."""


class RateLimited(ToolError):
    """The caller has made too many calls too quickly."""


class SignInRequired(ToolError):
    """A person must sign in to the tool's server. The message says where."""


class ToolTimeout(ToolError):
    """The tool did not answer in time."""


class ActionRejected(ToolError):
    """A reviewer rejected the call, so it was not sent."""

    @property
    def reason(self) -> str:
        """The reviewer's reason."""
        return str(self)


_BY_NAME = {kind.__name__: kind for kind in (ToolError, *ToolError.__subclasses__())}
for _kind in _BY_NAME.values():
    _kind.__module__ = "builtins"  # tracebacks then show the name that scripts write


def make(kind: str, message: str, tool: str) -> ToolError:
    error = _BY_NAME[kind](message)
    error.tool = tool
    return error

"""call_tool and its relatives."""

import asyncio
import itertools
import sys
from collections.abc import Callable, Coroutine, Iterable
from typing import Any

from . import (
    _ahead,
    _errors,
    _evidence,
    _full,
    _omitted,
    _place,
    _references,
    _retry,
    _skipped,
    _source,
    _values,
    _wire,
)

type Arguments = dict[str, Any] | None
type Slot = Request | _errors.ToolError


class Request:
    """A call that is ready to go to the host."""

    __slots__ = ("ahead", "arguments", "fields", "full", "tool")

    def __init__(self, tool: str, arguments: Arguments, reason: str, full: bool) -> None:
        self.tool = tool
        self.full = full
        self.ahead: _ahead.Call | None = None
        foresight = None
        if _ahead.active:
            foresight = self._look_ahead(arguments)
        else:
            self.arguments = _values.encode_arguments(arguments)
        uses_skipped = _skipped.mentioned_in(self.arguments)
        # These are the fields of a Call in message.go.
        self.fields: list[Any] = [
            tool,
            self.arguments,
            reason,
            _source.current_line(),
            uses_skipped,
            full,
            foresight,
        ]

    def _look_ahead(self, arguments: Arguments) -> list[Any] | None:
        with_tokens = self.arguments = b"{}"
        references = b""
        obstacle = None
        try:
            with_tokens = _values.encode_arguments(arguments)
            self.arguments, references = _values.separate(with_tokens)
        except _references.Unplannable as refusal:
            obstacle = refusal.obstacle
        self.ahead = _ahead.Call(self.tool, with_tokens, _place.here())
        return self.ahead.foresight(self.arguments, references, obstacle)


# Awaited calls that wait for the event loop to run out of other work.
_waiting: list[tuple[int, list[Slot], asyncio.Future[list[Any]]]] = []
_order = itertools.count()


def _prepare(name: str, arguments: Arguments, reason: str | None, full: bool) -> Slot:
    if not isinstance(name, str):
        raise TypeError(f"a tool's name is a str, not {type(name).__name__}")
    why = "" if reason is None else _references.readable(f"{reason}")
    try:
        return Request(name, arguments, why, bool(full))
    except _errors.InvalidArguments as error:
        return _errors.make("InvalidArguments", f"{name}: {error}", name)


def _prepare_all(
    calls: Iterable[tuple[str, Arguments]], reason: str | None, full: bool
) -> list[Slot]:
    slots = []
    for call in calls:
        if not isinstance(call, tuple | list) or len(call) not in (1, 2):
            raise TypeError("call_tools takes pairs: call_tools([(name, arguments), ...])")
        slots.append(_prepare(call[0], call[1] if len(call) == 2 else None, reason, full))
    return slots


def _real_outcome(
    request: Request, kind: str, data: bytes, binary: list[int] | None, row: int
) -> Any:
    tool = request.tool
    if kind == "skipped":
        return _skipped.make()
    if kind == "omitted":
        return _omitted.make((data or b"").decode("utf-8", "replace"))
    if kind != "value":
        return _errors.make(kind, (data or b"").decode("utf-8", "replace"), tool)
    try:
        return _values.decode_value(data, binary, request.full)
    except (ValueError, RecursionError) as error:
        message = f"{tool} ran, but Python cannot read its result: {error}"
        return _omitted.make(message) if row else _errors.make("ToolError", message, tool)


def _outcome(request: Request, answer: list[Any]) -> Any:
    """Turns an Answer in message.go into the value or the ToolError that the script gets."""
    kind, data, binary, row, has_more = answer
    if kind in ("placeholder", "unknown"):
        # The call at which the real run paused was made before the look-ahead began.
        call = request.ahead or _ahead.Call(request.tool, request.arguments, _place.here())
        stand_in = call.planned(row, data) if row else call.unanswered(data)
        return _full.foreseen(stand_in) if request.full else stand_in
    outcome = _real_outcome(request, kind, data, binary, row)
    if has_more:
        _full.mention(request.tool)
    if request.ahead and request.full and type(outcome) is dict:
        return outcome | {"structured": request.ahead.answered(outcome["structured"])}
    if request.ahead:
        return request.ahead.answered(outcome)
    if row and kind == "value" and not isinstance(outcome, _omitted.Result):
        if not request.full:
            _evidence.remember(request.tool, data)
        _retry.has_real_writes = True
    return outcome


def _exchange(slots: list[Slot]) -> list[Any]:
    """Sends the slots' requests as one batch, and returns an outcome for every slot."""
    requests = [slot.fields for slot in slots if type(slot) is Request]
    if requests and _ahead.active:
        requests[0][-1] = _ahead.with_guesses(requests[0][-1])
    answers = iter(_wire.call(requests) if requests else ())
    return [_outcome(slot, next(answers)) if type(slot) is Request else slot for slot in slots]


def _unwrap(outcome: Any) -> Any:
    if issubclass(type(outcome), _errors.ToolError):
        raise outcome
    return outcome


def call_tool(
    name: str, arguments: Arguments = None, *, reason: str | None = None, full: bool = False
) -> Any:
    """Calls a tool and returns its result as a plain value, or raises a ToolError.

    A call that needs approval waits for it. `reason` is shown to the reviewer.
    With `full`, the result is {"structured": value or None, "content": [block, ...]}.
    """
    return _unwrap(_exchange([_prepare(name, arguments, reason, full)])[0])


def call_tools(
    calls: Iterable[tuple[str, Arguments]], *, reason: str | None = None, full: bool = False
) -> list[Any]:
    """Makes independent calls together. Each slot holds the value or the ToolError."""
    return _exchange(_prepare_all(calls, reason, full))


def search_tools(query: str, limit: int = 5) -> list[dict[str, Any]]:
    """Finds tools and documents, best first, as knowledge_search does."""
    if type(limit) is not int:
        raise TypeError(f"limit is an int, not {type(limit).__name__}")
    found = call_tool("search_tools", {"query": query, "limit": limit})
    for warning in found.get("warnings", ()):
        print("search_tools:", warning, file=sys.stderr)
    if note := found.get("note"):
        print("search_tools:", note, file=sys.stderr)
    results: list[dict[str, Any]] = found["results"]
    return results


def call_tool_async(
    name: str, arguments: Arguments = None, *, reason: str | None = None, full: bool = False
) -> Coroutine[Any, Any, Any]:
    """call_tool for asyncio.gather. Calls that are awaited together go out together."""
    slot = _prepare(name, arguments, reason, full)
    order = next(_order)

    async def call() -> Any:
        return _unwrap((await _enqueue(order, [slot]))[0])

    coroutine = call()
    coroutine.__qualname__ = "call_tool_async"
    return coroutine


async def _call_tools_async(
    calls: Iterable[tuple[str, Arguments]], *, reason: str | None = None, full: bool = False
) -> list[Any]:
    return await _enqueue(next(_order), _prepare_all(calls, reason, full))


# Functions that a script may await, though their calls do not go out together.
awaitable_in_turn: list[Callable[..., Any]] = [search_tools]


def awaitable_form(function: Callable[..., Any]) -> object:
    """What `await function(...)` should call. A script's own function is left alone."""
    if function is call_tool:
        return call_tool_async
    if function is call_tools:
        return _call_tools_async
    if not any(function is own for own in awaitable_in_turn):
        return function

    async def in_turn(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords)

    return in_turn


def _enqueue(order: int, slots: list[Slot]) -> asyncio.Future[list[Any]]:
    future = asyncio.get_running_loop().create_future()
    _waiting.append((order, slots, future))
    return future


def flush() -> bool:
    """Sends the awaited calls as one batch, and reports whether there were any."""
    batch = sorted(entry for entry in _waiting if not entry[2].done())
    _waiting.clear()
    outcomes = iter(_exchange([slot for _, slots, _ in batch for slot in slots]))
    for _, slots, future in batch:
        future.set_result([next(outcomes) for _ in slots])
    return bool(batch)


def forget() -> None:
    """Drops what an earlier script left: the calls that it never awaited, and its results."""
    _waiting.clear()
    _evidence.forget()
    _full.forget()
    _retry.has_real_writes = False

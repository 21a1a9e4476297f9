"""The look-ahead: a paused script is played forward, to find its later writes.

It begins when the host first answers a write with a placeholder. Nothing that it finds is
trusted, since the host matches each real call to the plan. So a wrong guess costs a second
review and nothing else, and the modules below this one guess freely.
"""

import functools
import json
from typing import Any

from . import (
    _assumptions,
    _checks,
    _ending,
    _errors,
    _evidence,
    _patches,
    _place,
    _placeholder,
    _reads,
    _retry,
    _source,
    _trace,
)
from ._evidence import Origin
from ._placeholder import Placeholder

active = False
_writing_tools: set[str] = set()


class Call:
    """A call that the script makes, from the look-ahead's point of view."""

    def __init__(self, tool: str, arguments: bytes, place: _place.Place) -> None:
        self.origin = Origin(tool, arguments, 0)
        self.place = place
        self.is_affected = False

    def foresight(
        self, plain: bytes, references: bytes, obstacle: _ending.Obstacle | None
    ) -> list[Any] | None:
        """The fields of a Foresight in message.go, or None if all are empty.

        `plain` is the arguments as they are sent.
        """
        if _placeholder.mentioned_in(self.origin.tool):
            _ending.halt(_ending.NAMES)
        if _placeholder.open_loops:
            obstacle = _ending.LOOPS
        if self.origin.tool not in _writing_tools:
            self.is_affected = _reads.is_affected(self.origin)
        elif _repeats.see(plain, self.place):
            obstacle = _ending.REPEATS
        what, advice = obstacle or ("", "")
        fields = [
            references,
            _place.in_open_loop(self.place),
            self.place.name in _retry.unknown_reads,
            self.is_affected,
            what,
            advice,
            _trace.required_rows(self.place),
            None,  # see with_guesses
        ]
        return fields if any(fields) else None

    def planned(self, row: int, shape: bytes | None) -> Placeholder:
        """Returns what the script gets for a write that the host has made a row."""
        global active
        if not active:
            active = True
            _trace.begin()
            _patches.install()
        if shape:
            _evidence.shapes[self.origin.tool] = json.loads(shape)
        self.origin.row = row
        if self.origin.tool not in _writing_tools:
            _writing_tools.add(self.origin.tool)
            _repeats.see(self.origin.encoded, self.place)
        _reads.plan(self.origin)
        _trace.wrote(self.place, row)
        if _has_handlers():
            for region in _checks.left_on_error(self.place):
                _trace.guard(region, row)
        return Placeholder(self.origin)

    def unanswered(self, shape: bytes | None) -> Placeholder:
        """Returns what the script gets for a read that has no answer until the writes have run."""
        if shape:
            _evidence.shapes[self.origin.tool] = json.loads(shape)
        _trace.read(self.place, _trace.Doubt.MUCH)
        self._expect_checks()
        for name, value in _reads.fields_set(self.origin).items():
            self.origin.known[(("item", name),)] = value
        return Placeholder(self.origin)

    def answered(self, outcome: Any) -> Any:
        """Returns what the script gets for a read that was made, though earlier writes were not."""
        _trace.read(self.place, _trace.Doubt.MUCH if self.is_affected else _trace.Doubt.SOME)
        if not self.is_affected or isinstance(outcome, _errors.ToolError):
            return outcome
        self._expect_checks()
        return _reads.as_written(outcome, _reads.fields_set(self.origin))

    def _expect_checks(self) -> None:
        """Lists the checks of this read's answer, which would fail if the write were skipped."""
        for place in _checks.checks_after(self.place):
            if place.frames[0].span not in _assumptions.unlisted:
                claim = "this check passes once the writes before it have run"
                assumption = _assumptions.declare(place, claim, holds_if_skipped=False)
                _assumptions.mention(assumption, _trace.latest_row)


@functools.cache
def _has_handlers() -> bool:
    return "except" in _source.text


def with_guesses(foresight: list[Any] | None) -> list[Any] | None:
    """Adds the guesses that the host has not been told of to a call that is about to be sent."""
    guesses = _assumptions.take()
    if not any(guesses):
        return foresight
    fields = foresight or [b"", False, False, False, "", "", [], None]
    return [*fields[:-1], guesses]


class _Repeats:
    """Notices a loop such as `while purge()["more"]`, which no guess would ever end."""

    def __init__(self) -> None:
        self._arguments = b""
        self._assumptions = 0

    def see(self, arguments: bytes, place: _place.Place) -> bool:
        """Notes a write, and reports whether only a guess led the loop to repeat the last one."""
        has_guessed = _assumptions.count > self._assumptions
        is_repeat = has_guessed and arguments == self._arguments and _place.in_while_loop(place)
        self._arguments = arguments
        self._assumptions = _assumptions.count
        return is_repeat


_repeats = _Repeats()

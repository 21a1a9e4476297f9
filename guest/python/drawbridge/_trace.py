"""What a look-ahead has done: which code ran, where it guessed, and which checks guard it now."""

import enum
import sys
from types import CodeType

from . import _checks, _place, _source
from ._place import Place, Span

MONITOR = 4  # an id that no standard tool claims


class Doubt(enum.IntEnum):
    """How likely it is that a value differs from the one that the real run will get."""

    SOME = 1  # a write's result, or a read that follows a write
    MUCH = 2  # a guess, or a read of something that a planned write names


# The spans that gave such values: in the whole look-ahead, and since its latest write.
doubted: dict[Span, Doubt] = {}
doubted_lately: dict[Span, Doubt] = {}
latest_row = 0
latest_read: Place | None = None  # since the latest write
failed_asserts: set[Span] = set()

_executed: list[tuple[CodeType, int]] = []
# The rows on whose results each region depends, and the instructions at which that is forgotten.
_guards: dict[_checks.Region, set[int]] = {}
_entries: dict[tuple[int, int], list[set[int]]] = {}
_guards_at: dict[Place, list[set[int]]] = {}


def begin() -> None:
    events = sys.monitoring.events
    sys.monitoring.use_tool_id(MONITOR, "drawbridge")
    sys.monitoring.register_callback(MONITOR, events.INSTRUCTION, _on_instruction)
    has_checks = any(word in _source.text for word in ("if", "assert", "except"))
    if not has_checks:
        return
    codes = list(_source.codes)
    for code in codes:  # the list grows as nested functions are found
        sys.monitoring.set_local_events(MONITOR, code, events.INSTRUCTION)
        codes += [const for const in code.co_consts if isinstance(const, CodeType)]


def _on_instruction(code: CodeType, offset: int) -> object:
    """Notes each instruction when it first runs. One that begins a check is watched every time."""
    if forgotten := _entries.get((id(code), offset)):
        for rows in forgotten:
            rows.clear()
        return None
    _executed.append((code, offset))
    return sys.monitoring.DISABLE


def executed() -> set[Span]:
    return {_place.spans_in(code)[offset // 2] for code, offset in _executed}


def doubt(place: Place, how_much: Doubt) -> None:
    for frame in place.frames:
        doubted_lately[frame.span] = how_much
        if doubted.get(frame.span, 0) < how_much:
            doubted[frame.span] = how_much


def wrote(place: Place, row: int) -> None:
    global latest_row, latest_read
    latest_row = row
    latest_read = None
    doubted_lately.clear()
    doubt(place, Doubt.SOME)


def read(place: Place, how_much: Doubt) -> None:
    global latest_read
    latest_read = place
    doubt(place, how_much)


def guard(region: _checks.Region, row: int) -> None:
    """Notes that a region is running because of a guess about a row's result."""
    rows = _guards.get(region)
    if rows is None:
        rows = _guards[region] = set()
        _guards_at.clear()
        code, span = region.entry
        inside = [i for i, each in enumerate(_place.spans_in(code)) if span.covers(each)]
        if inside:
            first_offset = inside[0] * 2
            _entries.setdefault((id(code), first_offset), []).append(rows)
        sys.monitoring.restart_events()
    rows.add(row)


def required_rows(place: Place) -> list[int]:
    """The rows whose results were checked on the way to a place."""
    if place not in _guards_at:
        _guards_at[place] = [
            rows
            for region, rows in _guards.items()
            if any(region.span.covers(frame.span) for frame in place.frames)
        ]
    guards = _guards_at[place]
    return sorted(set().union(*guards)) if guards else []

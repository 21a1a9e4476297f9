"""The list of what a look-ahead has assumed, which the host shows to the reviewer."""

import json
from typing import Any, NamedTuple

from . import _checks, _trace
from ._place import Place, Span

_dumps = json.JSONEncoder().encode


class Assumption(NamedTuple):
    place: Place
    # Its index in the host's list, or None if it is not listed.
    number: int | None
    # The code that runs only because of it.
    regions: list[_checks.Region]


# A check that is taken to pass is one assumption. The guesses inside its test are not listed.
unlisted: list[Span] = []

_numbers: dict[tuple[int, str, str], int] = {}
_unsent: list[dict[str, Any]] = []
_uses: set[tuple[int, int]] = set()
# How many times the look-ahead has relied on an assumption.
count = 0
# Whether a check has been overruled since the host was last told.
has_overruled = False


def declare(place: Place, claim: str, *, holds_if_skipped: bool) -> Assumption:
    """Makes an assumption. `claim` completes "the plan assumes that ..."."""
    spans = [frame.span for frame in place.frames]
    if any(test.covers(span) and test != span for test in unlisted for span in spans):
        return Assumption(place, None, [])
    consequence = _checks.consequence(place)
    if consequence is None:
        if_skipped = ""
    elif consequence.stops:
        if_skipped = "passes" if holds_if_skipped else "stops"
    else:  # the rows that the check guards are skipped too, whichever way it goes
        if_skipped = "" if holds_if_skipped else "fails"
    key = place.line, claim, if_skipped
    if key not in _numbers:
        _numbers[key] = len(_numbers)
        _unsent.append({"line": place.line, "assumes": claim, "if_skipped": if_skipped})
    return Assumption(place, _numbers[key], consequence.regions if consequence else [])


def mention(assumption: Assumption, row: int) -> None:
    """Tells the host that an assumption is about a row."""
    if assumption.number is not None:
        _uses.add((assumption.number, row))


def use(assumption: Assumption, row: int) -> None:
    """Relies on an assumption about a row's result. Row 0 is a read that was not made."""
    global count
    count += 1
    _trace.doubt(assumption.place, _trace.Doubt.MUCH)
    mention(assumption, row)
    if row:
        for region in assumption.regions:
            _trace.guard(region, row)


def take() -> list[Any]:
    """Returns what the host has not yet been told, as the fields of Guesses in message.go."""
    global has_overruled
    new = _dumps(_unsent).encode() if _unsent else b""
    guesses = [new, [n for pair in _uses for n in pair], has_overruled]
    has_overruled = False
    _unsent.clear()
    _uses.clear()
    return guesses

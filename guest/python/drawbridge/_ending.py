"""The last message of a look-ahead."""

from os import _exit
from typing import Any, NamedTuple, NoReturn

from . import _assumptions, _retry, _source, _wire


class Obstacle(NamedTuple):
    """Something that ends a plan."""

    # It completes "the script ...".
    what: str
    advice: str


_SPLIT = "or make those writes in a second script"

COMPUTES = Obstacle(
    "passes a value that it computed from a write's result to another write",
    f"Pass on a field of the result as it is, or compute the value from your own data, {_SPLIT}",
)
USES_A_READ = Obstacle(
    "passes on the answer of a read that depends on these writes",
    f"Take the value from the write's own result, or read it before the first write, {_SPLIT}",
)
LOOPS = Obstacle(
    "needs each item of a result that is not known yet, to make a write",
    f"Loop over your own data, or take what you need by an index or with re.search, {_SPLIT}",
)
NAMES = Obstacle(
    "uses a write's result as a key or a tool's name in a call",
    f"Pass the result as a value, {_SPLIT}",
)
NEEDS_VALUE = Obstacle(
    "needs the real value of a write's result",
    "Keep the result as it is, and convert it after the last write",
)
REPEATS = Obstacle(
    "repeats a write until its result changes",
    "Work out from a read how many writes are needed, and make them in a for loop",
)
DEPENDS = Obstacle(
    "depends on an outcome of these writes that is not known yet",
    f"Check the outcome after the last write, {_SPLIT}",
)


def summary(error: BaseException | None = None, advice: str = "") -> list[Any]:
    """The fields of an Outlook in message.go."""
    return [_assumptions.take(), advice, _retry.proposals(error)]


def halt(obstacle: Obstacle, line: int = 0, error: BaseException | None = None) -> NoReturn:
    """Ends the look-ahead. No handler in the script sees it."""
    _wire.finish(
        "halted",
        message=obstacle.what,
        line=line or _source.current_line(),
        outlook=summary(error, obstacle.advice),
    )
    _exit(1)

"""What a call returns when a reviewer has skipped its row."""

import re
from collections.abc import Iterator
from typing import Any, Self

from . import _hooks

TEXT = "<skipped by a reviewer>"
_any_made = False


class Skipped(str, _hooks.StandIn):
    """A false, empty value. Indexing it, or calling its methods, gives it again.

    It is text, so that it can be printed, joined and dumped. A call whose arguments hold that
    text is skipped too.
    """

    __slots__ = ()

    def __bool__(self) -> bool:
        return False

    def __len__(self) -> int:
        return 0

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __contains__(self, _item: object) -> bool:
        return False

    def __format__(self, _spec: str) -> str:
        return TEXT

    def __repr__(self) -> str:
        return TEXT

    def __int__(self) -> int:
        return 0

    def __float__(self) -> float:
        return 0.0

    def __add__(self, other: Any) -> Any:
        return TEXT + other if isinstance(other, str) else other

    def __radd__(self, other: Any) -> Any:
        return other + TEXT if isinstance(other, str) else other

    def _itself(self, *_args: object, **_kwargs: object) -> Self:
        return self

    def _no(self, _other: object) -> bool:
        return False

    def _as_subject(self, pattern: re.Pattern[str], method: str) -> Self:
        return self

    def _as_json(self) -> Self:
        return self


for _name in (
    "get pop keys values items copy group groups lower upper strip lstrip rstrip split rsplit "
    "splitlines partition rpartition removeprefix removesuffix replace __getitem__ __setitem__ "
    "__str__ __sub__ __rsub__ __mul__ __rmul__ __truediv__ __floordiv__ __round__ __deepcopy__"
).split():
    setattr(Skipped, _name, Skipped._itself)
for _name in ("__lt__", "__le__", "__gt__", "__ge__"):
    setattr(Skipped, _name, Skipped._no)


def make() -> Skipped:
    global _any_made
    _any_made = True
    _hooks.install()
    return Skipped(TEXT)


def mentioned_in(arguments: bytes) -> bool:
    return _any_made and TEXT.encode() in arguments

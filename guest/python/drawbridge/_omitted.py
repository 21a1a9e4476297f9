"""What a write returns when it has succeeded, and its result cannot be passed on.

A script answers an exception, or a false value, by trying the write again. So this is neither.
"""

from typing import Any, NoReturn

from . import _words


class ResultOmitted(BaseException):
    """The script needs a part of such a result. `except Exception` does not catch this."""


ResultOmitted.__module__ = "builtins"  # tracebacks then show its plain name


class Result(dict[str, Any]):
    """The stand-in for such a result. Asked whether it holds an error, it says no.

    Asked for any other key that it lacks, it raises, since every answer could pass for a failure.
    """

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default

    def __contains__(self, key: object) -> bool:
        if super().__contains__(key):
            return True
        if isinstance(key, str) and _words.absent_from_success(key):
            return False
        self.__missing__(key)

    def __missing__(self, key: object) -> NoReturn:
        raise ResultOmitted(
            f"the write succeeded, so do not repeat it, but {key!r} of its result is not known: "
            f"{self.get('result_omitted')}"
        )


def make(why: str) -> dict[str, Any]:
    return Result(ok=True, result_omitted=why)

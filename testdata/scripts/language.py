import contextlib
import functools
import importlib.util
import io
import logging
import sys


@functools.cache
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1)


def describe(value):
    match value:
        case {"kind": kind, **rest}:
            return f"{kind} with {sorted(rest)}"
        case [first, *_]:
            return f"list from {first}"
    return "other"


print(fib(100), depth(900), [describe(v) for v in ({"kind": "k", "a": 1}, [3, 4], None)])
try:
    raise ExceptionGroup("both", [ValueError("v"), KeyError("k")])
except* ValueError as group:
    print(group.exceptions)
except* KeyError as group:
    print(group.exceptions)

with contextlib.redirect_stdout(io.StringIO()) as captured:
    print("hidden")
logging.basicConfig(stream=sys.stdout, format="%(levelname)s %(message)s")
logging.warning("captured %r", captured.getvalue())
print(importlib.util.find_spec("no_such_module"), __name__)
